/**
 * y = A·x = inner·x + outer·(the ghosts of x). The ghosts travel while the inner product is computed. In y = Aᴴ·x the
 * same messages go the other way, with sums for their owners to add, in rank order.
 */
import type { DenseArray, Plan, SparseArray } from '../api/arrays.js';
import { call, RECORD, takes } from '../api/call.js';
import { matmul } from '../api/products.js';
import { type Dense, makeDense, rowMajor } from '../arrays/array.js';
import { type DType, hostArray, isComplex, partsOf, promote } from '../core/dtype.js';
import { sizeOf } from '../core/shape.js';
import { addRows, takeRows } from '../kernels/dense/rows.js';
import type { DeviceBuffer } from '../runtime/buffer.js';
import { fetchNow, perform } from '../runtime/perform.js';
import { type Blocks, messagesOf } from './blocks.js';
import type { Communicator } from './communicator.js';
import type { Range } from './ranges.js';

type Numbers = Float32Array | Float64Array;

/** A product with one block, or its adjoint. */
export type Multiply = (x: DenseArray, out: DenseArray) => void;

const recordOf = (array: DenseArray): Dense => array[RECORD] as Dense;
const bufferOf = (array: DenseArray): DeviceBuffer<DType> => recordOf(array).data.value;

/** Vectors go through a plan, which is made on first need and added to `owned`. */
export function multiplier(block: SparseArray, dtype: DType, isAdjoint: boolean, owned: Disposable[]): Multiply {
  const oriented = (): SparseArray =>
    !isAdjoint ? block.to(block.device) : isComplex(block.dtype) ? block.H : block.T;
  let plan: Plan | undefined;
  return (x, out) => {
    if (x.shape.length > 1) {
      using matrix = oriented();
      return void matmul(matrix, x, { out });
    }
    if (!plan) {
      using matrix = oriented();
      using widened = promote(block.dtype, dtype) === dtype ? undefined : matrix.astype(dtype);
      owned.push((plan = (widened ?? matrix).plan()));
    }
    plan.apply(x, { out });
  };
}

/** One product, in two halves. `x` and `y` are row-major, in one dtype, and do not overlap. Run it in a scope. */
export class HaloProduct {
  private readonly record: Dense;
  private readonly width: number;
  private readonly received: DenseArray;
  private readonly outgoing: Numbers;
  private readonly incoming: Numbers;

  /** Packs what this rank has to send. */
  constructor(
    private readonly operation: string,
    private readonly blocks: Blocks,
    private readonly by: { readonly inner: Multiply; readonly outer: Multiply; readonly isAdjoint: boolean },
    private readonly x: DenseArray,
    readonly y: DenseArray,
  ) {
    const { ghosts, boundary, exported } = blocks;
    this.record = recordOf(x);
    this.width = sizeOf(x.shape.slice(1));
    const sent = by.isAdjoint ? this.timesOuter(this.take(boundary), ghosts.length) : this.take(exported);
    this.received = this.unset(by.isAdjoint ? exported.shape[0] : ghosts.length);
    // On a CPU, MPI works in the arrays' own memory, which comes from the pool: fresh pages cost more than the copies.
    const { device } = this.record;
    const [source, target] = [sent, this.received].map(bufferOf);
    this.outgoing = (device.view?.(source, 'read') ??
      fetchNow(operation, device, (job) => job.read(source))) as Numbers;
    this.incoming = (device.view?.(target, 'write') ?? hostArray(target.type, target.length)) as Numbers;
  }

  /** Every rank must have packed. */
  finish(ranks: Communicator): void {
    const { blocks, by, x, y, received, incoming, outgoing, width } = this;
    const [senders, receivers] = by.isAdjoint ? [blocks.readers, blocks.owners] : [blocks.owners, blocks.readers];
    const step = width * partsOf(x.dtype);
    const wait = ranks.start(messagesOf(senders, incoming, step), messagesOf(receivers, outgoing, step));
    try {
      by.inner(x, y);
    } finally {
      wait();
    }
    if (incoming.length === 0) return;
    const { device } = this.record;
    if (!device.view) fetchNow(this.operation, device, (job) => job.write(bufferOf(received), incoming));
    if (by.isAdjoint) senders.forEach(({ range }) => this.add(received, blocks.exported, range));
    else this.add(this.timesOuter(received, blocks.boundary.shape[0]), blocks.boundary);
  }

  private shapeOf(rows: number): number[] {
    return [rows, ...this.x.shape.slice(1)];
  }

  private make(rows: number, body: Parameters<typeof makeDense>[2]): DenseArray {
    const { device, dtype } = this.record;
    return call(this.operation, [], takes(0), () =>
      makeDense(this.operation, { device, dtype, shape: this.shapeOf(rows) }, body),
    );
  }

  private unset(rows: number): DenseArray {
    return this.make(rows, (job) => job.alloc(this.record.dtype, rows * this.width));
  }

  private take(places: DenseArray): DenseArray {
    return this.make(places.shape[0], (job) =>
      takeRows(job, rowMajor(job, this.record), bufferOf(places).as('i32'), this.width),
    );
  }

  private timesOuter(operand: DenseArray, rows: number): DenseArray {
    const result = this.unset(rows);
    if (rows > 0) this.by.outer(operand, result);
    return result;
  }

  private add(source: DenseArray, places: DenseArray, range?: Range): void {
    call(this.operation, [], takes(0), () => {
      perform(this.operation, this.record.device, (job) =>
        addRows(job, bufferOf(source), bufferOf(places).as('i32'), bufferOf(this.y), this.width, range),
      );
    });
  }
}
