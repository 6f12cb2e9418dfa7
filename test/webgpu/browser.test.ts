import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { it } from 'node:test';
import { build } from 'esbuild';
import { chromium } from 'playwright-core';
import { needs, root } from '../support/needs.js';

const executablePath = process.env.LACUNA_TEST_CHROMIUM ?? '/usr/bin/chromium';

const PROGRAM = `
  import { sparse } from './index.js';
  import { webgpu } from './webgpu.js';
  globalThis.run = async () => {
    const device = await webgpu();
    const A = sparse.fromTriplets({ rows: [1, 0, 1], cols: [0, 2, 0], values: [1, 2, 0.5], shape: [2, 3] }, { device, dtype: 'f16' });
    return (await A.toDense().read()).toArray();
  };`;

it(
  'bundles with no configuration, and runs in a browser, which needs a secure page',
  needs('Chromium', existsSync(executablePath)),
  async () => {
    const bundle = await build({
      stdin: { contents: PROGRAM, resolveDir: join(root, '.build/src') },
      bundle: true,
      minify: true,
      format: 'esm',
      write: false,
    });
    assert.deepEqual(bundle.warnings, []);
    const browser = await chromium.launch({
      executablePath,
      args: ['--enable-unsafe-webgpu', '--use-webgpu-adapter=swiftshader'],
    });
    try {
      const page = await browser.newPage();
      const runHere = async () => {
        await page.addScriptTag({ type: 'module', content: bundle.outputFiles[0].text });
        await page.waitForFunction('globalThis.run !== undefined');
        return page.evaluate('run().catch((error) => `${error.name}: ${error.message}`)');
      };
      assert.match(String(await runHere()), /^DeviceError: webgpu: this browser offers no WebGPU.*HTTPS/);
      // A file is a secure page; a blank one is not.
      await page.goto(new URL('.', import.meta.url).href);
      assert.deepEqual(await runHere(), [
        [0, 0, 2],
        [1.5, 0, 0],
      ]);
    } finally {
      await browser.close();
    }
  },
);
