/** One item an element of C: for products too small to tile, however many the batch has, and for other semirings. */
import { cast, kernel, memo, type Value, variable } from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import { forTermsIn, PLUS_TIMES, type Semiring, zeroOf } from '../semiring.js';
import { countTiles, type GemmForm, formOf, multiplyAdds, type GemmProblem } from './problem.js';
import { products } from './product.js';

const smallProduct = memo((form: GemmForm, ring: Semiring) =>
  kernel('smallProduct', { problem: products(form) }, ({ problem }, item) => {
    const { product, top, left } = problem.tile(item, 1, 1);
    const type = form.factorType;
    const sum = variable<Value>(zeroOf(ring, type));
    // An ordinary product comes here only if it is short.
    forTermsIn(ring, ring === PLUS_TIMES ? [] : [sum], 0, product.depth, (p) => {
      const [x, y] = [product.a.at(top, p), product.b.at(left, p)].map((value) => cast(value, type));
      sum.set(ring.add(sum, ring.mul(x, y)));
    });
    product.store(top, left, sum);
  }),
);

export function multiplySmall(job: Job, problem: GemmProblem, ring: Semiring): void {
  const elements = countTiles(problem, 1, 1);
  job.run(smallProduct(formOf(problem), ring), elements, { problem }, elements + multiplyAdds(problem));
}
