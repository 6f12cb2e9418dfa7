import assert from 'node:assert/strict';
import { it } from 'node:test';
import fc from 'fast-check';
import { isZero, realPart, toScalar } from '../../src/core/scalar.js';
import { sizeOf } from '../../src/core/shape.js';
import {
  type AnyArray,
  dense,
  type DType,
  fromShared,
  nonzero,
  type Scalar,
  type Slice,
  sparse,
  topK,
} from '../../src/index.js';
import { indexOf, permute, type Plain, type PlainSparse, positions } from '../reference/plain.js';
import { at, sliceIndices, tabulate } from '../reference/structure.js';
import { assertMatches, denseOn, entriesOf, plainOf, sparseOn } from '../support/arrays.js';
import { describeDevices, withoutLeaks } from '../support/devices.js';
import { runsInFull } from '../support/effort.js';
import { dtypesOn, forAll, formats, randomStream, shapes, sparsePlains } from '../support/generate.js';

const REAL: DType[] = ['bool', 'i32', 'f16', 'f32', 'f64'];

describeDevices('structure', (target) => {
  const { device } = target;
  const arraysOf = (dtype: DType, shape: number[], anyFill: boolean, special = true) =>
    fc.record({ plain: sparsePlains(dtype, shape, { special, anyFill }), format: formats(shape.length) });
  const arrays = ({ least = 1, anyFill = true, dtypes = dtypesOn(device), special = true } = {}) =>
    fc
      .tuple(
        fc.constantFrom(...dtypes),
        fc.integer({ min: least, max: 4 }).chain((rank) => shapes(rank, rank > 2 ? 3 : 7)),
      )
      .chain(([dtype, shape]) => arraysOf(dtype, shape, anyFill, special));
  type Case = ReturnType<typeof arrays> extends fc.Arbitrary<infer T> ? T : never;
  const both = ({ plain, format }: Case): AnyArray[] => [
    sparseOn(device, plain, format),
    denseOn(device, plain, [...format.order]),
  ];
  const zeroOf = ({ dtype }: Plain) => toScalar('test', 0, dtype);
  const taken = (plain: Plain, axis: number, list: number[]) =>
    tabulate(plain.dtype, plain.shape.with(axis, list.length), (p) => at(plain, p.with(axis, list[p[axis]])));

  it('takes, stacks and finds the diagonals of compressed rows, short and long', () => {
    const cases = fc
      .tuple(fc.constantFrom(...dtypesOn(device)), fc.constantFrom(3, 21, 300), fc.nat())
      .chain(([dtype, cols, seed]) =>
        fc.tuple(sparsePlains(dtype, [3, cols], { special: true, anyFill: true }), fc.boolean(), fc.constant(seed)),
      );
    const check = async ([given, isTurned, seed]: [PlainSparse, boolean, number]) => {
      const plain = isTurned ? permute(given, [1, 0]) : given;
      const [A, random] = [sparseOn(device, plain, isTurned ? 'csc' : 'csr'), randomStream(seed)];
      for (const [axis, size] of plain.shape.entries()) {
        const list = Array.from({ length: 1.5 * size * random() }, () => Math.floor(size * random()));
        await assertMatches(A.take(list, { axis }), taken(plain, axis, list));
        const twice = [...Array(size).keys(), ...list, ...Array(size).keys()];
        await assertMatches(sparse.concat([A, A.take(list, { axis }), A], { axis }), taken(plain, axis, twice));
      }
      const grid = tabulate(
        plain.dtype,
        plain.shape.map((size) => 2 * size),
        (p) =>
          at(
            plain,
            p.map((index, axis) => index % plain.shape[axis]),
          ),
      );
      await assertMatches(
        sparse.block([
          [A, A],
          [A, A],
        ]),
        grid,
      );
      const length = Math.min(plain.shape[0], plain.shape[1] - 1);
      await assertMatches(
        A.diagonal(1),
        tabulate(plain.dtype, [length], ([k]) => at(plain, [k, k + 1])),
      );
    };
    return forAll(target, cases, check, { runs: runsInFull(target) ? 30 : 8 });
  });

  it('reshapes in row-major order', () =>
    forAll(target, fc.tuple(arrays({ least: 0 }), fc.nat()), async ([input, seed]) => {
      const random = randomStream(seed);
      const shape = Array<number>(1 + Math.floor(4 * random())).fill(1);
      for (const size of input.plain.shape) {
        for (const factor of size > 2 && size % 2 === 0 ? [2, size / 2] : [size])
          shape[Math.floor(random() * shape.length)] *= factor;
      }
      const asked = sizeOf(shape) > 0 ? shape.with(0, -1) : shape;
      for (const array of both(input)) await assertMatches(array.reshape(asked), { ...input.plain, shape });
    }));

  it('reshapes where the flat index passes 2³¹, 2⁵³ and 2⁶⁴', () =>
    withoutLeaks(device, async () => {
      const A = sparse.fromTriplets({ rows: [69999], cols: [89998], values: [1], shape: [70000, 90000] }, { device });
      assert.deepEqual((await entriesOf(A.reshape([90000, 70000]))).coordinates, [[89999, 69998]]);

      const [p, q, r] = [2147483647, 999999937, 2000000011];
      const [from, to, random] = [[p, 6, q, r], [r, 2, p, q, 3], randomStream(3)];
      const points = [
        from.map((size) => size - 1),
        ...Array.from({ length: 20 }, () => from.map((size) => Math.floor(random() * size))),
      ];
      const flats = points.map((point) => point.reduce((flat, i, axis) => flat * BigInt(from[axis]) + BigInt(i), 0n));
      const digits = (flat: bigint) =>
        to.map((size, axis) =>
          Number((flat / to.slice(axis + 1).reduce((all, n) => all * BigInt(n), 1n)) % BigInt(size)),
        );
      const coords = from.map((_, axis) => points.map((point) => point[axis]));
      const T = sparse.fromCoords({ coords, values: points.map(() => 1), shape: from }, { device });
      assert.deepEqual(
        (await entriesOf(T.reshape(to))).coordinates,
        flats.sort((a, b) => (a < b ? -1 : 1)).map(digits),
      );
    }));

  const bound = fc.option(fc.integer({ min: -8, max: 8 }));
  const slices = fc.oneof(
    fc.tuple(bound, bound, fc.constantFrom(null, 2, -1, -2, 3)),
    fc.constant(null),
    fc.integer({ min: -1, max: 0 }),
  );

  it('slices as Python does', () =>
    forAll(
      target,
      fc.tuple(arrays(), fc.array(slices, { minLength: 4, maxLength: 4 })),
      async ([input, all]) => {
        const { plain } = input;
        const ranges: Slice[] = plain.shape.map((size, axis) => (size === 0 ? null : all[axis]));
        const cut = ranges.reduce<Plain>(
          (rest, range, axis) => taken(rest, axis, sliceIndices(range, plain.shape[axis])),
          plain,
        );
        const expected = { ...cut, shape: cut.shape.filter((_, axis) => typeof ranges[axis] !== 'number') };
        for (const array of both(input)) await assertMatches(array.slice(...ranges), expected);
      },
      { runs: 60 },
    ));

  it('takes repeated and negative indices, from the host or the device', () =>
    forAll(
      target,
      fc.tuple(arrays(), fc.nat(), fc.array(fc.integer({ min: -20, max: 20 }), { maxLength: 6 })),
      async ([input, seed, raw]) => {
        const axis = seed % input.plain.shape.length;
        const size = input.plain.shape[axis];
        const list = size === 0 ? [] : raw.map((index) => index % size);
        const expected = taken(
          input.plain,
          axis,
          list.map((index) => (index + size) % size),
        );
        const indices = seed % 3 === 0 ? list : dense.from(list, { device, dtype: seed % 3 === 1 ? 'i32' : 'f32' });
        for (const array of both(input)) await assertMatches(array.take(indices, { axis }), expected);
      },
    ));

  it('takes distinct columns in any order, from short rows and from long ones', async () => {
    const [rows, cols] = [5, 701];
    for (const every of [1, 9]) {
      const element = (i: number, j: number) => (i !== 2 && (i + j) % (every + i) === 0 ? i * cols + j + 1 : 0);
      const of = (list: number[]) => [...Array(rows).keys()].map((i) => list.map((j) => element(i, j)));
      const matrix = (list: number[]) => sparse.fromDense(dense.from(of(list), { device, dtype: 'f32' }));
      const A = matrix([...Array(cols).keys()]);
      const shuffled = Array.from({ length: 400 }, (_, k) => (k * 263) % cols);
      for (const list of [shuffled, shuffled.toSorted((a, b) => a - b), [700, 0]])
        assert.deepEqual(await entriesOf(A.take(list, { axis: 1 })), await entriesOf(matrix(list)));
    }
  });

  it('compresses by a mask from the host or the device', () =>
    forAll(target, fc.tuple(arrays(), fc.nat()), async ([input, seed]) => {
      const [axis, random] = [seed % input.plain.shape.length, randomStream(seed)];
      const mask = Array.from({ length: input.plain.shape[axis] }, () => random() < 0.6);
      const expected = taken(
        input.plain,
        axis,
        mask.flatMap((keep, k) => (keep ? [k] : [])),
      );
      const flags = [mask, dense.from(mask, { device }), sparse.fromDense(mask, { device })][Math.floor(3 * random())];
      for (const array of both(input)) await assertMatches(await array.compress(flags, { axis }).ready(), expected);
    }));

  it('finds what is not zero, in row-major order', () =>
    forAll(target, arrays({ anyFill: false }), async (input) => {
      const found = positions(input.plain.shape).filter((p) => !isZero(at(input.plain, p)));
      for (const array of both(input)) {
        for (const [axis, list] of nonzero(array).entries()) {
          await assertMatches(await list.ready(), {
            dtype: 'i32',
            shape: [found.length],
            values: found.map((p) => p[axis]),
          });
        }
      }
    }));

  async function assertTopK(array: AnyArray, plain: Plain, k: number, axis: number, largest: boolean) {
    const rank = (value: Scalar) => (Number.isNaN(value) ? 1e301 : Math.min(Math.max(realPart(value), -1e300), 1e300));
    const ranking = (p: number[]) =>
      Array.from({ length: plain.shape[axis] }, (_, i) => ({ i, key: rank(at(plain, p.with(axis, i))) })).sort(
        (a, b) => (a.key - b.key) * (largest ? -1 : 1),
      );
    const rankings = new Map(positions(plain.shape.with(axis, 1)).map((p) => [`${p}`, ranking(p)]));
    const indexAt = (p: number[]) => rankings.get(`${p.with(axis, 0)}`)![p[axis]].i;
    const { indices, values } = topK(array, k, { axis, largest });
    await assertMatches(indices, tabulate('i32', plain.shape.with(axis, k), indexAt));
    await assertMatches(
      values,
      tabulate(plain.dtype, plain.shape.with(axis, k), (p) => at(plain, p.with(axis, indexAt(p)))),
    );
  }

  it('ranks stored and implicit entries alike, with ties to the lower index and NaN on top', () =>
    forAll(
      target,
      fc.tuple(arrays({ dtypes: dtypesOn(device, REAL) }), fc.nat(), fc.nat(), fc.boolean()),
      async ([input, a, b, largest]) => {
        const axis = a % input.plain.shape.length;
        for (const array of both(input))
          await assertTopK(array, input.plain, b % (input.plain.shape[axis] + 1), axis, largest);
      },
    ));

  it('finds the top k of long fibres whose values differ only in their last bits', () =>
    withoutLeaks(device, async () => {
      const [random, dtype] = [randomStream(2), device.defaultDType];
      const step = dtype === 'f64' ? 2 ** -52 : 2 ** -23;
      const plain = tabulate(
        dtype,
        [2, 700],
        () => Math.floor(random() * 3) + 1 + 2 * Math.floor(random() * 500) * step,
      );
      for (const k of [5, 70]) await assertTopK(denseOn(device, plain), plain, k, 1, true);
    }));

  it('takes diagonals and triangles', () =>
    forAll(target, fc.tuple(arrays({ least: 2 }), fc.integer({ min: -4, max: 4 })), async ([input, k]) => {
      const { plain } = input;
      const pairs = positions(plain.shape.slice(0, 2)).filter(([i, j]) => j - i === k);
      const diagonal = tabulate(plain.dtype, [...plain.shape.slice(2), pairs.length], (p) =>
        at(plain, [...pairs[p.at(-1)!], ...p.slice(0, -1)]),
      );
      const band = (keep: (d: number) => boolean) =>
        tabulate(plain.dtype, plain.shape, (p) => (keep(p.at(-1)! - p.at(-2)!) ? at(plain, p) : zeroOf(plain)));
      for (const array of both(input)) {
        await assertMatches(array.diagonal(k), diagonal);
        if ('fill' in array && !isZero(array.fill)) continue;
        await assertMatches(
          array.triu(k),
          band((d) => d >= k),
        );
        await assertMatches(
          array.tril(k),
          band((d) => d <= k),
        );
      }
    }));

  it('concatenates and stacks arrays of different formats', () =>
    forAll(
      target,
      arrays().chain((a) => fc.tuple(fc.constant(a), arraysOf(a.plain.dtype, [...a.plain.shape], false), fc.nat())),
      async ([a, b, seed]) => {
        const { dtype, shape, fill } = a.plain;
        const second: PlainSparse = {
          ...b.plain,
          fill,
          values: b.plain.values.map((value, k) => (b.plain.stored[k] ? value : fill)),
        };
        const parts = [
          sparseOn(device, a.plain, a.format),
          sparseOn(device, second, b.format),
          denseOn(device, a.plain),
        ];
        const plains = [a.plain, second, a.plain];
        const [axis, added] = [seed % shape.length, seed % (shape.length + 1)];
        const joined = tabulate(dtype, shape.with(axis, 3 * shape[axis]), (p) =>
          at(plains[Math.floor(p[axis] / shape[axis])], p.with(axis, p[axis] % shape[axis])),
        );
        await assertMatches(sparse.concat(parts, { axis }), joined);
        await assertMatches(
          dense.concat(
            plains.map((plain) => denseOn(device, plain, [...b.format.order])),
            { axis },
          ),
          joined,
        );
        await assertMatches(
          sparse.stack(parts, { axis: added }),
          tabulate(dtype, shape.toSpliced(added, 0, 3), (p) => at(plains[p[added]], p.toSpliced(added, 1))),
        );
      },
    ));

  it('forms Kronecker products by rows and by columns, where some are empty', () =>
    withoutLeaks(device, async () => {
      // prettier-ignore
      const [left, right] = [[[0, 0, 0], [2, 0, 3], [0, 5, 0], [0, 0, 0]], [[1, 7], [0, 0], [0, 11]]];
      const expected = left.flatMap((a) => right.map((b) => a.flatMap((one) => b.map((other) => one * other))));
      const [A, B] = [left, right].map((rows) => sparse.fromDense(dense.from(rows, { device })));
      for (const format of ['csr', 'csc'] as const) {
        const product = await sparse.kron(A, B.asFormat('csc'), { format }).read();
        assert.deepEqual([product.toArray(), product.nnz], [expected, 9]);
      }
    }));

  it('forms Kronecker products in any format', () => {
    const factors = arrays({ anyFill: false, special: false, dtypes: dtypesOn(device, ['i32', 'f32', 'f64']) }).filter(
      ({ plain }) => sizeOf(plain.shape) <= 16,
    );
    const cases = fc
      .tuple(factors, factors)
      .chain(([a, b]) =>
        fc.tuple(fc.constant(a), fc.constant(b), formats(Math.max(a.plain.shape.length, b.plain.shape.length))),
      );
    return forAll(target, cases, async ([a, b, format]) => {
      fc.pre(device.capabilities.f64 || a.plain.dtype === b.plain.dtype);
      const [left, right] = [a, b].map(({ plain }) => ({
        ...plain,
        shape: [1, 1, 1, ...plain.shape].slice(-format.order.length),
      }));
      const expected = tabulate(
        left.dtype === right.dtype ? left.dtype : 'f64',
        left.shape.map((size, axis) => size * right.shape[axis]),
        (p) =>
          Number(
            at(
              left,
              p.map((i, axis) => Math.floor(i / right.shape[axis])),
            ),
          ) *
          Number(
            at(
              right,
              p.map((i, axis) => i % right.shape[axis]),
            ),
          ),
      );
      await assertMatches(sparse.kron(both(a)[0], both(b)[b.plain.values.length % 2], { format }), expected);
    });
  });

  const rowsOf = async (array: AnyArray) => {
    const { shape, values } = await plainOf(array);
    return Array.from({ length: shape[0] }, (_, i) => values.slice(i * shape[1], (i + 1) * shape[1]));
  };

  it('lays out blocks, diagonals and identities, by rows or by columns', () =>
    withoutLeaks(device, async () => {
      for (const format of ['csr', 'csc', 'coo'] as const) {
        const options = { device, format };
        const [A, B] = [
          sparse.fromDense(
            [
              [1, 2],
              [0, 3],
            ],
            { device },
          ),
          dense.from([[4], [5]], { device }),
        ];
        const grid = sparse.block(
          [
            [null, B, A],
            [sparse.eye(1, { device }), null, B.T],
          ],
          { format },
        );
        assert.deepEqual(await rowsOf(grid), [
          [0, 4, 1, 2],
          [0, 5, 0, 3],
          [1, 0, 4, 5],
        ]);
        const banded = sparse.diags([[7, 8], -1, dense.from([1, 2, 3], { device })], [2, -1, 0], [3, 4], options);
        assert.deepEqual(await rowsOf(banded), [
          [1, 0, 7, 0],
          [-1, 2, 0, 8],
          [0, -1, 3, 0],
        ]);
        assert.deepEqual(await rowsOf(sparse.diags([5, 6], 1, undefined, options)), [
          [0, 5, 0],
          [0, 0, 6],
          [0, 0, 0],
        ]);
        assert.deepEqual(await rowsOf(sparse.eye(3, { ...options, cols: 2, k: -1 })), [
          [0, 0],
          [1, 0],
          [0, 1],
        ]);
      }
    }));

  it('works on 10⁹ a side in memory for the entries alone', () =>
    withoutLeaks(device, async () => {
      const N = 1e9;
      device.pool.resetPeak();
      const before = device.memory().used;
      const A = sparse.fromTriplets(
        { rows: [N - 1, 2, 7], cols: [5, N - 2, 7], values: [1, 2, 3], shape: [N, N] },
        { device },
      );
      const where = async (array: AnyArray) => (await entriesOf(array)).coordinates;
      assert.deepEqual(await where(A.slice([null, null, -1], [5, N - 1])), [
        [0, 0],
        [N - 8, 2],
        [N - 3, N - 7],
      ]);
      assert.deepEqual(await where(A.take([-1, 2, -1], { axis: 0 })), [
        [0, 5],
        [1, N - 2],
        [2, 5],
      ]);
      assert.deepEqual(await where(A.triu(1)), [[2, N - 2]]);
      assert.deepEqual(await where(sparse.stack([A.tril(-1), A.triu(1)])), [
        [0, N - 1, 5],
        [1, 2, N - 2],
      ]);
      assert.deepEqual(await where(sparse.concat([sparse.eye(1, { cols: N, device }), A.tril(-1)])), [
        [0, 0],
        [N, 5],
      ]);
      assert.deepEqual(await where(sparse.kron(sparse.eye(2, { device }), A.tril(-1))), [
        [N - 1, 5],
        [2 * N - 1, N + 5],
      ]);
      assert.equal((await where(sparse.random([N, N, N], { nnz: 30, seed: 1, device }))).length, 30);
      assert.ok(device.memory().peak - before < 2 ** 20);
    }));

  it('draws exactly as many distinct positions as asked, and the same ones as the CPU', () =>
    forAll(
      target,
      fc.tuple(
        fc.integer({ min: 1, max: 3 }).chain(shapes),
        fc.constantFrom(0, 0.1, 0.5, 0.8, 1),
        fc.nat(),
        fc.constantFrom(...dtypesOn(device)),
      ),
      async ([shape, density, seed, dtype]) => {
        const drawn = await entriesOf(sparse.random(shape, { density, seed, dtype, device }));
        assert.equal(drawn.values.length, Math.round(density * sizeOf(shape)));
        assert.deepEqual(drawn, await entriesOf(sparse.random(shape, { density, seed, dtype })));
      },
      { runs: 20 },
    ));

  it('assembles new values on one pattern', () =>
    withoutLeaks(device, async () => {
      const bars = sparse.assembler({ elements: [[2, 1], [0, 1], [2]], shape: [3, 3] }, { device });
      assert.deepEqual(
        await rowsOf(
          bars.assemble([
            [
              [1, 2],
              [3, 4],
            ],
            [
              [10, 20],
              [30, 40],
            ],
            [[100]],
          ]),
        ),
        [
          [10, 20, 0],
          [30, 44, 3],
          [0, 2, 101],
        ],
      );
      assert.deepEqual(await rowsOf(bars.assemble(dense.ones([3, 3], { device }))), [
        [1, 1, 0],
        [1, 2, 1],
        [0, 1, 2],
      ]);
      for (const format of ['csc', ['compressed', 'dense']] as const) {
        const listed = sparse.assembler({ rows: [1, 0, 1], cols: [0, 1, 0], shape: [2, 2] }, { device, format });
        assert.deepEqual(await rowsOf(listed.assemble(Int32Array.of(1, 2, 4))), [
          [0, 2],
          [5, 0],
        ]);
      }
    }));

  it('puts and accumulates in the order given, through any view', () =>
    forAll(
      target,
      fc.tuple(
        arrays({ dtypes: dtypesOn(device, ['i32', 'f32', 'f64']) }),
        fc.array(fc.nat(), { maxLength: 12 }),
        fc.boolean(),
      ),
      async ([{ plain, format }, raw, accumulate]) => {
        const size = plain.values.length;
        const [indices, values] = [size > 0 ? raw.map((index) => index % size) : [], [...plain.values] as number[]];
        indices.forEach((index, k) => (values[index] = k + (accumulate ? values[index] : 0)));
        const x = denseOn(device, plain, [...format.order]);
        assert.equal(
          x.put(
            indices,
            indices.map((_, k) => k),
            { accumulate },
          ),
          x,
        );
        await assertMatches(x, { ...plain, values });
      },
    ));

  it('takes its options as they were at the call, even if its work is queued', () =>
    withoutLeaks(device, async () => {
      const [x, order, writing] = [dense.from([1, 5, 3], { device }), { largest: true }, { accumulate: true }];
      // Counting entries makes a late device queue what follows.
      sparse.fromDense(x);
      const { values } = topK(x, 1, order);
      x.put([0], 1, writing);
      [order.largest, writing.accumulate] = [false, false];
      assert.deepEqual([(await values.read()).toArray(), (await x.read()).toArray()], [[5], [2, 5, 3]]);
    }));

  it('copies in place from sparse, broadcast and overlapping sources', () =>
    withoutLeaks(device, async () => {
      const x = dense.from(
        [
          [1, 2],
          [3, 4],
        ],
        { device },
      );
      assert.deepEqual(await rowsOf(x.copyFrom(x.T)), [
        [1, 3],
        [2, 4],
      ]);
      assert.deepEqual(
        await rowsOf(
          x.put(
            [
              [3, 2],
              [1, 0],
            ],
            x,
          ),
        ),
        [
          [4, 2],
          [3, 1],
        ],
      );
      x.T.copyFrom(dense.from([5, 6], { device, dtype: 'i32' }));
      assert.deepEqual(await rowsOf(x), [
        [5, 5],
        [6, 6],
      ]);
      assert.deepEqual(await rowsOf(x.copyFrom(sparse.eye(2, { device }))), [
        [1, 0],
        [0, 1],
      ]);
      assert.deepEqual(await rowsOf(x.copyFrom(Float32Array.of(9, 8, 7, 6))), [
        [9, 8],
        [7, 6],
      ]);
    }));

  it('shares no writable memory between a sparse array and a dense one', () =>
    withoutLeaks(device, async () => {
      const x = dense.from([1, 2], { device });
      const [A, B] = [sparse.fromDense(x), sparse.eye(2, { device }).withValues(x)];
      x.copyFrom(0);
      (await nonzero(B)[1].ready()).copyFrom(1);
      assert.deepEqual(
        [(await plainOf(A)).values, await rowsOf(B)],
        [
          [1, 2],
          [
            [1, 0],
            [0, 2],
          ],
        ],
      );
    }));

  it('turns dense arrays round across tile edges', () =>
    withoutLeaks(device, async () => {
      for (const dtype of dtypesOn(device, ['f16', 'c64', 'f64'])) {
        const shape = [35, 2, 41];
        const plain = tabulate(dtype, shape, (p) => toScalar('test', indexOf(shape, p) % 2039, dtype));
        for (const axes of [
          [2, 1, 0],
          [1, 2, 0],
        ]) {
          await assertMatches(denseOn(device, plain).transpose(axes).slice(), permute(plain, axes));
        }
      }
    }));

  it('comes back whole from a cloned handle', () =>
    forAll(
      target,
      arrays({ least: 0 }),
      async (input) => {
        for (const array of both(input)) {
          const handle = (device.capabilities.isAsync ? await array.read() : array).share();
          await assertMatches(fromShared(structuredClone(handle), { device }), input.plain);
        }
      },
      { runs: 20 },
    ));
});
