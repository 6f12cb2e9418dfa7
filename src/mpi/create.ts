/** Distributed matrices from what each rank has. */
import type { SparseArray } from '../api/arrays.js';
import { Opener } from '../api/call.js';
import * as sparse from '../api/sparse.js';
import { merge as mergeLocally, type MergeOptions } from '../api/tensors.js';
import type { CreateOptions } from '../arrays/input.js';
import { checkArgumentCount, checkOptions } from '../core/options.js';
import { checkShape } from '../core/shape.js';
import { checkMatrix } from '../ops/checks.js';
import type { EntriesOptions } from '../ops/structure/create.js';
import { planBlocks } from './blocks.js';
import { DistributedMatrix } from './matrix.js';
import { assembling, distribute, type Distributed, factsOf, openPart } from './parts.js';
import { cutsOfLengths, evenCuts, type Range, rangeOf } from './ranges.js';
import { communicator } from './world.js';

export interface TripletOptions extends Omit<CreateOptions, 'stream'> {
  /** What becomes of entries at one position, in the order of the ranks and then as given. By default 'sum'. */
  readonly duplicates?: EntriesOptions['duplicates'];
}

/** One rank's share of a merged array. */
export interface Merged {
  /** The whole, sliced to `rows` on its first axis. */
  readonly part: SparseArray;
  readonly rows: Range;
}

/** A square matrix's x is cut as its rows are, so that A·x can be the next x. Any other's is cut evenly. */
export function matrixOf(operation: string, { part, cuts: rowCuts }: Distributed): DistributedMatrix {
  const ranks = communicator();
  const [rows, cols] = checkShape(operation, [rowCuts[ranks.size], part.shape[1]]);
  const colCuts = rows === cols ? rowCuts : evenCuts(cols, ranks.size);
  return part.device.scope(() => {
    const blocks = planBlocks(operation, ranks, part, { rowCuts, colCuts });
    return new DistributedMatrix(blocks, ranks.sumCounts([part.nnz])[0]);
  });
}

export function checkSparse(operation: string, array: SparseArray, name: string): SparseArray {
  new Opener(operation).sparse(array, name);
  openPart(operation, array, name);
  return array;
}

/**
 * The matrix whose rows are those of rank 0, then those of rank 1, and so on. Each rank's `rows` have every column of
 * the whole, and stay where they are. A rank may have none.
 */
export function fromRows(rows: SparseArray): DistributedMatrix {
  checkArgumentCount('fromRows', arguments, 1);
  const ranks = communicator();
  const lengths = ranks.gatherNumbers('fromRows', () => {
    checkMatrix('fromRows', new Opener('fromRows').sparse(checkSparse('fromRows', rows, 'rows')));
    return { facts: factsOf(rows, 'part'), numbers: [rows.shape[0]] };
  });
  return matrixOf('fromRows', { part: rows, cuts: cutsOfLengths(lengths.map(([length]) => length)) });
}

/** The matrix of all the ranks' triplets, wherever they fall. Its rows are shared out so that entries are even. */
export function fromTriplets(
  triplets: Parameters<typeof sparse.fromTriplets>[0],
  options?: TripletOptions,
): DistributedMatrix {
  checkArgumentCount('fromTriplets', arguments, 2);
  const [operation, ranks] = ['fromTriplets', communicator()];
  const { dtype, device, duplicates = 'sum' } = options ?? {};
  using mine = ranks.together(
    operation,
    () => {
      checkOptions(operation, options, ['dtype', 'device', 'duplicates']);
      return checkSparse(operation, sparse.fromTriplets(triplets, { dtype, device, duplicates }), 'the matrix');
    },
    (array) => ({ facts: `${factsOf(array, 'whole')} and duplicates '${duplicates}'` }),
  );
  const { part, cuts } = distribute(operation, ranks, mine, assembling(duplicates));
  using rows = part;
  return matrixOf(operation, { part: rows, cuts });
}

/**
 * Merges each rank's array, all of one shape and dtype, as `merge` from 'lacuna' merges a list in rank order. Each rank
 * gets a run of the first axis, with an even share of the entries. `fromRows(part)` makes a matrix of a result of two axes.
 */
export function merge(contribution: SparseArray, options?: MergeOptions): Merged {
  checkArgumentCount('merge', arguments, 2);
  const ranks = communicator();
  ranks.together(
    'merge',
    () => {
      checkOptions('merge', options, ['op', 'algorithm', 'stream']);
      checkSparse('merge', contribution, 'the contribution');
    },
    () => ({ facts: `${factsOf(contribution, 'whole')} and op '${options?.op ?? 'add'}'` }),
  );
  const { part, cuts } = distribute('merge', ranks, contribution, (pieces, stored) =>
    mergeLocally(
      pieces.map((piece) => sparse.fromCoords(piece, stored)),
      options,
    ),
  );
  return { part, rows: rangeOf(cuts, ranks.rank) };
}
