/** Algebraic multigrid by smoothed aggregation (Vaněk, Mandel and Brezina, 1996). */
import { type AnyArray, type DenseArray, SparseArray } from '../../../api/arrays.js';
import { type Dense, rowMajor } from '../../../arrays/array.js';
import type { Entries } from '../../../arrays/entries.js';
import { isComplex } from '../../../core/dtype.js';
import { ArgumentError, DTypeError, ShapeError } from '../../../core/errors.js';
import { checkInteger, checkOptions } from '../../../core/options.js';
import { show } from '../../../core/show.js';
import { commonDevice } from '../../../ops/checks.js';
import type { Backend } from '../../../runtime/backend.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { Matrix } from '../../dense/matrix.js';
import { complex } from '../../dense/vector.js';
import { checkNonNegative } from '../../iterative/options.js';
import type { Pause } from '../../pacer.js';
import { type Inverse, precondition, type Preconditioner, preconditionPaced, type Prepare } from '../preconditioner.js';
import type { Unknowns } from './aggregates.js';
import { hierarchyOf } from './hierarchy.js';
import { smoothedAggregation } from './transfer.js';

export interface AmgOptions {
  /**
   * Vectors that A takes nearly to zero, as the columns of [n, k] or as one of [n]: for elasticity, the rigid motions.
   * By default, a constant for each unknown of a node.
   */
  readonly nearNullSpace?: DenseArray;
  /** Unknowns at each node, numbered one after another, which are to stay together: up to 32. By default 1. */
  readonly blockSize?: number;
  /**
   * Couplings under this share of their rows' strongest are ignored in coarsening, from 0 up to 1. By default 0.25, or
   * with `nearNullSpace` or `blockSize`, 0.
   */
  readonly threshold?: number;
  /** Smoothing sweeps on each level, on the way down and again on the way up: from 1 to 8. By default 2. */
  readonly sweeps?: number;
}

/** More vectors would make each coarse level denser than any use needs, and more sweeps would lose digits. */
const MOST_VECTORS = 32;
const MOST_SWEEPS = 8;

function* unknownsOf(job: Job, { csr }: Entries, blockSize: number, given: Dense | undefined): Steps<Unknowns> {
  const { rows, values } = csr;
  const starts = blockSize > 1 ? new Int32Array(rows / blockSize + 1).map((_, node) => node * blockSize) : undefined;
  if (!given) {
    const component = (i: number, j: number): ReturnType<typeof complex> => complex(Number(i % blockSize === j));
    return { starts, nearNullSpace: starts && Matrix.of(rows, blockSize, isComplex(values.type), component) };
  }
  const data = yield* job.read(rowMajor(job, given, values.type));
  if (!data.every(Number.isFinite)) throw new ArgumentError('amg: every element of nearNullSpace must be finite.');
  return { starts, nearNullSpace: Matrix.fromRowMajor(data, rows, given.shape[1] ?? 1, isComplex(values.type)) };
}

function checkVectors({ shape, dtype }: Dense, rows: number, allowsComplex: boolean): void {
  const count = shape[1] ?? 1;
  if (shape[0] !== rows || shape.length > 2 || count < 1 || count > MOST_VECTORS) {
    throw new ShapeError(
      `amg: nearNullSpace must have shape [${rows}] or [${rows}, k], with k from 1 to ${MOST_VECTORS}, not ${show(shape)}.`,
    );
  }
  if (isComplex(dtype) && !allowsComplex)
    throw new DTypeError(
      `amg: nearNullSpace is ${dtype}, and the matrix is real. Give its real and imaginary parts as columns.`,
    );
}

function preparing(options: AmgOptions): Prepare {
  return (open, matrix) => {
    const [rows] = matrix.shape;
    const blockSize = checkInteger('amg', 'blockSize', options.blockSize ?? 1, 1, MOST_VECTORS);
    if (rows % blockSize !== 0) throw new ShapeError(`amg: blockSize ${blockSize} does not divide the ${rows} rows.`);
    const sweeps = checkInteger('amg', 'sweeps', options.sweeps ?? 2, 1, MOST_SWEEPS);
    const vectors =
      options.nearNullSpace === undefined ? undefined : open.dense(options.nearNullSpace, 'nearNullSpace');
    commonDevice('amg', matrix, vectors);
    if (vectors) checkVectors(vectors, rows, isComplex(matrix.dtype));
    const threshold = checkNonNegative('amg', 'threshold', options.threshold ?? (vectors || blockSize > 1 ? 0 : 0.25));
    if (threshold >= 1) throw new ArgumentError(`amg: threshold must be under 1, not ${threshold}.`);

    return function* (job, entries): Steps<Inverse> {
      const unknowns = yield* unknownsOf(job, entries, blockSize, vectors);
      return yield* hierarchyOf(job, entries, smoothedAggregation(unknowns, threshold), sweeps);
    };
  };
}

/**
 * One V-cycle of algebraic multigrid. On problems like diffusion and elasticity, `cg` then needs about as many
 * iterations at every size. `update` keeps the coarse spaces, and recomputes only their matrices.
 *
 * @throws SingularError if the diagonal has a zero.
 */
export function amg(A: AnyArray, options: AmgOptions = {}): Preconditioner {
  checkOptions('amg', options, ['nearNullSpace', 'blockSize', 'threshold', 'sweeps']);
  return precondition('amg', A, preparing(options));
}

/** For `solve`: `amg` with its defaults, which lets the event loop turn and can be cancelled where the device allows. */
export async function amgPaced(A: AnyArray, pause: Pause): Promise<Preconditioner> {
  const canPause = A instanceof SparseArray && !(A.device as Backend).capabilities.isAsync;
  return canPause ? preconditionPaced('amg', A, preparing({}), pause) : amg(A);
}
