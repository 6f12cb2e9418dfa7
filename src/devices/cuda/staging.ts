/**
 * Copies between the host and the card, through pinned memory: the card reads no other at full speed, and the
 * driver does not say when it has finished with any other. Long copies go in pieces through two buffers, so that the
 * host fills or empties one while the card works on the other.
 */
import { cpu, type CpuDevice } from '../cpu/device.js';
import { canViewMemory } from '../cpu/native/foreign.js';
import { tiers } from '../cpu/tiers.js';
import type { CudaContext } from './context.js';
import type { DriverHandle } from './driver.js';
import { newMarker } from './events.js';

/** Larger pieces cost fewer calls and occupy more cores; smaller ones start the overlap sooner. */
const PIECE_BYTES = 2 ** 23;

/** A copy up to this size, such as a count of entries, is all latency. It goes whole, with the fewest calls. */
const SHORT_BYTES = 2 ** 16;

/** Short uploads take turns in a ring, and the host waits for the card only when that is full. */
const RING_BYTES = 2 ** 21;
const RING_ALIGNMENT = 64;

/** From this size on, a copy repays starting the CPU's threads: one core fills a buffer far slower than a card empties it. */
const WORTH_THREADS = 2 ** 26;

interface Pinned {
  readonly address: DriverHandle;
  readonly bytes: Uint8Array;
}

interface Stage extends Pinned {
  /** Passed when the card has finished with the buffer. */
  readonly marker: DriverHandle;
}

function pin(context: CudaContext, length: number): Pinned {
  const { api } = context;
  const address = context.create('cuMemFreeHost', (output) => api.cuMemHostAlloc(output, length, 0));
  return { address, bytes: new Uint8Array(api.koffi.view(BigInt(address), length)) };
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
export interface Transfers {
  /** Returns once `data` has been read, which may be before it has arrived. */
  upload(address: DriverHandle, data: ArrayBufferView, stream: DriverHandle): void;
  /** Returns once `target` is full. */
  download(address: DriverHandle, target: ArrayBufferView, stream: DriverHandle): void;
}

/** Leaves the staging to the driver, and waits for the card each time. */
function unstaged({ api }: CudaContext): Transfers {
  const copy = (host: ArrayBufferView, stream: DriverHandle, request: (place: number) => void): void => {
    if (host.byteLength === 0) return;
    request(Number(api.koffi.address(pieceOf(host, 0))));
    api.cuStreamSynchronize(stream);
  };
  return {
    upload: (address, data, stream) =>
      copy(data, stream, (place) => api.cuMemcpyHtoDAsync_v2(address, place, data.byteLength, stream)),
    download: (address, target, stream) =>
      copy(target, stream, (place) => api.cuMemcpyDtoHAsync_v2(place, address, target.byteLength, stream)),
  };
}

/** In Electron, JavaScript cannot see pinned memory. */
export function openTransfers(context: CudaContext): Transfers {
  return canViewMemory() ? new Staging(context) : unstaged(context);
}

class Staging implements Transfers {
  private readonly stages: readonly Stage[];
  private readonly ring: Pinned;
  private ringUsed = 0;
  private readonly inbox: Pinned;

  /** All is pinned now, since arrays must still be readable once the card is full. */
  constructor(private readonly context: CudaContext) {
    this.stages = [0, 1].map(() => ({ ...pin(context, PIECE_BYTES), marker: newMarker(context) }));
    this.ring = pin(context, RING_BYTES);
    this.inbox = pin(context, SHORT_BYTES);
  }

  upload(address: DriverHandle, data: ArrayBufferView, stream: DriverHandle): void {
    if (data.byteLength <= SHORT_BYTES) return this.uploadShort(address, data, stream);
    const { api } = this.context;
    const copy = hostCopier(data.byteLength);
    for (let k = 0; k * PIECE_BYTES < data.byteLength; k++) {
      const [piece, stage] = [pieceOf(data, k), this.idleStage(k)];
      copy(piece, stage.bytes);
      api.cuMemcpyHtoDAsync_v2(address + k * PIECE_BYTES, stage.address, piece.length, stream);
      api.cuEventRecord(stage.marker, stream);
    }
  }

  download(address: DriverHandle, target: ArrayBufferView, stream: DriverHandle): void {
    if (target.byteLength <= SHORT_BYTES) return this.downloadShort(address, target, stream);
    const { api } = this.context;
    const pieces = Math.ceil(target.byteLength / PIECE_BYTES);
    const request = (k: number): void => {
      const stage = this.idleStage(k);
      api.cuMemcpyDtoHAsync_v2(stage.address, address + k * PIECE_BYTES, pieceOf(target, k).length, stream);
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

  private uploadShort(address: DriverHandle, data: ArrayBufferView, stream: DriverHandle): void {
    const { context, ring } = this;
    if (this.ringUsed + data.byteLength > RING_BYTES) {
      context.waitForStreams();
      this.ringUsed = 0;
    }
    ring.bytes.set(pieceOf(data, 0), this.ringUsed);
    context.api.cuMemcpyHtoDAsync_v2(address, ring.address + this.ringUsed, data.byteLength, stream);
    this.ringUsed += Math.ceil(data.byteLength / RING_ALIGNMENT) * RING_ALIGNMENT;
  }

  private downloadShort(address: DriverHandle, target: ArrayBufferView, stream: DriverHandle): void {
    const { context, inbox } = this;
    context.api.cuMemcpyDtoHAsync_v2(inbox.address, address, target.byteLength, stream);
    // The host prepares while the card works.
    const [from, to] = [inbox.bytes.subarray(0, target.byteLength), pieceOf(target, 0)];
    context.api.cuStreamSynchronize(stream);
    to.set(from);
  }

  /** The buffer for piece `k`, once the card has finished with it. */
  private idleStage(k: number): Stage {
    const stage = this.stages[k % 2];
    this.context.api.cuEventSynchronize(stage.marker);
    return stage;
  }
}
