/** Finding and loading the system's MPI. Open MPI and MPICH have the same functions, and differ in their handles. */
import { DeviceError } from '../core/errors.js';
import { environment } from '../core/node.js';
import { type Koffi, loadKoffi } from '../devices/koffi.js';

type Handle = number | bigint;
/** @internal */
type Native = ReturnType<typeof Koffi.load>;

/** How the process was started: the files that may hold the MPI to match, and how many ranks to expect. */
export interface MpiLaunch {
  readonly files: readonly string[];
  readonly install: string;
  readonly size: number | undefined;
}

const OPEN_MPI = { files: ['libmpi.so.40', 'libmpi.40.dylib'], install: 'Open MPI (apt install openmpi-bin)' };
const MPICH = { files: ['libmpich.so.12', 'libmpi.so.12', 'libmpi.12.dylib'], install: 'MPICH (apt install mpich)' };

/** Undefined if no launcher started this process. */
export function findLaunch(): MpiLaunch | undefined {
  const count = (name: string): number | undefined => Number(environment(name)) || undefined;
  if (count('OMPI_COMM_WORLD_SIZE')) return { ...OPEN_MPI, size: count('OMPI_COMM_WORLD_SIZE') };
  if (count('PMI_SIZE')) return { ...MPICH, size: count('PMI_SIZE') };
  const size = count('SLURM_STEP_NUM_TASKS');
  if (environment('PMIX_RANK') === undefined && (size ?? 1) === 1) return undefined;
  return { files: [...OPEN_MPI.files, ...MPICH.files], install: `${OPEN_MPI.install} or ${MPICH.install}`, size };
}

/** UCX, which most MPIs load, expects a process that has no other threads yet, and no use for its signals. */
const UCX_SETTINGS = {
  // Else it rewrites mmap, brk and the like in place, and moves the break to test them, while V8's threads allocate.
  UCX_MEM_EVENTS: 'no',
  // Else it takes SIGSEGV, by which V8 checks the bounds of WebAssembly's memory.
  UCX_ERROR_SIGNALS: '',
  // Else it takes SIGHUP, and a rank outlives its terminal.
  UCX_DEBUG_SIGNO: '0',
};

/** @internal */
export function load({ files, install }: MpiLaunch): Native {
  const koffi = loadKoffi('mpi');
  for (const [name, value] of Object.entries(UCX_SETTINGS)) process.env[name] ??= value;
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

export interface Abi {
  readonly name: 'Open MPI' | 'MPICH';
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

/** Open MPI's are the addresses of its own variables. @internal */
export function abiOf(native: Native): Abi {
  try {
    const names = ['comm_world', 'byte', 'double', 'op_sum'];
    const [world, byte, double, sum] = names.map((name) => native.symbol(`ompi_mpi_${name}`, 'void') as Handle);
    return { name: 'Open MPI', handle: 'void *', handleBytes: 8, world, byte, double, sum, noStatuses: 0 };
  } catch {
    return MPICH_ABI;
  }
}
