/** Dirichlet conditions: unknowns whose values are given. */
import { type AnyArray, DenseArray, type SparseArray } from '../api/arrays.js';
import { call, type Opener, takes } from '../api/call.js';
import { checkNotDisposed, Handle } from '../api/handle.js';
import type { Dense } from '../arrays/array.js';
import { hostIndices, isList, type Nested } from '../arrays/input.js';
import type { DType } from '../core/dtype.js';
import { ShapeError } from '../core/errors.js';
import { isScalar, type Scalar } from '../core/scalar.js';
import { denseFrom, denseFull } from '../ops/create-dense.js';
import { checkSquare } from '../ops/dense/checks.js';
import { workingType } from '../ops/krylov/operator.js';
import { constrainedMatrix, constrainedRhs, expanded, fix, type Fixed, reduced } from '../ops/solve/constraints.js';

/** Unknowns whose values are given. It serves any matrix of the shape, and on the device, that it was made for. */
export class Constraints extends Handle {
  readonly #fixed: Fixed;

  /** @internal */
  constructor(fixed: Fixed) {
    super(fixed.device, fixed.data);
    this.#fixed = fixed;
  }

  /**
   * A with the fixed rows and columns replaced by the identity's, so symmetric and definite if A is. The zeros stay
   * stored, so that matrices of one pattern give results of one pattern.
   */
  matrix(A: SparseArray): SparseArray {
    return call('matrix', arguments, takes(1), (open) =>
      constrainedMatrix('matrix', this.#open(open), open.sparse(A, 'A')),
    );
  }

  /**
   * The right-hand side that goes with `matrix(A)`, for b of shape [n] or [n, k]. A is the matrix before that call.
   * `values` has a number or a row for each fixed index, in the same order, or one number for all: by default 0.
   */
  rhs(A: AnyArray, b: DenseArray, values: Scalar | Nested | DenseArray = 0): DenseArray {
    return call('rhs', arguments, takes(3), (open) => {
      const [fixed, matrix, vector] = [this.#open(open), open.array(A, 'A'), open.dense(b, 'b')];
      return constrainedRhs('rhs', fixed, matrix, vector, ...this.#values(open, values, [matrix.dtype, vector.dtype]));
    });
  }

  /** Only the free rows and columns of a sparse matrix; of a dense array, only the free rows. */
  reduce<T extends AnyArray>(A: T): T {
    return call('reduce', arguments, takes(1), (open) => reduced('reduce', this.#open(open), open.array(A))) as T;
  }

  /** Every unknown, from x of shape [free] or [free, k]. `values` are those of the fixed ones, as for `rhs`. */
  expand(x: DenseArray, values: Scalar | Nested | DenseArray = 0): DenseArray {
    return call('expand', arguments, takes(2), (open) => {
      const [fixed, free] = [this.#open(open), open.dense(x, 'x')];
      return expanded('expand', fixed, free, ...this.#values(open, values, [free.dtype]));
    });
  }

  #open({ operation }: Opener): Fixed {
    checkNotDisposed(operation, this, 'the constraints');
    return this.#fixed;
  }

  /** The values, and the dtype of a result that has them and arrays of the `others`. */
  #values(open: Opener, values: unknown, others: DType[]): [Dense, DType] {
    const { device } = this.#fixed;
    const array = values instanceof Handle ? open.dense(values, 'values') : undefined;
    const dtype = workingType(device, [...others, array?.dtype]);
    if (array) return [array, dtype];
    const place = { device, dtype };
    const { operation } = open;
    return [isScalar(values) ? denseFull(operation, [], values, place) : denseFrom(operation, values, place), dtype];
  }
}

/** The indices in a list of them, or of the true elements in a list of booleans. */
function fixedIndices(fixed: unknown, size: number): Int32Array {
  const list = fixed instanceof DenseArray ? fixed.toArray() : fixed;
  if (!isList(list) || typeof list[0] !== 'boolean') return hostIndices('constrain', 'fixed', list, size);
  if (list.length !== size) throw new ShapeError(`constrain: a mask must have ${size} elements, not ${list.length}.`);
  return Int32Array.from(Array.from(list).flatMap((isFixed, index) => (isFixed ? [index] : [])));
}

/** Fixes some unknowns of A·x = b, named by their indices or by a mask. Of an index that is repeated, the last counts. */
export function constrain(A: AnyArray, fixed: ArrayLike<number> | ArrayLike<boolean> | DenseArray): Constraints {
  return call('constrain', arguments, takes(2), (open) => {
    const { shape, device } = open.array(A, 'A');
    const size = checkSquare('constrain', shape);
    return new Constraints(fix('constrain', device, size, fixedIndices(fixed, size)));
  });
}
