/** A solver's vectors and scalars, all on the device, and the few things that it does with them. */
import type { DenseArray } from '../../api/arrays.js';
import { RECORD } from '../../api/call.js';
import { zeros } from '../../api/dense.js';
import type { Value } from '../../compiler/language.js';
import type { Dense } from '../../arrays/array.js';
import { type DType, realOf } from '../../core/dtype.js';
import { HISTORY, type Real, saveBest, SLOT } from '../../kernels/krylov/monitor.js';
import type { Recurrence, Recurrences } from '../../kernels/krylov/recurrence.js';
import { apply, type Piece, type Term, where } from '../../kernels/map/term.js';
import { fuse, type Window, windowOf } from '../../ops/elementwise/dense.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { fetchFrom, perform, withResults } from '../../runtime/perform.js';
import type { Partition } from '../operator.js';

/** A vector, or a part of one: a row, or a scalar. */
export type Place = DenseArray | Window;
export type Formulas = (...terms: Term[]) => readonly Piece[];

export function recordOf(place: Place): Window {
  return RECORD in place ? (place[RECORD] as Dense) : place;
}

/** For a job's body. */
export function bufferOf(place: Place): DeviceBuffer<DType> {
  return recordOf(place).data.value;
}

export function buffersOf<Key extends string>(places: Record<Key, Place>): Record<Key, DeviceBuffer<DType>> {
  const entries = Object.entries<Place>(places).map(([key, place]) => [key, bufferOf(place)]);
  return Object.fromEntries(entries) as Record<Key, DeviceBuffer<DType>>;
}

/** The terms of ‖v‖², of uᴴ·v, and of uᴴ·v where it is known to be real. */
export const square = (v: Term): Term => apply('abs2', v);
export const inner = (u: Term, v: Term): Term => u.conj().mul(v);
export const realInner = (u: Term, v: Term): Term => inner(u, v).real;

/** 1 / norm, or 0 for the norm of a vector of zeros. A pass computes it once, where it would divide each element. */
export const inverse = (norm: Term): Term => where(norm.eq(0), 0, apply('div', 1, norm));

/** The iterate after a step, unless the solver has stopped: then the step may be anything, NaN included. */
export const stepped = (live: Term, iterate: Term, step: Term): Term => where(live.ne(0), iterate.add(step), iterate);

/** The most inner products in one pass. */
const MOST_SUMS = 3;

/** Scaling by this, or its inverse, brings the sum of squares of any finite vector into range. */
const RESCALE = { f32: 2 ** 84, f64: 2 ** 600 };

/** A method's named scalars, as operands. */
export type Scalars<Name extends string> = Readonly<Record<Name, Window>> & {
  /** As `Workspace.update`, but further formulas are summed over the whole vector, and `step` takes the sums. */
  reduce(outs: readonly Place[], inputs: readonly Place[], formulas: Formulas, step: Recurrence): void;
};

export class Workspace implements Disposable {
  /** Freed with the workspace. */
  readonly owned: Disposable[] = [];
  readonly real: Real;
  private slots: DenseArray | undefined;
  private squares: DenseArray | undefined;

  constructor(
    readonly operation: string,
    readonly device: Backend,
    readonly dtype: DType,
    private readonly partition: Partition | undefined,
  ) {
    this.real = realOf(dtype) as Real;
  }

  /** The buffer of a `Monitor`. */
  get monitor(): DenseArray {
    return (this.slots ??= this.zeros([SLOT.history + HISTORY], this.real));
  }

  /** Whether the iteration that was just recorded counts: see `stepped`. */
  get live(): Window {
    return windowOf(recordOf(this.monitor), SLOT.live);
  }

  zeros(shape: readonly number[], dtype = this.dtype): DenseArray {
    const array = zeros(shape, { dtype, device: this.device });
    this.owned.push(array);
    return array;
  }

  vectors(count: number, length: number): DenseArray[] {
    return Array.from({ length: count }, () => this.zeros([length]));
  }

  scalars<Name extends string>({ kind, names }: Recurrences<Name, Value>): Scalars<Name> {
    const type = kind === 'real' ? this.real : this.dtype;
    const [state, sums] = [names.length, MOST_SUMS].map((length) => this.zeros([length], type));
    const { monitor } = this;
    const windows = Object.fromEntries(names.map((name, k) => [name, windowOf(recordOf(state), k)]));
    const reduce: Scalars<never>['reduce'] = (outs, inputs, formulas, step) => {
      this.update(outs, inputs, formulas, sums);
      this.run((job) => job.run(step(type), 1, buffersOf({ state, sums, monitor })));
    };
    return { ...(windows as Record<Name, Window>), reduce };
  }

  /** One pass, which stores the first formulas in `outs`, and sums any others into `sums`. */
  update(outs: readonly Place[], inputs: readonly (Place | number)[], formulas: Formulas, sums?: DenseArray): void {
    const operands = inputs.map((input) => (typeof input === 'number' ? input : recordOf(input)));
    const places = { outs: outs.map(recordOf), sums: sums && recordOf(sums) };
    withResults(() => fuse(this.operation, operands, formulas, places));
    if (sums) this.combine(sums);
  }

  /** Completes sums over this process's part of a vector. Every inner product passes through here. */
  combine(sums: DenseArray): void {
    this.partition?.sum(sums);
  }

  copy(target: Place, source: Place): void {
    this.update([target], [source], (value) => [value]);
  }

  clear(...vectors: DenseArray[]): void {
    this.run((job) => vectors.forEach((vector) => job.clear(bufferOf(vector))));
  }

  /** Call between recording an iteration and updating the iterate. */
  saveBest(iterate: DenseArray, best: DenseArray): void {
    this.run((job) => saveBest(job, bufferOf(this.monitor), bufferOf(iterate), bufferOf(best)));
  }

  run(body: (job: Job) => void): void {
    withResults(() => void perform(this.operation, this.device, body));
  }

  read(array: DenseArray): Promise<ArrayLike<number>> {
    return fetchFrom(this.operation, this.device, (job) => job.read(bufferOf(array)));
  }

  /** ‖v‖₂, from sums at three scales, of which one neither overflows nor underflows (after Blue, 1978). */
  async norm(vector: DenseArray): Promise<number> {
    const scale = RESCALE[this.real];
    const squares = (this.squares ??= this.zeros([MOST_SUMS], this.real));
    this.update([], [vector], (v) => [square(v), square(v.mul(scale)), square(v.mul(1 / scale))], squares);
    const [plain, raised, lowered] = Array.from(await this.read(squares));
    if (plain < 1 / scale) return Math.sqrt(raised) / scale;
    return plain < Infinity ? Math.sqrt(plain) : Math.sqrt(lowered) * scale;
  }

  [Symbol.dispose](): void {
    for (const made of this.owned.splice(0)) made[Symbol.dispose]();
  }
}
