// How much of the suite each device runs. The native tier, which is what people run, and JavaScript run all of it.
// Any other device runs a part, or all that it can afford if it is asked for by name.
import { it } from 'node:test';
import type { Target } from './devices.js';

const isNamed = process.env.LACUNA_TEST_DEVICES !== undefined;

/** Whether a device runs every case of every property. */
export const runsInFull = ({ name }: Target) => name === 'js' || name === 'native';

/** A real GPU, or one in software, takes far longer to compile a kernel than to run a case. */
export const compilesSlowly = ({ name }: Target) => name === 'cuda' || name === 'webgpu';

/** Either a number of `cases`, or what a device in full would run: `compiledRuns` if it compiles slowly, else `runs`. */
export type Effort = { cases: number } | { runs?: number; compiledRuns?: number };

/** The simulator stands for the GPU schedule, so it joins those that run in full. The others run half. */
export function casesOn(target: Target, effort: Effort) {
  if ('cases' in effort) return effort.cases;
  const { runs = 40, compiledRuns = 6 } = effort;
  const isWhole = isNamed || runsInFull(target) || target.name === 'simulator';
  return Math.ceil((compilesSlowly(target) ? compiledRuns : runs) / (isWhole ? 1 : 2));
}

/** The reason for which a device skips a test of logic that is the same on all of them. */
export const SHARED_LOGIC = 'other devices test this logic';

/** For a large grid of cases, whose logic every device shares. */
export function effortOn(target: Target) {
  const isThorough = isNamed || runsInFull(target);
  const isSlow = compilesSlowly(target);
  const oneIn = isThorough ? (isSlow ? 4 : 1) : isSlow ? 68 : target.name === 'simulator' ? 14 : 28;
  return {
    isThorough,
    /** Declares a test of logic that all devices of a schedule share. `portable` runs it for the GPUs. */
    oncePerSchedule(title: string, test: () => Promise<unknown>) {
      it(title, { skip: !isThorough && target.name !== 'portable' && SHARED_LOGIC }, async () => void (await test()));
    },
    runs: (full: number): Effort => ({ cases: Math.ceil(full / oneIn) }),
  };
}

/** A suite that ends early on some device says `return skipRest(reason)`, so that the report shows the gap. */
export function skipRest(reason: string) {
  it('the rest', { skip: reason });
}
