import assert from 'node:assert/strict';
import { it } from 'node:test';
import { trace } from '../../src/core/trace.js';
import { ArgumentError, dense, profile } from '../../src/index.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';

describeDevices('profile', ({ device }) => {
  const full = () => dense.full([1000], 3, { device, dtype: 'f32' }).ready();

  it('counts operations, kernels and transfers, and returns the result', () =>
    withoutLeaks(device, async () => {
      const report = await profile(async () => {
        await full();
        return (await (await full()).read()).get(999);
      });
      const entry = (kind: string, name: string) =>
        report.entries.find((one) => one.kind === kind && one.name === name && one.device.startsWith(device.name))!;
      assert.deepEqual(
        [report.result, entry('operation', 'dense.full').count, entry('kernel', 'fill').count],
        [3, 2, 2],
      );
      assert.ok(entry('transfer', 'to host').bytes >= 4000 && report.totals.kernel.milliseconds >= 0);
      assert.match(report.toString(), /kernel +fill .* 2 /);
      const spans = report.trace().traceEvents.filter(({ name }) => name === 'fill');
      assert.equal(spans.filter(({ cat, ph }) => cat === 'kernel' && ph === 'X').length, 2);
    }));

  it('nests, and is off again after an error', () =>
    withoutLeaks(device, async () => {
      const outer = await profile(async () => [await profile(full), await full()] as const);
      assert.deepEqual([outer.totals.kernel.count, outer.result[0].totals.kernel.count], [2, 1]);
      await assert.rejects(profile(() => dense.zeros([-1])));
      await assert.rejects(profile(3 as never), ArgumentError);
      assert.equal(trace.listener, undefined);
    }));
});
