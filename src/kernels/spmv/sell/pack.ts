/** The last step to sliced ELL: writing the index and the values. An item is one lane of one slice. */
import {
  bisect,
  type BoundOf,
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
  variable,
  when,
} from '../../../compiler/language.js';
import type { DType } from '../../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job } from '../../../runtime/job.js';
import type { Csr, CsrIndex } from '../../levels/csr.js';
import { HEADER, HEADER_WORDS, HOLE, Slice, type SliceOutline, WINDOW } from './slices.js';

const outlined = {
  ptr: input('i32'),
  idx: input('i32'),
  headers: input('i32'),
  sources: input('i32'),
  order: input('u16'),
};

interface Lane {
  readonly slice: Slice;
  readonly lane: Expr;
  /** Its row within the window, or HOLE. Nothing for a run. */
  readonly offset: Expr;
  readonly length: Expr;
  /** Visits each step, with the CSR entry that goes there, unless it is padding. */
  forEachStep(visit: (step: Expr, stored: Expr, entry: Expr) => void): void;
}

function laneAt({ ptr, idx, headers, sources, order }: BoundOf<typeof outlined>, item: Expr, lanes: number): Lane {
  const [index, lane] = [item.shr(Math.log2(lanes)), item.and(lanes - 1)];
  const [slice, source] = [new Slice(headers, index, lanes), sources.at(index)];
  const offset = choose(slice.is('RUN').not(), () => order.at(source.add(lane)), HOLE);
  const row = source.and(-WINDOW).add(offset);
  const begin = choose(offset.ne(HOLE), () => ptr.at(row), source.add(lane));
  const length = choose(
    offset.ne(HOLE),
    () => ptr.at(row.add(1)).sub(begin),
    slice.is('RUN').select(slice.runLength(lane), 0),
  );
  return {
    slice,
    lane,
    offset,
    length,
    forEachStep(visit) {
      const { steps } = slice;
      const [stride, hasGaps] = [slice.is('RUN').select(lanes, 1), slice.is('SHARED').and(length.lt(steps))];
      const taken = variable(0);
      forRange(0, steps, (step) => {
        const [entry, stored] = [begin.add(taken.mul(stride)), variable(taken.lt(length))];
        when(hasGaps.and(stored), () =>
          stored.set(
            idx
              .at(entry)
              .sub(row)
              .eq(idx.at(ptr.at(slice.base).add(step)).sub(slice.base)),
          ),
        );
        visit(step, stored, entry);
        taken.set(taken.add(stored.to('i32')));
      });
    },
  };
}

const indexKernel = memo((lanes: number) =>
  kernel('packSliceIndex', { ...outlined, index: output('u16') }, (args, item) => {
    const { ptr, idx, index } = args;
    const { slice, lane, offset, length, forEachStep } = laneAt(args, item, lanes);
    const { columnStart, base } = slice;
    const storeWord = (word: Expr, value: Expr): void => {
      index.store(columnStart.add(word.mul(2)), value);
      index.store(columnStart.add(word.mul(2)).add(1), value.shr(16));
    };
    when(slice.is('SORTED'), () => index.store(slice.indexStart.add(lane), offset));
    when(slice.is('RAGGED'), () => index.store(slice.lengthStart.add(lane), offset.eq(HOLE).select(HOLE, length)));
    const storeOffset = (step: Expr): void => {
      storeWord(step.mul(2), idx.at(ptr.at(base).add(step)).sub(base));
      storeWord(step.mul(2).add(1), constant('i32', -1));
    };
    const storeColumn = (step: Expr, stored: Expr, entry: Expr): void => {
      const [slot, column] = [step.mul(lanes).add(lane), choose(stored, () => idx.at(entry).sub(base), 0)];
      when(
        slice.is('NARROW'),
        () => index.store(columnStart.add(slot), column),
        () => storeWord(slot, column),
      );
    };
    when(
      slice.is('SHARED'),
      () => forRange(lane, slice.steps, storeOffset, lanes),
      () => forEachStep(storeColumn),
    );
  }),
);

/** Shared slices start with full masks. The few lanes that lack an entry take themselves out. */
const maskKernel = memo((lanes: number) =>
  kernel('maskSlices', { ...outlined, words: output('i32') }, (args, item) => {
    when(new Slice(args.headers, item.shr(Math.log2(lanes)), lanes).is('SHARED'), () => {
      const { slice, lane, length, forEachStep } = laneAt(args, item, lanes);
      const clearBit = (step: Expr): void =>
        void args.words.atomic('and', slice.columnStart.shr(1).add(step.mul(2)).add(1), lane.like(1).shl(lane).not());
      when(length.lt(slice.steps), () => forEachStep((step, stored) => when(stored.not(), () => clearBit(step))));
    });
  }),
);

const valuesKernel = memo((type: DType, lanes: number) =>
  kernel('packSliceValues', { ...outlined, values: input(type), packed: output(type) }, (args, item) => {
    const { slice, lane, forEachStep } = laneAt(args, item, lanes);
    forEachStep((step, stored, entry) =>
      args.packed.store(
        slice.valueStart.add(step.mul(lanes)).add(lane),
        choose(stored, () => args.values.at(entry), constant(type, 0)),
      ),
    );
  }),
);

export function packIndex(job: Job, matrix: CsrIndex, outline: SliceOutline): DeviceBuffer<'u16'> {
  const { lanes, count, slots, halves } = outline;
  const index = job.alloc('u16', halves);
  job.run(indexKernel(lanes), count * lanes, { ...matrix, ...outline, index }, slots + count * lanes);
  job.run(maskKernel(lanes), count * lanes, { ...matrix, ...outline, words: index.as('i32') });
  return index;
}

export function packValues(job: Job, matrix: Csr, outline: SliceOutline): DeviceBuffer<DType> {
  const { lanes, count, slots } = outline;
  const packed = job.alloc(matrix.values.type, slots);
  job.run(valuesKernel(packed.type, lanes), count * lanes, { ...matrix, ...outline, packed }, slots + count * lanes);
  return packed;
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
