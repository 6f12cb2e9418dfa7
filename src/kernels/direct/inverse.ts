/**
 * The entries of Z = (L·D·Lᴴ)⁻¹ that lie in the fronts, from the roots down (Takahashi, Fagan and Chen, 1973):
 * Z[i, k] = D⁻¹[i, k] − Σ Z[i, m]·L[m, k] over m > k. It takes the factorisation's own launches, last first.
 */
import {
  type BoundOf,
  cast,
  choose,
  type Expr,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  pack,
  type Source,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Team, teamKernel } from '../dense/team.js';
import { BlockDiagonal } from '../dense/block-diagonal.js';
import { subtractProduct } from '../dense/rank-update.js';
import { BLOCK_COLUMNS, type FactorType, type IndexRange, TRAPEZOID_PADDING } from '../dense/trapezoid.js';
import { forBackwards } from '../ordering/records.js';
import { invertedOrder } from '../primitives/move.js';
import {
  during,
  FACTOR_STEPS,
  forFronts,
  Front,
  indices,
  LAUNCH_PARAMS,
  overlap,
  type Share,
  teamsOf,
} from './fronts.js';
import type { FrontFactors } from './multifrontal.js';
import { type Reals, reals } from './system.js';

/** Z is laid out as the factors are, and its rests follow from `stored` on. `moves` is where each step was exchanged to. */
const INVERSE_PARAMS = { stored: int, moves: indices };

/** A front's part of Z. */
class Inverse {
  constructor(
    private readonly args: BoundOf<typeof INVERSE_PARAMS>,
    private readonly memory: Source<Value>,
    private readonly front: Front,
  ) {}

  /** For i ≥ j. */
  placeOf(i: Expr, j: Expr): Expr {
    return this.front.columnOfWhole(this.memory, this.args.stored, j).add(i);
  }

  /** Rows past the last repeat it. */
  at(i: Expr, j: Expr, lanes = 1): Value {
    const one = (row: Expr): Value => {
      const value = this.memory.at(this.placeOf(row.max(j), row.min(j)));
      return row.lt(j).select(value.conj(), value);
    };
    if (lanes === 1) return one(i);
    const result = variable(this.memory.vectorAt(this.placeOf(i.max(j), j), lanes));
    when(i.lt(j), () =>
      result.set(pack(sequence(lanes).map((lane) => one(i.add(lane).min(this.front.height.sub(1)))))),
    );
    return result;
  }

  /** An entry as it was before the exchanges of `ldl`. */
  unpivoted(i: Expr, j: Expr): Value {
    const { first, width } = this.front;
    const [row, column] = [i, j].map((k) => choose(k.lt(width), () => this.args.moves.at(first.add(k)).sub(first), k));
    return this.at(row, column);
  }
}

const parameters = memo((type: FactorType) => ({
  ...LAUNCH_PARAMS,
  ...INVERSE_PARAMS,
  inParent: indices,
  values: input(type),
  inverse: output(type),
}));

function invertFront(
  type: FactorType,
  isPivoted: boolean,
  team: Team,
  args: BoundOf<ReturnType<typeof parameters>>,
  steps: Expr | number,
  share: Share,
): void {
  const { front, rows, columns } = share;
  const memory = args.inverse as Memory<Value>;
  const [L, target, Z] = [front.factors(args.values, 0), front.factors(memory, 0), new Inverse(args, memory, front)];
  const size = BLOCK_COLUMNS[team.group ? 'gpu' : 'cpu'];

  const invertBlock = (begin: Expr): void => {
    const end = begin.add(size).min(front.width);
    const takeLater = (part: IndexRange): void => {
      const right = (k: Expr, m: Expr, lanes: number): Value =>
        pack(sequence(lanes).map((lane) => L.at(m, k.add(lane).min(end.sub(1)))));
      subtractProduct(team, {
        type,
        target,
        rows: part,
        columns: [begin, end],
        depth: [end, front.height],
        left: Z,
        right,
      });
      team.sync();
    };
    const takeOwn = (i: Expr, k: Expr, lanes: number, entry: (m: Expr) => Value): void => {
      const rest = variable(target.at(i, k, lanes));
      team.loop(k.add(1), end, (m) => rest.set(rest.sub(entry(m).mul(L.at(m, k)))));
      target.store(i, k, rest);
    };
    const forColumns = (body: (k: Expr) => void): void => forBackwards(end.sub(begin), (k) => body(begin.add(k)));
    during(steps, FACTOR_STEPS.solve, () => {
      const below = overlap(rows, end, front.height);
      takeLater(below);
      team.all.forVectors(
        ...below,
        (i, lanes) => forColumns((k) => takeOwn(i, k, lanes, (m) => target.at(i, m, lanes))),
        [8, 1],
      );
      team.sync();
    });
    during(steps, FACTOR_STEPS.pivot, () => {
      takeLater([begin, end]);
      forColumns((k) => {
        team.all.forEach(k.add(1), end, (i) => takeOwn(i, k, 1, (m) => Z.at(i, m)));
        team.sync();
        team.all.once(() => takeOwn(k, k, 1, (m) => Z.at(k, m)));
        team.sync();
      });
    });
  };
  forBackwards(args.to.min(front.width).sub(args.from).ceilDiv(size), (block) =>
    invertBlock(args.from.add(block.mul(size))),
  );

  during(steps, FACTOR_STEPS.assemble, () => {
    front.forChildren((child) => {
      const inParent = (i: Expr): Expr => child.rowInParent(args.inParent, i);
      const below = new Inverse(args, memory, child);
      const entry = (i: Expr, j: Expr): Value => (isPivoted ? Z.unpivoted(i, j) : Z.at(i, j));
      team.forColumns(...child.columnsIn(args.inParent, front, columns), (j, crew) =>
        crew.forEach(j, child.height, (i) => memory.store(below.placeOf(i, j), entry(inParent(i), inParent(j)))),
      );
    });
    team.sync();
  });
}

const inverseKernel = memo(
  (type: FactorType, isPivoted: boolean, device: Capabilities, threads: number, fixedSteps: number | undefined) =>
    teamKernel('invertFronts', device, teamsOf(threads), parameters(type), (args, team) =>
      forFronts(
        args,
        team.index,
        (share) => invertFront(type, isPivoted, team, args, fixedSteps ?? args.steps, share),
        true,
      ),
    ),
);

/** Z starts as D⁻¹. */
const startKernel = memo((type: FactorType, isPivoted: boolean) =>
  kernel(
    'invertPivots',
    { table: indices, owners: indices, pivots: input(type), couplings: input(type), inverse: output(type) },
    (args, step) => {
      const front = new Front(args.table, args.owners.at(step));
      const [Z, k] = [front.factors(args.inverse, 0), step.sub(front.first)];
      const { own, pair } = new BlockDiagonal(isPivoted ? 'ldl' : 'cholesky', args, front.first).inverseColumn(k);
      Z.store(k, k, cast(own, type));
      if (pair) when(pair.partner.gt(k), () => Z.store(pair.partner, k, pair.entry));
    },
  ),
);

const diagonalKernel = memo((type: FactorType, wanted: DType, isPivoted: boolean) =>
  kernel(
    'inverseDiagonal',
    {
      ...INVERSE_PARAMS,
      table: indices,
      owners: indices,
      order: indices,
      scales: reals(type),
      inverse: input(type),
      out: output(wanted),
    },
    (args, step) => {
      const front = new Front(args.table, args.owners.at(step));
      const [Z, k, row] = [new Inverse(args, args.inverse, front), step.sub(front.first), args.order.at(step)];
      const [entry] = (isPivoted ? Z.unpivoted(k, k) : Z.at(k, k)).parts;
      args.out.store(row, cast(entry.mul(args.scales.at(row)).mul(args.scales.at(row)), wanted));
    },
  ),
);

/** The diagonal of A⁻¹, from the factors of a Hermitian A that was scaled by `scales` on both sides. */
export function* inverseDiagonalOf(
  job: Job,
  factors: FrontFactors,
  scales: Reals,
  dtype: DType,
): Steps<DeviceBuffer<DType>> {
  const { fronts, values, pivots, origins, couplings } = factors;
  const { n, table, tasks, stored, owners, lists } = fronts;
  const [{ type }, isPivoted] = [values, origins !== undefined];
  const inverse = job.zeros(type, stored + fronts.scratch + TRAPEZOID_PADDING);
  const known = { table, stored, inverse, moves: origins && invertedOrder(job, origins) };
  job.run(startKernel(type, isPivoted), n, { table, owners, pivots, couplings, inverse }, 8 * n);
  const needed = FACTOR_STEPS.assemble | FACTOR_STEPS.pivot | FACTOR_STEPS.solve;
  const launches = fronts.launches.factor.filter(({ steps }) => steps & needed).reverse();
  // The launches that are left do the work of them all.
  const total = fronts.launches.factor.reduce((sum, { work }) => sum + work, 0);
  for (const { threads, count, steps, firstTask, from, to } of launches) {
    const args = { ...known, tasks, inParent: lists.inParent, values, steps, firstTask, from, to };
    job.run(
      inverseKernel(type, isPivoted, job.capabilities, threads, job.onGpu ? steps : undefined),
      count,
      args,
      total,
    );
    yield* job.pause();
  }
  const out = job.alloc(dtype, n);
  job.run(
    diagonalKernel(type, dtype, isPivoted),
    n,
    { ...known, owners, order: fronts.columnOrder, scales, out },
    8 * n,
  );
  return out;
}
