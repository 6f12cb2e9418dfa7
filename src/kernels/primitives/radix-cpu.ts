/**
 * A radix pass on the CPU, one long tile a thread. Rows gather in a small batch for each digit, and are written a
 * batch at a time: written singly, thousands of streams would evict each other's lines (Wassenberg and Sanders).
 */
import {
  type Expr,
  forRange,
  input,
  kernel,
  list,
  localArray,
  memo,
  output,
  struct,
  when,
} from '../../compiler/language.js';
import { type ElementType, partsOf } from '../../core/dtype.js';
import type { Job } from '../../runtime/job.js';
import { countParams, type Move, moveParams, type RadixSchedule } from './radix-pass.js';

/** Wider digits save passes, until their batches no longer fit the second-level cache. */
export const CPU_BITS = 11;
/** A shorter tile is not worth a thread. */
const SHORTEST_TILE = 2 ** 14;

/** Rows of one digit that are written together: a cache line of keys. */
const BATCH = 16;

const count = kernel('radixCount', countParams, ({ keys, length, tiles, tileLength, digit, counts }, tile) => {
  const [own, begin, radix] = [localArray('i32', 2 ** CPU_BITS), tile.mul(tileLength), digit.mask.add(1)];
  forRange(0, radix, (value) => own.store(value, 0));
  forRange(begin, begin.add(tileLength.min(length.sub(begin))), (at) =>
    own.update(digit.of(keys.at(at)), (n) => n.add(1)),
  );
  forRange(0, radix, (value) => counts.store(value.mul(tiles).add(tile), own.at(value)));
});

/** Whole batches go past the caches, which saves reading the lines that they overwrite. */
const WHOLE_LINES = { aligned: true, streaming: true };

const moveKernel = memo((...types: ElementType[]) => {
  const columns = list(types.map((type) => struct({ from: input(type), to: output(type), batches: output(type) })));
  return kernel('radixMove', { ...moveParams, keyBatches: output('i32'), columns }, (args, tile) => {
    const { keys, length, tiles, tileLength, digit, offsets } = args;
    const all = [{ from: keys, to: args.keysOut, batches: args.keyBatches }, ...args.columns];
    const [next, begin, radix] = [localArray('i32', 2 ** CPU_BITS), tile.mul(tileLength), digit.mask.add(1)];
    const startOf = (value: Expr): Expr => offsets.at(value.mul(tiles).add(tile));
    const slotOf = (value: Expr, place: Expr): Expr =>
      tile
        .mul(radix)
        .add(value)
        .mul(BATCH)
        .add(place.and(BATCH - 1));
    const writeOneByOne = (value: Expr, first: Expr, end: Expr): void =>
      forRange(first.max(startOf(value)), end, (place) => {
        for (const { to, batches } of all) to.store(place, batches.at(slotOf(value, place)));
      });
    const writeWhole = (value: Expr, first: Expr): void => {
      for (const { to, batches } of all) {
        const lanes = BATCH / partsOf(to.type);
        for (let k = 0; k < BATCH; k += lanes)
          to.store(first.add(k), batches.vectorAt(slotOf(value, first).add(k), lanes), WHOLE_LINES);
      }
    };

    forRange(0, radix, (value) => next.store(value, startOf(value)));
    forRange(begin, begin.add(tileLength.min(length.sub(begin))), (at) => {
      const value = digit.of(keys.at(at));
      const place = next.at(value);
      const [slot, end] = [slotOf(value, place), place.add(1)];
      next.store(value, end);
      for (const { from, batches } of all) batches.store(slot, from.at(at));
      when(end.and(BATCH - 1).eq(0), () => {
        // A digit's first batch may begin among another tile's rows.
        const first = end.sub(BATCH);
        when(
          first.ge(startOf(value)),
          () => writeWhole(value, first),
          () => writeOneByOne(value, first, end),
        );
      });
    });
    forRange(0, radix, (value) => writeOneByOne(value, next.at(value).and(-BATCH), next.at(value)));
  });
});

function move(job: Job, args: Move): void {
  const slots = args.tiles * (args.digit.mask + 1) * BATCH;
  const keyBatches = job.alloc('i32', slots);
  const columns = args.columns.map((column) => ({ ...column, batches: job.alloc(column.from.type, slots) }));
  const mover = moveKernel(...columns.map(({ from }) => from.type));
  job.run(mover, args.tiles, { ...args, keyBatches, columns }, args.length * (columns.length + 1));
  job.free(keyBatches, ...columns.map(({ batches }) => batches));
}

/** A stable sort has one answer, so the tiles may follow the number of threads. */
export function cpuRadix(length: number, workers: number): RadixSchedule {
  return { bits: CPU_BITS, tileLength: Math.max(SHORTEST_TILE, Math.ceil(length / workers)), count, move };
}
