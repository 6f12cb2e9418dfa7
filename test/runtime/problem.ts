// Random operands of small whole numbers, which every dtype holds exactly: as plain lists, and on a device.
import { dense, type Device, type DType, type Format, type Layout, sparse } from '../../src/index.js';

export type Matrix = number[][];

/** A whole number in [0, limit). */
export type Draw = (limit: number) => number;

export function seeded(seed: number): Draw {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}

export const oneOf = <T>(draw: Draw, choices: readonly T[]) => choices[draw(choices.length)];
export const vector = <T>(length: number, at: (i: number) => T) => Array.from({ length }, (_, i) => at(i));
export const matrix = (rows: number, cols: number, at: (i: number, j: number) => number): Matrix =>
  vector(rows, (i) => vector(cols, (j) => at(i, j)));

export interface Sizes {
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/** A and B are m × n and sparse, D is n × k, and S is n × n and positive definite, with S·x = b. */
export function plainProblem(draw: Draw, { m, n, k }: Sizes) {
  const value = () => oneOf(draw, [-2, -1, 1, 2, 3]);
  const rarity = 2 + draw(6);
  const scattered = () => matrix(m, n, (i, j) => (i + j === 0 || draw(rarity) === 0 ? value() : 0));
  const S = matrix(n, n, (i, j) => (i === j ? 4 : Math.abs(i - j) === 1 ? -1 : 0));
  const x = vector(n, value);
  const b = x.map((own, i) => 4 * own - (x[i - 1] ?? 0) - (x[i + 1] ?? 0));
  const picks = vector(1 + draw(5), () => draw(m));
  const c = 1 + draw(9);
  return { m, n, k, A: scattered(), B: scattered(), D: matrix(n, k, value), S, x, b, y: vector(m, value), picks, c };
}

export type PlainProblem = ReturnType<typeof plainProblem>;

export interface Storage {
  readonly device: Device;
  readonly dtype: DType;
  readonly format: Format;
  readonly layout: Layout | 'auto';
}

export function problemOn(plain: PlainProblem, { device, dtype, format, layout }: Storage) {
  const options = { device, dtype };
  const stored = (values: Matrix) => sparse.fromDense(values, options).asFormat(format);
  // A flat list of complex numbers would be read as interleaved.
  const listed = (values: number[]) => dense.from([values], options).reshape([values.length]);
  const A = stored(plain.A);
  const [B, S, D] = [stored(plain.B), stored(plain.S), dense.from(plain.D, options)];
  const [x, b, y] = [plain.x, plain.b, plain.y].map(listed);
  return { ...plain, plain, options, layout, A, B, S, D, x, b, y, plan: A.plan({ layout }) };
}

export type Problem = ReturnType<typeof problemOn>;
