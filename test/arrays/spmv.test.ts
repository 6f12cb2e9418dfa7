import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { describe, it } from 'node:test';
import { Simulator } from '../../src/devices/simulator/device.js';
import { cpu, dense, type Device, matmul, type PlanOptions, sparse } from '../../src/index.js';
import { readSparse } from '../../src/io/index.js';
import { LAYOUTS } from '../../src/ops/spmv/layouts.js';
import { simulator } from '../../src/testing.js';
import { CATALOGUE, matrixOn } from '../support/catalogue.js';
import { randomStream } from '../support/generate.js';
import { needsProgram, needsSamples, samplePath } from '../support/needs.js';

const rows = [
  [1, 0, 2, 3],
  [0, 0, 0, 0],
  [0, 4, 0, 0],
];

describe('toHybrid', () => {
  const lists = (width?: number) => {
    const { ell, coo } = sparse.fromDense(rows).toHybrid({ width });
    return [ell.indices, ell.values, coo.rows, coo.cols, coo.values].map((list) => Array.from(list));
  };

  it('puts the first entries of each row in column-major ELL, and the rest in COO', () =>
    assert.deepEqual(lists(2), [[0, -1, 1, 2, -1, -1], [1, 0, 4, 2, 0, 0], [0], [3], [3]]));

  it('takes a width of 0, or one that no row fills', () => {
    assert.deepEqual(lists(0), [[], [], [0, 0, 0, 2], [0, 2, 3, 1], [1, 2, 3, 4]]);
    assert.deepEqual(lists(4)[0], [0, -1, 1, 2, -1, -1, 3, -1, -1, -1, -1, -1]);
  });

  it('chooses the width that two thirds of the rows reach', () =>
    assert.equal(sparse.fromDense(rows).toHybrid().width, 1));
});

describe('SpMV refuses', () => {
  const [A, x] = [sparse.fromDense(rows), dense.ones([4])];
  const disposed = A.plan();
  disposed.dispose();
  const cases: [string, () => unknown, string, RegExp][] = [
    ['the wrong length', () => A.matmul(dense.ones([3])), 'ShapeError', /inner sizes 4 and 3 differ. Did you mean A.T/],
    ['a plain list', () => A.matmul([1, 1, 1, 1] as never), 'ArgumentError', /Lacuna array/],
    ['two devices', () => A.matmul(x.to(simulator())), 'DeviceError', /cpu.*simulator/],
    ['the wrong out', () => matmul(A, x, { out: dense.ones([4]) }), 'ShapeError', /\[4\].*\[3\]/],
    [
      'an out of another dtype',
      () => A.plan().apply(x, { out: dense.ones([3], { dtype: 'f32' }) }),
      'DTypeError',
      /f32.*f64/,
    ],
    ['beta with no out', () => A.plan().apply(x, { beta: 1 }), 'ArgumentError', /beta/],
    ['an unknown layout', () => A.plan({ layout: 'jds' as never }), 'ArgumentError', /"sell"/],
    ['a fractional width', () => A.plan({ width: 1.5 }), 'ArgumentError', /whole number/],
    ['an ELL too narrow', () => A.plan({ layout: 'ell', width: 2 }), 'ArgumentError', /row of 3 entries/],
    ['an ELL past the limit', () => A.toHybrid({ width: 2 ** 30 }), 'LimitError', /3 rows of width/],
    ['a fill of NaN', () => sparse.fromDense(rows, { fill: NaN }).plan(), 'ArgumentError', /fill is NaN/],
    ['a disposed plan', () => disposed.apply(x), 'DisposedError', /the plan/],
  ];
  for (const [what, attempt, name, message] of cases) it(what, () => assert.throws(attempt, { name, message }));
});

describe('SpMV', () => {
  it('gives the same bits on every run, tier and number of threads', needsProgram('cc'), () => {
    const random = randomStream(5);
    const A = matrixOn(
      cpu(),
      { cols: 70_000, rows: ['a power law', 'one enormous row', 'a grid'].flatMap((name) => CATALOGUE[name]().rows) },
      'f32',
      random,
    );
    const x = dense.from(Float32Array.from({ length: 70_000 }, random));
    const answers = (device: Device) => {
      const B = sparse.fromCsr(A.toCsr(), { device });
      const products = (['csr', 'sell', 'hyb'] as const).map((layout) => B.plan({ layout }).apply(x.to(device)));
      const wide = B.astype('f64').plan({ layout: 'sell' }).apply(x.to(device).astype('f64'));
      return [...products, wide, B.sum({ axis: 1 })].map((y) => y.toTypedArray());
    };
    const expected = answers(cpu({ tier: 'js' }));
    for (const threads of [1, 2, 2, 7]) assert.deepEqual(answers(cpu({ tier: 'native', threads })), expected);
    assert.deepEqual(answers(cpu({ tier: 'wasm' })), expected);
  });

  it('leaks nothing, and leaves out alone, whichever allocation fails', () => {
    const device = new Simulator({});
    for (const options of LAYOUTS.map((layout): PlanOptions => ({ layout }))) {
      for (let failing = 1, done = false; !done; failing++) {
        device.scope(() => {
          const [A, x, out] = [
            sparse.fromDense(rows, { device }),
            dense.ones([3], { device }),
            dense.full([4], 7, { device }),
          ];
          device.pool.failAllocation(failing);
          try {
            A.T.plan(options).apply(x, { out });
            done = true;
          } catch (error) {
            assert.equal((error as Error).name, 'OutOfMemoryError');
          }
          device.pool.failAllocation(Infinity);
          assert.deepEqual(out.toArray(), done ? [1, 4, 2, 3] : [7, 7, 7, 7]);
        });
        assert.equal(device.memory().used, 0);
      }
    }
  });

  it('reproduces the known norms of the sample matrices, planned and not', needsSamples(), async () => {
    const known: Record<string, { spmvNorm: number }> = JSON.parse(readFileSync(samplePath('expected.json'), 'utf8'));
    for (const [path, { spmvNorm }] of Object.entries(known).filter(([path]) => path.includes('.mtx'))) {
      const A = await readSparse(samplePath(path));
      const x = dense.from(Array.from({ length: A.shape[1] }, (_, j) => 1 + (j % 7)));
      for (const y of [
        A.matmul(x),
        ...(['auto', 'sell', 'hyb'] as const).map((layout) => A.plan({ layout }).apply(x)),
      ]) {
        const norm = Math.sqrt(Array.from(y.toTypedArray()).reduce((sum, part) => sum + part * part, 0));
        assert.ok(Math.abs(norm - spmvNorm) <= 1e-12 * spmvNorm, `${path}: ${norm}, not ${spmvNorm}`);
      }
    }
  });
});
