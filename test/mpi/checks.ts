/** What every rank of a job checks. Expected values come from the whole matrix, in one process. */
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pagerank } from '../../src/graph/index.js';
import {
  allclose,
  type AnyArray,
  cpu,
  dense,
  type DenseArray,
  type Device,
  dot,
  merge,
  sparse,
} from '../../src/index.js';
import { readSparse } from '../../src/io/index.js';
import { bicgstab, cg, gmres, ichol, jacobi, lsmr, lsqr, minres, solve } from '../../src/linalg/index.js';
import * as mpi from '../../src/mpi/index.js';
import { samplePath } from '../support/needs.js';

interface Context {
  readonly device: Device;
  /** A folder that the ranks share. */
  readonly folder: string;
  /** The sample matrices for this job. */
  readonly samples: readonly string[];
}

const { rank, size, share, barrier } = mpi.world();
const last = size - 1;

function assertClose(actual: AnyArray, expected: AnyArray, tolerance = 1e-12) {
  assert.deepEqual(actual.shape, expected.shape);
  const [error, scale] = [actual.sub(expected), expected].map((array) => array.norm().item());
  assert.ok(error <= tolerance * scale, `off by ${error} in ${scale}`);
}

function assertSame(actual: ReturnType<typeof sparse.eye>, expected: typeof actual) {
  assert.deepEqual([actual.dtype, actual.toCoords()], [expected.dtype, expected.toCoords()]);
}

/** Rank 1 has no rows. */
function uneven(length: number): mpi.Range {
  const cuts = [
    [0, length],
    [0, length, length],
    [0, 3, 3, length],
  ][size - 1];
  return [cuts[rank], cuts[rank + 1]];
}

function assertProducts(A: mpi.DistributedMatrix, whole: ReturnType<typeof sparse.eye>, tolerance?: number) {
  const { device, dtype, shape } = whole;
  for (const columns of [[], [3]]) {
    const [x, y] = [shape[1], shape[0]].map((length) =>
      dense.normal([length, ...columns], { seed: 1, device }).astype(dtype),
    );
    assertClose(mpi.gather(A.matmul(x.slice(A.cols))), whole.matmul(x), tolerance);
    assertClose(mpi.gather(A.applyAdjoint(y.slice(A.rows))), whole.H.matmul(y), tolerance);
  }
}

/** Every rank throws it, with the faulty rank's name unless they are all at fault. */
const from = (culprit: number, name: string, message: string) => ({
  name,
  message: new RegExp(`^${size > 1 ? `rank ${culprit}: ` : ''}.*${message}`),
});

function sharedFile({ folder }: Context, name: string, text: string) {
  if (rank === 0) writeFileSync(join(folder, name), text);
  barrier();
  return join(folder, name);
}

type Checks = Record<string, (context: Context) => void | Promise<void>>;

export const ON_SAMPLES: Checks = {
  async 'real matrices are read in balanced shares, and multiply as they do in one process'({ device, samples }) {
    for (const name of samples) {
      const path = samplePath(`matrices/${name}.mtx.gz`);
      const [A, whole] = [await mpi.read(path, { device }), await readSparse(path, { device })];
      const expected = JSON.parse(readFileSync(samplePath('expected.json'), 'utf8'))[`matrices/${name}.mtx.gz`];
      assert.deepEqual([A.shape, A.nnz], [expected.shape, expected.nnz]);
      assert.ok(Math.abs(mpi.norm(A) / expected.frobenius - 1) < 1e-12);
      assertSame(A.part(), whole.slice(A.rows));
      const { indptr } = whole.toCsr();
      const longest = indptr.reduce((most, end, row) => Math.max(most, end - (indptr[row - 1] ?? 0)));
      assert.ok(Math.abs(A.part().nnz - A.nnz / size) <= longest);
      assertProducts(A, whole);
    }
  },

  async 'CG on a real matrix follows the residuals of one process'({ device }) {
    const path = samplePath('matrices/ani4.mtx.gz');
    const [A, whole] = [await mpi.read(path, { device }), await readSparse(path, { device })];
    const [b, maxIterations] = [dense.ones([A.shape[0]], { device }), 12];
    const ours = await cg(A, b.slice(A.rows), { preconditioner: jacobi(A.block()), maxIterations });
    const theirs = await cg(whole, b, { preconditioner: jacobi(whole), maxIterations });
    assert.equal(ours.iterations, maxIterations);
    assertClose(dense.from(ours.history), dense.from(theirs.history), 1e-9);
  },
};

export const SOLVERS: Checks = {
  async 'a penalty on one rank hides nothing on the others'({ device }) {
    const n = 12;
    const penalty = sparse.fromTriplets({ rows: [0], cols: [0], values: [1e30], shape: [n, n] }, { device });
    const whole = sparse.diags([-1, 3, -1], [-1, 0, 1], [n, n], { device }).add(penalty);
    const [A, x] = [mpi.fromRows(whole.slice(uneven(n))), dense.normal([n], { seed: 5, device })];
    for (const solver of [solve, cg, gmres, lsmr]) {
      const result = await solver(A, whole.matmul(x).slice(A.rows));
      assert.ok(result.converged);
      assertClose(mpi.gather(result.x), x, 1e-6);
    }
  },

  async 'solve chooses as it does on one process'({ device }) {
    const n = 12;
    for (const [stencil, named] of [
      [[-1, 2, -1], 'cg'],
      [[-1, 1, -1.5], 'gmres'],
    ] as const) {
      const whole = sparse.diags(stencil, [-1, 0, 1], [n, n], { device });
      const [A, b] = [mpi.fromRows(whole.slice(uneven(n))), dense.ones([n], { device })];
      const [ours, theirs] = [await solve(A, b.slice(A.rows)), await solve(whole.to(cpu()), b.to(cpu()))];
      assert.deepEqual([ours.method, ours.converged], [theirs.method, true]);
      assertClose(mpi.gather(ours.x), theirs.x.to(device), 1e-9);
      assert.equal((await solve(A, b.slice(A.rows), { preconditioner: 'jacobi' })).method, named);
    }
  },

  async 'the Krylov solvers and PageRank run unchanged'({ device }) {
    const n = 12;
    const whole = sparse.diags([0.5, -1, 4, -1, 0.5], [-5, -1, 0, 1, 5], [n, n], { device });
    const [A, x] = [mpi.fromRows(whole.slice(uneven(n))), dense.normal([n], { seed: 5, device })];
    const b = whole.matmul(x).slice(A.rows);
    const assertSolves = (result: { converged: boolean; x: DenseArray }) => {
      assert.ok(result.converged);
      assertClose(mpi.gather(result.x), x, 1e-6);
    };
    for (const solver of [cg, minres, gmres, bicgstab, lsqr, lsmr]) assertSolves(await solver(A, b));
    for (const make of [jacobi, ichol]) assertSolves(await cg(A, b, { preconditioner: make(A.block()) }));
    for (const preconditioner of ['ilu', 'amg'] as const) assertSolves(await solve(A, b, { preconditioner }));

    const graph = sparse.random([n, n], { density: 0.2, seed: 6, device });
    const options = { tolerance: 1e-6, damping: 0.6 };
    const scores = await pagerank(mpi.fromRows(graph.slice(uneven(n))), options);
    assertClose(mpi.gather(scores), await pagerank(graph, options));
  },
};

export const CONTRACTS: Checks = {
  'rows stay where they are given, and a rank may have none'({ device }) {
    for (const [shape, dtype, tolerance] of [
      [[9, 14], 'c128', 1e-12],
      [[11, 11], 'f32', 1e-5],
    ] as const) {
      const whole = sparse.random(shape, { density: 0.4, seed: 2, device, dtype });
      using A = mpi.fromRows(whole.slice(uneven(shape[0])));
      assert.deepEqual(A.rows, uneven(shape[0]));
      assertSame(mpi.gather(A), whole);
      assertProducts(A, whole, tolerance);
    }
    const nothing = mpi.fromTriplets({ rows: [], cols: [], values: [], shape: [0, 0] }, { device });
    assert.deepEqual(nothing.matmul(dense.zeros([0], { device })).shape, [0]);
  },

  'only the halo travels, and out may be x'({ device }) {
    const A = mpi.fromRows(sparse.diags([1, 0, 1], [-1, 0, 1], [9, 9], { device }).slice(share(9)));
    assert.equal(A.halo, Number(rank > 0) + Number(rank < last));
    const x = dense.arange(9, { device, dtype: 'f64' }).slice(A.cols);
    assert.equal(A.apply(x, { out: x }), x);
    assert.deepEqual(mpi.gather(x).toArray(), [1, 2, 4, 6, 8, 10, 12, 14, 7]);
    assert.equal(mpi.gather(x, { to: last })?.shape[0], rank === last ? 9 : undefined);
  },

  'triplets may fall anywhere, and repeats follow rank order'({ device }) {
    const triplets = { rows: [4, 0, rank], cols: [1, 0, 3], values: [rank + 1, 1, 7], shape: [5, 4] };
    const summed = mpi.gather(mpi.fromTriplets(triplets, { device }));
    assert.deepEqual([summed.get(4, 1), summed.get(0, 0), summed.nnz], [(size * (size + 1)) / 2, size, size + 2]);
    assert.equal(mpi.gather(mpi.fromTriplets(triplets, { device, duplicates: 'last' })).get(4, 1), size);
    if (size > 1)
      assert.throws(
        () => mpi.fromTriplets({ ...triplets, rows: [4, rank, rank] }, { device, duplicates: 'error' }),
        /position \(4, 1\) is given more than once/,
      );
  },

  'a matrix of 2 billion columns takes memory for its entries alone'({ device }) {
    const wide = sparse.fromTriplets(
      { rows: [0, 0], cols: [rank, 2e9 - 1], values: [1, 2], shape: [1, 2e9] },
      { device },
    );
    const A = mpi.fromRows(wide);
    assertSame(A.part(), wide);
    assert.equal(mpi.sum(A), 3 * size);
  },

  'merge gives even shares of what one process would'({ device }) {
    // Every rank has the first entries, so shares that were even before merging are not so after.
    const common = sparse
      .random([20, 5, 4], { density: 1, seed: 9, device })
      .mul(dense.arange(20, { device }).lt(5).reshape([20, 1, 1]))
      .prune();
    const contributions = Array.from({ length: size }, (_, seed) =>
      sparse
        .random([20, 5, 4], { nnz: 60, seed, device })
        .add(common)
        .mul(seed - 0.5),
    );
    for (const op of ['add', 'min'] as const) {
      const [{ part, rows }, whole] = [mpi.merge(contributions[rank], { op }), merge(contributions, { op })];
      assertSame(part, whole.slice(rows));
      assertSame(mpi.gather(part), whole);
      assert.ok(part.nnz <= (1.1 * whole.nnz) / size + 20);
    }
  },

  'scalar operations and reductions cover the elements that are not stored'({ device }) {
    const whole = sparse.random([8, 7], { density: 0.3, seed: 4, device });
    const [A, expected] = [
      mpi
        .fromRows(whole.slice(uneven(8)))
        .mul(2)
        .sub(1),
      whole.mul(2).sub(1),
    ];
    const elements = expected.toDense();
    assert.ok(allclose(mpi.gather(A).toDense(), elements, { rtol: 0, atol: 0 }));
    assert.deepEqual([mpi.min(A), mpi.max(A)], [elements.min().item(), elements.max().item()]);
    assert.ok(Math.abs(mpi.sum(A) - elements.sum().item()) < 1e-12);
    assertProducts(A, expected);
    assertClose(mpi.gather(A.map((value) => value.mul(value))).toDense(), elements.mul(elements));
  },

  'sums are taken in rank order, and norms do not overflow'({ device }) {
    const terms = [1e16, 1, -1e16].slice(0, size);
    assert.equal(
      mpi.sum(dense.from([terms[rank]], { device })),
      terms.reduce((a, b) => a + b),
    );
    const x = dense.from([3e200, 0, 0, -4e200], { device }).slice(uneven(4));
    assert.deepEqual(
      [1, 2, Infinity].map((ord) => Number((mpi.norm(x, { ord }) / 1e200).toFixed(12))),
      [7, 5, 4],
    );
    const z = dense.from([1, 2, 3, 4, 5, 6, 7, 8], { dtype: 'c128', device });
    assert.deepEqual(
      mpi.dot(z.slice(share(4)), z.slice(share(4)).mul({ re: 0, im: 1 })),
      dot(z, z.mul({ re: 0, im: 1 })).item(),
    );
    assert.ok(Number.isNaN(mpi.max(dense.from([rank === last ? NaN : 1], { device }))));
  },

  async 'text is shared out whatever its line ends, and a fault is found at its line'(context) {
    const header = (symmetry: string, count: number) =>
      `%%MatrixMarket matrix coordinate real ${symmetry}\n% note\n9 9 ${count}\n`;
    const lines = Array.from({ length: 8 }, (_, k) => `${k + 2} ${k + 1} ${k + 0.5}\n`).join('');
    const attempt = (name: string, text: string) =>
      mpi.read(sharedFile(context, name, text), { device: context.device });
    const skew = `${header('skew-symmetric', 9)}${lines}\n% more\n1 9 3`;
    const variants = [
      skew,
      skew.replaceAll('\n', '\r\n'),
      `\ufeff${skew.replaceAll('\n', '\r')}`,
      header('general', 0),
    ];
    for (const [k, text] of variants.entries())
      assertSame(mpi.gather(await attempt(`good${k}.mtx`, text)), await readSparse(Buffer.from(text)));
    await assert.rejects(attempt('zero.mtx', `${header('general', 9)}${lines}0 1 1\n`), {
      ...from(last, 'FormatError', 'line 12: row 0 is out of range'),
      line: 12,
    });
    await assert.rejects(attempt('short.mtx', header('general', 9) + lines), /has 8 entries.*promises 9.*truncated/);
    await assert.rejects(attempt('both.mtx', `${header('symmetric', 9)}${lines}1 2 1\n`), /both \(2, 1\) and \(1, 2\)/);
    await assert.rejects(mpi.read(join(context.folder, 'none.mtx')), { name: 'FileError', message: /^read: / });
  },

  "every rank throws one rank's error, and the job can go on"({ device }) {
    const triplets = { rows: [rank === last ? 9 : 0], cols: [0], values: [1], shape: [6, 6] };
    assert.throws(() => mpi.fromTriplets(triplets), from(last, 'IndexError', 'rows\\[0\\] is 9'));
    const [A, B] = [1, 2].map(() => mpi.fromRows(sparse.eye(6, { device }).slice(share(6))));
    const x = dense.ones([6 / size], { device });
    assert.throws(() => A.matmul(rank === 0 ? dense.ones([7], { device }) : x), from(0, 'ShapeError', 'part of x'));
    assert.throws(() => mpi.sum(rank === last ? ([1] as never) : x), from(last, 'ArgumentError', 'Lacuna array'));
    assert.throws(() => A.matmul(x, { alpha: 2 } as never), /matmul: there is no option ['"]alpha/);
    if (size > 1) {
      const disagree = { name: 'ShapeError', message: /the ranks disagree/ };
      assert.throws(
        () => mpi.fromRows(sparse.eye(2 + rank)),
        /rank 0 has shape \[any, 2\].* rank 1 has shape \[any, 3\]/,
      );
      assert.throws(() => mpi.fromTriplets({ ...triplets, rows: [0], shape: [6 + rank, 6] }), disagree);
      assert.throws(() => A.matmul(dense.ones([6 / size, 1 + rank], { device })), disagree);
      assert.throws(() => (rank === 0 ? A : B).matmul(x), disagree);
      assert.throws(() => mpi.merge(sparse.eye(2, { dtype: rank === 0 ? 'f32' : 'f64' })), disagree);
    }
    if (rank === last) B.dispose();
    assert.throws(() => B.matmul(x), from(last, 'DisposedError', 'disposed'));
    assert.equal(mpi.sum(A.matmul(x)), 6);
  },

  'a matrix outlives the scopes that it is used in, and frees all that it made'({ device }) {
    using whole = sparse.random([6, 6], { density: 0.5, seed: 7, device });
    using x = dense.ones([6 / size], { device });
    const before = device.memory().used;
    const A = device.scope(() => mpi.fromRows(whole.slice(share(6))).add(1));
    const totals = [1, 2].map(() => device.scope(() => mpi.sum(A.matmul(x)) + mpi.sum(A.applyAdjoint(x))));
    assert.equal(totals[0], totals[1]);
    A.dispose();
    assert.ok(device.memory().used <= before, `${device.memory().used - before} bytes are left`);
  },
};
