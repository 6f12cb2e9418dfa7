/** Tracing: a function of terms is run once on the host, and leaves a formula and the values of its scalars. */
import { checkDType, type DType, realOf } from '../../core/dtype.js';
import { ArgumentError, LimitError } from '../../core/errors.js';
import { Trie } from '../../core/memo.js';
import { checkArgumentCount } from '../../core/options.js';
import { isScalar, type Scalar, toScalar } from '../../core/scalar.js';
import { show } from '../../core/show.js';
import { applied, castTo, type Formula, leaf, type TypedScalar } from './formula.js';
import { type ElementFunction, FUNCTIONS, type FunctionName } from './functions.js';
import { ambientType, commonType, type DefaultFloat, resultType, withScalar, workingType } from './typing.js';

// prettier-ignore
export const BINARY = [
  'add', 'sub', 'mul', 'div', 'pow', 'mod', 'floorDiv', 'minimum', 'maximum', 'hypot', 'atan2',
  'eq', 'ne', 'lt', 'le', 'gt', 'ge', 'and', 'or', 'xor',
] as const;

// prettier-ignore
export const UNARY = [
  'neg', 'abs', 'sign', 'conj', 'not', 'isNaN', 'isFinite', 'floor', 'ceil', 'trunc', 'round',
  'sqrt', 'exp', 'expm1', 'log', 'log1p', 'log2', 'log10',
  'sin', 'cos', 'tan', 'asin', 'acos', 'atan', 'sinh', 'cosh', 'tanh', 'asinh', 'acosh', 'atanh',
] as const;

export type BinaryName = (typeof BINARY)[number];
export type UnaryName = (typeof UNARY)[number];

/** An element of an array, as the function given to `map` sees it. It has the arrays' elementwise methods. */
export interface Term
  extends Readonly<Record<BinaryName, (other: Term | Scalar) => Term>>, Readonly<Record<UnaryName, () => Term>> {
  readonly dtype: DType;
  readonly real: Term;
  readonly imag: Term;
  astype(dtype: DType): Term;
}

/** A term, or a scalar, which takes its dtype from the terms that it meets. */
export type Piece = Term | Scalar;

class TracedTerm {
  constructor(
    readonly tracer: Tracer,
    readonly formula: Formula,
  ) {}

  get dtype(): DType {
    return this.formula.dtype;
  }

  get real(): Term {
    return this.tracer.apply('real', [this]);
  }

  get imag(): Term {
    return this.tracer.apply('imag', [this]);
  }

  astype(dtype: DType): Term {
    checkArgumentCount('astype', arguments, 1);
    this.tracer.dtypes.push(checkDType(this.tracer.operation, dtype));
    return this.tracer.term(castTo(this.formula, dtype));
  }

  /** JavaScript's operators would otherwise give NaN, silently. */
  valueOf(): never {
    throw new ArgumentError(
      `${this.tracer.operation}: an element has no value in JavaScript. Use its methods, as in a.add(b), and where() to choose.`,
    );
  }
}

for (const name of [...BINARY, ...UNARY]) {
  const isBinary = BINARY.includes(name as BinaryName);
  Object.defineProperty(TracedTerm.prototype, name, {
    value(this: TracedTerm, other: unknown): Term {
      checkArgumentCount(name, arguments, isBinary ? 1 : 0);
      return this.tracer.apply(name, isBinary ? [this, other] : [this]);
    },
  });
}

export function isTerm(value: unknown): value is Term {
  return value instanceof TracedTerm;
}

/** Any function, of pieces of which at least one is a term. */
export function apply(name: FunctionName, ...args: Piece[]): Term {
  return (args.find(isTerm) as unknown as TracedTerm).tracer.apply(name, args);
}

export function where(mask: Term, then: Piece, otherwise: Piece): Term {
  return apply('where', mask, then, otherwise);
}

/** The most functions in one formula, and the most scalars, which all travel with each launch. */
const MOST_STEPS = 1000;
const MOST_SCALARS = 128;

/** The formula that each step has led to, by its function, its terms' formulas and its scalars' kinds and slots. */
const steps = new Trie<Formula>();

/** As much of a scalar as a result's dtype depends on. A negative power of an integer is a fraction. */
function sampleOf(value: Scalar, isExponent: boolean): Scalar {
  if (typeof value !== 'number') return typeof value === 'boolean' ? true : IMAGINARY;
  return (value | 0) === value && !(isExponent && value < 0) ? 1 : 0.5;
}

const IMAGINARY = { re: 0, im: 1 };

/** How a number on the right of a comparison can be made whole, with the same outcome for every integer on the left. */
const ROUNDINGS = { gt: 'floor', le: 'floor', lt: 'ceil', ge: 'ceil', eq: undefined, ne: undefined } as const;
type Comparison = keyof typeof ROUNDINGS;

/** f32 would round a large integer, so one is compared with a number that i32 holds, or else with an infinity. */
function withWholeBound(name: Comparison, args: readonly unknown[]): readonly unknown[] {
  const side = args.findIndex((arg) => typeof arg === 'number');
  const [bound, other] = [args[side] as number, args[1 - side]];
  if (side < 0 || !isTerm(other) || other.dtype !== 'i32' || (bound | 0) === bound) return args;
  const [rounding, sign] = [ROUNDINGS[name], side === 1 ? 1 : -1];
  const whole = rounding ? sign * Math[rounding](sign * bound) : bound;
  return args.with(side, (whole | 0) === whole ? whole : whole * Infinity);
}

export class Tracer {
  readonly scalars: TypedScalar[] = [];
  /** The dtypes of the operands, and any that have been asked for. */
  readonly dtypes: DType[] = [];
  private steps = 0;

  constructor(
    readonly operation: string,
    private readonly float: DefaultFloat,
  ) {}

  term(formula: Formula): Term {
    if (++this.steps > MOST_STEPS) throw this.tooLong(`${MOST_STEPS} steps`);
    return new TracedTerm(this, formula) as unknown as Term;
  }

  operand(slot: number, dtype: DType): Term {
    this.dtypes.push(dtype);
    return new TracedTerm(this, leaf('operand', slot, dtype)) as unknown as Term;
  }

  /** A piece as a formula: in `dtype`, or by default its own. A bare number takes its dtype from the operands. */
  formulaOf(piece: unknown, dtype?: DType): Formula {
    const own = this.check(piece);
    if (own instanceof TracedTerm) return castTo(own.formula, dtype ?? own.dtype);
    const type =
      dtype ?? (typeof own === 'boolean' ? 'bool' : withScalar(ambientType(this.dtypes) ?? 'bool', own, this.float));
    return leaf('scalar', this.keep(own, type), type);
  }

  apply(name: FunctionName, given: readonly unknown[]): Term {
    const args = this.float === 'f32' && name in ROUNDINGS ? withWholeBound(name as Comparison, given) : given;
    let place = steps.at(name).at(this.float).at(this.scalars.length);
    for (let k = 0; k < args.length; k++) {
      const arg = this.check(args[k]);
      place = place.at(arg instanceof TracedTerm ? arg.formula : sampleOf(arg, name === 'pow' && k === 1));
    }
    if (name === 'where') place = place.at(ambientType(this.dtypes));
    const formula = (place.value ??= this.typed(name, args as (TracedTerm | Scalar)[]));
    for (let k = 0; k < args.length; k++) {
      if (!(args[k] instanceof TracedTerm)) this.keep(args[k] as Scalar, formula.args[k].dtype);
    }
    return this.term(formula);
  }

  /** A function of arguments, each cast to the dtype that it works in. Scalars take the slots that are next. */
  private typed(name: FunctionName, args: readonly (TracedTerm | Scalar)[]): Formula {
    const fn: ElementFunction = FUNCTIONS[name];
    const first = fn.domain === 'choice' ? 1 : 0;
    const dtypes: DType[] = [];
    const samples: Scalar[] = [];
    args.slice(first).forEach((arg, k) => {
      if (arg instanceof TracedTerm) dtypes.push(arg.dtype);
      else samples.push(sampleOf(arg, name === 'pow' && k === 1));
    });
    // A choice between two numbers keeps to the dtype of the values that were tested, as a bare number does.
    const [mask] = args;
    const isTest = dtypes.length === 0 && mask instanceof TracedTerm && mask.formula.kind !== 'operand';
    const ambient = isTest && samples.some((sample) => sample !== true) ? ambientType(this.dtypes) : undefined;
    if (ambient) dtypes.push(realOf(ambient));
    const working = workingType(this.operation, name, fn, commonType(dtypes, samples, this.float), this.float);
    let slot = this.scalars.length;
    const formulas = args.map((arg, k) => {
      const dtype = k < first ? 'bool' : working;
      return arg instanceof TracedTerm ? castTo(arg.formula, dtype) : leaf('scalar', slot++, dtype);
    });
    return applied(name, resultType(fn, working), formulas);
  }

  /** Gives a scalar the next slot. */
  private keep(value: Scalar, dtype: DType): number {
    if (this.scalars.length === MOST_SCALARS) throw this.tooLong(`${MOST_SCALARS} numbers`);
    return this.scalars.push({ dtype, value: toScalar(this.operation, value, dtype) }) - 1;
  }

  private check(piece: unknown): TracedTerm | Scalar {
    if (piece instanceof TracedTerm ? piece.tracer === this : isScalar(piece)) return piece as TracedTerm | Scalar;
    const what = piece instanceof TracedTerm ? 'an element from another call' : show(piece);
    throw new ArgumentError(
      `${this.operation}: an expression is made of the function's own arguments and of numbers, not ${what}. List each array in map's first argument, and return the result.`,
    );
  }

  private tooLong(limit: string): LimitError {
    return new LimitError(`${this.operation}: an expression may have at most ${limit}. Split it into several calls.`);
  }
}
