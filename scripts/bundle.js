// Writes the JavaScript of dist/. Node takes longer to find and link a module than to read it, so each entry point
// is a few chunks, not hundreds of files. Names are kept, and nothing is minified.
import { join, relative } from 'node:path';
import { build } from 'rolldown';
import { entryPoints, filesIn, root } from './steps.js';

/** Modules that are found by their paths when the program runs. */
const FOUND_BY_PATH = [
  'src/worker.ts',
  'src/cli/main.ts',
  ...filesIn('src/cli/commands'),
  ...filesIn('src/bench/suites'),
];

const sources = [...entryPoints().map(({ source }) => source), ...FOUND_BY_PATH];

await build({
  cwd: root,
  input: Object.fromEntries(sources.map((path) => [relative('src', path).replace(/\.ts$/, ''), path])),
  // Packages and Node's own modules, but not the bundler's helpers.
  external: (name, importer, resolved) => importer !== undefined && !resolved && /^(?!\.|@oxc-project)/.test(name),
  platform: 'neutral',
  preserveEntrySignatures: 'strict',
  transform: { target: 'es2022' },
  output: {
    dir: join(root, 'dist'),
    chunkFileNames: 'chunks/[name].js',
    comments: { annotation: true, jsdoc: false },
    // The group takes all that its member imports.
    codeSplitting: {
      groups: [
        { name: 'core', includeDependenciesRecursively: true, test: (path) => path === join(root, 'src/index.ts') },
      ],
    },
  },
});
