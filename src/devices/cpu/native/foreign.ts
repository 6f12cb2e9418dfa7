/**
 * Memory by its address: through the native tier's addon once that is loaded, and otherwise through `koffi`, whose binary
 * is optional. Loading `koffi` in a worker that is then terminated aborts the process, so a worker does without if it can.
 */
import { inNode, nodeModule } from '../../../core/node.js';
import { type Koffi, loadKoffi } from '../../koffi.js';
import { uninterrupted } from './latch.js';

/** Linux's `MADV_HUGEPAGE`. */
const USE_HUGE_PAGES = 14;
export const HUGE_PAGE = 2 ** 21;

export interface RawMemory {
  address(view: Uint8Array): bigint;
  view(address: number, bytes: number): ArrayBuffer;
  adviseHugePages(address: number, bytes: number): void;
}

let lacksKoffi = !inNode;
let raw: RawMemory | undefined;

export function koffiIfAny(): typeof Koffi | undefined {
  try {
    return lacksKoffi ? undefined : loadKoffi('cpu');
  } catch {
    lacksKoffi = true;
    return undefined;
  }
}

export function useRawMemory(addon: RawMemory): void {
  raw = addon;
}

/** Makes addresses work in this thread, through `koffi` if need be. False if they cannot. */
export function openRawMemory(): boolean {
  const koffi = raw ? undefined : koffiIfAny();
  if (!koffi) return raw !== undefined;
  // Declaring is no safer than loading, so it is not left for later.
  const declare = (): ((...args: number[]) => number) => koffi.load(null).func('int madvise(uintptr_t, size_t, int)');
  const advise = process.platform === 'linux' ? uninterrupted(declare) : undefined;
  raw = {
    address: (view) => koffi.address(view),
    view: (address, bytes) => uninterrupted(() => koffi.view(BigInt(address), bytes)),
    adviseHugePages: (address, bytes) => advise?.(address, bytes, USE_HUGE_PAGES),
  };
  return true;
}

/** Where a buffer that is not empty lies. It never moves, but the address does not keep it alive. */
export function addressOf(memory: ArrayBufferLike): bigint | undefined {
  if (inNode && nodeModule('worker_threads').isMainThread) openRawMemory();
  return raw?.address(new Uint8Array(memory, 0, 1));
}

/** The most bytes that Node 20 lets `memoryAt` show. */
export const LONGEST_VIEW = 2 ** 32;

/** The bytes at an address. Their owner must keep them alive for as long as they are used. */
export function memoryAt(address: bigint, bytes: number): ArrayBuffer {
  return (raw as RawMemory).view(Number(address), bytes);
}

/** Electron keeps every buffer inside V8's sandbox, so it has no views of other memory. */
export function canViewMemory(): boolean {
  const sample = new ArrayBuffer(8);
  try {
    return openRawMemory() && memoryAt(addressOf(sample) as bigint, sample.byteLength).byteLength === sample.byteLength;
  } catch {
    return false;
  }
}

/** Asks for huge pages, which take far fewer faults to fill and far fewer TLB misses to gather from. */
export function adviseHugePages(address: bigint, bytes: number): void {
  if (process.platform !== 'linux') return;
  const first = Math.ceil(Number(address) / HUGE_PAGE) * HUGE_PAGE;
  const end = Math.floor((Number(address) + bytes) / HUGE_PAGE) * HUGE_PAGE;
  if (end > first) raw?.adviseHugePages(first, end - first);
}
