/** Linear systems from partial differential equations, by the number of points along a side. */
import type { SparseArray } from '../../api/arrays.js';
import { diags, eye, kron } from '../../api/sparse.js';
import { int } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { laplacian } from '../../graph/index.js';
import { generator, keyOf } from '../../kernels/random/philox.js';
import type { Bench } from '../bench.js';
import { patternOf, positionsBy } from './patterns.js';
import { shuffled } from './shuffle.js';

export type Discretisation = (bench: Bench, side: number, dtype: DType) => SparseArray;

/** Matrices along one axis, by their three diagonals. */
function linesOf({ device }: Bench, side: number, dtype: DType): (...diagonals: number[]) => SparseArray {
  return (...diagonals) => diags(diagonals, [-1, 0, 1], [side, side], { device, dtype });
}

/** The 5-point stencil on a square, or the 7-point one on a cube. */
export function poisson(dimensions: number): Discretisation {
  return (bench, side, dtype) => {
    const [line, place] = [linesOf(bench, side, dtype)(-1, 2, -1), { device: bench.device, dtype }];
    let A = line;
    for (let axis = 1; axis < dimensions; axis++) A = kron(line, eye(A.shape[0], place)).add(kron(eye(side, place), A));
    return A;
  };
}

/** The edges from each point of a grid: right, down, and along a random diagonal of its cell. */
const meshEdges = positionsBy('meshEdges', { side: int, draw: generator }, ({ side, draw }, k) => {
  const [cell, kind] = [k.div(3), k.rem(3)];
  const corner = cell.add(cell.div(side.sub(1)));
  const flip = kind.eq(2).and(draw(k)[0].and(1).ne(0)).to('i32');
  const step = kind.eq(0).select(1, side.add(kind.sub(1)));
  const points = side.mul(side);
  return [shuffled(corner.add(flip), points), shuffled(corner.add(step).sub(flip), points)];
});

/** Holds a surface in place, which has no boundary to do that. */
const GROUNDING = 1e-4;

/** A graph Laplacian on a triangulation, with random weights, and numbered at random, as scanned meshes are. */
export const surface: Discretisation = (bench, side, dtype) => {
  const [{ device }, points] = [bench, side * side];
  const edges = patternOf(meshEdges(device, [points, points], 3 * (side - 1) ** 2, { side, draw: keyOf(0) }));
  const weights = edges.withValues(bench.random([edges.nnz], dtype, 0));
  return laplacian(weights.add(weights.T)).add(eye(points, { device, dtype }).mul(GROUNDING));
};

/** The ratio of the two conductivities, and the angle of the greater to the mesh. */
const ANISOTROPY = { ratio: 1e-3, angle: Math.PI / 8 };

/** Rotated anisotropic diffusion, by bilinear elements. */
export const anisotropic: Discretisation = (bench, side, dtype) => {
  const line = linesOf(bench, side, dtype);
  const [stiffness, mass, slope] = [line(-1, 2, -1), line(1 / 6, 4 / 6, 1 / 6), line(-0.5, 0, 0.5)];
  const { ratio, angle } = ANISOTROPY;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  return kron(stiffness, mass)
    .mul(cos ** 2 + ratio * sin ** 2)
    .add(kron(mass, stiffness).mul(sin ** 2 + ratio * cos ** 2))
    .sub(kron(slope, slope).mul(2 * (1 - ratio) * cos * sin));
};

/** The cell Péclet number along each axis. Past 1, the diagonal is no longer dominant. */
const PECLET = [4, 2];

/** Convection and diffusion, by bilinear elements with no upwinding. */
export const convection: Discretisation = (bench, side, dtype) => {
  const line = linesOf(bench, side, dtype);
  const [mass, along, across] = [line(1 / 6, 4 / 6, 1 / 6), ...PECLET.map((wind) => line(-1 - wind, 2, wind - 1))];
  return kron(along, mass).add(kron(mass, across));
};
