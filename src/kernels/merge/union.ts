/** The union of several trees of compressed levels, a level at a time from the root. */
import { type Expr, forRange, input, int, kernel, memo, output, variable, when } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { gather, iota } from '../primitives/move.js';
import { compact, positionsOf, ranksOf, selected, type Selection, selector } from '../primitives/select.js';
import { type Algorithm, interleave } from './interleave.js';
import { type Compressed, ENTRY_BITS, firstEntries, type Interleaving, type Parents } from './stack.js';

/** Trees end to end. Each has `roots` positions of dense levels, over `depth` compressed levels, at least one. */
export interface Stack {
  readonly inputs: number;
  readonly roots: number;
  readonly depth: number;
  /** Asked for once, when it is needed, and freed soon after if the job allocated it. */
  levelAt(depth: number): Compressed;
}

interface Interleaved extends Omit<Interleaving, 'starts'> {
  /** Input p has the entries from bounds[p] to bounds[p + 1] − 1. */
  readonly bounds: Indices;
}

export interface Union extends Interleaved {
  /** The merged compressed levels. Position r of the last has the entries from the r-th head to the next. */
  readonly levels: Compressed[];
}

/** Positions that a CPU item takes: one word of a selection. */
const WORD = 32;

/** The most coordinates of a dense root for each one that the inputs list. Each costs two pointers of scratch. */
const ROOT_SLACK = 2;

const indexKernel = memo((onGpu: boolean) => {
  const params = { heads: selected, order: input('i32'), stacked: input('i32'), idx: output('i32') };
  return kernel('mergeIndices', params, ({ heads, order, stacked, idx }, item) => {
    const keep = (at: Expr, rank: Expr): void => idx.store(rank, stacked.at(order.at(at).and(ENTRY_BITS)));
    if (onGpu) when(heads.has(item), () => keep(item, heads.rank(item)));
    else heads.forEachIn(item, keep);
  });
});

/** The index of each distinct key. */
function distinctOf(job: Job, order: Indices, heads: Selection, stacked: Indices): Indices {
  const [idx, items] = [job.alloc('i32', heads.count), job.onGpu ? order.length : heads.masks.length];
  job.run(indexKernel(job.onGpu), items, { heads, order, stacked, idx }, order.length);
  return idx;
}

const placeKernel = kernel(
  'mergePlaces',
  { heads: selected, order: input('i32'), length: int, run: int, places: output('i32') },
  ({ heads, order, length, run, places }, item) => {
    const begin = item.mul(run);
    const place = variable(heads.rank(begin).sub(1));
    forRange(begin, begin.add(run).min(length), (at) => {
      place.set(place.add(heads.has(at).to('i32')));
      places.store(order.at(at).and(ENTRY_BITS), place);
    });
  },
);

/** Each entry's position in the merged level. */
function placesOf(job: Job, order: Indices, heads: Selection): Indices {
  const [{ length }, run] = [order, job.onGpu ? 1 : WORD];
  const places = job.alloc('i32', length);
  job.run(placeKernel, Math.ceil(length / run), { heads, order, length, run, places }, length);
  return places;
}

const selectOccupied = selector('selectOccupied', { ptr: input('i32'), fibres: int }, ({ ptr, fibres }, at) =>
  at.eq(fibres).or(ptr.at(at).lt(ptr.at(at.add(1).min(fibres)))),
);

/** A level that has a fibre for every coordinate of the root, as a compressed root over those that have entries. */
function* withoutEmptyFibres(job: Job, level: Compressed): Steps<Compressed[]> {
  const fibres = level.ptr.length - 1;
  const kept = yield* selectOccupied(job, fibres + 1, { ptr: level.ptr, fibres });
  const idx = positionsOf(job, kept).first(kept.count - 1);
  return [
    { kind: 'compressed', size: fibres, ptr: iota(job, 2, 0, idx.length), idx },
    { ...level, ptr: compact(job, kept, level.ptr) },
  ];
}

/** Adds the merged level of this depth, and the root above it if that was passed over. */
function* append(job: Job, levels: Compressed[], level: Compressed, depth: number): Steps<void> {
  levels.push(...(levels.length < depth ? yield* withoutEmptyFibres(job, level) : [level]));
}

function* mergeLevel(
  job: Job,
  parents: Parents,
  { kind, size, ptr, idx }: Compressed,
  algorithm: Algorithm,
): Steps<Interleaved & { level: Compressed }> {
  const stack = { ...parents, size, ptr, idx };
  const { order, heads, starts } = yield* interleave(job, stack, algorithm);
  const bounds = firstEntries(job, stack);
  job.free(ptr, parents.fibreOf);
  const level = { kind, size, ptr: ranksOf(job, heads, starts), idx: distinctOf(job, order, heads, idx) };
  job.free(idx, starts);
  return { level, order, heads, bounds };
}

/**
 * Merges every level, and leaves the last to `mergeLast`. With `denseRoot`, a compressed root that is nearly full is not
 * merged at all: its coordinates number the next level's fibres, and the empty ones are dropped afterwards.
 */
export function* uniteLevels<Last extends { level: Compressed }>(
  job: Job,
  stack: Stack,
  algorithm: Algorithm,
  denseRoot: boolean,
  mergeLast: (parents: Parents) => Steps<Last>,
): Steps<{ levels: Compressed[]; last: Last }> {
  const { inputs, roots } = stack;
  const levels: Compressed[] = [];
  let parents: Parents = { inputs, fibres: roots, fibreOf: undefined, bounds: undefined };
  for (let depth = 0; depth < stack.depth - 1; depth++) {
    const stacked = stack.levelAt(depth);
    if (denseRoot && depth === 0 && roots === 1 && stacked.size <= ROOT_SLACK * stacked.idx.length) {
      parents = { inputs, fibres: stacked.size, fibreOf: stacked.idx, bounds: stacked.ptr };
      continue;
    }
    const { level, order, heads, bounds } = yield* mergeLevel(job, parents, stacked, algorithm);
    yield* append(job, levels, level, depth);
    parents = { inputs, fibres: heads.count, fibreOf: placesOf(job, order, heads), bounds };
    job.free(order, heads.masks, heads.before);
  }
  const last = yield* mergeLast(parents);
  yield* append(job, levels, last.level, stack.depth - 1);
  return { levels, last };
}

export function* unite(job: Job, stack: Stack, algorithm: Algorithm, denseRoot: boolean): Steps<Union> {
  const { levels, last } = yield* uniteLevels(job, stack, algorithm, denseRoot, (parents) =>
    mergeLevel(job, parents, stack.levelAt(stack.depth - 1), algorithm),
  );
  return { ...last, levels };
}

const unmarkKernel = kernel('unmark', { order: output('i32') }, ({ order }, at) =>
  order.update(at, (entry) => entry.and(ENTRY_BITS)),
);

/** The inputs' values in merged order, so that those of one position are together. */
export function inOrderOf(job: Job, { order }: Union, values: DeviceBuffer<DType>): DeviceBuffer<DType> {
  job.run(unmarkKernel, order.length, { order });
  return gather(job, values, order);
}
