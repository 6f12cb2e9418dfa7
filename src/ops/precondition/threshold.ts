/**
 * A threshold ILU. It does not pivot: if the diagonal is weak, a matching puts large entries there first (Duff and
 * Koster, 2001). Minimum degree orders the result, so that there is little fill to drop.
 */
import type { Tensor } from '../../arrays/array.js';
import { entriesOfCoo } from '../../arrays/convert.js';
import { type Entries, Pattern } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { ArgumentError } from '../../core/errors.js';
import { checkFinite } from '../../core/options.js';
import { converted } from '../../kernels/dense/strided.js';
import { scalesOf } from '../../kernels/direct/matching.js';
import type { Scales } from '../../kernels/direct/scaling.js';
import { computed, firstSet, store, type Vector } from '../../kernels/krylov/buffers.js';
import { diagonalOf, valuesAt } from '../../kernels/krylov/diagonal.js';
import type { Csr } from '../../kernels/levels/csr.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import { where } from '../../kernels/map/term.js';
import { orderOf } from '../../kernels/ordering/choice.js';
import { symmetricGraph, takeLists } from '../../kernels/ordering/graph.js';
import { type Dropping, thresholdFactors } from '../../kernels/precondition/threshold.js';
import { sweptFactors } from '../../kernels/precondition/threshold-sweeps.js';
import { gather, invertedOrder, scatter } from '../../kernels/primitives/move.js';
import { LAST } from '../../kernels/primitives/runs.js';
import { parentsOf } from '../../kernels/primitives/search.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { checkedScales, matchingOf, onHost, systemOf } from '../direct/system.js';
import { inverseOfFactors } from './incomplete.js';
import { approximateInverse, type Inverse, type InverseSteps } from './inverse.js';

/** A diagonal entry under this share of its row's largest is weak. A matching that moves stronger ones can do harm. */
const WEAK = 1e-3;

interface Scaled {
  readonly scales: Scales;
  readonly values: Vector;
  /** On the host: the row that goes with each column, unless that is its own. */
  readonly rowOf?: Indices;
}

function* scaledOf(job: Job, matrix: Entries): Steps<Scaled> {
  const [{ csr }, system] = [matrix, yield* systemOf(job, 'lu', matrix)];
  const rows = parentsOf(job, csr.ptr, csr.nnz);
  const scaledBy = (scales: Scales): Scaled => {
    const operands = [inOrder(system.matrix.values), valuesAt(scales.rows, rows), valuesAt(scales.columns, csr.idx)];
    return { scales, values: compute(job, [csr.nnz], operands, (value, row, column) => value.mul(row).mul(column)) };
  };
  const quick = scaledBy((yield* checkedScales(job, system)).scales);
  const isWeak = computed(job, [diagonalOf(job, { ...csr, values: quick.values })], (entry) => entry.abs().lt(WEAK));
  if ((yield* firstSet(job, isWeak)) < 0) return quick;
  const { rowOf, rowShifts, columnShifts } = yield* matchingOf(job, system);
  const shifts = { rowShifts: job.fromHost(rowShifts), columnShifts: job.fromHost(columnShifts) };
  const scales = yield* scalesOf(job, shifts, system.matrix.values.type, false);
  return { ...(scales ? scaledBy(scales) : quick), rowOf };
}

/** A with each row and column in its new place, and its diagonal shifted. */
function* arranged(job: Job, A: Csr, [ofRows, ofColumns]: readonly Indices[], { shift }: Dropping): Steps<Csr> {
  const coords = [gather(job, ofRows, parentsOf(job, A.ptr, A.nnz)), gather(job, ofColumns, A.idx)];
  const values = computed(job, [A.values, ...coords], (value, row, column) =>
    where(row.eq(column), value.mul(1 + shift), value),
  );
  return (yield* entriesOfCoo(job, { coords, values }, { ...CSR, shape: [A.rows, A.cols], fill: 0 }, LAST)).csr;
}

function* setUp(job: Job, matrix: Entries, dropping: Dropping): Steps<InverseSteps> {
  const [{ host }, { rows: n }, { type }] = [job, matrix.csr, matrix.values];
  const { scales, values, rowOf } = yield* scaledOf(job, matrix);
  const pattern = yield* onHost(job, matrix.csr);
  const graph = yield* symmetricGraph(host, rowOf ? takeLists(host, pattern, rowOf) : pattern);
  const order = yield* orderOf(host, graph, 'amd');
  const permutation = { rowOrder: rowOf ? gather(host, rowOf, order) : order, position: invertedOrder(host, order) };
  const [sources, targets] = [invertedOrder(host, permutation.rowOrder), order].map((list) => job.fromHost(list));
  const scaled = { ...matrix.csr, values };
  const F = job.onGpu
    ? yield* sweptFactors(
        job,
        yield* arranged(job, scaled, [sources, job.fromHost(permutation.position)], dropping),
        dropping,
      )
    : yield* thresholdFactors(job, scaled, permutation, dropping);
  const inner = yield* inverseOfFactors(job, Pattern.ofCsr(job, F), converted(job, F.values, type));

  const [before, after] = [job.alloc(type, n), job.alloc(type, n)];
  const scale = (later: Job, out: Vector, v: Vector, by: Vector): void =>
    store(later, out, [v, by], (v, by) => v.mul(by));
  return {
    holds: [inner.holds, scales, sources, targets, before, after],
    apply(later, r, z) {
      scale(later, z, r, scales.rows);
      inner.apply(later, scatter(later, z, sources, before), after);
      scale(later, z, scatter(later, after, targets, z), scales.columns);
    },
    update: (later, next) => setUp(later, next, dropping),
  };
}

export function thresholdLu(operation: string, A: Tensor, options: Partial<Dropping> = {}): Inverse {
  const dropping = {
    dropTolerance: checkFinite(operation, 'dropTolerance', options.dropTolerance ?? 1e-4, 0),
    fillFactor: checkFinite(operation, 'fillFactor', options.fillFactor ?? 10, 1),
    shift: checkFinite(operation, 'shift', options.shift ?? 0, 0),
  };
  if (dropping.dropTolerance >= 1)
    throw new ArgumentError(`${operation}: dropTolerance must be under 1, not ${dropping.dropTolerance}.`);
  return approximateInverse(operation, A, (job, matrix) => setUp(job, matrix, dropping));
}
