// Hopper has tensor instructions of its own. This process takes the card for an Ampere, to run every other card's.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { call, takes } from '../../src/api/call.js';
import { cuda } from '../../src/cuda.js';
import type { CudaDevice } from '../../src/devices/cuda/device.js';
import { dense, type DenseArray } from '../../src/index.js';
import { multiplyDense } from '../../src/ops/products/dense.js';
import { randomStream } from '../support/generate.js';
import { withCard } from './card.js';

const multiply = (a: DenseArray, b: DenseArray) =>
  call('matmul', [], takes(0), (open) => multiplyDense('matmul', open.dense(a), open.dense(b)));

test("products by Ampere's tensor instructions agree with the CPU's, in every layout", withCard, () => {
  const gpu = cuda() as CudaDevice;
  Object.assign(gpu.context.card, { architecture: Math.min(gpu.context.card.architecture, 80) });
  const random = randomStream(1);
  const matrix = (dtype: 'f16' | 'f64', shape: number[], transposed: boolean) => {
    const values = Float32Array.from({ length: shape[0] * shape[1] }, () => Math.floor(random() * 7) - 3);
    const stored = dense.from(values, { shape: transposed ? shape.toReversed() : shape, dtype });
    return transposed ? stored.T : stored;
  };
  for (const [m, k, n] of [
    [150, 333, 141],
    [2048, 264, 2048],
  ]) {
    for (let layout = 0; layout < 8; layout++) {
      const dtype = layout & 4 ? 'f64' : 'f16';
      const [a, b] = [matrix(dtype, [m, k], (layout & 2) > 0), matrix(dtype, [k, n], (layout & 1) > 0)];
      const actual = gpu.scope(() => multiply(a.to(gpu), b.to(gpu)).toTypedArray());
      assert.deepEqual(actual, multiply(a, b).toTypedArray());
    }
  }
});
