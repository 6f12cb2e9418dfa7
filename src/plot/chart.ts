/** What users see of a chart. It names none of Observable Plot's types, which need those of d3. */

export interface ChartOptions {
  readonly title?: string;
}

/** A chart that is ready to save. */
export interface Chart {
  /** An SVG file's text. In Node it needs the package `linkedom`. */
  svg(): string;
  /** A page that needs no network. */
  html(): string;
  /** Writes an `.svg` or an `.html`. It needs Node. */
  save(path: string | URL): Promise<void>;
}
