/** A background device's end of its worker: commands go out in batches, and what they use is held until the answer. */
import type { MessagePort, Worker } from 'node:worker_threads';
import { DeviceError } from '../../../core/errors.js';
import { nodeModule } from '../../../core/node.js';
import type { TraceEvent } from '../../../core/trace.js';
import type { HostBlock } from '../memory.js';
import { exitLatch } from '../native/latch.js';
import type { CpuSettings } from '../options.js';
import type { Command, Reply, Request, WorkerData } from './protocol.js';

/** A longer batch costs fewer messages, and keeps an idle worker waiting while it fills. */
const COMMANDS_A_BATCH = 32;

class Batch {
  readonly commands: Command[] = [];
  readonly blocks: HostBlock[] = [];
  readonly tracers: ((events: readonly TraceEvent[]) => void)[] = [];
  readonly waiters: (() => void)[] = [];
  untouched = 0;
}

export class Link {
  /** Once a command has failed, buffers may hold anything, and no kernel may be given them. */
  failure: DeviceError | undefined;
  /** Bytes that pending commands will be the first to touch. Until then, the system counts them as free. */
  untouched = 0;
  private readonly worker: Worker;
  private open: Batch | undefined;
  private readonly sent: Batch[] = [];
  private readonly ids = new WeakMap<object, number>();
  private issued = 0;
  private readonly forgotten: number[] = [];
  private readonly watch = new FinalizationRegistry<number>((id) => this.forgotten.push(id));

  constructor(script: string, settings: CpuSettings) {
    const mayBeTerminated = !nodeModule('worker_threads').isMainThread;
    const workerData: WorkerData = { settings, latch: exitLatch(), mayBeTerminated };
    // The worker passes its warnings on, so that they reach this thread's listeners.
    this.worker = new (nodeModule('worker_threads').Worker)(script, { workerData, execArgv: ['--no-warnings'] });
    let cause = new Error('it was stopped');
    this.worker.on('message', (reply: Reply) => this.receive(reply));
    this.worker.on('error', (error) => (cause = error));
    this.worker.on('exit', () => this.lose(cause));
    this.worker.unref();
  }

  knows(thing: object): boolean {
    return this.ids.has(thing);
  }

  /** The worker's name for a block or a program. */
  idOf(thing: object): number {
    let id = this.ids.get(thing);
    if (id === undefined) {
      this.ids.set(thing, (id = this.issued++));
      this.watch.register(thing, id);
    }
    return id;
  }

  /** Queues a command that uses `blocks`. If it is timed, `tracer` is told what happened. */
  send(command: Command, blocks: readonly HostBlock[], tracer?: Batch['tracers'][number]): void {
    if (this.failure) {
      tracer?.([]);
      throw this.failure;
    }
    if (!this.open) queueMicrotask(() => this.flush());
    const batch = (this.open ??= new Batch());
    batch.commands.push(command);
    if (tracer) batch.tracers.push(tracer);
    for (const block of blocks) {
      batch.blocks.push(block);
      if (block.version > 0) continue;
      batch.untouched += block.bytes;
      this.untouched += block.bytes;
    }
    if (batch.commands.length === COMMANDS_A_BATCH) this.flush();
  }

  /** Waits for every command so far. */
  async settled(): Promise<void> {
    this.flush();
    const last = this.sent.at(-1);
    if (last) await new Promise<void>((resume) => last.waiters.push(resume));
    if (this.failure) throw this.failure;
  }

  /** A line of its own to the worker. It closes if the worker ends. */
  call(): MessagePort {
    if (this.failure) throw this.failure;
    const { port1, port2: port } = new (nodeModule('worker_threads').MessageChannel)();
    this.worker.postMessage({ kind: 'call', port } satisfies Request, [port]);
    return port1;
  }

  private flush(): void {
    const batch = this.open;
    if (!batch) return;
    this.open = undefined;
    // The process lives while there is work, and no longer.
    if (this.sent.push(batch) === 1) this.worker.ref();
    const request: Request = { kind: 'batch', commands: batch.commands, forgotten: this.forgotten.splice(0) };
    this.worker.postMessage(request);
  }

  private receive(reply: Reply): void {
    if (reply.kind === 'warning') return process.emitWarning(reply.message, { code: reply.code });
    this.retire(this.sent.shift() as Batch, reply.traces);
    if (this.sent.length === 0) this.worker.unref();
  }

  private retire({ tracers, waiters, untouched }: Batch, traces: readonly (readonly TraceEvent[])[]): void {
    this.untouched -= untouched;
    tracers.forEach((tracer, k) => tracer(traces[k] ?? []));
    for (const resume of waiters) resume();
  }

  private lose(cause: Error): void {
    const reason = cause.message.replace(/\.$/, '');
    const remedy = 'Its arrays are lost, and cpu({ background: true }) makes a new device.';
    this.failure = new DeviceError(`The background cpu has failed: ${reason}. ${remedy}`, { cause });
    this.flush();
    for (const batch of this.sent.splice(0)) this.retire(batch, []);
  }
}
