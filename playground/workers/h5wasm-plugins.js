// Stands in for the package, which finds its files beside its own module and so cannot be bundled. Only lzf's is asked for.
import lzf from 'h5wasm-plugins/plugins/libH5Zlzf.so?url&no-inline';

/** The path that is added to this becomes a fragment, which is not sent. */
export const base_url = `${new URL(lzf, import.meta.url)}#`;
