/** y = alpha·A·x + beta·y from sliced ELL: a slice to a GPU subgroup, or to a few CPU vectors. */
import {
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  kernel,
  localArray,
  memo,
  output,
  pack,
  reduceTree,
  type Source,
  splat,
  SUBGROUP,
  unpack,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import type { Job } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { subgroupReduce } from '../../primitives/collective.js';
import { joinPieces } from '../pieces.js';
import { type Product, type Vectors, vectors } from '../product.js';
import { HOLE, Slice, type Sliced } from './slices.js';
import { MAX_SHORT, type SliceStyle } from './windows.js';

/** Lanes a CPU vector, and a CPU slice. Two vectors halve the headers and offsets that are read for each row. */
const VECTOR = 8;
const CPU_LANES = 2 * VECTOR;
/** Steps a CPU item: enough to hide handing it out. */
const CPU_SHARE = 512;

export const sellTuning = {
  group: 256,
  unroll: 4,
  share: 256,
  streaming: true,
  tag: '',
  dynamic: true,
  cpuAhead: 0,
};

export function sliceStyleFor(job: Job, { nnz }: CsrIndex): SliceStyle {
  if (!job.onGpu) return { lanes: CPU_LANES, sumsLanes: true, short: [4 * CPU_LANES, MAX_SHORT] };
  // A matrix too small to fill the card takes as long as its widest slice.
  const perThread = Math.ceil(nnz / (job.capabilities.workers * 1024));
  return {
    lanes: SUBGROUP,
    sumsLanes: job.capabilities.subgroups,
    short: [SUBGROUP, Math.min(Math.max(perThread, SUBGROUP), MAX_SHORT)],
  };
}

/** How many CPU items or workgroups should share so many steps. */
export function sharesFor(job: Job, steps: number): number {
  if (!job.onGpu) return steps / CPU_SHARE;
  const { workers } = job.capabilities;
  const [fewest, most] = [steps / sellTuning.share, steps / (groupSizeFor(job) / SUBGROUP) / 4];
  return Math.min(Math.max(Math.round(fewest / workers), 2) * workers, most);
}

const groupSizeFor = (job: Job): number => Math.min(sellTuning.group, job.capabilities.groupSize);

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const paramsOf = (product: Product) => ({
  shares: input('i32'),
  headers: input('i32'),
  halves: input('u16'),
  words: input('i32'),
  values: input(product.matrix),
  terms: vectors(product),
  pieces: output(product.sum),
});

const cpuKernel = memo((product: Product, ahead: number) =>
  kernel('sellSpmv', paramsOf(product), ({ shares, headers, halves, words, values, terms, pieces }, item) => {
    const starts = sequence(CPU_LANES / VECTOR).map((part) => part * VECTOR);
    const perLane = (start: number, value: (lane: number) => number): Expr =>
      pack(sequence(VECTOR).map((lane) => constant('i32', value(start + lane))));

    forRange(shares.at(item), shares.at(item.add(1)), (index) => {
      const slice = Slice.at(headers, index, CPU_LANES);
      const { steps, columnStart, base, row } = slice;
      const sums = starts.map(() => variable(splat(terms.zero, VECTOR)));

      /** Adds one step. `elements` gives x for the lanes from a start, and `stored` says which of them count. */
      const addStep = (step: Expr, elements: (start: number) => Value, stored?: (start: number) => Expr): void =>
        starts.forEach((start, part) => {
          const at = slice.valueStart.add(step.mul(CPU_LANES)).add(start);
          if (ahead) values.prefetch(at.add(ahead));
          const term = terms.times(values.vectorAt(at, VECTOR), elements(start));
          sums[part].set(terms.add(sums[part], stored ? stored(start).select(term, terms.zero) : term));
        });

      const addShared = (step: Expr): void => {
        const [first, mask] = [0, 1].map((word) => words.at(columnStart.shr(1).add(step.mul(2)).add(word)));
        addStep(
          step,
          (start) => terms.x.vectorAt(row.add(first).add(start), VECTOR),
          (start) =>
            perLane(start, (lane) => 1 << lane)
              .and(mask)
              .ne(0),
        );
      };

      const addGathered = (columnAt: (slot: Expr, lane: number) => Expr) => (): void => {
        const elementsAt = (step: Expr) => (start: number) =>
          terms.x.gather(sequence(VECTOR).map((lane) => columnAt(step.mul(CPU_LANES), start + lane)));
        const lengths = starts.map((start) =>
          choose(
            slice.is('RAGGED'),
            () => halves.vectorAt(slice.lengthStart.add(start), VECTOR),
            slice.runLength(perLane(start, (lane) => lane)),
          ),
        );
        const full = slice
          .is('RAGGED')
          .select(0, slice.is('RUN').select(slice.runLength(constant('i32', CPU_LANES - 1)), steps));
        forRange(0, full, (step) => addStep(step, elementsAt(step)));
        forRange(full, steps, (step) => addStep(step, elementsAt(step), (start) => lengths[start / VECTOR].gt(step)));
      };
      const addNarrow = addGathered((slot, lane) => base.add(halves.at(columnStart.add(slot).add(lane))));
      const addWide = addGathered((slot, lane) => words.at(columnStart.shr(1).add(slot).add(lane)));
      when(
        slice.is('SHARED'),
        () => forRange(0, steps, addShared),
        () => when(slice.is('NARROW'), addNarrow, addWide),
      );

      const finishRun = (): void => {
        const total = reduceTree(unpack(reduceTree<Value>(sums, terms.add)), terms.add);
        when(
          slice.is('PIECE'),
          () => pieces.store(row, total),
          () => terms.finish(row, total),
        );
      };
      const finishScattered = (): void => {
        const byLane = localArray(product.sum, CPU_LANES);
        starts.forEach((start, part) => byLane.store(start, sums[part]));
        const finishEach = (offsetOf: (lane: Expr) => Expr): void =>
          forRange(0, CPU_LANES, (lane) =>
            when(offsetOf(lane).ne(HOLE), () => terms.finish(row.add(offsetOf(lane)), byLane.at(lane))),
          );
        when(
          slice.is('SORTED'),
          () => finishEach((lane) => halves.at(slice.indexStart.add(lane))),
          () => finishEach((lane) => halves.at(slice.lengthStart.add(lane)).eq(HOLE).select(HOLE, lane)),
        );
      };
      const finishInOrder = (): void => starts.forEach((start, part) => terms.finish(row.add(start), sums[part]));
      when(slice.is('RUN'), finishRun, () => when(slice.is('SORTED', 'HOLES'), finishScattered, finishInOrder));
    });
  }),
);

/**
 * Calls `batch` over the steps, `most` at a time and then once for exactly the rest. A batch has no branch in it, so
 * all its loads are in flight together.
 */
function inBatches(steps: Expr, most: number, batch: (first: Expr, count: number) => void): void {
  const done = variable(0);
  const run = (count: number): void => (count > 0 ? batch(done.get(), count) : undefined);
  whileLoop(
    () => steps.sub(done).ge(most),
    () => {
      run(most);
      done.set(done.add(most));
    },
  );
  const rest = steps.sub(done);
  const runRest = (low: number, high: number): void => {
    const middle = (low + high) >> 1;
    if (high - low > 1)
      when(
        rest.lt(middle),
        () => runRest(low, middle),
        () => runRest(middle, high),
      );
    else run(low);
  };
  runRest(0, most);
}

/** A workgroup takes consecutive slices, so that the part of x that they share stays in its multiprocessor's cache. */
const gpuKernel = memo(
  (
    product: Product,
    size: number,
    sumsLanes: boolean,
    unroll: number,
    streaming: boolean,
    _tag: string,
    dynamic: boolean,
  ) =>
    groupKernel(
      'sellSpmv',
      size,
      paramsOf(product),
      ({ shares, headers, halves, words, values, terms, pieces }, group) => {
        const lane = group.thread.and(SUBGROUP - 1);
        const multiply = (slice: Slice): void => {
          const { steps, columnStart, base } = slice;
          const offset = choose(slice.is('SORTED'), () => halves.at(slice.indexStart.add(lane), { streaming }), lane);
          const length = choose(
            slice.is('RAGGED'),
            () => halves.at(slice.lengthStart.add(lane), { streaming }),
            slice.is('RUN').select(slice.runLength(lane), steps),
          );
          const slotAt = (step: Expr): Expr => step.mul(SUBGROUP).add(lane);
          const sum = variable(terms.zero);

          const addSteps = (locate: (first: Expr) => (k: number) => { column: Expr; stored: Expr }) => (): void =>
            inBatches(steps, unroll, (first, count) => {
              const places = sequence(count).map(locate(first));
              const start = slice.valueStart.add(slotAt(first));
              const entries = places.map((_, k) => values.at(start.add(k * SUBGROUP), { streaming }));
              const elements = places.map(({ column }) => terms.x.at(column));
              places.forEach(({ stored }, k) =>
                sum.set(stored.select(terms.add(sum, terms.times(entries[k], elements[k])), sum)),
              );
            });
          const addShared = addSteps((first) => {
            const [start, row, bit] = [
              columnStart.shr(1).add(first.mul(2)),
              slice.row.add(lane),
              lane.like(1).shl(lane),
            ];
            return (k) => {
              const [diagonal, mask] = unpack(words.vectorAt(start.add(2 * k), 2, { aligned: true }));
              return { column: row.add(diagonal), stored: mask.and(bit).ne(0) };
            };
          });
          const addGathered = (list: Source, listStart: Expr): (() => void) =>
            addSteps((first) => {
              const [start, left] = [listStart.add(slotAt(first)), length.sub(first)];
              return (k) => ({ column: base.add(list.at(start.add(k * SUBGROUP), { streaming })), stored: left.gt(k) });
            });
          const [addNarrow, addWide] = [addGathered(halves, columnStart), addGathered(words, columnStart.shr(1))];
          when(slice.is('SHARED'), addShared, () => when(slice.is('NARROW'), addNarrow, addWide));

          const finishRun = (): void => {
            if (!sumsLanes) return pieces.store(slotAt(slice.row), sum);
            const [total] = subgroupReduce<[Value]>(group, [sum], ([a], [b]) => [terms.add(a, b)]);
            when(lane.eq(0), () =>
              when(
                slice.is('PIECE'),
                () => pieces.store(slice.row, total),
                () => terms.finish(slice.row, total),
              ),
            );
          };
          when(slice.is('RUN'), finishRun, () => when(length.ne(HOLE), () => terms.finish(slice.row.add(offset), sum)));
        };

        const [first, end] = [shares.at(group.index), shares.at(group.index.add(1))];
        const own = first.add(group.thread.shr(Math.log2(SUBGROUP)));
        const multiplyAt = (index: Expr): void => multiply(Slice.at(headers, index, SUBGROUP));
        if (!dynamic || !sumsLanes) return forRange(own, end, multiplyAt, size / SUBGROUP);
        // Slices differ in width, so a subgroup takes the next one when it is free. Who takes one does not change its sum.
        const [untaken, index] = [group.shared('i32', 1), variable(own)];
        when(group.thread.eq(0), () => untaken.store(0, first.add(size / SUBGROUP)));
        group.barrier();
        whileLoop(
          () => index.lt(end),
          () => {
            multiplyAt(index.get());
            index.set(
              group.shuffle(
                'index',
                choose(lane.eq(0), () => untaken.atomic('add', 0, 1), 0),
                0,
              ),
            );
          },
        );
      },
    ),
);

export function sellSpmv(
  job: Job,
  product: Product,
  { shares, headers, index, values, slots, pieceRows }: Sliced,
  terms: Vectors,
): void {
  const { subgroups } = job.capabilities;
  const pieces = job.alloc(product.sum, pieceRows.length * (job.onGpu && !subgroups ? SUBGROUP : 1));
  const t = sellTuning;
  const chosen = job.onGpu
    ? gpuKernel(product, groupSizeFor(job), subgroups, t.unroll, t.streaming, t.tag, t.dynamic)
    : cpuKernel(product, t.cpuAhead);
  job.run(
    chosen,
    shares.length - 1,
    { shares, headers, halves: index, words: index.as('i32'), values, terms, pieces },
    slots + terms.y.length,
  );
  joinPieces(job, product, pieceRows, pieces, terms);
}
