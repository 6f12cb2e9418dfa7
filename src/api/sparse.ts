/** Making sparse arrays. */
import {
  asNumbers,
  type CreateOptions,
  type IndexList,
  isList,
  type Nested,
  type TypedArray,
  type Values,
} from '../arrays/input.js';
import type { Shape } from '../core/shape.js';
import { denseFrom } from '../ops/create-dense.js';
import * as create from '../ops/structure/create.js';
import type { EntriesOptions, SparseOptions } from '../ops/structure/create.js';
import { placed } from '../ops/place.js';
import type { Tensor } from '../arrays/array.js';
import type { Scalar } from '../core/scalar.js';
import { planAssembly } from '../ops/structure/assemble.js';
import * as lists from '../ops/structure/from-coords.js';
import * as generate from '../ops/structure/generate.js';
import type { EyeOptions, SparseRandomOptions } from '../ops/structure/generate.js';
import * as join from '../ops/structure/join.js';
import type { FormatOption, JoinOptions } from '../ops/structure/join.js';
import './arrays.js'; // The door needs the classes.
import type { AnyArray, DenseArray, SparseArray, SparseLike, SparseOfShape, SparseTensor } from './arrays.js';
import { call, takes } from './call.js';
import { Assembler } from './assembler.js';
import { Builder } from './builder.js';
import { listed, openAll, opener } from './operands.js';
import { Handle } from './handle.js';
import { ENTRIES, FORMAT, SPARSE } from './option-names.js';

type AtMostTwo = readonly [unknown?, unknown?];

interface Compressed {
  readonly indptr: IndexList;
  readonly indices: IndexList;
  /** One for each index, or one for all. */
  readonly values: Values | Scalar;
  /** By default the least that holds the entries. */
  readonly shape?: Shape;
}

interface Coordinates {
  readonly coords: readonly (IndexList | DenseArray)[];
  /** One for each entry, or one for all. */
  readonly values: Values | DenseArray | Scalar;
  /** By default the least that holds the entries. */
  readonly shape?: Shape;
}

/** A matrix with values[k] at (rows[k], cols[k]). The entries may be in any order. Dense vectors give their device. */
export function fromTriplets(
  data: Omit<Coordinates, 'coords'> & { readonly rows: IndexList | DenseArray; readonly cols: IndexList | DenseArray },
  options?: EntriesOptions,
): SparseArray {
  return call('sparse.fromTriplets', arguments, takes(1, ENTRIES), (open) =>
    lists.fromTriplets(open.operation, data, opener(open), options),
  );
}

/** An array with values[k] at (coords[0][k], coords[1][k], …). The entries may be in any order. Dense vectors give their device. */
export function fromCoords(
  data: Coordinates & ({ readonly coords: AtMostTwo } | { readonly shape: AtMostTwo }),
  options?: EntriesOptions,
): SparseArray;
/** As above, with three axes or more. */
export function fromCoords(data: Coordinates, options?: EntriesOptions): SparseTensor;
export function fromCoords(data: Coordinates, options?: EntriesOptions): SparseArray {
  return call('sparse.fromCoords', arguments, takes(1, ENTRIES), (open) =>
    lists.fromCoords(open.operation, data, opener(open), options),
  );
}

/** A matrix whose row r has the entries indptr[r] to indptr[r + 1] − 1. Unsorted or repeated indices are put in order. */
export function fromCsr(data: Compressed, options?: EntriesOptions): SparseArray {
  return call('sparse.fromCsr', arguments, takes(1, ENTRIES), (open) =>
    lists.fromCompressed(open.operation, 0, data, opener(open), options),
  );
}

/** As `fromCsr`, by columns. The result's format is 'csc'. */
export function fromCsc(data: Compressed, options?: EntriesOptions): SparseArray {
  return call('sparse.fromCsc', arguments, takes(1, ENTRIES), (open) =>
    lists.fromCompressed(open.operation, 1, data, opener(open), options),
  );
}

/** The elements of lists three deep that differ from the fill. */
export function fromDense(
  data: readonly (readonly (readonly Nested[] | TypedArray)[])[],
  options?: SparseOptions,
): SparseTensor;
/** The elements that differ from the fill. A dense array gives its own device and dtype, unless the options differ. */
export function fromDense(data: DenseArray | Nested, options?: SparseOptions): SparseArray;
export function fromDense(data: DenseArray | Nested, options?: SparseOptions): SparseArray {
  return call('sparse.fromDense', arguments, takes(1, SPARSE), (open) => {
    const { operation } = open;
    const source =
      data instanceof Handle
        ? placed(operation, open.dense(data, 'the array'), options)
        : denseFrom(operation, data, options);
    return create.fromDense(operation, source, options);
  });
}

/** The identity matrix with `rows` rows. */
export function eye(rows: number, options?: EyeOptions): SparseArray {
  return call('sparse.eye', arguments, takes(1, ['cols', 'k', ...FORMAT]), ({ operation }) =>
    generate.eye(operation, rows, options),
  );
}

type Diagonal = Scalar | Values | AnyArray;

/**
 * A matrix with diagonals[k] on diagonal offsets[k], which is above the main one if positive. A diagonal is a list of
 * exactly its length, or one value for all of it. With one offset (by default 0), give just one diagonal. With no
 * shape, the matrix is square.
 */
export function diags(
  diagonals: Diagonal | readonly Diagonal[],
  offsets: number | IndexList = 0,
  shape?: Shape,
  options?: CreateOptions & FormatOption,
): SparseArray {
  return call('sparse.diags', arguments, takes(3, FORMAT), (open) => {
    const isSeveral = isList(offsets) && isList(diagonals);
    const opened = Array.from<unknown>(isSeveral ? diagonals : [diagonals]).map((one) =>
      listed(open, one, 'a diagonal'),
    );
    return generate.diags(
      open.operation,
      opened,
      isList(offsets) ? Array.from<unknown>(asNumbers(offsets)) : [offsets],
      shape,
      options,
    );
  });
}

/**
 * An array whose stored positions are a uniform sample, of exactly `nnz` or of round(density·size). Floats and complex
 * parts are uniform in [0, 1), integers are from 1 to 9, and bools are true.
 */
export function random<const S extends Shape>(shape: S, options: SparseRandomOptions): SparseOfShape<S> {
  return call('sparse.random', arguments, takes(1, ['density', 'nnz', 'seed', ...SPARSE]), ({ operation }) =>
    generate.random(operation, shape, options),
  ) as SparseOfShape<S>;
}

/** The Kronecker product, over any number of axes. Like other products, it skips implicit zeros. */
export function kron<A extends AnyArray, B extends AnyArray>(
  a: A,
  b: B,
  options?: CreateOptions & FormatOption,
): SparseLike<[A, B]>;
export function kron(a: AnyArray, b: AnyArray, options?: CreateOptions & FormatOption): SparseArray {
  return call('sparse.kron', arguments, takes(2, FORMAT), (open) => {
    const [left, right] = [a, b].map((one) => placed(open.operation, open.array(one), options));
    return join.kron(open.operation, left, right, options);
  });
}

/** A matrix of matrices, given row by row. `null` is a block of zeros. */
export function block(
  blocks: readonly (readonly (AnyArray | null)[])[],
  options?: CreateOptions & FormatOption,
): SparseArray {
  return call('sparse.block', arguments, takes(1, FORMAT), (open) => {
    const openBlock = (one: unknown): Tensor | undefined =>
      one === null || one === undefined ? undefined : placed(open.operation, open.array(one, 'a block'), options);
    return join.block(
      open.operation,
      openAll(open, blocks, (row) => openAll(open, row, openBlock)),
      options,
    );
  });
}

/** Arrays laid end to end along an axis. The sparse ones must have one fill. */
export function concat<const Arrays extends readonly AnyArray[]>(
  arrays: Arrays,
  options?: JoinOptions,
): SparseLike<Arrays>;
export function concat(arrays: readonly AnyArray[], options?: JoinOptions): SparseArray {
  return call('sparse.concat', arguments, takes(1, ['axis', ...FORMAT]), (open) =>
    join.concat(
      open.operation,
      openAll(open, arrays, (one) => placed(open.operation, open.array(one), options)),
      options,
    ),
  );
}

/** Arrays of one shape, along a new axis. The sparse ones must have one fill. */
export function stack(arrays: readonly AnyArray[], options?: JoinOptions): SparseTensor {
  return call('sparse.stack', arguments, takes(1, ['axis', ...FORMAT]), (open) => {
    const layers = join.withNewAxis(
      open.operation,
      openAll(open, arrays, (one) => placed(open.operation, open.array(one), options)),
      options?.axis,
    );
    return join.concat(open.operation, layers, options);
  });
}

/** A place to write entries one by one, in any order. With no shape, it grows to hold what is written. */
export function builder<const S extends Shape>(shape?: S, options?: SparseOptions): Builder<SparseOfShape<S>> {
  return call('sparse.builder', arguments, takes(1, SPARSE), () => new Builder(shape, options)) as never;
}

/**
 * For making many matrices with one pattern. Value k goes to (rows[k], cols[k]); or each element, which lists its n
 * indices, takes the next n² values, row by row. A dense matrix has a row for each element, and gives its device.
 */
export function assembler(
  data:
    | { readonly rows: IndexList; readonly cols: IndexList; readonly shape: Shape }
    | { readonly elements: readonly IndexList[] | DenseArray; readonly shape: Shape },
  options?: CreateOptions & FormatOption,
): Assembler {
  return call(
    'sparse.assembler',
    arguments,
    takes(1, FORMAT),
    (open) => new Assembler(planAssembly(open.operation, data, opener(open), options)),
  );
}
