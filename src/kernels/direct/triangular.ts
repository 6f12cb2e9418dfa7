/** Solving with a triangular matrix as it is given, sparse or dense. The right-hand sides are stored by rows. */
import {
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  pack,
  splat,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { forStrips } from '../dense/crew.js';
import { teamKernel } from '../dense/team.js';
import { solveBackwards, solveForwards, Unknowns } from '../dense/substitution.js';
import type { FactorType } from '../dense/trapezoid.js';
import type { CsrIndex } from '../levels/csr.js';
import { indices, teamsOf } from './fronts.js';
import { exponentOf, mostExponent } from './scaling.js';
import { lanesFor } from './substitute.js';
import { forLine } from './system.js';
import { type Levels, type Triangle, wavefront } from './wavefront.js';

type Values = DeviceBuffer<FactorType>;

/** What a row may have: an entry other than zero on either side of the diagonal, none on it, or one that is not finite. */
const FINDINGS = ['lower', 'upper', 'singular', 'notFinite'] as const;

const surveyKernel = memo((type: FactorType, isDense: boolean) =>
  kernel(
    'surveyTriangle',
    { ptr: indices, idx: indices, n: int, values: input(type), rows: output('i32') },
    (args, row) => {
      const found = [0, 0, 1, 0].map((initial) => variable(initial));
      const look = (column: Expr, value: Value): void => {
        const isUsed = value.ne(0);
        const holds = [column.lt(row), column.gt(row), column.eq(row), exponentOf(value).gt(mostExponent(type))];
        holds.forEach((test, k) => found[k].set(test.and(isUsed).select(FINDINGS[k] === 'singular' ? 0 : 1, found[k])));
      };
      if (isDense) forRange(0, args.n, (column) => look(column, args.values.at(row.mul(args.n).add(column))));
      else forLine(args, row, (q) => look(args.idx.at(q), args.values.at(q)));
      found.forEach((flag, k) => when(flag.ne(0), () => args.rows.atomic('min', k, row)));
    },
  ),
);

/** The first row with each finding. A dense matrix has no `pattern`, and is stored by rows. */
export function* surveyTriangle(
  job: Job,
  n: number,
  values: Values,
  pattern?: CsrIndex,
): Steps<Partial<Record<(typeof FINDINGS)[number], number>>> {
  const rows = job.upload('i32', new Int32Array(FINDINGS.length).fill(n));
  job.run(
    surveyKernel(values.type, !pattern),
    n,
    { ptr: pattern?.ptr, idx: pattern?.idx, n, values, rows },
    values.length,
  );
  const firsts = yield* job.read(rows);
  return Object.fromEntries(FINDINGS.flatMap((name, k) => (firsts[k] < n ? [[name, firsts[k]]] : [])));
}

/** What a triangle stores on its diagonal: the entries, their reciprocals, or something else in place of ones. */
type Diagonal = 'entries' | 'reciprocals' | 'unit';

/** One triangle of a matrix. `diagonals` has the position of each row's diagonal entry. A GPU needs the `levels`. */
export interface SparseTriangle extends CsrIndex {
  readonly values: DeviceBuffer<DType>;
  readonly diagonals: Indices;
  readonly triangle: Triangle;
  readonly diagonal: Diagonal;
  readonly levels: Levels | undefined;
}

const sparseSweep = memo((type: DType, triangle: Triangle, diagonal: Diagonal, isVector: boolean) =>
  wavefront(
    'solveSparseTriangle',
    triangle,
    { ptr: indices, idx: indices, diagonals: indices, values: input(type), count: int, x: output(type) },
    ({ ptr, idx, diagonals, values, count, x }, row) => {
      const middle = diagonals.at(row);
      const solve = (placeOf: (i: Expr) => Expr, lanes: number): void => {
        const rest = variable<Value>(x.vectorAt(placeOf(row), lanes));
        const subtract = (q: Expr): void => rest.set(rest.sub(x.vectorAt(placeOf(idx.at(q)), lanes).mul(values.at(q))));
        // Both go towards the diagonal, so the element that was solved for last is needed last.
        if (triangle === 'lower') forRange(ptr.at(row), middle, subtract);
        else {
          const last = ptr.at(row.add(1)).sub(1);
          forRange(middle, last, (q) => subtract(last.sub(q.sub(middle))));
        }
        if (diagonal === 'entries') rest.set(rest.div(values.at(middle)));
        if (diagonal === 'reciprocals') rest.set(rest.mul(values.at(middle)));
        x.store(placeOf(row), rest);
      };
      if (isVector) solve((i) => i, 1);
      else forStrips(0, count, [4, 1], (column, lanes) => solve((i) => i.mul(count).add(column), lanes));
    },
  ),
);

/** x = T⁻¹·x. */
export function solveSparseTriangle(job: Job, T: SparseTriangle, x: DeviceBuffer<DType>): void {
  const count = x.length / T.rows;
  const sweep = sparseSweep(x.type, T.triangle, T.diagonal, count === 1);
  if (count > 0) sweep(job, { ...T, nnz: T.nnz * count }, T.levels, { ...T, count, x });
}

const DENSE_THREADS = 256;

const unitKernel = memo((type: FactorType) =>
  kernel('divideLines', { lines: input(type), n: int, unit: output(type) }, ({ lines, n, unit }, at) =>
    unit.store(at, lines.at(at).div(lines.at(at.div(n).mul(n.add(1))))),
  ),
);

/** Each team takes `lanes` right-hand sides. */
const denseKernel = memo((type: FactorType, triangle: Triangle, lanes: number, device: Capabilities) =>
  teamKernel(
    'solveDenseTriangle',
    device,
    teamsOf(DENSE_THREADS),
    { lines: input(type), unit: input(type), n: int, count: int, unknowns: output(type), x: output(type) },
    ({ lines, unit, n, count, unknowns, x }, team) => {
      const group = team.index;
      const y = new Unknowns(unknowns as Memory<Value>, group.mul(n), lanes);
      const column =
        (k: Expr) =>
        (i: Expr, rows = 1): Value =>
          unit.vectorAt(k.mul(n).add(i), rows);
      const system = { team, type, zero: splat<Value>(constant(type, 0), lanes), column, y };
      const columns = sequence(lanes).map((lane) => group.mul(lanes).add(lane));
      const forRows = (body: (i: Expr) => void): void => team.all.forEach(0, n, body);
      const divided = (side: Triangle, i: Expr, row: Value): Value =>
        side === triangle ? row.div(lines.at(i.mul(n.add(1)))) : row;
      // Lanes past the last column repeat the first.
      const placeOf = (i: Expr, column: Expr): Expr => i.mul(count).add(column.lt(count).select(column, columns[0]));
      forRows((i) => y.store(i, divided('upper', i, pack<Value>(columns.map((column) => x.at(placeOf(i, column)))))));
      team.sync();
      (triangle === 'lower' ? solveForwards : solveBackwards)(system, [constant('i32', 0), n]);
      forRows((i) =>
        unpack(divided('lower', i, y.at(i))).forEach((value, lane) => x.store(placeOf(i, columns[lane]), value)),
      );
    },
  ),
);

/** x = T⁻¹·x, where `lines` are the columns of a lower T, or the rows of an upper one. Each is divided by its diagonal. */
export function solveDenseTriangle(job: Job, n: number, lines: Values, triangle: Triangle, x: Values): void {
  const [{ type }, count] = [x, x.length / n];
  const lanes = lanesFor(job, type, count);
  const [groups, unit] = [Math.ceil(count / lanes), job.alloc(type, n * n)];
  job.run(unitKernel(type), n * n, { lines, n, unit });
  const args = { lines, unit, n, count, unknowns: job.alloc(type, groups * n * lanes), x };
  job.run(denseKernel(type, triangle, lanes, job.capabilities), groups, args, (n * n * count) / 2);
}
