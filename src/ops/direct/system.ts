/** Takes a sparse or dense matrix in: checks it, gives it the form that the kernels want, and scales it. */
import { type Dense, rowMajor, type Tensor } from '../../arrays/array.js';
import { cooOf, entriesIn } from '../../arrays/convert.js';
import { Entries, type Pattern } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { ArgumentError, SingularError } from '../../core/errors.js';
import type { FactorMethod } from '../../kernels/dense/block-diagonal.js';
import { converted } from '../../kernels/dense/strided.js';
import type { FactorType } from '../../kernels/dense/trapezoid.js';
import { exponentsOf, type Matching, matchRows } from '../../kernels/direct/matching.js';
import type { PivotFailure } from '../../kernels/direct/pivots.js';
import { type Mirrors, scaleEntries, type Scales, SCALING_FAULTS } from '../../kernels/direct/scaling.js';
import { blockPattern, type TwoWayMatrix } from '../../kernels/direct/system.js';
import type { CsrIndex } from '../../kernels/levels/csr.js';
import { mirrorPlaces } from '../../kernels/levels/mirror.js';
import { transposedPattern } from '../../kernels/ordering/graph.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { asymmetryAllowed, inexactOf, notHermitian } from '../dense/checks.js';

export interface SystemToFactor {
  readonly method: FactorMethod;
  readonly matrix: TwoWayMatrix;
  /** The dtype that it came in. */
  readonly dtype: DType;
  /** Of a sparse matrix: the pattern that its analysis is kept with. */
  readonly pattern?: Pattern;
  /** Of a dense one, or a batch, which is factored as the blocks of one matrix: the rows of each. */
  readonly blockSize?: number;
  /** Kept by `matchingOf`. */
  matching?: Matching;
}

/** Factors are in double precision on a device that has it, whatever the matrix's dtype. */
export function factorTypeOf({ capabilities }: Backend, dtype: DType): FactorType {
  if (capabilities.f64) return isComplex(dtype) ? 'c128' : 'f64';
  return isComplex(dtype) ? 'c64' : 'f32';
}

/** Single precision stays single, and whole numbers become the device's widest. */
export function solutionTypeOf(device: Backend, dtype: DType): FactorType {
  return device.capabilities.f64 ? inexactOf(dtype) : factorTypeOf(device, dtype);
}

const ADVICE: Readonly<Record<FactorMethod, [fault: string, wayOut: string]>> = {
  cholesky: ['not positive definite', 'Use ldl, which takes an indefinite one.'],
  ldl: ['singular', 'Use lsqr or pinv for a least-squares solution.'],
  lu: ['singular', 'Use lsqr or pinv for a least-squares solution.'],
};

export function singularError(
  { operation }: Job,
  { method, blockSize, matrix }: Pick<SystemToFactor, 'method' | 'blockSize'> & Partial<SystemToFactor>,
  column: number,
  finding: PivotFailure['finding'],
): SingularError {
  const [fault, wayOut] = ADVICE[method];
  const isBatch = blockSize !== undefined && blockSize !== matrix?.rows.rows;
  const subject = isBatch ? `matrix ${Math.floor(column / blockSize)} of the batch` : 'the matrix';
  const own = isBatch ? column % blockSize : column;
  const pivot = `the pivot of column ${own} is ${finding === 'noise' ? 'lost in rounding' : finding}`;
  return new SingularError(`${operation}: ${subject} is ${fault}: ${pivot}. ${wayOut}`, own);
}

/** With fewer entries than columns, one of the first is empty. Nothing as long as a side is allocated to find it. */
export function* emptyColumnOf(job: Job, A: Tensor): Steps<number | undefined> {
  if (A.kind === 'dense' || A.data.value.pattern.nnz >= A.shape[1]) return undefined;
  const columns = yield* job.read(cooOf(job, A).coords[1]);
  const isUsed = new Uint8Array(columns.length + 1);
  for (const column of columns) isUsed[column] = 1;
  return isUsed.indexOf(0);
}

export function* onHost(job: Job, A: CsrIndex): Steps<CsrIndex> {
  const { rows, cols, nnz } = A;
  return { rows, cols, nnz, ptr: yield* job.toHost(A.ptr), idx: yield* job.toHost(A.idx) };
}

/** The elements are copied, since their owner may write to them. */
function denseSystem(job: Job, method: FactorMethod, A: Dense): SystemToFactor {
  const blockSize = A.shape[A.shape.length - 1];
  const elements = rowMajor(job, A, factorTypeOf(job.device, A.dtype)) as DeviceBuffer<FactorType>;
  const values = elements === A.data.value ? job.clone(elements) : elements;
  const matrix = { ...blockPattern(job, A.shape.length === 2 ? 1 : A.shape[0], blockSize), values };
  return { method, matrix, dtype: A.dtype, blockSize };
}

/** `Entries` must be in compressed rows. */
export function* systemOf(job: Job, method: FactorMethod, A: Tensor | Entries): Steps<SystemToFactor> {
  if (!(A instanceof Entries) && A.kind === 'dense') return denseSystem(job, method, A);
  const empty = A instanceof Entries ? undefined : yield* emptyColumnOf(job, A);
  if (empty !== undefined) throw singularError(job, { method }, empty, 'zero');
  const { pattern, values } = job.own((A instanceof Entries ? A : yield* entriesIn(job, A, CSR)).retain());
  const rows = pattern.csr;
  const columns = yield* pattern.derive(job, 'transposed pattern', () => transposedPattern(job, rows));
  const inexact = converted(job, values, factorTypeOf(job.device, values.type)) as DeviceBuffer<FactorType>;
  return { method, matrix: { rows, columns, values: inexact }, dtype: values.type, pattern };
}

function* positionOf(
  job: Job,
  { matrix: { rows }, blockSize = Infinity }: SystemToFactor,
  entry: number,
): Steps<number[]> {
  const row = (yield* job.read(rows.ptr)).findIndex((start) => start > entry) - 1;
  const position = [row % blockSize, (yield* job.readInt(rows.idx, entry)) % blockSize];
  return blockSize < rows.rows ? [Math.floor(row / blockSize), ...position] : position;
}

export function mirrorsOf(job: Job, { method, matrix: { rows, columns }, dtype }: SystemToFactor): Mirrors | undefined {
  if (method === 'lu') return undefined;
  return {
    mirrors: columns.idx.allocation === rows.idx.allocation ? columns.source : mirrorPlaces(job, rows),
    tolerance: asymmetryAllowed(solutionTypeOf(job.device, dtype)),
  };
}

/** Scales by the largest entries, and the number of zeros on the diagonal. */
export interface Survey {
  readonly scales: Scales;
  readonly gaps: number;
}

/** Refuses a matrix that is not finite, or that should be Hermitian and is not. */
export function* checkedScales(job: Job, system: SystemToFactor): Steps<Survey> {
  const { method, matrix } = system;
  const { rows, values } = matrix;
  const { scales, faults } = scaleEntries(job, method, matrix, mirrorsOf(job, system));
  const found = yield* job.read(faults);
  const [notFinite, unmirrored] = [found[SCALING_FAULTS.notFinite], found[SCALING_FAULTS.unmirrored]];
  if (notFinite < rows.nnz) {
    const value = (yield* job.read(values, notFinite, 1)).find((part) => !Number.isFinite(part));
    const place = (yield* positionOf(job, system, notFinite)).join(', ');
    throw new ArgumentError(`${job.operation}: entry (${place}) is ${value}. Every entry must be finite.`);
  }
  if (unmirrored === rows.nnz) return { scales, gaps: found[SCALING_FAULTS.gaps] };
  throw notHermitian(job.operation, yield* positionOf(job, system, unmirrored), 'Store both triangles, or use lu.');
}

/** The heaviest matching, on the host. A matrix that has none is refused. */
export function* matchingOf(job: Job, system: SystemToFactor): Steps<Matching> {
  if (system.matching) return system.matching;
  const { rows, values } = system.matrix;
  const found = yield* matchRows(job.host, yield* onHost(job, rows), yield* job.toHost(exponentsOf(job, values)));
  if (typeof found === 'number') throw singularError(job, system, found, 'zero');
  return (system.matching = found);
}
