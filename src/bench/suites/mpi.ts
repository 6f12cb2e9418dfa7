/** Every rank must make the same calls, so this suite counts its repeats where the others watch the clock. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import * as dense from '../../api/dense.js';
import { map } from '../../api/elementwise.js';
import { upload } from '../../arrays/host.js';
import { type DType, epsilonOf } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import { cg } from '../../linalg/index.js';
import { workingType } from '../../ops/krylov/operator.js';
import { fromRows } from '../../mpi/create.js';
import type { DistributedMatrix } from '../../mpi/matrix.js';
import type { Range } from '../../mpi/ranges.js';
import { read } from '../../mpi/read.js';
import { max, norm, sum } from '../../mpi/reduce.js';
import { world } from '../../mpi/world.js';
import type { Bench } from '../bench.js';
import { type Check, checkThat } from '../check.js';
import type { Measurement } from '../results.js';
import type { Suite } from '../suite.js';
import { summarise, timeOnce, type Timing } from '../timing.js';
import { scaled } from '../workloads/generated.js';
import { matrixFiles, matrixName } from '../workloads/real.js';

const [SIDE, MOST_ITERATIONS] = [256, 20];
/** Timed runs, after one that loads or compiles the kernels; and the calls in a run of something short. */
const [SAMPLES, CALLS] = [3, 100];

const greatest = (value: number): number => max(dense.from([value]));

/** A stretch of a vector that is the same however it is cut: the fractions of the golden ratio's multiples, centred. */
function scattered({ device }: Bench, [start, end]: Range, dtype: DType): DenseArray {
  return device.scope(() => {
    const places = dense.arange(end - start, { device, dtype: 'f64' });
    return map([places], (k) => k.add(start).mul(0.6180339887498949).mod(1).sub(0.5), { out: places }).astype(dtype);
  });
}

/** Some rows of the 7-point Laplacian on a cube, written in place so that making them takes no other memory. */
function poissonRows({ device }: Bench, side: number, [start, end]: Range, dtype: DType): SparseArray {
  const [rows, cols, plane] = [end - start, side ** 3, side * side];
  const most = checkEntries('bench', 7 * rows);
  const [ptr, idx, values] = [new Int32Array(rows + 1), new Int32Array(most), new Float64Array(most)];
  let count = 0;
  const put = (column: number, value: number): void => {
    idx[count] = column;
    values[count++] = value;
  };
  for (let row = start; row < end; row++) {
    if (row >= plane) put(row - plane, -1);
    if (row % plane >= side) put(row - side, -1);
    if (row % side > 0) put(row - 1, -1);
    put(row, 6);
    if (row % side < side - 1) put(row + 1, -1);
    if (row % plane < plane - side) put(row + side, -1);
    if (row < cols - plane) put(row + plane, -1);
    ptr[row - start + 1] = count;
  }
  const levels = [
    { kind: 'dense', size: rows },
    { kind: 'compressed', size: cols, ptr, idx: idx.subarray(0, count) },
  ] as const;
  const host = { kind: 'sparse', dtype: 'f64', shape: [rows, cols], order: [0, 1], fill: 0, levels } as const;
  using made = call('bench', [], takes(0), () =>
    upload('bench', { ...host, values: values.subarray(0, count) }, device),
  );
  return dtype === 'f64' ? made.to(device) : made.astype(dtype);
}

/** This rank's rows times all of x that they reach, which takes no messages. */
function expectedProduct(bench: Bench, rows: SparseArray, reach: Range): DenseArray {
  const dtype = workingType(bench.device, [rows.dtype]);
  return bench.device.scope(() => rows.slice(null, reach).matmul(scattered(bench, reach, dtype)));
}

function checkProduct(bench: Bench, A: DistributedMatrix, expected: DenseArray): Check {
  const error = bench.device.scope(() => norm(A.matmul(scattered(bench, A.cols, expected.dtype)).sub(expected)));
  const allowed = 100 * epsilonOf(expected.dtype) * norm(expected);
  return checkThat(error <= allowed, `its product is off by ${error}, and ${allowed} is allowed`);
}

/** Microseconds that `run` reports, from the slowest rank. */
async function sampled(run: () => Promise<number>): Promise<Timing> {
  const samples: number[] = [];
  for (let k = 0; k <= SAMPLES; k++) {
    world().barrier();
    samples.push(greatest(await run()));
  }
  return summarise(samples.slice(1));
}

function timeCalls(bench: Bench, once: () => unknown): Promise<Timing> {
  const calls = (): void => {
    for (let k = 0; k < CALLS; k++) once();
  };
  return sampled(async () => (await timeOnce(bench.device, calls))[1] / CALLS);
}

/** With no launcher the matrix is an ordinary one, which is the figure for the ranks to match. */
async function poisson(bench: Bench, side: number, dtype: DType): Promise<void> {
  const { library, share, size } = world();
  const [start, end] = share(side ** 3);
  const rows = poissonRows(bench, side, [start, end], dtype);
  const entries = sum(dense.from([rows.nnz]));
  const reach: Range = [Math.max(start - side * side, 0), Math.min(end + side * side, side ** 3)];
  const expected = library && expectedProduct(bench, rows, reach);
  const distributed = library && fromRows(rows);
  const A = distributed ?? rows.plan();
  if (distributed) rows.dispose();
  const checks = distributed && expected ? [checkProduct(bench, distributed, expected)] : [];
  expected?.dispose();

  const b = scattered(bench, [start, end], dtype);
  // Far too few to converge, at any size.
  const iterations = Math.min(side >> 1, MOST_ITERATIONS);
  let residual = NaN;
  const time = await sampled(async () => {
    const times: number[] = [];
    const result = await cg(A, b, {
      rtol: 0,
      maxIterations: iterations,
      onProgress: () => times.push(performance.now()),
    });
    result.x.dispose();
    residual = result.residual / Math.min(...result.history);
    return (1000 * (times[iterations - 1] - times[0])) / (iterations - 1);
  });
  const details = {
    ranks: size,
    halo: greatest(distributed?.halo ?? 0),
    'resident MB': Math.round(greatest(process.resourceUsage().maxRSS) / 1000),
  };
  checks.push(
    checkThat(Math.abs(residual - 1) < 0.01, `its true residual is ${residual} times the least in its history`),
  );
  const check = checks.find(({ passed }) => !passed) ?? checks[0];
  const subject = { workload: `poisson ${side}³`, dtype, entries, shape: A.shape };
  bench.report(subject, { variant: 'cg iteration', time, check, details });
  if (!distributed) return;

  const one = dense.ones([1], { dtype, device: bench.device });
  distributed.partition.sum(one);
  bench.report(subject, {
    variant: 'sum over ranks',
    check: checkThat(one.item() === size, `${size} ones sum to ${one.item()}`),
    time: await timeCalls(bench, () => distributed.partition.sum(one)),
    details: { ranks: size },
  });
}

async function product(bench: Bench, A: DistributedMatrix): Promise<Measurement> {
  const x = scattered(bench, A.cols, workingType(bench.device, [A.dtype]));
  const out = A.matmul(x);
  return {
    variant: 'A·x',
    time: await timeCalls(bench, () => A.matmul(x, { out })),
    check: checkProduct(bench, A, expectedProduct(bench, A.part(), [0, A.shape[1]])),
    flops: 2 * A.nnz,
    details: { ranks: world().size, halo: greatest(A.halo) },
  };
}

export const suite: Suite = {
  summary: "for --mpi: an iteration of CG on Poisson's equation in a cube, or with files, each one's A·x",
  suits: (device) => !device.capabilities.isAsync && device.capabilities.f64,
  async run(bench) {
    const { files, dtypes, scale } = bench.options;
    for (const path of matrixFiles(files)) {
      for (const dtype of dtypes ?? [undefined]) {
        await bench.attempt(matrixName(path), async () => {
          const A = await read(path, { dtype, device: bench.device });
          const subject = { workload: matrixName(path), dtype: A.dtype, entries: A.nnz, shape: A.shape };
          bench.report(subject, await product(bench, A));
        });
      }
    }
    if (files.length > 0) return;
    for (const dtype of bench.dtypes('f64'))
      await bench.attempt('poisson', () => poisson(bench, Math.max(scaled(SIDE, scale, 3), 8), dtype));
  },
};
