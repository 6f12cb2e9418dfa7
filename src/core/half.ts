/** IEEE 754 binary16, which JavaScript has no typed array for before Node 24. */

const SIGN = 0x8000;
const INFINITY = 0x7c00;
const QUIET_NAN = 0x7e00;
/** Halfway between the largest finite half, 65504, and 2¹⁶. */
const OVERFLOW = 65520;

const scratch = new DataView(new ArrayBuffer(8));

/** The bits of the half nearest to `value`, ties to even. */
export function toHalf(value: number): number {
  if (Number.isNaN(value)) return QUIET_NAN;
  scratch.setFloat64(0, value);
  const high = scratch.getUint16(0);
  const sign = high & SIGN;
  const size = Math.abs(value);
  if (size >= OVERFLOW) return sign | INFINITY;
  const exponent = Math.max(((high & 0x7ff0) >> 4) - 1023, -14);
  // Adding 2⁵² leaves no room for a fraction, so the hardware rounds. A carry moves into the exponent, as it should.
  const significand = size * 2 ** (10 - exponent) + 2 ** 52 - 2 ** 52;
  return sign | (((exponent + 14) << 10) + significand);
}

/** The number that the bits of a half stand for. */
export function fromHalf(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  let size: number;
  if (exponent === 0) size = fraction * 2 ** -24;
  else if (exponent === 31) size = fraction === 0 ? Infinity : NaN;
  else size = (1024 + fraction) * (1 << exponent) * 2 ** -25;
  return bits & SIGN ? -size : size;
}
