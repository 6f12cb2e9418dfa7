import { type DType, type HostArray, isComplex, realOf } from './dtype.js';
import { DTypeError } from './errors.js';
import { fromHalf, toHalf } from './half.js';
import { show } from './show.js';

export interface Complex {
  readonly re: number;
  readonly im: number;
}

/** One value of any dtype. A bool is a `boolean` and a complex number is `{ re, im }`. */
export type Scalar = number | boolean | Complex;

export function isScalar(value: unknown): value is Scalar {
  if (typeof value !== 'object') return typeof value === 'number' || typeof value === 'boolean';
  return typeof (value as Complex | null)?.re === 'number' && typeof (value as Complex).im === 'number';
}

export function realPart(value: Scalar): number {
  return typeof value === 'object' ? value.re : +value;
}

export function imaginaryPart(value: Scalar): number {
  return typeof value === 'object' ? value.im : 0;
}

export function isZero(value: Scalar): boolean {
  return realPart(value) === 0 && imaginaryPart(value) === 0;
}

export function showScalar(value: Scalar): string {
  if (typeof value !== 'object') return String(value);
  return `${value.re}${value.im < 0 ? '-' : '+'}${Math.abs(value.im)}i`;
}

/** `value` as an array of `dtype` holds it. Floats round; anything else that would be lost is refused. */
export function toScalar(operation: string, value: unknown, dtype: DType): Scalar {
  if (typeof value === 'number' && dtype === 'f64') return value;
  if (!isScalar(value)) throw new DTypeError(`${operation}: expected a number, not ${show(value)}.`);
  if (dtype === 'bool') return !isZero(value);
  const [re, im] = [realPart(value), imaginaryPart(value)];
  if ((im !== 0 && !isComplex(dtype)) || (dtype === 'i32' && re !== (re | 0))) {
    throw new DTypeError(`${operation}: ${dtype} cannot hold ${showScalar(value)}.`);
  }
  return isComplex(dtype) ? { re: round(re, dtype), im: round(im, dtype) } : round(re, dtype);
}

function round(value: number, dtype: DType): number {
  if (dtype === 'f16') return fromHalf(toHalf(value));
  if (dtype === 'i32') return value | 0;
  return realOf(dtype) === 'f32' ? Math.fround(value) : value;
}

export function scalarAt(data: HostArray, dtype: DType, index: number): Scalar {
  if (isComplex(dtype)) return { re: data[2 * index], im: data[2 * index + 1] };
  if (dtype === 'bool') return data[index] !== 0;
  return dtype === 'f16' ? fromHalf(data[index]) : data[index];
}

export function setScalar(data: HostArray, dtype: DType, index: number, value: Scalar): void {
  if (isComplex(dtype)) {
    data[2 * index] = realPart(value);
    data[2 * index + 1] = imaginaryPart(value);
  } else if (dtype === 'bool') data[index] = isZero(value) ? 0 : 1;
  else data[index] = dtype === 'f16' ? toHalf(realPart(value)) : realPart(value);
}
