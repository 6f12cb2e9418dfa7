import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { type Complex, dense, type DenseArray, DeviceError, matmul, ShapeError, sparse } from '../../src/index.js';
import { eigs, eigsh, svds } from '../../src/linalg/spectra.js';
import { simulator } from '../../src/testing.js';
import { assertFinds, listOf } from './chains.js';
import {
  adjoint,
  assertNear,
  assertValues,
  denseOf,
  diagonalOf,
  gridLaplacian,
  gridOf,
  gridSpectrum,
  identity,
  product,
  reflection,
  sparseOf,
  tabulate,
} from './plain-matrices.js';

/** The Laplacian of `copies` separate paths: 0 is an eigenvalue of each, and so is every 2 − 2·cos(π·j / length). */
function paths(copies: number, length: number) {
  const degree = (i: number) => (i === 0 || i === length - 1 ? 1 : 2);
  const path = tabulate(length, length, (i, j) => (i === j ? degree(i) : -Number(Math.abs(i - j) === 1)));
  return sparse.kron(sparse.eye(copies), sparseOf(path));
}

describe('eigsh', () => {
  it('finds both ends of a cube’s spectrum, where values come in threes', async () => {
    const [A, spectrum] = [gridLaplacian([7, 7, 7]), gridSpectrum([7, 7, 7])];
    assertValues((await eigsh(A, { k: 8, which: 'smallest' })).values, spectrum.slice(0, 8), 1e-12);
    const { values, vectors, converged } = await eigsh(A, { k: 10 });
    assert.ok(converged);
    assertValues(values, spectrum.slice(-10), 1e-12);
    assertNear(gridOf(A.matmul(vectors)), gridOf(vectors.mul(values)), 1e-9);
    assertNear(gridOf(matmul(vectors.T, vectors)), identity(10), 1e-13);
  });

  it('means algebraically largest, not largest in magnitude', async () => {
    const expected = gridSpectrum([90]).map((value) => value - 3.5);
    assertValues((await eigsh(gridLaplacian([90], { shift: -3.5 }), { k: 2 })).values, expected.slice(-2), 1e-12);
  });

  it('finds one zero for each component of a graph, with a shift that is itself an eigenvalue or with none', async () => {
    const expected = [0, 0, 0, 0, 0, 2 - 2 * Math.cos(Math.PI / 20), 2 - 2 * Math.cos(Math.PI / 20)];
    for (const options of [{ which: 'smallest' }, { sigma: 0 }, { sigma: -0.01 }] as const) {
      const { values, converged } = await eigsh(paths(5, 20), { k: 7, ...options });
      assert.ok(converged);
      assertValues(values, expected, 1e-12);
    }
  });

  it('finds the values nearest a shift inside the spectrum', async () => {
    const nearest = gridSpectrum([15, 15]).sort((a, b) => Math.abs(a - 2.3) - Math.abs(b - 2.3));
    const { values, converged } = await eigsh(gridLaplacian([15, 15]), { k: 6, sigma: 2.3 });
    assert.ok(converged);
    assertValues(values, nearest.slice(0, 6).sort(), 1e-12);
  });

  it('finds the modes of a string from its stiffness and mass matrices', async () => {
    const K = gridLaplacian([60]);
    const mass = sparse.eye(60).sub(K.div(6));
    const modes = gridSpectrum([60]).map((value) => value / (1 - value / 6));
    for (const [options, expected] of [
      [{ sigma: 0 }, modes.slice(0, 4)],
      [{ which: 'largest' }, modes.slice(-4)],
    ] as const) {
      const { values, vectors, converged } = await eigsh(K, { k: 4, mass, ...options });
      assert.ok(converged);
      assertValues(values, expected, 1e-11);
      assertNear(gridOf(matmul(vectors.T, mass.matmul(vectors))), identity(4), 1e-12);
    }
  });

  it('takes the identity, zero, tiny and whole-number matrices, and every value at once', async () => {
    assertValues((await eigsh(sparse.eye(100), { k: 5 })).values, [1, 1, 1, 1, 1], 1e-14);
    assertValues((await eigsh(sparse.eye(100).mul(0), { k: 3 })).values, [0, 0, 0], 0);
    assertValues((await eigsh(dense.from([[7]]))).values, [7], 1e-14);
    assertValues((await eigsh(gridLaplacian([9], { dtype: 'i32' }), { k: 9 })).values, gridSpectrum([9]), 1e-14);
  });

  it('takes an operator with no matrix', async () => {
    const weights = dense.arange(80);
    const operator = { shape: [80, 80], apply: (x: DenseArray) => x.mul(weights) };
    assertValues((await eigsh(operator, { k: 2 })).values, [78, 79], 1e-11);
  });

  it('refuses an operator that neither writes nor returns its product', async () => {
    const forgetful = { shape: [5, 5], apply: (x: DenseArray) => void x.mul(2) };
    await assert.rejects(eigsh(forgetful, { k: 1 }), { name: 'ArgumentError', message: /return its product/ });
  });

  it('finds the smallest values of a stiff matrix, definite or singular, with no shift given', async () => {
    const graded = Array.from({ length: 300 }, (_, i) => 10 ** (i / 50));
    for (const diagonal of [graded, [0, ...graded]]) {
      const { values, converged } = await eigsh(sparse.diags([diagonal], [0]), { k: 3, which: 'smallest' });
      assert.ok(converged);
      assertValues(values, diagonal.slice(0, 3), 1e-9);
    }
  });

  it('does not take the values nearest 0 for the smallest of a stiff, indefinite matrix', async () => {
    const diagonal = [-50, ...Array.from({ length: 99 }, (_, i) => 10 ** (i / 30))];
    const { values } = await eigsh(sparse.diags([diagonal], [0]), { k: 2, which: 'smallest' });
    assertValues(values, [-50, 1], 1e-8);
  });

  it('finds close and repeated values at the end of a long spectrum, through a filter', async () => {
    const [sides, k] = [[45, 45], 5];
    for (const dtype of ['f64', 'f32'] as const) {
      const [A, spectrum, rtol] = [
        gridLaplacian(sides, { dtype }),
        gridSpectrum(sides),
        dtype === 'f32' ? 1e-4 : 1e-10,
      ];
      await assertFinds(eigsh(A, { k, maxIterations: 5000 }), spectrum.slice(-k), rtol);
      await assertFinds(eigsh(A, { k, which: 'smallest', maxIterations: 5000 }), spectrum.slice(0, k), rtol);
      await assertFinds(svds(A, { k }), spectrum.slice(-k).reverse(), rtol);
    }
  });

  it('misses no second copy of a value, however wide the gap below it', async () => {
    for (const [seed, power] of [0.5, 1, 2, 4].entries()) {
      const distinct = Array.from({ length: 400 }, (_, j) => 1 + (1 - j / 400) ** power);
      for (const repeated of [0, 3]) {
        const spectrum = [...distinct, distinct[repeated]].sort((a, b) => a - b);
        for (const [which, sign] of [
          ['largest', 1],
          ['smallest', -1],
        ] as const) {
          const A = sparse.diags([spectrum.map((value) => sign * value)], [0], [401, 401]);
          const expected = spectrum
            .slice(-5)
            .map((value) => sign * value)
            .sort((a, b) => a - b);
          await assertFinds(eigsh(A, { k: 5, which, seed }), expected);
        }
      }
    }
  });

  it('shows that there is no second copy in a fraction of the products that found the first', async () => {
    const A = sparse.diags([Array.from({ length: 3000 }, (_, j) => j)], [0], [3000, 3000]);
    const counts: number[] = [];
    const { iterations } = await eigsh(A, {
      k: 8,
      onProgress: ({ iterations, found }) => found === 8 && counts.push(iterations),
    });
    assert.ok(iterations < 1.4 * counts[0], `${iterations} after ${counts[0]}`);
  });

  it('gives the same bits for the same seed', async () => {
    const run = async (seed: number) => (await eigsh(gridLaplacian([50]), { k: 2, seed })).vectors.toTypedArray();
    assert.deepEqual(await run(1), await run(1));
    assert.notDeepEqual(await run(1), await run(2));
  });

  it('says so when it stops early, and can be cancelled', async () => {
    const A = gridLaplacian([2000]);
    const { values, vectors, converged } = await eigsh(A, { k: 3, maxIterations: 40 });
    assert.deepEqual([converged, values.shape, vectors.shape], [false, [3], [2000, 3]]);
    const controller = new AbortController();
    await assert.rejects(eigsh(A, { signal: controller.signal, onProgress: () => controller.abort() }), {
      name: 'AbortError',
    });
  });

  it('refuses bad input by name', async () => {
    const A = gridLaplacian([40]);
    for (const k of [0, 41, 1.5]) await assert.rejects(eigsh(A, { k }), /eigsh: k must be/);
    await assert.rejects(eigsh(A, { which: 'LM' as never }), /which must be/);
    await assert.rejects(eigsh(A, { sigma: NaN }), /sigma must be/);
    await assert.rejects(eigsh(A.tril()), /not symmetric/);
    await assert.rejects(eigsh(A.mapStored((value) => value.mul(NaN))), /must be finite/);
    await assert.rejects(eigsh(A, { sigma: 0, mass: A.neg() }), /mass matrix must be positive definite/);
    await assert.rejects(eigsh(A, { mass: sparse.eye(3) }), ShapeError);
    await assert.rejects(eigsh(dense.ones([3, 4])), ShapeError);
    await assert.rejects(eigsh(A.to(simulator()), { mass: sparse.eye(40) }), DeviceError);
  });
});

describe('a search by blocks', () => {
  const n = 230;
  /** A full matrix with these leading values, and the rest under 1. */
  const planted = (leading: readonly number[], dtype: 'f64' | 'c128' | 'f32') => {
    const v = dense.normal([n, 1], { dtype, seed: 1 });
    const Q = sparse
      .eye(n, { dtype })
      .toDense()
      .sub(matmul(v, v.H).mul(2).div(v.norm().pow(2)));
    return matmul(Q.mul(dense.from(listOf(n, (j) => leading[j] ?? j / n)).astype(dtype)), Q);
  };

  it('finds fewer copies of a value than it is wide, and more', async () => {
    for (const [copies, dtype, rtol] of [
      [3, 'c128', 1e-12],
      [10, 'f64', 1e-12],
      [1, 'f32', 1e-5],
    ] as const) {
      const leading = [...listOf(copies, () => 5), 4, 3, 2];
      const [A, k] = [planted(leading, dtype), leading.length];
      const search = eigsh(A, { k });
      await assertFinds(search, leading.toReversed(), rtol);
      const { vectors } = await search;
      assertNear(gridOf(matmul(vectors.H, vectors)), identity(k), rtol);
      await assertFinds(svds(A, { k }), leading, rtol);
    }
  });

  it('takes a matrix of low rank, and one with a value far above the rest', async () => {
    await assertFinds(eigsh(dense.ones([n, n]), { k: 4 }), [0, 0, 0, n], 1e-12, 1e-11);
    await assertFinds(svds(planted([1e6, 4, 3, 2], 'f64'), { k: 4 }), [1e6, 4, 3, 2]);
  });

  it('centres as a search by single vectors does', async () => {
    const X = sparse.random([2 * n, n], { density: 0.3, seed: 2 });
    const { s } = await svds(X, { k: 4, center: true, basisSize: 32 });
    await assertFinds(svds(X, { k: 4, center: true }), s.toArray() as number[]);
  });
});

describe('eigs', () => {
  // With wind w, a line's eigenvalues are 2 − 2·√(1 − w²)·cos(π·j / (n + 1)): complex if w > 1.
  const cosines = (n: number) => gridSpectrum([n]).map((value) => 2 - value);

  it('finds the real values of an unsymmetric matrix at either end', async () => {
    const A = gridLaplacian([70], { wind: 0.02 });
    const expected = cosines(70).map((cosine) => 2 - Math.sqrt(1 - 0.02 ** 2) * cosine);
    const { values, vectors } = await eigs(A, { k: 3 });
    assertValues(values, expected.slice(-3).reverse(), 1e-9);
    assertNear(gridOf(A.matmul(vectors)), gridOf(vectors.mul(values)), 1e-9);
    assert.ok((values.toArray() as Complex[]).every(({ im }) => im === 0));
    for (const which of ['smallest', 'smallest-real'] as const) {
      assertValues((await eigs(A, { k: 3, which })).values, expected.slice(0, 3), 1e-9);
    }
  });

  it('finds repeated conjugate pairs', async () => {
    const skew = gridLaplacian([30], { wind: 1 }).sub(gridLaplacian([30]));
    const { values, converged } = await eigs(sparse.kron(sparse.eye(2), skew), { k: 4 });
    assert.ok(converged);
    assertValues(
      values,
      [1, 1, -1, -1].map((sign) => ({ re: 0, im: sign * cosines(30)[0] })),
      1e-9,
    );
  });

  it('finds the roots of unity nearest a complex shift', async () => {
    const cycle = sparseOf(tabulate(100, 100, (i, j) => Number(i === (j + 1) % 100)));
    const root = (j: number) => ({ re: Math.cos((Math.PI * j) / 50), im: Math.sin((Math.PI * j) / 50) });
    assertValues((await eigs(cycle, { k: 3, sigma: { re: 0.01, im: 1 } })).values, [25, 24, 26].map(root), 1e-11);
    assertValues((await eigs(cycle, { k: 3, which: 'largest-real' })).values, [0, 1, -1].map(root), 1e-9);
  });

  it('solves a complex pencil', async () => {
    const planted = Array.from({ length: 50 }, (_, j) => ({ re: j, im: j % 3 }));
    const M = product(
      reflection(50, 'c128', 1),
      diagonalOf(planted.map((_, j) => 1 + j / 50)),
      reflection(50, 'c128', 2),
    );
    const A = product(M, diagonalOf(planted));
    const { values } = await eigs(denseOf(A, 'c128'), { k: 2, mass: denseOf(M, 'c128') });
    assertValues(values, [planted[49], planted[48]], 1e-8);
  });
});

describe('svds', () => {
  const withValues = (m: number, n: number, dtype: 'f64' | 'c128', value: (j: number) => number) =>
    product(
      reflection(m, dtype, 1),
      tabulate(m, n, (i, j) => (i === j ? value(j) : 0)),
      reflection(n, dtype, 2),
    );

  it('finds descending triplets of tall and wide matrices', async () => {
    for (const [m, n, dtype] of [
      [70, 45, 'f64'],
      [45, 70, 'f64'],
      [60, 40, 'c128'],
      [40, 60, 'c128'],
    ] as const) {
      const A = withValues(m, n, dtype, (j) => [3, 5, 5, 4][j] ?? 1 / j);
      const { u, s, vt, converged } = await svds(sparseOf(A, dtype), { k: 4 });
      const [U, V, S] = [gridOf(u), adjoint(gridOf(vt)), diagonalOf([5, 5, 4, 3])];
      assert.ok(converged);
      assertValues(s, [5, 5, 4, 3], 1e-13);
      assertNear(product(A, V), product(U, S), 1e-9);
      assertNear(product(adjoint(A), U), product(V, S), 1e-9);
    }
  });

  it('keeps the digits of values far below the largest, and gives orthonormal vectors past the rank', async () => {
    const planted = [1, 1e-3, 1e-7, 1e-11, 0, 0];
    const { u, s, vt, converged } = await svds(denseOf(withValues(60, 50, 'f64', (j) => planted[j] ?? 0)), { k: 6 });
    assert.ok(converged);
    assertValues(s, planted, 1e-14);
    assertNear(gridOf(matmul(u.T, u)), identity(6), 1e-13);
    assertNear(gridOf(matmul(vt, vt.T)), identity(6), 1e-13);
  });

  it('neither overflows nor underflows in squaring', async () => {
    for (const size of [1e200, 1e-200]) {
      assertValues(
        (await svds(gridLaplacian([50]).mul(size), { k: 1 })).s,
        [size * gridSpectrum([50])[49]],
        1e-13 * size,
      );
    }
  });

  it('converges on values that are exactly 0, in empty rows and columns', async () => {
    const A = sparseOf(tabulate(60, 50, (i, j) => (i === j ? Math.max(2 - i, 0) : 0)));
    await assertFinds(svds(A, { k: 5 }), [2, 1, 0, 0, 0], 1e-14, 1e-30);
  });

  it('centres a wide matrix', async () => {
    // Two rows lie at ± half their difference from their mean.
    const { s } = await svds(
      sparse.fromDense([
        [1, 0, 5, 0],
        [1, 3, 1, 0],
      ]),
      { k: 2, center: true },
    );
    assertValues(s, [5 / Math.SQRT2, 0], 1e-14);
  });

  it('needs an operator’s adjoint', async () => {
    await assert.rejects(svds({ shape: [4, 3], apply: (x: DenseArray) => x }), /svds: .*applyAdjoint/);
  });
});
