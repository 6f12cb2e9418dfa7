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
  type Variable,
  variable,
  when,
} from '../../../compiler/language.js';
import { BLOCK, drifts } from '../../../compiler/math/sum.js';
import { bytesOf } from '../../../core/dtype.js';
import { sequence } from '../../../core/shape.js';
import { PLUS_TIMES } from '../../semiring.js';
import { AHEAD, CACHE_LINE } from '../../prefetch.js';
import { padsWithZero } from '../coding/codings.js';
import type { ParcelReader } from '../coding/read.js';
import type { ProductKind } from '../product.js';
import { HOLE, multiplyParams, RARE, RowSlice, WINDOW } from './slices.js';

export const CPU_LANES = 16;

/** Rows ahead that x and y are asked for. A sorted window visits both in an order that no hardware can foresee. */
const ROWS_AHEAD = 3 * WINDOW;

/** Elements ahead that x is asked for, on each diagonal of a shared slice. */
const ALONG_A_DIAGONAL = 128;

type Args = BoundOf<ReturnType<typeof multiplyParams>>;

type Sums = readonly Variable<Value>[];

/** Something for each of a slice's vectors, given its first lane. */
type ByVector<V> = (start: number) => V;

/** Asks for as many elements as a slice has lanes. */
function prefetchLanes(list: Source<Value>, first: Expr): void {
  for (let lane = 0; lane < CPU_LANES; lane += CACHE_LINE / bytesOf(list.type)) list.prefetch(first.add(lane));
}

/** With `masked`, padding is left out. Without, it adds 0·x. */
function addLanes(
  { bytes, halves, words, terms }: Args,
  slice: RowSlice,
  parcel: ParcelReader,
  sums: Sums,
  masked: boolean,
  rare: number,
): void {
  const { steps, columnStart, base, row } = slice;
  const width = CPU_LANES / sums.length;
  const perLane = (start: number, value: (lane: number) => number): Expr =>
    pack(sequence(width).map((lane) => constant('i32', value(start + lane))));

  function addStep(step: Expr, elements: ByVector<Value>, stored?: ByVector<Expr>): void {
    const slot = step.mul(CPU_LANES);
    const valuesAt = parcel.from(step, slot);
    parcel.prefetch(step, slot, CPU_LANES);
    sums.forEach((sum, part) => {
      const start = part * width;
      const term = terms.times(valuesAt(0, start, width), elements(start));
      sum.set(terms.add(sum, stored ? stored(start).select(term, terms.zero) : term));
    });
  }

  function addShared(step: Expr): void {
    const pair = columnStart.shr(1).add(step.mul(2));
    const [column, mask] = [row.add(words.at(pair)), words.at(pair.add(1))];
    const elements: ByVector<Value> = (start) => terms.x.vectorAt(column.add(start), width);
    const stored: ByVector<Expr> = (start) =>
      perLane(start, (lane) => 1 << lane)
        .and(mask)
        .ne(0);
    prefetchLanes(terms.x, column.add(ALONG_A_DIAGONAL));
    if (!masked) return addStep(step, elements);
    when(
      mask.eq(-1),
      () => addStep(step, elements),
      () => addStep(step, elements, stored),
    );
  }

  /** Steps are counted in the type of the sums, so that a comparison gives a mask of their width. */
  const counted = (count: Expr): Expr => (terms.zero.parts[0].isFloat ? count.to(terms.zero.parts[0].type) : count);

  function lengthsOf(start: number): Expr {
    const even = slice.is('RUN').select(slice.runLength(perLane(start, (lane) => lane)), steps);
    return counted(choose(slice.is('RAGGED'), () => halves.vectorAt(slice.lengthStart.add(start), width), even));
  }

  /** `locate` gives where a step's indices are, and what they count from. */
  function addGathered(indices: Source, locate: (step: Expr) => [first: Expr, origin?: Expr]): void {
    const lengths = masked ? sums.map((_, part) => lengthsOf(part * width)) : undefined;
    terms.forTerms(sums, 0, steps, (step) => {
      const [first, origin] = locate(step);
      const columnOf = (index: Expr): Expr => origin?.add(index) ?? index;
      indices.prefetch(first.add(AHEAD));
      addStep(
        step,
        (start) => terms.x.gather(sequence(width).map((lane) => columnOf(indices.at(first.add(start + lane))))),
        lengths && ((start) => lengths[start / width].gt(counted(step))),
      );
    });
  }

  // A stencil's slice has so few steps that even asking for a block's end would show.
  const addFew = (): void => forRange(0, steps, addShared);
  const addDiagonals = (): void =>
    drifts(terms.zero.type)
      ? when(steps.le(BLOCK.product), addFew, () => terms.forTerms(sums, 0, steps, addShared))
      : addFew();
  const addSingly = (): void => addGathered(halves, (step) => [columnStart.add(step.mul(CPU_LANES)), base]);
  const addBlocks = (): void => {
    const blockAt = slice.blocks();
    addGathered(halves, (step) => {
      const [block, within] = blockAt(step);
      return [columnStart.add(block.mul(CPU_LANES)), base.add(within)];
    });
  };
  const addNarrow = (): void => (rare & RARE.BLOCKS ? when(slice.blockWidth.gt(1), addBlocks, addSingly) : addSingly());
  const addWide = (): void => addGathered(words, (step) => [columnStart.shr(1).add(step.mul(CPU_LANES))]);
  const addBytes = (): void => addGathered(bytes, (step) => [columnStart.mul(2).add(step.mul(CPU_LANES)), base]);
  const addOthers = (): void => (rare & RARE.BYTES ? when(slice.has('BYTES'), addBytes, addWide) : addWide());
  when(slice.has('SHARED'), addDiagonals, () => when(slice.has('NARROW'), addNarrow, addOthers));
}

function finishSlice({ halves, terms, pieces }: Args, slice: RowSlice, sums: Sums, totalOf: () => Value): void {
  const { row } = slice;
  const eachVector = (visit: (start: number, sum: Value) => void) => (): void =>
    sums.forEach((sum, part) => visit(part * sum.lanes, sum));
  // The index starts with rows or with lengths, and either marks the holes.
  const listed = (lane: Expr | number): Expr => halves.at(slice.indexStart.add(lane));

  const finishInOrder = eachVector((start, sum) => terms.finish(row.add(start), sum));
  const finishSorted = eachVector((start, sum) => terms.finishEach((lane) => row.add(listed(start + lane)), sum));

  function finishRun(): void {
    const total = totalOf();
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
function lookAhead({ terms }: Args, slice: RowSlice, index: Expr, slope: Expr): void {
  const row = slice.row.add(slice.is('SORTED').select(index.mul(CPU_LANES).and(WINDOW - 1), 0)).add(ROWS_AHEAD);
  prefetchLanes(terms.y, row);
  // Two places cover all of x for up to two columns a row.
  for (const lane of [0, CPU_LANES / 2]) prefetchLanes(terms.x, row.add(lane).to('f32').mul(slope).to('i32'));
}

/**
 * `slope` is columns a row. In an ordinary product, padding that reads as 0 adds 0·x, which changes no bit of a sum unless
 * it makes it NaN. So it needs masks only to do such a slice again.
 */
export const cpuKernel = memo((product: ProductKind, codings: number, rare: number) =>
  kernel('sellSpmv', { ...multiplyParams(product, codings), slope: scalar('f32') }, (args, share) =>
    forRange(args.shares.at(share), args.shares.at(share.add(1)), (index) => {
      const { terms, values } = args;
      const slice = new RowSlice(args.headers, index, CPU_LANES);
      when(slice.has('SHARED').or(slice.is('RUN')).not(), () => lookAhead(args, slice, index, args.slope));
      const zeros = splat(terms.zero, CPU_LANES / terms.zero.parts.length);
      const sums = terms.zero.parts.map(() => variable(zeros));
      const totalOf = (): Value => foldLanes((sums as readonly Value[]).reduce(terms.add), terms.add);
      values.open(slice, (parcel) => {
        const masked = product.ring !== PLUS_TIMES || !padsWithZero(parcel.coding);
        addLanes(args, slice, parcel, sums, masked, rare);
        if (masked || !terms.zero.parts[0].isFloat) return;
        when(totalOf().isNaN(), () => {
          sums.forEach((sum) => sum.set(zeros));
          addLanes(args, slice, parcel, sums, true, rare);
        });
      });
      finishSlice(args, slice, sums, totalOf);
    }),
  ),
);
