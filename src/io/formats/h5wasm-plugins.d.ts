declare module 'h5wasm-plugins' {
  /** Where the package is, as a URL. */
  export const base_url: string;
}
