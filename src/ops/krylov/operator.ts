/** Matrices and operators as iterative methods see them: functions that write a product into a vector. */
import { type Dense, type Sparse, type Tensor, transposed } from '../../arrays/array.js';
import { type DType, isComplex, promote } from '../../core/dtype.js';
import { isZero } from '../../core/scalar.js';
import type { Shape } from '../../core/shape.js';
import type { Term } from '../../kernels/map/term.js';
import type { Backend } from '../../runtime/backend.js';
import type { Task } from '../../runtime/task.js';
import { checkMatrix } from '../checks.js';
import { astype, map } from '../elementwise/map.js';
import { matmul } from '../products/matmul.js';
import { applyPlan } from '../spmv/apply.js';
import { plan } from '../spmv/plan.js';

/** out = A·x, for two distinct vectors. It frees whatever it makes. */
export type Apply = (x: Dense, out: Dense) => void;

/** The rows of an operator that this process holds, when several hold some each. */
export interface LocalPart {
  /** The lengths of this process's parts of A·x and of x. */
  readonly shape: Shape;
  /** Replaces each element of a short vector with its sum over the processes. */
  sum(values: Dense): void;
  /** The entries in this process's rows and columns. The task holds them. */
  block?(task: Task): Sparse;
  readonly whole?: Gatherer;
}

/** Brings the whole of a matrix, or of vectors, to every process. The task holds what it gives. */
export interface Gatherer {
  readonly entries: number;
  /** This process's part of x. */
  readonly range: readonly [start: number, end: number];
  matrix(task: Task): Sparse;
  vectors(task: Task, part: Dense): Dense;
}

/** An operand that has been checked. Nothing is made for it until a product is asked for. */
export interface Operator {
  readonly shape: readonly [rows: number, cols: number];
  readonly dtype?: DType;
  readonly device?: Backend;
  /** Whether every product runs the same commands, and reads nothing back. */
  readonly recordable: boolean;
  readonly partition?: LocalPart;
  /** The entries, if they are known and all here. */
  readonly matrix?: Tensor;
  /** For entries that are known and are not all here: the operator of a function of each. The task holds it. */
  mapped?(task: Task, fn: (entry: Term) => Term): Operator;
  /** Whether `adjoint` would give a product, and not throw. */
  readonly hasAdjoint: boolean;
  /** The product with vectors of `dtype`, which must hold the operator's. The task holds any plan. */
  product(task: Task, dtype: DType): Apply;
  adjoint(task: Task, dtype: DType): Apply;
}

/** The dtype that operands of these dtypes are solved in. Whole numbers take the device's own float. */
export function workingType(device: Backend, dtypes: readonly (DType | undefined)[]): DType {
  const inexact = (dtype: DType): DType => (dtype === 'i32' || dtype === 'bool' ? device.defaultDType : dtype);
  return dtypes.reduce<DType>((widest, dtype) => promote(widest, inexact(dtype ?? widest)), 'f32');
}

/** target = source, converted. */
export function assign(operation: string, target: Dense, source: Dense): void {
  map(operation, [source], (value: Term) => value, { out: target });
}

export function adjointOf<T extends Tensor>(operation: string, matrix: T): T {
  return transposed(isComplex(matrix.dtype) ? (map(operation, [matrix], (value: Term) => value.conj()) as T) : matrix);
}

function productWith(task: Task, matrix: Tensor, dtype: DType): Apply {
  const { operation } = task;
  const A = task.run(() => (promote(matrix.dtype, dtype) === dtype ? matrix : astype(operation, matrix, dtype)));
  if (A.kind === 'dense' || !isZero(A.fill)) return (x, out) => task.run(() => void matmul(A, x, { out }, operation));
  const planned = task.run(() => plan(A));
  return (x, out) => task.run(() => void applyPlan(planned, x, { out }));
}

export function matrixOperator(operation: string, matrix: Tensor): Operator {
  return {
    shape: checkMatrix(operation, matrix),
    dtype: matrix.dtype,
    device: matrix.device,
    recordable: true,
    matrix,
    hasAdjoint: true,
    product: (task, dtype) => productWith(task, matrix, dtype),
    adjoint: (task, dtype) =>
      productWith(
        task,
        task.run(() => adjointOf(operation, matrix)),
        dtype,
      ),
  };
}

/** A square operator that is given by an operation on records, such as a solve with factors. */
export function squareOperator(
  { size, dtype, device }: { readonly size: number; readonly dtype: DType; readonly device: Backend },
  apply: (x: Dense, out: Dense) => unknown,
): Operator {
  return {
    shape: [size, size],
    dtype,
    device,
    recordable: true,
    hasAdjoint: false,
    product: (task) => (x, out) => task.run(() => void apply(x, out)),
    adjoint() {
      throw new TypeError('The operator has no adjoint.');
    },
  };
}

/** Something that is made when it is first needed, such as a plan. */
export function once<T>(make: () => T): () => T {
  let made: { value: T } | undefined;
  return () => (made ??= { value: make() }).value;
}
