/** A sparse tensor contracted with dense arrays in one pass: tensor × vector, tensor × matrix and MTTKRP. */
import { type Dense, makeDense, makeSparse, rowMajor, type Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { Entries, Pattern } from '../../arrays/entries.js';
import { checkFormat } from '../../arrays/format.js';
import type { DType } from '../../core/dtype.js';
import { sequence, type Shape, sizeOf } from '../../core/shape.js';
import { type DenseFactor, sampledDots, sumRowProducts } from '../../kernels/einsum/fused.js';
import { buildLevels } from '../../kernels/levels/build.js';
import { levelCoordinates, ravel } from '../../kernels/levels/coordinates.js';
import { compute, inOrder, trace } from '../../kernels/map/compute.js';
import { checkedProduct } from '../../kernels/map/overflow.js';
import { apply, type Term } from '../../kernels/map/term.js';
import type { WalkOperand } from '../../kernels/map/walk.js';
import { iota } from '../../kernels/primitives/move.js';
import { totalSegments } from '../../kernels/reduce/segments.js';
import { cutIntoSegments } from '../../kernels/spmm/segments.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { matmul } from '../products/matmul.js';
import { type Runs, runsOf } from '../reduce/sparse-groups.js';
import { arranged, asStored, type Indexed, layoutAfter, OPERATION, shapeOf } from './indexed.js';
import { type Indexes, within, without } from './subscripts.js';

interface Problem {
  /** Its first `kept` axes stay, and the others are summed. */
  readonly tensor: Indexed<Sparse>;
  readonly kept: number;
  /** Each has only the tensor's indexes, or has all of `free` too. */
  readonly factors: readonly Indexed<Dense>[];
  readonly free: Indexes;
  readonly keepsFree: boolean;
  /** Whether the result lists only the groups that have entries. */
  readonly sparse: boolean;
}

/** Vectors that are multiplied in as the sums are taken. Each needs two buffers, so others go into the values first. */
const FUSED_VECTORS = 1;

/** The entries that agree on the kept axes make a group. */
function* groupsOf(job: Job, coords: readonly Indices[], { tensor, kept, sparse }: Problem): Steps<Runs> {
  if (kept === 0) return { count: 1, ptr: iota(job, 2, 0, coords[0].length) };
  return yield* runsOf(job, coords.slice(0, kept), sparse ? undefined : tensor.array.shape[0]);
}

/** A row of sums for each group. The order of the entries and their groups are kept with the tensor, for the next call. */
function* contracted(job: Job, problem: Problem): Steps<Runs & { values: DeviceBuffer<DType> }> {
  const { tensor, factors, free, keepsFree } = problem;
  const format = checkFormat(OPERATION, 'coo', tensor.indexes.length);
  const entries = yield* entriesIn(job, tensor.array, format);
  const [{ pattern }, { nnz }] = [entries, entries.pattern];
  const [coords, key] = [levelCoordinates(job, pattern.levels), `einsum ${problem.kept} ${problem.sparse}`];
  const groups = yield* pattern.derive(job, key, () => groupsOf(job, coords, problem));
  const { ptr } = groups;

  function factorOf(term: Indexed<Dense>): DenseFactor {
    const shared = without(asStored(term), free);
    const lists = shared.map((index) => coords[tensor.indexes.indexOf(index)]);
    const elements = rowMajor(job, arranged(term, [...shared, ...within(free, term.indexes)]));
    return { elements, rows: ravel(job, lists, shapeOf(term, shared), nnz) };
  }
  const wide = factors.filter(({ indexes }) => within(free, indexes).length > 0);
  const matrices = { factors: wide.map(factorOf), columns: wide[0] ? sizeOf(shapeOf(wide[0], free)) : 1 };
  const vectors = factors
    .filter((term) => !wide.includes(term))
    .map(factorOf)
    .map(({ elements, rows }): WalkOperand => ({ ...inOrder(elements), through: rows }));
  const isWhole = tensor.array.dtype === 'i32';
  const product = (...terms: Term[]): Term => terms.reduce((a, b) => apply(isWhole ? 'wholeMul' : 'mul', a, b));

  let { values } = entries;
  const last = keepsFree ? [] : vectors.splice(-FUSED_VECTORS);
  for (const vector of vectors) values = compute(job, [nnz], [inOrder(values), vector], product);
  if (keepsFree) {
    const index = {
      rows: groups.count,
      cols: tensor.array.shape.at(-1) as number,
      nnz,
      ptr,
      idx: coords[coords.length - 1],
    };
    const segments = yield* pattern.derive(job, `${key} segments`, () => cutIntoSegments(job, index));
    return {
      ...groups,
      values: checkedProduct(job, sumRowProducts(job, { ...matrices, values }, index.rows, segments)),
    };
  }
  if (wide.length > 0) values = sampledDots(job, { ...matrices, values });
  const { domain, formulas } = trace(job, [nnz], [inOrder(values), ...last], (...terms) => [product(...terms)]);
  const sums = totalSegments(job, domain, ptr, { monoid: isWhole ? 'wholeSum' : 'sum', formulas });
  return { ...groups, values: checkedProduct(job, sums) };
}

function* denseResult(job: Job, problem: Problem): Steps<DeviceBuffer<DType>> {
  return (yield* contracted(job, problem)).values;
}

/** The kept axes as `outer` says, over a dense level for each axis of `inner`. */
function* sparseResult(job: Job, problem: Problem, outer: Sparse, inner: Shape): Steps<Entries> {
  const { count, coords = [], values } = yield* contracted(job, problem);
  const { levels } = yield* buildLevels(job, outer.levels, outer.shape, coords, count);
  const below = inner.map((size) => ({ kind: 'dense', size }) as const);
  return Entries.of(job, Pattern.of(job, [...levels, ...below]), values);
}

export function contractFused(
  term: Indexed<Sparse>,
  factors: readonly Indexed<Dense>[],
  result: { readonly indexes: Indexes; readonly sparse: boolean },
): Indexed {
  const [rows, summed] = [within(asStored(term), result.indexes), without(asStored(term), result.indexes)];
  const tensor = { array: arranged(term, [...rows, ...summed]), indexes: [...rows, ...summed] };
  const widest = factors.find(({ indexes }) => without(indexes, term.indexes).length > 0) ?? factors[0];
  const free = without(asStored(widest), term.indexes);
  const columns = within(free, result.indexes);
  const indexes = [...rows, ...columns];

  const isMatmul = factors.length === 1 && rows.length === 1 && summed.length === 1 && free.length <= 1;
  if (isMatmul && !result.sparse && within(term.indexes, widest.indexes).join() === summed[0])
    return { array: matmul(tensor.array, arranged(widest, [...summed, ...free]), {}, OPERATION), indexes };

  const problem = { tensor, kept: rows.length, factors, free, keepsFree: columns.length > 0, sparse: result.sparse };
  const [outer, inner] = [layoutAfter(term.array, shapeOf(term, rows)), shapeOf(widest, columns)];
  const layout = { ...outer, shape: [...outer.shape, ...inner], order: sequence(indexes.length) };
  if (!result.sparse) return { array: makeDense(OPERATION, layout, (job) => denseResult(job, problem)), indexes };
  const levels = [...outer.levels, ...inner.map(() => 'dense' as const)];
  const body = (job: Job): Steps<Entries> => sparseResult(job, problem, outer, inner);
  return { array: makeSparse(OPERATION, { ...layout, levels }, body), indexes };
}
