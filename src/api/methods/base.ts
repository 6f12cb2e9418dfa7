import { type Tensor, transposed } from '../../arrays/array.js';
import { download, upload } from '../../arrays/host.js';
import { deviceOf } from '../../arrays/input.js';
import type { DType } from '../../core/dtype.js';
import { ArgumentError, DTypeError } from '../../core/errors.js';
import type { Scalar } from '../../core/scalar.js';
import { checkPermutation, type Shape } from '../../core/shape.js';
import { get, item, type NestedList, summarize, toArray } from '../../ops/inspect.js';
import { moveTo } from '../../ops/transfer.js';
import { checkDevice } from '../../runtime/backend.js';
import type { Device, StreamOptions } from '../../runtime/device.js';
import { fetchFrom } from '../../runtime/perform.js';
import { call, callWith, isRecord, Opener, RECORD } from '../call.js';
import { Handle } from '../handle.js';

/**
 * What every array has. The methods that dense and sparse arrays share are a chain of classes, one topic each:
 * base, elementwise, statistics, structure, products.
 */
export abstract class BaseMethods extends Handle {
  /** @internal */
  readonly [RECORD]: Tensor;

  /** @internal */
  constructor(record: Tensor) {
    if (!isRecord(record))
      throw new ArgumentError('An array is made by a function, such as dense.from() or sparse.fromTriplets().');
    super(record.device, record.data);
    this[RECORD] = record;
  }

  get shape(): Shape {
    return [...this[RECORD].shape];
  }

  get dtype(): DType {
    return this[RECORD].dtype;
  }

  get device(): Device {
    return this[RECORD].device;
  }

  /** A view with the axes reversed. */
  get T(): this {
    return this.transpose();
  }

  /** A view whose axis k is this array's axis `axes[k]`. By default the axes are reversed. */
  transpose(axes?: readonly number[]): this {
    return this.derive('transpose', (self) =>
      transposed(self, axes === undefined ? axes : checkPermutation('transpose', axes, self.shape.length)),
    );
  }

  /** A copy on another device. On the same device it is a view, with a handle of its own. */
  to(device: Device, options?: StreamOptions): this {
    return this.deriveWith('to', options, ['stream'], (self) => moveTo(self, checkDevice('to', device), options));
  }

  /** The array on the CPU, as it is now, from any device. */
  async read(): Promise<this> {
    const self = new Opener('read').array(this, 'the array');
    if (self.kind === 'sparse' && self.device.view) return this.to(self.device);
    const host = await fetchFrom('read', self.device, (job) => download(job, self));
    return call('read', () =>
      upload('read', host, self.device.view ? self.device : deviceOf('read', {})),
    ) as BaseMethods as this;
  }

  /** Waits until the array has been made, so that `nnz` is known. Only WebGPU and a background CPU ever have to. */
  async ready(): Promise<this> {
    const self = new Opener('ready').array(this, 'the array');
    await fetchFrom('ready', self.device, () => void self.data.value);
    return this;
  }

  /** The values as nested lists. TypeScript can be told their depth, as in `toArray<number[][]>()`. */
  toArray<T extends NestedList = NestedList>(): T {
    return call('toArray', (open) => toArray(open.array(this, 'the array'))) as T;
  }

  /** The value of an array that has just one. */
  item<T extends Scalar = number>(): T {
    return call('item', (open) => item(open.array(this, 'the array'))) as T;
  }

  /** The value at a position. A negative index counts from the end. */
  get<T extends Scalar = number>(...indices: number[]): T {
    return call('get', (open) => get(open.array(this, 'the array'), indices)) as T;
  }

  /** A summary, with the first and last entries. */
  override toString(): string {
    return this.disposed ? `${this.constructor.name} (disposed)` : summarize(this[RECORD]);
  }

  /** An array of one value compares as that value. Otherwise `x.norm() < 1` would compare a string, and be false. */
  [Symbol.toPrimitive](hint: string): Scalar | string {
    if (hint === 'string' || (hint === 'default' && this[RECORD].shape.length > 0)) return this.toString();
    const value = this.item<Scalar>();
    if (typeof value !== 'object') return value;
    throw new DTypeError(`item: JavaScript's operators take no ${this.dtype}. Use item(), which gives { re, im }.`);
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }

  /**
   * Runs an operation that gives an array of this one's kind.
   * @internal
   */
  protected derive(operation: string, body: (self: Tensor, open: Opener) => Tensor): this {
    return call(operation, (open) => body(open.array(this, 'the array'), open)) as BaseMethods as this;
  }

  /**
   * As `derive`, for an operation that takes the options in `names`.
   * @internal
   */
  protected deriveWith(
    operation: string,
    options: object | undefined,
    names: readonly string[],
    body: (self: Tensor, open: Opener) => Tensor,
  ): this {
    return callWith(operation, options, names, (open) =>
      body(open.array(this, 'the array'), open),
    ) as BaseMethods as this;
  }
}
