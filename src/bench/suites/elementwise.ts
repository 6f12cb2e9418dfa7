/** Arithmetic that streams, beside the speed of a copy; and sums of matrices, rows and columns, beside the peers. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import * as dense from '../../api/dense.js';
import { axpy, dot } from '../../api/elementwise.js';
import { makeSparse } from '../../arrays/array.js';
import { Entries } from '../../arrays/entries.js';
import { bytesOf, type DType, epsilonOf } from '../../core/dtype.js';
import { filled } from '../../kernels/dense/fill.js';
import type { Bench } from '../bench.js';
import { bytesIn, csrOf, uncached, vectorFrom } from '../buffers.js';
import { type Check, checkThat, checkClose, productChecker } from '../check.js';
import { additionPeers, sumPeers } from '../peers/elementwise.js';
import type { Measurement } from '../results.js';
import type { Suite } from '../suite.js';
import { stencil5 } from '../workloads/generated.js';
import { standardWorkloads } from '../workloads/standard.js';

/** Bytes an operand. Three of them are at least four times the last cache of a GPU, and of most processors. */
const STREAM_BYTES = 2 ** 29;

/** Elements that the host checks, spread over the whole of an elementwise result. */
const CHECKED = 1000;

const valuesOf = (bench: Bench, A: SparseArray): DenseArray =>
  vectorFrom(bench.device, A.dtype, A.nnz, () => csrOf(A).values);

async function measureStreams(bench: Bench, dtype: DType): Promise<void> {
  const { device, options } = bench;
  const side = Math.ceil(Math.sqrt(STREAM_BYTES / bytesOf(dtype) / 5));
  const pattern = await (await stencil5(side).pattern(device, options.scale)).ready();
  const length = pattern.nnz;
  const [x, y] = [1, 2].map((seed) => bench.random([length], dtype, seed));
  const [A, B] = await Promise.all([x, y].map((values) => pattern.withValues(values).ready()));
  const [xs, ys] = await Promise.all([x, y].map(async (vector) => (await vector.read()).toTypedArray()));
  const rtol = 8 * epsilonOf(dtype);

  async function checkEach(result: DenseArray, expected: (k: number) => number): Promise<Check> {
    const host = await result.read();
    const places = Array.from({ length: CHECKED }, (_, k) => Math.floor((k * (length - 1)) / (CHECKED - 1)));
    return checkThat(
      places.every((k) => Math.abs(host.get(k) / expected(k) - 1) <= rtol),
      'an element is wrong',
    );
  }
  function sumOf(term: (k: number) => number): number {
    let sum = 0;
    for (let k = 0; k < length; k++) sum += term(k);
    return sum;
  }
  const checkSum = (result: DenseArray, expected: number): Promise<Check> =>
    checkClose(result, dense.from(expected), { rtol: Math.sqrt(length) * 1e-15 + rtol });
  async function measure(variant: string, streams: number, run: () => unknown, check: Check): Promise<void> {
    const [time, bytes] = [await bench.time(run), streams * length * bytesOf(dtype)];
    const details = { 'of copy': `${Math.round((100 * bytes) / (1000 * time.median) / bench.copyBandwidth)}%` };
    bench.report({ workload: 'streams', dtype, entries: length }, { variant, time, check, bytes, details });
  }

  // A GPU has idled while the host read, and its clocks take a while to rise.
  await bench.time(() => x.add(y), { budget: 100 });
  const sum = y.astype(dtype);
  await measure('axpy', 3, () => axpy(0.5, x, sum), await checkEach(axpy(0.5, x, sum), (k) => ys[k] + 0.5 * xs[k]));
  await measure(
    'same pattern',
    3,
    () => A.add(B),
    await checkEach(valuesOf(bench, await A.add(B).ready()), (k) => xs[k] + ys[k]),
  );
  await measure(
    'scalar',
    2,
    () => A.mul(3),
    await checkEach(valuesOf(bench, await A.mul(3).ready()), (k) => 3 * xs[k]),
  );
  await measure('exp', 2, () => x.exp({ out: sum }), await checkEach(x.exp(), (k) => Math.exp(xs[k])));
  await measure(
    'dot',
    2,
    () => dot(x, y),
    await checkSum(
      dot(x, y),
      sumOf((k) => xs[k] * ys[k]),
    ),
  );
  await measure('norm', 1, () => x.norm(), await checkSum(x.norm(), Math.sqrt(sumOf((k) => xs[k] ** 2))));
}

/** A copy of A with an empty row added, above it or below. */
function withEmptyRow(A: SparseArray, place: 'above' | 'below'): Promise<SparseArray> {
  return call('bench', [], takes(0), (open) => {
    const { rows, cols, nnz, ptr, idx, values } = csrOf(A);
    return makeSparse(open.operation, { ...open.sparse(A), shape: [rows + 1, cols] }, (job) => {
      const longer = filled(job, 'i32', rows + 2, place === 'above' ? 0 : nnz);
      job.copy(ptr, longer, { to: place === 'above' ? 1 : 0 });
      return Entries.ofCsr(job, { rows: rows + 1, cols, ptr: longer, idx: job.clone(idx), values: job.clone(values) });
    });
  }).ready();
}

/** A matrix plus its own pattern one row down: they overlap in part on a grid, and hardly at all on a graph. */
async function measureAddition(bench: Bench, matrix: SparseArray): Promise<Measurement> {
  const { dtype, nnz, shape } = matrix;
  const A = await withEmptyRow(matrix, 'below');
  const B = await withEmptyRow(await matrix.withValues(bench.random([nnz], dtype, 2)).ready(), 'above');
  const x = bench.random([shape[1]], dtype);
  const expected = A.matmul(x).add(B.matmul(x));
  const check = (y: DenseArray): Promise<Check> => checkClose(y, expected, { rtol: Math.sqrt(epsilonOf(dtype)) });
  const time = await bench.time(() => A.add(B));
  const peers = await additionPeers(bench, A, B, x, check);
  const sum = await A.add(B).ready();
  return { variant: 'A + B', time, check: await check(sum.matmul(x)), bytes: bytesIn(A, B, sum), peers };
}

/** A GPU's first column sum transposes the matrix, and a CPU's first two study its pattern. `first` is the time of the first. */
async function measureSums(bench: Bench, A: SparseArray, axis: number): Promise<Measurement> {
  const { dtype, device } = A;
  const check = await productChecker(
    axis === 1 ? A : A.T.asFormat('csr'),
    dense.ones([A.shape[axis]], { dtype, device }),
  );
  A.sum({ axis }).dispose();
  const time = await bench.time(() => A.sum({ axis }));
  const first = (await bench.time(() => uncached(A).sum({ axis }), { budget: 0 })).median;
  const sums = await A.sum({ axis }).ready();
  return {
    variant: axis === 1 ? 'row sums' : 'column sums',
    time,
    check: await check(sums),
    bytes: csrOf(A).values.bytes + bytesIn(sums),
    peers: await sumPeers(bench, A, axis, check),
    details: { first: Math.round(first) },
  };
}

export const suite: Suite = {
  summary: 'axpy and other streams beside a copy; A + B, row sums and column sums beside the peers',
  async run(bench) {
    for (const dtype of bench.wants('streams') ? bench.dtypes('f64', 'f32') : []) {
      await bench.attempt(`streams ${dtype}`, () => measureStreams(bench, dtype));
    }
    await bench.forEachMatrix(standardWorkloads(bench), ['f64'], async (A, report) => {
      report(await measureAddition(bench, A));
      for (const axis of [1, 0]) report(await measureSums(bench, A, axis));
    });
  },
};
