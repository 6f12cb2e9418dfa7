// How much of a large grid of cases each device runs. A device that is asked for by name runs all of it.
import { it } from 'node:test';
import type { Target } from './devices.js';

export function effortOn({ name, compiled }: Target) {
  const isThorough = name === 'js' || process.env.LACUNA_TEST_DEVICES !== undefined;
  return {
    isThorough,
    /** Declares a test of logic that all devices of a schedule share: one device of each runs it. */
    oncePerSchedule(title: string, test: () => Promise<unknown>) {
      if (isThorough || name === 'portable') it(title, async () => void (await test()));
    },
    /** Options for `forAll`. */
    runs(full: number) {
      const count = Math.ceil(full / (compiled ? (isThorough ? 4 : 34) : isThorough ? 1 : 14));
      return { runs: count, compiledRuns: count };
    },
  };
}
