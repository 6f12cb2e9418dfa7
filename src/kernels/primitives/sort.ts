/** A stable sort of rows by a key of several words: least significant digit first, and only the bits that can be set. */
import { forRange, input, int, kernel, list, memo, output, variable } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { carried, gather, iota } from './move.js';
import { cpuRadix } from './radix-cpu.js';
import { gpuRadix } from './radix-gpu.js';
import { compareKeys } from './runs.js';
import { scan } from './scan.js';

/** One word of each row's key, from 0 to `size` − 1. With a size of 2³², the words are read as unsigned. */
export interface SortKey {
  readonly words: Indices;
  readonly size: number;
}

export interface Sorted<Payload> {
  readonly keys: Indices[];
  readonly payload: Payload;
}

export interface SortOptions {
  /** Whether the inputs, which must then be distinct buffers, may be used as scratch. It saves one copy of them. */
  readonly overwrite?: boolean;
}

/** Columns that travel with the word being sorted. With more, it is cheaper to sort positions, and gather at the end. */
const MOST_CARRIED = 3;
/** Up to here, comparing every pair in one launch beats the passes' fixed costs. */
const MOST_BY_PAIRS = { cpu: 32, gpu: 128 };

const bitsOf = (size: number): number => (size <= 1 ? 0 : 32 - Math.clz32(size - 1));

const pairsKernel = memo((width: number) => {
  const params = { keys: list(sequence(width).map(() => input('i32'))), length: int, order: output('i32') };
  return kernel('sortByPairs', params, ({ keys, length, order }, row) => {
    const rank = variable(0);
    forRange(0, length, (other) => rank.set(rank.add(compareKeys(keys, other, row, other.sub(row)).lt(0).to('i32'))));
    order.store(rank, row);
  });
});

/** Sorts `columns` by the first of them, whose words are below `sizes`. */
function radixSort(job: Job, columns: DeviceBuffer[], sizes: readonly number[], overwrite: boolean): DeviceBuffer[] {
  const [{ length }, { subgroups, workers }] = [columns[0], job.capabilities];
  const schedule = job.onGpu ? gpuRadix(subgroups) : cpuRadix(length, workers);
  const { tileLength } = schedule;
  const tiles = Math.ceil(length / tileLength);
  const table = job.alloc('i32', tiles * 2 ** schedule.bits + 1);
  let current = columns;
  let spare: DeviceBuffer[] | undefined;

  for (const word of sequence(sizes.length).reverse()) {
    const bits = bitsOf(sizes[word]);
    for (let shift = 0, passes = Math.ceil(bits / schedule.bits); passes > 0; passes--) {
      const width = Math.ceil((bits - shift) / passes);
      const next = spare ?? columns.map(({ type }) => job.alloc(type, length));
      const common = { keys: current[word], length, tiles, tileLength, digit: { shift, mask: 2 ** width - 1 } };
      const counts = table.first(tiles * 2 ** width + 1);
      job.run(schedule.count, tiles, { ...common, counts }, length);
      scan(job, counts);
      const others = current
        .map((from, k) => ({ from: carried(from), to: carried(next[k]) }))
        .filter((_, k) => k !== word);
      const args = { ...common, offsets: counts, keysOut: next[word], columns: others };
      job.run(schedule.move(...others.map(({ from }) => from.type)), tiles, args, length * columns.length);
      spare = current !== columns || overwrite ? current : undefined;
      current = next;
      shift += width;
    }
  }
  job.free(table, ...(spare ?? []));
  return current;
}

/** The rows in sorted order: row order[k] comes k-th. */
function orderByWords(job: Job, keys: readonly SortKey[], length: number): Indices {
  let order = iota(job, length);
  for (const { words, size } of [...keys].reverse()) {
    const sorted = radixSort(job, [gather(job, words, order), order], [size], true);
    job.free(sorted[0]);
    order = sorted[1] as Indices;
  }
  return order;
}

/**
 * Sorts rows by `keys`, most significant first. Equal rows keep their order. Each buffer of `payload` has an element a
 * row; pass `iota` to learn the permutation. Where nothing can move, the results are the inputs themselves.
 */
export function sort<const Payload extends readonly DeviceBuffer[]>(
  job: Job,
  keys: readonly SortKey[],
  payload: Payload,
  { overwrite = false }: SortOptions = {},
): Sorted<Payload> {
  const lists = keys.map(({ words }) => words);
  const length = lists[0]?.length ?? 0;
  if (length <= 1) return { keys: lists, payload };
  const { schedule, buffers } = job.capabilities;
  const columns = [...lists, ...payload];
  const gatherAll = (order: Indices): DeviceBuffer[] => {
    const gathered = columns.map((column) => gather(job, column, order));
    job.free(order);
    return gathered;
  };

  let sorted: DeviceBuffer[];
  if (length <= MOST_BY_PAIRS[schedule] && keys.length < buffers) {
    const order = job.alloc('i32', length);
    job.run(pairsKernel(keys.length), length, { keys: lists, length, order }, length ** 2);
    sorted = gatherAll(order);
  } else if (columns.length <= MOST_CARRIED + 1 && 2 * columns.length < buffers) {
    sorted = radixSort(
      job,
      columns,
      keys.map(({ size }) => size),
      overwrite,
    );
  } else sorted = gatherAll(orderByWords(job, keys, length));
  return { keys: sorted.slice(0, keys.length) as Indices[], payload: sorted.slice(keys.length) as unknown as Payload };
}
