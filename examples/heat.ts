// Heat flows through a square plate whose conductivity rises with temperature: ∂u/∂t = ∇·((1 + u)·∇u).
// The left edge is held at 1, the right at 0, and the others are insulated. Linear triangles in space and backward
// Euler in time give (M/Δt + K(u))·u₊ = M/Δt·u, so K is assembled again at every step, on one pattern.
import assert from 'node:assert/strict';
import { dense, sparse } from 'lacuna';
import { amg, cg, constrain } from 'lacuna/linalg';

const CELLS = 48;
const STEPS = 30;
const STEP = 0.05;

// The mesh: a grid of squares, each cut into two triangles.
const side = CELLS + 1;
const nodes = side * side;
const xOf = (node: number): number => (node % side) / CELLS;
const yOf = (node: number): number => Math.floor(node / side) / CELLS;
const triangles: number[][] = [];
for (let row = 0; row < CELLS; row++) {
  for (let corner = row * side; corner < row * side + CELLS; corner++) {
    triangles.push([corner, corner + 1, corner + side + 1], [corner, corner + side + 1, corner + side]);
  }
}

// Each triangle's 3 × 3 matrices, for a conductivity of 1. A hat function's gradient is normal to the opposite edge.
const area = 1 / (2 * CELLS * CELLS);
const stiffness = dense.from(
  triangles.map((corners) => {
    const edges = [0, 1, 2].map((k) => [xOf, yOf].map((of) => of(corners[(k + 2) % 3]) - of(corners[(k + 1) % 3])));
    return edges.flatMap((a) => edges.map((b) => (a[0] * b[0] + a[1] * b[1]) / (4 * area)));
  }),
);
const mass = dense.from(triangles.map(() => [2, 1, 1, 1, 2, 1, 1, 1, 2].map((weight) => (weight * area) / 12 / STEP)));

// Whatever depends on the mesh alone is worked out once.
const assembler = sparse.assembler({ elements: triangles, shape: [nodes, nodes] });
const M = assembler.assemble(mass);
const meanOverTriangles = sparse.fromTriplets({
  rows: triangles.flatMap((_, k) => [k, k, k]),
  cols: triangles.flat(),
  values: triangles.flatMap(() => [1 / 3, 1 / 3, 1 / 3]),
  shape: [triangles.length, nodes],
});
const held = Array.from({ length: nodes }, (_, node) => node).filter((node) => xOf(node) === 0 || xOf(node) === 1);
const temperatures = held.map((node) => 1 - xOf(node));
const edges = constrain(M, held);
const preconditioner = amg(edges.matrix(assembler.assemble(mass.add(stiffness))));

let u = dense.zeros([nodes]);
for (let step = 1; step <= STEPS; step++) {
  const conductivity = meanOverTriangles.matmul(u).add(1).reshape([triangles.length, 1]);
  const A = assembler.assemble(mass.add(stiffness.mul(conductivity)));
  const system = edges.matrix(A);
  const { x, converged, iterations } = await cg(system, edges.rhs(A, M.matmul(u), temperatures), {
    x0: u,
    rtol: 1e-10,
    preconditioner: preconditioner.update(system),
  });
  assert.ok(converged);
  u = x;
  if (step % 5 === 0) {
    const centre = u.get((nodes - 1) / 2);
    console.log(`t = ${(step * STEP).toFixed(2)}: the centre is at ${centre.toFixed(5)} (${iterations} iterations)`);
  }
}

// In the steady state u + u²/2 falls along a straight line, so u = √(4 − 3x) − 1.
const steady = dense.from(Array.from({ length: nodes }, (_, node) => Math.sqrt(4 - 3 * xOf(node)) - 1));
const error = u.sub(steady).norm({ ord: Infinity }).item();
console.log(`The largest difference from the exact steady state is ${error.toExponential(1)}.`);
assert.ok(error < 1e-3);
