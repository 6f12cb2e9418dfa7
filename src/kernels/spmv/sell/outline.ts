/** The second step to sliced ELL: each slice's width, its narrowest index, and its place. */
import {
  type BoundOf,
  breakIf,
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  memo,
  output,
  SUBGROUP,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../../compiler/language.js';
import { MAX_AXIS, MAX_ENTRIES } from '../../../core/limits.js';
import { inNode } from '../../../core/node.js';
import { sequence } from '../../../core/shape.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { subgroupReduce } from '../../primitives/collective.js';
import { scan } from '../../primitives/scan.js';
import { isLargeGpu } from '../locality.js';
import {
  BYTE_SPAN,
  FLAG_BITS,
  FLAGS,
  HEADER,
  HEADER_WORDS,
  HOLE,
  INDEX,
  INDEX_SHIFT,
  NARROW_SPAN,
  RARE,
  RowSlice,
  type SliceOutline,
  WIDEST_BLOCK,
  WINDOW,
} from './slices.js';
import type { SliceStyle } from './arrange.js';
import { listSlices } from './windows.js';

/** Each slice's index starts at a multiple of half a step of halves: on a GPU, a 32-byte sector. */
const indexUnit = (lanes: number): number => lanes / 2;

/** Columns to a unit of reach: coarse, so that the sum over all steps fits 31 bits. */
const REACH_UNIT = 2048;

const BLOCK_WIDTHS = sequence(WIDEST_BLOCK + 1).slice(2);

/** Who measures a slice: one item, lane after lane, or a subgroup with a thread to each. */
interface Measurer {
  readonly size: number;
  readonly member: Expr | number;
  /** Makes a variable the same for all the lanes. */
  agree(own: Variable, combine: (a: Expr, b: Expr) => Expr): void;
  once(body: () => void): void;
}

const GROUP = 256;

const matrixParams = { ptr: input('i32'), idx: input('i32'), cols: int, order: input('u16'), sources: input('i32') };
const measured = { ...matrixParams, count: int, headers: output('i32'), reaches: output('i32') };
type Measured = BoundOf<typeof measured>;

/**
 * Whether every row from `first` has its entries, measured from the diagonal, among those of the row `model`; and
 * whether each of those, taken for all the lanes, lies within x.
 */
function sharesOffsets({ ptr, idx, cols }: Measured, by: Measurer, first: Expr, lanes: number, model: Expr): Expr {
  const [modelBegin, modelEnd] = [ptr.at(model), ptr.at(model.add(1))];
  const offsetAt = (at: Expr): Expr => idx.at(at).sub(model);
  const shares = variable(
    offsetAt(modelBegin)
      .ge(first.neg())
      .and(offsetAt(modelEnd.sub(1)).le(cols.sub(lanes).sub(first))),
  );
  // Inside a grid, each row is the one before, moved along by a column. One flat loop can tell that.
  const [begin, end, length] = [ptr.at(first), ptr.at(first.add(lanes)), modelEnd.sub(modelBegin)];
  const strayAt = (entry: Expr): Expr => idx.at(entry.add(length)).sub(idx.at(entry)).sub(1);
  const strays = variable(choose(end.sub(begin).eq(length.mul(lanes)), () => strayAt(begin), 1));
  const addStray = (entry: Expr): void => strays.set(strays.or(strayAt(entry)));
  when(strays.eq(0), () => forRange(begin.add(by.member), end.sub(length), addStray, by.size));
  by.agree(strays, (a, b) => a.or(b));

  const checkRow = (row: Expr): void => {
    breakIf(shares.not().or(strays.eq(0)));
    const at = variable(modelBegin);
    forRange(ptr.at(row), ptr.at(row.add(1)), (entry) => {
      const offset = idx.at(entry).sub(row);
      whileLoop(
        () => offsetAt(at).lt(offset).and(at.add(1).lt(modelEnd)),
        () => at.set(at.add(1)),
      );
      shares.set(offsetAt(at).eq(offset));
      breakIf(shares.not());
    });
  };
  forRange(first.add(by.member), first.add(lanes), checkRow, by.size);
  by.agree(shares, (a, b) => a.and(b));
  return shares;
}

/** Whether so many entries from `begin` have evenly spaced columns. */
function isStrided({ idx }: Measured, by: Measurer, begin: Expr, count: Expr): Expr {
  const gapAfter = (entry: Expr): Expr => idx.at(entry.add(1)).sub(idx.at(entry));
  const [stride, isEven] = [gapAfter(begin), variable(constant('bool', true))];
  const check = (entry: Expr): void => {
    isEven.set(gapAfter(entry).eq(stride));
    breakIf(isEven.not());
  };
  forRange(begin.add(by.member), begin.add(count).sub(1), check, by.size);
  by.agree(isEven, (a, b) => a.and(b));
  return isEven;
}

/** The widest blocks of consecutive columns that all the rows of a slice divide into, or 1. */
function blockWidthOf({ ptr, idx, order }: Measured, by: Measurer, source: Expr, lanes: number): Expr {
  const widths = variable(BLOCK_WIDTHS.reduce((mask, width) => mask | (1 << width), 0));
  const checkRow = (begin: Expr, end: Expr): void =>
    forRange(begin.add(1), end.add(1), (entry) => {
      breakIf(widths.eq(0));
      when(idx.at(entry.min(end.sub(1))).ne(idx.at(entry.sub(1)).add(1)), () => {
        const dividing = BLOCK_WIDTHS.map((width) =>
          entry
            .sub(begin)
            .rem(width)
            .eq(0)
            .select(1 << width, 0),
        );
        widths.set(widths.and(dividing.reduce((all, bit) => all.or(bit))));
      });
    });
  const checkLane = (lane: Expr): void => {
    breakIf(widths.eq(0));
    const offset = order.at(source.add(lane));
    const row = source.and(-WINDOW).add(offset);
    when(offset.ne(HOLE), () => checkRow(ptr.at(row), ptr.at(row.add(1))));
  };
  forRange(by.member, lanes, checkLane, by.size);
  by.agree(widths, (a, b) => a.and(b));
  return widths
    .or(1 << 1)
    .clz()
    .xor(31);
}

function measure(args: Measured, by: Measurer, index: Expr, lanes: number, onGpu: boolean): void {
  const { ptr, idx, order, sources, headers, reaches } = args;
  const [listed, source] = [new RowSlice(headers, index, lanes), sources.at(index)];
  const [shape, least, most, model] = [variable(listed.shape), variable(MAX_AXIS), variable(0), variable(0)];
  const [kind, blockWidth] = [variable(INDEX.WIDE), variable(1)];
  const flag = (bits: number, condition: Expr): void => shape.set(shape.or(condition.select(bits, 0)));
  const cover = (begin: Expr, end: Expr): void => {
    least.set(least.min(idx.at(begin)));
    most.set(most.max(idx.at(end.sub(1))));
  };

  const measureRows = (): void => {
    const [shortest, longest, holes] = [variable(MAX_AXIS), variable(0), variable(constant('bool', false))];
    const measureLane = (lane: Expr): void => {
      const offset = order.at(source.add(lane));
      holes.set(holes.or(offset.eq(HOLE)));
      when(offset.ne(HOLE), () => {
        const row = source.and(-WINDOW).add(offset);
        const [begin, end] = [ptr.at(row), ptr.at(row.add(1))];
        model.set(end.sub(begin).gt(longest).select(row, model));
        shortest.set(shortest.min(end.sub(begin)));
        longest.set(longest.max(end.sub(begin)));
        when(end.gt(begin), () => cover(begin, end));
      });
    };
    forRange(by.member, lanes, measureLane, by.size);
    const ownLongest = longest.get();
    for (const own of [longest, most]) by.agree(own, (a, b) => a.max(b));
    model.set(ownLongest.eq(longest).select(model, MAX_AXIS));
    for (const own of [shortest, least, model]) by.agree(own, (a, b) => a.min(b));
    by.agree(holes, (a, b) => a.or(b));
    const shared = variable(listed.is('SORTED').or(holes).not().and(longest.gt(0)));
    when(shared, () => shared.set(sharesOffsets(args, by, source, lanes, model)));
    shape.set(shape.or(longest.shl(FLAG_BITS)));
    when(shared.not().and(longest.gt(1)), () => blockWidth.set(blockWidthOf(args, by, source, lanes)));
    kind.set(shared.select(INDEX.SHARED, kind));
    flag(FLAGS.HOLES, holes);
    flag(FLAGS.RAGGED, holes.or(shortest.lt(longest)).and(shared.not()));
  };
  const measureRun = (): void => {
    cover(source, source.add(listed.size));
    if (onGpu)
      when(listed.size.gt(1), () => kind.set(isStrided(args, by, source, listed.size).select(INDEX.STRIDED, kind)));
  };
  when(listed.is('RUN'), measureRun, measureRows);

  const [shared, strided] = [kind.eq(INDEX.SHARED), kind.eq(INDEX.STRIDED)];
  const narrow = kind.eq(INDEX.WIDE).and(most.sub(least).le(NARROW_SPAN));
  const hasPairs = listed.is('RUN').not().and(shape.shr(FLAG_BITS).gt(1));
  const inBytes = hasPairs.and(blockWidth.eq(1)).and(most.sub(least).le(BYTE_SPAN));
  const narrowest = inBytes.select(INDEX.BYTES, blockWidth.add(INDEX.NARROW - 1));
  shape.set(shape.or(narrow.select(narrowest, kind).shl(INDEX_SHIFT)));
  by.once(() => {
    headers.store(index.mul(HEADER_WORDS).add(HEADER.shape), shape);
    headers.store(index.mul(HEADER_WORDS).add(HEADER.base), shared.select(model, narrow.or(strided).select(least, 0)));
    reaches.store(index, shared.select(0, most.sub(least).max(0).min(NARROW_SPAN).div(REACH_UNIT)));
  });
}

const measureByItems = memo((lanes: number, onGpu: boolean) =>
  kernel('measureSlices', measured, (args, index) =>
    measure(args, { size: 1, member: 0, agree() {}, once: (body) => body() }, index, lanes, onGpu),
  ),
);

const measureBySubgroups = groupKernel('measureSlices', GROUP, measured, (args, group) => {
  const member = group.thread.and(SUBGROUP - 1);
  const index = group.index.mul(GROUP / SUBGROUP).add(group.thread.div(SUBGROUP));
  const by: Measurer = {
    size: SUBGROUP,
    member,
    agree: (own, combine) => own.set(subgroupReduce<[Expr]>(group, [own], ([a], [b]) => [combine(a, b)])[0]),
    once(body) {
      group.subgroupBarrier({ global: true });
      when(member.eq(0), body);
    },
  };
  when(index.lt(args.count), () => measure(args, by, index, SUBGROUP, true));
});

const sizeKernel = memo((lanes: number) => {
  const params = {
    headers: input('i32'),
    stepCounts: output('i32'),
    indexCounts: output('i32'),
    reaches: output('i32'),
    met: output('i32'),
  };
  return kernel('sizeSlices', params, ({ headers, stepCounts, indexCounts, reaches, met }, index) => {
    const slice = new RowSlice(headers, index, lanes);
    const { steps, columnStart } = slice;
    const halvesAStep = slice.has('SHARED').select(4, slice.has('WIDE').select(2 * lanes, lanes));
    const listed = variable(steps);
    when(slice.blockWidth.gt(1), () => {
      listed.set(steps.div(slice.blockWidth));
      met.store(RARE.BLOCKS, 1);
    });
    when(slice.has('BYTES'), () => {
      listed.set(steps.ceilDiv(2));
      met.store(RARE.BYTES, 1);
    });
    when(slice.has('STRIDED'), () => met.store(RARE.STRIDED, 1));
    stepCounts.store(index, steps);
    indexCounts.store(
      index,
      columnStart.add(slice.has('STRIDED').select(2, listed.mul(halvesAStep))).ceilDiv(indexUnit(lanes)),
    );
    reaches.update(index, (reach) => reach.mul(steps));
  });
});

const placeKernel = memo((lanes: number) =>
  kernel(
    'placeSlices',
    { stepStarts: input('i32'), indexStarts: input('i32'), headers: output('i32') },
    ({ stepStarts, indexStarts, headers }, index) => {
      headers.store(index.mul(HEADER_WORDS).add(HEADER.valueStart), stepStarts.at(index).mul(lanes));
      headers.store(index.mul(HEADER_WORDS).add(HEADER.indexStart), indexStarts.at(index).mul(indexUnit(lanes)));
    },
  ),
);

/** The outline, or undefined if the padded values or their index would pass the limit on a buffer. */
export function* outlineSlices(job: Job, matrix: CsrIndex, style: SliceStyle): Steps<SliceOutline | undefined> {
  const listed = yield* listSlices(job, matrix, style);
  const { lanes, count, headers } = listed;
  const sums = [0, 1, 2].map(() => job.alloc('i32', count + 1));
  const [stepStarts, indexStarts, reaches] = sums;
  const args = { ...matrix, ...listed, reaches };
  if (inNode && isLargeGpu(job.capabilities)) job.run(measureBySubgroups, Math.ceil((count * SUBGROUP) / GROUP), args);
  else job.run(measureByItems(lanes, job.onGpu), count, args, matrix.rows + matrix.nnz);
  const met = job.zeros('i32', RARE.BYTES + 1);
  job.run(sizeKernel(lanes), count, { headers, stepCounts: stepStarts, indexCounts: indexStarts, reaches, met });
  for (const counts of sums) scan(job, counts);
  const slots = lanes * (yield* job.readInt(stepStarts, count));
  const halves = indexUnit(lanes) * (yield* job.readInt(indexStarts, count));
  if (Math.max(slots, halves) > MAX_ENTRIES) return undefined;
  job.run(placeKernel(lanes), count + 1, { stepStarts, indexStarts, headers });
  const reach = (REACH_UNIT * lanes * (yield* job.readInt(reaches, count))) / Math.max(slots, 1);
  const rare = (yield* job.read(met)).reduce((mask, isMet, bit) => mask | (isMet * bit), 0);
  return { ...listed, slots, halves, reach, rare };
}
