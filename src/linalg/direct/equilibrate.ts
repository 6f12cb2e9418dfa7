/** Scales a matrix so that pivots and residuals can be compared, whatever units its rows and columns were in. */
import { partsOf } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { FAULT, scaleMatrix } from '../../kernels/factor/scaling.js';
import { adoptAll, type Lists, NONE } from '../../kernels/ordering/records.js';
import type { Job, Steps } from '../../runtime/job.js';
import { asymmetryAllowed, notHermitian } from '../dense/decompositions.js';
import type { SquareMatrix, Values } from './input.js';

/** A square pattern by rows and by columns. Entry `q` of the columns is entry `source[q]` of the rows. */
export interface Pattern {
  readonly n: number;
  readonly rows: Lists;
  readonly columns: Lists & { readonly source: Int32Array };
}

/** `values` are those of diag(rowScale)·A·diag(columnScale), in the order of the rows. */
export interface Equilibrated {
  readonly values: Values;
  readonly rowScale: Float64Array;
  readonly columnScale: Float64Array;
}

/** The elements that scaling touches, for each number in the matrix. */
const TOUCHES = 8;

/** For each entry, its mirror image, or −1 if that is not stored. */
function mirrorsOf({ rows: { ptr, idx }, columns }: Pattern): Int32Array {
  if (idx === columns.idx) return columns.source;
  const mirrors = new Int32Array(idx.length);
  for (let i = 0; i + 1 < ptr.length; i++) {
    const end = columns.ptr[i + 1];
    for (let p = ptr[i], q = columns.ptr[i]; p < ptr[i + 1]; p++) {
      while (q < end && columns.idx[q] < idx[p]) q++;
      mirrors[p] = q < end && columns.idx[q] === idx[p] ? columns.source[q] : NONE;
    }
  }
  return mirrors;
}

function* notFinite(job: Job, { rows: { ptr, idx }, values }: SquareMatrix, row: number): Steps<ArgumentError> {
  const numbers = yield* job.read(values, ptr[row], ptr[row + 1] - ptr[row]);
  const at = numbers.findIndex((number) => !Number.isFinite(number));
  const column = idx[ptr[row] + Math.floor(at / partsOf(values.type))];
  return new ArgumentError(
    `${job.operation}: entry (${row}, ${column}) is ${numbers[at]}. Every entry must be finite.`,
  );
}

/** Refuses a matrix that is not finite, or that should be Hermitian and is not. */
export function* equilibrate(job: Job, pattern: Pattern, A: SquareMatrix, hermitian: boolean): Steps<Equilibrated> {
  const { n, rows } = pattern;
  const { type, length } = A.values;
  const rowScale = new Float64Array(n);
  const scaled = { values: job.alloc(type, length), rowScale, columnScale: hermitian ? rowScale : new Float64Array(n) };
  const faults = Int32Array.of(NONE, NONE);
  const args = {
    n,
    rows: adoptAll(job, rows),
    given: A.values,
    values: scaled.values,
    rowScale: job.adopt('f64', rowScale),
    faults: job.adopt('i32', faults),
    columnScale: hermitian ? undefined : job.adopt('f64', scaled.columnScale),
    columnExponent: hermitian ? undefined : job.zeros('i32', n),
    mirror: hermitian ? job.adopt('i32', mirrorsOf(pattern)) : undefined,
    tolerance: asymmetryAllowed(A.dtype),
  };
  job.run(scaleMatrix(type, hermitian), 1, args, TOUCHES * partsOf(type) * length);
  if (faults[FAULT.notFinite] !== NONE) throw yield* notFinite(job, A, faults[FAULT.notFinite]);
  const stray = faults[FAULT.asymmetric];
  if (stray === NONE) return scaled;
  const row = rows.ptr.findIndex((start) => start > stray) - 1;
  throw notHermitian(job.operation, [row, rows.idx[stray]], 'Store both triangles, or use lu.');
}
