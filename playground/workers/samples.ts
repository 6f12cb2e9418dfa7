/** Generated matrices of about `rows` rows. Each one can be solved. */
import { dense, sparse, type SparseArray } from '../../src/index.js';

/** The matrix of a grid whose every axis has this three-point stencil. */
function grid(rows: number, dimensions: number, stencil: readonly number[]): SparseArray {
  const side = Math.round(rows ** (1 / dimensions));
  const line = sparse.diags(stencil, [-1, 0, 1], [side, side]);
  let A = line;
  for (let axis = 1; axis < dimensions; axis++) {
    A = sparse.kron(A, sparse.eye(side)).add(sparse.kron(sparse.eye(A.shape[0]), line));
  }
  return A;
}

/** Added to a graph Laplacian's diagonal, which makes it positive definite. */
const SHIFT = 0.01;

/** The Laplacian of a graph. `edge` gives each edge's ends, and may call `random` up to `draws` times. */
function laplacian(
  vertices: number,
  { edges, draws }: { edges: number; draws: number },
  edge: (random: () => number, index: number) => number[],
): SparseArray {
  const numbers = dense.uniform([edges * draws], { seed: 1, dtype: 'f32' }).toTypedArray();
  let drawn = 0;
  const random = (): number => numbers[drawn++];
  const [rows, cols] = [new Int32Array(edges), new Int32Array(edges)];
  for (let k = 0; k < edges; k++) [rows[k], cols[k]] = edge(random, k);
  const shape = [vertices, vertices];
  const directed = sparse.fromTriplets({ rows, cols, values: new Float64Array(edges).fill(1), shape });
  const weights = directed.add(directed.T);
  const degrees = weights.sum({ axis: 1 }).add(SHIFT);
  return sparse.eye(vertices).scale({ rows: degrees }).sub(weights);
}

/** R-MAT (Chakrabarti, Zhan and Faloutsos): an edge falls into one quadrant after another, the first most often. */
function powerLaw(rows: number): SparseArray {
  const levels = Math.round(Math.log2(rows));
  return laplacian(2 ** levels, { edges: 4 * 2 ** levels, draws: levels }, (random) => {
    let [row, column] = [0, 0];
    for (let level = 0; level < levels; level++) {
      const chance = random();
      const quadrant = Number(chance >= 0.57) + Number(chance >= 0.76) + Number(chance >= 0.95);
      [row, column] = [2 * row + (quadrant >> 1), 2 * column + (quadrant & 1)];
    }
    return [row, column];
  });
}

const HUBS = 6;

/** Each vertex has three near neighbours, and is joined to one of a few hubs. */
function hubs(rows: number): SparseArray {
  return laplacian(rows, { edges: 4 * rows, draws: 1 }, (random, k) => {
    const vertex = k >> 2;
    if (k % 4 === 0) return [vertex, Math.floor(((Math.floor(random() * HUBS) + 0.5) * rows) / HUBS)];
    return [vertex, (vertex + 1 + Math.floor(random() * Math.sqrt(rows))) % rows];
  });
}

export const SAMPLES = {
  'power-law': powerLaw,
  poisson2d: (rows: number) => grid(rows, 2, [-1, 2, -1]),
  poisson3d: (rows: number) => grid(rows, 3, [-1, 2, -1]),
  convection: (rows: number) => grid(rows, 2, [-1.2, 2, -0.8]),
  hubs,
  random: (rows: number) =>
    laplacian(rows, { edges: 4 * rows, draws: 1 }, (random, k) => [k >> 2, Math.floor(random() * rows)]),
};

export type Sample = keyof typeof SAMPLES;
