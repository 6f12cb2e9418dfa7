import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { axpy, cpu, dense, type DenseArray, einsum, sddmm, sparse, type SparseArray } from '../../src/index.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { forAll } from '../support/generate.js';

const listOf = async (array: DenseArray) => Array.from((await array.read()).toTypedArray());

describeDevices('recordings', (target) => {
  const { device } = target;
  const on = { device, dtype: 'f32' } as const;

  /** Each writes y from x, by way of arrays of its own, host data, or what is worked out from A and kept with it. */
  const STEPS: Record<string, (A: SparseArray, x: DenseArray, y: DenseArray) => unknown> = {
    product: (A, x, y) => A.matmul(x, { out: y }),
    transposed: (A, x, y) => A.T.matmul(x, { out: y, beta: 0.5 }),
    chain: (_, x, y) => y.copyFrom(x.mul(x).add(1).div(x.norm())),
    rescaled: (A, x, y) => A.scale({ rows: x }).T.matmul(x, { out: y }),
    columns: (A, x, y) => y.copyFrom(A.scale({ cols: x }).sum({ axis: 0 })),
    contracted: (A, x, y) => y.copyFrom(einsum('ij,i,j->j', A, x, x)),
    sampled: (A, x, y) => sddmm(A, x.reshape([-1, 1]), x.reshape([1, -1])).matmul(x, { out: y }),
    wide: (A, x, y) => y.copyFrom(A.matmul(dense.stack([x, y], { axis: 1 })).mean({ axis: 1 })),
    filled: (A, x, y) => A.add(1).matmul(x, { out: y }),
    uploaded: (_, x, y) => y.copyFrom(axpy(2, x, dense.from(Array(x.shape[0]).fill(3), on))),
  };

  it('leave what the same calls leave in a plain loop, to the bit', () =>
    forAll(
      target,
      fc.tuple(
        fc.integer({ min: 1, max: 40 }),
        fc.nat(1000),
        fc.nat(4),
        fc.shuffledSubarray(Object.keys(STEPS), { minLength: 1 }),
      ),
      async ([n, seed, times, names]) => {
        const start = () => {
          const [A, x, y] = [
            sparse.random([n, n], { density: 0.2, seed, ...on }),
            dense.uniform([n], { seed, ...on }),
            dense.zeros([n], on),
          ];
          const turn = () => names.forEach((name) => axpy(0.01, (STEPS[name](A, x, y), y.tanh()), x));
          return { x, turn };
        };
        const [plain, recorded] = [start(), start()];
        for (let k = 0; k < times; k++) plain.turn();
        device.record(recorded.turn).run(times);
        assert.deepEqual(await listOf(recorded.x), await listOf(plain.x));
      },
      { runs: 16, compiledRuns: 8 },
    ));

  it('take the norm that a plain call takes, to the bit, at whatever scale is written later', async () => {
    const values = dense.uniform([5000], { seed: 1, ...on });
    const [x, y] = [values.mul(1), dense.zeros([], on)];
    const step = device.record(() => y.copyFrom(x.norm()));
    for (const exponent of [0, -100, -70, -38, -36, 40, 42, 70]) {
      x.copyFrom(values.mul(2 ** exponent));
      step.run();
      assert.deepEqual(await listOf(y), await listOf(x.norm()));
    }
  });

  it('run nothing until asked, see later writes, and keep their arrays alive', () =>
    withoutLeaks(device, async () => {
      const plan = sparse.diags([1, 2], 0, undefined, on).plan();
      const [x, y] = [dense.from([1, 1], on), dense.zeros([2], on)];
      let total!: DenseArray;
      const step = device.record(() => {
        axpy(1, plan.apply(x, { out: y }), x);
        total = x.sum();
      });
      assert.deepEqual([await listOf(x), await listOf(y), await listOf(total)], [[1, 1], [0, 0], [0]]);
      plan.dispose();
      y.dispose();
      dense.full([2], NaN, on);
      x.copyFrom([1, 10]);
      step.run(2);
      assert.deepEqual([await listOf(x), await listOf(total)], [[4, 90], [94]]);
      step.run();
      assert.deepEqual(await listOf(x), [8, 270]);
    }));

  it('repeat many times, and within one another', () =>
    withoutLeaks(device, async () => {
      const x = dense.zeros([3], on);
      const inner = device.record(() => x.add(1, { out: x }));
      inner.run(150);
      const outer = device.record(() => (inner.run(3), x.add(10, { out: x })));
      inner.dispose();
      outer.run(2);
      assert.deepEqual(await listOf(x), [176, 176, 176]);
    }));

  it('refuse by name a call that reads back, and run none of what came before it', () =>
    withoutLeaks(device, async () => {
      const x = await dense.from([1, 0, 2], on).ready();
      const refusals: [RegExp, () => unknown][] = [
        [/^item: .*recorded/, () => x.sum().item()],
        [/^toTypedArray: .*recorded/, () => x.toTypedArray()],
        [/^read: .*recorded/, () => void x.read()],
        [/^sparse.fromDense: .*recorded/, () => sparse.fromDense(x)],
        [/^record: /, () => device.record(() => {})],
        [/synchronous/, async () => {}],
      ];
      for (const [message, call] of refusals) {
        assert.throws(() => device.record(() => (x.add(1, { out: x }), call())), { name: 'ArgumentError', message });
      }
      assert.deepEqual(await listOf(x), [1, 0, 2]);
    }));

  it('let no sparse array outlive them whose values a run would change', () =>
    withoutLeaks(device, async () => {
      const A = await sparse.eye(2, on).ready();
      let made!: SparseArray;
      const step = device.record(() => (made = A.mul(2)));
      assert.throws(() => made.sum(), { name: 'DisposedError' });
      for (const times of [-1, 1.5, NaN, '2']) assert.throws(() => step.run(times as never), { name: 'ArgumentError' });
      step.dispose();
      assert.throws(() => step.run(), { name: 'DisposedError' });
    }));

  if (!device.sharesMemoryWith(cpu() as never)) {
    it('refuse an operation on another device', () => {
      assert.throws(() => device.record(() => dense.ones([2])), { name: 'ArgumentError', message: /runs on cpu/ });
    });
  }
});
