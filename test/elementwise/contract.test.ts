// What does not depend on the device: dtypes, refusals, the generator, and the same bits at any thread count.
import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { input, kernel, output } from '../../src/compiler/language.js';
import {
  allclose,
  axpby,
  axpy,
  cpu,
  dense,
  type Device,
  dot,
  map,
  sparse,
  sub,
  type Term,
  where,
} from '../../src/index.js';
import { generator } from '../../src/kernels/random/philox.js';
import type { Backend } from '../../src/runtime/backend.js';
import { fetchNow } from '../../src/runtime/perform.js';
import { simulator } from '../../src/testing.js';
import { needsProgram } from '../support/needs.js';

const A = sparse.fromDense([
  [0, -3],
  [2, 0],
]);
const x = dense.from([1, 2]);
const integers = dense.from([-7, 7, -(2 ** 31)], { dtype: 'i32' });

describe('dtypes', () => {
  it('are not widened by a number, unless it is of a later kind', () => {
    const single = x.astype('f32');
    const results = [
      single.mul(0.1),
      single.mul({ re: 0, im: 1 }),
      integers.add(2),
      integers.add(0.5),
      integers.add(2 ** 31),
      integers.div(2),
      integers.sqrt(),
      x.gt(1).add(1),
      x.gt(1).sum(),
      where(x, 1, 0),
    ];
    assert.deepEqual(
      results.map(({ dtype }) => dtype),
      ['f32', 'c64', 'i32', 'f64', 'f64', 'f64', 'f64', 'i32', 'f64', 'f64'],
    );
  });

  it('are not widened by a number that an expression gives as it is', () => {
    const dtypes = ['f16', 'f32', 'c64', 'i32'] as const;
    for (const dtype of dtypes) {
      const B = A.astype(dtype);
      const results = [
        B.mapStored(() => 1),
        map([B.toDense()], () => 1),
        B.mapStored((v) => v.mul(where(v.eq(2), 1, -1))),
      ];
      assert.deepEqual(
        results.map((result) => result.dtype),
        [dtype, dtype, dtype],
      );
    }
    const others = [integers.mapStored(() => 0.5), A.gt(0).mapStored(() => 1), A.mapStored(() => true)];
    assert.deepEqual(
      others.map(({ dtype }) => dtype),
      ['f64', 'i32', 'bool'],
    );
  });

  it('give integers floored quotients, and 0 for a divisor of 0', () => {
    assert.deepEqual(
      [2, -2, 0].map((n) => integers.floorDiv(n).toArray()),
      [
        [-4, 3, -(2 ** 30)],
        [3, -4, 2 ** 30],
        [0, 0, 0],
      ],
    );
    assert.deepEqual(integers.slice([0, 2]).floorDiv(-1).toArray(), [7, -7]);
    assert.throws(() => integers.floorDiv(-1), { name: 'DTypeError', message: /floorDiv: integer overflow/ });
    assert.deepEqual(
      [2, -2, 0].map((n) => integers.mod(n).toArray()),
      [
        [1, 1, 0],
        [-1, -1, 0],
        [0, 0, 0],
      ],
    );
  });

  it('round to f16 once, and sum it in f32', () => {
    assert.deepEqual(
      dense
        .from([1 + 2 ** -11 + 2 ** -40, 65519, 65520, 3 * 2 ** -25, NaN])
        .astype('f16')
        .toArray(),
      [1 + 2 ** -10, 65504, Infinity, 2 ** -23, NaN],
    );
    assert.equal(dense.ones([5000], { dtype: 'f16' }).sum().item(), 5000);
  });
});

describe('elementary functions', () => {
  it('take whole powers of complex numbers whose products overflow on the way', () => {
    const power = (re: number, im: number, n: number, dtype: 'c64' | 'c128' = 'c128') => {
      const result = dense.from([{ re, im }], { dtype }).pow(n).item<{ re: number; im: number }>();
      return [result.re + 0, result.im + 0];
    };
    assert.deepEqual(power(1e200, 1e200, -2), [0, 0]);
    assert.deepEqual(power(2 ** 520, 2 ** 520, -2), [0, -(2 ** -1041)]);
    assert.deepEqual(power(0, 2 ** 70, -2, 'c64'), [-(2 ** -140), 0]);
    assert.deepEqual(power(1e5, 0, -99), [0, 0]);
    assert.deepEqual(power(Infinity, 1, -3), [0, 0]);
    assert.deepEqual(power(0, 1e-200, -2), [-Infinity, 0]);
    assert.deepEqual(power(1e200, 1e200, 2), [0, Infinity]);
  });

  it('have complex exponentials whose small part is finite where the other overflows', () => {
    const z = dense.from([{ re: 720, im: 1e-20 }]);
    [z.exp().imag, z.sinh().imag.mul(2), z.cosh().imag.mul(2)].forEach((result) => {
      const im = result.item();
      assert.ok(Math.abs(im / (Math.exp(360) * 1e-20 * Math.exp(360)) - 1) < 1e-14, String(im));
    });
  });

  it('are exact where users count on it', () => {
    const exponents = dense.arange(23);
    assert.deepEqual(
      dense
        .from(Array.from({ length: 23 }, (_, k) => Number(`1e${k}`)))
        .log10()
        .toArray(),
      exponents.toArray(),
    );
    assert.deepEqual(dense.full([], 2).pow(exponents).log2().toArray(), exponents.toArray());
    assert.deepEqual(dense.from([3, 10, -5]).pow(3).toArray(), [27, 1000, -125]);
    assert.deepEqual(dense.from([0.5, 1.5, 2.5]).round().toArray(), [0, 2, 2]);
  });

  it('keep the sign of a zero, and take a side of a branch cut by it', () => {
    const zero = dense.from([-0]);
    for (const name of [
      'sqrt',
      'expm1',
      'log1p',
      'sin',
      'tan',
      'asin',
      'atan',
      'sinh',
      'tanh',
      'asinh',
      'atanh',
    ] as const) {
      assert.deepEqual(zero[name]().toArray(), [-0], name);
    }
    assert.deepEqual(
      dense
        .from([
          { re: -4, im: 0 },
          { re: -4, im: -0 },
        ])
        .sqrt()
        .toArray(),
      [
        { re: 0, im: 2 },
        { re: 0, im: -2 },
      ],
    );
  });
});

describe('allclose', () => {
  it('measures the tolerance from its second argument, and counts implicit entries', () => {
    assert.deepEqual([allclose(x, x.mul(2), { rtol: 0.5 }), allclose(x.mul(2), x, { rtol: 0.5 })], [true, false]);
    assert.deepEqual(
      [allclose(A, A.add(1e-9)), allclose(A, A.mapStored((v) => v.sub(1)).add(1)), allclose(A, A.toDense())],
      [true, false, true],
    );
    assert.deepEqual(
      [allclose(A.mul(0), 0), allclose(dense.zeros([0]), 1), allclose(integers, integers)],
      [true, true, true],
    );
  });

  it('takes an infinity as close only to itself, and NaN only if asked', () => {
    const [infinite, nan] = [x.div(0), x.mul(NaN)];
    assert.deepEqual(
      [allclose(infinite, infinite), allclose(x, infinite), allclose(nan, nan), allclose(nan, nan, { equalNaN: true })],
      [true, false, false, true],
    );
  });
});

describe('random numbers', () => {
  it("come from Philox4x32-10, by its authors' known answers", () => {
    const words = kernel(
      'words',
      { draw: generator, counter: input('u32'), out: output('u32') },
      ({ draw, counter, out }) =>
        draw(...[0, 1, 2, 3].map((k) => counter.at(k))).forEach((word, k) => out.store(k, word)),
    );
    const drawn = (counter: number[], low: number, high: number) =>
      fetchNow('test', cpu() as Backend, (job) => {
        const out = job.alloc('u32', 4);
        job.run(words, 1, { draw: { low, high }, counter: job.upload('u32', Uint32Array.from(counter)), out });
        return job.read(out);
      });
    assert.deepEqual([...drawn([0, 0, 0, 0], 0, 0)], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]);
    assert.deepEqual(
      [...drawn([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], 0xa4093822, 0x299f31d0)],
      [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    );
  });

  it('stay in [low, high), even where rounding would reach high', () => {
    for (const [dtype, low, high, least, most] of [
      ['f16', 0.1, 0.1003, 0.10003662109375, 0.10028076171875],
      ['f32', 2 ** 24, 2 ** 24 + 4, 2 ** 24, 2 ** 24 + 2],
      ['i32', -2, 3, -2, 2],
    ] as const) {
      const drawn = dense.uniform([500], { dtype, low, high, seed: 1 });
      assert.deepEqual([drawn.min().item(), drawn.max().item()], [least, most]);
    }
  });

  it('have the moments of their distributions, and depend on the seed', () => {
    const [uniform, normal] = [
      dense.uniform([40_000], { seed: 1 }),
      dense.normal([40_000], { seed: 1, mean: 5, std: 2 }),
    ];
    const moments = [uniform.mean(), uniform.variance(), normal.mean(), normal.std(), normal.sub(5).abs().lt(2).mean()];
    [
      [0.5, 0.006],
      [1 / 12, 0.002],
      [5, 0.04],
      [2, 0.03],
      [0.6827, 0.01],
    ].forEach(([value, slack], k) => assert.ok(Math.abs(moments[k].item() - value) < slack));
    assert.ok(
      !allclose(uniform, dense.uniform([40_000], { seed: 2 })) && !allclose(dense.uniform([9]), dense.uniform([9])),
    );
  });
});

describe('sums', () => {
  it('have the same bits on every tier and at every thread count', needsProgram('cc'), () => {
    const S = sparse.random([3000, 500], { nnz: 70_000, seed: 1, dtype: 'f32' });
    const v = dense.normal([70_001], { seed: 2, dtype: 'f32' });
    const results = (device: Device) => {
      const [matrix, vector] = [S.to(device), v.to(device)];
      return [matrix.sum({ axis: 0 }), matrix.sum({ axis: 1 }), dot(vector, vector.exp()), vector.norm()].map(
        (result) => result.toArray(),
      );
    };
    const expected = results(cpu({ tier: 'js' }));
    for (const options of [{ tier: 'wasm' }, { tier: 'native', threads: 1 }, { tier: 'native', threads: 3 }] as const)
      assert.deepEqual(results(cpu(options)), expected);
  });
});

describe('large operands', () => {
  it('are turned round before they are added, even into themselves', () => {
    const n = 1025;
    const D = dense.from(
      Int32Array.from({ length: n * n }, (_, k) => k),
      { shape: [n, n] },
    );
    const sums = D.add(D.T, { out: D }).toTypedArray();
    assert.ok(sums.every((sum, k) => sum === (n + 1) * (Math.floor(k / n) + (k % n))));
  });

  it('have their columns summed in blocks, banded or scattered', () => {
    const n = 30_000;
    for (const columnOf of [(k: number) => Math.min((k >> 2) + (k % 4), n - 1), (k: number) => (k * 7919) % 601]) {
      const entries = Array.from({ length: 4 * n }, (_, k) => k);
      const [rows, cols, values] = [entries.map((k) => k >> 2), entries.map(columnOf), entries.map((k) => k % 13)];
      const expected = Array<number>(n + 5).fill(0);
      for (const k of entries) expected[cols[k]] += values[k];
      assert.deepEqual(
        sparse
          .fromTriplets({ rows, cols, values, shape: [n, n + 5] })
          .sum({ axis: 0 })
          .toArray(),
        expected,
      );
    }
  });
});

describe('bad input', () => {
  const portable = simulator({ portable: true });
  const onPortable = (dtype: 'f32' | 'i32') => dense.ones([2], { dtype, device: portable });
  const huge = (shape: number[]) =>
    sparse.fromCoords({ coords: shape.map(() => [0]), values: [1], shape }, { format: 'coo' });
  let escaped: Term;
  map([x], (a) => (escaped = a));
  const refusals: [what: string, attempt: () => unknown, name: string, message: RegExp][] = [
    ['shapes that do not broadcast', () => A.add(dense.ones([3])), 'ShapeError', /add: shapes \[2, 2\] and \[3\]/],
    ['a sum that would densify', () => A.add(x), 'ShapeError', /toDense\(\)/],
    ['an out for a sparse result', () => A.mul(2, { out: A.toDense() }), 'ArgumentError', /sparse/],
    ['an out of another shape', () => x.add(1, { out: dense.ones([3]) }), 'ShapeError', /out has \[3\]/],
    [
      'an out that would lose fractions',
      () => axpy(0.5, integers, integers),
      'DTypeError',
      /axpy: the result is f64, which y/,
    ],
    ['an out given bare', () => x.add(1, x as never), 'ArgumentError', /\{ out, stream \}/],
    ['a vector as a factor', () => axpby(x, x, 1, x), 'ShapeError', /alpha must be a number/],
    ['a list as an operand', () => x.add([1, 2] as never), 'ArgumentError', /dense\.from/],
    ['two scalars', () => sub(1, 2), 'ArgumentError', /must be an array/],
    ['operands on two devices', () => x.add(onPortable('f32')), 'DeviceError', /to\(device\)/],
    ['f64 on a device with none', () => onPortable('f32').add(onPortable('i32')), 'DTypeError', /astype\('f32'\)/],
    ['allclose where data comes late', () => allclose(onPortable('f32'), 1), 'DeviceError', /read\(\)/],
    ['subtracting bools', () => x.gt(0).sub(true), 'DTypeError', /xor/],
    ['a complex remainder', () => x.astype('c64').mod(2), 'DTypeError', /real part/],
    ['an unknown dtype', () => A.astype('float' as never), 'DTypeError', /not a dtype/],
    ["JavaScript's operators in map", () => map([x], (a) => (a as never) + 1), 'ArgumentError', /a\.add\(b\)/],
    ['an array that map was not given', () => map([x], (a) => a.add(x as never)), 'ArgumentError', /List each array/],
    ['an element from another call', () => map([x], (a) => a.add(escaped)), 'ArgumentError', /another call/],
    ['a function that returns nothing', () => A.mapStored((() => {}) as never), 'ArgumentError', /return the result/],
    [
      'an endless expression',
      () =>
        map([x], (a) =>
          Array(1e4)
            .fill(a)
            .reduce((sum) => sum.add(a)),
        ),
      'LimitError',
      /Split/,
    ],
    [
      'a dense result too large to hold',
      () => dense.ones([1e5, 1]).add(dense.ones([1e5])),
      'LimitError',
      /10,000,000,000/,
    ],
    [
      'a product that would store too much',
      () => huge([1e9, 1e9, 3]).mul(dense.from([NaN, 1, 1])),
      'LimitError',
      /entries/,
    ],
    ['an axis that does not exist', () => A.sum({ axis: 2 }), 'ShapeError', /axis 2/],
    ['an axis given twice', () => A.sum({ axis: [1, -1] }), 'ShapeError', /twice/],
    ["NumPy's spelling of an option", () => A.sum({ keepdims: true } as never), 'ArgumentError', /keepDims/],
    ['an axis given bare', () => A.sum(0 as never), 'ArgumentError', /options belongs: \{ axis/],
    ["a matrix's 2-norm", () => A.norm({ ord: 2 }), 'ArgumentError', /svds/],
    ['an unknown norm', () => x.norm({ ord: 3 }), 'ArgumentError', /ord must be/],
    ['normalizing with a fill', () => A.add(1).normalize(), 'ArgumentError', /fill/],
    ['too few factors for the rows', () => A.scale({ rows: [1] }), 'ShapeError', /rows must be a vector of 2/],
    ['dot of matrices', () => dot(A, A), 'ShapeError', /matmul/],
    ['an empty range', () => dense.uniform([1], { low: 1, high: 1 }), 'ArgumentError', /larger than low/],
    ['a fractional seed', () => dense.normal([1], { seed: 0.5 }), 'ArgumentError', /seed/],
    ['a step of 0', () => dense.arange(0, 1, 0), 'ArgumentError', /step/],
  ];
  for (const [what, attempt, name, message] of refusals)
    it(`is refused: ${what}`, () => assert.throws(attempt, { name, message }));
});
