/**
 * A look at a sparse product before the CPU computes it: how large it is, and where its pattern can be had for less
 * than a visit to every product.
 *
 * - A row of C repeats the one before if A's row does, as the unknowns at one node of a mesh do. It is that row moved
 *   one column on if A's row and all the rows of B that it takes are too, as on a grid.
 * - Where B's columns cluster, they are packed as the bits of words (Deveci, Trott and Rajamanickam, 2018).
 */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  variable,
  when,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { powerAbove } from '../powers.js';
import { scanToTotal } from '../primitives/scan.js';
import { hybridWidths } from '../spmv/hybrid-split.js';
import { csrIndex, type Patterns, patternsParam } from './factors.js';

/** Items to aim for, so that threads can even out rows of very different cost, and the most rows in one. */
const [ITEMS, MOST_ROWS] = [512, 1024];
/** Packing B pays if it spares this share of the products' visits, and so many for each of B's entries. */
const PACKING = { share: 0.55, visits: 2 };

/** Rows that span more columns than this take rows of B that are not in the cache, unless they follow one another. */
const NARROW = 2 ** 15;
/** A hash table has so much `slack`, and at `least` so many slots, that few columns collide. */
const HASHING = { slack: 2, least: 2 ** 11 };

/** A flag takes a byte, where a sum and its mark take about this many. */
const FLAGS_A_SLOT = 12;

/** In place of the columns by which a row is moved from the one before. */
export const UNLIKE = 2;

export interface RowBlocks {
  readonly rows: number;
  readonly rowsEach: number;
}

export const blockParams = { rows: int, rowsEach: int };
export const itemsOf = ({ rows, rowsEach }: RowBlocks): number => Math.ceil(rows / rowsEach);
const blocksOf = (rows: number): RowBlocks => ({
  rows,
  rowsEach: Math.min(Math.max(Math.ceil(rows / ITEMS), 1), MOST_ROWS),
});

export function forEachRow(
  { rows, rowsEach }: { rows: Expr; rowsEach: Expr },
  item: Expr,
  visit: (row: Expr, first: Expr) => void,
): void {
  const first = item.mul(rowsEach);
  forRange(first, first.add(rows.sub(first).min(rowsEach)), (row) => visit(row, first));
}

/** How the rows are shared out, and a thread's slots. */
export interface CpuSchedule extends RowBlocks {
  /** A power of two. Unless they are a hash table, column j has slot j mod `slots`. */
  readonly slots: number;
  readonly isHashed: boolean;
  /** The last entry of A whose row of B is worth asking for ahead of time: −1 if none is. */
  readonly lastAhead: number;
  readonly work: number;
}

/** B's rows as pairs: a word's number, and the bits of the columns that the row has among its 32. */
export interface PackedRows {
  readonly ptr: Indices;
  readonly pairs: Indices;
}

export interface ProductSurvey {
  readonly schedule: CpuSchedule;
  /** A power of two, above the distance between any two columns in a row of C. */
  readonly span: number;
  /** No row of C is longer. */
  readonly longest: number;
  /** The slots that each thread may have, before they outweigh the matrices. */
  readonly affordable: number;
  /** For each row of C: 0, 1 or `UNLIKE`. An item's first row is always unlike. */
  readonly moves: DeviceBuffer<'u8'>;
  readonly packed: PackedRows | undefined;
}

const describeKernel = kernel(
  'describeRows',
  { b: csrIndex, ...blockParams, words: output('i32'), isMoved: output('u8') },
  (args, item) =>
    forEachRow(args, item, (row) => {
      const { ptr, idx } = args.b;
      const [begin, end] = [ptr.at(row), ptr.at(row.add(1))];
      const back = begin.sub(ptr.at(row.sub(1).max(0)));
      const [words, last, differs] = [variable(0), variable(-1), variable(back.xor(end.sub(begin)))];
      forRange(begin, end, (at) => {
        const column = idx.at(at);
        words.set(words.add(column.shr(5).ne(last).to('i32')));
        last.set(column.shr(5));
        differs.set(differs.or(column.sub(idx.at(at.sub(back))).xor(1)));
      });
      args.words.store(row, words);
      args.isMoved.store(row, differs.eq(0).to('i32'));
    }),
);

const packKernel = kernel(
  'packRows',
  { b: csrIndex, ...blockParams, ptr: input('i32'), pairs: output('i32') },
  (args, item) =>
    forEachRow(args, item, (row) => {
      const { b, ptr, pairs } = args;
      const [pair, last, bits] = [variable(ptr.at(row).sub(1)), variable(-1), variable(0)];
      forRange(b.ptr.at(row), b.ptr.at(row.add(1)), (at) => {
        const column = b.idx.at(at);
        const isNew = column.shr(5).ne(last);
        pair.set(pair.add(isNew.to('i32')));
        last.set(column.shr(5));
        bits.set(isNew.select(0, bits).or(constant('i32', 1).shl(column.and(31))));
        [last, bits].forEach((field, k) => pairs.store(pair.mul(2).add(k), field));
      });
    }),
);

/** What an item finds: its widest row, its most products in a row, its products, and those and their words in unlike rows. */
const FINDINGS = 5;

const measureKernel = memo((isDescribed: boolean) => {
  const described = { words: input('i32'), isMoved: input('u8') };
  const params = { ...patternsParam, ...blockParams, ...described, moves: output('u8'), found: output('f64') };
  return kernel('measureProductRows', params, (args, item) => {
    const { a, b, words, isMoved, moves, found } = args;
    const [widest, longest, count] = [variable(0), variable(0), variable(0)];
    const [products, visits, packedVisits] = [0, 1, 2].map(() => variable(constant('f64', 0)));
    forEachRow(args, item, (row, first) => {
      const [begin, end, move] = [a.ptr.at(row), a.ptr.at(row.add(1)), variable(UNLIKE)];
      const back = begin.sub(a.ptr.at(row.sub(1).max(first)));
      when(back.eq(end.sub(begin)).and(back.gt(0)), () => {
        const moveAt = (at: Expr): Expr => a.idx.at(at).sub(a.idx.at(at.sub(back)));
        const wanted = isDescribed ? moveAt(begin).and(1) : constant('i32', 0);
        move.set(wanted);
        forRange(begin, end, (at) => {
          const follows = isDescribed
            ? moveAt(at)
                .eq(wanted)
                .and(isMoved.at(a.idx.at(at)).ge(wanted))
            : moveAt(at).eq(0);
          when(follows.not(), () => move.set(UNLIKE));
          breakIf(follows.not());
        });
      });
      moves.store(row, move);

      when(move.eq(UNLIKE), () => {
        const [least, most, packed] = [variable(MAX_AXIS), variable(0), variable(0)];
        count.set(0);
        forRange(begin, end, (inA) => {
          const inner = a.idx.at(inA);
          const [from, to] = [b.ptr.at(inner), b.ptr.at(inner.add(1))];
          count.set(count.add(to.sub(from)));
          packed.set(packed.add(isDescribed ? words.at(inner) : to.sub(from)));
          when(to.gt(from), () => {
            least.set(least.min(b.idx.at(from)));
            most.set(most.max(b.idx.at(to.sub(1))));
          });
        });
        widest.set(widest.max(most.sub(least)));
        longest.set(longest.max(count));
        visits.set(visits.add(count.to('f64')));
        packedVisits.set(packedVisits.add(packed.to('f64')));
      });
      products.set(products.add(count.to('f64')));
    });
    [widest, longest, products, visits, packedVisits].forEach((finding, k) =>
      found.store(item.mul(FINDINGS).add(k), finding.to('f64')),
    );
  });
});

/** A slot for every column in the span is quicker than hashing, so long as a thread can afford them. */
function slotsFor(span: number, longest: number, affordable: number): Pick<CpuSchedule, 'slots' | 'isHashed'> {
  const table = Math.max(HASHING.least, powerAbove(HASHING.slack * longest + 1));
  const isHashed = span > Math.max(NARROW, affordable, 2 * table);
  return { slots: isHashed ? table : span, isHashed };
}

/** The schedule for testing the positions of a mask, which may lie anywhere. A slot is then only a flag. */
export function* scheduleFor(
  job: Job,
  { schedule, longest, affordable }: ProductSurvey,
  mask: CsrIndex,
): Steps<CpuSchedule> {
  const [span, flags] = [powerAbove(mask.cols), FLAGS_A_SLOT * affordable];
  const tested = span > Math.max(NARROW, flags) ? (yield* hybridWidths(job, mask)).longest : 0;
  return { ...schedule, ...slotsFor(span, longest + tested, flags) };
}

function describe(job: Job, b: CsrIndex): { words: Indices; isMoved: DeviceBuffer<'u8'> } {
  const [blocks, words, isMoved] = [blocksOf(b.rows), job.alloc('i32', b.rows + 1), job.alloc('u8', b.rows)];
  job.run(describeKernel, itemsOf(blocks), { b, ...blocks, words, isMoved }, b.rows + b.nnz);
  return { words, isMoved };
}

/** `ptr` comes with each row's number of words. */
function* packRows(job: Job, b: CsrIndex, ptr: Indices): Steps<PackedRows> {
  const [blocks, pairs] = [blocksOf(b.rows), job.alloc('i32', 2 * (yield* scanToTotal(job, ptr)))];
  job.run(packKernel, itemsOf(blocks), { b, ...blocks, ptr, pairs }, b.rows + b.nnz);
  return { ptr, pairs };
}

/** Without `needsPattern`, only the schedule is of use. */
export function* survey(job: Job, { a, b }: Patterns, needsPattern: boolean): Steps<ProductSurvey> {
  // Where A takes only some of B's rows, reading them all might cost more than the product.
  const { words, isMoved } = needsPattern && a.nnz >= b.rows ? describe(job, b) : {};
  const blocks = blocksOf(a.rows);
  const [items, moves] = [itemsOf(blocks), job.alloc('u8', a.rows)];
  const found = job.alloc('f64', FINDINGS * items);
  job.run(measureKernel(words !== undefined), items, { a, b, ...blocks, words, isMoved, moves, found }, a.rows + a.nnz);

  const findings = yield* job.read(found);
  let [widest, longest, work, visits, spared] = [0, 0, a.rows + a.nnz, 0, 0];
  for (let at = 0; at < findings.length; at += FINDINGS) {
    widest = Math.max(widest, findings[at]);
    longest = Math.max(longest, findings[at + 1]);
    work += findings[at + 2];
    visits += findings[at + 3];
    spared += findings[at + 3] - findings[at + 4];
  }
  const isWorthPacking = spared > Math.max(PACKING.share * visits, PACKING.visits * b.nnz) && 2 * b.nnz < MAX_AXIS;
  const packed = words && isWorthPacking ? yield* packRows(job, b, words) : undefined;
  job.free(isMoved, packed ? undefined : words);
  const span = powerAbove(widest + 1);
  longest = Math.min(longest, widest + 1);
  // A slot is about as large as an entry, and few products are merged more than four to one.
  const affordable = (a.nnz + b.nnz + work / 4) / job.capabilities.workers;
  const slots = slotsFor(span, longest, affordable);
  const lastAhead = span > NARROW && 2 * visits > work ? a.nnz - 1 : -1;
  return { schedule: { ...blocks, ...slots, lastAhead, work }, span, longest, affordable, moves, packed };
}
