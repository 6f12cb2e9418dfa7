import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  constant,
  forRange,
  input,
  int,
  kernel,
  localArray,
  memo,
  output,
  reduceTree,
  splat,
  unpack,
  variable,
  workerIndex,
} from '../../src/compiler/language.js';
import { hostArray } from '../../src/core/dtype.js';
import { ArgumentError } from '../../src/core/errors.js';
import { sequence } from '../../src/core/shape.js';
import { cpu, type CpuOptions } from '../../src/devices/cpu/device.js';
import { needsNative } from '../support/needs.js';
import { runOn, sumsAreRight } from './sums.js';

/** Enough work for every thread to be used. */
const PLENTY = 2 ** 21;
const LANES = 16;
const WIDTH = 4 * LANES;

/** Each row's sum of a·x[column], with its lanes added in a fixed tree. */
const rowSums = memo((type: 'f32' | 'f64') =>
  kernel(
    'rowSums',
    { a: input(type), columns: input('u16'), x: input(type), y: output(type) },
    ({ a, columns, x, y }, row) => {
      const sums = variable(splat(constant(type, 0), LANES));
      const step = (at) => sums.set(a.vectorAt(at, LANES).mulAdd(x.gather(unpack(columns.vectorAt(at, LANES))), sums));
      forRange(row.mul(WIDTH), row.add(1).mul(WIDTH), step, LANES);
      y.store(
        row,
        reduceTree(unpack(sums), (p, q) => p.add(q)),
      );
    },
  ),
);

const census = kernel(
  'census',
  { visits: output('i32'), workers: output('i32'), total: output('i32') },
  ({ visits, workers, total }, item) => {
    visits.atomic('add', item, 1);
    total.atomic('add', 0, 1);
    workers.store(item, workerIndex());
  },
);

/** y[item] = item·length, by way of a private array that another thread would spoil if it shared it. */
const throughScratch = kernel('throughScratch', { y: output('i32'), length: int }, ({ y, length }, item) => {
  const scratch = localArray('i32', 500);
  const sum = variable(0);
  forRange(0, length, (k) => scratch.store(k, item));
  forRange(0, length, (k) => sum.set(sum.add(scratch.at(k))));
  y.store(item, sum);
});

const streamed = kernel('streamed', { y: output('f32') }, ({ y }, item) =>
  y.store(item.mul(LANES), splat(item.to('f32'), LANES), { aligned: true, streaming: true }),
);

for (const tier of ['js', 'wasm', 'native'] as const) {
  describe(`the ${tier} tier`, tier === 'native' ? needsNative() : {}, () => {
    const devices = () => [1, 2, 5].map((threads) => cpu({ tier, threads }));

    for (const type of ['f32', 'f64'] as const) {
      it(`rounds each ${type} step as written, at any number of threads`, () => {
        const rows = 1001;
        const round = type === 'f32' ? Math.fround : (value: number) => value;
        const a = hostArray(type, rows * WIDTH).map((_, k) => Math.sin(k) * 10 ** (k % 7));
        const x = hostArray(type, 2 ** 16).map((_, k) => Math.cos(k));
        const columns = new Uint16Array(a.length).map((_, k) => k * 40503);
        const expected = hostArray(type, rows).map((_, row) => {
          const sums = Array(LANES).fill(0);
          for (let k = row * WIDTH; k < (row + 1) * WIDTH; k++) {
            sums[k % LANES] = round(round(a[k] * x[columns[k]]) + sums[k % LANES]);
          }
          return reduceTree(sums, (p, q) => round(p + q));
        });
        for (const device of devices()) {
          const actual = runOn(device, (job) => {
            const y = job.alloc(type, rows);
            const operands = { a: job.upload(type, a), columns: job.upload('u16', columns), x: job.upload(type, x), y };
            job.run(rowSums(type), rows, operands, PLENTY);
            return job.read(y);
          });
          assert.deepEqual(actual, expected);
        }
      });
    }

    it('runs each item once, on a worker that it has declared', () => {
      for (const device of devices()) {
        for (const count of [1, 2, 7, 79, 81, 5121, 100_003]) {
          runOn(device, function* (job) {
            const [visits, workers, total] = [count + 1, count, 1].map((length) => job.zeros('i32', length));
            job.run(census, count, { visits, workers, total }, PLENTY);
            assert.deepEqual(yield* job.read(visits), new Int32Array(count + 1).fill(1, 0, count));
            assert.equal(yield* job.readInt(total, 0), count);
            assert.ok((yield* job.read(workers)).every((worker) => worker >= 0 && worker < job.capabilities.workers));
          });
        }
      }
    });

    it('loses no item over many launches, with more threads than cores', () => {
      assert.ok(sumsAreRight(cpu({ tier, threads: 5 }), 2 ** 18 + 1, tier === 'js' ? 2 : 500));
    });

    it('gives each thread its own private arrays', () => {
      const actual = runOn(cpu({ tier, threads: 5 }), (job) => {
        const y = job.alloc('i32', 20_000);
        job.run(throughScratch, y.length, { y, length: 500 }, PLENTY);
        return job.read(y);
      });
      assert.deepEqual(
        actual,
        actual.map((_, item) => item * 500),
      );
    });

    it('makes streaming stores at any address', () => {
      for (const offset of sequence(LANES)) {
        const y = new Float32Array(new ArrayBuffer(4 * (offset + 100 * LANES)), 4 * offset);
        runOn(cpu({ tier }), (job) => job.run(streamed, 100, { y: job.adopt('f32', y) }, PLENTY));
        assert.deepEqual(
          y,
          y.map((_, k) => Math.floor(k / LANES)),
        );
      }
    });

    it('copies and clears exactly the bytes of a large span', () => {
      const length = 2 ** 20 + 13;
      const data = new Uint8Array(length).map((_, k) => 1 + (k % 251));
      const expected = data
        .slice()
        .copyWithin(7, 2, length - 9)
        .fill(0, 0, 2 ** 19 + 4);
      const actual = runOn(cpu({ tier, threads: 3 }), (job) => {
        const [source, target] = [job.upload('u8', data), job.upload('u8', data)];
        job.copy(source, target, { from: 2, to: 7, length: length - 11 });
        job.clear(target.first(2 ** 19 + 4));
        return job.read(target);
      });
      assert.deepEqual(actual, expected);
    });
  });
}

describe('cpu', () => {
  it('gives the same device for the same options', () => {
    assert.equal(cpu(), cpu({}));
    assert.equal(cpu({ threads: 3 }), cpu({ threads: 3 }));
    assert.notEqual(cpu({ threads: 3 }), cpu({ threads: 4 }));
  });

  it('refuses options that mean nothing', () => {
    for (const options of [
      4,
      null,
      { threads: 0 },
      { threads: 1.5 },
      { threads: '2' },
      { threads: 1e6 },
      { tier: 'c' },
    ]) {
      assert.throws(() => cpu(options as CpuOptions), ArgumentError);
    }
  });
});
