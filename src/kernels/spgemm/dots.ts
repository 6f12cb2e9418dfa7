/**
 * A masked product as dot products: for each position of the mask, a row of A meets a column of B. The shorter of the
 * two is walked and the longer searched, so a hub costs only what its neighbours have (Chiba and Nishizeki, 1985), where
 * going by rows would visit every path through it. Each sum is in the order of A's row, as it is by rows.
 */
import {
  type ArgumentsOf,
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
  pack,
  type Params,
  type Source,
  struct,
  unpack,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { iota } from '../primitives/move.js';
import { parentsOf, pointersOf } from '../primitives/search.js';
import { sort } from '../primitives/sort.js';
import { type Arithmetic, type Numeric, type Patterns, termArguments, termsParam } from './factors.js';

/** With fewer products than this for each entry of the three matrices, going by rows costs little more than transposing B. */
const FEW_PRODUCTS = 32;
/** A step of a search costs about as much as this many products by rows. */
const PRODUCTS_A_STEP = 4;
/** Costs are totalled in at most so many parts. */
const PARTS = 4096;

/** B by columns: each entry's row, and its place in B. */
interface Columns {
  readonly ptr: Indices;
  readonly inner: Indices;
  readonly source: Indices;
}

export interface Dots {
  readonly columns: Columns;
  /** For each position: where its row of A begins and ends, and where its column of B does. */
  readonly ranges: Indices;
}

const RANGE = 4;
const rangeAt = (ranges: Source, at: Expr): Expr[] =>
  unpack(ranges.vectorAt(at.to('u32').mul(RANGE), RANGE, { aligned: true }));

const rangesKernel = kernel(
  'listDotRanges',
  { rowOf: input('i32'), idx: input('i32'), ofA: input('i32'), ofB: input('i32'), ranges: output('i32') },
  ({ rowOf, idx, ofA, ofB, ranges }, at) => {
    const [row, column] = [rowOf.at(at), idx.at(at)];
    const ends = [ofA.at(row), ofA.at(row.add(1)), ofB.at(column), ofB.at(column.add(1))];
    ranges.store(at.to('u32').mul(RANGE), pack(ends), { aligned: true });
  },
);

export function dotsAt(job: Job, a: CsrIndex, columns: Columns, { ptr, idx, nnz }: CsrIndex): Dots {
  const [rowOf, ranges] = [parentsOf(job, ptr, nnz), job.alloc('i32', RANGE * nnz)];
  job.run(rangesKernel, nnz, { rowOf, idx, ofA: a.ptr, ofB: columns.ptr, ranges });
  job.free(rowOf);
  return { columns, ranges };
}

/** Σ cost(k) over k < count, roughly. */
function costing<P extends Params>(
  name: string,
  params: P,
  cost: (args: BoundOf<P>, at: Expr) => Expr,
): (job: Job, count: number, of: ArgumentsOf<P>) => Steps<number> {
  const fields = { of: struct(params), count: int, each: int, totals: output('f32') };
  const summing = kernel(name, fields, ({ of, count, each, totals }, part) => {
    const [first, total] = [part.mul(each), variable(constant('f32', 0))];
    forRange(first, first.add(count.sub(first).min(each)), (at) => total.set(total.add(cost(of, at).to('f32'))));
    totals.store(part, total);
  });
  return function* (job, count, of) {
    const each = Math.ceil(count / PARTS) || 1;
    const totals = job.alloc('f32', Math.ceil(count / each));
    job.run(summing, totals.length, { of, count, each, totals }, count);
    return (yield* job.read(totals)).reduce((sum, total) => sum + total, 0);
  };
}

const productsByRows = costing('totalProducts', { idx: input('i32'), ptr: input('i32') }, ({ idx, ptr }, inA) =>
  ptr.at(idx.at(inA).add(1)).sub(ptr.at(idx.at(inA))),
);

/** Finding s sorted keys among l takes about s·(1 + log₂(l / s)) steps. */
const stepsByDots = costing('totalDotSteps', { ranges: input('i32') }, ({ ranges }, at) => {
  const [fromA, toA, fromB, toB] = rangeAt(ranges, at);
  const [shorter, longer] = [toA.sub(fromA).min(toB.sub(fromB)), toA.sub(fromA).max(toB.sub(fromB))];
  return shorter.to('f32').mul(shorter.clz().sub(longer.clz()).add(1).to('f32')).add(1);
});

/** The dot products at the positions of `mask`, if they cost less than going by rows. A's rows must be in order. */
export function* cheaperDots(job: Job, { a, b }: Patterns, mask: CsrIndex): Steps<Dots | undefined> {
  const few = FEW_PRODUCTS * (a.nnz + b.nnz + mask.nnz) + b.cols;
  const products = a.nnz * Math.min(b.cols, b.nnz) > few ? yield* productsByRows(job, a.nnz, { ...a, ptr: b.ptr }) : 0;
  if (products <= few) return undefined;
  const carried = [parentsOf(job, b.ptr, b.nnz), iota(job, b.nnz)];
  const { keys, payload } = sort(job, [{ words: b.idx, size: b.cols }], carried);
  const [inner, source] = payload as Indices[];
  const dots = dotsAt(job, a, { ptr: pointersOf(job, keys[0], b.cols), inner, source }, mask);
  if (PRODUCTS_A_STEP * (yield* stepsByDots(job, mask.nnz, dots)) < products) return dots;
  job.free(dots.ranges, dots.columns.ptr, inner, source, ...carried);
  return undefined;
}

/** Calls `visit` with the places of each key that two sorted ranges share, by galloping through the second. */
function forCommon(
  few: Source,
  many: Source,
  [from, to, begin, end]: Expr[],
  visit: (...places: Expr[]) => void,
): void {
  const low = variable(begin);
  forRange(from, to, (at) => {
    const [key, reach] = [few.at(at), variable(0)];
    whileLoop(
      () => choose(reach.lt(end.sub(low)), () => many.at(low.add(reach)).lt(key), constant('bool', false)),
      () => {
        low.set(low.add(reach).add(1));
        reach.set(reach.mul(2).add(1));
      },
    );
    low.set(bisect(low, low.add(reach.min(end.sub(low))), (other) => many.at(other).ge(key)));
    breakIf(low.eq(end));
    when(many.at(low).eq(key), () => visit(at, low.get()));
  });
}

const dotsKernel = memo((arithmetic: Arithmetic) => {
  const lists = { ranges: input('i32'), idx: input('i32'), inner: input('i32'), source: input('i32') };
  return kernel(
    'sumDots',
    { ...lists, terms: termsParam(arithmetic) },
    ({ ranges, idx, inner, source, terms }, inC) => {
      const [[fromA, toA, fromB, toB], sum] = [rangeAt(ranges, inC), variable<Value>(terms.zero)];
      const add = (inA: Expr, inColumn: Expr): void => sum.set(terms.add(sum, terms.term(inA, source.at(inColumn))));
      when(
        toA.sub(fromA).le(toB.sub(fromB)),
        () => forCommon(idx, inner, [fromA, toA, fromB, toB], add),
        () => forCommon(inner, idx, [fromB, toB, fromA, toA], (inColumn, inA) => add(inA, inColumn)),
      );
      terms.finish(inC, sum);
    },
  );
});

export function sumDots(job: Job, { a, b }: Patterns, { columns, ranges }: Dots, numeric: Numeric): void {
  const [count, args] = [ranges.length / RANGE, { ...columns, ranges, idx: a.idx, terms: termArguments(numeric) }];
  job.run(dotsKernel(numeric.arithmetic), count, args, PRODUCTS_A_STEP * (count + a.nnz + b.nnz));
}
