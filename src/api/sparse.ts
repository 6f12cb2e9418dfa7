/** Making sparse arrays. */
import { deviceOf, dtypeOf, type Nested, type TypedArray, type Values } from '../arrays/input.js';
import type { Shape } from '../core/shape.js';
import { denseFrom } from '../ops/create-dense.js';
import * as create from '../ops/structure/create.js';
import type { EntriesOptions, SparseOptions } from '../ops/structure/create.js';
import { castDense } from '../ops/structure/dense.js';
import { moveTo } from '../ops/transfer.js';
import type { Dense } from '../arrays/array.js';
import { call, type DenseArray, type SparseArray } from './arrays.js';
import { Handle } from './handle.js';

type IndexList = TypedArray | readonly number[];

interface Compressed {
  readonly indptr: IndexList;
  readonly indices: IndexList;
  readonly values: Values;
  readonly shape: Shape;
}

/** A matrix with values[k] at (rows[k], cols[k]). The entries may be in any order. */
export function fromTriplets(
  data: { readonly rows: IndexList; readonly cols: IndexList; readonly values: Values; readonly shape: Shape },
  options?: EntriesOptions,
): SparseArray {
  return call('sparse.fromTriplets', ({ operation }) => create.fromTriplets(operation, data, options));
}

/** An array with values[k] at (coords[0][k], coords[1][k], …). The entries may be in any order. */
export function fromCoords(
  data: { readonly coords: readonly IndexList[]; readonly values: Values; readonly shape: Shape },
  options?: EntriesOptions,
): SparseArray {
  return call('sparse.fromCoords', ({ operation }) => create.fromCoords(operation, data, options));
}

/** A matrix whose row r has the entries indptr[r] to indptr[r + 1] − 1. Unsorted or repeated indices are put in order. */
export function fromCsr(data: Compressed, options?: EntriesOptions): SparseArray {
  return call('sparse.fromCsr', ({ operation }) => create.fromCompressed(operation, 0, data, options));
}

/** As `fromCsr`, by columns. The result's format is 'csc'. */
export function fromCsc(data: Compressed, options?: EntriesOptions): SparseArray {
  return call('sparse.fromCsc', ({ operation }) => create.fromCompressed(operation, 1, data, options));
}

/** The elements that differ from the fill. A dense array gives its own device and dtype, unless the options differ. */
export function fromDense(data: DenseArray | Nested, options?: SparseOptions): SparseArray {
  return call('sparse.fromDense', (open) => {
    const { operation } = open;
    if (!(data instanceof Handle)) return create.fromDense(operation, denseFrom(operation, data, options), options);
    const source = open.dense(data, 'the array');
    const cast = castDense(operation, source, dtypeOf(operation, options, source.dtype));
    return create.fromDense(
      operation,
      options?.device ? (moveTo(cast, deviceOf(operation, options)) as Dense) : cast,
      options,
    );
  });
}
