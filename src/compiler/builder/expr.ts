import type { ElementType } from '../../core/dtype.js';
import type { Fn, IrOperand, Primitive } from '../ir/program.js';
import { recorder } from './recorder.js';
import type { ValueType } from './value.js';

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

/** The class of the values that elements of `T` load as. */
export type ValueOf<T extends ElementType> = T extends 'c64' | 'c128' ? Value : Expr;

type Term = Value | number;

const FLOATS: readonly Primitive[] = ['f32', 'f64'];
const INTEGERS: readonly Primitive[] = ['i32', 'u32'];
const NUMBERS = [...FLOATS, ...INTEGERS];
const BITS: readonly Primitive[] = ['bool', ...INTEGERS];
const ANY: readonly Primitive[] = ['bool', ...NUMBERS];

/** A real number, integer or bool in a kernel, or a short vector of them. `Fn` gives each operation's meaning. */
export class Expr implements Value {
  constructor(readonly operand: IrOperand) {}

  get type(): Primitive {
    return this.operand.type;
  }

  get lanes(): number {
    return this.operand.lanes;
  }

  get isFloat(): boolean {
    return FLOATS.includes(this.type);
  }

  get parts(): readonly Expr[] {
    return [this];
  }

  withParts(parts: readonly Expr[]): this {
    return parts[0] as this;
  }

  mapParts(change: (part: Expr, k: number) => Expr): this {
    return change(this, 0) as this;
  }

  like(value: Term): this {
    return stretch(coerce(value, this.type), this.lanes) as this;
  }

  add(other: Term): this {
    return this.type === 'bool' ? this.or(other) : this.apply('add', NUMBERS, other);
  }

  sub(other: Term): this {
    return this.apply('sub', NUMBERS, other);
  }

  mul(other: Term): this {
    return this.type === 'bool' ? this.and(other) : this.apply('mul', NUMBERS, other);
  }

  div(other: Term): this {
    return this.apply('div', NUMBERS, other);
  }

  rem(other: Term): this {
    return this.apply('rem', INTEGERS, other);
  }

  /** ⌈this / divisor⌉, for counts. */
  ceilDiv(divisor: Expr | number): this {
    return this.add(divisor).sub(1).div(divisor);
  }

  mulAdd(factor: Term, addend: Term): this {
    return this.isFloat ? this.apply('mulAdd', FLOATS, factor, addend) : this.mul(factor).add(addend);
  }

  mulHigh(other: Term): this {
    return this.apply('mulHigh', ['u32'], other);
  }

  /** The smaller, or NaN if either is. */
  min(other: Term): this {
    if (this.type === 'bool') return this.and(other);
    return this.isFloat ? this.le(other).or(this.isNaN()).select(this, other) : this.apply('min', INTEGERS, other);
  }

  /** The larger, or NaN if either is. */
  max(other: Term): this {
    if (this.type === 'bool') return this.or(other);
    return this.isFloat ? this.ge(other).or(this.isNaN()).select(this, other) : this.apply('max', INTEGERS, other);
  }

  neg(): this {
    return this.apply('neg', [...FLOATS, 'i32']);
  }

  abs(): this {
    return this.apply('abs', [...FLOATS, 'i32']);
  }

  abs2(): Expr {
    return this.mul(this);
  }

  conj(): this {
    return this;
  }

  sqrt(): this {
    return this.apply('sqrt', FLOATS);
  }

  floor(): this {
    return this.apply('floor', FLOATS);
  }

  ceil(): this {
    return this.apply('ceil', FLOATS);
  }

  trunc(): this {
    return this.apply('trunc', FLOATS);
  }

  round(): this {
    return this.apply('round', FLOATS);
  }

  /** Both sides are always evaluated: guard a load with `when` or `choose`, not with `and`. */
  and(other: Term): this {
    return this.apply('and', BITS, other);
  }

  or(other: Term): this {
    return this.apply('or', BITS, other);
  }

  xor(other: Term): this {
    return this.apply('xor', BITS, other);
  }

  not(): this {
    return this.apply('not', BITS);
  }

  shl(count: Expr | number): this {
    return this.apply('shl', INTEGERS, count instanceof Expr ? count.to(this.type) : count);
  }

  shr(count: Expr | number): this {
    return this.apply('shr', INTEGERS, count instanceof Expr ? count.to(this.type) : count);
  }

  popcount(): this {
    return this.apply('popcount', INTEGERS);
  }

  /** The number of leading zero bits: 32 for 0. */
  clz(): this {
    return this.apply('clz', INTEGERS);
  }

  eq(other: Term): Expr {
    return this.type === 'bool' ? this.xor(other).not() : compute('eq', 'bool', this.align(NUMBERS, other));
  }

  ne(other: Term): Expr {
    return this.type === 'bool' ? this.xor(other) : compute('ne', 'bool', this.align(NUMBERS, other));
  }

  lt(other: Term): Expr {
    return compute('lt', 'bool', this.align(NUMBERS, other));
  }

  le(other: Term): Expr {
    return compute('le', 'bool', this.align(NUMBERS, other));
  }

  gt(other: Term): Expr {
    return compute('lt', 'bool', this.align(NUMBERS, other).reverse());
  }

  ge(other: Term): Expr {
    return compute('le', 'bool', this.align(NUMBERS, other).reverse());
  }

  isNaN(): Expr {
    return this.ne(this);
  }

  /** this ? then : otherwise, with both evaluated. Two numbers are i32. */
  select(then: number, otherwise: number): Expr;
  select<V extends Value>(then: V, otherwise: Term): V;
  select<V extends Value>(then: number, otherwise: V): V;
  select(then: Term, otherwise: Term): Value {
    recorder().require(this.type === 'bool', `a condition is a bool, not ${this.type}`);
    const sides = [then, otherwise].filter((side) => typeof side !== 'number');
    const model = sides.find((side) => side.lanes > 1) ?? sides[0] ?? literal('i32', 0);
    const [yes, no] = [model.like(then), model.like(otherwise)];
    const lanes = Math.max(this.lanes, model.lanes);
    return yes.mapParts((part, k) =>
      compute('select', part.type, [stretch(this, lanes), stretch(part, lanes), stretch(no.parts[k], lanes)]),
    );
  }

  /** The same number in another type. A bool is 0 or 1, and anything but 0 is true. */
  to(type: Primitive): Expr {
    if (type === this.type) return this;
    if (type === 'bool') return this.ne(0);
    return this.type === 'bool' ? this.select(literal(type, 1), 0) : compute('convert', type, [this]);
  }

  /** The same 32 bits, read as another type. */
  bitcast(type: 'i32' | 'u32' | 'f32'): Expr {
    return type === this.type ? this : compute('bitcast', type, this.align([...INTEGERS, 'f32']));
  }

  highWord(): Expr {
    return compute('highWord', 'u32', this.align(['f64']));
  }

  lowWord(): Expr {
    return compute('lowWord', 'u32', this.align(['f64']));
  }

  private apply(fn: Fn, types: readonly Primitive[], ...others: Term[]): this {
    return compute(fn, this.type, this.align(types, ...others)) as this;
  }

  /** This and `others`, as operands of one type and width. */
  private align(types: readonly Primitive[] = ANY, ...others: Term[]): Expr[] {
    recorder().require(types.includes(this.type), `expected ${types.join(' or ')}, not ${this.type}`);
    const all = [this, ...others.map((other) => coerce(other, this.type))];
    const lanes = Math.max(...all.map((operand) => operand.lanes));
    return all.map((operand) => stretch(operand, lanes));
  }
}

export function literal(type: Primitive, number: number): Expr {
  const value = {
    bool: Number(number !== 0),
    i32: number | 0,
    u32: number >>> 0,
    f32: Math.fround(number),
    f64: number,
  }[type];
  if (!FLOATS.includes(type) && value !== number) throw new TypeError(`${number} is not a value of type ${type}`);
  return new Expr({ kind: 'constant', type, value, lanes: 1 });
}

export function compute(fn: Fn, type: Primitive, operands: readonly Expr[], lanes = operands[0].lanes): Expr {
  const args = operands.map((operand) => operand.operand);
  const result = recorder().register(type, lanes);
  recorder().emit({ op: 'compute', result, fn, args }, args);
  return new Expr(result);
}

export function coerce(term: Term, type: Primitive): Expr {
  if (typeof term === 'number') return literal(type, term);
  recorder().require(term.type === type, `expected ${type}, not ${term.type}; convert it first`);
  return term as Expr;
}

export function stretch(value: Expr, lanes: number): Expr {
  if (value.lanes === lanes) return value;
  recorder().require(value.lanes === 1, `expected ${lanes} lanes, not ${value.lanes}`);
  return compute('pack', value.type, Array<Expr>(lanes).fill(value), lanes);
}

/** The f64 with these two u32 halves. */
export function fromWords(high: Expr, low: Expr): Expr {
  return compute('fromWords', 'f64', [coerce(high, 'u32'), high.like(low)]);
}
