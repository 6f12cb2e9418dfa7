import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import type { Browser } from 'playwright-core';
import { ISOLATED, launchChromium, needsChromium, serveFolder } from '../support/browser.js';
import { root } from '../support/needs.js';

/** It loads the library as plain modules, with no bundler. */
const MAIN = `
  import { kernel, output, workerIndex } from '/src/compiler/language.js';
  import { trace } from '/src/core/trace.js';
  import { cpu } from '/src/devices/cpu/device.js';
  import { runOn, sumsAreRight } from '/test/cpu/sums.js';
  const report = { tiers: [] };
  trace.listener = ({ kind, device }) => kind === 'kernel' && report.tiers.push(device);
  const device = cpu({ threads: 3 });
  const sign = kernel('sign', { y: output('i32') }, ({ y }, i) => y.store(i, workerIndex()));
  const wasHelped = () => runOn(device, function* (job) {
    const y = job.alloc('i32', 2 ** 22);
    job.run(sign, y.length, { y });
    return (yield* job.read(y)).some((worker) => worker > 0);
  });
  try {
    report.right = sumsAreRight(device, 10, 1) && sumsAreRight(device, 2 ** 19, 1);
    trace.listener = undefined;
    // Workers start only while the page is idle.
    while (location.pathname === '/isolated' && !wasHelped()) await new Promise((resolve) => setTimeout(resolve, 50));
    report.right &&= sumsAreRight(device, 2 ** 20, 20);
  } catch (error) {
    report.error = String(error);
  }
  console.log(JSON.stringify(report));`;

const PAGES: Record<string, Record<string, string>> = {
  '/plain': {},
  '/isolated': ISOLATED,
  '/wasm-only': { ...ISOLATED, 'Content-Security-Policy': "script-src 'self' 'wasm-unsafe-eval'" },
  '/strict': { 'Content-Security-Policy': "script-src 'self'" },
};

describe('the CPU in a browser', needsChromium(), () => {
  let server: Awaited<ReturnType<typeof serveFolder>>;
  let browser: Browser;

  before(async () => {
    const page = '<script type="module" src="/main.js"></script>';
    const pages = { ...Object.fromEntries(Object.keys(PAGES).map((path) => [path, page])), '/main.js': MAIN };
    server = await serveFolder(join(root, '.build'), { pages, headersFor: (path) => PAGES[path] });
    browser = await launchChromium();
  });

  after(async () => {
    server.close();
    await browser.close();
  });

  async function visit(path: string) {
    const page = await browser.newPage();
    const said = page.waitForEvent('console', { predicate: (message) => message.type() === 'log', timeout: 60_000 });
    await page.goto(server.origin + path);
    const report = JSON.parse((await said).text());
    await page.close();
    return report;
  }

  it('runs large operands as WebAssembly on a plain page', async () => {
    assert.deepEqual(await visit('/plain'), { tiers: ['cpu js', 'cpu wasm'], right: true });
  });

  it('shares them with workers on an isolated page', async () => {
    assert.deepEqual(await visit('/isolated'), { tiers: ['cpu js', 'cpu wasm'], right: true });
  });

  it('needs neither eval nor workers if the policy allows WebAssembly', async () => {
    assert.deepEqual(await visit('/wasm-only'), { tiers: ['cpu wasm', 'cpu wasm'], right: true });
  });

  it('says what to allow if the policy forbids generated code', async () => {
    assert.match((await visit('/strict')).error, /^DeviceError: .*'wasm-unsafe-eval'/);
  });
});
