// The package as a user gets it: installed by npm into an empty project outside the checkout.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { nodeFileTrace } from '@vercel/nft';
import { needsProgram, root } from '../support/needs.js';

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const entryPoints = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith('.json'))
  .map((path) => `lacuna${path.slice(1)}`);

const MATRIX = '%%MatrixMarket matrix coordinate real symmetric\n3 3 5\n1 1 4\n2 1 1\n2 2 4\n3 2 1\n3 3 4\n';

const PROGRAM = `
  import assert from 'node:assert/strict';
  import { cpu, dense, DenseArray, DeviceError } from 'lacuna';
  import { read } from 'lacuna/io';
  import { solve } from 'lacuna/linalg';
  import { webgpu } from 'lacuna/webgpu';

  for (const name of ${JSON.stringify(entryPoints)}) assert.notDeepEqual(Object.keys(await import(name)), []);
  // No optional peer is installed. Classes are the same in every entry point.
  await assert.rejects(webgpu(), DeviceError);
  for (const options of [{ tier: 'js' }, { tier: 'wasm' }, { tier: 'native' }, { background: true }]) {
    const device = cpu(options);
    const { x } = await solve(await read('a.mtx', { device }), dense.from([6, 12, 14], { device }));
    assert.ok(x instanceof DenseArray);
    console.log((await x.read()).toArray().map((value) => value.toFixed(6)).join(' '));
  }`;

const README_PROGRAM = /```ts\n([^]*?)```/.exec(readFileSync(join(root, 'README.md'), 'utf8'))![1];

/** Tries all that needs more than JavaScript, and prints the outcomes: 'works', or the error. */
const SERVER = `
  import { cpu, dense, sparse } from 'lacuna';
  import { cuda } from 'lacuna/cuda';
  import { read, write } from 'lacuna/io';

  async function compute(options) {
    const device = cpu(options);
    return (await dense.ones([100_000], { device }).mul(2).sum().read()).toArray() === 200_000;
  }
  const ATTEMPTS = {
    standard: () => compute(),
    native: () => compute({ tier: 'native' }),
    background: () => compute({ background: true }),
    cuda,
    read: async () => (await read('a.mtx', { device: cpu() })).nnz === 7,
    write: async () => (await write('b.mtx', sparse.eye(2))) ?? (await write('b.mtx', sparse.eye(3))) ?? true,
  };
  async function main() {
    const outcomes = {};
    for (const [name, attempt] of Object.entries(ATTEMPTS)) {
      try {
        outcomes[name] = (await attempt()) && 'works';
      } catch (error) {
        outcomes[name] = error.name + ': ' + error.message;
      }
    }
    // Bun has crashed here, on collecting what koffi made.
    globalThis.Bun?.gc(true);
    console.log(JSON.stringify(outcomes));
  }
  process.on('warning', ({ message }) => console.log(message));
  main();`;

/** Where Bun has room for a large array only once it has collected others. */
const CROWDED = `
  import os from 'node:os';
  import { dense } from 'lacuna';
  const held = Array.from({ length: 10 }, () => new Uint8Array(20e6).fill(1));
  await new Promise((resume) => setTimeout(resume, 20));
  const most = process.memoryUsage.rss() + 50e6;
  os.freemem = () => most - process.memoryUsage.rss();
  held.length = 0;
  console.log(dense.zeros([2e7]).shape[0]);`;

const ALL_WORKS = {
  standard: /^works$/,
  native: /^works$/,
  background: /^works$/,
  cuda: /^works$|NVIDIA driver/,
  read: /^works$/,
  write: /^works$/,
};

function assertOutcomes(printed: string, exceptions: Partial<typeof ALL_WORKS> = {}) {
  const outcomes = JSON.parse(printed);
  for (const [name, pattern] of Object.entries({ ...ALL_WORKS, ...exceptions })) {
    assert.match(String(outcomes[name]), pattern, `${name}: ${outcomes[name]}`);
  }
}

/** Each expected error is one that types which had decayed to `any` would miss. */
const TYPED_PROGRAM = `
  import { dense, type DenseArray, sparse, type SparseArray } from 'lacuna';
  import { cg } from 'lacuna/linalg';
  ${entryPoints.map((name, k) => `export * as entry${k} from '${name}';`).join('\n')}

  const A: SparseArray = sparse.eye(3, { dtype: 'f32' });
  using y: DenseArray = A.matmul(dense.ones([3]));
  export const converged: boolean = (await cg(A, y, { rtol: 1e-6 })).converged;
  // @ts-expect-error
  export const product: DenseArray = A.matmul(A);
  // @ts-expect-error
  sparse.eye(3, { dtype: 'f128' });
  // @ts-expect-error
  await cg(A, y, { tolerance: 1 });`;

/** A server's project has Node's types and no DOM, and a page's the reverse. */
const TYPE_CHECKS = {
  nodenext: [
    '--module',
    'nodenext',
    '--lib',
    'es2022',
    '--types',
    'node',
    '--typeRoots',
    join(root, 'node_modules/@types'),
  ],
  bundler: ['--module', 'esnext', '--lib', 'es2022,dom'],
};

const scratch = mkdtempSync(join(tmpdir(), 'lacuna-'));
after(() => rmSync(scratch, { recursive: true }));

async function run(cwd: string, command: string, ...args: string[]) {
  const env = { ...process.env, npm_config_prefer_offline: '1', npm_config_audit: '0', npm_config_fund: '0' };
  try {
    return (await promisify(execFile)(command, args, { cwd, env })).stdout;
  } catch (error) {
    throw new Error(`${error}${(error as { stdout: string }).stdout}`, { cause: error });
  }
}

function tool(cwd: string, name: string, ...args: string[]) {
  return run(cwd, join(root, 'node_modules/.bin', name), ...args);
}

/** A new project that has installed the package from `source`. */
async function projectWith(name: string, source: string, installer = ['npm', 'install']) {
  const project = join(scratch, name);
  mkdirSync(project);
  const files = {
    'package.json': '{ "private": true, "type": "module" }',
    'a.mtx': MATRIX,
    'main.js': PROGRAM,
    'readme.js': README_PROGRAM,
    'server.js': SERVER,
    'crowded.js': CROWDED,
    'typed.ts': TYPED_PROGRAM,
  };
  for (const [path, text] of Object.entries(files)) writeFileSync(join(project, path), text);
  await run(project, installer[0], ...installer.slice(1), source);
  return project;
}

/** A repository of the working tree as it is now, with nothing built or installed. */
async function repository() {
  const folder = join(scratch, 'repository');
  const ignored = ['.git', ...readFileSync(join(root, '.gitignore'), 'utf8').split(/\/?\n/)];
  cpSync(root, folder, { recursive: true, filter: (path) => !ignored.includes(basename(path)) });
  await run(folder, 'git', 'init');
  await run(folder, 'git', 'add', '.');
  await run(folder, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Test');
  return `git+${pathToFileURL(folder)}`;
}

/** A folder for the PATH with Node and npm, and no compiler or CMake. */
const bare = join(scratch, 'bin');
mkdirSync(bare);
for (const name of ['node', 'npm', 'sh']) symlinkSync((await run(root, 'which', name)).trim(), join(bare, name));
const WITH_NO_TOOLS = ['env', `PATH=${bare}`] as const;

/** A new folder with only these files of a project, and its matrix. */
function deployment(project: string, name: string, files: Iterable<string> = []) {
  const folder = `${project}-${name}`;
  for (const path of ['a.mtx', ...files]) {
    cpSync(join(project, path), join(folder, path), { recursive: true, verbatimSymlinks: true });
  }
  return folder;
}

async function assertTraced(project: string) {
  const { fileList } = await nodeFileTrace([join(project, 'server.js')], { base: project });
  const folder = deployment(project, 'traced', fileList);
  assertOutcomes(await run(folder, process.execPath, 'server.js'));
  assertOutcomes(await run(folder, ...WITH_NO_TOOLS, 'node', 'server.js'), { native: /no C compiler/ });
}

function behavesAsInstalled(install: () => Promise<string>) {
  let project: string;
  before(async () => (project = await install()));

  it('solves a system from a file on every tier', async () => {
    assert.equal(await run(project, process.execPath, 'main.js'), '1.000000 2.000000 3.000000\n'.repeat(4));
  });

  it("runs the README's program", async () => {
    assert.match(await run(project, process.execPath, 'readme.js'), /^true\b/);
  });

  it('gives the command line, with every command and suite', async () => {
    const lacuna = (...args: string[]) => run(project, 'npx', '--no', '--', 'lacuna', ...args);
    assert.equal(JSON.parse(await lacuna('info', 'a.mtx', '--json')).sum, 16);
    for (const [folder, listing] of [
      ['src/cli/commands', await lacuna('--help')],
      ['src/bench/suites', await lacuna('bench', '--list')],
    ]) {
      for (const file of readdirSync(join(root, folder)))
        assert.match(listing, RegExp(`^ *${basename(file, '.ts')} `, 'm'));
    }
  });

  for (const [resolution, flags] of Object.entries(TYPE_CHECKS)) {
    it(`has right types under ${resolution} resolution`, async () => {
      const strictly = ['--noEmit', '--strict', '--target', 'es2022', '--skipDefaultLibCheck'];
      assert.equal(await tool(project, 'tsc', ...strictly, '--moduleResolution', resolution, ...flags, 'typed.ts'), '');
    });
  }
}

describe('the package', { concurrency: true }, () => {
  describe('from npm pack', { concurrency: false }, () => {
    const tarball = join(scratch, `lacuna-${manifest.version}.tgz`);
    let project: string;
    behavesAsInstalled(async () => {
      await run(root, 'npm', 'pack', '--pack-destination', scratch);
      return (project = await projectWith('packed', tarball));
    });

    it('has the binaries of the koffi whose types it is checked against', () => {
      const koffi = JSON.parse(readFileSync(join(root, 'node_modules/koffi/package.json'), 'utf8'));
      assert.deepEqual(manifest.optionalDependencies, koffi.optionalDependencies);
    });

    it('works with only the files that @vercel/nft traces', () => assertTraced(project));

    it('installs with pnpm, which runs no scripts, and is traced there too', async () => {
      const linked = await projectWith('pnpm', tarball, ['npx', '--yes', 'pnpm@12', 'add']);
      assertOutcomes(await run(linked, process.execPath, 'server.js'));
      await assertTraced(linked);
    });

    it('installs with no optional package and no build tools, and says what they would add', async () => {
      const lean = await projectWith('lean', tarball, [...WITH_NO_TOOLS, 'npm', 'install', '--omit=optional']);
      const remedy = /^DeviceError: .*without --omit=optional/;
      assertOutcomes(await run(lean, process.execPath, 'server.js'), { cuda: remedy });
      const exceptions = { native: /no C compiler/, background: remedy, cuda: remedy };
      assertOutcomes(await run(lean, ...WITH_NO_TOOLS, 'node', 'server.js'), exceptions);
    });

    for (const [format, file] of [
      ['esm', 'server.mjs'],
      ['cjs', 'server.cjs'],
    ]) {
      it(`keeps its native tier in a server bundled as ${format}, and says what a bundle cannot hold`, async () => {
        const folder = deployment(project, format);
        const flags = ['--bundle', '--platform=node', `--format=${format}`, `--outfile=${join(folder, file)}`];
        await tool(project, 'esbuild', 'server.js', ...flags);
        const remedy = /^DeviceError: .*--external:lacuna/;
        assertOutcomes(await run(folder, process.execPath, file), { background: remedy, cuda: remedy });
        const exceptions = { native: /no C compiler/, background: remedy, cuda: remedy };
        assertOutcomes(await run(folder, ...WITH_NO_TOOLS, 'node', file), exceptions);
      });
    }

    it('works whole in a bundled server that has marked it external', async () => {
      const flags = ['--bundle', '--platform=node', '--format=cjs', '--external:lacuna', '--outfile=out/server.cjs'];
      await tool(project, 'esbuild', 'server.js', ...flags);
      assertOutcomes(await run(project, process.execPath, 'out/server.cjs'));
    });

    describe('on Deno', needsProgram('deno'), () => {
      const deno = (...args: string[]) =>
        run(project, 'env', `LACUNA_CACHE_DIR=${join(scratch, 'deno')}`, 'deno', 'run', '--no-prompt', ...args);
      const needsFfi = /^DeviceError: .*--allow-ffi/;
      const sandboxed = { native: /^DeviceError: .*--allow-all/, background: needsFfi, cuda: needsFfi };

      it('compiles its kernels, and lists the devices', async () => {
        assertOutcomes(await deno('-A', 'server.js'));
        assert.match(await deno('-A', 'node_modules/lacuna/dist/cli/main.js', 'devices'), /native tier[^]*\nwebgpu/);
      });

      it('computes with no permission, and names the one that anything else needs', async () => {
        const files = { read: /^FileError: .*--allow-read/, write: /^FileError: .*--allow-write/ };
        assertOutcomes(await deno('server.js'), { ...sandboxed, ...files });
        assertOutcomes(await deno('--allow-read', '--allow-write', 'server.js'), sandboxed);
      });
    });

    describe('on Bun', needsProgram('bun'), () => {
      it('works', async () => assertOutcomes(await run(project, 'bun', 'server.js')));

      it('collects its garbage before it says that memory has run out', async () => {
        assert.match(await run(project, 'bun', 'crowded.js'), /20000000/);
      });
    });

    it('has nothing that publint objects to', () => assert.doesNotReject(tool(root, 'publint', '--strict', tarball)));

    // Packing has built dist/, which these two read.
    it('exports what api/lacuna.api.md says', () =>
      assert.doesNotReject(run(root, 'npm', 'run', 'api', '--', '--check')));

    it('has an API reference with no broken link', () =>
      assert.doesNotReject(tool(root, 'typedoc', '--out', join(scratch, 'reference'))));
  });

  describe('from a git URL', { concurrency: false }, () => {
    behavesAsInstalled(async () => projectWith('cloned', await repository()));
  });
});
