/** Sliced ELL on a GPU: a slice to each 32 threads, and a long range of slices to each workgroup. */
import {
  type BoundOf,
  choose,
  type Expr,
  forRange,
  groupKernel,
  int,
  memo,
  type Source,
  SUBGROUP,
  unpack,
  type Value,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import type { Capabilities } from '../../../runtime/backend.js';
import { subgroupReduce } from '../../primitives/collective.js';
import type { ProductKind } from '../product.js';
import { HOLE, multiplyParams, Slice } from './slices.js';

type Args = BoundOf<ReturnType<typeof multiplyParams>>;

/** The larger a workgroup, the more of a multiprocessor's threads gather from one part of x, which its cache then holds. */
export const groupSizeOf = ({ groupSize }: Capabilities): number => Math.min(groupSize, 1024);

/** Steps of a shared index that a multiprocessor's workgroups keep in flight between them, for each thread of one. */
export const STEPS_IN_FLIGHT = 8;

const ONCE = { streaming: true };

/**
 * Calls `batch` over the steps, `most` at a time and then once for exactly the rest. A batch has no branch in it, so
 * all its loads are in flight together.
 */
function inBatches(steps: Expr, most: number, batch: (first: Expr, count: number) => void): void {
  const done = variable(0);
  whileLoop(
    () => steps.sub(done).ge(most),
    () => {
      batch(done.get(), most);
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
    else if (low > 0) batch(done.get(), low);
  };
  runRest(0, most);
}

/** From a batch's first step: the column of its k-th step, and whether this lane has an entry there. */
type Locate = (first: Expr) => (k: number) => { column: Expr; stored: Expr };

function sumLane(
  { halves, words, values, terms }: Args,
  slice: Slice,
  lane: Expr,
  length: Expr,
  unroll: { shared: number; listed: number },
): Value {
  const { steps, columnStart, base } = slice;
  const slotAt = (step: Expr): Expr => step.mul(SUBGROUP).add(lane);
  const sum = variable(terms.zero);

  const addSteps = (locate: Locate) => (): void =>
    inBatches(steps, locate === shared ? unroll.shared : unroll.listed, (first, count) => {
      const places = sequence(count).map(locate(first));
      const start = slice.valueStart.add(slotAt(first));
      const entries = places.map((_, k) => values.at(start.add(k * SUBGROUP), ONCE));
      const elements = places.map(({ column }) => terms.x.at(column));
      places.forEach(({ stored }, k) =>
        sum.set(stored.select(terms.add(sum, terms.times(entries[k], elements[k])), sum)),
      );
    });

  const shared: Locate = (first) => {
    const [start, row, bit] = [columnStart.shr(1).add(first.mul(2)), slice.row.add(lane), lane.like(1).shl(lane)];
    return (k) => {
      const [offset, mask] = unpack(words.vectorAt(start.add(2 * k), 2, { aligned: true }));
      return { column: row.add(offset), stored: mask.and(bit).ne(0) };
    };
  };

  const listedIn =
    (list: Source, listStart: Expr): Locate =>
    (first) => {
      const [start, left] = [listStart.add(slotAt(first)), length.sub(first)];
      return (k) => ({ column: base.add(list.at(start.add(k * SUBGROUP), ONCE)), stored: left.gt(k) });
    };

  const [narrow, wide] = [listedIn(halves, columnStart), listedIn(words, columnStart.shr(1))];
  when(slice.is('SHARED'), addSteps(shared), () => when(slice.is('NARROW'), addSteps(narrow), addSteps(wide)));
  return sum;
}

/** Visits each slice of a range with 32 threads. Which 32 take a slice does not change its sums. */
function forEachSlice(
  group: Workgroup,
  subgroups: boolean,
  first: Expr,
  end: Expr,
  visit: (index: Expr) => void,
): void {
  const [own, takers] = [first.add(group.thread.div(SUBGROUP)), group.size / SUBGROUP];
  if (!subgroups) return forRange(own, end, visit, takers);
  // A sorted window starts with its widest slice, so fixed turns would leave one subgroup with most of the work.
  const [untaken, index] = [group.shared('i32', 1), variable(own)];
  when(group.thread.eq(0), () => untaken.store(0, first.add(takers)));
  group.barrier();
  whileLoop(
    () => index.lt(end),
    () => {
      visit(index.get());
      const next = choose(group.thread.and(SUBGROUP - 1).eq(0), () => untaken.atomic('add', 0, 1), 0);
      index.set(group.shuffle('index', next, 0));
    },
  );
}

/**
 * `residents` workgroups run on a multiprocessor at once. Each takes `sharesEach` of the `shareCount` shares. A thread
 * has `listed` steps in flight where a slice lists its columns.
 */
export const gpuKernel = memo((product: ProductKind, capabilities: Capabilities, residents: number, listed: number) => {
  const params = { ...multiplyParams(product), sharesEach: int, shareCount: int };
  return groupKernel('sellSpmv', { size: groupSizeOf(capabilities), residents }, params, (args, group) => {
    const { shares, sharesEach, shareCount, headers, halves, terms, pieces } = args;
    const lane = group.thread.and(SUBGROUP - 1);
    const [first, end] = [0, 1].map((side) => shares.at(group.index.add(side).mul(sharesEach).min(shareCount)));

    forEachSlice(group, capabilities.subgroups, first, end, (index) => {
      const slice = new Slice(headers, index, SUBGROUP);
      const offset = choose(slice.is('SORTED'), () => halves.at(slice.indexStart.add(lane), ONCE), lane);
      const implied = slice.is('RUN').select(slice.runLength(lane), slice.steps);
      const length = choose(slice.is('RAGGED'), () => halves.at(slice.lengthStart.add(lane), ONCE), implied);
      const sum = sumLane(args, slice, lane, length, { shared: STEPS_IN_FLIGHT / residents, listed });

      function finishRun(): void {
        if (!capabilities.subgroups) return pieces.store(slice.row.mul(SUBGROUP).add(lane), sum);
        const [total] = subgroupReduce<[Value]>(group, [sum], ([a], [b]) => [terms.add(a, b)]);
        when(lane.eq(0), () =>
          when(
            slice.is('PIECE'),
            () => pieces.store(slice.row, total),
            () => terms.finish(slice.row, total),
          ),
        );
      }
      when(slice.is('RUN'), finishRun, () => when(length.ne(HOLE), () => terms.finish(slice.row.add(offset), sum)));
    });
  });
});
