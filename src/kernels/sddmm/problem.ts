/**
 * A sampled product: out[e] = alpha · values[e] · ⟨line outer[e] of one factor, line inner[e] of the other⟩. Entries
 * are taken as a list of coordinates, so every format is served, every worker has an equal share, and empty rows cost
 * nothing.
 */
import {
  cast,
  type Expr,
  input,
  int,
  output,
  type Param,
  scalar,
  struct,
  type Value,
  view,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import { accumulate, opposite, scaled } from '../semiring.js';
import type { ProductKind } from '../spmv/product.js';

/** The coordinates of the entries on a pattern's first level and on its second. */
export interface Samples {
  readonly outer: Indices;
  readonly inner: Indices;
}

export interface Sampling extends Samples {
  /** The length of `outer`. */
  readonly count: number;
  readonly values: DeviceBuffer<DType>;
  /** The two factors, each as lines of `depth` elements. */
  readonly outerLines: DeviceBuffer<DType>;
  readonly innerLines: DeviceBuffer<DType>;
  readonly depth: number;
  readonly alpha: Scalar;
  readonly out: DeviceBuffer<DType>;
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const present = (product: ProductKind, outerIsLeft: boolean, fused: boolean) =>
  view(
    struct({
      ...{ outer: input('i32'), inner: input('i32'), count: int },
      ...{ values: input(product.matrix), outerLines: input(product.x), innerLines: input(product.x), depth: int },
      ...{ alpha: scalar(product.sum), out: output(product.y) },
    }),
    (args) => ({
      ...args,
      /** sum + the product of elements of an outer line and an inner one. */
      addTerm: (sum: Value, outer: Value, inner: Value): Value => {
        const ring = outerIsLeft ? product.ring : opposite(product.ring);
        return accumulate(ring, sum, cast(outer, product.sum), cast(inner, product.sum), fused);
      },
      valueAt: (place: Expr): Value => cast(args.values.at(place), product.sum),
      finish: (place: Expr, value: Value, sum: Value): void =>
        args.out.store(place, scaled(args.alpha, product.ring.mul(value, sum))),
    }),
  );

type Bound = ReturnType<typeof present> extends Param<infer B, never> ? B : never;

/** In `product`, `matrix` is the type of the values, `x` that of both factors, and `y` that of the result. */
export function samplingOf(product: ProductKind, outerIsLeft: boolean, fused: boolean): Param<Bound, Sampling> {
  return present(product, outerIsLeft, fused) as Param<Bound, Sampling>;
}
