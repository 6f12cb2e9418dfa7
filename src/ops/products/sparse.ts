/** Sparse × sparse, in one call or with the pattern worked out beforehand. */
import { makeSparse, type Sparse } from '../../arrays/array.js';
import { defaultFormat, densePositions, entriesIn, isAffordable } from '../../arrays/convert.js';
import { Entries, Pattern } from '../../arrays/entries.js';
import { CSR, type LevelFormat } from '../../arrays/format.js';
import { type DType, promote } from '../../core/dtype.js';
import { ShapeError } from '../../core/errors.js';
import { type Scalar, toScalar } from '../../core/scalar.js';
import { sameList, type Shape } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { input } from '../../compiler/language.js';
import { listsOf } from '../../kernels/levels/level.js';
import { checkedProduct } from '../../kernels/map/overflow.js';
import { selector } from '../../kernels/primitives/select.js';
import { PLUS_TIMES, type Semiring } from '../../kernels/semiring.js';
import { arithmeticOf } from '../../kernels/spgemm/factors.js';
import { productValues, type Scaled, spgemm, type Symbolic } from '../../kernels/spgemm/spgemm.js';
import type { Backend } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Later, perform } from '../../runtime/perform.js';
import { commonDevice } from '../checks.js';
import { BY_ROWS, relabel, renumber } from './renumber.js';
import { factorFor } from './semiring.js';

export interface PatternOptions extends StreamOptions {
  /** The result keeps only the stored positions of `pattern`, or with `complement` only the others. */
  readonly mask?: { readonly pattern: Sparse; readonly complement: boolean };
}

export interface ValueOptions extends StreamOptions {
  readonly ring?: Semiring;
  readonly alpha?: Scalar;
}

interface Analysis {
  readonly symbolic: Symbolic;
  readonly pattern: Pattern;
  /** The format in which the operands' values are taken, and their patterns in it. */
  readonly format: LevelFormat;
  readonly operands: readonly Pattern[];
}

/** A product's pattern, kept for new values. */
export interface PlannedProduct {
  readonly device: Backend;
  readonly shapes: readonly Shape[];
  readonly format: LevelFormat;
  readonly data: Later<Analysis>;
}

/** csr, or dcsr where even the left operand does without a pointer for each row. */
function formatOf(a: Sparse, b: Sparse): LevelFormat {
  return defaultFormat([a.shape[0], b.shape[1]], Math.max(densePositions(a), densePositions(b)));
}

function* entriesOfAll(job: Job, matrices: readonly Sparse[], format: LevelFormat): Steps<Entries[]> {
  const entries: Entries[] = [];
  for (const matrix of matrices) entries.push(yield* entriesIn(job, matrix, format));
  return entries;
}

/** How values combine, checked before any work. It gives the kernels' view of it, once the values are at hand. */
function arithmeticFor(
  operation: string,
  a: Sparse,
  b: Sparse,
  { ring = PLUS_TIMES, alpha = 1 }: ValueOptions,
): (entries: readonly Entries[]) => Scaled {
  const dtype = promote(a.dtype, b.dtype);
  const scale = factorFor(operation, alpha, dtype);
  const arithmetic = arithmeticOf(a.dtype, b.dtype, dtype, ring);
  return ([left, right]) => ({ arithmetic, left: left.values, right: right.values, alpha: scale });
}

function* analyse(
  job: Job,
  a: Sparse,
  b: Sparse,
  { mask }: PatternOptions,
  scaled?: (entries: readonly Entries[]) => Scaled,
): Steps<Analysis & { values?: DeviceBuffer<DType> }> {
  const matrices = mask ? [a, b, mask.pattern] : [a, b];
  const [result, stored] = [formatOf(a, b), a.data.value.pattern.nnz + b.data.value.pattern.nnz];
  const plain = result === CSR && b.shape.every((size) => isAffordable(size, Math.max(stored, densePositions(b))));
  const format = plain ? CSR : BY_ROWS;
  const entries = yield* entriesOfAll(job, matrices, format);
  const renumbered = plain ? undefined : yield* renumber(job, matrices);
  const indices = renumbered?.indices ?? entries.map(({ pattern }) => pattern.csr);
  const allowed = mask && { index: indices[2], complement: mask.complement };
  const { symbolic, values } = yield* spgemm(job, { a: indices[0], b: indices[1] }, allowed, scaled?.(entries));
  const pattern = renumbered
    ? yield* relabel(job, symbolic.c, renumbered.labels, [a.shape[0], b.shape[1]], result)
    : Pattern.ofCsr(job, symbolic.c);
  return { symbolic, pattern, format, operands: [entries[0].pattern, entries[1].pattern], values };
}

function makeProduct(
  operation: string,
  a: Sparse,
  b: Sparse,
  format: LevelFormat,
  body: (job: Job) => Steps<Entries>,
  options: StreamOptions,
): Sparse {
  const dtype = promote(a.dtype, b.dtype);
  const fill = toScalar(operation, 0, dtype);
  return makeSparse(
    operation,
    { device: a.device, dtype, shape: [a.shape[0], b.shape[1]], ...format, fill },
    body,
    options,
  );
}

function* multiplied(job: Job, analysis: Steps<Analysis & { values?: DeviceBuffer<DType> }>): Steps<Entries> {
  const { pattern, values } = yield* analysis;
  return Entries.of(job, pattern, checkedProduct(job, values as DeviceBuffer<DType>));
}

/** alpha·A·B, for matrices whose shapes, devices and fills have been checked. An entry is stored if any product reaches it. */
export function multiplySparse(
  operation: string,
  a: Sparse,
  b: Sparse,
  options: PatternOptions & ValueOptions = {},
): Sparse {
  const scaled = arithmeticFor(operation, a, b, options);
  return makeProduct(
    operation,
    a,
    b,
    formatOf(a, b),
    (job) => multiplied(job, analyse(job, a, b, options, scaled)),
    options,
  );
}

/** The symbolic step of `multiplySparse` alone. */
export function planProduct(operation: string, a: Sparse, b: Sparse, options: PatternOptions = {}): PlannedProduct {
  const { device } = a;
  const data = perform(operation, device, (job) => analyse(job, a, b, options), options);
  return { device, shapes: [a.shape, b.shape], format: formatOf(a, b), data };
}

const selectDifferent = selector('selectDifferent', { a: input('i32'), b: input('i32') }, ({ a, b }, at) =>
  a.at(at).ne(b.at(at)),
);

export function* samePattern(job: Job, first: Pattern, second: Pattern): Steps<boolean> {
  if (first === second || first.nnz !== second.nnz) return first === second;
  const others = listsOf(second.levels);
  for (const [k, a] of listsOf(first.levels).entries()) {
    if ((yield* selectDifferent(job, a.length, { a, b: others[k] })).count > 0) return false;
  }
  return true;
}

function* recomputed(
  job: Job,
  planned: PlannedProduct,
  matrices: readonly Sparse[],
  scaled: (entries: readonly Entries[]) => Scaled,
): Steps<Entries> {
  const { symbolic, pattern, format, operands } = planned.data.value;
  const entries = yield* entriesOfAll(job, matrices, format);
  for (const [k, side] of ['left', 'right'].entries()) {
    if (yield* samePattern(job, operands[k], entries[k].pattern)) continue;
    throw new ShapeError(
      `${job.operation}: the ${side} operand's pattern is not the one that was planned for. Plan again.`,
    );
  }
  return Entries.of(job, pattern, checkedProduct(job, productValues(job, symbolic, scaled(entries))));
}

/** The numeric step, for operands with the planned patterns. Every result shares one pattern. */
export function applyProduct(
  operation: string,
  planned: PlannedProduct,
  a: Sparse,
  b: Sparse,
  options: ValueOptions = {},
): Sparse {
  commonDevice(operation, planned, a, b);
  if (![a, b].every(({ shape }, k) => sameList(shape, planned.shapes[k]))) {
    const [wanted, given] = [planned.shapes, [a.shape, b.shape]].map((shapes) =>
      shapes.map((shape) => show(shape)).join(' by '),
    );
    throw new ShapeError(`${operation}: the plan multiplies ${wanted}, not ${given}.`);
  }
  const scaled = arithmeticFor(operation, a, b, options);
  return makeProduct(operation, a, b, planned.format, (job) => recomputed(job, planned, [a, b], scaled), options);
}
