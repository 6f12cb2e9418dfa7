/** Short vectors. The CPU's printers keep them in SIMD registers; the others split them into scalars. */
import { sequence } from '../../core/shape.js';
import { compute, literal, stretch, type Value } from './expr.js';

/** A vector of these 2, 4, 8 or 16 scalars; one scalar stays as it is. */
export function pack<V extends Value>(scalars: readonly V[]): V {
  if (scalars.length === 1) return scalars[0];
  return scalars[0].mapParts((first, k) => {
    const lanes = scalars.map((scalar) => first.like(scalar.parts[k]));
    return compute('pack', first.type, lanes, lanes.length);
  });
}

/** A vector with `scalar` in every lane. */
export function splat<V extends Value>(scalar: V, lanes: number): V {
  return scalar.mapParts((part) => stretch(part, lanes));
}

export function lane<V extends Value>(vector: V, index: number): V {
  if (vector.lanes === 1) return vector;
  return vector.mapParts((part) => compute('lane', part.type, [part, literal('i32', index)], 1));
}

export function unpack<V extends Value>(vector: V): V[] {
  return sequence(vector.lanes).map((index) => lane(vector, index));
}

/** Combines a vector's lanes in the order of `reduceTree`, a half of them at a time. */
export function foldLanes<V extends Value>(vector: V, combine: (a: V, b: V) => V): V {
  if (vector.lanes === 1) return vector;
  const [lanes, half] = [unpack(vector), vector.lanes / 2];
  return foldLanes(combine(pack(lanes.slice(0, half)), pack(lanes.slice(half))), combine);
}

/** Combines values in a fixed tree, halves first, so that the result does not depend on the machine's vector width. */
export function reduceTree<V>(values: readonly V[], combine: (a: V, b: V) => V): V {
  if (values.length === 1) return values[0];
  const half = Math.ceil(values.length / 2);
  const folded = values
    .slice(0, half)
    .map((value, k) => (k + half < values.length ? combine(value, values[k + half]) : value));
  return reduceTree(folded, combine);
}
