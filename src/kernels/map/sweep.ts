/**
 * One pass over a domain, which stores some formulas and totals others. The positions are cut into rows, which have
 * totals of their own, and the rows into tiles. Tiles depend on sizes alone, so every sum has a fixed order; the
 * tiles' totals are swept again until each row has one.
 */
import {
  type ArgumentsOf,
  type BoundOf,
  cast,
  type Expr,
  forRange,
  groupKernel,
  int,
  type Kernel,
  kernel,
  lane,
  type Memory,
  output,
  type Param,
  reduceTree,
  splat,
  type Value,
  type Variable,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { drifts } from '../../compiler/math/sum.js';
import { bytesOf, type DType, type ElementType, isComplex } from '../../core/dtype.js';
import { sequence, sizeOf, stridesOf } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupScan } from '../primitives/collective.js';
import { Accumulator, ofPartials, type Totals, totalsAsOperands, typeOfTotals } from '../reduce/totals.js';
import { castTo, emit, type Formula, partsIn, type TypedScalar } from './formula.js';
import { walkWithin } from './bindings.js';
import { type Domain, kernelFor, scalarsParam, type WalkOperand, type Walk, type WalkParam } from './walk.js';
import type { Cursor, Walker } from './walker.js';

/** A formula, and where its values go. An operand may share the buffer only if it has the same strides. */
export interface Store extends WalkOperand {
  readonly formula: Formula;
  readonly buffer: DeviceBuffer<DType>;
}

/** A function of a row's totals, which are its operands. */
export interface Outcome {
  readonly formula: Formula;
  readonly scalars: readonly TypedScalar[];
}

/** Totals, and where they go: from `offset` on in `out`, which may also be read by the sweep. */
export interface RowTotals extends Totals {
  readonly rows: number;
  readonly out: DeviceBuffer<DType>;
  readonly offset?: number;
  /** If given, `out` gets this one value for each row, in place of its totals. */
  readonly outcome?: Outcome;
  /** Takes the `count` totals of each tile, in place of their being added up into `out`. */
  readonly finish?: (job: Job, partials: DeviceBuffer<DType>, tiles: number, count: number) => void;
}

/** Positions a CPU item: enough to hide the cost of handing it out. */
const CPU_TILE = 4096;
const CPU_LANES = 8;

/** From this much work on, a dear function's kernel is worth making twice as long. */
const LEAST_INTERLEAVED = 2 ** 19;

/** A result of this many bytes will not stay in a CPU's caches. Storing past them spares reading each line first. */
const LEAST_STREAMED = 2 ** 26;

const GROUP = 256;
/** Bytes a GPU thread loads at once. */
const GPU_VECTOR = 16;
/** Workgroups that fill a GPU. With more to total, each thread takes several vectors, and one group ends the job. */
const FULL_GRID = 2048;
/** Vectors a thread that cost less than a second launch. */
const STEPS_A_LAUNCH = 8;
/** The most vectors that a thread adds one by one in f32, which keeps six digits. */
const MOST_SINGLE_STEPS = 32;

type SweepParams = {
  walker: WalkParam;
  out: Param<Memory<Value>, DeviceBuffer | undefined>;
  scalars: ReturnType<typeof scalarsParam>;
} & Record<'offset' | 'length' | 'tile' | 'tiles', typeof int>;

interface Variant {
  readonly params: SweepParams;
  readonly lanes: number;
  readonly stores: number;
  readonly sum: Accumulator;
  readonly outcome: Formula | undefined;
}

/** The positions of a tile. Its number is its row's times `tiles`, plus its place in the row. */
function rangeOf({ length, tile, tiles }: BoundOf<SweepParams>, number: Expr): [begin: Expr, end: Expr] {
  const row = number.div(tiles);
  const within = number.sub(row.mul(tiles)).mul(tile);
  const begin = row.mul(length).add(within);
  return [begin, begin.add(length.sub(within).min(tile))];
}

/** The code for a tile: `visit` does some positions, and `total` gives the totals of all that it has done. */
function visitor(
  { lanes, stores, sum }: Variant,
  walker: Walker,
): { visit: (cursor: Cursor, width: number) => void; total: () => Value[]; wide: Variable<Value>[] } {
  const [wide, narrow] = [lanes, 1].map((width) => sum.start(sum.identity.map((none) => splat(none, width))));
  return {
    wide,
    visit(cursor, width) {
      const values = walker.evaluate(cursor, width);
      walker.store(cursor, values.slice(0, stores));
      sum.add(width === lanes ? wide : narrow, values.slice(stores));
    },
    total() {
      const byLane = sequence(lanes).map((k) => wide.map((vector): Value => lane(vector, k)));
      return sum.combine(reduceTree(byLane, sum.combine), narrow);
    },
  };
}

function storeTotals({ sum, outcome }: Variant, args: BoundOf<SweepParams>, number: Expr, totals: Value[]): void {
  const { out, offset, scalars } = args;
  if (!outcome) return sum.store(out, number, totals, offset);
  const [value] = emit([outcome], ({ kind, slot }) =>
    kind === 'operand' ? cast(totals[slot], sum.type) : kind === 'scalar' ? scalars[slot] : undefined,
  );
  out.store(number.add(offset), value);
}

function cpuSweep(variant: Variant): Kernel<ArgumentsOf<SweepParams>> {
  const { params, lanes, sum } = variant;
  return kernel(sum.count > 0 ? 'total' : 'map', params, (args, number) => {
    const { walker } = args;
    const [begin, end] = rangeOf(args, number);
    const { visit, total, wide } = visitor(variant, walker);
    const position = variable(begin);
    whileLoop(
      () => position.lt(end),
      () => {
        const cursor = walker.seek(position.get());
        const run = cursor.room.min(end.sub(position));
        const whole = run.and(-lanes);
        sum.forTerms(wide, 0, whole, (step) => visit(walker.advance(cursor, step), lanes), lanes);
        if (lanes > 1) forRange(whole, run, (step) => visit(walker.advance(cursor, step), 1));
        position.set(position.add(run));
      },
    );
    if (sum.count > 0) storeTotals(variant, args, number, total());
  });
}

function gpuSweep(variant: Variant, { subgroups }: Capabilities): Kernel<ArgumentsOf<SweepParams>> {
  const { params, lanes, sum } = variant;
  return groupKernel(sum.count > 0 ? 'total' : 'map', GROUP, params, (args, group) => {
    const { walker, length } = args;
    const { visit, total } = visitor(variant, walker);
    const visitFrom = (position: Expr, end: Expr): void =>
      when(
        position.add(lanes).le(end),
        () => visit(walker.seek(position), lanes),
        () => void (lanes > 1 && forRange(position, end, (one) => visit(walker.seek(one), 1))),
      );
    if (sum.count === 0) return visitFrom(group.index.mul(GROUP).add(group.thread).mul(lanes), length);
    const [begin, end] = rangeOf(args, group.index);
    const [next, stride] = [variable(begin.add(group.thread.mul(lanes))), GROUP * lanes];
    // One operand's loads do not fill the bus unless several are in flight.
    if (variant.stores === 0 && lanes > 1) {
      whileLoop(
        () => next.add(stride + lanes).le(end),
        () => {
          for (const ahead of [0, stride]) visit(walker.seek(next.add(ahead)), lanes);
          next.set(next.add(2 * stride));
        },
      );
    }
    forRange(next, end, (position) => visitFrom(position, end), stride);
    const all = groupScan(group, { subgroups }, total(), sum.identity, sum.combine).total;
    when(group.thread.eq(0), () => storeTotals(variant, args, group.index, all));
  });
}

/** The most positions that a kernel should take at once. */
export function widestLanes(job: Job, walk: Walk, formulas: readonly Formula[]): number {
  if (formulas.some((formula) => formula.branches)) return 1;
  return job.onGpu ? GPU_VECTOR / walk.widest : CPU_LANES;
}

/**
 * An elementary function is one long chain of steps, each waiting for the last, so a CPU has room for a second vector's
 * between them. WebAssembly has too few registers.
 */
function suitsInterleaving(job: Job, { args: { shape } }: Walk, formulas: readonly Formula[], cost: number): boolean {
  if (job.onGpu || cost === 1 || shape.length > 1 || shape[0] * cost < LEAST_INTERLEAVED) return false;
  return !job.capabilities.copiesOperands && ![...partsIn(formulas)].some(({ dtype }) => isComplex(dtype));
}

/** Positions a workgroup, where there are totals. */
function gpuTile(lanes: number, rows: number, length: number, type: DType): number {
  const steps = Math.ceil(length / (GROUP * lanes));
  const each = steps <= STEPS_A_LAUNCH ? steps : Math.min(steps, Math.ceil((rows * steps) / FULL_GRID));
  return Math.max(drifts(type) ? Math.min(each, MOST_SINGLE_STEPS) : each, 1) * GROUP * lanes;
}

/** Whether a large result is written straight through, in aligned vectors, and is not read on the way. */
function suitsStreaming(walk: Walk, lanes: number): boolean {
  const { shape, buffers } = walk.args;
  const isLarge = shape.length === 1 && shape[0] * bytesOf(buffers[0].type) >= LEAST_STREAMED;
  return isLarge && !walk.updates && walk.alignsTo(lanes);
}

const NO_TOTALS: Totals = { monoid: 'sum', formulas: [] };

export function sweep(job: Job, domain: Domain, stores: readonly Store[], totals?: RowTotals): void {
  const size = sizeOf(domain.shape);
  const rows = totals?.rows ?? 1;
  if (rows === 0 || (size === 0 && !totals)) return;
  const length = size / rows;
  const { monoid, formulas: totalled } = totals ?? NO_TOTALS;
  const formulas = stores.map(({ formula, buffer }) => castTo(formula, buffer.type));
  for (const formula of totalled) formulas.push(formula);
  const walk = walkWithin(job, domain, formulas, stores, totals ? 1 : 0);
  const cost = formulas.reduce((most, formula) => Math.max(most, formula.cost), 1);
  const usual = size === 1 ? 1 : widestLanes(job, walk, formulas);
  const widest = usual > 1 && !totals && suitsInterleaving(job, walk, formulas, cost) ? 2 * usual : usual;
  const lanes = !job.onGpu || ((rows === 1 || length % widest === 0) && walk.alignsTo(widest)) ? widest : 1;
  const tile = !job.onGpu ? CPU_TILE : totals ? gpuTile(lanes, rows, length, typeOfTotals(totals)) : GROUP * lanes;
  const tiles = Math.max(1, Math.ceil(length / tile));
  const isRead = walk.args.buffers.some((buffer) => buffer.allocation === totals?.out.allocation);
  const partials =
    totals && (tiles > 1 || isRead) ? job.alloc(typeOfTotals(totals), rows * tiles * totalled.length) : undefined;
  const out = partials ?? totals?.out;
  const outcome = partials ? undefined : totals?.outcome;
  const scalars = outcome?.scalars ?? [];

  const streaming = !job.onGpu && !totals && cost === 1 && suitsStreaming(walk, lanes);

  const { schedule, subgroups } = job.capabilities;
  const type: ElementType = out?.type ?? 'i32';
  // A tile of one axis is one loop, which sums in blocks. With more axes it may be many short runs.
  const isInRuns = !job.onGpu && walk.args.shape.length > 1;
  const program = kernelFor(
    ['sweep', schedule, subgroups, lanes, streaming, monoid, type, outcome?.formula],
    walk,
    formulas,
    () => {
      const walker = walk.param(formulas, { aligned: job.onGpu || streaming, streaming });
      const sizes = { offset: int, length: int, tile: int, tiles: int };
      const params = { walker, out: output(type), scalars: scalarsParam(scalars), ...sizes } as SweepParams;
      const variant = {
        params,
        lanes,
        stores: stores.length,
        outcome: outcome?.formula,
        sum: new Accumulator({ monoid, formulas: totalled }, isInRuns),
      };
      return job.onGpu ? gpuSweep(variant, job.capabilities) : cpuSweep(variant);
    },
  );
  const offset = partials ? 0 : (totals?.offset ?? 0);
  job.run(program, rows * tiles, { walker: walk.args, out, scalars, offset, length, tile, tiles }, size * cost);

  if (totals?.finish) return totals.finish(job, partials ?? totals.out, tiles, totalled.length);
  if (!totals || !partials) return;
  const operands = totalsAsOperands(partials, totalled.length, [1]);
  sweep(job, { shape: [rows * tiles], operands, scalars: [] }, [], {
    monoid,
    formulas: ofPartials(totals).formulas,
    rows,
    out: totals.out,
    offset: totals.offset,
    outcome: totals.outcome,
  });
  job.free(partials);
}

/** A formula's values over a domain, row-major. */
export function tabulate(job: Job, domain: Domain, formula: Formula): DeviceBuffer<DType> {
  const buffer = job.alloc(formula.dtype, sizeOf(domain.shape));
  sweep(job, domain, [{ formula, buffer, strides: stridesOf(domain.shape) }]);
  return buffer;
}
