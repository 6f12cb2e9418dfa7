/**
 * Vectors that a method assigns to one statement at a time, as a textbook does. Assignments wait until a product or an
 * inner product needs them, and are then made together, in one pass on the device.
 */
import type { Dense } from '../../arrays/array.js';
import type { Value } from '../../compiler/language.js';
import { HISTORY, saveBest, SLOT } from '../../kernels/krylov/monitor.js';
import type { Recurrence, Recurrences } from '../../kernels/krylov/recurrence.js';
import { type Term, where } from '../../kernels/map/term.js';
import { type Fusion, type Window, windowOf } from '../elementwise/dense.js';
import { abs2, buffersOf, inverseOrZero, realProduct, type Workspace } from './workspace.js';

/** A formula of vectors and of scalars on the device. It stands for its value at the statement that uses it. */
export class Quantity {
  constructor(
    readonly operands: readonly Quantity[],
    readonly build: (...terms: Term[]) => Term,
  ) {}

  add(other: Quantity): Quantity {
    return new Quantity([this, other], (a, b) => a.add(b));
  }

  sub(other: Quantity): Quantity {
    return new Quantity([this, other], (a, b) => a.sub(b));
  }

  mul(other: Quantity): Quantity {
    return new Quantity([this, other], (a, b) => a.mul(b));
  }

  div(other: Quantity): Quantity {
    return new Quantity([this, other], (a, b) => a.div(b));
  }
}

/** The terms of ‖v‖², of uᴴ·v, and of uᴴ·v where it is known to be real. */
export const square = (v: Quantity): Quantity => new Quantity([v], abs2);
export const inner = (u: Quantity, v: Quantity): Quantity => new Quantity([u, v], (u, v) => u.conj().mul(v));
export const realInner = (u: Quantity, v: Quantity): Quantity => new Quantity([u, v], realProduct);

/** 1 / norm, or 0 for the norm of a vector of zeros. A pass computes it once, where it would divide each element. */
export const inverse = (norm: Quantity): Quantity => new Quantity([norm], inverseOrZero);

const either = (flag: Quantity, then: Quantity, otherwise: Quantity): Quantity =>
  new Quantity([flag, then, otherwise], (flag, then, otherwise) => where(flag.ne(0), then, otherwise));

/** A quantity that has a place in memory. */
export class StoredVector extends Quantity {
  constructor(
    readonly array: Window,
    private readonly pending: Map<StoredVector, Quantity>,
  ) {
    super([], (term) => term);
  }

  set(value: Quantity): void {
    if (value !== this) this.pending.set(this, asStored(value, this.pending));
  }
}

/** A quantity in terms of what memory holds, which is behind by the pending assignments. */
function asStored(value: Quantity, pending: ReadonlyMap<StoredVector, Quantity>): Quantity {
  if (value instanceof StoredVector) return pending.get(value) ?? value;
  const operands = value.operands.map((operand) => asStored(operand, pending));
  return new Quantity(operands, value.build);
}

/** A method's named scalars. `reduce` sums each of its terms over the whole vector, and gives the sums to `step`. */
export type Scalars<Name extends string> = Readonly<Record<Name, Quantity>> & {
  reduce(step: Recurrence, ...terms: Quantity[]): void;
};

/** The correction that a cycle builds up. Steps that are taken after the method has stopped change nothing. */
export interface Correction {
  clear(): void;
  advance(step: Quantity): void;
  result(outcome: { readonly lastIsBest: boolean }): Dense;
}

/** The most inner products in one pass. */
const MOST_SUMS = 3;

/** Vectors up to this long stay in a GPU's cache, where reading and writing one more costs less than a launch. */
const LONGEST_LATENCY_BOUND = 2 ** 18;

export class Vectors {
  /** The buffer of a `Monitor`. */
  readonly monitor: Dense;
  private readonly pending = new Map<StoredVector, Quantity>();
  private readonly onGpu: boolean;

  constructor(readonly space: Workspace) {
    this.monitor = space.zeros([SLOT.history + HISTORY], space.real);
    this.onGpu = space.device.capabilities.schedule === 'gpu';
  }

  of(array: Window): StoredVector {
    return new StoredVector(array, this.pending);
  }

  make(count: number, length: number): StoredVector[] {
    return this.space.vectors(count, length).map((array) => this.of(array));
  }

  /** Assigns values that are all computed before any target changes. */
  setTogether(targets: readonly StoredVector[], values: readonly Quantity[]): void {
    values.map((value) => asStored(value, this.pending)).forEach((value, k) => this.pending.set(targets[k], value));
  }

  clear(...vectors: StoredVector[]): void {
    this.flush();
    this.space.clear(...vectors.map(({ array }) => array));
  }

  scalars<Name extends string>({ kind, names }: Recurrences<Name, Value>): Scalars<Name> {
    const { space, monitor } = this;
    const type = kind === 'real' ? space.real : space.dtype;
    const [state, sums] = [names.length, MOST_SUMS].map((length) => space.zeros([length], type));
    const named = Object.fromEntries(names.map((name, k) => [name, this.of(windowOf(state, k)) as Quantity]));
    const reduce: Scalars<never>['reduce'] = (step, ...terms) => {
      const buffers = (): Parameters<Recurrence['run']>[1] => buffersOf({ state, sums, monitor });
      if (this.onGpu && !space.partition) {
        return this.flush(terms, sums, (job, partials, tiles, count) =>
          step.runOnTiles(job, { ...buffers(), sums: partials }, tiles, count),
        );
      }
      this.flush(terms, sums);
      space.run((job) => step.run(job, buffers()));
    };
    return { ...(named as Record<Name, Quantity>), reduce };
  }

  /** For a method whose residual can rise, `keepsBest` saves the correction whenever that is about to get worse. */
  correction(length: number, { keepsBest }: { keepsBest: boolean }): Correction {
    const { space, monitor } = this;
    const [d, best = d] = this.make(keepsBest ? 2 : 1, length);
    const [live, worsens] = [SLOT.live, SLOT.worsens].map((slot) => this.of(windowOf(monitor, slot)));
    const save = (): void => {
      if (this.isLatencyBound(length)) best.set(either(worsens, d, best));
      else space.run((job) => saveBest(job, monitor.data.value, d.array.data.value, best.array.data.value));
    };
    return {
      clear: () => this.clear(d),
      advance(step) {
        if (keepsBest) save();
        d.set(either(live, d.add(step), d));
      },
      result: ({ lastIsBest }) => (lastIsBest ? d : best).array,
    };
  }

  /** Whether a pass over vectors this long takes about as long as a launch with nothing to do. */
  isLatencyBound(length: number): boolean {
    return this.onGpu && length <= LONGEST_LATENCY_BOUND;
  }

  /** Makes the pending assignments, and in the same pass sums `terms` into `sums`. */
  flush(terms: readonly Quantity[] = [], sums?: Dense, finish?: Fusion['finish']): void {
    const { pending } = this;
    const outs = [...pending.keys()].map(({ array }) => array);
    const values = [...pending.values(), ...terms.map((term) => asStored(term, pending))];
    pending.clear();
    if (values.length === 0) return;
    const leavesOf = (value: Quantity): StoredVector[] =>
      value instanceof StoredVector ? [value] : value.operands.flatMap(leavesOf);
    const leaves = [...new Set(values.flatMap(leavesOf))];
    const formulas = (...operands: Term[]): Term[] => {
      const known = new Map<Quantity, Term>(leaves.map((leaf, k) => [leaf, operands[k]]));
      const termOf = (value: Quantity): Term => {
        if (!known.has(value)) known.set(value, value.build(...value.operands.map(termOf)));
        return known.get(value) as Term;
      };
      return values.map(termOf);
    };
    const inputs = leaves.map(({ array }) => array);
    this.space.update(outs, inputs, formulas, sums, finish);
  }
}
