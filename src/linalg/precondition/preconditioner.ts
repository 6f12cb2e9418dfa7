/** What the preconditioners share: their public face, their dtypes, and how new values replace the old. */
import { type AnyArray, call, type DenseArray, Opener, type SparseArray } from '../../api/arrays.js';
import { checkNotDisposed, Handle } from '../../api/handle.js';
import { rowMajor, type Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { DTypeError, ShapeError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { sameList, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { converted } from '../../kernels/dense/strided.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { checkZeroFill, commonDevice } from '../../ops/checks.js';
import { denseProduct } from '../../ops/products/output.js';
import { fromDense } from '../../ops/structure/create.js';
import type { Backend } from '../../runtime/backend.js';
import type { Device } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { fetchFrom, type Later, perform } from '../../runtime/perform.js';
import { checkSquare } from '../dense/operands.js';
import { workingType } from '../operator.js';
import { inJob, paced, type Pause, withoutBreaks } from '../pacer.js';
import { Replaceable } from '../replaceable.js';
import type { Vector } from './vectors.js';

/** An approximate inverse, for a job's body. */
export interface Inverse {
  /** Every buffer that it uses, in lists and plain objects, which keeps them alive. */
  readonly holds: unknown;
  /** z = M·r, in the matrix's dtype. It reads nothing back. */
  apply(job: Job, r: Vector, z: Vector): void;
  /** The same for another matrix of the same shape, with whatever can be kept from this one. */
  update(job: Job, matrix: Entries): Steps<Inverse>;
}

type Setup = (job: Job, matrix: Entries) => Steps<Inverse>;

interface State {
  readonly dtype: DType;
  readonly inverse: Later<Inverse>;
}

function openMatrix(open: Opener, A: AnyArray): Sparse {
  const record = open.array(A, 'the matrix');
  checkSquare(open.operation, record.shape);
  if (record.kind === 'dense') return fromDense(open.operation, record);
  checkZeroFill(open.operation, record);
  return record;
}

function* inverseOf(job: Job, matrix: Sparse, dtype: DType, setup: Setup): Steps<Inverse> {
  const { pattern, values } = yield* entriesIn(job, matrix, CSR);
  return yield* setup(job, Entries.of(job, pattern, converted(job, values, dtype)));
}

function setUp(operation: string, matrix: Sparse, dtype: DType, setup: Setup): State {
  return {
    dtype,
    inverse: perform(operation, matrix.device, (job) => withoutBreaks(inverseOf(job, matrix, dtype, setup))),
  };
}

/** On a device that answers late, `update` has returned before it can fail. The error then waits for the next `await`. */
function* updated(job: Job, inverse: Inverse, matrix: Entries): Steps<Inverse> {
  try {
    return yield* inverse.update(job, matrix);
  } catch (error) {
    if (!job.capabilities.isAsync) throw error;
    job.device.queue.fail(error);
    return inverse;
  }
}

/** z = M·r, for vectors of another dtype than M's. A real M takes the two parts of a complex vector in turn. */
function applyConverted(job: Job, { dtype, inverse }: State, r: Vector, z: Vector): void {
  const shape = [r.length];
  const parts = isComplex(r.type) && !isComplex(dtype) ? (['real', 'imag'] as const) : [undefined];
  const results = parts.map((part) => {
    const result = job.alloc(dtype, r.length);
    const given = compute(job, shape, [inOrder(r)], (value) => (part ? value[part] : value).astype(dtype));
    inverse.value.apply(job, given, result);
    return inOrder(result);
  });
  const joined = compute(job, shape, results, (re, im) => (im ? re.add(im.mul({ re: 0, im: 1 })) : re).astype(z.type));
  job.copy(joined, z);
}

/** An approximate inverse of a matrix, on the matrix's device, for a solver's `preconditioner` option. */
export class Preconditioner extends Handle {
  readonly method: 'jacobi' | 'ilu' | 'ichol' | 'amg';
  readonly recordable = true;
  readonly #device: Backend;
  readonly #size: number;
  readonly #current: Replaceable<State>;

  /** @internal */
  constructor(method: Preconditioner['method'], { device, shape }: Sparse, state: State) {
    const current = new Replaceable(state);
    super(device, current);
    current.release();
    this.method = method;
    this.#device = device;
    this.#size = shape[0];
    this.#current = current;
  }

  get shape(): Shape {
    return [this.#size, this.#size];
  }

  get dtype(): DType {
    return this.#current.value.dtype;
  }

  get device(): Device {
    return this.#device;
  }

  /** An approximation to A⁻¹·x. */
  apply(x: DenseArray, options: { readonly out?: DenseArray } = {}): DenseArray {
    checkOptions(this.method, options, ['out']);
    const { out } = options;
    return call(this.method, (open) => {
      const { method } = this;
      const [state, given] = [this.#open(method), open.dense(x, 'x')];
      const shape = [this.#size];
      if (!sameList(given.shape, shape))
        throw new ShapeError(`${method}: x must have shape ${show(shape)}, not ${show(given.shape)}.`);
      const device = commonDevice(method, { device: this.#device }, given);
      const dtype = workingType(device, [state.dtype, given.dtype]);
      return denseProduct(method, { device, dtype, shape }, [given], { out: open.out(out) }, (job, { y }) => {
        const r = rowMajor(job, given, dtype);
        if (dtype === state.dtype) state.inverse.value.apply(job, r, y);
        else applyConverted(job, state, r, y);
        return undefined;
      });
    });
  }

  /**
   * Follows new values of the matrix, for less than starting afresh, and returns this object. If it throws, the old
   * values stay.
   */
  update(A: AnyArray): this {
    call('update', (open) => {
      const [{ dtype, inverse }, matrix] = [this.#open('update'), openMatrix(open, A)];
      const device = commonDevice('update', { device: this.#device }, matrix);
      if (matrix.shape[0] !== this.#size)
        throw new ShapeError(
          `update: the matrix has shape ${show(matrix.shape)}, and the first had ${show(this.shape)}.`,
        );
      if (workingType(device, [dtype, matrix.dtype]) !== dtype)
        throw new DTypeError(
          `update: the matrix is ${matrix.dtype}, and ${this.method} was set up in ${dtype}. Call ${this.method}() again.`,
        );
      this.#current.replace(setUp('update', matrix, dtype, (job, entries) => updated(job, inverse.value, entries)));
    });
    return this;
  }

  /** Waits until it has been set up, and throws if that failed. Only WebGPU and a background CPU ever have to wait. */
  async ready(): Promise<this> {
    const { inverse } = this.#open('ready');
    await fetchFrom('ready', this.#device, () => void inverse.value);
    return this;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.disposed
      ? 'Preconditioner (disposed)'
      : `Preconditioner ${this.method} ${show(this.shape)} ${this.dtype}`;
  }

  #open(operation: string): State {
    checkNotDisposed(operation, this, 'the preconditioner');
    return this.#current.value;
  }
}

/** Checks the options, and says how to set up. */
export type Prepare = (open: Opener, matrix: Sparse) => Setup;

export function precondition(method: Preconditioner['method'], A: AnyArray, prepare: Prepare): Preconditioner {
  return call(method, (open) => {
    const matrix = openMatrix(open, A);
    const dtype = workingType(matrix.device, [matrix.dtype]);
    return new Preconditioner(method, matrix, setUp(method, matrix, dtype, prepare(open, matrix)));
  });
}

/** As `precondition`, with a pause at each `BREAK`. The device must answer at once, and A must outlive the set-up. */
export function preconditionPaced(
  method: Preconditioner['method'],
  A: SparseArray,
  prepare: Prepare,
  pause: Pause,
): Promise<Preconditioner> {
  const open = new Opener(method);
  const matrix = openMatrix(open, A);
  const { device } = matrix;
  const dtype = workingType(device, [matrix.dtype]);
  const steps = inJob(method, device, function* (job) {
    const inverse = yield* inverseOf(job, matrix, dtype, prepare(open, matrix));
    return call(
      method,
      () => new Preconditioner(method, matrix, { dtype, inverse: perform(method, device, () => inverse) }),
    );
  });
  return paced(steps, pause);
}
