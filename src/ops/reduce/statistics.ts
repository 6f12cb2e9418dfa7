/** Each statistic, as totals of formulas over groups. None knows whether its array is dense or sparse. */
import { computeOf, type DType, isComplex, realOf } from '../../core/dtype.js';
import { LimitError, ShapeError } from '../../core/errors.js';
import { MAX_AXIS } from '../../core/limits.js';
import { memo } from '../../core/memo.js';
import { isZero, type Scalar } from '../../core/scalar.js';
import { tracedOnce } from '../../kernels/map/compute.js';
import { refuseMarked } from '../../kernels/map/overflow.js';
import { apply, type Term, where } from '../../kernels/map/term.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { finished, type Groups, type PerGroup } from './groups.js';
import { indexType } from './sparse-groups.js';

/** What is known of a reduction before it runs. */
export interface Subject {
  readonly operation: string;
  readonly dtype: DType;
  /** The fill of a sparse array. */
  readonly fill: Scalar | undefined;
  /** Elements a group. */
  readonly size: number;
  /** Whether the device has f64. */
  readonly wide: boolean;
}

export interface Recipe {
  readonly dtype: DType;
  /** Whether it uses `firstIndex`. */
  readonly ordered?: boolean;
  /** Each group's result is the first of these, though perhaps not yet in `dtype`. */
  run(groups: Groups, job: Job): PerGroup[];
}

/** Checks a subject, and says how to reduce it. */
export type Statistic = (subject: Subject) => Recipe;

export function follow(job: Job, recipe: Recipe, groups: Groups): DeviceBuffer<DType> {
  const { dtype } = recipe;
  const [value] = recipe.run(groups, job);
  const isReady = value.buffer?.type === dtype && value.strides[0] === 1;
  const result = isReady ? value : finished(job, groups.count, [value], { dtype, build: (same) => same });
  return result.buffer as DeviceBuffer<DType>;
}

const isExact = (dtype: DType): boolean => dtype === 'bool' || dtype === 'i32';

export function sumType(dtype: DType, wide: boolean): DType {
  return !isExact(dtype) ? dtype : wide ? 'f64' : 'i32';
}

function floatType({ dtype, wide }: Subject): DType {
  return !isExact(dtype) ? dtype : wide ? 'f64' : 'f32';
}

/** Refuses a count or an index of up to `size` that the device has no dtype to hold exactly. */
function checkExact({ operation, size, wide }: Subject, what: string): void {
  if (size <= (wide ? Number.MAX_SAFE_INTEGER : MAX_AXIS)) return;
  throw new LimitError(
    `${operation}: ${what} among ${size} elements cannot be held exactly: the limit is ${wide ? '2⁵³' : '2³¹'}. Reduce along one axis at a time.`,
  );
}

const countsImplicit = ({ fill }: Subject): boolean => fill !== undefined && !isZero(fill);

/** A sum in `dtype`. One of whole numbers that `mayOverflow` is exact or refused. */
export function sumIn(dtype: DType, mayOverflow: boolean): Recipe {
  return {
    dtype,
    run(groups, job) {
      const [total] = groups.totals(mayOverflow ? 'wholeSum' : 'sum', [], (x) => [x.astype(computeOf(dtype))]);
      if (mayOverflow) refuseMarked(job, total.buffer as DeviceBuffer<DType>);
      return [total];
    },
  };
}

export const sum: Statistic = (subject) => {
  const dtype = sumType(subject.dtype, subject.wide);
  if (isExact(subject.dtype) && countsImplicit(subject)) checkExact(subject, 'a sum of integers');
  const most = subject.size * (subject.dtype === 'i32' ? 2 ** 31 : 1);
  return sumIn(dtype, isExact(subject.dtype) && most > (subject.wide ? Number.MAX_SAFE_INTEGER : MAX_AXIS));
};

export const countNonzero: Statistic = (subject) => {
  if (countsImplicit(subject)) checkExact(subject, 'a count');
  const dtype = countsImplicit(subject) ? indexType(subject.size) : 'i32';
  return { dtype, run: (groups) => groups.totals('sum', [], (x) => [x.ne(0).astype(dtype)]) };
};

/** Whether any element is not 0, by the greatest of their flags; or whether all are, by the least. */
export const truth =
  (monoid: 'min' | 'max'): Statistic =>
  () => ({
    dtype: 'bool',
    run: (groups) =>
      groups.totals(monoid, [], (x) => [x.ne(0).astype('i32')], { dtype: 'bool', build: (flag) => flag.gt(0) }),
  });

function meanIn(dtype: DType): Recipe {
  return {
    dtype,
    run: (groups) =>
      groups.totals('sum', [], (x) => [x.astype(computeOf(dtype))], {
        dtype,
        build: (total) => total.div(groups.size),
      }),
  };
}

export const mean: Statistic = (subject) => meanIn(floatType(subject));

/** The dtype in which elements are compared. */
const comparable = (x: Term): Term => x.astype(x.dtype === 'bool' ? 'i32' : computeOf(x.dtype));

function checkNotEmpty({ operation, size }: Subject): void {
  if (size === 0) throw new ShapeError(`${operation}: an axis of length 0 has no least or greatest element.`);
}

export const extreme =
  (monoid: 'min' | 'max'): Statistic =>
  (subject) => {
    checkNotEmpty(subject);
    return { dtype: subject.dtype, run: (groups) => groups.totals(monoid, [], (x) => [comparable(x)]) };
  };

/** The first of the least or greatest elements, or the first NaN. */
export const indexOfExtreme =
  (monoid: 'min' | 'max'): Statistic =>
  (subject) => {
    checkNotEmpty(subject);
    checkExact(subject, 'a flat index');
    return {
      dtype: indexType(subject.size),
      ordered: true,
      run(groups) {
        const best = groups.totals(monoid, [], (x) => [comparable(x)]);
        return [groups.firstIndex(best, (x, value) => comparable(x).eq(value).or(x.isNaN()))];
      },
    };
  };

const partsOf = (x: Term): Term[] => (isComplex(x.dtype) ? [x.real, x.imag] : [x]);
const added = (terms: Term[]): Term => terms.reduce((a, b) => a.add(b));

/**
 * The corrected two-pass method (Chan, Golub and LeVeque): with d = x − mean, Σ|d|² − |Σd|²/n. The second term takes
 * out the mean's own rounding, and no large sums are ever subtracted.
 */
export const spread =
  (ddof: number, root: boolean): Statistic =>
  (subject) => ({
    dtype: realOf(floatType(subject)),
    run(groups, job) {
      const working = computeOf(floatType(subject));
      const centre = follow(job, meanIn(working), groups);
      const terms = (x: Term, middle: Term): Term[] => {
        const deviation = x.astype(working).sub(middle);
        return [apply('abs2', deviation), ...partsOf(deviation)];
      };
      const build = (squares: Term, ...drifts: Term[]): Term => {
        const corrected = squares.sub(added(drifts.map((drift) => drift.mul(drift.div(groups.size))))).maximum(0);
        const variance = where(squares.eq(Infinity), squares, corrected).div(Math.max(groups.size - ddof, 0));
        return root ? variance.sqrt() : variance;
      };
      return groups.totals('sum', [{ buffer: centre, strides: [1] }], terms, {
        dtype: realOf(floatType(subject)),
        build,
      });
    },
  });

/** The sum, or the greatest, of the elements' sizes. */
export const ofSizes =
  (monoid: 'sum' | 'max'): Statistic =>
  (subject) => {
    const dtype = realOf(floatType(subject));
    const size = (x: Term): Term[] => [x.astype(computeOf(floatType(subject))).abs()];
    const finish = monoid === 'max' ? { dtype, build: (greatest: Term) => greatest.maximum(0) } : undefined;
    return { dtype, run: (groups) => groups.totals(monoid, [], size, finish) };
  };

/** Sizes outside [small, large] are scaled by `up` or `down`, so that 2³¹ of their squares neither vanish nor overflow. */
const RANGES = {
  f32: { small: 2 ** -63, up: 2 ** 86, large: 2 ** 46, down: 2 ** -82 },
  f64: { small: 2 ** -511, up: 2 ** 563, large: 2 ** 480, down: 2 ** -544 },
};

/** Blue's method: one pass, with a sum of squares for each of three ranges of size. */
const blueRecipe = memo((float: DType): Recipe => {
  const working = computeOf(float);
  const { small, up, large, down } = RANGES[realOf(working) as 'f32' | 'f64'];
  function squares(part: Term): Term[] {
    const [isSmall, isLarge] = [part.abs().lt(small), part.abs().gt(large)];
    const scaled = [
      where(isSmall, part, 0).mul(up),
      where(isSmall.or(isLarge), 0, part),
      where(isLarge, part, 0).mul(down),
    ];
    return scaled.map((value) => value.mul(value));
  }
  const terms = tracedOnce((x: Term) =>
    partsOf(x.astype(working))
      .map(squares)
      .reduce((re, im) => re.map((sum, k) => sum.add(im[k]))),
  );
  const build = tracedOnce((low: Term, middle: Term, high: Term) =>
    where(middle.isNaN(), middle, high.sqrt().div(down).hypot(middle.sqrt()).hypot(low.sqrt().div(up))),
  );
  const dtype = realOf(float);
  return { dtype, run: (groups) => groups.totals('sum', [], terms, { dtype, build }) };
});

/**
 * A plain sum of squares is over twice as quick, and a CPU can look at it for nothing. If it lies in [small, large²],
 * no square overflowed, and those that vanished were far below its last digit. Otherwise Blue's method starts again.
 */
const hopefulRecipe = memo((float: DType): Recipe => {
  const [blue, dtype] = [blueRecipe(float), realOf(float) as 'f32' | 'f64'];
  const { small, large } = RANGES[dtype];
  const terms = tracedOnce((x: Term) => [added(partsOf(x.astype(float)).map((part) => part.mul(part)))]);
  const finish = { dtype, build: tracedOnce((squares: Term) => squares.sqrt()) };
  return {
    dtype,
    run(groups, job) {
      const { device, capabilities } = job;
      if (groups.count !== 1 || !device.view || job.onGpu || capabilities.isAsync || job.recording)
        return blue.run(groups, job);
      const plain = groups.totals('sum', [], terms, finish);
      const [norm] = device.view(plain[0].buffer as DeviceBuffer<typeof dtype>, 'read');
      return norm >= Math.sqrt(small) && norm <= large ? plain : blue.run(groups, job);
    },
  };
});

export const euclidean: Statistic = (subject) => {
  const float = floatType(subject);
  return float === 'f16' || countsImplicit(subject) ? blueRecipe(float) : hopefulRecipe(float);
};
