// Hopper has tensor instructions of its own. This process takes the card for an Ampere, to run every other card's.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { call } from '../../src/api/arrays.js';
import { cuda } from '../../src/cuda.js';
import type { CudaDevice } from '../../src/devices/cuda/device.js';
import { dense, type DenseArray } from '../../src/index.js';
import { multiplyDense } from '../../src/ops/products/dense.js';
import { randomStream } from '../support/generate.js';
import { withCard } from './card.js';

const multiply = (a: DenseArray, b: DenseArray) =>
  call('matmul', (open) => multiplyDense('matmul', open.dense(a), open.dense(b)));

test("f16 products by Ampere's tensor instructions agree with the CPU's, in every layout", withCard, () => {
  const gpu = cuda() as CudaDevice;
  Object.assign(gpu.context.card, { architecture: Math.min(gpu.context.card.architecture, 80) });
  const random = randomStream(1);
  const matrix = (shape: number[], transposed: boolean) => {
    const values = Float32Array.from({ length: shape[0] * shape[1] }, () => Math.floor(random() * 7) - 3);
    const stored = dense.from(values, { shape: transposed ? shape.toReversed() : shape, dtype: 'f16' });
    return transposed ? stored.T : stored;
  };
  for (const [m, k, n] of [
    [150, 333, 141],
    [2048, 264, 2048],
  ]) {
    for (const layout of [0, 1, 2, 3]) {
      const [a, b] = [matrix([m, k], layout > 1), matrix([k, n], layout % 2 > 0)];
      const actual = gpu.scope(() => multiply(a.to(gpu), b.to(gpu)).toTypedArray());
      assert.deepEqual(actual, multiply(a, b).toTypedArray());
    }
  }
});
