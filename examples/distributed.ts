// Heat along a rod, assembled and solved by any number of ranks: mpirun -n 4 node distributed.js
// −u″ = 1 with u = 0 at both ends. Each rank assembles its own elements, and none ever holds the whole matrix.
import assert from 'node:assert/strict';
import { dense } from 'lacuna';
import { cg, ichol } from 'lacuna/linalg';
import { fromTriplets, max, world } from 'lacuna/mpi';

const { rank, size, share } = world();
const unknowns = 2000;
const h = 1 / (unknowns + 1);

// Element e joins unknowns e − 1 and e. Where two ranks' elements meet, their entries are summed.
const [rows, cols, values]: number[][] = [[], [], []];
const [first, end] = share(unknowns + 1);
for (let element = first; element < end; element++) {
  const nodes = [element - 1, element].filter((node) => node >= 0 && node < unknowns);
  for (const i of nodes) {
    for (const j of nodes) {
      rows.push(i);
      cols.push(j);
      values.push((i === j ? 1 : -1) / h);
    }
  }
}
const K = fromTriplets({ rows, cols, values, shape: [unknowns, unknowns] });

// Vectors are ordinary arrays, of this rank's rows. Each rank factors its own block as the preconditioner.
const [start, stop] = K.rows;
const load = dense.full([stop - start], h);
const { x, converged, iterations } = await cg(K, load, { preconditioner: ichol(K.block()) });

const position = dense
  .arange(stop - start)
  .add(start + 1)
  .mul(h);
const error = max(x.sub(position.sub(position.mul(position)).div(2)).abs());
assert.ok(converged && error < 1e-8);
if (rank === 0) console.log(`Ranks: ${size}. Iterations: ${iterations}. Largest error: ${error.toExponential(1)}.`);
