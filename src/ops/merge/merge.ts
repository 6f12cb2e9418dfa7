/** The sum, minimum, maximum or disjunction of any number of sparse arrays of one shape. */
import { makeSparse, type Sparse } from '../../arrays/array.js';
import { Entries, Pattern } from '../../arrays/entries.js';
import type { LevelFormat } from '../../arrays/format.js';
import { computeOnHost } from '../../arrays/host.js';
import { maximum, minimum } from '../../compiler/math/order.js';
import { computeOf, type DType, hostArray, promote } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { checkChoice } from '../../core/options.js';
import { isZero, type Scalar, scalarAt, setScalar, showScalar, toScalar } from '../../core/scalar.js';
import { sameList, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { MOST_INPUTS } from '../../kernels/merge/cuts.js';
import type { Algorithm } from '../../kernels/merge/interleave.js';
import { canMergeLeaves, mergeLeaves } from '../../kernels/merge/leaves-gpu.js';
import { type Compressed, stackLevels } from '../../kernels/merge/stack.js';
import { unite, uniteLevels } from '../../kernels/merge/union.js';
import { type Absences, combineFills, combineValues } from '../../kernels/merge/values.js';
import { type Fold, SUM } from '../../kernels/primitives/runs.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { commonDevice } from '../checks.js';
import { asFormat } from '../structure/convert.js';
import { reshape } from '../structure/reshape.js';

export const MERGE_OPS = ['add', 'min', 'max', 'or'] as const;
export const MERGE_ALGORITHMS = ['auto', 'levels', 'sort', 'serial'] as const;

type MergeOp = (typeof MERGE_OPS)[number];

export interface MergeOptions extends StreamOptions {
  /** How values at one position combine, in input order. By default `'add'`; `'or'` gives bools. */
  readonly op?: MergeOp;
  /** All give the same bits. By default `'auto'`, which takes the fastest. */
  readonly algorithm?: (typeof MERGE_ALGORITHMS)[number];
}

/** On bools, a sum is a disjunction. */
const FOLDS: Record<MergeOp, Fold> = { add: SUM, or: SUM, min: minimum, max: maximum };

/** `levels` takes more inputs than `MOST_INPUTS` in rounds, each of which reads the last one's result. Past these, sort. */
const MOST_ROUNDS = 4;

interface Recipe {
  readonly op: MergeOp;
  readonly algorithm: Algorithm;
  readonly denseRoot: boolean;
  /** Chosen for all the inputs, so that every round treats a fill alike. */
  readonly absences: Absences;
  /** The dtype that the inputs are converted to, and the result's. */
  readonly working: DType;
  readonly dtype: DType;
}

function fillsOf(job: Job, arrays: readonly Sparse[], dtype: DType): DeviceBuffer<DType> {
  const data = hostArray(dtype, arrays.length);
  arrays.forEach(({ fill }, k) => setScalar(data, dtype, k, fill));
  return job.upload(dtype, data);
}

function mergedFill(operation: string, arrays: readonly Sparse[], { op, absences, working, dtype }: Recipe): Scalar {
  if (absences !== 'inTurn') return toScalar(operation, arrays[0].fill, dtype);
  return computeOnHost(operation, function* (job) {
    return scalarAt(yield* job.read(combineFills(job, fillsOf(job, arrays, working), FOLDS[op], dtype)), dtype, 0);
  });
}

function absencesOf(arrays: readonly Sparse[], op: MergeOp): Absences {
  if (op === 'add' || op === 'or') return arrays.every(({ fill }) => isZero(fill)) ? 'skipped' : 'inTurn';
  return new Set(arrays.map(({ fill }) => showScalar(fill))).size === 1 ? 'once' : 'inTurn';
}

/** The nearest format that is merged as it stands: dense levels, then compressed ones, of which the last is one. */
function mergeableFormat({ levels, order }: LevelFormat): LevelFormat {
  const first = levels.findIndex((kind, depth) => kind !== 'dense' || depth === levels.length - 1);
  return { levels: levels.map((_, depth) => (depth < first ? 'dense' : 'compressed')), order };
}

function* mergeEntries(job: Job, arrays: readonly Sparse[], recipe: Recipe): Steps<Entries> {
  const { op, algorithm, denseRoot, absences, working, dtype } = recipe;
  const inputs = arrays.map(({ data }) => data.value);
  const top = inputs[0].pattern.levels.filter(({ kind }) => kind === 'dense');
  const depth = arrays[0].levels.length - top.length;
  const levelsAt = (at: number): Compressed[] =>
    inputs.map(({ pattern }) => pattern.levels[top.length + at] as Compressed);
  const levelAt = (at: number): Compressed => stackLevels(job, levelsAt(at));
  const stack = { inputs: inputs.length, roots: sizeOf(top.map(({ size }) => size)), depth, levelAt };
  const sources = inputs.map(({ values }) => values);
  const fills = absences === 'skipped' ? undefined : fillsOf(job, arrays, working);
  const combination = { fold: FOLDS[op], absences, fills, working, dtype };
  const entriesOf = (levels: readonly Compressed[], values: DeviceBuffer<DType>): Entries =>
    Entries.of(job, Pattern.of(job, [...top, ...levels]), values);

  if (algorithm === 'levels' && canMergeLeaves(job, inputs.length)) {
    const { levels, last } = yield* uniteLevels(job, stack, algorithm, denseRoot, (parents) =>
      mergeLeaves(job, parents, levelsAt(depth - 1), sources, combination),
    );
    return entriesOf(levels, last.values);
  }
  const union = yield* unite(job, stack, algorithm, denseRoot);
  return entriesOf(union.levels, combineValues(job, union, sources, combination));
}

/** For arrays in one mergeable format. */
function mergeOnce(operation: string, arrays: readonly Sparse[], recipe: Recipe): Sparse {
  const layout = { ...arrays[0], dtype: recipe.dtype, fill: mergedFill(operation, arrays, recipe) };
  return makeSparse(operation, layout, (job) => mergeEntries(job, arrays, recipe));
}

function checkInputs(operation: string, arrays: readonly Sparse[]): void {
  if (arrays.length === 0) throw new ArgumentError(`${operation}: the list is empty. Give it at least one array.`);
  arrays.forEach((array, k) => {
    commonDevice(operation, arrays[0], array);
    if (sameList(array.shape, arrays[0].shape)) return;
    throw new ShapeError(
      `${operation}: array ${k} has shape ${show(array.shape)}, and array 0 has ${show(arrays[0].shape)}. All need one shape; add() broadcasts.`,
    );
  });
}

/** The result has the first array's format, and an entry wherever any array has one. */
export function merge(operation: string, arrays: readonly Sparse[], options: MergeOptions = {}): Sparse {
  const op = checkChoice(operation, 'op', options.op ?? 'add', MERGE_OPS);
  const choice = checkChoice(operation, 'algorithm', options.algorithm ?? 'auto', MERGE_ALGORITHMS);
  checkInputs(operation, arrays);
  if (arrays[0].shape.length === 0) {
    const vectors = arrays.map((array) => reshape(array, [1], operation));
    return reshape(merge(operation, vectors, options), [], operation);
  }
  const algorithm = choice !== 'auto' ? choice : arrays.length > MOST_ROUNDS * MOST_INPUTS ? 'sort' : 'levels';
  const dtype = op === 'or' ? 'bool' : arrays.map((array) => array.dtype).reduce(promote);
  const most = algorithm === 'levels' ? MOST_INPUTS : Infinity;
  const working = arrays.length > most ? computeOf(dtype) : dtype;
  const recipe = { op, algorithm, denseRoot: choice === 'auto', absences: absencesOf(arrays, op), working, dtype };
  const format = mergeableFormat(arrays[0]);

  let rest = arrays.map((array) => asFormat(array, format, operation));
  while (rest.length > most) {
    const partial = mergeOnce(operation, rest.slice(0, most), { ...recipe, dtype: working });
    rest = [partial, ...rest.slice(most)];
  }
  return asFormat(mergeOnce(operation, rest, recipe), arrays[0], operation);
}
