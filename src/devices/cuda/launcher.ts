import { DeviceError, LimitError, OutOfMemoryError } from '../../core/errors.js';
import { traced } from '../../core/trace.js';
import type { Program } from '../../compiler/ir/program.js';
import { printKernel, printModule, type PtxKernel } from '../../compiler/ptx/printer.js';
import { AMPERE } from '../../compiler/ptx/tensor.js';
import type { Launch } from '../../runtime/backend.js';
import { textOf } from './cards.js';
import type { CudaContext } from './context.js';
import { fetched, type DriverHandle } from './driver.js';
import type { CudaBlock } from './memory.js';

/** A launch carries at most 4 KiB of arguments. Each takes at most 8 bytes, and one may be the number of items. */
export const MOST_ARGUMENTS = 511;

/** The first CUDA with `sm_90a`. */
const HOPPER_CUDA = 12;

const [JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES] = [5, 6];
const LOG_BYTES = 4096;
const MAX_DYNAMIC_SHARED_BYTES = 8;

export interface Compiled {
  readonly handle: DriverHandle;
  readonly threads: number;
  readonly dynamicBytes: number;
}

/** Compiles and launches kernels. */
export class Launcher {
  private readonly byProgram = new WeakMap<Program, Compiled>();
  /** A fused expression may be built again and again, and a module is never unloaded. */
  private readonly bySource = new Map<string, Compiled>();
  /** The driver takes a table of pointers to the arguments. Ours never changes: it points to these 8-byte slots. */
  private readonly slots = new DataView(new ArrayBuffer(8 * (MOST_ARGUMENTS + 1)));
  private readonly table: BigUint64Array;
  private readonly tableAddress: DriverHandle;

  constructor(private readonly context: CudaContext) {
    const { koffi } = context.api;
    const first = koffi.address(new Uint8Array(this.slots.buffer));
    this.table = BigUint64Array.from({ length: MOST_ARGUMENTS + 1 }, (_, k) => first + BigInt(8 * k));
    this.tableAddress = Number(koffi.address(this.table));
  }

  compiled({ operation, program }: Launch): Compiled {
    const known = this.byProgram.get(program);
    if (known) return known;
    if (program.params.length > MOST_ARGUMENTS) {
      const size = `${program.params.length} arrays and scalars, and CUDA allows ${MOST_ARGUMENTS}`;
      throw new LimitError(`${operation}: its kernel takes ${size}. Split it into smaller operations.`);
    }
    return traced('compile', program.name, this.context.name, () => {
      const kernel = printKernel(program, this.architecture);
      // The size of dynamic shared memory is not in the source.
      const key = `${kernel.dynamicBytes} ${kernel.source}`;
      const compiled = this.bySource.get(key) ?? this.context.withRoom(() => this.load(operation, kernel));
      this.bySource.set(key, compiled);
      this.byProgram.set(program, compiled);
      return compiled;
    });
  }

  launch(
    { handle, threads, dynamicBytes }: Compiled,
    { program, count, args }: Launch<CudaBlock>,
    stream: DriverHandle,
  ): void {
    const { slots } = this;
    for (let k = 0; k < args.length; k++) {
      const arg = args[k];
      const param = program.params[k];
      const type = param.kind === 'register' ? param.type : undefined;
      if (typeof arg !== 'number') {
        slots.setUint32(8 * k, arg.block.address >>> 0, true);
        slots.setUint32(8 * k + 4, Math.floor(arg.block.address / 2 ** 32), true);
      } else if (type === 'f64') slots.setFloat64(8 * k, arg, true);
      else if (type === 'f32') slots.setFloat32(8 * k, arg, true);
      else slots.setUint32(8 * k, arg, true);
    }
    slots.setUint32(8 * args.length, count, true);
    const blocks = program.groupSize === undefined ? Math.ceil(count / threads) : count;
    const { context, tableAddress } = this;
    // A kernel's first launch may take memory, for its code and its private arrays.
    context.withRoom(() =>
      context.api.cuLaunchKernel(handle, blocks, 1, 1, threads, 1, 1, dynamicBytes, stream, tableAddress, 0),
    );
  }

  /** A driver that is too old for Hopper's own instructions still compiles Ampere's for it. */
  private get architecture(): number {
    const { architecture, cudaVersion } = this.context.card;
    return parseFloat(cudaVersion) < HOPPER_CUDA ? Math.min(architecture, AMPERE) : architecture;
  }

  private load(operation: string, kernel: PtxKernel): Compiled {
    const { context } = this;
    const { api, name } = context;
    const { symbol, threads, dynamicBytes } = kernel;
    const log = new Uint8Array(LOG_BYTES);
    const options = Int32Array.of(JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES);
    const values = BigUint64Array.of(api.koffi.address(log), BigInt(LOG_BYTES));
    const source = printModule([kernel]);
    try {
      const module = context.create('cuModuleUnload', (output) =>
        api.cuModuleLoadDataEx(output, source, options.length, options, values),
      );
      const handle = fetched((output) => api.cuModuleGetFunction(output, module, symbol));
      if (dynamicBytes > 0) api.cuFuncSetAttribute(handle, MAX_DYNAMIC_SHARED_BYTES, dynamicBytes);
      return { handle, threads, dynamicBytes };
    } catch (cause) {
      if (cause instanceof OutOfMemoryError) throw cause;
      const reason = textOf(log) || (cause as Error).message;
      throw new DeviceError(`${operation}: ${name} could not load the kernel ${symbol}: ${reason}`, { cause });
    }
  }
}
