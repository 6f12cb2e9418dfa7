/** The `semiring` option: a name, or a user's own two functions, which are traced as `map` traces its own. */
import type { Sparse } from '../../arrays/array.js';
import { callScalar, type Expr, lane, memo, pack, type Value } from '../../compiler/language.js';
import { marked } from '../../compiler/math/integer.js';
import { computeOf, type DType, isComplex } from '../../core/dtype.js';
import { ArgumentError, DTypeError } from '../../core/errors.js';
import { checkChoice, checkKeys } from '../../core/options.js';
import { imaginaryPart, isScalar, isZero, realPart, type Scalar, toScalar } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { checked, Emitter, type Formula, partsIn } from '../../kernels/map/formula.js';
import { type Term, Tracer } from '../../kernels/map/term.js';
import { MAX_TIMES, MIN_PLUS, PLUS_TIMES, type Semiring } from '../../kernels/semiring.js';
import type { Backend } from '../../runtime/backend.js';
import { currentContext, setScalars } from '../../runtime/context.js';
import { checkSupported } from '../../runtime/job.js';
import { checkZeroFill } from '../checks.js';

/** `'or-and'` is the ordinary semiring, once the operands are bool. */
const NAMED = { 'plus-times': PLUS_TIMES, 'min-plus': MIN_PLUS, 'max-times': MAX_TIMES, 'or-and': PLUS_TIMES };

/** The semirings that are built in. */
export type SemiringName = 'plus-times' | 'min-plus' | 'max-times' | 'or-and';

/** A semiring of one's own. Its functions are written as for `map`, and their results take the product's dtype. */
export interface CustomSemiring {
  /** Combines two terms. It must be associative and commutative: terms are grouped as suits the device. */
  readonly add: (a: Term, b: Term) => Term | Scalar;
  /** Makes a term from an element of the left operand and one of the right. */
  readonly mul: (a: Term, b: Term) => Term | Scalar;
  /** The identity of `add`, and so the sum of no terms. */
  readonly zero: Scalar;
}

/**
 * Semirings that differ only in their numbers are one object, so they share their kernels. The numbers are the call's
 * scalars: those of the formulas, and at `zeroSlot` the zero. So the object serves only the call that resolved it.
 */
const ringOf = memo((add: Formula, mul: Formula, zeroSlot: number): Semiring => {
  const evaluate = (formula: Formula, operands: readonly Value[]): Value => {
    const emitter = new Emitter(({ kind, slot, dtype }) => {
      if (kind === 'scalar') return widened(callScalar(dtype, slot), operands[0].lanes);
      return kind === 'operand' ? operands[slot] : undefined;
    });
    if (formula.dtype !== 'i32') return emitter.valueOf(checked(formula));
    return marked(emitter.valueOf(formula) as Expr, operands, emitter.overflowOf(formula));
  };
  const code = (formula: Formula) => (a: Value, b: Value) => {
    const lanes = Math.max(a.lanes, b.lanes);
    if (!formula.branches) return evaluate(formula, [widened(a, lanes), widened(b, lanes)]);
    return pack(sequence(lanes).map((k) => evaluate(formula, [lane(a, k), lane(b, k)])));
  };
  return {
    zero: () => currentContext().scalars?.[zeroSlot] as Scalar,
    varyingZero: (dtype) => callScalar(dtype, zeroSlot),
    add: code(add),
    mul: code(mul),
    sums: isSum(add),
  };
});

function isSum({ kind, args }: Formula): boolean {
  return kind === 'add' && args[0] !== args[1] && args.every((arg) => arg.kind === 'operand');
}

function widened(value: Value, lanes: number): Value {
  return value.lanes === lanes ? value : pack(sequence(lanes).map(() => value));
}

function traced(operation: string, semiring: CustomSemiring, dtype: DType, device: Backend): Semiring {
  checkKeys(operation, 'a semiring', semiring, ['add', 'mul', 'zero']);
  const { add, mul, zero } = semiring;
  if (typeof add !== 'function' || typeof mul !== 'function' || !isScalar(zero)) {
    throw new ArgumentError(
      `${operation}: a semiring needs functions add and mul, and a number zero, not ${show(add)}, ${show(mul)} and ${show(zero)}.`,
    );
  }
  const tracer = new Tracer(operation, device.defaultDType);
  const formulas = [add, mul].map((fn) =>
    tracer.formulaOf(fn(tracer.operand(0, dtype), tracer.operand(1, dtype)), dtype),
  );
  for (const part of partsIn(formulas)) checkSupported(operation, device, part.dtype);
  setScalars([...tracer.scalars.map(({ value }) => value), toScalar(operation, zero, dtype)]);
  return ringOf(formulas[0], formulas[1], tracer.scalars.length);
}

/** The semiring for a product whose result is `dtype`. For `'or-and'`, the caller converts the operands to bool. */
export function resolveSemiring(operation: string, option: unknown, dtype: DType, device: Backend): Semiring {
  if (option === undefined) return PLUS_TIMES;
  if (typeof option === 'object' && option !== null)
    return traced(operation, option as CustomSemiring, computeOf(dtype), device);
  const ring = NAMED[checkChoice(operation, 'semiring', option, Object.keys(NAMED) as SemiringName[])];
  if (ring === PLUS_TIMES || !(isComplex(dtype) || dtype === 'bool')) return ring;
  throw new DTypeError(`${operation}: ${show(option)} needs real numbers, not ${dtype}. Convert with astype().`);
}

/** `alpha` or `beta`, for a product of `dtype`. A bool result would turn any factor but 0 and 1 into 1. */
export function factorFor(operation: string, factor: Scalar, dtype: DType): Scalar {
  const value = toScalar(operation, factor, computeOf(dtype));
  if (dtype !== 'bool' || Number(factor) === Number(value)) return value;
  throw new DTypeError(`${operation}: a product of bools cannot be scaled by ${show(factor)}. Convert with astype().`);
}

/** Only the ordinary semiring has a meaning for scaling. */
export function checkUnscaled(operation: string, ring: Semiring, alpha: Scalar = 1, beta: Scalar = 0): void {
  if (ring === PLUS_TIMES || (alpha === 1 && beta === 0)) return;
  throw new ArgumentError(
    `${operation}: alpha and beta belong to the 'plus-times' semiring. Combine the result with map() instead.`,
  );
}

/** Whether a product skips the positions that an array does not store: if its fill is 0, or the semiring's zero. */
export function skipsFill({ fill, dtype }: Sparse, ring: Semiring): boolean {
  if (isZero(fill)) return true;
  const zero = ring.zero(dtype);
  return realPart(fill) === realPart(zero) && imaginaryPart(fill) === imaginaryPart(zero);
}

export function checkSkippedFill(operation: string, array: Sparse, ring: Semiring): void {
  if (!skipsFill(array, ring)) checkZeroFill(operation, array);
}
