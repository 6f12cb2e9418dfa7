/** The peers' y = A·x. */
import type { Matrix } from 'mathjs';
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import type { Bench, PeerTrial } from '../bench.js';
import type { Check } from '../check.js';
import type { PeerResult } from '../results.js';
import { real } from './library.js';
import { mathjs, mathjsMatrix } from './mathjs.js';
import * as mkl from './mkl.js';
import { AS_IS, CUDA_TYPES, Cusparse, hostScalar } from './nvidia.js';
import { slicedEll } from './sliced-ell.js';

/** `cusparseSpMVAlg_t`. */
export const ALGORITHMS = { CSR_ALG1: 2, CSR_ALG2: 3, SELL_ALG1: 5 };

/** A product, and the check of any answer to it. */
export interface CheckedProduct {
  readonly A: SparseArray;
  readonly x: DenseArray;
  readonly check: (y: DenseArray) => Promise<Check>;
}

/** A vector for the product that shows any row that is left unwritten. */
export function blankResult(A: SparseArray): DenseArray {
  return dense.full([A.shape[0]], NaN, { dtype: A.dtype, device: A.device });
}

/** The turn of a function in `peers/spmv.py`. */
function pythonSpmv(bench: Bench, { A, x, check }: CheckedProduct, name: string): PeerTrial {
  return async () => {
    const { time, result } = await bench.python.call('spmv', name, { A, x });
    return { time, check: await check(result) };
  };
}

/** Every peer that runs on this device. mathjs takes long, so it runs only if it is asked for. */
export function spmvPeers(bench: Bench, product: CheckedProduct, { withMathjs = false } = {}): Promise<PeerResult[]> {
  const { A, x, check } = product;
  const { dtype } = A;

  /** The turn of a peer that writes into a vector of ours. */
  const inPlace =
    (prepare: (y: DenseArray) => () => void): PeerTrial =>
    async () => {
      const y = dense.zeros([A.shape[0]], { dtype, device: A.device });
      return { time: await bench.time(prepare(y)), check: await check(y) };
    };

  const cusparse = (algorithm: keyof typeof ALGORITHMS): PeerTrial =>
    inPlace((y) => {
      const peer = new Cusparse(bench);
      const sliced = algorithm === 'SELL_ALG1';
      const matrix = sliced ? slicedEll(peer, A) : peer.csr(A);
      const [alpha, beta] = [hostScalar(dtype, 1), hostScalar(dtype, 0)];
      const args = [
        AS_IS,
        alpha,
        matrix,
        peer.vector(x),
        beta,
        peer.vector(y),
        CUDA_TYPES[dtype],
        ALGORITHMS[algorithm],
      ];
      return peer.analysed('SpMV', args, { preprocess: !sliced });
    });

  const optimisedMkl = inPlace((y) => {
    const peer = new mkl.Mkl(bench);
    const handle = peer.optimised(A, 'set_mv_hint', mkl.AS_IS, peer.general, mkl.MANY_CALLS);
    const args = [mkl.AS_IS, real(dtype, 1), handle, peer.general, x, real(dtype, 0), y];
    return peer.library.prepare(peer.typed(dtype, 'mv'), ...args);
  });

  const plainJavaScript: PeerTrial = async () => {
    const [math, matrix] = [mathjs(), mathjsMatrix(A)];
    const vector = math.matrix(Array.from(x.toTypedArray()), 'dense', 'number');
    const multiply = (): Matrix => math.multiply(matrix, vector);
    const y = dense.from((multiply().toArray() as number[][]).flat());
    return { time: await bench.time(multiply, { warmUp: false }), check: await check(y) };
  };

  if (bench.onCuda) {
    return bench.peers({
      'cuSPARSE CSR1': cusparse('CSR_ALG1'),
      'cuSPARSE CSR2': cusparse('CSR_ALG2'),
      'cuSPARSE SELL': cusparse('SELL_ALG1'),
    });
  }
  return bench.peers({
    MKL: bench.onCpu && optimisedMkl,
    SciPy: bench.onCpu && pythonSpmv(bench, product, 'with_scipy'),
    mathjs: bench.onCpu && withMathjs && plainJavaScript,
  });
}
