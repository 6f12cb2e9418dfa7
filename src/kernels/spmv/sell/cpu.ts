/** Sliced ELL on the CPU: a slice is a few vectors of sums. */
import {
  type BoundOf,
  choose,
  constant,
  type Expr,
  forRange,
  kernel,
  localArray,
  memo,
  pack,
  reduceTree,
  splat,
  unpack,
  type Value,
  variable,
  when,
} from '../../../compiler/language.js';
import { sequence } from '../../../core/shape.js';
import type { Product } from '../product.js';
import { HOLE, multiplyParams, Slice } from './slices.js';

/** Lanes a vector, and a slice. Two vectors halve the headers and offsets that are read for each row. */
const VECTOR = 8;
export const CPU_LANES = 2 * VECTOR;

/** Each vector's first lane. */
const STARTS = sequence(CPU_LANES / VECTOR).map((part) => part * VECTOR);

/** Values asked for ahead of use: the hardware's own prefetching stops at each page, and falls behind the gathers. */
const AHEAD = 384;

type Args = BoundOf<ReturnType<typeof multiplyParams>>;

const perLane = (start: number, value: (lane: number) => number): Expr =>
  pack(sequence(VECTOR).map((lane) => constant('i32', value(start + lane))));

const least = (a: Expr, b: Expr): Expr => a.min(b);

function sumLanes({ halves, words, values, terms }: Args, slice: Slice): Value[] {
  const { steps, columnStart, base, row } = slice;
  const sums = STARTS.map(() => variable(splat(terms.zero, VECTOR)));

  /** Adds one step. `elements` gives x for the lanes from a start, and `stored` says which of them count. */
  function addStep(step: Expr, elements: (start: number) => Value, stored?: (start: number) => Expr): void {
    const first = slice.valueStart.add(step.mul(CPU_LANES));
    STARTS.forEach((start, part) => {
      values.prefetch(first.add(start + AHEAD));
      const term = terms.times(values.vectorAt(first.add(start), VECTOR), elements(start));
      sums[part].set(terms.add(sums[part], stored ? stored(start).select(term, terms.zero) : term));
    });
  }

  function addShared(step: Expr): void {
    const [offset, mask] = [0, 1].map((word) => words.at(columnStart.shr(1).add(step.mul(2)).add(word)));
    const elements = (start: number): Value => terms.x.vectorAt(row.add(offset).add(start), VECTOR);
    const stored = (start: number): Expr =>
      perLane(start, (lane) => 1 << lane)
        .and(mask)
        .ne(0);
    when(
      mask.eq(-1),
      () => addStep(step, elements),
      () => addStep(step, elements, stored),
    );
  }

  function addGathered(columnAt: (slot: Expr, lane: number) => Expr): void {
    const elementsAt = (step: Expr) => (start: number) =>
      terms.x.gather(sequence(VECTOR).map((lane) => columnAt(step.mul(CPU_LANES), start + lane)));
    const lengths = STARTS.map((start) => {
      const ofRun = slice.runLength(perLane(start, (lane) => lane));
      return choose(slice.is('RAGGED'), () => halves.vectorAt(slice.lengthStart.add(start), VECTOR), ofRun);
    });
    const lastLane = constant('i32', CPU_LANES - 1);
    const shortest = (): Expr => reduceTree(unpack(reduceTree(lengths, least)), least).min(steps);
    const full = choose(slice.is('RAGGED'), shortest, slice.is('RUN').select(slice.runLength(lastLane), steps));
    forRange(0, full, (step) => addStep(step, elementsAt(step)));
    forRange(full, steps, (step) => addStep(step, elementsAt(step), (start) => lengths[start / VECTOR].gt(step)));
  }

  const addNarrow = (): void => addGathered((slot, lane) => base.add(halves.at(columnStart.add(slot).add(lane))));
  const addWide = (): void => addGathered((slot, lane) => words.at(columnStart.shr(1).add(slot).add(lane)));
  when(
    slice.is('SHARED'),
    () => forRange(0, steps, addShared),
    () => when(slice.is('NARROW'), addNarrow, addWide),
  );
  return sums;
}

function finishSlice({ halves, terms, pieces }: Args, slice: Slice, sums: readonly Value[]): void {
  const { row } = slice;
  const finishInOrder = (): void => STARTS.forEach((start, part) => terms.finish(row.add(start), sums[part]));

  function finishRun(): void {
    const total = reduceTree(unpack(reduceTree(sums, terms.add)), terms.add);
    when(
      slice.is('PIECE'),
      () => pieces.store(row, total),
      () => terms.finish(row, total),
    );
  }

  function finishScattered(): void {
    const byLane = localArray(terms.zero.type, CPU_LANES);
    STARTS.forEach((start, part) => byLane.store(start, sums[part]));
    // The index starts with rows or with lengths, and either marks the holes.
    forRange(0, CPU_LANES, (lane) => {
      const listed = halves.at(slice.indexStart.add(lane));
      when(listed.ne(HOLE), () => terms.finish(row.add(slice.is('SORTED').select(listed, lane)), byLane.at(lane)));
    });
  }

  when(slice.is('RUN'), finishRun, () => when(slice.is('SORTED', 'HOLES'), finishScattered, finishInOrder));
}

export const cpuKernel = memo((product: Product) =>
  kernel('sellSpmv', multiplyParams(product), (args, share) =>
    forRange(args.shares.at(share), args.shares.at(share.add(1)), (index) => {
      const slice = new Slice(args.headers, index, CPU_LANES);
      finishSlice(args, slice, sumLanes(args, slice));
    }),
  ),
);
