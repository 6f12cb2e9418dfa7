/** The CPU as an asynchronous device: a worker thread compiles and runs its commands, in place, on any of the tiers. */
import type { HostArray } from '../../../core/dtype.js';
import { DeviceError } from '../../../core/errors.js';
import { BUNDLING_ADVICE, findWorker, nodeModule } from '../../../core/node.js';
import { trace, type TraceEvent } from '../../../core/trace.js';
import { Backend, type Capabilities, type Launch, type Span } from '../../../runtime/backend.js';
import { WorkQueue } from '../../../runtime/queue.js';
import { loadKoffi } from '../../koffi.js';
import { HostPool } from '../allocation.js';
import { cpuCapabilities } from '../capabilities.js';
import { HostBlock } from '../memory.js';
import { canViewMemory } from '../native/foreign.js';
import type { CpuSettings } from '../options.js';
import { touchOperands } from '../tier.js';
import { reachRawMemory } from '../tiers.js';
import { Link } from './link.js';
import type { Loan } from './protocol.js';

const NAME = 'background cpu';

/** Jobs wait their turn, with nothing allocated, while the worker has this much new memory still to fill. */
const MOST_BYTES_AHEAD = 2 ** 26;

/** The worker's script, if it can run here. */
function workerScript(): string {
  const refuse = (reason: string): DeviceError => new DeviceError(`cpu: background: true needs ${reason}`);
  const script = findWorker();
  if (!script) throw refuse(`Lacuna's worker.js, which a bundle does not hold. ${BUNDLING_ADVICE}`);
  // With neither an addon nor `koffi`, this throws, and says how to get the second.
  if (!reachRawMemory(!nodeModule('worker_threads').isMainThread)) loadKoffi('cpu: background: true');
  if (canViewMemory()) return script;
  throw refuse("views of another thread's memory, which Electron forbids. Use cpu() in a Worker or a utility process.");
}

/** Reports a kernel now, with its time to follow. The function returned takes the worker's events. */
function announce(name: string, listener: (event: TraceEvent) => void): (events: readonly TraceEvent[]) => void {
  let settle: (milliseconds: number) => void;
  const duration = new Promise<number>((resolve) => (settle = resolve));
  listener({ kind: 'kernel', name, device: NAME, start: performance.now(), duration });
  return (events) => {
    for (const event of events) {
      if (event.kind !== 'kernel') trace.listener?.({ ...event, start: event.start - performance.timeOrigin });
    }
    settle(Number(events.find(({ kind }) => kind === 'kernel')?.duration ?? 0));
  };
}

const addressOf = ({ block, offset }: Span<HostBlock>): number => Number(block.address) + offset;

export class BackgroundDevice extends Backend<HostBlock> {
  readonly name = NAME;
  readonly host: Backend = this;
  readonly capabilities: Capabilities;
  readonly link: Link;
  override readonly queue = new WorkQueue(() => (this.link.untouched > MOST_BYTES_AHEAD ? this.finish() : undefined));
  /** Its own, since a block that is given back may still be in use by the worker, and so only by later commands. */
  readonly pool: HostPool = new HostPool(NAME, { queued: () => this.link.untouched });

  constructor(settings: CpuSettings) {
    super();
    this.capabilities = { ...cpuCapabilities(settings), isAsync: true, copiesOperands: settings.tier === 'wasm' };
    try {
      this.link = new Link(workerScript(), settings);
    } catch (cause) {
      if (cause instanceof DeviceError) throw cause;
      throw new DeviceError(`cpu: background: true needs a worker thread: ${(cause as Error).message}`, { cause });
    }
  }

  override wrap(data: HostArray): HostBlock {
    return HostBlock.over(data);
  }

  write(block: HostBlock, data: HostArray): void {
    this.copy(HostBlock.over(data.slice()).whole, { block, offset: 0, bytes: data.byteLength });
  }

  read(source: Span<HostBlock>, target: HostArray): Promise<void> {
    this.copy(source, HostBlock.over(target).whole);
    return this.link.settled();
  }

  copy(source: Span<HostBlock>, target: Span<HostBlock>): void {
    const places = { source: addressOf(source), target: addressOf(target) };
    this.link.send({ kind: 'move', ...places, bytes: target.bytes }, [source.block, target.block]);
    target.block.touch(true);
  }

  clear(block: HostBlock, bytes: number): void {
    this.link.send({ kind: 'move', source: undefined, target: addressOf(block.whole), bytes }, [block]);
    block.touch(true);
  }

  launch(launch: Launch<HostBlock>): void {
    const { link } = this;
    const { operation, program, count, work } = launch;
    const blocks: HostBlock[] = [];
    const args = launch.args.map((arg): Loan | number => {
      if (typeof arg === 'number') return arg;
      const { type, length, block } = arg;
      const { address, bytes, version } = block;
      blocks.push(block);
      return { type, length, id: link.idOf(block), address: Number(address), bytes, version };
    });
    const kernel = { program: link.knows(program) ? undefined : program, id: link.idOf(program) };
    const tracer = trace.listener && announce(program.name, trace.listener);
    link.send({ kind: 'launch', operation, ...kernel, count, work, args, timed: tracer !== undefined }, blocks, tracer);
    touchOperands(launch);
  }

  finish(): Promise<void> {
    return this.link.settled();
  }
}
