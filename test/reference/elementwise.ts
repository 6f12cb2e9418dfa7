// Elementwise functions and statistics, one element at a time, in f64.
import { toScalar } from '../../src/core/scalar.js';
import type { Complex, DType, Scalar, Shape } from '../../src/index.js';
import { indexOf, type Plain, positions } from './plain.js';

const ORDER: DType[] = ['bool', 'i32', 'f16', 'f32', 'f64', 'c64', 'c128'];

/** NumPy's `promote_types`, in that order. */
const PROMOTED = [
  'bool i32  f16  f32  f64  c64  c128',
  'i32  i32  f64  f64  f64  c128 c128',
  'f16  f64  f16  f32  f64  c64  c128',
  'f32  f64  f32  f32  f64  c64  c128',
  'f64  f64  f64  f64  f64  c128 c128',
  'c64  c128 c64  c64  c128 c64  c128',
  'c128 c128 c128 c128 c128 c128 c128',
].map((row) => row.split(/ +/) as DType[]);

export const promoted = (a: DType, b: DType) => PROMOTED[ORDER.indexOf(a)][ORDER.indexOf(b)];
export const isWhole = (dtype: DType) => dtype === 'bool' || dtype === 'i32';
export const realType = (dtype: DType): DType => (dtype === 'c64' ? 'f32' : dtype === 'c128' ? 'f64' : dtype);

export const complexOf = (value: Scalar): Complex => (typeof value === 'object' ? value : { re: Number(value), im: 0 });
const truth = ({ re, im }: Complex) => re !== 0 || im !== 0;
const isNan = ({ re, im }: Complex) => Number.isNaN(re) || Number.isNaN(im);
const below = (a: Complex, b: Complex) => a.re < b.re || (a.re === b.re && a.im < b.im);
const equal = (a: Complex, b: Complex) => a.re === b.re && a.im === b.im;
const plus = (a: Complex, b: Complex) => ({ re: a.re + b.re, im: a.im + b.im });
const minus = (a: Complex, b: Complex) => ({ re: a.re - b.re, im: a.im - b.im });
export const times = (a: Complex, b: Complex) => ({ re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re });
const size = ({ re, im }: Complex) => (im === 0 ? Math.abs(re) : Math.hypot(re, im));

function over(a: Complex, b: Complex) {
  if (b.im === 0) return { re: a.re / b.re, im: a.im / b.re };
  return times(a, { re: b.re / size(b) ** 2, im: -b.im / size(b) ** 2 });
}

function floorMod(a: number, b: number) {
  const rest = a % b;
  return rest !== 0 && rest < 0 !== b < 0 ? rest + b : rest;
}

function floorDiv(a: number, b: number) {
  if (b === 0) return a / b;
  if (!Number.isFinite(a)) return NaN;
  return Math.abs(b) === Infinity ? (a * b < 0 ? -1 : 0) : Math.floor(a / b);
}

function integerPower(base: number, exponent: number) {
  return exponent >= 0
    ? Number(BigInt.asIntN(32, BigInt(base) ** BigInt(exponent)))
    : Math.abs(base) === 1
      ? base ** exponent
      : 0;
}

export const power = (a: number, b: number) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b);

type Binary = (a: Complex, b: Complex, dtype: DType) => Scalar;
const isComplex = (dtype: DType) => dtype !== realType(dtype);

export const BINARY = {
  add: plus,
  sub: minus,
  mul: (a, b, dtype) => (isComplex(dtype) ? times(a, b) : a.re * b.re),
  div: (a, b, dtype) => (isComplex(dtype) ? over(a, b) : a.re / b.re),
  pow: (a, b, dtype) => (dtype === 'i32' ? integerPower(a.re, b.re) : power(a.re, b.re)),
  mod: (a, b, dtype) => (dtype === 'i32' && b.re === 0 ? 0 : floorMod(a.re, b.re)),
  floorDiv: (a, b, dtype) => (dtype === 'i32' && b.re === 0 ? 0 : floorDiv(a.re, b.re)),
  minimum: (a, b) => (isNan(a) || below(a, b) ? a : b),
  maximum: (a, b) => (isNan(a) || below(b, a) ? a : b),
  eq: equal,
  ne: (a, b) => !equal(a, b),
  lt: below,
  le: (a, b) => below(a, b) || equal(a, b),
  gt: (a, b) => below(b, a),
  ge: (a, b) => below(b, a) || equal(a, b),
  and: (a, b) => truth(a) && truth(b),
  or: (a, b) => truth(a) || truth(b),
  xor: (a, b) => truth(a) !== truth(b),
} satisfies Record<string, Binary>;

export type BinaryName = keyof typeof BINARY;

/** The dtypes that a function works in and gives, or undefined if it is not one of this reference's. */
export function binaryTypes(name: BinaryName, common: DType, float: DType): [DType, DType] | undefined {
  if (['eq', 'ne', 'lt', 'le', 'gt', 'ge'].includes(name)) return [common, 'bool'];
  if (['and', 'or', 'xor'].includes(name)) return ['bool', 'bool'];
  if (name === 'div' && isWhole(common)) return [float, float];
  if (name === 'sub' && common === 'bool') return undefined;
  if (!['pow', 'mod', 'floorDiv'].includes(name)) return [common, common];
  return isComplex(common) ? undefined : common === 'bool' ? ['i32', 'i32'] : [common, common];
}

function broadcastShape(shapes: readonly Shape[]) {
  const rank = Math.max(...shapes.map((shape) => shape.length));
  return Array.from(
    { length: rank },
    (_, axis) => shapes.map((shape) => shape.at(axis - rank) ?? 1).find((n) => n !== 1) ?? 1,
  );
}

/** The place in `plain` that a position of a wider shape reads. */
export function sourceOf({ shape }: Plain, position: readonly number[]) {
  return indexOf(
    shape,
    shape.map((length, axis) => (length === 1 ? 0 : position.at(axis - shape.length)!)),
  );
}

export function mapPlain(operands: readonly Plain[], dtype: DType, fn: (...values: Complex[]) => Scalar): Plain {
  const shape = broadcastShape(operands.map((plain) => plain.shape));
  const at = (position: number[]) => fn(...operands.map((plain) => complexOf(plain.values[sourceOf(plain, position)])));
  return { dtype, shape, values: positions(shape).map((position) => toScalar('test', at(position), dtype)) };
}

const total = (values: Complex[]) => values.reduce(plus, { re: 0, im: 0 });
const meanOf = (values: Complex[]) => over(total(values), { re: values.length, im: 0 });
const sumOf = (values: number[]) => values.reduce((a, b) => a + b, 0);
const squares = (values: Complex[]) => sumOf(values.map((value) => value.re ** 2 + value.im ** 2));
const varianceOf = (values: Complex[]) => squares(values.map((value) => minus(value, meanOf(values)))) / values.length;

function firstBest(values: Complex[], beats: (a: Complex, b: Complex) => boolean) {
  if (values.some(isNan)) return values.findIndex(isNan);
  return values.reduce((best, value, k) => (beats(value, values[best]) ? k : best), 0);
}

const argmin = (values: Complex[]) => firstBest(values, below);
const argmax = (values: Complex[]) => firstBest(values, (a, b) => below(b, a));

export const STATISTICS = {
  sum: total,
  mean: meanOf,
  min: (values) => values[argmin(values)],
  max: (values) => values[argmax(values)],
  argmin,
  argmax,
  countNonzero: (values) => values.filter(truth).length,
  variance: varianceOf,
  std: (values) => Math.sqrt(varianceOf(values)),
  norm: (values) => Math.sqrt(squares(values)),
} satisfies Record<string, (values: Complex[]) => Scalar>;

export type StatisticName = keyof typeof STATISTICS;

export function statisticType(name: StatisticName, dtype: DType, hasF64: boolean): DType {
  if (name === 'min' || name === 'max') return dtype;
  if (name.startsWith('arg') || name === 'countNonzero') return 'i32';
  if (isWhole(dtype)) return hasF64 ? 'f64' : name === 'sum' ? 'i32' : 'f32';
  return name === 'sum' || name === 'mean' ? dtype : realType(dtype);
}

export function reducePlain(
  plain: Plain,
  axes: readonly number[],
  keepDims: boolean,
  dtype: DType,
  fn: (values: Complex[]) => Scalar,
): Plain {
  const kept = plain.shape.map((length, axis) => (axes.includes(axis) ? 1 : length));
  const groups = positions(kept).map((): Complex[] => []);
  positions(plain.shape).forEach((position, k) =>
    groups[sourceOf({ ...plain, shape: kept }, position)].push(complexOf(plain.values[k])),
  );
  const inType = (value: Scalar) => toScalar('test', isComplex(dtype) ? value : complexOf(value).re, dtype);
  return {
    dtype,
    shape: kept.filter((_, axis) => keepDims || !axes.includes(axis)),
    values: groups.map((group) => inType(fn(group))),
  };
}
