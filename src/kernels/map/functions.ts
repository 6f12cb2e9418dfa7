/** Every elementwise function: how its dtypes go, and its code. A new one needs a line here, and a public method. */
import { ComplexExpr, type Expr, type Value } from '../../compiler/language.js';
import * as circular from '../../compiler/math/circular.js';
import * as complex from '../../compiler/math/complex.js';
import { floorDiv, mod } from '../../compiler/math/division.js';
import * as exponential from '../../compiler/math/exponential.js';
import { hypot } from '../../compiler/math/float.js';
import { markInexact, markingAdd, markingMul, overflows } from '../../compiler/math/integer.js';
import { isFinite, less, lessOrEqual, maximum, minimum, same } from '../../compiler/math/order.js';

/**
 * The dtype that a function works in, from its arguments' common one.
 *
 * - `any`: that one. `signed`: likewise, but bool is refused. `number`: bool becomes i32.
 * - `quotient`: bool and i32 become the default float. `float`: likewise, but bool becomes f16, as in NumPy.
 * - `logical`: bool. `choice`: the first argument is a bool, and the others have their common dtype.
 */
export type TypeRule = 'any' | 'signed' | 'number' | 'quotient' | 'float' | 'logical' | 'choice';

export interface ElementFunction {
  readonly domain: TypeRule;
  /** The result's dtype, if it is not the one worked in. */
  readonly result?: 'bool' | 'real';
  readonly realOnly?: true;
  /** Whether the code branches: always, or on complex numbers and integers. It then takes no vectors. */
  readonly branches?: 'always' | 'unless-float';
  /** About how many plain steps it costs, where that is many. A CPU picks its tier and its threads by this. */
  readonly cost?: number;
  readonly code: (...args: never[]) => Value;
  /** If it can wrap on i32: whether it has, given its result and its arguments. */
  readonly overflows?: (result: Expr, ...args: Expr[]) => Expr;
}

type Binary = (a: Value, b: Value) => Value;

const binary = (domain: TypeRule, code: Binary): ElementFunction => ({ domain, code });
const test = (code: Binary): ElementFunction => ({ domain: 'any', result: 'bool', code });
const logical = (code: (a: Expr, b: Expr) => Expr): ElementFunction => ({ domain: 'logical', code });
const onEither =
  (ofReal: (x: Expr) => Value, ofComplex: (z: ComplexExpr) => Value) =>
  (value: Value): Value =>
    value instanceof ComplexExpr ? ofComplex(value) : ofReal(value as Expr);

function elementary(ofReal: (x: Expr) => Value, ofComplex: (z: ComplexExpr) => Value): ElementFunction {
  return { domain: 'float', branches: 'unless-float', cost: 16, code: onEither(ofReal, ofComplex) };
}

function rounding(name: 'floor' | 'ceil' | 'trunc' | 'round'): ElementFunction {
  return { domain: 'any', code: (x: Value) => x.mapParts((part) => (part.isFloat ? part[name]() : part)) };
}

function pow(x: Value, y: Value): Value {
  if (x instanceof ComplexExpr) return complex.pow(x, y as ComplexExpr);
  return (x.type === 'i32' ? exponential.integerPow : exponential.pow)(x as Expr, y as Expr);
}

const sign = onEither((x) => x.gt(0).select(1, x.lt(0).select(-1, x)), complex.sign);

export const FUNCTIONS = {
  add: { ...binary('any', (a, b) => a.add(b)), overflows: overflows.add },
  sub: { ...binary('signed', (a, b) => a.sub(b)), overflows: overflows.sub },
  mul: { ...binary('any', (a, b) => a.mul(b)), overflows: overflows.mul },
  /** For the terms of a sum of whole numbers, in i32 or in f64. What cannot be held exactly is marked. */
  wholeAdd: binary('any', (a, b) => markInexact(markingAdd(a, b) as Expr)),
  wholeMul: binary('any', (a, b) => markInexact(markingMul(a, b) as Expr)),
  /** By a real number, part by part: an infinite part then leaves the other alone. */
  scale: binary('any', (a, b) => a.mul(b.parts[0])),
  div: binary('quotient', (a, b) => a.div(b)),
  pow: { domain: 'number', branches: 'unless-float', cost: 32, code: pow, overflows: overflows.pow },
  mod: { domain: 'number', realOnly: true, branches: 'always', cost: 16, code: mod },
  floorDiv: {
    domain: 'number',
    realOnly: true,
    branches: 'always',
    cost: 16,
    code: floorDiv,
    overflows: overflows.floorDiv,
  },
  minimum: binary('any', minimum),
  maximum: binary('any', maximum),
  hypot: { domain: 'float', realOnly: true, code: hypot },
  atan2: { domain: 'float', realOnly: true, cost: 16, code: circular.atan2 },

  eq: test((a, b) => a.eq(b)),
  ne: test((a, b) => a.ne(b)),
  lt: test(less),
  le: test(lessOrEqual),
  gt: test((a, b) => less(b, a)),
  ge: test((a, b) => lessOrEqual(b, a)),
  same: test(same),
  isNaN: test((x) => x.isNaN()),
  isFinite: test(isFinite),

  and: logical((a, b) => a.and(b)),
  or: logical((a, b) => a.or(b)),
  xor: logical((a, b) => a.xor(b)),
  not: logical((a) => a.not()),
  where: { domain: 'choice', code: (mask: Expr, a: Value, b: Value) => mask.select(a, b) },

  neg: { domain: 'signed', code: (x: Value) => x.neg(), overflows: overflows.neg },
  sign: { domain: 'signed', code: sign },
  abs: {
    domain: 'any',
    result: 'real',
    code: onEither((x) => (x.type === 'bool' ? x : x.abs()), complex.abs),
    overflows: overflows.neg,
  },
  abs2: {
    domain: 'any',
    result: 'real',
    code: (x: Value) => x.abs2(),
    overflows: (square, x) => overflows.mul(square, x, x),
  },
  conj: { domain: 'any', code: (x: Value) => x.conj() },
  real: { domain: 'any', result: 'real', code: (x: Value) => x.parts[0] },
  imag: { domain: 'any', result: 'real', code: (x: Value) => x.parts[1] ?? x.like(0) },
  floor: rounding('floor'),
  ceil: rounding('ceil'),
  trunc: rounding('trunc'),
  round: rounding('round'),

  sqrt: { domain: 'float', code: onEither((x) => x.sqrt(), complex.sqrt) },
  exp: elementary(exponential.exp, complex.exp),
  expm1: elementary(exponential.expm1, complex.expm1),
  log: elementary(exponential.log, complex.log),
  log1p: elementary(exponential.log1p, complex.log1p),
  log2: elementary(exponential.log2, (z) => complex.log(z).mul(Math.LOG2E)),
  log10: elementary(exponential.log10, (z) => complex.log(z).mul(Math.LOG10E)),
  sin: elementary((x) => circular.sinCos(x)[0], complex.sin),
  cos: elementary((x) => circular.sinCos(x)[1], complex.cos),
  tan: elementary(circular.tan, complex.tan),
  asin: elementary(circular.asin, complex.asin),
  acos: elementary(circular.acos, complex.acos),
  atan: elementary(circular.atan, complex.atan),
  sinh: elementary(exponential.sinh, complex.sinh),
  cosh: elementary(exponential.cosh, complex.cosh),
  tanh: elementary(exponential.tanh, complex.tanh),
  asinh: elementary(exponential.asinh, complex.asinh),
  acosh: elementary(exponential.acosh, complex.acosh),
  atanh: elementary(exponential.atanh, complex.atanh),
} satisfies Record<string, ElementFunction>;

export type FunctionName = keyof typeof FUNCTIONS;
