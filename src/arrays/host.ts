/** Arrays as plain typed arrays, and their way to and from a device. */
import type { DType, ElementType, HostArray } from '../core/dtype.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import { type Level, listsOf, mapLists } from '../kernels/levels/level.js';
import type { Backend } from '../runtime/backend.js';
import type { DeviceBuffer } from '../runtime/buffer.js';
import { within } from '../runtime/context.js';
import type { StreamOptions } from '../runtime/device.js';
import type { Job, Steps } from '../runtime/job.js';
import { type Body, fetchNow } from '../runtime/perform.js';
import { makeDense, makeSparse, type Tensor, type Dense, type Sparse } from './array.js';
import { Entries, Pattern } from './entries.js';
import { deviceOf } from './input.js';

export interface HostDense {
  readonly kind: 'dense';
  readonly dtype: DType;
  readonly shape: Shape;
  readonly order: readonly number[];
  readonly values: HostArray;
}

export interface HostSparse extends Omit<HostDense, 'kind'> {
  readonly kind: 'sparse';
  readonly fill: Scalar;
  readonly levels: readonly Level<Int32Array>[];
}

export type HostTensor = HostDense | HostSparse;

/** Whether host data is the taker's to keep and change, or a CPU's own memory, to be read while its array is held. */
export type Tenure = 'copy' | 'borrow';

/** Works out a host value, such as a fill, by a job on the CPU that sees no array. So it is no part of a recording. */
export function computeOnHost<T>(operation: string, body: Body<T>): T {
  return within({ recording: undefined, turn: undefined }, () =>
    fetchNow(operation, deviceOf(operation, undefined), body),
  );
}

export function* hostData<T extends ElementType>(
  job: Job,
  buffer: DeviceBuffer<T>,
  tenure: Tenure,
): Steps<HostArray<T>> {
  return (tenure === 'borrow' && !job.recording && job.device.view?.(buffer, 'read')) || (yield* job.read(buffer));
}

export function* hostLevels(job: Job, { levels }: Pattern, tenure: Tenure): Steps<Level<Int32Array>[]> {
  const lists = new Map<DeviceBuffer, Int32Array>();
  for (const list of listsOf(levels)) lists.set(list, yield* hostData(job, list, tenure));
  return mapLists(levels, (list) => lists.get(list) as Int32Array);
}

export function download(job: Job, array: Dense, tenure?: Tenure): Steps<HostDense>;
export function download(job: Job, array: Sparse, tenure?: Tenure): Steps<HostSparse>;
export function download(job: Job, array: Tensor, tenure?: Tenure): Steps<HostTensor>;
export function* download(job: Job, array: Tensor, tenure: Tenure = 'copy'): Steps<HostTensor> {
  const { dtype, shape, order } = array;
  if (array.kind === 'dense')
    return { kind: 'dense', dtype, shape, order, values: yield* hostData(job, array.data.value, tenure) };
  const { pattern, values } = array.data.value;
  const levels = yield* hostLevels(job, pattern, tenure);
  return {
    kind: 'sparse',
    dtype,
    shape,
    order,
    fill: array.fill,
    levels,
    values: yield* hostData(job, values, tenure),
  };
}

/** An array of host data that is canonical, and that nobody will change: a CPU uses it with no copy. */
export function upload(operation: string, host: HostDense, device: Backend, options?: StreamOptions): Dense;
export function upload(operation: string, host: HostSparse, device: Backend, options?: StreamOptions): Sparse;
export function upload(operation: string, host: HostTensor, device: Backend, options?: StreamOptions): Tensor;
export function upload(operation: string, host: HostTensor, device: Backend, options?: StreamOptions): Tensor {
  const values = (job: Job): DeviceBuffer<DType> => job.adopt(host.dtype, host.values as HostArray<DType>);
  if (host.kind === 'dense') return makeDense(operation, { ...host, device }, values, options);
  const entries = (job: Job): Entries =>
    Entries.of(
      job,
      Pattern.of(
        job,
        mapLists(host.levels, (list) => job.adopt('i32', list)),
      ),
      values(job),
    );
  return makeSparse(operation, { ...host, device, levels: host.levels.map((level) => level.kind) }, entries, options);
}
