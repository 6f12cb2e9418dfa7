/** x = A⁻¹·b from factors: b is scaled and put in the order of elimination, swept, and put back. */
import {
  cast,
  type Expr,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  pack,
  unpack,
  type Value,
  when,
} from '../../compiler/language.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { FactorMethod } from '../dense/block-diagonal.js';
import { Unknowns } from '../dense/substitution.js';
import type { FactorType } from '../dense/trapezoid.js';
import type { ColumnFactors } from './by-columns/factors.js';
import { sweepColumns } from './by-columns/sweeps.js';
import { indices } from './fronts.js';
import type { FrontFactors } from './multifrontal.js';
import type { Scales } from './scaling.js';
import { groupAndStep, sweepFronts } from './sweeps.js';
import { conjugatedIf, PLAIN, reals, type Variant } from './system.js';

/** A factored matrix: the triangles of its scaled form. */
export interface Decomposition {
  readonly method: FactorMethod;
  readonly triangles: FrontFactors | ColumnFactors;
  readonly scales: Scales;
}

/** Item (group, k) moves step k of one group, between `unknowns` and a matrix of `count` columns stored by rows. */
const moveParams = memo((type: FactorType) => ({
  order: indices,
  scales: reals(type),
  n: int,
  rows: int,
  count: int,
  firstColumn: int,
  conjugated: int,
}));

const loadKernel = memo((type: FactorType, given: DType, lanes: number) =>
  kernel('loadUnknowns', { ...moveParams(type), b: input(given), unknowns: output(type) }, (args, item) => {
    const [group, k] = groupAndStep(item, args.n);
    const [row, first] = [args.order.at(k), args.firstColumn.add(group.mul(lanes))];
    // Lanes past the last column repeat it.
    const at = (lane: number): Expr => row.mul(args.count).add(first.add(lane).min(args.count.sub(1)));
    const values = pack<Value>(sequence(lanes).map((lane) => cast(args.b.at(at(lane)), type)));
    const y = new Unknowns(args.unknowns as Memory<Value>, group.mul(args.rows), lanes);
    y.store(k, conjugatedIf(args.conjugated, values.mul(args.scales.at(row))));
  }),
);

const storeKernel = memo((type: FactorType, wanted: DType, lanes: number, adds: boolean) =>
  kernel('storeUnknowns', { ...moveParams(type), x: output(wanted), unknowns: input(type) }, (args, item) => {
    const [group, k] = groupAndStep(item, args.n);
    const [row, first] = [args.order.at(k), args.firstColumn.add(group.mul(lanes))];
    const y = new Unknowns(args.unknowns as Memory<Value>, group.mul(args.rows), lanes);
    unpack(conjugatedIf(args.conjugated, y.at(k).mul(args.scales.at(row)))).forEach((value, lane) =>
      when(first.add(lane).lt(args.count), () => {
        const at = row.mul(args.count).add(first).add(lane);
        args.x.store(at, cast(adds ? value.add(args.x.at(at)) : value, wanted));
      }),
    );
  }),
);

/** How many right-hand sides share each load of the factors. A CPU's registers hold four rows of eight real ones. */
export function lanesFor(job: Job, type: FactorType, count: number): number {
  if (count === 1) return 1;
  return count <= 4 || job.onGpu || isComplex(type) ? 4 : 8;
}

/** The most unknowns that are swept at once, if there is more than one group. */
const MOST_UNKNOWNS = 2 ** 25;

/** x = A⁻¹·b, or with `adds` x += A⁻¹·b. Both are stored by rows, and may be one buffer. */
export function substitute(
  job: Job,
  { method, triangles, scales }: Decomposition,
  { b, x, adds = false }: { b: DeviceBuffer<DType>; x: DeviceBuffer<DType>; adds?: boolean },
  { transposed, conjugated }: Variant = PLAIN,
): void {
  const { type, length: n } = triangles.pivots;
  const count = b.length / n;
  const lanes = lanesFor(job, type, count);
  const rows = n + (triangles.kind === 'fronts' ? triangles.rowTargets.length : 0);
  const most = Math.max(Math.floor(MOST_UNKNOWNS / (rows * lanes)), 1);
  const unknowns = job.alloc(type, Math.min(Math.ceil(count / lanes), most) * rows * lanes);
  const sides = [
    { order: triangles.rowOrder, scales: scales.rows },
    { order: triangles.columnOrder, scales: scales.columns },
  ];
  const [from, to] = transposed ? sides.reverse() : sides;
  for (let firstColumn = 0; firstColumn < count; firstColumn += most * lanes) {
    const groups = Math.min(Math.ceil((count - firstColumn) / lanes), most);
    const args = { n, rows, count, firstColumn, conjugated: Number(conjugated && isComplex(type)), unknowns };
    job.run(loadKernel(type, b.type, lanes), groups * n, { b, ...args, ...from }, 4 * groups * n * lanes);
    const workspace = { unknowns, groups, lanes, rows };
    if (triangles.kind === 'fronts') sweepFronts(job, method, triangles, workspace, transposed);
    else sweepColumns(job, triangles, workspace, transposed);
    job.run(storeKernel(type, x.type, lanes, adds), groups * n, { x, ...args, ...to }, 4 * groups * n * lanes);
  }
  job.free(unknowns);
}
