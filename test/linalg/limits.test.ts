/** Each limit that the manual states for the solvers and graphs, from both sides. */
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { MAX_ENTRIES } from '../../src/core/limits.js';
import { pagerank } from '../../src/graph/index.js';
import { dense, sparse, type SparseArray } from '../../src/index.js';
import { TRAPEZOID_PADDING } from '../../src/kernels/dense/trapezoid.js';
import { checkFactorSize } from '../../src/ops/direct/analysis.js';
import { amg, bicgstab, cg, eigsh, gmres, lsmr, lsqr, lu, minres, solve } from '../../src/linalg/index.js';
import type { Job } from '../../src/runtime/job.js';
import { simulator } from '../../src/testing.js';
import { randomStream } from '../support/generate.js';
import { assertValues, gridLaplacian } from './plain-matrices.js';

describe('solve', () => {
  const chosen = async (A: SparseArray, columns = 1) => {
    const { method, preconditioner, converged } = await solve(
      A,
      dense.ones([A.shape[0], columns], { device: A.device }),
    );
    assert.ok(converged);
    return [method, preconditioner].join(' ').trim();
  };

  it('iterates where factors would fill in, unless there are many columns to share their cost', async () => {
    const cube = gridLaplacian([32, 32, 32]);
    assert.deepEqual(
      [await chosen(gridLaplacian([32_768])), await chosen(cube), await chosen(cube, 8)],
      ['cholesky', 'cg amg', 'cholesky'],
    );
  });

  it('soon leaves an iteration that is getting nowhere', async () => {
    const { method, iterations } = await solve(gridLaplacian([260, 260], { shift: -0.05 }), dense.ones([67_600]));
    assert.ok(method === 'ldl' && iterations < 30, `${method} after ${iterations} iterations`);
  });

  it('refuses to precondition least squares from a block of A, which is not a block of AᴴA', async () => {
    const A = sparse.eye(2);
    const partition = { shape: A.shape, sum: () => {}, block: () => A.mul(1) };
    const operator = { shape: A.shape, partition, apply: (x) => x, applyAdjoint: (x) => x };
    await assert.rejects(
      solve(operator, dense.ones([2]), { method: 'lsmr', preconditioner: 'jacobi' }),
      /made from AᴴA/,
    );
  });

  it('leaves multigrid for a row of over 1000 entries', async () => {
    const withRowOf = (length: number) => {
      const cols = Array.from({ length: length - 1 }, (_, k) => k + 1);
      const [rows, values] = [0, -1e-4].map((value) => cols.map(() => value));
      const spokes = sparse.fromTriplets({ rows, cols, values, shape: [5000, 5000] });
      return sparse.eye(5000).add(spokes).add(spokes.T).to(simulator());
    };
    assert.deepEqual([await chosen(withRowOf(1000)), await chosen(withRowOf(1001))], ['cg amg', 'cg jacobi']);
  });
});

describe('the iterative solvers', () => {
  it('take entries from 1e-150 to 1e150, and beyond that are right or say that they have not converged', async () => {
    for (const solver of [cg, minres, gmres, bicgstab, lsqr, lsmr]) {
      for (const size of [1e-300, 1e-150, 1e150, 1e300]) {
        const A = sparse
          .fromDense([
            [2, 1],
            [1, 3],
          ])
          .mul(size / (size > 1 ? 3 : 1));
        const { x, converged } = await solver(A, A.matmul(dense.from([1, 2])).div(size));
        assert.ok(converged || Math.abs(Math.log10(size)) > 151, `${solver.name} at ${size}`);
        if (converged) assertValues(x.mul(size), [1, 2], 1e-6);
      }
    }
  });
});

describe('options', () => {
  const line = gridLaplacian([40]);
  const sides: [string, (value: number) => unknown, accepted: number[], refused: number[]][] = [
    ['nearNullSpace', (k) => amg(line, { nearNullSpace: dense.ones([40, k]) }), [1, 32], [0, 33]],
    ['blockSize', (blockSize) => amg(gridLaplacian([blockSize || 1]), { blockSize }), [1, 32], [0, 33]],
    ['sweeps', (sweeps) => amg(line, { sweeps }), [1, 8], [0, 9]],
    ['threshold', (threshold) => amg(line, { threshold }), [0, 0.999], [-0.001, 1]],
    ['k', (k) => eigsh(line, { k }), [1, 40], [0, 41]],
    ['basisSize', (basisSize) => eigsh(line, { k: 3, basisSize }), [14], [13]],
    ['damping', (damping) => pagerank(sparse.eye(3), { damping }), [0, 0.999], [-0.001, 1]],
  ];
  for (const [name, use, accepted, refused] of sides) {
    it(`${name} may be ${accepted.join(' or ')}, and not ${refused.join(' or ')}`, async () => {
      for (const value of accepted) await use(value);
      for (const value of refused) await assert.rejects(async () => use(value), new RegExp(`: ${name} must`));
    });
  }
});

describe('a factor', () => {
  const jobWith = (free: number) => ({ operation: 'lu', device: { pool: { available: () => free } } }) as Job;

  it('may fill the free memory, or an array, and no more', () => {
    checkFactorSize(jobWith(2 ** 33), 'f64', 2 ** 30);
    assert.throws(() => checkFactorSize(jobWith(2 ** 33), 'f64', 2 ** 30 + 1), { name: 'OutOfMemoryError' });
    checkFactorSize(jobWith(Infinity), 'c128', MAX_ENTRIES - TRAPEZOID_PADDING);
    assert.throws(() => checkFactorSize(jobWith(Infinity), 'c128', MAX_ENTRIES - TRAPEZOID_PADDING + 1), {
      name: 'LimitError',
    });
  });

  it('of an unsymmetric matrix is refused from its bound, unless an ordering is named', (context) => {
    // The long rows make AᵀA dense, but there are only 40 of them, and the other rows are a ring.
    const [n, length] = [6000, 600];
    const random = randomStream(1);
    const rows = Array.from({ length: 40 * length }, (_, k) => n - 1 - (k % 40));
    const cols = rows.map(() => Math.floor(n * random()));
    const long = sparse.fromTriplets({ rows, cols, values: rows.map(() => 1e-3), shape: [n, n] });
    const A = long.add(sparse.diags([0.5, 1, 0.5], [1 - n, 0, 1], [n, n]));
    context.mock.method((A.device as Job['device']).pool, 'available', () => 2 ** 24);
    assert.throws(() => lu(A), { name: 'OutOfMemoryError', message: /is likely to need over.*ordering: 'amd'/ });
    assert.ok(lu(A, { ordering: 'amd' }).nnz < 40 * n);
  });

  it('of a triangular matrix has no fill, in whatever order its rows come', () => {
    const n = 400;
    const triangle = sparse.random([n, n], { density: 0.05, seed: 1 }).tril().add(sparse.eye(n).mul(9));
    const A = triangle.take(
      Array.from({ length: n }, (_, k) => (7 * k) % n),
      { axis: 0 },
    );
    for (const matrix of [A, A.T]) assert.equal(lu(matrix).nnz, A.nnz);
  });
});
