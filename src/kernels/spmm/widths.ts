/** How many elements of a dense operand's line make a vector, and where each starts. */
import type { Expr } from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { powerBelow } from '../powers.js';
import type { ProductKind } from '../spmv/product.js';

/** A cache line, which is also the widest machine vector; and the widest vector of the language. */
const CPU = { bytes: 64, lanes: 16 };
/** The most that a GPU's thread loads with one instruction, and that it keeps for a vector of sums. */
const GPU = { loadedBytes: 16, summedBytes: 32, lanes: 8 };

/** The widest that fits in a line. It does not depend on the machine, so neither does any sum. */
export function cpuWidth({ sum }: ProductKind, length: number): number {
  return powerBelow(Math.min(length, CPU.lanes, CPU.bytes / bytesOf(sum)));
}

/** The widest that divides a line, so that every load is aligned. */
export function gpuWidth({ x, sum }: ProductKind, length: number): number {
  return Math.min(length & -length || 1, GPU.lanes, GPU.loadedBytes / bytesOf(x), GPU.summedBytes / bytesOf(sum));
}

/**
 * The columns at which a slab's vectors start. Where the width does not divide the columns, the second vector overlaps
 * the first, which is in the same slab.
 */
export function slabStarts(slab: Expr, vectors: number, width: number, columns: Expr): Expr[] {
  const overlap = columns.ceilDiv(width).mul(width).sub(columns);
  return sequence(vectors).map((k) => slab.mul(vectors).add(k).mul(width).sub(overlap).max(0).min(columns.sub(width)));
}
