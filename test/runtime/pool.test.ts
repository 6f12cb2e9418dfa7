import assert from 'node:assert/strict';
import { it } from 'node:test';
import { Pool } from '../../src/runtime/pool.js';

it('a pool frees a size that has gone out of use, and keeps one that is still in use', () => {
  const reserved: number[] = [];
  const freed: number[] = [];
  const pool = new Pool('test', {
    reserve: (bytes) => (reserved.push(bytes), { bytes }),
    free: ({ bytes }) => void freed.push(bytes),
    capacity: () => ({ free: Infinity, total: Infinity }),
  });
  const use = (bytes: number) => pool.give(pool.take('test', bytes));
  use(4096);
  for (let k = 0; k < 300_000; k++) use(k % 10_000 === 0 ? 2048 : 1024);
  assert.deepEqual([reserved, freed, pool.usage().pooled], [[4096, 2048, 1024], [4096], 3072]);
});

function countingPool(collected: boolean) {
  const counts = { reserved: 0, most: 0 };
  const pool = new Pool('test', {
    collected,
    reserve: (bytes) => (counts.reserved++, { bytes }),
    free: () => {},
    capacity: () => ({ free: Infinity, total: Infinity }),
  });
  const use = (...sizes: number[]) => {
    for (const block of sizes.map((bytes) => pool.take('test', bytes))) pool.give(block);
    counts.most = Math.max(counts.most, pool.usage().pooled);
  };
  return { pool, counts, use };
}

const MIB = 2 ** 20;

it('a pool keeps a few times what is in use at once, however many sizes pass through it', () => {
  const { counts, use } = countingPool(true);
  for (let k = 0; k < 2000; k++) use(1 + ((k * 7_654_321) % (16 * MIB)));
  assert.ok(counts.most <= 5 * 16 * MIB, `${counts.most / MIB} MiB`);
});

it('a loop whose steps differ in their sizes reserves nothing after its first turn', () => {
  for (const collected of [true, false]) {
    const { counts, use } = countingPool(collected);
    for (let turn = 0; turn < 5; turn++) {
      use(400 * MIB, 100 * MIB, 100 * MIB);
      use(300 * MIB, 200 * MIB);
    }
    assert.equal(counts.reserved, 5);
  }
});

it('a pool of host memory empties while the program is idle', ({ mock }) => {
  mock.timers.enable({ apis: ['setTimeout'] });
  const { pool, use } = countingPool(true);
  use(100 * MIB);
  const pooled = [0, 1].map(() => (mock.timers.tick(2000), pool.usage().pooled));
  assert.deepEqual(pooled, [100 * MIB, 0]);
});
