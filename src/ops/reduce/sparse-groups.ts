/** The groups of a sparse array. Stored entries are totalled, and the implicit ones, which are all alike, are counted. */
import type { Sparse } from '../../arrays/array.js';
import { cooOf, entriesIn, reordered } from '../../arrays/convert.js';
import type { Pattern } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { bytesOf, computeOf, type DType } from '../../core/dtype.js';
import { MAX_AXIS } from '../../core/limits.js';
import { memo } from '../../core/memo.js';
import { isZero, type Scalar } from '../../core/scalar.js';
import { sameList, type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import { filled } from '../../kernels/dense/fill.js';
import { levelCoordinates } from '../../kernels/levels/coordinates.js';
import { positionCounts } from '../../kernels/levels/level.js';
import { compute, inOrder, trace } from '../../kernels/map/compute.js';
import { sweep } from '../../kernels/map/sweep.js';
import { apply, type Term, where } from '../../kernels/map/term.js';
import type { WalkOperand } from '../../kernels/map/walk.js';
import { MOST_INPUTS } from '../../kernels/merge/cuts.js';
import { inOrderOf, unite } from '../../kernels/merge/union.js';
import { selectHeads } from '../../kernels/primitives/runs.js';
import { parentsOf, pointersOf } from '../../kernels/primitives/search.js';
import { compact, positionsOf, type Selection } from '../../kernels/primitives/select.js';
import { type Bins, planBins, withNearKeys } from '../../kernels/reduce/bin-shares.js';
import { totalBins } from '../../kernels/reduce/bins.js';
import { cutSegments, type SegmentCuts, tileFor, totalSegments } from '../../kernels/reduce/segments.js';
import { type Monoid, totalsAsOperands, typeOfTotals } from '../../kernels/reduce/totals.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Finish, finished, type Groups, type OfElement, type PerGroup, type Split } from './groups.js';

/** Stored values in `count` groups: in the runs that `ptr` marks, or in `bins`, or with neither, all in one. */
export interface Grouped {
  readonly values: DeviceBuffer<DType>;
  readonly count: number;
  readonly ptr?: Indices;
  readonly cuts?: SegmentCuts;
  readonly bins?: Bins;
  /** The coordinates along the reduced axes, by which each run is sorted. Only `firstIndex` needs them. */
  readonly within?: readonly Indices[];
  /** Each group's coordinates along the kept axes, if only the groups that have entries are listed. */
  readonly coords?: readonly Indices[];
}

export type Runs = Pick<Grouped, 'count' | 'coords'> & { readonly ptr: Indices };

/** A total, with `count` more terms that are all `each`. */
function withCopies(monoid: Monoid, total: Term, each: Term, count: Term): Term {
  if (monoid === 'min' || monoid === 'max') return total[`${monoid}imum`](each);
  const times = count.astype(each.real.dtype);
  return monoid === 'sum'
    ? total.add(apply('scale', each, times))
    : apply('wholeAdd', total, apply('wholeMul', each, times));
}

export class SparseGroups implements Groups {
  readonly count: number;
  readonly size: number;
  private keys: Indices | undefined;
  private stored: PerGroup | undefined;

  constructor(
    private readonly job: Job,
    private readonly grouped: Grouped,
    private readonly fill: Scalar,
    /** The sizes of the reduced axes. */
    private readonly shape: Shape,
  ) {
    this.count = grouped.count;
    this.size = sizeOf(shape);
    this.keys = grouped.bins?.keys;
  }

  totals(monoid: Monoid, given: readonly PerGroup[], terms: OfElement<Term[]>, finish?: Finish): PerGroup[] {
    if (finish) return [finished(this.job, this.count, this.totals(monoid, given, terms), finish)];
    const totals = this.totalStored(monoid, [inOrder(this.grouped.values), ...this.byEntry(given)], terms);
    if ((monoid === 'sum' || monoid === 'wholeSum') && given.length === 0 && isZero(this.fill)) return totals;
    return totals.map((total, k) =>
      this.withImplicit([total, ...given], (fill, stored, partial, ...rest) => {
        const each = terms(fill, ...rest)[k];
        // Past what an i32 can count, some elements are sure to be implicit.
        const implicit = (this.size > MAX_AXIS ? stored.astype(each.real.dtype) : stored).neg().add(this.size);
        const whole = withCopies(monoid, partial, each, implicit);
        return this.size > MAX_AXIS ? whole : where(implicit.gt(0), whole, partial);
      }),
    );
  }

  /** A run is sorted, so its first implicit element is at the first entry whose index is not its rank, or past the last. */
  firstIndex(given: readonly PerGroup[], passes: OfElement<Term>): PerGroup {
    const { job, size, grouped } = this;
    const { values, ptr, within = [] } = grouped;
    const type = indexType(size);
    const strides = stridesOf(this.shape);
    const indices = compute(job, [values.length], [inOrder(), ...within.map(inOrder)], (entry, ...coordinates) =>
      coordinates.reduce((sum, one, k) => sum.add(one.astype(type).mul(strides[k])), entry.mul(0).astype(type)),
    );
    const starts = ptr ? this.byEntry([inOrder(ptr)]) : [];
    const [gap] = this.totalStored('min', [inOrder(indices), inOrder(), ...starts], (index, entry, ...start) => {
      const rank = entry.sub(start[0] ?? 0).astype(type);
      return [where(index.ne(rank), rank, size)];
    });
    const passing = compute(
      job,
      [values.length],
      [inOrder(indices), inOrder(values), ...this.byEntry(given)],
      (index, value, ...rest) => where(passes(value, ...rest), index, size),
    );
    const [first] = this.totalStored('min', [inOrder(passing)], (index) => [index]);
    return this.withImplicit([first, gap, ...given], (fill, stored, firstStored, firstGap, ...rest) =>
      where(passes(fill, ...rest), firstStored.minimum(firstGap).minimum(stored), firstStored),
    );
  }

  private totalStored(monoid: Monoid, operands: readonly WalkOperand[], terms: OfElement<Term[]>): PerGroup[] {
    const { job } = this;
    const { values, ptr, bins } = this.grouped;
    const { domain, formulas } = trace(job, [values.length], operands, terms);
    const totals = { monoid, formulas };
    const inOne = (): DeviceBuffer => {
      const out = job.alloc(typeOfTotals(totals), formulas.length);
      sweep(job, domain, [], { monoid, formulas, rows: 1, out });
      return out;
    };
    const out = ptr
      ? totalSegments(job, domain, ptr, totals, this.grouped.cuts)
      : bins
        ? totalBins(job, domain, bins, totals)
        : inOne();
    return totalsAsOperands(out, formulas.length, [1]);
  }

  /** For each entry, its group's values. */
  private byEntry(given: readonly PerGroup[]): WalkOperand[] {
    const { job, grouped } = this;
    return given.map((one) => {
      if (!grouped.ptr && !grouped.bins) return { ...one, strides: [0] };
      const through = (this.keys ??= parentsOf(job, grouped.ptr as Indices, grouped.values.length));
      const buffer = one.strides[0] === 1 ? one.buffer : compute(job, [this.count], [one], (value) => value);
      return { buffer, through, strides: [1] };
    });
  }

  /** A function of the fill, each group's count of stored entries, and the operands. */
  private withImplicit(
    operands: readonly PerGroup[],
    build: (fill: Term, stored: Term, ...rest: Term[]) => Term,
  ): PerGroup {
    const { job, count } = this;
    const fill = { buffer: filled(job, this.grouped.values.type, 1, this.fill), strides: [0] };
    return inOrder(compute(job, [count], [fill, (this.stored ??= this.countStored()), ...operands], build));
  }

  private countStored(): PerGroup {
    const { job, count } = this;
    const { values, ptr, bins } = this.grouped;
    if (ptr)
      return inOrder(
        compute(job, [count], [inOrder(ptr), { ...inOrder(ptr), offset: 1 }], (begin, end) => end.sub(begin)),
      );
    if (!bins) return inOrder(filled(job, 'i32', 1, values.length));
    return this.totalStored('sum', [inOrder()], (entry) => [entry.mul(0).add(1)])[0];
  }
}

/** The dtype of an index into so many elements. */
export function indexType(size: number): DType {
  return size > MAX_AXIS ? 'f64' : 'i32';
}

export interface Arrangement extends Split {
  /** Whether entries must be in row-major order within their groups. */
  readonly ordered: boolean;
  /** Whether to list only the groups that have entries. It must be set if two or more axes are kept. */
  readonly onlyStored: boolean;
}

/** What a pattern keeps its cuts for tiles of some size under. */
const cutsKey = memo((tile: number) => ({ tile }));

/** Narrower keys change no total, and cost more than they save in one call, so they wait for a pattern's second. */
function* binsOf(job: Job, pattern: Pattern, count: number): Steps<Bins> {
  let isFirst = false;
  const bins = yield* pattern.derive(job, planBins, () => {
    isFirst = true;
    return planBins(job, pattern.csr.idx, count);
  });
  return isFirst || !bins.isNear ? bins : yield* pattern.derive(job, withNearKeys, () => withNearKeys(job, bins));
}

/** The entries of a matrix that is stored by rows or by columns, in groups along one of its axes. */
function* groupMatrix(job: Job, array: Sparse, { kept: [axis], ordered }: Arrangement): Steps<Grouped> {
  const count = array.shape[axis];
  if (array.order[0] !== axis && !job.onGpu && !ordered) {
    const { values, pattern } = array.data.value;
    return { values, count, bins: yield* binsOf(job, pattern, count) };
  }
  const { pattern, csr } = yield* entriesIn(job, array, { levels: array.levels, order: [axis, 1 - axis] });
  const { values, ptr, idx, nnz } = csr;
  // Most statistics keep one total, in the array's own precision.
  const tile = tileFor(job, bytesOf(computeOf(array.dtype)), nnz + count);
  const cuts = yield* pattern.derive(job, cutsKey(tile), () => cutSegments(job, ptr, nnz, tile));
  return { values, count, ptr, cuts, within: [idx] };
}

function pointersTo(job: Job, heads: Selection): Indices {
  const ptr = filled(job, 'i32', heads.count + 1, heads.length);
  job.copy(positionsOf(job, heads), ptr);
  return ptr;
}

/** The runs of sorted keys: one for each key that occurs, or given the `size` of a lone axis, for each of its coordinates. */
export function* runsOf(job: Job, keys: readonly Indices[], size?: number): Steps<Runs> {
  if (size !== undefined) return { count: size, ptr: pointersOf(job, keys[0], size) };
  const heads = yield* selectHeads(job, keys, keys[0].length);
  return { count: heads.count, ptr: pointersTo(job, heads), coords: keys.map((list) => compact(job, heads, list)) };
}

/** Whether only the outermost level goes, and the few slices under it can be merged as they are stored. */
function isStackOfSlices({ levels, order, data }: Sparse, kept: readonly number[]): boolean {
  const [slices] = positionCounts(data.value.pattern.levels);
  const isMergeable = /^(dense )*(compressed ?)+$/.test(levels.slice(1).join(' '));
  return isMergeable && sameList(kept, order.slice(1)) && slices > 1 && slices <= MOST_INPUTS;
}

/** Each slice is sorted already, so a merge brings their entries together with no sort. */
function* mergeSlices(job: Job, array: Sparse): Steps<Grouped> {
  const { pattern, values } = array.data.value;
  const below = pattern.levels.slice(1);
  const [top, rest] = [
    below.filter(({ kind }) => kind === 'dense'),
    below.filter((level) => level.kind === 'compressed'),
  ];
  const [[inputs], roots] = [positionCounts(pattern.levels), sizeOf(top.map(({ size }) => size))];
  const union = yield* unite(
    job,
    { inputs, roots, depth: rest.length, levelAt: (depth) => rest[depth] },
    'levels',
    true,
  );
  const [ptr, coords] = [pointersTo(job, union.heads), levelCoordinates(job, [...top, ...union.levels])];
  return { values: inOrderOf(job, union, values), count: union.heads.count, ptr, coords };
}

/** Brings together the entries that each element of a reduction's result is made from. */
export function groupEntries(job: Job, array: Sparse, arrangement: Arrangement): Grouped | Steps<Grouped> {
  const { kept, ordered, onlyStored } = arrangement;
  if (kept.length === 0 && !ordered) return { values: array.data.value.values, count: 1 };
  if (kept.length === 1 && !onlyStored && sameList(array.levels, CSR.levels))
    return groupMatrix(job, array, arrangement);
  if (onlyStored && !ordered && isStackOfSlices(array, kept)) return mergeSlices(job, array);
  return sortEntries(job, array, arrangement);
}

function* sortEntries(job: Job, array: Sparse, { kept, reduced, ordered, onlyStored }: Arrangement): Steps<Grouped> {
  const { shape, order } = array;
  const wanted = [...kept, ...(ordered ? reduced : order.filter((axis) => reduced.includes(axis)))];
  const { coords, values } = reordered(job, cooOf(job, array), shape, order, wanted);
  const [keys, within] = [kept, reduced].map((axes) => axes.map((axis) => coords[axis]));
  if (kept.length === 0) return { values, count: 1, within };
  return { values, within, ...(yield* runsOf(job, keys, onlyStored ? undefined : shape[kept[0]])) };
}
