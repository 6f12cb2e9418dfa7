// Small linear systems, and the dtypes in which each device solves them.
import assert from 'node:assert/strict';
import { epsilonOf } from '../../src/core/dtype.js';
import type { AnyArray, DType } from '../../src/index.js';
import { added, adjoint, denseOf, diagonalOf, type Grid, gridOf, randomGrid } from '../linalg/plain-matrices.js';
import type { Target } from './devices.js';
import { runsInFull } from './effort.js';

/** A solver is dozens of kernels, so the slower devices share the dtypes out. */
export function solverTypes({ name }: Target): DType[] {
  const all: DType[] = ['f64', 'c128', 'f32', 'c64'];
  const shares: Record<string, DType[]> = {
    js: all,
    native: all,
    cuda: all,
    simulator: ['f64'],
    portable: ['c64'],
    wasm: ['c128'],
  };
  return shares[name] ?? ['f32'];
}

/** Whether to run the cases that exercise a solver's logic, which is the same on every device, and not new kernels. */
export const isThorough = (target: Target) => runsInFull(target) || target.name === 'cuda';

export const slack = (dtype: DType) => 2000 * epsilonOf(dtype);

/** Sparse, with a diagonal that dominates: of one sign if `definite`, and otherwise of both. */
export function systemOf(kind: 'definite' | 'indefinite' | 'general', n: number, dtype: DType, seed = 1): Grid {
  const B = randomGrid(n, n, dtype, seed, 3 / n);
  const diagonal = B.map((_, i) => (kind === 'indefinite' && i % 3 === 0 ? -1 : 1) * (2.5 + (i % 7) / 2));
  return added(kind === 'general' ? added(B, B) : added(B, adjoint(B)), diagonalOf(diagonal));
}

export function vectorOf(column: Grid, dtype: DType, { device }: Pick<Target, 'device'>) {
  return denseOf(column, dtype, device).reshape([column.length]);
}

export async function gridOn(array: AnyArray) {
  return gridOf(await array.read());
}

export function assertRelative(actual: number, expected: number, tolerance: number, what = 'value') {
  assert.ok(Math.abs(actual - expected) <= tolerance * Math.abs(expected), `${what} is ${actual}, not ${expected}`);
}
