// The playground's static build, from a folder of a plain file server, in Chromium.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, afterEach, before, describe, it } from 'node:test';
import { gzipSync } from 'node:zlib';
import type { Browser, Page } from 'playwright-core';
import { build } from 'vite';
import { ISOLATED, launchChromium, needsChromium, serveFolder } from '../support/browser.js';
import { root } from '../support/needs.js';

const mtx = (...lines: string[]) => ['%%MatrixMarket matrix coordinate real general', ...lines, ''].join('\n');

/** An arrow: the first row and column are full, and the other rows have two entries each. */
const ARROW = mtx('4 4 10', '1 1 9', ...[2, 3, 4].flatMap((k) => [`1 ${k} 1`, `${k} 1 1`, `${k} ${k} ${k}`]));

/** The colour at the middle of each of a 4 × 4 plot's cells: ELL is blue, and COO is orange. */
const PICTURE = `[0, 1, 2, 3].map((row) => [0, 1, 2, 3].map((column) => {
  const { width, height } = spy;
  const copy = new OffscreenCanvas(1, 1).getContext('2d');
  copy.drawImage(spy, -Math.floor(((column + 0.5) * width) / 4), -Math.floor(((row + 0.5) * height) / 4));
  const [red, , blue, alpha] = copy.getImageData(0, 0, 1, 1).data;
  return alpha === 0 ? '.' : blue > red ? 'E' : 'C';
}).join('')).join(' ')`;

describe('the playground', needsChromium(), () => {
  const errors: string[] = [];
  let folder: string;
  let server: Awaited<ReturnType<typeof serveFolder>>;
  let browser: Browser;
  let page: Page;
  let headers: Record<string, string> = ISOLATED;

  async function visit() {
    page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    page.on('pageerror', (error) => errors.push(error.message));
    page.on(
      'request',
      (request) => /^(blob:)?http:\/\/127\.0\.0\.1:/.test(request.url()) || errors.push(request.url()),
    );
    await page.goto(`${server.origin}/site/index.html`);
    return loaded();
  }

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), 'lacuna-'));
    await build({ root: join(root, 'playground'), logLevel: 'error', build: { outDir: join(folder, 'site') } });
    server = await serveFolder(folder, { headersFor: () => headers });
    browser = await launchChromium({ webgpu: true });
    await visit();
  });

  afterEach(() => assert.deepEqual(errors.splice(0), []));

  after(async () => {
    server.close();
    await browser.close();
    rmSync(folder, { recursive: true });
  });

  /** Waits for a matrix, and gives the error if there is one. */
  async function loaded() {
    await page.waitForSelector('#load-status:empty, #load-status.error', { state: 'attached' });
    return (await page.textContent('#load-status'))!;
  }

  async function open(name: string, content: string | Buffer) {
    await page.setInputFiles('#file', { name, mimeType: 'application/octet-stream', buffer: Buffer.from(content) });
    return loaded();
  }

  async function generate(sample: string, rows: number) {
    await page.selectOption('#size', String(rows));
    await page.selectOption('#sample', sample);
    return loaded();
  }

  async function run(task: 'race' | 'solve') {
    await page.press(`#${task}-button`, 'Enter');
    return (await page.textContent(`#${task}-status[aria-busy=false]`))!;
  }

  const texts = (selector: string) => page.locator(selector).allTextContents();
  const statistic = (term: string) => page.textContent(`dt:text-is("${term}") + dd`);
  const shows = (picture: string) => page.waitForFunction(`${PICTURE} === '${picture}'`);

  it('starts with a generated matrix', async () => {
    assert.deepEqual([await statistic('Shape'), await statistic('Symmetry')], ['16,384 × 16,384', 'symmetric']);
  });

  it("shows a file's statistics", async () => {
    assert.equal(await open('arrow.mtx.gz', gzipSync(ARROW)), '');
    const terms = ['Shape', 'Entries', 'Density', 'Symmetry', 'Bandwidth', 'Row lengths', 'Mean row'];
    const expected = ['4 × 4', '10', '62.5%', 'symmetric', '3', '2 to 4', '2.5'];
    assert.deepEqual(await Promise.all(terms.map(statistic)), expected);
  });

  it('colours the ELL and COO parts as the keyboard moves the slider', async () => {
    await open('arrow.mtx', ARROW);
    for (const [key, picture, counts] of [
      ['End', 'EEEE EE.. E.E. E..E', ['10', '6', '0']],
      ['Home', 'CCCC CC.. C.C. C..C', ['0', '0', '10']],
      ['ArrowRight', 'ECCC EC.. E.C. E..C', ['4', '0', '6']],
    ] as const) {
      await page.press('#width', key);
      await shows(picture);
      assert.deepEqual(await texts('.key b'), counts);
    }
  });

  it('zooms and moves by keyboard and by pointer, within the matrix', async () => {
    await generate('poisson2d', 64);
    const viewAfter = async (...keys: string[]) => {
      for (const key of keys) await page.press('#spy', key);
      return page.textContent('#view');
    };
    assert.equal(await viewAfter('ArrowUp', '-'), 'Rows 0–63, columns 0–63');
    assert.equal(await viewAfter('+'), 'Rows 16–47, columns 16–47');
    assert.equal(await viewAfter('ArrowDown', 'ArrowLeft'), 'Rows 20–51, columns 12–43');
    const box = (await page.locator('#spy').boundingBox())!;
    await page.mouse.move(box.x + 5, box.y + 5);
    await page.mouse.down();
    await page.mouse.move(box.x + box.width, box.y + box.height, { steps: 2 });
    await page.mouse.up();
    assert.equal(await viewAfter(), 'Rows 0–31, columns 0–31');
    assert.equal(await viewAfter('0'), 'Rows 0–63, columns 0–63');
  });

  it("shows a bad file's message as text, and carries on with the matrix that it had", async () => {
    await open('arrow.mtx', ARROW);
    assert.match(await open('<b>roads.mtx', mtx('2 2 1', '0 1 5')), /^<b>roads\.mtx, line 3: row 0 is out of range/);
    assert.match(await open('cut.mtx.gz', gzipSync(ARROW).subarray(0, 40)), /truncated or corrupt/);
    assert.match(await open('cube.tns', '1 1 1 5\n2 2 2 6\n'), /shape \[2, 2, 2\].*only matrices/);
    assert.equal(await page.textContent('#name'), 'arrow.mtx');
    assert.match(await run('solve'), /^Converged in [1-4] iterations/);
  });

  it('opens a file that is dropped on it', async () => {
    const dataTransfer = await page.evaluateHandle(
      (text) => {
        const dropped = new DataTransfer();
        dropped.items.add(new File([text], 'wide.mtx'));
        return dropped;
      },
      mtx('2 3 3', '1 1 1', '1 3 2', '2 2 3'),
    );
    await page.dispatchEvent('main', 'drop', { dataTransfer });
    assert.deepEqual([await loaded(), await statistic('Shape')], ['', '2 × 3']);
    assert.match(await run('solve'), /^Converged/);
  });

  it('draws a matrix with no rows, and one too long to multiply', async () => {
    assert.deepEqual([await open('empty.mtx', mtx('0 0 0')), await statistic('Entries')], ['', '0']);
    assert.equal(await open('vast.mtx', mtx('1000000000 1000000000 1', '7 999999999 1')), '');
    assert.equal(await statistic('Bandwidth'), '999,999,992');
    assert.match(await run('race'), /up to 8,388,608 rows.*command line/);
  });

  it('solves, and charts each run', async () => {
    await generate('poisson2d', 1024);
    await page.selectOption('#method', 'cg');
    const iterations = [];
    for (const preconditioner of ['none', 'ichol']) {
      await page.selectOption('#preconditioner', preconditioner);
      const [, count, residual] = /^Converged in (\d+) iterations.*: (\S+)\.$/.exec(await run('solve'))!;
      assert.ok(Number(residual) <= 1e-8, residual);
      iterations.push(Number(count));
    }
    assert.ok(iterations[1] < iterations[0] / 2, String(iterations));
    await page.waitForSelector('#residuals text:text-is("● CG + IC")');
    assert.equal(await page.locator('#residuals [aria-label=line] path').count(), 2);
  });

  it('stops a long solve when asked, and starts another', async () => {
    await generate('poisson2d', 262144);
    await page.selectOption('#method', 'lsqr');
    await page.click('#solve-button');
    await page.waitForSelector('#residuals svg');
    assert.equal(await run('solve'), 'Stopped.');
    await generate('convection', 64);
    await page.selectOption('#device', 'webgpu');
    assert.match(await run('solve'), /^Converged/);
  });

  it('races every layout on every device', async () => {
    await generate('poisson2d', 1024);
    assert.match(await run('race'), / wins/);
    const laps = await texts('.lap');
    assert.equal(laps.length, 7 * 4);
    assert.deepEqual(
      laps.filter((lap) => !/^[\d.,]+ [µm]?s$/.test(lap)),
      [],
    );
  });

  it('has asked for nothing but its own files', () => {
    const isOwn = (request: string) => request.startsWith('GET /site/') && existsSync(join(folder, request.slice(4)));
    assert.ok(server.requests.length > 0);
    assert.deepEqual(
      server.requests.filter((request) => !isOwn(request)),
      [],
    );
  });

  it('says which devices are missing, and why, on a plain server with no WebGPU', async () => {
    await browser.close();
    [browser, headers] = [await launchChromium(), {}];
    await visit();
    assert.deepEqual(await texts('#device option'), ['JavaScript', 'Wasm']);
    assert.match((await texts('#missing li')).join('\n'), /COOP and COEP.*\nwebgpu: .*use cpu\(\)/);
    await generate('hubs', 1024);
    assert.match(await run('solve'), /^Converged/);
  });

  it('says what to allow if a content security policy forbids generated code', async () => {
    headers = { 'Content-Security-Policy': "script-src 'self'" };
    assert.match(await visit(), /'wasm-unsafe-eval'/);
  });
});
