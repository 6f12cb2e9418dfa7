import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { dense, sparse } from '../../src/index.js';
import { readSparse, write } from '../../src/io/index.js';
import { needsSamples, needsScipy, python, samplePath } from '../support/needs.js';

/** Prints, for each file, whether its product has SciPy's pattern, and its largest error beside |A|·|Aᵀ|. */
const COMPARE = `
import json, sys, numpy, scipy.io, scipy.sparse
def compare(source, result):
    A, C = scipy.io.mmread(source).tocsr(), scipy.sparse.load_npz(result)
    B = A if A.shape[0] == A.shape[1] else A.T.tocsr()
    ones = lambda M: scipy.sparse.csr_array((numpy.ones(M.nnz), M.indices, M.indptr), shape=M.shape)
    reached = (ones(A) @ ones(B)).sorted_indices()
    same = numpy.array_equal(reached.indptr, C.indptr) and numpy.array_equal(reached.indices, C.indices)
    return [bool(same), float((abs(C - A @ B) - 1e-13 * (abs(A) @ abs(B))).max())]
print(json.dumps([compare(*sys.argv[k:k + 2]) for k in range(1, len(sys.argv), 2)]))
`;

describe('sparse × sparse', () => {
  it('gives sorted rows, which the next operation can rely on', () => {
    const C = sparse
      .fromDense([
        [1, 2, 0],
        [0, 0, 3],
      ])
      .matmul(
        sparse.fromDense([
          [0, 0, 4],
          [5, 0, -1],
          [0, 6, 0],
        ]),
      );
    const { indptr, indices, values } = C.toCsr();
    assert.deepEqual(
      [indptr, indices, values].map((list) => Array.from(list)),
      [
        [0, 2, 3],
        [0, 2, 1],
        [10, 2, 18],
      ],
    );
    assert.deepEqual(
      C.mul(
        sparse.fromDense([
          [1, 0, 10],
          [0, 1, 0],
        ]),
      ).toArray(),
      [
        [10, 0, 20],
        [0, 18, 0],
      ],
    );
  });

  it('refuses a result past the limit with its true size', () => {
    const column = sparse.fromDense(dense.ones([70_000, 1]));
    assert.throws(() => column.matmul(column.T), { name: 'LimitError', message: /4,900,000,000 entries/ });
  });

  it('squares the sample matrices as SciPy does', { skip: needsSamples().skip || needsScipy().skip }, async () => {
    const folder = mkdtempSync(join(tmpdir(), 'lacuna-'));
    try {
      const names = readdirSync(samplePath('matrices'));
      const pairs = names.map((name) => [samplePath(join('matrices', name)), join(folder, `${name}.npz`)]);
      for (const [source, result] of pairs) {
        const A = await readSparse(source);
        await write(result, A.matmul(A.shape[0] === A.shape[1] ? A : A.T));
      }
      const outcomes: [boolean, number][] = JSON.parse(
        execFileSync(python, ['-W', 'ignore', '-c', COMPARE, ...pairs.flat()], { encoding: 'utf8' }),
      );
      assert.deepEqual(
        names.filter((_, k) => !outcomes[k][0] || outcomes[k][1] > 0),
        [],
      );
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
});
