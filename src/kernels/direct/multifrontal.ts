/** Factors the fronts, children first: each is assembled, eliminated by the dense algebra, and leaves its rest. */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  splat,
  type Value,
  when,
} from '../../compiler/language.js';
import { realOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { FactorMethod } from '../dense/block-diagonal.js';
import {
  blockColumnsOf,
  blockEdge,
  type Elimination,
  findPivots,
  forHalves,
  solveRows,
  updateColumns,
} from '../dense/elimination.js';
import { teamKernel, workFor } from '../dense/team.js';
import { type FactorType, type IndexRange, type Trapezoid, TRAPEZOID_PADDING } from '../dense/trapezoid.js';
import { NONE } from '../ordering/records.js';
import { gather, invertedOrder, iota } from '../primitives/move.js';
import {
  during,
  FACTOR_STEPS,
  forFronts,
  type Fronts,
  indices,
  LAUNCH_PARAMS,
  overlap,
  type Share,
  teamsOf,
} from './fronts.js';
import type { Scales } from './scaling.js';
import { forShare, itemsARow, type TwoWayMatrix } from './system.js';

/** A[rowOrder, columnOrder], scaled, is L·D·U. */
export interface FrontFactors {
  readonly kind: 'fronts';
  readonly fronts: Fronts;
  readonly values: DeviceBuffer<FactorType>;
  readonly pivots: DeviceBuffer<FactorType>;
  readonly rowOrder: Indices;
  readonly columnOrder: Indices;
  /** `fronts.lists.targets`, after the exchanges of rows and those of columns. */
  readonly rowTargets: Indices;
  readonly columnTargets: Indices;
  readonly origins?: Indices;
  readonly exchanged?: Indices;
  readonly couplings?: DeviceBuffer<FactorType>;
}

const parameters = memo((type: FactorType) => ({
  ...LAUNCH_PARAMS,
  inParent: indices,
  values: output(type),
  rests: output(type),
  pivots: output(type),
  origins: output('i32'),
  exchanged: output('i32'),
  couplings: output(type),
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

/** Adds the children's rests to some columns of a front, which so far hold only entries of the matrix. */
function assemble({ team, type, method }: Elimination, args: Bound, { front, columns }: Share): void {
  const [values, rests] = [args.values, args.rests] as Memory<Value>[];
  forHalves(method, (half) => {
    const rest = front.rest(rests, half);
    team.forColumns(...overlap(columns, front.width, front.height), (j, crew) =>
      crew.forVectors(j, front.height, (i, lanes) => rest.store(i, j, splat<Value>(constant(type, 0), lanes))),
    );
  });
  team.sync();

  front.forChildren((child) => {
    const inParent = (i: Expr): Expr => child.rowInParent(args.inParent, i);
    const [begin, end] = child.columnsIn(args.inParent, front, columns);
    forHalves(method, (half) => {
      const source = child.rest(rests, half);
      const [pivotal, rest] = [front.factors(values, half), front.rest(rests, half)];
      team.forColumns(begin, end, (j, crew) => {
        const addTo = (target: Trapezoid): void => {
          const [{ memory }, from, to] = [target, source.column(j), target.column(inParent(j))];
          const add = (i: Expr, lanes: number): void => {
            const at = to.add(inParent(i));
            memory.store(at, memory.vectorAt(at, lanes).add(rests.vectorAt(from.add(i), lanes)));
          };
          crew.forVectors(j, child.height, (i, lanes) => {
            if (lanes === 1) return add(i, 1);
            const isRun = inParent(i.add(lanes - 1)).eq(inParent(i).add(lanes - 1));
            when(
              isRun,
              () => add(i, lanes),
              () => sequence(lanes).forEach((lane) => add(i.add(lane), 1)),
            );
          });
        };
        when(
          inParent(j).lt(front.width),
          () => addTo(pivotal),
          () => addTo(rest),
        );
      });
    });
    team.sync();
  });
}

/** A CPU has one kernel for all steps. A GPU has one for each, which then holds only its own registers. */
const factorKernel = memo(
  (type: FactorType, method: FactorMethod, device: Capabilities, threads: number, fixedSteps: number | undefined) =>
    teamKernel(`${method}Fronts`, device, teamsOf(threads), parameters(type), (args, team) => {
      const steps = fixedSteps ?? args.steps;
      const [values, rests, pivots, couplings] = [
        args.values,
        args.rests,
        args.pivots,
        args.couplings,
      ] as Memory<Value>[];
      forFronts(args, team.index, (share) => {
        const { front, rows, columns } = share;
        const { first, width, height } = front;
        const half = (which: Expr | number): Trapezoid => front.factors(values, which);
        const { origins, exchanged } = args;
        const matrix = { team, type, method, first, width, height, half, pivots, origins, exchanged, couplings };
        const update = (target: (which: Expr) => Trapezoid, depth: IndexRange, columnEnd: Expr): void => {
          const part = { rows, columns: overlap(columns, depth[1], columnEnd), depth };
          forHalves(method, (which) => updateColumns(matrix, which, { ...part, target: target(which) }));
          team.sync();
        };
        const eliminateBlock = (start: Expr): void => {
          const [begin, end] = [blockEdge(matrix, start), start.add(blockColumnsOf(matrix)).min(width)];
          during(steps, FACTOR_STEPS.pivot, () => findPivots(matrix, [begin, end]));
          const block: IndexRange = [begin, blockEdge(matrix, end)];
          during(steps, FACTOR_STEPS.solve, () => forHalves(method, (which) => solveRows(matrix, which, block, rows)));
          during(steps, FACTOR_STEPS.update, () => update(half, block, width));
        };

        during(steps, FACTOR_STEPS.assemble, () => assemble(matrix, args, share));
        forRange(args.from, args.to.min(width), eliminateBlock, blockColumnsOf(matrix));
        during(steps, FACTOR_STEPS.contribute, () =>
          update((which) => front.rest(rests, which), [constant('i32', 0), width], height),
        );
      });
    }),
);

const placeKernel = memo((type: FactorType, isHermitian: boolean, items: number) => {
  const reals = input(realOf(type) as 'f64');
  const params = { ptr: indices, idx: indices, entries: input(type), places: indices, rows: reals, columns: reals };
  return kernel('placeEntries', { ...params, values: output(type) }, (args, item) => {
    const { idx, entries, places } = args;
    forShare(args, item, items, (row, q) =>
      when(places.at(q).ne(NONE), () => {
        const scaled = entries
          .at(q)
          .mul(args.rows.at(row))
          .mul(args.columns.at(idx.at(q)));
        args.values.store(places.at(q), isHermitian ? scaled.conj() : scaled);
      }),
    );
  });
});

/** The factors' storage, with the scaled matrix in it. */
export function placedEntries(
  job: Job,
  method: FactorMethod,
  { places, stored }: Fronts,
  { rows: A, values: entries }: TwoWayMatrix,
  scales: Scales,
): DeviceBuffer<FactorType> {
  const { ptr, idx } = A;
  const values = job.zeros(entries.type, stored + TRAPEZOID_PADDING);
  const items = itemsARow(job, A);
  job.run(
    placeKernel(entries.type, method !== 'lu', items),
    A.rows * items,
    { ptr, idx, entries, places, ...scales, values },
    4 * A.nnz,
  );
  return values;
}

const followKernel = kernel(
  'followExchanges',
  { targets: indices, moves: indices, n: int, moved: output('i32') },
  ({ targets, moves, n, moved }, q) => {
    const target = targets.at(q);
    moved.store(q, target.lt(n).select(moves.at(target.min(n.sub(1))), target));
  },
);

/** Builds the exchanges into the order and the targets, so that a sweep need not know of them. */
function afterExchanges(job: Job, { n, rowOrder, lists: { targets } }: Fronts, origins: Indices): [Indices, Indices] {
  const [moves, moved] = [invertedOrder(job, origins), job.alloc('i32', targets.length)];
  job.run(followKernel, targets.length, { targets, moves, n, moved });
  return [gather(job, rowOrder, origins), moved];
}

/** On a CPU, has the kernel compiled while the matrix is ordered, if about so much work is to come. */
export function prepareFronts(job: Job, method: FactorMethod, type: FactorType, work: number): void {
  if (!job.onGpu) job.prepare([factorKernel(type, method, job.capabilities, 1, undefined)], work);
}

/** Factors `values` in place. A bad pivot is stored like any other, for the caller to find. */
export function* factorFronts(
  job: Job,
  method: FactorMethod,
  fronts: Fronts,
  values: DeviceBuffer<FactorType>,
): Steps<FrontFactors> {
  const { n, table, tasks, lists } = fronts;
  const { type } = values;
  const found = {
    values,
    pivots: job.alloc(type, n),
    origins: method === 'cholesky' ? undefined : iota(job, n),
    exchanged: method === 'lu' ? job.zeros('i32', n) : undefined,
    couplings: method === 'ldl' ? job.zeros(type, n + 1) : undefined,
  };
  const rests = job.alloc(type, fronts.scratch + TRAPEZOID_PADDING);
  for (const { threads, count, work, steps, firstTask, from, to } of fronts.launches.factor) {
    // An object that starts with a spread and then gains fields takes V8 longer to make than a launch takes.
    const args = { table, tasks, inParent: lists.inParent, rests, steps, firstTask, from, to, ...found };
    const made = factorKernel(type, method, job.capabilities, threads, job.onGpu ? steps : undefined);
    job.run(made, count, args, workFor(job, work, rests.length > values.length ? rests : values));
    yield* job.pause();
  }
  job.free(rests);

  const unmoved = [fronts.columnOrder, lists.targets];
  const [rowOrder, rowTargets] = found.origins ? afterExchanges(job, fronts, found.origins) : unmoved;
  const [columnOrder, columnTargets] = method === 'lu' ? unmoved : [rowOrder, rowTargets];
  return { kind: 'fronts', fronts, ...found, rowOrder, columnOrder, rowTargets, columnTargets };
}
