/** One right-hand side in one launch, which refines it only if the factors say so. A recording cannot know beforehand. */
import {
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  struct,
  type Value,
  variable,
  when,
} from '../../../compiler/language.js';
import type { DeviceBuffer } from '../../../runtime/buffer.js';
import type { Job } from '../../../runtime/job.js';
import { Unknowns } from '../../dense/substitution.js';
import type { FactorType } from '../../dense/trapezoid.js';
import { indices } from '../fronts.js';
import type { Scales } from '../scaling.js';
import { forLine, reals, type TwoWayMatrix, twoWayMatrix } from '../system.js';
import type { ColumnFactors } from './factors.js';
import { factorsParam, solvePlain } from './sweeps.js';

const solveKernel = memo((type: FactorType) =>
  kernel(
    'solveByColumns',
    {
      A: twoWayMatrix(type),
      factors: factorsParam(type),
      lists: struct({ stepOf: indices, columnOrder: indices, isRough: indices }),
      scales: struct({ rows: reals(type), columns: reals(type) }),
      n: int,
      refinements: int,
      b: input(type),
      x: output(type),
      unknowns: output(type),
    },
    ({ A, factors, lists, scales, n, refinements, b, x, unknowns }) => {
      const y = new Unknowns(unknowns as Memory<Value>, n.like(0), 1);
      const load = (rightSide: (row: Expr) => Value): void =>
        forRange(0, n, (row) => y.store(lists.stepOf.at(row), rightSide(row).mul(scales.rows.at(row))));
      const residualAt = (row: Expr): Value => {
        const rest = variable<Value>(b.at(row));
        forLine(A.rows, row, (q) => rest.set(rest.sub(A.values.at(q).mul(x.at(A.rows.idx.at(q))))));
        return rest;
      };
      forRange(0, lists.isRough.at(0).mul(refinements).add(1), (round) => {
        when(
          round.eq(0),
          () => load((row) => b.at(row)),
          () => load(residualAt),
        );
        solvePlain(factors, n, y);
        forRange(0, n, (k) => {
          const column = lists.columnOrder.at(k);
          const change = y.at(k).mul(scales.columns.at(column));
          x.store(column, round.eq(0).select(change, change.add(x.at(column))));
        });
      });
    },
  ),
);

/** x = A⁻¹·b, with at most so many steps of refinement. They may be one buffer. */
export function solveByColumns(
  job: Job,
  A: TwoWayMatrix,
  { factors, scales, refinements }: { factors: ColumnFactors; scales: Scales; refinements: number },
  given: DeviceBuffer<FactorType>,
  x: DeviceBuffer<FactorType>,
): void {
  const { type, length: n } = x;
  const [b, unknowns] = [given.block === x.block ? job.clone(given) : given, job.alloc(type, n)];
  const args = { A, factors, lists: factors, scales, n, refinements, b, x, unknowns };
  job.run(solveKernel(type), 1, args, 2 * factors.entries);
  job.free(unknowns);
}
