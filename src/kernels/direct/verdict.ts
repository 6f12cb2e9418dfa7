/** The verdict on factors, reached on the device, for a refactorisation that cannot stop to look at them. */
import { type Expr, input, int, kernel, memo, output, scalar, view, when } from '../../compiler/language.js';
import { epsilonOf } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { BlockDiagonal, type FactorMethod } from '../dense/block-diagonal.js';
import { leadingBits } from '../dense/team.js';
import type { FactorType } from '../dense/trapezoid.js';
import { indices } from './fronts.js';
import type { FrontFactors } from './multifrontal.js';
import { exponentOf, mostExponent, SCALING_FAULTS } from './scaling.js';

/**
 * As powers of ε. A scaled pivot under `suspect` may be all rounding error, and one under `tiny` may come of bad scales.
 * Past a backward error of `unstable`, other pivots are sought.
 */
export const THRESHOLDS = { suspect: 0.4, tiny: 0.5, unstable: 2 / 3 };

/** Each may cause those before it, so the last that is found is the one to report. */
export const FAULTS = ['none', 'unstable', 'pivot', 'unmirrored', 'notFinite'] as const;

/** The words of a verdict: a place in `FAULTS`, and the column of a bad pivot. */
export const VERDICT = { fault: 0, column: 1 } as const;

export const VERDICT_LENGTH = Object.keys(VERDICT).length;

/** A verdict starts as zeros, and only ever gets worse. */
export const verdict = view(output('i32'), (words) => ({
  raise(fault: (typeof FAULTS)[number], condition: Expr, column?: Expr): void {
    when(condition, () => {
      words.atomic('max', VERDICT.fault, FAULTS.indexOf(fault));
      if (column) words.atomic('max', VERDICT.column, column);
    });
  },
}));

/** The exponent under which a scaled pivot is suspect. */
export function suspectExponent(type: FactorType): number {
  return Math.ceil(THRESHOLDS.suspect * Math.log2(epsilonOf(type)));
}

/** What the steps of a factorisation have left on the device. A test that was not made has left zeros. */
export interface Evidence {
  /** Of `scaleEntries`, for a matrix with `nnz` entries. */
  readonly faults: Indices;
  readonly nnz: number;
  /** Of `trialNorms`, and the most that their ratio may be. */
  readonly norms: DeviceBuffer<'f32'>;
  readonly mostError: number;
  /** Of `lostDigits`, and 1 if that was tried. */
  readonly isLost: Indices;
  readonly hasTriedDigits: number;
}

const judgeKernel = memo((type: FactorType, method: FactorMethod) =>
  kernel(
    'judgePivots',
    {
      pivots: input(type),
      couplings: input(type),
      columnOrder: indices,
      faults: indices,
      nnz: int,
      norms: input('f32'),
      mostError: scalar('f32'),
      isLost: indices,
      hasTriedDigits: int,
      found: verdict,
    },
    (args, k) => {
      const { faults, norms, found } = args;
      const pivot = new BlockDiagonal(method, args).factorAt(k);
      const [exponent, isLost] = [exponentOf(pivot), args.isLost.at(0).ne(0)];
      const isNoise = exponent.lt(suspectExponent(type)).and(isLost.or(args.hasTriedDigits.eq(0)));
      const isUnusable = (method === 'cholesky' ? pivot.parts[0].le(0) : pivot.eq(0)).or(isNoise);
      found.raise('pivot', isUnusable, args.columnOrder.at(k));
      found.raise('unstable', exponent.gt(mostExponent(type)));
      when(k.eq(0), () => {
        const [worst, scale] = [norms.at(0), norms.at(1)];
        const isWrong = leadingBits(worst).gt(leadingBits(scale.mul(args.mostError)));
        found.raise('unstable', isWrong.or(exponentOf(scale).gt(mostExponent('f32'))).or(isLost));
        for (const fault of ['unmirrored', 'notFinite'] as const)
          found.raise(fault, faults.at(SCALING_FAULTS[fault]).lt(args.nnz));
      });
    },
  ),
);

export function judgePivots(
  job: Job,
  method: FactorMethod,
  { pivots, couplings, columnOrder }: Pick<FrontFactors, 'pivots' | 'couplings' | 'columnOrder'>,
  evidence: Evidence,
  found: Indices,
): void {
  job.run(judgeKernel(pivots.type, method), pivots.length, { pivots, couplings, columnOrder, found, ...evidence });
}

const spoilKernel = memo((type: FactorType) =>
  kernel('spoilPivots', { words: indices, pivots: output(type) }, ({ words, pivots }, k) =>
    when(words.at(VERDICT.fault).ne(0), () => pivots.store(k, NaN)),
  ),
);

/** Makes the pivots NaN if the verdict has a fault, and so every unknown of every solution. */
export function spoilIfFaulty(job: Job, words: Indices, pivots: DeviceBuffer<FactorType>): void {
  job.run(spoilKernel(pivots.type), pivots.length, { words, pivots });
}
