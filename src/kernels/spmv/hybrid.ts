/** y = alpha·A·x + beta·y from hybrid ELL+COO. Plain ELL has no COO part, and plain COO has width 0. */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  localArray,
  memo,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import { cooRowSums } from './coo.js';
import { type Hybrid, PADDING } from './hybrid-split.js';
import { type ProductKind, type Vectors, vectors } from './product.js';

/** Rows a CPU item: each column of ELL is read in runs of this length, and their sums stay in the first cache. */
const CPU_ROWS = 512;
const GROUP = 256;
/** Columns of ELL that a GPU thread asks for before it needs the first. */
const UNROLL = 4;
/** Threads that it takes to keep a GPU's memory busy, for each multiprocessor. */
const THREADS_TO_FILL = 2048;

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const paramsOf = (product: ProductKind) => ({
  indices: input('i32'),
  values: input(product.matrix),
  rows: int,
  width: int,
  cooSums: input(product.sum),
  terms: vectors(product),
});

const cpuKernel = memo((product: ProductKind, hasCoo: boolean) =>
  kernel('ellSpmv', paramsOf(product), ({ indices, values, rows, width, cooSums, terms }, item) => {
    const first = item.mul(CPU_ROWS);
    const count = rows.sub(first).min(CPU_ROWS);
    const sums = localArray(product.sum, CPU_ROWS);
    forRange(0, count, (row) => sums.store(row, hasCoo ? cooSums.at(first.add(row)) : terms.zero));
    forRange(0, width, (k) => {
      const [start, anyStored] = [k.mul(rows).add(first), variable(constant('bool', false))];
      forRange(0, count, (row) => {
        const column = indices.at(start.add(row));
        when(column.ne(PADDING), () => {
          sums.update(row, (sum) => terms.add(sum, terms.times(values.at(start.add(row)), terms.x.at(column))));
          anyStored.set(1);
        });
      });
      breakIf(anyStored.not());
    });
    forRange(0, count, (row) => terms.finish(first.add(row), sums.at(row)));
  }),
);

/** Neighbouring threads take neighbouring rows. Where rows are few and wide, `sharers` threads take a row's columns by turns. */
const gpuKernel = memo((product: ProductKind, hasCoo: boolean, sharers: number, isWide: boolean) =>
  groupKernel('ellSpmv', GROUP, paramsOf(product), ({ indices, values, rows, width, cooSums, terms }, group) => {
    const height = GROUP / sharers;
    const [row, share] = [group.index.mul(height).add(group.thread.rem(height)), group.thread.div(height)];
    const sum = variable(terms.zero);
    const addColumns = (from: Expr): void => {
      const steps = sequence(UNROLL).map((k) => from.add(k * sharers));
      const slots = steps.map((step) => step.min(width.sub(1)).mul(rows).add(row));
      const columns = slots.map((slot, k) => steps[k].lt(width).select(indices.at(slot, { streaming: true }), PADDING));
      const stored = slots.map((slot) => values.at(slot, { streaming: true }));
      breakIf(columns[0].eq(PADDING));
      const elements = columns.map((column) => terms.x.at(column.max(0)));
      columns.forEach((column, k) =>
        sum.set(column.ne(PADDING).select(terms.add(sum, terms.times(stored[k], elements[k])), sum)),
      );
    };
    when(row.lt(rows), () => terms.forTerms(isWide ? [sum] : [], share, width, addColumns, UNROLL * sharers));
    const shares = sharers > 1 && group.shared(product.sum, GROUP);
    if (shares) {
      shares.store(group.thread, sum);
      group.barrier();
    }
    when(row.lt(rows).and(share.eq(0)), () => {
      for (let other = 1; shares && other < sharers; other++)
        sum.set(terms.add(sum, shares.at(group.thread.add(other * height))));
      terms.finish(row, hasCoo ? terms.add(sum, cooSums.at(row)) : sum);
    });
  }),
);

export function hybridSpmv(job: Job, product: ProductKind, { rows, width, ell, coo }: Hybrid, terms: Vectors): void {
  const hasCoo = coo.values.length > 0;
  const cooSums = hasCoo ? cooRowSums(job, product, coo, rows, terms.x) : undefined;
  const args = { indices: ell.indices, values: ell.values, rows, width, cooSums, terms };
  if (!job.onGpu) return job.run(cpuKernel(product, hasCoo), Math.ceil(rows / CPU_ROWS), args, rows * (width + 1));
  const isWide = width >= 32 * UNROLL;
  const sharers = isWide && rows < job.capabilities.workers * THREADS_TO_FILL ? 16 : 1;
  job.run(gpuKernel(product, hasCoo, sharers, isWide), Math.ceil((rows * sharers) / GROUP), args);
}
