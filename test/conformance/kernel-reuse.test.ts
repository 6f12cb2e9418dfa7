import assert from 'node:assert/strict';
import { it } from 'node:test';
import { trace } from '../../src/core/trace.js';
import { type AnyArray, type CustomSemiring, dense, matmul, sddmm, sparse } from '../../src/index.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';

describeDevices('a semiring whose numbers change', ({ device }) => {
  it('runs on the kernels of its first call, and each queued call keeps its own numbers', () =>
    withoutLeaks(device, async () => {
      // prettier-ignore
      const rows = [[1, 2], [0, 0]];
      const [A, D] = [sparse.fromDense(rows, { device }), dense.from(rows, { device })];
      const products = (toll: number, far: number): AnyArray[] => {
        const semiring: CustomSemiring = { add: (a, b) => a.minimum(b), mul: (a, b) => a.add(b).add(toll), zero: far };
        return [
          matmul(A, A, { semiring }),
          matmul(A, dense.from([3, 4], { device }), { semiring }),
          matmul(A.asFormat('coo'), dense.from([3, 4], { device }), { semiring }),
          matmul(A, D, { semiring }),
          matmul(D, A, { semiring }),
          matmul(D, D, { semiring }),
          sddmm(A, D, D, { semiring }),
        ];
      };
      // prettier-ignore
      const expected = (toll: number, far: number) => [
        [[2 + toll, 3 + toll], [0, 0]],
        [4 + toll, far],
        [4 + toll, far],
        [[2 + toll, 2 + toll], [far, far]],
        [[2 + toll, 3 + toll], [1 + toll, 2 + toll]],
        [[2 + toll, 2 + toll], [toll, toll]],
        [[3 + 2 * toll, 4 + 2 * toll], [0, 0]],
      ];
      products(0.5, 50);
      await device.sync();
      const compiled: string[] = [];
      trace.listener = ({ kind, name }) => void (kind === 'compile' && compiled.push(name));
      try {
        const calls = [1.5, 2, 7].map((toll) => ({ toll, results: products(toll, 100 * toll) }));
        for (const { toll, results } of calls) {
          const found = await Promise.all(results.map(async (result) => (await result.read()).toArray()));
          assert.deepEqual(found, expected(toll, 100 * toll));
        }
      } finally {
        trace.listener = undefined;
      }
      assert.deepEqual(compiled, []);
    }));
});
