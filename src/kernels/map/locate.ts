/** Finding coordinates in a tree of levels, a level a launch, from the root down. */
import { bisect, choose, input, int, kernel, memo, output, when } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Level, LevelKind } from '../levels/level.js';

/** Each query has the positions from `places` to `ends` that match so far: several only within a run of singletons. */
const descendKernel = memo((kind: LevelKind, repeats: boolean) => {
  const params = {
    ptr: input('i32'),
    idx: input('i32'),
    size: int,
    wanted: input('i32'),
    places: output('i32'),
    ends: output('i32'),
  };
  return kernel('locate', params, ({ ptr, idx, size, wanted, places, ends }, query) => {
    const parent = places.at(query);
    // Along an axis of length 1, which is broadcast, every coordinate is 0.
    const coordinate = size.eq(1).select(0, wanted.at(query));
    when(parent.ge(0), () => {
      if (kind === 'dense') return places.store(query, parent.mul(size).add(coordinate));
      const [begin, end] = kind === 'compressed' ? [ptr.at(parent), ptr.at(parent.add(1))] : [parent, ends.at(query)];
      const first = bisect(begin, end, (at) => idx.at(at).ge(coordinate));
      if (!repeats) {
        const place = choose(first.lt(end), () => idx.at(first).eq(coordinate).select(first, -1), -1);
        return places.store(query, place);
      }
      const past = bisect(first, end, (at) => idx.at(at).gt(coordinate));
      places.store(query, first.lt(past).select(first, -1));
      ends.store(query, past);
    });
  });
});

/** The position of each of `count` coordinates, given as one list a level, or −1 where it is not stored. */
export function locate(job: Job, levels: readonly Level[], lists: readonly Indices[], count: number): Indices {
  const [places, ends] = [job.zeros('i32', count), job.alloc('i32', count)];
  levels.forEach((level, depth) => {
    const args = { ptr: undefined, idx: undefined, ...level, wanted: lists[depth], places, ends };
    job.run(descendKernel(level.kind, levels[depth + 1]?.kind === 'singleton'), count, args);
  });
  job.free(ends);
  return places;
}
