/** Sliced ELL on a GPU: a slice to each 32 threads, and as a rule a long range of slices to each workgroup. */
import {
  choose,
  type Expr,
  forRange,
  groupKernel,
  int,
  memo,
  type Source,
  SUBGROUP,
  type Value,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import type { Capabilities } from '../../../runtime/backend.js';
import { subgroupReduce } from '../../primitives/collective.js';
import { isLargeGpu } from '../locality.js';
import type { ProductKind } from '../product.js';
import { type LaneArgs, ONCE, SliceLane } from './gpu-lane.js';
import { HEADER_WORDS, HOLE, multiplyParams, RowSlice } from './slices.js';

/** How a kernel fills a multiprocessor. */
export interface Occupancy {
  /** Workgroups at once. */
  readonly residents: number;
  /** Steps that a thread has in flight, an even number, where a slice shares its columns and where it lists them. */
  readonly shared: number;
  readonly listed: number;
  /** If set, a workgroup has just so many slices, one to each subgroup. */
  readonly slices?: number;
}

/** The larger a workgroup, the more of a multiprocessor's threads gather from one part of x, which its cache then holds. */
export const groupSizeOf = ({ groupSize }: Capabilities): number => Math.min(groupSize, 1024);

/** Visits each slice of a range with 32 threads. Which 32 take a slice does not change its sums. */
function forEachSlice(group: Workgroup, takesTurns: boolean, [first, end]: Expr[], visit: (index: Expr) => void): void {
  const [own, takers] = [first.add(group.thread.shr(Math.log2(SUBGROUP))), group.size / SUBGROUP];
  if (takesTurns) return forRange(own, end, visit, takers);
  // A sorted window starts with its widest slice, so fixed turns would leave one subgroup with most of the work.
  const [untaken, index, lane] = [group.shared('i32', 1), variable(own), group.thread.and(SUBGROUP - 1)];
  when(group.thread.eq(0), () => untaken.store(0, first.add(takers)));
  group.barrier();
  whileLoop(
    () => index.lt(end),
    () => {
      visit(index.get());
      // At a constant place, the assembler would add code to combine the additions of lanes that are not there.
      const next = choose(lane.eq(0), () => untaken.atomic('add', lane, 1), 0);
      index.set(group.shuffle('index', next, 0));
    },
  );
}

/** What the second-level cache fetches for one request. */
const FETCHED_BYTES = 64;

/** Slices that are asked for at a time, and how far ahead of use: a workgroup has 32 in hand. */
const LOOK_AHEAD = { slices: 16, distance: 32 };

/**
 * Light slices have too few bytes in flight to hide memory's latency, since each load needs the one before. So now
 * and then a subgroup has the second-level cache fetch later slices, and x on their last diagonal.
 */
function lookAhead({ headers, words, values, terms }: LaneArgs, cols: Expr, index: Expr, end: Expr, lane: Expr): void {
  const [from, to, beyond] = [0, 1, 2].map((k) => index.add(LOOK_AHEAD.distance + k * LOOK_AHEAD.slices).min(end));
  const [first, last] = [from, to].map((at) => new RowSlice(headers, at, SUBGROUP));
  const askFor = (list: Source<Value>, begin: Expr, stop: Expr): void => {
    const stride = FETCHED_BYTES / bytesOf(list.type);
    forRange(begin.add(lane.mul(stride)), stop, (at) => list.prefetch(at), stride * SUBGROUP);
  };
  askFor(headers, to.mul(HEADER_WORDS), beyond.add(1).mul(HEADER_WORDS));
  askFor(words, first.indexStart.shr(1), last.indexStart.shr(1));
  askFor(values.elements, first.valueStart, last.valueStart);
  when(first.has('SHARED'), () => {
    const column = first.row.add(words.at(first.indexStart.shr(1).add(first.size.sub(1).mul(2))));
    askFor(terms.x, column, column.add(cols.sub(column).min(LOOK_AHEAD.slices * SUBGROUP)));
  });
}

function multiplySlice(
  args: LaneArgs,
  group: Workgroup,
  subgroups: boolean,
  slice: RowSlice,
  { shared, listed }: Occupancy,
  rare: number,
): void {
  const { halves, terms, pieces } = args;
  const lane = group.thread.and(SUBGROUP - 1);
  const own = new SliceLane(args, slice, lane);

  function finishRun(sum: Value): void {
    if (!subgroups) return pieces.store(slice.row.mul(SUBGROUP).add(lane), sum);
    const [total] = subgroupReduce<[Value]>(group, [sum], ([a], [b]) => [terms.add(a, b)]);
    when(lane.eq(0), () =>
      when(
        slice.is('PIECE'),
        () => pieces.store(slice.row, total),
        () => terms.finish(slice.row, total),
      ),
    );
  }

  function takeListed(): void {
    const offset = choose(slice.is('SORTED'), () => halves.at(slice.indexStart.add(lane), ONCE), lane);
    const implied = slice.is('RUN').select(slice.runLength(lane), slice.size);
    const length = choose(slice.is('RAGGED'), () => halves.at(slice.lengthStart.add(lane), ONCE), implied);
    const sum = own.sumListed(length, listed, rare);
    when(
      slice.is('RUN'),
      () => finishRun(sum),
      () => when(length.ne(HOLE), () => terms.finish(slice.row.add(offset), sum)),
    );
  }

  when(slice.has('SHARED'), () => terms.finish(slice.row.add(lane), own.sumShared(shared)), takeListed);
}

/** Each workgroup takes `sharesEach` of the `shareCount` shares, which are single slices if the occupancy says so. */
export const gpuKernel = memo(
  (
    product: ProductKind,
    codings: number,
    rare: number,
    capabilities: Capabilities,
    occupancy: Occupancy,
    looksAhead: boolean,
  ) => {
    const { residents, slices } = occupancy;
    const params = { ...multiplyParams(product, codings), sharesEach: int, shareCount: int, cols: int };
    const size = slices ? slices * SUBGROUP : groupSizeOf(capabilities);
    return groupKernel('sellSpmv', { size, residents }, params, ({ sharesEach, shareCount, cols, ...lists }, group) => {
      const { shares, headers, words } = lists;
      const bounds = [0, 1].map((side) => group.index.add(side).mul(sharesEach).min(shareCount));
      const range = slices ? bounds : bounds.map((share) => shares.at(share));
      // WebGPU takes halves out of words anyway, and has few buffers to bind.
      const unpacked = { at: (half: Expr) => words.at(half.shr(1)).shr(half.and(1).mul(16)).and(0xffff) };
      const args = isLargeGpu(capabilities) ? lists : { ...lists, halves: unpacked };
      forEachSlice(group, slices !== undefined || !capabilities.subgroups, range, (index) => {
        if (looksAhead)
          when(index.and(LOOK_AHEAD.slices - 1).eq(0), () =>
            lookAhead(args, cols, index, range[1], group.thread.and(SUBGROUP - 1)),
          );
        multiplySlice(args, group, capabilities.subgroups, new RowSlice(headers, index, SUBGROUP), occupancy, rare);
      });
    });
  },
);
