/**
 * Host vectors in double precision. These few loops are the only place where the small dense factorisations tell real
 * from complex. Vectors in one call are all real or all complex.
 */
import type { Complex } from '../../core/scalar.js';

export interface Vector {
  readonly re: Float64Array;
  readonly im: Float64Array | undefined;
}

export function complex(re: number, im = 0): Complex {
  return { re, im };
}

export function conjugate(a: Complex): Complex {
  return complex(a.re, -a.im);
}

export function negate(a: Complex): Complex {
  return complex(-a.re, -a.im);
}

export function plus(a: Complex, b: Complex): Complex {
  return complex(a.re + b.re, a.im + b.im);
}

export function minus(a: Complex, b: Complex): Complex {
  return complex(a.re - b.re, a.im - b.im);
}

export function times(a: Complex, b: Complex): Complex {
  return complex(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

export function magnitude(a: Complex): number {
  return a.im === 0 ? Math.abs(a.re) : Math.hypot(a.re, a.im);
}

/** a / b. The squared magnitude of b is never formed, so it cannot overflow. */
export function over(a: Complex, b: Complex): Complex {
  const size = magnitude(b);
  const product = times(a, complex(b.re / size, -b.im / size));
  return complex(product.re / size, product.im / size);
}

export function zeroVector(length: number, isComplex: boolean): Vector {
  return { re: new Float64Array(length), im: isComplex ? new Float64Array(length) : undefined };
}

export function copyOf(x: Vector): Vector {
  return { re: x.re.slice(), im: x.im?.slice() };
}

export function entry(x: Vector, i: number): Complex {
  return complex(x.re[i], x.im ? x.im[i] : 0);
}

export function setEntry(x: Vector, i: number, value: Complex): void {
  x.re[i] = value.re;
  if (x.im) x.im[i] = value.im;
}

function realDot(x: Float64Array, y: Float64Array, from: number): number {
  let sum = 0;
  for (let i = from; i < x.length; i++) sum += x[i] * y[i];
  return sum;
}

function realAxpy(alpha: number, x: Float64Array, y: Float64Array, from: number): void {
  if (alpha === 0) return;
  for (let i = from; i < x.length; i++) y[i] += alpha * x[i];
}

function realRotate(x: Float64Array, y: Float64Array, cos: number, sin: number): void {
  for (let i = 0; i < x.length; i++) {
    const first = x[i];
    x[i] = cos * first + sin * y[i];
    y[i] = cos * y[i] - sin * first;
  }
}

/** xᴴ·y over the entries from `from` on. */
export function dot(x: Vector, y: Vector, from = 0): Complex {
  const re = realDot(x.re, y.re, from);
  if (!x.im || !y.im) return complex(re);
  return complex(re + realDot(x.im, y.im, from), realDot(x.re, y.im, from) - realDot(x.im, y.re, from));
}

/** y += alpha·x over the entries from `from` on. */
export function axpy(alpha: Complex, x: Vector, y: Vector, from = 0): void {
  realAxpy(alpha.re, x.re, y.re, from);
  if (!x.im || !y.im) return;
  realAxpy(-alpha.im, x.im, y.re, from);
  realAxpy(alpha.re, x.im, y.im, from);
  realAxpy(alpha.im, x.re, y.im, from);
}

/** x ← alpha·x. */
export function scale(alpha: Complex, x: Vector): void {
  for (let i = 0; i < x.re.length; i++) setEntry(x, i, times(alpha, entry(x, i)));
}

/** The largest real or imaginary part, in magnitude, from `from` on. */
export function largestPart(x: Vector, from = 0): number {
  let largest = 0;
  for (let i = from; i < x.re.length; i++) largest = Math.max(largest, Math.abs(x.re[i]), x.im ? Math.abs(x.im[i]) : 0);
  return largest;
}

/** ‖x‖₂ over the entries from `from` on, scaled so that no square overflows or underflows. */
export function norm(x: Vector, from = 0): number {
  const largest = largestPart(x, from);
  if (largest === 0) return 0;
  let sum = 0;
  for (let i = from; i < x.re.length; i++) sum += (x.re[i] / largest) ** 2 + (x.im ? (x.im[i] / largest) ** 2 : 0);
  return largest * Math.sqrt(sum);
}

/** A plane rotation that takes (a, b) to (length, 0). */
export interface Rotation {
  readonly cos: number;
  readonly sin: number;
  readonly length: number;
}

export function rotationOf(a: number, b: number): Rotation {
  const length = Math.hypot(a, b);
  return length === 0 ? { cos: 1, sin: 0, length } : { cos: a / length, sin: b / length, length };
}

/** (x, y) ← (cos·x + sin·y, cos·y − sin·x). */
export function rotate(x: Vector, y: Vector, { cos, sin }: Rotation): void {
  realRotate(x.re, y.re, cos, sin);
  if (x.im && y.im) realRotate(x.im, y.im, cos, sin);
}
