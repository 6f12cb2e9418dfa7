/** Passing arrays between threads. Whatever arrives is copied and checked, since any thread may write shared memory. */
import { makeSparse, type Sparse, type Tensor } from '../../arrays/array.js';
import { entriesOfCoo } from '../../arrays/convert.js';
import { checkFormat } from '../../arrays/format.js';
import { download, type HostTensor, upload } from '../../arrays/host.js';
import { deviceOf, hostIndices, isList } from '../../arrays/input.js';
import { bytesOf, checkDType, type DType, type HostArray, hostArray, partsOf } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import { toScalar } from '../../core/scalar.js';
import { checkPermutation, checkShape, type Shape, sizeOf } from '../../core/shape.js';
import { levelCoordinates } from '../../kernels/levels/coordinates.js';
import { type Level, mapLists, positionCounts } from '../../kernels/levels/level.js';
import type { Backend } from '../../runtime/backend.js';
import type { Device } from '../../runtime/device.js';
import { fetchNow } from '../../runtime/perform.js';
import { checkPointers } from './create.js';

const MARK = 'lacuna.shared.1';

/** An array in a form that `postMessage` can send with no copy. Its contents are private. */
export interface SharedHandle<Kind extends 'dense' | 'sparse' = 'dense' | 'sparse'> {
  readonly kind: Kind;
}

/** Where a page has no shared memory, `postMessage` copies a plain buffer instead. */
function sharedCopy<T extends DType>(type: T, data: HostArray): HostArray<T> {
  const Memory = typeof SharedArrayBuffer === 'undefined' ? ArrayBuffer : SharedArrayBuffer;
  const copy = hostArray(type, data.byteLength / bytesOf(type), new Memory(data.byteLength));
  copy.set(data);
  return copy;
}

export function share(array: Tensor): SharedHandle {
  return fetchNow('share', array.device, function* (job) {
    const host = yield* download(job, array, 'borrow');
    const levels = host.kind === 'sparse' && { levels: mapLists(host.levels, (list) => sharedCopy('i32', list)) };
    const copied = { shape: [...host.shape], order: [...host.order], values: sharedCopy(host.dtype, host.values) };
    return { ...host, ...levels, ...copied, mark: MARK };
  });
}

function notAHandle(): ArgumentError {
  return new ArgumentError('fromShared: expected what share() returned, unchanged.');
}

function checkedValues(values: unknown, dtype: DType, count: number): HostArray<DType> {
  if (!isList(values) || !ArrayBuffer.isView(values) || values.length !== count * partsOf(dtype)) throw notAHandle();
  const copy = hostArray(dtype, count);
  if (values.byteLength !== copy.byteLength) throw notAHandle();
  copy.set(values as HostArray);
  return dtype === 'bool' ? (copy as Uint8Array).map((flag) => Number(flag !== 0)) : copy;
}

/** Copies of levels in which every pointer and coordinate is in range. */
function checkedLevels(levels: readonly Level<unknown>[], sizes: Shape): Level<Int32Array>[] {
  let parents = 1;
  return levels.map((level, depth) => {
    const size = sizes[depth];
    if (level.kind === 'dense') {
      parents *= size;
      return { kind: 'dense', size };
    }
    const idx = hostIndices('fromShared', 'idx', level.idx, size);
    if (level.kind === 'singleton') {
      if (idx.length !== parents) throw notAHandle();
      return { kind: 'singleton', size, idx };
    }
    const ptr = hostIndices('fromShared', 'ptr', level.ptr, MAX_AXIS);
    checkPointers('fromShared', ptr, parents, idx.length);
    parents = idx.length;
    return { kind: 'compressed', size, ptr, idx };
  });
}

function sparseFromShared(
  host: Extract<HostTensor, { kind: 'sparse' }>,
  dtype: DType,
  shape: Shape,
  device: Backend,
): Sparse {
  const operation = 'fromShared';
  if (!Array.isArray(host.levels)) throw notAHandle();
  const format = checkFormat(
    operation,
    { levels: host.levels.map((level) => level?.kind), order: host.order },
    shape.length,
  );
  const levels = checkedLevels(
    host.levels,
    format.order.map((axis) => shape[axis]),
  );
  const values = checkedValues(host.values, dtype, positionCounts(levels).at(-1) ?? 1);
  const layout = { ...format, device, dtype, shape, fill: toScalar(operation, host.fill, dtype) };
  return makeSparse(operation, layout, (job) => {
    const lists = levelCoordinates(
      job,
      mapLists(levels, (list) => job.adopt('i32', list)),
    );
    const coords = shape.map((_, axis) => lists[format.order.indexOf(axis)]);
    return entriesOfCoo(job, { coords, values: job.adopt(dtype, values) }, layout, 'error');
  });
}

export function fromShared(handle: unknown, options?: { readonly device?: Device }): Tensor {
  const operation = 'fromShared';
  if ((handle as { mark?: unknown } | null | undefined)?.mark !== MARK) throw notAHandle();
  const host = handle as HostTensor;
  const [device, dtype, shape] = [
    deviceOf(operation, options),
    checkDType(operation, host.dtype),
    checkShape(operation, host.shape),
  ];
  if (host.kind === 'sparse') return sparseFromShared(host, dtype, shape, device);
  const order = checkPermutation(operation, host.order, shape.length);
  return upload(
    operation,
    { kind: 'dense', dtype, shape, order, values: checkedValues(host.values, dtype, sizeOf(shape)) },
    device,
  );
}
