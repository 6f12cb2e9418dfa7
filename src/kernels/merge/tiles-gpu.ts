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
  memo,
  output,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupSum } from '../primitives/collective.js';
import type { Chain } from '../primitives/chain.js';
import { bitsIn, cutIntoTiles, cutsParam, MOST_INPUTS } from './cuts.js';
import { either, type Key, Keys, PADDING } from './keys-gpu.js';
import { stacked, type StackedLevel } from './stack.js';

const TILE_GROUP = MOST_INPUTS;
const MOST_ROUNDS = Math.log2(MOST_INPUTS);

/** Entries a thread: odd, to keep neighbours in different banks. More need fewer cuts, and more shared memory. */
const perThreadOn = ({ groupBytes }: Capabilities): number => (groupBytes >= 32 * 1024 ? 7 : 5);

/** From the top, a key's two words hold the run, the fibre within the tile, the index and the entry's first slot. */
const SLOT_BITS = 11;
const RUN_SHIFT = 33 - MOST_ROUNDS;
const FIBRE_SHIFT = RUN_SHIFT - SLOT_BITS;
const LOW_INDEX_BITS = 31 - FIBRE_SHIFT;

function keyOf(...fields: Expr[]): Key {
  const [run, fibre, index, slot] = fields.map((field) => field.to('u32'));
  return [
    run.shl(RUN_SHIFT).or(fibre.shl(FIBRE_SHIFT)).or(index.shr(LOW_INDEX_BITS)),
    index.shl(32 - LOW_INDEX_BITS).or(slot),
  ];
}
const slotIn = ([, low]: Key): Expr => low.and(2 ** SLOT_BITS - 1).to('i32');
const differ = (a: Key, b: Key): Expr => a[0].ne(b[0]).or(a[1].xor(b[1]).shr(SLOT_BITS).ne(0));

const tileKernel = memo((mapped: boolean, capabilities: Capabilities) => {
  const results = { order: output('i32'), starts: output('i32') };
  const params = { level: stacked(mapped, 1), cuts: cutsParam, rounds: int, ...results };
  return groupKernel('mergeTiles', TILE_GROUP, params, ({ level, cuts, rounds, order, starts }, group) => {
    const [{ thread, size }, perThread] = [group, perThreadOn(capabilities)];
    const [from, to] = [cuts(group.index), cuts(group.index.add(1))];
    const [count, capacity] = [to.rank.sub(from.rank), perThread * size];
    const keys = new Keys(group, 2, capacity);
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
      keys.store(slot, [high.and(kept), low]);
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
      const merged = keys.merge([first.like(0), middles.at(bit), first.like(capacity)], first, perThread);
      group.barrier();
      merged.forEach(({ key }, k) => publish(first.add(k), key, bit.sub(1)));
      group.barrier();
    });

    when(count.gt(0), () => {
      const sorted = slots.map((slot) => keys.at(slot.min(count.sub(1))));
      const sources = sourcesOf(sorted.map(slotIn));
      slots.forEach((slot, k) =>
        when(slot.lt(count), () => {
          const isHead = slot
            .eq(0)
            .or(differ(sorted[k], keys.at(slot.sub(1).max(0))))
            .to('i32');
          order.store(from.rank.add(slot), slotIn(sorted[k]).add(shifts.at(sources[k])).or(isHead.shl(31)));
        }),
      );
    });
    const locate = (fibre: Expr): void => {
      const least = fibre.sub(from.fibre).to('u32').shl(FIBRE_SHIFT);
      starts.store(fibre, from.rank.add(bisect(0, count, (at) => keys.at(at)[0].ge(least))));
    };
    forRange(from.fibre.add(group.index.min(1)).add(thread), to.fibre.add(1), locate, size);
  });
});

/** Fills in an `Interleaving`'s `starts`, and its `order` with the sign bit set at each head. */
export function mergeTilesOnGpu(job: Job, level: StackedLevel<Chain<'i32'>>, order: Indices, starts: Indices): void {
  const cuts = cutIntoTiles(job, level, TILE_GROUP * perThreadOn(job.capabilities));
  const merging = tileKernel(level.fibreOf !== undefined, job.capabilities);
  job.run(merging, cuts.tiles, { level, cuts, rounds: bitsIn(level.inputs - 1), order, starts });
  job.free(cuts.table);
}
