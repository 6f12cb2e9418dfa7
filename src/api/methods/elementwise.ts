import { transposed } from '../../arrays/array.js';
import { checkDType, type DType, isComplex } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { Term } from '../../kernels/map/term.js';
import { applyNamed, astype, mapStored } from '../../ops/elementwise/map.js';
import type { StreamOptions } from '../../runtime/device.js';
import {
  callNamed,
  checkFunction,
  type Combined,
  type ElementwiseOptions,
  type Multiplied,
  type Operand,
} from '../operands.js';
import { FunctionMethods } from './functions.js';
import { STREAM } from '../option-names.js';

/** Arithmetic and comparisons, element by element. The other operand is a scalar, or an array that is broadcast. */
export abstract class ElementwiseMethods extends FunctionMethods {
  /** The sum. */
  add<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('add', [this, other], options);
  }

  /** The difference. */
  sub<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('sub', [this, other], options);
  }

  /** The product. With a sparse operand it is sparse. */
  mul<B extends Operand>(other: B, options?: ElementwiseOptions): Multiplied<[this, B]> {
    return callNamed('mul', [this, other], options);
  }

  /** The quotient, always in floats. With a sparse operand it is sparse. */
  div<B extends Operand>(other: B, options?: ElementwiseOptions): Multiplied<[this, B]> {
    return callNamed('div', [this, other], options);
  }

  /** The power. An integer array stays so unless the exponent is a fraction or a negative number. */
  pow<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('pow', [this, other], options);
  }

  /** The floored remainder, which has the divisor's sign. A divisor of 0 gives NaN, or for integers 0. */
  mod<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('mod', [this, other], options);
  }

  /** The quotient, rounded down. For integers, a divisor of 0 gives 0. */
  floorDiv<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('floorDiv', [this, other], options);
  }

  /** The smaller, or NaN if either is. */
  minimum<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('minimum', [this, other], options);
  }

  /** The larger, or NaN if either is. */
  maximum<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('maximum', [this, other], options);
  }

  /** The root of the sum of the two squares, with no overflow on the way. */
  hypot<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('hypot', [this, other], options);
  }

  /** The angle of the point whose y is the first operand and whose x is the second. */
  atan2<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('atan2', [this, other], options);
  }

  /** Whether the operands are equal. */
  eq<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('eq', [this, other], options);
  }

  /** Whether the operands differ. */
  ne<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('ne', [this, other], options);
  }

  /** Whether the first operand is less. */
  lt<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('lt', [this, other], options);
  }

  /** Whether the first operand is less or equal. */
  le<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('le', [this, other], options);
  }

  /** Whether the first operand is greater. */
  gt<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('gt', [this, other], options);
  }

  /** Whether the first operand is greater or equal. */
  ge<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('ge', [this, other], options);
  }

  /** Whether neither operand is 0. With a sparse operand it is sparse. */
  and<B extends Operand>(other: B, options?: ElementwiseOptions): Multiplied<[this, B]> {
    return callNamed('and', [this, other], options);
  }

  /** Whether either operand is not 0. */
  or<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('or', [this, other], options);
  }

  /** Whether just one operand is not 0. */
  xor<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]> {
    return callNamed('xor', [this, other], options);
  }

  /** A copy in another dtype. Floats become integers by truncation, and complex numbers real by their real part. */
  astype(dtype: DType, options?: StreamOptions): this {
    return this.deriveWith('astype', options, STREAM, (self) =>
      astype('astype', self, checkDType('astype', dtype), { stream: options?.stream }),
    );
  }

  /** A copy of the real parts. */
  get real(): this {
    return callNamed('real', [this]);
  }

  /** A copy of the imaginary parts. */
  get imag(): this {
    return callNamed('imag', [this]);
  }

  /** The conjugate transpose: a view if the array is real, and otherwise a copy. */
  get H(): this {
    return this.derive('H', (self) => transposed(isComplex(self.dtype) ? applyNamed('conj', [self]) : self));
  }

  /** A function of the stored entries alone, as one kernel. The pattern is shared, and the fill stays. */
  mapStored(fn: (value: Term) => Term | Scalar, options?: StreamOptions): this {
    return this.deriveWith('mapStored', options, STREAM, (self) =>
      mapStored('mapStored', [self], checkFunction('mapStored', fn), { stream: options?.stream }),
    );
  }
}
