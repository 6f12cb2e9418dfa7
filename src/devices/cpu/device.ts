import { bytesOf, type ElementType, type HostArray } from '../../core/dtype.js';
import { DeviceError } from '../../core/errors.js';
import { memo } from '../../core/memo.js';
import { inNode } from '../../core/node.js';
import { checkArgumentCount } from '../../core/options.js';
import type { Program } from '../../compiler/ir/program.js';
import { Backend, type Capabilities, type Launch, type Span } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Device } from '../../runtime/device.js';
import type { MemoryUsage } from '../../runtime/pool.js';
import { HostPool, prepareToFill, reserve } from './allocation.js';
import { BackgroundDevice } from './background/device.js';
import { cpuCapabilities } from './capabilities.js';
import { dispatch, prepare } from './dispatch.js';
import { clearBytes, copyBytes, HostBlock } from './memory.js';
import { type CpuOptions, resolveOptions } from './options.js';
import { TierMissing, type TierName } from './tier.js';
import { tiers } from './tiers.js';

export type { CpuOptions };

/** Any hand-over to the pool takes about as long as this many elements, and each further thread as so many more. */
const WORK_TO_SHARE = 2 ** 14;
const WORK_A_HAND_OVER = 2 ** 10;

/** Bytes of a copy that make another thread worthwhile. */
const BYTES_A_THREAD = 2 ** 18;

/** V8 gives a typed array of up to this many bytes no buffer of its own, until it is asked for one. */
const BYTES_IN_ENGINE = 64;

/** The t that minimises work / t + WORK_A_HAND_OVER · t. */
function threadsFor(work: number): number {
  return work >= WORK_TO_SHARE ? Math.floor(Math.sqrt(work / WORK_A_HAND_OVER)) : 1;
}

const pool = new HostPool('cpu', { salvages: () => tiers.native.opened !== undefined });

export class CpuDevice extends Backend<HostBlock> {
  readonly name = 'cpu';
  readonly host: Backend = this;
  readonly pool = pool;
  readonly capabilities: Capabilities;

  /** With no `tier`, each launch takes the one that suits it. */
  constructor(
    readonly threads: number,
    readonly tier: TierName | undefined,
  ) {
    super();
    this.capabilities = {
      ...cpuCapabilities({ threads, tier }),
      isAsync: false,
      get copiesOperands() {
        return tier ? tier === 'wasm' : !tiers.native.open();
      },
      get hasWideRegisters() {
        return (tier ?? 'native') === 'native' && tiers.native.open()?.vectorBytes === 64;
      },
    };
  }

  override sharesMemoryWith(other: Backend): boolean {
    return other instanceof CpuDevice;
  }

  override memory(...surplus: []): MemoryUsage {
    const usage = super.memory(...surplus);
    return { ...usage, pooled: usage.pooled + (tiers.wasm.opened?.heap.spare ?? 0) };
  }

  override trim(...surplus: []): void {
    super.trim(...surplus);
    tiers.wasm.opened?.trim();
  }

  override wrap(data: HostArray): HostBlock {
    return HostBlock.over(data);
  }

  override blank<T extends ElementType>(type: T, length: number, isCleared: boolean): HostArray<T> | undefined {
    const block = reserve(length * bytesOf(type), 0, isCleared);
    block?.touch(true);
    return block?.view(type, length);
  }

  override onLoan(block: HostBlock, bytes: number): Uint8Array {
    block.touch(true);
    return block.view('u8', bytes);
  }

  override view<T extends ElementType>(buffer: DeviceBuffer<T, HostBlock>, access: 'read' | 'write'): HostArray<T> {
    buffer.block.isExposed = true;
    // The view may outlive its block.
    pool.salvage.drop(buffer.block.memory);
    buffer.block.touch(access === 'write');
    return buffer.block.view(buffer.type, buffer.length);
  }

  write(block: HostBlock, data: HostArray): void {
    this.copy(HostBlock.over(data).whole, { block, offset: 0, bytes: data.byteLength });
  }

  read(source: Span<HostBlock>, target: HostArray): undefined {
    // A count or two lives in the engine's own heap, and asking for its `buffer` would cost ten times as much as the copy.
    if (source.bytes <= BYTES_IN_ENGINE) {
      const View = target.constructor as Int32ArrayConstructor;
      return void target.set(new View(...source.block.locate(source.offset, source.bytes), target.length));
    }
    prepareToFill(target);
    this.copy(source, HostBlock.over(target).whole);
  }

  copy(source: Span<HostBlock>, target: Span<HostBlock>): void {
    if (this.moveInHeap(source, target) || (!source.block.keeper && this.moveInParallel(source, target))) return;
    const { block, offset } = target;
    copyBytes(...source.block.locate(source.offset, source.bytes), block.memory, block.offset + offset, source.bytes);
    block.touch(true);
  }

  clear(block: HostBlock, bytes: number): void {
    const target = { block, offset: 0, bytes };
    if (this.moveInHeap(undefined, target) || this.moveInParallel(undefined, target)) return;
    clearBytes(block.memory, block.offset, bytes);
    block.touch(true);
  }

  override prepare(kernel: { readonly program: Program }, work: number): void {
    if ((this.tier ?? 'native') === 'native') prepare(kernel, work);
  }

  launch(launch: Launch<HostBlock>): void {
    const { count, work } = launch;
    dispatch(launch, Math.min(this.capabilities.workers, count, threadsFor(work)), this.tier);
  }

  finish(): undefined {}

  /** Copies or clears in the Wasm heap, if that is where the target is used. */
  private moveInHeap(source: Span<HostBlock> | undefined, target: Span<HostBlock>): boolean {
    const wasm = tiers.wasm.opened;
    if (!wasm || !this.capabilities.copiesOperands) return false;
    return wasm.move(source, target, this.threadsToMove(target));
  }

  private threadsToMove({ bytes }: Span<HostBlock>): number {
    return Math.min(this.threads, Math.floor(bytes / BYTES_A_THREAD));
  }

  /** Copies or clears on the native pool, if that is worth it and the pool is there already. */
  private moveInParallel(source: Span<HostBlock> | undefined, target: Span<HostBlock>): boolean {
    const threads = this.threadsToMove(target);
    const native = threads > 1 && (this.tier ?? 'native') === 'native' ? tiers.native.opened?.pool : undefined;
    native?.move(source, target, threads);
    return native !== undefined;
  }
}

const devices = memo((threads: number, tier: TierName | undefined) => {
  if (tier && !tiers[tier].start()) {
    const { failure } = tiers[tier];
    const advice = (failure instanceof TierMissing && failure.advice) || 'Leave the tier out to use the best there is.';
    const reason = failure?.message.replace(/\.$/, '');
    throw new DeviceError(`cpu: the ${tier} tier cannot run: ${reason}. ${advice}`, { cause: failure });
  }
  return new CpuDevice(threads, tier);
});

const backgrounds = memo<[number, TierName | undefined], { device?: BackgroundDevice }>(() => ({}));

/** One that has failed is replaced. */
function backgroundDevice(threads: number, tier: TierName | undefined): BackgroundDevice {
  if (!inNode) {
    throw new DeviceError('cpu: background: true needs Node. In a browser, compute in a Worker, or on await webgpu().');
  }
  const known = backgrounds(threads, tier);
  if (!known.device || known.device.link.failure) known.device = new BackgroundDevice({ threads, tier });
  return known.device;
}

let standard: Device | undefined;

/**
 * The host's processor: the default device. The same options give the same device, and arrays on any two CPU devices
 * may be used together, unless one is in the background. Results do not depend on the options, but for the last bits
 * of a large dense product, which the native tier alone computes with fused multiply-adds.
 *
 * @throws DeviceError if `tier` names one that this machine does not have. In the background, the first `read()` does.
 */
export function cpu(options?: CpuOptions): Device {
  checkArgumentCount('cpu', arguments, 1);
  // Every array that is made without a device comes through here, and reading the environment is slow.
  if (options === undefined) return (standard ??= cpu({}));
  const { threads, tier, background } = resolveOptions(options);
  return background ? backgroundDevice(threads, tier) : devices(threads, tier);
}
