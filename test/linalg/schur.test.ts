import assert from 'node:assert/strict';
import { it } from 'node:test';
import { cpu } from '../../src/index.js';
import { rowMajorMatrix, type Submatrix } from '../../src/kernels/dense/matrix.js';
import { schurEigenvectors, schurForm, sortSchur } from '../../src/kernels/dense/schur.js';
import type { Backend } from '../../src/runtime/backend.js';
import type { Job } from '../../src/runtime/job.js';
import { fetchNow } from '../../src/runtime/perform.js';
import {
  added,
  adjoint,
  assertNear,
  diagonalOf,
  identity,
  largest,
  product,
  randomGrid,
  reflection,
  tabulate,
} from './plain-matrices.js';

function* gridIn(job: Job, { buffer, rows, cols, rowStride, colStride }: Submatrix) {
  const data = yield* job.read(buffer);
  return tabulate(rows, cols, (i, j) => {
    const at = 2 * (i * rowStride + j * colStride);
    return { re: data[at], im: data[at + 1] };
  });
}

const diagonalIn = <T>(A: T[][]) => A.map((row, i) => row[i]);

it('reaches a sorted Schur form and eigenvectors, even of cycles and Jordan blocks', () => {
  const n = 12;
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
    const [Q, T, X] = fetchNow('schur', cpu() as Backend, function* (job) {
      const entries = Float64Array.from(A.flat().flatMap(({ re, im }) => [re, im]));
      const form = schurForm(job, rowMajorMatrix(job.upload('c128', entries), n, n));
      const keys = Float64Array.from(diagonalIn(yield* gridIn(job, form.T)), ({ re }) => re);
      sortSchur(job, form, job.upload('f64', keys));
      const vectors = schurEigenvectors(job, form, job.upload('f64', new Float64Array(n).fill(Number.EPSILON)));
      return [yield* gridIn(job, form.Q), yield* gridIn(job, form.T), yield* gridIn(job, vectors)];
    });
    const values = diagonalIn(T);
    assertNear(product(Q, T, adjoint(Q)), A, 1e-13);
    assert.equal(largest(T.map((row, i) => row.slice(0, i))), 0);
    assert.ok(values.every((value, i) => i === 0 || values[i - 1].re <= value.re));
    assertNear(product(A, X), product(X, diagonalOf(values)), 1e-13);
    assertNear(diagonalOf(diagonalIn(product(adjoint(X), X))), identity(n), 1e-13);
  }
});
