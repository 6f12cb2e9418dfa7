/** The innermost loop of every blocked product on a CPU: a tile of sums that stays in the vector registers. */
import { type Expr, forRange, type Value, variable } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';

/** A tile is at best six vectors of 64 bytes, or three complex ones: twelve of AVX2's sixteen registers. */
export const TILE_VECTORS = 6;
export const VECTOR_BYTES = 64;

/** AVX-512 has room for a tile so many times as wide, and would leave its adders idle with fewer sums. */
export const WIDENING = 2;

/** Steps in depth that one turn of the loop takes. */
export const STRIDE = 4;

/** Covers [0, count) with steps of `width`, a power of two, and then what is left with steps of 1. */
export function inSteps(count: Expr, width: number, body: (from: Expr, width: number) => void): void {
  const whole = count.and(-width);
  forRange(0, whole, (from) => body(from, width), width);
  forRange(whole, count, (from) => body(from, 1));
}

/** A tile's operands, `step` further on than some depth. Constant offsets cost nothing, where a new index does. */
export interface TileOperands {
  vector(step: number, strip: number): Value;
  scalar(step: number, line: number): Value;
}

export interface CpuTile {
  /** A line of the tile before anything is added to it, and the number of lines. */
  readonly zero: Value;
  readonly lines: number;
  /** Vectors side by side, which share each scalar. */
  readonly strips: number;
  readonly depth: Expr;
  /** Whether it uses `mulAdd`. That is quicker, and its rounding depends on the tier and on the launch's work. */
  readonly fused: boolean;
}

/** For each strip, each line's Σₚ vector(p, strip)·scalar(p, line), in the order of p. */
export function multiplyCpuTile(
  { zero, lines, strips, depth, fused }: CpuTile,
  operandsAt: (p: Expr) => TileOperands,
): Value[][] {
  const sums = sequence(strips).map(() => sequence(lines).map(() => variable(zero)));
  const add = (p: Expr, steps = 1): void => {
    const operands = operandsAt(p);
    for (const step of sequence(steps)) {
      const vectors = sums.map((_, strip) => operands.vector(step, strip));
      for (const line of sequence(lines)) {
        const scalar = operands.scalar(step, line);
        vectors.forEach((vector, strip) => {
          const sum = sums[strip][line];
          sum.set(fused ? vector.mulAdd(scalar, sum) : sum.add(vector.mul(scalar)));
        });
      }
    }
  };
  // Unrolled, the products of an unfused tile would crowd its sums out of the registers.
  if (fused) inSteps(depth, STRIDE, add);
  else forRange(0, depth, add);
  return sums;
}
