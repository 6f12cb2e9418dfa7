import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { AnyArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import { axpy, dot } from '../../api/elementwise.js';
import * as sparse from '../../api/sparse.js';
import type { Bench } from '../bench.js';
import { checkThat } from '../check.js';
import type { Suite } from '../suite.js';
import { summarise, type Timing } from '../timing.js';

/**
 * A whole program: it imports the package, builds a matrix of ones with `width` entries a row, and multiplies. It
 * prints the microseconds of each step, less those that make up the triplets, and whether each row came to `width`.
 */
const FIRST_USE = `
  const [entry, order, width] = JSON.parse(process.argv[1]);
  const phases = {};
  let start = performance.now();
  function lap(name) {
    phases[name] = 1000 * (performance.now() - start);
    start = performance.now();
  }
  const { dense, sparse } = await import(entry);
  lap('import');
  const rows = new Int32Array(order * width).map((_, k) => k / width);
  const cols = rows.map((row, k) => (row + k % width) % order);
  const values = new Float64Array(rows.length).fill(1);
  start = performance.now();
  const A = sparse.fromTriplets({ rows, cols, values, shape: [order, order] });
  lap('build');
  const y = A.matmul(dense.ones([order])).toTypedArray();
  lap('product');
  console.log(JSON.stringify({ phases, passed: y.length === order && y.every((sum) => sum === width) }));`;

const PROGRAMS = [
  { workload: 'small, cold', order: 100, width: 5, runs: 5 },
  { workload: 'large, no cache', order: 2 ** 20, width: 8, runs: 3 },
];

function runAfresh(order: number, width: number): { phases: Record<string, number>; passed: boolean } {
  const cache = mkdtempSync(join(tmpdir(), 'lacuna-startup-'));
  try {
    const args = [
      '--input-type=module',
      '-e',
      FIRST_USE,
      JSON.stringify([import.meta.resolve('lacuna'), order, width]),
    ];
    const env = { ...process.env, LACUNA_CACHE_DIR: cache };
    return JSON.parse(execFileSync(process.execPath, args, { env, encoding: 'utf8' })) as ReturnType<typeof runAfresh>;
  } finally {
    rmSync(cache, { recursive: true, force: true });
  }
}

function measureFirstUse(bench: Bench): void {
  for (const { workload, order: fullOrder, width, runs } of PROGRAMS) {
    if (!bench.wants(workload.split(',')[0])) continue;
    const order = Math.max(Math.round(fullOrder * bench.options.scale), width);
    const outcomes = Array.from({ length: runs }, () => runAfresh(order, width));
    const medianOf = (phase: string): number => summarise(outcomes.map(({ phases }) => phases[phase])).median;
    bench.report(
      { workload, dtype: 'f64', entries: order * width, group: 'own size' },
      {
        variant: 'first use',
        time: summarise(outcomes.map(({ phases }) => phases.import + phases.build + phases.product)),
        phases: { import: medianOf('import'), build: medianOf('build'), product: medianOf('product') },
        check: checkThat(
          outcomes.every(({ passed }) => passed),
          'a row of ones did not sum to its length',
        ),
      },
    );
  }
}

/** The small matrix has 3 ones in each of its 16 rows. */
const [ORDER, WIDTH] = [16, 3];

/** Calls to a sample, so that the clock's own cost is lost among them. */
const BATCH = 100;

/** Milliseconds that the engine takes to optimise all of the calls' JavaScript. */
const WARM_UP = 2500;

interface SmallCall {
  readonly call: () => AnyArray;
  /** Whether the result is an array that was there before. */
  readonly inPlace?: boolean;
  /** The sum of the result's elements. */
  readonly total: number;
}

function smallCalls({ device }: Bench): Record<string, SmallCall> {
  const rows = Array.from({ length: ORDER * WIDTH }, (_, k) => Math.floor(k / WIDTH));
  const cols = rows.map((row, k) => (row + (k % WIDTH)) % ORDER);
  const A = sparse.fromTriplets({ rows, cols, values: rows.map(() => 1), shape: [ORDER, ORDER] }, { device });
  const [x, y, z] = [0, 1, 2].map(() => dense.ones([ORDER], { device }));
  const [X, Y] = [0, 1].map(() => dense.ones([ORDER, 4], { device }));
  const [plan, nnz] = [A.plan(), ORDER * WIDTH];
  return {
    'A·x': { call: () => A.matmul(x), total: nnz },
    'A·x, out': { call: () => A.matmul(x, { out: y }), inPlace: true, total: nnz },
    'plan, out': { call: () => plan.apply(x, { out: y }), inPlace: true, total: nnz },
    'A·X, out': { call: () => A.matmul(X, { out: Y }), inPlace: true, total: 4 * nnz },
    'x + x': { call: () => x.add(x), total: 2 * ORDER },
    axpy: { call: () => axpy(0, x, z), inPlace: true, total: ORDER },
    dot: { call: () => dot(x, x), total: ORDER },
    norm: { call: () => x.norm(), total: Math.sqrt(ORDER) },
    'A.mul(3)': { call: () => A.mul(3), total: 3 * nnz },
    'row sums': { call: () => A.sum({ axis: 1 }), total: nnz },
  };
}

function batchOf({ call, inPlace }: SmallCall): () => void {
  return () => {
    for (let k = 0; k < BATCH; k++) {
      const result = call();
      if (!inPlace) result.dispose();
    }
  };
}

async function timeEach(bench: Bench, batch: () => void): Promise<Timing> {
  const time = await bench.time(batch);
  return { ...time, median: time.median / BATCH };
}

/** The microseconds of a call's kernels alone, launched with no checks, choices or allocations. */
async function timeKernels(bench: Bench, { call }: SmallCall): Promise<number> {
  using recording = bench.device.record(call);
  return (await timeEach(bench, () => recording.run(BATCH))).median;
}

async function measureSmallCalls(bench: Bench): Promise<void> {
  const calls = Object.entries(smallCalls(bench));
  // All are warmed before any is timed, as in a program that does more than one thing.
  const warmAt = performance.now() + WARM_UP * Math.min(bench.options.scale, 1);
  while (performance.now() < warmAt) bench.device.scope(() => calls.forEach(([, small]) => batchOf(small)()));
  for (const [variant, small] of calls) {
    const time = await timeEach(bench, batchOf(small));
    const kernels = bench.onCpu ? await timeKernels(bench, small) : undefined;
    const total = (await small.call().sum().read()).item();
    const check = checkThat(Math.abs(total / small.total - 1) < 1e-6, `its sum is ${total}, not ${small.total}`);
    const details = { 'kernels µs': kernels, 'beyond µs': kernels && time.median - kernels };
    const subject = { workload: 'call', dtype: bench.device.defaultDType, entries: ORDER * WIDTH };
    bench.report({ ...subject, group: 'own size' }, { variant, time, check, details });
  }
}

export const suite: Suite = {
  summary: 'Import and a first product in fresh processes, and the cost of a call on a small matrix',

  async run(bench) {
    if (bench.onCpu) measureFirstUse(bench);
    if (bench.wants('call')) await bench.attempt('small calls', () => measureSmallCalls(bench));
  },
};
