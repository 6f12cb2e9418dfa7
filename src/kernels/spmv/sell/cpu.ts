/** Sliced ELL on the CPU: a slice is a vector of sums, or two if they are complex. */
import {
  type BoundOf,
  choose,
  constant,
  type Expr,
  foldLanes,
  forRange,
  kernel,
  localArray,
  memo,
  pack,
  scalar,
  type Source,
  splat,
  type Value,
  variable,
  when,
} from '../../../compiler/language.js';
import { BLOCK, drifts } from '../../../compiler/math/sum.js';
import { bytesOf } from '../../../core/dtype.js';
import { sequence } from '../../../core/shape.js';
import { PLUS_TIMES } from '../../semiring.js';
import { AHEAD, CACHE_LINE } from '../../prefetch.js';
import type { ProductKind } from '../product.js';
import { HOLE, multiplyParams, Slice, WINDOW } from './slices.js';

export const CPU_LANES = 16;

/** Rows ahead that x and y are asked for. A sorted window visits both in an order that no hardware can foresee. */
const ROWS_AHEAD = 3 * WINDOW;

/** Elements ahead that x is asked for, on each diagonal of a shared slice. */
const ALONG_A_DIAGONAL = 128;

type Args = BoundOf<ReturnType<typeof multiplyParams>>;

/** Something for each of a slice's vectors, given its first lane. */
type ByVector<V> = (start: number) => V;

/** Asks for as many elements as a slice has lanes. */
function prefetchLanes(list: Source<Value>, first: Expr): void {
  for (let lane = 0; lane < CPU_LANES; lane += CACHE_LINE / bytesOf(list.type)) list.prefetch(first.add(lane));
}

/** With `masked`, padding is left out. Without, it adds 0·x. */
function sumLanes({ halves, words, values, terms }: Args, slice: Slice, masked: boolean): Value[] {
  const { steps, columnStart, base, row } = slice;
  const width = CPU_LANES / terms.zero.parts.length;
  const sums = sequence(CPU_LANES / width).map(() => variable(splat(terms.zero, width)));
  const perLane = (start: number, value: (lane: number) => number): Expr =>
    pack(sequence(width).map((lane) => constant('i32', value(start + lane))));

  function addStep(step: Expr, elements: ByVector<Value>, stored: ByVector<Expr>): void {
    const first = slice.valueStart.add(step.mul(CPU_LANES));
    prefetchLanes(values, first.add(AHEAD));
    sums.forEach((sum, part) => {
      const start = part * width;
      const term = terms.times(values.vectorAt(first.add(start), width), elements(start));
      sum.set(terms.add(sum, masked ? stored(start).select(term, terms.zero) : term));
    });
  }

  function addShared(step: Expr): void {
    const pair = columnStart.shr(1).add(step.mul(2));
    const column = row.add(words.at(pair));
    prefetchLanes(terms.x, column.add(ALONG_A_DIAGONAL));
    addStep(
      step,
      (start) => terms.x.vectorAt(column.add(start), width),
      (start) =>
        perLane(start, (lane) => 1 << lane)
          .and(words.at(pair.add(1)))
          .ne(0),
    );
  }

  function lengthsOf(start: number): Expr {
    const even = slice.is('RUN').select(slice.runLength(perLane(start, (lane) => lane)), steps);
    return choose(slice.is('RAGGED'), () => halves.vectorAt(slice.lengthStart.add(start), width), even);
  }

  function addGathered(indices: Source, from: Expr, columnOf: (index: Expr) => Expr): void {
    const lengths = masked ? sums.map((_, part) => lengthsOf(part * width)) : [];
    terms.forTerms(sums, 0, steps, (step) => {
      const first = from.add(step.mul(CPU_LANES));
      indices.prefetch(first.add(AHEAD));
      addStep(
        step,
        (start) => terms.x.gather(sequence(width).map((lane) => columnOf(indices.at(first.add(start + lane))))),
        (start) => lengths[start / width].gt(step),
      );
    });
  }

  // A stencil's slice has so few steps that even asking for a block's end would show.
  const addFew = (): void => forRange(0, steps, addShared);
  const addDiagonals = (): void =>
    drifts(terms.zero.type)
      ? when(steps.le(BLOCK.product), addFew, () => terms.forTerms(sums, 0, steps, addShared))
      : addFew();
  const addNarrow = (): void => addGathered(halves, columnStart, (index) => base.add(index));
  const addWide = (): void => addGathered(words, columnStart.shr(1), (index) => index);
  when(slice.is('SHARED'), addDiagonals, () => when(slice.is('NARROW'), addNarrow, addWide));
  return sums.map((sum) => sum.get());
}

function finishSlice({ halves, terms, pieces }: Args, slice: Slice, sums: readonly Value[], total: Value): void {
  const { row } = slice;
  const eachVector = (visit: (start: number, sum: Value) => void) => (): void =>
    sums.forEach((sum, part) => visit(part * sum.lanes, sum));
  // The index starts with rows or with lengths, and either marks the holes.
  const listed = (lane: Expr | number): Expr => halves.at(slice.indexStart.add(lane));

  const finishInOrder = eachVector((start, sum) => terms.finish(row.add(start), sum));
  const finishSorted = eachVector((start, sum) => terms.finishEach((lane) => row.add(listed(start + lane)), sum));

  function finishRun(): void {
    when(
      slice.is('PIECE'),
      () => pieces.store(row, total),
      () => terms.finish(row, total),
    );
  }

  function finishWithHoles(): void {
    const byLane = localArray(terms.zero.type, CPU_LANES);
    eachVector((start, sum) => byLane.store(start, sum))();
    forRange(0, CPU_LANES, (lane) => {
      const offset = listed(lane);
      when(offset.ne(HOLE), () => terms.finish(row.add(slice.is('SORTED').select(offset, lane)), byLane.at(lane)));
    });
  }

  const finishRows = (): void => when(slice.is('SORTED'), finishSorted, finishInOrder);
  when(slice.is('RUN'), finishRun, () => when(slice.is('HOLES'), finishWithHoles, finishRows));
}

/** Asks for a later part of y, and of x where the diagonal will be by then. A window's slices take turns to cover one. */
function lookAhead({ terms }: Args, slice: Slice, index: Expr, slope: Expr): void {
  const row = slice.row.add(slice.is('SORTED').select(index.mul(CPU_LANES).and(WINDOW - 1), 0)).add(ROWS_AHEAD);
  prefetchLanes(terms.y, row);
  // Two places cover all of x for up to two columns a row.
  for (const lane of [0, CPU_LANES / 2]) prefetchLanes(terms.x, row.add(lane).to('f32').mul(slope).to('i32'));
}

/**
 * `slope` is columns a row. In an ordinary product, padding adds 0·x, which changes no bit of a sum unless it makes it
 * NaN. So masks are needed only to do such a slice again.
 */
export const cpuKernel = memo((product: ProductKind) =>
  kernel('sellSpmv', { ...multiplyParams(product), slope: scalar('f32') }, (args, share) =>
    forRange(args.shares.at(share), args.shares.at(share.add(1)), (index) => {
      const slice = new Slice(args.headers, index, CPU_LANES);
      const totalOf = (sums: readonly Value[]): Value => foldLanes(sums.reduce(args.terms.add), args.terms.add);
      when(slice.is('SHARED', 'RUN').not(), () => lookAhead(args, slice, index, args.slope));
      const isOrdinary = product.ring === PLUS_TIMES;
      const first = sumLanes(args, slice, !isOrdinary);
      const [sums, total] = [first.map((sum) => variable(sum)), variable(totalOf(first))];
      if (isOrdinary && total.parts[0].isFloat) {
        when(total.isNaN(), () => {
          const again = sumLanes(args, slice, true);
          sums.forEach((sum, part) => sum.set(again[part]));
          total.set(totalOf(again));
        });
      }
      finishSlice(args, slice, sums, total);
    }),
  ),
);
