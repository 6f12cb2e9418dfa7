/** What a factorisation works out before it eliminates, on the host. Whatever the pattern alone decides is kept with it. */
import { bytesOf } from '../../core/dtype.js';
import { LimitError, OutOfMemoryError } from '../../core/errors.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import { showBytes } from '../../core/show.js';
import { halvesOf } from '../../kernels/dense/elimination.js';
import { filled } from '../../kernels/dense/fill.js';
import { type FactorType, TRAPEZOID_PADDING } from '../../kernels/dense/trapezoid.js';
import type { ColumnOrdering } from '../../kernels/direct/by-columns/factors.js';
import { delayed, weakSteps } from '../../kernels/direct/delay.js';
import type { Fronts } from '../../kernels/direct/fronts.js';
import { isOdd } from '../../kernels/direct/matching.js';
import { type FrontFactors, prepareFronts } from '../../kernels/direct/multifrontal.js';
import { pairsOf, unpaired } from '../../kernels/direct/pairing.js';
import { scheduleFronts } from '../../kernels/direct/schedule.js';
import { type Forest, sequenceOf } from '../../kernels/direct/sequence.js';
import { type Grouping, heightsOf, listRows, placesOf } from '../../kernels/direct/structure.js';
import type { CsrIndex } from '../../kernels/levels/csr.js';
import { type OrderingName, orderOf } from '../../kernels/ordering/choice.js';
import { columnOrder } from '../../kernels/ordering/column-order.js';
import { bulkOf } from '../../kernels/ordering/effort.js';
import { symmetricGraph, symmetryOf, takeLists } from '../../kernels/ordering/graph.js';
import { NONE } from '../../kernels/ordering/records.js';
import { corePattern, type Singletons, singletonsFirst, singletonsOf } from '../../kernels/ordering/singletons.js';
import { supernodesOf } from '../../kernels/ordering/supernodes.js';
import { gather, iota } from '../../kernels/primitives/move.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { matchingOf, onHost, type SystemToFactor } from './system.js';

/** A named ordering, or the columns in the order in which to eliminate them. */
export type CheckedOrdering = OrderingName | Int32Array;

interface Cost {
  readonly entries: number;
  readonly flops: number;
}

/** The graph of a sparse matrix in fronts, on the host. With `rowOf`, it is that of the matrix with those rows. */
interface Dissection {
  readonly graph: CsrIndex;
  readonly grouping: Grouping;
  readonly heights: Indices;
  readonly rowOf?: Indices;
  /** The ordering with which it could be made again in pairs. */
  readonly pairable?: OrderingName;
  /** Of one triangle, without the zeros that fronts store. It is not known after pairing or delays. */
  readonly cost?: Cost;
}

export interface FrontAnalysis {
  readonly kind: 'fronts';
  readonly fronts: Fronts;
  /** A dense matrix has none. */
  readonly dissection?: Dissection;
  /** Of the factors, with the diagonal counted once. */
  readonly entries: number;
  /** Whether the orders of the rows and of the columns differ by an odd number of exchanges. */
  readonly isOdd: boolean;
}

/** For LU by columns, whose pattern is found on the way. */
export interface ColumnAnalysis extends ColumnOrdering {
  readonly kind: 'columns';
  /** Of a thin factor: the ordering for fronts, which take over if the diagonal does not serve. */
  readonly otherwise?: CheckedOrdering;
  /** An estimate, or 0 if there is none. */
  readonly entries: number;
}

export type Analysis = FrontAnalysis | ColumnAnalysis;

/** With this share of the diagonal missing or weak, ordering in pairs costs less than delaying does. */
const WEAK_SHARE = 0.01;

/** LU is ordered as A + Aᵀ if this share of the entries off the diagonal have a mirror image. */
const MIRRORED_SHARE = 0.5;

/**
 * A GPU takes levels one after another, so past so many it prefers a shallow tree to the least fill. A graph of small
 * bulk, whose levels are all latency, is dissected sooner, if that adds at most so much fill.
 */
const DEEPEST_ON_GPU = { any: 256, small: 20, bulk: 2 ** 19, fill: 1.5 };

/** LU with free pivots fills in up to what the Cholesky factor of AᵀA allows, and seldom under this share of it. */
const LEAST_SHARE_OF_BOUND = 1 / 8;

/**
 * A CPU takes LU by columns if the matrix's core has at most so many entries, and the factor at most so many flops for each of
 * its own. It gives up at so many times the expected fill.
 */
const THIN = { entries: 2 ** 15, flops: 32, overgrowth: 3 };

/** With under this share of the entries, singletons save less than a second ordering may cost. */
const SINGLETON_SHARE = 1 / 8;

/** Multiplications for each entry that even a thin factor takes. */
const LEAST_WORK_AN_ENTRY = 64;

/** Asking the system how much memory is free would be a large part of the time for a smaller factor. */
const SMALLEST_CHECKED = 2 ** 24;

/** `scratch` is the values that making the factor takes besides. */
export function checkFactorSize(
  { operation, device }: Job,
  type: FactorType,
  values: number,
  { basis = 'count', scratch = 0 }: { basis?: 'count' | 'estimate'; scratch?: number } = {},
): void {
  const bytes = (values + scratch) * bytesOf(type);
  const free = bytes < SMALLEST_CHECKED ? Infinity : device.pool.available();
  if (bytes <= free && Math.max(values, scratch) + TRAPEZOID_PADDING <= MAX_ENTRIES) return;
  const needs = basis === 'count' ? 'needs' : 'is likely to need over';
  const besides = scratch > 0 ? `, and ${scratch.toLocaleString('en-US')} more while it is made` : '';
  const size = `${operation}: the factor ${needs} ${values.toLocaleString('en-US')} values${besides} (${showBytes(bytes)})`;
  const anyway = basis === 'count' ? '' : " To try anyway, pass { ordering: 'amd' }.";
  const wayOut = `Use an iterative method, such as cg or gmres with a preconditioner.${anyway}`;
  if (bytes > free) throw new OutOfMemoryError(`${size}, and ${showBytes(free)} is free. ${wayOut}`, bytes, free);
  throw new LimitError(`${size}, and can hold at most ${MAX_ENTRIES.toLocaleString('en-US')}. ${wayOut}`);
}

/** Keeps `make`'s result with a sparse matrix's pattern, unless the ordering is a list. */
function remembered<T>(
  job: Job,
  { pattern }: SystemToFactor,
  key: string,
  ordering: CheckedOrdering,
  make: () => Steps<T>,
): Steps<T> {
  return pattern && typeof ordering === 'string' ? pattern.derive(job, `${key} ${ordering}`, make) : make();
}

/** Refuses factors that are too large before their rows are listed. */
function* frontsOf(job: Job, system: SystemToFactor, forest: Forest, dissection?: Dissection): Steps<Fronts> {
  const { rows, values } = system.matrix;
  const [{ host }, n, halves] = [job, rows.rows, halvesOf(system.method)];
  const sequence = yield* sequenceOf(host, forest, n, halves, job.capabilities);
  const { stored, scratch, listed } = sequence;
  checkFactorSize(job, values.type, stored, { scratch });
  const { launches, tasks } = scheduleFronts(sequence, yield* host.read(sequence.table), job.capabilities);
  const found = dissection && listRows(host, dissection.graph, dissection.grouping, dissection.heights, listed);
  const listOf = (name: keyof Fronts['lists']): Indices => (found ? job.fromHost(found[name]) : job.alloc('i32', 0));
  const order = dissection ? job.fromHost(dissection.grouping.order) : iota(job, n);
  const fronts = {
    n,
    table: job.fromHost(sequence.table),
    tasks: job.upload('i32', tasks),
    launches,
    stored,
    scratch,
    rowOrder: dissection?.rowOf ? gather(job, job.fromHost(dissection.rowOf), order) : order,
    columnOrder: order,
    owners: job.fromHost(sequence.owners),
    lists: { steps: listOf('steps'), inParent: listOf('inParent'), targets: listOf('targets') },
  };
  return { places: placesOf(job, system.matrix, fronts, halves === 1), ...fronts };
}

function* denseAnalysis(job: Job, system: SystemToFactor, size: number): Steps<FrontAnalysis> {
  const [{ host }, n] = [job, system.matrix.rows.rows];
  const count = n === 0 ? 0 : n / size;
  const [height, parent] = [size, NONE].map((value) => filled(host, 'i32', count, value));
  const fronts = yield* frontsOf(job, system, { first: iota(host, count + 1, 0, size), height, parent });
  return { kind: 'fronts', fronts, entries: system.method === 'lu' ? n * size : fronts.stored, isOdd: false };
}

function* sparseAnalysis(job: Job, system: SystemToFactor, dissection: Dissection): Steps<FrontAnalysis> {
  const { grouping, heights, rowOf } = dissection;
  const fronts = yield* frontsOf(job, system, { height: heights, ...grouping }, dissection);
  const entries = dissection.cost?.entries ?? fronts.stored / halvesOf(system.method);
  return {
    kind: 'fronts',
    fronts,
    dissection,
    entries: system.method === 'lu' ? 2 * entries - fronts.n : entries,
    isOdd: rowOf !== undefined && (yield* isOdd(job.host, rowOf)),
  };
}

function* graphOf(job: Job, { matrix }: SystemToFactor): Steps<CsrIndex> {
  const rows = yield* onHost(job, matrix.rows);
  return matrix.columns.idx.allocation === matrix.rows.idx.allocation ? rows : yield* symmetricGraph(job.host, rows);
}

function* dissect(job: Job, graph: CsrIndex, ordering: CheckedOrdering): Steps<Dissection> {
  const { order, first, parent, height, entries, flops } = yield* supernodesOf(job.host, graph, ordering);
  const found = { graph, grouping: { order, first, parent }, heights: height, cost: { entries, flops } };
  if (!job.onGpu || ordering !== 'auto') return found;
  const { levels } = yield* sequenceOf(job.host, { first, parent, height }, graph.rows, 1, job.capabilities);
  const [depth, isSmall] = [levels.length >> 1, bulkOf({ count: graph.rows, edges: graph.nnz }) <= DEEPEST_ON_GPU.bulk];
  if (depth < (isSmall ? DEEPEST_ON_GPU.small : DEEPEST_ON_GPU.any)) return found;
  const shallow = yield* dissect(job, graph, 'nested-dissection');
  return depth >= DEEPEST_ON_GPU.any || (shallow.cost as Cost).entries <= DEEPEST_ON_GPU.fill * entries
    ? shallow
    : found;
}

function isPairable(ordering: CheckedOrdering): ordering is OrderingName {
  return typeof ordering === 'string' && ordering !== 'natural';
}

/** Keeps each unknown with the one that it is matched to, if any is matched to another. */
function* dissectInPairs(
  job: Job,
  system: SystemToFactor,
  graph: CsrIndex,
  ordering: OrderingName,
): Steps<Dissection | undefined> {
  const { host } = job;
  const pairs = yield* pairsOf(host, graph, (yield* matchingOf(job, system)).rowOf);
  if (!pairs) return undefined;
  const paired = yield* dissect(job, pairs.graph, ordering);
  const grouping = unpaired(host, pairs, paired.grouping);
  return { graph, grouping, heights: heightsOf(host, graph, grouping) };
}

function dissectionOf(job: Job, system: SystemToFactor, ordering: CheckedOrdering): Steps<Dissection> {
  return remembered(job, system, 'dissection', ordering, function* () {
    const dissection = yield* dissect(job, yield* graphOf(job, system), ordering);
    return isPairable(ordering) ? { pairable: ordering, ...dissection } : dissection;
  });
}

function afterSingletons(job: Job, found: Singletons, coreOrder: Indices): ColumnOrdering {
  return { order: singletonsFirst(job, found, coreOrder), singletons: found.rows.pivots };
}

function* columnAnalysis(job: Job, { matrix }: SystemToFactor, ordering: CheckedOrdering): Steps<ColumnAnalysis> {
  if (ordering !== 'auto' && ordering !== 'amd' && ordering !== 'amf') {
    const order = yield* orderOf(job, yield* symmetricGraph(job, matrix.rows), ordering);
    return { kind: 'columns', order, entries: 0 };
  }
  const found = yield* singletonsOf(job, matrix.rows, matrix.columns);
  const turned = { ...found, rows: found.columns, columns: found.rows };
  const { order, entries } = yield* columnOrder(job, corePattern(job, found), corePattern(job, turned));
  return {
    kind: 'columns',
    ...afterSingletons(job, found, order),
    entries: Math.round(LEAST_SHARE_OF_BOUND * 2 * entries),
  };
}

/** Whether ordering LU as A + Aᵀ would fill in far more than the matrix needs. */
function* isVeryUnsymmetric(job: Job, system: SystemToFactor): Steps<boolean> {
  const { rows, columns } = system.matrix;
  if (system.method !== 'lu' || columns.idx.allocation === rows.idx.allocation) return false;
  const { diagonal, unmirrored } = yield* remembered(job, system, 'symmetry', 'natural', () => symmetryOf(job, rows));
  return unmirrored > (1 - MIRRORED_SHARE) * (rows.nnz - diagonal);
}

/** A + Aᵀ, with each column's matched row in that column's place. */
function* matchedDissection(job: Job, system: SystemToFactor, ordering: CheckedOrdering): Steps<Dissection> {
  const [{ host }, { rowOf }] = [job, yield* matchingOf(job, system)];
  const graph = yield* symmetricGraph(host, takeLists(host, yield* onHost(job, system.matrix.rows), rowOf));
  return { ...(yield* dissect(job, graph, ordering)), rowOf };
}

/** The singletons, if there are enough of them to order the core apart. */
function manySingletons(job: Job, system: SystemToFactor): Steps<Singletons | undefined> {
  const { rows, columns } = system.matrix;
  return remembered(job, system, 'singletons', 'auto', function* () {
    const found = yield* singletonsOf(job, rows, columns);
    return found.entries >= SINGLETON_SHARE * rows.nnz ? found : undefined;
  });
}

/** Whether singletons hold most of a sparse matrix, and leave a small core. On a CPU, LU then beats LDL, which cannot use them. */
export function* isNearlyTriangular(job: Job, system: SystemToFactor): Steps<boolean> {
  const outside = (yield* manySingletons(job, system))?.entries ?? 0;
  return system.matrix.rows.nnz - outside < Math.min(outside, THIN.entries);
}

/** The core as A + Aᵀ. If the diagonal has gaps, each column's matched row takes that column's place. */
function* coreDissection(job: Job, system: SystemToFactor, found: Singletons, hasGaps: boolean): Steps<Dissection> {
  const ordered = function* (ordering: OrderingName, lines?: Indices): Steps<Dissection> {
    return yield* dissect(job, yield* symmetricGraph(job, corePattern(job, found, lines)), ordering);
  };
  if (!hasGaps) return yield* remembered(job, system, 'core', 'auto', () => ordered('auto'));
  const { rowOf } = yield* matchingOf(job, system);
  return { ...(yield* ordered('amd', gather(job, rowOf, found.columns.core))), rowOf };
}

function* thinAnalysis(
  job: Job,
  system: SystemToFactor,
  ordering: CheckedOrdering,
  gaps: number,
): Steps<ColumnAnalysis | undefined> {
  const { nnz } = system.matrix.rows;
  if (job.onGpu || system.method !== 'lu' || nnz === 0) return undefined;
  const found = ordering === 'auto' ? yield* manySingletons(job, system) : undefined;
  const outside = found?.entries ?? 0;
  if (nnz - outside > THIN.entries) return undefined;
  let dissecting: Steps<Dissection>;
  if (found) dissecting = coreDissection(job, system, found, gaps > 0);
  else if (gaps > 0) dissecting = matchedDissection(job, system, ordering === 'auto' ? 'amd' : ordering);
  else dissecting = dissectionOf(job, system, ordering);
  const { grouping, rowOf, cost } = yield* dissecting;
  const { entries, flops } = cost as Cost;
  if (flops > THIN.flops * (entries + outside)) return undefined;
  const symmetric = { rowOf, mostEntries: THIN.overgrowth * entries + outside };
  const order = found ? afterSingletons(job, found, grouping.order) : { order: grouping.order };
  return { kind: 'columns', ...order, symmetric, otherwise: ordering, entries: 0 };
}

/**
 * Everything goes by fronts, except that a CPU takes LU by columns if the pattern is very unsymmetric, or the factor is
 * small and thin. Where the diagonal cannot be counted on, a matching stands in for it, and the analysis then depends on
 * the values. `gaps` counts the diagonal's zeros.
 */
export function* analyse(job: Job, system: SystemToFactor, ordering?: CheckedOrdering, gaps = 0): Steps<Analysis> {
  const { blockSize, matrix } = system;
  if (blockSize !== undefined && (ordering ?? 'natural') === 'natural')
    return yield* denseAnalysis(job, system, blockSize);
  const chosen = ordering ?? 'auto';
  if (!(yield* isVeryUnsymmetric(job, system)))
    return (yield* thinAnalysis(job, system, chosen, gaps)) ?? (yield* frontAnalysis(job, system, chosen, gaps));
  if (job.onGpu) return yield* sparseAnalysis(job, system, yield* matchedDissection(job, system, chosen));
  const analysis = yield* remembered(job, system, 'columns', chosen, () => columnAnalysis(job, system, chosen));
  if (chosen === 'auto') checkFactorSize(job, matrix.values.type, analysis.entries, { basis: 'estimate' });
  return analysis;
}

/** Fronts, in an order of A + Aᵀ. */
export function* frontAnalysis(
  job: Job,
  system: SystemToFactor,
  chosen: CheckedOrdering,
  gaps: number,
): Steps<FrontAnalysis> {
  const { method, matrix } = system;
  prepareFronts(job, method, matrix.values.type, LEAST_WORK_AN_ENTRY * matrix.rows.nnz);
  const hasGaps = method !== 'cholesky' && gaps > WEAK_SHARE * matrix.rows.rows;
  const paired =
    hasGaps && isPairable(chosen) && (yield* dissectInPairs(job, system, yield* graphOf(job, system), chosen));
  if (paired) return yield* sparseAnalysis(job, system, paired);
  return yield* remembered(job, system, `fronts ${halvesOf(method)} ${job.capabilities.workers}`, chosen, function* () {
    return yield* sparseAnalysis(job, system, yield* dissectionOf(job, system, chosen));
  });
}

/** The entries of one triangle of the factors, and the flops that it takes, if the matrix is ordered as A + Aᵀ. */
export function* predictedCost(job: Job, system: SystemToFactor): Steps<Cost> {
  if (system.blockSize !== undefined) return denseCost(system.blockSize);
  return (yield* dissectionOf(job, system, 'auto')).cost as Cost;
}

/** The same for a dense matrix of n rows. */
export function denseCost(n: number): Cost {
  return { entries: (n * (n + 1)) / 2, flops: n ** 3 / 3 };
}

/**
 * An analysis under which the weak pivots of `factors` may do better, or undefined if none is weak. Many are ordered
 * again in pairs, once. Otherwise they are delayed by so many levels.
 */
export function* reanalyse(
  job: Job,
  system: SystemToFactor,
  { dissection, fronts }: FrontAnalysis,
  factors: FrontFactors,
  levels: number,
): Steps<FrontAnalysis | undefined> {
  if (!dissection) return undefined;
  const [{ host }, { graph, pairable }] = [job, dissection];
  const isWeak = yield* job.toHost(weakSteps(job, system.method, factors));
  const { grouping, moved } = yield* delayed(host, dissection.grouping, isWeak, levels);
  if (moved === 0) return undefined;
  const paired = pairable && moved > WEAK_SHARE * fronts.n && (yield* dissectInPairs(job, system, graph, pairable));
  if (paired) return yield* sparseAnalysis(job, system, paired);
  const heights = heightsOf(host, graph, grouping);
  return yield* sparseAnalysis(job, system, { graph, grouping, heights, rowOf: dissection.rowOf });
}
