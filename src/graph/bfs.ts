import type { DenseArray, SparseArray } from '../api/arrays.js';
import * as dense from '../api/dense.js';
import { where } from '../api/elementwise.js';
import { matmul } from '../api/products.js';
import { pushLevel, UNREACHED } from '../kernels/graph/frontier.js';
import { bufferOf } from '../linalg/iterative/workspace.js';
import { checkGraph, checkSources, edgesOf, type GraphOptions, pacerFor, type Sources } from './adjacency.js';
import { type Push, Wave } from './wave.js';

/** The fewest edges from `source`, or from the nearest of several, to each vertex: i32, with −1 where there is no way. */
export async function bfs(A: SparseArray, source: Sources, options?: GraphOptions): Promise<DenseArray> {
  const count = checkGraph('bfs', A);
  const sources = checkSources('bfs', source, count);
  const pause = pacerFor('bfs', options);
  const { device } = A;
  using edges = edgesOf(A);
  using levels = dense.full([count], UNREACHED, { dtype: 'i32', device });
  using wave = new Wave('bfs', edges, levels.put(sources, 0).eq(0), sources.length);

  const push: Push = (job, graph, frontier, { number, work }) =>
    job.run(pushLevel, frontier.items, { frontier, edges: graph, level: number, levels: bufferOf(levels) }, work);
  const pull = (): DenseArray => {
    const reached = matmul(edges.T, levels.eq(wave.rounds), { semiring: 'or-and', mask: levels.eq(UNREACHED) });
    where(reached, wave.rounds + 1, levels, { out: levels });
    return reached;
  };
  while (wave.size > 0) {
    await pause();
    await (wave.isSmall ? wave.push(push) : wave.pulled(device.scope(pull)));
  }
  return levels.to(device);
}
