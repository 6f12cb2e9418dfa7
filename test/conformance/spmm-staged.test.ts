import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Simulator } from '../../src/devices/simulator/device.js';
import { dense, matmul, profile } from '../../src/index.js';
import { isLargeGpu } from '../../src/kernels/spmv/locality.js';
import { matrixOn } from '../support/catalogue.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { randomStream } from '../support/generate.js';

describeDevices('A fairly dense matrix × dense', ({ device, name }) => {
  if (!isLargeGpu(device.capabilities)) return;
  const card = name === 'cuda' ? device : new Simulator({ portable: false, capabilities: { workers: 1 } });

  it('is exact past the edges of blocks, stages and slabs, and a NaN reaches only the rows that store it', () =>
    withoutLeaks(card, async () => {
      const [random, cols] = [randomStream(1), 400];
      const rows = Array.from({ length: 256 * card.capabilities.workers - 21 }, (_, i) =>
        i === 9 ? [] : Array.from({ length: 12 }, (_, k) => 33 * k + 4 + Math.floor(33 * random())),
      );
      const valueAt = (k: number) => (k % 7) - 3;
      const elementAt = (j: number, c: number) => (j === 192 ? NaN : (j + 3 * c) % 5);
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
});
