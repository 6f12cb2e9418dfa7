import type { Level as LevelOf } from '../../core/level.js';
import type { Indices } from '../../runtime/buffer.js';

export type { LevelKind } from '../../core/level.js';

/** A level whose lists are, by default, on a device. */
export type Level<List = Indices> = LevelOf<List>;

/** How many positions each level has. */
export function positionCounts(levels: readonly Level<{ readonly length: number }>[]): number[] {
  let count = 1;
  return levels.map((level) => (count = level.kind === 'dense' ? count * level.size : level.idx.length));
}

/** The same levels with each list replaced. */
export function mapLists<From, To>(levels: readonly Level<From>[], change: (list: From) => To): Level<To>[] {
  return levels.map((level) => {
    if (level.kind === 'dense') return level;
    const idx = change(level.idx);
    return level.kind === 'singleton' ? { ...level, idx } : { ...level, ptr: change(level.ptr), idx };
  });
}

/** Every `ptr` and `idx`. */
export function listsOf<List>(levels: readonly Level<List>[]): List[] {
  const lists: List[] = [];
  mapLists(levels, (list) => lists.push(list));
  return lists;
}
