/** From sorted, distinct coordinates to levels, from the root down. */
import { checkEntries } from '../../core/limits.js';
import type { Shape } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { iota } from '../primitives/move.js';
import { runNumbers, selectHeads } from '../primitives/runs.js';
import { pointersOf } from '../primitives/search.js';
import { compact } from '../primitives/select.js';
import { ravel } from './coordinates.js';
import type { Level, LevelKind } from './level.js';

export interface Built {
  readonly levels: Level[];
  /** Each entry's position, if the last level is dense and so has others too. Otherwise entry k is at position k. */
  readonly places?: Indices;
}

/** `kinds`, `sizes` and `lists` are by level. The result may share `lists`. */
export function* buildLevels(
  job: Job,
  kinds: readonly LevelKind[],
  sizes: Shape,
  lists: readonly Indices[],
  count: number,
): Steps<Built> {
  const levels: Level[] = [];
  /** Each entry's position in the last level built; undefined at the root, which has only one. */
  let parents: Indices | undefined;
  let parentCount = 1;

  while (levels.length < kinds.length) {
    const depth = levels.length;
    if (kinds[depth] === 'dense') {
      const size = sizes[depth];
      checkEntries(job.operation, parentCount * size, 'positions in a dense level');
      parents = parents ? ravel(job, [parents, lists[depth]], [parentCount, size], count) : lists[depth];
      parentCount *= size;
      levels.push({ kind: 'dense', size });
      continue;
    }
    // A compressed level and the singletons under it share their positions: one for each distinct tuple.
    let end = depth + 1;
    while (kinds[end] === 'singleton') end++;
    const tuple = lists.slice(depth, end);
    const heads =
      end < kinds.length ? yield* selectHeads(job, parents ? [parents, ...tuple] : tuple, count) : undefined;
    const distinct = (list: Indices): Indices => (heads ? compact(job, heads, list) : list);
    const positions = heads?.count ?? count;
    const ptr = parents ? pointersOf(job, distinct(parents), parentCount) : iota(job, 2, 0, positions);
    tuple.map(distinct).forEach((idx, k) => {
      const size = sizes[depth + k];
      levels.push(k === 0 ? { kind: 'compressed', size, ptr, idx } : { kind: 'singleton', size, idx });
    });
    if (!heads) return { levels };
    [parents, parentCount] = [runNumbers(job, heads), positions];
  }
  return { levels, places: parents ?? job.zeros('i32', count) };
}
