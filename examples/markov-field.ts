// A Gaussian Markov random field on a grid, observed at a few points: its mean, its variances, and samples about that mean.
import assert from 'node:assert/strict';
import { dense, type DenseArray, sparse } from 'lacuna';
import { cholesky, solveTriangular } from 'lacuna/linalg';

const SIDE = 40;
const SAMPLES = 400;
const n = SIDE * SIDE;

// The prior's precision makes neighbours alike. Each observation adds its own to one point.
const [line, identity] = [sparse.diags([-1, 2.05, -1], [-1, 0, 1], [SIDE, SIDE]), sparse.eye(SIDE)];
const prior = sparse.kron(line, identity).add(sparse.kron(identity, line));
const points = [10 * SIDE + 10, 30 * SIDE + 25];
const observe = sparse.eye(n).take(points, { axis: 0 });
const [observed, precision] = [dense.from([3, -2]), 100];
const Q = prior.add(observe.T.matmul(observe).mul(precision));

const F = cholesky(Q);
const mean = F.solve(observe.T.matmul(observed).mul(precision));
const variances = F.inverseDiagonal();

// Q, reordered, is L·U with U = Lᵀ. So if z is white noise, U⁻¹·z has the covariance Q⁻¹, in that order.
const { U, cols } = F.factors();
const reordered = solveTriangular(U, dense.normal([n, SAMPLES], { seed: 1 }));
const deviations = sparse.eye(n).take(cols, { axis: 1 }).matmul(reordered);
const sampled = deviations.mul(deviations).mean({ axis: 1 }) as DenseArray;

for (const point of [points[0], points[0] + 1, 20 * SIDE + 20]) {
  const [average, exact, estimate] = [mean, variances, sampled].map((values) => values.get(point).toFixed(3));
  console.log(`point ${point}: mean ${average}, variance ${exact}, and from ${SAMPLES} samples ${estimate}`);
}
assert.ok(sampled.div(variances).sub(1).abs().mean().item() < 2 * Math.sqrt(2 / SAMPLES));
