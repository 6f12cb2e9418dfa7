/**
 * The two products of Gram–Schmidt, between a tall basis V and a few vectors W, which are column-major. They are bound
 * by reading V, so a CPU takes a strip of rows at a time, and packs nothing as GEMM would.
 */
import {
  constant,
  type Expr,
  foldLanes,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  reduceTree,
  type Source,
  splat,
  type Value,
  variable,
} from '../../compiler/language.js';
import { bytesOf, type DType, isComplex } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import {
  adjointOf,
  copyMatrix,
  newMatrix,
  type MatrixView,
  multiply,
  submatrix,
  type Submatrix,
  transposeOf,
} from '../dense/matrix.js';
import { inSteps } from '../gemm/cpu-tile.js';

/** The rows of an item: long enough for the prefetcher, while its part of W stays in the cache. */
const STRIP = 2048;

/** Columns of V that are read side by side: for one vector, and for a block, whose sums or weights fill the registers. */
const STREAMS = { single: 8, summed: 2, subtracted: 4 };

const VECTOR_BYTES = 32;

const add = (x: Value, y: Value): Value => x.add(y);

/** `lanes` elements down a column. */
const runAt = (A: MatrixView<Source<Value>>, i: Expr, j: Expr | number, lanes: number): Value =>
  A.buffer.vectorAt(A.indexOf(i, j), lanes);

const stripProducts = memo((type: DType, width: number) => {
  const params = { V: submatrix(type, 'input'), W: submatrix(type, 'input'), sums: output(type) };
  return kernel('stripProducts', params, ({ V, W, sums }, strip) => {
    const [top, lanes] = [strip.mul(STRIP), VECTOR_BYTES / bytesOf(type)];
    inSteps(V.cols, STREAMS[width === 1 ? 'single' : 'summed'], (first, count) => {
      const [wide, rest] = [lanes, 1].map((length) =>
        sequence(count * width).map(() => variable(splat<Value>(constant(type, 0), length))),
      );
      inSteps(V.rows.sub(top).min(STRIP), lanes, (i, length) => {
        const vs = sequence(count).map((p) => runAt(V, top.add(i), first.add(p), length).conj());
        const ws = sequence(width).map((j) => runAt(W, top.add(i), j, length));
        (length > 1 ? wide : rest).forEach((sum, at) =>
          sum.set(sum.add(vs[Math.floor(at / width)].mul(ws[at % width]))),
        );
      });
      const start = strip.mul(V.cols).add(first).mul(width);
      wide.forEach((sum, at) => sums.store(start.add(at), foldLanes(sum.get(), add).add(rest[at])));
    });
  });
});

const addStrips = memo((type: DType) =>
  kernel('addStrips', { sums: input(type), strips: int, C: submatrix(type, 'output') }, ({ sums, strips, C }, at) => {
    const total = variable<Value>(constant(type, 0));
    forRange(0, strips, (strip) => total.set(total.add(sums.at(strip.mul(C.rows).mul(C.cols).add(at)))));
    C.store(at.div(C.cols), at.rem(C.cols), total);
  }),
);

/** C = Vᴴ·W, where W has at most eight columns. */
export function componentsAlong(job: Job, V: Submatrix, W: Submatrix, C: Submatrix): void {
  if (job.onGpu && !isComplex(V.buffer.type)) return multiply(job, transposeOf(V), W, C);
  if (job.onGpu) {
    // GEMM copies a factor to conjugate it, and W is the smaller.
    const adjoint = newMatrix(job, V.buffer.type, W.cols, V.cols);
    multiply(job, adjointOf(W), V, adjoint);
    return copyMatrix(job, adjointOf(adjoint), C);
  }
  const [{ type }, strips] = [V.buffer, Math.ceil(V.rows / STRIP)];
  const sums = job.alloc(type, strips * C.rows * C.cols);
  job.run(stripProducts(type, W.cols), strips, { V, W, sums }, V.rows * V.cols * W.cols);
  job.run(addStrips(type), C.rows * C.cols, { sums, strips, C }, sums.length);
  job.free(sums);
}

const subtractStrip = memo((type: DType, width: number) => {
  const params = { V: submatrix(type, 'input'), C: submatrix(type, 'input'), W: submatrix(type, 'output') };
  return kernel('subtractStrip', params, ({ V, C, W }, strip) => {
    const [top, lanes] = [strip.mul(STRIP), VECTOR_BYTES / bytesOf(type)];
    inSteps(V.cols, STREAMS[width === 1 ? 'single' : 'subtracted'], (first, count) => {
      const weights = sequence(width).map((j) => sequence(count).map((p) => C.at(first.add(p), j)));
      inSteps(V.rows.sub(top).min(STRIP), lanes, (i, length) => {
        const vs = sequence(count).map((p) => runAt(V, top.add(i), first.add(p), length));
        const sums = weights.map((column) =>
          reduceTree(
            vs.map((v, p) => v.mul(column[p])),
            add,
          ),
        );
        const results = sums.map((sum, j) => runAt(W, top.add(i), j, length).sub(sum));
        results.forEach((result, j) => W.buffer.store(W.indexOf(top.add(i), j), result));
      });
    });
  });
});

/** W −= V·C, where W has at most eight columns, and is in another buffer than V. */
export function subtractComponents(job: Job, V: Submatrix, C: Submatrix, W: Submatrix): void {
  if (job.onGpu) return multiply(job, V, C, W, { alpha: -1, beta: 1 });
  job.run(subtractStrip(W.buffer.type, W.cols), Math.ceil(V.rows / STRIP), { V, C, W }, V.rows * V.cols * W.cols);
}
