/** The system's MPI, through `koffi`. */
import { DeviceError } from '../core/errors.js';
import { type Abi, abiOf, type MpiLaunch, load } from './native.js';

/** The calls that Lacuna makes, all on MPI_COMM_WORLD. MPI itself ends the job if one fails, unless its launcher was told not to. */
export interface Library {
  readonly name: Abi['name'];
  readonly rank: number;
  readonly size: number;
  /** Fills `all` with each rank's `mine`, in rank order. All are of one length. */
  allGather(mine: Float64Array, all: Float64Array): void;
  /** Number r of `sent` goes to rank r, and number r of `received` comes from it. */
  allToAll(sent: Float64Array, received: Float64Array): void;
  /** In an order of MPI's choosing, so for whole numbers only. */
  allSum(mine: Float64Array, sums: Float64Array): void;
  /** Starts transfers, and returns the function that waits for them. */
  start(receives: readonly Transfer[], sends: readonly Transfer[]): () => void;
  /** From now on, a rank that waits gives up its processor, where MPI would spin on it. Every rank must ask, or none. */
  yieldWhileWaiting(): void;
  abort(status: number): void;
  finalize(): void;
}

/** Under 2 GiB, and not empty. */
export interface Transfer {
  readonly peer: number;
  readonly bytes: Uint8Array;
}

/** Node and the kernels have other threads, and only the main one calls MPI. */
const THREAD_FUNNELED = 1;
const TAG = 0;

/** On a crowded host, a wait of more polls than this is a long one, which can afford to answer a nap late. */
const [POLLS_AWAKE, NAP_MICROSECONDS] = [30, 500];

/** Loads and initialises the MPI that matches the launcher. */
export function openLibrary(launch: MpiLaunch): Library {
  const native = load(launch);
  const { name, handle, handleBytes, world, byte, double, sum, noStatuses } = abiOf(native);
  let hasEnded = false;
  const bind = (call: string, ...types: string[]): ((...values: unknown[]) => void) => {
    const run = native.func(`MPI_${call}`, 'int', types);
    return (...values) => {
      if (hasEnded) throw new DeviceError('mpi: this rank has left the job. Make collective calls before it exits.');
      const code = run(...values) as number;
      if (code !== 0) throw new DeviceError(`mpi: MPI_${call} failed, with ${name}'s error ${code}.`);
    };
  };
  /** The integer that a call leaves in its last argument. */
  const ask = (call: string, types: string[], ...values: unknown[]): number => {
    const answer = new Int32Array(1);
    bind(call, ...types, 'void *')(...values, answer);
    return answer[0];
  };
  const data = ['void *', 'int', handle];
  const [receive, send] = ['Irecv', 'Isend'].map((call) => bind(call, ...data, 'int', 'int', handle, 'void *'));
  const waitAll = bind('Waitall', 'int', 'void *', 'intptr_t');
  const testAll = bind('Testall', 'int', 'void *', 'void *', 'intptr_t');

  let giveWay: ((polls: number) => void) | undefined;
  const done = new Int32Array(1);
  /** MPI holds only addresses, which do not keep the garbage collector away. */
  const inFlight = new Set<object>();
  const wait = (requests: Uint8Array, buffers: object): void => {
    const count = requests.length / handleBytes;
    if (!giveWay) waitAll(count, requests, noStatuses);
    for (let polls = 0; giveWay; polls++) {
      testAll(count, requests, done, noStatuses);
      if (done[0]) break;
      giveWay(polls);
    }
    inFlight.delete(buffers);
  };
  /** The blocking form has the better algorithms, and only the other can be polled. */
  const collective = (call: string, ...types: string[]): ((...values: unknown[]) => void) => {
    const [blocking, starting] = [
      bind(call, ...types, handle),
      bind(`I${call.toLowerCase()}`, ...types, handle, 'void *'),
    ];
    const request = new Uint8Array(handleBytes);
    return (...values) => {
      if (!giveWay) return blocking(...values, world);
      inFlight.add(values);
      starting(...values, world, request);
      wait(request, values);
    };
  };
  const [allGather, allToAll] = ['Allgather', 'Alltoall'].map((call) => collective(call, ...data, ...data));
  const allReduce = collective('Allreduce', 'void *', ...data, handle);

  if (ask('Initialized', []))
    throw new DeviceError('mpi: other code has started MPI in this process, perhaps a second copy of Lacuna.');
  if (ask('Init_thread', ['void *', 'void *', 'int'], null, null, THREAD_FUNNELED) < THREAD_FUNNELED)
    throw new DeviceError(`mpi: this build of ${name} allows no threads, and Node has several. Use one that does.`);
  const [rank, size] = ['Comm_rank', 'Comm_size'].map((call) => ask(call, [handle], world));
  if (size !== (launch.size ?? size)) {
    throw new DeviceError(
      `mpi: the launcher started ${launch.size} ranks, and ${name} sees ${size}. Use the library's own mpirun, or srun --mpi=pmix.`,
    );
  }

  return {
    ...{ name, rank, size },
    allGather: (mine, all) => allGather(mine, mine.length, double, all, mine.length, double),
    allToAll: (sent, received) => allToAll(sent, 1, double, received, 1, double),
    allSum: (mine, sums) => allReduce(mine, sums, mine.length, double, sum),
    start(receives, sends) {
      const transfers = [...receives, ...sends];
      if (transfers.length === 0) return () => {};
      const requests = new Uint8Array(transfers.length * handleBytes);
      inFlight.add(transfers);
      transfers.forEach(({ peer, bytes }, k) => {
        const post = k < receives.length ? receive : send;
        post(bytes, bytes.length, byte, peer, TAG, world, requests.subarray(k * handleBytes));
      });
      return () => wait(requests, transfers);
    },
    yieldWhileWaiting() {
      const [pass, sleep] = [native.func('int sched_yield()'), native.func('int usleep(uint32_t)')];
      giveWay = (polls) => void (polls < POLLS_AWAKE ? pass() : sleep(NAP_MICROSECONDS));
    },
    abort(status) {
      if (!hasEnded) bind('Abort', handle, 'int')(world, status);
    },
    finalize() {
      bind('Finalize')();
      hasEnded = true;
    },
  };
}

/** A world of one, which has nobody to send to. */
export const ALONE: Omit<Library, 'name'> = {
  rank: 0,
  size: 1,
  allGather: (mine, all) => all.set(mine),
  allToAll: (sent, received) => received.set(sent),
  allSum: (mine, sums) => sums.set(mine),
  start: () => () => {},
  yieldWhileWaiting() {},
  abort: (status) => process.exit(status),
  finalize() {},
};
