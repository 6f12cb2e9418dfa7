/**
 * A workgroup merges one tile in shared memory. In each of log₂ P rounds, runs are joined in pairs: an entry bisects the
 * other run to learn its new slot. Its key stays in its thread's registers throughout.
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
import { bitsIn, cutIntoTiles, cutsParam, MOST_INPUTS } from './cuts.js';
import { stacked, type StackedLevel } from './stack.js';

const GROUP = MOST_INPUTS;

/** Entries a thread. More need fewer cuts, and more shared memory than WebGPU promises. */
const perThreadOn = ({ groupBytes }: Capabilities): number => (groupBytes >= 32 * 1024 ? 8 : 4);

/** From the top, a key's two words hold the fibre within the tile, the index, the input and the entry's first slot. */
type Key = readonly Expr[];
const SLOT_BITS = 11;
const FIBRE_SHIFT = 32 - SLOT_BITS;
const LOW_INDEX_BITS = 31 - FIBRE_SHIFT;
const INDEX_SHIFT = 32 - LOW_INDEX_BITS;

function keyOf(...fields: Expr[]): Key {
  const [fibre, index, source, slot] = fields.map((field) => field.to('u32'));
  return [
    fibre.shl(FIBRE_SHIFT).or(index.shr(LOW_INDEX_BITS)),
    index.shl(INDEX_SHIFT).or(source.shl(SLOT_BITS)).or(slot),
  ];
}
const fibreIn = ([high]: Key): Expr => high.shr(FIBRE_SHIFT).to('i32');
const sourceIn = ([, low]: Key): Expr =>
  low
    .shr(SLOT_BITS)
    .and(MOST_INPUTS - 1)
    .to('i32');
const slotIn = ([, low]: Key): Expr => low.and(2 ** SLOT_BITS - 1).to('i32');
const isAbove = (a: Key, b: Key): Expr => a[0].gt(b[0]).or(a[0].eq(b[0]).and(a[1].gt(b[1])));
const differ = (a: Key, b: Key): Expr => a[0].ne(b[0]).or(a[1].xor(b[1]).shr(INDEX_SHIFT).ne(0));

const tileKernel = memo((mapped: boolean, capabilities: Capabilities) => {
  const params = { level: stacked(mapped), cuts: cutsParam, rounds: int, order: output('i32'), starts: output('i32') };
  return groupKernel('mergeTiles', GROUP, params, ({ level, cuts, rounds, order, starts }, group) => {
    const [{ thread }, perThread] = [group, perThreadOn(capabilities)];
    const [from, to] = [cuts(group.index), cuts(group.index.add(1))];
    const count = to.rank.sub(from.rank);
    const keys = group.shared('u32', 2 * perThread * GROUP);
    const keyAt = (slot: Expr): Key => unpack(keys.vectorAt(slot.mul(2), 2, { aligned: true }));
    /** Each input's first slot, and what takes its slots to its entries. */
    const [runs, shifts] = [group.shared('i32', GROUP + 1), group.shared('i32', GROUP)];

    const listed = thread.min(level.inputs.sub(1));
    const length = thread.eq(listed).select(to.entry(listed).sub(from.entry(listed)), 0);
    const { before } = groupSum(group, capabilities, length);
    runs.store(thread, before);
    shifts.store(thread, from.entry(listed).sub(before));
    when(thread.eq(0), () => runs.store(GROUP, count));
    group.barrier();

    const held = sequence(perThread).map((k) => {
      const first = thread.add(k * GROUP);
      return { first, slot: variable(first), key: [0, 1].map(() => variable(constant('u32', 0))) };
    });
    const forHeld = (visit: (entry: (typeof held)[number]) => void): void =>
      held.forEach((entry) => when(entry.first.lt(count), () => visit(entry)));
    const publish = (): void => {
      forHeld(({ slot, key }) => keys.store(slot.mul(2), pack<Expr>(key), { aligned: true }));
      group.barrier();
    };

    forHeld(({ first, key }) => {
      const source = bisect(1, level.inputs, (run) => runs.at(run).gt(first)).sub(1);
      const entry = first.add(shifts.at(source));
      const index = level.idx.at(entry);
      const parent = bisect(from.parent(source), to.parent(source), (at) => level.ptr.at(at.add(1)).gt(entry));
      const fibre = level.fibreAt(source, parent).sub(from.fibre);
      keyOf(fibre, index, source, first).forEach((word, k) => key[k].set(word));
    });
    publish();
    forRange(0, rounds, (round) => {
      forHeld(({ slot, key }) => {
        const other = sourceIn(key).shr(round).xor(1);
        const [begin, end] = [other, other.add(1)].map((run) => runs.at(run.shl(round)));
        const place = bisect(begin, end, (at) => isAbove(keyAt(at), key));
        // The other run's lesser keys come before this one, or its greater ones after it.
        slot.set(slot.add(place).sub(other.and(1).eq(1).select(begin, end)));
      });
      group.barrier();
      publish();
    });

    forHeld(({ first }) => {
      const key = keyAt(first);
      const isHead = first.eq(0).or(differ(key, keyAt(first.sub(1).max(0))));
      const entry = slotIn(key).add(shifts.at(sourceIn(key)));
      order.store(from.rank.add(first), entry.or(isHead.to('i32').shl(31)));
    });
    const locate = (fibre: Expr): void => {
      const slot = bisect(0, count, (at) => fibreIn(keyAt(at)).ge(fibre.sub(from.fibre)));
      starts.store(fibre, from.rank.add(slot));
    };
    forRange(from.fibre.add(group.index.min(1)).add(thread), to.fibre.add(1), locate, GROUP);
  });
});

/** Fills in an `Interleaving`'s `starts`, and its `order` with the sign bit set at each head. */
export function mergeTilesOnGpu(job: Job, stack: StackedLevel, order: Indices, starts: Indices): void {
  const cuts = cutIntoTiles(job, stack, GROUP * perThreadOn(job.capabilities));
  const { fibreOf, inputs } = stack;
  const args = { level: stack, cuts, rounds: bitsIn(inputs - 1), order, starts };
  job.run(tileKernel(fibreOf !== undefined, job.capabilities), cuts.tiles, args);
  job.free(cuts.table);
}
