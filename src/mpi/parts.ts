/** An array that the ranks hold in parts: stacked along their first axis in rank order, they make the whole. */
import { type AnyArray, SparseArray } from '../api/arrays.js';
import { Opener } from '../api/call.js';
import * as dense from '../api/dense.js';
import * as sparse from '../api/sparse.js';
import type { Tensor } from '../arrays/array.js';
import type { TypedArray } from '../arrays/input.js';
import { partsOf } from '../core/dtype.js';
import { DeviceError, ShapeError } from '../core/errors.js';
import { checkEntries } from '../core/limits.js';
import { type Scalar, showScalar } from '../core/scalar.js';
import type { EntriesOptions, SparseOptions } from '../ops/structure/create.js';
import type { CoordsData } from '../ops/structure/export.js';
import type { Answer, Communicator, Message } from './communicator.js';
import { balancedCuts, countBelow, type Cuts, cutsOfLengths, lengthOf, type Range, rangeOf } from './ranges.js';

/** Checks that a rank can send and receive this array. */
export function openPart(operation: string, part: unknown, name: string): Tensor {
  const record = new Opener(operation).array(part, name);
  const { device, shape } = record;
  if (device.capabilities.isAsync)
    throw new DeviceError(`${operation}: MPI needs data at once, which ${device.name} cannot give. Use cpu or cuda.`);
  if (shape.length === 0) throw new ShapeError(`${operation}: ${name} must have at least one axis.`);
  return record;
}

/** What the ranks' arrays must have in common. Parts may differ in length, and whole arrays may not. */
export function factsOf(array: AnyArray, kind: 'part' | 'whole'): string {
  const sizes = kind === 'part' ? ['any', ...array.shape.slice(1)] : array.shape;
  const fill = array instanceof SparseArray ? ` with fill ${showScalar(array.fill)}` : '';
  return `shape [${sizes.join(', ')}] of ${array.dtype}${fill}`;
}

/** A new typed array of the same kind as `model`. */
function roomLike(model: TypedArray, length: number): TypedArray {
  return new (model.constructor as new (length: number) => TypedArray)(length);
}

/**
 * Sends entries `sent[r]` of a list to rank r, and returns what each rank sent to this one. `parts` is the count of
 * numbers in a value.
 */
export function swapEntries(
  operation: string,
  ranks: Communicator,
  { coords, values }: Omit<CoordsData, 'shape'>,
  parts: number,
  sent: readonly (readonly [start: number, end: number])[],
): Omit<CoordsData, 'shape'>[] {
  const counts = ranks.swapCounts(sent.map(lengthOf));
  const pieces = ranks.together(operation, () =>
    counts.map((count) => ({
      coords: coords.map(() => new Int32Array(count)),
      values: roomLike(values, count * parts),
    })),
  );
  const outgoing = sent.map(([start, end]) => ({
    coords: coords.map((list) => list.subarray(start, end)),
    values: values.subarray(start * parts, end * parts),
  }));
  const messages = (lists: typeof pieces | typeof outgoing): Message[] =>
    lists.flatMap((piece, peer) => [...piece.coords, piece.values].map((data) => ({ peer, data })));
  ranks.start(messages(pieces), messages(outgoing))();
  return pieces;
}

/** This rank's run of the first axis, and every rank's. */
export interface Distributed {
  readonly part: SparseArray;
  readonly cuts: Cuts;
}

/** Once repeats are combined, the fullest rank may hold this much more than the mean before entries move again. */
const TOLERATED_IMBALANCE = 1.1;

/** Makes one array of what the ranks sent, which is in rank order. */
export type Combine = (pieces: readonly CoordsData[], options: SparseOptions) => SparseArray;

/** Takes the pieces as one list of entries. */
export function assembling(duplicates: EntriesOptions['duplicates']): Combine {
  return (pieces, options) => {
    const [{ shape }] = pieces;
    const coords = shape.map((_, axis) => joined(pieces.map((piece) => piece.coords[axis])));
    const values = joined(pieces.map((piece) => piece.values));
    return sparse.fromCoords({ coords, values, shape }, { ...options, duplicates });
  };
}

/** Each rank has an array of the whole shape. This moves each entry to the rank that gets its row, in equal shares. */
export function distribute(
  operation: string,
  ranks: Communicator,
  contribution: SparseArray,
  combine: Combine,
): Distributed {
  const { shape, device } = contribution;
  const move = (source: SparseArray, firstRow: number, join: Combine): Distributed => {
    const { dtype, fill } = source;
    const entries = ranks.together(operation, () => source.toCoords());
    const [rows] = entries.coords;
    shift(rows, firstRow);
    const cuts = balancedCuts(ranks, rows, shape[0]);
    const starts = cuts.map((cut) => countBelow(rows, cut));
    const sent = ranks.ranks.map((rank) => rangeOf(starts, rank));
    const pieces = swapEntries(operation, ranks, entries, partsOf(dtype), sent).map((piece) => ({
      ...piece,
      shape: [...shape],
    }));
    const combined = (): SparseArray => join(pieces, { device, dtype, fill }).slice(rangeOf(cuts, ranks.rank));
    return { part: ranks.together(operation, () => device.scope(combined)), cuts };
  };

  const first = move(contribution, 0, combine);
  const [before, after] = ranks.sumCounts([contribution.nnz, first.part.nnz]);
  const isEven = ranks.allNumbers(first.part.nnz).every((nnz) => nnz <= (TOLERATED_IMBALANCE * after) / ranks.size);
  if (isEven || after === before) return first;
  using uneven = first.part;
  return move(uneven, first.cuts[ranks.rank], assembling('error'));
}

export function shift(indices: Int32Array, by: number): void {
  if (by !== 0) for (let k = 0; k < indices.length; k++) indices[k] += by;
}

export function joined(lists: readonly TypedArray[]): TypedArray {
  const whole = roomLike(
    lists[0],
    lists.reduce((sum, { length }) => sum + length, 0),
  );
  let at = 0;
  for (const list of lists) {
    whole.set(list, at);
    at += list.length;
  }
  return whole;
}

/** The whole array on rank `to`, or with none on every rank. `withPart` checks this rank's part, and lends it to `use`. */
export function gatherParts(
  operation: string,
  ranks: Communicator,
  to: number | undefined,
  withPart: <T>(use: (part: AnyArray) => T) => T,
): AnyArray | undefined {
  const describe = (): Answer & Pick<Tensor, 'shape' | 'dtype'> & Contents =>
    withPart((array) => ({
      facts: `${factsOf(array, 'part')} for ${to === undefined ? 'every rank' : `rank ${to}`}`,
      ...{ shape: array.shape, dtype: array.dtype, device: array.device },
      fill: array instanceof SparseArray ? array.fill : undefined,
      entries: array instanceof SparseArray ? array.toCoords() : { coords: [], values: array.toTypedArray() },
    }));
  const { shape: own, dtype, device, fill, entries } = ranks.together(operation, describe, (answer) => answer);
  const count = entries.values.length / partsOf(dtype);
  const cuts = cutsOfLengths(ranks.allNumbers(own[0]));
  const starts = cutsOfLengths(ranks.allNumbers(count));
  checkEntries(operation, starts[ranks.size]);
  const gets = (rank: number): boolean => (to ?? rank) === rank;
  const sent = ranks.ranks.map((rank): Range => [0, gets(rank) ? count : 0]);
  const pieces = swapEntries(operation, ranks, entries, partsOf(dtype), sent);
  return ranks.together(operation, () => {
    if (!gets(ranks.rank)) return undefined;
    const shape = [cuts[ranks.size], ...own.slice(1)];
    if (fill === undefined) return dense.from(joined(pieces.map(({ values }) => values)), { shape, dtype, device });
    pieces.forEach(({ coords }, rank) => shift(coords[0], cuts[rank]));
    return assembling('error')(
      pieces.map((piece) => ({ ...piece, shape })),
      { dtype, device, fill },
    );
  });
}

interface Contents {
  readonly device: AnyArray['device'];
  /** Of a sparse array. */
  readonly fill: Scalar | undefined;
  readonly entries: Omit<CoordsData, 'shape'>;
}
