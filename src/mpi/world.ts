/** Joining the job, sharing out each host, and leaving. */
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { inspect } from 'node:util';
import { isMainThread } from 'node:worker_threads';
import { DeviceError } from '../core/errors.js';
import { checkArgumentCount, checkInteger } from '../core/options.js';
import { sequence } from '../core/shape.js';
import { quota } from '../devices/cpu/container.js';
import { countCores } from '../devices/cpu/options.js';
import { listCards } from '../devices/cuda/cards.js';
import { cuda } from '../devices/cuda/device.js';
import type { Device } from '../runtime/device.js';
import { Communicator } from './communicator.js';
import { culpritOf } from './failure.js';
import { ALONE, openLibrary } from './library.js';
import { findLaunch } from './native.js';
import { evenCuts, type Range, rangeOf } from './ranges.js';

/** The processes of a job, as one of them sees it. */
export interface World {
  /** This process's number, from 0, and how many there are. */
  readonly rank: number;
  readonly size: number;
  /** The same, among the processes on this host. */
  readonly localRank: number;
  readonly localSize: number;
  /** Undefined in a process that no launcher started. */
  readonly library: 'Open MPI' | 'MPICH' | undefined;
  /** This rank's GPU: the ranks on a host take its cards in turn. */
  cuda(): Device;
  /** This rank's even share of the indices below `length`. */
  share(length: number): Range;
  /** Waits for every rank to get here. */
  barrier(): void;
}

/** The processors that this process may run on. Only Linux tells, and only there do launchers bind ranks. */
function allowedProcessors(): number[] {
  try {
    const [, list] = /^Cpus_allowed_list:\s*(\S+)/m.exec(readFileSync('/proc/self/status', 'utf8')) as string[];
    return list.split(',').flatMap((span) => {
      const [first, last = first] = span.split('-').map(Number);
      return sequence(last - first + 1).map((k) => first + k);
    });
  } catch {
    return sequence(countCores());
  }
}

/** Each processor is split evenly among the ranks that may run on it, and so is a container's quota of them. */
export function fairThreads(mine: readonly number[], onHost: readonly (readonly number[])[], paidFor: number): number {
  const users = new Map<number, number>();
  for (const processor of onHost.flat()) users.set(processor, (users.get(processor) ?? 0) + 1);
  const share = mine.reduce((sum, processor) => sum + 1 / (users.get(processor) ?? 1), 0);
  // The margin is for rounding: six thirds must make two.
  return Math.max(1, Math.floor(Math.min(share, paidFor / onHost.length) + 1e-9));
}

/** An uncaught error ends the job at once. Any other exit is a collective call, so that no rank is left waiting. */
function watchForTheEnd(ranks: Communicator, finalize: () => void): void {
  process.on('uncaughtExceptionMonitor', (error) => {
    if (process.listenerCount('uncaughtException') > 0 || process.hasUncaughtExceptionCaptureCallback()) return;
    const culprit = culpritOf(error);
    ranks.abort(culprit === undefined ? `rank ${ranks.rank}: ${inspect(error)}` : inspect(error), culprit);
  });
  process.on('exit', () => {
    try {
      ranks.together('the end of its program', () => {});
    } catch (error) {
      ranks.abort(inspect(error), culpritOf(error));
    }
    finalize();
  });
}

function join(): { world: World; ranks: Communicator } {
  const launch = findLaunch();
  if (launch && !isMainThread) throw new DeviceError('mpi: only the main thread of a rank can use MPI.');
  const library = launch && openLibrary(launch);
  const ranks = new Communicator(library ?? ALONE);
  if (library) watchForTheEnd(ranks, library.finalize);

  const { rank, size } = ranks;
  const place = { rank, host: hostname(), processors: allowedProcessors() };
  const onHost = ranks.allValues(place).filter(({ host }) => host === place.host);
  const localRank = onHost.findIndex((other) => other.rank === rank);
  const sets = onHost.map(({ processors }) => processors);
  if (library)
    process.env.LACUNA_THREADS ||= String(Math.min(fairThreads(place.processors, sets, quota()), countCores()));
  const isCrowded = onHost.length > Math.min(new Set(sets.flat()).size, quota());
  if (ranks.allValues(isCrowded).includes(true)) library?.yieldWhileWaiting();
  const world: World = {
    ...{ rank, size, localRank, localSize: onHost.length, library: library?.name },
    cuda() {
      checkArgumentCount('cuda', arguments, 0);
      return cuda({ index: localRank % listCards().length });
    },
    share(length) {
      checkArgumentCount('share', arguments, 1);
      return rangeOf(evenCuts(checkInteger('share', 'length', length), size), rank);
    },
    barrier() {
      checkArgumentCount('barrier', arguments, 0);
      ranks.together('barrier', () => {});
    },
  };
  return { world: Object.freeze(world), ranks };
}

let joined: ReturnType<typeof join> | undefined;

/**
 * This process's place in the job. Without `mpirun` or `srun` it is a world of one, which needs no MPI.
 *
 * @throws DeviceError if a launcher started the process, and its MPI library cannot be loaded.
 */
export function world(): World {
  checkArgumentCount('world', arguments, 0);
  return (joined ??= join()).world;
}

export function communicator(): Communicator {
  return (joined ??= join()).ranks;
}
