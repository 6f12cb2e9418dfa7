/** Finding elements, and passing arrays between threads. */
import { fromShared as openShared, type SharedHandle } from '../ops/structure/share.js';
import { nonzero as findNonzero } from '../ops/structure/take.js';
import { topK as findTopK, type TopKOptions } from '../ops/structure/top-k.js';
import type { Device, StreamOptions } from '../runtime/device.js';
import './arrays.js'; // The door needs the classes.
import type { AnyArray, DenseArray, SparseArray } from './arrays.js';
import { call, takes } from './call.js';
import { AXIS, STREAM } from './option-names.js';

export type { EntriesOptions, SparseOptions } from '../ops/structure/create.js';
export type { CoordsData, CsrData } from '../ops/structure/export.js';
export type { EyeOptions, SparseRandomOptions } from '../ops/structure/generate.js';
export type { FormatOption, JoinOptions } from '../ops/structure/join.js';
export type { Slice } from '../ops/structure/slice.js';
export type { SortOptions } from '../ops/structure/sort.js';
export type { PutOptions } from '../ops/structure/write.js';
export type { Assembler } from './assembler.js';
export type { Builder } from './builder.js';
export type { SharedHandle, TopKOptions };

/**
 * The coordinates of the elements that are not 0, in row-major order: one i32 vector for each axis. On WebGPU, await
 * `ready()` on one of them before using them.
 */
export function nonzero(array: AnyArray, options?: StreamOptions): DenseArray[] {
  return call('nonzero', arguments, takes(1, STREAM), (open) =>
    findNonzero(open.array(array)).map((list) => open.wrap(list)),
  );
}

/**
 * The k largest elements along an axis, the largest first, and their indices on it. Ties go to the lower index, NaN is
 * the largest of all, and a sparse array's implicit entries take part.
 */
export function topK(array: AnyArray, k: number, options?: TopKOptions): { indices: DenseArray; values: DenseArray } {
  return call('topK', arguments, takes(2, ['largest', ...AXIS]), (open) => findTopK(open.array(array), k, options));
}

/** A copy of the array that `share()` was called on, in this thread or another. */
export function fromShared(handle: SharedHandle<'sparse'>, options?: { readonly device?: Device }): SparseArray;
export function fromShared(handle: SharedHandle<'dense'>, options?: { readonly device?: Device }): DenseArray;
export function fromShared(handle: SharedHandle, options?: { readonly device?: Device }): AnyArray;
export function fromShared(handle: SharedHandle, options?: { readonly device?: Device }): AnyArray {
  return call('fromShared', arguments, takes(1, ['device']), () => openShared(handle, options));
}
