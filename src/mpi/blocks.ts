/**
 * A rank's rows, split for products. `inner` has the columns whose elements of x this rank holds. `outer` has the
 * rest, with its empty rows and columns left out: its rows are the boundary, and its columns are the ghosts.
 */
import type { DenseArray, SparseArray } from '../api/arrays.js';
import * as dense from '../api/dense.js';
import * as sparse from '../api/sparse.js';
import { type Communicator, type Message } from './communicator.js';
import { countBelow, type Cuts, cutsOfLengths, lengthOf, lengthsOf, type Range, rangeOf } from './ranges.js';

/** A stretch of a list that concerns one other rank. */
export interface Stretch {
  readonly peer: number;
  readonly range: Range;
}

/** Who needs what in a product. It depends on the pattern alone. */
export interface Halo {
  /** The global columns of `outer`, rising, and who holds which. */
  readonly ghosts: Int32Array;
  readonly owners: readonly Stretch[];
  /** The local rows of `outer`, rising. */
  readonly boundary: DenseArray;
  /** The local elements of x that are other ranks' ghosts, and whose. */
  readonly exported: DenseArray;
  readonly readers: readonly Stretch[];
}

export interface Blocks extends Halo {
  readonly rowCuts: Cuts;
  readonly colCuts: Cuts;
  readonly inner: SparseArray;
  readonly outer: SparseArray;
}

/** The stretches of `data`, which has `step` numbers for each item of the list. */
export function messagesOf(
  stretches: readonly Stretch[],
  data: Int32Array | Float32Array | Float64Array,
  step = 1,
): Message[] {
  return stretches.map(({ peer, range: [start, end] }) => ({ peer, data: data.subarray(start * step, end * step) }));
}

function stretchesOf(cuts: Cuts): Stretch[] {
  return cuts.slice(1).flatMap((end, peer) => (end > cuts[peer] ? [{ peer, range: rangeOf(cuts, peer) }] : []));
}

/** Replaces each index with its place among the distinct ones, and returns those. */
function renumber(indices: Int32Array): Int32Array {
  const sorted = indices.toSorted();
  let count = 0;
  for (const index of sorted) if (count === 0 || sorted[count - 1] !== index) sorted[count++] = index;
  const distinct = sorted.slice(0, count);
  for (let k = 0; k < indices.length; k++) indices[k] = countBelow(distinct, indices[k]);
  return distinct;
}

/** `rows` with the columns of `own` replaced by `middle`. */
function withMiddle(rows: SparseArray, [start, end]: Range, middle: SparseArray): SparseArray {
  const sides = [rows.slice(null, [0, start]), middle, rows.slice(null, [end, rows.shape[1]])];
  return sparse.concat(sides, { axis: 1 });
}

function splitRows(rows: SparseArray, own: Range): Pick<Blocks, 'inner' | 'outer' | 'ghosts' | 'boundary'> {
  const { device, dtype, fill } = rows;
  return device.scope(() => {
    const nothing = { rows: [], cols: [], values: [], shape: [rows.shape[0], lengthOf(own)] };
    const outside = withMiddle(rows, own, sparse.fromTriplets(nothing, { device, dtype, fill }));
    const { coords, values } = outside.toCoords();
    const [boundary, ghosts] = coords.map(renumber);
    const shape = [boundary.length, ghosts.length];
    return {
      inner: rows.slice(null, own).asFormat('csr'),
      outer: sparse.fromCoords({ coords, values, shape }, { device, dtype, fill, format: 'csr' }),
      boundary: dense.from(boundary, { device }),
      ghosts,
    };
  });
}

/** The inverse of the split: this rank's rows, with the columns of the whole matrix. */
export function joinRows({ inner, outer, ghosts, boundary, colCuts }: Blocks, rank: number): SparseArray {
  const { device, dtype, fill } = inner;
  return device.scope(() => {
    const { coords, values } = outer.toCoords();
    const places = [boundary.toTypedArray(), ghosts];
    const outside = sparse.fromCoords(
      {
        coords: coords.map((list, axis) => list.map((index) => places[axis][index])),
        values,
        shape: [inner.shape[0], colCuts[colCuts.length - 1]],
      },
      { device, dtype, fill },
    );
    return withMiddle(outside, rangeOf(colCuts, rank), inner);
  });
}

/** Splits this rank's rows, and tells each other rank which of its elements of x they need. Call it in a scope. */
export function planBlocks(
  operation: string,
  ranks: Communicator,
  rows: SparseArray,
  cuts: Pick<Blocks, 'rowCuts' | 'colCuts'>,
): Blocks {
  const own = rangeOf(cuts.colCuts, ranks.rank);
  const split = ranks.together(operation, () => splitRows(rows, own));
  const byOwner = cuts.colCuts.map((cut) => countBelow(split.ghosts, cut));
  const byReader = cutsOfLengths(ranks.swapCounts(lengthsOf(byOwner)));
  const [owners, readers] = [byOwner, byReader].map(stretchesOf);
  const wanted = ranks.together(operation, () => new Int32Array(byReader[ranks.size]));
  ranks.start(messagesOf(readers, wanted), messagesOf(owners, split.ghosts))();
  const toLocal = (column: number): number => column - own[0];
  const exported = ranks.together(operation, () => dense.from(wanted.map(toLocal), { device: rows.device }));
  return { ...cuts, ...split, owners, readers, exported };
}
