/** Reads a square matrix, sparse or dense, into the lists that orderings and factorisations work on. */
import { type AnyArray, type DenseArray, Opener } from '../../api/arrays.js';
import { rowMajor, type Tensor } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { checkChoice } from '../../core/options.js';
import { show } from '../../core/show.js';
import { converted } from '../../kernels/dense/strided.js';
import type { FactorType } from '../../kernels/factor/panels.js';
import { type OrderingName, ORDERINGS } from '../../kernels/ordering/choice.js';
import type { Lists } from '../../kernels/ordering/records.js';
import { checkZeroFill } from '../../ops/checks.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { checkOnHost, checkSquare } from '../dense/operands.js';
import { identityOrder } from '../ordering/graph.js';
import { onHost } from '../precondition/vectors.js';

export type Values = DeviceBuffer<FactorType>;

/** A matrix by rows, in memory that may be the array's own. The job keeps `rows` alive, and so does holding `buffers`. */
export interface SquareMatrix {
  readonly rows: Lists;
  readonly buffers: readonly Indices[];
  readonly values: Values;
  /** What it came as. */
  readonly dtype: DType;
  readonly isSparse: boolean;
}

export function openSquare(operation: string, A: AnyArray): Tensor {
  const record = new Opener(operation).array(A, 'the matrix');
  checkSquare(operation, record.shape);
  checkOnHost(operation, record);
  if (record.kind === 'sparse') checkZeroFill(operation, record);
  return record;
}

/** A dense matrix has every position in its pattern. */
export function* squareMatrixOf(job: Job, A: Tensor): Steps<SquareMatrix> {
  const { dtype } = A;
  const inDoubles = (values: DeviceBuffer<DType>): Values =>
    converted(job, values, isComplex(dtype) ? 'c128' : 'f64') as Values;
  if (A.kind === 'sparse') {
    const { ptr, idx, values } = (yield* entriesIn(job, A, CSR)).csr;
    for (const { allocation } of [ptr, idx]) job.own(allocation.retain());
    return {
      buffers: [ptr, idx],
      rows: { ptr: yield* onHost(job, ptr), idx: yield* onHost(job, idx) },
      values: inDoubles(values),
      dtype,
      isSparse: true,
    };
  }
  const [n] = A.shape;
  const ptr = identityOrder(n + 1).map((row) => row * n);
  const idx = new Int32Array(n * n);
  for (let row = 0, columns = identityOrder(n); row < n; row++) idx.set(columns, row * n);
  return { rows: { ptr, idx }, buffers: [], values: inDoubles(rowMajor(job, A)), dtype, isSparse: false };
}

function firstDifference(first: Int32Array, second: Int32Array): number {
  if (first.buffer === second.buffer && first.byteOffset === second.byteOffset) return Infinity;
  const length = Math.min(first.length, second.length);
  for (let k = 0; k < length; k++) if (first[k] !== second[k]) return k;
  return Infinity;
}

export function checkSamePattern(operation: string, first: Lists, second: Lists): void {
  const [n, m] = [first.ptr.length - 1, second.ptr.length - 1];
  if (n !== m) throw new ShapeError(`${operation}: the matrix has shape [${m}, ${m}], and the first had [${n}, ${n}].`);
  const [start, entry] = [firstDifference(first.ptr, second.ptr), firstDifference(first.idx, second.idx)];
  if (start === Infinity && entry === Infinity) return;
  const row = first.ptr.findIndex((end, next) => next >= start || end > entry) - 1;
  throw new ShapeError(
    `${operation}: row ${row} stores other columns than in the first matrix. ` +
      'Keep one pattern with withValues() or sparse.assembler(), or factor the new matrix afresh.',
  );
}

/** A named ordering, or the columns in the order in which to eliminate them. */
export type Ordering = OrderingName | ArrayLike<number> | DenseArray;

export function checkOrdering(operation: string, ordering: Ordering, n: number): OrderingName | Int32Array {
  if (typeof ordering !== 'object' || ordering === null) return checkChoice(operation, 'ordering', ordering, ORDERINGS);
  const list = Array.from('toTypedArray' in ordering ? ordering.toTypedArray() : ordering);
  const seen = new Uint8Array(n);
  const bad = list.findIndex((column) => typeof column !== 'number' || seen[column]++ !== 0);
  if (bad < 0 && list.length === n) return Int32Array.from(list);
  const fault = bad < 0 ? `has ${list.length} entries` : `has ${show(list[bad])} at position ${bad}`;
  throw new ArgumentError(`${operation}: ordering must list each of the ${n} columns once, but ${fault}.`);
}
