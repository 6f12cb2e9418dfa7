/**
 * The one door between the public names and the operations. It checks a call's arguments, opens handles going in and
 * makes them coming out, and alone knows about streams, signals, recording and profiling.
 */
import type { Dense, Sparse, Tensor } from '../arrays/array.js';
import { ArgumentError } from '../core/errors.js';
import { checkArgumentCount, checkOptions, checkSignal, isPlain } from '../core/options.js';
import { isScalar, type Scalar } from '../core/scalar.js';
import { show } from '../core/show.js';
import { trace } from '../core/trace.js';
import { checkStream } from '../runtime/backend.js';
import { type Context, currentContext, within } from '../runtime/context.js';
import { withResults } from '../runtime/perform.js';
import { unrecordable } from '../runtime/recording.js';
import { Task } from '../runtime/task.js';
import { checkNotDisposed, Handle } from './handle.js';

/** The key under which a public array keeps its record. */
export const RECORD = Symbol('lacuna.record');

/** The public classes, by the kind of their records. Their methods use this file, so arrays.ts enters them itself. */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface Handles {}
export const classes = {} as Record<Tensor['kind'], new (record: Tensor) => Handle>;

type Wrapped<T> = T extends Tensor ? Handles[T['kind'] & keyof Handles] : T;

/** What a result looks like to the user: an array is a handle, and so is each array in a plain object. */
export type Public<T> = T extends Tensor
  ? Wrapped<T>
  : [Extract<T[keyof T & string], Tensor>] extends [never]
    ? T
    : { [Key in keyof T]: Wrapped<T[Key]> };

/** What a public function takes: so many operands, and then perhaps an object of options with these names. */
export interface Signature {
  readonly operands: number;
  readonly options: readonly string[] | undefined;
}

export function takes(operands: number, options?: readonly string[]): Signature {
  return { operands, options };
}

/** Opens a call's arguments, refusing whatever is disposed or of the wrong kind. `name` is for the message. */
export class Opener {
  /** @internal */
  device = 'cpu';
  private target: { record: Dense; handle: unknown } | undefined;

  constructor(
    readonly operation: string,
    private readonly stream?: Context['stream'],
    private readonly task?: Task,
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
    this.task?.hold(record);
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
    this.target = { record, handle: value };
    return record;
  }

  /** A new handle for a record. `call` does this for the arrays in its result. */
  wrap<T extends Tensor>(record: T): Wrapped<T> {
    if (record === this.target?.record) return this.target.handle as Wrapped<T>;
    checkStream(this.operation, record.device, this.stream);
    this.device = record.device.name;
    return new classes[record.kind](record) as Wrapped<T>;
  }
}

export function isRecord(value: unknown): value is Tensor {
  const { kind, data } = (value ?? {}) as Partial<Tensor>;
  return (kind === 'dense' || kind === 'sparse') && data !== undefined;
}

function publish<T>(open: Opener, result: T): Public<T> {
  if (isRecord(result)) return open.wrap(result) as Public<T>;
  if (!isPlain(result) || !Object.values(result).some(isRecord)) return result as Public<T>;
  const fields = Object.entries(result).map(([key, value]) => [key, isRecord(value) ? open.wrap(value) : value]);
  return Object.fromEntries(fields) as Public<T>;
}

/** Checks a call's arguments, and gives what they settle for all its jobs. */
function admit(operation: string, given: ArrayLike<unknown>, signature: Signature): Context | undefined {
  const { operands, options: names } = signature;
  checkArgumentCount(operation, given, names ? operands + 1 : operands);
  if (!names || given[operands] === undefined) return undefined;
  checkOptions(operation, given[operands], names);
  const { stream, signal } = given[operands] as Context;
  if (stream === undefined && signal === undefined) return undefined;
  checkSignal(operation, signal);
  signal?.throwIfAborted();
  return { stream: checkStream(operation, undefined, stream), signal };
}

function report({ operation, device }: Opener, start: number): void {
  trace.listener?.({ kind: 'operation', name: operation, device, start, duration: performance.now() - start });
}

/**
 * Runs a public operation that was `given` these arguments. Whatever it makes on the way is freed, apart from what the
 * user gets a handle to.
 */
export function call<T>(
  operation: string,
  given: ArrayLike<unknown>,
  signature: Signature,
  body: (open: Opener) => T,
): Public<T> {
  const settled = admit(operation, given, signature);
  const open = new Opener(operation, settled?.stream);
  const start = trace.listener ? performance.now() : 0;
  const result = withResults(() => publish(open, settled ? within(settled, () => body(open)) : body(open)));
  if (start > 0) report(open, start);
  return result;
}

/**
 * As `call`, for an operation that awaits. `body` starts at once, so it sees its arguments as they are at the call. The
 * arrays that it opens stay alive until it ends, even if the user disposes of them.
 */
export function callAsync<T>(
  operation: string,
  given: ArrayLike<unknown>,
  signature: Signature,
  body: (open: Opener, task: Task) => Promise<T>,
): Promise<Public<T>> {
  const { recording } = currentContext();
  if (!recording) return runTask(operation, given, signature, body);
  const error = unrecordable(operation);
  recording.fail(error);
  const refusal = Promise.reject(error);
  // `record` throws the error, so nobody need await this.
  refusal.catch(() => {});
  return refusal;
}

async function runTask<T>(
  operation: string,
  given: ArrayLike<unknown>,
  signature: Signature,
  body: (open: Opener, task: Task) => Promise<T>,
): Promise<Public<T>> {
  const settled = admit(operation, given, signature);
  const task = new Task(operation, settled);
  const open = new Opener(operation, settled?.stream, task);
  const start = trace.listener ? performance.now() : 0;
  try {
    const result = publish<T>(open, await body(open, task));
    if (start > 0) report(open, start);
    return result;
  } finally {
    task.end();
  }
}
