/** What the preconditioners share: their record, their dtypes, and how new values replace the old. */
import { type Dense, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { DTypeError, ShapeError, SingularError } from '../../core/errors.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { converted } from '../../kernels/dense/strided.js';
import type { Vector } from '../../kernels/krylov/buffers.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import type { Backend } from '../../runtime/backend.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Later, perform } from '../../runtime/perform.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { checkSquare } from '../dense/checks.js';
import { emptyColumnOf } from '../direct/system.js';
import { workingType } from '../krylov/operator.js';
import { denseProduct } from '../products/output.js';
import { fromDense } from '../structure/create.js';

/** An approximate inverse, for a job's body. */
export interface InverseSteps {
  /** Every buffer that it uses, in lists and plain objects, which keeps them alive. */
  readonly holds: unknown;
  /** z = M·r, in the matrix's dtype. It reads nothing back. */
  apply(job: Job, r: Vector, z: Vector): void;
  /** The same for another matrix of the same shape, with whatever can be kept from this one. */
  update(job: Job, matrix: Entries): Steps<InverseSteps>;
}

export type SetUp = (job: Job, matrix: Entries) => Steps<InverseSteps>;

/** An approximate inverse as operations see it. Like an array's record, it owns nothing. */
export interface Inverse {
  readonly device: Backend;
  readonly size: number;
  readonly dtype: DType;
  readonly data: Later<InverseSteps>;
}

function squareSparse(operation: string, A: Tensor): Sparse {
  checkSquare(operation, A.shape);
  if (A.kind === 'dense') return fromDense(operation, A);
  checkZeroFill(operation, A);
  return A;
}

/** A matrix with fewer entries than rows is refused before anything as long as its side is allocated. */
function* rowsOf(job: Job, matrix: Sparse, dtype: DType): Steps<Entries> {
  const empty = yield* emptyColumnOf(job, matrix);
  if (empty !== undefined)
    throw new SingularError(`${job.operation}: the matrix is singular: column ${empty} has no entries.`, empty);
  const { pattern, values } = yield* entriesIn(job, matrix, CSR);
  return Entries.of(job, pattern, converted(job, values, dtype));
}

export function approximateInverse(operation: string, A: Tensor, setUp: SetUp): Inverse {
  const [matrix, { device }] = [squareSparse(operation, A), A];
  const dtype = workingType(device, [A.dtype]);
  const data = perform(operation, device, function* (job) {
    return yield* setUp(job, yield* rowsOf(job, matrix, dtype));
  });
  return { device, size: matrix.shape[0], dtype, data };
}

/** M for new values. If it fails after this has returned, the error waits for the next `await`, and the result is M. */
export function updatedInverse(name: string, M: Inverse, A: Tensor): Inverse {
  const matrix = squareSparse('update', A);
  const device = commonDevice('update', M, matrix);
  if (matrix.shape[0] !== M.size)
    throw new ShapeError(`update: the matrix has shape ${show(A.shape)}, and the first had ${show([M.size, M.size])}.`);
  if (workingType(device, [M.dtype, A.dtype]) !== M.dtype)
    throw new DTypeError(
      `update: the matrix is ${A.dtype}, and ${name} was set up in ${M.dtype}. Call ${name}() again.`,
    );
  const data = perform('update', device, function* (job) {
    const old = M.data.value;
    try {
      return yield* old.update(job, yield* rowsOf(job, matrix, M.dtype));
    } catch (error) {
      if (!job.capabilities.isAsync) throw error;
      device.queue.fail(error);
      return old;
    }
  });
  return { device, size: M.size, dtype: M.dtype, data };
}

/** z = M·r, for vectors of another dtype than M's. A real M takes the two parts of a complex vector in turn. */
function applyConverted(job: Job, { dtype, data }: Inverse, r: Vector, z: Vector): void {
  const shape = [r.length];
  const parts = isComplex(r.type) && !isComplex(dtype) ? (['real', 'imag'] as const) : [undefined];
  const results = parts.map((part) => {
    const result = job.alloc(dtype, r.length);
    const given = compute(job, shape, [inOrder(r)], (value) => (part ? value[part] : value).astype(dtype));
    data.value.apply(job, given, result);
    return inOrder(result);
  });
  const joined = compute(job, shape, results, (re, im) => (im ? re.add(im.mul({ re: 0, im: 1 })) : re).astype(z.type));
  job.copy(joined, z);
}

export function applyInverse(operation: string, M: Inverse, x: Dense, out?: Dense): Dense {
  const shape = [M.size];
  if (!sameList(x.shape, shape))
    throw new ShapeError(`${operation}: x must have shape ${show(shape)}, not ${show(x.shape)}.`);
  const device = commonDevice(operation, M, x);
  const dtype = workingType(device, [M.dtype, x.dtype]);
  return denseProduct(operation, { device, dtype, shape }, [x], { out }, (job, { y }) => {
    const r = rowMajor(job, x, dtype);
    if (dtype === M.dtype) M.data.value.apply(job, r, y);
    else applyConverted(job, M, r, y);
    return undefined;
  });
}
