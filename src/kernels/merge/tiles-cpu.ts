/**
 * A CPU thread merges one tile in its cache. An entry's fibre within the tile, its index and its slot make one whole
 * number below 2⁵³, so runs are merged as plain f64, in pairs, and no branch depends on a key or on a fibre's length.
 */
import {
  constant,
  type Expr,
  forRange,
  int,
  kernel,
  localArray,
  memo,
  type Memory,
  output,
  scalar,
  variable,
  when,
  whileLoop,
  workerIndex,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { bitsIn, cutIntoTiles, cutsParam, MOST_INPUTS } from './cuts.js';
import { stacked, type StackedLevel } from './stack.js';

const EXACT_BITS = 53;
/** A tile's size, as a power of two. Larger ones need fewer cuts, and fall out of the second-level cache. */
const TILE_BITS = { least: 10, most: 14 };
const TILES_A_WORKER = 8;

/**
 * Merges keys[begin…middle) and keys[middle…end), which are distinct, to `to` onwards. It works from both ends at once,
 * as two chains of loads that overlap, and for as many steps as the shorter run is long, so that neither runs out.
 */
function mergeRuns(keys: Memory, begin: Expr, middle: Expr, end: Expr, to: Expr): void {
  const [a, lastA, b, lastB] = [begin, middle.sub(1), middle, end.sub(1)].map((start) => variable(start));
  const [front, back] = [variable(to), variable(to.add(end.sub(begin)).sub(1))];
  const safeSteps = (): Expr => lastA.sub(a).min(lastB.sub(b)).add(1);
  whileLoop(
    () => safeSteps().gt(0),
    () =>
      forRange(0, safeSteps(), () => {
        const [leastA, leastB, mostA, mostB] = [a, b, lastA, lastB].map((at) => keys.at(at));
        const [aFirst, aLast] = [leastA.lt(leastB).to('i32'), mostB.lt(mostA).to('i32')];
        keys.store(front, keys.at(b.add(a.sub(b).and(aFirst.neg()))));
        keys.store(back, keys.at(lastB.add(lastA.sub(lastB).and(aLast.neg()))));
        a.set(a.add(aFirst));
        b.set(b.add(aFirst.xor(1)));
        lastA.set(lastA.sub(aLast));
        lastB.set(lastB.sub(aLast.xor(1)));
        front.set(front.add(1));
        back.set(back.sub(1));
      }),
  );
  const rest = a.le(lastA).select(a, b).sub(front);
  forRange(front, back.add(1), (at) => keys.store(at, keys.at(at.add(rest))));
}

const tileKernel = memo((mapped: boolean) => {
  const scratch = { keys: output('f64'), words: output('i32'), capacity: int, byWorker: scalar('bool') };
  const params = { level: stacked(mapped), cuts: cutsParam, size: scalar('f64'), ...scratch };
  const results = { order: output('i32'), starts: output('i32') };
  return kernel('mergeTiles', { ...params, ...results }, (args, tile) => {
    const { level, cuts, size, keys, words, capacity, order, starts } = args;
    const [from, to] = [cuts(tile), cuts(tile.add(1))];
    const [count, span] = [to.rank.sub(from.rank), to.fibre.sub(from.fibre)];
    /** Two areas of `keys`, which take turns; and in `words`, each slot's entry and each fibre's length. */
    const home = args.byWorker.select(workerIndex(), tile).mul(capacity).mul(2);
    const away = home.add(capacity);
    const [runs, slots] = [localArray('i32', MOST_INPUTS + 1), capacity.to('f64')];

    forRange(0, count.add(1), (slot) => words.store(home.add(slot), 0));
    forRange(0, span.add(1), (fibre) => words.store(away.add(fibre), 0));
    runs.store(0, 0);
    forRange(0, level.inputs, (source) => {
      const [begin, end] = [from.entry(source), to.entry(source)];
      const shift = home.add(runs.at(source)).sub(begin);
      // Each parent marks its first entry's slot with its fibre, which a running maximum then spreads.
      const mark = (parent: Expr, first: Expr, past: Expr): void => {
        const fibre = level.fibreAt(source, parent).sub(from.fibre);
        words.store(shift.add(first), fibre);
        words.update(away.add(fibre), (length) => length.add(past.sub(first)));
      };
      const [lastParent, next] = [to.parent(source), variable(begin)];
      forRange(from.parent(source), lastParent, (parent) => {
        const past = level.ptr.at(parent.add(1));
        mark(parent, next, past);
        next.set(past);
      });
      when(next.lt(end), () => mark(lastParent, next, end));
      words.store(shift.add(end), 0);
      const fibre = variable(0);
      forRange(begin, end, (entry) => {
        const at = shift.add(entry);
        fibre.set(fibre.max(words.at(at)));
        const key = fibre.to('f64').mul(size).add(level.idx.at(entry).to('f64'));
        keys.store(at, key.mul(slots).add(at.sub(home).to('f64')));
        words.store(at, entry);
      });
      runs.store(source.add(1), shift.add(end).sub(home));
    });

    const [width, current] = [variable(1), variable(home)];
    whileLoop(
      () => width.lt(level.inputs),
      () => {
        const other = home.add(away).sub(current);
        const mergePair = (first: Expr): void => {
          const [begin, middle, end] = [0, 1, 2].map((k) => runs.at(first.add(width.mul(k)).min(level.inputs)));
          mergeRuns(keys, current.add(begin), current.add(middle), current.add(end), other.add(begin));
        };
        forRange(0, level.inputs, mergePair, width.mul(2));
        width.set(width.mul(2));
        current.set(other);
      },
    );

    const [previous, perSlot] = [variable(constant('f64', -1)), constant('f64', 1).div(slots)];
    forRange(0, count, (k) => {
      const packed = keys.at(current.add(k));
      const key = packed.mul(perSlot).floor();
      const entry = words.at(home.add(packed.sub(key.mul(slots)).to('i32')));
      order.store(from.rank.add(k), entry.or(previous.lt(key).to('i32').shl(31)));
      previous.set(key);
    });
    const rank = variable(from.rank);
    when(tile.eq(0), () => starts.store(0, 0));
    forRange(0, span, (fibre) => {
      rank.set(rank.add(words.at(away.add(fibre))));
      starts.store(from.fibre.add(fibre).add(1), rank);
    });
  });
});

/** Fills in an `Interleaving`'s `starts`, and its `order` with the sign bit set at each head. */
export function mergeTilesOnCpu(job: Job, stack: StackedLevel, order: Indices, starts: Indices): void {
  const [{ fibreOf, size, ptr, idx }, { workers }] = [stack, job.capabilities];
  // The result is the one sorted order, however it is cut, so tiles may follow the number of threads.
  const wanted = Math.max(bitsIn(idx.length / (TILES_A_WORKER * workers)), TILE_BITS.least);
  const capacity = 2 ** Math.min(wanted, TILE_BITS.most, Math.floor((EXACT_BITS - bitsIn(size - 1)) / 2));
  const cuts = cutIntoTiles(job, stack, capacity);
  const length = 2 * capacity * Math.min(cuts.tiles, workers);
  const scratch = { keys: job.alloc('f64', length), words: job.alloc('i32', length), byWorker: cuts.tiles > workers };
  const args = { level: { ...stack, fibreOf }, cuts, size, capacity, ...scratch, order, starts };
  job.run(tileKernel(fibreOf !== undefined), cuts.tiles, args, ptr.length + idx.length * (2 + bitsIn(stack.inputs)));
  job.free(cuts.table, scratch.keys, scratch.words);
}
