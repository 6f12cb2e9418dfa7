// Symmetric tridiagonal matrices, whose eigenvalues bisection finds to their last digits however they are graded.
import assert from 'node:assert/strict';
import { realPart } from '../../src/core/scalar.js';
import { type AnyArray, type DenseArray, type Device, type DType, type Scalar, sparse } from '../../src/index.js';

export const listOf = (length: number, entry: (i: number) => number) => Array.from({ length }, (_, i) => entry(i));

export interface Chain {
  readonly diagonal: readonly number[];
  readonly couplings: readonly number[];
  readonly masses?: readonly number[];
}

/** tridiag(−1, 2, −1), with some diagonal entries replaced. */
export function chain(n: number, replaced: Record<number, number> = {}): Chain {
  return { diagonal: listOf(n, (i) => replaced[i] ?? 2), couplings: listOf(n - 1, () => -1) };
}

/** S·A·S. */
export function rescaled({ diagonal, couplings }: Chain, scales: readonly number[]): Chain {
  return {
    diagonal: diagonal.map((entry, i) => entry * scales[i] ** 2),
    couplings: couplings.map((entry, i) => entry * scales[i] * scales[i + 1]),
  };
}

export function matrixOf({ diagonal, couplings }: Chain, dtype: DType = 'f64', device?: Device) {
  return sparse.diags([couplings, diagonal, couplings], [-1, 0, 1], [diagonal.length, diagonal.length], {
    dtype,
    device,
  });
}

/** Eigenvalues `first` to `first + count − 1`, from the signs of the pivots of A − λ·M. */
export function eigenvaluesOf({ diagonal, couplings, masses }: Chain, first: number, count: number) {
  const countBelow = (shift: number) => {
    let pivot = 1;
    return diagonal.filter((entry, i) => {
      const coupling = couplings[i - 1] ?? 0;
      pivot = entry - shift * (masses?.[i] ?? 1) - coupling * (coupling / pivot) || Number.MIN_VALUE;
      return pivot < 0;
    }).length;
  };
  const valueAt = (place: number) => Math.sign(place) * 2 ** (Math.abs(place) - 400);
  return listOf(count, (j) => {
    let [low, high] = [-800, 800];
    for (let step = 0; step < 60; step++) {
      const middle = (low + high) / 2;
      if (countBelow(valueAt(middle)) > first + j) high = middle;
      else low = middle;
    }
    return valueAt(high);
  });
}

/** A matrix that is known only by its products. */
export function operatorOf(A: AnyArray) {
  return {
    shape: A.shape,
    dtype: A.dtype,
    device: A.device,
    apply: (x: DenseArray, { out }: { out: DenseArray }) => void A.matmul(x, { out }),
    applyAdjoint: (x: DenseArray, { out }: { out: DenseArray }) => void A.H.matmul(x, { out }),
  };
}

type Result = { converged: boolean } & ({ values: DenseArray } | { s: DenseArray });

export async function realValuesOf(result: Result) {
  const values = await ('values' in result ? result.values : result.s).read();
  return (values.toArray() as Scalar[]).map(realPart);
}

/** The search converged, and each value is right to `rtol` of itself, plus `atol`. */
export async function assertFinds(search: Promise<Result>, expected: readonly number[], rtol = 1e-9, atol = 0) {
  const result = await search;
  const values = await realValuesOf(result);
  const isRight = expected.every((value, j) => Math.abs(values[j] - value) <= rtol * Math.abs(value) + atol);
  assert.ok(isRight && values.length === expected.length, `found ${values}, not ${expected}`);
  assert.ok(result.converged, `${values} are right, and did not converge`);
}
