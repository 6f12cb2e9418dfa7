import assert from 'node:assert/strict';
import { it } from 'node:test';
import { call, takes } from '../../src/api/call.js';
import { bytesIn } from '../../src/bench/buffers.js';
import { peakBytes } from '../../src/bench/memory.js';
import { trace } from '../../src/core/trace.js';
import { type AnyArray, matmul, matmulTopK, planMatmul, sparse } from '../../src/index.js';
import { matmulTopK as inBlocks } from '../../src/ops/products/top-k.js';
import { entriesOf } from '../support/arrays.js';
import { CATALOGUE, matrixOn, type RowLists } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { randomStream } from '../support/generate.js';

const valueAt = (k: number) => Math.fround(Math.sin(k + 1));

/** Each row of A·B as a map from column to value, summed in the order of A's row: in f32, unless A has a long row. */
function reference(a: RowLists, b: RowLists) {
  const round = a.rows.some((row) => row.length > 512) ? Number : Math.fround;
  let [inA, stored] = [0, 0];
  const starts = b.rows.map((row) => (stored += row.length) - row.length);
  return a.rows.map((row) => {
    const sums = new Map<number, number>();
    for (const inner of row) {
      const left = valueAt(inA++);
      b.rows[inner].forEach((j, k) =>
        sums.set(j, round((sums.get(j) ?? 0) + round(left * valueAt(starts[inner] + k)))),
      );
    }
    return [...sums].map(([j, sum]): [number, number] => [j, Math.fround(sum)]).sort(([i], [j]) => i - j);
  });
}

function random(cols: number, lengths: number[]): RowLists {
  const next = randomStream(cols);
  return {
    cols,
    rows: lengths.map((length) =>
      [...new Set(Array.from({ length }, () => Math.floor(next() * cols)))].sort((i, j) => i - j),
    ),
  };
}

const UNEVEN = [0, 1, 2, 5, 9, 30, 70, 300, 0, 3];
const upTo = (count: number, length: (k: number) => number) => Array.from({ length: count }, (_, k) => length(k));
const PAIRS: Record<string, () => RowLists[]> = {
  'an empty inner axis': () => [CATALOGUE['no columns'](), CATALOGUE['no rows']()],
  'no rows': () => [CATALOGUE['no rows'](), CATALOGUE['no columns']()],
  'a band': () =>
    [0, 1].map(() => ({
      cols: 90,
      rows: upTo(90, (i) => i).map((i) => [i - 9, i - 1, i, i + 1, i + 9].filter((j) => j >= 0 && j < 90)),
    })),
  'rows that repeat, or move one column on, but not all of them': () =>
    [(i: number) => i - Number(i % 5 === 2), (i: number) => i + Number(i % 37 === 0)].map((middleOf) => ({
      cols: 1600,
      rows: upTo(1600, middleOf).map((i) => [i - 1, i, i + 40].filter((j) => j >= 0 && j < 1600 && j !== 700)),
    })),
  'columns that come in clusters': () => [
    random(
      30,
      upTo(40, (k) => k % 30),
    ),
    {
      cols: 90_000,
      rows: random(
        3000,
        upTo(30, (k) => k % 9),
      ).rows.map((row) => row.flatMap((cluster) => upTo(7, (k) => 30 * cluster + 3 * k))),
    },
  ],
  'rows of one entry, which pick and scale rows': () => [
    { cols: 60, rows: upTo(200, (i) => i).map((i) => (i % 13 ? [(i < 60 ? i : 7 * i) % 60] : [i % 59, 59])) },
    random(
      500,
      upTo(60, (k) => k % 11),
    ),
  ],
  'rows that collide in few columns': () => [
    random(200, UNEVEN),
    random(
      700,
      upTo(200, (k) => (k % 7 ? k % 20 : 150)),
    ),
  ],
  'rows of every cost in many columns': () => [
    random(400, UNEVEN),
    random(
      600_000,
      upTo(400, (k) => (k % 9 ? k % 50 : 400)),
    ),
  ],
};

describeDevices('sparse × sparse', ({ name, device }) => {
  const multiply = (A: AnyArray, B: AnyArray, mask?: AnyArray, complement = false) =>
    matmul(A, B, { mask, complement });

  async function assertRows(C: AnyArray, rows: [number, number][][], hasLongRow = false) {
    const { coordinates, values } = await entriesOf(C);
    assert.deepEqual(
      coordinates,
      rows.flatMap((row, i) => row.map(([j]) => [i, j])),
    );
    // WGSL may fuse a product into its sum. Every other device gives the reference's very bits, if it can sum as that does.
    const slack = name === 'webgpu' || (hasLongRow && !device.capabilities.f64) ? 1e-5 : 0;
    rows
      .flat()
      .forEach(([, value], k) =>
        assert.ok(Math.abs((values[k] as number) - value) <= slack, `entry ${k}: ${values[k]}, not ${value}`),
      );
  }

  for (const [title, make] of Object.entries(PAIRS)) {
    it(`sums each entry in order, and sorts each row, for ${title}`, () =>
      withoutLeaks(device, async () => {
        const [a, b] = make();
        await assertRows(
          multiply(matrixOn(device, a, 'f32', valueAt), matrixOn(device, b, 'f32', valueAt)),
          reference(a, b),
        );
      }));
  }

  it('keeps what a mask allows, or what it does not', () =>
    withoutLeaks(device, async () => {
      for (const [a, b] of [PAIRS['a band'](), PAIRS['rows that collide in few columns']()]) {
        const mask = random(
          b.cols,
          a.rows.map((_, i) => [3, 0, 1200][i % 3]),
        );
        const [A, B, M] = [a, b, mask].map((lists) => matrixOn(device, lists, 'f32', valueAt));
        for (const complement of [false, true]) {
          const allowed = reference(a, b).map((row, i) => row.filter(([j]) => mask.rows[i].includes(j) !== complement));
          await assertRows(multiply(A, B, M, complement), allowed);
        }
      }
    }));

  it('takes dot products within a mask where hubs make the rows dear, to the same bits, planned or not', () =>
    withoutLeaks(device, async () => {
      const size = 700;
      const isHub = (k: number) => k % 300 === 7;
      const { rows } = random(
        size,
        upTo(size, (k) => (isHub(k) ? 3 * size : k % 3)),
      );
      const linked = rows.map((row, i) => [...new Set(i % 9 ? [...row, 7, 307, 607] : row)].sort((j, k) => j - k));
      const a = { cols: size, rows: linked };
      const A = matrixOn(device, a, 'f32', valueAt);
      const allowed = reference(a, a).map((row, i) => row.filter(([j]) => linked[i].includes(j)));
      const kernels = new Set<string>();
      trace.listener = ({ name }) => void kernels.add(name);
      await assertRows(multiply(A, A, A), allowed, true).finally(() => (trace.listener = undefined));
      assert.ok(kernels.has('sumDots'));
      await assertRows(planMatmul(A, A, { mask: A }).apply(A, A), allowed, true);
    }));

  it('tests a mask in far more columns than there are entries, with no memory for each column', () =>
    withoutLeaks(device, async () => {
      const [a, b] = [random(9, [2, 0, 9]), random(2 ** 22, Array(9).fill(20))];
      const [sums, strays] = [reference(a, b), random(3_000_000, [5000, 1, 0]).rows];
      const kept = sums.map((row) => row.filter((_, k) => k % 2));
      const rows = kept.map((row, i) => [...new Set([...row.map(([j]) => j), ...strays[i]])].sort((j, k) => j - k));
      const [A, B, M] = [a, b, { cols: b.cols, rows }].map((lists) => matrixOn(device, lists, 'f32', valueAt));
      await assertRows(multiply(A, B, M), kept);
      assert.ok((await peakBytes(device, () => multiply(A, B, M))) < b.cols / 4);
    }));

  it('costs only the entries of hypersparse operands', () =>
    withoutLeaks(device, async () => {
      const N = 2e9;
      const make = (rows: number[], cols: number[], values: number[]) =>
        sparse.fromTriplets({ rows, cols, values, shape: [N, N] }, { device });
      const [A, B] = [
        make([7, 7, N - 1, 9], [5, N - 2, 5, 1], [1, 2, 3, 4]),
        make([5, N - 2, N - 2], [N - 3, 0, N - 3], [10, 100, 1000]),
      ];
      assert.deepEqual(await entriesOf(multiply(A, B)), {
        coordinates: [
          [7, 0],
          [7, N - 3],
          [N - 1, N - 3],
        ],
        values: [200, 2010, 30],
        fill: 0,
      });
      assert.deepEqual((await entriesOf(multiply(A, B, make([7, 8], [N - 3, 4], [1, 1])))).values, [2010]);
      const weights = sparse.fromCoords({ coords: [[7]], values: [2], shape: [N] }, { device });
      assert.deepEqual((await entriesOf(multiply(sparse.diags(weights), A))).values, [2, 4]);
      const best = () => matmulTopK(A.slice([7, 9]), B, 2);
      assert.ok((await peakBytes(device, best)) < 2 ** 20);
      assert.deepEqual((await best().indices.read()).toArray(), [[N - 3, 0], [0, 1]]); // prettier-ignore
    }));

  it('needs no more than twice its operands and result, where rows are wide apart or mostly empty', () =>
    withoutLeaks(device, async () => {
      const size = 100_000;
      const filled = random(
        size,
        upTo(400, () => 3),
      ).rows;
      const A = await matrixOn(
        device,
        { cols: 400, rows: upTo(20_000, (i) => i).map((i) => (i % 99 ? [] : [i % 200, 399])) },
        'f32',
        valueAt,
      ).ready();
      const B = await matrixOn(device, { cols: size, rows: filled }, 'f32', valueAt).ready();
      const held = bytesIn(A, B, await multiply(A, B).ready());
      assert.ok(bytesIn(A, B) + (await peakBytes(device, () => multiply(A, B))) <= 2 * held);
    }));

  it('reuses a planned pattern for new values, and refuses another pattern', () =>
    withoutLeaks(device, async () => {
      const [a, b] = PAIRS['a band']();
      const plan = planMatmul(
        matrixOn(device, a, 'f32', () => 0),
        matrixOn(device, b, 'f32', () => 0),
      );
      const [A, B] = [a, b].map((lists) => matrixOn(device, lists, 'f32', valueAt));
      await assertRows(plan.apply(A, B), reference(a, b));
      const shifted = matrixOn(device, { ...a, rows: a.rows.toReversed() }, 'f32', valueAt);
      await assert.rejects(async () => plan.apply(A, shifted).read(), { name: 'ShapeError', message: /right operand/ });
    }));

  it("finds each row's best scores, whatever the blocks, with implicit zeros among them", () =>
    withoutLeaks(device, async () => {
      const A = sparse.fromDense(
        [
          [1, 2],
          [0, 0],
          [-1, 0],
        ],
        { device },
      );
      const B = sparse.fromDense(
        [
          [0, 4, 1, 0],
          [3, 0, 2, 0],
        ],
        { device },
      );
      const narrow = (left: AnyArray, right: AnyArray) =>
        call('test', [], takes(0), (open) => {
          const { indices, values } = inBlocks(open.array(left), open.array(right), 2, {}, 4);
          return { indices: open.wrap(indices), values: open.wrap(values) };
        });
      for (const { indices, values } of [
        matmulTopK(A, B, 2),
        narrow(A, B),
        narrow(A.toDense(), B),
        narrow(A.asFormat('csc'), B.toDense()),
      ]) {
        assert.deepEqual((await indices.read()).toArray(), [
          [0, 2],
          [0, 1],
          [0, 3],
        ]);
        assert.deepEqual(
          Array.from((await values.read()).toTypedArray(), (score) => score + 0),
          [6, 5, 0, 0, 0, 0],
        );
      }
    }));
});
