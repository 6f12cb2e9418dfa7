// The entry points for browsers, in a project that has installed Lacuna and none of its optional peers.
import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { gzipSync } from 'node:zlib';
import * as esbuild from 'esbuild';
import type { Browser, Page } from 'playwright-core';
import * as vite from 'vite';
import { launchChromium, needsChromium, serveFolder } from '../support/browser.js';
import { root } from '../support/needs.js';

const PROGRAM = `
  import { dense } from 'lacuna';
  import { bfs } from 'lacuna/graph';
  import { encode, read } from 'lacuna/io';
  import { solve } from 'lacuna/linalg';
  import { webgpu } from 'lacuna/webgpu';

  const explain = (error) => error.name + ': ' + error.message;
  async function run() {
    const text = '%%MatrixMarket matrix coordinate real symmetric\\n3 3 5\\n1 1 4\\n2 1 1\\n2 2 4\\n3 2 1\\n3 3 4\\n';
    const A = await read(await encode(await read(new Blob([text])), { format: 'npz', compress: true }));
    const { x } = await solve(A, dense.from([6, 12, 14]));
    const onGpu = async (gpu) => (await A.astype('f16').to(gpu).matmul(dense.from([1, 10, 100], { device: gpu })).read()).toArray();
    return {
      x: x.toArray().map((value) => Number(value.toFixed(9))),
      hops: (await bfs(A, 0)).toArray(),
      product: await webgpu().then(onGpu, explain),
      hdf5: await read(new Uint8Array([0x89, 72, 68, 70, 13, 10, 26, 10])).catch(explain),
    };
  }
  globalThis.result = run().catch(explain);`;

const IMPORTS = {
  lacuna: './node_modules/lacuna/dist/browser/index.js',
  'lacuna/graph': './node_modules/lacuna/dist/browser/graph/index.js',
  'lacuna/io': './node_modules/lacuna/dist/browser/io/index.js',
  'lacuna/linalg': './node_modules/lacuna/dist/browser/linalg/index.js',
  'lacuna/webgpu': './node_modules/lacuna/dist/browser/webgpu.js',
  fflate: './node_modules/fflate/esm/browser.js',
};

const pageOf = (script: string) => `<script type="module" src="./${script}"></script>`;

let project: string;

before(() => {
  project = mkdtempSync(join(tmpdir(), 'lacuna-'));
  const installed = (path: string) => join(project, 'node_modules', path);
  for (const path of ['dist', 'package.json'])
    cpSync(join(root, '.build/package', path), installed(`lacuna/${path}`), { recursive: true });
  cpSync(join(root, 'node_modules/fflate'), installed('fflate'), { recursive: true, dereference: true });
  writeFileSync(join(project, 'main.js'), PROGRAM);
  writeFileSync(join(project, 'index.html'), pageOf('main.js'));
});

after(() => rmSync(project, { recursive: true }));

async function bundle(contents: string) {
  const options = { bundle: true, minify: true, format: 'esm', write: false, metafile: true } as const;
  const { outputFiles, warnings, metafile } = await esbuild.build({
    ...options,
    stdin: { contents, resolveDir: project },
  });
  assert.deepEqual(warnings, []);
  return { code: outputFiles[0].text, inputs: Object.keys(metafile.inputs) };
}

it('the whole core is under 200 kB, minified and gzipped, and needs no other package', async (context) => {
  const { code, inputs } = await bundle("export * from 'lacuna';");
  const bytes = gzipSync(code).length;
  context.diagnostic(`${bytes} bytes`);
  assert.ok(bytes < 200_000, `${bytes} bytes`);
  assert.deepEqual(
    inputs.filter((path) => !path.includes('node_modules/lacuna/')),
    ['<stdin>'],
  );
});

it('a program pays for the solvers only if it imports them', async () => {
  const product = "import { dense, sparse } from 'lacuna'; console.log(sparse.eye(2).matmul(dense.ones([2])));";
  const solver = "import { solve, svds } from 'lacuna/linalg'; console.log(solve, svds);";
  const [plain, solving] = [await bundle(product), await bundle(product + solver)];
  for (const word of ['cholesky', 'gmres', 'nested-dissection', 'basisSize']) {
    assert.deepEqual([plain.code.includes(word), solving.code.includes(word)], [false, true], word);
  }
});

describe('in a browser, the core, io, linalg, graph and webgpu', needsChromium(), () => {
  const pages: Record<string, string> = {};
  let server: Awaited<ReturnType<typeof serveFolder>>;
  let browser: Browser;

  before(async () => {
    [server, browser] = await Promise.all([serveFolder(project, { pages }), launchChromium({ webgpu: true })]);
    pages['/esbuild.html'] = pageOf('esbuild.js');
    pages['/esbuild.js'] = (await bundle(PROGRAM)).code;
  });

  after(async () => {
    server.close();
    await browser.close();
  });

  /** Runs the program, checks what the CPU gave, and returns what the GPU did. */
  async function productFrom(load: (page: Page) => Promise<unknown>) {
    const page = await browser.newPage();
    const errors: Error[] = [];
    page.on('pageerror', (error) => errors.push(error));
    await load(page);
    const result = await page.evaluate<Record<string, unknown>>('globalThis.result');
    await page.close();
    assert.deepEqual(errors, []);
    assert.equal(typeof result, 'object', String(result));
    assert.deepEqual(
      [result.x, result.hops],
      [
        [1, 2, 3],
        [0, 1, 2],
      ],
    );
    assert.match(String(result.hdf5), /^FileError: .*npm install h5wasm/);
    return result.product;
  }

  const runsAt = async (path: string) =>
    assert.deepEqual(await productFrom((page) => page.goto(server.origin + path)), [14, 141, 410]);

  it('bundle with esbuild and no configuration', () => runsAt('/esbuild.html'));

  it('bundle with Vite and no configuration', async () => {
    const warnings: string[] = [];
    const customLogger = { ...vite.createLogger('silent'), warn: (text: string) => warnings.push(text) };
    await vite.build({ root: project, base: './', configFile: false, logLevel: 'warn', customLogger });
    // Its advice on a bundle's size, and on a slow build, is not about correctness.
    assert.deepEqual(
      warnings.filter((text) => !/chunks are larger|PLUGIN_TIMINGS/.test(text)),
      [],
    );
    await runsAt('/dist/index.html');
  });

  it('load as plain modules', () => {
    pages['/plain.html'] =
      `<script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>${pageOf('main.js')}`;
    return runsAt('/plain.html');
  });

  it('work where there is no Symbol.dispose', () => {
    const hide = `{
      const real = Symbol;
      globalThis.Symbol = (name) => real(name);
      for (const key of Object.getOwnPropertyNames(real)) if (!/dispose/i.test(key)) Symbol[key] = real[key];
    }`;
    pages['/older.html'] = `<script>${hide}</script>${pageOf('esbuild.js')}`;
    return runsAt('/older.html');
  });

  it('say that WebGPU needs a secure page, which a blank one is not', async () => {
    const product = await productFrom(async (page) => {
      await page.addScriptTag({ type: 'module', content: pages['/esbuild.js'] });
      await page.waitForFunction('globalThis.result !== undefined');
    });
    assert.match(String(product), /^DeviceError: webgpu: this browser offers no WebGPU.*HTTPS.*cpu\(\)/);
  });
});
