/** Dirichlet conditions. With x = g at the fixed unknowns F, A·x = b becomes [A_UU 0; 0 I]·x = [b_U − A_UF·g; g]. */
import { type Dense, makeDense, makeSparse, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { entriesIn, entriesOfCoo } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import type { DType, ElementType } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import { sameList, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { filled } from '../../kernels/dense/fill.js';
import { diagonalPlaces, valuesAt } from '../../kernels/krylov/diagonal.js';
import { mergeRows, slotsOf } from '../../kernels/krylov/slots.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { type Term, where } from '../../kernels/map/term.js';
import { iota } from '../../kernels/primitives/move.js';
import { SUM } from '../../kernels/primitives/runs.js';
import { parentsOf } from '../../kernels/primitives/search.js';
import { positionsOf, ranksOf, selectNonzero } from '../../kernels/primitives/select.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Later, perform } from '../../runtime/perform.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { astype, map } from '../elementwise/map.js';
import { matmul } from '../products/matmul.js';
import { take } from '../structure/take.js';

/** Which unknowns are fixed. Like an array's record, it owns nothing. */
export interface Fixed {
  readonly device: Backend;
  /** How many unknowns there are, how many of them are free, and how many values go with the list of the others. */
  readonly size: number;
  readonly free: number;
  readonly listed: number;
  readonly data: Later<{
    /** For each unknown, which of the values is its own, or −1. */
    readonly slots: Indices;
    /** The free unknowns, and how many of them come before each unknown. */
    readonly positions: Indices;
    readonly ranks: Indices;
  }>;
}

/** `indices` are in range. Of one that is repeated, the last counts. */
export function fix(operation: string, device: Backend, size: number, indices: Int32Array): Fixed {
  const data = perform(operation, device, function* (job) {
    const slots = slotsOf(job, job.adopt('i32', indices), size);
    const free = yield* selectNonzero(
      job,
      compute(job, [size], [inOrder(slots)], (slot) => slot.lt(0)),
    );
    return { slots, positions: positionsOf(job, free), ranks: ranksOf(job, free, iota(job, size)) };
  });
  return { device, size, free: size - new Set(indices).size, listed: indices.length, data };
}

function checkMatrixFor(operation: string, fixed: Fixed, matrix: Tensor): void {
  const shape = [fixed.size, fixed.size];
  commonDevice(operation, fixed, matrix);
  if (sameList(matrix.shape, shape)) return;
  throw new ShapeError(`${operation}: the constraints are for shape ${show(shape)}, not ${show(matrix.shape)}.`);
}

function checkColumns(operation: string, fixed: Fixed, name: string, array: Dense, rows: number): void {
  commonDevice(operation, fixed, array);
  if (array.shape[0] === rows && array.shape.length <= 2) return;
  throw new ShapeError(`${operation}: ${name} must have shape [${rows}] or [${rows}, k], not ${show(array.shape)}.`);
}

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

export function constrainedMatrix(operation: string, fixed: Fixed, matrix: Sparse): Sparse {
  checkMatrixFor(operation, fixed, matrix);
  checkZeroFill(operation, matrix);
  return makeSparse(operation, { ...matrix, ...CSR }, (job) => constrained(job, matrix, fixed.data.value.slots));
}

/** The free rows, and of a sparse matrix the free columns too. */
export function reduced(operation: string, fixed: Fixed, array: Tensor): Tensor {
  if (array.kind === 'sparse') checkMatrixFor(operation, fixed, array);
  else checkColumns(operation, fixed, 'a dense array', array, fixed.size);
  const described = { device: fixed.device, dtype: 'i32', shape: [fixed.free] } as const;
  const positions = makeDense(operation, described, () => fixed.data.value.positions);
  const rows = take(array, positions, { axis: 0 });
  return array.kind === 'sparse' ? take(rows, positions, { axis: 1 }) : rows;
}

/** Every unknown, in `columns` that is [] or [k]: `values` where they are fixed, and elsewhere the rows of x, or 0. */
function merged(operation: string, fixed: Fixed, { dtype, columns }: Result, values: Dense, x?: Dense): Dense {
  const { device, size, listed } = fixed;
  commonDevice(operation, fixed, values);
  if (![[], [listed], [listed, ...columns]].some((shape) => sameList(values.shape, shape)))
    throw new ShapeError(`${operation}: ${listed} unknowns are fixed, and values has shape ${show(values.shape)}.`);
  const width = sizeOf(columns);
  return makeDense(operation, { device, dtype, shape: [size, ...columns] }, (job) => {
    const { slots, ranks } = fixed.data.value;
    const [given, free] = [rowMajor(job, values, dtype), x && rowMajor(job, x, dtype)];
    const strides = { slot: [0, 1, width][values.shape.length], column: Number(values.shape.length === 2) };
    return mergeRows(job, { slots, ranks, given, free, width, strides });
  });
}

interface Result {
  readonly dtype: DType;
  readonly columns: readonly number[];
}

/** `values` has no axes, or a row for each listed index. */
export function expanded(operation: string, fixed: Fixed, x: Dense, values: Dense, dtype: DType): Dense {
  checkColumns(operation, fixed, 'x', x, fixed.free);
  return merged(operation, fixed, { dtype, columns: x.shape.slice(1) }, values, x);
}

export function constrainedRhs(
  operation: string,
  fixed: Fixed,
  A: Tensor,
  b: Dense,
  values: Dense,
  dtype: DType,
): Dense {
  checkMatrixFor(operation, fixed, A);
  checkColumns(operation, fixed, 'b', b, fixed.size);
  const columns = b.shape.slice(1);
  const known = merged(operation, fixed, { dtype, columns }, values);
  const lifted = matmul(astype(operation, A, dtype), known, {}, operation);
  const described = { device: fixed.device, dtype: 'i32', shape: [fixed.size, ...columns.map(() => 1)] } as const;
  const slots = makeDense(operation, described, () => fixed.data.value.slots);
  const choose = (b: Term, slot: Term, known: Term, lifted: Term): Term =>
    where(slot.ge(0), known, b.astype(dtype).sub(lifted));
  return map(operation, [b, slots, known, lifted], choose) as Dense;
}
