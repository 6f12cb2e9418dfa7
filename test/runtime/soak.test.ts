// A short soak. The long one, which also watches the host's memory, is test/heavy/soak.test.ts.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import type { Backend } from '../../src/runtime/backend.js';
import { simulator } from '../../src/testing.js';
import { soak } from './soak.js';

it('mixed operations give right answers, and leave nothing on the device, even if left to the collector', async () => {
  const device = simulator({ portable: true }) as Backend;
  const [, after] = await soak(device, { operations: 200, stages: 1, dtypes: ['f32'] });
  assert.equal(after.device, 0);
});
