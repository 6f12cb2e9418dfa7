import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { describe, it } from 'node:test';
import type { Results } from '../../src/bench/results.js';
import { matrixMarket, workspace } from '../support/cli.js';
import { needs, needsScipy, python } from '../support/needs.js';

const { lacuna, text, path } = workspace({
  'a<b>.mtx': matrixMarket([
    [4, 0, -2],
    [0, 0, 0],
    [1, 5, 3],
  ]),
  'broken.mtx': '%%MatrixMarket matrix coordinate real general\n2 2 5\n1 1 1\n',
  // Exact in f64, but any order of summing overflows f32.
  'overflow.mtx': matrixMarket([Array(8).fill(3e38)]),
});

const BRIEFLY = '--device cpu --budget 0.5 --scale 0.0001';

function bench(args: string, env: NodeJS.ProcessEnv = {}) {
  const run = lacuna(`bench ${BRIEFLY} ${args} --json`, { env });
  return { ...run, ...(run.json() as Results).sections[0] };
}

describe('lacuna bench', () => {
  it('runs a short tour when it is given nothing', () => {
    const { status, stdout } = lacuna(`bench ${BRIEFLY}`);
    assert.equal(status, 0);
    assert.match(stdout, /quick on cpu[^]*stencil27 +f64 +auto[^]*Every answer passed/);
  });

  it('measures a plan on random values and on its own, apart', () => {
    const { rows } = bench('--suite spmv --workload stencil5,uniform --layout auto --dtype f64');
    assert.deepEqual(
      rows.map(({ workload, variant, details }) => [workload, variant, details?.distinct]),
      [
        ['stencil5', 'auto', undefined],
        ['stencil5', 'auto, own values', 2],
        ['uniform', 'auto', undefined],
      ],
    );
  });

  it('shows every layout of a file, with its phases, and saves JSON and a report', () => {
    assert.equal(lacuna(`bench a<b>.mtx ${BRIEFLY} --json out.json --report out.html`).status, 0);
    const [{ rows }] = (JSON.parse(text('out.json')) as Results).sections;
    for (const layout of ['auto', 'csr', 'coo', 'ell', 'hyb', 'sell', 'unplanned']) {
      const row = rows.find(({ variant }) => variant === layout)!;
      assert.deepEqual([row.entries, Object.keys(row.phases!)], [5, ['read', 'copy', 'convert', 'compile']]);
    }
    const page = text('out.html');
    assert.ok(page.includes('Time against size') && page.includes('Phases'));
    assert.doesNotMatch(page, /<b>|(src|href)="http/);
  });

  it('exits 1 for a wrong result', () => {
    const { status, failures } = bench('overflow.mtx --dtype f32 --layout csr');
    assert.equal(status, 1);
    assert.match(failures[0], /overflow f32 csr is wrong/);
  });

  it('exits 1 for a bad file, and still measures the others', () => {
    const { status, failures, rows } = bench('broken.mtx a<b>.mtx --layout csr');
    assert.deepEqual([status, failures.length, rows.length], [1, 1, 1]);
  });

  it('converts to hybrid at both widths, beside auto', () => {
    const { status, rows } = bench('--suite hybrid --workload 1000');
    assert.equal(status, 0);
    // Of the 100 pairs below 10, 34 have a sum that 3 divides, and one of those sums is 0.
    const found = rows.map(({ workload, variant, entries }) => `${workload}, ${variant}, ${entries}`);
    assert.deepEqual(found, ['N = 10, hyb 0.7·N, 33', 'N = 10, hyb 20, 33', 'N = 10, auto, 33']);
  });

  it('skips a size that memory cannot hold', () => {
    const { status, stdout } = lacuna('bench --suite hybrid --device cpu --workload 15000 --scale 1e6 --budget 0.5');
    assert.equal(status, 0);
    assert.match(stdout, /N = 15000000 is skipped.*70%/);
  });

  it('takes a missing peer as a note', () => {
    const { status, notes } = bench('--suite spmv --workload thirds --peers', { LACUNA_PYTHON: path('no-python') });
    assert.equal(status, 0);
    assert.ok(notes.some((note) => /SciPy is left out.*LACUNA_PYTHON/.test(note)));
  });

  const peers = {
    SciPy: needsScipy(),
    MKL: needs('MKL (set MKL_RT)', existsSync(process.env.MKL_RT ?? '')),
    mathjs: {},
  };
  for (const [name, needed] of Object.entries(peers)) {
    it(`times and checks ${name}`, needed, () => {
      const { rows } = bench('--workload rmat --layout auto --values random --dtype f32,f64 --peers', {
        LACUNA_PYTHON: python,
      });
      const checks = rows.map((row) => row.peers?.find((peer) => peer.name === name)?.check.passed);
      assert.deepEqual(checks, [true, true]);
    });
  }

  it("sees what MKL writes to an array that has a copy in WebAssembly's heap", peers.MKL, () => {
    const { rows } = bench('--suite spmm --tier wasm --workload stencil27 --scale 0.2 --peers');
    assert.deepEqual(new Set(rows.flatMap((row) => row.peers?.map(({ check }) => check.passed))), new Set([true]));
  });
});
