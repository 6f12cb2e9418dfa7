/** Taking listed coordinates of one axis, in any order and with repeats. */
import { bisect, choose, input, int, kernel, memo, output } from '../../compiler/language.js';
import type { DType, ElementType } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Coo } from '../levels/canonical.js';
import type { Level } from '../levels/level.js';
import { carried, carrierOf, gather, iota } from '../primitives/move.js';
import { scanToTotal } from '../primitives/scan.js';
import { parentsOf, pointersOf } from '../primitives/search.js';
import { selector } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';
import { compactEntries } from './ranges.js';

const takeKernel = memo((type: ElementType) => {
  const params = { source: input(type), places: input('i32'), count: int, size: int, inner: int, out: output(type) };
  return kernel('take', params, ({ source, places, count, size, inner, out }, at) => {
    const line = at.div(inner);
    const outer = line.div(count);
    const from = outer.mul(size).add(places.at(line.sub(outer.mul(count))));
    out.store(at, source.at(from.sub(line).mul(inner).add(at)));
  });
});

/** out[o, k, i] = source[o, places[k], i], where the source is row-major and of shape [outer, size, inner]. */
export function takeElements(
  job: Job,
  source: DeviceBuffer<DType>,
  [outer, size, inner]: readonly number[],
  places: Indices,
): DeviceBuffer<DType> {
  if (outer * inner === 1) return gather(job, source, places);
  const count = places.length;
  const out = job.alloc(source.type, count === 0 ? 0 : outer * count * inner);
  job.run(takeKernel(carrierOf(out.type)), out.length, {
    source: carried(source),
    places,
    count,
    size,
    inner,
    out: carried(out),
  });
  return out;
}

const expandKernel = kernel(
  'expandRanges',
  { owners: input('i32'), begins: input('i32'), ptr: input('i32'), out: output('i32') },
  ({ owners, begins, ptr, out }, at) => {
    const owner = owners.at(at);
    out.store(at, begins.at(owner).add(at.sub(ptr.at(owner))));
  },
);

/** The members of ranges, end to end, and the range that each is from. `ptr` holds their lengths, and is scanned. */
function* expandRanges(job: Job, begins: Indices, ptr: Indices): Steps<{ owners: Indices; members: Indices }> {
  const owners = parentsOf(job, ptr, yield* scanToTotal(job, ptr));
  const out = job.alloc('i32', owners.length);
  job.run(expandKernel, out.length, { owners, begins, ptr, out });
  return { owners, members: out };
}

const rangeParams = { list: input('i32'), places: input('i32'), begins: output('i32'), lengths: output('i32') };

const fibresKernel = kernel('fibreRanges', rangeParams, ({ list: ptr, places, begins, lengths }, at) => {
  const parent = places.at(at);
  begins.store(at, ptr.at(parent));
  lengths.store(at, ptr.at(parent.add(1)).sub(ptr.at(parent)));
});

const matchesKernel = kernel(
  'matchRanges',
  { ...rangeParams, count: int },
  ({ list, places, count, begins, lengths }, at) => {
    const wanted = places.at(at);
    const begin = bisect(0, count, (k) => list.at(k).ge(wanted));
    const isListed = choose(begin.lt(count), () => list.at(begin), -1).eq(wanted);
    begins.store(at, begin);
    lengths.store(
      at,
      choose(isListed, () => bisect(begin, count, (k) => list.at(k).gt(wanted)).sub(begin), 0),
    );
  },
);

const childrenKernel = kernel(
  'denseChildren',
  { parents: input('i32'), size: int, out: output('i32') },
  ({ parents, size, out }, at) => out.store(at, parents.at(at.div(size)).mul(size).add(at.rem(size))),
);

/** Where the listed fibres begin, and their lengths, with room for a scan. */
export function rangesOf(job: Job, ptr: Indices, places: Indices): [begins: Indices, lengths: Indices] {
  const [begins, lengths] = [job.alloc('i32', places.length), job.alloc('i32', places.length + 1)];
  job.run(fibresKernel, places.length, { list: ptr, places, begins, lengths });
  return [begins, lengths];
}

/** The trees under `roots` of a dense first level, and where each of their entries was. It costs only what it takes. */
export function* takeSubtrees(
  job: Job,
  levels: readonly Level[],
  roots: Indices,
): Steps<{ levels: Level[]; sources: Indices }> {
  const taken: Level[] = [{ kind: 'dense', size: roots.length }];
  let sources = roots;
  for (const level of levels.slice(1)) {
    const places = sources;
    if (level.kind === 'singleton') taken.push({ ...level, idx: gather(job, level.idx, sources) });
    else if (level.kind === 'dense') {
      sources = job.alloc('i32', checkEntries(job.operation, places.length * level.size));
      job.run(childrenKernel, sources.length, { parents: places, size: level.size, out: sources });
      taken.push(level);
    } else {
      const [begins, ptr] = rangesOf(job, level.ptr, places);
      const { owners, members } = yield* expandRanges(job, begins, ptr);
      job.free(owners, begins);
      sources = members;
      taken.push({ ...level, ptr, idx: gather(job, level.idx, sources) });
    }
  }
  return { levels: taken, sources };
}

const wantedSelector = selector('selectTaken', { list: input('i32'), table: input('i32') }, ({ list, table }, at) =>
  table.at(list.at(at).add(1)).gt(table.at(list.at(at))),
);

/** Sifting first costs a bit an entry, not two words, and one more wait. It pays for so many, if at most this share is taken. */
const SIFTED = { entries: 2 ** 20, share: 1 / 2 };

/** Each entry once for every k where places[k] is its coordinate on `axis`, with k as that coordinate. */
export function* takeMatches(job: Job, all: Coo, axis: number, size: number, places: Indices): Steps<Coo> {
  const { keys, payload } = sort(job, [{ words: places, size }], [iota(job, places.length)]);
  // A table of the whole axis saves each entry a bisection, unless it would be longer than the entries.
  const table = size <= all.values.length ? pointersOf(job, keys[0], size) : undefined;
  const { coords, values } =
    table && all.values.length >= SIFTED.entries && places.length <= SIFTED.share * size
      ? compactEntries(job, yield* wantedSelector(job, all.values.length, { list: all.coords[axis], table }), all)
      : all;
  const [begins, lengths] = [job.alloc('i32', values.length), job.alloc('i32', values.length + 1)];
  const ranges = { places: coords[axis], begins, lengths };
  if (table) job.run(fibresKernel, values.length, { ...ranges, list: table });
  else job.run(matchesKernel, values.length, { ...ranges, list: keys[0], count: places.length });
  const { owners, members } = yield* expandRanges(job, begins, lengths);
  job.free(begins, lengths);
  return {
    coords: coords.map((list, k) => (k === axis ? gather(job, payload[0], members) : gather(job, list, owners))),
    values: gather(job, values, owners),
  };
}
