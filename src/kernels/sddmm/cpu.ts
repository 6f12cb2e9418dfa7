/** A sampled product on a CPU: an item takes a run of entries, and sums each one's terms in the lanes of a vector. */
import {
  constant,
  forRange,
  kernel,
  memo,
  pack,
  splat,
  unpack,
  type Value,
  variable,
} from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import { cpuWidth } from '../spmm/widths.js';
import type { Product } from '../spmv/product.js';
import { type Sampling, samplingOf } from './problem.js';

const ITEM_ENTRIES = 256;
/** Entries between asking for the start of a line and using it: about a memory latency's worth. */
const LOOKAHEAD = 8;

/** Halves a vector until it is one sum. */
function total(vector: Value, add: (a: Value, b: Value) => Value): Value {
  if (vector.lanes === 1) return vector;
  const [lanes, half] = [unpack(vector), vector.lanes / 2];
  return total(add(pack(lanes.slice(0, half)), pack(lanes.slice(half))), add);
}

const cpuKernel = memo((product: Product, outerIsLeft: boolean, width: number) =>
  kernel('sddmm', { sampling: samplingOf(product, outerIsLeft, false) }, ({ sampling }, item) => {
    const { outer, inner, count, outerLines, innerLines, depth, addTerm, valueAt, finish } = sampling;
    const { ring, sum: type } = product;
    const [first, whole] = [item.mul(ITEM_ENTRIES), depth.and(-width)];
    forRange(first, first.add(ITEM_ENTRIES).min(count), (entry) => {
      const [a, b] = [outer.at(entry).mul(depth), inner.at(entry).mul(depth)];
      const later = inner.at(entry.add(LOOKAHEAD).min(count.sub(1))).mul(depth);
      const sums = variable(splat<Value>(constant(type, ring.zero(type)), width));
      forRange(
        0,
        whole,
        (k) => {
          innerLines.prefetch(later.add(k));
          sums.set(addTerm(sums, outerLines.vectorAt(a.add(k), width), innerLines.vectorAt(b.add(k), width)));
        },
        width,
      );
      const sum = variable(total(sums.get(), ring.add));
      forRange(whole, depth, (k) => sum.set(addTerm(sum, outerLines.at(a.add(k)), innerLines.at(b.add(k)))));
      finish(entry, valueAt(entry), sum);
    });
  }),
);

export function cpuSddmm(job: Job, product: Product, outerIsLeft: boolean, sampling: Sampling): void {
  const { count, depth } = sampling;
  const width = cpuWidth(product, depth);
  job.run(cpuKernel(product, outerIsLeft, width), Math.ceil(count / ITEM_ENTRIES), { sampling }, count * (depth + 1));
}
