import { type ElementType } from '../../core/dtype.js';
import { imaginaryPart, realPart, type Scalar } from '../../core/scalar.js';
import type { Primitive } from '../ir/program.js';
import { type Expr, literal, type Value, type ValueOf } from './expr.js';
import { type ValueType, valueTypeOf } from './value.js';

type Term = Value | number;

/** A complex number in a kernel: two real registers. A real operand of the same precision is taken as it is. */
export class ComplexExpr implements Value {
  constructor(
    readonly re: Expr,
    readonly im: Expr,
  ) {}

  get type(): ValueType {
    return this.re.type === 'f32' ? 'c64' : 'c128';
  }

  get lanes(): number {
    return this.re.lanes;
  }

  get parts(): readonly Expr[] {
    return [this.re, this.im];
  }

  withParts([re, im]: readonly Expr[]): this {
    return new ComplexExpr(re, im) as this;
  }

  mapParts(change: (part: Expr, k: number) => Expr): this {
    return this.withParts(this.parts.map(change));
  }

  like(value: Term): this {
    return this.withParts(partsOf(value).map((part) => this.re.like(part)));
  }

  add(other: Term): this {
    return this.mapParts((part, k) => part.add(partsOf(other)[k]));
  }

  sub(other: Term): this {
    return this.mapParts((part, k) => part.sub(partsOf(other)[k]));
  }

  mul(other: Term): this {
    if (!(other instanceof ComplexExpr)) return this.mapParts((part) => part.mul(other));
    const { re, im } = this;
    return this.withParts([re.mul(other.re).sub(im.mul(other.im)), re.mul(other.im).add(im.mul(other.re))]);
  }

  mulAdd(factor: Term, addend: Term): this {
    const [sumRe, sumIm] = partsOf(addend);
    const { re, im } = this;
    if (!(factor instanceof ComplexExpr)) return this.withParts([re.mulAdd(factor, sumRe), im.mulAdd(factor, sumIm)]);
    return this.withParts([
      re.mulAdd(factor.re, im.neg().mulAdd(factor.im, sumRe)),
      re.mulAdd(factor.im, im.mulAdd(factor.re, sumIm)),
    ]);
  }

  /** Smith's method: dividing through by the divisor's larger part keeps |divisor|² from overflowing. */
  div(other: Term): this {
    if (!(other instanceof ComplexExpr)) return this.mapParts((part) => part.div(other));
    const realIsLarger = other.re.abs().ge(other.im.abs());
    const [large, small] = [realIsLarger.select(other.re, other.im), realIsLarger.select(other.im, other.re)];
    const [first, second] = [realIsLarger.select(this.re, this.im), realIsLarger.select(this.im, this.re)];
    const ratio = small.div(large);
    const scale = large.add(small.mul(ratio));
    const im = second.sub(first.mul(ratio)).div(scale);
    const quotient = this.withParts([first.add(second.mul(ratio)).div(scale), realIsLarger.select(im, im.neg())]);
    return other.eq(0).select(this.div(0), quotient);
  }

  neg(): this {
    return this.mapParts((part) => part.neg());
  }

  conj(): this {
    return this.withParts([this.re, this.im.neg()]);
  }

  eq(other: Term): Expr {
    const [re, im] = partsOf(other);
    return this.re.eq(re).and(this.im.eq(im));
  }

  ne(other: Term): Expr {
    return this.eq(other).not();
  }

  abs2(): Expr {
    return this.re.abs2().add(this.im.abs2());
  }

  isNaN(): Expr {
    return this.re.isNaN().or(this.im.isNaN());
  }
}

function partsOf(term: Term): readonly Term[] {
  return term instanceof ComplexExpr ? term.parts : [term, 0];
}

/** The type of each part of an element. */
export function partTypeOf(type: ElementType): Primitive {
  const computed = valueTypeOf(type);
  return computed === 'c64' ? 'f32' : computed === 'c128' ? 'f64' : computed;
}

/** A value of `type` from its parts: the second is asked for only if the type is complex. */
export function assemble<T extends ElementType>(type: T, part: (k: number) => Expr): ValueOf<T> {
  return (type === 'c64' || type === 'c128' ? new ComplexExpr(part(0), part(1)) : part(0)) as ValueOf<T>;
}

/** A constant, in the type that elements of `type` are computed in. */
export function constant<T extends ElementType>(type: T, value: Scalar): ValueOf<T> {
  return assemble(type, (k) => literal(partTypeOf(type), k === 0 ? realPart(value) : imaginaryPart(value)));
}

/** `value` in the type that elements of `type` are computed in. Complex to real drops the imaginary part. */
export function cast<T extends ElementType>(value: Value, type: T): ValueOf<T> {
  if (type === 'bool') return value.ne(0) as ValueOf<T>;
  const re = value.parts[0].to(partTypeOf(type));
  return assemble(type, (k) => (k === 0 ? re : (value.parts[1]?.to(re.type) ?? re.like(0))));
}
