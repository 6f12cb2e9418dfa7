/**
 * A = U·B·Vᴴ, where A has no more columns than rows and B is real and upper bidiagonal: Golub and Kahan's reduction.
 *
 * Step j takes a reflector from the left, and one from the right, I − π·u·uᴴ, which changes A by −q·uᴴ for q = π·A·u. As
 * in Howell, Demmel, Fulton, Hammarling and Marmol's version, A is brought from memory once a step. A group of columns
 * takes the last step's change and the left reflector. Then its part of row j is known, which but for a factor is its
 * part of u, and so it adds up its part of A·u.
 */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  int,
  memo,
  output,
  reduceTree,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Run } from './crew.js';
import { type Submatrix, submatrix } from './matrix.js';
import {
  ALIGNMENT,
  columnsACrew,
  makeReflector,
  neighbours,
  newReflectors,
  REDUCING_TEAM,
  type Reflectors,
  reflectorsParam,
} from './reflectors.js';
import { runReduction, type Stage, Staged } from './stages.js';

/** The fewest columns in a group, and the most groups: one team adds up all their parts. */
const LEAST_WIDTH = 16;
const MOST_GROUPS = { cpu: 32, gpu: 128 };

/** Columns that are added to a group's part in one pass. */
const COLUMNS_A_SUM = 4;

const reduction = memo((device: Capabilities, type: DType) => {
  const params = {
    A: submatrix(type, 'output'),
    U: reflectorsParam(type, 'output'),
    V: reflectorsParam(type, 'output'),
    band: output(realOf(type)),
    /** Columns as long as A's: q, which is zero at step 0; the conjugate of row j; and each group's part of A·u. */
    scratch: output(type),
    width: int,
  };
  type Args = BoundOf<typeof params>;
  const zero: Value = constant(type, 0);
  const together = columnsACrew(device, type);
  const rowIn = ({ A }: Args): Expr => A.rows;
  const partIn = ({ A }: Args, group: Expr): Expr => group.add(2).mul(A.rows);

  const makeReflectors: Stage<Args> = (args, j, { all, sync }) => {
    const { A, U, V, band, scratch, width } = args;
    const column = A.indexOf(0, j);
    when(j.gt(0), () => {
      const { beta, tau, factor } = makeReflector(all, V, j.sub(1), [scratch, rowIn(args)], j);
      all.once(() => band.store(A.cols.add(j).sub(1), beta));
      const groups = A.cols.sub(j).ceilDiv(width);
      all.forRuns(j, A.rows, (run) => {
        const sum = variable(run.splat(zero));
        forRange(0, groups, (group) => sum.set(sum.add(run.load(scratch, partIn(args, group)))));
        const entry = run.load(A.buffer, column);
        const q = entry.add(sum.mul(factor)).mul(tau);
        run.store(scratch, 0, q);
        run.store(A.buffer, column, entry.sub(q));
      });
      sync();
    });
    const { beta } = makeReflector(all, U, j, [A.buffer, column], j);
    all.once(() => band.store(j, beta));
  };

  const updateRest: Stage<Args> = (args, j, { all, crew, crews, seat, sync, byTeams }) => {
    const { A, U, V, scratch, width } = args;
    const [v, tau, u] = [U.vectorAt(j), U.taus.at(j).conj(), V.vectorAt(j.sub(1).max(0))];
    // The finished rows that make the start aligned are never used again, and v is zero there.
    const top = j.and(-ALIGNMENT);
    const updateColumns = (taken: Expr[]): void => {
      const [columns, uc] = [taken.map((c) => A.indexOf(0, c)), taken.map((c) => V.vectors.at(u.add(c)).conj())];
      const subtract = (run: Run, vector: Value, weights: Value[]): Value[] => {
        const entries = columns.map((column, k) => run.load(A.buffer, column).sub(vector.mul(weights[k])));
        entries.forEach((entry, k) => run.store(A.buffer, columns[k], entry));
        return entries;
      };
      const products = crew.sum(top, A.rows, Array<Value>(together).fill(zero), (run) => {
        const conjugate = run.load(U.vectors, v).conj();
        return subtract(run, run.load(scratch), uc).map((entry) => conjugate.mul(entry));
      });
      const weights = products.map((product) => product.mul(tau));
      crew.forRuns(top, A.rows, (run) => subtract(run, run.load(U.vectors, v), weights));
      crew.forEach(j, j.add(1), () => taken.forEach((c) => scratch.store(rowIn(args).add(c), A.at(j, c).conj())));
    };
    byTeams(A.cols.sub(j).sub(1).ceilDiv(width), (group) => {
      const left = group.mul(width).add(j).add(1);
      const right = left.add(width).min(A.cols);
      forRange(
        seat.mul(together).add(left),
        right,
        (c) => updateColumns(neighbours(c, together, right)),
        crews * together,
      );
      sync();
      const part = partIn(args, group);
      all.forRuns(top, A.rows, (run) => run.store(scratch, part, run.splat(zero)));
      const addColumns = (first: Expr): void => {
        const taken = neighbours(first, COLUMNS_A_SUM, right);
        // The first entry of u is 1, whatever the row has there.
        const counts = (k: number): Expr =>
          first
            .add(k)
            .lt(right)
            .and(first.add(k).gt(j.add(1)));
        const weights = taken.map((c, k) => counts(k).select(scratch.at(rowIn(args).add(c)), 0));
        const columns = taken.map((c) => A.indexOf(0, c));
        all.forRuns(top, A.rows, (run) => {
          const terms = columns.map((column, k) => run.load(A.buffer, column).mul(weights[k]));
          run.store(
            scratch,
            part,
            reduceTree([run.load(scratch, part), ...terms], (a, b) => a.add(b)),
          );
        });
      };
      forRange(left, right, addColumns, COLUMNS_A_SUM);
    });
  };

  return new Staged('bidiagonalise', device, REDUCING_TEAM, params, [makeReflectors, updateRest]);
});

/** Uses up a working copy. `band` has B's diagonal, and then the n − 1 entries above it and a zero. */
export function bidiagonalise(job: Job, A: Submatrix): { U: Reflectors; V: Reflectors; band: DeviceBuffer<DType> } {
  const { rows, cols } = A;
  const { type } = A.buffer;
  const [U, V] = [rows, cols].map((length) => newReflectors(job, type, length, cols));
  const width = LEAST_WIDTH * Math.max(Math.ceil(cols / LEAST_WIDTH / MOST_GROUPS[job.capabilities.schedule]), 1);
  const [band, scratch] = [job.zeros(realOf(type), 2 * cols), job.zeros(type, (2 + Math.ceil(cols / width)) * rows)];
  runReduction(job, reduction(job.capabilities, type), { A, U, V, band, scratch, width }, A, width);
  job.free(A.buffer, scratch);
  return { U, V, band };
}
