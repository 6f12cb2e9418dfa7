import { call, type DenseArray, type SparseArray } from '../api/arrays.js';
import * as dense from '../api/dense.js';
import { type CustomSemiring, matmul } from '../api/products.js';
import { type Dense, makeDense } from '../arrays/array.js';
import { MAX_AXIS } from '../core/limits.js';
import { hookTrees } from '../kernels/graph/components.js';
import { gather } from '../kernels/primitives/move.js';
import { ranksOf, selectNonzero } from '../kernels/primitives/select.js';
import type { Indices } from '../runtime/buffer.js';
import type { Job, Steps } from '../runtime/job.js';
import { checkGraph, type GraphOptions, numberIn, pacerFor, undirected } from './adjacency.js';

const OPERATION = 'connectedComponents';

/** The least label among a vertex's neighbours. */
const LEAST_LABEL: CustomSemiring = { add: (a, b) => a.minimum(b), mul: (_, label) => label, zero: MAX_AXIS };

/** An i32 vector like `labels`, made from its buffer and another's. */
function derive(
  labels: DenseArray,
  other: DenseArray,
  body: (job: Job, labels: Indices, other: Indices) => Indices | Steps<Indices>,
): DenseArray {
  return call(OPERATION, (open): Dense => {
    const [first, second] = [open.dense(labels), open.dense(other)];
    return makeDense(OPERATION, first, (job) => body(job, first.data.value as Indices, second.data.value as Indices));
  });
}

function* numberRoots(job: Job, roots: Indices, isRoot: Indices): Steps<Indices> {
  return ranksOf(job, yield* selectNonzero(job, isRoot), roots);
}

/**
 * Each vertex's component, ignoring the direction of edges: i32 labels from 0, in order of each component's first
 * vertex. It is FastSV (Zhang, Azad and Hu, 2020), which takes about log n rounds however long the paths are.
 */
export async function connectedComponents(A: SparseArray, options?: GraphOptions): Promise<DenseArray> {
  const count = checkGraph(OPERATION, A);
  const pause = pacerFor(OPERATION, options);
  const { device } = A;
  using edges = undirected(A);
  using vertices = dense.arange(count, { dtype: 'i32', device });
  using parents = vertices.astype('i32');

  for (let moved = count; moved > 0;) {
    await pause();
    const changes = device.scope(() => {
      const grandparents = derive(parents, parents, gather);
      const least = matmul(edges, grandparents, { semiring: LEAST_LABEL }).minimum(grandparents);
      const next = derive(parents, least, hookTrees);
      const changed = next.ne(parents).countNonzero();
      parents.copyFrom(next);
      return changed;
    });
    moved = await numberIn(changes);
  }
  return device.scope(() => derive(parents, parents.eq(vertices), numberRoots));
}
