import { environment, nodeModule } from '../../core/node.js';
import type { Block, Heap } from '../../runtime/pool.js';
import type { CudaContext } from './context.js';
import type { DriverHandle } from './driver.js';
import { laneOf } from './stream.js';
import type { UseHistory, Timeline } from './timeline.js';

export interface CudaBlock extends Block, UseHistory {
  /** A device pointer in the card's primary context, aligned to 256 bytes. */
  readonly address: DriverHandle;
}

/** Windows's driver, which WSL reaches through this file, meets a request that the card cannot from the host's memory. */
const driverSpills = (): boolean => process.platform === 'win32' || nodeModule('fs').existsSync('/dev/dxg');

export class CudaHeap implements Heap<CudaBlock> {
  /** Lets compute-sanitizer see an overrun or a use after free, which spare bytes and reuse would hide. */
  readonly exact = environment('LACUNA_CUDA_EXACT') === '1';

  constructor(
    private readonly context: CudaContext,
    private readonly timeline: Timeline,
    private readonly spills = driverSpills(),
  ) {}

  reserve(bytes: number): CudaBlock | undefined {
    const { context } = this;
    const attempt = (): DriverHandle =>
      context.create('cuMemFree_v2', (output) => context.api.cuMemAlloc_v2(output, bytes));
    // No refusal would come to say that the card is full.
    if (this.spills && bytes > this.capacity().free) context.emptyPools();
    let address = attempt();
    if (address === 0) {
      // Other devices on the card may be keeping what this one needs.
      context.emptyPools();
      address = attempt();
    }
    return address === 0 ? undefined : { bytes, address, lastWrite: undefined, lastUses: undefined };
  }

  free({ address }: CudaBlock): void {
    this.context.waitForStreams();
    this.context.destroy('cuMemFree_v2', address);
  }

  /** Two streams that took turns with one scratch block would never overlap. */
  suits(block: CudaBlock, stream: unknown): boolean {
    return this.timeline.isFreeFor(laneOf(this.timeline, stream), block);
  }

  capacity(): { free: number; total: number } {
    const [free, total] = [new BigUint64Array(1), new BigUint64Array(1)];
    this.context.within(() => this.context.api.cuMemGetInfo_v2(free, total));
    return { free: Number(free[0]), total: Number(total[0]) };
  }
}
