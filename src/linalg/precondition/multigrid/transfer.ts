/** The way between two levels: P = (I − ω·D⁻¹·A)·T for a tentative prolongator T, and R = Pᴴ. */
import { entriesOfSorted } from '../../../arrays/convert.js';
import { Entries } from '../../../arrays/entries.js';
import { CSR } from '../../../arrays/format.js';
import { hostArray } from '../../../core/dtype.js';
import { filled } from '../../../kernels/dense/fill.js';
import { filteredSmoother } from '../../../kernels/krylov/strength.js';
import { BREAK } from '../../../kernels/ordering/records.js';
import { parentsOf } from '../../../kernels/primitives/search.js';
import { compact, ranksOf, selectNonzero } from '../../../kernels/primitives/select.js';
import type { Packed } from '../../../ops/spmv/layouts.js';
import { packBest } from '../../../ops/spmv/plan.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { computed, onHost, type Vector } from '../vectors.js';
import { type Tentative, tentativeProlongator, type Unknowns } from './aggregates.js';
import { multiplyMatrices } from './galerkin.js';
import type { Smoother } from './smoother.js';

export interface Transfer {
  readonly P: Entries;
  readonly R: Entries;
  readonly prolong: Packed;
  readonly restrict: Packed;
}

/** ω times the spectral radius. It gives the coarse functions the least energy. */
const DAMPING = 4 / 3;

/** A level that keeps more than this share of the unknowns costs more than it helps. */
const MOST_KEPT = 0.8;

export function rootsOf(job: Job, { weights }: Smoother): Vector {
  return computed(job, [weights], (weight) => weight.abs().sqrt());
}

/** I − ω·D⁻¹·A without the weak entries. Its pattern is the graph of strong couplings. */
function* strongSmoother(job: Job, { pattern, csr }: Entries, smoother: Smoother, threshold: number): Steps<Entries> {
  const { weights, radius } = smoother;
  const values = filteredSmoother(job, csr, {
    weights,
    roots: rootsOf(job, smoother),
    threshold,
    damping: DAMPING / radius,
  });
  const kept = yield* selectNonzero(job, values);
  if (kept.count === csr.nnz) return Entries.of(job, pattern, values);
  const lists = {
    ptr: ranksOf(job, kept, csr.ptr),
    idx: compact(job, kept, csr.idx),
    values: compact(job, kept, values),
  };
  job.free(values);
  return Entries.ofCsr(job, { ...csr, ...lists });
}

function uploaded(job: Job, { ptr, idx, values: given, cols }: Tentative, type: Vector['type']): Entries {
  const data = given && hostArray(type, idx.length);
  data?.set(given ?? []);
  const values = data ? job.adopt(type, data) : filled(job, type, idx.length, 1);
  return Entries.ofCsr(job, {
    rows: ptr.length - 1,
    cols,
    ptr: job.adopt('i32', ptr),
    idx: job.adopt('i32', idx),
    values,
  });
}

function adjoint(job: Job, { csr }: Entries): Steps<Entries> {
  const coo = {
    coords: [csr.idx, parentsOf(job, csr.ptr, csr.nnz)],
    values: computed(job, [csr.values], (value) => value.conj()),
  };
  return entriesOfSorted(job, coo, { ...CSR, shape: [csr.cols, csr.rows], fill: 0 }, [1, 0]);
}

/** Makes the transfer from a level to the next, if there is to be one. It is called for each level in turn. */
export type Coarsening = (job: Job, matrix: Entries, smoother: Smoother) => Steps<Transfer | undefined>;

export function smoothedAggregation(finest: Unknowns, threshold: number): Coarsening {
  let unknowns = finest;
  return function* (job, matrix, smoother) {
    const S = yield* strongSmoother(job, matrix, smoother, threshold);
    const graph = { ptr: yield* onHost(job, S.csr.ptr), idx: yield* onHost(job, S.csr.idx) };
    const tentative = tentativeProlongator(graph, unknowns);
    if (tentative.cols === 0 || tentative.cols > MOST_KEPT * S.csr.rows) return undefined;
    unknowns = tentative.coarse;
    yield BREAK;
    const [P] = yield* multiplyMatrices(job, S, uploaded(job, tentative, S.values.type));
    yield BREAK;
    const R = yield* adjoint(job, P);
    const [[prolong], [restrict]] = [yield* packBest(job, P), yield* packBest(job, R)];
    return { P, R, prolong, restrict };
  };
}
