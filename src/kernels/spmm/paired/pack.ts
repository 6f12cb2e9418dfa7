/**
 * An f16 matrix in the form that tensor cores multiply at twice their rate: two values for each four columns, with their
 * places. A weight matrix that was pruned two in four fits as it is. Elsewhere a four may have a third or fourth entry.
 * Each of those *spills* to a column of its own, past the last, which stands for the same line of X.
 *
 * Values are stored by blocks of rows, then by stages of PAIRED_DEPTH columns, then by rows.
 */
import {
  choose,
  type Expr,
  input,
  int,
  kernel,
  output,
  PAIRED_DEPTH,
  PANEL_SIDE,
  type Source,
  TEAM,
  when,
} from '../../../compiler/language.js';
import type { Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { filled } from '../../dense/fill.js';
import type { CsrIndex } from '../../levels/csr.js';
import { parentsOf } from '../../primitives/search.js';
import { selected, selector } from '../../primitives/select.js';
import type { Placement } from '../placement.js';

export const BLOCK_ROWS = 256;

/** Words of places that a stage of a panel of rows has. */
export const PANEL_WORDS = 2 * TEAM;

/** Spills may add this share to the depth. With more, the matrix is as quickly multiplied with all its zeros. */
const MOST_SPILLED = 1 / 4;

/** A word of pairs with no entries: each has places 0 and 3, so that either may change and they still rise. */
const NO_ENTRIES = 0xcccccccc | 0;

export interface Pairs extends Placement {
  readonly places: Indices;
  /** The matrix's own columns, and those for spills: both whole stages. */
  readonly depth: number;
  readonly extra: number;
  /** For each block, the line of X that each of its extra columns stands for. */
  readonly lines: Indices;
}

const ENTRIES = { rowOf: input('i32'), ptr: input('i32'), idx: input('i32') };

/** Whether an entry is in the same four as the one so many before it. */
function follows({ rowOf, ptr, idx }: Record<keyof typeof ENTRIES, Source>, entry: Expr, distance: number): Expr {
  const earlier = entry.sub(distance);
  const isInFour = idx.at(earlier.max(0)).shr(2).eq(idx.at(entry).shr(2));
  return isInFour.and(earlier.ge(ptr.at(rowOf.at(entry))));
}

const selectSpills = selector('selectSpills', ENTRIES, (entries, entry) => follows(entries, entry, 2));

/** Spills are dealt to the extra fours by turns. There must be enough for a block's, and so many that no row's meet. */
const foursKernel = kernel(
  'countFours',
  { ptr: input('i32'), spills: selected, fours: output('i32') },
  ({ ptr, spills, fours }, row) => {
    const [top, begin, end] = [row.and(-BLOCK_ROWS), row, row.add(1)].map((bound) => spills.rank(ptr.at(bound)));
    when(end.gt(begin), () => void fours.atomic('max', 0, end.sub(begin).max(end.sub(top).add(3).shr(2))));
  },
);

const spreadKernel = kernel(
  'spreadPairs',
  {
    ...{ ...ENTRIES, spills: selected, depth: int, extra: int },
    ...{ slots: output('i32'), places: output('i32'), lines: output('i32') },
  },
  ({ spills, depth, extra, slots, places, lines, ...entries }, entry) => {
    const { rowOf, ptr, idx } = entries;
    const [row, isSpill] = [rowOf.at(entry), spills.has(entry)];
    const [block, inBlock] = [row.div(BLOCK_ROWS), row.and(BLOCK_ROWS - 1)];
    const spill = (): Expr => {
      const [turn, fours] = [spills.rank(entry).sub(spills.rank(ptr.at(row.sub(inBlock)))), extra.shr(2)];
      const own = turn.rem(fours).mul(4).add(turn.div(fours));
      lines.store(block.mul(extra).add(own), idx.at(entry));
      return depth.add(own);
    };
    const column = choose(isSpill, spill, idx.at(entry));
    const place = column.and(3);
    const isSecond = place.eq(3).or(follows(entries, entry, 1).and(isSpill.not()));
    const stored = column
      .and(PAIRED_DEPTH - 1)
      .shr(2)
      .mul(2)
      .add(isSecond.to('i32'));
    const stage = block.mul(depth.add(extra).div(PAIRED_DEPTH)).add(column.div(PAIRED_DEPTH));
    const line = stage.mul(BLOCK_ROWS).add(inBlock);
    slots.store(entry, line.mul(PANEL_SIDE).add(stored));

    // As `placeOfPlace`, with each thread's two words side by side.
    const seat = row.and(48).mul(2).add(row.and(7).mul(4)).add(stored.shr(3).and(3));
    const word = line.div(PANEL_SIDE).mul(PANEL_WORDS).add(seat.mul(2)).add(stored.shr(5));
    const bit = row.and(8).add(stored.and(7)).mul(2);
    places.atomic('add', word, isSecond.select(place.sub(3), place).shl(bit));
  },
);

const wholeStages = (columns: number): number => PAIRED_DEPTH * Math.ceil(columns / PAIRED_DEPTH);

/** The most values that pairs store. */
export function mostPaired(rows: number, cols: number): number {
  return (BLOCK_ROWS * Math.ceil(rows / BLOCK_ROWS) * wholeStages(cols) * (1 + MOST_SPILLED)) / 2;
}

/** Nothing, if too many entries would spill. */
export function* toPairs(job: Job, { rows, cols, nnz, ptr, idx }: CsrIndex): Steps<Pairs | undefined> {
  const entries = { rowOf: parentsOf(job, ptr, nnz), ptr, idx };
  const [spills, fours] = [yield* selectSpills(job, nnz, entries), job.zeros('i32', 1)];
  job.run(foursKernel, rows, { ptr, spills, fours });
  const [depth, extra] = [wholeStages(cols), wholeStages(4 * (yield* job.readInt(fours, 0)))];
  if (extra > MOST_SPILLED * depth) return undefined;
  const blocks = Math.ceil(rows / BLOCK_ROWS);
  const [length, slots] = [(blocks * BLOCK_ROWS * (depth + extra)) / 2, job.alloc('i32', nnz)];
  const places = filled(job, 'i32', (length / PANEL_SIDE ** 2) * PANEL_WORDS, NO_ENTRIES);
  const lines = job.zeros('i32', blocks * extra);
  job.run(spreadKernel, nnz, { ...entries, spills, depth, extra, slots, places, lines });
  return { length, slots, places, depth, extra, lines };
}
