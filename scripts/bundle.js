// node scripts/bundle.js [FOLDER]: writes the JavaScript of dist/. Node takes longer to find and link a module than to
// read it, so each entry point is a few chunks, not hundreds of files. Names are kept, and nothing is minified.
import { join, relative, resolve } from 'node:path';
import { build } from 'rolldown';
import { entryPoints, filesIn, root } from './steps.js';

/** Modules that are found by their paths when the program runs. */
const FOUND_BY_PATH = [
  'src/worker.ts',
  'src/cli/main.ts',
  ...filesIn('src/cli/commands'),
  ...filesIn('src/bench/suites'),
];

/** Packages and Node's own modules, but not the bundler's helpers. */
const isPackage = (name, importer, resolved) =>
  importer !== undefined && !resolved && /^(?!\.|@oxc-project)/.test(name);

function bundle(sources, folder, options) {
  const core = {
    name: 'core',
    test: (path) => path === join(root, 'src/index.ts'),
    includeDependenciesRecursively: true,
  };
  return build({
    cwd: root,
    input: Object.fromEntries(sources.map((path) => [relative('src', path).replace(/\.ts$/, ''), path])),
    external: isPackage,
    platform: 'neutral',
    preserveEntrySignatures: 'strict',
    transform: { target: 'es2022' },
    output: {
      dir: folder,
      chunkFileNames: 'chunks/[name].js',
      comments: { annotation: true, jsdoc: false },
      codeSplitting: { groups: [core] },
    },
    ...options,
  });
}

/** With `inNode` a constant, what only Node can run falls away: the native tier and its C printer, most of all. */
const outsideNode = {
  name: 'outside-node',
  transform: {
    filter: { id: /src[\\/]core[\\/]node\.ts$/ },
    handler: (code) => code.replace(/(?<=export const inNode = ).*;/, 'false;'),
  },
};

const dist = resolve(root, process.argv[2] ?? 'dist');
const sourcesOf = (entries) => entries.map(({ source }) => source);
await bundle([...sourcesOf(entryPoints()), ...FOUND_BY_PATH], dist);
await bundle(sourcesOf(entryPoints().filter(({ browser }) => browser)), join(dist, 'browser'), {
  plugins: [outsideNode],
  // In a browser the text decoder is a few lines around the platform's: too little to ask of an import map.
  external: (name, ...rest) => !name.startsWith('@exodus/bytes') && isPackage(name, ...rest),
  resolve: { conditionNames: ['browser', 'import', 'default'] },
  optimization: { inlineConst: { mode: 'smart', pass: 2 } },
});
