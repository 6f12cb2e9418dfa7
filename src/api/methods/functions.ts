import { callNamed, type ElementwiseOptions } from '../operands.js';
import { BaseMethods } from './base.js';

/** Functions of each element x. On a sparse array the pattern is shared, and the fill becomes the function of the fill. */
export abstract class FunctionMethods extends BaseMethods {
  /** −x. */
  neg(options?: ElementwiseOptions): this {
    return callNamed('neg', [this], options);
  }

  /** |x|, which is real. */
  abs(options?: ElementwiseOptions): this {
    return callNamed('abs', [this], options);
  }

  /** −1, 0 or 1; for a complex number, x / |x|. */
  sign(options?: ElementwiseOptions): this {
    return callNamed('sign', [this], options);
  }

  /** The complex conjugate. */
  conj(options?: ElementwiseOptions): this {
    return callNamed('conj', [this], options);
  }

  /** Whether x is 0. */
  not(options?: ElementwiseOptions): this {
    return callNamed('not', [this], options);
  }

  /** Whether x is NaN. */
  isNaN(options?: ElementwiseOptions): this {
    return callNamed('isNaN', [this], options);
  }

  /** Whether x is neither infinite nor NaN. */
  isFinite(options?: ElementwiseOptions): this {
    return callNamed('isFinite', [this], options);
  }

  /** x rounded down. */
  floor(options?: ElementwiseOptions): this {
    return callNamed('floor', [this], options);
  }

  /** x rounded up. */
  ceil(options?: ElementwiseOptions): this {
    return callNamed('ceil', [this], options);
  }

  /** x rounded towards 0. */
  trunc(options?: ElementwiseOptions): this {
    return callNamed('trunc', [this], options);
  }

  /** x rounded to the nearest whole number, ties to even. */
  round(options?: ElementwiseOptions): this {
    return callNamed('round', [this], options);
  }

  /** The square root. */
  sqrt(options?: ElementwiseOptions): this {
    return callNamed('sqrt', [this], options);
  }

  /** eˣ. */
  exp(options?: ElementwiseOptions): this {
    return callNamed('exp', [this], options);
  }

  /** eˣ − 1, accurate near 0. */
  expm1(options?: ElementwiseOptions): this {
    return callNamed('expm1', [this], options);
  }

  /** The natural logarithm. */
  log(options?: ElementwiseOptions): this {
    return callNamed('log', [this], options);
  }

  /** ln(1 + x), accurate near 0. */
  log1p(options?: ElementwiseOptions): this {
    return callNamed('log1p', [this], options);
  }

  /** The logarithm to base 2. */
  log2(options?: ElementwiseOptions): this {
    return callNamed('log2', [this], options);
  }

  /** The logarithm to base 10. */
  log10(options?: ElementwiseOptions): this {
    return callNamed('log10', [this], options);
  }

  /** The sine, of radians. */
  sin(options?: ElementwiseOptions): this {
    return callNamed('sin', [this], options);
  }

  /** The cosine, of radians. */
  cos(options?: ElementwiseOptions): this {
    return callNamed('cos', [this], options);
  }

  /** The tangent, of radians. */
  tan(options?: ElementwiseOptions): this {
    return callNamed('tan', [this], options);
  }

  /** The inverse sine. */
  asin(options?: ElementwiseOptions): this {
    return callNamed('asin', [this], options);
  }

  /** The inverse cosine. */
  acos(options?: ElementwiseOptions): this {
    return callNamed('acos', [this], options);
  }

  /** The inverse tangent. */
  atan(options?: ElementwiseOptions): this {
    return callNamed('atan', [this], options);
  }

  /** The hyperbolic sine. */
  sinh(options?: ElementwiseOptions): this {
    return callNamed('sinh', [this], options);
  }

  /** The hyperbolic cosine. */
  cosh(options?: ElementwiseOptions): this {
    return callNamed('cosh', [this], options);
  }

  /** The hyperbolic tangent. */
  tanh(options?: ElementwiseOptions): this {
    return callNamed('tanh', [this], options);
  }

  /** The inverse hyperbolic sine. */
  asinh(options?: ElementwiseOptions): this {
    return callNamed('asinh', [this], options);
  }

  /** The inverse hyperbolic cosine. */
  acosh(options?: ElementwiseOptions): this {
    return callNamed('acosh', [this], options);
  }

  /** The inverse hyperbolic tangent. */
  atanh(options?: ElementwiseOptions): this {
    return callNamed('atanh', [this], options);
  }
}
