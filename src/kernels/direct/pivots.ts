/** What the pivots of a factorisation say: whether they can be used, the inertia, and the determinant. */
import {
  constant,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Value,
  variable,
  when,
  cast,
} from '../../compiler/language.js';
import { scaleBy } from '../../compiler/math/float.js';
import { partsOf } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { BlockDiagonal, type FactorMethod } from '../dense/block-diagonal.js';
import type { FactorType } from '../dense/trapezoid.js';
import { advance, NONE } from '../ordering/records.js';
import { indices } from './fronts.js';
import { exponentOf, mostExponent, type Scales } from './scaling.js';
import { reals } from './system.js';

/** The step of elimination to blame for a failure, and what went wrong there. */
export interface PivotFailure {
  readonly step: number;
  readonly finding: 'zero' | 'negative' | 'noise';
}

export interface PivotSummary {
  /** The first pivot that cannot be used. */
  readonly failure: PivotFailure | undefined;
  /** The smallest pivot's step, and its size within a factor of two. */
  readonly weakest: number;
  readonly smallest: number;
  readonly negatives: number;
  /** The determinant of the unscaled matrix is sign·exp(logDet). */
  readonly logDet: number;
  readonly sign: Complex;
}

const FINDINGS = ['zero', 'negative', 'noise'] as const;

/** The pivots that one item sums up. A GPU's thread waits for each in turn, so it takes fewer, up to so many `items`. */
const RUN = { longest: 256, shortest: 16, items: 512 };

/** What it finds, beside their product, which is kept as a fraction and `doublings`. */
const FIELDS = ['failed', 'finding', 'weakest', 'least', 'negatives', 'doublings', 'exchanges'] as const;

const summaryKernel = memo((type: FactorType, method: FactorMethod, hasExchanges: boolean) =>
  kernel(
    'inspectPivots',
    {
      pivots: input(type),
      couplings: input(type),
      n: int,
      length: int,
      rows: reals(type),
      columns: reals(type),
      exchanged: indices,
      counts: output('i32'),
      fractions: output(type),
    },
    ({ pivots, couplings, n, length, rows, columns, exchanged, counts, fractions }, run) => {
      const most = mostExponent(type);
      const found = [NONE, 0, 0, most, 0, 0, 0].map((initial) => variable(initial));
      const [failed, finding, weakest, least, negatives, doublings, exchanges] = found;
      const fraction = variable<Value>(constant(type, 1));
      const normalised = (value: Value): Value => {
        const exponent = exponentOf(value);
        advance(doublings, exponent);
        return value.mapParts((part) => scaleBy(part, exponent.neg()));
      };
      forRange(run.mul(length), run.add(1).mul(length).min(n), (k) => {
        const pivot = new BlockDiagonal(method, { pivots, couplings }).factorAt(k);
        const [exponent, isNegative] = [exponentOf(pivot), pivot.parts[0].lt(0)];
        const faults = [pivot.eq(0), isNegative.and(Number(method === 'cholesky')), exponent.gt(most)];
        faults.forEach((isFault, kind) => when(isFault.and(failed.eq(NONE)), () => [failed.set(k), finding.set(kind)]));
        weakest.set(exponent.lt(least).select(k, weakest));
        least.set(least.min(exponent));
        advance(negatives, isNegative.to('i32'));
        fraction.set(normalised(fraction.mul(cast(normalised(pivot), type))));
        advance(
          doublings,
          exponentOf(rows.at(k))
            .add(exponentOf(columns.at(k)))
            .neg(),
        );
        if (hasExchanges) advance(exchanges, exchanged.at(k));
      });
      found.forEach((value, field) => counts.store(run.mul(FIELDS.length).add(field), value));
      fractions.store(run, fraction);
    },
  ),
);

/** `exchanged` is 1 at each step that exchanged two rows, and `isOdd` is the parity of any others. */
export function* inspectPivots(
  job: Job,
  method: FactorMethod,
  {
    pivots,
    couplings,
    exchanged,
    isOdd,
  }: { pivots: DeviceBuffer<FactorType>; couplings?: DeviceBuffer<FactorType>; exchanged?: Indices; isOdd: boolean },
  scales: Scales,
): Steps<PivotSummary> {
  const { type, length: n } = pivots;
  const length = Math.min(job.onGpu ? Math.max(Math.ceil(n / RUN.items), RUN.shortest) : Infinity, RUN.longest);
  const runs = Math.ceil(n / length);
  const outputs = { counts: job.alloc('i32', runs * FIELDS.length), fractions: job.alloc(type, runs) };
  job.run(
    summaryKernel(type, method, exchanged !== undefined),
    runs,
    { pivots, couplings, n, length, ...scales, exchanged, ...outputs },
    8 * n,
  );
  const [counts, fractions] = [yield* job.read(outputs.counts), yield* job.read(outputs.fractions)];

  let failure: PivotFailure | undefined;
  let [weakest, least, negatives, doublings, log] = [0, Infinity, 0, 0, 0];
  let [re, im] = [isOdd ? -1 : 1, 0];
  for (let run = 0; run < runs; run++) {
    const field = (name: (typeof FIELDS)[number]): number => counts[run * FIELDS.length + FIELDS.indexOf(name)];
    if (!failure && field('least') < least) [weakest, least] = [field('weakest'), field('least')];
    if (field('failed') !== NONE) failure ??= { step: field('failed'), finding: FINDINGS[field('finding')] };
    negatives += field('negatives');
    doublings += field('doublings');
    const [a, b = 0] = fractions.subarray(run * partsOf(type), (run + 1) * partsOf(type));
    const size = Math.hypot(a, b);
    const signed = field('exchanges') % 2 === 0 ? size : -size;
    log += Math.log(size);
    [re, im] = [(re * a - im * b) / signed, (re * b + im * a) / signed];
  }
  // An overflow is the fault of a small pivot before it.
  if (failure?.finding === 'noise') failure = { ...failure, step: weakest };
  return {
    failure,
    weakest,
    smallest: 2 ** least,
    negatives,
    logDet: log + doublings * Math.LN2,
    sign: { re, im: im + 0 },
  };
}
