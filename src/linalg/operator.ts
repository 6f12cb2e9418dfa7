/** Matrices and operators as the iterative methods see them: functions that write a product into a vector. */
import { type AnyArray, DenseArray, Opener, SparseArray } from '../api/arrays.js';
import { checkNotDisposed, Handle } from '../api/handle.js';
import { Plan } from '../api/arrays.js';
import { matmul } from '../api/products.js';
import type { Dense } from '../arrays/array.js';
import { isList } from '../arrays/input.js';
import { checkDType, type DType, isComplex, promote } from '../core/dtype.js';
import { ArgumentError, ShapeError } from '../core/errors.js';
import { isZero } from '../core/scalar.js';
import { checkShape, sameList, type Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import type { Term } from '../kernels/map/term.js';
import { checkMatrix } from '../ops/checks.js';
import { map } from '../ops/elementwise/map.js';
import { type Backend, checkDevice } from '../runtime/backend.js';
import type { Device } from '../runtime/device.js';
import { withResults } from '../runtime/perform.js';

/** The share of an operator that this process holds, when several hold some rows each. */
export interface Partition {
  /** The lengths of this process's parts of A·x and of x. Either may be 0. */
  readonly shape: Shape;
  /** Replaces each element of a short vector with its sum over the processes, the same in all of them. */
  sum(values: DenseArray): void;
  /** The entries in this process's rows and columns, from which `solve` makes a preconditioner that is named. */
  block?(): SparseArray;
}

/** A matrix that is known only by its products. A `Plan` is one, and so is each preconditioner. */
export interface LinearOperator {
  readonly shape: Shape;
  /** By default, that of the vectors that it is used with. */
  readonly dtype?: DType;
  readonly device?: Device;
  /** Writes A·x into `out`, or returns it. It must not change `x`, or keep either vector. */
  apply(x: DenseArray, options: { out: DenseArray }): unknown;
  /** Likewise Aᴴ·x, which least squares and singular values need. */
  applyAdjoint?(x: DenseArray, options: { out: DenseArray }): unknown;
  /**
   * Set it if every call runs the same operations on the same arrays, and reads nothing back. Solvers then call it a
   * few times, and replay what it did.
   */
  readonly recordable?: boolean;
  readonly partition?: Partition;
}

export type Apply = (x: DenseArray, out: DenseArray) => void;

/** An operand that has been checked. Nothing is made for it until a product is asked for. */
export interface Operator {
  readonly shape: readonly [rows: number, cols: number];
  readonly dtype?: DType;
  readonly device?: Backend;
  readonly recordable: boolean;
  readonly partition?: Partition;
  /** The product with vectors of `dtype`, which must hold the operator's. Any plan is added to `owned`. */
  product(dtype: DType, owned: Disposable[]): Apply;
  adjoint(dtype: DType, owned: Disposable[]): Apply;
}

/** The dtype that operands of these dtypes are solved in. Whole numbers take the device's own float. */
export function workingType(device: Backend, dtypes: readonly (DType | undefined)[]): DType {
  const inexact = (dtype: DType): DType => (dtype === 'i32' || dtype === 'bool' ? device.defaultDType : dtype);
  return dtypes.reduce<DType>((widest, dtype) => promote(widest, inexact(dtype ?? widest)), 'f32');
}

/** target = source, converted. */
export function assign(operation: string, target: Dense, source: Dense): void {
  withResults(() => void map(operation, [source], (value: Term) => value, { out: target }));
}

function productWith(matrix: AnyArray, dtype: DType, owned: Disposable[]): Apply {
  const own = <T extends Disposable>(made: T): T => (owned.push(made), made);
  const A = own(promote(matrix.dtype, dtype) === dtype ? matrix.to(matrix.device) : matrix.astype(dtype));
  if (!(A instanceof SparseArray && isZero(A.fill))) return (x, out) => void matmul(A, x, { out });
  const plan = own(A.plan());
  return (x, out) => void plan.apply(x, { out });
}

function ofMatrix(operation: string, matrix: AnyArray, name: string): Operator {
  const record = new Opener(operation).array(matrix, name);
  return {
    shape: checkMatrix(operation, record),
    dtype: record.dtype,
    device: record.device,
    recordable: true,
    product: (dtype, owned) => productWith(matrix, dtype, owned),
    adjoint(dtype, owned) {
      const adjoint = isComplex(matrix.dtype) ? matrix.H : matrix.T;
      owned.push(adjoint);
      return productWith(adjoint, dtype, owned);
    },
  };
}

function checkTwoAxes(operation: string, name: string, shape: unknown): readonly [number, number] {
  const checked = checkShape(operation, shape);
  if (checked.length === 2) return checked as [number, number];
  throw new ShapeError(`${operation}: ${name} must have a shape of two axes, not ${show(shape)}.`);
}

function ofFunctions(operation: string, operator: LinearOperator, name: string): Operator {
  if (operator instanceof Handle) checkNotDisposed(operation, operator, name);
  const { shape, dtype, device, partition } = operator;
  if (partition) checkTwoAxes(operation, `the partition of ${name}`, partition.shape);

  const productBy = (method: 'apply' | 'applyAdjoint') => (): Apply => {
    const multiply = operator[method]?.bind(operator);
    if (!multiply) throw new ArgumentError(`${operation}: ${name} needs an ${method}(x, { out }) method.`);
    return (x, out) => {
      const result = multiply(x, { out });
      if (result instanceof Promise) throw new ArgumentError(`${operation}: ${method} of ${name} must not be async.`);
      if (result instanceof SparseArray || isList(result))
        throw new ArgumentError(`${operation}: ${method} of ${name} must write into out, or return a dense array.`);
      if (result === out || !(result instanceof DenseArray)) return;
      if (!sameList(result.shape, out.shape)) {
        const shapes = `${show(result.shape)}, not ${show(out.shape)}`;
        throw new ShapeError(`${operation}: ${method} of ${name} returned an array of shape ${shapes}.`);
      }
      const open = new Opener(operation);
      assign(operation, open.dense(out, 'out'), open.dense(result, `the result of ${method}`));
    };
  };
  return {
    // An operator's axes may pass the limit on an array's, if no process holds all of a vector.
    shape: partition ? [shape[0], shape[1]] : checkTwoAxes(operation, name, shape),
    dtype: dtype && checkDType(operation, dtype),
    device: device && checkDevice(operation, device),
    recordable: !partition && (operator instanceof Plan || operator.recordable === true),
    partition,
    product: productBy('apply'),
    adjoint: productBy('applyAdjoint'),
  };
}

export function isOperator(value: unknown): value is LinearOperator {
  return typeof (value as Partial<LinearOperator> | undefined)?.apply === 'function' && typeof value !== 'function';
}

export function openOperator(operation: string, operand: AnyArray | LinearOperator, name = 'A'): Operator {
  return isOperator(operand) ? ofFunctions(operation, operand, name) : ofMatrix(operation, operand, name);
}
