/** Exact conversions between f32 and the bits of an f16, as functions of one argument. */
import { type Code, constant, get, i32, select, VALUE_TYPES, type WasmFunction } from './encoding.js';
import { BITS_TO_F32, emitScalar, F32_TO_BITS, word } from './scalars.js';

const exponent = (biased: number): Code => i32(biased << 23);
const below = (bits: Code, biased: number): Code => word('lt', bits, exponent(biased));

/** The bits of the sum of a number and the f32 that has these bits. */
const addFloat = (bits: Code, value: number): Code => [
  emitScalar('add', 'f32', 'f32', [[bits, BITS_TO_F32], constant({ type: 'f32', value })]),
  F32_TO_BITS,
];

function fromHalf(half: Code): Code {
  const size = word('shl', word('and', half, i32(0x7fff)), i32(13));
  const normal = word('add', size, select(below(size, 31), exponent(112), exponent(224)));
  const subnormal = addFloat(word('add', size, exponent(113)), -(2 ** -14));
  const sign = word('shl', word('and', half, i32(0x8000)), i32(16));
  return [word('or', select(below(size, 1), subnormal, normal), sign), BITS_TO_F32];
}

function toHalf(bits: Code): Code {
  const size = word('and', bits, i32(0x7fffffff));
  // Beside one half, a unit in the last place is the least f16, so the addition itself rounds.
  const subnormal = word('sub', addFloat(size, 0.5), exponent(126));
  const odd = word('and', word('shr', size, i32(13)), i32(1));
  const normal = word('shr', word('add', word('add', size, i32(0xfff - (112 << 23))), odd), i32(13));
  const half = select(below(size, 143), select(below(size, 113), subnormal, normal), i32(0x7c00));
  const sign = word('and', word('shr', bits, i32(16)), i32(0x8000));
  return select(word('le', size, exponent(255)), word('or', half, sign), i32(0x7e00));
}

/** Their places in a module, after the kernel. */
export const FROM_HALF = 1;
export const TO_HALF = 2;

export function halfFunctions(): WasmFunction[] {
  const { u32, f32 } = VALUE_TYPES;
  return [
    { params: [u32], results: [f32], locals: [], body: fromHalf(get(0)) },
    { params: [f32], results: [u32], locals: [], body: toHalf([get(0), F32_TO_BITS]) },
  ];
}
