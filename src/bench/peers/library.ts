/** A peer's C library, called with no declarations: each function's signature is taken from its arguments. */
import { DenseArray } from '../../api/arrays.js';
import type { DType } from '../../core/dtype.js';
import { HostBlock } from '../../devices/cpu/memory.js';
import { type Koffi, loadKoffi } from '../../devices/koffi.js';
import { DeviceBuffer } from '../../runtime/buffer.js';
import { bufferOf } from '../buffers.js';

/** An argument that is not passed as a 64-bit word: a C type as `koffi` takes it, and a value. */
export class ByValue {
  constructor(
    readonly type: Parameters<typeof Koffi.sizeof>[0],
    readonly value: unknown,
  ) {}
}

/**
 * A number is an integer, an enumerator, a handle or an address: the 64-bit calling conventions give each a whole
 * word. A typed array is a pointer to host memory. An array or a buffer is a pointer to its first element.
 */
export type Argument = number | ArrayBufferView | DenseArray | DeviceBuffer | ByValue;

/** A floating-point argument, by value. */
export function real(dtype: DType, value: number): ByValue {
  return new ByValue(dtype === 'f64' ? 'double' : 'float', value);
}

export function koffi(): typeof Koffi {
  return loadKoffi('bench');
}

/** The first of these libraries that loads. */
export function loadLibrary(files: readonly (string | undefined)[], remedy: string): ReturnType<typeof Koffi.load> {
  const candidates = files.filter((file) => file !== undefined);
  for (const file of candidates) {
    try {
      return koffi().load(file);
    } catch {
      continue;
    }
  }
  throw new Error(`${candidates[0]} did not load. ${remedy}`);
}

function lower(argument: Argument): ByValue {
  if (argument instanceof ByValue) return argument;
  if (typeof argument === 'number') return new ByValue('int64_t', argument);
  if (argument instanceof DenseArray) return lower(bufferOf(argument));
  if (!(argument instanceof DeviceBuffer)) return new ByValue('void *', argument);
  const { block } = argument;
  if (!('address' in block)) throw new TypeError('This device has no addresses to give a C library.');
  // The library may write here, and a copy in WebAssembly's heap would then be stale.
  if (block instanceof HostBlock) block.touch(true);
  return new ByValue('uint64_t', block.address);
}

/** Functions that return a status, which is 0 for success. Names are given without the library's prefix. */
export class Library {
  constructor(
    protected readonly loaded: ReturnType<typeof Koffi.load>,
    private readonly prefix: string,
    /** Wraps each call, to make a context current. */
    private readonly within: <T>(call: () => T) => T = (call) => call(),
  ) {}

  /** A call with its arguments in place, to be timed. The arrays among them must outlive it. */
  prepare(name: string, ...args: Argument[]): () => void {
    const lowered = args.map(lower);
    const [types, values] = [lowered.map(({ type }) => type), lowered.map(({ value }) => value)];
    const native = this.loaded.func(this.prefix + name, 'int', types);
    const invoke = (): number => native(...values) as number;
    return () => {
      const status = this.within(invoke);
      // Naming `args` here keeps host memory from the collector for as long as its address may be used.
      if (status !== 0) throw new Error(`${this.prefix}${name}, with ${args.length} arguments, gave status ${status}.`);
    };
  }

  call(name: string, ...args: Argument[]): void {
    this.prepare(name, ...args)();
  }

  /** Calls a function whose first parameter receives a handle, and returns that. */
  create(name: string, ...args: Argument[]): number {
    const output = new BigUint64Array(1);
    this.call(name, output, ...args);
    return Number(output[0]);
  }

  /** Calls a function whose last parameter receives a size or a handle, and returns that. */
  query(name: string, ...args: Argument[]): number {
    const output = new BigUint64Array(1);
    this.call(name, ...args, output);
    return Number(output[0]);
  }
}
