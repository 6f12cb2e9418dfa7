/**
 * How a kernel steps through several arrays at once. Positions are numbered row-major over one shape, and each
 * operand finds its element by strides of its own, which is all that broadcasting and transposition come to.
 */
import {
  input,
  int,
  type Kernel,
  list,
  type Memory,
  output,
  type Param,
  scalar,
  struct,
  type Value,
  view,
} from '../../compiler/language.js';
import { bytesOf, type ElementType } from '../../core/dtype.js';
import { Trie } from '../../core/memo.js';
import type { Scalar } from '../../core/scalar.js';
import type { Shape } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Formula, TypedScalar } from './formula.js';
import { type Bound, type Manner, type Pace, type Route, Walker } from './walker.js';

/** Position (i, j, …) has the index offset + i·strides[0] + j·strides[1] + …. */
export interface WalkOperand {
  /** With no buffer, the operand's value is the index itself. */
  readonly buffer?: DeviceBuffer;
  readonly strides: readonly number[];
  readonly offset?: number;
  /** If given, the element is buffer[through[index]]. */
  readonly through?: Indices;
  /** If given, the value wherever `through` is negative. */
  readonly missing?: Scalar;
}

/** What formulas are evaluated over. */
export interface Domain {
  readonly shape: Shape;
  readonly operands: readonly WalkOperand[];
  readonly scalars: readonly TypedScalar[];
}

export interface WalkArguments {
  readonly buffers: readonly DeviceBuffer[];
  readonly shape: Shape;
  readonly operands: readonly { strides: readonly number[]; offset: number; missing: Scalar }[];
  readonly scalars: readonly TypedScalar[];
}

export type WalkParam = Param<Walker, WalkArguments>;

/** An operand's route, and the numbers that a launch passes for it. It holds no buffer, so a kernel may keep it. */
interface Placed extends Route {
  pace: Pace;
  strides: readonly number[];
  readonly offset: number;
  readonly missing: Scalar;
}

function placed(buffers: DeviceBuffer[], { buffer, through, strides, offset = 0, missing }: WalkOperand): Placed {
  return {
    buffer: placeAmong(buffers, buffer),
    through: placeAmong(buffers, through),
    pace: 'any',
    guarded: missing !== undefined,
    strides,
    offset,
    missing: missing ?? 0,
  };
}

/** The parameter for the values of a formula's scalars. */
export function scalarsParam(scalars: readonly TypedScalar[]): Param<Value[], readonly TypedScalar[]> {
  return list(scalars.map(({ dtype }) => view(struct({ value: scalar(dtype) }), ({ value }): Value => value)));
}

/** A domain, prepared for a launch. `targets` are written, and follow the operands in every list. */
export class Walk {
  readonly args: WalkArguments;
  private readonly routes: Placed[];
  private readonly written: number;

  constructor(
    private readonly domain: Domain,
    targets: readonly WalkOperand[] = [],
  ) {
    const buffers: DeviceBuffer[] = [];
    for (const target of targets) placeAmong(buffers, target.buffer);
    this.written = buffers.length;
    const { operands } = domain;
    const routes = (this.routes = new Array<Placed>(operands.length + targets.length));
    for (let k = 0; k < routes.length; k++)
      routes[k] = placed(buffers, k < operands.length ? operands[k] : targets[k - operands.length]);
    const shape = collapse(domain.shape, routes);
    for (const route of routes) route.pace = paceOf(route.strides);
    this.args = { buffers, shape, operands: routes, scalars: domain.scalars };
  }

  /** Goes on from `start` by all that a kernel's code depends on: walks that end at one place can share a kernel. */
  placeFrom<T>(start: Trie<T>): Trie<T> {
    const { routes, args } = this;
    let place = start.at(args.shape.length).at(this.written).at(routes.length);
    for (const { buffer, through, pace, guarded } of routes) {
      place = place.at(buffer).at(pace);
      // No other key is a bool, so a walk without these two cannot be taken for one with them.
      if (through >= 0 || guarded) place = place.at(guarded).at(through);
    }
    for (const { type } of args.buffers) place = place.at(type);
    for (const { dtype } of args.scalars) place = place.at(dtype);
    return place;
  }

  /** The bytes of the widest element. */
  get widest(): number {
    return this.args.buffers.reduce((most, buffer) => Math.max(most, bytesOf(buffer.type)), 4);
  }

  /** Whether `lanes` positions from any multiple of `lanes` lie along the last axis, at an aligned address. */
  alignsTo(lanes: number): boolean {
    const { shape, operands } = this.args;
    if (shape.length > 1 && shape[shape.length - 1] % lanes !== 0) return false;
    return operands.every(
      ({ strides, offset }, k) =>
        this.routes[k].pace !== 'unit' || [offset, ...strides.slice(0, -1)].every((step) => step % lanes === 0),
    );
  }

  /** Whether some target's buffer is an operand's too. */
  get updates(): boolean {
    return this.domain.operands.some((_, k) => this.routes[k].buffer >= 0 && this.routes[k].buffer < this.written);
  }

  /** The kernel parameter that `args` is for. */
  param(formulas: readonly Formula[], manner: Manner = {}): WalkParam {
    const { routes, written } = this;
    const types = this.args.buffers.map((buffer) => buffer.type);
    const perAxis = list(this.args.shape.map(() => int));
    const missing = (route: Route): ElementType => (route.guarded ? types[route.buffer] : 'i32');
    const fields = struct({
      buffers: list(
        types.map((type, k) => (k < written ? output(type) : input(type)) as Param as Param<Memory<Value>>),
      ),
      shape: perAxis,
      operands: list(routes.map((route) => struct({ strides: perAxis, offset: int, missing: scalar(missing(route)) }))),
      scalars: scalarsParam(this.domain.scalars),
    });
    return view(fields, walkerFor(routes, formulas, manner)) as WalkParam;
  }
}

/** A buffer's place in a launch's list, which it joins if it is new. Of two views, the longer stands for both. */
function placeAmong(buffers: DeviceBuffer[], buffer: DeviceBuffer | undefined): number {
  if (!buffer) return -1;
  for (let k = 0; k < buffers.length; k++) {
    if (buffers[k].allocation !== buffer.allocation || buffers[k].type !== buffer.type) continue;
    if (buffer.length > buffers[k].length) buffers[k] = buffer;
    return k;
  }
  return buffers.push(buffer) - 1;
}

/** Made apart from the walk, so that a kernel holds on to none of its buffers. */
function walkerFor(routes: readonly Route[], formulas: readonly Formula[], manner: Manner): (bound: Bound) => Walker {
  return (bound) => new Walker(bound, routes, formulas, manner);
}

/**
 * Drops axes of length 1, and joins neighbours that every operand steps through as one. At least one axis is left. It
 * gives the operands their new strides, and returns the shape.
 */
function collapse(sizes: Shape, operands: readonly Placed[]): Shape {
  if (sizes.length === 1 && sizes[0] !== 1) return sizes;
  const shape: number[] = [];
  const strides = operands.map((): number[] => []);
  sizes.forEach((size, axis) => {
    if (size === 1) return;
    const joins = shape.length > 0 && operands.every((one, k) => strides[k].at(-1) === one.strides[axis] * size);
    const place = shape.length - Number(joins);
    shape[place] = joins ? shape[place] * size : size;
    operands.forEach((one, k) => (strides[k][place] = one.strides[axis]));
  });
  operands.forEach((one, k) => (one.strides = shape.length > 0 ? strides[k] : [1]));
  return shape.length > 0 ? shape : [1];
}

function paceOf(strides: readonly number[]): Pace {
  const last = strides[strides.length - 1];
  if (last !== 0) return last === 1 ? 'unit' : 'any';
  return strides.every((stride) => stride === 0) ? 'fixed' : 'none';
}

const kernels = new Trie<Kernel>();

/**
 * The kernel for a walk and its formulas, made on first use. `variant` names it, and lists all else that its code depends on.
 * It is kept for good, so its body must not close over the walk or any buffer.
 */
export function kernelFor<K extends Kernel>(
  variant: readonly unknown[],
  walk: Walk,
  formulas: readonly Formula[],
  make: () => K,
): K {
  let place = kernels;
  for (const key of variant) place = place.at(key);
  place = walk.placeFrom(place);
  for (const formula of formulas) place = place.at(formula);
  return (place.value ??= make()) as K;
}
