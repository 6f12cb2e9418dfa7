/** NVIDIA's driver API, loaded on first use. Every call's status is checked. */
import { DeviceError, OutOfMemoryError } from '../../core/errors.js';
import { inNode } from '../../core/node.js';
import { type Koffi, loadKoffi } from '../koffi.js';

/** An address, or one of the driver's objects. All lie below 2⁵³, so a number holds them. */
export type DriverHandle = number;

/** `u64` serves for handles and sizes, and `ptr` for a typed array that the driver reads or fills during the call. */
const C_TYPES = { int: 'int', u32: 'uint32_t', u8: 'uint8_t', u64: 'uint64_t', ptr: 'void *', str: 'const char *' };

/** A name's `_v2` or `WithFlags` is part of the binary interface: the bare symbols keep their oldest meaning. */
export const SIGNATURES = {
  cuInit: ['u32'],
  cuDriverGetVersion: ['ptr'],
  cuDeviceGetCount: ['ptr'],
  cuDeviceGet: ['ptr', 'int'],
  cuDeviceGetName: ['ptr', 'int', 'int'],
  cuDeviceGetAttribute: ['ptr', 'int', 'int'],
  cuDeviceTotalMem_v2: ['ptr', 'int'],
  cuDevicePrimaryCtxRetain: ['ptr', 'int'],
  cuDevicePrimaryCtxRelease_v2: ['int'],
  cuCtxSetCurrent: ['u64'],
  cuCtxPushCurrent_v2: ['u64'],
  cuCtxPopCurrent_v2: ['ptr'],
  cuMemGetInfo_v2: ['ptr', 'ptr'],
  cuMemAlloc_v2: ['ptr', 'u64'],
  cuMemFree_v2: ['u64'],
  cuMemHostAlloc: ['ptr', 'u64', 'u32'],
  cuMemFreeHost: ['u64'],
  cuMemcpyHtoDAsync_v2: ['u64', 'u64', 'u64', 'u64'],
  cuMemcpyDtoHAsync_v2: ['u64', 'u64', 'u64', 'u64'],
  cuMemcpyDtoDAsync_v2: ['u64', 'u64', 'u64', 'u64'],
  cuMemsetD8Async: ['u64', 'u8', 'u64', 'u64'],
  cuModuleLoadDataEx: ['ptr', 'str', 'u32', 'ptr', 'ptr'],
  cuModuleUnload: ['u64'],
  cuModuleGetFunction: ['ptr', 'u64', 'str'],
  cuFuncSetAttribute: ['u64', 'int', 'int'],
  cuLaunchKernel: ['u64', 'u32', 'u32', 'u32', 'u32', 'u32', 'u32', 'u32', 'u64', 'u64', 'u64'],
  cuStreamCreate: ['ptr', 'u32'],
  cuStreamDestroy_v2: ['u64'],
  cuStreamSynchronize: ['u64'],
  cuStreamWaitEvent: ['u64', 'u64', 'u32'],
  cuStreamBeginCapture_v2: ['u64', 'int'],
  cuStreamEndCapture: ['u64', 'ptr'],
  cuEventCreate: ['ptr', 'u32'],
  cuEventDestroy_v2: ['u64'],
  cuEventRecord: ['u64', 'u64'],
  cuEventQuery: ['u64'],
  cuEventSynchronize: ['u64'],
  cuEventElapsedTime: ['ptr', 'u64', 'u64'],
  cuGraphInstantiateWithFlags: ['ptr', 'u64', 'u64'],
  cuGraphLaunch: ['u64', 'u64'],
  cuGraphDestroy: ['u64'],
  cuGraphExecDestroy: ['u64'],
} as const;

export type Name = keyof typeof SIGNATURES;
type ArgumentOf<C> = C extends 'ptr' ? ArrayBufferView : C extends 'str' ? string : number;
type ArgumentsOf<List> = { -readonly [K in keyof List]: ArgumentOf<List[K]> } & unknown[];

/** Each function returns true, or false for its ordinary refusal, and otherwise throws. */
export type Driver = { readonly [N in Name]: (...args: ArgumentsOf<(typeof SIGNATURES)[N]>) => boolean } & {
  /** @internal */
  readonly koffi: typeof Koffi;
  /** A function's address, for native code to call. */
  addressOf(name: Name): bigint;
};

const [OUT_OF_MEMORY, NO_DEVICE, NOT_READY] = [2, 100, 600];

/** The statuses that are answers, not failures. */
const REFUSALS: Partial<Record<Name, number>> = {
  cuInit: NO_DEVICE,
  cuMemAlloc_v2: OUT_OF_MEMORY,
  cuEventQuery: NOT_READY,
};

/** Faults in a kernel, or in the card. After one, the driver refuses every call for the rest of the process. */
const STICKY = [214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719];

/** The driver has no room for something of its own, whose size it does not tell. */
export class DriverOutOfMemory extends OutOfMemoryError {}

const LIBRARY = globalThis.process?.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1';

/** The first driver with every function above. */
const OLDEST_DRIVER = '470';

function orExplain<T>(attempt: () => T, missing: string): T {
  try {
    return attempt();
  } catch (cause) {
    throw new DeviceError(`cuda: ${missing}`, { cause });
  }
}

function load(): Driver {
  if (!inNode) throw new DeviceError('cuda: CUDA needs Node. In a browser, use await webgpu().');
  const koffi = loadKoffi('cuda');
  const library = orExplain(
    () => koffi.load(LIBRARY),
    `no NVIDIA driver was found (${LIBRARY} did not load). Install the driver; the CUDA toolkit is not needed.`,
  );

  // All is declared now: `koffi` aborts the process if a worker is terminated while it declares a function.
  const lookUps = ['cuGetErrorName', 'cuGetErrorString'].map((name) =>
    library.func(`int ${name}(int, _Out_ const char **)`),
  );

  function explain(status: number): string {
    const [name, meaning] = lookUps.map((lookUp) => {
      const text = ['unknown'];
      return lookUp(status, text) === 0 ? text[0] : `error ${status}`;
    });
    return `${meaning} (${name})`;
  }

  function failure(name: string, status: number): Error {
    const message = `cuda: ${name} failed: ${explain(status)}.`;
    if (status === OUT_OF_MEMORY) return new DriverOutOfMemory(`${message} Free some of the card's memory.`, 0, 0);
    const advice = STICKY.includes(status) ? ' The driver now refuses all work from this process. Restart it.' : '';
    return new DeviceError(message + advice);
  }

  const functions = Object.entries(SIGNATURES).map(([name, signature]) => {
    const types = signature.map((type) => C_TYPES[type]);
    const native = orExplain(
      () => library.func(name, 'int', types),
      `the NVIDIA driver has no ${name}. Update it to version ${OLDEST_DRIVER} or later.`,
    );
    const checked = (...args: unknown[]): boolean => {
      const status = native(...args) as number;
      if (status === 0) return true;
      if (status === REFUSALS[name as Name]) return false;
      throw failure(name, status);
    };
    return [name, checked];
  });
  const addressOf = (name: Name): bigint => library.symbol(name) as bigint;
  const loaded = { ...Object.fromEntries(functions), koffi, addressOf } as Driver;
  if (loaded.cuInit(0)) return loaded;
  throw new DeviceError('cuda: the NVIDIA driver is installed, but it finds no card. Check CUDA_VISIBLE_DEVICES.');
}

let loadedDriver: Driver | undefined;

export function driver(): Driver {
  return (loadedDriver ??= load());
}

/** What a call puts in its output parameter, a handle or an integer that is not negative. It is 0 if the call refuses. */
export function fetched(call: (output: ArrayBufferView) => unknown): number {
  const output = new BigUint64Array(1);
  call(output);
  return Number(output[0]);
}
