/** Sparse × dense, wide and narrow, and dense × sparse in all four transposes. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import { matmul } from '../../api/products.js';
import { computeOf, epsilonOf } from '../../core/dtype.js';
import type { Bench, PeerTrial } from '../bench.js';
import { bytesIn, uncached } from '../buffers.js';
import { type Check, checkClose, productChecker } from '../check.js';
import { real } from '../peers/library.js';
import * as mkl from '../peers/mkl.js';
import { AS_IS, cublasProduct, CUDA_TYPES, Cusparse, hostScalar } from '../peers/nvidia.js';
import type { Measurement, PeerResult } from '../results.js';
import type { Suite } from '../suite.js';
import { type WideWorkload, wideWorkloads } from '../workloads/products.js';
import type { Workload } from '../workloads/workload.js';

/** `cusparseSpMMAlg_t`. */
const ALGORITHMS = { CSR1: 4, CSR2: 6, CSR3: 12 };
const NARROW = [2, 8];
/** All terms are positive, so two sums of a long row agree to about this many epsilons. */
const AGREEMENT = 2000;
/** Sums of f16 are made in f32, and differ by their last rounding. */
const HALF_AGREEMENT = 2;

/** A dense matrix, and whether it is stored by columns. */
interface Stored {
  readonly array: DenseArray;
  readonly byColumns: boolean;
}

const isPruned = ({ name }: Workload): boolean => name.startsWith('uniform');

function blank(A: SparseArray, shape: readonly number[]): DenseArray {
  return dense.full(shape, NaN, { dtype: A.dtype, device: A.device });
}

/** Checks the first and last columns of Y = A·X against a plain sum, or in f16 all of it against f32. The peers are then checked against all of Y. */
async function checkColumns(A: SparseArray, X: DenseArray, Y: DenseArray): Promise<Check> {
  if (A.dtype === 'f16') {
    const [wide, got] = [matmul(A.astype('f32'), X.astype('f32')), Y.astype('f32')];
    return checkClose(got, wide, { rtol: epsilonOf('f16') });
  }
  const checkColumn = async (column: number): Promise<Check> =>
    (await productChecker(A, X.slice(null, column)))(Y.slice(null, column));
  const first = await checkColumn(0);
  return first.passed ? checkColumn(X.shape[1] - 1) : first;
}

/** The peers' A·X, for an A by rows. Each reads X as it is stored, and writes its result as ours is. */
async function peersOf(bench: Bench, A: SparseArray, X: Stored, ours: Stored): Promise<PeerResult[]> {
  const { dtype } = A;
  const [rows, columns] = ours.array.shape;
  const tolerance = { rtol: (dtype === 'f16' ? HALF_AGREEMENT : AGREEMENT) * epsilonOf(dtype) };
  const trial =
    (prepare: (Y: DenseArray) => () => void): PeerTrial =>
    async () => {
      const options = { dtype, device: A.device };
      const Y = ours.byColumns ? dense.zeros([columns, rows], options).T : dense.zeros([rows, columns], options);
      const time = await bench.time(prepare(Y));
      const [got, wanted] = [Y, ours.array].map((array) => (ours.byColumns ? array.T : array));
      return { time, check: await checkClose(got, wanted, tolerance) };
    };

  const cusparse = (algorithm: number): PeerTrial =>
    trial((Y) => {
      const peer = new Cusparse(bench);
      const describe = ({ array, byColumns }: Stored): number =>
        peer.matrix(array, byColumns ? 'column-major' : 'row-major');
      const operands = [hostScalar(dtype, 1), peer.csr(A), describe(X), hostScalar(dtype, 0)];
      const result = describe({ ...ours, array: Y });
      return peer.analysed('SpMM', [AS_IS, AS_IS, ...operands, result, CUDA_TYPES[computeOf(dtype)], algorithm]);
    });

  const withMkl = (optimised: boolean): PeerTrial =>
    trial((Y) => {
      const peer = new mkl.Mkl(bench);
      const hint = [mkl.AS_IS, peer.general, mkl.ROW_MAJOR, columns, mkl.MANY_CALLS];
      const handle = optimised ? peer.optimised(A, 'set_mm_hint', ...hint) : peer.csr(A);
      const operands = [real(dtype, 1), handle, peer.general, mkl.ROW_MAJOR, X.array, columns, columns];
      return peer.library.prepare(peer.typed(dtype, 'mm'), mkl.AS_IS, ...operands, real(dtype, 0), Y, columns);
    });

  const withTorch: PeerTrial = async () => {
    const threads = bench.device.capabilities.workers;
    const { time, result } = await bench.python.call('spmm', 'with_torch', { A, X: X.array, threads });
    return { time, check: await checkClose(result, ours.array, tolerance) };
  };

  if (bench.onCpu) {
    const found = await bench.peers({ MKL: withMkl(true), 'MKL plain': withMkl(false) });
    return found.length > 0 ? found : bench.peers({ PyTorch: withTorch });
  }
  const trials = Object.entries(ALGORITHMS).map(([name, algorithm]) => [`cuSPARSE ${name}`, cusparse(algorithm)]);
  if (dtype === 'f16' && !ours.byColumns)
    trials.push(['cuBLAS, dense', trial((Y) => cublasProduct(bench, A.toDense(), X.array, Y))]);
  return bench.peers(bench.onCuda ? (Object.fromEntries(trials) as Record<string, PeerTrial>) : {});
}

async function sparseByDense(bench: Bench, A: SparseArray, columns: number, variant: string): Promise<Measurement> {
  using X = bench.random([A.shape[1], columns], A.dtype);
  using out = blank(A, [A.shape[0], columns]);
  const first = (await bench.time(() => matmul(uncached(A), X, { out }), { budget: 0 })).median;
  const time = await bench.time(() => matmul(A, X, { out }));
  return {
    ...{
      variant,
      time,
      check: await checkColumns(A, X, out),
      details: { k: columns },
      phases: { 'first call': first },
    },
    ...{ bytes: bytesIn(A, X, out), flops: 2 * A.nnz * columns },
    peers: await peersOf(bench, A, { array: X, byColumns: false }, { array: out, byColumns: false }),
  };
}

/** op(D)·op(S). The peers get the transposed problem, with op(S)ᵀ already in compressed rows. */
async function denseBySparse(bench: Bench, S: SparseArray, rows: number, turned: boolean[]): Promise<Measurement> {
  const right = turned[1] ? S.T : S;
  const [depth, columns] = right.shape;
  const left = turned[0] ? bench.random([depth, rows], S.dtype).T : bench.random([rows, depth], S.dtype);
  using out = blank(S, [rows, columns]);
  const time = await bench.time(() => matmul(left, right, { out }));
  using byRows = await right.T.asFormat('csr').ready();
  return {
    variant: `D${turned[0] ? 'ᵀ' : ''}·S${turned[1] ? 'ᵀ' : ''}`,
    ...{ time, check: await checkColumns(byRows, left.T, out.T), details: { k: rows } },
    ...{ bytes: bytesIn(S, left, out), flops: 2 * S.nnz * rows },
    peers: await peersOf(bench, byRows, { array: left.T, byColumns: !turned[0] }, { array: out.T, byColumns: true }),
  };
}

export const suite: Suite = {
  summary: 'sparse × dense, wide and narrow, and dense × sparse, beside cuSPARSE and MKL',
  async run(bench) {
    const workloads = wideWorkloads(bench);
    await bench.forEachMatrix(workloads, ['f32'], async (A, report, workload) => {
      const { columns } = workload as WideWorkload;
      report(await sparseByDense(bench, A, columns, 'S·D'));
      if (!isPruned(workload)) {
        for (const narrow of NARROW) report(await sparseByDense(bench, A, narrow, 'S·D narrow'));
      } else if (!bench.onCpu) {
        for (const turned of [0, 1, 2, 3]) report(await denseBySparse(bench, A, columns, [turned > 1, turned % 2 > 0]));
      }
    });
    if (!bench.onCuda || bench.options.dtypes) return;
    await bench.forEachMatrix(workloads.filter(isPruned), ['f16'], async (A, report, workload) =>
      report(await sparseByDense(bench, A, (workload as WideWorkload).columns, 'S·D')),
    );
  },
};
