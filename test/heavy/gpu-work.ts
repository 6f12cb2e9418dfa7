/**
 * A program for gpu-survival.test.ts, as a process or a worker: `gpu-work.js DEVICE ROUNDS [catch]`. Each round checks
 * its own answers. It prints "working" after the first, and "done" at the end. With `catch`, Ctrl-C ends it early.
 */
import assert from 'node:assert/strict';
import { cuda } from '../../src/cuda.js';
import { dense, sparse } from '../../src/index.js';
import { cg } from '../../src/linalg/index.js';
import { testAdapter } from '../support/webgpu.js';

const [name, rounds, catches] = process.argv.slice(2);
const device = name === 'cuda' ? cuda() : await testAdapter();
const interrupt = new AbortController();
if (catches) process.once('SIGINT', () => interrupt.abort());

const [N, HELD_BYTES] = [2000, 2 ** 28];
const A = sparse.diags([-1, 2.0625, -1], [-1, 0, 1], [N, N], { dtype: 'f32' }).to(device);
const ones = dense.ones([N], { dtype: 'f32', device });
// Never disposed of: the end of the thread has to free it.
if (name === 'cuda') dense.zeros([HELD_BYTES / 4], { dtype: 'f32', device });

/** A solver's replayed commands, a product that reads a size back, and memory given back to the driver. */
async function round() {
  using b = A.matmul(ones);
  using x = (await cg(A, b, { signal: interrupt.signal })).x;
  assert.ok((await x.read()).toTypedArray().every((value) => Math.abs(value - 1) < 0.02));
  using squared = A.matmul(A);
  assert.equal((await squared.read()).nnz, 5 * N - 6);
  device.trim();
}

try {
  for (let k = 0; k < Number(rounds); k++) {
    await round();
    if (k === 0) console.log('working');
    await new Promise(setImmediate);
  }
} catch (error) {
  if (error !== interrupt.signal.reason) throw error;
  assert.equal((await ones.sum().read()).item(), N);
}
console.log('done');
