/** The IR's pure functions on WebAssembly scalars. A bool is an i32, 0 or 1. */
import type { Fn, Primitive } from '../ir/program.js';
import { type Code, i32, i64, select } from './encoding.js';

/** Opcodes by the type of the arguments: i32, u32, f32, f64. */
export type Opcodes = Partial<Record<Fn, readonly (number | undefined)[]>>;

export const COLUMNS: Record<Primitive, number> = { bool: 0, i32: 0, u32: 1, f32: 2, f64: 3 };

const none = undefined;

const OPCODES: Opcodes = {
  add: [0x6a, 0x6a, 0x92, 0xa0],
  sub: [0x6b, 0x6b, 0x93, 0xa1],
  mul: [0x6c, 0x6c, 0x94, 0xa2],
  div: [0x6d, 0x6e, 0x95, 0xa3],
  rem: [0x6f, 0x70],
  abs: [none, none, 0x8b, 0x99],
  neg: [none, none, 0x8c, 0x9a],
  ceil: [none, none, 0x8d, 0x9b],
  floor: [none, none, 0x8e, 0x9c],
  trunc: [none, none, 0x8f, 0x9d],
  round: [none, none, 0x90, 0x9e],
  sqrt: [none, none, 0x91, 0x9f],
  and: [0x71, 0x71],
  or: [0x72, 0x72],
  xor: [0x73, 0x73],
  shl: [0x74, 0x74],
  shr: [0x75, 0x76],
  clz: [0x67, 0x67],
  popcount: [0x69, 0x69],
  eq: [0x46, 0x46, 0x5b, 0x61],
  ne: [0x47, 0x47, 0x5c, 0x62],
  lt: [0x48, 0x49, 0x5d, 0x63],
  le: [0x4c, 0x4d, 0x5f, 0x65],
};

/** By the type made, then the type converted. Floats become integers by the saturating forms. */
// prettier-ignore
const CONVERSIONS: readonly (readonly Code[])[] = [
  [[], [], [0xfc, 0], [0xfc, 2]],
  [[], [], [0xfc, 1], [0xfc, 3]],
  [0xb2, 0xb3, [], 0xb6],
  [0xb7, 0xb8, 0xbb, []],
];

const IS_ZERO = 0x45;
const I64 = { mul: 0x7e, or: 0x84, shl: 0x86, shr: 0x88, low: 0xa7, ofU32: 0xad, ofF64: 0xbd, toF64: 0xbf };
export const F32_TO_BITS = 0xbc;
export const BITS_TO_F32 = 0xbe;

/** `fn` of `args`, the first of which has the type `from`. An argument may be emitted more than once. */
export function emitScalar(fn: Fn, type: Primitive, from: Primitive, args: readonly Code[]): Code {
  const opcode = OPCODES[fn]?.[COLUMNS[from]];
  if (opcode !== undefined) return [args, opcode];
  const [a, b, c] = args;
  const apply = (other: Fn, ...operands: Code[]): Code => emitScalar(other, type, from, operands);
  switch (fn) {
    case 'neg':
      return apply('sub', i32(0), a);
    case 'abs':
      return select(apply('lt', a, i32(0)), apply('neg', a), a);
    case 'not':
      return type === 'bool' ? [a, IS_ZERO] : apply('xor', a, i32(-1));
    case 'min':
      return select(apply('lt', a, b), a, b);
    case 'max':
      return select(apply('lt', a, b), b, a);
    case 'select':
      return select(a, b, c);
    case 'mulAdd':
      return apply('add', apply('mul', a, b), c);
    case 'mulHigh':
      return [a, I64.ofU32, b, I64.ofU32, I64.mul, i64(32), I64.shr, I64.low];
    case 'convert':
      return [a, CONVERSIONS[COLUMNS[type]][COLUMNS[from]]];
    case 'bitcast':
      return [a, type === 'f32' ? BITS_TO_F32 : from === 'f32' ? F32_TO_BITS : []];
    case 'highWord':
      return [a, I64.ofF64, i64(32), I64.shr, I64.low];
    case 'lowWord':
      return [a, I64.ofF64, I64.low];
    case 'fromWords':
      return [a, I64.ofU32, i64(32), I64.shl, b, I64.ofU32, I64.or, I64.toF64];
    default:
      throw new TypeError(`WebAssembly has no ${fn} of ${from}.`);
  }
}

/** Arithmetic on u32s, for addresses and bits. */
export const word = (fn: Fn, ...args: Code[]): Code => emitScalar(fn, 'u32', 'u32', args);
