/**
 * Totals by a key that is in no order, such as a column's, on the CPU. Each block of entries adds into bins of its own,
 * for just the range of keys that it has, so nothing is sorted and nothing is shared. The blocks depend on the keys
 * alone, and so does each sum's order.
 */
import {
  type Expr,
  forRange,
  input,
  int,
  type Kernel,
  kernel,
  localArray,
  memo,
  type Memory,
  output,
  type Value,
  variable,
} from '../../compiler/language.js';
import { doubled } from '../../compiler/math/sum.js';
import type { DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { converted } from '../dense/strided.js';
import { castTo, type Formula } from '../map/formula.js';
import { type Domain, kernelFor, Walk, type WalkArguments, type WalkParam } from '../map/walk.js';
import type { Cursor } from '../map/walker.js';
import { AHEAD } from '../prefetch.js';
import { Accumulator, type Monoid, ofPartials, type Totals, typeOfTotals } from './totals.js';

/** More blocks use more cores; each costs the clearing and adding of its bins. */
const LEAST_BLOCK = 2 ** 14;
const MOST_BLOCKS = 2 ** 10;
/** Once there are plenty of blocks for the cores, they grow to this size before there are more. */
const PLENTY = 2 ** 6;
const USUAL_BLOCK = 2 ** 17;
/** All blocks' bins may number a quarter more than the keys; or one for four entries, while they fit the cache. */
const OVERLAP = 1.25;
const ENTRIES_A_BIN = 4;
const BINS_IN_CACHE = 2 ** 18;
/** Past the cache, blocks are only for cores. */
const BLOCKS_FOR_CORES = 16;
/** Entries that share a turn of the loop, and its prefetches. */
const BATCH = 8;
/** Fewer keys than this fit a core's cache already, and cutting them into parts would gain nothing. */
const LEAST_PART = 2 ** 16;
/** Entries that a part sifts at a time: few enough to stay in the nearest cache. */
const SIFTED = 256;
/** Keys whose bins one item adds up. */
const KEYS_AN_ITEM = 2048;

/** Keys below `count`, cut into blocks. Block b has the keys from windows[3b] to before windows[3b + 1], and key k's bin is k + windows[3b + 2]. */
export interface Bins {
  readonly keys: Indices;
  readonly count: number;
  readonly block: number;
  readonly windows: Indices;
  readonly total: number;
}

type Range = readonly [begin: number, end: number];

const entriesOf = (item: Expr, block: Expr, length: Expr): [begin: Expr, end: Expr] => [
  item.mul(block),
  item.add(1).mul(block).min(length),
];
const windowOf = (windows: Pick<Memory, 'at'>, block: Expr): Expr[] =>
  [0, 1, 2].map((k) => windows.at(block.mul(3).add(k)));

const rangesKernel = kernel(
  'binRanges',
  { keys: input('i32'), length: int, block: int, ranges: output('i32') },
  ({ keys, length, block, ranges }, item) => {
    const [begin, end] = entriesOf(item, block, length);
    const [least, most] = [variable(keys.at(begin)), variable(keys.at(begin))];
    forRange(begin, end, (at) => {
      least.set(least.min(keys.at(at)));
      most.set(most.max(keys.at(at)));
    });
    ranges.store(item.mul(2), least);
    ranges.store(item.mul(2).add(1), most.add(1));
  },
);

function joinPairs(ranges: readonly Range[]): Range[] {
  return sequence(ranges.length / 2).map((k) => {
    const [first, second] = [ranges[2 * k], ranges[2 * k + 1]];
    return [Math.min(first[0], second[0]), Math.max(first[1], second[1])];
  });
}

const binsIn = (ranges: readonly Range[]): number => ranges.reduce((sum, [begin, end]) => sum + end - begin, 0);

/** As many blocks as their bins allow: a power of two, which shares out evenly among most counts of cores. */
export function* planBins(job: Job, keys: Indices, count: number): Steps<Bins> {
  const { length } = keys;
  const wanted = Math.max(Math.min(length / LEAST_BLOCK, PLENTY), length / USUAL_BLOCK, 1);
  const blocks = 2 ** Math.floor(Math.log2(Math.min(wanted, MOST_BLOCKS)));
  let block = Math.ceil(length / blocks);
  let ranges: Range[] = [[0, count]];
  if (blocks > 1) {
    const found = job.alloc('i32', 2 * blocks);
    job.run(rangesKernel, blocks, { keys, length, block, ranges: found }, length);
    const bounds = yield* job.read(found);
    ranges = sequence(blocks).map((k) => [bounds[2 * k], bounds[2 * k + 1]]);
  }
  const affordable = Math.max(
    OVERLAP * count,
    Math.min(length / ENTRIES_A_BIN, Math.max(BINS_IN_CACHE, BLOCKS_FOR_CORES * count)),
  );
  for (; binsIn(ranges) > affordable; block *= 2) ranges = joinPairs(ranges);
  if (ranges.length === 1) ranges = [[0, count]];
  let total = 0;
  const windows = ranges.flatMap(([begin, end]) => [begin, end, (total += end - begin) - end]);
  return { keys, count, block, windows: job.adopt('i32', Int32Array.from(windows)), total };
}

type BinsKernel = Kernel<
  Pick<Bins, 'keys' | 'block' | 'windows'> & { walker: WalkArguments; out: DeviceBuffer; length: number; parts: number }
>;

/** Where there are more cores than blocks, several items read each block, and each adds up one part of its keys. */
function binsKernel(walker: WalkParam, sum: Accumulator, isParted: boolean): BinsKernel {
  const sizes = { length: int, block: int, parts: int };
  const params = { walker, keys: input('i32'), windows: input('i32'), out: output(sum.type), ...sizes };
  return kernel('totalBins', params, ({ walker, keys, windows, out, length, block, parts }, item) => {
    const bins = out as Memory<Value>;
    const [first, last, shift] = windowOf(windows, item.div(parts));
    const [begin, end] = entriesOf(item.div(parts), block, length);
    const share = last.sub(first).ceilDiv(parts);
    const least = first.add(item.rem(parts).mul(share)).min(last);
    forRange(0, last.sub(least).min(share), (key) => sum.store(bins, least.add(shift).add(key), sum.identity));

    const add = (at: Expr, cursor = walker.seek(at)): void =>
      sum.addTo(bins, keys.at(at).add(shift), walker.evaluate(cursor));

    /** Visits the entries from `from` up to `to`. */
    function sweep(from: Expr, to: Expr, visit: (at: Expr, cursor: Cursor) => void): void {
      const stop = to.sub(
        to
          .sub(from)
          .max(0)
          .and(BATCH - 1),
      );
      function visitBatch(at: Expr): void {
        const cursor = walker.seek(at);
        keys.prefetch(at.add(AHEAD));
        walker.prefetch(walker.advance(cursor, at.like(AHEAD)));
        for (const k of sequence(BATCH)) visit(at.add(k), walker.advance(cursor, at.like(k)));
      }
      forRange(from, stop, visitBatch, BATCH);
      forRange(stop, to, (at) => visit(at, walker.seek(at)));
    }

    // Whose an entry is cannot be foreseen, so an item lists its own without a branch.
    function addOwn(from: Expr): void {
      const [own, count] = [localArray('i32', SIFTED), variable(0)];
      sweep(from, from.add(SIFTED).min(end), (at) => {
        own.store(count, at);
        count.set(count.add(keys.at(at).sub(least).to('u32').lt(share.to('u32')).to('i32')));
      });
      forRange(0, count, (k) => add(own.at(k)));
    }

    if (isParted) forRange(begin, end, addOwn, SIFTED);
    else sweep(begin, end, add);
  });
}

const joinKernel = memo((monoid: Monoid, ...formulas: Formula[]) => {
  const sum = new Accumulator({ monoid, formulas });
  const params = { windows: input('i32'), blocks: int, count: int, partials: input(sum.type), out: output(sum.type) };
  return kernel('joinBins', params, ({ windows, blocks, count, partials, out }, item) => {
    const begin = item.mul(KEYS_AN_ITEM);
    const end = begin.add(KEYS_AN_ITEM).min(count);
    forRange(begin, end, (key) => sum.store(out as Memory<Value>, key, sum.identity));
    forRange(0, blocks, (block) => {
      const [first, last, shift] = windowOf(windows, block);
      forRange(first.max(begin), last.min(end), (key) =>
        sum.addTo(out as Memory<Value>, key, sum.load(partials, key.add(shift))),
      );
    });
  });
});

function totalInOwnType(job: Job, domain: Domain, bins: Bins, totals: Totals): DeviceBuffer<DType> {
  const { monoid, formulas } = totals;
  const { keys, count, block, windows, total } = bins;
  const [type, blocks] = [typeOfTotals(totals), windows.length / 3];
  const parts = Math.max(1, Math.floor(Math.min(job.capabilities.workers, total / LEAST_PART) / blocks));
  const isParted = parts > 1;
  const partials = job.alloc(type, total * formulas.length);
  const walk = new Walk(domain);
  const program = kernelFor(['bins', monoid, isParted], walk, formulas, () =>
    binsKernel(walk.param(formulas), new Accumulator({ monoid, formulas }), isParted),
  );
  const args = { keys, block, windows, parts, walker: walk.args, out: partials, length: keys.length };
  job.run(program, blocks * parts, args, keys.length + total);
  if (blocks === 1) return partials;
  const out = job.alloc(type, count * formulas.length);
  const join = joinKernel(monoid, ...ofPartials(totals).formulas);
  job.run(join, Math.ceil(count / KEYS_AN_ITEM), { windows, blocks, count, partials, out }, total + count);
  job.free(partials);
  return out;
}

/** The totals of a domain of one axis, by key. A bin may take any number of terms, so sums are made in f64. */
export function totalBins(job: Job, domain: Domain, bins: Bins, totals: Totals): DeviceBuffer<DType> {
  const [{ monoid }, type] = [totals, typeOfTotals(totals)];
  const formulas = totals.formulas.map((formula) => castTo(formula, monoid === 'sum' ? doubled(type) : type));
  return converted(job, totalInOwnType(job, domain, bins, { monoid, formulas }), type);
}
