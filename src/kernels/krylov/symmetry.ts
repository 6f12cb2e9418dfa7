/** What a square matrix's entries say about it, found on its device. For a job's body. */
import { epsilonOf } from '../../core/dtype.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { mirrorPlaces } from '../levels/mirror.js';
import { compute, inOrder } from '../map/compute.js';
import type { Term } from '../map/term.js';
import type { WalkOperand } from '../map/walk.js';
import { parentsOf } from '../primitives/search.js';
import { computed, firstSet, type Vector } from './buffers.js';
import { valuesAt } from './diagonal.js';

export type Position = readonly [row: number, column: number];

/** Roundings by which two entries that were assembled apart may differ. */
const ROUNDINGS = 64;

/** Whether an entry is not, to rounding, the conjugate of its mirror image; or is not finite. `scale` is √|aᵢᵢ·aⱼⱼ|. */
export function isUnlikeMirror(value: Term, scale: Term, mirror: Term): Term {
  const tolerance = ROUNDINGS * epsilonOf(value.dtype);
  return value.sub(mirror.conj()).abs().le(scale.maximum(value.abs()).mul(tolerance)).not();
}

/** The first entry for which `test` holds of its value, √|aᵢᵢ·aⱼⱼ|, and what `extra` gives for it. */
function* findEntry(
  job: Job,
  A: Csr,
  diagonal: Vector,
  extra: (rows: Indices) => WalkOperand[],
  test: (value: Term, scale: Term, ...others: Term[]) => Term,
): Steps<Position | undefined> {
  if (A.nnz === 0) return undefined;
  const rows = parentsOf(job, A.ptr, A.nnz);
  const roots = computed(job, [diagonal], (entry) => entry.abs().sqrt());
  const operands = [inOrder(A.values), valuesAt(roots, rows), valuesAt(roots, A.idx), ...extra(rows)];
  const flags = compute(job, [A.nnz], operands, (value, left, right, ...others) =>
    test(value, left.mul(right), ...others),
  );
  const place = yield* firstSet(job, flags);
  return place < 0 ? undefined : [yield* job.readInt(rows, place), yield* job.readInt(A.idx, place)];
}

/** An entry that is unlike its mirror image. */
export function findAsymmetricEntry(job: Job, A: Csr, diagonal: Vector): Steps<Position | undefined> {
  const mirrors = (rows: Indices): WalkOperand[] => [valuesAt(A.values, mirrorPlaces(job, A, rows))];
  return findEntry(job, A, diagonal, mirrors, isUnlikeMirror);
}

/** An entry that shows a Hermitian matrix not to be positive definite: aᵢᵢ ≤ 0, or |aᵢⱼ|² ≥ aᵢᵢ·aⱼⱼ. */
export function* findIndefiniteEntry(job: Job, A: Csr, diagonal: Vector): Steps<Position | undefined> {
  const row = yield* firstSet(
    job,
    computed(job, [diagonal], (entry) => entry.real.gt(0).not()),
  );
  if (row >= 0) return [row, row];
  const coordinates = (rows: Indices): WalkOperand[] => [inOrder(rows), inOrder(A.idx)];
  return yield* findEntry(job, A, diagonal, coordinates, (value, scale, i, j) => i.gt(j).and(value.abs().ge(scale)));
}
