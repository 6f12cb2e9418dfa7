/** Each row's best k of a product, taken a block of rows at a time so that the whole product is never held. */
import { type Dense, makeSparse, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { densePositions, entriesIn, isAffordable } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR, sameFormat } from '../../arrays/format.js';
import { promote } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import { checkInteger } from '../../core/options.js';
import { isZero, toScalar } from '../../core/scalar.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import type { Term } from '../../kernels/map/term.js';
import { compact, positionsOf, ranksOf, selectNonzero } from '../../kernels/primitives/select.js';
import { countProducts } from '../../kernels/spgemm/factors.js';
import { searchRows, suitsSearch } from '../../kernels/structure/search.js';
import { type Fibres, markBest } from '../../kernels/structure/top-k.js';
import type { Job, Steps } from '../../runtime/job.js';
import { borrow, fetchNow, withResults } from '../../runtime/perform.js';
import { checkMatrix, commonDevice } from '../checks.js';
import { map, mapStored } from '../elementwise/map.js';
import { asFormat, prune } from '../structure/convert.js';
import { concat, concatDense } from '../structure/join.js';
import { slice } from '../structure/slice.js';
import { type Best, bestAlong, checkOrdered, fibresOf, keepTop, makeBest } from '../structure/top-k.js';
import { allowedBy, asPattern, checkMask, type Mask } from './mask.js';
import { matmul } from './matmul.js';
import { renumber } from './renumber.js';
import { sddmm } from './sddmm.js';
import { productShape } from './shape.js';

const OPERATION = 'matmulTopK';

/** Scores held at once, unless one row has more: enough to keep a device busy. */
const SCORES_AT_ONCE = { cpu: 2 ** 22, gpu: 2 ** 25 };

function* productsByRow(job: Job, a: Sparse, b: Sparse): Steps<Int32Array> {
  const [{ csr }, stored] = [yield* entriesIn(job, a, CSR), b.data.value.pattern.nnz];
  if (isAffordable(b.shape[0], Math.max(stored, densePositions(b)))) {
    return yield* job.read(countProducts(job, { a: csr, b: (yield* entriesIn(job, b, CSR)).csr }));
  }
  const [left, right] = (yield* renumber(job, [a, b])).indices;
  return yield* job.read(countProducts(job, { a: { ...csr, idx: left.idx }, b: right }));
}

/** The rows at which blocks begin, and the end. A sparse row has no more scores than products, nor than `b` has entries. */
function blockStarts(a: Tensor, b: Tensor, budget: number): number[] {
  const [rows, cols] = [a.shape[0], b.shape[1]];
  const isCountable = a.kind === 'sparse' && b.kind === 'sparse' && !a.device.capabilities.isAsync;
  const products =
    isCountable && rows * cols > budget ? fetchNow(OPERATION, a.device, (job) => productsByRow(job, a, b)) : undefined;
  const most = a.kind === 'sparse' && b.kind === 'sparse' && b.data.ready ? b.data.value.pattern.nnz : cols;
  const starts = [0];
  for (let [row, held] = [0, 0]; row < rows; row++) {
    const scores = Math.min(products?.[row] ?? most, cols);
    if (held > 0 && held + scores > budget) {
      starts.push(row);
      held = 0;
    }
    held += scores;
  }
  return [...starts, rows];
}

/** A mask's marked positions, by rows, each stored as `true`. */
function marksOf(mask: Mask): Sparse {
  return mapStored(OPERATION, [asFormat(asPattern(OPERATION, mask, {}).pattern, CSR, OPERATION)], () => true);
}

/** The product. If it is sparse, it stores nothing that the mask leaves out. */
function scoresOf(a: Tensor, b: Tensor, mask: Mask | undefined): Tensor {
  if (isSampled(a, b, mask)) return sddmm(marksOf(mask as Mask), a as Dense, b as Dense, {});
  const isSparse = a.kind === 'sparse' && b.kind === 'sparse';
  return matmul(a, b, isSparse ? { mask: mask?.pattern, complement: mask?.complement } : {}, OPERATION);
}

/** Whether dense factors need only be multiplied where a sparse mask has entries. */
function isSampled(a: Tensor, b: Tensor, mask: Mask | undefined): boolean {
  return a.kind === 'dense' && b.kind === 'dense' && mask?.pattern.kind === 'sparse' && !mask.complement;
}

/** The rows of the scores, in which just the positions that the mask allows take part. */
function allowedRows(scores: Tensor, mask: Mask | undefined): (job: Job) => Fibres {
  if (!mask) return fibresOf(OPERATION, scores, 1);
  if (scores.kind === 'dense') {
    const [rows, allowed] = [fibresOf(OPERATION, scores, 1), allowedBy(OPERATION, mask, {})];
    return (job) => ({ ...rows(job), allowed: rowMajor(job, allowed) });
  }
  const [size, marks] = [scores.shape[1], marksOf(mask)];
  const scoreAt = (_: Term, score: Term): Term => score;
  if (!mask.complement) {
    const marked = mapStored(OPERATION, [marks, scores], scoreAt);
    return () => ({ ...marked.data.value.csr, size });
  }
  // What the mask leaves out is listed, so that it is not taken for an implicit zero. It alone is then stored as 0.
  const listed = map(OPERATION, [marks, prune(scores, OPERATION)], scoreAt) as Sparse;
  return (job) => {
    const { csr } = listed.data.value;
    return { ...csr, size, fill: 0, allowed: compute(job, [csr.nnz], [inOrder(csr.values)], (score) => score.ne(0)) };
  };
}

/** Each row's best stored scores, as a matrix. A dense product stores all that the mask allows. */
function bestStored(scores: Tensor, mask: Mask | undefined, k: number, largest: boolean): Sparse {
  if (scores.kind === 'sparse') return keepTop(OPERATION, scores, k, { largest });
  const [rowsOn, [rows, cols]] = [allowedRows(scores, mask), scores.shape];
  return makeSparse(OPERATION, { ...scores, ...CSR, fill: toScalar(OPERATION, 0, scores.dtype) }, function* (job) {
    const fibres = rowsOn(job);
    const kept = yield* selectNonzero(job, yield* markBest(job, fibres, Math.min(k, cols), largest));
    const idx = compute<'i32'>(job, [kept.count], [inOrder(positionsOf(job, kept))], (place) => place.mod(cols));
    return Entries.ofCsr(job, {
      rows,
      cols,
      ptr: ranksOf(job, kept, fibres.ptr),
      idx,
      values: compact(job, kept, fibres.values),
    });
  });
}

/** What `keep` takes from each block's scores, which are freed before the next block's are made. */
function byBlocks<T extends Tensor>(
  [a, b]: readonly Tensor[],
  mask: Mask | undefined,
  budget: number,
  keep: (scores: Tensor, mask: Mask | undefined) => T[],
): T[][] {
  const isHypersparse = a.kind === 'sparse' && b.kind === 'sparse' && !isAffordable(a.shape[0], densePositions(a));
  if (isHypersparse || isSampled(a, b, mask)) return [keep(scoresOf(a, b, mask), mask)];
  const byRows = (matrix: Tensor): Tensor =>
    matrix.kind === 'sparse' && matrix.order[0] !== 0 ? asFormat(matrix, CSR, OPERATION) : matrix;
  const [left, pattern] = [byRows(a), mask && byRows(mask.pattern)];
  const starts = blockStarts(left, b, budget);
  return starts.slice(1).map((end, block) => {
    const rowsOf = (matrix: Tensor): Tensor => (starts.length > 2 ? slice(matrix, [[starts[block], end]]) : matrix);
    const kept = withResults(() => {
      const part = mask && { ...mask, pattern: rowsOf(pattern as Tensor) };
      const found = keep(scoresOf(rowsOf(left), b, part), part);
      for (const { data } of found) data.retain();
      return found;
    });
    for (const { data } of kept) borrow(data as Tensor['data']).release();
    return kept;
  });
}

/** Queries against an index of floats, on a CPU, if they can be ranked as they are scored. */
function searched(a: Tensor, b: Tensor, k: number, largest: boolean): Best | undefined {
  const [{ device }, dtype] = [a, promote(a.dtype, b.dtype)];
  if (a.kind === 'dense' || b.kind === 'dense' || (dtype !== 'f32' && dtype !== 'f64')) return undefined;
  const isPlain = [a, b].every(({ data, fill }) => data.ready && isZero(fill)) && sameFormat(a, CSR);
  if (!isPlain || device.capabilities.schedule !== 'cpu') return undefined;
  const [terms, nnz] = [a, b].map(({ data }) => data.value.pattern.nnz);
  const hasRows = isAffordable(b.shape[0], Math.max(nnz, densePositions(b)));
  if (!hasRows || !suitsSearch(terms, { cols: b.shape[1], nnz }, k)) return undefined;
  return makeBest(OPERATION, { device, dtype, shape: [a.shape[0], k], order: [0, 1] }, function* (job) {
    return yield* searchRows(job, [a.data.value.csr, (yield* entriesIn(job, b, CSR)).csr], dtype, k, largest);
  });
}

export interface BestOptions {
  readonly largest?: boolean;
  readonly mask?: Tensor;
  readonly complement?: boolean;
  readonly sparse?: boolean;
}

export function matmulTopK(
  a: Tensor,
  b: Tensor,
  count: unknown,
  { largest = true, sparse = false, ...options }: BestOptions = {},
  budget = SCORES_AT_ONCE[a.device.capabilities.schedule],
): Best | Sparse {
  const [device, dtype] = [commonDevice(OPERATION, a, b), promote(a.dtype, b.dtype)];
  const [[rows], [, cols]] = [checkMatrix(OPERATION, a), checkMatrix(OPERATION, b)];
  const shape = productShape(OPERATION, a.shape, b.shape);
  const k = checkInteger(OPERATION, 'k', count, 0, sparse ? undefined : cols);
  checkOrdered(OPERATION, dtype);
  const mask = checkMask(OPERATION, { device, dtype, shape }, options.mask, options.complement);
  if (sparse) {
    const blocks = byBlocks([a, b], mask, budget, (scores, part) => [bestStored(scores, part, k, largest)]).flat();
    return blocks.length === 1 ? blocks[0] : concat(OPERATION, blocks);
  }
  checkEntries(OPERATION, rows * k, 'elements');
  const found = mask ? undefined : searched(a, b, k, largest);
  if (found) return found;
  const blocks = byBlocks([a, b], mask, budget, (scores, part) => {
    const { indices, values } = bestAlong(OPERATION, scores, { axis: 1, k, largest }, () => allowedRows(scores, part));
    return [indices, values];
  });
  const [indices, values] =
    blocks.length === 1
      ? blocks[0]
      : [0, 1].map((part) =>
          concatDense(
            OPERATION,
            blocks.map((block) => block[part]),
          ),
        );
  return { indices, values };
}
