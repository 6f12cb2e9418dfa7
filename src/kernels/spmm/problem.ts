/** What Y = alpha·A·X + beta·Y means to a kernel, apart from how its work is shared out. X and Y are row-major. */
import {
  type BoundOf,
  cast,
  type Expr,
  input,
  int,
  output,
  type Param,
  scalar,
  splat,
  struct,
  unpack,
  type Value,
  variable,
  view,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Csr } from '../levels/csr.js';
import { scaled, zeroOf } from '../semiring.js';
import type { ProductKind, Vectors } from '../spmv/product.js';
import { SEGMENT_WORDS, type Segments, WHOLE } from './segments.js';

export interface Matrices extends Vectors {
  /** How many X and Y have. */
  readonly columns: number;
  /** Which elements of Y to compute. The others are sums of no terms. By default all. */
  readonly allowed?: DeviceBuffer<DType>;
}

export interface SpmmProblem extends Matrices {
  readonly matrix: Csr;
  readonly segments: Segments;
  /** A row of sums for each piece of a split row. */
  readonly pieceSums: DeviceBuffer<DType>;
}

/** All that a kernel is compiled for, besides its own way of working. */
export interface SpmmForm {
  readonly product: ProductKind;
  readonly masked: boolean;
  /** Elements a vector. */
  readonly width: number;
  /** Whether every vector starts at a multiple of `width`. */
  readonly aligned: boolean;
}

export interface Segment {
  readonly begin: Expr;
  readonly end: Expr;
  readonly row: Expr;
  readonly piece: Expr;
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const fieldsOf = ({ matrix, x, y, sum }: ProductKind) => ({
  matrix: struct({ idx: input('i32'), values: input(matrix), nnz: int }),
  segments: struct({ words: input('i32'), count: int }),
  x: input(x),
  y: output(y),
  pieceSums: output(sum),
  allowed: input('bool'),
  columns: int,
  alpha: scalar(sum),
  beta: scalar(sum),
});

/** A problem inside a kernel. A worker holds several vectors of one row of Y, which start at the columns `starts`. */
export class Work {
  constructor(
    private readonly form: SpmmForm,
    readonly args: BoundOf<ReturnType<typeof fieldsOf>>,
  ) {}

  /** A vector of empty sums. */
  get zeros(): Value {
    const { ring, sum } = this.form.product;
    return splat<Value>(zeroOf(ring, sum), this.form.width);
  }

  /** A segment, which is cut to no entries if the mask allows none of the worker's columns. */
  segment(number: Expr, starts: readonly Expr[]): Segment {
    const words = this.args.segments.words.vectorAt(number.mul(SEGMENT_WORDS), SEGMENT_WORDS, { aligned: true });
    const [begin, end, row, piece] = unpack(words);
    if (!this.form.masked) return { begin, end, row, piece };
    const flags = starts.flatMap((start) => unpack(this.allowedAt(this.placeOf(row, start))));
    return { begin, end: flags.reduce((any, flag) => any.or(flag)).select(end, begin), row, piece };
  }

  /** A stored value; or `count` of them, from a multiple of that. */
  valueAt(entry: Expr, count = 1): Value {
    return cast(this.args.matrix.values.vectorAt(entry, count, { aligned: true }), this.form.product.sum);
  }

  /** The vector of X at a place in its buffer. */
  elementsAt(place: Expr): Value {
    const { width, aligned, product } = this.form;
    return cast(this.args.x.vectorAt(place, width, { aligned }), product.sum);
  }

  placeOf(row: Expr, column: Expr): Expr {
    return row.mul(this.args.columns).add(column);
  }

  /** Takes a segment's sums. Vectors may overlap, so all of Y's are read before any is written. */
  emit({ row, piece }: Segment, starts: readonly Expr[], sums: readonly Value[]): void {
    const { aligned } = this.form;
    when(piece.eq(WHOLE), () => this.finish(row, starts, sums));
    when(piece.ge(0), () =>
      starts.forEach((start, k) => this.args.pieceSums.store(this.placeOf(piece, start), sums[k], { aligned })),
    );
  }

  /** Writes part of a row of Y, whose sums are complete. */
  finish(row: Expr, starts: readonly Expr[], sums: readonly Value[]): void {
    const { y, alpha, beta } = this.args;
    const { masked, width, aligned } = this.form;
    const places = starts.map((start) => this.placeOf(row, start));
    const kept = sums.map((sum, k) => (masked ? this.allowedAt(places[k]).select(sum, this.zeros) : sum));
    const results = kept.map((sum) => variable(scaled(alpha, sum)));
    when(beta.ne(0), () =>
      results.forEach((result, k) => result.set(result.add(scaled(beta, y.vectorAt(places[k], width, { aligned }))))),
    );
    results.forEach((result, k) => y.store(places[k], result, { aligned, streaming: true }));
  }

  private allowedAt(place: Expr): Expr {
    return this.args.allowed.vectorAt(place, this.form.width);
  }
}

export function workOn(form: SpmmForm): Param<Work, SpmmProblem> {
  return view(struct(fieldsOf(form.product)), (args) => new Work(form, args)) as Param<Work, SpmmProblem>;
}
