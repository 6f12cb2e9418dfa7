import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Simulator } from '../../src/devices/simulator/device.js';
import { type AnyArray, axpby, cpu, dense, type Device, dot, sparse } from '../../src/index.js';
import { assertMatches, plainOf } from '../support/arrays.js';
import { withoutLeaks } from '../support/devices.js';

function operandsOn(device: Device) {
  const options = { dtype: 'f32', device } as const;
  return {
    A: sparse.fromDense(
      [
        [0, 4],
        [2, 0],
      ],
      options,
    ),
    B: sparse.fromDense(
      [
        [1, 0],
        [3, 0],
      ],
      options,
    ),
    T: sparse.fromDense([[[0, 1]], [[2, 0]]], options),
    x: dense.from([NaN, 2], options),
    D: dense.from(
      [
        [1, 2],
        [3, 4],
      ],
      options,
    ),
  };
}

const OPERATIONS: Record<string, (operands: ReturnType<typeof operandsOn>) => AnyArray> = {
  'a scalar operation': ({ A }) => A.add(1),
  'a sum of matrices': ({ A, B }) => axpby(2, A, 3, B.T),
  'a broadcast product': ({ A, T }) => T.mul(A),
  'a product with NaN': ({ A, x }) => A.mul(x),
  'a dense sum into an operand': ({ A, D }) => A.add(D.T, { out: D }),
  'a variance of columns': ({ A }) => A.variance({ axis: 0 }),
  'a sparse argmin': ({ T }) => T.argmin<AnyArray>({ axis: 2 }),
  normalize: ({ A }) => A.normalize({ ord: 1 }),
  softmax: ({ D }) => D.softmax({ axis: 0 }),
  dot: ({ D }) => dot(D.sum({ axis: 0 }), D.sum({ axis: 1 })),
};

describe('a failed allocation', () => {
  const device = new Simulator({ portable: true });
  for (const [name, operation] of Object.entries(OPERATIONS)) {
    it(`leaks nothing and spoils nothing, at any point of ${name}`, async () => {
      const expected = await plainOf(operation(operandsOn(cpu())));
      let allocations = Infinity;
      for (let failing = 0; failing <= allocations; failing++) {
        await withoutLeaks(device, async () => {
          const operands = operandsOn(device);
          await device.sync();
          const before = device.pool.allocations;
          if (failing > 0) {
            device.pool.failAllocation(failing);
            await assert.rejects(async () => (operation(operands), device.sync()), { name: 'OutOfMemoryError' });
          }
          if (failing % 8 !== 0) return;
          await assertMatches(operation(operands), expected, { ulps: 2 });
          if (failing === 0) allocations = device.pool.allocations - before;
        });
      }
      assert.ok(allocations > 0);
    });
  }
});
