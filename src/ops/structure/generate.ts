/** Sparse arrays from a rule: diagonals, and random positions. */
import { makeSparse, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { cooOf, densePositions, entriesOfSorted } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR, sameFormat } from '../../arrays/format.js';
import { type CreateOptions, deviceOf, dtypeOf, isList, naturalDType } from '../../arrays/input.js';
import { type DType, isComplex, isFloat, promote, realOf } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { checkEntries } from '../../core/limits.js';
import { checkInteger } from '../../core/options.js';
import { isZero, toScalar } from '../../core/scalar.js';
import { checkShape, sameList, sequence, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { filled } from '../../kernels/dense/fill.js';
import { packStrided } from '../../kernels/dense/strided.js';
import { sortEntries } from '../../kernels/levels/canonical.js';
import { iota } from '../../kernels/primitives/move.js';
import { keyOf } from '../../kernels/random/philox.js';
import { type Diagonal, diagonalRows, JoinedEntries } from '../../kernels/structure/combine.js';
import { samplePositions, sampleValues } from '../../kernels/structure/sample.js';
import { commonDevice } from '../checks.js';
import { denseFrom } from '../create-dense.js';
import { toDense } from './convert.js';
import { checkMatrixShape, formatOf, type SparseOptions } from './create.js';
import type { FormatOption } from './join.js';
import { checkOffset, diagonalSpan } from './slice.js';
import type { Listed } from './listed.js';

export interface EyeOptions extends CreateOptions, FormatOption {
  /** By default as many as rows. */
  readonly cols?: number;
  /** Which diagonal has the ones: above the main one if positive. By default 0. */
  readonly k?: number;
}

export interface SparseRandomOptions extends SparseOptions {
  /** The share of positions that are stored, from 0 to 1. Give this or `nnz`. */
  readonly density?: number;
  readonly nnz?: number;
  /** The same seed gives the same array on every device. By default a fresh one. */
  readonly seed?: number;
}

export function eye(operation: string, rows: unknown, options?: EyeOptions): Sparse {
  const device = deviceOf(operation, options);
  const dtype = dtypeOf(operation, options, device.defaultDType);
  const shape = checkShape(operation, [rows, options?.cols ?? rows]);
  const { row, col, length } = diagonalSpan(shape, checkOffset(operation, options?.k ?? 0));
  const layout = {
    ...formatOf(operation, options, shape, length),
    device,
    dtype,
    shape,
    fill: toScalar(operation, 0, dtype),
  };
  return makeSparse(operation, layout, (job) => {
    const [idx, values] = [iota(job, length, col), filled(job, dtype, length, 1)];
    if (sameFormat(layout, CSR) && length === shape[0])
      return Entries.ofCsr(job, { rows: length, cols: shape[1], ptr: iota(job, length + 1), idx, values });
    const coo = { coords: [iota(job, length, row), idx], values };
    return entriesOfSorted(job, coo, layout);
  });
}

/** Each diagonal as a vector, or as one value for all of it. A sparse one stays so if it lacks only zeros. */
function diagonalValues(operation: string, diagonals: readonly Listed[], options: CreateOptions | undefined): Tensor[] {
  const placed = diagonals.find((one) => one.kind !== 'host');
  const device = options?.device === undefined && placed ? placed.device : deviceOf(operation, options);
  return diagonals.map((one, k) => {
    let array = one.kind === 'sparse' && (sizeOf(one.shape) === 1 || !isZero(one.fill)) ? toDense(one, operation) : one;
    if (array.kind === 'host') {
      const dtype = dtypeOf(operation, options, naturalDType(isList(array.data) ? array.data : [array.data], device));
      // Plain numbers in a list are each a whole value, even of a complex matrix.
      array = denseFrom(operation, array.data, {
        device,
        dtype,
        ...(Array.isArray(array.data) && { shape: [array.data.length] }),
      });
    }
    commonDevice(operation, { device }, array);
    if (array.shape.length <= 1) return array;
    throw new ShapeError(
      `${operation}: diagonal ${k} must be a number or a vector, not of shape ${show(array.shape)}.`,
    );
  });
}

/** As in arithmetic, a lone real number does not widen a vector of floats. */
function diagonalsDType(vectors: readonly Tensor[]): DType | undefined {
  const hasFloats = vectors.some(({ shape, dtype }) => shape.length === 1 && isFloat(realOf(dtype)));
  const counted = vectors.filter(({ shape, dtype }) => !hasFloats || shape.length === 1 || isComplex(dtype));
  return counted.length > 0 ? counted.map(({ dtype }) => dtype).reduce(promote) : undefined;
}

export function diags(
  operation: string,
  diagonals: readonly Listed[],
  offsetList: readonly unknown[],
  dimensions: unknown,
  options?: CreateOptions & FormatOption,
): Sparse {
  const offsets = offsetList.map((offset) => checkOffset(operation, offset));
  if (offsets.length !== diagonals.length || new Set(offsets).size < offsets.length) {
    throw new ArgumentError(
      `${operation}: each of the ${diagonals.length} diagonals needs an offset of its own, not ${show(offsetList)}.`,
    );
  }
  const vectors = diagonalValues(operation, diagonals, options);
  const sides = vectors.flatMap(({ shape }, k) => (shape.length === 1 ? [shape[0] + Math.abs(offsets[k])] : []));
  if (dimensions === undefined && sides.length === 0)
    throw new ShapeError(`${operation}: no diagonal is a list, so give a shape.`);
  const side = sides.reduce((a, b) => Math.max(a, b), 0);
  const shape = checkMatrixShape(operation, dimensions ?? [side, side]);
  const spans = offsets.map((offset) => diagonalSpan(shape, offset));
  vectors.forEach((vector, k) => {
    const given = sizeOf(vector.shape);
    if (given === 1 || given === spans[k].length) return;
    throw new ShapeError(
      `${operation}: diagonal ${offsets[k]} of shape ${show(shape)} has ${spans[k].length} elements, and ${given} are given.`,
    );
  });

  const device = vectors[0]?.device ?? deviceOf(operation, options);
  const dtype = dtypeOf(operation, options, diagonalsDType(vectors) ?? device.defaultDType);
  const countBy = (stored: (vector: Sparse) => number): number =>
    vectors.reduce((sum, vector, k) => sum + (vector.kind === 'sparse' ? stored(vector) : spans[k].length), 0);
  const layout = {
    ...formatOf(operation, options, shape, checkEntries(operation, countBy(densePositions))),
    device,
    dtype,
    shape,
    fill: toScalar(operation, 0, dtype),
  };
  const [outer] = layout.order;
  // In this order, the entries of each row (or column) come in order too.
  const fromTheLeft = sequence(offsets.length).sort((a, b) => (offsets[a] - offsets[b]) * (outer === 0 ? 1 : -1));
  return makeSparse(operation, layout, (job) => {
    const parts = fromTheLeft.map((k): Diagonal => {
      const [{ row, col, length }, vector] = [spans[k], vectors[k]];
      if (vector.kind === 'dense') return { row, col, count: length, values: rowMajor(job, vector) };
      const { coords, values } = cooOf(job, vector);
      return { row, col, count: values.length, steps: coords[0], values };
    });
    const total = checkEntries(
      operation,
      countBy(({ data }) => data.value.pattern.nnz),
    );
    if (sameList(layout.levels, CSR.levels)) {
      const lines = outer === 0 ? parts : parts.map((part) => ({ ...part, row: part.col, col: part.row }));
      return Entries.ofCsr(job, diagonalRows(job, lines, outer === 0 ? shape : shape.toReversed(), dtype));
    }
    const joined = new JoinedEntries(job, shape, dtype, total);
    for (const { row, col, count, steps = iota(job, count), values: buffer } of parts) {
      const values = packStrided(job, { buffer, shape: [count], strides: [buffer.length > 1 ? 1 : 0] }, dtype);
      joined.append({ coords: [steps, steps], values }, [row, col]);
      job.free(steps, values);
    }
    return entriesOfSorted(
      job,
      sortEntries(job, joined.coo, shape, offsets.length > 1 ? [outer] : [], { overwrite: true }),
      layout,
    );
  });
}

function countOf(operation: string, size: number, { density, nnz }: SparseRandomOptions): number {
  if ((density === undefined) === (nnz === undefined))
    throw new ArgumentError(`${operation}: give either density or nnz.`);
  if (nnz !== undefined) return checkInteger(operation, 'nnz', nnz, 0, Math.min(size, Number.MAX_SAFE_INTEGER));
  if (typeof density === 'number' && density >= 0 && density <= 1)
    return density === 0 ? 0 : Math.round(density * size);
  throw new ArgumentError(`${operation}: density must be from 0 to 1, not ${show(density)}.`);
}

export function random(operation: string, dimensions: unknown, options?: SparseRandomOptions): Sparse {
  const device = deviceOf(operation, options);
  const dtype = dtypeOf(operation, options, device.defaultDType);
  const shape = checkShape(operation, dimensions);
  const count = checkEntries(operation, countOf(operation, sizeOf(shape), options ?? {}));
  const key = keyOf(options?.seed === undefined ? undefined : checkInteger(operation, 'seed', options.seed));
  const layout = {
    ...formatOf(operation, options, shape, count),
    device,
    dtype,
    shape,
    fill: toScalar(operation, options?.fill ?? 0, dtype),
  };
  return makeSparse(operation, layout, function* (job) {
    const coo = {
      coords: yield* samplePositions(job, shape, count, key),
      values: sampleValues(job, dtype, count, key),
    };
    return yield* entriesOfSorted(job, coo, layout, sequence(shape.length));
  });
}
