/** Operators as users write them, on handles, and how they are opened into operators on records. */
import type { DenseArray, SparseArray } from '../api/arrays.js';
import { Opener, RECORD } from '../api/call.js';
import type { Term } from '../api/elementwise.js';
import { checkNotDisposed, Handle } from '../api/handle.js';
import type { Dense, Tensor } from '../arrays/array.js';
import { isList } from '../arrays/input.js';
import { checkDType, type DType } from '../core/dtype.js';
import { ArgumentError, ShapeError } from '../core/errors.js';
import { checkShape, sameList, type Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import { solveFactored } from '../ops/direct/solve.js';
import {
  type Apply,
  assign,
  type Gatherer,
  type LocalPart,
  matrixOperator,
  type Operator,
  squareOperator,
} from '../ops/krylov/operator.js';
import { checkDevice } from '../runtime/backend.js';
import type { Device } from '../runtime/device.js';
import type { Task } from '../runtime/task.js';
import { factoredOf, Factorization } from './direct/factorization.js';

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

/** The key under which a distributed matrix offers its entries to the solvers. */
export const ENTRIES = Symbol('lacuna.entries');

export interface SharedEntries {
  readonly count: number;
  /** This process's part of x. */
  readonly range: readonly [start: number, end: number];
  map(fn: (entry: Term) => Term): LinearOperator & Disposable;
  gatherMatrix(): SparseArray;
  gatherVectors(part: DenseArray): DenseArray;
}

/** The record of a new handle, which the task holds in its place. */
function adopted<T extends Tensor>(task: Task, handle: DenseArray | SparseArray): T {
  using given = handle;
  return new Opener(task.operation, undefined, task).array(given) as T;
}

function gathererOf(open: Opener, entries: SharedEntries): Gatherer {
  return {
    entries: entries.count,
    range: entries.range,
    matrix: (task) => adopted(task, entries.gatherMatrix()),
    vectors(task, part) {
      using handle = open.wrap(part);
      return adopted(task, entries.gatherVectors(handle));
    },
  };
}

export function isOperator(value: unknown): value is LinearOperator {
  return typeof (value as Partial<LinearOperator> | undefined)?.apply === 'function' && typeof value !== 'function';
}

function checkTwoAxes(operation: string, name: string, shape: unknown): readonly [number, number] {
  const checked = checkShape(operation, shape);
  if (checked.length === 2) return checked as [number, number];
  throw new ShapeError(`${operation}: ${name} must have a shape of two axes, not ${show(shape)}.`);
}

function localPartOf(open: Opener, partition: Partition, name: string, entries?: SharedEntries): LocalPart {
  const { operation } = open;
  const block = partition.block?.bind(partition);
  return {
    shape: checkTwoAxes(operation, `the partition of ${name}`, partition.shape),
    sum(values) {
      using handle = open.wrap(values);
      partition.sum(handle);
    },
    block: block && ((task) => adopted(task, block())),
    whole: entries && gathererOf(open, entries),
  };
}

function productBy(
  open: Opener,
  operator: LinearOperator,
  method: 'apply' | 'applyAdjoint',
  name: string,
): Operator['product'] {
  const { operation } = open;
  const refusal = (problem: string): ArgumentError =>
    new ArgumentError(`${operation}: ${method} of ${name} ${problem}.`);
  const deliver = (result: unknown, out: Dense): void => {
    if (result instanceof Promise) throw refusal('must not be async');
    const record = result instanceof Handle && RECORD in result ? (result[RECORD] as Tensor) : undefined;
    if (record?.kind === 'sparse' || isList(result)) throw refusal('must write into out, or return a dense array');
    if (!record || record === out) return;
    if (!sameList(record.shape, out.shape)) {
      const shapes = `${show(record.shape)}, not ${show(out.shape)}`;
      throw new ShapeError(`${operation}: ${method} of ${name} returned an array of shape ${shapes}.`);
    }
    assign(operation, out, new Opener(operation).dense(result, `the result of ${method}`));
  };
  return (task: Task): Apply => {
    const multiply = operator[method]?.bind(operator);
    if (!multiply) throw new ArgumentError(`${operation}: ${name} needs an ${method}(x, { out }) method.`);
    return (x, out) => {
      using source = open.wrap(x);
      using target = open.wrap(out);
      task.run(() => deliver(multiply(source, { out: target }), out));
    };
  };
}

/** A matrix, or an object with `apply`. `name` is for messages. */
export function operatorFrom(open: Opener, operand: unknown, name = 'A'): Operator {
  const { operation } = open;
  if (!isOperator(operand)) return matrixOperator(operation, open.array(operand, name));
  if (operand instanceof Handle) checkNotDisposed(operation, operand, name);
  const { shape, dtype, device, partition } = operand;
  const entries = (operand as { [ENTRIES]?: SharedEntries })[ENTRIES];
  return {
    // An operator's axes may pass the limit on an array's, if no process holds all of a vector.
    shape: partition ? [shape[0], shape[1]] : checkTwoAxes(operation, name, shape),
    dtype: dtype && checkDType(operation, dtype),
    device: device && checkDevice(operation, device),
    // Lacuna's own operators, such as plans, only ever run kernels.
    recordable: !partition && (operand.recordable ?? operand instanceof Handle),
    partition: partition && localPartOf(open, partition, name, entries),
    mapped: entries && ((task, fn) => operatorFrom(open, task.own(entries.map(fn)), name)),
    hasAdjoint: operand.applyAdjoint !== undefined,
    product: productBy(open, operand, 'apply', name),
    adjoint: productBy(open, operand, 'applyAdjoint', name),
  };
}

/** It keeps the factors as they are now. */
function factorsOperator(operation: string, handle: Factorization): Operator {
  const F = factoredOf(operation, handle);
  const operator = squareOperator({ ...F, size: F.n }, (x, out) => solveFactored(operation, F, x, { out }));
  return { ...operator, product: (task, dtype) => (task.hold(F), operator.product(task, dtype)) };
}

/** An approximate inverse for A, or for least squares AᴴA: an operator, with or without a shape, a matrix, or factors. */
export function preconditionerFrom(open: Opener, given: unknown, A: Operator): Operator | undefined {
  if (given === undefined) return undefined;
  const { operation } = open;
  const name = 'the preconditioner';
  if (typeof given !== 'object' || given === null) {
    throw new ArgumentError(
      `${operation}: ${name} must be an operator, such as jacobi(A) or { apply(x, { out }) }, not ${show(given)}.`,
    );
  }
  const [whole, local] = [A.shape[1], (A.partition ?? A).shape[1]];
  const isBare = isOperator(given) && given.shape === undefined;
  const operand = isBare ? { ...given, shape: [local, local], apply: given.apply.bind(given) } : given;
  const M = given instanceof Factorization ? factorsOperator(operation, given) : operatorFrom(open, operand, name);
  if ([whole, local].some((size) => sameList(M.shape, [size, size]))) return M;
  throw new ShapeError(`${operation}: ${name} has shape ${show(M.shape)}, and A needs one of [${local}, ${local}].`);
}
