// CP decomposition by alternating least squares: T[i,j,k] ≈ Σᵣ A[i,r]·B[j,r]·C[k,r], for a sparse T.
import assert from 'node:assert/strict';
import { dense, type DenseArray, einsum, merge, sparse, type SparseArray } from 'lacuna';
import { pinv } from 'lacuna/linalg';

const SHAPE = [3000, 2000, 1000];
const RANK = 4;

// Four communities, each an outer product of sparse vectors: 256,000 entries in six billion positions.
const communities = Array.from({ length: RANK }, (_, r) => {
  const vectors = SHAPE.map((size, axis) => sparse.random([size], { nnz: 40, seed: 3 * r + axis }));
  return einsum('i,j,k->ijk', ...vectors) as SparseArray;
});
const T = merge(communities);

/** The matricised tensor times the Khatri-Rao product of the other two factors (MTTKRP), for each mode. */
const MTTKRP = ['ijk,jr,kr->ir', 'ijk,ir,kr->jr', 'ijk,ir,jr->kr'];

const factors = SHAPE.map((size, seed) => dense.uniform([size, RANK], { seed }));
const gram = (factor: DenseArray): DenseArray => factor.T.matmul(factor);
const normSquared = T.norm().item() ** 2;

/** Solves for each factor in turn, and gives ‖T − model‖ / ‖T‖ without ever forming the model. */
function sweep(): number {
  let errorSquared = 0;
  MTTKRP.forEach((subscripts, mode) => {
    const [U, V] = factors.filter((_, other) => other !== mode);
    const projected = einsum(subscripts, T, U, V) as DenseArray;
    const normal = gram(U).mul(gram(V));
    const factor = (factors[mode] = projected.matmul(pinv(normal)));
    errorSquared = normSquared - 2 * einsum('ir,ir', factor, projected).item() + gram(factor).mul(normal).sum().item();
  });
  return Math.sqrt(Math.max(errorSquared, 0) / normSquared);
}

let error = Infinity;
for (let step = 1; step <= 50 && error > 1e-6; step++) {
  error = sweep();
  console.log(`sweep ${step}: relative error ${error.toExponential(1)}`);
}
assert.ok(error <= 1e-6, 'the four communities were not found');

// The model, on T's own pattern, is T.
const model = einsum(
  'ijk,ir,jr,kr->ijk',
  T.mapStored((value) => value.mul(0).add(1)),
  ...factors,
);
assert.ok(T.sub(model).norm().item() <= 1e-5 * Math.sqrt(normSquared));
