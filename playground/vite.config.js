import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';

/** These let the Wasm tier share memory with workers. Without them the page still works, on one thread. */
const headers = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

export default defineConfig({
  base: './',
  server: { headers },
  preview: { headers },
  // Not every browser has `using`.
  oxc: { target: 'es2022' },
  resolve: {
    alias: [
      { find: /^h5wasm-plugins$/, replacement: fileURLToPath(new URL('workers/h5wasm-plugins.js', import.meta.url)) },
    ],
  },
  worker: { format: 'es' },
  // The development server would find these late, in a worker, and reload the page.
  optimizeDeps: { include: ['fflate', 'h5wasm'] },
  // HDF5's reader is one large file, which is fetched only for such a matrix.
  build: { chunkSizeWarningLimit: 8000 },
});
