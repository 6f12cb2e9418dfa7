/** The system's MPI, through `koffi`. Open MPI and MPICH have the same functions, and differ in their handles. */
import type Koffi from 'koffi';
import { DeviceError } from '../core/errors.js';
import { environment } from '../core/node.js';
import { foreign } from '../devices/cpu/native/foreign.js';

type Handle = number | bigint;
type Native = ReturnType<typeof Koffi.load>;

/** The calls that Lacuna makes, all on MPI_COMM_WORLD. MPI itself ends the job if one fails. */
export interface Library {
  readonly name: 'Open MPI' | 'MPICH';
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

/** How the process was started: the files that may hold the MPI to match, and how many ranks to expect. */
export interface Launch {
  readonly files: readonly string[];
  readonly install: string;
  readonly size: number | undefined;
}

const OPEN_MPI = { files: ['libmpi.so.40', 'libmpi.40.dylib'], install: 'Open MPI (apt install openmpi-bin)' };
const MPICH = { files: ['libmpich.so.12', 'libmpi.so.12', 'libmpi.12.dylib'], install: 'MPICH (apt install mpich)' };

/** Undefined if no launcher started this process. */
export function findLaunch(): Launch | undefined {
  const count = (name: string): number | undefined => Number(environment(name)) || undefined;
  if (count('OMPI_COMM_WORLD_SIZE')) return { ...OPEN_MPI, size: count('OMPI_COMM_WORLD_SIZE') };
  if (count('PMI_SIZE')) return { ...MPICH, size: count('PMI_SIZE') };
  const size = count('SLURM_STEP_NUM_TASKS');
  if (environment('PMIX_RANK') === undefined && (size ?? 1) === 1) return undefined;
  return { files: [...OPEN_MPI.files, ...MPICH.files], install: `${OPEN_MPI.install} or ${MPICH.install}`, size };
}

function load({ files, install }: Launch): Native {
  const koffi = foreign();
  if (!koffi) throw new DeviceError("mpi: koffi's binary is missing. Install Lacuna without --omit=optional.");
  // UCX, which most MPIs load, patches mmap and brk and moves the break to test them. V8's threads are running by now.
  process.env.UCX_MEM_EVENTS ??= 'no';
  const named = environment('LACUNA_MPI_LIBRARY');
  let first: Error | undefined;
  for (const file of named ? [named] : files) {
    try {
      // Open MPI's plug-ins look for its symbols in the global namespace.
      const native = koffi.load(file, { global: true });
      native.symbol('MPI_Init_thread', 'void');
      return native;
    } catch (error) {
      first ??= error as Error;
    }
  }
  throw new DeviceError(
    `mpi: cannot load ${named ?? files[0]}. Install ${install}, or set LACUNA_MPI_LIBRARY to the path of its library.`,
    { cause: first },
  );
}

interface Abi {
  readonly name: Library['name'];
  /** The C type of a handle, and its size. */
  readonly handle: string;
  readonly handleBytes: number;
  readonly world: Handle;
  readonly byte: Handle;
  readonly double: Handle;
  readonly sum: Handle;
  readonly noStatuses: number;
}

/** MPICH's handles are the constants of its mpi.h, which Intel MPI, MVAPICH and Cray's share. */
const MPICH_ABI: Abi = {
  name: 'MPICH',
  handle: 'int',
  handleBytes: 4,
  world: 0x44000000,
  byte: 0x4c00010d,
  double: 0x4c00080b,
  sum: 0x58000003,
  noStatuses: 1,
};

/** Open MPI's are the addresses of its own variables. */
function abiOf(native: Native): Abi {
  try {
    const names = ['comm_world', 'byte', 'double', 'op_sum'];
    const [world, byte, double, sum] = names.map((name) => native.symbol(`ompi_mpi_${name}`, 'void') as Handle);
    return { name: 'Open MPI', handle: 'void *', handleBytes: 8, world, byte, double, sum, noStatuses: 0 };
  } catch {
    return MPICH_ABI;
  }
}

/** Node and the kernels have other threads, and only the main one calls MPI. */
const THREAD_FUNNELED = 1;
const TAG = 0;

/** On a crowded host, a wait of more polls than this is a long one, which can afford to answer a nap late. */
const [POLLS_AWAKE, NAP_MICROSECONDS] = [30, 500];

/** Loads and initialises the MPI that matches the launcher. */
export function openLibrary(launch: Launch): Library {
  const native = load(launch);
  const { name, handle, handleBytes, world, byte, double, sum, noStatuses } = abiOf(native);
  const bind = (call: string, ...types: string[]): ((...values: unknown[]) => number) =>
    native.func(`MPI_${call}`, 'int', types);
  const data = ['void *', 'int', handle];
  const [receive, send] = ['Irecv', 'Isend'].map((call) => bind(call, ...data, 'int', 'int', handle, 'void *'));
  const waitAll = bind('Waitall', 'int', 'void *', 'intptr_t');
  const testAll = bind('Testall', 'int', 'void *', 'void *', 'intptr_t');

  let giveWay: ((polls: number) => void) | undefined;
  const done = new Int32Array(1);
  const wait = (requests: Uint8Array): void => {
    const count = requests.length / handleBytes;
    if (!giveWay) return void waitAll(count, requests, noStatuses);
    for (let polls = 0; ; polls++) {
      testAll(count, requests, done, noStatuses);
      if (done[0]) return;
      giveWay(polls);
    }
  };
  /** The blocking form has the better algorithms, and only the other can be polled. */
  const collective = (call: string, ...types: string[]): ((...values: unknown[]) => void) => {
    const [blocking, starting] = [
      bind(call, ...types, handle),
      bind(`I${call.toLowerCase()}`, ...types, handle, 'void *'),
    ];
    const request = new Uint8Array(handleBytes);
    return (...values) => {
      if (!giveWay) return void blocking(...values, world);
      starting(...values, world, request);
      wait(request);
    };
  };
  const [allGather, allToAll] = ['Allgather', 'Alltoall'].map((call) => collective(call, ...data, ...data));
  const allReduce = collective('Allreduce', 'void *', ...data, handle);

  bind('Init_thread', 'void *', 'void *', 'int', 'void *')(null, null, THREAD_FUNNELED, new Int32Array(1));
  const [rank, size] = ['Comm_rank', 'Comm_size'].map((call) => {
    const answer = new Int32Array(1);
    bind(call, handle, 'void *')(world, answer);
    return answer[0];
  });
  if (size !== (launch.size ?? size)) {
    throw new DeviceError(
      `mpi: the launcher started ${launch.size} ranks, and ${name} sees ${size}. Use the library's own mpirun, or srun --mpi=pmix.`,
    );
  }

  /** MPI holds only addresses, which do not keep the garbage collector away. */
  const inFlight = new Set<readonly Transfer[]>();
  return {
    ...{ name, rank, size },
    allGather: (mine, all) => allGather(mine, mine.length, double, all, mine.length, double),
    allToAll: (sent, received) => allToAll(sent, 1, double, received, 1, double),
    allSum: (mine, sums) => allReduce(mine, sums, mine.length, double, sum),
    start(receives, sends) {
      const transfers = [...receives, ...sends];
      const requests = new Uint8Array(transfers.length * handleBytes);
      inFlight.add(transfers);
      transfers.forEach(({ peer, bytes }, k) => {
        const post = k < receives.length ? receive : send;
        post(bytes, bytes.length, byte, peer, TAG, world, requests.subarray(k * handleBytes));
      });
      return () => {
        if (transfers.length > 0) wait(requests);
        inFlight.delete(transfers);
      };
    },
    yieldWhileWaiting() {
      const [pass, sleep] = [native.func('int sched_yield()'), native.func('int usleep(uint32_t)')];
      giveWay = (polls) => void (polls < POLLS_AWAKE ? pass() : sleep(NAP_MICROSECONDS));
    },
    abort: (status) => void bind('Abort', handle, 'int')(world, status),
    finalize: () => void bind('Finalize')(),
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
