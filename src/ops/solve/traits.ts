/** What a matrix's entries say about how to solve with it. */
import { type Dense, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { epsilonOf } from '../../core/dtype.js';
import { isZero } from '../../core/scalar.js';
import { converted } from '../../kernels/dense/strided.js';
import { computed, type Vector } from '../../kernels/krylov/buffers.js';
import { censusOf } from '../../kernels/krylov/census.js';
import { diagonalOf } from '../../kernels/krylov/diagonal.js';
import { findAsymmetricEntry, findIndefiniteEntry } from '../../kernels/krylov/symmetry.js';
import { compute, inOrder } from '../../kernels/map/compute.js';
import type { Term } from '../../kernels/map/term.js';
import { type Selection, selectNonzero } from '../../kernels/primitives/select.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Task } from '../../runtime/task.js';
import { randomise } from '../krylov/magnitudes.js';
import { workingType } from '../krylov/operator.js';
import { abs2, Workspace } from '../krylov/workspace.js';
import { reduce } from '../reduce/reduce.js';
import { euclidean, extreme } from '../reduce/statistics.js';
import type { SolveRequest } from './request.js';

export interface Traits {
  readonly isHermitian: boolean;
  /** Whether it is Hermitian, and no single entry says that it is not positive definite. */
  readonly mayBeDefinite: boolean;
  /** Whether some row is so long that multigrid's products would fill in. */
  readonly hasHubs: boolean;
  /** Whether the diagonal has a zero, which rules out the quick preconditioners. */
  readonly hasGaps: boolean;
  /** Whether it is Hermitian, and nearly all of its diagonal is zero. */
  readonly isHollow: boolean;
  /** Whether a definite matrix has a positive entry off the diagonal, as plain diffusion has not. Multigrid is then slower. */
  readonly hasPositiveCouplings: boolean;
  readonly entries: number;
}

const HUB_LENGTH = 1000;

/** A saddle point has fewer constraints than unknowns, so it has zeros in under half of its diagonal. */
const HOLLOW_SHARE = 0.75;

function* sparseTraits(job: Job, matrix: Sparse): Steps<Traits> {
  const stored = (yield* entriesIn(job, matrix, CSR)).csr;
  const csr = { ...stored, values: converted(job, stored.values, workingType(job.device, [matrix.dtype])) };
  const ends = [inOrder(csr.ptr), { ...inOrder(csr.ptr), offset: 1 }];
  const hubs = compute(job, [csr.rows], ends, (begin, end) => end.sub(begin).gt(HUB_LENGTH));
  const diagonal = diagonalOf(job, csr);
  const isHermitian = !(yield* findAsymmetricEntry(job, csr, diagonal));
  const mayBeDefinite = isHermitian && !(yield* findIndefiniteEntry(job, csr, diagonal));
  const count = (values: Vector, holds: (value: Term) => Term): Steps<Selection> =>
    selectNonzero(job, computed(job, [values], holds));
  const gaps = mayBeDefinite ? 0 : (yield* count(diagonal, (entry) => entry.eq(0))).count;
  return {
    isHermitian,
    mayBeDefinite,
    hasHubs: (yield* selectNonzero(job, hubs)).count > 0,
    hasGaps: gaps > 0,
    isHollow: isHermitian && gaps >= HOLLOW_SHARE * csr.rows,
    hasPositiveCouplings: mayBeDefinite && (yield* count(csr.values, (entry) => entry.real.gt(0))).count > csr.rows,
    entries: csr.nnz,
  };
}

/** Those of the sparse matrix of its nonzeros. */
function* denseTraits(job: Job, matrix: Dense): Steps<Traits> {
  const [n] = matrix.shape;
  const census = yield* censusOf(job, rowMajor(job, matrix, workingType(job.device, [matrix.dtype])), n);
  const { isHermitian, gaps } = census;
  const mayBeDefinite = isHermitian && !census.hasIndefiniteEntry;
  return {
    isHermitian,
    mayBeDefinite,
    hasHubs: census.longestRow > HUB_LENGTH,
    hasGaps: gaps > 0,
    isHollow: isHermitian && gaps >= HOLLOW_SHARE * n,
    hasPositiveCouplings: mayBeDefinite && census.positives > n,
    entries: census.nonzeros,
  };
}

/** The values of real arrays of one element, on one device. */
export function numbersOf(task: Task, scalars: readonly Dense[]): Promise<number[]> {
  return task.fetch(scalars[0].device, function* (job) {
    const numbers: number[] = [];
    for (const { data } of scalars) numbers.push((yield* job.read(data.value))[0]);
    return numbers;
  });
}

/** The least and the largest norm along an axis. */
export function extremeNorms(task: Task, A: Tensor, axis: number): Promise<number[]> {
  const { operation } = task;
  const ends = task.run(() => {
    const norms = reduce(operation, A, euclidean, { axis });
    return (['min', 'max'] as const).map((end) => reduce(operation, norms, extreme(end)) as Dense);
  });
  return numbersOf(task, ends);
}

/** The sums of each process's numbers. With one process, they are its own. */
export async function summed(task: Task, { A, device }: SolveRequest, numbers: readonly number[]): Promise<number[]> {
  if (!A.partition) return [...numbers];
  using space = new Workspace(task, device, 'f64', A.partition);
  const totals = space.zeros([numbers.length]);
  space.run((job) => job.write(totals.data.value, Float64Array.from(numbers)));
  space.combine(totals);
  return Array.from(await space.read(totals));
}

/** Whether uᴴ·A·v = (A·u)ᴴ·v for random u and v, which tests the entries that are in no process's block. */
async function actsHermitian(task: Task, { A, device, dtype }: SolveRequest, length: number): Promise<boolean> {
  using space = new Workspace(task, device, dtype, A.partition);
  const [[u, v, Au, Av], random, product] = [
    space.vectors(4, length),
    space.zeros([length], space.real),
    A.product(task, dtype),
  ];
  for (const [seed, vector] of [u, v].entries()) {
    randomise(space, random, seed);
    space.copy(vector, random);
  }
  product(u, Au);
  product(v, Av);
  const [real, imaginary, squares] = await space.sums(3, [u, v, Au, Av], (u, v, Au, Av) => {
    const difference = u.mul(Av).sub(Au.conj().mul(v));
    return [difference.real, difference.imag, abs2(Av)];
  });
  return Math.hypot(real, imaginary) <= Math.sqrt(epsilonOf(dtype) * squares);
}

/** Undefined where entries cannot be looked at. Every process gets the same answer. */
export async function traitsOf(task: Task, request: SolveRequest): Promise<Traits | undefined> {
  const { A, device } = request;
  const matrix = A.matrix ?? A.partition?.block?.(task);
  if (!matrix || (matrix.kind === 'sparse' && !isZero(matrix.fill))) return undefined;
  const own = await task.fetch(device, (job) =>
    matrix.kind === 'dense' ? denseTraits(job, matrix) : sparseTraits(job, matrix),
  );
  if (!A.partition) return own;
  const flags = [
    !own.isHermitian,
    !own.mayBeDefinite,
    own.hasHubs,
    own.hasGaps,
    own.hasPositiveCouplings,
    !own.isHollow,
  ];
  const [entries, ...counts] = await summed(task, request, [own.entries, ...flags.map(Number)]);
  const [isAsymmetric, isIndefinite, hasHubs, hasGaps, hasPositiveCouplings, isFilled] = counts.map(
    (count) => count > 0,
  );
  const isHermitian = !isAsymmetric && (await actsHermitian(task, request, matrix.shape[0]));
  return {
    isHermitian,
    mayBeDefinite: isHermitian && !isIndefinite,
    hasHubs,
    hasGaps,
    isHollow: isHermitian && !isFilled,
    hasPositiveCouplings,
    entries,
  };
}
