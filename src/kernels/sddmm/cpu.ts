/** A sampled product on a CPU: an item takes a run of entries, and sums each one's terms in the lanes of a vector. */
import { foldLanes, forRange, kernel, memo, splat, type Value, variable } from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import { cpuWidth } from '../spmm/widths.js';
import type { ProductKind } from '../spmv/product.js';
import { forTermsIn, zeroOf } from '../semiring.js';
import { type Sampling, samplingOf } from './problem.js';

const ITEM_ENTRIES = 256;
/** Entries between asking for the start of a line and using it: about a memory latency's worth. */
const LOOKAHEAD = 8;

const cpuKernel = memo((product: ProductKind, outerIsLeft: boolean, width: number) =>
  kernel('sddmm', { sampling: samplingOf(product, outerIsLeft, false) }, ({ sampling }, item) => {
    const { outer, inner, count, outerLines, innerLines, depth, addTerm, valueAt, finish } = sampling;
    const { ring, sum: type } = product;
    const [first, whole] = [item.mul(ITEM_ENTRIES), depth.and(-width)];
    forRange(first, first.add(ITEM_ENTRIES).min(count), (entry) => {
      const [a, b] = [outer.at(entry).mul(depth), inner.at(entry).mul(depth)];
      const later = inner.at(entry.add(LOOKAHEAD).min(count.sub(1))).mul(depth);
      const sums = variable(splat<Value>(zeroOf(ring, type), width));
      forTermsIn(
        ring,
        [sums],
        0,
        whole,
        (k) => {
          innerLines.prefetch(later.add(k));
          sums.set(addTerm(sums, outerLines.vectorAt(a.add(k), width), innerLines.vectorAt(b.add(k), width)));
        },
        width,
      );
      const sum = variable(foldLanes(sums.get(), ring.add));
      forRange(whole, depth, (k) => sum.set(addTerm(sum, outerLines.at(a.add(k)), innerLines.at(b.add(k)))));
      finish(entry, valueAt(entry), sum);
    });
  }),
);

export function cpuSddmm(job: Job, product: ProductKind, outerIsLeft: boolean, sampling: Sampling): void {
  const { count, depth } = sampling;
  const width = cpuWidth(product, depth);
  job.run(cpuKernel(product, outerIsLeft, width), Math.ceil(count / ITEM_ENTRIES), { sampling }, count * (depth + 1));
}
