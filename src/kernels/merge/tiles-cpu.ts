/**
 * A CPU thread merges one tile in its cache. An entry's fibre within the tile, its index and its slot are the bits of
 * one positive f64, and those compare as their bits do. Runs are merged in pairs, and no branch depends on a key or on
 * a fibre's length.
 */
import {
  constant,
  type Expr,
  forRange,
  fromWords,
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
import type { Chain } from '../primitives/chain.js';
import { bitsIn, cutIntoTiles, cutsParam, MOST_INPUTS } from './cuts.js';
import { stacked, type StackedLevel } from './stack.js';

/** A tile's size, as a power of two. Larger ones need fewer cuts, and fall out of the second-level cache. */
const TILE_BITS = { least: 10, most: 14 };
const TILES_A_WORKER = 8;

const SLOT_BITS = TILE_BITS.most;
/** A bit of the high word above every field. It keeps a key from being subnormal. */
const NORMAL = 2 ** 29;

function keyOf(...fields: Expr[]): Expr {
  const [fibre, index, slot] = fields.map((field) => field.to('u32'));
  const high = fibre.shl(SLOT_BITS).or(index.shr(32 - SLOT_BITS));
  return fromWords(high.or(NORMAL), index.shl(SLOT_BITS).or(slot));
}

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
    () => {
      // Each step takes from one run or the other, so the place in b follows from the place in a.
      const [steps, ahead, behind] = [safeSteps(), a.add(b), lastA.add(lastB)];
      forRange(0, steps, (step) => {
        const places = [a, ahead.add(step).sub(a), lastA, behind.sub(step).sub(lastA)];
        const [leastA, leastB, mostA, mostB] = places.map((at) => keys.at(at.bitcast('u32')));
        keys.store(front.add(step), leastB.lt(leastA).select(leastB, leastA));
        keys.store(back.sub(step), mostB.gt(mostA).select(mostB, mostA));
        a.set(a.add(leastA.lt(leastB).to('i32')));
        lastA.set(lastA.sub(mostB.lt(mostA).to('i32')));
      });
      b.set(ahead.add(steps).sub(a));
      lastB.set(behind.sub(steps).sub(lastA));
      front.set(front.add(steps));
      back.set(back.sub(steps));
    },
  );
  const rest = a.le(lastA).select(a, b).sub(front);
  forRange(front, back.add(1), (at) => keys.store(at, keys.at(at.add(rest))));
}

const tileKernel = memo((mapped: boolean) => {
  const scratch = { keys: output('f64'), words: output('i32'), capacity: int, byWorker: scalar('bool') };
  const params = { level: stacked(mapped, 1), cuts: cutsParam, ...scratch };
  const results = { order: output('i32'), starts: output('i32') };
  return kernel('mergeTiles', { ...params, ...results }, (args, tile) => {
    const { level, cuts, keys, words, capacity, order, starts } = args;
    const [from, to] = [cuts(tile), cuts(tile.add(1))];
    const [count, span] = [to.rank.sub(from.rank), to.fibre.sub(from.fibre)];
    /** Two areas of `keys`, which take turns; and in `words`, each slot's entry and each fibre's length. */
    const home = args.byWorker.select(workerIndex(), tile).mul(capacity).mul(2);
    const away = home.add(capacity);
    const runs = localArray('i32', MOST_INPUTS + 1);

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
        keys.store(at, keyOf(fibre, level.idx.at(entry), at.sub(home)));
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

    const [high, low] = [0, 1].map(() => variable(constant('u32', 0)));
    forRange(0, count, (k) => {
      const key = keys.at(current.add(k));
      const changes = key.highWord().xor(high).or(key.lowWord().xor(low).shr(SLOT_BITS));
      high.set(key.highWord());
      low.set(key.lowWord());
      const entry = words.at(home.add(low.and(2 ** SLOT_BITS - 1).to('i32')));
      order.store(from.rank.add(k), entry.or(changes.ne(0).to('i32').shl(31)));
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
export function mergeTilesOnCpu(job: Job, stack: StackedLevel<Chain<'i32'>>, order: Indices, starts: Indices): void {
  const [{ fibreOf, ptr, idx }, { workers }] = [stack, job.capabilities];
  // The result is the one sorted order, however it is cut, so tiles may follow the number of threads.
  const wanted = Math.max(bitsIn(idx.length / (TILES_A_WORKER * workers)), TILE_BITS.least);
  const capacity = 2 ** Math.min(wanted, TILE_BITS.most);
  const cuts = cutIntoTiles(job, stack, capacity);
  const length = 2 * capacity * Math.min(cuts.tiles, workers);
  const scratch = { keys: job.alloc('f64', length), words: job.alloc('i32', length), byWorker: cuts.tiles > workers };
  const args = { level: stack, cuts, capacity, ...scratch, order, starts };
  job.run(tileKernel(fibreOf !== undefined), cuts.tiles, args, ptr.length + idx.length * (2 + bitsIn(stack.inputs)));
  job.free(cuts.table, scratch.keys, scratch.words);
}
