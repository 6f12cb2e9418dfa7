/** Callers' numbers, checked and copied into host arrays. */
import { checkDType, type DType, type HostArray, isComplex, partsOf, realOf, roomFor } from '../core/dtype.js';
import { DTypeError, IndexError, LimitError, ShapeError } from '../core/errors.js';
import { checkEntries, MAX_NESTED, MAX_RANK } from '../core/limits.js';
import { isScalar, type Scalar, setScalar, toScalar } from '../core/scalar.js';
import { checkShape, type Shape, sizeOf } from '../core/shape.js';
import { isDetached, show } from '../core/show.js';
import { cpu } from '../devices/cpu/device.js';
import { type Backend, checkDevice } from '../runtime/backend.js';
import type { Device, StreamOptions } from '../runtime/device.js';

export type TypedArray =
  | Float64Array
  | Float32Array
  | Int32Array
  | Uint32Array
  | Int16Array
  | Uint16Array
  | Int8Array
  | Uint8Array
  | Uint8ClampedArray;

/** A flat list of indices. */
export type IndexList = TypedArray | BigInt64Array | BigUint64Array | readonly number[];

/** A flat list of values. For a complex dtype, plain numbers are real and imaginary parts by turns. */
export type Values = TypedArray | readonly Scalar[];

/** A scalar, or lists of them to any depth. */
export type Nested = Scalar | TypedArray | readonly Nested[];

export interface CreateOptions extends StreamOptions {
  /** By default a typed array's own, and otherwise f64 (f32 on WebGPU), or complex or bool if the values are. */
  readonly dtype?: DType;
  /** By default `cpu()`. */
  readonly device?: Device;
}

export function deviceOf(operation: string, options: CreateOptions | undefined): Backend {
  return checkDevice(operation, options?.device ?? cpu());
}

export function dtypeOf(operation: string, options: CreateOptions | undefined, otherwise: DType): DType {
  return checkDType(operation, options?.dtype ?? otherwise);
}

export function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value && !isDetached(value));
}

/** A typed array's class by name, which holds for one made in another realm too. */
function classOf(list: ArrayLike<unknown>): string {
  return (list as TypedArray)[Symbol.toStringTag] ?? 'Array';
}

function checkList(operation: string, name: string, list: unknown): ArrayLike<unknown> {
  if (!isList(list)) throw new DTypeError(`${operation}: ${name} must be a list or a typed array, not ${show(list)}.`);
  checkEntries(operation, list.length);
  return list;
}

/** The dtype that values have if the caller names none. */
export function naturalDType(values: ArrayLike<unknown>, device: Backend): DType {
  const name = classOf(values);
  if (name === 'Float64Array' || name === 'Uint32Array') return 'f64';
  if (name === 'Float32Array') return 'f32';
  if (name === 'Float16Array') return 'f16';
  if (!Array.isArray(values)) return 'i32';
  if (values.some((value) => typeof value === 'object' && isScalar(value)))
    return device.capabilities.f64 ? 'c128' : 'c64';
  return values.length > 0 && values.every((value) => typeof value === 'boolean') ? 'bool' : device.defaultDType;
}

const CLASSES: Partial<Record<DType, string>> = { i32: 'Int32Array', f32: 'Float32Array', f64: 'Float64Array' };

/** Whether a list's bytes are values of `dtype` as they are. */
export function holdsExactly(list: ArrayLike<unknown>, dtype: DType): list is HostArray<DType> {
  return ArrayBuffer.isView(list) && classOf(list) === CLASSES[dtype];
}

/** A checked copy of `values`. If `count` is known, it tells whether plain numbers for a complex dtype are interleaved. */
export function hostValues(operation: string, values: unknown, dtype: DType, count?: number): HostArray<DType> {
  const list = checkList(operation, 'values', values);
  const plain = (): boolean => !Array.isArray(list) || list.every((value) => typeof value === 'number');
  const interleaved = isComplex(dtype) && list.length !== count && plain();
  const length = interleaved ? list.length / 2 : list.length;
  if (length !== (count ?? Math.floor(length))) {
    const hint = isComplex(dtype) ? ' Complex data is interleaved: two numbers a value.' : '';
    throw new ShapeError(
      `${operation}: expected ${count ?? 'an even number of'} values, and got ${list.length}.${hint}`,
    );
  }
  const data = roomFor(operation, dtype, length);
  const part = interleaved ? realOf(dtype) : dtype;
  const isTyped = !Array.isArray(list) && typeof list[0] !== 'bigint';
  if (isTyped && (part === 'f32' || part === 'f64' || (part === 'i32' && classOf(list) === 'Int32Array'))) {
    data.set(list as TypedArray);
    return data;
  }
  for (let k = 0; k < data.length / partsOf(part); k++) {
    const value = list[k];
    if (typeof value === 'number' && (part === 'f64' || part === 'f32')) data[k] = value;
    else setScalar(data, part, k, toScalar(operation, value, part));
  }
  return data;
}

/** 64-bit integers as numbers, which hold every valid index exactly. Anything else is given back. */
export function asNumbers<T>(list: T): T | Float64Array {
  if (!isList(list) || !classOf(list).startsWith('Big')) return list;
  const { buffer, byteOffset, length } = list as unknown as BigInt64Array;
  // Reading the halves makes no bigint for each element.
  const halves = new (classOf(list) === 'BigInt64Array' ? Int32Array : Uint32Array)(
    buffer as ArrayBuffer,
    byteOffset,
    2 * length,
  );
  const numbers = roomFor('indices', 'f64', length);
  for (let k = 0; k < length; k++) numbers[k] = halves[2 * k + 1] * 2 ** 32 + (halves[2 * k] >>> 0);
  return numbers;
}

/** A checked copy of indices, each from 0 to `size` − 1. */
export function hostIndices(operation: string, name: string, indices: unknown, size: number): Int32Array {
  const list = checkList(operation, name, asNumbers(indices));
  const data = roomFor(operation, 'i32', list.length);
  for (let k = 0; k < data.length; k++) {
    const index = list[k];
    if (typeof index !== 'number' || (index | 0) !== index || index < 0 || index >= size) {
      const why = Number.isInteger(index)
        ? `which is out of range: it must be 0 or more, and below ${size}`
        : `which is ${typeof index === 'bigint' ? 'a bigint: use numbers, or a BigInt64Array' : 'not a whole number'}`;
      throw new IndexError(`${operation}: ${name}[${k}] is ${show(index)}, ${why}.`);
    }
    data[k] = index;
  }
  return data;
}

/** The shape of nested lists, their values in row-major order, and a list that has their natural dtype. */
export function flatten(
  operation: string,
  nested: unknown,
): { shape: Shape; values: ArrayLike<unknown>; sample: ArrayLike<unknown> } {
  const lengths: number[] = [];
  let innermost: ArrayLike<unknown> = [nested];
  while (isList(innermost[0]) && lengths.length <= MAX_RANK) lengths.push((innermost = innermost[0]).length);
  const shape = checkShape(operation, lengths);
  if (shape.length <= 1) return { shape, values: innermost, sample: innermost };
  checkEntries(operation, sizeOf(shape), 'elements');
  const rows: ArrayLike<unknown>[] = [];
  const collect = (list: unknown, path: number[]): void => {
    if (!isList(list) || list.length !== shape[path.length]) {
      const found = isList(list) ? `has ${list.length} items` : `is ${show(list)}`;
      throw new ShapeError(
        `${operation}: the lists are ragged: the one at ${show(path)} ${found}, and the first has ${shape[path.length]}.`,
      );
    }
    if (path.length === shape.length - 1) rows.push(list);
    else for (let k = 0; k < list.length; k++) collect(list[k], [...path, k]);
  };
  collect(nested, []);
  const values = joined(operation, rows, innermost.length);
  if (Array.isArray(values)) return { shape, values, sample: values };
  // Rows of different classes count as plain numbers.
  return { shape, values, sample: rows.every((row) => classOf(row) === classOf(innermost)) ? innermost : [] };
}

function holdsNumbers(row: ArrayLike<unknown>): row is ArrayLike<number> {
  for (let k = 0; k < row.length; k++) if (typeof row[k] !== 'number') return false;
  return true;
}

/** Rows of `width` values, end to end. */
function joined(operation: string, rows: readonly ArrayLike<unknown>[], width: number): ArrayLike<unknown> {
  const size = rows.length * width;
  if (rows.every(holdsNumbers)) {
    const numbers = roomFor(operation, 'f64', size);
    rows.forEach((row, k) => numbers.set(row, k * width));
    return numbers;
  }
  if (size <= MAX_NESTED) return rows.flatMap((row) => Array.from(row));
  throw new LimitError(
    `${operation}: nested lists hold at most 2²⁵ values that are not numbers. Pass a typed array and a shape.`,
  );
}
