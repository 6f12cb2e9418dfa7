/** Dirichlet conditions. With x = g at the fixed unknowns F, A·x = b becomes [A_UU 0; 0 I]·x = [b_U − A_UF·g; g]. */
import { type AnyArray, call, DenseArray, type Opener, type SparseArray } from '../api/arrays.js';
import { checkNotDisposed, Handle } from '../api/handle.js';
import { type Dense, makeDense, makeSparse, rowMajor, type Sparse, type Tensor } from '../arrays/array.js';
import { entriesIn, entriesOfCoo } from '../arrays/convert.js';
import { Entries } from '../arrays/entries.js';
import { CSR } from '../arrays/format.js';
import { hostIndices, isList, type Nested } from '../arrays/input.js';
import type { ElementType } from '../core/dtype.js';
import { ShapeError } from '../core/errors.js';
import { isScalar, type Scalar } from '../core/scalar.js';
import { sameList } from '../core/shape.js';
import { show } from '../core/show.js';
import { filled } from '../kernels/dense/fill.js';
import { diagonalPlaces, valuesAt } from '../kernels/krylov/diagonal.js';
import { compute, inOrder } from '../kernels/map/compute.js';
import { type Term, where } from '../kernels/map/term.js';
import { SUM } from '../kernels/primitives/runs.js';
import { parentsOf } from '../kernels/primitives/search.js';
import { positionsOf, selectNonzero } from '../kernels/primitives/select.js';
import { checkZeroFill, commonDevice } from '../ops/checks.js';
import { denseFrom, denseFull } from '../ops/create-dense.js';
import { astype, map } from '../ops/elementwise/map.js';
import { matmul } from '../ops/products/matmul.js';
import type { DeviceBuffer, Indices } from '../runtime/buffer.js';
import type { Job, Steps } from '../runtime/job.js';
import { checkSquare } from './dense/operands.js';
import { workingType } from './operator.js';

function joined<T extends ElementType>(job: Job, first: DeviceBuffer<T>, second: DeviceBuffer<T>): DeviceBuffer<T> {
  const both = job.alloc(first.type, first.length + second.length);
  job.copy(first, both);
  job.copy(second, both, { to: first.length });
  return both;
}

function* constrained(job: Job, matrix: Sparse, slots: Indices): Steps<Entries> {
  const { pattern, csr } = yield* entriesIn(job, matrix, CSR);
  const rows = parentsOf(job, csr.ptr, csr.nnz);
  const operands = [
    inOrder(csr.values),
    inOrder(rows),
    inOrder(csr.idx),
    valuesAt(slots, rows),
    valuesAt(slots, csr.idx),
  ];
  const values = compute(job, [csr.nnz], operands, (value, i, j, rowSlot, columnSlot) =>
    where(rowSlot.ge(0).or(columnSlot.ge(0)), i.eq(j).astype(value.dtype), value),
  );
  const diagonals = [inOrder(slots), inOrder(diagonalPlaces(job, csr))];
  const lacking = yield* selectNonzero(
    job,
    compute(job, [csr.rows], diagonals, (slot, place) => slot.ge(0).and(place.lt(0))),
  );
  if (lacking.count === 0) return Entries.of(job, pattern, values);
  const added = positionsOf(job, lacking);
  const coords = [rows, csr.idx].map((list) => joined(job, list, added));
  const coo = { coords, values: joined(job, values, filled(job, values.type, lacking.count, 1)) };
  return yield* entriesOfCoo(job, coo, { ...matrix, ...CSR }, SUM);
}

/** Unknowns whose values are given. It serves any matrix of the shape, and on the device, that it was made for. */
export class Constraints extends Handle {
  /** For each unknown, which of the given values is its own, or −1. */
  readonly #slots: Dense;
  readonly #count: number;

  /** @internal */
  constructor(slots: Dense, count: number) {
    super(slots.device, slots.data);
    this.#slots = slots;
    this.#count = count;
  }

  /**
   * A with the fixed rows and columns replaced by the identity's, so symmetric and definite if A is. The zeros stay
   * stored, so that matrices of one pattern give results of one pattern.
   */
  matrix(A: SparseArray): SparseArray {
    return call('matrix', (open) => {
      const matrix = this.#check(open, open.sparse(A, 'A'));
      checkZeroFill('matrix', matrix);
      return makeSparse('matrix', { ...matrix, ...CSR }, (job) =>
        constrained(job, matrix, this.#slots.data.value as Indices),
      );
    });
  }

  /**
   * The right-hand side that goes with `matrix(A)`. A is the matrix before that call. `values` has one for each fixed
   * index, in the same order, or one for all: by default 0.
   */
  rhs(A: AnyArray, b: DenseArray, values: Scalar | Nested | DenseArray = 0): DenseArray {
    return call('rhs', (open) => {
      const [matrix, vector, slots] = [this.#check(open, open.array(A, 'A')), open.dense(b, 'b'), this.#slots];
      const { device, shape } = slots;
      if (!sameList(vector.shape, shape))
        throw new ShapeError(`rhs: b must have shape ${show(shape)}, not ${show(vector.shape)}.`);
      const array = values instanceof Handle ? open.dense(values, 'values') : undefined;
      commonDevice('rhs', slots, vector, array);
      const dtype = workingType(device, [matrix.dtype, vector.dtype, array?.dtype]);
      const place = { device, dtype };
      const given =
        array ?? (isScalar(values) ? denseFull('rhs', [this.#count], values, place) : denseFrom('rhs', values, place));
      if (!sameList(given.shape, [this.#count]))
        throw new ShapeError(`rhs: ${this.#count} unknowns are fixed, and values has shape ${show(given.shape)}.`);

      const known = makeDense('rhs', { device, dtype, shape }, (job) => {
        if (given.shape[0] === 0) return job.zeros(dtype, shape[0]);
        return compute(
          job,
          shape,
          [valuesAt(rowMajor(job, given, dtype), slots.data.value as Indices)],
          (value) => value,
        );
      });
      const lifted = matmul(astype('rhs', matrix, dtype), known, {}, 'rhs');
      const choose = (slot: Term, known: Term, b: Term, lifted: Term): Term =>
        where(slot.ge(0), known, b.astype(dtype).sub(lifted));
      return map('rhs', [slots, known, vector, lifted], choose) as Dense;
    });
  }

  #check<T extends Tensor>({ operation }: Opener, matrix: T): T {
    checkNotDisposed(operation, this, 'the constraints');
    commonDevice(operation, this.#slots, matrix);
    const [size] = this.#slots.shape;
    if (sameList(matrix.shape, [size, size])) return matrix;
    throw new ShapeError(`${operation}: the constraints are for shape [${size}, ${size}], not ${show(matrix.shape)}.`);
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
  return call('constrain', (open) => {
    const { shape, device } = open.array(A, 'A');
    const size = checkSquare('constrain', shape);
    const indices = fixedIndices(fixed, size);
    const slots = new Int32Array(size).fill(-1);
    indices.forEach((index, slot) => (slots[index] = slot));
    return new Constraints(denseFrom('constrain', slots, { device }), indices.length);
  });
}
