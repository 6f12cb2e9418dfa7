import type { AnyArray, DenseArray, SparseArray } from '../api/arrays.js';
import { isBackground } from '../api/delegate.js';
import { deviceOf } from '../arrays/input.js';
import type { Device } from '../runtime/device.js';
import { loadInBackground } from './background.js';
import type { Source } from './bytes/source.js';
import { checkSettings, type ParseOptions, type Purpose } from './options.js';
import { parseSource } from './parse.js';
import type { Labels } from './record.js';
import { toArray } from './to-array.js';

export interface ReadOptions extends ParseOptions {
  /** Where the array goes. By default `cpu()`. */
  device?: Device;
}

/** An array, with the names of its rows and columns if its file has them. */
export interface Labelled extends Labels {
  array: AnyArray;
}

/** The options, and a source's bytes, are taken before the first pause. */
export async function load(
  operation: string,
  source: Source,
  options: ReadOptions = {},
  purpose: Purpose = {},
): Promise<Labelled> {
  const settings = checkSettings(operation, options);
  const device = deviceOf(operation, options);
  if (isBackground(device)) return loadInBackground(operation, source, settings, device, purpose);
  const cpu = device.view && !device.capabilities.isAsync ? device : deviceOf(operation, {});
  const { record, origin } = await parseSource(operation, source, { ...settings, ...purpose, cpu });
  settings.signal?.throwIfAborted();
  const { rowLabels, columnLabels } = record;
  return { array: toArray(operation, origin, record, cpu, device), rowLabels, columnLabels };
}

/** Reads a sparse or a dense array, as the file has it. The format is found from the content and the name. */
export async function read(source: Source, options?: ReadOptions): Promise<AnyArray> {
  return (await load('read', source, options, { skipsLabels: true })).array;
}

/** As `read`, but a dense file gives its non-zero elements. */
export async function readSparse(source: Source, options?: ReadOptions): Promise<SparseArray> {
  return (await load('readSparse', source, options, { kind: 'sparse', skipsLabels: true })).array as SparseArray;
}

/** As `read`, but a sparse file gives every element. */
export async function readDense(source: Source, options?: ReadOptions): Promise<DenseArray> {
  return (await load('readDense', source, options, { kind: 'dense', skipsLabels: true })).array as DenseArray;
}

/** As `read`, with the file's names for its rows and columns: vertices, genes, barcodes or a table's header. */
export async function readLabelled(source: Source, options?: ReadOptions): Promise<Labelled> {
  return load('readLabelled', source, options);
}
