import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Simulator } from '../../src/devices/simulator/device.js';
import { dense, matmul, profile } from '../../src/index.js';
import { matrixOn } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { skipRest } from '../support/effort.js';
import { randomStream } from '../support/generate.js';

describeDevices('A fairly dense matrix × dense', ({ device, name }) => {
  if (!device.capabilities.tensorCores) return skipRest('it has no tensor cores');
  const card = name === 'cuda' ? device : new Simulator({ portable: false, capabilities: { workers: 1 } });

  it('is exact past the edges of blocks, stages and slabs, and a NaN reaches only the rows that store it', () =>
    withoutLeaks(card, async () => {
      const [random, cols] = [randomStream(1), 500];
      const rows = Array.from({ length: 256 * card.capabilities.workers - 21 }, (_, i) =>
        i === 9 ? [] : Array.from({ length: 12 }, (_, k) => (i % 5 ? 43 : 19) * k + 4 + Math.floor(19 * random())),
      );
      const valueAt = (k: number) => (k % 7) - 3;
      const elementAt = (j: number, c: number) => (j === 180 ? NaN : (j + 3 * c) % 5);
      for (const [dtype, columns] of [
        ['f32', 124],
        ['f64', 62],
      ] as const) {
        const lineOf = (element: (c: number) => number) => Array.from({ length: columns }, (_, c) => element(c));
        const X = dense.from(
          Array.from({ length: cols }, (_, j) => lineOf((c) => elementAt(j, c))),
          { dtype, device: card },
        );
        const out = dense.ones([rows.length, columns], { dtype, device: card });
        const A = matrixOn(card, { rows, cols }, 'f32', valueAt);
        const wanted = rows.flatMap((row, i) => {
          const first = 12 * (i > 9 ? i - 1 : i);
          return lineOf((c) => row.reduce((sum, j, k) => sum + 2 * valueAt(first + k) * elementAt(j, c), 3));
        });
        const report = await profile(() => matmul(A, X, { alpha: 2, beta: 3, out }));
        assert.match(String(report), /stagedSpmm/);
        assert.deepEqual(Array.from(out.toTypedArray()), wanted);
      }
    }));

  it('multiplies f16 on tensor cores, and what is not finite reaches only the rows that store it', () =>
    withoutLeaks(card, async () => {
      const [random, cols, columns] = [randomStream(2), 130, 72];
      const rows = Array.from({ length: 101 * card.capabilities.workers }, (_, i) =>
        i === 9 ? [] : Array.from({ length: 40 }, (_, k) => 3 * k + Math.floor(3 * random())),
      );
      const valueAt = (k: number) => (k % 7) - 3;
      const elementAt = (j: number, c: number) => ({ '5,3': NaN, '70,71': Infinity })[`${j},${c}`] ?? (j + 3 * c) % 5;
      const lineOf = (element: (c: number) => number) => Array.from({ length: columns }, (_, c) => element(c));
      const options = { dtype: 'f16', device: card } as const;
      const X = dense.from(
        Array.from({ length: cols }, (_, j) => lineOf((c) => elementAt(j, c))),
        options,
      );
      const A = matrixOn(card, { rows, cols }, 'f16', valueAt);
      for (const beta of [0, 3]) {
        const out = dense.full([rows.length, columns], beta ? 1 : NaN, options);
        const wanted = rows.map((row, i) => {
          const first = 40 * (i > 9 ? i - 1 : i);
          return lineOf((c) => row.reduce((sum, j, k) => sum + 2 * valueAt(first + k) * elementAt(j, c), beta));
        });
        assert.match(String(await profile(() => matmul(A, X, { alpha: 2, beta, out }))), /tensorProduct/);
        assert.deepEqual(out.toArray(), wanted);
      }
    }));

  /** Each four columns of row i hold the entries whose bits `fourOf` sets. */
  const PRUNINGS: Record<string, [cols: number, kernel: RegExp, fourOf: (i: number, four: number) => number]> = {
    'two in four': [130, /pairedSpmm/, (i, four) => [3, 5, 6, 9, 10, 12, 0, 1, 2, 4, 8][(i + 3 * four) % 11]],
    'a few fours too full': [
      390,
      /pairedSpmm/,
      (i, four) => ((i + 7 * four) % 61 ? (four % 3 ? 0 : 5 << (i % 2)) : i % 3 ? 9 : i % 16),
    ],
    'many fours too full': [130, /tensorProduct/, (i, four) => (i + four) % 16],
  };
  const { pairedProducts, groupBytes } = device.capabilities;
  const skip = !(pairedProducts && groupBytes >= 192 * 1024) && 'it has no paired products';
  for (const [pruning, [cols, kernel, fourOf]] of Object.entries(PRUNINGS)) {
    it(`is exact in f16 with ${pruning}, past the edges of tiles and beside what is not finite`, { skip }, () =>
      withoutLeaks(card, async () => {
        const [columns, options] = [120, { dtype: 'f16', device: card } as const];
        const all = Array.from({ length: cols }, (_, j) => j);
        const rows = Array.from({ length: 256 * card.capabilities.workers - 21 }, (_, i) =>
          i === 9 ? [] : all.filter((j) => (fourOf(i, j >> 2) >> (j & 3)) & 1),
        );
        const valueAt = (k: number) => (k % 7) - 3;
        const elementAt = (j: number, c: number) =>
          j === 0 && c === 3 ? NaN : j === cols - 1 && c === 119 ? Infinity : (j + 3 * c) % 5;
        const lines = all.map((j) => Array.from({ length: columns }, (_, c) => elementAt(j, c)));
        const [A, X] = [matrixOn(card, { rows, cols }, 'f16', valueAt), dense.from(lines, options)];
        const [out, wanted] = [
          dense.ones([rows.length, columns], options),
          new Float32Array(rows.length * columns).fill(3),
        ];
        let entry = 0;
        rows.forEach((row, i) =>
          row.forEach((j) => {
            const [factor, line] = [2 * valueAt(entry++), lines[j]];
            for (let c = 0; c < columns; c++) wanted[i * columns + c] += factor * line[c];
          }),
        );
        assert.match(String(await profile(() => matmul(A, X, { alpha: 2, beta: 3, out }))), kernel);
        const got = out.astype('f32').toTypedArray();
        assert.equal(
          wanted.findIndex((sum, k) => !Object.is(sum, got[k])),
          -1,
        );
      }),
    );
  }

  for (const [dtype, kernel] of [
    ['f32', /stagedSpmm/],
    ['f16', /pairedSpmm/],
  ] as const) {
    it(`repacks afresh the ${dtype} values that a recording computes`, { skip: dtype === 'f16' && skip }, () =>
      withoutLeaks(card, async () => {
        const [cols, columns, options] = [64, 104, { dtype, device: card }];
        const rows = Array.from({ length: 256 * card.capabilities.workers }, (_, i) =>
          Array.from({ length: 16 }, (_, k) => 4 * k + ((i + k) % 4)),
        );
        const [A, X] = [matrixOn(card, { rows, cols }, dtype, () => 1), dense.ones([cols, columns], options)];
        const [values, out] = [dense.ones([A.nnz], options), dense.zeros([rows.length, columns], options)];
        const step = card.record(() => matmul(A.withValues(values), X, { out }));
        values.mul(3, { out: values });
        assert.match(String(await profile(() => step.run())), kernel);
        assert.deepEqual([out.min().item(), out.max().item()], [48, 48]);
      }),
    );
  }
});

describeDevices('A scattered matrix × a wide dense one', ({ device }) => {
  if (device.capabilities.schedule !== 'cpu') return skipRest('only a CPU copies slabs');

  it('is exact where each item copies a slab, and the slabs do not divide the columns', () =>
    withoutLeaks(device, async () => {
      const [random, cols, columns] = [randomStream(3), 200, 150];
      const rows = Array.from({ length: 900 }, () =>
        Array.from({ length: 4 }, (_, k) => 50 * k + Math.floor(50 * random())),
      );
      const [valueAt, elementAt] = [(k: number) => (k % 7) - 3, (j: number, c: number) => (j + 3 * c) % 11];
      const lineOf = (element: (c: number) => number) => Array.from({ length: columns }, (_, c) => element(c));
      const lines = Array.from({ length: cols }, (_, j) => lineOf((c) => elementAt(j, c)));
      const wanted = rows.map((row, i) =>
        lineOf((c) => row.reduce((sum, j, k) => sum + valueAt(4 * i + k) * elementAt(j, c), 0)),
      );
      for (const dtype of ['f16', 'f64', 'i32'] as const) {
        const Y = matmul(matrixOn(device, { rows, cols }, dtype, valueAt), dense.from(lines, { dtype, device }));
        assert.deepEqual((await Y.read()).toArray(), wanted);
      }
    }));
});

describeDevices('A matrix with a few long rows × dense', ({ device }) => {
  it('is exact where a thread takes two vectors, and pieces of rows run out of order', () =>
    withoutLeaks(device, async () => {
      const cols = 600;
      const rows = Array.from({ length: 37 }, (_, i) => {
        const length = i % 12 === 3 ? 290 - i : i % 7;
        return Array.from({ length }, (_, k) => (i % 2) + 2 * k);
      });
      const A = matrixOn(device, { rows, cols }, 'f32', () => 2);
      const elementAt = (j: number, c: number) => (j + 3 * c) % 11;
      for (const columns of [32, 64]) {
        const lineOf = (element: (c: number) => number) => Array.from({ length: columns }, (_, c) => element(c));
        const lines = Array.from({ length: cols }, (_, j) => lineOf((c) => elementAt(j, c)));
        const Y = matmul(A, dense.from(lines, { dtype: 'f32', device }));
        const wanted = rows.map((row) => lineOf((c) => row.reduce((sum, j) => sum + 2 * elementAt(j, c), 0)));
        assert.deepEqual((await Y.read()).toArray(), wanted);
      }
    }));
});
