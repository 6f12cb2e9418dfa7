// The playground's static build, from a folder of a plain file server, in Chromium.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, afterEach, before, describe, it } from 'node:test';
import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { build } from 'vite';
import { ISOLATED, launchChromium, needsChromium, serveFolder } from '../support/browser.js';
import { needsSamples, root, samplePath } from '../support/needs.js';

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

/** The area that the plot's entries cover, in pixels. */
const INK = `spy.getContext('2d').getImageData(0, 0, spy.width, spy.height).data.reduce((sum, value, k) => sum + (k % 4 === 3 ? value / 255 : 0), 0)`;

/** Each line of the chart, and the residuals that its axis gives for its first and last points. */
const CURVES = `[...residuals.querySelectorAll('[aria-label=line]')].map((line) => {
  const path = line.firstChild;
  const at = (length) => residuals.firstChild.scale('y').invert(path.getPointAtLength(length).y);
  return { path: path.getAttribute('d'), dashes: line.getAttribute('stroke-dasharray'), ends: [0, path.getTotalLength()].map(at) };
})`;

const LETTER = 'Dear Ann,\n\nThank you for the 3 books. I read them all in 2 days.\nSee you soon,\nBob\n';

describe('the playground', needsChromium(), () => {
  const errors: string[] = [];
  let folder: string;
  let server: Awaited<ReturnType<typeof serveFolder>>;
  let browser: Browser;
  let page: Page;
  let headers: Record<string, string> = ISOLATED;

  async function visit(address = '', options: BrowserContextOptions = {}) {
    page = await browser.newPage(options);
    page.setDefaultTimeout(120_000);
    page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
    page.on('pageerror', (error) => errors.push(error.message));
    page.on(
      'request',
      (request) => /^(blob:)?http:\/\/127\.0\.0\.1:/.test(request.url()) || errors.push(request.url()),
    );
    await page.goto(`${server.origin}/site/index.html${address}`);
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

  /** Waits for a matrix, and gives the notice or the error if there is one. */
  async function loaded() {
    await page.waitForSelector('#load-status:empty, #load-status.error', { state: 'attached' });
    return (await texts('#load-status:not(:empty), #notice[open] > :is(h2, p)')).join(': ');
  }

  async function open(name: string, content: string | Buffer) {
    await page.setInputFiles('#file', { name, mimeType: 'application/octet-stream', buffer: Buffer.from(content) });
    return loaded();
  }

  async function generate(sample: string, rows: number) {
    // With a file open, there is no size to choose.
    if (await page.isDisabled('#size')) await page.selectOption('#sample', sample);
    await page.selectOption('#size', String(rows));
    await page.selectOption('#sample', sample);
    return loaded();
  }

  async function choose(label: string) {
    await page.click(`#choices button:has-text("${label}")`);
    return loaded();
  }

  async function solveBy(method: string, device: string, preconditioner?: string) {
    await page.selectOption('#method', method);
    await page.selectOption('#device', device);
    if (preconditioner) await page.selectOption('#preconditioner', preconditioner);
    return run('solve');
  }

  /** Starts a task and stops it, with no time between for it to end. */
  async function interrupt(task: 'race' | 'solve') {
    await page.evaluate(`for (const _ of [0, 1]) document.getElementById('${task}-button').click()`);
    return (await page.textContent(`#${task}-status`))!;
  }

  /** Each run's name, iterations and residual. */
  async function legend() {
    await page.waitForSelector('#residuals[aria-busy=false]');
    const columns = ['th span', 'td:nth-child(2)', 'td:last-child'].map((cell) => texts(`#runs ${cell}`));
    const [names, iterations, residuals] = await Promise.all(columns);
    return names.map((name, k) => [name, iterations[k], residuals[k]]);
  }

  async function run(task: 'race' | 'solve') {
    await page.press(`#${task}-button`, 'Enter');
    return (await page.textContent(`#${task}-status[aria-busy=false]`))!;
  }

  const texts = (selector: string) => page.locator(selector).allTextContents();
  const statistic = (term: string) => page.textContent(`dt:text-is("${term}") + dd`);
  const controls = () => texts('#sample option:checked, #size option:checked, #name');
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
    assert.match(
      await open('<b>roads.mtx', mtx('2 2 1', '0 1 5')),
      /^<b>roads\.mtx cannot be opened: Line 3: row 0 is out of range\. Matrix Market counts from 1/,
    );
    assert.match(await open('cut.mtx.gz', gzipSync(ARROW).subarray(0, 40)), /truncated or corrupt/);
    assert.match(await open('cube.tns', '1 1 1 5\n2 2 2 6\n'), /not a matrix: It holds a tensor of shape 2 × 2 × 2/);
    await page.click('#notice-close');
    assert.equal(await page.textContent('#name'), 'arrow.mtx');
    assert.match(await run('solve'), /^Converged in [1-4] iterations/);
  });

  it('says that a file is not a matrix, lists what it opens, and gives no advice for code', async () => {
    for (const [name, content, reason] of [
      ['cat.png', Buffer.from('89504e470d0a1a0a0000000d', 'hex'), 'It is a picture.'],
      ['a.out', Buffer.from('7f454c460201010000', 'hex'), 'It is in no format that the playground knows.'],
      ['list.json', '{"a": 1}', 'It is JSON.'],
      ['letter.txt', LETTER, 'It is text, but holds no table of numbers and no list of edges.'],
    ] as const) {
      assert.equal(await open(name, content), `${name} is not a matrix: ${reason}`);
    }
    assert.match(await page.innerText('#formats'), /Matrix Market\s+\.mtx[^]*\.npz[^]*\.csv/);
    await page.keyboard.press('Escape');
    assert.equal(await page.isVisible('#notice'), false);
  });

  it('says how it read a table, and reads it another way if asked', async () => {
    assert.equal(await open('roads.csv', 'from;to;km\nOslo;Bergen;463,5\nBergen;Voss;107\n'), '');
    assert.equal(
      await page.innerText('#reading'),
      'Read as a graph’s edges, with semicolons between cells, decimal commas and a header. Edges go from “from” to “to”, with values in “km”.',
    );
    await open('edges.csv', '1,2,3\n4,5,6\n');
    assert.equal(await statistic('Shape'), '6 × 6');
    assert.match(await page.innerText('#reading'), /The ids count from 0\.$/);
    await page.click('#reread');
    assert.deepEqual([await choose('count from 1'), await statistic('Shape')], ['', '5 × 5']);
    await page.click('#reread');
    assert.deepEqual([await choose('A dense matrix'), await statistic('Shape')], ['', '2 × 3']);
  });

  it('asks about each doubt in a table, beside its first rows', async () => {
    assert.match(await open('small.csv', '1,2,3\n4,5,\n7,8,9\n'), /^How should small.csv be read\?: [^{}]*$/);
    assert.deepEqual(await texts('#preview tr'), ['123', '45', '789']);
    assert.match(await choose('row, column, value'), /Line 2: column 3 is empty, not a number\.$/);
    assert.deepEqual([await choose('are 0'), await statistic('Shape')], ['', '8 × 9']);
  });

  it('asks which of several matrices to open', async () => {
    const archive = zipSync({ 'K.mtx': Buffer.from(ARROW), 'M.mtx': Buffer.from(mtx('2 3 0')) });
    assert.match(await open('pair.zip', Buffer.from(archive)), /It holds several matrices\.$/);
    assert.deepEqual([await choose('M.mtx'), await statistic('Shape')], ['', '2 × 3']);
    assert.equal(await page.innerText('#reading'), 'Read “M.mtx” as Matrix Market.');
  });

  it('opens an .h5ad that is compressed with lzf', needsSamples(), async () => {
    await page.setInputFiles('#file', samplePath('samples/adata.h5ad'));
    assert.deepEqual([await loaded(), await statistic('Shape'), await statistic('Entries')], ['', '30 × 20', '239']);
  });

  it('keeps the controls true to the matrix, with a file open and after Back', async () => {
    await generate('hubs', 64);
    await open('arrow.mtx', ARROW);
    assert.deepEqual([await controls(), await page.isDisabled('#size')], [['arrow.mtx', '4', 'arrow.mtx'], true]);
    await page.selectOption('#sample', 'random');
    await loaded();
    assert.deepEqual(await controls(), ['Random graph', '64', 'Random graph']);
    await page.selectOption('#method', 'lu');

    await page.goto('about:blank');
    await page.goBack();
    await page.waitForSelector('#statistics dd');
    assert.deepEqual([await controls(), await statistic('Shape')], [['Random graph', '64', 'Random graph'], '64 × 64']);
    assert.equal(await page.isDisabled('#preconditioner'), (await page.inputValue('#method')) === 'lu');
  });

  it('draws a lone entry large enough to see, among many and zoomed in', async () => {
    const crowd = Array.from({ length: 20_000 }, (_, k) => `${1 + 20 * (k % 200)} ${1 + 20 * Math.floor(k / 200)} 1`);
    await open('lone.mtx', mtx('16000 16000 20001', '8000 8000 1', ...crowd));
    for (let k = 0; k < 3; k++) await page.press('#spy', '+');
    await page.waitForFunction(`(${INK}) >= 9 && (${INK}) <= 25`);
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
    assert.match(await run('race'), /up to 8,388,608 rows/);
  });

  it('charts each run, with its iterations and the residual that the caption gives', async () => {
    await generate('poisson2d', 1024);
    const runs = [];
    for (const [name, device, preconditioner] of [
      ['CG Wasm', 'wasm', 'none'],
      ['CG JavaScript', 'js', 'none'],
      ['CG + IC Wasm', 'wasm', 'ichol'],
    ]) {
      const [, count, residual] = /^Converged in (\d+) iterations.*: (\S+)\.$/.exec(
        await solveBy('cg', device, preconditioner),
      )!;
      assert.ok(Number(residual) <= 1e-8, residual);
      runs.push([name, count, residual]);
    }
    assert.ok(Number(runs[2][1]) < Number(runs[0][1]) / 2, String(runs));
    assert.deepEqual(await legend(), runs);

    const curves = await page.evaluate<{ path: string; dashes: string; ends: number[] }[]>(CURVES);
    curves.forEach(({ ends: [first, last] }, k) => {
      assert.ok(Math.abs(first - 1) < 0.01 && Math.abs(last / Number(runs[k][2]) - 1) < 0.06, `${first}, ${last}`);
    });
    assert.equal(curves[0].path, curves[1].path);
    assert.equal(new Set(curves.map(({ dashes }) => dashes)).size, 3);
  });

  it('marks a stopped solve, and keeps the finished run of the same name', async () => {
    const finished = await legend();
    assert.equal(await interrupt('solve'), 'Stopped.');
    assert.deepEqual(await legend(), [...finished, ['CG + IC Wasm stopped', '0', '–']]);
  });

  it('stops a long solve when asked, and starts another', async () => {
    await generate('poisson2d', 262144);
    await page.selectOption('#method', 'lsqr');
    await page.click('#solve-button');
    await page.waitForSelector('#solve-status:has-text("Iteration")');
    const [, count, residual] = /^Stopped after ([\d,]+) iteration.* normal equations: (\S+)\.$/.exec(
      await run('solve'),
    )!;
    assert.deepEqual(await legend(), [['LSQR Wasm stopped', count, residual]]);
    await generate('convection', 64);
    assert.match(await solveBy('gmres', 'webgpu'), /^Converged/);
  });

  it('solves directly, on WebGPU too', async () => {
    assert.match(await solveBy('cholesky', 'wasm'), /^The matrix is not symmetric.*\. Try LDL or LU\.$/);
    await generate('poisson2d', 64);
    for (const [method, device, bound] of [
      ['cholesky', 'webgpu', 1e-5],
      ['ldl', 'js', 1e-14],
      ['lu', 'js', 1e-14],
      ['qr', 'js', 1e-14],
    ] as const) {
      const [, residual] = /^Solved in .*: (\S+)\.$/.exec(await solveBy(method, device))!;
      assert.ok(Number(residual) < bound, `${method}: ${residual}`);
      assert.deepEqual((await legend()).at(-1)?.slice(1), ['direct', residual]);
    }
  });

  it('does not race a matrix with no rows', async () => {
    await open('none.mtx', mtx('0 0 0'));
    assert.match(await run('race'), /no rows, so there is nothing to race\.$/);
  });

  it('races every layout on every device, and says at which width', async () => {
    await generate('poisson2d', 1024);
    assert.match(await interrupt('race'), /^Stopped.*no winner/);
    await page.press('#width', 'ArrowLeft');
    assert.match(await run('race'), / wins.*ELL width was 4\.$/);
    const laps = await texts('.lap');
    assert.equal(laps.length, 7 * 4);
    assert.deepEqual(
      laps.filter((lap) => !/^[\d.,]+ [µm]?s$/.test(lap)),
      [],
    );

    await page.press('#width', 'Home');
    assert.match(await interrupt('race'), /^Stopped.*last full race, at ELL width 4\.$/);
    assert.deepEqual([await texts('.lap'), await page.innerText('#race-width')], [laps, 'width\u00a04']);
  });

  it('replaces an engine that does not stop, and keeps the matrix', async () => {
    await open('arrow.mtx', ARROW);
    // The engine's threads run other files.
    await page
      .workers()
      .find((worker) => /engine-[^/]*$/.test(worker.url()))!
      .evaluate('onmessage = () => { for (;;); }');
    await interrupt('solve');
    assert.match(await solveBy('minres', 'js'), /^Converged in [1-4] iterations/);
  });

  describe('on a phone', () => {
    before(async () => {
      await page.close();
      await visit('#poisson2d/64', { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true });
    });

    /** Puts fingers at so many pixels from the middle of the plot, and moves them. */
    async function touch(from: number[][], to: number[][]) {
      await page.evaluate('spy.scrollIntoView({ block: "center" })');
      const [box, session] = [(await page.locator('#spy').boundingBox())!, await page.context().newCDPSession(page)];
      for (const share of [0, 0.25, 0.5, 0.75, 1]) {
        const touchPoints = from.map(([x, y], id) => ({
          id,
          x: box.x + box.width / 2 + x + share * (to[id][0] - x),
          y: box.y + box.height / 2 + y + share * (to[id][1] - y),
        }));
        await session.send('Input.dispatchTouchEvent', { type: share ? 'touchMove' : 'touchStart', touchPoints });
      }
      await session.send('Input.dispatchTouchEvent', { type: 'touchEnd', touchPoints: [] });
      return box;
    }

    it('zooms the plot with a pinch, and then moves it with a finger', async () => {
      // prettier-ignore
      await touch([[0, -40], [0, 40]], [[0, -82], [0, 82]]);
      await page.waitForSelector('#view:text-is("Rows 16–47, columns 16–47")');
      // prettier-ignore
      await touch([[-140, -140]], [[140, 140]]);
      await page.waitForSelector('#view:text-is("Rows 0–31, columns 0–31")');
    });

    it('draws the chart with text of full size, and no wider than the screen', async () => {
      await solveBy('cg', 'js');
      await legend();
      const label = (await page.locator('#residuals text:text-is("Iteration")').boundingBox())!;
      assert.ok(label.height >= 12, String(label.height));
      assert.equal(await page.evaluate('document.documentElement.scrollWidth'), 360);
    });

    it('shows a notice on the screen, however far the page has scrolled', async () => {
      await page.evaluate('scrollTo(0, 1e4)');
      await open('letter.txt', LETTER);
      const { y, height } = (await page.locator('#notice').boundingBox())!;
      assert.ok(y >= 0 && y + height <= 740, `${y}, ${height}`);
      await page.tap('#notice-close');
    });

    it('scrolls the page with a finger on the whole plot', async () => {
      await page.tap('#zoom-fit');
      const { y } = await touch([[0, 100]], [[0, -100]]);
      await page.waitForFunction(`spy.getBoundingClientRect().y < ${y - 100}`);
    });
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
    assert.match(
      (await texts('#missing li')).join('\n'),
      /COOP and COEP headers\.\nWebGPU finds no adapter\. [^()]*acceleration\.$/,
    );
    await generate('hubs', 1024);
    assert.match(await run('solve'), /^Converged/);
  });

  it('says what to allow if a content security policy forbids generated code', async () => {
    headers = { 'Content-Security-Policy': "script-src 'self'" };
    assert.match(await visit(), /'wasm-unsafe-eval'/);
  });
});
