/** A job whose rank 1 goes wrong in the way named, while the others wait for it. */
import { dense } from '../../src/index.js';
import { sum, world } from '../../src/mpi/index.js';

if (world().rank === 1) {
  if (process.argv[2] === 'throw') throw new Error('the mesh has a hole');
  process.exit(0);
}
sum(dense.ones([1]));
