/** Sparse arrays from a caller's coordinates and values, each of which is a list or a dense vector on a device. */
import { type Dense, makeDense, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { upload } from '../../arrays/host.js';
import { deviceOf, dtypeOf, hostIndices, isList, naturalDType } from '../../arrays/input.js';
import { type DType, type HostArray, partsOf } from '../../core/dtype.js';
import { DTypeError, ShapeError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import { checkShape, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Coo } from '../../kernels/levels/canonical.js';
import { parentsOf } from '../../kernels/primitives/search.js';
import { checkedIndices, checkIndexDType } from '../../kernels/structure/indices.js';
import type { Backend } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { commonDevice } from '../checks.js';
import {
  adoptCoords,
  checkedValues,
  checkMatrixShape,
  checkPointers,
  type EntriesOptions,
  fieldsOf,
  formatOf,
  hostCoords,
  ofEntries,
} from './create.js';
import type { Listed } from './listed.js';

/** Tells a list from an array. */
type Open = (value: unknown, name: string) => Listed;

interface Fields {
  readonly shape: Shape;
  readonly coords: readonly unknown[];
  readonly names: readonly string[];
  readonly values: unknown;
}

function* checkedCopy(
  job: Job,
  { shape, names }: Fields,
  lists: readonly Dense[],
  source: Dense,
  dtype: DType,
): Steps<Coo> {
  const coords: Indices[] = [];
  for (const [axis, list] of lists.entries()) {
    coords.push(yield* checkedIndices(job, list.data.value, shape[axis], { name: names[axis], fromEnd: false }));
  }
  const values = rowMajor(job, source, dtype);
  return { coords, values: values === source.data.value ? job.clone(values) : values };
}

/** From here on, a typed array is checked and copied by kernels, on every core or on the GPU. */
const LONG_LIST = 2 ** 16;

const TYPED_ARRAYS: Partial<Record<DType, unknown>> = { i32: Int32Array, f32: Float32Array, f64: Float64Array };

/** A long typed array of `dtype` as a vector, which on a CPU is the caller's own memory: it is for this call alone. */
function borrowed(operation: string, list: Listed, device: Backend, dtype: DType): Listed {
  if (list.kind !== 'host' || device.capabilities.isAsync || device.queue.busy) return list;
  const values = list.data as HostArray | undefined;
  if (!values || values.constructor !== TYPED_ARRAYS[dtype] || values.length < LONG_LIST) return list;
  return upload(operation, { kind: 'dense', dtype, shape: [values.length], order: [0], values }, device);
}

function fromFields(operation: string, fields: Fields, open: Open, options: EntriesOptions | undefined): Sparse {
  const { shape, names } = fields;
  const [givenValues, ...givenLists] = [
    open(fields.values, 'values'),
    ...names.map((name, axis) => open(fields.coords[axis], name)),
  ];
  const placed = [givenValues, ...givenLists].filter((one) => one.kind !== 'host');
  const device = commonDevice(
    operation,
    (!options?.device && placed[0]) || { device: deviceOf(operation, options) },
    ...placed,
  );
  const lists = givenLists.map((list) => borrowed(operation, list, device, 'i32'));
  const values = ArrayBuffer.isView(fields.values)
    ? borrowed(
        operation,
        givenValues,
        device,
        dtypeOf(operation, options, naturalDType(fields.values as HostArray, device)),
      )
    : givenValues;
  const arrays = [...lists, values].filter((one) => one.kind !== 'host');
  if (arrays.length === 0) {
    const coords = hostCoords(operation, fields.coords, names, shape);
    return adoptCoords(
      operation,
      { shape, coords, ...checkedValues(operation, fields.values, coords[0]?.length, options) },
      options,
    );
  }

  const [count] = arrays[0].shape;
  const vector = (one: Listed, name: string, fromHost: (data: unknown) => ReturnType<typeof checkedValues>): Dense => {
    const host = one.kind === 'host' ? fromHost(one.data) : undefined;
    const array = host
      ? upload(
          operation,
          { ...host, kind: 'dense', shape: [host.values.length / partsOf(host.dtype)], order: [0] },
          device,
        )
      : (one as Tensor);
    if (array.kind === 'dense' && array.shape.length === 1 && array.shape[0] === count) return array;
    throw new ShapeError(
      `${operation}: ${name} must be a dense vector of ${count} items, not a ${array.kind} array of shape ${show(array.shape)}.`,
    );
  };
  const coords = lists.map((one, axis) =>
    vector(one, names[axis], (data) => ({
      dtype: 'i32',
      values: hostIndices(operation, names[axis], data, shape[axis]),
    })),
  );
  coords.forEach(({ dtype }, axis) => checkIndexDType(operation, names[axis], dtype));
  const source = vector(values, 'values', (data) => checkedValues(operation, data, count, { ...options, device }));
  const dtype = dtypeOf(operation, options, source.dtype);
  const format = formatOf(operation, options, shape, count);
  return ofEntries(operation, { shape, dtype }, format, { ...options, device }, (job) =>
    checkedCopy(job, fields, coords, source, dtype),
  );
}

export function fromTriplets(operation: string, data: unknown, open: Open, options?: EntriesOptions): Sparse {
  const { rows, cols, values, shape } = fieldsOf(operation, data, ['rows', 'cols', 'values', 'shape']);
  return fromFields(
    operation,
    { shape: checkMatrixShape(operation, shape), coords: [rows, cols], names: ['rows', 'cols'], values },
    open,
    options,
  );
}

export function fromCoords(operation: string, data: unknown, open: Open, options?: EntriesOptions): Sparse {
  const { coords, values, shape: dimensions } = fieldsOf(operation, data, ['coords', 'values', 'shape']);
  const shape = checkShape(operation, dimensions);
  if (!Array.isArray(coords) || coords.length !== shape.length) {
    throw new ShapeError(
      `${operation}: coords needs a list for each of the ${shape.length} axes of ${show(shape)}, not ${show(coords)}.`,
    );
  }
  return fromFields(
    operation,
    { shape, coords, names: shape.map((_, axis) => `coords[${axis}]`), values },
    open,
    options,
  );
}

/** A matrix from pointers along `axis`: 0 for rows, 1 for columns. */
export function fromCompressed(
  operation: string,
  axis: 0 | 1,
  data: unknown,
  open: Open,
  options?: EntriesOptions,
): Sparse {
  const {
    indptr,
    indices,
    values,
    shape: dimensions,
  } = fieldsOf(operation, data, ['indptr', 'indices', 'values', 'shape']);
  const [shape, device] = [checkMatrixShape(operation, dimensions), deviceOf(operation, options)];
  if (!isList(indices))
    throw new DTypeError(`${operation}: indices must be a list or a typed array, not ${show(indices)}.`);
  const ptr = hostIndices(operation, 'indptr', indptr, MAX_AXIS);
  checkPointers(operation, ptr, shape[axis], indices.length);
  const parents = makeDense(operation, { device, dtype: 'i32', shape: [indices.length] }, (job) =>
    parentsOf(job, job.adopt('i32', ptr), indices.length),
  );
  const inOrder = <T>(outer: T, inner: T): T[] => (axis === 0 ? [outer, inner] : [inner, outer]);
  return fromFields(
    operation,
    { shape, coords: inOrder<unknown>(parents, indices), names: inOrder('indptr', 'indices'), values },
    (value, name) => (value === parents ? parents : open(value, name)),
    { ...options, device, format: options?.format ?? (axis === 0 ? 'csr' : 'csc') },
  );
}
