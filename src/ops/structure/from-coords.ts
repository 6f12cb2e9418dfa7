/** Sparse arrays from a caller's coordinates and values, each of which is a list or a dense vector on a device. */
import { type Dense, makeDense, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { upload } from '../../arrays/host.js';
import { deviceOf, dtypeOf, hostIndices, isList, naturalDType } from '../../arrays/input.js';
import { type DType, type HostArray, partsOf } from '../../core/dtype.js';
import { DTypeError, ShapeError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import { isScalar, scalarAt } from '../../core/scalar.js';
import { checkShape, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Coo } from '../../kernels/levels/canonical.js';
import { parentsOf } from '../../kernels/primitives/search.js';
import { checkedIndices, checkIndexDType } from '../../kernels/structure/indices.js';
import type { Backend } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Body, fetchNow } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { denseFull } from '../create-dense.js';
import { reduce } from '../reduce/reduce.js';
import { extreme } from '../reduce/statistics.js';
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
import { withPendingShape } from './pending-shape.js';

/** Tells a list from an array. */
type Open = (value: unknown, name: string) => Listed;

interface Fields {
  /** A size that is undefined is the least that holds the axis's coordinates. */
  readonly shape: readonly (number | undefined)[];
  readonly coords: readonly unknown[];
  readonly names: readonly string[];
  readonly values: unknown;
}

/** The size of an axis with this greatest coordinate. One that is no index is refused later, by name. */
const sizeFor = (greatest: number): number => (greatest < MAX_AXIS ? Math.max(Math.floor(greatest) + 1, 1) : MAX_AXIS);

/** The stated sizes, and for each other axis, what a job finds from its coordinates. */
function shapeFrom(operation: string, shape: Fields['shape'], lists: readonly Dense[]): (job: Job) => Steps<Shape> {
  const greatest = lists.map((list, axis) =>
    shape[axis] === undefined && list.shape[0] > 0 ? (reduce(operation, list, extreme('max')) as Dense) : undefined,
  );
  return function* (job) {
    const sizes: number[] = [];
    for (const [axis, most] of greatest.entries()) {
      sizes.push(
        most ? sizeFor(scalarAt(yield* job.read(most.data.value), most.dtype, 0) as number) : (shape[axis] ?? 0),
      );
    }
    return sizes;
  };
}

function hostSize(coordinates: Int32Array): number {
  let greatest = -1;
  for (let k = 0; k < coordinates.length; k++) if (coordinates[k] > greatest) greatest = coordinates[k];
  return greatest + 1;
}

function* checkedCopy(
  job: Job,
  shape: Shape,
  names: readonly string[],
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
  const { names } = fields;
  const limits = fields.shape.map((size) => size ?? MAX_AXIS);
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
  const placing = { ...options, device };
  const lists = givenLists.map((list) => borrowed(operation, list, device, 'i32'));
  const values = ArrayBuffer.isView(fields.values)
    ? borrowed(
        operation,
        givenValues,
        device,
        dtypeOf(operation, options, naturalDType(fields.values as HostArray, device)),
      )
    : givenValues;
  const valuesOf = (count: number): Dense =>
    isScalar(fields.values)
      ? denseFull(operation, [count], fields.values, placing)
      : vector(values, 'values', count, (data) => checkedValues(operation, data, count, placing));

  function vector(
    one: Listed,
    name: string,
    count: number,
    fromHost: (data: unknown) => ReturnType<typeof checkedValues>,
  ): Dense {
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
  }

  const arrays = [...lists, values].filter((one) => one.kind !== 'host');
  if (arrays.length === 0) {
    const coords = hostCoords(operation, fields.coords, names, limits);
    const shape = fields.shape.map((size, axis) => size ?? hostSize(coords[axis]));
    if (!isScalar(fields.values)) {
      const checked = checkedValues(operation, fields.values, coords[0]?.length, options);
      return adoptCoords(operation, { shape, coords, ...checked }, options);
    }
    const source = valuesOf(coords[0]?.length ?? 1);
    return ofEntries(
      operation,
      { ...source, shape },
      formatOf(operation, options, shape, source.shape[0]),
      placing,
      (job) => ({
        coords: coords.map((list) => job.adopt('i32', list)),
        values: source.data.value,
      }),
    );
  }
  const [count] = arrays[0].shape;
  const onHost = lists.map((one, axis) =>
    one.kind === 'host' ? hostIndices(operation, names[axis], one.data, limits[axis]) : undefined,
  );
  const sizes = onHost.map((list, axis) => fields.shape[axis] ?? (list && hostSize(list)));
  const coords = lists.map((one, axis) =>
    vector(one, names[axis], count, () => ({ dtype: 'i32', values: onHost[axis] as Int32Array })),
  );
  coords.forEach(({ dtype }, axis) => checkIndexDType(operation, names[axis], dtype));
  const source = valuesOf(count);
  const dtype = dtypeOf(operation, options, source.dtype);
  const make = (shape: Shape, cooOn: Body<Coo & { shape?: Shape }>): Sparse =>
    ofEntries(operation, { shape, dtype }, formatOf(operation, options, shape, count), placing, cooOn);
  const known = (shape: Shape): Sparse => make(shape, (job) => checkedCopy(job, shape, names, coords, source, dtype));
  if (sizes.every((size) => size !== undefined)) return known(sizes);
  const shapeOn = shapeFrom(operation, sizes, coords);
  if (!device.capabilities.isAsync) return known(fetchNow(operation, device, shapeOn));
  return withPendingShape((report) =>
    make(
      sizes.map((size) => size ?? 0),
      function* (job) {
        const shape = yield* shapeOn(job);
        const coo = yield* checkedCopy(job, shape, names, coords, source, dtype);
        report(shape);
        return { ...coo, shape };
      },
    ),
  );
}

export function fromTriplets(operation: string, data: unknown, open: Open, options?: EntriesOptions): Sparse {
  const { rows, cols, values, shape } = fieldsOf(operation, data, ['rows', 'cols', 'values', 'shape']);
  const sizes = shape === undefined ? [undefined, undefined] : checkMatrixShape(operation, shape);
  return fromFields(operation, { shape: sizes, coords: [rows, cols], names: ['rows', 'cols'], values }, open, options);
}

export function fromCoords(operation: string, data: unknown, open: Open, options?: EntriesOptions): Sparse {
  const { coords, values, shape: dimensions } = fieldsOf(operation, data, ['coords', 'values', 'shape']);
  const stated = dimensions === undefined ? undefined : checkShape(operation, dimensions);
  if (!Array.isArray(coords) || coords.length !== (stated ?? coords).length) {
    const axes = stated ? `of the ${stated.length} axes of ${show(stated)}` : 'axis';
    throw new ShapeError(`${operation}: coords needs a list for each ${axes}, not ${show(coords)}.`);
  }
  const shape =
    stated ??
    checkShape(
      operation,
      Array.from(coords, () => 0),
    ).map(() => undefined);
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
  const stated = dimensions === undefined ? undefined : checkMatrixShape(operation, dimensions);
  const device = deviceOf(operation, options);
  if (!isList(indices))
    throw new DTypeError(`${operation}: indices must be a list or a typed array, not ${show(indices)}.`);
  const ptr = hostIndices(operation, 'indptr', indptr, MAX_AXIS);
  const segments = stated?.[axis] ?? Math.max(ptr.length - 1, 0);
  checkPointers(operation, ptr, segments, indices.length);
  const parents = makeDense(operation, { device, dtype: 'i32', shape: [indices.length] }, (job) =>
    parentsOf(job, job.adopt('i32', ptr), indices.length),
  );
  const inOrder = <T>(outer: T, inner: T): T[] => (axis === 0 ? [outer, inner] : [inner, outer]);
  return fromFields(
    operation,
    {
      shape: stated ?? inOrder(segments, undefined),
      coords: inOrder<unknown>(parents, indices),
      names: inOrder('indptr', 'indices'),
      values,
    },
    (value, name) => (value === parents ? parents : open(value, name)),
    { ...options, device, format: options?.format ?? (axis === 0 ? 'csr' : 'csc') },
  );
}
