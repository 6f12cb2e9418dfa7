/** The lower part of some columns of a dense matrix, packed: each column from its diagonal down, one after another. */
import type { Expr, Memory, Value } from '../../compiler/language.js';

export type FactorType = 'f32' | 'f64' | 'c64' | 'c128';

/** Spare values after the last trapezoid of a buffer, so that a vector may be loaded across its end. */
export const TRAPEZOID_PADDING = 16;

/** The columns that are eliminated together. More make longer sums, and leave more work that gangs cannot share. */
export const BLOCK_COLUMNS = { cpu: 64, gpu: 32 } as const;

export function trapezoidSize(width: number, height: number): number {
  return width * (height - (width - 1) / 2);
}

/** `trapezoidSize` in a kernel. Twice the size needs all 32 bits. */
export function packedSize(width: Expr, height: Expr): Expr {
  const doubled = width.to('u32').mul(height.shl(1).sub(width).add(1).to('u32'));
  return doubled.shr(1).to('i32');
}

/** The columns from `first` on of a matrix with `height` rows, stored from `offset`. Entry (i, j) needs i ≥ j. */
export class Trapezoid {
  constructor(
    readonly memory: Memory<Value>,
    private readonly offset: Expr,
    private readonly height: Expr,
    private readonly first: Expr | number = 0,
  ) {}

  /** Row i of column `j` is at this place plus i. */
  column(j: Expr): Expr {
    return this.offset.add(packedSize(j.sub(this.first), this.height.sub(this.first))).sub(j);
  }

  at(i: Expr, j: Expr, lanes = 1): Value {
    return this.memory.vectorAt(this.column(j).add(i), lanes);
  }

  prefetch(i: Expr, j: Expr): void {
    this.memory.prefetch(this.column(j).add(i));
  }

  store(i: Expr, j: Expr, value: Value | number): void {
    this.memory.store(this.column(j).add(i), value);
  }
}

/** The places from the first up to the second. */
export type IndexRange = readonly [begin: Expr, end: Expr];

/** |re| + |im|: within √2 of the magnitude, and quicker. */
export function roughSize(value: Value): Expr {
  return value.parts.map((part) => part.abs()).reduce((sum, part) => sum.add(part));
}
