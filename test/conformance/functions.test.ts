// The elementary functions, against JavaScript's own, which are within an ulp.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { type Complex, dense, type DenseArray, type DType } from '../../src/index.js';
import { power, times } from '../reference/elementwise.js';
import { assertMatches } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { compilesSlowly, effortOn } from '../support/effort.js';
import { dtypesOn, randomStream } from '../support/generate.js';

// prettier-ignore
const REAL = ['sqrt', 'exp', 'expm1', 'log', 'log1p', 'log2', 'log10', 'sin', 'cos', 'tan', 'asin', 'acos', 'atan',
  'sinh', 'cosh', 'tanh', 'asinh', 'acosh', 'atanh', 'floor', 'ceil', 'trunc', 'sign', 'abs'] as const;

const EDGES = [0, 0.5, 1, 2, 3, Infinity].flatMap((value) => [value, -value]).concat(NaN);

/** Numbers of every size and both signs, many of them moderate, and the ones where something changes. */
function argumentsFor(dtype: DType, subnormals: boolean) {
  const random = randomStream(1);
  const [least, most] = dtype === 'f32' ? [subnormals ? -149 : -100, 127] : [-1074, 1023];
  const sizes = [
    ...Array.from({ length: 150 }, () => 2 ** (least + (most - least) * random())),
    ...Array.from({ length: 150 }, () => 2 ** (12 * random() - 5)),
    ...Array.from({ length: 20 }, (_, k) => [1 + 2 ** -(k + 2), 1 - 2 ** -(k + 2), (Math.PI / 2) * 3 ** k]).flat(),
    ...[88.7, 89.4, 103, 709.7, 710.4, 745, 6381956970095103 * 2 ** 797],
  ];
  return [...EDGES, ...sizes.flatMap((size) => [size, -size])].map((value) =>
    dtype === 'f32' ? Math.fround(value) : value,
  );
}

const ONE = { re: 1, im: 0 };
const I = { re: 0, im: 1 };
const sum = (a: Complex, b: Complex, sign = 1) => ({ re: a.re + sign * b.re, im: a.im + sign * b.im });
const scaled = (z: Complex, factor: number) => ({ re: z.re * factor, im: z.im * factor });
const over = (a: Complex, b: Complex) => scaled(times(a, { re: b.re, im: -b.im }), 1 / (b.re ** 2 + b.im ** 2));
const exp = ({ re, im }: Complex) => scaled({ re: Math.cos(im), im: Math.sin(im) }, Math.exp(re));
const log = ({ re, im }: Complex) => ({ re: Math.log(Math.hypot(re, im)), im: Math.atan2(im, re) });
const sqrt = (z: Complex) => exp(scaled(log(z), 0.5));
const sinh = (z: Complex) => scaled(sum(exp(z), exp(scaled(z, -1)), -1), 0.5);
const cosh = (z: Complex) => scaled(sum(exp(z), exp(scaled(z, -1))), 0.5);
const tanh = (z: Complex) => over(sinh(z), cosh(z));
const asinh = (z: Complex) => log(sum(z, sqrt(sum(times(z, z), ONE))));
const atanh = (z: Complex) => scaled(sum(log(sum(ONE, z)), log(sum(ONE, z, -1)), -1), 0.5);
const circular = (fn: (z: Complex) => Complex) => (z: Complex) => over(fn(times(I, z)), I);

/** The textbook definitions, which are good to some 12 digits at moderate arguments. */
const COMPLEX = {
  ...{ sqrt, exp, log, sinh, cosh, tanh, asinh, atanh },
  ...{ sin: circular(sinh), tan: circular(tanh), asin: circular(asinh), atan: circular(atanh) },
  cos: (z: Complex) => cosh(times(I, z)),
  expm1: (z: Complex) => sum(exp(z), ONE, -1),
  log1p: (z: Complex) => log(sum(z, ONE)),
  acos: (z: Complex) => sum({ re: Math.PI / 2, im: 0 }, circular(asinh)(z), -1),
  acosh: (z: Complex) => log(sum(z, times(sqrt(sum(z, ONE)), sqrt(sum(z, ONE, -1))))),
};

/** [function, x, y, real part, imaginary part] where a step could overflow or lose a NaN, by limits and C's Annex G. */
function extremes(largest: number): [keyof typeof COMPLEX, number, number, number, number][] {
  const past = Math.ceil(Math.log(largest)) + 2;
  const grown = (factor: number) => Math.exp(past / 2) * factor * Math.exp(past / 2);
  const [tiny, height, quarter] = [2 ** -20, Math.log(largest) + 1.5 * Math.LN2, Math.PI / 2];
  return [
    ['exp', past, tiny, Infinity, grown(Math.sin(tiny))],
    ['expm1', past, -tiny, Infinity, -grown(Math.sin(tiny))],
    ['sinh', -past, tiny, -Infinity, grown(Math.sin(tiny) / 2)],
    ['cosh', -past, tiny, Infinity, -grown(Math.sin(tiny) / 2)],
    ['exp', -1000, NaN, NaN, NaN],
    ['tanh', 1000, NaN, NaN, NaN],
    ['exp', -Infinity, NaN, 0, 0],
    ['tanh', Infinity, NaN, 1, 0],
    ['cosh', Infinity, NaN, Infinity, NaN],
    ['cosh', -2, 0, Math.cosh(2), -0],
    ['cos', -3, 0, Math.cos(3), 0],
    ['atanh', 1, largest, 0, quarter],
    ['asin', largest, -largest, quarter / 2, -height],
    ['acos', -largest, largest, 1.5 * quarter, -height],
    ['asin', Infinity, 1, quarter, Infinity],
    ['acosh', Infinity, Infinity, Infinity, quarter / 2],
  ];
}

describeDevices('elementary functions', (target) => {
  const { device } = target;
  const isBrief = compilesSlowly(target) && !effortOn(target).isThorough;
  // WebGPU may flush subnormals to zero, and its division and square root may be a few ulps out.
  const isStrict = target.name !== 'webgpu';
  const ulps = isStrict ? 3 : 8;

  for (const dtype of dtypesOn(device, ['f32', 'f64'])) {
    const round = dtype === 'f32' ? Math.fround : Number;
    const absolute = dtype === 'f64' ? 2 ** -1074 : isStrict ? 2 ** -149 : 2 ** -126;
    const xs = argumentsFor(dtype, isStrict);
    const check = async (name: string, result: DenseArray, values: number[], allowed = ulps) => {
      const expected = { dtype, shape: [values.length], values: values.map(round) };
      await assertMatches(result, expected, { ulps: allowed, absolute }).catch((error: Error) => {
        throw new Error(`${name}: ${error.message}`);
      });
    };

    it(`are within a few ulps in ${dtype}, at any size`, () =>
      withoutLeaks(device, async () => {
        const x = dense.from(xs, { dtype, device });
        for (const name of isBrief ? (['expm1', 'log1p', 'sin'] as const) : REAL)
          await check(
            name,
            x[name](),
            xs.map((value) => Math[name](value)),
          );
      }));

    if (device.capabilities.schedule === 'cpu') {
      it(`give an element of a long ${dtype} array the bits that it has in a short one`, () =>
        withoutLeaks(device, async () => {
          const copies = 45;
          const [short, long] = [xs, Array<number[]>(copies).fill(xs).flat()].map((list) =>
            dense.from(list, { dtype, device }),
          );
          for (const apply of [(x: DenseArray) => x.sinh(), (x: DenseArray) => x.sin(), (x: DenseArray) => x.pow(x)]) {
            const [few, many] = await Promise.all([short, long].map(async (x) => (await apply(x).read()).toArray()));
            assert.deepEqual(many, Array(copies).fill(few).flat());
          }
        }));
    }

    it(`of two ${dtype} arguments have the special cases of IEEE 754`, () =>
      withoutLeaks(device, async () => {
        const random = randomStream(2);
        const limit = dtype === 'f32' ? 87 : 700;
        const pairs = [
          ...EDGES.flatMap((a) => EDGES.map((b) => [a, b])),
          ...xs.map((a) => [a, xs[Math.floor(random() * xs.length)]]),
          // Powers near the largest and the least magnify any error in the logarithm most.
          ...xs.map((a) => [a, round(((2 * random() - 1) * limit) / Math.log(Math.abs(a)))]),
        ];
        const [a, b] = [0, 1].map((k) =>
          dense.from(
            pairs.map((pair) => pair[k]),
            { dtype, device },
          ),
        );
        const each = (fn: (a: number, b: number) => number) => pairs.map(([x, y]) => fn(x, y));
        await check('pow', a.pow(b), each(power));
        await check('atan2', a.atan2(b), each(Math.atan2));
        await check('hypot', a.hypot(b), each(Math.hypot));
        await check(
          'mod',
          a.abs().mod(b.abs()),
          each((x, y) => Math.abs(x % y)),
          0,
        );
      }));
  }

  for (const dtype of isBrief ? [] : dtypesOn(device, ['c64', 'c128'])) {
    it(`follow their definitions in ${dtype}, on the principal branch`, () =>
      withoutLeaks(device, async () => {
        const parts = [-3.25, -1, -0.375, 0.125, 0.875, 2.5];
        const zs = parts.flatMap((re) => parts.map((im) => ({ re, im })));
        const z = dense.from(zs, { dtype, device });
        const check = (result: DenseArray, fn: (z: Complex) => Complex, allowed = 2 * ulps) =>
          assertMatches(result, { dtype, shape: [zs.length], values: zs.map(fn) }, { ulps: allowed, absolute: 1e-12 });
        for (const name of Object.keys(COMPLEX) as (keyof typeof COMPLEX)[]) await check(z[name](), COMPLEX[name]);
        await check(z.pow(z), (one) => exp(times(one, log(one))), 8 * ulps);
        await check(z.pow(3), (one) => times(one, times(one, one)), 0);
      }));

    if (!isStrict) continue;
    it(`in ${dtype} overflow only if their results do, and keep a NaN and the sign of a zero`, () =>
      withoutLeaks(device, async () => {
        const [largest, error] = dtype === 'c64' ? [2 ** 128 - 2 ** 104, 1e-6] : [Number.MAX_VALUE, 2e-15];
        for (const [name, re, im, ...expected] of extremes(largest)) {
          const z = dense.from(Array<Complex>(36).fill({ re, im }), { dtype, device });
          const parts = (await z[name]().read()).toTypedArray().subarray(0, 2);
          const isRight = (part: number, k: number) =>
            Object.is(part, expected[k]) || Math.abs(part / expected[k] - 1) < error;
          assert.ok([...parts].every(isRight), `${name}(${re}, ${im}) is ${parts.join()}, not ${expected.join()}`);
        }
      }));
  }
});
