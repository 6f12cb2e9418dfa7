/** From levels to the coordinates of what they store, and between coordinates and flat indices. */
import { input, int, kernel, memo, output } from '../../compiler/language.js';
import { type Shape, stridesOf } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { gather } from '../primitives/move.js';
import { parentsOf } from '../primitives/search.js';
import { type Level, positionCounts } from './level.js';

/** A division is dear, and the first axis needs no remainder, nor the last a quotient. */
const digitKernel = memo((listed: boolean, isFirst: boolean, isLast: boolean) => {
  const params = { flat: input('i32'), stride: int, size: int, out: output('i32') };
  return kernel('unravel', params, ({ flat, stride, size, out }, at) => {
    const index = listed ? flat.at(at) : at;
    const quotient = isLast ? index : index.div(stride);
    out.store(at, isFirst ? quotient : quotient.rem(size));
  });
});

/** One list an axis: the coordinates of row-major indices into `shape`. A number n stands for the indices 0 to n − 1. */
export function unravel(job: Job, indices: Indices | number, shape: Shape): Indices[] {
  const flat = typeof indices === 'number' ? undefined : indices;
  if (flat && shape.length === 1) return [flat];
  return stridesOf(shape).map((stride, axis) => {
    const out = job.alloc('i32', flat?.length ?? (indices as number));
    job.run(digitKernel(flat !== undefined, axis === 0, axis === shape.length - 1), out.length, {
      flat,
      stride,
      size: shape[axis],
      out,
    });
    return out;
  });
}

const ravelKernel = kernel(
  'ravel',
  { outer: input('i32'), size: int, inner: input('i32'), out: output('i32') },
  ({ outer, size, inner, out }, at) => out.store(at, outer.at(at).mul(size).add(inner.at(at))),
);

/** The row-major indices of `count` coordinates. The caller has checked that `shape` has fewer than 2³¹ positions. */
export function ravel(job: Job, lists: readonly Indices[], shape: Shape, count: number): Indices {
  if (lists.length === 0) return job.zeros('i32', count);
  return lists.reduce((outer, inner, axis) => {
    const out = job.alloc('i32', count);
    job.run(ravelKernel, count, { outer, size: shape[axis], inner, out });
    if (axis > 1) job.free(outer);
    return out;
  });
}

/** One list a level: each entry's coordinate there. Some may be the levels' own `idx`, so they are only for reading. */
export function levelCoordinates(job: Job, levels: readonly Level[]): Indices[] {
  const counts = positionCounts(levels);
  const nnz = counts.at(-1) ?? 1;
  if (nnz === 0) return levels.map(() => job.alloc('i32', 0));
  const lists: Indices[] = [];
  /** Each entry's position in the current level; undefined while that is the entry's own number. */
  let positions: Indices | undefined;
  for (let depth = levels.length - 1; depth >= 0; depth--) {
    const [level, below] = [levels[depth], positions];
    if (level.kind === 'dense') {
      if (depth === 0) [lists[depth]] = unravel(job, below ?? nnz, [level.size]);
      else [positions, lists[depth]] = unravel(job, below ?? nnz, [counts[depth - 1], level.size]);
    } else {
      lists[depth] = below ? gather(job, level.idx, below) : level.idx;
      if (level.kind === 'singleton') continue;
      if (depth > 0) {
        const parents = parentsOf(job, level.ptr, counts[depth]);
        positions = below ? gather(job, parents, below) : parents;
        if (below) job.free(parents);
      }
    }
    if (below !== lists[depth]) job.free(below);
  }
  return lists;
}
