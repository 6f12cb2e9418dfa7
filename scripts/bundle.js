// node scripts/bundle.js [FOLDER]: writes the JavaScript of dist/. Node takes longer to find and link a module than to
// read it, so each entry point is a few chunks, not hundreds of files. Names are kept, and nothing is minified.
import { readFileSync } from 'node:fs';
import { join, posix, relative, resolve } from 'node:path';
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

const { optionalDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** One of koffi's packages, and the binaries that it chooses between. */
function withBinaries(name) {
  const [system, processor] = name.split('-').slice(1);
  const kinds = system === 'linux' ? [system, 'musl'] : [system];
  return [name, ...kinds.map((kind) => `${name}/${kind}_${processor}/koffi.node`)];
}

/** What a module loads as it runs, out of sight of bundlers, which could not hold it. */
const NEEDS = {
  'src/core/node.ts': ['../worker.js'],
  'src/devices/koffi.ts': Object.keys(optionalDependencies).flatMap(withBinaries),
  'src/devices/webgpu/adapter.ts': ['webgpu'],
  'src/plot/figure.ts': ['linkedom'],
};

/**
 * A tracer, such as `@vercel/nft`, must see those files, to deploy them. So each list becomes a module that is never run,
 * whose URL its chunk mentions. Tracers follow that, and bundlers drop it.
 */
const traceable = {
  name: 'traceable',
  generateBundle(_, files) {
    for (const [source, names] of Object.entries(NEEDS)) {
      const chunk = Object.values(files).find(({ moduleIds }) => moduleIds?.includes(join(root, source)));
      const list = `needs/${posix.basename(source, '.ts')}.js`;
      this.emitFile({ type: 'asset', fileName: list, source: names.map((name) => `import '${name}';\n`).join('') });
      const path = posix.relative(posix.dirname(chunk.fileName), list);
      chunk.code += `() => { new URL('${path}', import.meta.url); };\n`;
    }
  },
};

const dist = resolve(root, process.argv[2] ?? 'dist');
const sourcesOf = (entries) => entries.map(({ source }) => source);
await bundle([...sourcesOf(entryPoints()), ...FOUND_BY_PATH], dist, { plugins: [traceable] });
await bundle(sourcesOf(entryPoints().filter(({ browser }) => browser)), join(dist, 'browser'), {
  plugins: [outsideNode],
  // In a browser the text decoder is a few lines around the platform's: too little to ask of an import map.
  external: (name, ...rest) => !name.startsWith('@exodus/bytes') && isPackage(name, ...rest),
  resolve: { conditionNames: ['browser', 'import', 'default'] },
  optimization: { inlineConst: { mode: 'smart', pass: 2 } },
});
