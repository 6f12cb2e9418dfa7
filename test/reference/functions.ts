/** What each function of the kernel language gives, in plain JavaScript and BigInt, and the values to try it on. */
import type { Primitive } from '../../src/compiler/ir/program.js';
import { type Expr, fromWords } from '../../src/compiler/language.js';

const floats = [
  0,
  -0,
  1,
  -1,
  0.5,
  -0.5,
  1.5,
  2.5,
  -2.5,
  3,
  7,
  0.1,
  -1e-3,
  2 ** 23 + 1,
  2 ** 31,
  -(2 ** 31),
  2 ** 32,
  3e9,
];
const specials = [NaN, Infinity, -Infinity];

/** A bool is 0 or 1. */
export const EDGES: Record<Primitive, number[]> = {
  bool: [0, 1],
  i32: [0, 1, -1, 2, 7, -7, 31, 255, -65536, 46341, 2 ** 24 + 1, 123456789, 2 ** 31 - 1, -(2 ** 31)],
  u32: [0, 1, 2, 7, 31, 65535, 65536, 2 ** 24 + 1, 0x7f800000, 2 ** 31, 2 ** 31 + 129, 0xdeadbeef, 2 ** 32 - 1],
  f32: [...floats, ...specials, 0.49999997, 3.4028234e38, 2 ** -126, 1e-40].map(Math.fround),
  f64: [...floats, ...specials, 0.49999999999999994, 2 ** 31 - 0.5, 2 ** 52 + 1, 1e-40, Number.MAX_VALUE, 5e-324],
};

export interface Case {
  readonly name: string;
  readonly result: Primitive;
  readonly build: (a: Expr, b: Expr) => Expr;
  /** A list where any of several results is right. */
  readonly expect: (a: number, b: number) => number | number[];
}

const bytes = new DataView(new ArrayBuffer(8));

function wrap(type: Primitive, value: bigint) {
  return Number(type === 'i32' ? BigInt.asIntN(32, value) : BigInt.asUintN(32, value));
}

function convert(from: Primitive, to: Primitive, value: number) {
  if (to === 'bool') return Number(value !== 0);
  if (to === 'f32' || to === 'f64') return to === 'f32' ? Math.fround(value) : value;
  if (from !== 'f32' && from !== 'f64') return wrap(to, BigInt(value));
  const [least, most] = to === 'i32' ? [-(2 ** 31), 2 ** 31 - 1] : [0, 2 ** 32 - 1];
  return Number.isNaN(value) ? 0 : Math.min(Math.max(Math.trunc(value), least), most) + 0;
}

function roundToEven(value: number) {
  const [below, above] = [Math.floor(value), Math.ceil(value)];
  if (Math.abs(value % 1) === 0.5) return below % 2 === 0 ? below : above;
  return value - below < above - value ? below : above;
}

function bitcast(from: Primitive, to: Primitive, value: number) {
  if (from === 'f32') bytes.setFloat32(0, value);
  else bytes.setUint32(0, value);
  return to === 'f32' ? bytes.getFloat32(0) : wrap(to, BigInt(bytes.getUint32(0)));
}

function word(value: number, offset: number) {
  bytes.setFloat64(0, value);
  return bytes.getUint32(offset);
}

/** Every function of operands of `type`. */
export function casesOf(type: Primitive): Case[] {
  const cases: Case[] = [];
  const add = (name: string, build: Case['build'], expect: Case['expect'], result = type) =>
    cases.push({ name, result, build, expect });
  const test = (name: string, build: Case['build'], expect: (a: number, b: number) => boolean) =>
    add(name, build, (a, b) => Number(expect(a, b)), 'bool');
  /** A NaN's bits are the target's own business. */
  const withoutNaN = (a: Expr) => a.isNaN().select(0, a);

  test(
    'eq',
    (a, b) => a.eq(b),
    (a, b) => a === b,
  );
  test(
    'ne',
    (a, b) => a.ne(b),
    (a, b) => a !== b,
  );
  add(
    'select',
    (a, b) => b.to('bool').select(a, 1),
    (a, b) => (b !== 0 ? a : 1),
  );
  for (const to of Object.keys(EDGES) as Primitive[])
    add(
      `to ${to}`,
      (a) => a.to(to),
      (a) => convert(type, to, a),
      to,
    );
  if (type === 'bool') {
    test(
      'and',
      (a, b) => a.and(b),
      (a, b) => a + b === 2,
    );
    test(
      'or',
      (a, b) => a.or(b),
      (a, b) => a + b > 0,
    );
    test(
      'not',
      (a) => a.not(),
      (a) => a === 0,
    );
    return cases;
  }
  test(
    'lt',
    (a, b) => a.lt(b),
    (a, b) => a < b,
  );
  test(
    'le',
    (a, b) => a.le(b),
    (a, b) => a <= b,
  );
  test(
    'not ge',
    (a, b) => a.ge(b).not(),
    (a, b) => !(a >= b),
  );
  test('isNaN', (a) => a.isNaN(), Number.isNaN);
  for (const to of type === 'f64' ? [] : (['i32', 'u32', 'f32'] as const)) {
    add(
      `bitcast ${to}`,
      (a) => withoutNaN(a).bitcast(to),
      (a) => bitcast(type, to, Number.isNaN(a) ? 0 : a),
      to,
    );
  }
  for (const edge of EDGES[type])
    add(
      `constant ${edge}`,
      (a, b) => a.eq(b).select(a, edge),
      (a, b) => (a === b ? a : edge),
    );

  if (type === 'f32' || type === 'f64') {
    const round = (value: number) => convert(type, type, value);
    add(
      'add',
      (a, b) => a.add(b),
      (a, b) => round(a + b),
    );
    add(
      'sub',
      (a, b) => a.sub(b),
      (a, b) => round(a - b),
    );
    add(
      'mul',
      (a, b) => a.mul(b),
      (a, b) => round(a * b),
    );
    add(
      'div',
      (a, b) => a.div(b),
      (a, b) => round(a / b),
    );
    add(
      'mul by zero',
      (a) => a.mul(0),
      (a) => a * 0,
    );
    add(
      'sub from itself',
      (a) => a.sub(a),
      (a) => a - a,
    );
    add(
      'mulAdd',
      (a, b) => a.mulAdd(0.5, b),
      (a, b) => {
        const unfused = round(round(a / 2) + b);
        // Halving is exact, but for the least subnormal.
        return Math.abs(a) === 5e-324 ? [unfused, b + a, b] : unfused;
      },
    );
    add(
      'min',
      (a, b) => a.min(b),
      (a, b) => (a === b ? [a, b] : Math.min(a, b)),
    );
    add(
      'max',
      (a, b) => a.max(b),
      (a, b) => (a === b ? [a, b] : Math.max(a, b)),
    );
    add(
      'neg',
      (a) => a.neg(),
      (a) => -a,
    );
    add('round', (a) => a.round(), roundToEven);
    for (const fn of ['abs', 'sqrt', 'floor', 'ceil', 'trunc'] as const)
      add(
        fn,
        (a) => a[fn](),
        (a) => round(Math[fn](a)),
      );
    if (type === 'f32') return cases;
    add(
      'highWord',
      (a) => withoutNaN(a).highWord(),
      (a) => word(Number.isNaN(a) ? 0 : a, 0),
      'u32',
    );
    add(
      'lowWord',
      (a) => withoutNaN(a).lowWord(),
      (a) => word(Number.isNaN(a) ? 0 : a, 4),
      'u32',
    );
    add(
      'fromWords',
      (a) => fromWords(a.highWord().xor(2 ** 31), a.lowWord()),
      (a) => -a,
    );
    return cases;
  }

  const exact = (name: string, build: Case['build'], expect: (a: bigint, b: bigint) => bigint) =>
    add(name, build, (a, b) => wrap(type, expect(BigInt(a), BigInt(b))));
  const digits = (a: number) => (a >>> 0).toString(2);
  const safe = (b: Expr) => b.add(1).to('u32').le(1).select(3, b);
  const divisor = (b: bigint) => (BigInt.asUintN(32, b + 1n) <= 1n ? 3n : b);
  exact(
    'add',
    (a, b) => a.add(b),
    (a, b) => a + b,
  );
  exact(
    'sub',
    (a, b) => a.sub(b),
    (a, b) => a - b,
  );
  exact(
    'mul',
    (a, b) => a.mul(b),
    (a, b) => a * b,
  );
  exact(
    'div',
    (a, b) => a.div(safe(b)),
    (a, b) => a / divisor(b),
  );
  exact(
    'rem',
    (a, b) => a.rem(safe(b)),
    (a, b) => a % divisor(b),
  );
  exact(
    'div by a constant',
    (a) => a.div(8),
    (a) => a / 8n,
  );
  exact(
    'rem by a constant',
    (a) => a.rem(8),
    (a) => a % 8n,
  );
  exact(
    'overflow of constants',
    (a) => a.like(2 ** 31 - 1).mul(5),
    () => (2n ** 31n - 1n) * 5n,
  );
  test(
    'overflow under a comparison',
    (a) => a.add(1).gt(a),
    (a) => wrap(type, BigInt(a + 1)) > a,
  );
  exact(
    'and',
    (a, b) => a.and(b),
    (a, b) => a & b,
  );
  exact(
    'or',
    (a, b) => a.or(b),
    (a, b) => a | b,
  );
  exact(
    'xor',
    (a, b) => a.xor(b),
    (a, b) => a ^ b,
  );
  exact(
    'not',
    (a) => a.not(),
    (a) => ~a,
  );
  exact(
    'shl',
    (a, b) => a.shl(b.and(31)),
    (a, b) => a << (b & 31n),
  );
  exact(
    'shr',
    (a, b) => a.shr(b.and(31)),
    (a, b) => a >> (b & 31n),
  );
  add('min', (a, b) => a.min(b), Math.min);
  add('max', (a, b) => a.max(b), Math.max);
  add(
    'popcount',
    (a) => a.popcount(),
    (a) => digits(a).replaceAll('0', '').length,
  );
  add(
    'clz',
    (a) => a.clz(),
    (a) => (a === 0 ? 32 : 32 - digits(a).length),
  );
  if (type === 'u32')
    exact(
      'mulHigh',
      (a, b) => a.mulHigh(b),
      (a, b) => (a * b) >> 32n,
    );
  else {
    exact(
      'neg',
      (a) => a.neg(),
      (a) => -a,
    );
    exact(
      'abs',
      (a) => a.abs(),
      (a) => (a < 0n ? -a : a),
    );
  }
  return cases;
}
