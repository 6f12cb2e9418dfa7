// These fill the card, or read how much of it is free, so nothing else may be using it.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { it } from 'node:test';
import { Worker } from 'node:worker_threads';
import { cuda } from '../../src/cuda.js';
import type { WebGpuDevice } from '../../src/devices/webgpu/device.js';
import { dense, type DenseArray, type Device, OutOfMemoryError, sparse } from '../../src/index.js';
import { cg } from '../../src/linalg/index.js';
import { hasCard } from '../cuda/card.js';
import { describeDevices } from '../support/devices.js';

const MIB = 2 ** 20;

/** Takes arrays of each size in turn until there is no room for another. */
async function fill(device: Device, sizes: number[]) {
  const held: DenseArray[] = [];
  for (const bytes of sizes) {
    for (let array; ; array = undefined) {
      try {
        array = dense.zeros([bytes / 4], { dtype: 'f32', device });
        await device.sync();
        held.push(array);
      } catch (error) {
        assert.ok(error instanceof OutOfMemoryError && error.needed >= bytes, error as Error);
        array?.dispose();
        break;
      }
    }
  }
  return held;
}

describeDevices('a full card', ({ name, device }) => {
  if (name === 'webgpu') {
    it('computes with the largest buffer allowed, and refuses one element more', async () => {
      const { limits } = (device as WebGpuDevice).gpuDevice;
      const most = Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize, 2 ** 31 - 16) / 4;
      using x = dense.full([most], 3, { dtype: 'i32', device });
      using extremes = device.scope(() => x.min().add(x.max()));
      assert.equal((await extremes.read()).item(), 6);
      assert.throws(() => dense.zeros([most + 1], { dtype: 'i32', device }), { name: 'LimitError' });
    });

    it('keeps 1 GiB of freed memory, and no more', async () => {
      await device.sync();
      device.trim();
      const arrays = Array.from({ length: 9 }, () => dense.zeros([32 * MIB], { device }));
      const pooled = arrays.map((array) => (array.dispose(), device.memory().pooled / MIB));
      assert.deepEqual(pooled.slice(6), [896, 1024, 1024]);
      device.trim();
    });
  }

  // A software adapter's memory is the host's.
  const isCard = name === 'cuda' || (name === 'webgpu' && device.capabilities.workers > 2);
  if (!isCard) return;

  it('refuses operations part of the way through, and runs them once there is room', async () => {
    const N = 2 ** 20;
    using A = sparse.diags([-1, 4, -1], [-1, 0, 1], [N, N], { dtype: 'f32' }).to(device);
    using ones = dense.ones([N], { dtype: 'f32', device });
    const work = async () => {
      using squared = A.matmul(A);
      using b = A.matmul(ones);
      using x = (await cg(A, b)).x;
      assert.equal((await squared.read()).nnz, 5 * N - 6);
      assert.ok((await x.read()).toTypedArray().every((value) => Math.abs(value - 1) < 0.02));
    };
    await device.sync();
    const before = device.memory().used;
    const spare = Array.from({ length: 32 }, () => dense.zeros([4 * MIB], { dtype: 'f32', device }));
    // CUDA fills a large card far sooner than WebGPU does.
    const bulk = hasCard() ? await fill(cuda(), [7168 * MIB, 1024 * MIB]) : [];
    const held = [...bulk, ...(await fill(device, [1024 * MIB, 64 * MIB, 4 * MIB]))];
    let refusals = 0;
    for (; ; refusals++) {
      try {
        await work();
        break;
      } catch (error) {
        assert.ok(error instanceof OutOfMemoryError && spare.length > 0, error as Error);
        await device.sync().catch((later) => assert.ok(later instanceof OutOfMemoryError, later));
        spare.pop()!.dispose();
      }
    }
    assert.ok(refusals > 1, `it was refused ${refusals} times`);
    for (const array of [...spare, ...held]) array.dispose();
    await work();
    await device.sync();
    assert.ok(device.memory().used - before < 64 * MIB);
    if (name === 'cuda') {
      // What this device's pool keeps is another device's for the asking.
      dense.zeros([2 ** 30], { dtype: 'f32', device: cuda({ poolLimit: 0 }) }).dispose();
      assert.equal(device.memory().pooled, 0);
    }
    for (const filled of [device, ...bulk.map((array) => array.device)]) filled.trim();
  });

  if (name !== 'cuda') return;
  it("gets back a terminated worker's memory", async () => {
    const before = device.pool.available();
    const worker = new Worker(new URL('gpu-work.js', import.meta.url), { argv: [name, Infinity], stdout: true });
    await once(worker.stdout, 'data');
    const during = device.pool.available();
    await worker.terminate();
    assert.ok(before - during >= 256 * MIB);
    assert.ok(before - device.pool.available() <= 8 * MIB, `${before - device.pool.available()} bytes were left`);
  });
});
