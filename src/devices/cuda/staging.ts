/**
 * Copies between the host and the card. The card reads only pinned memory at full speed, so data goes in pieces through
 * two pinned buffers: the host fills or empties one while the card works on the other.
 */
import { cpu, type CpuDevice } from '../cpu/device.js';
import { tiers } from '../cpu/tiers.js';
import type { Context } from './context.js';
import { fetched, type Handle } from './driver.js';
import { newMarker } from './events.js';

/** Larger pieces cost fewer calls and occupy more cores; smaller ones start the overlap sooner. */
const PIECE_BYTES = 2 ** 23;

/** Up to this, the driver puts the data in the stream itself, and the host need not wait for a buffer. */
const INLINE_BYTES = 2 ** 16;

/** From this size on, a copy repays starting the CPU's threads: one core fills a buffer far slower than a card empties it. */
const WORTH_THREADS = 2 ** 26;

interface Stage {
  readonly bytes: Uint8Array;
  /** Passed when the card has finished with the buffer. */
  readonly marker: Handle;
}

function pieceOf(data: ArrayBufferView, k: number): Uint8Array {
  const start = k * PIECE_BYTES;
  return new Uint8Array(data.buffer, data.byteOffset + start, Math.min(PIECE_BYTES, data.byteLength - start));
}

/** Copies between host arrays, for a transfer of `totalBytes`. */
function hostCopier(totalBytes: number): (source: Uint8Array, target: Uint8Array) => void {
  const host = cpu() as CpuDevice;
  if (totalBytes >= WORTH_THREADS && host.tier === undefined) tiers.native.start();
  return (source, target) => host.write(host.wrap(target), source);
}

/** Its methods need the context to be current. */
export class Staging {
  private readonly stages: readonly Stage[];

  constructor(private readonly context: Context) {
    const { api } = context;
    const pin = (): Stage => {
      const address = fetched((output) => api.cuMemHostAlloc(output, PIECE_BYTES, 0));
      return { bytes: new Uint8Array(api.koffi.view(BigInt(address), PIECE_BYTES)), marker: newMarker(context) };
    };
    this.stages = context.within(() => [pin(), pin()]);
  }

  /** Returns once `data` has been read, which may be before it has arrived. */
  upload(address: Handle, data: ArrayBufferView, stream: Handle): void {
    const { api } = this.context;
    if (data.byteLength <= INLINE_BYTES) return void api.cuMemcpyHtoDAsync_v2(address, data, data.byteLength, stream);
    const copy = hostCopier(data.byteLength);
    for (let k = 0; k * PIECE_BYTES < data.byteLength; k++) {
      const [piece, stage] = [pieceOf(data, k), this.idleStage(k)];
      copy(piece, stage.bytes);
      api.cuMemcpyHtoDAsync_v2(address + k * PIECE_BYTES, stage.bytes, piece.length, stream);
      api.cuEventRecord(stage.marker, stream);
    }
  }

  /** Returns once `target` is full. */
  download(address: Handle, target: ArrayBufferView, stream: Handle): void {
    const { api } = this.context;
    const pieces = Math.ceil(target.byteLength / PIECE_BYTES);
    const request = (k: number): void => {
      const stage = this.idleStage(k);
      api.cuMemcpyDtoHAsync_v2(stage.bytes, address + k * PIECE_BYTES, pieceOf(target, k).length, stream);
      api.cuEventRecord(stage.marker, stream);
    };
    const copy = hostCopier(target.byteLength);
    request(0);
    for (let k = 0; k < pieces; k++) {
      if (k + 1 < pieces) request(k + 1);
      const piece = pieceOf(target, k);
      copy(this.idleStage(k).bytes.subarray(0, piece.length), piece);
    }
  }

  /** The buffer for piece `k`, once the card has finished with it. */
  private idleStage(k: number): Stage {
    const stage = this.stages[k % 2];
    this.context.api.cuEventSynchronize(stage.marker);
    return stage;
  }
}
