// Operands of either kind, in any layout, for property tests.
import fc from 'fast-check';
import type { AnyArray, DType, LevelFormat, Shape } from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import type { PlainSparse } from '../reference/plain.js';
import { denseOn, sparseOn } from './arrays.js';
import { formats, sparsePlains } from './generate.js';

export interface Sample {
  readonly kind: 'dense' | 'sparse';
  readonly plain: PlainSparse;
  readonly format: LevelFormat;
}

/** Matrices are often in compressed rows or columns, which have code of their own. */
export function samples(
  kind: Sample['kind'],
  dtype: DType,
  shape: Shape,
  options = { special: true, anyFill: true },
): fc.Arbitrary<Sample> {
  const levels = ['dense', 'compressed'] as const;
  const common = fc.constantFrom<LevelFormat>({ levels, order: [0, 1] }, { levels, order: [1, 0] });
  const format = shape.length === 2 ? fc.oneof(common, formats(2)) : formats(shape.length);
  return fc.record({ kind: fc.constant(kind), plain: sparsePlains(dtype, shape, options), format });
}

export function arrayOn(device: Backend, { kind, plain, format }: Sample): AnyArray {
  return kind === 'dense' ? denseOn(device, plain, [...format.order]) : sparseOn(device, plain, format);
}

/** A shape that broadcasts to `shape`: as often as not, that shape itself. */
export function narrowed(shape: Shape): fc.Arbitrary<Shape> {
  const axes = fc.tuple(...shape.map((length) => fc.constantFrom(length, 1)));
  const some = fc.tuple(axes, fc.nat(shape.length)).map(([lengths, dropped]) => lengths.slice(dropped));
  return fc.oneof(fc.constant(shape), some);
}
