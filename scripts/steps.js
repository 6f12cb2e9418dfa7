// Steps that the npm scripts share. They use nothing but Node, so that they run in a fresh clone.
import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Runs a command to its end, and ends this process too if it fails. */
export function run(command, args, options = {}) {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: 'inherit', ...options });
  if (error) console.error(error.message);
  if (status !== 0) process.exit(status ?? 1);
}

/** Every file below a folder of the project, as a path from the project's root. */
export function filesIn(folder) {
  if (!existsSync(join(root, folder))) return [];
  return readdirSync(join(root, folder), { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(join(root, path)).isFile());
}

export function install() {
  if (existsSync(join(root, 'node_modules/typescript'))) return;
  run('npm', ['ci', '--ignore-scripts'], { stdio: ['ignore', 2, 2], shell: process.platform === 'win32' });
}

/** What the package exports: each name that a program imports, with its source, its types, and any build for browsers. */
export function entryPoints() {
  const { name, exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  return Object.entries(exports)
    .filter(([, { types }]) => types !== undefined)
    .map(([path, { types, browser }]) => ({
      name: name + path.slice(1),
      source: types.replace('./dist/', 'src/').replace('.d.ts', '.ts'),
      types,
      browser,
    }));
}

/** Writes the type declarations that the entry points lead to, and no others. */
function declareTypes(options) {
  run(process.execPath, ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck'], options);
  const needed = new Set(entryPoints().map(({ types }) => join(types)));
  for (const path of needed) {
    const imports = readFileSync(join(root, path), 'utf8').matchAll(/(?:from |import[ (])['"](\.[^'"]*)\.js['"]/g);
    for (const [, name] of imports) needed.add(join(dirname(path), `${name}.d.ts`));
  }
  const kept = [...needed].map((path) => [join(root, path), readFileSync(join(root, path))]);
  rmSync(join(root, 'dist'), { recursive: true });
  for (const [path, text] of kept) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

/** Makes `dist/`. Its types are the slow part, and only a program that imports the package needs them. */
export function build({ types }) {
  install();
  rmSync(join(root, 'dist'), { recursive: true, force: true });
  const quietly = { stdio: ['ignore', 2, 2] };
  if (types) declareTypes(quietly);
  run(process.execPath, ['scripts/bundle.js'], quietly);
  chmodSync(join(root, 'dist/cli/main.js'), 0o755);
}

export function isBuilt() {
  const changed = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const built = changed('dist/cli/main.js');
  return filesIn('src').every((path) => changed(path) < built);
}

/** Strips the types from sources, tests and examples into `.build/`, where plain Node runs them. */
export async function transpile() {
  install();
  const esbuild = await import('esbuild');
  rmSync(join(root, '.build'), { recursive: true, force: true });
  await esbuild.build({
    absWorkingDir: root,
    entryPoints: ['src', 'test', 'examples'].flatMap(filesIn).filter((path) => /(?<!\.d)\.ts$/.test(path)),
    outdir: '.build',
    outbase: '.',
    format: 'esm',
    target: 'node20',
    sourcemap: true,
    sourcesContent: false,
    logLevel: 'warning',
  });
  // `.build/` is a package of its own, so that what the sources find by the package's name is beside them.
  const manifest = readFileSync(join(root, 'package.json'), 'utf8');
  writeFileSync(join(root, '.build/package.json'), manifest.replace(/dist\/(browser\/)?/g, 'src/'));
  symlinkSync(join('..', 'peers'), join(root, '.build/peers'), 'junction');
}

/** After `transpile`, puts the package as it is shipped in `.build/package/`, for tests that start a whole program. */
export function stagePackage() {
  run(process.execPath, ['scripts/bundle.js', '.build/package/dist']);
  for (const path of ['package.json', 'peers'])
    cpSync(join(root, path), join(root, '.build/package', path), { recursive: true });
  renameSync(join(root, '.build/examples'), join(root, '.build/package/examples'));
}
