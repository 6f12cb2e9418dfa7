/** The peers' A + B, and their sums of rows and columns. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import type { Bench, PeerTrial } from '../bench.js';
import { csrOf, scratch } from '../buffers.js';
import type { Check } from '../check.js';
import type { PeerResult } from '../results.js';
import { real } from './library.js';
import * as mkl from './mkl.js';
import { AS_IS, CUDA_TYPES, Cusparse, hostScalar, INDEXING, TRANSPOSED } from './nvidia.js';
import { ALGORITHMS } from './spmv.js';

type Checker = (y: DenseArray) => Promise<Check>;

function inPython(bench: Bench, name: string, args: Record<string, unknown>, check: Checker): PeerTrial {
  return async () => {
    const { time, result } = await bench.python.call('elementwise', name, args);
    return { time, check: await check(result) };
  };
}

/** y = A·x or Aᵀ·x, for a descriptor of cuSPARSE's. */
function cusparseProduct(
  bench: Bench,
  matrix: number,
  op: number,
  x: DenseArray,
  y: DenseArray,
  algorithm: number,
): () => void {
  const [peer, { dtype }] = [new Cusparse(bench), x];
  const [one, zero] = [hostScalar(dtype, 1), hostScalar(dtype, 0)];
  return peer.analysed('SpMV', [op, one, matrix, peer.vector(x), zero, peer.vector(y), CUDA_TYPES[dtype], algorithm]);
}

function mklProduct(peer: mkl.Mkl, handle: number, op: number, x: DenseArray, y: DenseArray): () => void {
  const { dtype } = x;
  return peer.library.prepare(peer.typed(dtype, 'mv'), op, real(dtype, 1), handle, peer.general, x, real(dtype, 0), y);
}

/** Each peer's sum is checked by its product with x. cuSPARSE is given its result's memory beforehand. */
export function additionPeers(
  bench: Bench,
  A: SparseArray,
  B: SparseArray,
  x: DenseArray,
  check: Checker,
): Promise<PeerResult[]> {
  const { dtype, device } = A;
  const [rows, cols] = A.shape;
  const y = dense.zeros([rows], { dtype, device });

  const geam: PeerTrial = async () => {
    const peer = new Cusparse(bench);
    const { library, handle } = peer;
    const [general, one, count] = [
      peer.descriptor('CreateMatDescr', 'DestroyMatDescr'),
      hostScalar(dtype, 1),
      new Int32Array(1),
    ];
    const [a, b] = [csrOf(A), csrOf(B)];
    const [ptr, idx, values] = [4 * (rows + 1), 4 * (a.nnz + b.nnz), a.values.bytes + b.values.bytes].map((bytes) =>
      scratch(bench.device, bytes),
    );
    const operands = [a, b].flatMap((side) => [one, general, side.nnz, side.values, side.ptr, side.idx]);
    const args = [handle, rows, cols, ...operands, general, values, ptr, idx];
    const name = `${dtype === 'f64' ? 'D' : 'S'}csrgeam2`;
    const workspace = scratch(bench.device, library.query(`${name}_bufferSizeExt`, ...args));
    const patterns = [a, b].flatMap((side) => [general, side.nnz, side.ptr, side.idx]);
    const steps = [
      library.prepare('Xcsrgeam2Nnz', handle, rows, cols, ...patterns, general, ptr, count, workspace),
      library.prepare(name, ...args, workspace),
    ];
    const time = await bench.time(() => steps.forEach((step) => step()));
    const sum = peer.descriptor(
      'CreateCsr',
      'DestroySpMat',
      rows,
      cols,
      count[0],
      ptr,
      idx,
      values,
      ...INDEXING,
      CUDA_TYPES[dtype],
    );
    cusparseProduct(bench, sum, AS_IS, x, y, ALGORITHMS.CSR_ALG1)();
    return { time, check: await check(y) };
  };

  const mklAdd: PeerTrial = async () => {
    const peer = new mkl.Mkl(bench);
    const made = new BigUint64Array(1);
    const add = peer.library.prepare(
      peer.typed(dtype, 'add'),
      mkl.AS_IS,
      peer.csr(A),
      real(dtype, 1),
      peer.csr(B),
      made,
    );
    const destroy = (): void => peer.library.call('destroy', Number(made[0]));
    const time = await bench.time(() => [add(), destroy()]);
    add();
    bench.defer(destroy);
    mklProduct(peer, Number(made[0]), mkl.AS_IS, x, y)();
    return { time, check: await check(y) };
  };

  return bench.peers({
    cuSPARSE: bench.onCuda && geam,
    MKL: bench.onCpu && mklAdd,
    SciPy: bench.onCpu && inPython(bench, 'add_with_scipy', { A, B, x }, check),
    GraphBLAS: bench.onCpu && inPython(bench, 'add_with_graphblas', { A, B, x }, check),
  });
}

/** cuSPARSE and MKL have no sums, so they multiply by ones, with their analysis done beforehand. */
export function sumPeers(bench: Bench, A: SparseArray, axis: number, check: Checker): Promise<PeerResult[]> {
  const { dtype, device } = A;
  const byOnes =
    (prepare: (ones: DenseArray, y: DenseArray) => () => void): PeerTrial =>
    async () => {
      const [ones, y] = [
        dense.ones([A.shape[axis]], { dtype, device }),
        dense.zeros([A.shape[1 - axis]], { dtype, device }),
      ];
      return { time: await bench.time(prepare(ones, y)), check: await check(y) };
    };
  const cusparse = (algorithm: number): PeerTrial =>
    byOnes((ones, y) =>
      cusparseProduct(bench, new Cusparse(bench).csr(A), axis === 1 ? AS_IS : TRANSPOSED, ones, y, algorithm),
    );
  const optimisedMkl = byOnes((ones, y) => {
    const [peer, op] = [new mkl.Mkl(bench), axis === 1 ? mkl.AS_IS : mkl.TRANSPOSED];
    return mklProduct(peer, peer.optimised(A, 'set_mv_hint', op, peer.general, mkl.MANY_CALLS), op, ones, y);
  });
  return bench.peers({
    'cuSPARSE CSR1': bench.onCuda && cusparse(ALGORITHMS.CSR_ALG1),
    'cuSPARSE CSR2': bench.onCuda && axis === 1 && cusparse(ALGORITHMS.CSR_ALG2),
    MKL: bench.onCpu && optimisedMkl,
    SciPy: bench.onCpu && inPython(bench, 'sum_with_scipy', { A, axis }, check),
    GraphBLAS: bench.onCpu && inPython(bench, 'sum_with_graphblas', { A, axis }, check),
  });
}
