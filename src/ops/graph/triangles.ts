/** The number of triangles is the sum of L·L on L's pattern, where L has each edge once. */
import { type Dense, type Sparse, type Tensor, transposed } from '../../arrays/array.js';
import { isAffordable } from '../../arrays/convert.js';
import type { Task } from '../../runtime/task.js';
import { applyNamed, astype } from '../elementwise/map.js';
import { matmul } from '../products/matmul.js';
import { scale } from '../reduce/norms.js';
import { reduce } from '../reduce/reduce.js';
import { extreme, sum } from '../reduce/statistics.js';
import { prune } from '../structure/convert.js';
import { slice, triangle } from '../structure/slice.js';
import { checkGraph, edgesOf, numberIn } from './adjacency.js';

/** Triangles are counted in blocks of rows with about this many entries, and at most so many. It can be cancelled between two. */
const BLOCK_ENTRIES = { cpu: 2 ** 18, gpu: 2 ** 24 };
const MOST_BLOCKS = 64;

/** Cutting a block out costs more than counting in it if all rows are shorter than this, so blocks grow in proportion. */
const SHORT_ROW = 128;

/**
 * A 1 at each edge, in one direction, with no cycles and no row of over √(2·edges), which bounds the work of a product.
 * The lower triangle will do, unless there are hubs. Then each edge points to its end of higher degree (Schank and
 * Wagner, 2005).
 */
async function acyclic(task: Task, A: Sparse): Promise<{ L: Sparse; nnz: number; longest?: number }> {
  const { operation } = task;
  const lower = task.run(() => {
    const edges = edgesOf(operation, A);
    return astype(operation, triangle('tril', applyNamed('or', [edges, transposed(edges)]), -1) as Sparse, 'i32');
  });
  const nnz = await task.fetch(A.device, () => lower.data.value.pattern.nnz);
  if (nnz === 0 || !isAffordable(A.shape[0], nnz)) return { L: lower, nnz };
  const lengths = (axis: number): Tensor => reduce(operation, lower, sum, { axis });
  const longest = await numberIn(task, () => reduce(operation, lengths(1), extreme('max')));
  if (longest <= Math.sqrt(2 * nnz)) return { L: lower, nnz, longest };
  const L = task.run(() => {
    const degrees = applyNamed('add', [lengths(0), lengths(1)]) as Dense;
    const ends = [scale(operation, lower, [degrees, undefined]), scale(operation, lower, [undefined, degrees])];
    const descending = astype(operation, applyNamed('gt', ends), 'i32');
    return prune(applyNamed('add', [applyNamed('sub', [lower, descending]), transposed(descending)]) as Sparse);
  });
  task.free(lower);
  return { L, nnz };
}

export async function countTriangles(task: Task, A: Sparse): Promise<number> {
  const { operation } = task;
  const { device } = A;
  const count = checkGraph(operation, A);
  const { L, nnz, longest = SHORT_ROW } = await acyclic(task, A);
  const entries = BLOCK_ENTRIES[device.capabilities.schedule] * Math.max(SHORT_ROW / longest, 1);
  const rows = Math.ceil(count / Math.min(Math.ceil(nnz / entries), MOST_BLOCKS));
  let triangles = 0;
  for (let first = 0; first < count; first += rows) {
    await task.pause();
    const sums = task.run(() => {
      const block = rows < count ? slice(L, [[first, Math.min(first + rows, count)], null]) : L;
      // With no f64 a sum is in i32, which holds a row's triangles, since each has an edge of its own, but not a block's.
      const paths = matmul(block, L, { mask: block }, operation);
      return device.capabilities.f64 ? reduce(operation, paths, sum) : reduce(operation, paths, sum, { axis: 1 }, true);
    });
    const parts = await task.fetch(device, (job) =>
      job.read(sums.kind === 'dense' ? sums.data.value : sums.data.value.values),
    );
    task.free(sums);
    for (const part of parts) triangles += part;
  }
  return triangles;
}
