// The package as a user gets it: installed by npm into an empty project outside the checkout.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { root } from '../support/needs.js';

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
async function projectWith(name: string, source: string) {
  const project = join(scratch, name);
  mkdirSync(project);
  const files = {
    'package.json': '{ "private": true, "type": "module" }',
    'a.mtx': MATRIX,
    'main.js': PROGRAM,
    'typed.ts': TYPED_PROGRAM,
  };
  for (const [path, text] of Object.entries(files)) writeFileSync(join(project, path), text);
  await run(project, 'npm', 'install', source);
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

function behavesAsInstalled(install: () => Promise<string>) {
  let project: string;
  before(async () => (project = await install()));

  it('solves a system from a file on every tier', async () => {
    assert.equal(await run(project, process.execPath, 'main.js'), '1.000000 2.000000 3.000000\n'.repeat(4));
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
    behavesAsInstalled(async () => {
      await run(root, 'npm', 'pack', '--pack-destination', scratch);
      return projectWith('packed', tarball);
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
