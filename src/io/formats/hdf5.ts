/** Matrices in 10x Genomics' `.h5` and AnnData's `.h5ad`, through the optional package h5wasm. */
import type { Dataset, Group } from 'h5wasm';
import { type DType, type HostArray, isComplex } from '../../core/dtype.js';
import { FileError, LacunaError } from '../../core/errors.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Input } from '../bytes/input.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord, Labels } from '../record.js';
import { checkCompressed } from './compressed.js';
import { copyIntegers } from './npy.js';

export const HDF5_MAGIC = '\x89HDF\r\n\x1a\n';

/** Elements read in one call. They pass through h5wasm's own heap, which is small. */
const SLAB = 2 ** 20;

/** HDF5's classes of element. */
const [INTEGER, FLOAT, COMPOUND, ENUM] = [0, 1, 6, 8];
/** Deflate, shuffle, Fletcher-32, szip, n-bit and scale-offset come with the library. */
const LAST_BUILT_IN_FILTER = 6;

let filesOpened = 0;

function isGroup(entity: unknown): entity is Group {
  return (entity as Group | null)?.type === 'Group';
}

function isDataset(entity: unknown): entity is Dataset {
  return (entity as Dataset | null)?.type === 'Dataset';
}

function child(group: Group, path: string): unknown {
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
  // h5py keeps a complex number as a record of two floats.
  const fields = type === COMPOUND ? record?.members.map((field) => field.type === FLOAT && field.name) : undefined;
  if (String(fields) !== 'r,i') return undefined;
  return size === 8 ? 'c64' : size === 16 ? 'c128' : undefined;
}

function readNumbers(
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
  const plugin = dataset.filters.find((filter) => filter.id > LAST_BUILT_IN_FILTER);
  if (plugin) throw origin.error(`${dataset.path} is compressed with ${show(plugin.name)}. Save it with gzip.`);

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

function readCompressed(origin: Origin, group: Group, kind: 'csr' | 'csc', sizes: unknown): ArrayRecord {
  const shape = origin.checkShape(Array.from((sizes ?? []) as ArrayLike<number | bigint>, Number));
  const { dtype, values } = readNumbers(origin, group, 'data');
  const [indptr, indices] = ['indptr', 'indices'].map(
    (name) => readNumbers(origin, group, name, true).values as Int32Array,
  );
  return checkCompressed(origin, { kind, shape, dtype, values, indptr, indices });
}

/** Labels, if they are there and there are `count` of them. */
function readLabels(entity: unknown, count: number): string[] | undefined {
  // AnnData keeps strings that may be missing, and categories, in groups.
  const dataset = isGroup(entity) ? (child(entity, 'values') ?? child(entity, 'codes')) : entity;
  if (!isDataset(dataset) || dataset.shape?.[0] !== count) return undefined;
  const categories = isGroup(entity) ? child(entity, 'categories') : undefined;
  const listed = isGroup(categories) ? child(categories, 'values') : categories;
  const names = isDataset(listed) ? (listed.value as ArrayLike<unknown>) : undefined;
  return Array.from(dataset.value as ArrayLike<unknown>, (label) => {
    // Early AnnData files keep a table of records, whose first field is the index.
    if (Array.isArray(label)) return String(label[0]);
    return String(names ? (names[Number(label)] ?? '') : label);
  });
}

function readTenX(origin: Origin, group: Group): ArrayRecord {
  const record = readCompressed(origin, group, 'csc', readNumbers(origin, group, 'shape').values);
  const [newer, older] =
    origin.settings.geneLabels === 'name' ? ['features/name', 'gene_names'] : ['features/id', 'genes'];
  return {
    ...record,
    rowLabels: readLabels(child(group, newer) ?? child(group, older), record.shape[0]),
    columnLabels: readLabels(child(group, 'barcodes'), record.shape[1]),
  };
}

/** The data frames that name the rows and the columns of each part of an AnnData file. */
const ANN_DATA_AXES: [part: RegExp, rows: string, columns?: string][] = [
  [/^(X$|layers\/)/, 'obs', 'var'],
  [/^obsm\//, 'obs'],
  [/^varm\//, 'var'],
  [/^obsp\//, 'obs', 'obs'],
  [/^varp\//, 'var', 'var'],
  [/^raw\/X$/, 'obs', 'raw/var'],
  [/^raw\.X$/, 'obs', 'raw.var'],
  [/^raw\/varm\//, 'raw/var'],
];

function annDataLabels(root: Group, path: string, shape: Shape): Labels {
  const [, ...frames] = ANN_DATA_AXES.find(([part]) => part.test(path)) ?? [];
  const [rowLabels, columnLabels] = frames.map((name = '', axis) => {
    const frame = child(root, name);
    return readLabels(
      isGroup(frame) ? child(frame, String(frame.attrs._index?.value ?? '_index')) : frame,
      shape[axis],
    );
  });
  return { rowLabels, columnLabels };
}

function readMatrix(origin: Origin, root: Group): ArrayRecord {
  const names = root.keys();
  const usual = ['X', 'matrix'].find((name) => names.includes(name)) ?? (names.length === 1 ? names[0] : undefined);
  const path = origin.settings.member?.replace(/^\//, '') ?? usual;
  const entity = path === undefined ? undefined : child(root, path);
  if (isGroup(entity) && entity.keys().includes('shape')) return readTenX(origin, entity);

  origin.refuse('geneLabels', 'not from 10x Genomics');
  let record: ArrayRecord | undefined;
  if (path !== undefined && isDataset(entity)) record = { kind: 'dense', ...readNumbers(origin, root, path) };
  else if (isGroup(entity)) {
    const { attrs } = entity;
    const kind = String((attrs['encoding-type'] ?? attrs.h5sparse_format)?.value).slice(0, 3);
    if (kind === 'csr' || kind === 'csc')
      record = readCompressed(origin, entity, kind, (attrs.shape ?? attrs.h5sparse_shape)?.value);
  }
  if (record && path !== undefined) return { ...record, ...annDataLabels(root, path, record.shape) };
  const problem = path ? `it has no matrix at ${show(path)}` : 'it does not say which part is the matrix';
  throw origin.error(`${problem}. Choose one with { member }; its top level has ${show(names)}.`);
}

async function loadH5wasm(origin: Origin): Promise<typeof import('h5wasm')> {
  try {
    return await import('h5wasm');
  } catch (cause) {
    throw new FileError(origin.describe('reading HDF5 needs another package. Run: npm install h5wasm'), { cause });
  }
}

/** The file is copied to h5wasm's file system in memory, so that links inside it can reach nothing on disk. */
export async function readHdf5(input: Input): Promise<ArrayRecord> {
  const { origin } = input;
  const h5 = await loadH5wasm(origin);
  const library = await h5.ready;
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
