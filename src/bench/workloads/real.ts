/** Workloads from the user's files. */
import { readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { SparseArray } from '../../api/arrays.js';
import { bisect, forRange, input, int, kernel, memo, output } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { imaginaryPart, realPart, showScalar } from '../../core/scalar.js';
import { readSparse } from '../../io/index.js';
import { printable } from '../../io/origin.js';
import type { Backend } from '../../runtime/backend.js';
import { backendOf, bufferOf, csrOf, vectorFrom } from '../buffers.js';
import { patternByRows, patternOf, positionsBy } from './patterns.js';
import { shuffled } from './shuffle.js';
import type { OwnValues, Workload } from './workload.js';

/**
 * `tiled` repeats a matrix down the diagonal. `permuted` shuffles its labels first, and `scattered` shuffles the labels
 * of the whole tiling. `own` leaves it as it is.
 */
export const REAL_FORMS = ['tiled', 'permuted', 'scattered', 'own'] as const;
export type RealForm = (typeof REAL_FORMS)[number];

const csr = { rows: int, cols: int, ptr: input('i32'), idx: input('i32') };

const makeTiling = patternByRows('tile', csr, ({ rows, cols, ptr, idx }, row, emit) => {
  const [shift, source] = [row.div(rows).mul(cols), row.rem(rows)];
  forRange(ptr.at(source), ptr.at(source.add(1)), (at) => emit(idx.at(at).add(shift)));
});

const makeShuffle = positionsBy('shuffle', csr, ({ rows, cols, ptr, idx }, at) => {
  const row = bisect(0, rows, (candidate) => ptr.at(candidate.add(1)).gt(at));
  return [shuffled(row, rows), shuffled(idx.at(at), cols)];
});

const repeatKernel = memo((dtype: DType) =>
  kernel('repeatValues', { source: input(dtype), period: int, out: output(dtype) }, ({ source, period, out }, at) =>
    out.store(at, source.at(at.rem(period))),
  ),
);

/** Copies down the diagonal, until there are `entries`, or as many rows or columns. */
function tile(A: SparseArray, entries: number): Promise<SparseArray> {
  const [rows, cols] = A.shape;
  const copies = Math.ceil(entries / Math.max(A.nnz, rows, cols, 1));
  return makeTiling(backendOf(A), [copies * rows, copies * cols], copies * A.nnz, csrOf(A)).ready();
}

/** P·A·Qᵀ for random permutations, which are the same if A is square. */
function shuffle(A: SparseArray): Promise<SparseArray> {
  const [rows, cols] = A.shape;
  return patternOf(makeShuffle(backendOf(A), [rows, cols], A.nnz, csrOf(A))).ready();
}

/** The files named, with each folder replaced by the files in it. A 10x folder is one matrix. */
export function matrixFiles(paths: readonly string[]): string[] {
  return paths.flatMap((path) => {
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
    const names = readdirSync(path).filter((name) => !name.startsWith('.'));
    return names.some((name) => name.includes('barcodes.tsv')) ? [path] : names.sort().map((name) => join(path, name));
  });
}

export function matrixName(path: string): string {
  return printable(basename(path).replace(/(?<=.)\.\w+(\.gz)?$/, ''));
}

/** A file's matrix in compressed rows, on the CPU. */
export async function readMatrix(path: string): Promise<SparseArray> {
  const A = await readSparse(path === '-' ? process.stdin : path);
  if (A.shape.length !== 2) {
    throw new ShapeError(`bench: ${printable(path)} has ${A.shape.length} axes, and a matrix is needed.`);
  }
  if (realPart(A.fill) === 0 && imaginaryPart(A.fill) === 0) return A.asFormat('csr');
  throw new ArgumentError(`bench: ${printable(path)} has the fill ${showScalar(A.fill)}, and a fill of 0 is needed.`);
}

/** A file's values, or their real parts, once for each copy of it in `tiling`. */
async function valuesOf(path: string, tiling: SparseArray, dtype: DType): Promise<OwnValues> {
  const file = (await readMatrix(path)).astype(dtype);
  const once = vectorFrom(backendOf(file), dtype, file.nnz, (job) => job.clone(csrOf(file).values));
  const [device, source] = [backendOf(tiling), bufferOf(await once.to(tiling.device).ready())];
  const values = vectorFrom(device, dtype, tiling.nnz, (job) => {
    const out = job.alloc(dtype, tiling.nnz);
    job.run(repeatKernel(dtype), out.length, { source, period: source.length, out });
    return out;
  });
  return { values, distinct: new Set(once.toTypedArray()).size };
}

/** Each file in each form, tiled to about `entries`. */
export function realWorkloads(paths: readonly string[], forms: readonly RealForm[], entries: number): Workload[] {
  return forms.flatMap((form) =>
    matrixFiles(paths).map((path): Workload => {
      async function pattern(device: Backend, scale: number): Promise<SparseArray> {
        const file = await readMatrix(path);
        const A = await file.withValues(new Float32Array(file.nnz)).to(device).ready();
        if (form === 'own') return A;
        const tiling = await tile(form === 'permuted' ? await shuffle(A) : A, entries * scale);
        return form === 'scattered' ? shuffle(tiling) : tiling;
      }
      const ownValues = (tiling: SparseArray, dtype: DType): Promise<OwnValues> => valuesOf(path, tiling, dtype);
      if (form === 'tiled') return { name: matrixName(path), group: 'real', pattern, ownValues };
      if (form === 'own') return { name: `${matrixName(path)} own`, group: 'own size', pattern, ownValues };
      return { name: `${matrixName(path)} ${form}`, group: form, pattern };
    }),
  );
}
