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
