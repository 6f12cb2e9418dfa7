/** Matrices in 10x Genomics' `.h5` and AnnData's `.h5ad`, through the optional package h5wasm. */
import type { Dataset, Group } from 'h5wasm';
import type { DType, HostArray } from '../../core/dtype.js';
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
const [INTEGER, FLOAT, ENUM] = [0, 1, 8];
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

function readNumbers(
  origin: Origin,
  group: Group,
  name: string,
  asIndices = false,
): { dtype: DType; values: HostArray; shape: Shape } {
  const dataset = child(group, name);
  if (!isDataset(dataset) || !dataset.shape?.length) throw origin.error(`${group.path} has no array ${show(name)}.`);
  const { type, size, signed } = dataset.metadata;
  const isInteger = type === INTEGER || type === ENUM;
  if (!isInteger && (asIndices || type !== FLOAT || size < 4)) {
    throw origin.error(`${dataset.path} should hold ${asIndices ? 'integers' : 'integers, float32 or float64'}.`);
  }
  const plugin = dataset.filters.find((filter) => filter.id > LAST_BUILT_IN_FILTER);
  if (plugin) throw origin.error(`${dataset.path} is compressed with ${show(plugin.name)}. Save it with gzip.`);
  const fitsI32 = asIndices || size < 4 || (size === 4 && signed);
  const dtype = isInteger ? (fitsI32 ? 'i32' : 'f64') : size === 4 ? 'f32' : 'f64';

  const shape = origin.checkShape(dataset.shape);
  const count = sizeOf(shape);
  origin.checkLimit('maxEntries', asIndices ? 0 : count);
  origin.checkLimit('maxBytes', count * size);
  const values = origin.allocate(dtype, count);
  const perRow = count / shape[0];
  const step = Math.ceil(SLAB / perRow);
  for (let row = 0; row * perRow < count; row += step) {
    const slab = dataset.slice([[row, Math.min(row + step, shape[0])]]) as Float64Array;
    if (isInteger) copyIntegers(origin, slab, values.subarray(row * perRow));
    else values.set(slab, row * perRow);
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
  const dataset = isGroup(entity) ? child(entity, 'values') : entity;
  if (!isDataset(dataset) || dataset.shape?.[0] !== count) return undefined;
  // Early AnnData files keep a table of records, whose first field is the index.
  return Array.from(dataset.value as ArrayLike<unknown>, (label) => String(Array.isArray(label) ? label[0] : label));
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

function annDataLabels(root: Group, path: string, shape: Shape): Labels {
  const indexOf = (name: string): unknown => {
    const frame = child(root, name);
    return isGroup(frame) ? child(frame, String(frame.attrs._index?.value ?? '_index')) : frame;
  };
  const [rows, columns] = /^varp/.test(path) ? ['var', 'var'] : /^obsp/.test(path) ? ['obs', 'obs'] : ['obs', 'var'];
  return {
    rowLabels: readLabels(indexOf(rows), shape[0]),
    columnLabels: readLabels(indexOf(path.startsWith('raw/') ? 'raw/var' : columns), shape[1]),
  };
}

function readMatrix(origin: Origin, root: Group): ArrayRecord {
  const names = root.keys();
  const usual = ['X', 'matrix'].find((name) => names.includes(name)) ?? (names.length === 1 ? names[0] : undefined);
  const path = origin.settings.member?.replace(/^\//, '') ?? usual;
  const entity = path === undefined ? undefined : child(root, path);
  if (isGroup(entity) && entity.keys().includes('shape')) return readTenX(origin, entity);

  let record: ArrayRecord | undefined;
  if (path !== undefined && isDataset(entity)) record = { kind: 'dense', ...readNumbers(origin, root, path) };
  else if (isGroup(entity)) {
    const { attrs } = entity;
    const kind = String((attrs['encoding-type'] ?? attrs.h5sparse_format)?.value).slice(0, 3);
    if (kind === 'csr' || kind === 'csc')
      record = readCompressed(origin, entity, kind, (attrs.shape ?? attrs.h5sparse_shape)?.value);
  }
  if (record && path !== undefined) return { ...record, ...annDataLabels(root, path, record.shape) };
  throw origin.error(
    `it has no matrix${path ? ` at ${show(path)}` : ''}. Choose one with { member }; its top level has ${show(names)}.`,
  );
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
  const bytes = await input.take();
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
