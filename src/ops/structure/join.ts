/** Arrays made of other arrays: side by side, stacked, in blocks, or as a Kronecker product. */
import {
  type Dense,
  makeDense,
  makeSparse,
  rowMajor,
  type Sparse,
  type Tensor,
  transposed,
} from '../../arrays/array.js';
import {
  cooOf,
  defaultFormat,
  densePositions,
  entriesIn,
  entriesOfSorted,
  isAffordable,
  reordered,
} from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { checkFormat, CSR, type Format, type LevelFormat, sameFormat } from '../../arrays/format.js';
import { type DType, promote } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { imaginaryPart, realPart, type Scalar, showScalar, toScalar } from '../../core/scalar.js';
import { checkAxis, checkShape, sameList, sequence, type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { type Coo, sortEntries } from '../../kernels/levels/canonical.js';
import { JoinedEntries, stackedRows } from '../../kernels/structure/combine.js';
import { kronEntries, kronRows } from '../../kernels/structure/kron.js';
import { sideBySide } from '../../kernels/structure/rows-cpu.js';
import type { Job } from '../../runtime/job.js';
import type { CreateOptions } from '../../arrays/input.js';
import { checkMatrix, checkZeroFill, commonDevice } from '../checks.js';
import { astype } from '../elementwise/map.js';
import { formatOf, fromDense } from './create.js';
import { reshape } from './reshape.js';

export interface FormatOption {
  readonly format?: Format;
}

export interface JoinOptions extends CreateOptions, FormatOption {
  /** By default 0. */
  readonly axis?: number;
}

/** Cheap rows multiply into dear ones, so a Kronecker product of csr matrices is taken to have no more entries than this. */
const MOST_ASSUMED_ENTRIES = 2 ** 22;

interface Placed {
  readonly array: Tensor;
  readonly corner: readonly number[];
}

const commonDType = (arrays: readonly Tensor[]): DType => arrays.map(({ dtype }) => dtype).reduce(promote);

const total = (numbers: readonly number[]): number => numbers.reduce((sum, number) => sum + number, 0);

const startsOf = (sizes: readonly number[], start = 0): number[] => sizes.map((size) => (start += size) - size);

function entriesBy(job: Job, array: Sparse, order: readonly number[]): Coo {
  return reordered(job, cooOf(job, array), array.shape, array.order, order);
}

function commonFill(operation: string, arrays: readonly Tensor[], dtype: DType): Scalar {
  const fills = arrays.flatMap((array) => (array.kind === 'sparse' ? [toScalar(operation, array.fill, dtype)] : []));
  const [fill = toScalar(operation, 0, dtype)] = fills;
  const isSame = (other: Scalar): boolean =>
    [realPart, imaginaryPart].every((part) => [part(fill)].includes(part(other)));
  const odd = fills.find((other) => !isSame(other));
  if (odd === undefined) return fill;
  throw new ArgumentError(
    `${operation}: the arrays have different fills, ${showScalar(fill)} and ${showScalar(odd)}. Give them one, or use toDense().`,
  );
}

/** The first sparse array's format, unless its dense levels would cost far more than the parts' do. */
function joinedFormat(arrays: readonly Tensor[], shape: Shape): LevelFormat {
  const paid = total(arrays.map((array) => (array.kind === 'sparse' ? densePositions(array) : sizeOf(array.shape))));
  const first = arrays.find((array) => array.kind === 'sparse');
  if (!first) return defaultFormat(shape, paid);
  const { levels, order } = first;
  const isCheap = isAffordable(densePositions({ shape, levels, order }), paid);
  return { levels: isCheap ? levels : levels.map((kind) => (kind === 'dense' ? 'compressed' : kind)), order };
}

/** Parts that lie in the cells of a grid, and are listed in row-major order of it. */
export function join(
  operation: string,
  parts: readonly Placed[],
  dimensions: Shape,
  format: Format | undefined,
): Sparse {
  const arrays = parts.map(({ array }) => array);
  const [device, dtype, shape] = [
    commonDevice(operation, arrays[0], ...arrays),
    commonDType(arrays),
    checkShape(operation, dimensions),
  ];
  const fill = commonFill(operation, arrays, dtype);
  const { levels, order } =
    format === undefined ? joinedFormat(arrays, shape) : checkFormat(operation, format, shape.length);
  const layout = { device, dtype, shape, levels, order, fill };
  const sources = arrays.map((array) =>
    array.kind === 'sparse'
      ? array
      : fromDense(operation, array.dtype === dtype ? array : astype(operation, array, dtype), { fill }),
  );
  // Each part is in order, and the parts are in order along the innermost axis that is split. Only the axes above need a sort.
  const isSplit = order.map((axis) => parts.some(({ corner }) => corner[axis] > 0));
  const unsorted = order.slice(0, Math.max(isSplit.lastIndexOf(true), 0));
  const isByRows = sameList(levels, CSR.levels) && sources.every((source) => sameFormat(source, layout));
  return makeSparse(operation, layout, (job) => {
    if (isByRows && !(job.onGpu && isSplit[1])) {
      const [rows, sizes] = [sources.map(({ data }) => data.value.csr), order.map((axis) => shape[axis])];
      if (!isSplit[1]) return Entries.ofCsr(job, stackedRows(job, rows, sizes, dtype));
      const corners = parts.map(({ corner }) => order.map((axis) => corner[axis]));
      return Entries.ofCsr(job, sideBySide(job, rows, corners, sizes, dtype));
    }
    const joined = new JoinedEntries(job, shape, dtype, total(sources.map(({ data }) => data.value.pattern.nnz)));
    sources.forEach((source, k) => {
      const part = entriesBy(job, source, order);
      joined.append(part, parts[k].corner);
      job.free(...part.coords, part.values);
    });
    return entriesOfSorted(job, sortEntries(job, joined.coo, shape, unsorted, { overwrite: true }), layout);
  });
}

function firstOf<T extends Tensor>(operation: string, arrays: readonly T[]): T {
  if (arrays.length > 0) return arrays[0];
  throw new ArgumentError(`${operation}: the list of arrays is empty.`);
}

/** The axis, and the shape of the arrays laid end to end along it. */
function concatenated(operation: string, arrays: readonly Tensor[], wanted: unknown): { axis: number; shape: Shape } {
  const first = firstOf(operation, arrays).shape;
  const axis = checkAxis(operation, wanted ?? 0, first.length);
  const withSize = (shape: Shape, size: number): Shape => shape.map((old, k) => (k === axis ? size : old));
  const odd = arrays.find(({ shape }) => !sameList(withSize(shape, 0), withSize(first, 0)));
  if (odd)
    throw new ShapeError(`${operation}: shapes ${show(first)} and ${show(odd.shape)} may differ only on axis ${axis}.`);
  return { axis, shape: withSize(first, total(arrays.map(({ shape }) => shape[axis]))) };
}

export function concat(operation: string, arrays: readonly Tensor[], options?: JoinOptions): Sparse {
  const { axis, shape } = concatenated(operation, arrays, options?.axis);
  const starts = startsOf(arrays.map((array) => array.shape[axis]));
  const parts = arrays.map((array, k) => ({ array, corner: shape.map((_, one) => (one === axis ? starts[k] : 0)) }));
  return join(operation, parts, shape, options?.format);
}

/** The result is stored with the joined axis outermost, so that each part is one run of it. */
export function concatDense(operation: string, arrays: readonly Dense[], options?: Pick<JoinOptions, 'axis'>): Dense {
  const { axis, shape } = concatenated(operation, arrays, options?.axis);
  const [device, dtype] = [commonDevice(operation, arrays[0], ...arrays), commonDType(arrays)];
  const order = [axis, ...sequence(shape.length).filter((one) => one !== axis)];
  return makeDense(operation, { device, dtype, shape: checkShape(operation, shape), order }, (job) => {
    const out = job.alloc(dtype, sizeOf(shape));
    const starts = startsOf(arrays.map((array) => sizeOf(array.shape)));
    arrays.forEach((array, k) => {
      const part = rowMajor(job, transposed(array, order), dtype);
      job.copy(part, out, { to: starts[k] });
      job.free(part);
    });
    return out;
  });
}

/** Arrays of one shape, each with a new axis of length 1: concatenating them along it stacks them. */
export function withNewAxis<T extends Tensor>(operation: string, arrays: readonly T[], wanted: unknown): T[] {
  const { shape } = firstOf(operation, arrays);
  const axis = checkAxis(operation, wanted ?? 0, shape.length + 1);
  const odd = arrays.find((array) => !sameList(array.shape, shape));
  if (odd)
    throw new ShapeError(`${operation}: the arrays must have one shape, not ${show(shape)} and ${show(odd.shape)}.`);
  return arrays.map((array) => reshape(array, [...shape.slice(0, axis), 1, ...shape.slice(axis)], operation));
}

/** The one size that the blocks of a row (axis 0) or column (axis 1) of the grid have. */
function blockSize(operation: string, blocks: readonly (Tensor | undefined)[], axis: number, index: number): number {
  const sizes = [...new Set(blocks.flatMap((array) => (array ? [checkMatrix(operation, array)[axis]] : [])))];
  if (sizes.length === 1) return sizes[0];
  const name = ['row', 'column'][axis];
  const problem = sizes.length > 0 ? `have ${sizes.join(' and ')} ${name}s` : 'are all null, so its size is unknown';
  throw new ShapeError(`${operation}: the blocks in ${name} ${index} ${problem}.`);
}

export function block(
  operation: string,
  grid: readonly (readonly (Tensor | undefined)[])[],
  options?: FormatOption,
): Sparse {
  if (!grid[0]?.length || grid.some((row) => row.length !== grid[0].length)) {
    throw new ShapeError(
      `${operation}: every row needs the same number of blocks, 1 or more, not ${show(grid.map((row) => row.length))}.`,
    );
  }
  const heights = grid.map((row, i) => blockSize(operation, row, 0, i));
  const widths = grid[0].map((_, j) =>
    blockSize(
      operation,
      grid.map((row) => row[j]),
      1,
      j,
    ),
  );
  const [tops, lefts] = [startsOf(heights), startsOf(widths)];
  const parts = grid.flatMap((row, i) =>
    row.flatMap((array, j) => (array ? [{ array, corner: [tops[i], lefts[j]] }] : [])),
  );
  // A null block is zeros, and what is not stored is the fill.
  if (parts.length < heights.length * widths.length) {
    for (const { array } of parts) if (array.kind === 'sparse') checkZeroFill(operation, array);
  }
  return join(operation, parts, [total(heights), total(widths)], options?.format);
}

export function kron(operation: string, left: Tensor, right: Tensor, options?: FormatOption): Sparse {
  const [device, dtype] = [commonDevice(operation, left, right), commonDType([left, right])];
  const axes = sequence(Math.max(left.shape.length, right.shape.length));
  const [a, b] = [left, right].map((array) => {
    if (array.kind === 'sparse') checkZeroFill(operation, array);
    const padded = reshape(
      array,
      axes.map((axis) => array.shape[axis - axes.length + array.shape.length] ?? 1),
      operation,
    );
    return padded.kind === 'sparse' ? padded : fromDense(operation, padded);
  });
  const shape = checkShape(
    operation,
    axes.map((axis) => a.shape[axis] * b.shape[axis]),
  );
  const format = formatOf(
    operation,
    options,
    shape,
    Math.min(densePositions(a) * densePositions(b), MOST_ASSUMED_ENTRIES),
  );
  const layout = { ...format, device, dtype, shape, fill: toScalar(operation, 0, dtype) };
  return makeSparse(operation, layout, function* (job) {
    const { levels, order } = format;
    if (!job.onGpu && sameList(levels, CSR.levels) && shape[order[0]] > 0) {
      const [outer, inner] = [yield* entriesIn(job, a, format), yield* entriesIn(job, b, format)];
      return Entries.ofCsr(job, kronRows(job, outer.csr, inner.csr, dtype));
    }
    const pairs = kronEntries(job, entriesBy(job, a, order), entriesBy(job, b, order), b.shape, dtype);
    // Pairs that agree on the other axes are made in order of the last one.
    return yield* entriesOfSorted(job, sortEntries(job, pairs, shape, order.slice(0, -1), { overwrite: true }), layout);
  });
}
