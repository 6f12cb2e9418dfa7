/** Assembly: which contributions meet at which entry is worked out once, and each set of values is then one kernel. */
import { makeSparse, rowMajor, type Sparse } from '../../arrays/array.js';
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
import { iota, scatter } from '../../kernels/primitives/move.js';
import { foldRuns, selectHeads, SUM } from '../../kernels/primitives/runs.js';
import { compact, positionsOf } from '../../kernels/primitives/select.js';
import { sort } from '../../kernels/primitives/sort.js';
import type { Backend } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import { type Later, perform } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { denseFrom } from '../create-dense.js';
import { toDense } from './convert.js';
import { checkMatrixShape, fieldsOf, formatOf, hostCoords } from './create.js';
import type { FormatOption } from './join.js';
import type { Listed } from './listed.js';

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

export function planAssembly(operation: string, data: unknown, options?: CreateOptions & FormatOption): Assembly {
  const hasElements = (data as { elements?: unknown } | undefined)?.elements !== undefined;
  const fields = fieldsOf(operation, data, [...(hasElements ? ['elements'] : ['rows', 'cols']), 'shape']);
  const device = deviceOf(operation, options);
  const dtype = options?.dtype === undefined ? undefined : checkDType(operation, options.dtype);
  const shape = checkMatrixShape(operation, fields.shape);
  const coords =
    fields.elements === undefined
      ? hostCoords(operation, [fields.rows, fields.cols], ['rows', 'cols'], shape)
      : elementCoords(operation, fields.elements, shape);
  const count = coords[0].length;
  const format = formatOf(operation, options, shape, count);
  const plan = perform(operation, device, function* (job) {
    const unsorted = format.order.map((axis) => ({ words: job.adopt('i32', coords[axis]), size: shape[axis] }));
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
