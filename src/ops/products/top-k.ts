/** Each row's best k of a product, taken a block of rows at a time so that the whole product is never held. */
import type { Dense, Sparse, Tensor } from '../../arrays/array.js';
import { densePositions, entriesIn, isAffordable } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { isComplex, promote } from '../../core/dtype.js';
import { DTypeError } from '../../core/errors.js';
import { checkEntries } from '../../core/limits.js';
import { checkInteger } from '../../core/options.js';
import { countProducts } from '../../kernels/spgemm/factors.js';
import type { Job, Steps } from '../../runtime/job.js';
import { borrow, fetchNow, withResults } from '../../runtime/perform.js';
import { checkMatrix, commonDevice } from '../checks.js';
import { asFormat } from '../structure/convert.js';
import { concatDense } from '../structure/join.js';
import { slice } from '../structure/slice.js';
import { topK } from '../structure/top-k.js';
import { matmul } from './matmul.js';
import { renumber } from './renumber.js';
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

export function matmulTopK(
  a: Tensor,
  b: Tensor,
  k: unknown,
  { largest }: { largest?: boolean } = {},
  budget = SCORES_AT_ONCE[a.device.capabilities.schedule],
): { indices: Dense; values: Dense } {
  commonDevice(OPERATION, a, b);
  const [[rows], [, cols]] = [checkMatrix(OPERATION, a), checkMatrix(OPERATION, b)];
  productShape(OPERATION, a.shape, b.shape);
  checkEntries(OPERATION, rows * checkInteger(OPERATION, 'k', k, 0, cols), 'elements');
  if (isComplex(promote(a.dtype, b.dtype))) throw new DTypeError(`${OPERATION}: complex scores have no order.`);

  const byRows = a.kind === 'sparse' && a.order[0] !== 0 ? asFormat(a, CSR) : a;
  const starts = blockStarts(byRows, b, budget);
  const blocks = starts.slice(1).map((end, block) => {
    const best = withResults(() => {
      const found = topK(matmul(slice(byRows, [[starts[block], end]]), b, {}, OPERATION), k, { largest });
      for (const { data } of [found.indices, found.values]) data.retain();
      return found;
    });
    for (const { data } of [best.indices, best.values]) borrow(data).release();
    return best;
  });
  const [indices, values] = (['indices', 'values'] as const).map((part) =>
    concatDense(
      OPERATION,
      blocks.map((block) => block[part]),
    ),
  );
  return { indices, values };
}
