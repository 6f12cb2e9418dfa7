/** Many small dense systems at once. They are factored as the blocks of one matrix, each a front of its own. */
import { type Dense, makeDense, stridedOf } from '../../arrays/array.js';
import { ShapeError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { packInto } from '../../kernels/dense/strided.js';
import { commonDevice } from '../checks.js';
import { factorIn } from './factor.js';
import { promotedFor, solveInto } from './solve.js';
import { solutionTypeOf } from './system.js';

/** The X of D[i]·X[i] = B[i], for D of shape [m, n, n], and B of shape [m, n] or [m, n, k]. */
export function solveBatch(operation: string, D: Dense, B: Dense): Dense {
  const device = commonDevice(operation, D, B);
  const [m, n] = D.shape;
  if (D.shape.length !== 3 || D.shape[2] !== n) {
    throw new ShapeError(`${operation}: a batch of matrices must have shape [m, n, n], not ${show(D.shape)}.`);
  }
  if (B.shape[0] !== m || B.shape[1] !== n || B.shape.length > 3) {
    throw new ShapeError(`${operation}: b must have shape [${m}, ${n}] or [${m}, ${n}, k], not ${show(B.shape)}.`);
  }
  const dtype = promotedFor({ device, dtype: solutionTypeOf(device, D.dtype) }, B);
  return makeDense(operation, { device, dtype, shape: B.shape }, function* (job) {
    // B is taken before the first pause, after which its owner could write to it.
    const X = job.alloc(dtype, B.data.value.length);
    packInto(job, stridedOf(B), X);
    solveInto(job, yield* factorIn(job, 'lu', D), X, X);
    return X;
  });
}
