import type { ElementType, HostArray } from '../../core/dtype.js';
import { DeviceError } from '../../core/errors.js';
import { memo } from '../../core/memo.js';
import { Backend, type Capabilities, type Launch, type Span } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Device } from '../../runtime/device.js';
import { Pool } from '../../runtime/pool.js';
import { dispatch } from './dispatch.js';
import { clearBytes, copyBytes, HostBlock, hostHeap } from './memory.js';
import { type CpuOptions, resolveOptions } from './options.js';
import { TierMissing, type TierName } from './tier.js';
import { tiers } from './tiers.js';

export type { CpuOptions };

/** Any hand-over to the pool takes about as long as this many elements, and each further thread as so many more. */
const WORK_TO_SHARE = 2 ** 14;
const WORK_A_HAND_OVER = 2 ** 10;

/** Bytes of a copy that make another thread worthwhile. */
const BYTES_A_THREAD = 2 ** 18;

/** The t that minimises work / t + WORK_A_HAND_OVER · t. */
function threadsFor(work: number): number {
  return work >= WORK_TO_SHARE ? Math.floor(Math.sqrt(work / WORK_A_HAND_OVER)) : 1;
}

const pool = new Pool('cpu', hostHeap, { poolLimit: 2 ** 30 });

export class CpuDevice extends Backend<HostBlock> {
  readonly name = 'cpu';
  readonly pool = pool;
  readonly capabilities: Capabilities;

  /** With no `tier`, each launch takes the one that suits it. */
  constructor(
    readonly threads: number,
    readonly tier: TierName | undefined,
  ) {
    super();
    this.capabilities = {
      schedule: 'cpu',
      workers: tier === 'js' ? 1 : threads,
      f64: true,
      subgroups: false,
      groupSize: 0,
      groupBytes: 0,
      buffers: Infinity,
      late: false,
      get copiesOperands() {
        return tier ? tier === 'wasm' : !tiers.native.open();
      },
    };
  }

  override sharesMemoryWith(other: Backend): boolean {
    return other instanceof CpuDevice;
  }

  override wrap(data: HostArray): HostBlock {
    return new HostBlock(data.buffer, data.byteOffset, data.byteLength, 1);
  }

  override view<T extends ElementType>(buffer: DeviceBuffer<T, HostBlock>, access: 'read' | 'write'): HostArray<T> {
    buffer.block.touch(access === 'write');
    return buffer.block.view(buffer.type, buffer.length);
  }

  write(block: HostBlock, data: HostArray): void {
    this.copy(this.spanOf(data), { block, offset: 0, bytes: data.byteLength });
  }

  read(source: Span<HostBlock>, target: HostArray): undefined {
    this.copy(source, this.spanOf(target));
  }

  copy(source: Span<HostBlock>, target: Span<HostBlock>): void {
    if (this.moveInParallel(source, target)) return;
    const [from, to] = [source.block, target.block];
    copyBytes(from.memory, from.offset + source.offset, to.memory, to.offset + target.offset, source.bytes);
    to.touch(true);
  }

  clear(block: HostBlock, bytes: number): void {
    if (this.moveInParallel(undefined, { block, offset: 0, bytes })) return;
    clearBytes(block.memory, block.offset, bytes);
    block.touch(true);
  }

  launch(launch: Launch<HostBlock>): void {
    const { count, work } = launch;
    dispatch(launch, Math.min(this.capabilities.workers, count, threadsFor(work)), this.tier);
  }

  protected finish(): undefined {}

  private spanOf(data: HostArray): Span<HostBlock> {
    return { block: this.wrap(data), offset: 0, bytes: data.byteLength };
  }

  /** Copies or clears on the native pool, if that is worth it and the pool is there already. */
  private moveInParallel(source: Span<HostBlock> | undefined, target: Span<HostBlock>): boolean {
    const threads = Math.min(this.threads, Math.floor(target.bytes / BYTES_A_THREAD));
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

let standard: Device | undefined;

/**
 * The host's processor: the default device. The same options give the same device, and arrays on any two CPU devices
 * may be used together. Results do not depend on the options, but for the last bits of a large dense product, which the
 * native tier alone computes with fused multiply-adds.
 *
 * @throws DeviceError if `tier` names one that this machine does not have.
 */
export function cpu(options?: CpuOptions): Device {
  // Every array that is made without a device comes through here, and reading the environment is slow.
  if (options === undefined) return (standard ??= cpu({}));
  const { threads, tier } = resolveOptions(options);
  return devices(threads, tier);
}
