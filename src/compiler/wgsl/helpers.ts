/**
 * WGSL functions for what the IR promises and WGSL does not. A compiler may assume that no float is NaN or infinite,
 * and may round a quotient, a root or a half as it likes; it has no such freedom with integers.
 */
export const HELPERS = {
  isNan: `fn isNan(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffffu) > 0x7f800000u; }`,

  // WGSL saturates at the last float inside the range, and leaves NaN open.
  toI32: `fn toI32(x: f32) -> i32 {
  let whole = select(i32(clamp(x, -0x1p31f, 0x1.fffffep30f)), 0x7fffffffi, x >= 0x1p31f);
  return select(whole, 0i, isNan(x));
}`,

  toU32: `fn toU32(x: f32) -> u32 {
  let whole = select(u32(clamp(x, 0f, 0x1.fffffep31f)), 0xffffffffu, x >= 0x1p32f);
  return select(whole, 0u, isNan(x));
}`,

  mulHigh: `fn mulHigh(a: u32, b: u32) -> u32 {
  let upper = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let lower = (a & 0xffffu) * (b >> 16u) + (upper & 0xffffu);
  return (a >> 16u) * (b >> 16u) + (upper >> 16u) + (lower >> 16u);
}`,

  // The hardware's quotient q of the significands is a few units off, so n·2²³ − q·d is small, and is exact modulo 2³².
  // It is never given the operands themselves: a card that multiplies by a reciprocal makes ∞ / 10³⁸ a NaN.
  divide: `fn divide(a: f32, b: f32) -> f32 {
  let bits = bitcast<vec2u>(vec2f(a, b));
  let sign = (bits.x ^ bits.y) & 0x80000000u;
  let sizes = bits & vec2u(0x7fffffffu);
  let vanishes = (sizes.x == 0u) | (sizes.y == 0x7f800000u);
  let explodes = (sizes.y == 0u) | (sizes.x == 0x7f800000u);
  if ((vanishes & explodes) | any(sizes > vec2u(0x7f800000u))) { return bitcast<f32>(sizes.x | 0x7fc00000u); }
  if (vanishes | explodes) { return bitcast<f32>(sign | select(0u, 0x7f800000u, explodes)); }
  let raised = max(countLeadingZeros(sizes), vec2u(8u)) - vec2u(8u);
  let exponents = vec2i((sizes << raised) >> vec2u(23u)) - vec2i(raised);
  let significands = ((sizes << raised) & vec2u(0x7fffffu)) | vec2u(0x800000u);
  let shift = u32(significands.x < significands.y);
  let exponent = exponents.x - exponents.y + 127i - i32(shift);
  let n = significands.x << shift;
  let d = significands.y;
  var q = u32(f32(n) / f32(d) * 0x1p23f);
  q += u32(i32(round(f32(i32((n << 23u) - q * d)) / f32(d))));
  let twiceLeft = 2i * i32((n << 23u) - q * d);
  q += u32(twiceLeft > i32(d)) - u32(twiceLeft < -i32(d));
  let normal = min((u32(min(exponent, 255i) - 1i) << 23u) + q, 0x7f800000u);
  return bitcast<f32>(sign | select(normal, q >> min(u32(1i - exponent), 31u), exponent < 1i));
}`,

  // Likewise, from n − q². The root is nearer q + 1 when that is over q, since (q + ½)² = q² + q + ¼.
  root: `fn root(x: f32) -> f32 {
  let bits = bitcast<u32>(x);
  let exponent = bits >> 23u;
  if (exponent - 1u >= 254u) {
    let negative = bits > 0x807fffffu;
    return bitcast<f32>(select(select(bits, bits & 0x80000000u, (exponent & 0xffu) == 0u), 0x7fc00000u, negative));
  }
  let significand = ((bits & 0x7fffffu) | 0x800000u) << (~exponent & 1u);
  let n = significand << 23u;
  var q = u32(sqrt(f32(significand) * 0x1p23f));
  q += u32(i32(round(f32(i32(n - q * q)) / f32(2u * q))));
  let left = i32(n - q * q);
  q += u32(left > i32(q)) - u32(left <= -i32(q));
  return bitcast<f32>((((exponent + 125u) >> 1u) << 23u) + q);
}`,

  fromHalf: `fn fromHalf(half: u32) -> f32 {
  let size = half & 0x7fffu;
  let normal = (size << 13u) + select(0x38000000u, 0x70000000u, size >= 0x7c00u);
  return bitcast<f32>(((half & 0x8000u) << 16u) | select(normal, bitcast<u32>(f32(size) * 0x1p-24f), size < 0x400u));
}`,

  // Adding just under half a unit, and the last kept bit, rounds to even. A carry moves into the exponent.
  toHalf: `fn toHalf(x: f32) -> u32 {
  let bits = bitcast<u32>(x);
  let size = bits & 0x7fffffffu;
  var half = min((size - 0x38000000u + 0xfffu + ((size >> 13u) & 1u)) >> 13u, 0x7c00u);
  if (size < 0x38800000u) { half = u32(round(bitcast<f32>(size) * 0x1p24f)); }
  return ((bits >> 16u) & 0x8000u) | select(half, 0x7e00u, isNan(x));
}`,
};

/** The definitions of the helpers that `source` calls, directly or not. */
export function helpersFor(source: string): string[] {
  const calledBy = (text: string): string[] =>
    Object.entries(HELPERS).flatMap(([name, definition]) => (text.includes(`${name}(`) ? [definition] : []));
  return calledBy(calledBy(source).join('\n'));
}
