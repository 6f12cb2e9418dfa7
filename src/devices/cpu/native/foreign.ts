/** Calls into native code through `koffi`, whose binary is optional and is loaded on first need. */
import type Koffi from 'koffi';
import { inNode, requirePackage } from '../../../core/node.js';
import { uninterrupted } from './latch.js';

/** Linux's `MADV_HUGEPAGE`. */
const USE_HUGE_PAGES = 14;
export const HUGE_PAGE = 2 ** 21;

let loaded: typeof Koffi | null | undefined;
let advise: ((address: number, bytes: number, advice: number) => number) | undefined;

/** The `koffi` module, or undefined where it cannot be had. */
export function foreign(): typeof Koffi | undefined {
  if (loaded === undefined) {
    try {
      loaded = inNode ? uninterrupted(() => requirePackage<typeof Koffi>('koffi')) : null;
    } catch {
      loaded = null;
    }
  }
  return loaded ?? undefined;
}

/** Where a buffer that is not empty lies. It never moves, but the address does not keep it alive. */
export function addressOf(memory: ArrayBufferLike): bigint | undefined {
  return foreign()?.address(new Uint8Array(memory, 0, 1));
}

/** The most bytes that Node 20 lets `memoryAt` show. */
export const LONGEST_VIEW = 2 ** 32;

/** The bytes at an address. Their owner must keep them alive for as long as they are used. */
export function memoryAt(address: bigint, bytes: number): ArrayBuffer {
  const koffi = foreign() as typeof Koffi;
  return uninterrupted(() => koffi.view(address, bytes));
}

/** Asks for huge pages, which take far fewer faults to fill and far fewer TLB misses to gather from. */
export function adviseHugePages(address: bigint, bytes: number): void {
  if (process.platform !== 'linux') return;
  const koffi = foreign();
  advise ??= uninterrupted(() => koffi?.load(null).func('int madvise(uintptr_t, size_t, int)'));
  const first = Math.ceil(Number(address) / HUGE_PAGE) * HUGE_PAGE;
  const end = Math.floor((Number(address) + bytes) / HUGE_PAGE) * HUGE_PAGE;
  if (end > first) advise?.(first, end - first, USE_HUGE_PAGES);
}
