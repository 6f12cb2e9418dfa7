/** Rank 0 sends rank 1 more bytes than MPI can count. */
import assert from 'node:assert/strict';
import { communicator } from '../../src/mpi/world.js';

const ranks = communicator();
const data = new Int32Array(2 ** 29 + 5);
const places = [1, 2 ** 28 - 1, 2 ** 28, 2 ** 29 - 1, 2 ** 29, data.length - 1];
if (ranks.rank === 0) {
  for (const place of places) data[place] = place;
  ranks.start([], [{ peer: 1, data }])();
} else ranks.start([{ peer: 0, data }], [])();
assert.deepEqual(
  places.map((place) => data[place]),
  places,
);
