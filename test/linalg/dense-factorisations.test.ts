import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { epsilonOf, realOf } from '../../src/core/dtype.js';
import { ArgumentError, dense, DeviceError, ShapeError } from '../../src/index.js';
import { Matrix } from '../../src/linalg/dense/matrix.js';
import { schur, schurEigenvectors, sortSchur } from '../../src/linalg/dense/schur.js';
import { eigh, pinv, qr, svd } from '../../src/linalg/factorisations.js';
import { simulator } from '../../src/testing.js';
import {
  added,
  adjoint,
  assertNear,
  assertValues,
  denseOf,
  diagonalOf,
  gridOf,
  identity,
  largest,
  product,
  randomGrid,
  reflection,
  tabulate,
} from './plain-matrices.js';

const SHAPES = [
  [1, 1],
  [1, 5],
  [5, 1],
  [2, 2],
  [9, 4],
  [4, 9],
  [23, 23],
];

for (const dtype of ['f64', 'c128', 'f32', 'c64'] as const) {
  const tolerance = 200 * epsilonOf(dtype);
  const awkward = SHAPES.flatMap(([m, n], seed) => [
    randomGrid(m, n, dtype, seed),
    randomGrid(m, n, dtype, seed, 0.15),
    product(randomGrid(m, 2, dtype, seed), randomGrid(2, n, dtype, seed + 1)),
    tabulate(m, n, () => 0),
    tabulate(m, n, (i, j) => Number(j === i + 1)),
    tabulate(m, n, (i, j) => 10 ** (-i - j)),
  ]);

  describe(`small dense factorisations of ${dtype}`, () => {
    it('qr gives orthonormal columns and a triangle that multiply back', () => {
      for (const A of awkward) {
        const { q, r } = qr(denseOf(A, dtype));
        const [Q, R] = [gridOf(q), gridOf(r)];
        assert.deepEqual([q.dtype, r.dtype], [dtype, dtype]);
        assertNear(product(Q, R), A, tolerance);
        assertNear(product(adjoint(Q), Q), identity(Math.min(A.length, A[0].length)), tolerance);
        assert.equal(largest(R.map((row, i) => row.slice(0, i))), 0);
      }
    });

    it('svd gives orthonormal vectors and descending values, at any rank', () => {
      for (const A of awkward) {
        const { u, s, vt } = svd(denseOf(A, dtype));
        const [U, values, Vt] = [gridOf(u), s.toArray() as number[], gridOf(vt)];
        assert.equal(s.dtype, realOf(dtype));
        assertNear(product(U, diagonalOf(values), Vt), A, tolerance);
        assertNear(product(adjoint(U), U), identity(values.length), tolerance);
        assertNear(product(Vt, adjoint(Vt)), identity(values.length), tolerance);
        assert.deepEqual(
          values,
          values.map(Math.abs).sort((a, b) => b - a),
        );
      }
    });

    it('eigh finds planted eigenvalues, repeated ones included', () => {
      const planted = [-3, -3, 0, 0, 0, 1e-9, 1, 2, 2, 7];
      const Q = product(reflection(10, dtype, 1), reflection(10, dtype, 2));
      const A = product(Q, diagonalOf(planted), adjoint(Q));
      const { values, vectors } = eigh(denseOf(A, dtype));
      const V = gridOf(vectors);
      assertValues(values, planted, tolerance);
      assertNear(product(A, V), product(V, diagonalOf(planted)), tolerance);
      assertNear(product(adjoint(V), V), identity(10), tolerance);
    });

    it('pinv inverts the singular values that are not zero', () => {
      const [U, V] = [reflection(6, dtype, 3), reflection(4, dtype, 4)];
      const middle = (rows: number, cols: number, values: number[]) =>
        tabulate(rows, cols, (i, j) => (i === j ? values[i] : 0));
      const A = denseOf(product(U, middle(6, 4, [4, 2, 0.5, 0]), V), dtype);
      assertNear(gridOf(pinv(A)), product(V, middle(4, 6, [0.25, 0.5, 2, 0]), U), tolerance);
      assertNear(gridOf(pinv(A, { rtol: 0.2 })), product(V, middle(4, 6, [0.25, 0.5, 0, 0]), U), tolerance);
    });
  });
}

describe('small dense factorisations', () => {
  it('neither overflow nor underflow', () => {
    for (const size of [1e300, 1e-300]) {
      const A = dense.from([
        [2 * size, size],
        [size, 2 * size],
      ]);
      assertValues(eigh(A).values, [size, 3 * size], 1e-14 * size);
      assertValues(svd(A).s, [3 * size, size], 1e-14 * size);
      assert.ok(Math.abs(Math.abs(qr(A).r.get(0, 0)) / size - Math.sqrt(5)) < 1e-14);
    }
  });

  it('take empty matrices, integers and transposed views', () => {
    assert.deepEqual(qr(dense.zeros([0, 3])).r.shape, [0, 3]);
    assert.deepEqual(svd(dense.zeros([3, 0])).u.shape, [3, 0]);
    assert.deepEqual(eigh(dense.zeros([0, 0])).vectors.shape, [0, 0]);
    assert.deepEqual(pinv(dense.zeros([0, 2])).shape, [2, 0]);
    assert.deepEqual(
      pinv(
        dense.from(
          [
            [0, 2, 0],
            [0, 0, 4],
          ],
          { dtype: 'i32' },
        ).T,
      )
        .abs()
        .toArray(),
      [
        [0, 0.5, 0],
        [0, 0, 0.25],
      ],
    );
  });

  it('refuse what they cannot factor, by name', () => {
    assert.throws(() => svd(dense.from([[1, NaN]])), { name: 'ArgumentError', message: /svd: entry \(0, 1\) is NaN/ });
    assert.throws(
      () =>
        eigh(
          dense.from([
            [1, 2],
            [0, 1],
          ]),
        ),
      /eigh: the matrix is not symmetric/,
    );
    assert.throws(() => eigh(dense.ones([2, 3])), ShapeError);
    assert.throws(() => qr(dense.ones([3])), ShapeError);
    assert.throws(() => pinv(dense.ones([2, 2]), { rtol: -1 }), ArgumentError);
    assert.throws(() => qr(dense.ones([2, 2], { device: simulator() })), DeviceError);
  });

  it('reach a sorted Schur form and eigenvectors, even of cycles and Jordan blocks', () => {
    const n = 12;
    const nested = (M: Matrix) => tabulate(M.rows, M.cols, (i, j) => M.get(i, j));
    const jordan = tabulate(n, n, (i, j) => Number(j === i + 1));
    const H = reflection(n, 'f64', 7);
    const cycle = tabulate(n, n, (i, j) => Number(i === (j + 1) % n));
    for (const A of [
      randomGrid(n, n, 'f64', 5),
      randomGrid(n, n, 'c128', 6),
      cycle,
      added(jordan, identity(n)),
      product(H, jordan, H),
    ]) {
      const form = schur(Matrix.of(n, n, true, (i, j) => A[i][j]));
      sortSchur(form, ({ re }) => re);
      const [Q, T, X] = [form.Q, form.T, schurEigenvectors(form, n)].map(nested);
      const values = T.map((row, i) => row[i]);
      assertNear(product(Q, T, adjoint(Q)), A, 1e-13);
      assert.equal(largest(T.map((row, i) => row.slice(0, i))), 0);
      assert.ok(values.every((value, i) => i === 0 || values[i - 1].re <= value.re));
      assertNear(product(A, X), product(X, diagonalOf(values)), 1e-13);
      assertValues(
        denseOf([product(adjoint(X), X).map((row, i) => row[i])], 'c128').reshape([n]),
        Array(n).fill(1),
        1e-13,
      );
    }
  });
});
