/** The boundary between the public classes and the operations: handles are opened going in, and made coming out. */
import type { Dense, Sparse, Tensor } from '../arrays/array.js';
import { ArgumentError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { isScalar, type Scalar } from '../core/scalar.js';
import { show } from '../core/show.js';
import { trace } from '../core/trace.js';
import { type BackendStream, checkStream } from '../runtime/backend.js';
import { withResults, withStream } from '../runtime/perform.js';
import type { DenseArray } from './dense-array.js';
import { checkNotDisposed, Handle } from './handle.js';
import type { SparseArray } from './sparse-array.js';

/** The key under which a public array keeps its record. */
export const RECORD = Symbol('lacuna.record');

/** The public classes, which enter themselves here: their methods come from this file's users. */
export const classes = {} as { dense: new (record: Dense) => DenseArray; sparse: new (record: Sparse) => SparseArray };

/** What a result looks like to the user. */
export type Public<T> = T extends Dense ? DenseArray : T extends Sparse ? SparseArray : T;

/** Opens a call's arguments, refusing whatever is disposed or of the wrong kind. `name` is for the message. */
export class Opener {
  /** @internal */
  device = 'cpu';
  private target: { record: Dense; handle: DenseArray } | undefined;

  constructor(
    readonly operation: string,
    private readonly stream?: BackendStream,
  ) {}

  array(value: unknown, name = 'an operand'): Tensor {
    if (!(value instanceof Handle && RECORD in value)) {
      const hint =
        value instanceof Promise ? 'Await it first.' : 'Make one with dense.from() or sparse.fromTriplets().';
      throw new ArgumentError(`${this.operation}: ${name} must be a Lacuna array, not ${show(value)}. ${hint}`);
    }
    checkNotDisposed(this.operation, value, name);
    const record = value[RECORD] as Tensor;
    this.device = record.device.name;
    return record;
  }

  dense(value: unknown, name = 'an operand'): Dense {
    const record = this.array(value, name);
    if (record.kind === 'dense') return record;
    throw new ArgumentError(`${this.operation}: ${name} must be dense. Use toDense().`);
  }

  sparse(value: unknown, name = 'an operand'): Sparse {
    const record = this.array(value, name);
    if (record.kind === 'sparse') return record;
    throw new ArgumentError(`${this.operation}: ${name} must be sparse. Use sparse.fromDense().`);
  }

  /** A scalar as it is, or an array. */
  operand(value: unknown, name?: string): Tensor | Scalar {
    return isScalar(value) ? value : this.array(value, name);
  }

  /** An array that is written in place. If the operation returns this record, the user gets the same handle back. */
  out(value: unknown, name = 'out'): Dense | undefined {
    if (value === undefined) return undefined;
    const record = this.dense(value, name);
    this.target = { record, handle: value as DenseArray };
    return record;
  }

  /** A new handle for a record. `call` does this for a result that is itself an array. */
  wrap<T extends Tensor>(record: T): Public<T> {
    if (record === this.target?.record) return this.target.handle as Public<T>;
    checkStream(this.operation, record.device, this.stream);
    this.device = record.device.name;
    return (record.kind === 'dense' ? new classes.dense(record) : new classes.sparse(record)) as Public<T>;
  }
}

export function isRecord(value: unknown): value is Tensor {
  const { kind, data } = (value ?? {}) as Partial<Tensor>;
  return (kind === 'dense' || kind === 'sparse') && data !== undefined;
}

/** Runs a public operation. Whatever it makes on the way is freed, apart from what the user is given a handle to. */
export function call<T>(operation: string, body: (open: Opener) => T, stream?: BackendStream): Public<T> {
  const open = new Opener(operation, stream);
  const start = trace.listener ? performance.now() : 0;
  const result = withResults(() => {
    const value = stream ? withStream(stream, () => body(open)) : body(open);
    return (isRecord(value) ? open.wrap(value) : value) as Public<T>;
  });
  trace.listener?.({
    kind: 'operation',
    name: operation,
    device: open.device,
    start,
    duration: performance.now() - start,
  });
  return result;
}

/** As `call`, for an operation that takes the options in `names`. It runs on their stream, if they give one. */
export function callWith<T>(
  operation: string,
  options: object | undefined,
  names: readonly string[],
  body: (open: Opener) => T,
): Public<T> {
  checkOptions(operation, options, names);
  const { stream } = (options ?? {}) as { stream?: unknown };
  return call(operation, body, checkStream(operation, undefined, stream));
}
