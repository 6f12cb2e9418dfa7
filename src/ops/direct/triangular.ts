/** Solving with a triangular matrix. Its entries say which triangle it is, and a sparse one keeps the answer. */
import {
  type Dense,
  makeDense,
  rowMajor,
  type Sparse,
  stridedOf,
  type Tensor,
  transposed,
} from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { ArgumentError, SingularError } from '../../core/errors.js';
import { converted, packStrided } from '../../kernels/dense/strided.js';
import type { FactorType } from '../../kernels/dense/trapezoid.js';
import { solveDenseTriangle, solveSparseTriangle, surveyTriangle } from '../../kernels/direct/triangular.js';
import { levelsOf, type Triangle } from '../../kernels/direct/wavefront.js';
import { diagonalPlaces } from '../../kernels/krylov/diagonal.js';
import type { CsrIndex } from '../../kernels/levels/csr.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { checkSquare } from '../dense/checks.js';
import { checkRightSide, promotedFor } from './solve.js';
import { solutionTypeOf } from './system.js';

type Values = DeviceBuffer<FactorType>;

function* triangleOf(job: Job, n: number, values: Values, pattern?: CsrIndex): Steps<Triangle> {
  const { operation } = job;
  const { lower, upper, singular, notFinite } = yield* surveyTriangle(job, n, values, pattern);
  if (notFinite !== undefined)
    throw new ArgumentError(`${operation}: row ${notFinite} has an entry that is not finite.`);
  if (lower !== undefined && upper !== undefined) {
    throw new ArgumentError(
      `${operation}: the matrix is not triangular: row ${lower} has an entry below the diagonal, and row ${upper} has ` +
        'one above it. Take one triangle with tril() or triu(), or use lu.',
    );
  }
  if (singular === undefined) return upper === undefined ? 'lower' : 'upper';
  throw new SingularError(`${operation}: the matrix is singular: entry (${singular}, ${singular}) is zero.`, singular);
}

function* solveSparse(job: Job, T: Sparse, x: Values): Steps<void> {
  const entries = yield* entriesIn(job, T, CSR);
  const { csr } = entries;
  const values = (): Values => converted(job, csr.values, x.type) as Values;
  const sweep = yield* entries.derive(job, 'triangle', function* () {
    const triangle = yield* triangleOf(job, csr.rows, values(), csr);
    return {
      triangle,
      diagonals: diagonalPlaces(job, csr),
      levels: job.onGpu ? yield* levelsOf(job, csr, triangle) : undefined,
    };
  });
  solveSparseTriangle(job, { ...csr, ...sweep, values: values(), diagonal: 'entries' }, x);
}

function* solveDense(job: Job, T: Dense, x: Values): Steps<void> {
  const rows = rowMajor(job, T, x.type) as Values;
  const triangle = yield* triangleOf(job, T.shape[0], rows);
  const lines = triangle === 'upper' ? rows : (rowMajor(job, transposed(T), x.type) as Values);
  if (x.length > 0) solveDenseTriangle(job, T.shape[0], lines, triangle, x);
}

/** The x of T·x = b, for b of shape [n] or [n, k]. */
export function substituteTriangle(operation: string, T: Tensor, b: Dense): Dense {
  const device = commonDevice(operation, T, b);
  checkRightSide(operation, checkSquare(operation, T.shape), b);
  if (T.kind === 'sparse') checkZeroFill(operation, T);
  const dtype = promotedFor({ device, dtype: solutionTypeOf(device, T.dtype) }, b);
  return makeDense(operation, { device, dtype, shape: b.shape }, function* (job) {
    const x = packStrided(job, stridedOf(b), dtype) as Values;
    yield* T.kind === 'sparse' ? solveSparse(job, T, x) : solveDense(job, T, x);
    return x;
  });
}
