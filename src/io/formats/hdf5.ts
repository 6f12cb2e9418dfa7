/** HDF5, through the optional package h5wasm. */
import type { Dataset, Group } from 'h5wasm';
import { type DType, type HostArray, isComplex } from '../../core/dtype.js';
import { FileError, LacunaError } from '../../core/errors.js';
import { inNode } from '../../core/node.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { files } from '../bytes/file.js';
import { holds, type ByteInput } from '../bytes/input.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord } from '../record.js';
import { copyIntegers } from './npy.js';

export const HDF5_MAGIC = '\x89HDF\r\n\x1a\n';

/** Elements read in one call. They pass through h5wasm's own heap, which is small. */
const SLAB = 2 ** 20;

/** HDF5's classes of element. */
const [INTEGER, FLOAT, COMPOUND, ENUM] = [0, 1, 6, 8];
/** Deflate, shuffle, Fletcher-32, szip, n-bit and scale-offset come with the library. */
const LAST_BUILT_IN_FILTER = 6;
const LZF_FILTER = 32000;

let filesOpened = 0;
let hasLzf = false;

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
    if (id <= LAST_BUILT_IN_FILTER || (id === LZF_FILTER && hasLzf)) continue;
    if (id !== LZF_FILTER) throw origin.error(`${dataset.path} is compressed with ${show(filter)}. Save it with gzip.`);
    // npm refuses that package beside any later h5wasm.
    throw new FileError(
      origin.describe('reading lzf needs another package. Run: npm install h5wasm@0.8 h5wasm-plugins'),
    );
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

async function loadH5wasm(origin: Origin): Promise<typeof import('h5wasm')> {
  try {
    return await import('h5wasm');
  } catch (cause) {
    throw new FileError(origin.describe('reading HDF5 needs another package. Run: npm install h5wasm'), { cause });
  }
}

/** Gives the library its filter for lzf, if the optional package h5wasm-plugins is there. */
async function addLzf(library: Awaited<typeof import('h5wasm').ready>): Promise<void> {
  try {
    const url = new URL(`${(await import('h5wasm-plugins')).base_url}/plugins/libH5Zlzf.so`);
    const plugin = inNode ? await files('read').readFile(url) : new Uint8Array(await (await fetch(url)).arrayBuffer());
    const [folder] = library.get_plugin_search_paths();
    library.FS.mkdirTree(folder);
    library.FS.writeFile(`${folder}/libH5Zlzf.so`, plugin);
    hasLzf = holds(plugin, '\0asm');
  } catch {
    // A file that needs it says so.
  }
}

/** The file is copied to h5wasm's file system in memory, so that links inside it can reach nothing on disk. */
export async function readHdf5(
  input: ByteInput,
  readMatrix: (origin: Origin, root: Group) => ArrayRecord,
): Promise<ArrayRecord> {
  const { origin } = input;
  const h5 = await loadH5wasm(origin);
  const library = await h5.ready;
  if (!hasLzf) await addLzf(library);
  const bytes = await input.whole('HDF5 is held in memory: save the matrix alone, as with scipy.sparse.save_npz.');
  const path = `/lacuna-${filesOpened++}.h5`;
  library.FS.writeFile(path, bytes, { canOwn: true } as never);
  library.activate_throwing_error_handler();
  let file: InstanceType<typeof h5.File> | undefined;
  try {
    file = new h5.File(path, 'r');
    return readMatrix(origin, file);
  } catch (cause) {
    if (cause instanceof LacunaError) throw cause;
    throw origin.error('it is truncated, corrupt or not HDF5.', undefined, cause);
  } finally {
    file?.close();
    library.deactivate_throwing_error_handler();
    library.FS.unlink(path);
  }
}
