import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  type Complex,
  cpu,
  dense,
  type DenseArray,
  DeviceError,
  DisposedError,
  LacunaError,
  ShapeError,
  SingularError,
  sparse,
  type SparseArray,
} from '../../src/index.js';
import { amd, cholesky, ldl, lu, rcm } from '../../src/linalg/factorisations.js';
import { simulator } from '../../src/testing.js';
import { randomStream } from '../support/generate.js';
import { needsProgram } from '../support/needs.js';
import {
  added,
  adjoint,
  assertNear,
  assertValues,
  denseOf,
  diagonalOf,
  gridLaplacian,
  gridOf,
  gridSpectrum,
  identity,
  largest,
  lift,
  product,
  randomGrid,
  sparseOf,
  tabulate,
  type Grid,
} from './plain-matrices.js';

const js = cpu({ tier: 'js' });

function assertSolves(A: Grid, x: DenseArray, B: Grid, tolerance = 1e-14) {
  const X = gridOf(x);
  assertNear(product(A, X), B, tolerance * (A.length * largest(A) * largest(X) + largest(B)));
}

/** The largest entry of b − A·x, by a plain loop over a real matrix. */
function worstResidual(A: SparseArray, x: DenseArray, b: DenseArray) {
  const [{ indptr, indices, values }, solution] = [A.toCsr(), x.toTypedArray()];
  return Array.from(b.toTypedArray()).reduce((worst, rest, i) => {
    for (let p = indptr[i]; p < indptr[i + 1]; p++) rest -= values[p] * solution[indices[p]];
    return Math.max(worst, Math.abs(rest));
  }, 0);
}

function shuffled(n: number, seed: number) {
  const random = randomStream(seed);
  const keys = Array.from({ length: n }, random);
  return keys.map((_, i) => i).sort((a, b) => keys[a] - keys[b]);
}

for (const dtype of ['f64', 'c128'] as const) {
  const cases = [
    [1, 1],
    [2, 1],
    [7, 0.3],
    [30, 0],
    [40, 0.03],
    [70, 0.1],
    [dtype === 'f64' ? 150 : 90, 0.02],
    [dtype === 'f64' ? 140 : 70, 0.5],
  ];
  const hermitian = (n: number, density: number, sign: (i: number) => number) => {
    const R = randomGrid(n, n, dtype, n, density);
    return added(added(R, adjoint(R)), diagonalOf(Array.from({ length: n }, (_, i) => sign(i) * (3 + n * density))));
  };

  describe(`direct solvers in ${dtype}`, () => {
    it('cholesky solves positive definite systems in every ordering', () => {
      for (const [n, density] of cases) {
        const [A, B] = [hermitian(n, density, () => 1), randomGrid(n, 1 + (n % 6), dtype, 2)];
        for (const ordering of ['auto', 'amd', 'rcm', 'natural', shuffled(n, 3)] as const) {
          assertSolves(A, cholesky(sparseOf(A, dtype, js), { ordering }).solve(denseOf(B, dtype)), B);
        }
        assertSolves(A, cholesky(denseOf(A, dtype, js)).solve(denseOf(B, dtype)), B);
      }
    });

    it('ldl solves quasi-definite systems', () => {
      for (const [n, density] of cases) {
        const [A, B] = [hermitian(n, density, (i) => (i % 3 ? 1 : -1)), randomGrid(n, 2, dtype, 4)];
        const F = ldl(sparseOf(A, dtype, js));
        assertSolves(A, F.solve(denseOf(B, dtype)), B);
        assert.equal(lift(F.signDet()).re, (-1) ** Math.ceil(n / 3));
      }
    });

    it('lu solves systems with a strong, a weak or an empty diagonal', () => {
      for (const [n, density] of cases) {
        const [R, B, order] = [randomGrid(n, n, dtype, n, density), randomGrid(n, 5, dtype, 5), shuffled(n, 6)];
        const symmetricPattern = added(R, adjoint(R), 0.3);
        const strong = added(symmetricPattern, identity(n), 2 + n * density);
        for (const A of [
          strong,
          added(symmetricPattern, identity(n), 0.05),
          order.map((i) => strong[i]),
          added(R, identity(n)),
        ]) {
          assertSolves(A, lu(sparseOf(A, dtype, js)).solve(denseOf(B, dtype)), B);
          assertSolves(A, lu(denseOf(A, dtype, js)).solve(denseOf(B, dtype)), B);
        }
      }
    });
  });
}

describe('direct solvers', () => {
  it('give the determinant of a matrix with known eigenvalues', () => {
    const expected = gridSpectrum([13, 17]).reduce((sum, value) => sum + Math.log(value), 0);
    for (const factor of [cholesky, ldl, lu]) {
      const F = factor(gridLaplacian([13, 17]));
      assert.ok(Math.abs(F.logDet() - expected) < 1e-10);
      assert.equal(F.signDet(), 1);
    }
    for (const shift of [-0.3, -1.1, -2.5, -3.9]) {
      const values = gridSpectrum([13, 17]).map((value) => value + shift);
      const F = lu(gridLaplacian([13, 17], { shift }));
      assert.ok(Math.abs(F.logDet() - values.reduce((sum, value) => sum + Math.log(Math.abs(value)), 0)) < 1e-8);
      assert.equal(
        F.signDet(),
        values.reduce((sign, value) => sign * Math.sign(value), 1),
      );
    }
    const F = lu(
      dense.from(
        [
          [0, { re: 0, im: 2 }],
          [3, 1],
        ],
        { dtype: 'c128' },
      ),
    );
    assert.ok(Math.abs(F.logDet() - Math.log(6)) < 1e-15);
    assertNear([[F.signDet<Complex>()]], [[{ re: 0, im: -1 }]], 1e-15);
  });

  it('refactor replaces the values, and keeps the old ones if it fails', () => {
    const b = dense.ones([100]);
    for (const factor of [cholesky, ldl, lu]) {
      const [F, second] = [factor(gridLaplacian([10, 10])), gridLaplacian([10, 10], { shift: 3 })];
      assert.equal(F.refactor(second), F);
      assert.throws(() => F.refactor(gridLaplacian([20, 5])), { name: 'ShapeError', message: /row 0 stores other/ });
      assert.throws(() => F.refactor(second.withValues(dense.zeros([second.nnz]))), SingularError);
      assert.ok(worstResidual(second, F.solve(b), b) < 1e-14);
    }
  });

  it('outlive their matrix, whose memory is used again', () => {
    const make = () => gridLaplacian([70, 70], { shift: 1 }).prune();
    const [first, b] = [cpu().scope(make), dense.ones([4900])];
    const F = lu(first);
    const { nnz } = first;
    first.dispose();
    const overwriting = Array.from({ length: 8 }, () => dense.full([nnz], 0, { dtype: 'i32' }));
    assert.ok(worstResidual(make(), F.refactor(make()).solve(b), b) < 1e-14);
    for (const array of overwriting) array.dispose();
  });

  it('take any dtype of right-hand side, and promote', () => {
    const F = cholesky(
      sparse.fromDense(
        [
          [4, 0],
          [0, 2],
        ],
        { dtype: 'f32' },
      ),
    );
    assert.equal(F.solve(dense.ones([2], { dtype: 'f32' })).dtype, 'f32');
    assert.deepEqual(F.solve(dense.from([1, 1], { dtype: 'i32' })).toArray(), [0.25, 0.5]);
    assertValues(
      F.solve(
        dense.from(
          [
            { re: 4, im: 8 },
            { re: 0, im: 2 },
          ],
          { dtype: 'c128' },
        ),
      ),
      [
        { re: 1, im: 2 },
        { re: 0, im: 1 },
      ],
      0,
    );
    assertValues(
      lu(dense.from([[{ re: 0, im: 2 }]], { dtype: 'c64' })).solve(dense.ones([1])),
      [{ re: 0, im: -0.5 }],
      0,
    );
    assert.deepEqual(
      F.solve(
        dense.from([
          [4, 2],
          [8, 4],
          [12, 6],
        ]).T,
      ).toArray(),
      [
        [1, 2, 3],
        [1, 2, 3],
      ],
    );
    assert.deepEqual(F.solve(dense.zeros([2, 0])).shape, [2, 0]);
    assert.equal(F.solve(dense.from([NaN, 2])).get(0), NaN);
  });

  it('factor an empty matrix', () => {
    for (const factor of [cholesky, ldl, lu]) {
      for (const A of [sparse.eye(0), dense.zeros([0, 0])]) {
        assert.deepEqual([factor(A).solve(dense.zeros([0])).shape, factor(A).logDet()], [[0], 0]);
      }
    }
  });

  it('are not misled by the units of rows and columns', () => {
    const units = [1e-80, 1, 1e60, 1e-5];
    const A = tabulate(4, 4, (i, j) => units[i] * units[j] * (i === j ? 4 : Math.abs(i - j) === 1 ? -1 : 0));
    const b = dense.from([3, 2, 2, 3].map((sum, i) => sum * units[i]));
    for (const factor of [cholesky, ldl, lu]) {
      assertValues(factor(sparseOf(A)).solve(b).mul(dense.from(units)), [1, 1, 1, 1], 1e-14);
    }
  });

  it('solve an ill-conditioned system that still has digits to give', () => {
    const hilbert = tabulate(9, 9, (i, j) => 1 / (i + j + 1));
    const b = denseOf(
      product(
        hilbert,
        tabulate(9, 1, () => 1),
      ),
    );
    for (const factor of [cholesky, ldl, lu]) assertValues(factor(denseOf(hilbert)).solve(b), Array(9).fill(1), 1e-3);
  });

  it('name the pivot of a singular or indefinite matrix', () => {
    const diagonal = (values: number[]) => sparseOf(diagonalOf(values));
    assert.throws(() => cholesky(diagonal([1, 2, -3, 4])), { code: 'ERR_SINGULAR', pivot: 2, message: /negative/ });
    for (const factor of [cholesky, ldl, lu])
      assert.throws(() => factor(diagonal([1, 0, 3])), { code: 'ERR_SINGULAR', pivot: 1 });
    assert.throws(
      () =>
        lu(
          sparse.fromDense([
            [1, 1, 1],
            [0, 0, 1],
            [0, 0, 2],
          ]),
        ),
      SingularError,
    );
  });

  it('notice a singular matrix whose last pivot is only rounding error', () => {
    assert.throws(
      () =>
        lu(
          dense.from([
            [1, 2, 3],
            [4, 5, 6],
            [7, 8, 9],
          ]),
        ),
      SingularError,
    );
    for (const side of [3, 10, 31, 50]) {
      const fixed = gridLaplacian([side, side + 1]).mul(0.1);
      const floating = fixed.sub(sparse.eye(fixed.shape[0]).scale({ rows: fixed.sum({ axis: 1 }) }));
      for (const factor of [cholesky, ldl, lu]) assert.throws(() => factor(floating), SingularError);
    }
    for (let seed = 0; seed < 20; seed++) {
      assert.throws(
        () => lu(denseOf(product(randomGrid(8, 7, 'f64', seed), randomGrid(7, 8, 'f64', seed + 50)))),
        SingularError,
      );
    }
  });

  it('refuse a factor that is too large, with its size, before making it', () => {
    const n = 400_000;
    const all = Int32Array.from({ length: n }, (_, i) => i);
    const column = sparse.fromTriplets({
      rows: all,
      cols: new Int32Array(n),
      values: new Float64Array(n).fill(1),
      shape: [n, n],
    });
    const arrow = column.add(column.T).add(sparse.eye(n).mul(n));
    assert.throws(
      () => cholesky(arrow, { ordering: 'natural' }),
      (error) => error instanceof LacunaError && /the factor needs 80,0\d\d,\d+,\d+ values/.test(error.message),
    );
    assert.equal(cholesky(arrow).nnz, 2 * n - 1);
  });

  it('refuse bad input by name', () => {
    const A = sparse.fromDense([
      [2, 1],
      [1, 2],
    ]);
    assert.throws(() => cholesky(A.tril()), /cholesky: the matrix is not symmetric.*\(1, 0\)/);
    assert.throws(() => ldl(dense.from([[{ re: 1, im: 1 }]], { dtype: 'c128' })), /entry \(0, 0\) is not real/);
    assert.throws(
      () =>
        lu(
          sparse.fromDense([
            [1, 0],
            [Infinity, 1],
          ]),
        ),
      /lu: entry \(1, 0\) is Infinity/,
    );
    assert.throws(
      () =>
        lu(
          sparse.fromDense([
            [NaN, 2],
            [1, 1],
          ]),
        ),
      /lu: entry \(0, 0\) is NaN/,
    );
    assert.throws(() => lu(A.add(1)), /lu: needs a fill of 0/);
    assert.throws(() => lu(dense.ones([2, 3])), ShapeError);
    assert.throws(() => lu(A.to(simulator())).solve(dense.ones([2])), DeviceError);
    for (const ordering of [[0, 0], [0, 2], [0], [0.5, 1], 'best' as never])
      assert.throws(() => lu(A, { ordering }), /lu: ordering must/);
    const F = lu(A);
    assert.throws(() => F.solve(dense.ones([3])), ShapeError);
    F.dispose();
    assert.throws(() => F.solve(dense.ones([2])), DisposedError);
  });

  it('give the same bits on every tier and at every thread count', needsProgram('cc'), () => {
    const devices = [js, cpu({ tier: 'wasm' }), ...[1, 2, 7].map((threads) => cpu({ tier: 'native', threads }))];
    const b = dense.uniform([14 ** 3], { seed: 1 });
    for (const [factor, wind] of [
      [cholesky, 0],
      [lu, 0.4],
    ] as const) {
      const A = gridLaplacian([14, 14, 14], { wind });
      const [first, ...others] = devices.map((device) => factor(A.to(device)).solve(b));
      assert.ok(worstResidual(A, first, b) < 1e-12);
      for (const other of others) assert.deepEqual(other.toTypedArray(), first.toTypedArray());
    }
  });
});

describe('complex direct solvers', needsProgram('cc'), () => {
  it('round each product alike, compiled or not', () => {
    const [A, b] = [added(randomGrid(40, 40, 'c128', 1), identity(40), 4), dense.ones([40])];
    const [plain, compiled] = [js, cpu({ tier: 'native' })].map((device) => lu(sparseOf(A, 'c128', device)).solve(b));
    assert.deepEqual(compiled.toTypedArray(), plain.toTypedArray());
  });
});

describe('orderings', () => {
  const scrambled = (A: SparseArray) =>
    A.take(shuffled(A.shape[0], 9), { axis: 0 }).take(shuffled(A.shape[0], 9), { axis: 1 });

  it('count the same fill as eliminating vertices one by one', () => {
    for (let seed = 0; seed < 10; seed++) {
      const R = randomGrid(60, 60, 'f64', seed, 0.004 * (seed + 1));
      const A = added(added(R, adjoint(R)), identity(60), 20);
      const order = amd(sparseOf(A)).toArray() as number[];
      const joined = order.map((i) => order.map((j) => A[i][j].re !== 0));
      let entries = 0;
      joined.forEach((row, k) => {
        const later = row.flatMap((isJoined, j) => (isJoined && j >= k ? [j] : []));
        for (const i of later) for (const j of later) joined[i][j] = true;
        entries += later.length;
      });
      assert.equal(cholesky(sparseOf(A), { ordering: order }).nnz, entries);
    }
  });

  it('the default leaves no fill in a tree', () => {
    const tree = tabulate(200, 200, (i, j) =>
      i === j ? 9 : i === Math.floor((j - 1) / 3) || j === Math.floor((i - 1) / 3) ? -1 : 0,
    );
    assert.equal(cholesky(scrambled(sparseOf(tree)), { ordering: 'auto' }).nnz, 399);
  });

  it('the default leaves no fill in a band', () => {
    for (const width of [1, 2, 3, 4, 6, 9, 15]) {
      const band = sparseOf(tabulate(150, 150, (i, j) => (i === j ? 40 : -Number(Math.abs(i - j) <= width))));
      for (const A of width <= 4 ? [band, scrambled(band)] : [band]) assert.equal(lu(A).nnz, band.nnz);
    }
  });

  it('rcm recovers the band of a scrambled strip', () => {
    const A = scrambled(
      sparse.block([
        [gridLaplacian([4, 50]), null],
        [null, gridLaplacian([30])],
      ]),
    );
    const p = rcm(A);
    const [rows, cols] = A.take(p, { axis: 0 }).take(p, { axis: 1 }).toCoords().coords;
    assert.ok(rows.every((row, k) => Math.abs(row - cols[k]) <= 5));
  });

  it('nested dissection beats minimum degree on cubes, connected or not', () => {
    const cube = gridLaplacian([14, 14, 14]);
    const A = sparse.block([
      [cube, null],
      [null, cube],
    ]);
    const [dissected, b] = [cholesky(A, { ordering: 'nested-dissection' }), dense.ones([A.shape[0]])];
    assert.ok(dissected.nnz < 0.95 * cholesky(A, { ordering: 'amd' }).nnz);
    assert.ok(worstResidual(A, dissected.solve(b), b) < 1e-12);
  });
});
