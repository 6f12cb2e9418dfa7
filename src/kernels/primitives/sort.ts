/** A stable sort of rows by a key of several words. It is a radix sort, of only the bits that can be set. */
import { forRange, input, int, kernel, list, memo, output, variable } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { carried, gather, iota } from './move.js';
import { CPU_BITS, cpuRadix } from './radix-cpu.js';
import { gpuRadix } from './radix-gpu.js';
import type { RadixSchedule } from './radix-pass.js';
import { compareKeys } from './runs.js';
import { scan } from './scan.js';
import { sortBuckets } from './sort-cpu.js';

/** One word of each row's key, from 0 to `size` − 1. With a size of 2³², the words are read as unsigned. */
export interface SortKey {
  readonly words: Indices;
  readonly size: number;
}

export interface Sorted<Payload> {
  readonly keys: Indices[];
  readonly payload: Payload;
}

export interface KeySortOptions {
  /** Whether the inputs, which must then be distinct buffers, may be used as scratch. It saves one copy of them. */
  readonly overwrite?: boolean;
}

/** Columns that travel with the word being sorted. With more, it is cheaper to sort positions, and gather at the end. */
const MOST_CARRIED = 3;
/** Up to here, a GPU compares every pair in one launch, which beats the passes' fixed costs. */
const MOST_BY_PAIRS = 128;
/** Rows that a CPU aims to have in a bucket, so that it fits the second-level cache; and rows that any bucket may have. */
const BUCKET = 2 ** 13;
const LARGE_BUCKET = 2 ** 16;
/** Buckets for each thread, at the least, if they are larger than that. */
const BUCKETS_A_WORKER = 4;

type Columns = readonly DeviceBuffer[];

/** Bits `shift` to `shift + width − 1` of a column. */
interface Digit {
  readonly word: number;
  readonly shift: number;
  readonly width: number;
}

const bitsOf = (size: number): number => (size <= 1 ? 0 : 32 - Math.clz32(size - 1));

const blanks = (job: Job, columns: Columns): Columns => columns.map(({ type, length }) => job.alloc(type, length));

function scheduleFor(job: Job, length: number): RadixSchedule {
  return job.onGpu ? gpuRadix(length, job.capabilities) : cpuRadix(length, job.capabilities.workers);
}

/** Counts a digit. Rows with the value d will begin at offsets[d·tiles], once they are moved. */
function radixPass(
  job: Job,
  columns: Columns,
  { word, shift, width }: Digit,
): { offsets: Indices; tiles: number; move(to: Columns): void } {
  const [{ length }] = columns;
  const schedule = scheduleFor(job, length);
  const { tileLength } = schedule;
  const tiles = Math.ceil(length / tileLength);
  const offsets = job.alloc('i32', tiles * 2 ** width + 1);
  const common = { keys: columns[word], length, tiles, tileLength, digit: { shift, mask: 2 ** width - 1 } };
  job.run(schedule.count, tiles, { ...common, counts: offsets }, length);
  scan(job, offsets);
  const move = (to: Columns): void => {
    const others = columns.map((from, k) => ({ from: carried(from), to: carried(to[k]) })).filter((_, k) => k !== word);
    schedule.move(job, { ...common, offsets, keysOut: to[word], columns: others });
  };
  return { offsets, tiles, move };
}

/** Sorts `columns` by the first of them, of which column k has bits[k] bits, from the least significant digit up. */
function byDigits(job: Job, columns: Columns, bits: readonly number[], overwrite: boolean): Columns {
  const widest = scheduleFor(job, columns[0].length).bits;
  let current = columns;
  let spare: Columns | undefined;
  for (const word of sequence(bits.length).reverse()) {
    for (let shift = 0, passes = Math.ceil(bits[word] / widest); passes > 0; passes--) {
      const width = Math.ceil((bits[word] - shift) / passes);
      const [pass, next] = [radixPass(job, current, { word, shift, width }), spare ?? blanks(job, columns)];
      pass.move(next);
      job.free(pass.offsets);
      spare = current !== columns || overwrite ? current : undefined;
      current = next;
      shift += width;
    }
  }
  job.free(...(spare ?? []));
  return current;
}

/** As `byDigits`, in a CPU's cache. It declines if the leading bits do not share the rows out well. */
function byBuckets(job: Job, columns: Columns, bits: readonly number[], overwrite: boolean): Columns | undefined {
  const [{ length }, { device, capabilities }] = [columns[0], job];
  if (length <= 2 * BUCKET) {
    const sorted = blanks(job, columns);
    sortBuckets(job, { starts: iota(job, 2, 0, length), stride: 1, count: 1, longest: length }, bits, columns, sorted);
    return sorted;
  }
  // The counts are looked at in place, which needs them to be there already, and to be the same at each replay.
  if (!device.view || capabilities.isAsync || job.recording) return undefined;
  const word = bits.findIndex((count) => count > 0);
  const width = Math.min(bits[word], CPU_BITS, bitsOf(Math.ceil(length / BUCKET)));
  const pass = radixPass(job, columns, { word, shift: bits[word] - width, width });
  const [starts, stride, count] = [device.view(pass.offsets, 'read'), pass.tiles, 2 ** width];
  const longest = Math.max(...sequence(count).map((b) => starts[(b + 1) * stride] - starts[b * stride]));
  if (longest > Math.max(LARGE_BUCKET, length / (BUCKETS_A_WORKER * capabilities.workers))) return undefined;

  const bucketed = blanks(job, columns);
  pass.move(bucketed);
  const rest = bits.with(word, bits[word] - width);
  if (rest.every((count) => count === 0)) return bucketed;
  const sorted = overwrite ? columns : blanks(job, columns);
  sortBuckets(job, { starts: pass.offsets, stride, count, longest }, rest, bucketed, sorted);
  job.free(...bucketed);
  return sorted;
}

const pairsKernel = memo((width: number) => {
  const params = { keys: list(sequence(width).map(() => input('i32'))), length: int, order: output('i32') };
  return kernel('sortByPairs', params, ({ keys, length, order }, row) => {
    const rank = variable(0);
    forRange(0, length, (other) => rank.set(rank.add(compareKeys(keys, other, row, other.sub(row)).lt(0).to('i32'))));
    order.store(rank, row);
  });
});

/** As `byDigits`, but only positions are sorted, and then each column is gathered. */
function byPositions(job: Job, columns: Columns, bits: readonly number[]): Columns {
  const [{ length }, keys] = [columns[0], columns.slice(0, bits.length)];
  let order = iota(job, length);
  if (length <= MOST_BY_PAIRS && keys.length < job.capabilities.buffers) {
    job.run(pairsKernel(keys.length), length, { keys, length, order });
  } else {
    for (const word of sequence(bits.length).reverse()) {
      const sorted = byDigits(job, [gather(job, keys[word], order), order], [bits[word]], true);
      job.free(sorted[0]);
      order = sorted[1] as Indices;
    }
  }
  const gathered = columns.map((column) => gather(job, column, order));
  job.free(order);
  return gathered;
}

/**
 * Sorts rows by `keys`, most significant first. Equal rows keep their order. Each buffer of `payload` has an element a
 * row; pass `iota` to learn the permutation. Where nothing can move, the results are the inputs themselves.
 */
export function sort<const Payload extends readonly DeviceBuffer[]>(
  job: Job,
  keys: readonly SortKey[],
  payload: Payload,
  { overwrite = false }: KeySortOptions = {},
): Sorted<Payload> {
  const [lists, bits] = [keys.map(({ words }) => words), keys.map(({ size }) => bitsOf(size))];
  if (bits.every((count) => count === 0) || lists[0].length <= 1) return { keys: lists, payload };
  const columns = [...lists, ...payload];
  const canCarry = columns.length <= MOST_CARRIED + 1 && 2 * columns.length < job.capabilities.buffers;
  const sorted =
    (job.onGpu ? undefined : byBuckets(job, columns, bits, overwrite)) ??
    (canCarry && lists[0].length > MOST_BY_PAIRS
      ? byDigits(job, columns, bits, overwrite)
      : byPositions(job, columns, bits));
  return { keys: sorted.slice(0, keys.length) as Indices[], payload: sorted.slice(keys.length) as unknown as Payload };
}
