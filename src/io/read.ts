import '../api/arrays.js'; // The door needs the classes.
import type { AnyArray, DenseArray, SparseArray } from '../api/arrays.js';
import { callAsync, takes } from '../api/call.js';
import { deviceOf } from '../arrays/input.js';
import type { Device } from '../runtime/device.js';
import type { Source } from './bytes/source.js';
import { load } from './load.js';
import { checkSettings, type ParseOptions, type Purpose, READ_OPTIONS } from './options.js';
import type { Labels } from './record.js';

export interface ReadOptions extends ParseOptions {
  /** Where the array goes. By default `cpu()`. */
  device?: Device;
}

/** An array, with the names of its rows and columns if its file has them. */
export interface Labelled extends Labels {
  array: AnyArray;
}

/** Reads for a caller that was `given` a source and options. They, and a source's bytes, are taken before the first pause. */
export function readFor(operation: string, given: ArrayLike<unknown>, purpose: Purpose = {}): Promise<Labelled> {
  return callAsync(operation, given, takes(1, READ_OPTIONS), (_, task) => {
    const options = (given[1] ?? {}) as ReadOptions;
    return load(task, given[0] as Source, checkSettings(operation, options), deviceOf(operation, options), purpose);
  });
}

/** Reads a sparse or a dense array, as the file has it. The format is found from the content and the name. */
export function read(source: Source, options?: ReadOptions): Promise<AnyArray>;
export async function read(...given: unknown[]): Promise<AnyArray> {
  return (await readFor('read', given, { skipsLabels: true })).array;
}

/** As `read`, but a dense file gives its non-zero elements. */
export function readSparse(source: Source, options?: ReadOptions): Promise<SparseArray>;
export async function readSparse(...given: unknown[]): Promise<AnyArray> {
  return (await readFor('readSparse', given, { kind: 'sparse', skipsLabels: true })).array;
}

/** As `read`, but a sparse file gives every element. */
export function readDense(source: Source, options?: ReadOptions): Promise<DenseArray>;
export async function readDense(...given: unknown[]): Promise<AnyArray> {
  return (await readFor('readDense', given, { kind: 'dense', skipsLabels: true })).array;
}

/** As `read`, with the file's names for its rows and columns: vertices, genes, barcodes or a table's header. */
export function readLabelled(source: Source, options?: ReadOptions): Promise<Labelled>;
export function readLabelled(...given: unknown[]): Promise<Labelled> {
  return readFor('readLabelled', given);
}
