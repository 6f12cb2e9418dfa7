// The lowest modes of a clamped beam: K·x = λ·M·x, where √λ is the angular frequency.
// It builds a steel cantilever, or takes a structure of your own: node modes.js K.npz M.npz fixed.npy
import assert from 'node:assert/strict';
import { type DenseArray, dense, sparse, type SparseArray } from 'lacuna';
import { readDense, readSparse } from 'lacuna/io';
import { constrain, eigsh } from 'lacuna/linalg';

// A bar of 1 m, with a square section of 2 cm, in SI units.
const [LENGTH, ELEMENTS] = [1, 40];
const [RIGIDITY, MASS_A_METRE] = [(210e9 * 0.02 ** 4) / 12, 7850 * 0.02 ** 2];

type Structure = [stiffness: SparseArray, mass: SparseArray, fixed: DenseArray];

/** Euler–Bernoulli elements. Each node has a deflection and a slope, and both are held at the first. */
function cantilever(): Structure {
  const [h, unknowns] = [LENGTH / ELEMENTS, 2 * (ELEMENTS + 1)];
  const elements = Array.from({ length: ELEMENTS }, (_, element) => [0, 1, 2, 3].map((k) => 2 * element + k));
  const assembler = sparse.assembler({ elements, shape: [unknowns, unknowns] });
  // The row and the column of a slope each carry a factor of h.
  const assemble = (unit: number, rows: number[][]): SparseArray => {
    const local = rows.flatMap((row, i) => row.map((entry, j) => unit * entry * h ** ((i % 2) + (j % 2))));
    return assembler.assemble(elements.map(() => local));
  };
  const stiffness = assemble(RIGIDITY / h ** 3, [
    [12, 6, -12, 6],
    [6, 4, -6, 2],
    [-12, -6, 12, -6],
    [6, 2, -6, 4],
  ]);
  const mass = assemble((MASS_A_METRE * h) / 420, [
    [156, 22, 54, -13],
    [22, 4, 13, -3],
    [54, 13, 156, -22],
    [-13, -3, -22, 4],
  ]);
  return [stiffness, mass, dense.from([0, 1], { dtype: 'i32' })];
}

const files = process.argv.slice(2);
assert.ok(
  files.length === 0 || files.length === 3,
  'Give three files or none: stiffness, mass and the fixed unknowns.',
);
const [K, M, fixed]: Structure =
  files.length === 0
    ? cantilever()
    : [await readSparse(files[0]), await readSparse(files[1]), await readDense(files[2])];

// `reduce` removes the fixed unknowns. `matrix` would keep them as rows of the identity, each a false mode with λ = 1.
const clamp = constrain(K, fixed);
const { values, vectors, converged } = await eigsh(clamp.reduce(K), { k: 3, sigma: 0, mass: clamp.reduce(M) });
assert.ok(converged);

const eigenvalues = values.toArray() as number[];
for (const [k, value] of eigenvalues.entries())
  console.log(`mode ${k + 1}: λ = ${value.toPrecision(7)}, at ${(Math.sqrt(value) / (2 * Math.PI)).toFixed(2)} Hz`);

// The shapes, with zeros put back at the clamp, have unit modal mass.
const shapes = clamp.expand(vectors);
const modalMasses = shapes.mul(M.matmul(shapes)).sum({ axis: 0 });
assert.ok(modalMasses.sub(1).norm().item<number>() < 1e-8);

if (files.length === 0) {
  // The exact values are β⁴·EI / (m·L⁴), for the roots of cos β·cosh β = −1.
  const exact = [1.87510407, 4.69409113, 7.85475744].map((root) => ((root / LENGTH) ** 4 * RIGIDITY) / MASS_A_METRE);
  const error = Math.max(...exact.map((value, k) => Math.abs(eigenvalues[k] / value - 1)));
  console.log(`They are within ${error.toExponential(0)} of the exact ones.`);
  assert.ok(error < 1e-5);
}
