/**
 * Instructions for tensor cores, on the devices whose capabilities offer them.
 *
 * In f64 their operands are *fragments*, which a subgroup holds in registers. In f16 they are *panels* in workgroup memory: 64 lines of 64 elements, with the outer axis (rows of A, columns
 * of B) either along the lines or across them. A factor is panels side by side, 64 deep. Within a line, the runs of 8
 * elements are permuted by the line's number, so that reading down a panel meets every bank of the memory.
 */
import type { IrOperand, Place, Register } from './operands.js';

/** Elements along a panel's side, and in a run, which is 16 bytes. */
export const PANEL_SIDE = 64;
export const PANEL_RUN = 8;
export const PANEL = PANEL_SIDE * PANEL_SIDE;

/** Consecutive threads that make one product together. */
export const TEAM = 128;

/** Where a panel keeps element `along` of a line. */
export function placeInPanel(line: number, along: number): number {
  return line * PANEL_SIDE + (along ^ ((line % PANEL_RUN) * PANEL_RUN));
}

/** Panels that start at a multiple of `PANEL`, in the kernel's first workgroup region. */
export interface Panels extends Place {
  /** The length of the outer axis: 64, 128, 192 or 256. */
  readonly extent: number;
  readonly linesAlongDepth: boolean;
}

/** Which element of a team's product is sum `k` of its thread `seat`: (row, column) = own + seat's. */
export const SUM_PLACES = {
  ofSum(k: number, columns: number): [row: number, column: number] {
    const [slab, inSlab] = [Math.floor(k / (columns / 2)), k % (columns / 2)];
    return [PANEL_SIDE * slab + 4 * (inSlab & 2), 8 * (inSlab >> 2) + (inSlab & 1)];
  },
  ofSeat: (seat: number): [row: number, column: number] => [16 * (seat >> 5) + ((seat & 31) >> 2), 2 * (seat & 3)],
};

/**
 * A *paired* A has at most two elements in each four along its depth, and its panels hold just those: so they stand for
 * twice their depth, against two of B's factors, one after the other. An element's place in its four takes two bits, and the
 * first of a pair has the lower place. For each of A's panels a thread gives two words of places.
 */
export const PAIRED_DEPTH = 2 * PANEL_SIDE;

/** Which thread of a team has the place of element `stored` of a panel's row, in which of its words, and from which bit. */
export function placeOfPlace(row: number, stored: number): [seat: number, word: number, bit: number] {
  return [32 * (row >> 4) + 4 * (row & 7) + ((stored >> 3) & 3), stored >> 5, 2 * (row & 8) + 2 * (stored & 7)];
}

/**
 * A fragment is 8 × 8, and each thread of a subgroup holds two of its elements. Thread 4g + t has those at outer place
 * g and depths t and t + 4 of a factor, and those in row g and columns 2t and 2t + 1 of the sums.
 */
export const FRAGMENT = 8;
export type Fragment<T = IrOperand> = readonly [T, T];

/**
 * `multiplyFragments` is sums[i][j] += a[i]·b[j], in f64, fused and in any order. All of a subgroup take part, and `a`
 * has an even number of fragments.
 */
export interface FragmentProduct {
  readonly action: 'multiplyFragments';
  readonly sums: readonly (readonly Fragment<Register>[])[];
  readonly a: readonly Fragment[];
  readonly b: readonly Fragment[];
}

/**
 * Copies and products of panels go on in the background. Until it has been awaited, a copy's target holds nothing, and a
 * product's panels must not change nor its sums be touched, except by the next product.
 *
 * - `startCopy` moves an aligned run of `count` elements (4, 8 or 16 bytes) from a buffer to workgroup memory, or zeros
 *   if `condition` is false. The source is aligned even then.
 * - `commitCopies` makes one batch of the thread's copies since the last, even of none.
 * - `startProduct` is sums += A·B, in f32, rounded as the card likes. A team's threads name the same panels. With
 *   `places` A is paired, and they must not change either until it has been awaited.
 * - `awaitCopies` and `awaitProducts` wait for all but the thread's `pending` latest batches or products.
 * - The whole workgroup reaches each `startProduct` and `awaitProducts` together.
 */
export type TensorInstruction = { readonly op: 'tensor' } & (
  | {
      readonly action: 'startCopy';
      readonly source: Place;
      readonly target: Place;
      readonly count: number;
      readonly condition: IrOperand;
    }
  | FragmentProduct
  | { readonly action: 'commitCopies' }
  | {
      readonly action: 'startProduct';
      readonly sums: readonly Register[];
      readonly a: Panels;
      readonly b: Panels;
      readonly places?: readonly IrOperand[];
    }
  | { readonly action: 'awaitCopies' | 'awaitProducts'; readonly pending: number }
);
