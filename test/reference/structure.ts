// Rearranging plain arrays, one element at a time.
import type { DType, Scalar, Shape, Slice } from '../../src/index.js';
import { indexOf, type Plain, positions } from './plain.js';

export function at({ shape, values }: Plain, position: readonly number[]) {
  return values[indexOf(shape, position)];
}

export function tabulate(dtype: DType, shape: Shape, valueAt: (position: number[]) => Scalar): Plain {
  return { dtype, shape, values: positions(shape).map((position) => valueAt(position)) };
}

/** The indices that a slice picks. Going backwards is going forwards through the reversed list. */
export function sliceIndices(slice: Slice, size: number): number[] {
  const all = Array.from({ length: size }, (_, index) => index);
  if (typeof slice === 'number') return [all.at(slice)!];
  const step = slice?.[2] ?? 1;
  const [start, stop] = [slice?.[0], slice?.[1]].map((bound) =>
    typeof bound !== 'number' ? undefined : step > 0 ? bound : -1 - bound,
  );
  return (step > 0 ? all : all.reverse()).slice(start, stop).filter((_, k) => k % step === 0);
}
