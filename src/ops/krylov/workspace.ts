/** An iterative method's arrays, all on the device, and the passes that it makes over them. */
import { type Dense, makeDense } from '../../arrays/array.js';
import { type DType, realOf } from '../../core/dtype.js';
import { sizeOf } from '../../core/shape.js';
import type { Real } from '../../kernels/krylov/monitor.js';
import { apply, type Piece, type Term, where } from '../../kernels/map/term.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { perform } from '../../runtime/perform.js';
import type { Task } from '../../runtime/task.js';
import { fuse, type Fusion, type Window } from '../elementwise/dense.js';
import type { LocalPart } from './operator.js';

export type Formulas = (...terms: Term[]) => readonly Piece[];

/** For a job's body. */
export function buffersOf<Key extends string>(arrays: Record<Key, Dense>): Record<Key, DeviceBuffer<DType>> {
  const entries = Object.entries<Dense>(arrays).map(([key, array]) => [key, array.data.value]);
  return Object.fromEntries(entries) as Record<Key, DeviceBuffer<DType>>;
}

/** The terms of ‖v‖², and of uᴴ·v where it is known to be real. */
export const abs2 = (v: Term): Term => apply('abs2', v);
export const realProduct = (u: Term, v: Term): Term => u.conj().mul(v).real;

/** 1 / size, or 0 for a size of 0. */
export const inverseOrZero = (size: Term): Term => where(size.eq(0), 0, apply('div', 1, size));

/** Scaling by this, or its inverse, brings the sum of squares of any finite vector into range. */
const RESCALE = { f32: 2 ** 84, f64: 2 ** 600 };

export class Workspace implements Disposable {
  readonly real: Real;
  private readonly arrays: Dense[] = [];
  private readonly totals = new Map<number, Dense>();

  constructor(
    readonly task: Task,
    readonly device: Backend,
    readonly dtype: DType,
    readonly partition?: LocalPart,
  ) {
    this.real = realOf(dtype) as Real;
  }

  get operation(): string {
    return this.task.operation;
  }

  /** It lasts until the workspace is disposed of, or the task ends. */
  zeros(shape: readonly number[], dtype = this.dtype): Dense {
    const { task, device } = this;
    const array = task.run(() =>
      makeDense(task.operation, { device, dtype, shape }, (job) => job.zeros(dtype, sizeOf(shape))),
    );
    this.arrays.push(array);
    return array;
  }

  vectors(count: number, length: number, dtype = this.dtype): Dense[] {
    return Array.from({ length: count }, () => this.zeros([length], dtype));
  }

  /**
   * One pass, which stores the first formulas in `outs`, and sums any others into `sums`, over every process. With
   * `finish`, that is given the sums of this process's tiles instead.
   */
  update(
    outs: readonly Window[],
    inputs: readonly (Window | number)[],
    formulas: Formulas,
    sums?: Dense,
    finish?: Fusion['finish'],
  ): void {
    this.task.run(() => fuse(this.operation, inputs, formulas, { outs, sums, finish }));
    if (sums && !finish) this.combine(sums);
  }

  /** Completes sums over this process's part of a vector. Every inner product passes through here. */
  combine(sums: Dense): void {
    this.partition?.sum(sums);
  }

  copy(target: Window, source: Window): void {
    this.update([target], [source], (value) => [value]);
  }

  clear(...vectors: Dense[]): void {
    this.run((job) => vectors.forEach((vector) => job.clear(vector.data.value)));
  }

  run(body: (job: Job) => void): void {
    this.task.run(() => void perform(this.operation, this.device, body));
  }

  read(array: Dense): Promise<ArrayLike<number>> {
    return this.task.fetch(this.device, (job) => job.read(array.data.value));
  }

  /** As `update`, with `count` real sums, which are read back. */
  async sums(
    count: number,
    inputs: readonly (Window | number)[],
    formulas: Formulas,
    outs: readonly Window[] = [],
  ): Promise<number[]> {
    const totals = this.totals.get(count) ?? this.zeros([count], this.real);
    this.totals.set(count, totals);
    this.update(outs, inputs, formulas, totals);
    return Array.from(await this.read(totals));
  }

  /**
   * Stores a formula in `out`, and gives its norm. With no `out`, nothing is stored. It is from sums at three scales, of
   * which one neither overflows nor underflows (after Blue, 1978).
   */
  async norm(
    inputs: readonly (Window | number)[],
    formula: (...terms: Term[]) => Term = (v) => v,
    out?: Window,
  ): Promise<number> {
    const scale = RESCALE[this.real];
    const formulas: Formulas = (...terms) => {
      const v = formula(...terms);
      return [...(out ? [v] : []), abs2(v), abs2(v.mul(scale)), abs2(v.mul(1 / scale))];
    };
    const [plain, raised, lowered] = await this.sums(3, inputs, formulas, out ? [out] : []);
    if (plain < 1 / scale) return Math.sqrt(raised) / scale;
    return plain < Infinity ? Math.sqrt(plain) : Math.sqrt(lowered) * scale;
  }

  [Symbol.dispose](): void {
    this.task.free(this.arrays.splice(0));
    this.totals.clear();
  }
}
