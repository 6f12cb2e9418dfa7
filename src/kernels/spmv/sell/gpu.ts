/** Sliced ELL on a GPU: a slice to each 32 threads, and a long range of slices to each workgroup. */
import {
  type BoundOf,
  choose,
  type Expr,
  forRange,
  groupKernel,
  int,
  memo,
  scalar,
  type Source,
  SUBGROUP,
  unpack,
  type Value,
  type Variable,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import { sequence } from '../../../core/shape.js';
import type { Capabilities } from '../../../runtime/backend.js';
import { subgroupReduce } from '../../primitives/collective.js';
import type { ParcelReader } from '../coding/read.js';
import { isLargeGpu } from '../locality.js';
import type { ProductKind } from '../product.js';
import { HEADER, HEADER_WORDS, HOLE, multiplyParams, Slice } from './slices.js';

type Args = BoundOf<ReturnType<typeof multiplyParams>>;

/** A list of 16-bit numbers. */
type Halves = Pick<Source, 'at'>;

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

function addLane(
  { halves, words, terms }: Omit<Args, 'halves'> & { halves: Halves },
  slice: Slice,
  parcel: ParcelReader,
  { lane, length, sum }: { lane: Expr; length: Expr; sum: Variable<Value> },
  unroll: { shared: number; listed: number },
): void {
  const { steps, columnStart, base } = slice;
  const slotAt = (step: Expr): Expr => step.mul(SUBGROUP).add(lane);

  const addSteps = (locate: Locate) => (): void =>
    inBatches(steps, locate === shared ? unroll.shared : unroll.listed, (first, count) => {
      const places = sequence(count).map(locate(first));
      const valueAt = parcel.from(first, slotAt(first), ONCE);
      const entries = places.map((_, k) => valueAt(k, k * SUBGROUP));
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
    (list: Halves, listStart: Expr): Locate =>
    (first) => {
      const [start, left] = [listStart.add(slotAt(first)), length.sub(first)];
      return (k) => ({ column: base.add(list.at(start.add(k * SUBGROUP), ONCE)), stored: left.gt(k) });
    };

  const [narrow, wide] = [listedIn(halves, columnStart), listedIn(words, columnStart.shr(1))];
  when(slice.is('SHARED'), addSteps(shared), () => when(slice.is('NARROW'), addSteps(narrow), addSteps(wide)));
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

/** Slices that are asked for at a time, and how far ahead of use: a workgroup has 32 in hand. */
const LOOK_AHEAD = { slices: 16, distance: 32 };

/**
 * Narrow slices have too few bytes in flight to hide memory's latency, since each load needs the one before. So now
 * and then a subgroup has the second-level cache fetch later slices, and x where the diagonal will be by then.
 */
function lookAhead(
  { headers, words, values, terms, cols, slope }: Args & { cols: Expr; slope: Expr },
  index: Expr,
  end: Expr,
  lane: Expr,
  mode: number,
): void {
  const [from, to, beyond] = [0, 1, 2].map((k) => index.add(LOOK_AHEAD.distance + k * LOOK_AHEAD.slices).min(end));
  const wordOf = (slice: Expr, word: number): Expr => headers.at(slice.mul(HEADER_WORDS).add(word));
  const askFor = (list: Source<Value>, first: Expr, stop: Expr): void => {
    const stride = (mode & 4 ? 32 : mode & 8 ? 128 : 64) / bytesOf(list.type);
    forRange(first.add(lane.mul(stride)), stop, (at) => list.prefetch(at), stride * SUBGROUP);
  };
  const [valueStarts, indexStarts] = [HEADER.valueStart, HEADER.indexStart].map((word) => [
    wordOf(from, word),
    wordOf(to, word),
  ]);
  const [shape, row] = [wordOf(from, HEADER.shape), wordOf(from, HEADER.row)];
  askFor(headers, to.mul(HEADER_WORDS), beyond.mul(HEADER_WORDS).add(HEADER_WORDS));
  askFor(words, indexStarts[0].shr(1), indexStarts[1].shr(1));
  askFor(values.elements, valueStarts[0], valueStarts[1]);
  if (!(mode & 2)) return;
  const first = row.add(shape.and(4).ne(0).select(from.mul(SUBGROUP).and(1023), 0)).add(4096);
  const [left, right] = [first, first.add(LOOK_AHEAD.slices * SUBGROUP)].map((at) =>
    at.to('f32').mul(slope).to('i32').min(cols),
  );
  when(shape.and(2).eq(0), () => askFor(terms.x, left, right.min(left.add(2048))));
}

/** How a kernel fills a multiprocessor. */
export interface Occupancy {
  /** Workgroups at once. */
  readonly residents: number;
  /** Steps that a thread has in flight, where a slice shares its columns and where it lists them. */
  readonly shared: number;
  readonly listed: number;
  readonly looksAhead: number;
}

export const occupancy = memo((residents: number, shared: number, listed: number, looksAhead: number): Occupancy => ({
  residents,
  shared,
  listed,
  looksAhead,
}));

/** Each workgroup takes `sharesEach` of the `shareCount` shares. */
export const gpuKernel = memo(
  (product: ProductKind, codings: number, capabilities: Capabilities, filling: Occupancy) => {
    const params = {
      ...multiplyParams(product, codings),
      sharesEach: int,
      shareCount: int,
      cols: int,
      slope: scalar('f32'),
    };
    return groupKernel(
      'sellSpmv',
      { size: groupSizeOf(capabilities), residents: filling.residents },
      params,
      (args, group) => {
        const { shares, sharesEach, shareCount, headers, words, values, terms, pieces } = args;
        const lane = group.thread.and(SUBGROUP - 1);
        const [first, end] = [0, 1].map((side) => shares.at(group.index.add(side).mul(sharesEach).min(shareCount)));
        // WebGPU takes halves out of words anyway, and has few buffers to bind.
        const halves: Halves = isLargeGpu(capabilities)
          ? args.halves
          : { at: (half: Expr) => words.at(half.shr(1)).shr(half.and(1).mul(16)).and(0xffff) };

        forEachSlice(group, capabilities.subgroups, first, end, (index) => {
          if (filling.looksAhead)
            when(index.and(LOOK_AHEAD.slices - 1).eq(0), () => lookAhead(args, index, end, lane, filling.looksAhead));
          const slice = new Slice(headers, index, SUBGROUP);
          const offset = choose(slice.is('SORTED'), () => halves.at(slice.indexStart.add(lane), ONCE), lane);
          const implied = slice.is('RUN').select(slice.runLength(lane), slice.steps);
          const length = choose(slice.is('RAGGED'), () => halves.at(slice.lengthStart.add(lane), ONCE), implied);
          const sum = variable(terms.zero);
          values.open(slice, (parcel) => addLane({ ...args, halves }, slice, parcel, { lane, length, sum }, filling));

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
      },
    );
  },
);
