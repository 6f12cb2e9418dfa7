// Seeded inputs for property tests.
import fc from 'fast-check';
import { DTYPES, isComplex, realOf } from '../../src/core/dtype.js';
import { toScalar } from '../../src/core/scalar.js';
import { sizeOf } from '../../src/core/shape.js';
import type { DType, LevelFormat, LevelKind, Scalar, Shape } from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import type { Plain, PlainSparse } from '../reference/plain.js';
import { type Target, withoutLeaks } from './devices.js';
import { casesOn, compilesSlowly, type Effort } from './effort.js';

const SEED = Number(process.env.LACUNA_TEST_SEED ?? 1);

/** Checks a property on seeded cases, and that each leaks nothing. */
export async function forAll<T>(
  target: Target,
  cases: fc.Arbitrary<T>,
  check: (input: T) => Promise<unknown>,
  effort: Effort = {},
) {
  const { device } = target;
  const property = fc.asyncProperty(cases, async (input) => void (await withoutLeaks(device, () => check(input))));
  await fc.assert(property, {
    seed: SEED,
    numRuns: casesOn(target, effort),
    includeErrorInReport: true,
    endOnFailure: target.name === 'native' || compilesSlowly(target),
  });
}

/** Those of `dtypes` that the device has. */
export function dtypesOn(device: Backend, dtypes: readonly DType[] = DTYPES) {
  return dtypes.filter((dtype) => device.capabilities.f64 || realOf(dtype) !== 'f64');
}

/** Uniform numbers in [0, 1), the same for the same seed: for inputs too large to be worth shrinking. */
export function randomStream(seed: number) {
  let state = seed;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    const again = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((again ^ (again >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** Small multiples of ¼, whose sums and products are exact; with `special`, now and then NaN or an infinity. */
export function scalars(dtype: DType, { special = false } = {}): fc.Arbitrary<Scalar> {
  if (dtype === 'bool') return fc.boolean();
  if (dtype === 'i32') return fc.integer({ min: -9, max: 9 });
  const finite = fc.integer({ min: -16, max: 16 }).map((quarters) => quarters / 4);
  if (isComplex(dtype)) return fc.record({ re: finite, im: finite }).map(({ re, im }) => ({ re, im }));
  return special ? fc.oneof({ arbitrary: finite, weight: 8 }, fc.constantFrom(NaN, Infinity, -Infinity)) : finite;
}

/** Shapes of `rank` axes, now and then with an axis of length 0 or 1. */
export function shapes(rank: number, longest = 6): fc.Arbitrary<number[]> {
  const size = fc.oneof({ arbitrary: fc.integer({ min: 2, max: longest }), weight: 6 }, fc.constantFrom(0, 1, 1));
  return fc.array(size, { minLength: rank, maxLength: rank });
}

export function orders(rank: number) {
  const axes = Array.from({ length: rank }, (_, axis) => axis);
  return fc.shuffledSubarray(axes, { minLength: rank });
}

/** Any valid nesting of levels, in any axis order. */
export function formats(rank: number): fc.Arbitrary<LevelFormat> {
  const kinds = fc.array(fc.constantFrom<LevelKind>('compressed', 'dense', 'singleton'), {
    minLength: rank,
    maxLength: rank,
  });
  return fc.tuple(kinds, orders(rank)).map(([levels, order]) => ({
    levels: levels.map((kind, k) =>
      kind === 'singleton' && (levels[k - 1] ?? 'dense') === 'dense' ? 'compressed' : kind,
    ),
    order,
  }));
}

export function plains(dtype: DType, shape: Shape, options?: { special?: boolean }): fc.Arbitrary<Plain> {
  const length = sizeOf(shape);
  return fc
    .array(scalars(dtype, options), { minLength: length, maxLength: length })
    .map((values) => ({ dtype, shape, values }));
}

/** Sparse arrays from empty to full, stored zeros included. The fill is 0 unless `anyFill` is set. */
export function sparsePlains(
  dtype: DType,
  shape: Shape,
  { special = false, anyFill = false } = {},
): fc.Arbitrary<PlainSparse> {
  const zero = fc.constant(toScalar('test', 0, dtype));
  const fills = anyFill ? fc.oneof(zero, scalars(dtype, { special })) : zero;
  const densities = fc.constantFrom(0.4, 0.15, 0.7, 0, 1);
  return fc.tuple(plains(dtype, shape, { special }), fills, densities, fc.nat()).map(([plain, fill, density, seed]) => {
    const random = randomStream(seed);
    const stored = plain.values.map(() => random() < density);
    return { ...plain, fill, stored, values: plain.values.map((value, k) => (stored[k] ? value : fill)) };
  });
}
