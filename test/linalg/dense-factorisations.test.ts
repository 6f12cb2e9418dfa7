import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { ArgumentError, dense, ShapeError } from '../../src/index.js';
import { Matrix } from '../../src/linalg/dense/matrix.js';
import { schur, schurEigenvectors, sortSchur } from '../../src/linalg/dense/schur.js';
import { eigh, pinv, qr, svd } from '../../src/linalg/factorisations.js';
import {
  added,
  adjoint,
  assertNear,
  assertValues,
  denseOf,
  diagonalOf,
  identity,
  largest,
  product,
  randomGrid,
  reflection,
  tabulate,
} from './plain-matrices.js';

describe('small dense factorisations', () => {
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
