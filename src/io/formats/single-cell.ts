/** Matrices in 10x Genomics' `.h5` and AnnData's `.h5ad`. */
import type { Group } from 'h5wasm';
import type { Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { eachMember, offering } from '../choices.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord, Labels } from '../record.js';
import { checkCompressed } from './compressed.js';
import { child, isDataset, isGroup, readNumbers } from './hdf5.js';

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
  if (origin.settings.skipsLabels) return record;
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

export function readSingleCell(origin: Origin, root: Group): ArrayRecord {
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
  if (record && origin.settings.skipsLabels) return record;
  if (record && path !== undefined) return { ...record, ...annDataLabels(root, path, record.shape) };
  const problem = path ? `it has no matrix at ${show(path)}` : 'it does not say which part is the matrix';
  throw offering(
    origin.error(`${problem}. Choose one with { member }; its top level has ${show(names)}.`),
    eachMember(names),
  );
}
