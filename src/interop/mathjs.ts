import { type AnyArray, SparseArray } from '../api/arrays.js';
import { Opener } from '../api/call.js';
import * as dense from '../api/dense.js';
import * as sparse from '../api/sparse.js';
import type { CreateOptions } from '../arrays/input.js';
import { isComplex } from '../core/dtype.js';
import { ArgumentError, DTypeError, ShapeError } from '../core/errors.js';
import { checkArgumentCount, checkOptions } from '../core/options.js';
import { imaginaryPart, isScalar, realPart, type Scalar } from '../core/scalar.js';
import { show } from '../core/show.js';
import { checkExportable } from './operand.js';

/** A mathjs `SparseMatrix` or `DenseMatrix`. */
export interface MathjsMatrix {
  size(): number[];
  storage(): string;
  toJSON(): unknown;
}

/** The JSON form of either: compressed columns, or nested lists. */
interface MatrixJson {
  size: number[];
  ptr: number[];
  index: number[];
  values?: unknown[] | null;
  data: unknown[];
}

function scalarOf(value: unknown): Scalar {
  if (isScalar(value)) return value;
  throw new DTypeError(`fromMathjs: the matrix holds ${show(value)}. Convert it with math.number first.`);
}

/** A copy of a mathjs matrix: sparse (in CSC, as mathjs has it) or dense. A pattern matrix has ones. */
export function fromMathjs(matrix: MathjsMatrix, options: Omit<CreateOptions, 'stream'> = {}): AnyArray {
  checkArgumentCount('fromMathjs', arguments, 2);
  checkOptions('fromMathjs', options, ['dtype', 'device']);
  if (typeof matrix?.storage !== 'function')
    throw new ArgumentError(`fromMathjs: expected a mathjs matrix, not ${show(matrix)}.`);
  const { size, ptr, index, values, data } = matrix.toJSON() as MatrixJson;
  const isSparse = matrix.storage() === 'sparse';
  const scalars = (isSparse ? (values ?? index.map(() => 1)) : data.flat(Infinity)).map(scalarOf);
  const dtype = options.dtype ?? (scalars.some((value) => typeof value === 'object') ? 'c128' : undefined);
  const flat =
    dtype && isComplex(dtype) ? scalars.flatMap((value) => [realPart(value), imaginaryPart(value)]) : scalars;
  if (!isSparse) return dense.from(flat, { ...options, dtype, shape: size });
  return sparse.fromCsc({ indptr: ptr, indices: index, values: flat, shape: size }, { ...options, dtype });
}

/** A mathjs matrix, sparse or dense as `array` is. `math` is the mathjs instance that will use it. */
export function toMathjs<Matrix = MathjsMatrix>(array: AnyArray, math: { reviver: unknown }): Matrix {
  checkArgumentCount('toMathjs', arguments, 2);
  const { shape, dtype } = new Opener('toMathjs').array(array, 'the array');
  const revive = math?.reviver as (key: string, json: object) => unknown;
  if (typeof revive !== 'function')
    throw new ArgumentError(`toMathjs: pass the mathjs instance too: toMathjs(array, math).`);
  const convert = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(convert);
    return typeof value === 'object' ? revive('', { mathjs: 'Complex', ...value }) : value;
  };
  if (array instanceof SparseArray ? shape.length !== 2 : shape.length === 0) {
    throw new ShapeError(`toMathjs: mathjs has no such matrix of shape ${show(shape)}. Reshape it first.`);
  }
  if (!(array instanceof SparseArray))
    return revive('', { mathjs: 'DenseMatrix', data: convert(array.toArray()), size: [...shape] }) as Matrix;

  checkExportable('toMathjs', array, { complex: true });
  using columns = array.T;
  const { indptr, indices, values } = columns.toCsr();
  const list = Array.from(indices, (_, k) => {
    if (isComplex(dtype)) return convert({ re: values[2 * k], im: values[2 * k + 1] });
    return dtype === 'bool' ? values[k] !== 0 : values[k];
  });
  return revive('', {
    mathjs: 'SparseMatrix',
    values: list,
    index: [...indices],
    ptr: [...indptr],
    size: [...shape],
  }) as Matrix;
}
