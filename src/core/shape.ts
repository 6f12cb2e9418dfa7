import { LimitError, ShapeError } from './errors.js';
import { MAX_AXIS, MAX_RANK } from './limits.js';
import { show } from './show.js';

export type Shape = readonly number[];

/** A private copy of a caller's shape. */
export function checkShape(operation: string, shape: unknown): Shape {
  if (!Array.isArray(shape) || !Array.from(shape).every((size) => Number.isInteger(size) && size >= 0)) {
    throw new ShapeError(`${operation}: a shape is a list of whole numbers, 0 or more, not ${show(shape)}.`);
  }
  if (shape.length > MAX_RANK || shape.some((size) => size > MAX_AXIS)) {
    throw new LimitError(
      `${operation}: shape ${show(shape)} is too large: an array has at most ${MAX_RANK} axes, each under 2³¹ long.`,
    );
  }
  return shape.map(Math.abs);
}

/** The number of positions. It is exact up to 2⁵³. */
export function sizeOf(shape: Shape): number {
  let size = 1;
  for (const length of shape) {
    // The product so far may be infinite.
    if (length === 0) return 0;
    size *= length;
  }
  return size;
}

export function sameList<T>(a: readonly T[], b: readonly T[]): boolean {
  if (a.length !== b.length) return false;
  for (let k = 0; k < a.length; k++) if (a[k] !== b[k]) return false;
  return true;
}

/** 0, 1, … count − 1. */
export function sequence(count: number): number[] {
  const items = new Array<number>(Math.max(Math.ceil(count), 0));
  for (let k = 0; k < count; k++) items[k] = k;
  return items;
}

/** An axis from 0; a negative one counts from the end. */
export function checkAxis(operation: string, axis: unknown, rank: number): number {
  if (typeof axis === 'number' && Number.isInteger(axis) && axis >= -rank && axis < rank) return (axis + rank) % rank;
  throw new ShapeError(`${operation}: axis ${show(axis)} does not exist in an array of ${rank} axes.`);
}

/** Each axis exactly once, in any order. */
export function checkPermutation(operation: string, axes: unknown, rank: number): number[] {
  const checked = Array.isArray(axes) ? Array.from(axes, (axis) => checkAxis(operation, axis, rank)) : [];
  if (Array.isArray(axes) && checked.length === rank && new Set(checked).size === rank) return checked;
  throw new ShapeError(`${operation}: ${show(axes)} must name each of the ${rank} axes once.`);
}

/** The step between neighbours along each axis, when axes are stored in `order`, outermost first. */
export function stridesOf(shape: Shape, order: readonly number[] = sequence(shape.length)): number[] {
  const strides = shape.map(() => 0);
  let step = 1;
  for (let level = order.length - 1; level >= 0; level--) {
    strides[order[level]] = step;
    step *= shape[order[level]];
  }
  return strides;
}

/** The shape that all of `shapes` stretch to, by NumPy's rule. */
export function broadcastShapes(operation: string, shapes: readonly Shape[]): Shape {
  const rank = Math.max(0, ...shapes.map((shape) => shape.length));
  return sequence(rank).map((axis) => {
    const sizes = new Set(shapes.map((shape) => shape[axis - rank + shape.length] ?? 1).filter((size) => size !== 1));
    if (sizes.size <= 1) return [...sizes][0] ?? 1;
    const list = shapes.map((shape) => show(shape)).join(' and ');
    throw new ShapeError(`${operation}: shapes ${list} do not broadcast: sizes ${[...sizes].join(' and ')} differ.`);
  });
}
