/**
 * Whether factors can be trusted. Rounding seldom leaves a singular matrix with a pivot of exactly zero, and a badly
 * scaled one can have tiny pivots that are correct. So trial solves decide.
 */
import {
  cast,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Source,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { epsilonOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { leadingBits } from '../dense/team.js';
import { type FactorType, roughSize } from '../dense/trapezoid.js';
import { exponentOf, mostExponent } from './scaling.js';
import { type Decomposition, substitute } from './substitute.js';
import { type Reals, reals, realTypeOf, residualOf, type TwoWayMatrix } from './system.js';
import { THRESHOLDS } from './verdict.js';

type Values = DeviceBuffer<FactorType>;

/** A fixed number of either sign, between 1 and 2 in size, that looks random. */
function arbitrary(type: FactorType, seed: Expr): Expr {
  const mix = (bits: Expr): Expr => bits.xor(bits.shr(15)).mul(0x9e3779b9);
  const bits = mix(mix(mix(seed.add(1).to('u32'))));
  const size = bits
    .shr(8)
    .and(0x7fffff)
    .to(realTypeOf(type))
    .mul(2 ** -23)
    .add(1);
  return bits.shr(31).eq(0).select(size, size.neg());
}

const arbitraryKernel = memo((type: FactorType) =>
  kernel('arbitraryValues', { scales: reals(type), count: int, divides: int, out: output(type) }, (args, item) => {
    const [value, scale] = [arbitrary(type, item), args.scales.at(item.div(args.count))];
    args.out.store(item, cast(args.divides.eq(0).select(value.mul(scale), value.div(scale)), type));
  }),
);

/** `count` columns, each row of which is multiplied or divided by its scale. */
export function arbitraryValues(job: Job, type: FactorType, scales: Reals, count: number, divides: boolean): Values {
  const out = job.alloc(type, scales.length * count);
  job.run(arbitraryKernel(type), out.length, { scales, count, divides: Number(divides), out }, 4 * out.length);
  return out;
}

/** The rows that one item measures. */
const RUN = { cpu: 256, gpu: 16 };

const normsKernel = memo((type: FactorType) =>
  kernel(
    'residualNorms',
    { r: input(type), bounds: reals(type), scales: reals(type), n: int, length: int, norms: output('i32') },
    ({ r, bounds, scales, n, length, norms }, run) => {
      const largest = [variable(0), variable(0)];
      forRange(run.mul(length), run.add(1).mul(length).min(n), (i) =>
        [roughSize(r.at(i)), bounds.at(i)].forEach((size, k) =>
          largest[k].set(largest[k].max(leadingBits(size.mul(scales.at(i)).to('f32')))),
        ),
      );
      largest.forEach((bits, k) => norms.atomic('max', k, bits));
    },
  ),
);

/** The backward error that a further step would not usefully improve. Rounding adds up along a row. */
function roundingLevelOf({ rows, values }: TwoWayMatrix): number {
  return Math.max(8, 2 * Math.sqrt(rows.nnz / rows.rows)) * epsilonOf(values.type);
}

/** A backward error, in roundings, that one step brings to rounding level, with no need to try. */
const ONE_STEP_AWAY = 128;

const MOST_REFINEMENTS = 10;

/**
 * The steps of refinement that make up for scales which hide so many doublings of error. A trial in other units would often
 * pass by luck, since so few roundings matter. Each step gains at least the digits that stable factors must give.
 */
export function refinementsToRecover(type: FactorType, doublings: number): number {
  const gain = -THRESHOLDS.unstable * Math.log2(epsilonOf(type));
  return Math.max(Math.ceil(doublings / gain), 1);
}

export interface Trial {
  /** The backward error of a solution, before refinement, and after as much as was tried. Either may be NaN. */
  readonly unrefined: number;
  readonly refined: number;
  /** The steps of refinement that helped. */
  readonly refinements: number;
}

/** A system with a known solution, and in its place the one that the factors give. */
function solvedSample(job: Job, A: TwoWayMatrix, F: Decomposition): Record<'b' | 'x', Values> {
  const x = arbitraryValues(job, A.values.type, F.scales.columns, 1, false);
  const b = residualOf(job, A, { b: job.zeros(x.type, x.length), x });
  substitute(job, F, { b, x });
  return { b, x };
}

/** The residual r, with ‖r‖ and ‖ |A|·|x| + |b| ‖, scaled. The ratio of those is the backward error. */
function measuredResidual(
  job: Job,
  A: TwoWayMatrix,
  { scales }: Decomposition,
  { b, x }: Record<'b' | 'x', Values>,
): { r: Values; norms: DeviceBuffer<'f32'> } {
  const { type, length: n } = x;
  const [bounds, norms] = [job.alloc(realTypeOf(type), n), job.zeros('i32', 2)];
  const r = residualOf(job, A, { b, x, bounds });
  const length = RUN[job.capabilities.schedule];
  job.run(normsKernel(type), Math.ceil(n / length), { r, bounds, scales: scales.rows, n, length, norms }, 2 * n);
  job.free(bounds);
  return { r, norms: norms.as('f32') };
}

/** The norms that a trial leaves after so many steps of refinement. Nothing is read back. */
export function trialNorms(job: Job, A: TwoWayMatrix, F: Decomposition, refinements: number): DeviceBuffer<'f32'> {
  const { b, x } = solvedSample(job, A, F);
  for (let step = 0; step < refinements; step++) substitute(job, F, { b: residualOf(job, A, { b, x }), x, adds: true });
  return measuredResidual(job, A, F, { b, x }).norms;
}

/** A backward error that is no cause to refuse a solution, where it cannot be refined further. */
export function acceptableErrorOf(A: TwoWayMatrix): number {
  return Math.max(ONE_STEP_AWAY * epsilonOf(A.values.type), 2 * roundingLevelOf(A));
}

/** Solves for a known x, and refines until the backward error is at rounding level or stops halving. */
export function* trySolving(job: Job, A: TwoWayMatrix, F: Decomposition): Steps<Trial> {
  const [{ type }, { b, x }, errors] = [A.values, solvedSample(job, A, F), [] as number[]];
  for (let step = 0; ; step++) {
    const { r, norms } = measuredResidual(job, A, F, { b, x });
    const [worst, scale] = yield* job.read(norms);
    const error = (errors[step] = scale < Infinity ? worst / scale : NaN);
    const isStuck = step > 0 && !(error < errors[step - 1] / 2);
    const refinements = isStuck ? step - 1 : step;
    if (isStuck || !(error > roundingLevelOf(A)) || step === MOST_REFINEMENTS) {
      return { unrefined: errors[0], refined: errors[refinements], refinements };
    }
    if (step === 0 && error <= ONE_STEP_AWAY * epsilonOf(type))
      return { unrefined: error, refined: error, refinements: 1 };
    substitute(job, F, { b: r, x, adds: true });
    job.free(r);
  }
}

/** The right-hand sides of `lostDigits`. An unknown is small by chance in one, but not in all. */
const COLUMNS = 4;

/** An unknown that rounding can move by this share has no correct digit. */
const NO_DIGITS = 0.1;

/** ±ε·bounds. Near a singular Hermitian matrix the signs of x are the worst; for others, any one choice may cancel. */
const roundingKernel = memo((type: FactorType) =>
  kernel('roundingErrors', { bounds: reals(type), x: input(type), out: output(type) }, ({ bounds, x, out }, item) => {
    const signs = item
      .and(1)
      .eq(0)
      .select<Value>(x.at(item), cast(arbitrary(type, item.not()), type));
    const size = bounds.at(item).mul(epsilonOf(type));
    out.store(
      item,
      signs.mapParts((part) => part.lt(0).select(size.neg(), size)),
    );
  }),
);

const digitsKernel = memo((type: FactorType) =>
  kernel(
    'countDigits',
    { x: input(type), change: input(type), isLost: output('i32') },
    ({ x, change, isLost }, row) => {
      const largest = (values: Source<Value>, share: number): Expr =>
        sequence(COLUMNS)
          .map((c) => leadingBits(roughSize(values.at(row.mul(COLUMNS).add(c))).mul(share)))
          .reduce((most, bits) => most.max(bits));
      const isFinite = exponentOf(x.at(row.mul(COLUMNS))).le(mostExponent(type));
      when(largest(change, 1).gt(largest(x, NO_DIGITS)).or(isFinite.not()), () => isLost.atomic('max', 0, 1));
    },
  ),
);

/**
 * One word, which is 0 if every unknown of a solution survives its own refinement, and changes in the matrix's last bits.
 * Each is compared with itself, so its units do not matter.
 */
export function lostDigits(job: Job, A: TwoWayMatrix, F: Decomposition): Indices {
  const [{ type }, { rows: n }] = [A.values, A.rows];
  const b = arbitraryValues(job, type, F.scales.rows, COLUMNS, true);
  const [x, rounding, bounds] = [
    job.alloc(type, b.length),
    job.alloc(type, b.length),
    job.alloc(realTypeOf(type), b.length),
  ];
  substitute(job, F, { b, x });
  const [r, isLost] = [residualOf(job, A, { b, x, bounds }), job.zeros('i32', 1)];
  job.run(roundingKernel(type), b.length, { bounds, x, out: rounding });
  for (const change of [r, rounding]) {
    substitute(job, F, { b: change, x: change });
    job.run(digitsKernel(type), n, { x, change, isLost }, 2 * b.length);
  }
  return isLost;
}
