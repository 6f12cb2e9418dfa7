/**
 * The way into a decomposition, and out. It works on a copy whose largest entry is near 1, so that no square overflows,
 * and in double precision if the device has it. The scale is a power of two, and stays on the device.
 */
import {
  cast,
  constant,
  type Expr,
  forRange,
  fromWords,
  input,
  int,
  kernel,
  memo,
  output,
  type Param,
  type Value,
  variable,
  view,
} from '../../compiler/language.js';
import { formatOf, powerOfTwo, scaleBy } from '../../compiler/math/float.js';
import { type DType, isComplex, realOf } from '../../core/dtype.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { countElementItems, forElements, newMatrix, type Submatrix, submatrix, tabulation } from './matrix.js';

/** The leading 32 bits of a matrix's largest real or imaginary part, which order as the magnitudes do. */
export type Scale = Indices;

export function workingTypeOf(job: Job, type: DType): DType {
  return !job.capabilities.f64 ? type : isComplex(type) ? 'c128' : 'f64';
}

export function leadingBits(value: Value): Expr {
  const words = value.parts.map((part) => (part.type === 'f32' ? part.bitcast('u32') : part.highWord()));
  return words.map((word) => word.and(0x7fffffff).to('i32')).reduce((a, b) => a.max(b));
}

/** A `Scale` as a kernel sees it. */
interface ScaleView {
  /** The largest part, rounded down. */
  largest(): Expr;
  /** A value divided by the power of two, or multiplied by it. */
  reduced(value: Value): Value;
  restored(value: Value): Value;
}

/** The parameter for the scale of a matrix whose working type is `type`. */
export function scaleParam(type: DType): Param<ScaleView, Scale> {
  return view(input('i32'), (bits) => {
    const model = constant(realOf(type), 0);
    const { bias, shift } = formatOf(model);
    const word = bits.at(0);
    const exponent = word.shr(shift).max(1).sub(bias).min(bias);
    const unit = powerOfTwo(model, exponent);
    return {
      largest: () => (model.type === 'f32' ? word.bitcast('f32') : fromWords(word.to('u32'), constant('u32', 0))),
      reduced: (value) => value.mapParts((part) => scaleBy(part, exponent.neg())),
      restored: (value) => value.mul(unit),
    };
  });
}

/** A GPU's threads that look for the largest entry. Each ends with an atomic update of one word. */
const SURVEY_THREADS = 2 ** 14;

/** Which entries of a matrix are given: all, or those of a Hermitian one's lower triangle. */
export type Given = 'all' | 'lower';

const findLargest = memo((source: DType, type: DType, given: Given, onGpu: boolean) =>
  kernel('findLargest', { A: submatrix(source, 'input'), bits: output('i32'), items: int }, (args, item) => {
    const { A, bits, items } = args;
    const most = variable(0);
    const look = (i: Expr, j: Expr): void =>
      most.set(most.max(leadingBits(cast(given === 'all' ? A.at(i, j) : A.at(i.max(j), i.min(j)), type))));
    if (onGpu) forRange(item, A.rows.mul(A.cols), (at) => forElements(onGpu, A, at, look), items);
    else forElements(onGpu, A, item, look);
    bits.atomic('max', 0, most);
  }),
);

export function scaleOf(job: Job, A: Submatrix, given: Given): Scale {
  const { type } = A.buffer;
  const bits = job.zeros('i32', 1);
  const items = Math.min(countElementItems(job, A), job.onGpu ? SURVEY_THREADS : Infinity);
  job.run(findLargest(type, workingTypeOf(job, type), given, job.onGpu), items, { A, bits, items }, A.rows * A.cols);
  return bits;
}

const reduceEntries = memo((source: DType, type: DType, given: Given, conjugates: boolean) =>
  tabulation(
    'reduceEntries',
    type,
    { A: submatrix(source, 'input'), scale: scaleParam(type) },
    ({ A, scale }, i, j) => {
      const stored = given === 'all' ? A.at(i, j) : A.at(i.max(j), i.min(j));
      const entry = scale.reduced(cast(conjugates ? stored.conj() : stored, type));
      if (given === 'all') return entry;
      return entry.mapParts((part, k) => (k === 0 ? part : i.gt(j).select(part, i.lt(j).select(part.neg(), 0))));
    },
  ),
);

/** A column-major copy of A to work on, and its scale. */
export function workingCopy(job: Job, A: Submatrix, given: Given = 'all'): { copy: Submatrix; scale: Scale } {
  const scale = scaleOf(job, A, given);
  const type = workingTypeOf(job, A.buffer.type);
  const copy = newMatrix(job, type, A.rows, A.cols);
  reduceEntries(A.buffer.type, type, given, A.conjugated === true)(job, copy, { A, scale });
  return { copy, scale };
}

const restoreEntries = memo((source: DType, type: DType) =>
  tabulation(
    'restoreEntries',
    type,
    { A: submatrix(source, 'input'), scale: scaleParam(source) },
    ({ A, scale }, i, j) => cast(scale.restored(A.at(i, j)), type),
  ),
);

/** A result that grows with the matrix, at the matrix's own scale and in `type`. */
export function restored(job: Job, A: Submatrix, scale: Scale, type: DType): Submatrix {
  const result = newMatrix(job, type, A.rows, A.cols);
  restoreEntries(A.buffer.type, type)(job, result, { A, scale });
  return result;
}
