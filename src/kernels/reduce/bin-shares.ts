/**
 * How a CPU shares out totals by a key that is in no order, such as a column's. Each block of entries adds into bins of
 * its own, for just the range of keys that it has, so nothing is sorted and nothing is shared. The blocks depend on the
 * keys alone, and so does each sum's order. All that is worked out here may be kept with the keys.
 */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  localArray,
  output,
  type Source,
  variable,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';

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
/** So many bins fit a core's cache, and 16 bits tell them apart. */
export const NEAR_BINS = 2 ** 16;
/** A block's keys are counted in so many equal ranges, and its parts are made of whole ones. */
const RANGES = 256;

/**
 * One item's work: the entries from `begin` to before `end`, whose keys lie from `first` to before `last`. Key k's partial
 * total is at k + shift. No other share has the keys from `ownFirst` to before `ownLast`, so those totals are final.
 */
const FIELDS = ['begin', 'end', 'first', 'last', 'shift', 'ownFirst', 'ownLast'] as const;
export type Share<T = number> = Readonly<Record<(typeof FIELDS)[number], T>>;

export function shareAt(table: Source, index: Expr): Share<Expr> {
  return Object.fromEntries(FIELDS.map((name, k) => [name, table.at(index.mul(FIELDS.length).add(k))])) as Share<Expr>;
}

/** Keys below `count`, shared out. */
export interface Bins {
  readonly keys: Indices;
  readonly count: number;
  readonly blocks: number;
  /** The blocks, or their parts. */
  readonly shares: readonly Share[];
  /** The shares, for `shareAt`. */
  readonly table: Indices;
  /** Partial totals in all, and the most of one share. */
  readonly total: number;
  readonly widest: number;
  /** Whether there are several shares, each of at most NEAR_BINS. Only then do they own any keys. */
  readonly isNear: boolean;
  /** If there is one, the shares read this list in place of `keys`: each key less its share's first. */
  readonly nearKeys?: DeviceBuffer<'u16'>;
  /** If there are any, the shares are ranges of these lists: the entries in another order, and their keys. */
  readonly listed?: { readonly entries: Indices; readonly keys: Indices };
}

type Range = readonly [first: number, last: number];

const rangesKernel = kernel(
  'binRanges',
  { keys: input('i32'), length: int, block: int, ranges: output('i32') },
  ({ keys, length, block, ranges }, item) => {
    const begin = item.mul(block);
    const [least, most] = [variable(keys.at(begin)), variable(keys.at(begin))];
    forRange(begin, begin.add(length.sub(begin).min(block)), (at) => {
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

const binsIn = (ranges: readonly Range[]): number => ranges.reduce((sum, [first, last]) => sum + last - first, 0);

/** The keys of each range that lie above all earlier ranges and below all later ones. */
function ownedIn(ranges: readonly Range[]): Range[] {
  let [above, below] = [0, Infinity];
  const starts = ranges.map(([first, last]) => {
    const start = Math.min(Math.max(first, above), last);
    above = Math.max(above, last);
    return start;
  });
  const owned: Range[] = [];
  for (const k of sequence(ranges.length).reverse()) {
    owned[k] = [starts[k], Math.max(Math.min(ranges[k][1], below), starts[k])];
    below = Math.min(below, ranges[k][0]);
  }
  return owned;
}

function tableOf(job: Job, shares: readonly Share[]): Indices {
  return job.adopt('i32', Int32Array.from(shares.flatMap((share) => FIELDS.map((name) => share[name]))));
}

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

  const widest = Math.max(...ranges.map(([first, last]) => last - first));
  const isNear = ranges.length > 1 && widest <= NEAR_BINS;
  const owned = ownedIn(ranges);
  let total = 0;
  const shares = ranges.map(([first, last], k) => {
    const [begin, end] = [k * block, Math.min((k + 1) * block, length)];
    const [ownFirst, ownLast] = isNear ? owned[k] : [first, first];
    return { begin, end, first, last, shift: (total += last - first) - last, ownFirst, ownLast };
  });
  const bins = { keys, count, blocks: shares.length, shares, table: tableOf(job, shares), total, widest, isNear };
  const parts = Math.floor(Math.min(job.capabilities.workers, total / NEAR_BINS, RANGES) / shares.length);
  return parts > 1 ? yield* inParts(job, bins, parts) : bins;
}

const nearKeysKernel = kernel(
  'nearKeys',
  { table: input('i32'), keys: input('i32'), nearKeys: output('u16') },
  ({ table, keys, nearKeys }, item) => {
    const { begin, end, first } = shareAt(table, item);
    forRange(begin, end, (at) => nearKeys.store(at, keys.at(at).sub(first)));
  },
);

/** Near bins, with half as many bytes of keys to read. */
export function withNearKeys(job: Job, bins: Bins): Bins {
  const { table, keys, shares } = bins;
  const nearKeys = job.alloc('u16', keys.length);
  job.run(nearKeysKernel, shares.length, { table, keys, nearKeys }, keys.length);
  return { ...bins, nearKeys };
}

const CHUNK_PARAMS = { table: input('i32'), keys: input('i32'), parts: int, bits: int };

/** While parts are made, each block is read in as many chunks as it will have parts. */
function chunkAt(table: Source, parts: Expr, item: Expr): [from: Expr, to: Expr] {
  const { begin, end } = shareAt(table, item.div(parts));
  const size = end.sub(begin).div(parts);
  const from = begin.add(item.rem(parts).mul(size));
  return [from, item.rem(parts).eq(parts.sub(1)).select(end, from.add(size))];
}

const countKernel = kernel(
  'countKeyRanges',
  { ...CHUNK_PARAMS, counts: output('i32') },
  ({ table, keys, parts, bits, counts }, item) => {
    const own = item.mul(RANGES);
    forRange(0, RANGES, (range) => counts.store(own.add(range), 0));
    forRange(...chunkAt(table, parts, item), (at) => counts.update(own.add(keys.at(at).shr(bits)), (n) => n.add(1)));
  },
);

const listKernel = kernel(
  'listParts',
  { ...CHUNK_PARAMS, partOf: input('i32'), starts: input('i32'), entries: output('i32'), listedKeys: output('i32') },
  ({ table, keys, parts, bits, partOf, starts, entries, listedKeys }, item) => {
    const [next, ranges] = [localArray('i32', RANGES), item.div(parts).mul(RANGES)];
    forRange(0, parts, (part) => next.store(part, starts.at(item.mul(parts).add(part))));
    forRange(...chunkAt(table, parts, item), (at) => {
      const key = keys.at(at);
      const part = partOf.at(ranges.add(key.shr(bits)));
      const place = next.at(part);
      next.store(part, place.add(1));
      entries.store(place, at);
      listedKeys.store(place, key);
    });
  },
);

/**
 * Where there are more cores than blocks, each block's keys are cut into parts with about equal entries, and each part's
 * entries are listed. They stay in their order, so no total changes.
 */
function* inParts(job: Job, bins: Bins, parts: number): Steps<Bins> {
  const { table, keys, count } = bins;
  const [chunks, bits] = [bins.blocks * parts, Math.max(Math.ceil(Math.log2(count / RANGES)), 0)];
  const found = job.alloc('i32', chunks * RANGES);
  job.run(countKernel, chunks, { table, keys, parts, bits, counts: found }, keys.length);
  const counts = yield* job.read(found);

  const [partOf, starts] = [new Int32Array(bins.blocks * RANGES), new Int32Array(chunks * parts)];
  const shares = bins.shares.flatMap((block, b) => {
    const ownChunks = sequence(parts).map((k) => b * parts + k);
    const keyAt = (range: number): number => Math.min(Math.max(range * 2 ** bits, block.first), block.last);
    let [range, end] = [0, block.begin];
    return sequence(parts).map((part) => {
      const [begin, first, sizes] = [end, keyAt(range), ownChunks.map(() => 0)];
      const goal = part === parts - 1 ? Infinity : begin + (block.end - begin) / (parts - part);
      for (; range < RANGES && end < goal; range++) {
        partOf[b * RANGES + range] = part;
        ownChunks.forEach((chunk, k) => {
          sizes[k] += counts[chunk * RANGES + range];
          end += counts[chunk * RANGES + range];
        });
      }
      ownChunks.reduce((start, chunk, k) => (starts[chunk * parts + part] = start) + sizes[k], begin);
      return { begin, end, first, last: keyAt(range), shift: block.shift, ownFirst: first, ownLast: first };
    });
  });

  const [entries, listedKeys] = [job.alloc('i32', keys.length), job.alloc('i32', keys.length)];
  const lists = { partOf: job.adopt('i32', partOf), starts: job.adopt('i32', starts), entries, listedKeys };
  job.run(listKernel, chunks, { table, keys, parts, bits, ...lists }, keys.length);
  return { ...bins, shares, table: tableOf(job, shares), listed: { entries, keys: listedKeys } };
}
