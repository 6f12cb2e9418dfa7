/** The buffers behind public arrays, for peers and for the benchmarks' own kernels. On WebGPU, await `ready()` first. */
import type { AnyArray, DenseArray, SparseArray } from '../api/arrays.js';
import { call, Opener, takes } from '../api/call.js';
import { makeDense, makeSparse } from '../arrays/array.js';
import { Entries, Pattern } from '../arrays/entries.js';
import { bytesOf, type DType } from '../core/dtype.js';
import type { Csr } from '../kernels/levels/csr.js';
import { listsOf } from '../kernels/levels/level.js';
import type { Backend } from '../runtime/backend.js';
import type { DeviceBuffer } from '../runtime/buffer.js';
import type { Body } from '../runtime/perform.js';

const open = new Opener('bench');

export function backendOf(array: AnyArray): Backend {
  return open.array(array).device;
}

/** The elements in the order that they are stored. */
export function bufferOf(array: DenseArray): DeviceBuffer<DType> {
  return open.dense(array).data.value;
}

/** The buffers of a matrix in compressed rows. For one in compressed columns, they describe its transpose. */
export function csrOf(matrix: SparseArray): Csr {
  return open.sparse(matrix).data.value.csr;
}

/** Bytes that these arrays' values and indices take. */
export function bytesIn(...arrays: AnyArray[]): number {
  const buffers = arrays.flatMap((array): DeviceBuffer[] => {
    const record = open.array(array);
    if (record.kind === 'dense') return [record.data.value];
    return [record.data.value.values, ...listsOf(record.data.value.pattern.levels)];
  });
  return buffers.reduce((sum, buffer) => sum + buffer.bytes, 0);
}

/** A vector whose buffer a job makes. */
export function vectorFrom(device: Backend, dtype: DType, length: number, body: Body<DeviceBuffer<DType>>): DenseArray {
  return call('bench', [], takes(0), ({ operation }) => makeDense(operation, { device, dtype, shape: [length] }, body));
}

/** At least `bytes` of uninitialised memory. */
export function scratch(device: Backend, bytes: number): DenseArray {
  const dtype = device.capabilities.f64 ? 'c128' : 'c64';
  const length = Math.floor(bytes / bytesOf(dtype)) + 1;
  return vectorFrom(device, dtype, length, (job) => job.alloc(dtype, length));
}

/** The same buffers with nothing remembered about them, so that the first call on a new matrix can be timed again. */
export function uncached(array: SparseArray): SparseArray {
  return call('bench', [], takes(0), ({ operation }) => {
    const record = open.sparse(array);
    return makeSparse(operation, record, (job) => {
      const { pattern, values } = record.data.value;
      return Entries.of(job, Pattern.of(job, pattern.levels), values);
    });
  });
}
