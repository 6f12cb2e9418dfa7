/** Masks: which positions of a product are computed. */
import { type Dense, makeSparse, type Sparse, type Tensor } from '../../arrays/array.js';
import { defaultFormat, entriesOfDense } from '../../arrays/convert.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { sameList } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Term } from '../../kernels/map/term.js';
import type { StreamOptions } from '../../runtime/device.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { map, mapStored } from '../elementwise/map.js';
import { prune, toDense } from '../structure/convert.js';
import type { Result } from './output.js';

/** A sparse mask marks its stored positions, bar a stored `false`; a dense one, its elements that are not 0. */
export interface Mask<T extends Tensor = Tensor> {
  readonly pattern: T;
  /** Whether it is the positions that are not marked that are allowed. */
  readonly complement: boolean;
}

export function checkMask(
  operation: string,
  result: Result,
  pattern: Tensor | undefined,
  complement = false,
): Mask | undefined {
  if (!pattern) {
    if (complement) throw new ArgumentError(`${operation}: complement turns a mask round, so it needs one.`);
    return undefined;
  }
  commonDevice(operation, result, pattern);
  if (!sameList(pattern.shape, result.shape)) {
    throw new ShapeError(
      `${operation}: the mask has shape ${show(pattern.shape)}, and the result has ${show(result.shape)}.`,
    );
  }
  if (pattern.kind === 'sparse') checkZeroFill(`${operation}, for its mask`, pattern);
  return { pattern, complement };
}

/** For a dense result: a new bool array, true wherever the mask allows. */
export function allowedBy(operation: string, { pattern, complement }: Mask, { stream }: StreamOptions): Dense {
  const isStructural = pattern.kind === 'sparse' && pattern.dtype !== 'bool';
  const marks = isStructural ? mapStored(operation, [pattern], () => true, { stream }) : pattern;
  const flags = marks.kind === 'sparse' ? toDense(marks, operation) : marks;
  return map(operation, [flags], (flag: Term) => (complement ? flag.not() : flag.astype('bool')), { stream }) as Dense;
}

/** For a sparse result: the same mask, with the marked positions stored and no others. */
export function asPattern(operation: string, { pattern, complement }: Mask, options: StreamOptions): Mask<Sparse> {
  if (pattern.kind === 'sparse')
    return { pattern: pattern.dtype === 'bool' ? prune(pattern, operation) : pattern, complement };
  const format = defaultFormat(pattern.shape, 0);
  const layout = { ...pattern, ...format, fill: 0 };
  return { pattern: makeSparse(operation, layout, (job) => entriesOfDense(job, pattern, format), options), complement };
}
