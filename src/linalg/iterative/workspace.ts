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
import { fuse, type Fusion, type Window, windowOf } from '../../ops/elementwise/dense.js';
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

/** Vectors up to this long stay in a GPU's cache, where reading and writing one more costs less than a launch. */
const LONGEST_LATENCY_BOUND = 2 ** 18;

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
  private readonly onGpu: boolean;
  private slots: DenseArray | undefined;
  private squares: DenseArray | undefined;

  constructor(
    readonly operation: string,
    readonly device: Backend,
    readonly dtype: DType,
    private readonly partition: Partition | undefined,
  ) {
    this.real = realOf(dtype) as Real;
    this.onGpu = device.capabilities.schedule === 'gpu';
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
      const buffers = (): Parameters<Recurrence['run']>[1] => buffersOf({ state, sums, monitor });
      if (this.onGpu && !this.partition) {
        return this.pass(outs, inputs, formulas, sums, (job, partials, tiles, count) =>
          step.runOnTiles(job, { ...buffers(), sums: partials }, tiles, count),
        );
      }
      this.update(outs, inputs, formulas, sums);
      this.run((job) => step.run(job, buffers()));
    };
    return { ...(windows as Record<Name, Window>), reduce };
  }

  /** One pass, which stores the first formulas in `outs`, and sums any others into `sums`. */
  update(outs: readonly Place[], inputs: readonly (Place | number)[], formulas: Formulas, sums?: DenseArray): void {
    this.pass(outs, inputs, formulas, sums);
    if (sums) this.combine(sums);
  }

  /** As `update`, for the pass that changes the iterate. First, it saves the iterate if that is about to get worse. */
  advance(
    { d, best }: Record<'d' | 'best', DenseArray>,
    outs: readonly Place[],
    inputs: readonly Place[],
    formulas: Formulas,
  ): void {
    if (!this.isLatencyBound(d.shape[0])) {
      this.run((job) => saveBest(job, bufferOf(this.monitor), bufferOf(d), bufferOf(best)));
      return this.update(outs, inputs, formulas);
    }
    const worsens = windowOf(recordOf(this.monitor), SLOT.worsens);
    this.update([best, ...outs], [worsens, d, best, ...inputs], (worsens, d, best, ...terms) => [
      where(worsens.ne(0), d, best),
      ...formulas(...terms),
    ]);
  }

  /** Whether a pass over vectors this long takes about as long as a launch with nothing to do. */
  isLatencyBound(length: number): boolean {
    return this.onGpu && length <= LONGEST_LATENCY_BOUND;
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

  run(body: (job: Job) => void): void {
    withResults(() => void perform(this.operation, this.device, body));
  }

  read(array: DenseArray): Promise<ArrayLike<number>> {
    return fetchFrom(this.operation, this.device, (job) => job.read(bufferOf(array)));
  }

  /**
   * Stores a formula in `out`, and gives its norm. With no `out`, nothing is stored. It is from sums at three scales, of
   * which one neither overflows nor underflows (after Blue, 1978).
   */
  async norm(inputs: readonly Place[], formula: (...terms: Term[]) => Term = (v) => v, out?: Place): Promise<number> {
    const scale = RESCALE[this.real];
    const squares = (this.squares ??= this.zeros([MOST_SUMS], this.real));
    const formulas: Formulas = (...terms) => {
      const v = formula(...terms);
      return [...(out ? [v] : []), square(v), square(v.mul(scale)), square(v.mul(1 / scale))];
    };
    this.update(out ? [out] : [], inputs, formulas, squares);
    const [plain, raised, lowered] = Array.from(await this.read(squares));
    if (plain < 1 / scale) return Math.sqrt(raised) / scale;
    return plain < Infinity ? Math.sqrt(plain) : Math.sqrt(lowered) * scale;
  }

  [Symbol.dispose](): void {
    for (const made of this.owned.splice(0)) made[Symbol.dispose]();
  }

  private pass(
    outs: readonly Place[],
    inputs: readonly (Place | number)[],
    formulas: Formulas,
    sums?: DenseArray,
    finish?: Fusion['finish'],
  ): void {
    const operands = inputs.map((input) => (typeof input === 'number' ? input : recordOf(input)));
    const places = { outs: outs.map(recordOf), sums: sums && recordOf(sums), finish };
    withResults(() => fuse(this.operation, operands, formulas, places));
  }
}
