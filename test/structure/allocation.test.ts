import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Simulator } from '../../src/devices/simulator/device.js';
import { dense, fromShared, nonzero, OutOfMemoryError, sparse, topK } from '../../src/index.js';
import { withoutLeaks } from '../support/devices.js';

const device = new Simulator({});
const matrix = () =>
  sparse.fromDense(
    [
      [1, 0, 2],
      [0, 0, 3],
      [4, 5, 0],
    ],
    { device },
  );
const vector = () => dense.from([2, 0, 2], { device });

const OPERATIONS: Record<string, () => unknown> = {
  fromTriplets: () => sparse.fromTriplets({ rows: vector(), cols: [1, 1, 1], values: [1, 2, 3], shape: [3, 3] }),
  fromCsr: () => sparse.fromCsr({ indptr: [0, 2], indices: [1, 0], values: [1, 2], shape: [1, 2] }, { device }),
  asFormat: () => matrix().asFormat('dcsc').asFormat(['compressed', 'dense']).prune().toDense(),
  'a cached conversion': () => matrix().T.matmul(vector()),
  export: () => [matrix().T.toCsr(), matrix().T.toCoords()],
  reshape: () => matrix().T.reshape([9]),
  slice: () => matrix().slice([1, 3], [null, null, -2]),
  take: () => matrix().take(vector(), { axis: 1 }).compress(vector(), { axis: 0 }),
  nonzero: () => nonzero(matrix()),
  topK: () => topK(matrix(), 2),
  triangles: () => matrix().triu().diagonal(),
  diags: () => sparse.diags([1, 2], [0, 1], [3, 3], { device }),
  joining: () => sparse.stack([sparse.kron(matrix(), vector()), sparse.block([[matrix(), matrix(), matrix()]])]),
  random: () => sparse.random([3, 4], { nnz: 9, seed: 1, device }),
  assembler: () => sparse.assembler({ elements: [[1, 0]], shape: [2, 2] }, { device }).assemble([1, 2, 3, 4]),
  put: () => vector().put(vector(), 1).copyFrom([1, 2, 3]),
  fromShared: () => fromShared(matrix().share(), { device }),
};

for (const [name, operation] of Object.entries(OPERATIONS)) {
  it(`${name} leaks nothing when each of its allocations fails in turn`, async () => {
    const before = device.pool.allocations;
    await withoutLeaks(device, operation);
    const count = device.pool.allocations - before;
    assert.ok(count > 2);
    for (let failing = 1; failing <= count; failing++) {
      device.pool.failAllocation(failing);
      await withoutLeaks(device, () => assert.throws(operation, OutOfMemoryError));
    }
  });
}
