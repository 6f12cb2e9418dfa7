import assert from 'node:assert/strict';
import { it } from 'node:test';
import { hasOneSubgroupSize } from '../../src/devices/webgpu/adapter.js';

it('subgroups are used on NVIDIA under Direct3D, but on no card that may choose another size', () => {
  for (const [vendor, subgroupMinSize, subgroupMaxSize, expected] of [
    ['nvidia', 32, 32, true],
    ['nvidia', 32, 128, true],
    ['nvidia', 4, 128, false],
    ['apple', 32, 32, true],
    ['amd', 32, 128, false],
    ['amd', 32, 64, false],
    ['intel', 8, 128, false],
  ] as const) {
    const info = { vendor, subgroupMinSize, subgroupMaxSize };
    assert.equal(hasOneSubgroupSize(info as GPUAdapterInfo), expected, JSON.stringify(info));
  }
});
