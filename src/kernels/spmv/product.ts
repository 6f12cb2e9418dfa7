/** What y = alpha·A·x + beta·y means, apart from how A is laid out. */
import {
  cast,
  type Expr,
  forRange,
  input,
  memo,
  output,
  type Param,
  scalar,
  type Source,
  struct,
  unpack,
  type Value,
  type Variable,
  variable,
  view,
  when,
} from '../../compiler/language.js';
import { doubled } from '../../compiler/math/sum.js';
import { computeOf, type DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import { forTermsIn, PLUS_TIMES, scaled, type Semiring, zeroOf } from '../semiring.js';

/** The types and the semiring of a product. There is one object for each, so that it can key a `memo`. */
export interface ProductKind {
  readonly matrix: DType;
  readonly x: DType;
  readonly y: DType;
  /** What terms are computed and summed in. */
  readonly sum: DType;
  readonly ring: Semiring;
}

export const productOf = memo((matrix: DType, x: DType, y: DType, ring: Semiring): ProductKind => ({
  matrix,
  x,
  y,
  sum: computeOf(y),
  ring,
}));

/** The same product with its sums in f64, for a CPU layout that keeps the sums of long rows in memory. */
export const withDoubleSums = memo((product: ProductKind): ProductKind =>
  product.ring === PLUS_TIMES && doubled(product.sum) !== product.sum
    ? { ...product, sum: doubled(product.sum) }
    : product,
);

export interface Vectors {
  readonly x: DeviceBuffer<DType>;
  readonly y: DeviceBuffer<DType>;
  readonly alpha: Scalar;
  /** If it is 0, y is not read. */
  readonly beta: Scalar;
}

/** The vectors as a kernel sees them. Every method takes scalars or short vectors alike. */
export interface Terms {
  readonly x: Source<Value>;
  /** Only for prefetching. */
  readonly y: Source<Value>;
  readonly zero: Value;
  add(a: Value, b: Value): Value;
  /** `forRange`, for a body that adds to `sums`, which then do not drift. */
  forTerms(
    sums: readonly Variable<Value>[],
    begin: Expr | number,
    end: Expr,
    body: (at: Expr) => void,
    step?: number,
  ): void;
  /** A stored value times an element of x. */
  times(value: Value, element: Value): Value;
  /** Writes the result for a row whose sum is complete, or for as many rows from there as `sum` has lanes. */
  finish(row: Expr, sum: Value): void;
  /** As `finish`, for lanes whose rows lie anywhere. */
  finishEach(rowOf: (lane: number) => Expr, sums: Value): void;
  /** As `finish`, for each row of a range, with one test of beta for them all. */
  finishRange(begin: Expr, end: Expr, sumOf: (row: Expr) => Value): void;
}

export function vectors(product: ProductKind): Param<Terms, Vectors> {
  const { ring, sum: type } = product;
  const rounded = computeOf(product.y);
  const fields = struct({ x: input(product.x), y: output(product.y), alpha: scalar(rounded), beta: scalar(rounded) });
  return view(fields, ({ x, y, alpha, beta }) => ({
    x,
    y,
    zero: zeroOf(ring, type),
    add: ring.add,
    forTerms: (...range) => forTermsIn(ring, ...range),
    times: (value, element) => ring.mul(cast(value, type), cast(element, type)),
    finishEach(rowOf, sums) {
      const results = unpack(scaled(alpha, cast(sums, rounded)));
      when(
        beta.ne(0),
        () => results.forEach((result, lane) => y.update(rowOf(lane), (old) => result.add(scaled(beta, old)))),
        () => results.forEach((result, lane) => y.store(rowOf(lane), result)),
      );
    },
    finishRange(begin, end, sumOf) {
      const resultOf = (row: Expr): Value => scaled(alpha, cast(sumOf(row), rounded));
      when(
        beta.ne(0),
        () => forRange(begin, end, (row) => y.store(row, resultOf(row).add(scaled(beta, y.at(row))))),
        () => forRange(begin, end, (row) => y.store(row, resultOf(row))),
      );
    },
    finish(row, sum) {
      const result = variable(scaled(alpha, cast(sum, rounded)));
      when(beta.ne(0), () => result.set(result.add(scaled(beta, y.vectorAt(row, sum.lanes)))));
      y.store(row, result);
    },
  }));
}
