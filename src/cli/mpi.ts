/** What `--mpi` adds to a command. MPI's code is loaded only if the flag is given. */
import { Option } from 'commander';
import type { World } from '../mpi/index.js';
import type { CommonFlags } from './options.js';

export interface MpiFlags extends CommonFlags {
  readonly mpi?: boolean;
}

/** `conflicts` are the flags that mean nothing beside it. */
export function mpiOption(...conflicts: string[]): Option {
  return new Option('--mpi', 'share the work among the ranks that mpirun or srun started').conflicts(conflicts);
}

/** Joins the job, and runs `body`. An error on any rank stops them all, and rank 0 reports it. */
export async function asRank(body: (world: World) => Promise<void>): Promise<void> {
  const { communicator, world } = await import('../mpi/world.js');
  const ranks = communicator();
  try {
    await ranks.settle('the end of the command', () => body(world()));
  } catch (error) {
    if (ranks.rank === 0) throw error;
    process.exitCode = 1;
  }
}

/** The name of this rank's device. Plain `cuda` is a card chosen by local rank. */
export function deviceOfRank(world: World, name = 'cpu'): string {
  return name === 'cuda' ? world.cuda().name : name;
}
