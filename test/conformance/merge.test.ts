import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { promote } from '../../src/core/dtype.js';
import {
  type DType,
  type Format,
  merge,
  type MergeOptions,
  profile,
  sparse,
  type SparseArray,
} from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import { mergePlains, type Op } from '../reference/merge.js';
import { assertMatches, entriesOf, hostOf, plainOf, sparseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, formats, randomStream, shapes, sparsePlains } from '../support/generate.js';

const ALGORITHMS = ['auto', 'levels', 'sort', 'serial'] as const;

/** Merges by every algorithm, which must agree to the bit. */
async function mergeEveryWay(arrays: SparseArray[], options: MergeOptions = {}, count: number = ALGORITHMS.length) {
  const [first, ...others] = ALGORITHMS.slice(0, count).map((algorithm) => merge(arrays, { ...options, algorithm }));
  for (const other of others) assert.deepEqual(await hostOf(other), await hostOf(first));
  return first;
}

interface Crowd {
  readonly shape: number[];
  readonly inputs: number;
  readonly entries: number;
  readonly format: Format;
  /** A position, from uniform numbers. */
  readonly place?: (random: () => number) => number[];
  readonly fill?: number;
  readonly dtype?: DType;
}

/** Inputs whose sums depend on their order, and those sums, position by position. */
function crowd(device: Backend, { shape, inputs, entries, format, place, fill = 0, dtype = 'f32' }: Crowd) {
  const random = randomStream(inputs);
  const maps = Array.from({ length: inputs }, (_, input) => {
    const length = input % 7 === 5 ? 0 : entries;
    const draw = () => place?.(random) ?? shape.map((size) => Math.floor(random() * size));
    return new Map(Array.from({ length }, () => [draw().join(), Math.fround(random() * 100 - 50)]));
  });
  const parse = (key: string) => key.split(',').map(Number);
  const arrays = maps.map((map) => {
    const coords = shape.map((_, axis) => [...map.keys()].map((key) => parse(key)[axis]));
    return sparse.fromCoords({ coords, values: [...map.values()], shape }, { format, fill, dtype }).to(device);
  });
  const coordinates = [...new Set(maps.flatMap((map) => [...map.keys()]))]
    .map(parse)
    .sort((a, b) => a.map((i, axis) => i - b[axis]).find(Boolean) ?? 0);
  const sum = (key: string) => maps.map((map) => map.get(key) ?? fill).reduce((a, b) => Math.fround(a + b));
  return { arrays, expected: { coordinates, values: coordinates.map((at) => sum(at.join())), fill: sum('') } };
}

const HUGE = 2 ** 31 - 1;

const CROWDS: Record<string, Crowd> = {
  'many short rows': { shape: [3000, 40], inputs: 8, entries: 900, format: 'csr' },
  'mostly empty rows': { shape: [9000, 5], inputs: 3, entries: 40, format: 'csr' },
  'one row with nine tenths of the entries': {
    ...{ shape: [50, 5000], inputs: 5, entries: 1500, format: 'dcsr' },
    place: (random) => [random() < 0.9 ? 17 : Math.floor(random() * 50), Math.floor(random() * 5000)],
  },
  'the longest axes': {
    ...{ shape: [HUGE, HUGE, HUGE], inputs: 9, entries: 400, format: 'csf' },
    place: (random) => [20, 9, 30].map((choices) => HUGE - 1 - Math.floor(random() * choices) * 2 ** 26),
  },
  'rows so wide that a tile can span only some hundreds': {
    ...{ shape: [1200, 8e6], inputs: 4, entries: 5000, format: 'csr' },
    place: (random) => [Math.floor(random() ** 4 * 1200), 8e6 - 1 - Math.floor(random() * 9) * 999_999],
  },
  'rows too wide for a key of one word': {
    ...{ shape: [700, HUGE], inputs: 7, entries: 1100, format: 'csr', fill: 0.5 },
    place: (random) => [Math.floor(random() * 700), HUGE - 1 - Math.floor(random() * 4) * 2 ** 29],
  },
  'forty inputs that all overlap': { shape: [9, 8], inputs: 40, entries: 150, format: 'coo' },
  'three hundred inputs with a fill': { shape: [30, 20], inputs: 300, entries: 9, format: 'csr', fill: 0.25 },
};

describeDevices('merge', (target) => {
  const { device } = target;
  /** A GPU in software. It leaves `sort` and `serial` to the smaller inputs. */
  const isSlow = device.capabilities.schedule === 'gpu' && target.name !== 'cuda';

  for (const rank of [1, 2, 3, 4, 5]) {
    it(`gives what dense arithmetic does, for order ${rank} in any formats, dtypes and fills`, async () => {
      const usable = dtypesOn(device);
      const pairs = fc.tuple(fc.constantFrom(...usable), fc.constantFrom(...usable));
      const cases = fc
        .tuple(
          shapes(rank, rank > 3 ? 3 : 6),
          pairs.filter(([a, b]) => usable.includes(promote(a, b))),
          fc.boolean(),
        )
        .chain(([shape, [usual, other], anyFill]) => {
          const dtypes = fc.constantFrom(usual, usual, usual, other);
          const plain = dtypes.chain((dtype) => sparsePlains(dtype, shape, { special: true, anyFill }));
          const inputs = fc.array(fc.tuple(plain, formats(rank)), { minLength: 1, maxLength: 5 });
          return fc.tuple(inputs, fc.constantFrom<Op>('add', 'min', 'max', 'or'));
        });
      const check = async ([inputs, op]: typeof cases extends fc.Arbitrary<infer T> ? T : never) => {
        const arrays = inputs.map(([plain, format]) => sparseOn(device, plain, format) as SparseArray);
        const expected = mergePlains(
          inputs.map(([plain]) => plain),
          op,
        );
        const merged = await mergeEveryWay(arrays, { op });
        await assertMatches(merged, expected);
        assert.deepEqual(merged.format, arrays[0].format);
        if (inputs.every(([, { levels }]) => levels.at(-1) !== 'dense'))
          assert.deepEqual((await plainOf(merged)).stored, expected.stored);
      };
      await forAll(target, cases, check, { runs: isSlow ? 4 : 12, compiledRuns: target.name === 'cuda' ? 6 : 1 });
    });
  }

  for (const [name, description] of Object.entries(CROWDS)) {
    it(`adds in input order, across tiles, with ${name}`, () =>
      withoutLeaks(device, async () => {
        const { arrays, expected } = crowd(device, description);
        const count = isSlow && description.entries > 150 ? 2 : undefined;
        assert.deepEqual(await entriesOf(await mergeEveryWay(arrays, {}, count)), expected);
      }));
  }

  it('sums out the outermost axis by merging its slices', () =>
    withoutLeaks(device, async () => {
      const { arrays } = crowd(device, { shape: [60, 50], inputs: 6, entries: 500, format: 'csr' });
      const whole = arrays.map((array) => array.floor());
      const sums = await entriesOf(merge(whole));
      for (const format of [['dense', 'dense', 'compressed'], 'csf'] as const) {
        const stack = sparse.stack(whole, { axis: 0 }).asFormat(format).transpose([1, 2, 0]);
        const report = await profile(async () => assert.deepEqual(await entriesOf(stack.sum({ axis: 2 })), sums));
        assert.match(report.toString(), /mergeTiles/);
      }
    }));

  it('takes one input, empty inputs, and the same array again and again', () =>
    withoutLeaks(device, async () => {
      const options = { device, dtype: 'f32' } as const;
      const A = sparse.fromDense(
        [
          [0, 2],
          [-3, 0],
        ],
        options,
      );
      const none = sparse.fromTriplets({ rows: [], cols: [], values: [], shape: [2, 2] }, options);
      const valuesOf = async (arrays: SparseArray[], op?: Op) =>
        (await entriesOf(await mergeEveryWay(arrays, { op }))).values;
      assert.deepEqual(await valuesOf([A]), [2, -3]);
      assert.deepEqual(await valuesOf([none, none]), []);
      assert.deepEqual(await valuesOf([A, none, A, A]), [6, -9]);
      assert.deepEqual(await valuesOf([A, A], 'max'), [2, -3]);
      assert.deepEqual(await valuesOf([A, none, A], 'max'), [2, 0]);
    }));
});
