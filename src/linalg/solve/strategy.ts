/** Which methods `solve` tries, in turn, until one converges. */
import { type AnyArray, call } from '../../api/arrays.js';
import type { Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { isZero } from '../../core/scalar.js';
import { converted } from '../../kernels/dense/strided.js';
import { diagonalOf } from '../../kernels/krylov/diagonal.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { fromDense } from '../../ops/structure/create.js';
import type { Job, Steps } from '../../runtime/job.js';
import { fetchFrom } from '../../runtime/perform.js';
import { isOperator, type LinearOperator, type Operator, workingType } from '../operator.js';
import { firstSet } from '../precondition/vectors.js';
import { findAsymmetricEntry, findIndefiniteEntry } from '../symmetry.js';
import { isDirect, type SolveMethod, type SolveOptions } from './options.js';

export interface Attempt {
  readonly method: SolveMethod;
  readonly preconditioner?: SolveOptions['preconditioner'];
  /** Iterations after which the next attempt is the better bet. */
  readonly patience?: number;
}

interface Traits {
  /** `definite` means that no single entry says otherwise. */
  readonly symmetry: 'none' | 'hermitian' | 'definite';
  /** Whether some row is so long that multigrid's products would fill in. */
  readonly hasHubs: boolean;
}

/** Up to here, a factorisation takes seconds at worst, and is the surest. So it is for many right-hand sides. */
const MOST_FACTORED_ROWS = 50_000;
const FEWEST_COLUMNS_TO_FACTOR = 8;
/** The most rows × columns × the lesser of them, for least squares by a dense SVD: about a second's work. */
const MOST_SVD_WORK = 2 ** 25;
/** However thin the matrix, each entry costs as much as this many more columns would. */
const SVD_OVERHEAD = 16;
const HUB_LENGTH = 1000;
const PATIENCE = 500;

function* traitsOf(job: Job, matrix: Sparse): Steps<Traits> {
  const stored = (yield* entriesIn(job, matrix, CSR)).csr;
  const csr = { ...stored, values: converted(job, stored.values, workingType(job.device, [matrix.dtype])) };
  const ends = [inOrder(csr.ptr), { ...inOrder(csr.ptr), offset: 1 }];
  const hasHubs =
    (yield* firstSet(
      job,
      compute(job, [csr.rows], ends, (begin, end) => end.sub(begin).gt(HUB_LENGTH)),
    )) >= 0;
  const diagonal = diagonalOf(job, csr);
  if (yield* findAsymmetricEntry(job, csr, diagonal)) return { symmetry: 'none', hasHubs };
  return { symmetry: (yield* findIndefiniteEntry(job, csr, diagonal)) ? 'hermitian' : 'definite', hasHubs };
}

/** Undefined where entries cannot be looked at. */
function inspect(A: AnyArray | LinearOperator): Promise<Traits> | undefined {
  if (isOperator(A)) return undefined;
  return call('solve', (open) => {
    const record = open.array(A);
    const matrix = record.kind === 'dense' ? fromDense('solve', record) : record;
    return isZero(matrix.fill) ? fetchFrom('solve', matrix.device, (job) => traitsOf(job, matrix)) : undefined;
  });
}

/** The quickest first, and last the one that assumes the least. */
function iterativeAttempts({ symmetry, hasHubs }: Traits): Attempt[] {
  const general: Attempt = { method: 'gmres', preconditioner: 'ilu', patience: PATIENCE };
  if (symmetry === 'none')
    return [general, { method: 'bicgstab', preconditioner: 'ilu', patience: 4 * PATIENCE }, { method: 'gmres' }];
  if (symmetry === 'hermitian') return [general, { method: 'minres' }];
  return [
    { method: 'cg', preconditioner: hasHubs ? 'jacobi' : 'amg', patience: PATIENCE },
    { method: 'minres', preconditioner: 'jacobi' },
  ];
}

export async function strategyFor(
  A: AnyArray | LinearOperator,
  { shape: [rows, cols], device }: Operator,
  columns: number,
  { method = 'auto', preconditioner }: SolveOptions,
): Promise<Attempt[]> {
  if (method !== 'auto') return [{ method, preconditioner: isDirect(method) ? undefined : preconditioner }];
  const mayFactor =
    !isOperator(A) &&
    preconditioner === undefined &&
    device?.capabilities.schedule === 'cpu' &&
    !device.capabilities.isAsync;
  if (rows !== cols) {
    const isSmall = rows * cols * Math.max(Math.min(rows, cols), SVD_OVERHEAD) <= MOST_SVD_WORK;
    return [{ method: mayFactor && isSmall ? 'svd' : 'lsmr', preconditioner }];
  }

  const traits = await inspect(A);
  if (!traits) return [{ method: 'gmres', preconditioner }];
  if (preconditioner !== undefined) {
    const isDefinite = traits.symmetry === 'definite' && preconditioner !== 'ilu';
    const anyway: Attempt = {
      method: traits.symmetry !== 'none' && preconditioner === 'none' ? 'minres' : 'gmres',
      preconditioner,
    };
    return isDefinite ? [{ method: 'cg', preconditioner }, anyway] : [anyway];
  }
  const iterative = iterativeAttempts(traits);
  if (!mayFactor) return iterative;
  const direct: Attempt[] =
    traits.symmetry === 'definite' ? [{ method: 'cholesky' }, { method: 'lu' }] : [{ method: 'lu' }];
  const factorsFirst = rows <= MOST_FACTORED_ROWS || columns >= FEWEST_COLUMNS_TO_FACTOR;
  return factorsFirst ? [...direct, ...iterative] : [iterative[0], ...direct, ...iterative.slice(1)];
}
