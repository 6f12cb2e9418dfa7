/** The last step to sliced ELL: writing the index and the values. */
import {
  bisect,
  type BoundOf,
  breakIf,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  struct,
  variable,
  view,
  when,
} from '../../../compiler/language.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job } from '../../../runtime/job.js';
import type { Csr, CsrIndex } from '../../levels/csr.js';
import { itemsOf, type Parcel, type ParcelAt, type Parcels } from '../coding/parcels.js';
import { HEADER, HEADER_WORDS, HOLE, RARE, RowSlice, type SliceOutline, WINDOW } from './slices.js';

const unpacked = { ptr: input('i32'), idx: input('i32'), sources: input('i32'), order: input('u16') };
const outlined = { ...unpacked, headers: input('i32') };

interface Lane {
  readonly lane: Expr;
  /** Its row within the window, or HOLE. Nothing for a run. */
  readonly offset: Expr;
  readonly length: Expr;
  /** Its first CSR entry. */
  readonly begin: Expr;
  /** Visits each step, with the CSR entry that goes there, unless it is padding. */
  forEachStep(visit: (step: Expr, stored: Expr, entry: Expr) => void): void;
}

type Outlined = BoundOf<typeof outlined>;

function laneOf({ ptr, idx, order }: Outlined, slice: RowSlice, source: Expr, lane: Expr, onGpu: boolean): Lane {
  const offset = choose(slice.is('RUN').not(), () => order.at(source.add(lane)), HOLE);
  const row = source.and(-WINDOW).add(offset);
  const begin = choose(offset.ne(HOLE), () => ptr.at(row), source.add(lane));
  const length = choose(
    offset.ne(HOLE),
    () => ptr.at(row.add(1)).sub(begin),
    slice.is('RUN').select(slice.runLength(lane), 0),
  );
  const forEachStep: Lane['forEachStep'] = (visit) => {
    const { steps } = slice;
    const [stride, hasGaps] = [slice.is('RUN').select(slice.lanes, 1), slice.has('SHARED').and(length.lt(steps))];
    const offsetAt = (step: Expr): Expr => idx.at(ptr.at(slice.base).add(step)).sub(slice.base);
    function testingEach(): void {
      const taken = variable(0);
      forRange(0, steps, (step) => {
        const [entry, stored] = [begin.add(taken.mul(stride)), variable(taken.lt(length))];
        when(hasGaps.and(stored), () => stored.set(idx.at(entry).sub(row).eq(offsetAt(step))));
        visit(step, stored, entry);
        taken.set(taken.add(stored.to('i32')));
      });
    }
    function paddingLast(): void {
      forRange(0, length, (step) => visit(step, constant('bool', true), begin.add(step.mul(stride))));
      forRange(length, steps, (step) => visit(step, constant('bool', false), begin));
    }
    // A subgroup's stores lie side by side only while its threads keep in step.
    if (onGpu) testingEach();
    else when(hasGaps, testingEach, paddingLast);
  };
  return { lane, offset, length, begin, forEachStep };
}

/** What an item packs: one lane of a slice on a GPU, and all of them on the CPU. */
interface Part {
  readonly number: Expr;
  readonly slice: RowSlice;
  readonly source: Expr;
  forEachLane(visit: (lane: Lane) => void, isDone?: () => Expr): void;
  /** Visits this item's share of the slice's steps. */
  shareSteps(visit: (step: Expr) => void): void;
}

function partAt(args: Outlined, item: Expr, lanes: number, onGpu: boolean): Part {
  const [index, ownLane] = [onGpu ? item.shr(Math.log2(lanes)) : item, item.and(lanes - 1)];
  const [slice, source] = [new RowSlice(args.headers, index, lanes), args.sources.at(index)];
  return {
    number: index,
    slice,
    source,
    forEachLane(visit, isDone) {
      const visitLane = (lane: Expr): void => visit(laneOf(args, slice, source, lane, onGpu));
      if (onGpu) return visitLane(ownLane);
      forRange(0, lanes, (lane) => {
        if (isDone) breakIf(isDone());
        visitLane(lane);
      });
    },
    shareSteps: (visit) => forRange(onGpu ? ownLane : 0, slice.steps, visit, onGpu ? lanes : 1),
  };
}

const indexKernel = memo((lanes: number, onGpu: boolean, rare: number) =>
  kernel('packSliceIndex', { ...outlined, index: output('u16') }, (args, item) => {
    const { ptr, idx, index } = args;
    const { slice, source, forEachLane, shareSteps } = partAt(args, item, lanes, onGpu);
    const { columnStart, base } = slice;
    const storeHalf = (half: Expr, value: Expr): void => index.store(columnStart.add(half), value);
    const storeWord = (word: Expr, value: Expr): void => {
      storeHalf(word.mul(2), value);
      storeHalf(word.mul(2).add(1), value.shr(16));
    };

    function storeOffset(step: Expr): void {
      storeWord(step.mul(2), idx.at(ptr.at(base).add(step)).sub(base));
      storeWord(step.mul(2).add(1), constant('i32', -1));
    }

    const storeStride = (): void =>
      when(item.and(lanes - 1).eq(0), () => storeWord(item.like(0), idx.at(source.add(1)).sub(base)));

    function storeLane({ lane, offset, length, forEachStep }: Lane): void {
      when(slice.is('SORTED'), () => index.store(slice.indexStart.add(lane), offset));
      when(slice.is('RAGGED'), () => index.store(slice.lengthStart.add(lane), offset.eq(HOLE).select(HOLE, length)));
      const columnOf = (stored: Expr, entry: Expr): Expr => choose(stored, () => idx.at(entry).sub(base), 0);
      const storeColumns = (store: typeof storeHalf) => (): void =>
        forEachStep((step, stored, entry) => store(step.mul(lanes).add(lane), columnOf(stored, entry)));
      const storeBlocks = (): void => {
        const blockAt = slice.blocks();
        forEachStep((step, stored, entry) => {
          const [block, within] = blockAt(step);
          when(within.eq(0), () => storeHalf(block.mul(lanes).add(lane), columnOf(stored, entry)));
        });
      };
      const storeNarrow =
        rare & RARE.BLOCKS
          ? () => when(slice.blockWidth.gt(1), storeBlocks, storeColumns(storeHalf))
          : storeColumns(storeHalf);
      // An item writes a half's low byte first.
      const storeBytes = (): void =>
        forEachStep((step, stored, entry) => {
          const half = onGpu ? step.shr(1).mul(lanes).add(lane) : step.mul(lanes).add(lane).shr(1);
          const column = columnOf(stored, entry);
          const withLow = (): Expr => index.at(columnStart.add(half)).or(column.shl(8));
          storeHalf(half, choose((onGpu ? step : lane).and(1).ne(0), withLow, column));
        });
      const storeWide = storeColumns(storeWord);
      when(slice.has('NARROW'), storeNarrow, () =>
        rare & RARE.BYTES ? when(slice.has('BYTES'), storeBytes, storeWide) : storeWide(),
      );
    }

    when(
      slice.has('SHARED'),
      () => shareSteps(storeOffset),
      () => (onGpu ? when(slice.has('STRIDED'), storeStride, () => forEachLane(storeLane)) : forEachLane(storeLane)),
    );
  }),
);

/** Shared slices start with full masks. The few lanes that lack an entry take themselves out. */
const maskKernel = memo((lanes: number, onGpu: boolean) =>
  kernel('maskSlices', { ...outlined, words: output('i32') }, (args, item) => {
    const { slice, forEachLane } = partAt(args, item, lanes, onGpu);
    function clearBits({ lane, length, forEachStep }: Lane): void {
      const others = lane.like(1).shl(lane).not();
      const clearBit = (step: Expr): void => {
        const place = slice.columnStart.shr(1).add(step.mul(2)).add(1);
        if (onGpu) args.words.atomic('and', place, others);
        else args.words.update(place, (mask) => mask.and(others));
      };
      when(length.lt(slice.steps), () => forEachStep((step, stored) => when(stored.not(), () => clearBit(step))));
    }
    when(slice.has('SHARED'), () => forEachLane(clearBits));
  }),
);

/** The model of a shared slice is its longest row. Of any other it is the first lane, which is the longest if they are sorted. */
const walkSlices = memo((lanes: number, onGpu: boolean) =>
  view(struct({ ...unpacked, nnz: int }), (args): ParcelAt => (headers, item) => {
    const { number, slice, source, forEachLane, shareSteps } = partAt({ ...args, headers }, item, lanes, onGpu);
    const firstEntry = (): Expr => {
      const offset = args.order.at(source);
      const firstRow = source.and(-WINDOW).add(offset.eq(HOLE).select(0, offset));
      return args.ptr.at(slice.has('SHARED').select(slice.base, firstRow));
    };
    const [begin, stride] = [choose(slice.is('RUN').not(), firstEntry, source), slice.is('RUN').select(lanes, 1)];
    const modelAt = (step: Expr): Expr => begin.add(step.mul(stride)).min(args.nnz.sub(1));
    const forEachSlot: Parcel['forEachSlot'] = (visit, isDone) => {
      const visitLane = ({ lane, forEachStep }: Lane): void =>
        forEachStep((step, stored, entry) => {
          if (isDone) breakIf(isDone());
          visit({ step, slot: step.mul(lanes).add(lane), stored, entry });
        });
      forEachLane(visitLane, isDone);
    };
    const forEachEntry: Parcel['forEachEntry'] = (visit, isDone) => {
      const visitRange = (first: Expr, end: Expr, step: Expr | number = 1): void =>
        forRange(
          first,
          end,
          (entry) => {
            breakIf(isDone());
            visit(entry);
          },
          step,
        );
      const byLanes = (): void =>
        forEachLane((lane) => visitRange(lane.begin, lane.begin.add(lane.length.mul(stride)), stride), isDone);
      if (onGpu) return byLanes();
      // Rows in their own order lie side by side, as a run does.
      const sideBySide = (): void => {
        const [first, end] = [variable(source), variable(source.add(slice.size))];
        when(slice.is('RUN').not(), () =>
          [first, end].forEach((bound, side) => bound.set(args.ptr.at(source.add(side * lanes)))),
        );
        visitRange(first, end);
      };
      when(slice.is('SORTED', 'HOLES'), byLanes, sideBySide);
    };
    const { valueStart, shape } = slice;
    return {
      number,
      valueStart,
      shape,
      typical: modelAt(item.like(0)),
      forEachSlot,
      forEachEntry,
      rows: { modelAt, shareSteps },
    };
  }),
);

export function packIndex(job: Job, matrix: CsrIndex, outline: SliceOutline): DeviceBuffer<'u16'> {
  const { lanes, count, slots, halves } = outline;
  const [index, items] = [job.alloc('u16', halves), itemsOf(job, outline)];
  job.run(
    indexKernel(lanes, job.onGpu, outline.rare & ~RARE.STRIDED),
    items,
    { ...matrix, ...outline, index },
    slots + count * lanes,
  );
  job.run(maskKernel(lanes, job.onGpu), items, { ...matrix, ...outline, words: index.as('i32') }, count * lanes);
  return index;
}

export function slicesAsParcels(job: Job, matrix: Csr, outline: SliceOutline): Parcels {
  const { lanes, count, slots, headers } = outline;
  const [walk, args] = [walkSlices(lanes, job.onGpu), { ...matrix, ...outline }];
  return { values: matrix.values, headers, headerWords: HEADER_WORDS, count, slots, lanes, walk, args };
}

/** A slice's header and its stores cost about as much as this many steps. */
const STEPS_OF_OVERHEAD = 2;

const shareKernel = kernel(
  'shareSlices',
  { headers: input('i32'), count: int, lanes: int, stepsEach: scalar('u32'), shares: output('i32') },
  ({ headers, count, lanes, stepsEach, shares }, worker) => {
    const costBefore = (slice: Expr): Expr =>
      headers.at(slice.mul(HEADER_WORDS).add(HEADER.valueStart)).div(lanes).add(slice.mul(STEPS_OF_OVERHEAD));
    shares.store(
      worker,
      bisect(0, count, (slice) => costBefore(slice).to('u32').ge(worker.to('u32').mul(stepsEach))),
    );
  },
);

/** Cuts the slices into consecutive shares of equal cost, as many as `sharesFor` wants for the total of steps. */
export function shareSlices(
  job: Job,
  { headers, count, lanes, slots }: SliceOutline,
  sharesFor: (steps: number) => number,
): Indices {
  const steps = slots / lanes + count * STEPS_OF_OVERHEAD;
  const workers = Math.ceil(sharesFor(steps));
  const shares = job.alloc('i32', workers + 1);
  job.run(shareKernel, workers + 1, {
    headers,
    count,
    lanes,
    stepsEach: Math.ceil(steps / Math.max(workers, 1)),
    shares,
  });
  return shares;
}
