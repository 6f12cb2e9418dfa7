/** `cholesky`, `ldl` and `lu` on a background CPU: a handle to a factorisation that the device's worker makes and keeps. */
import { type AnyArray, call, type DenseArray } from '../../api/arrays.js';
import { delegateJob, notify, resultOf } from '../../api/delegate.js';
import { checkNotDisposed, Handle } from '../../api/handle.js';
import type { Parcel } from '../../api/parcel.js';
import { type DType, promote } from '../../core/dtype.js';
import { DeviceError } from '../../core/errors.js';
import type { Scalar } from '../../core/scalar.js';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Backend } from '../../runtime/backend.js';
import { type Later, perform } from '../../runtime/perform.js';
import { Resource } from '../../runtime/resource.js';
import { checkSquare, inexactOf } from '../dense/operands.js';
import type { Method } from '../direct/decomposition.js';
import type { Factorization, FactorOptions } from '../direct/factorization.js';
import type { Summary } from './kept.js';

let issued = 0;

function forget({ device, id }: Pick<Kept, 'device' | 'id'>): void {
  notify('dispose', device, ['factors', 'dispose'], [id]);
}

const dropped = new FinalizationRegistry(forget);

/** The worker's factorisation, and what has been heard of it. */
class Kept extends Resource {
  readonly id = issued++;
  /** Factorisations that are still queued. */
  pending = 0;
  summary: Summary | undefined;

  constructor(readonly device: Backend) {
    super();
    dropped.register(this, { device, id: this.id }, this);
  }

  /** If the job fails, the old summary stays, as the old factors do. */
  expect(operation: string, job: Later<Parcel>): void {
    this.pending++;
    perform(operation, this.device, () => {
      this.pending--;
      this.summary = job.value.tree as Summary;
    });
  }

  protected destroy(): void {
    dropped.unregister(this);
    forget(this);
  }
}

export class BackgroundFactorization extends Handle implements Omit<Factorization, 'refactor'> {
  readonly #kept: Kept;
  readonly #size: number;
  /** That of the last matrix given, which holds unless it turns out to have failed. */
  #dtype: DType;

  constructor(
    readonly method: Method,
    kept: Kept,
    A: AnyArray,
  ) {
    super(kept.device, kept);
    this.#kept = kept;
    this.#size = A.shape[0];
    this.#dtype = inexactOf(A.dtype);
  }

  get shape(): Shape {
    return [this.#size, this.#size];
  }

  get dtype(): DType {
    const { pending, summary } = this.#kept;
    return pending === 0 && summary ? summary.dtype : this.#dtype;
  }

  get device(): Backend {
    return this.#kept.device;
  }

  get nnz(): number {
    return this.#summary('nnz').nnz;
  }

  solve(b: DenseArray): DenseArray {
    return call('solve', (open) => {
      const { device, id } = this.#open('solve');
      const { shape, dtype } = open.dense(b, 'b');
      const results = delegateJob('solve', device, ['factors', 'solve'], [id, b]);
      return resultOf('solve', results, 0, { device, shape, dtype: promote(this.dtype, dtype) });
    });
  }

  refactor(A: AnyArray): this {
    call('refactor', (open) => {
      const kept = this.#open('refactor');
      const { dtype } = open.array(A, 'the matrix');
      kept.expect('refactor', delegateJob('refactor', kept.device, ['factors', 'refactor'], [kept.id, A]));
      this.#dtype = inexactOf(dtype);
    });
    return this;
  }

  logDet(): number {
    return this.#summary('logDet').logDet;
  }

  signDet<T extends Scalar = number>(): T {
    return this.#summary('signDet').signDet as T;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    if (this.disposed) return 'Factorization (disposed)';
    return `Factorization ${this.method} ${show(this.shape)} ${this.dtype}, on ${this.device.name}`;
  }

  #open(operation: string): Kept {
    checkNotDisposed(operation, this, 'the factorisation');
    return this.#kept;
  }

  #summary(operation: string): Summary {
    const { pending, summary } = this.#open(operation);
    if (pending === 0 && summary) return summary;
    const state = pending ? 'is still being made. Await device.sync() first' : 'has failed';
    throw new DeviceError(`${operation}: the factorisation ${state}.`);
  }
}

export function factorizeInBackground(method: Method, A: AnyArray, options: FactorOptions): Factorization {
  return call(method, (open) => {
    checkSquare(method, open.array(A, 'the matrix').shape);
    const kept = new Kept(A.device as Backend);
    kept.expect(method, delegateJob(method, kept.device, ['factors', 'factorize'], [kept.id, method, A, options]));
    const handle = new BackgroundFactorization(method, kept, A);
    kept.release();
    return handle as Handle as Factorization;
  });
}
