/**
 * Formulas: typed expressions over operands and scalars, which one kernel evaluates. Equal formulas are one object,
 * so a formula keys its kernel, and a repeated part is computed once. A scalar's value is no part of a formula.
 */
import { cast, type Expr, memo, refuseOverflow, type Value } from '../../compiler/language.js';
import { roundToHalf } from '../../compiler/math/float.js';
import { overflows } from '../../compiler/math/integer.js';
import { type DType, isFloat } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import { type ElementFunction, FUNCTIONS, type FunctionName } from './functions.js';
import { kindOf } from './typing.js';

export interface Formula {
  readonly kind: FunctionName | 'operand' | 'scalar' | 'cast' | 'checked';
  readonly dtype: DType;
  readonly args: readonly Formula[];
  /** For an operand or a scalar, its place in the launch's list of them. */
  readonly slot: number;
  /** Whether its code branches, and so takes one element at a time. */
  readonly branches: boolean;
  /** The cost of its dearest function. */
  readonly cost: number;
  /** Whether some step is on integers, and may not fit. It wraps, as index arithmetic may, unless it is `checked`. */
  readonly mayOverflow: boolean;
  /** Whether some part is `checked`, so that its kernel takes the job's overflow flag. */
  readonly isChecked: boolean;
}

/** The value of one of a formula's scalars. */
export interface TypedScalar {
  readonly dtype: DType;
  readonly value: Scalar;
}

const functionOf = (kind: Formula['kind']): ElementFunction | undefined =>
  (FUNCTIONS as Partial<Record<string, ElementFunction>>)[kind];

/** How to tell that a step has overflowed, if it can. */
function overflowTest({ kind, dtype, args }: Pick<Formula, 'kind' | 'dtype' | 'args'>): ElementFunction['overflows'] {
  if (dtype !== 'i32') return undefined;
  if (kind === 'cast') return kindOf(args[0].dtype) > kindOf(dtype) ? overflows.cast : undefined;
  return functionOf(kind)?.overflows;
}

const intern = memo((kind: Formula['kind'], dtype: DType, slot: number, ...args: Formula[]): Formula => {
  const fn = functionOf(kind);
  const ownBranches = fn?.branches === 'always' || (fn?.branches === 'unless-float' && !isFloat(dtype));
  const branches = ownBranches || args.some((arg) => arg.branches);
  const cost = Math.max(fn?.cost ?? 1, ...args.map((arg) => arg.cost));
  const mayOverflow = overflowTest({ kind, dtype, args }) !== undefined || args.some((arg) => arg.mayOverflow);
  const isChecked = kind === 'checked' || args.some((arg) => arg.isChecked);
  return { kind, dtype, args, slot, branches, cost, mayOverflow, isChecked };
});

export function leaf(kind: 'operand' | 'scalar', slot: number, dtype: DType): Formula {
  return intern(kind, dtype, slot);
}

export function castTo(formula: Formula, dtype: DType): Formula {
  return formula.dtype === dtype ? formula : intern('cast', dtype, 0, formula);
}

/** A function of arguments that already have the dtype that it works in. */
export function applied(name: FunctionName, dtype: DType, args: readonly Formula[]): Formula {
  return intern(name, dtype, 0, ...args);
}

/** The same formula, refused wherever its value rests on an integer that has overflowed. */
export function checked(formula: Formula): Formula {
  return formula.mayOverflow ? intern('checked', formula.dtype, 0, formula) : formula;
}

type Given = (part: Formula) => Value | undefined;

/** The code for parts of formulas, each emitted once. */
export class Emitter {
  private readonly values = new Map<Formula, Value>();
  private readonly overflows = new Map<Formula, Expr>();

  /** `given` supplies the leaves, and any other part that is already computed. */
  constructor(private readonly given: Given) {}

  valueOf(part: Formula): Value {
    const value = this.values.get(part) ?? this.given(part) ?? this.compute(part);
    this.values.set(part, value);
    return value;
  }

  /** Whether a part's value rests on an overflow, if it can. The side that `where` does not choose has no say. */
  overflowOf(part: Formula): Expr | undefined {
    if (!part.mayOverflow || this.overflows.has(part)) return this.overflows.get(part);
    const args = part.args.map((arg) => this.valueOf(arg).parts[0]);
    const flags = part.args.map((arg, k) => {
      const flag = this.overflowOf(arg);
      return part.kind === 'where' && k > 0 ? flag?.and(k === 1 ? args[0] : args[0].not()) : flag;
    });
    flags.push(overflowTest(part)?.(this.valueOf(part) as Expr, ...args));
    const any = flags.filter((flag) => flag !== undefined).reduce((a, b) => a.or(b));
    this.overflows.set(part, any);
    return any;
  }

  private compute(part: Formula): Value {
    const { kind, dtype } = part;
    const args = part.args.map((arg) => this.valueOf(arg));
    if (kind === 'cast')
      return cast(dtype === 'f16' && args[0].type !== 'bool' ? roundToHalf(args[0].parts[0]) : args[0], dtype);
    if (kind !== 'checked') return (FUNCTIONS[kind as FunctionName].code as (...values: Value[]) => Value)(...args);
    refuseOverflow(this.overflowOf(part.args[0]) as Expr);
    return args[0];
  }
}

/** Emits the code for some formulas. */
export function emit(formulas: readonly Formula[], given: Given): Value[] {
  const emitter = new Emitter(given);
  return formulas.map((formula) => emitter.valueOf(formula));
}

/** Every part of some formulas, each once, arguments first. */
export function partsIn(formulas: readonly Formula[], parts = new Set<Formula>()): Set<Formula> {
  for (const formula of formulas) if (!parts.has(formula)) partsIn(formula.args, parts).add(formula);
  return parts;
}
