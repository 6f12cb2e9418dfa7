/** The factors as lists of entries, numbered by step and freed of the scales. Some hold zero, and mean nothing. */
import {
  cast,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  struct,
  type Value,
  view,
} from '../../compiler/language.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { BlockDiagonal, type FactorMethod } from '../dense/block-diagonal.js';
import { halvesOf } from '../dense/elimination.js';
import { type FactorType, packedSize } from '../dense/trapezoid.js';
import { gather, invertedOrder } from '../primitives/move.js';
import type { ColumnFactors } from './by-columns/factors.js';
import { panelAt, panelLayout } from './by-columns/panels.js';
import { Front, indices } from './fronts.js';
import type { FrontFactors } from './multifrontal.js';
import type { Decomposition } from './substitute.js';
import { forLine, type Reals, reals } from './system.js';

export interface FactorTriplets {
  /** The row and the column of each entry, side by side. */
  readonly places: Indices;
  readonly values: DeviceBuffer<FactorType>;
}

/** A D that is missing is the identity, and a U that is missing is Lᴴ. */
interface Listed {
  readonly L: FactorTriplets;
  readonly D?: FactorTriplets;
  readonly U?: FactorTriplets;
}

const triplets = memo((type: FactorType) =>
  view(
    struct({ places: output('i32'), values: output(type) }),
    ({ places, values }) =>
      (at: Expr, i: Expr, j: Expr, value: Value) => {
        places.store(at.shl(1), i);
        places.store(at.shl(1).add(1), j);
        values.store(at, cast(value, type));
      },
  ),
);

function blankTriplets(job: Job, type: FactorType, length: number): FactorTriplets {
  return { places: job.zeros('i32', 2 * length), values: job.zeros(type, length) };
}

const frontParams = memo((type: FactorType) => ({
  table: indices,
  owners: indices,
  steps: indices,
  values: input(type),
  pivots: input(type),
  couplings: input(type),
  out: triplets(type),
}));

/** Column `step` of L, or row `step` of D·U. Cholesky's L takes the root of D. */
const triangleKernel = memo((type: FactorType, method: FactorMethod, half: number) =>
  kernel('listTriangle', frontParams(type), (args, step) => {
    const front = new Front(args.table, args.owners.at(step));
    const [T, k] = [front.factors(args.values, half), step.sub(front.first)];
    const start = front.offsetOf(0).div(halvesOf(method)).add(packedSize(k, front.height)).sub(k);
    const one: Value = constant(type, 1);
    const stepOf = (i: Expr): Expr =>
      choose(i.ge(front.width), () => args.steps.at(front.listed.add(i).sub(front.width)), front.first.add(i));
    const factor =
      method === 'cholesky' ? args.pivots.at(step).parts[0].sqrt() : half === 0 ? one : args.pivots.at(step);
    forRange(k, front.height, (i) => {
      const [row, column] = half === 0 ? [stepOf(i), step] : [step, stepOf(i)];
      args.out(start.add(i), row, column, i.eq(k).select(one, T.at(i, k)).mul(factor));
    });
  }),
);

/** Column `step` of `ldl`'s D. */
const blockKernel = memo((type: FactorType) =>
  kernel('listPivots', frontParams(type), (args, step) => {
    const { own, pair } = new BlockDiagonal('ldl', args).column(step);
    args.out(step.shl(1), step, step, own);
    if (pair) args.out(step.shl(1).add(1), pair.partner, step, pair.entry);
  }),
);

function frontTriplets(job: Job, method: FactorMethod, factors: FrontFactors): Listed {
  const { fronts, values, pivots, couplings, origins } = factors;
  const { n, table, owners, stored, lists } = fronts;
  const moved = origins ? gather(job, invertedOrder(job, origins), lists.steps) : lists.steps;
  const listed = (made: ReturnType<typeof blockKernel>, length: number, steps: Indices): FactorTriplets => {
    const out = blankTriplets(job, values.type, length);
    job.run(made, n, { table, owners, steps, values, pivots, couplings, out }, length);
    return out;
  };
  const length = stored / halvesOf(method);
  return {
    L: listed(triangleKernel(values.type, method, 0), length, moved),
    D: method === 'ldl' ? listed(blockKernel(values.type), 2 * n, moved) : undefined,
    U: method === 'lu' ? listed(triangleKernel(values.type, method, 1), length, lists.steps) : undefined,
  };
}

const panelKernel = memo((type: FactorType) =>
  kernel(
    'listPanels',
    { panels: panelLayout, values: input(type), out: triplets(type) },
    ({ panels, values, out }, p) => {
      const panel = panelAt(panels, p);
      forRange(0, panel.width, (k) =>
        forRange(k, panel.height, (i) =>
          out(panel.at(i, k), panel.row(i), panel.first.add(k), i.eq(k).select<Value>(1, values.at(panel.at(i, k)))),
        ),
      );
    },
  ),
);

const upperKernel = memo((type: FactorType) =>
  kernel(
    'listColumns',
    {
      upper: struct({ ptr: indices, idx: indices, values: input(type) }),
      pivots: input(type),
      n: int,
      out: triplets(type),
    },
    ({ upper, pivots, n, out }, j) => {
      out(j, j, j, pivots.at(j));
      forLine(upper, j, (q) => out(n.add(q), upper.idx.at(q), j, upper.values.at(q)));
    },
  ),
);

function columnTriplets(job: Job, { panels, panelCount, values, pivots, upper }: ColumnFactors): Listed {
  const { type, length: n } = pivots;
  const [L, U] = [values.length, n + upper.idx.length].map((length) => blankTriplets(job, type, length));
  job.run(panelKernel(type), panelCount, { panels, values, out: L }, values.length);
  job.run(upperKernel(type), n, { upper, pivots, n, out: U }, U.values.length);
  return { L, U };
}

/** Entry (i, j) is divided by rows[i], and multiplied by columns[j] to this power. */
const unscaleKernel = memo((type: FactorType, power: number) =>
  kernel('unscale', { places: indices, rows: reals(type), columns: reals(type), values: output(type) }, (args, at) => {
    const [i, j] = [0, 1].map((axis) => args.places.at(at.shl(1).add(axis)));
    const value: Value = args.values.at(at);
    const [row, column] = [args.rows.at(i), args.columns.at(j)];
    args.values.store(
      at,
      power === 1 ? value.mul(column.div(row)) : power === 0 ? value.div(row) : value.div(row).div(column),
    );
  }),
);

/** A[rowOrder, columnOrder] = L·D·U. */
export function tripletsOf(job: Job, { method, triangles, scales }: Decomposition): Listed {
  const found = triangles.kind === 'fronts' ? frontTriplets(job, method, triangles) : columnTriplets(job, triangles);
  const [rows, columns] = [
    gather(job, scales.rows, triangles.rowOrder),
    gather(job, scales.columns, triangles.columnOrder),
  ];
  const unscale = (part: FactorTriplets | undefined, right: Reals, power: number): void => {
    if (part) job.run(unscaleKernel(part.values.type, power), part.values.length, { ...part, rows, columns: right });
  };
  unscale(found.L, rows, method === 'cholesky' ? 0 : 1);
  for (const part of [found.D, found.U]) unscale(part, columns, -1);
  return found;
}
