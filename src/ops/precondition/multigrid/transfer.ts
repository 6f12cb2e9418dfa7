/** The way between two levels: P = (I − ω·D⁻¹·A)·T for a tentative prolongator T, and R = Pᴴ. */
import { entriesOfSorted } from '../../../arrays/convert.js';
import { Entries } from '../../../arrays/entries.js';
import { CSR } from '../../../arrays/format.js';
import { computed, type Vector } from '../../../kernels/krylov/buffers.js';
import { aggregate, type Aggregates } from '../../../kernels/precondition/aggregates.js';
import { filteredSmoother, type Strength } from '../../../kernels/precondition/strength.js';
import { tentativeProlongator, type Unknowns } from '../../../kernels/precondition/tentative.js';
import { gather } from '../../../kernels/primitives/move.js';
import { parentsOf } from '../../../kernels/primitives/search.js';
import { compact, ranksOf, selectNonzero } from '../../../kernels/primitives/select.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { packCsr, type Packed } from '../../spmv/layouts.js';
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

/**
 * Where at most this share of the entries is strong, and so few in a row, the coarse functions are smoothed twice. That
 * lines them up with an anisotropy that is askew to the mesh, and adds little fill.
 */
const ANISOTROPIC = { share: 0.8, perRow: 7 };

/** If the finest level is not anisotropic, the others need only this share of the threshold, and coarsen faster. */
const RELAXED = 0.6;

export function rootsOf(job: Job, weights: Vector): Vector {
  return computed(job, [weights], (weight) => weight.abs().sqrt());
}

/** I − ω·D⁻¹·A without the weak entries. Its pattern is the graph of strong couplings. */
function* strongSmoother(job: Job, { pattern, csr }: Entries, smoother: Smoother, strength: Strength): Steps<Entries> {
  const { weights, radius } = smoother;
  const values = filteredSmoother(job, csr, {
    weights,
    roots: rootsOf(job, weights),
    ...strength,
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

/** Each unknown's aggregate, from the strong couplings between unknowns. Those of a node stay together. */
function* aggregateUnknowns(job: Job, { csr }: Entries, { starts }: Unknowns): Steps<Aggregates> {
  if (!starts) return yield* aggregate(job, csr);
  const nodeOf = parentsOf(job, starts, csr.rows);
  const ofNodes = { ptr: gather(job, csr.ptr, starts), idx: gather(job, nodeOf, csr.idx), values: csr.values };
  const { owners, count } = yield* aggregate(job, ofNodes);
  job.free(ofNodes.ptr, ofNodes.idx);
  return { owners: gather(job, owners, nodeOf), count };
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
  let strength = { threshold, isSigned: threshold > 0 && !finest.nearNullSpace };
  return function* (job, matrix, smoother) {
    const S = yield* strongSmoother(job, matrix, smoother, strength);
    const { nnz, rows } = S.csr;
    const isAnisotropic = nnz <= ANISOTROPIC.share * matrix.csr.nnz;
    if (unknowns === finest && !isAnisotropic) strength = { ...strength, threshold: threshold * RELAXED };
    const aggregates = yield* aggregateUnknowns(job, S, unknowns);
    if (aggregates.count === 0) return undefined;
    const { T, coarse } = yield* tentativeProlongator(job, aggregates, unknowns, S.values.type);
    if (T.cols === 0 || T.cols > MOST_KEPT * T.rows) return undefined;
    unknowns = coarse;
    yield* job.pause();
    let [P] = yield* multiplyMatrices(job, S, Entries.ofCsr(job, T));
    if (isAnisotropic && nnz <= ANISOTROPIC.perRow * rows) [P] = yield* multiplyMatrices(job, S, P);
    yield* job.pause();
    const R = yield* adjoint(job, P);
    // Each is used once in a cycle, which does not repay another layout.
    const [prolong, restrict] = [yield* packCsr(job, P), yield* packCsr(job, R)];
    return { P, R, prolong, restrict };
  };
}
