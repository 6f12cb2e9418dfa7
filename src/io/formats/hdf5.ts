/** Groups and arrays of numbers in an HDF5 file. */
import type { Dataset, Group } from 'h5wasm';
import { type DType, type HostArray, isComplex } from '../../core/dtype.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Origin } from '../origin.js';
import { checkLzf } from './hdf5-library.js';
import { copyIntegers } from './npy.js';

/** Elements read in one call. They pass through h5wasm's own heap, which is small. */
const SLAB = 2 ** 20;

/** HDF5's classes of element. */
const [INTEGER, FLOAT, COMPOUND, ENUM] = [0, 1, 6, 8];
/** Deflate, shuffle, Fletcher-32, szip, n-bit and scale-offset come with the library. */
const LAST_BUILT_IN_FILTER = 6;
const LZF_FILTER = 32000;

export function isGroup(entity: unknown): entity is Group {
  return (entity as Group | null)?.type === 'Group';
}

export function isDataset(entity: unknown): entity is Dataset {
  return (entity as Dataset | null)?.type === 'Dataset';
}

export function child(group: Group, path: string): unknown {
  let entity: unknown = group;
  for (const name of path.split('/').filter(Boolean)) {
    entity = isGroup(entity) && entity.keys().includes(name) ? entity.get(name) : undefined;
  }
  return entity;
}

/** Undefined if the elements are not numbers that h5wasm reads. */
function dtypeOf({ type, size, signed, compound_type: record }: Dataset['metadata']): DType | undefined {
  if (type === INTEGER || type === ENUM) return size < 4 || (size === 4 && signed) ? 'i32' : 'f64';
  if (type === FLOAT) return size === 4 ? 'f32' : size === 8 ? 'f64' : undefined;
  // h5py and MATLAB keep a complex number as a record of two floats.
  const fields = type === COMPOUND ? record?.members.map((field) => field.type === FLOAT && field.name) : undefined;
  if (!['r,i', 'real,imag'].includes(String(fields))) return undefined;
  return size === 8 ? 'c64' : size === 16 ? 'c128' : undefined;
}

export function readNumbers(
  origin: Origin,
  group: Group,
  name: string,
  asIndices = false,
): { dtype: DType; values: HostArray; shape: Shape } {
  const dataset = child(group, name);
  if (!isDataset(dataset) || !dataset.shape?.length) throw origin.error(`${group.path} has no array ${show(name)}.`);
  const { type, size } = dataset.metadata;
  const isInteger = type === INTEGER || type === ENUM;
  const dtype = asIndices ? (isInteger ? 'i32' : undefined) : dtypeOf(dataset.metadata);
  if (!dtype) {
    const wanted = asIndices ? 'integers' : 'integers, float32, float64, complex64 or complex128';
    throw origin.error(`${dataset.path} should hold ${wanted}.`);
  }
  for (const { id, name: filter } of dataset.filters) {
    if (id <= LAST_BUILT_IN_FILTER) continue;
    if (id !== LZF_FILTER) throw origin.error(`${dataset.path} is compressed with ${show(filter)}. Save it with gzip.`);
    checkLzf(origin);
  }

  const shape = origin.checkShape(dataset.shape);
  const count = sizeOf(shape);
  origin.checkLimit('maxEntries', asIndices ? 0 : count);
  origin.checkLimit('maxBytes', count * size);
  const values = origin.allocate(dtype, count);
  const perRow = count / shape[0];
  const step = Math.ceil(SLAB / perRow);
  for (let row = 0; row * perRow < count; row += step) {
    const slab = dataset.slice([[row, Math.min(row + step, shape[0])]]);
    if (isInteger) copyIntegers(origin, slab as Int32Array, values.subarray(row * perRow));
    else if (isComplex(dtype)) values.set((slab as number[][]).flat(), 2 * row * perRow);
    else values.set(slab as Float64Array, row * perRow);
  }
  return { dtype, values, shape };
}
