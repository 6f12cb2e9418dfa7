/** The Wasm tier: IR → WebAssembly with SIMD, run on copies of the operands. */
import { Chore } from '../../../core/chore.js';
import { memo } from '../../../core/memo.js';
import { showBytes } from '../../../core/show.js';
import { traced } from '../../../core/trace.js';
import type { Program } from '../../../compiler/ir/program.js';
import { FRAME_BYTES } from '../../../compiler/wasm/addresses.js';
import { encodeModule, VECTOR_TYPE } from '../../../compiler/wasm/encoding.js';
import { BYTES, PIECE_BYTES, printMover, SOURCE, TARGET } from '../../../compiler/wasm/mover.js';
import { printWasm, privateBytes } from '../../../compiler/wasm/printer.js';
import type { Launch, Span } from '../../../runtime/backend.js';
import { Frame } from '../frame.js';
import { copyBytes, HostBlock } from '../memory.js';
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

const compiledFrom = (code: Uint8Array<ArrayBuffer>): Compiled => ({ code, module: new WebAssembly.Module(code) });
const mover = memo((shared: boolean) => compiledFrom(printMover(shared)));

/** A heap, and all that is bound to it. WebAssembly's memory cannot shrink, so it is given back by starting another. */
class Machine {
  readonly heap = new WasmHeap();
  readonly crew = this.heap.shared ? new WorkerPool(this.heap.memory) : undefined;
  /** Stands for the private arrays of every kernel. It stays blank, so it is never copied. */
  private readonly scratch = new HostBlock(new ArrayBuffer(0), 0, 0);
  private views = new Frame(this.heap.memory.buffer, FRAME_BYTES);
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
    const { heap } = this;
    const buffers = args.filter((arg) => typeof arg !== 'number');
    const addresses = heap.admit([{ block: this.scratch, bytes: threads * privateBytes(program.regions) }, ...buffers]);
    if (!addresses) return false;
    const { frame } = this;
    const outputs: HeapOperand[] = [];
    let next = 0;
    frame.setNumber(0, 'u32', addresses[next++]);
    program.params.forEach((param, k) => {
      if (param.kind === 'register') return frame.setNumber(k + 1, param.type, args[k] as number);
      frame.setNumber(k + 1, 'u32', addresses[next++]);
      if (param.written) outputs.push(args[k] as HeapOperand);
    });
    this.share(kernel, count, threads);
    for (const output of outputs) heap.written(output);
    return true;
  }

  move(source: Span<HostBlock> | undefined, target: Span<HostBlock>, threads: number): boolean {
    const to = this.heap.overwrite(target);
    if (to === undefined) return false;
    const [{ bytes }, { buffer }] = [target, this.heap.memory];
    const [memory, from] = source?.block.locate(source.offset, bytes) ?? [buffer, 0];
    if (memory === buffer) {
      const { frame } = this;
      frame.setNumber(SOURCE, 'u32', from);
      frame.setNumber(TARGET, 'u32', to);
      frame.setNumber(BYTES, 'u32', bytes);
      this.share(this.kernelOf(mover(this.heap.shared)), Math.ceil(bytes / PIECE_BYTES), threads);
    } else copyBytes(memory, from, buffer, to, bytes);
    return true;
  }

  private get frame(): Frame {
    // Growing a memory that is not shared detaches its views.
    if (this.views.words.length === 0) this.views = new Frame(this.heap.memory.buffer, FRAME_BYTES);
    return this.views;
  }

  private share(kernel: WasmKernel, count: number, threads: number): void {
    if (this.crew && threads > 1) this.crew.run(kernel, count, threads);
    else runAlone(kernel, count);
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
    const compiled = traced('compile', program.name, 'cpu wasm', () =>
      compiledFrom(printWasm(program, this.heap.shared)),
    );
    return (launch, threads) => {
      const { machine } = this;
      const workers = Math.min(threads, Math.ceil(launch.work / WORK_A_WORKER) || 1);
      const hasRun = machine.run(machine.kernelOf(compiled), launch, workers);
      if (machine.heap.isLarge) this.chore.remind();
      return hasRun;
    };
  }

  /** Copies to a block, or with no source clears it, in the heap. False, with nothing done, if it is not used there. */
  move(source: Span<HostBlock> | undefined, target: Span<HostBlock>, threads: number): boolean {
    return this.machine.move(source, target, threads);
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
