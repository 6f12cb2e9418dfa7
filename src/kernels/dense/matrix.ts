/** Blocks of dense matrices, as the blocked factorisations name them: views, copies and products. */
import {
  type ArgumentsOf,
  type BoundOf,
  cast,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  type Memory,
  output,
  type Param,
  type Params,
  type Source,
  struct,
  type Value,
  view,
} from '../../compiler/language.js';
import { type DType, isComplex } from '../../core/dtype.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { runProducts } from '../gemm/gemm.js';
import type { GemmFactor } from '../gemm/problem.js';

/** A view: element (i, j) is at offset + i·rowStride + j·colStride. One of the strides is 1. */
export interface Submatrix {
  readonly buffer: DeviceBuffer<DType>;
  readonly rows: number;
  readonly cols: number;
  readonly offset: number;
  readonly rowStride: number;
  readonly colStride: number;
  /** Its elements are the conjugates of those stored. `copyMatrix` and `multiply` heed this; a kernel is given a copy. */
  readonly conjugated?: boolean;
}

export function rowMajorMatrix(buffer: DeviceBuffer<DType>, rows: number, cols: number): Submatrix {
  return { buffer, rows, cols, offset: 0, rowStride: cols, colStride: 1, conjugated: false };
}

export function columnMajorMatrix(buffer: DeviceBuffer<DType>, rows: number, cols: number): Submatrix {
  return { buffer, rows, cols, offset: 0, rowStride: 1, colStride: rows, conjugated: false };
}

/** A column-major matrix whose content is unspecified. */
export function newMatrix(job: Job, type: DType, rows: number, cols: number): Submatrix {
  return columnMajorMatrix(job.alloc(type, rows * cols), rows, cols);
}

/** The block whose corner is (top, left): by default, all that lies below and to the right of it. */
export function blockOf(A: Submatrix, top: number, left: number, rows = A.rows - top, cols = A.cols - left): Submatrix {
  const { buffer, rowStride, colStride, conjugated } = A;
  return {
    buffer,
    rows,
    cols,
    offset: A.offset + top * rowStride + left * colStride,
    rowStride,
    colStride,
    conjugated,
  };
}

export function transposeOf({ buffer, rows, cols, offset, rowStride, colStride, conjugated }: Submatrix): Submatrix {
  return { buffer, rows: cols, cols: rows, offset, rowStride: colStride, colStride: rowStride, conjugated };
}

export function adjointOf(A: Submatrix): Submatrix {
  return { ...transposeOf(A), conjugated: isComplex(A.buffer.type) && !A.conjugated };
}

const PLACES = { rows: int, cols: int, offset: int, rowStride: int, colStride: int };

/** A `Submatrix` as a kernel sees it. */
export class MatrixView<S extends Source<Value> = Memory<Value>> {
  readonly rows: Expr;
  readonly cols: Expr;
  readonly buffer: S;

  constructor(private readonly fields: BoundOf<typeof PLACES> & { buffer: S }) {
    ({ rows: this.rows, cols: this.cols, buffer: this.buffer } = fields);
  }

  indexOf(i: Expr | number, j: Expr | number): Expr {
    const { offset, rowStride, colStride } = this.fields;
    return offset.add(colStride.mul(j)).add(rowStride.mul(i));
  }

  at(i: Expr | number, j: Expr | number): Value {
    return this.buffer.at(this.indexOf(i, j));
  }

  store(this: MatrixView, i: Expr | number, j: Expr | number, value: Value | number): void {
    this.buffer.store(this.indexOf(i, j), value);
  }
}

/** A kernel's parameter for a `Submatrix`. */
export function submatrix(type: DType, access: 'input'): Param<MatrixView<Source<Value>>, Submatrix>;
export function submatrix(type: DType, access: 'output'): Param<MatrixView, Submatrix>;
export function submatrix(type: DType, access: 'input' | 'output'): Param<MatrixView<Source<Value>>, Submatrix> {
  const buffer: Param<Source<Value>, DeviceBuffer> = access === 'input' ? input(type) : output(type);
  return view(struct({ ...PLACES, buffer }), (fields) => new MatrixView(fields));
}

/** The side of the square that one of a CPU's items takes: whichever way a matrix lies, whole cache lines are used. */
const CPU_TILE = 32;

/** Items for a kernel that calls `forElements`. */
export function countElementItems(job: Job, { rows, cols }: Pick<Submatrix, 'rows' | 'cols'>): number {
  return job.onGpu ? rows * cols : Math.ceil(rows / CPU_TILE) * Math.ceil(cols / CPU_TILE);
}

/** Calls `body` for an item's share of a matrix's elements, down the columns: one on a GPU, and a square on a CPU. */
export function forElements(
  onGpu: boolean,
  { rows, cols }: { rows: Expr; cols: Expr },
  item: Expr,
  body: (i: Expr, j: Expr) => void,
): void {
  if (onGpu) return body(item.rem(rows), item.div(rows));
  const down = rows.ceilDiv(CPU_TILE);
  const [top, left] = [item.rem(down).mul(CPU_TILE), item.div(down).mul(CPU_TILE)];
  forRange(left, cols.min(left.add(CPU_TILE)), (j) => forRange(top, rows.min(top.add(CPU_TILE)), (i) => body(i, j)));
}

/** A kernel that gives each element (i, j) of a matrix its `entry`, as a function that runs it. */
export function tabulation<P extends Params>(
  name: string,
  type: DType,
  params: P,
  entry: (args: BoundOf<P>, i: Expr, j: Expr) => Value,
): (job: Job, target: Submatrix, args: ArgumentsOf<P>) => void {
  const kernelFor = memo((onGpu: boolean) =>
    kernel(name, { target: submatrix(type, 'output'), args: struct(params) }, ({ target, args }, item) =>
      forElements(onGpu, target, item, (i, j) => target.store(i, j, entry(args, i, j))),
    ),
  );
  return (job, target, args) =>
    job.run(kernelFor(job.onGpu), countElementItems(job, target), { target, args }, target.rows * target.cols);
}

const copyEntries = memo((source: DType, type: DType, conjugates: boolean) =>
  tabulation('copyMatrix', type, { from: submatrix(source, 'input') }, ({ from }, i, j) =>
    cast(conjugates ? from.at(i, j).conj() : from.at(i, j), type),
  ),
);

/** to = from, in `to`'s dtype. They are in different buffers. */
export function copyMatrix(job: Job, from: Submatrix, to: Submatrix): void {
  if (to.rowStride !== 1 && to.colStride === 1) return copyMatrix(job, transposeOf(from), transposeOf(to));
  copyEntries(from.buffer.type, to.buffer.type, !from.conjugated !== !to.conjugated)(job, to, { from });
}

/** A matrix that this job made, in `type`: itself, or a column-major copy that takes its place. */
export function roundedTo(job: Job, A: Submatrix, type: DType): Submatrix {
  if (A.buffer.type === type) return A;
  const copy = newMatrix(job, type, A.rows, A.cols);
  copyMatrix(job, A, copy);
  job.free(A.buffer);
  return copy;
}

/** A copy with no gaps and no pending conjugation, which lies the way that A does. */
function detached(job: Job, A: Submatrix, type: DType): Submatrix {
  const copy = (A.rowStride === 1 ? columnMajorMatrix : rowMajorMatrix)(
    job.alloc(type, A.rows * A.cols),
    A.rows,
    A.cols,
  );
  copyMatrix(job, A, copy);
  return copy;
}

/** A matrix whose rows are GEMM's outer axis and whose columns are its depth. */
export function factorOf({ buffer, offset, rowStride, colStride, cols }: Submatrix): GemmFactor {
  const linesAlongDepth = colStride === 1 && (cols > 1 || rowStride !== 1);
  return { buffer, linesAlongDepth, stride: linesAlongDepth ? rowStride : colStride, offset };
}

/**
 * C = alpha·A·B + beta·C, in C's dtype. If beta is 0, C is not read. A and B may lie in C's buffer, even within C: such
 * an operand is copied first, as is one that is conjugated or of another dtype.
 */
export function multiply(
  job: Job,
  A: Submatrix,
  B: Submatrix,
  C: Submatrix,
  { alpha = 1, beta = 0 }: { alpha?: Scalar; beta?: Scalar } = {},
): void {
  if (C.rows === 0 || C.cols === 0) return;
  // The kernels store along C's rows.
  if (C.colStride !== 1) return multiply(job, transposeOf(B), transposeOf(A), transposeOf(C), { alpha, beta });
  const { buffer, offset, rowStride } = C;
  const [a, b] = [A, B].map((M) =>
    M.conjugated || M.buffer.type !== buffer.type || M.buffer.block === buffer.block
      ? detached(job, M, buffer.type)
      : M,
  );
  runProducts(job, {
    m: C.rows,
    n: C.cols,
    k: A.cols,
    span: A.cols,
    a: factorOf(a),
    b: factorOf(transposeOf(b)),
    alpha,
    beta,
    c: { buffer, offset, rowStride, columnStride: 1 },
    batch: [{ size: 1, a: 0, b: 0, c: 0, depth: 0 }],
  });
  if (a !== A) job.free(a.buffer);
  if (b !== B) job.free(b.buffer);
}
