/** y = alpha·A·x + beta·y from panels. */
import {
  bisect,
  type BoundOf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  memo,
  output,
  type Source,
  struct,
  SUBGROUP,
  unpack,
  type Value,
  variable,
  when,
  whileLoop,
  type Workgroup,
} from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import { sequence } from '../../../core/shape.js';
import type { Job } from '../../../runtime/job.js';
import { bytesASlot } from '../coding/codings.js';
import { headerAt } from '../coding/parcels.js';
import { codedValues } from '../coding/read.js';
import { tileAt, tileParams } from '../csr-tiles.js';
import { joinPieces } from '../pieces.js';
import { type ProductKind, type Terms, type Vectors, vectors } from '../product.js';
import { RowSums } from '../row-sums.js';
import { BATCH, ENDS_RUN, NO_SLOT, type Panels, slotOf, SPAN } from './panels.js';

/** A panel fills a multiprocessor. Several tiles fit, so that some stream while others add up. */
const PANEL_GROUP = { size: 1024, residents: 1 };
const TILE_GROUP = { size: 512, residents: 3 };
/** Loads that a thread has in flight, of x and of batches of sums. */
const IN_FLIGHT = { elements: 7, sums: 4 };
/** In bytes. */
const [WIDEST_LOAD, SECTOR] = [16, 32];

const ONCE = { aligned: true, streaming: true };

/** Visits the multiples of `width` in a range with a workgroup. A thread starts `count` loads before it uses any. */
function inFlight(
  { thread, size }: Workgroup,
  [begin, end]: Expr[],
  width: number,
  count: number,
  load: (at: Expr) => () => void,
): void {
  const step = size * width;
  const visit = (first: Expr): void => {
    const places = sequence(count).map((k) => first.add(k * step));
    places.map((at) => load(at.min(end.sub(width)))).forEach((use, k) => when(places[k].lt(end), use));
  };
  forRange(begin.add(thread.mul(width)), end, visit, step * count);
}

/** Each lane's sum from the start of its run. Bit k of `joins` says that lane k continues the run of the lane before. */
function sumWithinRuns(group: Workgroup, terms: Terms, term: Value, joins: Expr): Value {
  const [sum, self] = [variable(term), constant('u32', 1).shl(group.thread.and(SUBGROUP - 1))];
  const double = (reaching: Expr, distance: number): void =>
    when(reaching.ne(0), () => {
      const earlier = group.shuffle('up', sum.get(), distance);
      sum.set(reaching.and(self).ne(0).select(terms.add(earlier, sum), sum));
      if (2 * distance < SUBGROUP) double(reaching.and(reaching.shl(distance)), 2 * distance);
    });
  double(joins, 1);
  return sum;
}

/** Asks for so many elements from `first`, but for none from `stop` on. */
function prefetchRange(list: Source<Value>, first: Expr, length: number, lane: Expr, stop: Expr): void {
  const [perSector, last] = [SECTOR / bytesOf(list.type), first.add(length).min(stop).sub(1)];
  for (let done = 0; done < length; done += perSector * SUBGROUP)
    list.prefetch(first.add(lane.mul(perSector)).add(done).min(last));
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const runParams = (product: ProductKind, codings: number) => ({
  matrix: struct({
    cols: int,
    runs: int,
    panelStarts: input('i32'),
    runsBefore: input('i32'),
    columns: input('u16'),
    values: struct({ headers: input('i32'), views: codedValues(product.matrix, codings) }),
  }),
  panels: int,
  spansEach: int,
  terms: vectors(product),
  sums: output(product.sum),
});

/** A subgroup writes the sums of the runs that end in these spans. Unless `isFirst` of its panel, one may begin before. */
function sumSpans(
  { matrix, terms, sums }: BoundOf<ReturnType<typeof runParams>>,
  group: Workgroup,
  elementAt: (column: Expr) => Value,
  [begin, end]: Expr[],
  isFirst: Expr,
): void {
  const lane = group.thread.and(SUBGROUP - 1);
  const earlierLanes = constant('u32', 1).shl(lane).sub(1);
  const next = variable(matrix.runsBefore.at(begin));
  const [carry, isOpen] = [variable(terms.zero), variable(constant('bool', false))];

  // The next span's header is read a turn early, so that the values need not wait for it.
  const { headers, views } = matrix.values;
  const stop = headerAt(headers, end).valueStart;
  const upcoming = { valueStart: variable(0), shape: variable(0) };
  const readHeader = (span: Expr): void => {
    const { valueStart, shape } = headerAt(headers, span);
    upcoming.valueStart.set(valueStart);
    upcoming.shape.set(shape);
  };

  /** The last `count` steps of a span. */
  const takeSteps = (span: Expr, count: number, writes: boolean): void => {
    const slot = lane.add(SPAN - count * SUBGROUP);
    const first = span.mul(SPAN).add(slot);
    const columns = sequence(count).map((k) => matrix.columns.at(first.add(k * SUBGROUP), ONCE));
    const values = columns.map(() => variable(constant(views.type, 0)));
    const header = { valueStart: upcoming.valueStart.get(), shape: upcoming.shape.get() };
    const later = span.add(1).min(end.sub(1));
    readHeader(later);
    views.open(header, (parcel) => {
      const valueAt = parcel.from(slot, slot, ONCE);
      values.forEach((value, k) => value.set(valueAt(0, k * SUBGROUP)));
      // The next span is most likely coded as this one is.
      const length = (SPAN * bytesASlot(parcel.coding, views.type, 1)) / bytesOf(views.type);
      if (writes && length > 0) prefetchRange(views.elements, header.valueStart.add(length), length, lane, stop);
    });
    if (writes) prefetchRange(matrix.columns, later.mul(SPAN), SPAN, lane, end.mul(SPAN));
    const products = columns.map((column, k) => terms.times(values[k], elementAt(column.and(ENDS_RUN - 1))));
    products.forEach((product, k) => {
      const isEnd = columns[k].ge(ENDS_RUN);
      const ends = group.ballot(isEnd);
      const term = isOpen.and(lane.eq(0)).select(terms.add(carry, product), product);
      const sum = sumWithinRuns(group, terms, term, ends.not().shl(1));
      isOpen.set(ends.shr(SUBGROUP - 1).eq(0));
      when(isOpen, () => carry.set(group.shuffle('index', sum, SUBGROUP - 1)));
      if (!writes) return;
      when(isEnd, () => sums.store(next.add(ends.and(earlierLanes).popcount().to('i32')), sum));
      next.set(next.add(ends.popcount().to('i32')));
    });
  };
  readHeader(begin.sub(isFirst.select(0, 1)));
  when(isFirst.not(), () => takeSteps(begin.sub(1), 1, false));
  forRange(begin, end, (span) => takeSteps(span, SPAN / SUBGROUP, true));
}

/** The first pass. Each workgroup takes an equal range of spans, and loads each panel of x that it meets, if it `fits`. */
const runsKernel = memo((product: ProductKind, codings: number, width: number, fits: boolean) =>
  groupKernel('panelRuns', PANEL_GROUP, runParams(product, codings), (args, group) => {
    const { matrix, panels, spansEach, terms } = args;
    const { panelStarts } = matrix;
    const held = fits && group.shared(product.x, width);
    const next = variable(group.index.mul(spansEach));
    const stop = next.add(spansEach).min(panelStarts.at(panels));
    const takePanel = (): void => {
      const panel = bisect(0, panels, (candidate) => panelStarts.at(candidate.add(1)).gt(next));
      const [origin, count] = [panel.mul(width), panelStarts.at(panel.add(1)).min(stop).sub(next)];
      const elementAt = (column: Expr): Value => (held ? held.at(column) : terms.x.at(origin.add(column)));
      if (held)
        inFlight(group, [origin.like(0), matrix.cols.sub(origin).min(width)], 1, IN_FLIGHT.elements, (at) => {
          const element = terms.x.at(origin.add(at));
          return () => held.store(at, element);
        });
      group.barrier();
      const subgroup = group.thread.div(SUBGROUP);
      const own = [0, 1].map((k) => next.add(count.mul(subgroup.add(k)).div(group.size / SUBGROUP)));
      when(own[0].lt(own[1]), () => sumSpans(args, group, elementAt, own, own[0].eq(panelStarts.at(panel))));
      group.barrier();
      next.set(next.add(count));
    };
    whileLoop(() => next.lt(stop), takePanel);
    // The last batch is fetched whole.
    const spare = matrix.runs.add(group.thread);
    when(group.index.eq(0).and(spare.lt(matrix.runs.ceilDiv(BATCH).mul(BATCH))), () =>
      args.sums.store(spare, terms.zero),
    );
  }),
);

/** The second pass: a workgroup to a tile. */
const rowsKernel = memo((product: ProductKind, capacity: number, splits: boolean) => {
  const batches = struct({ tileStarts: input('i32'), sources: input('i32'), slots: input('u16') });
  const params = { ...tileParams(product), batches, sums: input(product.sum) };
  const width = Math.min(WIDEST_LOAD / bytesOf(product.sum), BATCH);
  return groupKernel('panelRows', TILE_GROUP, params, (args, group) => {
    const { tileStarts, sources, slots } = args.batches;
    const tile = tileAt(args, group.index, splits);
    const held = group.shared(product.sum, capacity);
    const range = [0, 1].map((k) => tileStarts.at(group.index.add(k)).mul(BATCH));
    forRange(
      group.thread.mul(BATCH),
      tile.rowCount,
      (row) => args.ptr.prefetch(tile.firstRow.add(row)),
      group.size * BATCH,
    );
    inFlight(group, range, width, IN_FLIGHT.sums, (at) => {
      const source = sources.at(at.shr(Math.log2(BATCH))).add(at.and(BATCH - 1));
      const [places, sums] = [slots.vectorAt(at, width, ONCE), args.sums.vectorAt(source, width, { aligned: true })];
      return () => unpack(places).forEach((slot, k) => when(slot.ne(NO_SLOT), () => held.store(slot, unpack(sums)[k])));
    });
    const rows = new RowSums({ group, size: group.size, subgroups: true }, tile, args.terms);
    group.barrier();
    rows.emit((place) => held.at(slotOf(place)));
  });
});

export function panelSpmv(job: Job, product: ProductKind, matrix: Panels, terms: Vectors): void {
  const { width, capacity, rows, ptr, runs, panelStarts, runsBefore } = matrix;
  const { count, cuts, pieceRows } = matrix.tiles;
  const { workers, groupBytes } = job.capabilities;
  const sums = job.alloc(product.sum, BATCH * Math.ceil(runs / BATCH));
  const pieces = pieceRows && job.alloc(product.sum, pieceRows.length);
  const [panels, spansEach] = [panelStarts.length - 1, Math.ceil(runsBefore.length / workers)];
  job.run(runsKernel(product, matrix.values.codings, width, width * bytesOf(product.x) <= groupBytes), workers, {
    matrix,
    panels,
    spansEach,
    terms,
    sums,
  });
  const args = { ptr, rows, cuts, terms, pieces, batches: matrix, sums, idx: undefined, values: undefined };
  job.run(rowsKernel(product, capacity, pieces !== undefined), count, args);
  if (pieceRows && pieces) joinPieces(job, product, pieceRows, pieces, terms);
}
