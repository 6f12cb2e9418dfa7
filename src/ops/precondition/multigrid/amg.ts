/** Algebraic multigrid by smoothed aggregation (Vaněk, Mandel and Brezina, 1996). */
import { type Dense, rowMajor, type Tensor } from '../../../arrays/array.js';
import type { Entries } from '../../../arrays/entries.js';
import { isComplex } from '../../../core/dtype.js';
import { ArgumentError, DTypeError, ShapeError } from '../../../core/errors.js';
import { checkFinite, checkInteger } from '../../../core/options.js';
import { show } from '../../../core/show.js';
import { computed, firstSet } from '../../../kernels/krylov/buffers.js';
import { compute } from '../../../kernels/map/compute.js';
import type { Unknowns } from '../../../kernels/precondition/tentative.js';
import { iota } from '../../../kernels/primitives/move.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { commonDevice } from '../../checks.js';
import { checkSquare } from '../../dense/checks.js';
import { approximateInverse, type Inverse } from '../inverse.js';
import { hierarchyOf } from './hierarchy.js';
import { smoothedAggregation } from './transfer.js';

export interface MultigridOptions {
  readonly nearNullSpace?: Dense;
  readonly blockSize?: number;
  readonly threshold?: number;
  readonly sweeps?: number;
}

/** More vectors would make each coarse level denser than any use needs, and more sweeps would lose digits. */
const MOST_VECTORS = 32;
const MOST_SWEEPS = 8;

/** Between the corners of a stretched bilinear element, at a quarter, and those of a cube's, at a half. */
const USUAL_THRESHOLD = 0.4;

function* unknownsOf(job: Job, { csr }: Entries, blockSize: number, given: Dense | undefined): Steps<Unknowns> {
  const [{ rows }, { type }] = [csr, csr.values];
  const starts = blockSize > 1 ? iota(job, rows / blockSize + 1, 0, blockSize) : undefined;
  if (given) {
    const vectors = job.clone(rowMajor(job, given, type));
    const bad = yield* firstSet(
      job,
      computed(job, [vectors], (value) => value.isFinite().not()),
    );
    if (bad >= 0) throw new ArgumentError(`${job.operation}: every element of nearNullSpace must be finite.`);
    return { starts, nearNullSpace: { vectors, width: given.shape[1] ?? 1 } };
  }
  if (!starts) return {};
  const components = [{ strides: [0, 1, 0] }, { strides: [0, 0, 1] }];
  const vectors = compute(job, [rows / blockSize, blockSize, blockSize], components, (i, j) => i.eq(j).astype(type));
  return { starts, nearNullSpace: { vectors, width: blockSize } };
}

function checkVectors(operation: string, { shape, dtype }: Dense, A: Tensor): void {
  const [[rows], count] = [A.shape, shape[1] ?? 1];
  if (shape[0] !== rows || shape.length > 2 || count < 1 || count > MOST_VECTORS) {
    throw new ShapeError(
      `${operation}: nearNullSpace must have shape [${rows}] or [${rows}, k], with k from 1 to ${MOST_VECTORS}, not ${show(shape)}.`,
    );
  }
  if (isComplex(dtype) && !isComplex(A.dtype))
    throw new DTypeError(
      `${operation}: nearNullSpace is ${dtype}, and the matrix is real. Give its real and imaginary parts as columns.`,
    );
}

export function multigrid(operation: string, A: Tensor, options: MultigridOptions = {}): Inverse {
  const rows = checkSquare(operation, A.shape);
  const { nearNullSpace } = options;
  const blockSize = checkInteger(operation, 'blockSize', options.blockSize ?? 1, 1, MOST_VECTORS);
  if (rows % blockSize !== 0)
    throw new ShapeError(`${operation}: blockSize ${blockSize} does not divide the ${rows} rows.`);
  const sweeps = checkInteger(operation, 'sweeps', options.sweeps ?? 2, 1, MOST_SWEEPS);
  commonDevice(operation, A, nearNullSpace);
  if (nearNullSpace) checkVectors(operation, nearNullSpace, A);
  const usual = nearNullSpace || blockSize > 1 ? 0 : USUAL_THRESHOLD;
  const threshold = checkFinite(operation, 'threshold', options.threshold ?? usual, 0);
  if (threshold >= 1) throw new ArgumentError(`${operation}: threshold must be under 1, not ${threshold}.`);
  return approximateInverse(operation, A, function* (job, entries) {
    const unknowns = yield* unknownsOf(job, entries, blockSize, nearNullSpace);
    return yield* hierarchyOf(job, entries, smoothedAggregation(unknowns, threshold), sweeps);
  });
}
