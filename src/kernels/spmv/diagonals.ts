/** The diagonal layout: every diagonal that has an entry, in full. Row r of diagonal d is slot d·rows + r. */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  localArray,
  memo,
  output,
  variable,
} from '../../compiler/language.js';
import { checkEntries } from '../../core/limits.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { parentsOf } from '../primitives/search.js';
import { positionsOf, selected, selectNonzero } from '../primitives/select.js';
import { type ProductKind, type Vectors, vectors } from './product.js';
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

/** Rows whose sums a CPU keeps in its nearest cache while each diagonal streams by, and rows in a vector. */
const CPU_ROWS = 1024;
const CPU_LANES = 8;

const layout = { rows: int, count: int, offsets: input('i32') };

const gpuKernel = memo((product: ProductKind) => {
  const params = { ...layout, slots: slotsParam(product.matrix), terms: vectors(product) };
  return kernel('diaSpmv', params, ({ rows, count, offsets, slots: addSlot, terms }, row) => {
    const sum = variable(terms.zero);
    terms.forTerms([sum], 0, count, (diagonal) =>
      addSlot(terms, sum, diagonal.mul(rows).add(row), offsets.at(diagonal).sub(rows).add(row)),
    );
    terms.finish(row, sum);
  });
});

const cpuKernel = memo((product: ProductKind) => {
  const params = {
    ...layout,
    cols: int,
    values: input(product.matrix),
    stored: input('bool'),
    terms: vectors(product),
  };
  return kernel('diaSpmv', params, ({ rows, cols, count, offsets, values, stored, terms }, item) => {
    const begin = item.mul(CPU_ROWS);
    const [end, sums] = [begin.add(rows.sub(begin).min(CPU_ROWS)), localArray(product.sum, CPU_ROWS)];
    forRange(0, end.sub(begin), (k) => sums.store(k, terms.zero));
    forRange(0, count, (diagonal) => {
      const shift = offsets.at(diagonal).sub(rows);
      const addFrom =
        (lanes: number) =>
        (row: Expr): void => {
          const [slot, sum] = [diagonal.mul(rows).add(row), sums.vectorAt(row.sub(begin), lanes)];
          const term = terms.times(values.vectorAt(slot, lanes), terms.x.vectorAt(row.add(shift), lanes));
          sums.store(row.sub(begin), stored.vectorAt(slot, lanes).select(terms.add(sum, term), sum));
        };
      // The rows in which this diagonal is inside the matrix.
      const [first, last] = [begin.max(shift.neg()), end.min(cols.sub(shift))];
      const whole = first.add(last.sub(first).max(0).and(-CPU_LANES));
      forRange(first, whole, addFrom(CPU_LANES), CPU_LANES);
      forRange(whole, last, addFrom(1));
    });
    terms.finishRange(begin, end, (row) => sums.at(row.sub(begin)));
  });
});

export function diagonalSpmv(
  job: Job,
  product: ProductKind,
  { rows, offsets, slots }: Diagonals,
  terms: Vectors,
): void {
  const [args, work] = [{ rows, count: offsets.length, offsets, terms }, rows + slots.values.length];
  if (job.onGpu) job.run(gpuKernel(product), rows, { ...args, slots }, work);
  else job.run(cpuKernel(product), Math.ceil(rows / CPU_ROWS), { ...args, ...slots, cols: terms.x.length }, work);
}
