import assert from 'node:assert/strict';
import { it } from 'node:test';
import { dense } from '../../src/index.js';
import type { Backend } from '../../src/runtime/backend.js';
import { simulator } from '../../src/testing.js';

it("a loop that never yields, and disposes of nothing, does not fill a GPU's memory", ({ mock }) => {
  const [device, total] = [simulator() as Backend, 2 ** 18];
  mock.method(device.pool, 'available', () => total - device.pool.used);
  let x = dense.zeros([2 ** 10], { device });
  for (let turn = 0; turn < 100; turn++) x = x.add(1);
  assert.equal(x.sum().item(), 100 * 2 ** 10);
  assert.ok(device.memory().peak < total);
});
