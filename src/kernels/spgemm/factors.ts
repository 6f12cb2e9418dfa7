/** What C = alpha·A·B means for one pair of entries, and the operands as kernels see them. */
import {
  type BoundOf,
  cast,
  constant,
  type Expr,
  forRange,
  input,
  kernel,
  memo,
  output,
  type Param,
  scalar,
  type Source,
  struct,
  type Value,
  variable,
  view,
} from '../../compiler/language.js';
import { addToPair, doubled } from '../../compiler/math/sum.js';
import { computeOf, type DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { PLUS_TIMES, scaled, type Semiring, zeroOf } from '../semiring.js';

/** The patterns of the two operands. A's columns need not be in order. */
export interface Patterns {
  readonly a: CsrIndex;
  readonly b: CsrIndex;
}

export const csrIndex = struct({ ptr: input('i32'), idx: input('i32') });
export const patternsParam = { a: csrIndex, b: csrIndex };
export type BoundPatterns = BoundOf<typeof patternsParam>;

const productsKernel = kernel(
  'countProducts',
  { ...patternsParam, products: output('i32') },
  ({ a, b, products }, row) => {
    const count = variable(0);
    forRange(a.ptr.at(row), a.ptr.at(row.add(1)), (inA) =>
      count.set(count.add(b.ptr.at(a.idx.at(inA).add(1)).sub(b.ptr.at(a.idx.at(inA))))),
    );
    products.store(row, count);
  },
);

/** Each row's number of products. It cannot pass B's number of entries. */
export function countProducts(job: Job, { a, b }: Patterns): Indices {
  const products = job.alloc('i32', a.rows);
  job.run(productsKernel, a.rows, { a, b, products }, a.rows + a.nnz);
  return products;
}

/** The types and the semiring of a product, as one object that can key a `memo`. With no dtypes, every value is true. */
export interface Arithmetic {
  readonly operands: readonly [DType, DType] | undefined;
  readonly result: DType;
  /** What terms are computed and summed in. For a real result, c64 is a pair of f32 that stands in for f64. */
  readonly sum: DType;
  readonly ring: Semiring;
}

export const arithmeticOf = memo((a: DType, b: DType, result: DType, ring: Semiring): Arithmetic => ({
  operands: [a, b],
  result,
  sum: computeOf(result),
  ring,
}));

/** The same with twice the digits in its sums, where that is needed and can be had. */
export const withLongSums = memo((arithmetic: Arithmetic, hasF64: boolean): Arithmetic => {
  const sum = hasF64 ? doubled(arithmetic.sum) : arithmetic.sum === 'f32' ? 'c64' : arithmetic.sum;
  if (arithmetic.ring !== PLUS_TIMES || sum === arithmetic.sum) return arithmetic;
  return { ...arithmetic, sum, ring: hasF64 ? PLUS_TIMES : IN_PAIRS };
});

/** The later operand of a sum is always a single term. */
const IN_PAIRS: Semiring = {
  zero: () => 0,
  add: (sum, term) => addToPair(sum, term.parts[0]),
  mul: (a, b) => a.like(a.parts[0].mul(b.parts[0])),
};

/** Tells only whether any product reaches a position. */
export const REACHED: Arithmetic = { operands: undefined, result: 'bool', sum: 'bool', ring: PLUS_TIMES };

export interface Multiplicands {
  readonly left?: DeviceBuffer<DType>;
  readonly right?: DeviceBuffer<DType>;
  readonly alpha: Scalar;
}

/** Values to compute, and where they go. */
export interface Numeric extends Multiplicands {
  readonly arithmetic: Arithmetic;
  readonly out: DeviceBuffer;
}

export interface Terms {
  readonly zero: Value;
  add(earlier: Value, later: Value): Value;
  mul(left: Value, right: Value): Value;
  left(inA: Expr): Value;
  right(inB: Expr): Value;
  /** Starts to bring a value of B into the cache. */
  expect(inB: Expr): void;
  term(inA: Expr, inB: Expr): Value;
  finish(inC: Expr, sum: Value): void;
}

interface TermArguments {
  readonly left: DeviceBuffer | undefined;
  readonly right: DeviceBuffer | undefined;
  readonly alpha: Scalar;
  readonly out: DeviceBuffer | undefined;
}

export function termArguments(numeric: Numeric | undefined): TermArguments {
  return { left: numeric?.left, right: numeric?.right, alpha: numeric?.alpha ?? 1, out: numeric?.out };
}

export function termsParam({ operands, result, sum: type, ring }: Arithmetic): Param<Terms, TermArguments> {
  const [leftType, rightType] = operands ?? [result, result];
  const fields = struct({
    left: input(leftType),
    right: input(rightType),
    alpha: scalar(computeOf(result)),
    out: output(result),
  });
  const factorOf =
    (values: Source<Value>) =>
    (at: Expr): Value =>
      operands ? cast(values.at(at), type) : constant(type, true);
  return view(fields, ({ alpha, out, ...factors }) => {
    const [left, right] = [factorOf(factors.left), factorOf(factors.right)];
    return {
      zero: zeroOf(ring, type),
      add: ring.add,
      mul: ring.mul,
      expect: (inB) => operands && factors.right.prefetch(inB),
      left,
      right,
      term: (inA, inB) => ring.mul(left(inA), right(inB)),
      finish: (inC, sum) => out.store(inC, scaled(alpha, cast(sum, result))),
    };
  });
}
