/** Functions of each element x. On a sparse array the pattern is shared, and the fill becomes the function of the fill. */
export interface UnaryMethods<Options> {
  /** −x. */
  neg(options?: Options): this;
  /** |x|, which is real. */
  abs(options?: Options): this;
  /** −1, 0 or 1; for a complex number, x / |x|. */
  sign(options?: Options): this;
  /** The complex conjugate. */
  conj(options?: Options): this;
  /** Whether x is 0. */
  not(options?: Options): this;
  /** Whether x is NaN. */
  isNaN(options?: Options): this;
  /** Whether x is neither infinite nor NaN. */
  isFinite(options?: Options): this;
  /** x rounded down. */
  floor(options?: Options): this;
  /** x rounded up. */
  ceil(options?: Options): this;
  /** x rounded towards 0. */
  trunc(options?: Options): this;
  /** x rounded to the nearest whole number, ties to even. */
  round(options?: Options): this;
  /** The square root. */
  sqrt(options?: Options): this;
  /** eˣ. */
  exp(options?: Options): this;
  /** eˣ − 1, accurate near 0. */
  expm1(options?: Options): this;
  /** The natural logarithm. */
  log(options?: Options): this;
  /** ln(1 + x), accurate near 0. */
  log1p(options?: Options): this;
  /** The logarithm to base 2. */
  log2(options?: Options): this;
  /** The logarithm to base 10. */
  log10(options?: Options): this;
  /** The sine, of radians. */
  sin(options?: Options): this;
  /** The cosine, of radians. */
  cos(options?: Options): this;
  /** The tangent, of radians. */
  tan(options?: Options): this;
  /** The inverse sine. */
  asin(options?: Options): this;
  /** The inverse cosine. */
  acos(options?: Options): this;
  /** The inverse tangent. */
  atan(options?: Options): this;
  /** The hyperbolic sine. */
  sinh(options?: Options): this;
  /** The hyperbolic cosine. */
  cosh(options?: Options): this;
  /** The hyperbolic tangent. */
  tanh(options?: Options): this;
  /** The inverse hyperbolic sine. */
  asinh(options?: Options): this;
  /** The inverse hyperbolic cosine. */
  acosh(options?: Options): this;
  /** The inverse hyperbolic tangent. */
  atanh(options?: Options): this;
}
