import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { describe, it } from 'node:test';
import { cpu, dense, type DenseArray, type Device, sparse } from '../../src/index.js';
import { readSparse } from '../../src/io/index.js';
import { amg, cg, cholesky, constrain, gmres, ichol, ilu, jacobi, lsqr, solve } from '../../src/linalg/index.js';
import { simulator } from '../../src/testing.js';
import { matrixMarket, workspace } from '../support/cli.js';
import { needsSamples, samplePath } from '../support/needs.js';
import { assertValues, gridLaplacian } from './plain-matrices.js';

const SMALL = [
  [5, 2],
  [2, 3],
];

/** Bilinear plane-strain elements on a beam of unit squares, clamped at one end; and its rigid motions. */
function beam(length: number, height: number) {
  const node = (i: number, j: number) => i * (height + 1) + j;
  const corners = [
    [0, 0],
    [1, 0],
    [1, 1],
    [0, 1],
  ];
  const stiffness = Array<number>(64).fill(0);
  for (const point of corners.map((corner) => corner.map((side) => 0.5 + (side - 0.5) / Math.sqrt(3)))) {
    const gradients = corners.map((at) =>
      [0, 1].map((axis) => (2 * at[axis] - 1) * (at[1 - axis] ? point[1 - axis] : 1 - point[1 - axis])),
    );
    stiffness.forEach((_, k) => {
      const [g, p, h, q] = [gradients[k >> 4], (k >> 3) & 1, gradients[(k & 7) >> 1], k & 1];
      stiffness[k] += (g[p] * h[q] + g[q] * h[p] + (p === q ? g[0] * h[0] + g[1] * h[1] : 0)) / 4;
    });
  }
  const elements = Array.from({ length: length * height }, (_, cell) =>
    corners.flatMap(([i, j]) =>
      [0, 1].map((axis) => 2 * node(Math.floor(cell / height) + i, (cell % height) + j) + axis),
    ),
  );
  const n = 2 * (length + 1) * (height + 1);
  const free = sparse.assembler({ elements, shape: [n, n] }).assemble(elements.map(() => stiffness));
  const motions = Array.from({ length: n }, (_, k) => {
    const [x, y] = [Math.floor((k >> 1) / (height + 1)), (k >> 1) % (height + 1)];
    return k % 2 === 0 ? [1, 0, -y] : [0, 1, x];
  });
  const clamped = Array.from({ length: n }, (_, k) => k < 2 * (height + 1));
  return { A: constrain(free, clamped).matrix(free), motions: dense.from(motions) };
}

describe('multigrid', () => {
  const iterationsFor = async (
    A: ReturnType<typeof gridLaplacian>,
    options = {},
    b: DenseArray = dense.ones([A.shape[0]]),
  ) => {
    const { converged, iterations } = await cg(A, b, { preconditioner: amg(A, options) });
    assert.ok(converged);
    return iterations;
  };

  it('needs about as few iterations on every Poisson grid', async () => {
    for (const sides of [[3000], [64, 64], [160, 160], [20, 20, 20]])
      assert.ok((await iterationsFor(gridLaplacian(sides))) <= 15, `${sides}`);
  });

  it('coarsens along the strong direction of an anisotropic grid', async () => {
    const [line, one] = [gridLaplacian([64]), sparse.eye(64)];
    const A = sparse.kron(line, one).add(sparse.kron(one, line).mul(1e-3));
    assert.ok((await iterationsFor(A)) <= 12 && (await iterationsFor(A, { threshold: 0 })) > 24);
  });

  it('copes with anisotropy at any angle, by default', async () => {
    const side = 80;
    const [mass, slope] = [
      [1 / 6, 4 / 6, 1 / 6],
      [-0.5, 0, 0.5],
    ].map((row) => sparse.diags(row, [-1, 0, 1], [side, side]));
    const line = gridLaplacian([side]);
    for (const angle of [0, Math.PI / 8, Math.PI / 4]) {
      // Bilinear elements, for a conductivity of 1 in that direction and 0.001 across it.
      const [c, s] = [Math.cos(angle), Math.sin(angle)];
      const A = sparse
        .kron(line, mass)
        .mul(c * c + 1e-3 * s * s)
        .add(sparse.kron(mass, line).mul(s * s + 1e-3 * c * c))
        .sub(sparse.kron(slope, slope).mul(2 * 0.999 * c * s));
      assert.ok((await iterationsFor(A)) <= 26, `at ${angle}`);
    }
  });

  it('copes with a null space, in one piece or many', async () => {
    for (const [pieces, side] of [
      [1, 40],
      [200, 2],
      [30, 5],
    ]) {
      const grid = gridLaplacian([side, side]);
      const floating = grid.sub(sparse.diags([grid.sum({ axis: 1 }).toTypedArray()], [0], grid.shape));
      const A = sparse.kron(sparse.eye(pieces), floating);
      assert.ok(
        (await iterationsFor(A, {}, A.matmul(dense.normal([A.shape[0]], { seed: 1 })))) <= 15,
        `${pieces} pieces`,
      );
    }
  });

  it('only smooths a matrix that has no couplings', async () => {
    assert.equal(
      await iterationsFor(sparse.diags([dense.arange(1, 201, { dtype: 'f64' }).toTypedArray()], [0], [200, 200])),
      1,
    );
  });

  it("uses a beam's rigid motions, even if some are repeated", async () => {
    const { A, motions } = beam(120, 8);
    const [blind, informed] = [
      await iterationsFor(A, { blockSize: 2 }),
      await iterationsFor(A, { blockSize: 2, nearNullSpace: motions }),
    ];
    assert.ok(informed <= 15 && blind >= 2 * informed, `${informed} and ${blind} iterations`);
    assert.equal(
      await iterationsFor(A, { blockSize: 2, nearNullSpace: motions.take([0, 1, 2, 1], { axis: 1 }) }),
      informed,
    );
  });
});

describe('a threshold ilu', () => {
  const [A, b] = [gridLaplacian([60, 60], { wind: 8 }), dense.ones([3600])];

  it('takes GMRES through strong convection, and is weaker as it is allowed less', async () => {
    const counts: number[] = [];
    for (const options of [{ dropTolerance: 1e-4 }, { dropTolerance: 1e-2 }, { fillFactor: 3 }])
      counts.push((await gmres(A, b, { preconditioner: ilu(A, options), maxIterations: 100 })).iterations);
    assert.ok(counts[0] <= 8 && counts[0] < counts[1] && counts[0] < counts[2], `${counts}`);
  });

  const bytesOf = (device: Device, side: number, options: Parameters<typeof ilu>[1]) => {
    using matrix = gridLaplacian([side, side], { wind: 8, device });
    const before = device.memory().used;
    using M = ilu(matrix, options);
    return M.device.memory().used - before;
  };

  it('keeps within its fill factor', () => {
    const [least, more] = [1, 3].map((fillFactor) => bytesOf(cpu(), 60, { fillFactor, dropTolerance: 0 }));
    assert.ok(more > least && more - least <= 1.3 * 2 * 12 * A.nnz, `${more - least} bytes`);
  });

  it('keeps within its fill factor on a GPU too', () => {
    // Beside the factors' entries, it holds 12 lists with an element for each row.
    const [allowed, entries] = [12 * 8 * 144, 5 * 144];
    const [bounded, free] = [1.5, 10].map((fillFactor) => bytesOf(simulator(), 12, { fillFactor }));
    assert.ok(bounded <= allowed + 1.5 * 12 * entries && free > allowed + 1.5 * 12 * entries, `${bounded}, ${free}`);
  });
});

describe('solve', () => {
  it(
    'solves each sample matrix to a backward error of 1e-10, unless it has two equal rows',
    needsSamples(),
    async () => {
      let solved = 0;
      for (const name of readdirSync(samplePath('matrices'))) {
        const read = await readSparse(samplePath(`matrices/${name}`));
        const [n, cols] = read.shape;
        const A = read.astype(read.dtype === 'c128' ? 'c128' : 'f64');
        const fingerprints = A.matmul(dense.uniform([cols], { seed: 1 }))
          .abs()
          .toTypedArray();
        if (n !== cols || new Set(fingerprints).size < n) continue;
        const b = dense.uniform([n], { seed: 2 });
        const { x } = await solve(A, b);
        const [ofR, ofA, ofX, ofB] = [b.sub(A.matmul(x)), A, x, b].map((array) => array.norm({ ord: Infinity }).item());
        assert.ok(ofR <= 1e-10 * (ofA * ofX + ofB), name);
        solved++;
      }
      assert.ok(solved >= 10);
    },
  );

  it('iterates on a large grid, to three digits past the tolerance', async () => {
    const A = gridLaplacian([300, 300]);
    const b = dense.ones([300 * 300]);
    const { x, method, preconditioner, converged } = await solve(A, b);
    assert.deepEqual([method, preconditioner, converged], ['cg', 'amg', true]);
    assert.ok(b.sub(A.matmul(x)).norm().item() <= 2e-11 * 300);
  });

  it('preconditions least squares by name, with columns of very different sizes and an empty one', async () => {
    const A = sparse.fromDense([
      [1e-3, 0, 0],
      [1e-3, 1e3, 0],
      [0, 1e3, 0],
      [0, 0, 0],
    ]);
    for (const preconditioner of ['jacobi', 'ichol'] as const) {
      const { x, method, iterations } = await solve(A, dense.from([1, 3, 2, 7]), { preconditioner });
      assert.deepEqual([method, iterations], ['lsmr', preconditioner === 'ichol' ? 1 : 2]);
      assertValues(x, [1e3, 2e-3, 0], 1e-9);
    }
  });

  it('fits a line by qr, in any units of its slope, and gives the residual that is left', async () => {
    for (const unit of [1, 1e-200, 100]) {
      const A = sparse.fromDense(dense.from([0, 1, 2].map((t) => [1, t * unit])));
      const { x, method, converged, residual } = await solve(A, dense.from([0, 0, 6]));
      assert.deepEqual([method, converged], ['qr', true]);
      assertValues(x.mul(dense.from([1, unit])), [-1, 3], 1e-13);
      assert.ok(Math.abs(residual - Math.sqrt(6)) < 1e-13, `${residual}`);
    }
  });

  it('gives the shortest solution of a wide system, and the norms of what a fit leaves', async () => {
    for (const device of [cpu(), simulator()]) {
      const wide = sparse.fromDense(
        [
          [1, 1, 0],
          [0, 1e6, 1e6],
        ],
        { device },
      );
      for (const [b, wanted] of [
        [
          [3, 3e6],
          [1, 2, 1],
        ],
        [
          [3, 0],
          [2, 1, -1],
        ],
      ]) {
        const { x, method, converged, residual } = await solve(wide, dense.from(b, { device }), { method: 'qr' });
        assert.deepEqual([method, converged], ['qr', true]);
        assertValues(x, wanted, 1e-13);
        assert.ok(residual < 1e-8, `${residual}`);
      }
      for (const [rows, cols] of [
        [30, 7],
        [7, 30],
      ]) {
        const A = sparse.fromDense(dense.normal([rows, cols], { seed: 1, device }).mul({ re: 2 ** 40, im: 2 ** 39 }));
        const b = dense.normal([rows], { seed: 2, device });
        const { x, normalResidual = NaN } = await solve(A, b, { method: 'qr' });
        const wanted = A.conj()
          .T.matmul(b.sub(A.matmul(x)))
          .norm()
          .item<number>();
        assert.ok(normalResidual > wanted / 10 && normalResidual < wanted * 10, `${normalResidual}, ${wanted}`);
      }
    }
  });

  it('chooses the same method for a dense matrix as for its nonzeros', async () => {
    const i = { re: 0, im: 1 };
    const cases = [
      [
        'cholesky',
        [
          [5, 2, 0],
          [2, 3, 0],
          [0, 0, 1],
        ],
      ],
      [
        'cholesky',
        [
          [5, 2 + 1e-15],
          [2, 3],
        ],
      ],
      [
        'cholesky',
        [
          [2, i],
          [{ re: 0, im: -1 }, 2],
        ],
      ],
      [
        'lu',
        [
          [2, i],
          [i, 2],
        ],
      ],
      [
        'lu',
        [
          [5, 0],
          [2, 3],
        ],
      ],
      [
        'ldl',
        [
          [1, 2],
          [2, 1],
        ],
      ],
      [
        'ldl',
        [
          [1, 0],
          [0, -1],
        ],
      ],
      [
        'ldl',
        [
          [0, 1],
          [1, 0],
        ],
      ],
    ] as const;
    for (const device of [cpu(), simulator()]) {
      for (const [wanted, rows] of cases) {
        const D = dense.from(rows, { device });
        const b = dense.ones([rows.length], { device });
        const ofSparse = await solve(sparse.fromDense(D), b);
        assert.equal(ofSparse.method, wanted);
        for (const A of [D, D.T]) {
          const { x, method, converged } = await solve(A, b);
          assert.deepEqual([method, converged], [ofSparse.method, true]);
          assert.ok(A.matmul(x).sub(b).norm().item<number>() < 1e-10);
        }
      }
      assert.deepEqual((await solve(dense.zeros([0, 0], { device }), dense.zeros([0], { device }))).x.shape, [0]);
    }
  });

  it('factors a dense matrix on a GPU, and does not iterate on each column', async () => {
    const D = dense.uniform([48, 48], { seed: 1, device: simulator() });
    const A = D.add(D.T).add(sparse.eye(48, { device: D.device }).mul(48));
    const { x, method, iterations } = await solve(A, A);
    assert.deepEqual([method, iterations], ['cholesky', 0]);
    assert.ok(
      x
        .sub(sparse.eye(48, { device: D.device }))
        .norm()
        .item() < 1e-13,
    );
  });

  it('goes past the tolerance across restarts too', async () => {
    const [A, b] = [gridLaplacian([100], { shift: 0.5, wind: 0.3 }), dense.ones([100])];
    const { x } = await solve(A, b, { method: 'gmres', restart: 3 });
    assert.ok(b.sub(A.matmul(x)).norm().item() <= 1.1e-11 * 10);
  });

  it('turns to LDL when a matrix that looked definite is not', async () => {
    const { x, method } = await solve(
      sparse.fromDense([
        [3, -2, -2],
        [-2, 3, -2],
        [-2, -2, 3],
      ]),
      dense.from([1, 1, 1]),
    );
    assert.equal(method, 'ldl');
    assertValues(x, [-1, -1, -1], 1e-14);
  });

  it('iterates on a singular adjacency matrix whose factors would fill in, and factors a small one', async () => {
    const adjacency = (n: number) => {
      const edges = sparse.random([n, 2 * n], { density: 4 / n, seed: 1 });
      return sparse.block([
        [null, edges],
        [edges.T, null],
      ]);
    };
    const A = adjacency(1500);
    const b = A.matmul(dense.uniform([4500], { seed: 2 }));
    const { x, method, converged } = await solve(A, b);
    assert.deepEqual([method, converged], ['minres', true]);
    assert.ok(A.matmul(x).sub(b).norm().item<number>() <= 1e-8 * b.norm().item<number>());
    await assert.rejects(solve(adjacency(10), dense.uniform([30], { seed: 2 })), { name: 'SingularError' });
  });

  it('takes whole numbers, dense matrices, operators, and a complex b for a real matrix', async () => {
    const A = sparse.fromDense(SMALL, { dtype: 'i32' });
    const b = dense.from([9, 8], { dtype: 'i32' });
    for (const operand of [
      A,
      A.toDense(),
      A.astype('f64').plan(),
      A.add(1).sub(1),
      sparse.fromDense(SMALL, { fill: 2 }),
    ]) {
      assertValues((await solve(operand, b)).x, [1, 2], 1e-9);
      assertValues((await cg(operand, b)).x, [1, 2], 1e-9);
    }
    assertValues(
      (await solve(A, b.mul({ re: 0, im: 1 }))).x,
      [
        { re: 0, im: 1 },
        { re: 0, im: 2 },
      ],
      1e-14,
    );
  });

  it('returns zero for a zero right-hand side, even of a singular matrix', async () => {
    const { x, converged, iterations } = await solve(
      sparse.fromDense([
        [1, 1],
        [1, 1],
      ]),
      dense.zeros([2, 3]),
    );
    assert.deepEqual(
      [x.toArray(), converged, iterations],
      [
        [
          [0, 0, 0],
          [0, 0, 0],
        ],
        true,
        0,
      ],
    );
  });

  it('judges a direct solution by its backward error, or by the tolerance if one is given', async () => {
    const hilbert = dense.from(
      Array.from({ length: 11 }, (_, i) => Array.from({ length: 11 }, (_, j) => 1 / (i + j + 1))),
    );
    const b = dense.normal([11], { seed: 1 });
    assert.equal((await solve(hilbert, b)).converged, true);
    const { converged, reason } = await solve(hilbert, b, { rtol: 1e-8 });
    assert.deepEqual([converged, reason], [false, 'stagnation']);
  });
});

describe('the iterative solvers', () => {
  const [A, b] = [sparse.fromDense(SMALL), dense.from([9, 8])];

  it('take an operator that returns its product, a column for b, and factors as a preconditioner', async () => {
    const { x } = await gmres({ shape: [2, 2], apply: (v: DenseArray) => A.matmul(v) }, b.reshape([2, 1]));
    assert.deepEqual(x.shape, [2, 1]);
    assertValues(x, [1, 2], 1e-12);
    assert.equal((await cg(A, b, { preconditioner: cholesky(A) })).iterations, 1);
    assert.equal((await cg(A, b, { preconditioner: { apply: (v: DenseArray) => v } })).iterations, 2);
  });

  it('let the event loop turn, so that a timer can cancel them', async () => {
    const slow = gridLaplacian([200_000]);
    await assert.rejects(cg(slow, dense.ones([200_000]), { signal: AbortSignal.timeout(30) }), {
      name: 'TimeoutError',
    });
  });

  it('refuse bad input by name', async () => {
    const wide = sparse.fromDense([[1, 2, 3]]);
    const refusals: [() => unknown, string, RegExp][] = [
      [() => cg(wide, dense.ones([1])), 'ShapeError', /cg: A must be square.*lsmr/],
      [() => cg(A, dense.ones([3])), 'ShapeError', /b must have shape \[2\], not \[3\]/],
      [() => cg(A, b, { x0: dense.ones([2, 2]) }), 'ShapeError', /x0 must have shape/],
      [() => cg(A, [9, 8] as never), 'ArgumentError', /b must be a Lacuna array/],
      [() => cg(A, b, b as never), 'ArgumentError', /an object of options/],
      [() => cg(A, b, { tol: 1e-3 } as never), 'ArgumentError', /no option "tol".*rtol/],
      [() => cg(A, b, { rtol: NaN }), 'ArgumentError', /rtol must be/],
      [() => cg(A, b, { maxIterations: -1 }), 'ArgumentError', /maxIterations must be/],
      [() => cg(A, b, { preconditioner: jacobi as never }), 'ArgumentError', /jacobi\(A\)/],
      [() => cg(A, b, { preconditioner: jacobi(sparse.eye(3)) }), 'ShapeError', /preconditioner has shape \[3, 3\]/],
      [() => cg(A, b.to(simulator())), 'DeviceError', /cpu.*simulator/],
      [() => cg({ shape: [2, 2], apply: async () => b }, b), 'ArgumentError', /must not be async/],
      [() => cg({ shape: [2, 2], apply: () => dense.ones([1]) }, b), 'ShapeError', /returned an array of shape \[1\]/],
      [() => cg({ shape: [2, 2], apply: () => [1, 2] }, b), 'ArgumentError', /write into out/],
      [() => gmres(A, b, { restart: 0 }), 'ArgumentError', /restart must be/],
      [() => lsqr(A.plan(), b), 'ArgumentError', /applyAdjoint/],
      [() => solve(A, b, { method: 'magic' as never }), 'ArgumentError', /method must be one of/],
      [() => solve(A, b, { method: 'lu', preconditioner: 'ilu' }), 'ArgumentError', /takes no preconditioner/],
      [
        () =>
          solve(
            sparse.fromDense([
              [1, 1],
              [1, 1],
            ]),
            b,
          ),
        'SingularError',
        /singular/,
      ],
      [() => solve(A, b, { method: 'lu', x0: b }), 'ArgumentError', /takes no x0/],
      [() => solve(A, b, { method: 'cholesky', maxIterations: 5 }), 'ArgumentError', /takes no maxIterations/],
      [() => solve(A, b, { method: 'cg', restart: 5 }), 'ArgumentError', /takes no restart/],
      [() => solve(wide, dense.ones([1]), { restart: 5 }), 'ShapeError', /gmres, A must be square/],
      [() => solve(dense.ones([1, 1, 1]), dense.ones([1, 1]), { rtol: 1 }), 'ArgumentError', /batch.*takes no rtol/],
      [() => constrain(A, [0]).expand(b), 'ShapeError', /x must have shape \[1\]/],
      [() => ilu(A, { fillFactor: 0.5 }), 'ArgumentError', /fillFactor must be/],
      [() => ilu(A, { dropTolerance: 1 }), 'ArgumentError', /dropTolerance must be under 1/],
      [() => ilu(sparse.diags([1], [1], [3, 3]), { fillFactor: 2 }), 'SingularError', /singular/],
      [() => ilu(wide), 'ShapeError', /square/],
      [() => ichol(A.add(1)), 'ArgumentError', /fill/],
      [() => amg(A, { blockSize: 3 }), 'ShapeError', /does not divide/],
      [() => amg(A, { nearNullSpace: dense.ones([3, 1]) }), 'ShapeError', /nearNullSpace/],
      [() => amg(A).update(sparse.eye(3)), 'ShapeError', /the first had \[2, 2\]/],
      [() => constrain(A, [2]), 'IndexError', /fixed/],
      [() => constrain(A, [0]).rhs(A, b, [1, 2]), 'ShapeError', /1 unknowns are fixed/],
    ];
    for (const [attempt, name, message] of refusals) await assert.rejects(async () => attempt(), { name, message });
  });
});

describe('lacuna solve', () => {
  const { lacuna, text } = workspace({
    'A.mtx': matrixMarket(SMALL),
    'b.mtx': matrixMarket([[9], [8]]),
    'singular.mtx': matrixMarket([
      [1, 1],
      [1, 1],
    ]),
  });

  it('writes x and a plot, and says how it went', () => {
    const { status, stdout } = lacuna('solve A.mtx b.mtx -o x.mtx --preconditioner jacobi --plot p.svg');
    assert.equal(status, 0);
    assert.match(stdout, /method +cg with jacobi\noutcome +converged\niterations +2/);
    assertValues(dense.from(text('x.mtx').trim().split('\n').slice(-2).map(Number)), [1, 2], 1e-12);
    assert.match(text('p.svg'), /<svg[^]*residual/);
  });

  it('fails with status 1 if it does not converge or the matrix is singular, and 2 on bad usage', () => {
    const short = lacuna('solve A.mtx --method cg --max-iterations 1 --json');
    assert.deepEqual([short.status, short.json().reason, short.json().history.length], [1, 'max-iterations', 2]);
    const singular = lacuna('solve singular.mtx b.mtx');
    assert.deepEqual([singular.status, /^SingularError/.test(singular.stderr)], [1, true]);
    assert.equal(lacuna('solve A.mtx --rtol tight').status, 2);
  });
});

describe('solve, given a matrix that is not finite', () => {
  it('gives the reason that an iterative method would, whichever method suits', async () => {
    for (const bad of [NaN, Infinity]) {
      const square = sparse.fromDense([
        [2, 0],
        [0, bad],
      ]);
      for (const A of [square, square.toDense(), sparse.fromDense([[bad], [1]])]) {
        const { converged, reason } = await solve(A, dense.from([1, 0]));
        assert.deepEqual([converged, reason], [false, 'not-finite']);
      }
    }
  });
});
