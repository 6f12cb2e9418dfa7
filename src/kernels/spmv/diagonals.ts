/** The diagonal layout: every diagonal that has an entry, in full. Row r of diagonal d is slot d·rows + r. */
import { forRange, input, int, kernel, memo, output, variable } from '../../compiler/language.js';
import { checkEntries } from '../../core/limits.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { parentsOf } from '../primitives/search.js';
import { positionsOf, selected, selectNonzero } from '../primitives/select.js';
import { type Product, type Vectors, vectors } from './product.js';
import { fillSlots, type Slots, slotsParam } from './slots.js';

export interface Diagonals {
  readonly rows: number;
  /** Each diagonal's column − row, plus `rows` so that it is never negative. */
  readonly offsets: Indices;
  readonly slots: Slots;
}

const entries = { rowOf: input('i32'), idx: input('i32'), rows: int };

const markKernel = kernel('markDiagonals', { ...entries, used: output('i32') }, ({ rowOf, idx, rows, used }, at) =>
  used.store(idx.at(at).sub(rowOf.at(at)).add(rows), 1),
);

const placeKernel = kernel(
  'placeOnDiagonals',
  { ...entries, used: selected, places: output('i32') },
  ({ rowOf, idx, rows, used, places }, at) => {
    const row = rowOf.at(at);
    places.store(at, used.rank(idx.at(at).sub(row).add(rows)).mul(rows).add(row));
  },
);

export function* toDiagonals(job: Job, { rows, cols, nnz, ptr, idx, values }: Csr): Steps<Diagonals> {
  const [marks, rowOf] = [job.zeros('i32', rows + cols), parentsOf(job, ptr, nnz)];
  job.run(markKernel, nnz, { rowOf, idx, rows, used: marks });
  const used = yield* selectNonzero(job, marks);
  const count = checkEntries(job.operation, used.count * rows, `slots (${used.count} diagonals of ${rows} rows)`);
  const places = job.alloc('i32', nnz);
  job.run(placeKernel, nnz, { rowOf, idx, rows, used, places });
  return { rows, offsets: positionsOf(job, used), slots: fillSlots(job, count, values, places) };
}

const multiplyKernel = memo((product: Product) => {
  const params = {
    rows: int,
    count: int,
    offsets: input('i32'),
    slots: slotsParam(product.matrix),
    terms: vectors(product),
  };
  return kernel('diaSpmv', params, ({ rows, count, offsets, slots: addSlot, terms }, row) => {
    const sum = variable(terms.zero);
    forRange(0, count, (diagonal) =>
      addSlot(terms, sum, diagonal.mul(rows).add(row), offsets.at(diagonal).sub(rows).add(row)),
    );
    terms.finish(row, sum);
  });
});

export function diagonalSpmv(job: Job, product: Product, { rows, offsets, slots }: Diagonals, terms: Vectors): void {
  job.run(
    multiplyKernel(product),
    rows,
    { rows, count: offsets.length, offsets, slots, terms },
    rows + slots.values.length,
  );
}
