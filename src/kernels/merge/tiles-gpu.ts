/**
 * A workgroup merges one tile in shared memory. Each of log₂ P rounds joins run r with run r + half, for every r at
 * once: with r at the top of the key, that is one two-way merge, which threads share evenly by the merge path.
 */
import {
  bisect,
  constant,
  type Expr,
  forRange,
  groupKernel,
  int,
  type Memory,
  memo,
  output,
  pack,
  unpack,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupSum } from '../primitives/collective.js';
import type { Chain } from '../primitives/chain.js';
import { cutLists } from '../primitives/merge-path.js';
import { bitsIn, cutIntoTiles, type Cuts, cutsParam, MOST_INPUTS } from './cuts.js';
import { stacked, type StackedLevel } from './stack.js';

export const TILE_GROUP = MOST_INPUTS;
const MOST_ROUNDS = Math.log2(MOST_INPUTS);

/** Entries a thread: odd, to keep neighbours in different banks. More need fewer cuts, and more shared memory. */
export const perThreadOn = ({ groupBytes }: Capabilities): number => (groupBytes >= 32 * 1024 ? 7 : 5);

/** From the top, a key's two words hold the run, the fibre within the tile, the index and the entry's first slot. */
type Key = readonly Expr[];
const SLOT_BITS = 11;
const RUN_SHIFT = 33 - MOST_ROUNDS;
const FIBRE_SHIFT = RUN_SHIFT - SLOT_BITS;
const LOW_INDEX_BITS = 31 - FIBRE_SHIFT;
/** Slots past the tile's entries have this in both words, which sorts last. */
const PADDING = 2 ** 32 - 1;

function keyOf(...fields: Expr[]): Key {
  const [run, fibre, index, slot] = fields.map((field) => field.to('u32'));
  return [
    run.shl(RUN_SHIFT).or(fibre.shl(FIBRE_SHIFT)).or(index.shr(LOW_INDEX_BITS)),
    index.shl(32 - LOW_INDEX_BITS).or(slot),
  ];
}
const slotIn = ([, low]: Key): Expr => low.and(2 ** SLOT_BITS - 1).to('i32');
const isAbove = (a: Key, b: Key): Expr => a[0].gt(b[0]).or(a[0].eq(b[0]).and(a[1].gt(b[1])));
const differ = (a: Key, b: Key): Expr => a[0].ne(b[0]).or(a[1].xor(b[1]).shr(SLOT_BITS).ne(0));
const either = (isFirst: Expr, a: Key, b: Key): Key => a.map((word, k) => isFirst.select(word, b[k]));
const keyAt = (keys: Memory, slot: Expr): Key => unpack(keys.vectorAt(slot.mul(2), 2, { aligned: true }));

/** The keys that come from place `first` on, so many of them, when slots [0, middle) and [middle, end) are merged. */
function mergeFrom(keys: Memory, middle: Expr, end: number, first: Expr, count: number): Key[] {
  const isAfter = (inA: Expr, inB: Expr): Expr => isAbove(keyAt(keys, inA), keyAt(keys, inB));
  let a = cutLists([middle.like(0), middle], [middle, middle.like(end)], middle.add(first), isAfter);
  let b = middle.add(first).sub(a);
  let [keyA, keyB] = [keyAt(keys, a), keyAt(keys, b)];
  return sequence(count).map(() => {
    const takesB = a.ge(middle).or(b.lt(end).and(isAbove(keyA, keyB)));
    const taken = either(takesB, keyB, keyA);
    [a, b] = [a.add(takesB.not().to('i32')), b.add(takesB.to('i32'))];
    const next = keyAt(keys, takesB.select(b, a));
    [keyA, keyB] = [either(takesB, keyA, next), either(takesB, next, keyB)];
    return taken;
  });
}

const tileKernel = memo((mapped: boolean, links: number, counted: boolean, capabilities: Capabilities) => {
  const results = { order: output('i32'), starts: output('i32'), distinct: output('i32') };
  const params = { level: stacked(mapped, links), cuts: cutsParam, rounds: int, ...results };
  return groupKernel('mergeTiles', TILE_GROUP, params, ({ level, cuts, rounds, order, starts, distinct }, group) => {
    const [{ thread, size }, perThread] = [group, perThreadOn(capabilities)];
    const [from, to] = [cuts(group.index), cuts(group.index.add(1))];
    const [count, capacity] = [to.rank.sub(from.rank), perThread * size];
    const keys = group.shared('u32', 2 * (capacity + 1));
    /** Each input's first slot, and what takes its slots to its entries. */
    const [firsts, shifts] = [group.shared('i32', size), group.shared('i32', size)];
    /** For each bit, the entries of the inputs whose number lacks it: the first half of that bit's round. */
    const middles = group.shared('i32', MOST_ROUNDS);

    when(thread.lt(MOST_ROUNDS), () => middles.store(thread, 0));
    const listed = thread.min(level.inputs.sub(1));
    const length = thread.eq(listed).select(to.entry(listed).sub(from.entry(listed)), 0);
    const { before } = groupSum(group, capabilities, length);
    firsts.store(thread, before);
    shifts.store(thread, from.entry(listed).sub(before));
    when(length.gt(0), () =>
      forRange(0, rounds, (bit) => when(thread.shr(bit).and(1).eq(0), () => middles.atomic('add', bit, length))),
    );
    group.barrier();

    const one = constant('i32', 1);
    function sourcesOf(places: readonly Expr[]): Expr[] {
      const sources = places.map(() => variable(0));
      forRange(0, rounds, (round) => {
        const step = one.shl(rounds.sub(round).sub(1));
        sources.forEach((source, k) =>
          source.set(firsts.at(source.add(step)).le(places[k]).select(source.add(step), source)),
        );
      });
      return sources;
    }
    /** Stores a key for the round that tells apart 2^bits runs. */
    function publish(slot: Expr, [high, low]: Key, bits: Expr): void {
      const kept = constant('u32', PADDING).shr(
        bits
          .max(0)
          .neg()
          .add(32 - RUN_SHIFT),
      );
      keys.store(slot.mul(2), pack([high.and(kept), low]), { aligned: true });
    }

    const slots = sequence(perThread).map((k) => thread.add(k * size));
    const padding = [0, 1].map(() => constant('u32', PADDING));
    when(thread.eq(0), () => publish(constant('i32', capacity), padding, one));
    when(count.gt(0), () => {
      const filled = slots.map((slot) => slot.min(count.sub(1)));
      const sources = sourcesOf(filled);
      const entries = filled.map((slot, k) => slot.add(shifts.at(sources[k])));
      const indices = entries.map((entry) => level.idx.at(entry));
      sources.forEach((source, k) => {
        const parent = bisect(from.parent(source), to.parent(source), (at) => level.ptr.at(at.add(1)).gt(entries[k]));
        const key = keyOf(source, level.fibreAt(source, parent).sub(from.fibre), indices[k], slots[k]);
        publish(slots[k], either(slots[k].lt(count), key, padding), rounds.sub(1));
      });
    });
    group.barrier();

    forRange(0, count.gt(0).select(rounds, 0), (round) => {
      const [bit, first] = [rounds.sub(round).sub(1), thread.mul(perThread)];
      const merged = mergeFrom(keys, middles.at(bit), capacity, first, perThread);
      group.barrier();
      merged.forEach((key, k) => publish(first.add(k), key, bit.sub(1)));
      group.barrier();
    });

    const heads = variable(0);
    when(count.gt(0), () => {
      const sorted = slots.map((slot) => keyAt(keys, slot.min(count.sub(1))));
      const sources = sourcesOf(sorted.map(slotIn));
      slots.forEach((slot, k) =>
        when(slot.lt(count), () => {
          const isHead = slot
            .eq(0)
            .or(differ(sorted[k], keyAt(keys, slot.sub(1).max(0))))
            .to('i32');
          order.store(from.rank.add(slot), slotIn(sorted[k]).add(shifts.at(sources[k])).or(isHead.shl(31)));
          heads.set(heads.add(isHead));
        }),
      );
    });
    const locate = (fibre: Expr): void => {
      const least = fibre.sub(from.fibre).to('u32').shl(FIBRE_SHIFT);
      starts.store(fibre, from.rank.add(bisect(0, count, (at) => keyAt(keys, at)[0].ge(least))));
    };
    forRange(from.fibre.add(group.index.min(1)).add(thread), to.fibre.add(1), locate, size);
    if (!counted) return;
    const { total } = groupSum(group, capabilities, heads.get());
    when(thread.eq(0), () => distinct.store(group.index, total));
  });
});

/**
 * Fills in an `Interleaving`'s `starts`, and its `order` with the sign bit set at each head. If `counted`, it gives each
 * tile's number of heads too, with room for their total.
 */
export function mergeTilesOnGpu(
  job: Job,
  level: StackedLevel<Chain<'i32'>>,
  order: Indices,
  starts: Indices,
  counted = false,
): { cuts: Cuts; distinct: Indices | undefined } {
  const cuts = cutIntoTiles(job, level, TILE_GROUP * perThreadOn(job.capabilities));
  const distinct = counted ? job.alloc('i32', cuts.tiles + 1) : undefined;
  const merging = tileKernel(level.fibreOf !== undefined, level.idx.links.length, counted, job.capabilities);
  job.run(merging, cuts.tiles, { level, cuts, rounds: bitsIn(level.inputs - 1), order, starts, distinct });
  return { cuts, distinct };
}
