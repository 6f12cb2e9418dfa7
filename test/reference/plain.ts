// The oracle's array: every value in a row-major list, and for a sparse array which of them are stored.
import type { DType, Scalar, Shape } from '../../src/index.js';

export interface Plain {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly values: Scalar[];
}

export interface PlainSparse extends Plain {
  readonly fill: Scalar;
  readonly stored: boolean[];
}

/** Every position of a shape, in row-major order. */
export function positions(shape: Shape): number[][] {
  let all: number[][] = [[]];
  for (const size of shape) all = all.flatMap((prefix) => Array.from({ length: size }, (_, i) => [...prefix, i]));
  return all;
}

export function indexOf(shape: Shape, position: readonly number[]) {
  return position.reduce((index, i, axis) => index * shape[axis] + i, 0);
}

/** The array whose axis k is `plain`'s axis `axes[k]`. */
export function permute<P extends Plain>(plain: P, axes: readonly number[]): P {
  const shape = axes.map((axis) => plain.shape[axis]);
  const from = positions(shape).map((at) =>
    indexOf(
      plain.shape,
      axes.map((_, axis) => at[axes.indexOf(axis)]),
    ),
  );
  const { stored } = plain as Partial<PlainSparse>;
  return {
    ...plain,
    shape,
    values: from.map((k) => plain.values[k]),
    ...(stored && { stored: from.map((k) => stored[k]) }),
  };
}
