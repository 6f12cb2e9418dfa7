/** The generated workloads. Each takes its size at scale 1; spread one to rename it: `{ ...rmat(16), name }`. */
import { constant, type Expr, forRange, int, variable, when } from '../../compiler/language.js';
import { generator, integerFrom, keyOf } from '../../kernels/random/philox.js';
import type { Backend } from '../../runtime/backend.js';
import { patternByRows, patternOf, type Positions, positionsBy, valuesByPlace } from './patterns.js';
import { shuffled } from './shuffle.js';
import type { Workload } from './workload.js';

function generated(name: string, pattern: Workload['pattern'], ownValues?: Workload['ownValues']): Workload {
  return { name, group: 'generated', pattern, ownValues };
}

/** Values that a formula gives, and how many it gives for a matrix of so many rows. */
function byFormula(
  valueAt: (row: Expr, column: Expr) => Expr,
  distinctIn: (rows: number) => number,
): Workload['ownValues'] {
  return (pattern, dtype) => ({
    values: valuesByPlace(pattern, dtype, valueAt),
    distinct: distinctIn(pattern.shape[0]),
  });
}

const ONES = byFormula(
  () => constant('i32', 1),
  () => 1,
);
const ROW_PLUS_COLUMN = byFormula(
  (row, column) => row.add(column),
  (rows) => Math.floor((2 * rows - 2) / 3) + 1,
);

/** A length that is one of `dimensions` equal factors of a size, when the size is scaled. */
export function scaled(length: number, scale: number, dimensions = 1): number {
  return Math.max(Math.round(length * scale ** (1 / dimensions)), 1);
}

/** A point of a grid is joined to those whose every coordinate differs by −1, 0 or 1, if `joins` takes those steps. */
function stencil(name: string, dimensions: number, joins: (steps: number[]) => boolean): (side: number) => Workload {
  let neighbours: number[][] = [[]];
  for (let axis = 0; axis < dimensions; axis++) {
    neighbours = neighbours.flatMap((steps) => [-1, 0, 1].map((step) => [...steps, step]));
  }
  neighbours = neighbours.filter(joins);

  const make = patternByRows(name, { side: int }, ({ side }, point, emit) => {
    const coordinates: Expr[] = [];
    for (let rest = point; coordinates.length < dimensions; rest = rest.div(side)) coordinates.unshift(rest.rem(side));
    for (const steps of neighbours) {
      const moved = coordinates.map((coordinate, axis) => coordinate.add(steps[axis]));
      const inside = moved.map((coordinate) => coordinate.ge(0).and(coordinate.lt(side))).reduce((a, b) => a.and(b));
      when(inside, () => emit(moved.reduce((flat, coordinate) => flat.mul(side).add(coordinate))));
    }
  });
  const laplacian = byFormula(
    (row, column) => row.eq(column).select(neighbours.length - 1, -1),
    () => 2,
  );
  return (usualSide) =>
    generated(
      name,
      (device, scale) => {
        const side = scaled(usualSide, scale, dimensions);
        const points = side ** dimensions;
        return make(device, [points, points], points * neighbours.length, { side });
      },
      laplacian,
    );
}

/** The 5-point stencil on a square grid, and the 27-point one on a cube, by the length of a side. */
export const stencil5 = stencil('stencil5', 2, (steps) => steps.includes(0));
export const stencil27 = stencil('stencil27', 3, () => true);

const makeThirds = patternByRows('thirds', { size: int }, ({ size }, row, emit) =>
  forRange(row.rem(3).mul(2).rem(3), size, emit, 3),
);

/** An entry wherever (i + j) mod 3 = 0. */
export function thirds(usualSize: number): Workload {
  return generated(
    'thirds',
    (device, scale) => {
      const size = scaled(usualSize, scale, 2);
      return makeThirds(device, [size, size], size ** 2 / 3, { size });
    },
    ROW_PLUS_COLUMN,
  );
}

/** The chances of the first one, two and three quadrants, as thresholds for a u32. */
const [A, AB, ABC] = [0.57, 0.76, 0.95].map((chance) => Math.floor(chance * 2 ** 32));
const EDGES_A_VERTEX = 16;
const WORDS_A_DRAW = 4;

const makeRmat = positionsBy(
  'rmat',
  { levels: int, draw: generator },
  ({ levels, draw }, edge) => {
    const [row, column] = [variable(0), variable(0)];
    const descend = (word: Expr): void => {
      const [lower, right] = [word.ge(AB), word.ge(A).xor(word.ge(AB)).xor(word.ge(ABC))];
      row.set(row.mul(2).add(lower.to('i32')));
      column.set(column.mul(2).add(right.to('i32')));
    };
    forRange(
      0,
      levels,
      (level) => draw(edge, level).forEach((word, k) => when(level.add(k).lt(levels), () => descend(word))),
      WORDS_A_DRAW,
    );
    const vertices = constant('i32', 1).shl(levels);
    return [shuffled(row, vertices), shuffled(column, vertices)];
  },
  16,
);

/** The edges of an R-MAT graph (Chakrabarti, Zhan and Faloutsos) of 2^levels vertices, as they are drawn. */
export function rmatEdges(device: Backend, usualLevels: number, scale = 1): Positions {
  const levels = Math.max(usualLevels + Math.round(Math.log2(scale)), 1);
  return makeRmat(device, [2 ** levels, 2 ** levels], EDGES_A_VERTEX * 2 ** levels, { levels, draw: keyOf(0) });
}

/** A power-law graph of 2^levels vertices, with shuffled labels. */
export function rmat(levels: number): Workload {
  return generated('rmat', (device, scale) => patternOf(rmatEdges(device, levels, scale)), ONES);
}

const makeUniform = positionsBy('uniform', { cols: int, perRow: int, draw: generator }, ({ cols, perRow, draw }, k) => {
  const [high, low] = draw(k);
  return [k.div(perRow), integerFrom(cols, high, low).to('i32')];
});

/** A square matrix with `perRow` random columns in each row, less any that repeat. */
export function uniform(usualSize: number, perRow = 16, seed = 0): Workload {
  return generated('uniform', (device, scale) => {
    const size = scaled(usualSize, scale);
    return patternOf(makeUniform(device, [size, size], size * perRow, { cols: size, perRow, draw: keyOf(seed) }));
  });
}
