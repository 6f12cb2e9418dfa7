/**
 * Copies between the host and the card. The card reads only pinned memory at full speed, so data goes in pieces through
 * two pinned buffers: the host fills or empties one while the card works on the other.
 */
import type { Context } from './context.js';
import { fetched, type Handle } from './driver.js';
import { newMarker } from './events.js';

/** Larger pieces cost fewer calls; smaller ones stay in the host's cache, and start the overlap sooner. */
const PIECE_BYTES = 2 ** 21;

/** Up to this, the driver puts the data in the stream itself, and the host need not wait for a buffer. */
const INLINE_BYTES = 2 ** 16;

interface Stage {
  readonly bytes: Uint8Array;
  /** Passed when the card has finished with the buffer. */
  readonly marker: Handle;
}

function pieceOf(data: ArrayBufferView, k: number): Uint8Array {
  const start = k * PIECE_BYTES;
  return new Uint8Array(data.buffer, data.byteOffset + start, Math.min(PIECE_BYTES, data.byteLength - start));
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
    for (let k = 0; k * PIECE_BYTES < data.byteLength; k++) {
      const [piece, stage] = [pieceOf(data, k), this.idleStage(k)];
      stage.bytes.set(piece);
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
    request(0);
    for (let k = 0; k < pieces; k++) {
      if (k + 1 < pieces) request(k + 1);
      const piece = pieceOf(target, k);
      piece.set(this.idleStage(k).bytes.subarray(0, piece.length));
    }
  }

  /** The buffer for piece `k`, once the card has finished with it. */
  private idleStage(k: number): Stage {
    const stage = this.stages[k % 2];
    this.context.api.cuEventSynchronize(stage.marker);
    return stage;
  }
}
