import type { ElementType } from '../../core/dtype.js';
import type { Primitive } from '../ir/program.js';
import type { Expr } from './expr.js';

/** The type of a value in a kernel. */
export type ValueType = Primitive | 'c64' | 'c128';

/** The class of the values that elements of `T` load as. */
export type ValueOf<T extends ElementType> = T extends 'c64' | 'c128' ? Value : Expr;

/** What an element of `type` is computed in. */
export function valueTypeOf(type: ElementType): ValueType {
  if (type === 'f16') return 'f32';
  return type === 'u8' || type === 'i16' || type === 'u16' ? 'i32' : type;
}

/**
 * What real and complex values have in common, so that one kernel serves every dtype. Both operands have one type;
 * a number takes the other's type, and a scalar stretches to a vector. On bools `add` is or, and `mul` is and.
 */
export interface Value {
  readonly type: ValueType;
  readonly lanes: number;
  /** The real and, if there is one, the imaginary part. */
  readonly parts: readonly Expr[];
  /** A value of the same class from other parts. */
  withParts(parts: readonly Expr[]): this;
  /** Applies `change` to each part: for whatever moves values about without looking at them. */
  mapParts(change: (part: Expr, k: number) => Expr): this;
  /** A number, or a value of this type, with this value's type and lanes. */
  like(value: Value | number): this;
  add(other: Value | number): this;
  sub(other: Value | number): this;
  mul(other: Value | number): this;
  div(other: Value | number): this;
  /** this·factor + addend, fused where the target can, so its last bit may differ between targets and CPU tiers. */
  mulAdd(factor: Value | number, addend: Value | number): this;
  neg(): this;
  conj(): this;
  eq(other: Value | number): Expr;
  ne(other: Value | number): Expr;
  /** |this|², a real number. */
  abs2(): Expr;
  isNaN(): Expr;
}
