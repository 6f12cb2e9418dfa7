/**
 * One rank of a job: `node rank.js FOLDER DEVICE DEVICE SAMPLE...`, with a device for the samples and one for the
 * contracts. Rank 0 names each check once all the ranks have passed it.
 */
import { cpu } from '../../src/index.js';
import { world } from '../../src/mpi/index.js';
import { simulator } from '../../src/testing.js';
import { CONTRACTS, ON_SAMPLES, SOLVERS } from './checks.js';

const [folder, forSamples, forContracts, ...samples] = process.argv.slice(2);
const { rank, size, library, barrier, cuda } = world();

async function run(checks: typeof CONTRACTS, kind: string) {
  if (kind === 'none') return;
  // In a mixed job the ranks' devices differ, which the messages must not show.
  const device = kind === 'cuda' ? cuda() : kind === 'mixed' && rank === size - 1 ? simulator() : cpu();
  for (const [name, check] of Object.entries(checks)) {
    await check({ device, folder, samples });
    barrier();
    if (rank === 0) console.log(name);
  }
}

if (rank === 0) console.log(`${library}: ${size}`);
await run(ON_SAMPLES, forSamples);
await run(SOLVERS, forContracts === 'mixed' ? 'cpu' : forContracts);
await run(CONTRACTS, forContracts);
