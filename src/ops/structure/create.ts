/** Sparse arrays from lists of entries. */
import { type Dense, makeSparse, type Sparse } from '../../arrays/array.js';
import { defaultFormat, entriesOfCoo, entriesOfDense, type StorageScheme } from '../../arrays/convert.js';
import type { Entries } from '../../arrays/entries.js';
import { checkFormat, type Format, type LevelFormat } from '../../arrays/format.js';
import { upload } from '../../arrays/host.js';
import {
  type CreateOptions,
  deviceOf,
  dtypeOf,
  hostIndices,
  hostValues,
  isList,
  naturalDType,
} from '../../arrays/input.js';
import { type DType, type HostArray, isComplex, partsOf } from '../../core/dtype.js';
import { ArgumentError, IndexError, ShapeError } from '../../core/errors.js';
import { checkChoice } from '../../core/options.js';
import { type Scalar, toScalar } from '../../core/scalar.js';
import { checkShape, type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Coo, Duplicates } from '../../kernels/levels/canonical.js';
import { LAST, SUM } from '../../kernels/primitives/runs.js';
import { parentsOf } from '../../kernels/primitives/search.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Body } from '../../runtime/perform.js';
import { resultOf } from './listed.js';

export interface SparseOptions extends CreateOptions {
  /** By default 'csr' for a matrix ('dcsr' if its rows far outnumber its entries), and otherwise 'csf'. */
  readonly format?: Format;
  /** The value at every position that is not stored. By default 0. */
  readonly fill?: Scalar;
}

export interface EntriesOptions extends SparseOptions {
  /** What becomes of entries at one position. By default they are summed, in the order given. */
  readonly duplicates?: 'sum' | 'last' | 'error';
}

const DUPLICATES = { sum: SUM, last: LAST, error: 'error' } as const;

/** Values that are known to be right, in a typed array that nobody else holds. */
interface HostValues {
  readonly shape: Shape;
  readonly dtype: DType;
  readonly values: HostArray;
}

/** The format that the options name, or else the default. */
export function formatOf(
  operation: string,
  options: SparseOptions | undefined,
  shape: Shape,
  entries: number,
): LevelFormat {
  return options?.format === undefined
    ? defaultFormat(shape, entries)
    : checkFormat(operation, options.format, shape.length);
}

/** The entries that `cooOn` gives are sorted in place. If the shape is found from them, it comes with them. */
export function ofEntries(
  operation: string,
  { shape, dtype }: Omit<HostValues, 'values'>,
  format: LevelFormat,
  options: EntriesOptions | undefined,
  cooOn: Body<Coo & { shape?: Shape }>,
): Sparse {
  const device = deviceOf(operation, options);
  const rule = checkChoice(operation, 'duplicates', options?.duplicates ?? 'sum', ['sum', 'last', 'error'] as const);
  const layout = { ...format, device, dtype, shape, fill: toScalar(operation, options?.fill ?? 0, dtype) };
  return makeSparse(operation, layout, (job) => store(job, cooOn, layout, DUPLICATES[rule]));
}

function* store(
  job: Job,
  cooOn: Body<Coo & { shape?: Shape }>,
  layout: StorageScheme,
  duplicates: Duplicates,
): Steps<Entries> {
  const { shape = layout.shape, ...coo } = yield* resultOf(job, cooOn);
  return yield* entriesOfCoo(job, coo, { ...layout, shape }, duplicates, { overwrite: true });
}

function adopt(
  operation: string,
  host: HostValues,
  format: LevelFormat,
  options: EntriesOptions | undefined,
  coordsOn: (job: Job) => Indices[],
): Sparse {
  return ofEntries(operation, host, format, options, (job) => ({
    coords: coordsOn(job),
    values: job.adopt(host.dtype, host.values as HostArray<DType>),
  }));
}

/**
 * An array of entries in any order, whose coordinates are known to be within the shape. It takes the typed arrays,
 * which must not overlap: a CPU sorts in them and may keep them. The dtype is the one in `host`.
 */
export function adoptCoords(
  operation: string,
  host: HostValues & { readonly coords: readonly Int32Array[] },
  options?: EntriesOptions,
): Sparse {
  const format = formatOf(operation, options, host.shape, host.coords[0]?.length ?? 1);
  return adopt(operation, host, format, options, (job) => host.coords.map((list) => job.adopt('i32', list)));
}

/** As `adoptCoords`, for valid pointers along `axis`, which are rows or columns. The indices may be in any order. */
export function adoptCompressed(
  operation: string,
  host: HostValues & { readonly axis: 0 | 1; readonly indptr: Int32Array; readonly indices: Int32Array },
  options?: EntriesOptions,
): Sparse {
  const format = checkFormat(operation, options?.format ?? (host.axis === 0 ? 'csr' : 'csc'), 2);
  return adopt(operation, host, format, options, (job) => {
    const lists = [parentsOf(job, job.adopt('i32', host.indptr), host.indices.length), job.adopt('i32', host.indices)];
    return host.axis === 0 ? lists : lists.reverse();
  });
}

/** The fields of an object of data, which may have only the `names`. */
export function fieldsOf(operation: string, data: unknown, names: readonly string[]): Record<string, unknown> {
  const expected = `{ ${names.join(', ')} }`;
  if (typeof data !== 'object' || data === null || isList(data)) {
    throw new ArgumentError(`${operation}: expected ${expected}, not ${show(data)}.`);
  }
  const fields = data as Record<string, unknown>;
  const surplus = Object.keys(fields).find((key) => !names.includes(key) && fields[key] !== undefined);
  if (surplus === undefined) return fields;
  throw new ArgumentError(
    `${operation}: the data is ${expected}, and has no field ${show(surplus)}. Options go in a second object.`,
  );
}

export function checkMatrixShape(operation: string, dimensions: unknown): Shape {
  const shape = checkShape(operation, dimensions);
  if (shape.length === 2) return shape;
  throw new ShapeError(`${operation}: a matrix has a shape of two sizes, not ${show(shape)}.`);
}

/** A checked copy of one list an axis, all of one length. */
export function hostCoords(
  operation: string,
  lists: readonly unknown[],
  names: readonly string[],
  shape: Shape,
): Int32Array[] {
  const coords = shape.map((size, axis) => hostIndices(operation, names[axis], lists[axis], size));
  const odd = coords.findIndex(({ length }) => length !== coords[0].length);
  if (odd < 0) return coords;
  throw new ShapeError(
    `${operation}: ${names[0]} has ${coords[0].length} items and ${names[odd]} has ${coords[odd].length}. Each needs one an entry.`,
  );
}

export function checkedValues(
  operation: string,
  values: unknown,
  count: number | undefined,
  options: CreateOptions | undefined,
): Omit<HostValues, 'shape'> {
  const device = deviceOf(operation, options);
  const dtype = dtypeOf(operation, options, naturalDType(isList(values) ? values : [], device));
  return { dtype, values: hostValues(operation, values, dtype, count) };
}

export function checkPointers(operation: string, indptr: Int32Array, segments: number, count: number): void {
  if (indptr.length !== segments + 1) {
    throw new ShapeError(
      `${operation}: this shape needs ${segments + 1} items in indptr, and it has ${indptr.length}.`,
    );
  }
  if (indptr[0] !== 0 || indptr[segments] !== count) {
    throw new IndexError(
      `${operation}: indptr must run from 0 to ${count}, the number of indices, not from ${indptr[0]} to ${indptr[segments]}.`,
    );
  }
  for (let k = 1; k <= segments; k++) {
    if (indptr[k] >= indptr[k - 1]) continue;
    throw new IndexError(
      `${operation}: indptr must not fall, and indptr[${k}] is ${indptr[k]}, after ${indptr[k - 1]}.`,
    );
  }
}

/** The elements that differ from the fill, on the array's device and in its dtype. */
export function fromDense(operation: string, array: Dense, options?: Pick<SparseOptions, 'format' | 'fill'>): Sparse {
  const { device, dtype, shape } = array;
  const format = formatOf(operation, options, shape, sizeOf(shape));
  const fill = toScalar(operation, options?.fill ?? 0, dtype);
  return makeSparse(operation, { ...format, device, dtype, shape, fill }, (job) =>
    entriesOfDense(job, array, format, fill),
  );
}

/**
 * A caller's values as a vector beside `array`. Plain numbers take its dtype if that is floating, as do a complex
 * array's interleaved parts. Anything else keeps its own.
 */
export function valuesFor(
  operation: string,
  values: unknown,
  array: Pick<Dense, 'device' | 'dtype'>,
  count?: number,
): Dense {
  const { device } = array;
  const natural = naturalDType(isList(values) ? values : [], device);
  const isFloating = array.dtype !== 'bool' && array.dtype !== 'i32';
  const fits = Array.isArray(values)
    ? values.every(
        (value) => typeof value === 'number' && (isFloating || (array.dtype === 'i32' && value === (value | 0))),
      )
    : isComplex(array.dtype) && isList(values) && values.length !== count;
  const dtype = fits || (isComplex(natural) && isComplex(array.dtype)) ? array.dtype : natural;
  const data = hostValues(operation, values, dtype, count);
  return upload(
    operation,
    { kind: 'dense', dtype, shape: [data.length / partsOf(dtype)], order: [0], values: data },
    device,
  );
}
