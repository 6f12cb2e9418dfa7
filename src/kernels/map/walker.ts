/** The code that reads and writes a walk's operands. */
import { choose, constant, type Expr, type Memory, pack, splat, unpack, type Value } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import { emit, type Formula, partsIn } from './formula.js';

/** A step along the last axis moves an operand by one element, by none, or by any number; a `fixed` one never moves. */
export type Pace = 'unit' | 'none' | 'any' | 'fixed';

/** As much of an operand as a kernel's code depends on. Buffers go by their place in the launch's list, or −1. */
export interface Route {
  readonly buffer: number;
  readonly through: number;
  readonly pace: Pace;
  readonly guarded: boolean;
}

export interface Bound {
  readonly buffers: readonly Memory<Value>[];
  readonly shape: readonly Expr[];
  readonly operands: readonly { strides: readonly Expr[]; offset: Expr; missing: Value }[];
  readonly scalars: readonly Value[];
}

export interface Manner {
  /** Whether each vector starts at a multiple of its length. */
  readonly aligned?: boolean;
  /** Whether results go past the caches. */
  readonly streaming?: boolean;
}

/** Each operand's index at some position, and how many positions are left along the last axis. */
export interface Cursor {
  readonly indices: readonly Expr[];
  readonly room: Expr;
}

/** A walk as a kernel sees it. What is the same at every position is computed once, at the kernel's start. */
export class Walker {
  private readonly uniform = new Map<Formula, Value>();

  constructor(
    private readonly bound: Bound,
    private readonly routes: readonly Route[],
    private readonly formulas: readonly Formula[],
    private readonly manner: Manner,
  ) {
    const { uniform } = this;
    for (const part of partsIn(formulas)) {
      const { kind, slot, args } = part;
      if (kind === 'scalar') uniform.set(part, bound.scalars[slot]);
      else if (kind === 'operand') {
        if (routes[slot].pace === 'fixed') uniform.set(part, this.load(slot, bound.operands[slot].offset, 1));
      } else if (args.every((arg) => uniform.has(arg))) uniform.set(part, emit([part], (arg) => uniform.get(arg))[0]);
    }
  }

  seek(position: Expr): Cursor {
    const { shape, operands } = this.bound;
    const coordinates = [position];
    for (let axis = shape.length - 1; axis > 0; axis--) {
      const outer = coordinates[0].div(shape[axis]);
      coordinates.splice(0, 1, outer, coordinates[0].sub(outer.mul(shape[axis])));
    }
    const last = coordinates.pop() as Expr;
    const indices = operands.map(({ strides, offset }) =>
      coordinates.reduce((index, coordinate, axis) => index.add(coordinate.mul(strides[axis])), offset),
    );
    return this.advance({ indices, room: shape[shape.length - 1] }, last);
  }

  /** The cursor some steps further along the last axis. */
  advance({ indices, room }: Cursor, steps: Expr): Cursor {
    return { indices: indices.map((index, k) => this.step(k, index, steps)), room: room.sub(steps) };
  }

  /** The formulas at `lanes` positions along the last axis. */
  evaluate({ indices }: Cursor, lanes = 1): Value[] {
    return emit(this.formulas, (part) => {
      const known = this.uniform.get(part);
      if (known) return splat(known, lanes);
      return part.kind === 'operand' ? this.load(part.slot, indices[part.slot], lanes) : undefined;
    });
  }

  /** Starts to bring in the operands that lie side by side. The cursor may be past the end. */
  prefetch({ indices }: Cursor): void {
    this.routes.forEach(({ buffer, through, pace }, k) => {
      if (pace === 'unit' && buffer >= 0) this.bound.buffers[through < 0 ? buffer : through].prefetch(indices[k]);
    });
  }

  /** Writes a value to each target. */
  store({ indices }: Cursor, values: readonly Value[]): void {
    values.forEach((value, target) => {
      const k = this.routes.length - values.length + target;
      const memory = this.bound.buffers[this.routes[k].buffer];
      if (this.routes[k].pace === 'unit')
        memory.store(indices[k], value, { ...this.access(value.lanes), streaming: this.manner.streaming });
      else unpack(value).forEach((one, lane) => memory.store(this.step(k, indices[k], constant('i32', lane)), one));
    });
  }

  private access(lanes: number): { aligned: boolean } {
    return { aligned: this.manner.aligned || lanes === 1 };
  }

  private step(k: number, index: Expr, steps: Expr): Expr {
    const { pace } = this.routes[k];
    if (pace === 'any') return index.add(steps.mul(this.bound.operands[k].strides[this.bound.shape.length - 1]));
    return pace === 'unit' ? index.add(steps) : index;
  }

  private load(k: number, index: Expr, lanes: number): Value {
    const { buffer, through, pace, guarded } = this.routes[k];
    const { buffers, operands } = this.bound;
    const read = (place: number): Value => {
      const one = (at: Expr): Value => (place < 0 ? at : buffers[place].at(at));
      if (pace === 'unit' && place >= 0) return buffers[place].vectorAt(index, lanes, this.access(lanes));
      if (pace === 'none' || pace === 'fixed') return splat(one(index), lanes);
      return pack(sequence(lanes).map((lane) => one(this.step(k, index, constant('i32', lane)))));
    };
    if (through < 0) return read(buffer);
    const fetch = (at: Expr): Value =>
      guarded ? choose(at.ge(0), () => buffers[buffer].at(at), operands[k].missing) : buffers[buffer].at(at);
    return pack(unpack(read(through) as Expr).map(fetch));
  }
}
