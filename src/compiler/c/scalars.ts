/** The IR's pure functions on C scalars. Signed integers wrap because of `-fwrapv`; a bool is an i32, 0 or 1. */
import { ARITHMETIC, COMPARISONS, type Spellings } from '../ir/operators.js';
import type { Fn, IrOperand, Primitive } from '../ir/program.js';
import type { CTarget } from './target.js';

export const OPERATORS: Spellings = { ...ARITHMETIC, ...COMPARISONS, shl: '<<', shr: '>>' };

export const isFloating = (type: Primitive): boolean => type === 'f32' || type === 'f64';

export function printOperand(operand: IrOperand): string {
  if (operand.kind === 'register') return `v${operand.id}`;
  const { type, value } = operand;
  if (type === 'u32') return `${value}u`;
  if (!isFloating(type)) return value < 0 ? `((i32)${value})` : String(value);
  const size = Math.abs(value);
  const digits = Number.isNaN(size)
    ? '__builtin_nan("")'
    : size === Infinity
      ? '__builtin_inf()'
      : size.toExponential();
  return `((${type})${value < 0 || Object.is(value, -0) ? '-' : ''}${digits})`;
}

/** C leaves a float outside the integer's range undefined. */
function saturate(type: Primitive, a: string): string {
  if (type === 'u32') return `${a} >= 0x1p32f ? 0xffffffffu : ${a} > 0 ? (u32)${a} : 0u`;
  return `${a} >= 0x1p31f ? 0x7fffffff : ${a} > -0x1p31f ? (i32)${a} : ${a} == ${a} ? (i32)0x80000000 : 0`;
}

/** `fn` of `args`, the first of which has the type `from`. */
export function printScalar(target: CTarget, fn: Fn, type: Primitive, from: Primitive, args: string[]): string {
  const [a, b, c] = args;
  const library = (name: string): string => `__builtin_${name}${type === 'f32' ? 'f' : ''}(${args.join(', ')})`;
  if (fn === 'mul' && isFloating(type) && target.fusesUnasked) return `__builtin_assoc_barrier(${a} * ${b})`;
  if (OPERATORS[fn]) return `${a} ${OPERATORS[fn]} ${b}`;
  switch (fn) {
    case 'neg':
      return `-${a}`;
    case 'not':
      return type === 'bool' ? `!${a}` : `~${a}`;
    case 'abs':
      return isFloating(type) ? library('fabs') : `${a} < 0 ? -${a} : ${a}`;
    case 'min':
      return `${a} < ${b} ? ${a} : ${b}`;
    case 'max':
      return `${a} > ${b} ? ${a} : ${b}`;
    case 'select':
      return `${a} ? ${b} : ${c}`;
    case 'mulAdd':
      return target.fused ? library('fma') : `${a} * ${b} + ${c}`;
    case 'mulHigh':
      return `(u32)((u64)${a} * ${b} >> 32)`;
    case 'round':
      return library('rint');
    case 'popcount':
      return `__builtin_popcount(${a})`;
    case 'clz':
      return `${a} ? __builtin_clz(${a}) : 32`;
    case 'convert':
      return isFloating(from) && !isFloating(type) ? saturate(type, a) : `(${type})${a}`;
    case 'bitcast':
      return `BITS(${from}, ${type}, ${a})`;
    case 'highWord':
      return `(u32)(BITS(f64, u64, ${a}) >> 32)`;
    case 'lowWord':
      return `(u32)BITS(f64, u64, ${a})`;
    case 'fromWords':
      return `BITS(u64, f64, (u64)${a} << 32 | ${b})`;
    default:
      return library(fn);
  }
}
