import { type Dense, makeDense, type Sparse } from '../../arrays/array.js';
import { cooOf, entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { leastStronglyConnected } from '../../kernels/graph/strong-components.js';
import { labelsOf, leastConnected } from '../../kernels/graph/components.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { checkGraph } from './adjacency.js';

/** A depth-first search is sequential, and looks at the pattern alone. So, like an ordering, it runs on the host. */
function* searchOnHost(job: Job, A: Sparse): Steps<Indices> {
  const { ptr, idx } = (yield* entriesIn(job, A, CSR)).csr;
  return job.fromHost(yield* leastStronglyConnected(job.host, yield* job.toHost(ptr), yield* job.toHost(idx)));
}

/** Labels from 0, in order of each component's first vertex. */
export function connectedComponents(operation: string, A: Sparse, strong: boolean): Dense {
  const count = checkGraph(operation, A);
  return makeDense(operation, { device: A.device, dtype: 'i32', shape: [count] }, function* (job) {
    const least = yield* strong ? searchOnHost(job, A) : leastConnected(job, count, cooOf(job, A).coords);
    return yield* labelsOf(job, least);
  });
}
