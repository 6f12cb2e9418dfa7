/**
 * Ordering each window's rows: a counting sort, longest first, if it saves padding. Long rows leave holes. A CPU item
 * or a GPU workgroup takes a window.
 */
import {
  type BoundOf,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  localArray,
  memo,
  type Memory,
  output,
  type Source,
  variable,
  when,
} from '../../../compiler/language.js';
import { HOLE, RUN_STEPS, WINDOW } from './slices.js';

/** No row longer than this gets a lane to itself. */
export const MAX_SHORT = 256;

/** A row is long, too, past this many times its window's mean: it would pad a whole slice to its own length. */
const LONG_OVER_MEAN = 3;

/** How slices suit a device. */
export interface SliceStyle {
  readonly lanes: number;
  /** Whether the kernel can add a slice's lanes together. If not, every run is a piece, with a sum for each lane. */
  readonly sumsLanes: boolean;
  /** Rows up to the first length are always short, and rows past the second never. */
  readonly short: readonly [number, number];
}

interface Window {
  readonly first: Expr;
  readonly count: Expr;
  lengthOf(offset: Expr): Expr;
}

export function windowAt(ptr: Source, rows: Expr, index: Expr): Window {
  const first = index.mul(WINDOW);
  const lengthOf = (offset: Expr): Expr => ptr.at(first.add(offset).add(1)).sub(ptr.at(first.add(offset)));
  return { first, count: rows.sub(first).min(WINDOW), lengthOf };
}

/** `limits` gets the longest short row of each window, negated if the window is sorted. */
const params = {
  ptr: input('i32'),
  rows: int,
  least: int,
  most: int,
  order: output('u16'),
  limits: output('i32'),
  sliceCounts: output('i32'),
  pieceCounts: output('i32'),
};

/** What both schedules decide alike about a window whose rows, each cut to `most`, have `total` entries. */
class Arrangement {
  readonly limit: Expr;
  /** A bin for each length, from the limit down to 0, and then one for the long rows. */
  readonly binCount: Expr;

  constructor(
    private readonly args: BoundOf<typeof params>,
    private readonly lanes: number,
    private readonly sumsLanes: boolean,
    private readonly window: Window,
    private readonly total: Expr,
  ) {
    this.limit = total.mul(LONG_OVER_MEAN).div(window.count).max(args.least).min(args.most);
    this.binCount = this.limit.add(2);
  }

  binOf(length: Expr): Expr {
    return length.gt(this.limit).select(this.limit.add(1), this.limit.sub(length));
  }

  /** The steps that a row takes in its lane, and the runs and pieces that it makes. */
  costOf(length: Expr): { steps: Expr; runs: Expr; pieces: Expr } {
    const isLong = length.gt(this.limit);
    const runs = isLong.select(length.ceilDiv(RUN_STEPS * this.lanes), 0);
    return { steps: isLong.select(0, length), runs, pieces: this.sumsLanes ? runs.gt(1).select(runs, 0) : runs };
  }

  /** Whether to sort, from the rows in each bin and the steps without sorting. `visit` is told where each bin starts. */
  shouldSort(bins: Source, plainSteps: Expr, visit: (bin: Expr, start: Expr) => void): Expr {
    const { lanes, limit } = this;
    const [placed, sortedSteps] = [variable(0), variable(0)];
    forRange(0, this.binCount, (bin) => {
      const next = placed.add(bins.at(bin));
      sortedSteps.set(sortedSteps.add(next.ceilDiv(lanes).sub(placed.ceilDiv(lanes)).mul(limit.sub(bin).max(0))));
      visit(bin, placed);
      placed.set(next);
    });
    // Sorting costs a half for each row, and the chance to share indices: it must save clearly more.
    return plainSteps
      .sub(sortedSteps)
      .mul(lanes)
      .gt(this.window.count.div(2).add(this.total.div(32)));
  }

  place(rank: Expr, row: Expr, length: Expr): void {
    this.args.order.store(this.window.first.add(rank), length.gt(this.limit).select(HOLE, row));
  }

  finish(index: Expr, sorted: Expr, runs: Expr, pieces: Expr): void {
    const { args, lanes, limit } = this;
    const { first, count } = this.window;
    forRange(count, count.ceilDiv(lanes).mul(lanes), (lane) => args.order.store(first.add(lane), HOLE));
    args.limits.store(index, sorted.select(limit.neg(), limit));
    args.sliceCounts.store(index, count.ceilDiv(lanes).add(runs));
    args.pieceCounts.store(index, pieces);
  }
}

export const cpuArrange = memo((lanes: number, sumsLanes: boolean) =>
  kernel('arrangeWindows', params, (args, index) => {
    const window = windowAt(args.ptr, args.rows, index);
    const { count, lengthOf } = window;
    const [total, runs, pieces, widest, plainSteps] = [0, 0, 0, 0, 0].map((zero) => variable(zero));
    forRange(0, count, (row) => total.set(total.add(lengthOf(row).min(args.most))));
    const plan = new Arrangement(args, lanes, sumsLanes, window, total);

    const bins = localArray('i32', MAX_SHORT + 2);
    forRange(0, plan.binCount, (bin) => bins.store(bin, 0));
    forRange(0, count, (row) => {
      const length = lengthOf(row);
      const [cost, before] = [plan.costOf(length), row.rem(lanes).eq(0).select(0, widest)];
      bins.update(plan.binOf(length), (rowsInBin) => rowsInBin.add(1));
      runs.set(runs.add(cost.runs));
      pieces.set(pieces.add(cost.pieces));
      widest.set(before.max(cost.steps));
      plainSteps.set(plainSteps.add(widest).sub(before));
    });
    const sorted = plan.shouldSort(bins, plainSteps, (bin, start) => bins.store(bin, start));
    forRange(0, count, (row) => {
      const length = lengthOf(row);
      const rank = bins.at(plan.binOf(length));
      bins.store(plan.binOf(length), rank.add(1));
      plan.place(sorted.select(rank, row), row, length);
    });
    plan.finish(index, sorted, runs, pieces);
  }),
);

const GROUP = 128;

/** The counts are atomic. To keep the sort stable, a thread then takes a bin, and finds its rows in order. */
export const gpuArrange = memo((lanes: number, sumsLanes: boolean) =>
  groupKernel('arrangeWindows', GROUP, params, (args, group) => {
    const { thread } = group;
    const window = windowAt(args.ptr, args.rows, group.index);
    const zeros = (length: number): Memory => {
      const counters = group.shared('i32', length);
      forRange(thread, length, (at) => counters.store(at, 0), GROUP);
      return counters;
    };
    const [total, runs, pieces, widest, bins] = [1, 1, 1, WINDOW / lanes, MAX_SHORT + 2].map(zeros);
    const [lengths, starts] = [group.shared('i32', WINDOW), group.shared('i32', MAX_SHORT + 2)];
    const forOwnRows = (visit: (row: Expr) => void): void => forRange(thread, window.count, visit, GROUP);
    group.barrier();
    forOwnRows((row) => {
      lengths.store(row, window.lengthOf(row));
      total.atomic('add', 0, lengths.at(row).min(args.most));
    });
    group.barrier();

    const plan = new Arrangement(args, lanes, sumsLanes, window, total.at(0));
    forOwnRows((row) => {
      const cost = plan.costOf(lengths.at(row));
      bins.atomic('add', plan.binOf(lengths.at(row)), 1);
      widest.atomic('max', row.div(lanes), cost.steps);
      when(cost.runs.gt(0), () => {
        runs.atomic('add', 0, cost.runs);
        pieces.atomic('add', 0, cost.pieces);
      });
    });
    group.barrier();

    const plainSteps = variable(0);
    forRange(0, WINDOW / lanes, (slice) => plainSteps.set(plainSteps.add(widest.at(slice))));
    const sorted = plan.shouldSort(bins, plainSteps, (bin, start) =>
      when(bin.rem(GROUP).eq(thread), () => starts.store(bin, start)),
    );
    const placeBin = (bin: Expr): void => {
      const rank = variable(starts.at(bin));
      forRange(0, bins.at(bin).gt(0).select(window.count, 0), (row) =>
        when(plan.binOf(lengths.at(row)).eq(bin), () => {
          plan.place(rank, row, lengths.at(row));
          rank.set(rank.add(1));
        }),
      );
    };
    when(
      sorted,
      () => forRange(thread, plan.binCount, placeBin, GROUP),
      () => forOwnRows((row) => plan.place(row, row, lengths.at(row))),
    );
    when(thread.eq(0), () => plan.finish(group.index, sorted, runs.at(0), pieces.at(0)));
  }),
);
