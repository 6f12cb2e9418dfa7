/**
 * The Wasm tier's workers. Everything reaches them through shared memory, a kernel's code included, because the caller
 * does not return to its event loop. It takes chunks too, and waits only for those that a worker has begun; so workers
 * that are still starting, or that a page's policy forbids, cost nothing.
 *
 * A ticket is the right to some chunk. Its holder looks first in a share of its own, so that a repeated launch finds its
 * data in the same core's cache, and then in the shares that follow.
 */
import { inNode, nodeModule } from '../../../core/node.js';
import { MAX_THREADS } from '../native/pool-source.js';

export interface WasmKernel {
  readonly id: number;
  readonly code: Uint8Array;
  readonly run: (begin: number, end: number, worker: number) => void;
}

/** Words of the control block. TICKETS holds the number of threads in its top half, and the chunks left below. */
const [TICKETS, UNFINISHED, FAILED, COUNT, GRAIN, SHARE, KERNEL, CODE_BYTES] = [0, 16, 17, 32, 33, 34, 35, 36];

/** Then, a cache line apart, come the counts of the chunks that have been taken from each share. */
const [TAKEN, LINE] = [64, 16];
const CONTROL_BYTES = 4 * (TAKEN + MAX_THREADS * LINE);
const MOST_CODE_BYTES = 2 ** 20;

/** More chunks even out uneven items. They also let the engine swap in optimised code, which it does between calls. */
const CHUNKS_A_THREAD = 16;

/** How many times a waiting thread looks before it sleeps: a few hundred µs, which outlasts most gaps between launches. */
const SPINS = 2 ** 15;

/** A worker is made from text, so that no bundler needs to know of it. */
const SERVE = `({ memory, shared, worker }) => {
  const control = new Int32Array(shared, 0, ${CONTROL_BYTES / 4});
  const kernels = [];
  for (let spins = 0; ; ) {
    const tickets = Atomics.load(control, ${TICKETS});
    const left = tickets & 0xffff;
    if (left === 0 || worker >= tickets >> 16) {
      if (++spins > ${SPINS}) Atomics.wait(control, ${TICKETS}, tickets), (spins = 0);
      continue;
    }
    if (Atomics.compareExchange(control, ${TICKETS}, tickets, tickets - 1) !== tickets) continue;
    try {
      const run = (kernels[control[${KERNEL}]] ??= new WebAssembly.Instance(
        new WebAssembly.Module(new Uint8Array(shared, ${CONTROL_BYTES}, control[${CODE_BYTES}]).slice()),
        { env: { memory } },
      ).exports.run);
      const [count, grain, share] = [control[${COUNT}], control[${GRAIN}], control[${SHARE}]];
      for (let seat = worker; ; seat = (seat + 1) % (tickets >> 16)) {
        const taken = Atomics.add(control, ${TAKEN} + seat * ${LINE}, 1);
        const begin = (seat * share + taken) * grain;
        if (taken >= share || begin >= count) continue;
        run(begin, Math.min(begin + grain, count), worker);
        break;
      }
    } catch {
      Atomics.store(control, ${FAILED}, 1);
    }
    if (Atomics.sub(control, ${UNFINISHED}, 1) === 1) Atomics.notify(control, ${UNFINISHED});
    spins = 0;
  }
}`;

function spawn(workerData: object): { terminate(): unknown } {
  if (inNode) {
    const source = `(${SERVE})(require('node:worker_threads').workerData)`;
    const worker = new (nodeModule('worker_threads').Worker)(source, { eval: true, execArgv: [], workerData });
    worker.on('error', () => {}).unref();
    return worker;
  }
  const source = `onmessage = ({ data }) => (${SERVE})(data);`;
  const url = URL.createObjectURL(new Blob([source], { type: 'text/javascript' }));
  const worker = new Worker(url);
  worker.postMessage(workerData);
  return worker;
}

/** Runs a kernel on this thread. */
export function runAlone({ run }: WasmKernel, count: number): void {
  const grain = Math.ceil(count / CHUNKS_A_THREAD);
  for (let begin = 0; begin < count; begin += grain) run(begin, Math.min(begin + grain, count), 0);
}

export class WorkerPool {
  private readonly shared = new SharedArrayBuffer(CONTROL_BYTES + MOST_CODE_BYTES);
  private readonly control = new Int32Array(this.shared, 0, CONTROL_BYTES / 4).fill(-1, KERNEL, KERNEL + 1);
  /** Threads asked for so far, this one included. */
  private hired = 1;
  private readonly workers: ReturnType<typeof spawn>[] = [];

  constructor(private readonly memory: WebAssembly.Memory) {}

  run(kernel: WasmKernel, count: number, threads: number): void {
    if (kernel.code.length > MOST_CODE_BYTES) return runAlone(kernel, count);
    const { control } = this;
    const grain = Math.ceil(count / (threads * CHUNKS_A_THREAD));
    const chunks = Math.ceil(count / grain);
    const share = Math.ceil(chunks / threads);
    this.hire(threads);
    if (control[KERNEL] !== kernel.id) new Uint8Array(this.shared, CONTROL_BYTES).set(kernel.code);
    control[KERNEL] = kernel.id;
    control[CODE_BYTES] = kernel.code.length;
    control[COUNT] = count;
    control[GRAIN] = grain;
    control[SHARE] = share;
    control[UNFINISHED] = chunks;
    for (let seat = 0; seat < threads; seat++) control[TAKEN + seat * LINE] = 0;
    Atomics.store(control, TICKETS, (threads << 16) | chunks);
    Atomics.notify(control, TICKETS);
    let cause: unknown;
    let seat = 0;
    while (this.takeTicket()) {
      let taken: number;
      while ((taken = Atomics.add(control, TAKEN + seat * LINE, 1)) >= share || seat * share + taken >= chunks) seat++;
      const begin = (seat * share + taken) * grain;
      try {
        kernel.run(begin, Math.min(begin + grain, count), 0);
      } catch (error) {
        cause = error;
      }
      Atomics.sub(control, UNFINISHED, 1);
    }
    this.awaitWorkers();
    if (Atomics.exchange(control, FAILED, 0) || cause) throw cause ?? new Error('A kernel failed in a worker.');
  }

  /** Ends the workers, which hold the memory. */
  dismiss(): void {
    for (const worker of this.workers) worker.terminate();
  }

  /** False if there is none left. */
  private takeTicket(): boolean {
    for (;;) {
      const tickets = Atomics.load(this.control, TICKETS);
      if ((tickets & 0xffff) === 0) return false;
      if (Atomics.compareExchange(this.control, TICKETS, tickets, tickets - 1) === tickets) return true;
    }
  }

  private awaitWorkers(): void {
    for (let spins = 0; ; spins++) {
      const unfinished = Atomics.load(this.control, UNFINISHED);
      if (unfinished === 0) return;
      // A page's own thread may not sleep.
      if (spins > SPINS && inNode) Atomics.wait(this.control, UNFINISHED, unfinished);
    }
  }

  private hire(threads: number): void {
    try {
      while (this.hired < threads) {
        this.workers.push(spawn({ memory: this.memory, shared: this.shared, worker: this.hired++ }));
      }
    } catch {
      this.hired = Infinity;
    }
  }
}
