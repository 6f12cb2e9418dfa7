// The largest arrays that the limits allow. It needs about 5 GB. test/runtime/limits.test.ts has the refusals.
import assert from 'node:assert/strict';
import { it } from 'node:test';
import { dense, nonzero, sparse } from '../../src/index.js';
import { describeDevices } from '../support/devices.js';

const MOST = 2 ** 31 - 2 ** 20;

describeDevices('at the limit of 2³¹ − 2²⁰', ({ name, device }) => {
  if (name !== 'native' && name !== 'cuda') return;

  it('a dense array is written, mapped, reduced and searched to its last element', () => {
    using flags = dense.zeros([MOST], { dtype: 'bool', device }).put([0, MOST - 1], true);
    assert.deepEqual([flags.get(MOST - 1), flags.get(MOST - 2), flags.countNonzero().item()], [true, false, 2]);
    assert.deepEqual(nonzero(flags)[0].toArray(), [0, MOST - 1]);
    assert.deepEqual(flags.slice([-2, null]).toArray(), [false, true]);
    using grid = flags.reshape([2 ** 11 - 1, 2 ** 20]);
    assert.deepEqual([grid.sum({ axis: 0 }).get(-1), grid.sum({ axis: 1 }).get(-1)], [1, 1]);
    flags.not({ out: flags }).put([MOST - 1], true);
    assert.deepEqual([flags.sum().item(), flags.argmax().item()], [MOST - 1, 1]);
  });

  it('a sparse array stores that many entries', () => {
    const entry = { coords: [[MOST - 1]], values: [true], shape: [MOST] };
    using A = sparse.fromCoords(entry, { format: ['dense'], device });
    assert.deepEqual([A.nnz, A.get(-1), A.get(-2), A.countNonzero().item()], [MOST, true, false, 1]);
  });
});

it('toArray gives 2²⁵ values', () => {
  const values = dense.arange(2 ** 25, { dtype: 'i32' }).toArray<number[]>();
  assert.deepEqual([values.length, values.at(-1)], [2 ** 25, 2 ** 25 - 1]);
});

it('nested rows may hold more values than one JavaScript list can', () => {
  for (const row of [new Float32Array(2 ** 14).fill(1), Array(2 ** 14).fill(1)]) {
    using ones = dense.from(Array(2 ** 13 + 1).fill(row), { dtype: 'f32' });
    assert.equal(ones.countNonzero().item(), 2 ** 27 + 2 ** 14);
  }
});
