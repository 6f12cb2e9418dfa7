import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { cpu, dense } from '../../src/index.js';
import { scan, scanToTotal } from '../../src/kernels/primitives/scan.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { permute, positions } from '../reference/plain.js';
import { assertMatches, denseOn, sparseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { dtypesOn, forAll, formats, orders, randomStream, shapes, sparsePlains } from '../support/generate.js';

describeDevices('arrays', (target) => {
  const { device } = target;
  const cases = fc
    .tuple(fc.constantFrom(...dtypesOn(device)), fc.integer({ min: 1, max: 3 }).chain(shapes))
    .chain(([dtype, shape]) =>
      fc.tuple(
        sparsePlains(dtype, shape, { special: true, anyFill: true }),
        formats(shape.length),
        orders(shape.length),
      ),
    );

  it('keep their values through to, transpose and read, in any format', () =>
    forAll(target, cases, async ([plain, format, axes]) => {
      const expected = permute(plain, axes);
      for (const source of [
        sparseOn(cpu() as never, plain, format),
        denseOn(cpu() as never, plain, [...format.order]),
      ]) {
        const moved = source.to(device).transpose(axes);
        await assertMatches(moved, expected);
        const back = await moved.read();
        assert.deepEqual([back.toArray()].flat(4), expected.values);
        assert.deepEqual(
          positions(expected.shape).map((at) => back.get(...at)),
          expected.values,
        );
      }
    }));

  it('are filled on the device', () =>
    withoutLeaks(device, async () => {
      for (const dtype of dtypesOn(device)) {
        const one = dtype === 'bool' ? true : 1;
        await assertMatches(dense.ones([3, 5], { dtype, device }), {
          dtype,
          shape: [3, 5],
          values: Array(15).fill(one),
        });
        await assertMatches(dense.zeros([7], { dtype, device }), { dtype, shape: [7], values: Array(7).fill(0) });
      }
    }));

  it('outlive the disposal of a view, and refuse use after their own', () =>
    withoutLeaks(device, async () => {
      const array = dense.from([[1, 2]], { device });
      const view = array.T;
      array.dispose();
      array.dispose();
      assert.deepEqual((await view.read()).toArray(), [[1], [2]]);
      assert.throws(() => array.T, { name: 'DisposedError' });
      await assert.rejects(array.read(), { name: 'DisposedError' });
    }));

  it('are freed by a scope, unless it returns them', () =>
    withoutLeaks(device, () => {
      let dropped = dense.ones([1], { device });
      const { kept } = device.scope(() => {
        dropped = dense.ones([2], { device });
        return { kept: [dense.ones([3], { device })] };
      });
      assert.deepEqual([dropped.disposed, kept[0].disposed], [true, false]);
    }));

  it('scan counts of any length into offsets', async () => {
    for (const length of [0, 1, 2047, 2048, 16384, 40001]) {
      const counts = Int32Array.from(
        { length: length + 1 },
        (
          (random) => () =>
            random() * 9
        )(randomStream(length)),
      );
      let sum = 0;
      const expected = counts.map((count) => (sum += count) - count);
      const offsets = await fetchFrom('test', device, (job) => {
        const buffer = job.upload('i32', counts);
        scan(job, buffer);
        return job.read(buffer);
      });
      assert.deepEqual(offsets, expected);
    }
  });

  it('refuse a total that would wrap', () =>
    assert.rejects(
      fetchFrom('test', device, (job) => scanToTotal(job, job.upload('i32', new Int32Array(6).fill(2 ** 30)))),
      { name: 'LimitError' },
    ));
});
