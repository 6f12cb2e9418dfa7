/** A·A, or A·Aᵀ if A is not square, whole and with its pattern kept. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import { planMatmul } from '../../api/sparse-products.js';
import { epsilonOf } from '../../core/dtype.js';
import type { Bench, PeerTrial } from '../bench.js';
import { bytesIn } from '../buffers.js';
import { type Check, checkClose } from '../check.js';
import { real } from '../peers/library.js';
import * as mkl from '../peers/mkl.js';
import type { PeerResult } from '../results.js';
import type { Suite } from '../suite.js';
import { rmat, stencil27, stencil5 } from '../workloads/generated.js';
import { fileWorkloads } from '../workloads/standard.js';

/** All terms are positive, so (A·A)·x and A·(A·x) agree to about this many epsilons. */
const AGREEMENT = 2000;

/** A product is too large to pass around, so each is checked by what it makes of a random x. */
function peersOf(
  bench: Bench,
  [A, B]: readonly SparseArray[],
  x: DenseArray,
  check: (y: DenseArray) => Promise<Check>,
): Promise<PeerResult[]> {
  const inPython =
    (name: string): PeerTrial =>
    async () => {
      const { time, result } = await bench.python.call('spgemm', name, {
        A,
        B,
        x,
        threads: bench.device.capabilities.workers,
      });
      return { time, check: await check(result) };
    };

  /** MKL leaves each row unsorted, which is its quickest. */
  const withMkl: PeerTrial = async () => {
    const peer = new mkl.Mkl(bench);
    const [left, right, y] = [
      peer.csr(A),
      peer.csr(B),
      dense.zeros([A.shape[0]], { dtype: A.dtype, device: A.device }),
    ];
    const multiply = (): number => peer.library.query('spmm', mkl.AS_IS, left, right);
    const time = await bench.time(() => peer.library.call('destroy', multiply()));
    const product = multiply();
    peer.library.call(
      peer.typed(A.dtype, 'mv'),
      mkl.AS_IS,
      real(A.dtype, 1),
      product,
      peer.general,
      x,
      real(A.dtype, 0),
      y,
    );
    peer.library.call('destroy', product);
    return { time, check: await check(y) };
  };

  if (!bench.onCpu) return bench.peers({ 'CuPy (cuSPARSE)': bench.onCuda && inPython('with_cupy') });
  return bench.peers({ MKL: withMkl, GraphBLAS: inPython('with_graphblas'), SciPy: inPython('with_scipy') });
}

export const suite: Suite = {
  summary: 'A·A, beside cuSPARSE, MKL, GraphBLAS and SciPy',
  run(bench) {
    const generated = [stencil5(bench.pick(4096, 1448)), stencil27(bench.pick(80, 40)), rmat(bench.pick(16, 13))];
    const large = bench.onCpu ? [] : [{ ...rmat(18), name: 'rmat 2¹⁸' }];
    const workloads = [...generated, ...large, ...fileWorkloads(bench, bench.pick(8e6, 1e6))];
    return bench.forEachMatrix(workloads, ['f64'], async (A, report) => {
      const B = A.shape[0] === A.shape[1] ? A : await A.T.asFormat('csr').ready();
      const x = bench.random([B.shape[1]], A.dtype);
      const expected = A.matmul(B.matmul(x));
      const check = (y: DenseArray): Promise<Check> =>
        checkClose(y, expected, { rtol: AGREEMENT * epsilonOf(A.dtype) });

      const C = await A.matmul(B).ready();
      const [bytes, details, own] = [bytesIn(A, B, C), { 'entries out': C.nnz }, await check(C.matmul(x))];
      C.dispose();
      const memory = { peak: bytesIn(A, B) + (await bench.peakBytes(() => A.matmul(B))), operands: bytes };
      const time = await bench.time(() => A.matmul(B));
      report({
        variant: 'A·A',
        time,
        check: own,
        bytes,
        memory,
        details,
        peers: await peersOf(bench, [A, B], x, check),
      });

      const plan = planMatmul(A, B);
      const again = await bench.time(() => plan.apply(A, B));
      report({ variant: 'values only', time: again, check: await check(plan.apply(A, B).matmul(x)), bytes });
    });
  },
};
