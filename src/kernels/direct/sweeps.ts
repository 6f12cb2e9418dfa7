/**
 * Solving with factored fronts: up the forest with L, through D, and down it with U. The unknowns are those of the n steps, and
 * then those of every rest. Each front writes only its own and its children's, so no sum's order depends on the schedule.
 */
import {
  type BoundOf,
  choose,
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
import { bytesOf } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { BlockDiagonal, combined, conjugated, type FactorMethod } from '../dense/block-diagonal.js';
import {
  solveBackwards,
  solveForwards,
  type Substitution,
  subtractColumns,
  subtractRows,
  Unknowns,
} from '../dense/substitution.js';
import { teamKernel, workFor } from '../dense/team.js';
import { type FactorType, type IndexRange, packedSize } from '../dense/trapezoid.js';
import { CACHE_LINE } from '../prefetch.js';
import {
  during,
  forFronts,
  type Front,
  indices,
  LAUNCH_PARAMS,
  overlap,
  SEGMENT_COLUMNS,
  type Share,
  SWEEP_STEPS,
  teamsOf,
} from './fronts.js';
import type { FrontFactors } from './multifrontal.js';

/** Right-hand sides in groups of `lanes`, each group with `rows` rows. The first n are in the order of elimination. */
export interface SweepScratch {
  readonly unknowns: DeviceBuffer<FactorType>;
  readonly groups: number;
  readonly lanes: number;
  readonly rows: number;
}

/** Of a launch with an item for each of the n steps of each group. Most have one group, and dividing is slow. */
export function groupAndStep(item: Expr, n: Expr): [group: Expr, k: Expr] {
  const group = choose(item.ge(n), () => item.div(n), 0);
  return [group, item.sub(group.mul(n))];
}

const parameters = memo((type: FactorType) => ({
  ...LAUNCH_PARAMS,
  count: int,
  n: int,
  rows: int,
  half: int,
  fetches: int,
  targets: indices,
  values: input(type),
  unknowns: output(type),
}));

/** One front, for one group of right-hand sides. */
interface Sweep extends Substitution, Share {
  readonly args: BoundOf<ReturnType<typeof parameters>>;
  readonly all: Unknowns;
}

function forChildRows({ team, args, front }: Sweep, body: (own: Expr, target: Expr) => void): void {
  front.forChildren(({ listed, restSize }: Front) => {
    team.all.forEach(listed, listed.add(restSize), (q) => body(args.n.add(q), args.targets.at(q)));
    team.sync();
  });
}

/** Visits the rows below a segment, with their unknowns: those of later segments, if there are any, and those of the rest. */
function forRowsBelow(
  { args, front, all }: Sweep,
  [, end]: IndexRange,
  body: (rows: IndexRange, unknowns: Unknowns) => void,
): void {
  const { first, width, height, listed } = front;
  forRange(end.lt(width).select(0, 1), 2, (part) => {
    const isRest = part.eq(1);
    const unknowns = all.from(isRest.select(args.n.add(listed).sub(width), first));
    body([isRest.select(width, end), isRest.select(height, width)], unknowns);
  });
}

function forwards(sweep: Sweep): void {
  const { team, args, front, rows, all, zero } = sweep;
  const { width, listed, restSize } = front;
  during(args.steps, SWEEP_STEPS.children, () => {
    team.all.forEach(listed, listed.add(restSize), (q) => all.store(args.n.add(q), zero));
    team.sync();
    forChildRows(sweep, (own, target) => all.store(target, all.at(target).add(all.at(own))));
  });
  const solveSegment = (begin: Expr): void => {
    const segment: IndexRange = [begin, begin.add(SEGMENT_COLUMNS).min(width)];
    during(args.steps, SWEEP_STEPS.triangle, () => solveForwards(sweep, segment));
    during(args.steps, SWEEP_STEPS.rectangle, () =>
      forRowsBelow(sweep, segment, (part, unknowns) =>
        subtractColumns(sweep, overlap(rows, ...part), segment, unknowns),
      ),
    );
  };
  forRange(args.from, args.to.min(width), solveSegment, SEGMENT_COLUMNS);
}

function backwards(sweep: Sweep): void {
  const {
    args,
    front: { width },
    columns,
    all,
  } = sweep;
  const segments = args.to.min(width).sub(args.from).ceilDiv(SEGMENT_COLUMNS);
  forRange(0, segments, (done) => {
    const begin = args.from.add(segments.sub(done).sub(1).mul(SEGMENT_COLUMNS));
    const segment: IndexRange = [begin, begin.add(SEGMENT_COLUMNS).min(width)];
    during(args.steps, SWEEP_STEPS.rectangle, () => {
      // A task's columns are counted from the segment's first.
      const own: IndexRange = [begin.add(columns[0]), begin.add(columns[1]).min(segment[1])];
      forRowsBelow(sweep, segment, (part, unknowns) => subtractRows(sweep, part, own, unknowns));
    });
    during(args.steps, SWEEP_STEPS.triangle, () => solveBackwards(sweep, segment));
  });
  during(args.steps, SWEEP_STEPS.children, () => {
    forChildRows(sweep, (own, target) => all.store(own, all.at(target)));
  });
}

/**
 * The hardware cannot foresee where a front starts, least of all going backwards. So unless all the factors are
 * `cached`, a CPU asks for the first `bytes` of the front that comes so many `turns` later.
 */
const FETCHED = { turns: 2, bytes: 2 ** 12, cached: 2 ** 20 };

function prefetchFactors({ values, half }: Sweep['args'], front: Front): void {
  const [start, each] = [front.offsetOf(half), bytesOf(values.type)];
  const length = packedSize(front.width, front.height).min(FETCHED.bytes / each);
  forRange(0, length, (at) => values.prefetch(start.add(at)), CACHE_LINE / each);
}

type Direction = 'forwards' | 'backwards';

const sweepKernel = memo(
  (
    direction: Direction,
    type: FactorType,
    method: FactorMethod,
    lanes: number,
    device: Capabilities,
    threads: number,
  ) =>
    teamKernel(`${direction}Sweep`, device, teamsOf(threads), parameters(type), (args, team) => {
      const { index } = team;
      const all = new Unknowns(args.unknowns as Memory<Value>, index.div(args.count).mul(args.rows), lanes);
      const zero = splat<Value>(constant(type, 0), lanes);
      const isAdjoint = direction === 'backwards' && method !== 'lu';
      const visit = (share: Share): void => {
        const { front } = share;
        if (!team.group) when(args.fetches.ne(0), () => prefetchFactors(args, share.ahead(FETCHED.turns)));
        const half = front.factors(args.values, args.half);
        const column: Substitution['column'] = (k) => {
          const start = half.column(k);
          return (i, rows = 1) => {
            const entries = half.memory.vectorAt(start.add(i), rows);
            return isAdjoint ? entries.conj() : entries;
          };
        };
        const sweep = { ...share, team, type, args, zero, column, all, y: all.from(front.first) };
        (direction === 'forwards' ? forwards : backwards)(sweep);
      };
      forFronts(args, index.rem(args.count), visit, direction === 'backwards');
    }),
);

/** The first step of a pair sees to both. */
const divideKernel = memo((type: FactorType, method: FactorMethod, lanes: number) =>
  kernel(
    'divideByPivots',
    { pivots: input(type), couplings: input(type), n: int, rows: int, unknowns: output(type) },
    (args, item) => {
      const [D, [group, k]] = [new BlockDiagonal(method, args), groupAndStep(item, args.n)];
      const y = new Unknowns(args.unknowns as Memory<Value>, group.mul(args.rows), lanes);
      const { own, pair } = D.column(k);
      const divide = (): void => y.store(k, y.at(k).div(own));
      if (!pair) return divide();
      when(pair.partner.eq(k), divide);
      when(pair.partner.gt(k), () => {
        const steps = [k, pair.partner];
        const solved = steps.map((step) => combined(conjugated(D.inverseColumn(step)), step, (m) => y.at(m)));
        steps.forEach((step, which) => y.store(step, solved[which]));
      });
    },
  ),
);

/** unknowns = (L·D·U)⁻¹·unknowns, or with `transposed`, which is only for `lu`, (L·D·U)⁻ᵀ·unknowns. */
export function sweepFronts(
  job: Job,
  method: FactorMethod,
  { fronts, values, pivots, couplings, rowTargets, columnTargets }: FrontFactors,
  { unknowns, groups, lanes, rows }: SweepScratch,
  transposed: boolean,
): void {
  const { n, table, tasks, launches } = fronts;
  const fetches = Number(values.bytes > FETCHED.cached);
  for (const direction of ['forwards', 'backwards'] as const) {
    if (direction === 'backwards') {
      job.run(
        divideKernel(values.type, method, lanes),
        groups * n,
        { pivots, couplings, n, rows, unknowns },
        4 * groups * n * lanes,
      );
    }
    const isLower = (direction === 'forwards') !== transposed;
    const [half, targets] = isLower ? [0, rowTargets] : [method === 'lu' ? 1 : 0, columnTargets];
    for (const { threads, count, work, steps, firstTask, from, to } of launches[direction]) {
      const args = {
        table,
        tasks,
        steps,
        firstTask,
        from,
        to,
        count,
        n,
        rows,
        half,
        fetches,
        targets,
        values,
        unknowns,
      };
      const made = sweepKernel(direction, values.type, method, lanes, job.capabilities, threads);
      job.run(made, count * groups, args, workFor(job, work * groups * lanes, unknowns));
    }
  }
}
