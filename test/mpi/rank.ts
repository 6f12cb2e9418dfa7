/** One rank of a job: `node rank.js FOLDER DEVICE SAMPLE...`. Rank 0 names each check that all the ranks have passed. */
import { cpu } from '../../src/index.js';
import { world } from '../../src/mpi/index.js';
import { simulator } from '../../src/testing.js';
import { CHECKS } from './checks.js';

const [folder, kind, ...samples] = process.argv.slice(2);
const { rank, size, library, barrier, cuda } = world();
// In a mixed job the ranks' devices differ, which the messages must not show.
const device = kind === 'cuda' ? cuda() : kind === 'mixed' && rank === size - 1 ? simulator() : cpu();

if (rank === 0) console.log(`${size} ranks of ${library}`);
for (const [name, check] of Object.entries(CHECKS)) {
  await check({ device, folder, samples });
  barrier();
  if (rank === 0) console.log(`passed: ${name}`);
}
