/** y = A·x straight from compressed columns, on one core. It suits so few entries that clearing y is most of the work. */
import { cast, forRange, input, int, kernel, type Memory, memo, output, type Value } from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import type { ProductKind, Vectors } from './product.js';

/** Each entry is likely to miss the cache, and so counts for this many elements. */
const WORK_AN_ENTRY = 8;

const addColumnsKernel = memo((product: ProductKind) => {
  const params = { ptr: input('i32'), idx: input('i32'), values: input(product.matrix), columns: int };
  const vectors = { x: input(product.x), y: output(product.y) };
  return kernel('addColumns', { ...params, ...vectors }, ({ ptr, idx, values, columns, x, y }) =>
    forRange(0, columns, (column) => {
      const element = cast(x.at(column), product.y);
      forRange(ptr.at(column), ptr.at(column.add(1)), (at) => {
        const term = product.ring.mul(cast(values.at(at), product.y), element);
        (y as Memory<Value>).update(idx.at(at), (sum) => product.ring.add(sum, term));
      });
    }),
  );
});

/** `transpose` has A's columns as its rows. The sums are made in y, so it must be of a type that does not drift. */
export function columnSpmv(job: Job, product: ProductKind, transpose: Csr, { x, y }: Pick<Vectors, 'x' | 'y'>): void {
  const { ptr, idx, values, rows: columns, nnz } = transpose;
  job.clear(y);
  job.run(addColumnsKernel(product), 1, { ptr, idx, values, columns, x, y }, columns + WORK_AN_ENTRY * nnz);
}
