import type { HostArray } from '../../core/dtype.js';
import { DeviceError } from '../../core/errors.js';
import { memo } from '../../core/memo.js';
import { checkArgumentCount, checkInteger, checkOptions } from '../../core/options.js';
import { trace } from '../../core/trace.js';
import { OLDEST_ARCHITECTURE } from '../../compiler/ptx/printer.js';
import { AMPERE, HOPPER } from '../../compiler/ptx/tensor.js';
import { Backend, type BackendStream, type Capabilities, type Launch, type Span } from '../../runtime/backend.js';
import type { Device } from '../../runtime/device.js';
import { Pool, type PoolOptions } from '../../runtime/pool.js';
import type { Replayer } from '../../runtime/recording.js';
import { cpu } from '../cpu/device.js';
import { type Card, listCards } from './cards.js';
import { CudaContext } from './context.js';
import type { DriverHandle } from './driver.js';
import { Events } from './events.js';
import { CudaGraph } from './graph.js';
import { Launcher, MOST_ARGUMENTS } from './launcher.js';
import { type CudaBlock, CudaHeap } from './memory.js';
import { openTransfers, type Transfers } from './staging.js';
import { CudaStream, laneOf } from './stream.js';
import { Timeline, type Use } from './timeline.js';

export interface CudaOptions extends PoolOptions {
  /** Which card, among those that `CUDA_VISIBLE_DEVICES` leaves. The default is 0. */
  readonly index?: number;
}

function findCard(index: number): Card {
  const cards = listCards();
  const card = cards.at(index);
  if (!card) {
    const found = cards.map((one) => `${one.index} (${one.model})`).join(', ') || 'none';
    throw new DeviceError(`cuda: there is no card ${index}. The driver finds ${found}.`);
  }
  if (card.architecture >= OLDEST_ARCHITECTURE) return card;
  const [has, needed] = [card.architecture, OLDEST_ARCHITECTURE].map((version) => (version / 10).toFixed(1));
  throw new DeviceError(
    `cuda: the ${card.model} has compute capability ${has}, and ${needed} is needed. Try webgpu().`,
  );
}

/** The first CUDA with Hopper's paired products. */
const PAIRED_CUDA = 12.2;

/** What all the devices on one card share: everything but their pools. */
class OpenCard {
  readonly timeline: Timeline;
  readonly events: Events;
  readonly staging: Transfers;
  readonly launcher: Launcher;
  readonly capabilities: Capabilities;

  constructor(readonly context: CudaContext) {
    this.timeline = new Timeline(context);
    this.events = new Events(context);
    this.staging = openTransfers(context);
    this.launcher = new Launcher(context);
    this.capabilities = {
      schedule: 'gpu',
      workers: context.card.multiprocessors,
      f64: true,
      subgroups: true,
      tensorCores: context.card.architecture >= AMPERE,
      pairedProducts: context.card.architecture === HOPPER && parseFloat(context.card.cudaVersion) >= PAIRED_CUDA,
      groupSize: context.card.blockThreads,
      groupBytes: context.card.sharedBytes,
      buffers: Math.floor(MOST_ARGUMENTS / 2),
      isAsync: false,
    };
  }
}

function usesOf({ program, args }: Launch<CudaBlock>): Use[] {
  return program.params.flatMap((param, k) => {
    const arg = args[k];
    return param.kind === 'region' && typeof arg !== 'number' ? [{ block: arg.block, writes: param.written }] : [];
  });
}

/** A short loop is unrolled to this many commands, since kernels follow each other sooner within a graph than between two. */
const COMMANDS_A_GRAPH = 64;

export class CudaDevice extends Backend<CudaBlock> {
  readonly host = cpu() as Backend;
  readonly name: string;
  readonly capabilities: Capabilities;
  readonly pool: Pool<CudaBlock>;
  readonly context: CudaContext;

  constructor(
    private readonly card: OpenCard,
    options: PoolOptions,
  ) {
    super();
    this.context = card.context;
    this.name = card.context.name;
    this.capabilities = card.capabilities;
    this.pool = new Pool(this.name, new CudaHeap(card.context, card.timeline), options);
    card.context.pools.push(this.pool);
  }

  /** The CUstream of calls that name no stream. Another library's work on it is ordered, and timed, with ours. */
  get mainStream(): DriverHandle {
    return this.card.timeline.main.handle;
  }

  override sharesMemoryWith(other: Backend): boolean {
    return other instanceof CudaDevice && other.card === this.card;
  }

  override stream(): BackendStream {
    return new CudaStream(this, this.card.timeline, this.card.events);
  }

  write(block: CudaBlock, data: HostArray, stream?: BackendStream): void {
    this.submit(stream, [{ block, writes: true }], (on) => this.card.staging.upload(block.address, data, on));
  }

  read({ block, offset }: Span<CudaBlock>, target: HostArray, stream?: BackendStream): undefined {
    const address = block.address + offset;
    this.submit(stream, [{ block, writes: false }], (on) => this.card.staging.download(address, target, on));
  }

  copy(source: Span<CudaBlock>, target: Span<CudaBlock>, stream?: BackendStream): void {
    const [from, to] = [source.block.address + source.offset, target.block.address + target.offset];
    const uses = [source, target].map((span) => ({ block: span.block, writes: span === target }));
    this.submit(stream, uses, (on) => this.context.api.cuMemcpyDtoDAsync_v2(to, from, source.bytes, on));
  }

  clear(block: CudaBlock, bytes: number, stream?: BackendStream): void {
    this.submit(stream, [{ block, writes: true }], (on) =>
      this.context.api.cuMemsetD8Async(block.address, 0, bytes, on),
    );
  }

  launch(launch: Launch<CudaBlock>, stream?: BackendStream): void {
    const { timeline, launcher, events } = this.card;
    const compiled = launcher.compiled(launch);
    if (timeline.isPlain && !trace.listener) return launcher.launch(compiled, launch, timeline.main.handle);
    this.submit(stream, usesOf(launch), (on) => {
      const start = performance.now();
      const stop = trace.listener && events.stopwatch(on);
      launcher.launch(compiled, launch, on);
      if (!stop) return;
      // If the card fails, the next call that waits for it says so.
      const duration = stop().catch(() => NaN);
      trace.listener?.({ kind: 'kernel', name: launch.program.name, device: this.name, start, duration });
    });
  }

  override stopwatch(stream?: BackendStream): () => Promise<number> {
    return this.card.events.stopwatch(laneOf(this.card.timeline, stream).handle);
  }

  override replayer(commands: readonly (() => void)[]): Replayer {
    const oneByOne = super.replayer(commands).run;
    const graphs = new Map<number, CudaGraph>();
    const launch = (turns: number): void => {
      let graph = graphs.get(turns);
      if (!graph) graphs.set(turns, (graph = new CudaGraph(this.context, this.card.timeline, () => oneByOne(turns))));
      graph.run();
    };
    const unrolled = Math.ceil(COMMANDS_A_GRAPH / Math.max(commands.length, 1));
    return {
      run(times) {
        // A profiler wants each kernel's own time, which a graph hides.
        if (trace.listener) return oneByOne(times);
        for (; times >= unrolled; times -= unrolled) launch(unrolled);
        for (; times > 0; times--) launch(1);
      },
      dispose: () => graphs.forEach((graph) => graph.dispose()),
    };
  }

  async finish(): Promise<void> {
    await Promise.all(this.card.timeline.lanes.map((lane) => this.card.events.drained(lane.handle)));
  }

  private submit(
    stream: BackendStream | undefined,
    uses: readonly Use[],
    command: (on: DriverHandle) => unknown,
  ): void {
    const { timeline } = this.card;
    timeline.submit(laneOf(timeline, stream), uses, command);
  }
}

const openCard = memo((index: number) => new OpenCard(new CudaContext(findCard(index))));
const devices = memo(
  (index: number, memoryLimit?: number, poolLimit?: number) =>
    new CudaDevice(openCard(index), { memoryLimit, poolLimit }),
);

/**
 * An NVIDIA GPU. It needs only the driver. The same options give the same device, and devices on one card can use each
 * other's arrays. It throws a `DeviceError` that says what is missing if there is no driver or no such card.
 */
export function cuda(options: CudaOptions = {}): Device {
  checkArgumentCount('cuda', arguments, 1);
  checkOptions('cuda', options, ['index', 'memoryLimit', 'poolLimit']);
  const limit = (name: keyof PoolOptions): number | undefined =>
    (options[name] ?? Infinity) === Infinity ? undefined : checkInteger('cuda', name, options[name]);
  return devices(checkInteger('cuda', 'index', options.index ?? 0), limit('memoryLimit'), limit('poolLimit'));
}
