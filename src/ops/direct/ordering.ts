/** Orders of elimination: checking the option that names one, and finding one for its own sake. */
import { type Dense, makeDense, type Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { ArgumentError } from '../../core/errors.js';
import { checkChoice } from '../../core/options.js';
import { show } from '../../core/show.js';
import { type OrderingName, ORDERINGS, orderOf } from '../../kernels/ordering/choice.js';
import { symmetricGraph } from '../../kernels/ordering/graph.js';
import { checkZeroFill } from '../checks.js';
import { checkSquare } from '../dense/checks.js';

/** The name of an ordering, or a list of all `n` columns in the order in which to eliminate them. */
export function checkOrdering(
  operation: string,
  ordering: OrderingName | ArrayLike<unknown>,
  n: number,
): OrderingName | Int32Array {
  if (typeof ordering !== 'object' || ordering === null) return checkChoice(operation, 'ordering', ordering, ORDERINGS);
  const list = Array.from(ordering);
  const seen = new Uint8Array(n);
  const bad = list.findIndex((column) => typeof column !== 'number' || seen[column]++ !== 0);
  if (bad < 0 && list.length === n) return Int32Array.from(list as number[]);
  const fault = bad < 0 ? `has ${list.length} entries` : `has ${show(list[bad])} at position ${bad}`;
  throw new ArgumentError(`${operation}: ordering must list each of the ${n} columns once, but ${fault}.`);
}

/** An order of the pattern of A + Aᵀ. It is found on the host, and lies on A's device. */
export function permutation(ordering: 'amd' | 'rcm', A: Sparse): Dense {
  checkSquare(ordering, A.shape);
  checkZeroFill(ordering, A);
  return makeDense(ordering, { device: A.device, dtype: 'i32', shape: [A.shape[0]] }, function* (job) {
    const { rows, ptr, idx } = (yield* entriesIn(job, A, CSR)).csr;
    const graph = yield* symmetricGraph(job.host, { rows, ptr: yield* job.toHost(ptr), idx: yield* job.toHost(idx) });
    return job.fromHost(yield* orderOf(job.host, graph, ordering));
  });
}
