/**
 * The pattern of a sparse product on a GPU, with rows binned by their number of products, as in spECK (Parger et al.,
 * 2020). Each kernel runs twice: to count a row's columns, and then to write them in order.
 */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  type Kernel,
  kernel,
  localArray,
  loop,
  type Memory,
  memo,
  output,
  type BoundOf,
  type ArgumentsOf,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { groupSum } from '../primitives/collective.js';
import { positionsOf, selector } from '../primitives/select.js';
import { forEachProduct, type Patterns, patternsParam } from './factors.js';
import { walkProducts } from './gpu-walk.js';

type Pass = 'count' | 'write';

/** A row of up to so many products is one thread's work. */
export const FEW_PRODUCTS = 64;

/** Hash tables, each with the threads that fill it. A row goes to the first that it fills to three quarters at most. */
const TABLES = [
  { slots: 1024, threads: 32 },
  { slots: 4096, threads: 128 },
  { slots: 16384, threads: 256 },
];

const BITMAP_THREADS = 256;
/** Words of bitmap for a narrow matrix, and for a wide one. Any more would leave a multiprocessor few workgroups. */
const BITMAP_WORDS = [2048, 8192];
/** Clearing and reading so many words of bitmap cost about as much as hashing and sorting one product. */
const WORDS_A_PRODUCT = 4;

/** No column is this large, so empty slots sort last. */
const EMPTY = MAX_AXIS;

const params = {
  ...patternsParam,
  cols: int,
  rows: input('i32'),
  products: input('i32'),
  counts: output('i32'),
  ptr: input('i32'),
  idx: output('i32'),
};
type Args = BoundOf<typeof params>;
type PatternKernel = Kernel<ArgumentsOf<typeof params>>;

const entriesOf = ({ a }: Args, row: Expr): Expr[] => [a.ptr.at(row), a.ptr.at(row.add(1))];

/** A sorted list in the thread's own memory. Columns come mostly in rising order, so a search from its end is short. */
const listKernel = memo((pass: Pass): PatternKernel =>
  kernel('productRowsByList', params, (args, item) => {
    const row = args.rows.at(item);
    const [list, count] = [localArray('i32', FEW_PRODUCTS), variable(0)];
    const [begin, end] = entriesOf(args, row);
    forEachProduct(args, begin, end, (column) => {
      const [at, before] = [variable(count), variable(-1)];
      whileLoop(
        () => at.gt(0),
        () => {
          before.set(list.at(at.sub(1)));
          breakIf(before.le(column));
          at.set(at.sub(1));
        },
      );
      when(before.ne(column), () => {
        forRange(0, count.sub(at), (moved) => list.store(count.sub(moved), list.at(count.sub(moved).sub(1))));
        list.store(at, column);
        count.set(count.add(1));
      });
    });
    if (pass === 'count') return args.counts.store(row, count);
    const start = args.ptr.at(row);
    forRange(0, count, (k) => args.idx.store(start.add(k), list.at(k)));
  }),
);

function bitonicSort(group: Workgroup, keys: Memory, length: Expr): void {
  const run = variable(2);
  const exchangeAll = (distance: Expr): void => {
    const exchange = (pair: Expr): void => {
      const low = pair.mul(2).sub(pair.and(distance.sub(1)));
      const [first, second, rising] = [keys.at(low), keys.at(low.add(distance)), low.and(run).eq(0)];
      keys.store(low, rising.select(first.min(second), first.max(second)));
      keys.store(low.add(distance), rising.select(first.max(second), first.min(second)));
    };
    forRange(group.thread, length.shr(1), exchange, group.size);
    group.barrier();
  };
  whileLoop(
    () => run.le(length),
    () => {
      const distance = variable(run);
      whileLoop(
        () => distance.gt(1),
        () => {
          distance.set(distance.shr(1));
          exchangeAll(distance.get());
        },
      );
      run.set(run.mul(2));
    },
  );
}

/** A hash set in workgroup memory, no larger than the row needs. To write, the table itself is sorted. */
const hashKernel = memo(
  (pass: Pass, capabilities: Capabilities, { slots, threads }: (typeof TABLES)[number]): PatternKernel =>
    groupKernel('productRowsByHash', threads, params, (args, group) => {
      const row = args.rows.at(group.index);
      const most = pass === 'count' ? args.products.at(row) : args.ptr.at(row.add(1)).sub(args.ptr.at(row));
      const spare = most.add(most.ceilDiv(3)).max(2).sub(1).clz();
      const length = most.like(1).shl(spare.neg().add(32));
      const [table, found] = [group.shared('i32', slots), variable(0)];
      forRange(group.thread, length, (slot) => table.store(slot, EMPTY), threads);
      group.barrier();

      walkProducts(group, capabilities, args, entriesOf(args, row), undefined, ({ column }) => {
        const slot = variable(column.to('u32').mul(0x9e3779b1).shr(spare).to('i32'));
        loop(() => {
          const held = table.atomic('compareExchange', slot, EMPTY, column);
          found.set(found.add(held.eq(EMPTY).to('i32')));
          breakIf(held.eq(EMPTY).or(held.eq(column)));
          slot.set(slot.add(1).and(length.sub(1)));
        });
      });

      if (pass === 'count') {
        const { total } = groupSum(group, capabilities, found.get());
        return when(group.thread.eq(0), () => args.counts.store(row, total));
      }
      bitonicSort(group, table, length);
      const start = args.ptr.at(row);
      forRange(group.thread, most, (k) => args.idx.store(start.add(k), table.at(k)), threads);
    }),
);

/** A bit for each column, a window of columns at a time. */
const bitmapKernel = memo((pass: Pass, capabilities: Capabilities, words: number): PatternKernel =>
  groupKernel('productRowsByBitmap', BITMAP_THREADS, params, (args, group) => {
    const { thread, size } = group;
    const row = args.rows.at(group.index);
    const bitmap = group.shared('i32', words);
    const found = variable(pass === 'count' ? 0 : args.ptr.at(row));
    const windows = args.cols
      .sub(1)
      .div(32 * words)
      .add(1);

    forRange(0, windows, (window) => {
      const least = window.mul(32 * words);
      const width = args.cols.sub(least).min(32 * words);
      const used = width.ceilDiv(32 * size).mul(size);
      forRange(thread, used, (word) => bitmap.store(word, 0), size);
      group.barrier();
      const range = { all: windows.eq(1), least, most: least.add(width.sub(1)) };
      walkProducts(group, capabilities, args, entriesOf(args, row), range, ({ column }) => {
        bitmap.atomic('or', column.sub(least).shr(5), constant('i32', 1).shl(column.and(31)));
      });
      if (pass === 'count')
        return forRange(thread, used, (word) => found.set(found.add(bitmap.at(word).popcount())), size);

      const writeWords = (first: Expr): void => {
        const word = variable(bitmap.at(first.add(thread)));
        const { before, total } = groupSum(group, capabilities, word.popcount());
        const [at, column] = [variable(found.add(before)), least.add(first.add(thread).shl(5))];
        whileLoop(
          () => word.ne(0),
          () => {
            args.idx.store(at, column.add(word.sub(1).and(word.not()).popcount()));
            word.set(word.and(word.sub(1)));
            at.set(at.add(1));
          },
        );
        found.set(found.add(total));
      };
      forRange(0, used, writeWords, size);
    });
    if (pass === 'write') return;
    const { total } = groupSum(group, capabilities, found.get());
    when(thread.eq(0), () => args.counts.store(row, total));
  }),
);

const selectBetween = selector(
  'selectBin',
  { products: input('i32'), above: int, most: int },
  ({ products, above, most }, row) => products.at(row).gt(above).and(products.at(row).le(most)),
);

export interface Bin {
  readonly rows: Indices;
  kernelFor(pass: Pass): PatternKernel;
}

export function* binRows(job: Job, { b }: Patterns, products: Indices): Steps<Bin[]> {
  const { capabilities } = job;
  // A table may take half of the workgroup's memory. The walk over the products needs the rest.
  const room = capabilities.groupBytes / 8;
  const [small, large] = BITMAP_WORDS;
  const words = b.cols > 32 * small && large <= room ? large : small;
  const methods = [{ most: FEW_PRODUCTS, kernelFor: listKernel }];
  for (const table of TABLES) {
    const isWorthHashing = methods[methods.length - 1].most * WORDS_A_PRODUCT < b.cols / 32;
    if (!isWorthHashing || table.slots > room) break;
    methods.push({ most: 0.75 * table.slots, kernelFor: (pass) => hashKernel(pass, capabilities, table) });
  }
  methods.push({ most: MAX_AXIS, kernelFor: (pass) => bitmapKernel(pass, capabilities, words) });

  const bins: Bin[] = [];
  let [above, left] = [-1, products.length];
  for (const { most, kernelFor } of methods) {
    if (left === 0) break;
    const rows = positionsOf(job, yield* selectBetween(job, products.length, { products, above, most }));
    bins.push({ rows, kernelFor });
    [above, left] = [most, left - rows.length];
  }
  return bins;
}

/** Counting fills `ptr` with each row's length. Writing reads it as offsets, and fills `idx`. */
export function runBins(
  job: Job,
  patterns: Patterns,
  products: Indices,
  bins: readonly Bin[],
  ptr: Indices,
  idx?: Indices,
): void {
  for (const { rows, kernelFor } of bins) {
    job.run(kernelFor(idx ? 'write' : 'count'), rows.length, {
      ...patterns,
      cols: patterns.b.cols,
      rows,
      products,
      counts: ptr,
      ptr,
      idx,
    });
  }
}
