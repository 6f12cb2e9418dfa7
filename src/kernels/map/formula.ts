/**
 * Formulas: typed expressions over operands and scalars, which one kernel evaluates. Equal formulas are one object,
 * so a formula keys its kernel, and a repeated part is computed once. A scalar's value is no part of a formula.
 */
import { cast, memo, type Value } from '../../compiler/language.js';
import { roundToHalf } from '../../compiler/math/float.js';
import { type DType, isFloat } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import { type ElementFunction, FUNCTIONS, type FunctionName } from './functions.js';

export interface Formula {
  readonly kind: FunctionName | 'operand' | 'scalar' | 'cast';
  readonly dtype: DType;
  readonly args: readonly Formula[];
  /** For an operand or a scalar, its place in the launch's list of them. */
  readonly slot: number;
  /** Whether its code branches, and so takes one element at a time. */
  readonly branches: boolean;
  /** The cost of its dearest function. */
  readonly cost: number;
}

/** The value of one of a formula's scalars. */
export interface TypedScalar {
  readonly dtype: DType;
  readonly value: Scalar;
}

const intern = memo((kind: Formula['kind'], dtype: DType, slot: number, ...args: Formula[]): Formula => {
  const fn = (FUNCTIONS as Partial<Record<string, ElementFunction>>)[kind];
  const ownBranches = fn?.branches === 'always' || (fn?.branches === 'unless-float' && !isFloat(dtype));
  const branches = ownBranches || args.some((arg) => arg.branches);
  const cost = Math.max(fn?.cost ?? 1, ...args.map((arg) => arg.cost));
  return { kind, dtype, args, slot, branches, cost };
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

/** Emits the code for some formulas. `given` supplies the leaves, and any other part that is already computed. */
export function emit(formulas: readonly Formula[], given: (part: Formula) => Value | undefined): Value[] {
  const values = new Map<Formula, Value>();
  function valueOf(part: Formula): Value {
    const value = values.get(part) ?? given(part) ?? compute(part, part.args.map(valueOf));
    values.set(part, value);
    return value;
  }
  return formulas.map(valueOf);
}

function compute({ kind, dtype }: Formula, args: Value[]): Value {
  if (kind === 'cast')
    return cast(dtype === 'f16' && args[0].type !== 'bool' ? roundToHalf(args[0].parts[0]) : args[0], dtype);
  return (FUNCTIONS[kind as FunctionName].code as (...values: Value[]) => Value)(...args);
}

/** Every part of some formulas, each once, arguments first. */
export function partsIn(formulas: readonly Formula[], parts = new Set<Formula>()): Set<Formula> {
  for (const formula of formulas) if (!parts.has(formula)) partsIn(formula.args, parts).add(formula);
  return parts;
}
