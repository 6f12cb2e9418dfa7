// A linear layer in f16 that keeps a tenth of its weights: the forward pass, and both gradients. Sums are kept in f32.
import assert from 'node:assert/strict';
import { type AnyArray, dense, matmul, sddmm, sparse } from 'lacuna';

const [batch, inputs, outputs] = [32, 512, 256];
const options = { dtype: 'f16' } as const;

// A tenth of a normal distribution lies further than 1.645 from 0.
const trained = dense.normal([outputs, inputs], { seed: 1, ...options });
const W = sparse.fromDense(trained.mul(trained.abs().gt(1.645)));
const bias = dense.normal([outputs], { seed: 2, ...options });
console.log(`${W.nnz} of ${outputs * inputs} weights are left.`);

// y = x·Wᵀ + bias. With beta = 1, the product is added to what `out` holds.
const x = dense.normal([batch, inputs], { seed: 3, ...options });
const y = dense.zeros([batch, outputs], options).add(bias);
matmul(x, W.T, { out: y, beta: 1 });
console.log('Output:', y);

// The gradient of the weights is computed only where there is a weight.
const dy = dense.normal([batch, outputs], { seed: 4, ...options });
const kept = W.mapStored(() => true);
const dx = dy.matmul(W);
const dW = sddmm(kept, dy.T, x);

// Each result is the exact one, rounded once to f16.
const exact = (array: AnyArray): AnyArray => array.astype('f64');
const check = (result: AnyArray, expected: AnyArray): void => {
  const [got, wanted] = [result, expected].map((array) => (array.toArray() as number[][]).flat());
  got.forEach((value, k) => assert.ok(Math.abs(value - wanted[k]) <= 2 ** -11 * Math.abs(wanted[k]) + 1e-4));
};
const full = exact(W.toDense());
check(y, matmul(exact(x), full.T).add(bias));
check(dx, matmul(exact(dy), full));
check(dW, matmul(exact(dy).T, exact(x)).mul(kept));
