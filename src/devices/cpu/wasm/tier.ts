/** The Wasm tier: IR → WebAssembly with SIMD, run on copies of the operands. */
import { showBytes } from '../../../core/show.js';
import { traced } from '../../../core/trace.js';
import type { Program } from '../../../compiler/ir/program.js';
import { encodeModule, VECTOR_TYPE } from '../../../compiler/wasm/encoding.js';
import { FRAME_BYTES, printWasm, privateBytes } from '../../../compiler/wasm/printer.js';
import type { Launch } from '../../../runtime/backend.js';
import { Frame } from '../frame.js';
import { HostBlock } from '../memory.js';
import { type Runner, type Tier, TierMissing } from '../tier.js';
import { Crew, runAlone, type WasmKernel } from './crew.js';
import { type Operand, WasmHeap } from './heap.js';

/** Elements that make a worker worth its hand-over, which is slower than on the native tier. */
const WORK_A_WORKER = 2 ** 16;

const ISOLATION = 'Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp';

export class WasmTier implements Tier {
  readonly heap = new WasmHeap();
  private readonly crew = this.heap.shared ? new Crew(this.heap.memory) : undefined;
  /** Stands for the private arrays of every kernel. It stays blank, so it is never copied. */
  private readonly scratch = new HostBlock(new ArrayBuffer(0), 0, 0);
  private frame = new Frame(this.heap.memory.buffer, FRAME_BYTES);
  private kernels = 0;

  readonly detail = `128-bit vectors, ${this.crew ? 'workers' : 'one thread'}, operands up to ${showBytes(this.heap.limit)}`;
  readonly advice = this.crew ? undefined : `To use every core, serve the page with ${ISOLATION}.`;

  compile(program: Program): Runner {
    const kernel = traced('compile', program.name, 'cpu wasm', (): WasmKernel => {
      const code = printWasm(program, this.heap.shared);
      const { exports } = new WebAssembly.Instance(new WebAssembly.Module(code), { env: { memory: this.heap.memory } });
      return { id: this.kernels++, code, run: exports.run as WasmKernel['run'] };
    });
    return (launch, threads) =>
      this.run(kernel, launch, Math.min(threads, Math.ceil(launch.work / WORK_A_WORKER) || 1));
  }

  private run(kernel: WasmKernel, { program, args, count }: Launch<HostBlock>, threads: number): boolean {
    const { heap, crew } = this;
    const buffers = args.filter((arg) => typeof arg !== 'number');
    const addresses = heap.admit([{ block: this.scratch, bytes: threads * privateBytes(program.regions) }, ...buffers]);
    if (!addresses) return false;
    // Growing a memory that is not shared detaches its views.
    if (this.frame.words.length === 0) this.frame = new Frame(heap.memory.buffer, FRAME_BYTES);
    const { frame } = this;
    const outputs: Operand[] = [];
    let next = 0;
    frame.setNumber(0, 'u32', addresses[next++]);
    program.params.forEach((param, k) => {
      if (param.kind === 'register') return frame.setNumber(k + 1, param.type, args[k] as number);
      frame.setNumber(k + 1, 'u32', addresses[next++]);
      if (param.written) outputs.push(args[k] as Operand);
    });
    if (crew && threads > 1) crew.run(kernel, count, threads);
    else runAlone(kernel, count);
    for (const output of outputs) heap.written(output);
    return true;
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
