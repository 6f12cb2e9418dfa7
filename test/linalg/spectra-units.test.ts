// `converged` can be trusted, and does not depend on the units of a row or a column.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { type Complex, dense, type DenseArray, matmul, sparse } from '../../src/index.js';
import { readDense, readSparse } from '../../src/io/index.js';
import { cholesky, constrain, eigh, eigs, eigsh, jacobi, svd, svds } from '../../src/linalg/index.js';
import { randomStream } from '../support/generate.js';
import { needsSamples, samplePath } from '../support/needs.js';
import { assertFinds, chain, eigenvaluesOf, listOf, matrixOf, operatorOf, realValuesOf, rescaled } from './chains.js';
import {
  assertNear,
  gridLaplacian,
  gridOf,
  gridSpectrum,
  identity,
  product,
  reflection,
  sparseOf,
  tabulate,
} from './plain-matrices.js';

const SEED = Number(process.env.LACUNA_TEST_SEED ?? 1);

/** Powers of two, so that scaling is exact, up to `digits` decimal digits either side of 1: at random, or in order. */
function scalings(n: number, digits: number) {
  const random = randomStream(SEED);
  const places = [listOf(n, () => 2 * random() - 1), listOf(n, (i) => (2 * i) / n - 1)];
  return places.map((list) => list.map((place) => 2 ** Math.round(place * digits * Math.log2(10))));
}

const numbersOf = (array: DenseArray) => array.toArray() as number[];

describe('penalties', () => {
  it('leave the lowest modes of a chain those of a fixed end', async () => {
    const expected = listOf(3, (j) => 2 - 2 * Math.cos(((j + 1) * Math.PI) / 100));
    for (const penalty of [1e15, 1e30]) {
      const A = matrixOf(chain(100, { 0: penalty }));
      const search = eigsh(A, { k: 3, which: 'smallest' });
      await assertFinds(search, expected);
      const { values, vectors } = await search;
      assertNear(gridOf(A.matmul(vectors)), gridOf(vectors.mul(values)), 1e-12);
    }
  });

  it('of any size and number hide nothing at either end', async () => {
    const random = randomStream(SEED);
    for (const [count, dtype] of [
      [1, 'f64'],
      [2, 'f32'],
      [7, 'f64'],
    ] as const) {
      const rows = listOf(count, (j) => 7 * j + Math.floor(random() * 7));
      const problem = chain(60, Object.fromEntries(rows.map((row) => [row, 2 ** Math.round(27 + 73 * random())])));
      const [A, k, rtol] = [matrixOf(problem, dtype), count + 2, dtype === 'f32' ? 1e-4 : 1e-9];
      const [lowest, highest] = [eigenvaluesOf(problem, 0, 3), eigenvaluesOf(problem, 60 - k, k)];
      await assertFinds(eigsh(A, { k: 3, which: 'smallest' }), lowest, rtol);
      await assertFinds(eigsh(A.neg(), { k: 3 }), lowest.map((value) => -value).reverse(), rtol);
      await assertFinds(eigsh(A, { k }), highest, rtol);
      await assertFinds(eigs(A, { k }), highest.toReversed(), rtol);
      await assertFinds(svds(A, { k }), highest.toReversed(), rtol);
      for (const which of ['smallest', 'smallest-real'] as const)
        await assertFinds(eigs(A, { k: 3, which }), lowest, rtol);
    }
  });

  it('hide nothing in an operator, an indefinite matrix or a pencil', async () => {
    const problem = chain(40, { 0: 1e20, 25: 1e12 });
    const [A, options] = [matrixOf(problem), { k: 2, which: 'smallest' } as const];
    const lowest = eigenvaluesOf(problem, 0, 2);
    await assertFinds(eigsh(operatorOf(A), options), lowest);
    await assertFinds(eigsh(A, { ...options, maxIterations: 5000 }), lowest);
    await assertFinds(
      eigsh(A.sub(sparse.eye(40)), options),
      lowest.map((value) => value - 1),
    );
    const masses = listOf(40, (i) => 1 + i);
    await assertFinds(
      eigsh(A, { ...options, mass: sparse.diags([masses], [0]) }),
      eigenvaluesOf({ ...problem, masses }, 0, 2),
    );
  });

  it('hide nothing in an operator, even if there are more than can be set aside', async () => {
    // Every row but three in each dozen is held, which leaves short chains, of which the last is the longest.
    const held = listOf(156, (i) => i).filter((i) => i % 12 < 9);
    const problem = chain(160, Object.fromEntries(held.map((row) => [row, 1e18])));
    await assertFinds(eigsh(operatorOf(matrixOf(problem)), { k: 2, which: 'smallest' }), eigenvaluesOf(problem, 0, 2));
  });

  it('of both signs hide nothing between them', async () => {
    for (const penalty of [1e10, 1e30]) {
      const problem = chain(60, { 0: -penalty, 25: penalty });
      await assertFinds(eigsh(matrixOf(problem), { k: 3, which: 'smallest' }), eigenvaluesOf(problem, 0, 3));
      await assertFinds(eigsh(matrixOf(problem), { k: 3 }), eigenvaluesOf(problem, 57, 3));
    }
  });

  it('on a whole boundary give the modes of the inside, at any size', async () => {
    for (const side of [10, 110]) {
      const isEdge = (at: number) => at === 0 || at === side - 1;
      const penalties = listOf(side ** 2, (i) => (isEdge(i % side) || isEdge(Math.floor(i / side)) ? 1e20 : 0));
      const A = gridLaplacian([side, side]).add(sparse.diags([penalties], [0]));
      await assertFinds(eigsh(A, { k: 3, which: 'smallest' }), gridSpectrum([side - 2, side - 2]).slice(0, 3));
    }
  });

  it('that tie two unknowns, and round the other entries away, do not pass for right', async () => {
    const tied = (penalty: number) => {
      const { diagonal } = chain(60, { 20: 1 + penalty, 21: 1 + penalty });
      return matrixOf({ diagonal, couplings: listOf(59, (i) => (i === 20 ? -penalty : -1)) });
    };
    const merged = { ...chain(59), masses: listOf(59, (i) => (i === 20 ? 2 : 1)) };
    await assertFinds(eigsh(tied(1e8), { k: 2, sigma: 0 }), eigenvaluesOf(merged, 0, 2), 1e-5);
    for (const penalty of [1e15, 1e25]) assert.equal((await eigsh(tied(penalty), { k: 2, sigma: 0 })).converged, false);
  });

  it('do not hide that a matrix is unsymmetric', async () => {
    const A = gridLaplacian([40], { wind: 0.1 }).add(sparse.diags([listOf(40, (i) => (i ? 0 : 1e20))], [0]));
    await assert.rejects(eigsh(A), /not symmetric/);
  });
});

describe('a shift on an eigenvalue', () => {
  it('is moved by the units of the small rows', async () => {
    const problem = { ...chain(110, { 0: 1, 49: 1, 50: 1e20 }), couplings: listOf(109, (i) => (i === 49 ? 0 : -1)) };
    const expected = [0, 1 / 60, 1 / 50, 2 / 60].map((turn) => 2 - 2 * Math.cos(Math.PI * turn));
    for (const dtype of ['f64', 'f32'] as const) {
      const [A, rtol] = [matrixOf(problem, dtype), dtype === 'f32' ? 1e-6 : 1e-9];
      for (const search of [eigsh, eigs]) await assertFinds(search(A, { k: 4, sigma: 0 }), expected, rtol, 1e-14);
    }
  });

  it('may miss it by only the inverse of a penalty', async () => {
    for (const penalty of [1e10, 1e30]) {
      const problem = chain(60, { 0: penalty });
      const [below, middle, above] = eigenvaluesOf(problem, 28, 3);
      await assertFinds(eigsh(matrixOf(problem), { k: 3, sigma: 2 }), [below, middle, above]);
      const result = await eigs(matrixOf(problem), { k: 3, sigma: 2 });
      await assertFinds(Promise.resolve({ ...result, values: result.values.real.sort() }), [below, middle, above]);
    }
  });

  it('finds the copies of a repeated one, with independent vectors', async () => {
    const A = gridLaplacian([12, 12]);
    for (const search of [eigsh, eigs]) {
      const result = search(A, { k: 4, sigma: 4 });
      await assertFinds(result, [4, 4, 4, 4], 1e-13);
      const { vectors } = await result;
      assertNear(gridOf(matmul(vectors.H, vectors)), identity(4), 1e-6);
    }
  });

  it('leaves the other values of a Markov chain their digits', async () => {
    // A walk on a ring that drifts: its values are cos t + 0.2·i·sin t.
    const P = sparse.diags([0.4, 0.6, 0.4, 0.6], [49, 1, -1, -49], [50, 50]);
    const turn = (2 * Math.PI) / 50;
    await assertFinds(eigs(P, { k: 3, sigma: 1 }), [1, Math.cos(turn), Math.cos(turn)], 1e-11);
  });
});

describe('rescaled rows and columns', () => {
  const [n, plain] = [50, gridSpectrum([50])];

  it('give a graded matrix every value to its own digits', async () => {
    for (const scales of scalings(n, 8)) {
      const problem = rescaled(chain(n), scales);
      const [A, all] = [matrixOf(problem), eigenvaluesOf(problem, 0, n)];
      for (const options of [{ sigma: 0 }, { which: 'smallest' }] as const)
        await assertFinds(eigsh(A, { k: 3, ...options }), all.slice(0, 3));
      await assertFinds(eigsh(A, { k: 15 }), all.slice(-15));
      await assertFinds(svds(A, { k: 15 }), all.slice(-15).reverse());
    }
  });

  it('leave a pencil’s values as they were', async () => {
    for (const scales of scalings(n, 8)) {
      const [A, mass] = [matrixOf(rescaled(chain(n), scales)), sparse.diags([scales.map((scale) => scale ** 2)], [0])];
      await assertFinds(eigsh(A, { k: 3, mass }), plain.slice(-3));
      await assertFinds(eigsh(A, { k: 3, mass, which: 'smallest' }), plain.slice(0, 3));
      const rowsOnly = mass.matmul(gridLaplacian([n]));
      for (const B of [rowsOnly, rowsOnly.T]) await assertFinds(eigs(B, { k: 2, mass, sigma: 0 }), plain.slice(0, 2));
    }
  });

  it('leave a similar matrix’s values as they were', async () => {
    for (const scales of scalings(n, 8)) {
      const [S, inverse] = [scales, scales.map((scale) => 1 / scale)].map((list) => sparse.diags([list], [0]));
      const A = inverse.matmul(gridLaplacian([n])).matmul(S);
      await assertFinds(eigs(A, { k: 2 }), plain.slice(-2).reverse());
      await assertFinds(eigs(A, { k: 2, which: 'smallest' }), plain.slice(0, 2));
    }
  });
});

describe('eigs, far from normal,', () => {
  it('does not take a point with a small residual for an eigenvalue', async () => {
    const path = (n: number) => tabulate(n, n, (i, j) => Number(j === i + 1));
    const Q = reflection(20, 'f64', SEED);
    const paths = [
      sparseOf(path(60)),
      sparseOf(path(12)),
      sparseOf(path(40), 'f32'),
      sparseOf(product(Q, path(20), Q)),
    ];
    for (const A of [...paths, operatorOf(paths[1])]) {
      const { values, converged } = await eigs(A, { k: 1, maxIterations: 1000 });
      assert.ok(!converged || (values.abs().item() as number) < 1e-6, `found ${values}`);
    }
  });

  it('finds the values under strong convection', async () => {
    const expected = gridSpectrum([60]).map((value) => 2 - Math.sqrt(1 - 0.8 ** 2) * (2 - value));
    const A = gridLaplacian([60], { wind: 0.8 });
    await assertFinds(eigs(A, { k: 2 }), expected.slice(-2).reverse());
    await assertFinds(eigs(A, { k: 2, sigma: 0 }), expected.slice(0, 2));
  });

  it('finds the diagonal of a triangular matrix, with vectors that are right as it was given', async () => {
    const A = sparse.diags([listOf(40, (i) => i / 64), 1], [0, 1], [40, 40]);
    const search = eigs(A, { k: 2 });
    await assertFinds(search, [39 / 64, 38 / 64]);
    const { values, vectors } = await search;
    assertNear(gridOf(A.matmul(vectors)), gridOf(vectors.mul(values)), 1e-8);
  });

  it('converges on random matrices, to the values that a full basis gives', async () => {
    for (let seed = SEED; seed < SEED + 4; seed++) {
      const A = sparse.random([50, 50], { density: 0.15, seed }).mapStored((value) => value.sub(0.5));
      const moduli = async (k: number) => {
        const { values, converged } = await eigs(A, { k, seed });
        assert.ok(converged);
        return (values.toArray() as Complex[]).slice(0, 5).map(({ re, im }) => [{ re: Math.hypot(re, im), im: 0 }]);
      };
      assertNear(await moduli(5), await moduli(21), 1e-9);
    }
  });
});

describe('svds', () => {
  const random = randomStream(SEED);
  const rows = listOf(80, () => 0).map(() => listOf(40, () => (random() < 0.2 ? Math.round(64 * random()) / 8 : 0)));
  const X = dense.from(rows);
  const centred = numbersOf(svd(X.sub(X.mean({ axis: 0 }))).s).slice(0, 3);
  const withColumn = (value: number, dtype: 'f32' | 'f64' = 'f64') =>
    sparse.fromDense(
      rows.map((row) => [value, ...row]),
      { dtype },
    );

  it('centres a large constant column away', async () => {
    for (const value of [1.7e9, -1e30]) {
      await assertFinds(svds(withColumn(value), { k: 3, center: true }), centred);
      await assertFinds(svds(withColumn(value, 'f32').toDense(), { k: 3, center: true }), centred, 1e-5);
    }
    await assertFinds(svds(operatorOf(withColumn(1.7e9)), { k: 3, center: true }), centred);
  });

  it('centres columns that vary about a large offset', async () => {
    await assertFinds(svds(X.add(2 ** 40), { k: 3, center: true }), centred);
    await assertFinds(svds(sparse.fromDense(X).add(2 ** 40), { k: 3, center: true }), centred);
  });

  it('finds the values beside a large column or row', async () => {
    // The others are those of what is orthogonal to it, and for a constant column that is the centred matrix.
    for (const value of [1e9, 1e30]) {
      const [A, expected] = [withColumn(value), [value * Math.sqrt(80), ...centred]];
      const padded = sparse.concat([A, sparse.eye(80).mul(0)], { axis: 1 });
      for (const B of [A, A.T, padded, operatorOf(padded.T)]) await assertFinds(svds(B, { k: 4 }), expected);
    }
  });
});

describe('eigsh with a preconditioner', () => {
  const [A, options] = [gridLaplacian([12, 12]), { k: 4, which: 'smallest' } as const];
  const inverse = cholesky(A);

  it('finds the lowest modes by multiplicity, in fewer products the better it is', async () => {
    const searches = [jacobi(A), inverse].map((preconditioner) => eigsh(operatorOf(A), { ...options, preconditioner }));
    for (const search of searches) await assertFinds(search, gridSpectrum([12, 12]).slice(0, 4));
    const [slow, quick] = await Promise.all(searches);
    assert.ok(3 * quick.iterations < slow.iterations);
  });

  it('takes a mass matrix', async () => {
    const mass = sparse.eye(144).sub(A.div(12));
    const search = eigsh(A, { ...options, mass, preconditioner: inverse });
    await assertFinds(
      search,
      gridSpectrum([12, 12])
        .slice(0, 4)
        .map((value) => value / (1 - value / 12)),
    );
    const { vectors } = await search;
    assertNear(gridOf(matmul(vectors.T, mass.matmul(vectors))), identity(4), 1e-12);
  });

  it('gives a clamped beam the modes that a shift does', needsSamples(), async () => {
    const [K, M] = await Promise.all(
      ['beam', 'beam-mass'].map((name) => readSparse(samplePath(`systems/${name}.npz`))),
    );
    const ends = constrain(K, (await readDense(samplePath('systems/beam-fixed.npy'))).astype('i32'));
    const [stiffness, mass] = [ends.reduce(K), ends.reduce(M)];
    const preconditioner = cholesky(stiffness.add(mass.mul(1e5)));
    for (const how of [{ sigma: 0 }, { which: 'smallest' }, { which: 'smallest', preconditioner }] as const) {
      await assertFinds(eigsh(stiffness, { k: 3, mass, ...how }), [6095.978, 19108.43, 238454.3], 1e-6);
    }
  });

  it('finds the small values beside a penalty, in a matrix that the block spans', async () => {
    const line = gridLaplacian([8]).add(sparse.fromTriplets({ rows: [0], cols: [0], values: 1e20, shape: [8, 8] }));
    await assertFinds(eigsh(line, { ...options, preconditioner: jacobi(line) }), gridSpectrum([7]).slice(0, 4));
  });

  it('takes a complex matrix, and one too small for a block', async () => {
    const B = sparse.diags([{ re: 0, im: 1 }, 3, { re: 0, im: -1 }], [-1, 0, 1], [30, 30], { dtype: 'c128' });
    await assertFinds(
      eigsh(B, { ...options, preconditioner: jacobi(B) }),
      numbersOf(eigh(B.toDense()).values).slice(0, 4),
    );
    const line = gridLaplacian([7]);
    await assertFinds(eigsh(line, { ...options, preconditioner: jacobi(line) }), gridSpectrum([7]).slice(0, 4));
  });

  it('says so when it stops early', async () => {
    const result = await eigsh(A, { ...options, preconditioner: jacobi(A), maxIterations: 20 });
    assert.deepEqual([result.converged, (await realValuesOf(result)).length], [false, 4]);
  });
});

it('options that would have no effect are refused', async () => {
  const A = gridLaplacian([40]);
  const preconditioner = jacobi(A);
  for (const search of [eigsh, eigs])
    await assert.rejects(search(A, { sigma: 0, which: 'smallest' }), /which has no effect/);
  for (const options of [{}, { sigma: 0 }])
    await assert.rejects(eigsh(A, { ...options, preconditioner }), /only for which: 'smallest'/);
  await assert.rejects(eigsh(A, { which: 'smallest', preconditioner, basisSize: 40 }), /basisSize has no effect/);
});
