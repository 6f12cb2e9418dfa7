/** One item an element of C: for products too small to tile, however many of them the batch has. */
import { forRange, kernel, memo, variable } from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import { countTiles, type Form, formOf, multiplyAdds, type Problem } from './problem.js';
import { products } from './product.js';

const smallProduct = memo((form: Form) =>
  kernel('smallProduct', { problem: products(form) }, ({ problem }, item) => {
    const { product, top, left } = problem.tile(item, 1, 1);
    const sum = variable(product.zero());
    forRange(0, product.depth, (p) => sum.set(sum.add(product.a.at(top, p).mul(product.b.at(left, p)))));
    product.store(top, left, sum);
  }),
);

export function multiplySmall(job: Job, problem: Problem): void {
  const elements = countTiles(problem, 1, 1);
  job.run(smallProduct(formOf(problem)), elements, { problem }, elements + multiplyAdds(problem));
}
