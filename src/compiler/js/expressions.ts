/** The IR's pure functions as JavaScript. An i32 or u32 is a number in its type's range, and each f32 step is rounded. */
import { fromHalf, toHalf } from '../../core/half.js';
import { ARITHMETIC, type Spellings } from '../ir/operators.js';
import type { Fn, IrOperand, Primitive } from '../ir/program.js';

const bits = new DataView(new ArrayBuffer(8));

/** The functions that printed code calls, by these names. */
export const HELPERS = {
  toHalf,
  fromHalf,
  mulHigh(a: number, b: number): number {
    const middle = (a >>> 16) * (b & 0xffff) + (a & 0xffff) * (b >>> 16) + (((a & 0xffff) * (b & 0xffff)) >>> 16);
    return ((a >>> 16) * (b >>> 16) + Math.floor(middle / 0x10000)) >>> 0;
  },
  popcount(word: number): number {
    const pairs = word - ((word >>> 1) & 0x55555555);
    const nibbles = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
    return Math.imul((nibbles + (nibbles >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
  },
  roundEven(value: number): number {
    const up = Math.round(value);
    return up - value === 0.5 && up % 2 !== 0 ? up - 1 : up;
  },
  floatBits: (value: number): number => (bits.setFloat32(0, value), bits.getUint32(0)),
  bitsFloat: (word: number): number => (bits.setUint32(0, word), bits.getFloat32(0)),
  highWord: (value: number): number => (bits.setFloat64(0, value), bits.getUint32(0)),
  lowWord: (value: number): number => (bits.setFloat64(0, value), bits.getUint32(4)),
  fromWords: (high: number, low: number): number => (
    bits.setUint32(0, high),
    bits.setUint32(4, low),
    bits.getFloat64(0)
  ),
};

export function printOperand(operand: IrOperand): string {
  if (operand.kind === 'register') return `v${operand.id}`;
  if (operand.type === 'bool') return String(operand.value !== 0);
  const { value } = operand;
  return value < 0 || Object.is(value, -0) ? `(-${-value})` : String(value);
}

/** Brings a number into the range or precision of `type`. */
export function narrow(type: Primitive, text: string): string {
  if (type === 'i32') return `(${text}) | 0`;
  if (type === 'u32') return `(${text}) >>> 0`;
  return type === 'f32' ? `Math.fround(${text})` : text;
}

const OPERATORS: Spellings = { ...ARITHMETIC, shl: '<<' };
const LOGIC: Spellings = { and: '&&', or: '||', xor: '!==', eq: '===', ne: '!==', lt: '<', le: '<=' };
const RENAMED: Spellings = { clz: 'Math.clz32', round: 'roundEven' };

export function printCompute(fn: Fn, type: Primitive, args: readonly IrOperand[]): string {
  const [a, b, c] = args.map(printOperand);
  const isInteger = type === 'i32' || type === 'u32';
  const fromFloat = args[0].type === 'f32' || args[0].type === 'f64';
  if (type === 'bool' && LOGIC[fn]) return `${a} ${LOGIC[fn]} ${b}`;
  if (fn === 'mul' && isInteger) return narrow(type, `Math.imul(${a}, ${b})`);
  if (OPERATORS[fn]) return narrow(type, `${a} ${OPERATORS[fn]} ${b}`);
  switch (fn) {
    case 'select':
      return `${a} ? ${b} : ${c}`;
    case 'not':
      return type === 'bool' ? `!${a}` : narrow(type, `~${a}`);
    case 'neg':
      return narrow(type, `-${a}`);
    case 'shr':
      return `${a} ${type === 'u32' ? '>>>' : '>>'} ${b}`;
    case 'mulAdd':
      return narrow(type, `${narrow(type, `${a} * ${b}`)} + ${c}`);
    case 'convert': {
      const [least, most] = type === 'i32' ? [-(2 ** 31), 2 ** 31 - 1] : [0, 2 ** 32 - 1];
      return narrow(type, isInteger && fromFloat ? `Math.min(Math.max(${a}, ${least}), ${most})` : a);
    }
    case 'bitcast':
      return type === 'f32' ? `bitsFloat(${a})` : narrow(type, fromFloat ? `floatBits(${a})` : a);
    default:
      return narrow(
        type,
        `${RENAMED[fn] ?? (fn in HELPERS ? fn : `Math.${fn}`)}(${args.map(printOperand).join(', ')})`,
      );
  }
}
