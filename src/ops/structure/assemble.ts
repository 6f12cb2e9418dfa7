/** Assembly: which contributions meet at which entry is worked out once, and each set of values is then one kernel. */
import { type Dense, makeSparse, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { Entries, Pattern } from '../../arrays/entries.js';
import type { LevelFormat } from '../../arrays/format.js';
import { type CreateOptions, deviceOf, hostIndices, isList, naturalDType } from '../../arrays/input.js';
import { checkDType, type DType } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { checkEntries } from '../../core/limits.js';
import { toScalar } from '../../core/scalar.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { buildLevels } from '../../kernels/levels/build.js';
import { compute } from '../../kernels/map/compute.js';
import { iota, scatter } from '../../kernels/primitives/move.js';
import { foldRuns, selectHeads, SUM } from '../../kernels/primitives/runs.js';
import { compact, positionsOf } from '../../kernels/primitives/select.js';
import { sort } from '../../kernels/primitives/sort.js';
import { checkedIndices, checkIndexDType } from '../../kernels/structure/indices.js';
import type { Backend } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Body, type Later, perform } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { denseFrom } from '../create-dense.js';
import { toDense } from './convert.js';
import { checkMatrixShape, fieldsOf, formatOf, hostCoords } from './create.js';
import type { FormatOption } from './join.js';
import { type Listed, resultOf } from './listed.js';

export interface Assembly extends LevelFormat {
  readonly device: Backend;
  readonly dtype: DType | undefined;
  readonly shape: Shape;
  /** How many values each matrix is made from. */
  readonly count: number;
  /** Entry e is the sum of the values numbered order[starts[e]], order[starts[e] + 1], …. */
  readonly data: Later<{ pattern: Pattern; starts: Indices; order: Indices; places?: Indices }>;
}

/** The rows and columns of each element's square matrix, row by row. */
function elementCoords(operation: string, elements: unknown, shape: Shape): Int32Array[] {
  if (!Array.isArray(elements)) {
    throw new ArgumentError(
      `${operation}: elements must be a list with the indices of each element, not ${show(elements)}.`,
    );
  }
  const lists = Array.from(elements, (element, k) =>
    hostIndices(operation, `elements[${k}]`, element, Math.min(...shape)),
  );
  const count = checkEntries(
    operation,
    lists.reduce((sum, { length }) => sum + length ** 2, 0),
  );
  const [rows, cols] = [new Int32Array(count), new Int32Array(count)];
  let at = 0;
  for (const nodes of lists) {
    for (const row of nodes) {
      for (const col of nodes) {
        rows[at] = row;
        cols[at++] = col;
      }
    }
  }
  return [rows, cols];
}

/** The positions that values go to, and how many they are. */
interface Targets {
  readonly count: number;
  readonly on: Body<Indices[]>;
}

function hostTargets(coords: readonly Int32Array[]): Targets {
  return { count: coords[0].length, on: (job) => coords.map((list) => job.adopt('i32', list)) };
}

/** As `elementCoords`, for a matrix with a row for each element. */
function elementTargets(operation: string, elements: Tensor, shape: Shape): Targets {
  if (elements.kind !== 'dense' || elements.shape.length !== 2) {
    throw new ShapeError(
      `${operation}: elements must be a dense matrix with a row for each element, not a ${elements.kind} array of shape ${show(elements.shape)}.`,
    );
  }
  checkIndexDType(operation, 'elements', elements.dtype);
  const [m, k] = elements.shape;
  const count = checkEntries(operation, m * k * k);
  function* on(job: Job): Steps<Indices[]> {
    const buffer = yield* checkedIndices(job, rowMajor(job, elements as Dense), Math.min(...shape), {
      name: 'elements',
      fromEnd: false,
    });
    return [
      [k, 1, 0],
      [k, 0, 1],
    ].map((strides) =>
      count === 0 ? job.alloc('i32', 0) : compute<'i32'>(job, [m, k, k], [{ buffer, strides }], (node) => node),
    );
  }
  return { count, on };
}

export function planAssembly(
  operation: string,
  data: unknown,
  open: (value: unknown, name: string) => Listed,
  options?: CreateOptions & FormatOption,
): Assembly {
  const hasElements = (data as { elements?: unknown } | undefined)?.elements !== undefined;
  const fields = fieldsOf(operation, data, [...(hasElements ? ['elements'] : ['rows', 'cols']), 'shape']);
  const elements = open(fields.elements, 'elements');
  const placed = elements.kind === 'host' ? undefined : elements;
  const device = commonDevice(
    operation,
    (!options?.device && placed) || { device: deviceOf(operation, options) },
    placed,
  );
  const dtype = options?.dtype === undefined ? undefined : checkDType(operation, options.dtype);
  const shape = checkMatrixShape(operation, fields.shape);
  const { count, on } = placed
    ? elementTargets(operation, placed, shape)
    : hostTargets(
        hasElements
          ? elementCoords(operation, fields.elements, shape)
          : hostCoords(operation, [fields.rows, fields.cols], ['rows', 'cols'], shape),
      );
  const format = formatOf(operation, options, shape, count);
  const plan = perform(operation, device, function* (job) {
    const coords = yield* resultOf(job, on);
    const unsorted = format.order.map((axis) => ({ words: coords[axis], size: shape[axis] }));
    const { keys, payload } = sort(job, unsorted, [iota(job, count)], { overwrite: true });
    const heads = yield* selectHeads(job, keys, count);
    const [sizes, lists] = [unsorted.map(({ size }) => size), keys.map((list) => compact(job, heads, list))];
    const { levels, places } = yield* buildLevels(job, format.levels, sizes, lists, heads.count);
    return { pattern: Pattern.of(job, levels), starts: positionsOf(job, heads), order: payload[0], places };
  });
  return { ...format, device, dtype, shape, count, data: plan };
}

export function assemble(assembly: Assembly, values: Listed, options?: StreamOptions): Sparse {
  const operation = 'assemble';
  const { device, count } = assembly;
  let source = values.kind === 'sparse' ? toDense(values, operation) : values;
  if (source.kind === 'host') {
    // Elements may differ in size, so nested lists need not be rectangular.
    const unnest = (data: unknown): unknown[] => (isList(data) ? Array.from(data).flatMap(unnest) : [data]);
    const flat = Array.isArray(source.data) && isList(source.data[0]) ? unnest(source.data) : source.data;
    const dtype = assembly.dtype ?? naturalDType(isList(flat) ? flat : [], device);
    source = denseFrom(operation, flat, { device, dtype, shape: [count] });
  }
  const array = source;
  commonDevice(operation, assembly, array);
  if (sizeOf(array.shape) !== count) {
    throw new ShapeError(`${operation}: expected ${count} values, and got an array of shape ${show(array.shape)}.`);
  }
  const dtype = assembly.dtype ?? array.dtype;
  return makeSparse(
    operation,
    { ...assembly, dtype, fill: toScalar(operation, 0, dtype) },
    (job) => {
      const { pattern, places, ...runs } = assembly.data.value;
      const sums = foldRuns(job, runs, rowMajor(job, array, dtype), SUM);
      return Entries.of(job, pattern, places ? scatter(job, sums, places, job.zeros(dtype, pattern.nnz)) : sums);
    },
    options,
  );
}
