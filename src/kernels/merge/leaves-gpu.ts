/**
 * The last level of a merge of a few inputs, with its values, on a GPU whose kernels take many buffers. It reads the
 * inputs where they lie, a tile to a workgroup, in two passes. The first merges the keys, to count the result's entries,
 * and notes their order in 16 bits each. The second brings in the indices and values, and writes them out in that order.
 */
import {
  awaitCopies,
  bisect,
  commitCopies,
  type Memory,
  startCopy,
  SUBGROUP,
  cast,
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  memo,
  output,
  type Value,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import { bytesOf, computeOf, isComplex, type DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { chained, chainOf, type ChainView, LINKS } from '../primitives/chain.js';
import { groupScan, groupSum, subgroupScan } from '../primitives/collective.js';
import type { Fold } from '../primitives/runs.js';
import { scanToTotal } from '../primitives/scan.js';
import { bitsIn, type Cut, cutIntoTiles, cutsParam } from './cuts.js';
import { either, isAbove, type Key, Keys, PADDING } from './keys-gpu.js';
import { type Compressed, type Parents, stacked, stackPointers } from './stack.js';
import { type Absences, type Combination, combine } from './values.js';

const GROUP = 256;
/** Workgroups that should fit on a multiprocessor, in each pass. */
const RESIDENTS = { ordering: 4, writing: 3 };

/** A word of the order is an entry's slot, with this bit set if its key is not that of the entry before. */
const HEAD = 2 ** 15;

/** The second pass holds an entry's index and value, its word of the order, and one for a head. */
const TILE = { bytes: 62 * 1024, besideValue: 8, mostAThread: 15 };

/** Keys of one word are worth so much of the tiles' room, for each entry; and one fibre may take this part of a tile. */
const NARROW_KEYS = { slack: 0.5, heaviestFibre: 1 / 8 };

/** More inputs would be copied, and the copies of their indices and values held at once. */
export const canMergeLeaves = ({ onGpu, capabilities }: Job, inputs: number): boolean =>
  onGpu &&
  inputs <= LINKS &&
  capabilities.subgroups &&
  capabilities.buffers > 3 * LINKS &&
  capabilities.groupBytes >= TILE.bytes;

/** Entries a thread: odd, to keep neighbours in different banks. */
function perThreadFor(type: DType): number {
  const fitting = Math.floor(TILE.bytes / GROUP / (TILE.besideValue + bytesOf(type)));
  return Math.min((fitting - 1) | 1, TILE.mostAThread);
}

/**
 * Where a tile's entries lie in its workgroup's memory. Each input has a run of slots, padded so that no thread's slots
 * lie in two runs. Lane k of each subgroup holds input k's figures, so all its threads must ask for them together.
 */
class Runs {
  private readonly own: Record<'entry' | 'length' | 'first', Expr>;

  constructor(
    private readonly group: Workgroup,
    [from, to]: readonly Cut[],
    inputs: Expr,
    private readonly perThread: number,
  ) {
    const source = group.thread.and(LINKS - 1);
    const listed = source.min(inputs.sub(1));
    const entry = from.entry(listed);
    const length = source.eq(listed).select(to.entry(listed).sub(entry), 0);
    const padded = length.ceilDiv(perThread).mul(perThread);
    const [end] = subgroupScan<[Expr]>(group, [padded], ([a], [b]) => [a.add(b)], LINKS);
    this.own = { entry, length, first: end.sub(padded) };
  }

  /** An input's first entry in the tile, how many it has there, or its first slot. */
  of(source: Expr | number, figure: keyof Runs['own']): Expr {
    return this.group.shuffle('index', this.own[figure], source);
  }

  /** The input whose run has a slot. The last one has all that are left over. */
  sourceOf(slot: Expr): Expr {
    let source = constant('i32', 0);
    for (let step = LINKS / 2; step >= 1; step /= 2)
      source = this.of(source.add(step), 'first').le(slot).select(source.add(step), source);
    return source;
  }

  /** The first slots of the two runs of `width` inputs that are merged next, of which one has `source`; and their end. */
  pairAround(source: Expr, width: number): Expr[] {
    const left = source.and(-2 * width);
    const [begin, middle, end] = [0, 1, 2].map((k) => this.of(left.add(k * width).min(LINKS - 1), 'first'));
    return [begin, middle, left.lt(LINKS - 2 * width).select(end, this.perThread * GROUP)];
  }

  /** Starts to copy the first so many inputs' parts of a list to their slots. They are there after `finishCopies`. */
  copy(on: Capabilities, sources: number, list: ChainView, target: Memory<Value>): void {
    const runs = sequence(sources).map((k) => (['entry', 'length', 'first'] as const).map((one) => this.of(k, one)));
    const copyInBackground = (at: Expr): void =>
      runs.forEach(([entry, length, first], k) => {
        const isInside = at.lt(length);
        when(isInside, () => startCopy(...list.placeIn(k, entry.add(at)), target, first.add(at), 1, isInside));
      });
    const loadThenStore = (at: Expr): void => {
      const loaded = runs.map(([entry, length], k) => {
        const [source, index] = list.placeIn(k, entry.add(at));
        return choose(at.lt(length), () => source.at(index), constant(computeOf(list.type), 0));
      });
      runs.forEach(([, length, first], k) => when(at.lt(length), () => target.store(first.add(at), loaded[k])));
    };
    const inBackground = on.tensorCores && bytesOf(list.type) >= 4 && !isComplex(list.type);
    const longest = runs.map(([, length]) => length).reduce((a, b) => a.max(b));
    forRange(this.group.thread, longest, inBackground ? copyInBackground : loadThenStore, GROUP);
  }
}

function finishCopies(group: Workgroup, { tensorCores }: Capabilities): void {
  if (tensorCores) {
    commitCopies();
    awaitCopies(0);
  }
  group.barrier();
}

/** Visits this thread's share of the fibres that begin in a tile. */
function forFibres({ thread, index }: Workgroup, [from, to]: readonly Cut[], visit: (fibre: Expr) => void): void {
  forRange(from.fibre.add(index.min(1)).add(thread), to.fibre.add(1), visit, GROUP);
}

/** A key is the fibre within the tile and the index, or if `narrow` the one word fibre·size + index. */
const orderKernel = memo((mapped: boolean, rounds: number, perThread: number, narrow: boolean, on: Capabilities) => {
  const results = { order: output('u16'), starts: output('i32'), distinct: output('i32') };
  const params = { level: stacked(mapped, LINKS), size: int, cuts: cutsParam, ...results };
  return groupKernel('orderLeaves', { size: GROUP, residents: RESIDENTS.ordering }, params, (args, group) => {
    const { level, size, cuts, order, starts, distinct } = args;
    const [{ thread }, items, capacity] = [group, sequence(perThread), perThread * GROUP];
    const [from, to] = [cuts(group.index), cuts(group.index.add(1))];
    const [count, runs] = [to.rank.sub(from.rank), new Runs(group, [from, to], level.inputs, perThread)];
    const keyOf = (fibre: Expr, index: Expr): Key =>
      narrow ? [fibre.to('u32').mul(size.to('u32')).add(index.to('u32'))] : [fibre.to('u32'), index.to('u32')];
    const zero = constant('i32', 0);
    const padding = keyOf(zero, zero).map(() => constant('u32', PADDING));
    const keys = new Keys(group, padding.length, capacity);
    /** Beside each key: its index, and later the slot that it came from. */
    const tags = group.shared('i32', capacity);
    const first = thread.mul(perThread);
    const own = items.map((k) => first.add(k));

    runs.copy(on, 2 ** rounds, level.idx, tags);
    // Until they are made, keys are 0, or at the first entry of a fibre, that fibre.
    const markOf = (fibre: Expr): Key => padding.map(() => fibre.to('u32'));
    for (const slot of own) keys.store(slot, markOf(zero));
    when(thread.eq(0), () => keys.store(zero.add(capacity), padding));
    group.barrier();
    const team = GROUP >> rounds;
    const marked = thread.div(team).min(level.inputs.sub(1));
    const [begin, length, place] = (['entry', 'length', 'first'] as const).map((figure) => runs.of(marked, figure));
    const mark = (parent: Expr): void => {
      const [start, end] = [parent, parent.add(1).min(level.firstParent(level.inputs))].map((at) =>
        level.ptr.at(at).sub(begin).max(0),
      );
      when(start.lt(end.min(length)), () =>
        keys.store(place.add(start), markOf(level.fibreAt(marked, parent).sub(from.fibre))),
      );
    };
    when(thread.div(team).eq(marked), () =>
      forRange(from.parent(marked).add(thread.rem(team)), to.parent(marked).add(1), mark, team),
    );
    finishCopies(group, on);

    const source = runs.sourceOf(first);
    const held = runs.of(source, 'length').add(runs.of(source, 'first')).sub(first);
    const marks = own.map((slot) => keys.at(slot)[0].to('i32'));
    // An input's number goes above its fibres, so that one running maximum serves every run.
    const { before } = groupScan<[Expr]>(
      group,
      on,
      [source.mul(HEAD).add(marks.reduce((a, b) => a.max(b)))],
      [zero],
      ([a], [b]) => [a.max(b)],
    );
    let fibre = before[0].sub(source.mul(HEAD)).max(0);
    let merged = own.map((slot, k) => {
      fibre = fibre.max(marks[k]);
      const index = choose(held.gt(k), () => tags.at(slot), 0);
      return { key: either(held.gt(k), keyOf(fibre, index), padding), slot };
    });

    for (const round of sequence(rounds)) {
      merged.forEach(({ key }, k) => keys.store(own[k], key));
      if (round > 0) merged.forEach(({ slot }, k) => tags.store(own[k], slot));
      group.barrier();
      merged = keys.merge(runs.pairAround(source, 2 ** round), first, perThread);
      if (round > 0) merged = merged.map(({ key, slot }) => ({ key, slot: tags.at(slot) }));
      group.barrier();
    }

    merged.forEach(({ key }, k) => keys.store(own[k], key));
    group.barrier();
    const heads = merged.map(({ key }, k) => {
      const isNew =
        k > 0 ? isAbove(key, merged[k - 1].key) : thread.eq(0).or(isAbove(key, keys.at(first.sub(1).max(0))));
      return isNew.and(count.sub(first).gt(k)).to('i32');
    });
    const counted = groupSum(
      group,
      on,
      heads.reduce((a, b) => a.add(b)),
    );
    // Above its word of the order, a tag now has the number of heads before it.
    merged.reduce((rank, { slot }, k) => {
      tags.store(own[k], rank.shl(16).or(heads[k].mul(HEAD)).or(slot));
      return rank.add(heads[k]);
    }, counted.before);
    group.barrier();
    when(thread.eq(0), () => distinct.store(group.index, counted.total));
    for (const k of items) {
      const slot = thread.add(k * GROUP);
      when(slot.lt(count), () => order.store(from.rank.add(thread).add(k * GROUP), tags.at(slot).and(2 * HEAD - 1)));
    }
    forFibres(group, [from, to], (one) => {
      const least = keyOf(one.sub(from.fibre), zero);
      starts.store(one, tags.at(bisect(0, count, (slot) => isAbove(least, keys.at(slot)).not())).shr(16));
    });
  });
});

const leavesKernel = memo(
  (
    type: DType,
    result: DType,
    fold: Fold,
    absences: Absences,
    links: number,
    rounds: number,
    perThread: number,
    on: Capabilities,
  ) => {
    const tiles = { cuts: cutsParam, order: input('u16'), offsets: input('i32') };
    const lists = { indices: chained('i32', LINKS), values: chained(type, links), fills: input(type), inputs: int };
    const params = { ...tiles, ...lists, ptr: output('i32'), idx: output('i32'), out: output(result) };
    return groupKernel('mergeLeaves', { size: GROUP, residents: RESIDENTS.writing }, params, (args, group) => {
      const { cuts, order, offsets, fills, inputs, ptr, idx, out } = args;
      const [{ thread, index: tile }, items, capacity] = [group, sequence(perThread), perThread * GROUP];
      const [from, to, offset] = [cuts(tile), cuts(tile.add(1)), offsets.at(tile)];
      const [count, runs] = [to.rank.sub(from.rank), new Runs(group, [from, to], inputs, perThread)];
      const [indices, values] = [group.shared('i32', capacity), group.shared(type, capacity)];
      /** The tile's part of `order`, with heads after its end; the place there of each head; and where each run ends. */
      const [words, heads, ends] = [capacity, capacity, LINKS].map((length) => group.shared('u16', length));

      runs.copy(on, 2 ** rounds, args.indices, indices);
      runs.copy(on, 2 ** rounds, args.values, values);
      const loaded = items.map((k) =>
        choose(thread.add(k * GROUP).lt(count), () => order.at(from.rank.add(thread).add(k * GROUP)), HEAD),
      );
      forFibres(group, [from, to], (fibre) => ptr.update(fibre, (rank) => offset.add(rank)));
      loaded.forEach((word, k) => words.store(thread.add(k * GROUP), word));
      if (absences === 'inTurn') {
        const end = runs.of(thread.and(LINKS - 1), 'first').add(runs.of(thread.and(LINKS - 1), 'length'));
        when(thread.lt(LINKS), () => ends.store(thread, end));
      }
      finishCopies(group, on);

      const isHead = (place: Expr): Expr => words.at(place).ge(HEAD);
      const own = items.map((k) => thread.mul(perThread).add(k));
      const flags = own.map((place) => isHead(place).and(place.lt(count)));
      const { before, total } = groupSum(
        group,
        on,
        flags.map((flag) => flag.to('i32')).reduce((a, b) => a.add(b)),
      );
      flags.reduce((rank, flag, k) => {
        when(flag, () => heads.store(rank, own[k]));
        return rank.add(flag.to('i32'));
      }, before);
      group.barrier();

      const entryAt = (place: Expr): Expr => words.at(place).and(HEAD - 1);
      const merged = { values, fills, inputs, entryAt, isPast: isHead, endOf: (source: Expr) => ends.at(source) };
      const write = (rank: Expr): void => {
        const head = heads.at(rank);
        idx.store(offset.add(rank), indices.at(entryAt(head)));
        out.store(offset.add(rank), cast(combine(merged, head, fold, absences), result));
      };
      // Each subgroup's stores fill whole lines of memory.
      forRange(thread.sub(offset.and(SUBGROUP - 1)), total, (rank) => when(rank.ge(0), () => write(rank)), GROUP);
    });
  },
);

/** What a fibre must weigh for a tile to span so few that its keys fit in a word; or undefined, if that costs too much. */
function weightForNarrowKeys(entries: number, fibres: number, size: number, capacity: number): number | undefined {
  const weight = Math.ceil(capacity / (Math.floor(PADDING / Math.max(size, 1)) - 1));
  const isLight =
    weight <= NARROW_KEYS.heaviestFibre * capacity && (weight - 1) * fibres <= NARROW_KEYS.slack * entries;
  return isLight && entries + weight * fibres < PADDING - capacity ? weight : undefined;
}

/** Merges each input's last level, and its values. */
export function* mergeLeaves(
  job: Job,
  parents: Parents,
  levels: readonly Compressed[],
  sources: readonly DeviceBuffer<DType>[],
  { fold, absences, fills, working, dtype }: Combination,
): Steps<{ level: Compressed; values: DeviceBuffer<DType> }> {
  const [{ inputs, fibres, fibreOf, bounds }, { size }, { capabilities }] = [parents, levels[0], job];
  const lists = levels.map(({ idx }) => idx);
  const indices = chainOf(job, 'i32', lists);
  const level = { inputs, fibres, fibreOf, bounds, size, ptr: stackPointers(job, levels), idx: indices };
  const [rounds, perThread] = [bitsIn(inputs - 1), perThreadFor(working)];
  const room = perThread * GROUP - inputs * (perThread - 1);
  const weight = weightForNarrowKeys(indices.length, fibres, size, room);
  const cuts = cutIntoTiles(job, level, room, weight);

  const [order, ptr] = [job.alloc('u16', indices.length), job.alloc('i32', fibres + 1)];
  const offsets = job.alloc('i32', cuts.tiles + 1);
  const ordering = orderKernel(fibreOf !== undefined, rounds, perThread, weight !== undefined, capabilities);
  job.run(ordering, cuts.tiles, { level, size, cuts, order, starts: ptr, distinct: offsets });
  job.free(level.ptr, fibreOf);

  const values = chainOf(job, working, sources);
  const count = yield* scanToTotal(job, offsets);
  const [idx, out] = [job.alloc('i32', count), job.alloc(dtype, count)];
  const writing = leavesKernel(working, dtype, fold, absences, values.links.length, rounds, perThread, capabilities);
  job.run(writing, cuts.tiles, { cuts, order, offsets, indices, values, fills, inputs, ptr, idx, out });
  return { level: { kind: 'compressed', size, ptr, idx }, values: out };
}
