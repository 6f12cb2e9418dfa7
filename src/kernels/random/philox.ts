/**
 * Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Its words are a pure function of a key and a counter, so any
 * thread can draw any number, and every device draws the same.
 */
import { constant, type Expr, type Param, scalar, struct, view } from '../../compiler/language.js';

const ROUNDS = 10;
const MULTIPLIERS = [0xd2511f53, 0xcd9e8d57];
const KEY_STEPS = [0x9e3779b9, 0xbb67ae85];

export interface Key {
  readonly low: number;
  readonly high: number;
}

/** Four random u32 words for a counter of up to four integers. */
export type Draw = (...counter: (Expr | number)[]) => Expr[];

/** A kernel parameter, whose argument is `keyOf(seed)`. */
export const generator: Param<Draw, Key> = view(
  struct({ low: scalar('u32'), high: scalar('u32') }),
  ({ low, high }): Draw =>
    (...counter) => {
      let key = [low, high];
      let words = [0, 1, 2, 3].map((k) => {
        const word = counter[k] ?? 0;
        return typeof word === 'number' ? constant('u32', word) : word.to('u32');
      });
      for (let round = 0; round < ROUNDS; round++) {
        const [a, b, c, d] = words;
        words = [
          c.mulHigh(MULTIPLIERS[1]).xor(b).xor(key[0]),
          c.mul(MULTIPLIERS[1]),
          a.mulHigh(MULTIPLIERS[0]).xor(d).xor(key[1]),
          a.mul(MULTIPLIERS[0]),
        ];
        key = key.map((word, k) => word.add(KEY_STEPS[k]));
      }
      return words;
    },
);

/** The key for a whole number from 0 to 2⁵³ − 1, or with no seed a fresh one. */
export function keyOf(seed = Math.floor(Math.random() * 2 ** 53)): Key {
  return { low: seed >>> 0, high: Math.floor(seed / 2 ** 32) };
}

/** A number in [0, 1) from two words. The f32 is the f64 cut to its first 24 bits. */
export function unitFrom(type: 'f32' | 'f64', high: Expr, low: Expr): Expr {
  const scaled = (word: Expr, scale: number): Expr => word.to(type).mul(scale);
  return type === 'f32' ? scaled(high.shr(8), 2 ** -24) : scaled(high, 2 ** -32).add(scaled(low.shr(11), 2 ** -53));
}

/** An integer in [0, bound), as a u32: ⌊bound·(high + low/2³²)/2³²⌋, whose bias is under 2⁻³². */
export function integerFrom(bound: Expr, high: Expr, low: Expr): Expr {
  const span = bound.to('u32');
  const fraction = high.mul(span);
  const carry = fraction.add(low.mulHigh(span)).lt(fraction);
  return high.mulHigh(span).add(carry.to('u32'));
}
