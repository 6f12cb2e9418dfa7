/**
 * Balancing: a positive diagonal S for which each row of S⁻¹·A·S is as large as its column (Osborne, 1960). The
 * eigenvalues stay, and are far less sensitive if the unknowns were in different units, or if A has convection.
 */
import { type Dense, type Tensor, transposed } from '../../arrays/array.js';
import { apply, type Term, where } from '../../kernels/map/term.js';
import { map, mapStored } from '../elementwise/map.js';
import { matrixOperator } from '../krylov/operator.js';
import { Workspace } from '../krylov/workspace.js';
import { scale } from '../reduce/norms.js';
import { reduce } from '../reduce/reduce.js';
import { sum } from '../reduce/statistics.js';
import { diagonal } from '../structure/slice.js';
import { rangeOf } from './row-sizes.js';

export interface Balanced {
  readonly matrix: Tensor;
  readonly mass: Tensor | undefined;
  /** The diagonal of S, by which its eigenvectors are multiplied to give the original's. */
  readonly scales: Dense;
}

/** The logarithm of the greatest ratio of a row's size to its column's, at which the sweeps end. */
const BALANCED = 1e-5;

/** A sweep carries a change of scale only one entry further, so a chain needs several for each row. */
const SWEEPS = { aRow: 10, most: 5000, aLook: 25 };

/** The logarithm of the greatest scale. The product of two must be in range. */
const WIDEST = { f32: 30, f64: 300 };

/** Moves every log sᵢ towards its own balance at once, with Nesterov's momentum. */
async function findScales(work: Workspace, sizes: Tensor, scales: Dense): Promise<void> {
  const { task, operation } = work;
  const [n] = sizes.shape;
  const [byRows, byColumns] = [sizes, transposed(sizes)].map((A) =>
    matrixOperator(operation, A).product(task, work.real),
  );
  const [logs, ahead, inverses, rows, columns] = work.vectors(5, n);
  const imbalance = (row: Term, column: Term, ahead: Term): Term =>
    where(row.gt(0).and(column.gt(0)), row.log().sub(column.log()).sub(ahead.mul(2)), 0);
  const widest = WIDEST[work.real];
  for (let sweep = 0; sweep < Math.min(SWEEPS.aRow * n + 10 * SWEEPS.aLook, SWEEPS.most); sweep++) {
    work.update([scales, inverses], [ahead], (log) => [log.exp(), log.neg().exp()]);
    byRows(scales, rows);
    byColumns(inverses, columns);
    if (sweep % SWEEPS.aLook === 0) {
      const worst = await rangeOf(work, [rows, columns, ahead], (...terms) =>
        imbalance(terms[0], terms[1], terms[2]).abs().add(1),
      );
      if (worst.greatest - 1 <= BALANCED) return;
      await task.pause();
    }
    work.update([logs, ahead], [rows, columns, ahead, logs], (row, column, ahead, last) => {
      const limited = (log: Term): Term => log.minimum(widest).maximum(-widest);
      const next = limited(ahead.add(imbalance(row, column, ahead).div(4)));
      return [next, limited(next.add(next.sub(last).mul(sweep / (sweep + 3))))];
    });
  }
}

/**
 * D^(−1/2)·A·D^(−1/2), where dᵢ = Σⱼ √(aᵢⱼ·aⱼᵢ) is a size of row i that balancing leaves alone. In it, a small row has
 * as much say as a large one.
 */
async function evened(work: Workspace, A: Tensor): Promise<Tensor> {
  const { task, operation } = work;
  const sizes = task.run(() => {
    const mirrored = map(operation, [A, transposed(A)], (a: Term, b: Term) => a.sqrt().mul(b.sqrt()));
    return reduce(operation, mirrored, sum, { axis: 1 }) as Dense;
  });
  const { greatest } = await rangeOf(work, [sizes]);
  work.update([sizes], [sizes], (size) => [apply('div', 1, where(size.gt(0), size, greatest).sqrt())]);
  return task.run(() => scale(operation, A, [sizes, sizes]));
}

/** The pencil R·S⁻¹·(A, M)·S, where R takes the units out of the rows of M, by its diagonal. */
export async function balanced(outer: Workspace, matrix: Tensor, mass: Tensor | undefined): Promise<Balanced> {
  const { task, device, dtype, real, operation } = outer;
  const [n] = matrix.shape;
  const [scales, units] = outer.vectors(2, n, real);
  task.run(() => {
    const entries = mass ? diagonal(mass) : units;
    map(operation, [entries], (entry: Term) => where(entry.ne(0), entry.abs().astype(real), 1), { out: units });
  });
  const [down, across] = [
    [n, 1],
    [1, n],
  ].map((shape) => (vector: Dense): Dense => ({ ...vector, shape, order: [0, 1] }));
  using work = new Workspace(task, device, real);
  const absolute = task.run(() =>
    mapStored(operation, [matrix, down(units)], (a: Term, unit: Term) => a.astype(dtype).abs().div(unit)),
  );
  const sizes = await evened(work, absolute);
  task.free(absolute);
  await findScales(work, sizes, scales);
  task.free(sizes);
  const transformed = (A: Tensor): Tensor =>
    task.run(() =>
      mapStored(
        operation,
        [A, down(units), down(scales), across(scales)],
        (a: Term, unit: Term, row: Term, column: Term) =>
          a
            .astype(dtype)
            .div(unit)
            .mul(apply('div', column, row)),
      ),
    );
  return { matrix: transformed(matrix), mass: mass && transformed(mass), scales };
}
