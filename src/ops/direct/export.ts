/** What can be had from factors besides solutions: the triangles themselves, and the diagonal of the inverse. */
import { type Dense, makeDense, makeSparse, type Sparse } from '../../arrays/array.js';
import { entriesOfCoo } from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { ArgumentError } from '../../core/errors.js';
import { filled } from '../../kernels/dense/fill.js';
import { converted, packStrided } from '../../kernels/dense/strided.js';
import { inverseDiagonalOf } from '../../kernels/direct/inverse.js';
import type { FrontFactors } from '../../kernels/direct/multifrontal.js';
import { type FactorTriplets, tripletsOf } from '../../kernels/direct/triplets.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { iota } from '../../kernels/primitives/move.js';
import { compact, selectNonzero } from '../../kernels/primitives/select.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { perform } from '../../runtime/perform.js';
import { checkFactorSize } from './analysis.js';
import type { Factored } from './factor.js';

/** A[rows, cols] = L·D·U, without the zeros that the factors store. */
export function explicitFactors(
  operation: string,
  F: Factored,
): Record<'L' | 'D' | 'U', Sparse> & Record<'rows' | 'cols', Dense> {
  const { device, dtype, n } = F;
  const layout = { device, dtype, shape: [n, n], fill: 0, ...CSR };
  const listed = perform(operation, device, (job) => tripletsOf(job, F.data.value));

  function* entriesOf(job: Job, { places, values }: FactorTriplets, isAdjoint = false): Steps<Entries> {
    const kept = yield* selectNonzero(job, values);
    const coords = (isAdjoint ? [1, 0] : [0, 1]).map((offset) =>
      compact(job, kept, packStrided(job, { buffer: places, shape: [values.length], strides: [2], offset }) as Indices),
    );
    const nonzero = converted(job, compact(job, kept, values), dtype);
    const mirrored = isAdjoint ? compute(job, [kept.count], [inOrder(nonzero)], (value) => value.conj()) : nonzero;
    return yield* entriesOfCoo(job, { coords, values: mirrored }, layout, 'none');
  }
  const identity = (job: Job): Steps<Entries> =>
    entriesOfCoo(job, { coords: [iota(job, n), iota(job, n)], values: filled(job, dtype, n, 1) }, layout, 'none');
  const order = (name: 'rowOrder' | 'columnOrder'): Dense =>
    makeDense(operation, { device, dtype: 'i32', shape: [n] }, (job) => job.clone(F.data.value.triangles[name]));
  return {
    L: makeSparse(operation, layout, (job) => entriesOf(job, listed.value.L)),
    D: makeSparse(operation, layout, (job) => (listed.value.D ? entriesOf(job, listed.value.D) : identity(job))),
    U: makeSparse(operation, layout, (job) => entriesOf(job, listed.value.U ?? listed.value.L, !listed.value.U)),
    rows: order('rowOrder'),
    cols: order('columnOrder'),
  };
}

/** The diagonal of A⁻¹, for a Hermitian A. */
export function inverseDiagonal(operation: string, F: Factored): Dense {
  const { device, dtype, n, method } = F;
  if (method === 'lu') throw new ArgumentError(`${operation}: needs the factors of cholesky or ldl, not of lu.`);
  return makeDense(operation, { device, dtype, shape: [n] }, (job) => {
    const { triangles, scales } = F.data.value;
    const { fronts, values } = triangles as FrontFactors;
    checkFactorSize(job, values.type, fronts.stored + fronts.scratch);
    return inverseDiagonalOf(job, triangles as FrontFactors, scales.rows, dtype);
  });
}
