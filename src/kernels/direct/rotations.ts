/**
 * The factors of AᴴA from A itself, whose condition is then not squared: the R of a QR factorisation, by Givens rotations
 * (George and Heath, 1980). A front is a triangle, into which its rows of A and its children's rests are rotated one by one.
 */
import {
  type BoundOf,
  breakIf,
  cast,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  scalar,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { MAX_AXIS } from '../../core/limits.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Team, teamKernel } from '../dense/team.js';
import { type FactorType, TRAPEZOID_PADDING } from '../dense/trapezoid.js';
import type { CsrIndex } from '../levels/csr.js';
import { lists } from '../ordering/records.js';
import { invertedOrder } from '../primitives/move.js';
import { pointersOf } from '../primitives/search.js';
import { sort } from '../primitives/sort.js';
import { FACTOR_STEPS, forFronts, Front, type Fronts, indices, LAUNCH_PARAMS, teamsOf } from './fronts.js';
import type { FrontFactors } from './multifrontal.js';
import { mostExponent } from './scaling.js';
import { forLine, realTypeOf } from './system.js';

/** Gives each entry its row's first step, and a code: twice its row in that step's front, plus 1 if it ends the row. */
const leadKernel = kernel(
  'leadRows',
  {
    A: lists,
    stepOf: indices,
    owners: indices,
    table: indices,
    steps: indices,
    leads: output('i32'),
    codes: output('i32'),
  },
  ({ A, stepOf, owners, table, steps, leads, codes }, row) => {
    const lead = variable(MAX_AXIS);
    forLine(A, row, (q) => lead.set(lead.min(stepOf.at(A.idx.at(q)))));
    forLine(A, row, (q) => {
      const place = new Front(table, owners.at(lead)).rowOf(steps, stepOf.at(A.idx.at(q)));
      leads.store(q, lead);
      codes.store(
        q,
        place.shl(1).add(
          q
            .add(1)
            .eq(A.ptr.at(row.add(1)))
            .to('i32'),
        ),
      );
    });
  },
);

/** `values` holds the factors, then the rests from `stored` on, and from `rowsFrom` on a row for each front. */
const parameters = memo((type: FactorType) => ({
  ...LAUNCH_PARAMS,
  inParent: indices,
  starts: indices,
  codes: indices,
  entries: input(type),
  stored: int,
  rowsFrom: int,
  negligible: scalar(realTypeOf(type)),
  values: output(type),
}));

function triangulate(team: Team, args: BoundOf<ReturnType<typeof parameters>>, front: Front): void {
  const { first, width, height } = front;
  const values = args.values as Memory<Value>;
  const columnOf = (j: Expr, owner = front): Expr => owner.columnOfWhole(values, args.stored, j);
  const row = args.rowsFrom.add(first).add(front.listed);
  const isAtMost = (at: Expr, limit: Expr | number): Expr => team.agreed(values.at(at).abs2().le(limit));

  /** Rotates the waiting row, which starts at `start` or later, into the triangle. That leaves it zero. */
  const absorb = (start: Expr): void => {
    team.sync();
    forRange(start, height, (k) => {
      const [column, isFirst] = [columnOf(k), variable(k.lt(0))];
      when(isAtMost(row.add(k), 0).not(), () => {
        const [diagonal, lead] = [values.at(column.add(k)).parts[0], values.at(row.add(k))];
        const length = diagonal.abs2().add(lead.abs2()).sqrt();
        const [c, s] = [diagonal.div(length), lead.div(length)];
        isFirst.set(team.agreed(diagonal.eq(0)));
        team.sync();
        team.all.forVectors(k, height, (i, lanes) => {
          const [kept, waiting] = [values.vectorAt(column.add(i), lanes), values.vectorAt(row.add(i), lanes)];
          values.store(column.add(i), kept.mul(c).add(waiting.mul(s.conj())));
          values.store(row.add(i), waiting.mul(c).sub(kept.mul(s)));
        });
      });
      team.sync();
      team.all.once(() => values.store(row.add(k), 0));
      // An empty column takes the whole row.
      breakIf(isFirst);
    });
    team.sync();
  };

  team.forColumns(width, height, (j, crew) => crew.forEach(j, height, (i) => values.store(columnOf(j).add(i), 0)));
  team.sync();
  front.forChildren((child) =>
    forRange(child.width, child.height, (j) =>
      when(isAtMost(columnOf(j, child).add(j), 0).not(), () => {
        const inParent = (i: Expr): Expr => child.rowInParent(args.inParent, i);
        team.all.forEach(j, child.height, (i) =>
          values.store(row.add(inParent(i)), values.at(columnOf(j, child).add(i))),
        );
        absorb(inParent(j));
      }),
    ),
  );
  forRange(0, width, (k) => {
    forLine({ ptr: args.starts }, first.add(k), (q) => {
      team.all.once(() => values.store(row.add(args.codes.at(q).shr(1)), args.entries.at(q).conj()));
      when(args.codes.at(q).and(1).ne(0), () => absorb(k));
    });
    // Column k is now final. If it depends on the earlier ones, it is emptied into the later (Heath, 1982).
    when(isAtMost(columnOf(k).add(k), args.negligible), () => {
      team.sync();
      team.all.forEach(k, height, (i) => {
        values.store(row.add(i), i.eq(k).select(0, values.at(columnOf(k).add(i))));
        values.store(columnOf(k).add(i), 0);
      });
      absorb(k.add(1));
    });
  });
}

const rotationKernel = memo((type: FactorType, device: Capabilities, threads: number) =>
  teamKernel('rotateFronts', device, teamsOf(threads), parameters(type), (args, team) =>
    forFronts(args, team.index, ({ front }) => triangulate(team, args, front)),
  ),
);

/** Turns a column of Rᴴ into one of L, and its pivot. An empty one gets a pivot so large that its unknown is 0. */
const unitKernel = memo((type: FactorType) =>
  kernel(
    'divideColumns',
    { table: indices, owners: indices, values: output(type), pivots: output(type), isEmpty: output('i32') },
    (args, step) => {
      const front = new Front(args.table, args.owners.at(step));
      const [T, k] = [front.factors(args.values, 0), step.sub(front.first)];
      const [diagonal] = T.at(k, k).parts;
      const isEmpty = diagonal.eq(0);
      args.isEmpty.store(step, isEmpty.to('i32'));
      args.pivots.store(step, cast(isEmpty.select(2 ** (mostExponent(type) - 1), diagonal.abs2()), type));
      forRange(k.add(1), isEmpty.select(0, front.height), (i) => T.store(i, k, T.at(i, k).div(diagonal)));
    },
  ),
);

/**
 * L·D·Lᴴ = AᴴA, on the `fronts` of that matrix. A column that comes within `tolerance` of those before it is left out,
 * and its step is 1 in `isDependent`.
 */
export function* rotateFronts(
  job: Job,
  fronts: Fronts,
  A: CsrIndex & { readonly values: DeviceBuffer<FactorType> },
  tolerance: number,
): Steps<{ triangles: FrontFactors; isDependent: DeviceBuffer<'i32'> }> {
  const {
    n,
    table,
    tasks,
    owners,
    stored,
    columnOrder,
    lists: { steps, inParent, targets },
  } = fronts;
  const { type } = A.values;
  const [leads, unsorted] = [job.alloc('i32', A.nnz), job.alloc('i32', A.nnz)];
  const stepOf = invertedOrder(job, columnOrder);
  job.run(leadKernel, A.rows, { A, stepOf, owners, table, steps, leads, codes: unsorted }, 8 * A.nnz);
  const {
    keys,
    payload: [codes, entries],
  } = sort(job, [{ words: leads, size: n }], [unsorted, A.values]);
  const rowsFrom = stored + fronts.scratch;
  const values = job.zeros(type, rowsFrom + n + steps.length + TRAPEZOID_PADDING);
  const fixed = {
    table,
    tasks,
    inParent,
    starts: pointersOf(job, keys[0], n),
    codes,
    entries,
    stored,
    rowsFrom,
    values,
  };

  // One team does all of a front, so these are the launches that have a task for each.
  const launches = fronts.launches.factor.filter(({ steps, from }) => steps & FACTOR_STEPS.pivot && from === 0);
  const work = fronts.launches.factor.reduce((sum, launch) => sum + launch.work, A.nnz);
  for (const launch of launches) {
    job.run(
      rotationKernel(type, job.capabilities, launch.threads),
      launch.count,
      { ...launch, ...fixed, negligible: tolerance ** 2 },
      work,
    );
    yield* job.pause();
  }
  const [pivots, isDependent] = [job.alloc(type, n), job.alloc('i32', n)];
  job.run(unitKernel(type), n, { table, owners, values, pivots, isEmpty: isDependent }, stored);
  const orders = { rowOrder: columnOrder, columnOrder, rowTargets: targets, columnTargets: targets };
  return { triangles: { kind: 'fronts', fronts, values, pivots, ...orders }, isDependent };
}
