/** The determinant of a factored matrix: the product of its pivots, less the scaling, signed by the exchanges. */
import type { Complex } from '../../core/scalar.js';
import type { Job, Steps } from '../../runtime/job.js';
import { complex, magnitude, over, times } from '../dense/vector.js';
import type { Equilibrated } from './equilibrate.js';
import type { Factors } from './factors.js';

/** The exchanges that would sort `order`, which they do. */
function exchangesToSort(order: Int32Array): number {
  let count = 0;
  for (let i = 0; i < order.length; i++) {
    for (let j = order[i]; j !== i; j = order[i], count++) [order[i], order[j]] = [order[j], j];
  }
  return count;
}

/** det A = sign·exp(log), with |sign| = 1. */
export function* determinant(
  job: Job,
  factors: Factors,
  { rowScale, columnScale }: Equilibrated,
): Steps<{ log: number; sign: Complex }> {
  let exchanges = exchangesToSort(yield* job.read(factors.rowOrder));
  exchanges += exchangesToSort(yield* job.read(factors.columnOrder));
  if (factors.exchanges) exchanges += (yield* job.read(factors.exchanges)).filter((other, row) => other !== row).length;

  const pivots = yield* job.read(factors.pivots);
  let sign = complex(exchanges % 2 === 0 ? 1 : -1);
  let [log, doublings] = [0, 0];
  for (let k = 0; k < rowScale.length; k++) {
    const pivot = factors.pivots.type === 'f64' ? complex(pivots[k]) : complex(pivots[2 * k], pivots[2 * k + 1]);
    log += Math.log(magnitude(pivot));
    doublings += Math.log2(rowScale[k]) + Math.log2(columnScale[k]);
    sign = times(sign, over(pivot, complex(magnitude(pivot))));
  }
  return { log: log - doublings * Math.LN2, sign };
}
