// Products by three plain loops, on complex doubles.
import { promote } from '../../src/core/dtype.js';
import { type Complex, imaginaryPart, isZero, realPart, toScalar } from '../../src/core/scalar.js';
import type { DType, Scalar } from '../../src/index.js';
import { indexOf, type Plain, type PlainSparse, positions } from './plain.js';

export type Operand = Plain & Partial<PlainSparse>;

export interface PlainRing {
  readonly zero: number;
  add(a: Complex, b: Complex): Complex;
  mul(a: Complex, b: Complex): Complex;
}

export const complex = (value: Scalar) => ({ re: realPart(value), im: imaginaryPart(value) });

export const realRing = (zero: number, ...[add, mul]: ((a: number, b: number) => number)[]): PlainRing => ({
  zero,
  add: (a, b) => complex(add(a.re, b.re)),
  mul: (a, b) => complex(mul(a.re, b.re)),
});

export const ORDINARY: PlainRing = {
  zero: 0,
  add: (a, b) => ({ re: a.re + b.re, im: a.im + b.im }),
  mul: (a, b) =>
    a.im === 0 && b.im === 0 ? complex(a.re * b.re) : { re: a.re * b.re - a.im * b.im, im: a.re * b.im + a.im * b.re },
};

export interface PlainOptions {
  readonly ring?: PlainRing;
  readonly dtype?: DType;
  readonly alpha?: Scalar;
  readonly beta?: Scalar;
  readonly out?: Plain;
  /** Row-major. */
  readonly allowed?: readonly boolean[];
}

/** NumPy's shape for a product in which at most one operand has a batch. */
export function shapeOfProduct(a: readonly number[], b: readonly number[]) {
  return [...a.slice(0, -2), ...b.slice(0, -2), ...a.slice(-2, -1), ...(b.length > 1 ? b.slice(-1) : [])];
}

/** alpha·a·b + beta·out. `stored` says which positions had a term; implicit zeros make none. */
export function multiply(a: Operand, b: Operand, options: PlainOptions = {}): Plain & { stored: boolean[] } {
  const { ring = ORDINARY, dtype = promote(a.dtype, b.dtype), alpha = 1, beta = 0, out, allowed } = options;
  const shape = shapeOfProduct(a.shape, b.shape);
  const counts = (operand: Operand, at: number) => !operand.stored || operand.stored[at] || !isZero(operand.fill!);
  const stored = positions(shape).map(() => false);
  const values = positions(shape).map((position, place) => {
    const rest = [...position];
    const [column, row] = [b.shape.length > 1 ? [rest.pop()!] : [], a.shape.length > 1 ? [rest.pop()!] : []];
    let sum = complex(ring.zero);
    for (let k = 0; k < a.shape.at(-1)! && allowed?.[place] !== false; k++) {
      const left = indexOf(a.shape, [...(a.shape.length > 2 ? rest : []), ...row, k]);
      const right = indexOf(b.shape, [...(b.shape.length > 2 ? rest : []), k, ...column]);
      if (!counts(a, left) || !counts(b, right)) continue;
      sum = ring.add(sum, ring.mul(complex(a.values[left]), complex(b.values[right])));
      stored[place] = true;
    }
    sum = ORDINARY.mul(complex(alpha), sum);
    if (!isZero(beta)) sum = ORDINARY.add(sum, ORDINARY.mul(complex(beta), complex(out!.values[place])));
    return toScalar('reference', sum, dtype);
  });
  return { dtype, shape, values, stored };
}
