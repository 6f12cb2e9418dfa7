// Values that a plan stores narrowly, against the same slices with their values in full.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { Entries } from '../../src/arrays/entries.js';
import { bufferOf, csrOf, vectorFrom } from '../../src/bench/buffers.js';
import { isComplex } from '../../src/core/dtype.js';
import { dense, type DenseArray, type DType, type SparseArray } from '../../src/index.js';
import { MIN_PLUS, PLUS_TIMES } from '../../src/kernels/semiring.js';
import { productOf } from '../../src/kernels/spmv/product.js';
import { packSell } from '../../src/ops/spmv/layouts.js';
import { matrixOn, type RowLists } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, randomStream } from '../support/generate.js';

type Random = () => number;
const upTo = (random: Random, count: number) => Math.floor(random() * count);
const listOf = <T>(length: number, make: (k: number) => T) => Array.from({ length }, (_, k) => make(k));

function drawn(rows: number, cols: number, random: Random, lengthOf: (i: number) => number): RowLists {
  const rowOf = (i: number) => [...new Set(listOf(lengthOf(i), () => upTo(random, cols)))].sort((a, b) => a - b);
  return { rows: listOf(rows, rowOf), cols };
}

/** Between them they have shared, ragged, sorted, wide, blocked and empty slices, holes, pieces, and runs that are strided or not. */
const PATTERNS = {
  band: () => ({
    rows: listOf(330, (i) =>
      [-20, -1, 0, 1, 20].map((by) => i + by).filter((j) => j >= 0 && j < 330 && (i + 3 * j) % 97 > 0),
    ),
    cols: 330,
  }),
  even: (random: Random) => drawn(150, 70_000, random, (i) => (i >= 64 && i < 96 ? 0 : 12)),
  spaced: () => ({
    rows: listOf(9, (i) => listOf(290 * i + 1, (k) => i + k * (1 + (i % 3)) + Number(k > 2100))),
    cols: 7100,
  }),
  blocks: (random: Random) => ({
    rows: drawn(100, 300, random, () => 6).rows.map((row) => row.flatMap((j) => [3 * j, 3 * j + 1, 3 * j + 2])),
    cols: 900,
  }),
  skewed: (random: Random) => drawn(140, 4000, random, (i) => (i === 0 ? 3300 : i === 70 ? 300 : upTo(random, 12))),
} satisfies Record<string, (random: Random) => RowLists>;

/** Values that are exact in one coding and in no narrower one, what `describe` calls it, and its bytes. */
const FAMILIES: Record<string, [make: (random: Random, diagonal: number) => number, phrase: RegExp, bytes: number]> = {
  alike: [() => 0.1, /being alike/, 0],
  diagonals: [(_, diagonal) => diagonal / 7, /rows agree/, 0.5],
  bytes: [(random) => upTo(random, 256) - 128, /8-bit integers/, 1],
  few: [(random) => [-0, NaN, 2 ** -140, Infinity][upTo(random, 400)] ?? (1 + upTo(random, 60)) / 7, /table/, 1],
  shorts: [(random) => upTo(random, 65536) - 32768, /16-bit integers/, 2],
  halves: [(random) => (upTo(random, 4095) - 2047) * 2 ** (upTo(random, 30) - 24), /16-bit floats/, 2],
  singles: [(random) => Math.fround(random() - 0.5), /32-bit floats/, 4],
};

/** Each just misses some coding. */
const ODD = [
  -0,
  NaN,
  5e-324,
  2 ** -149,
  -Infinity,
  128,
  -129,
  32768,
  -32769,
  65520,
  2 ** -25,
  3 * 2 ** -25,
  1 + 2 ** -11,
  1 + 2 ** -30,
];

describeDevices('Coded values', (target) => {
  const { device } = target;
  const widest = device.capabilities.f64 ? 'f64' : 'f32';

  async function bySlices(A: SparseArray, x: DenseArray, narrows: boolean, ring = PLUS_TIMES) {
    const found = { summary: '', bytes: 0, slots: 0 };
    const [csr, elements] = [csrOf(await A.ready()), bufferOf(await x.ready())];
    const y = vectorFrom(device, A.dtype, csr.rows, function* (job) {
      const [packed, y] = [yield* packSell(job, Entries.ofCsr(job, csr), narrows), job.alloc(A.dtype, csr.rows)];
      packed.multiply(job, productOf(A.dtype, A.dtype, A.dtype, ring), { x: elements, y, alpha: 1, beta: 0 });
      const bytes = packed.buffers.reduce((sum, buffer) => sum + (buffer?.bytes ?? 0), 0);
      Object.assign(found, { summary: packed.summary, bytes, slots: packed.slots });
      return y;
    });
    return { y: (await y.read()).toArray(), ...found };
  }

  function vectorFor(length: number, dtype: DType, random: Random) {
    const elementAt = (j: number) =>
      dtype === 'i32' || dtype === 'bool' ? upTo(random, 3) : j === 0 ? Infinity : random() - 0.5;
    return dense.from(listOf(length, elementAt), { dtype: widest, device }).astype(dtype);
  }

  const valuesOf = ({ rows }: RowLists, valueAt: (diagonal: number) => number) =>
    rows.flatMap((row, i) => row.map((j) => valueAt(j - i)));

  for (const [name, [make, phrase, bytes]] of Object.entries(FAMILIES)) {
    if (name === 'singles' && widest === 'f32') continue;
    it(`stores ${name} in ${bytes} bytes each, but for the slice with an odd value`, () =>
      withoutLeaks(device, async () => {
        const random = randomStream(5);
        const pattern = { rows: listOf(1024, (i) => [i, i + 1, i + 9, i + 30]), cols: 1100 };
        const values = valuesOf(pattern, (diagonal) => make(random, diagonal));
        values[2000] = Math.PI;
        const [A, x] = [matrixOn(device, pattern, widest, (k) => values[k]), vectorFor(1100, widest, random)];
        const [coded, full] = [await bySlices(A, x, true), await bySlices(A, x, false)];
        assert.deepEqual(coded.y, full.y);
        assert.match(coded.summary, phrase);
        const size = widest === 'f64' ? 8 : 4;
        const [saved, allowed] = [full.bytes - coded.bytes, (4 * 32 + 256) * size];
        assert.ok(saved >= full.slots * (size - bytes) - allowed, `${saved} bytes saved: ${coded.summary}`);
      }));
  }

  const cases = fc.record({
    seed: fc.nat(),
    shape: fc.constantFrom(...Object.values(PATTERNS)),
    dtype: fc.oneof(fc.constant<DType>(widest), fc.constantFrom(...dtypesOn(device))),
    families: fc.array(fc.constantFrom(...Object.values(FAMILIES)), { minLength: 1, maxLength: 3 }),
    odd: fc.subarray(ODD, { maxLength: 3 }),
    isTropical: fc.nat(4).map((draw) => draw === 0),
  });
  it('gives the bits of the same slices in full, for any mixture of values', () =>
    forAll(
      target,
      cases,
      async ({ seed, shape, dtype, families, odd, isTropical }) => {
        const random = randomStream(seed);
        const pattern = shape(random);
        let [entry, nnz] = [0, 0];
        for (const row of pattern.rows) nnz += row.length;
        const values = valuesOf(pattern, (by) =>
          families[Math.floor((entry++ * families.length) / nnz)][0](random, by),
        );
        for (const value of odd) values[upTo(random, nnz)] = value;
        const valueAt = (k: number) => (dtype === 'i32' ? (values[k] | 0) % 40_000 : values[k]);
        const real = matrixOn(device, pattern, widest, valueAt).astype(dtype);
        const A = isComplex(dtype) ? real.mul({ re: 1, im: -2 }) : real;
        const x = vectorFor(pattern.cols, dtype, random);
        const ring = isTropical && dtype === widest ? MIN_PLUS : PLUS_TIMES;
        assert.deepEqual((await bySlices(A, x, true, ring)).y, (await bySlices(A, x, false, ring)).y);
      },
      { runs: 10, compiledRuns: 2 },
    ));

  it('finds the values of a full table that its sample misses', () =>
    withoutLeaks(device, async () => {
      const random = randomStream(7);
      const pattern = { rows: listOf(640, (i) => listOf(32, (k) => i + k)), cols: 700 };
      const valueAt = (k: number) => (k % 83 === 0 && k < 83 * 240 ? 100 + k / 7 : (1 + upTo(random, 16)) / 7);
      const [A, x] = [matrixOn(device, pattern, 'f32', valueAt), vectorFor(700, 'f32', random)];
      const coded = await bySlices(A, x, true);
      assert.match(coded.summary, /stored (9\d\.\d% )?as 8-bit codes/);
      assert.deepEqual(coded.y, (await bySlices(A, x, false)).y);
    }));

  it('narrows the values of an auto plan, and leaves those of a named layout in full', () =>
    withoutLeaks(device, async () => {
      const rows = target.name === 'cuda' ? 400_000 : 5600;
      const A = matrixOn(device, { rows: listOf(rows, (i) => [i, i + 1, i + 9]), cols: rows + 9 }, 'f32', () => 1);
      const [auto, named] = [
        (await A.plan().ready()).describe(),
        (await A.plan({ layout: 'sell' }).ready()).describe(),
      ];
      assert.match(auto.reason, /being alike/);
      assert.match(named.reason, /in full/);
      assert.ok(named.bytes - auto.bytes >= 4 * A.nnz - 32);
    }));
});
