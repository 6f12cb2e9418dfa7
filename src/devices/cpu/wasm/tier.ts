/** The Wasm tier: IR → WebAssembly with SIMD, run on copies of the operands. */
import { Chore } from '../../../core/chore.js';
import { showBytes } from '../../../core/show.js';
import { traced } from '../../../core/trace.js';
import type { Program } from '../../../compiler/ir/program.js';
import { encodeModule, VECTOR_TYPE } from '../../../compiler/wasm/encoding.js';
import { FRAME_BYTES, printWasm, privateBytes } from '../../../compiler/wasm/printer.js';
import type { Launch } from '../../../runtime/backend.js';
import { Frame } from '../frame.js';
import { HostBlock } from '../memory.js';
import { type Runner, type Tier, TierMissing } from '../tier.js';
import { WorkerPool, runAlone, type WasmKernel } from './crew.js';
import { type HeapOperand, WasmHeap } from './heap.js';

/** Elements that make a worker worth its hand-over, which is slower than on the native tier. */
const WORK_A_WORKER = 2 ** 13;

const ISOLATION = 'Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp';

interface Compiled {
  readonly code: Uint8Array;
  readonly module: WebAssembly.Module;
}

/** A heap, and all that is bound to it. WebAssembly's memory cannot shrink, so it is given back by starting another. */
class Machine {
  readonly heap = new WasmHeap();
  readonly crew = this.heap.shared ? new WorkerPool(this.heap.memory) : undefined;
  /** Stands for the private arrays of every kernel. It stays blank, so it is never copied. */
  private readonly scratch = new HostBlock(new ArrayBuffer(0), 0, 0);
  private frame = new Frame(this.heap.memory.buffer, FRAME_BYTES);
  private readonly kernels = new Map<Compiled, WasmKernel>();

  kernelOf(compiled: Compiled): WasmKernel {
    let kernel = this.kernels.get(compiled);
    if (!kernel) {
      const { exports } = new WebAssembly.Instance(compiled.module, { env: { memory: this.heap.memory } });
      kernel = { id: this.kernels.size, code: compiled.code, run: exports.run as WasmKernel['run'] };
      this.kernels.set(compiled, kernel);
    }
    return kernel;
  }

  run(kernel: WasmKernel, { program, args, count }: Launch<HostBlock>, threads: number): boolean {
    const { heap, crew } = this;
    const buffers = args.filter((arg) => typeof arg !== 'number');
    const addresses = heap.admit([{ block: this.scratch, bytes: threads * privateBytes(program.regions) }, ...buffers]);
    if (!addresses) return false;
    // Growing a memory that is not shared detaches its views.
    if (this.frame.words.length === 0) this.frame = new Frame(heap.memory.buffer, FRAME_BYTES);
    const { frame } = this;
    const outputs: HeapOperand[] = [];
    let next = 0;
    frame.setNumber(0, 'u32', addresses[next++]);
    program.params.forEach((param, k) => {
      if (param.kind === 'register') return frame.setNumber(k + 1, param.type, args[k] as number);
      frame.setNumber(k + 1, 'u32', addresses[next++]);
      if (param.written) outputs.push(args[k] as HeapOperand);
    });
    if (crew && threads > 1) crew.run(kernel, count, threads);
    else runAlone(kernel, count);
    for (const output of outputs) heap.written(output);
    return true;
  }
}

export class WasmTier implements Tier {
  private machine = new Machine();
  private readonly chore = new Chore(() => {
    if (!this.heap.review()) this.trim();
    return this.heap.isLarge;
  });

  readonly detail = `128-bit vectors, ${this.heap.shared ? 'workers' : 'one thread'}, operands up to ${showBytes(this.heap.limit)}`;
  readonly advice = this.heap.shared ? undefined : `To use every core, serve the page with ${ISOLATION}.`;

  get heap(): WasmHeap {
    return this.machine.heap;
  }

  compile(program: Program): Runner {
    const compiled = traced('compile', program.name, 'cpu wasm', (): Compiled => {
      const code = printWasm(program, this.heap.shared);
      return { code, module: new WebAssembly.Module(code) };
    });
    return (launch, threads) => {
      const { machine } = this;
      const workers = Math.min(threads, Math.ceil(launch.work / WORK_A_WORKER) || 1);
      const hasRun = machine.run(machine.kernelOf(compiled), launch, workers);
      if (machine.heap.isLarge) this.chore.remind();
      return hasRun;
    };
  }

  /** Leaves a large heap to the collector. */
  trim(): void {
    const { heap, crew } = this.machine;
    if (!heap.isLarge) return;
    try {
      this.machine = new Machine();
    } catch {
      // There is no address space for a second heap, so this one serves on.
      return;
    }
    heap.evacuate();
    crew?.dismiss();
  }
}

export function openWasm(): WasmTier {
  const probe = encodeModule([{ params: [], results: [], locals: [VECTOR_TYPE], body: [] }], false);
  if (typeof WebAssembly !== 'object' || !WebAssembly.validate(probe)) {
    throw new TierMissing('there is no WebAssembly with SIMD', 'Use a newer browser, with its JIT compiler turned on.');
  }
  try {
    new WebAssembly.Module(probe);
  } catch {
    const advice = "Allow 'wasm-unsafe-eval' in the content security policy's script-src.";
    throw new TierMissing('compiling WebAssembly is forbidden here', advice);
  }
  return new WasmTier();
}
