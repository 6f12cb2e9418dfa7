/**
 * Rough times in seconds, for choosing between an iteration and a factorisation. They come from counts alone, never
 * from a clock or the number of threads, so that a system gets the same method on every run.
 */
import type { Capabilities } from '../../runtime/backend.js';

/** A launch; a product's entry; an entry of the factors, and a flop in computing them. */
const RATES = {
  cpu: { launch: 2e-6, entry: 1e-9, factorEntry: 6e-9, flop: 2.5e-11 },
  gpu: { launch: 5e-6, entry: 5e-12, factorEntry: 3e-10, flop: 5e-13 },
};

/** Ordering and analysis run on the host. */
const ANALYSIS = { row: 3e-7, entry: 3e-8 };

/** In products: a preconditioner's set-up, and an iteration with it. A GPU's triangular solves take many launches. */
const ITERATIONS = {
  amg: { setUp: 100, step: 12, launches: 60 },
  ilu: { setUp: 25, step: 8, launches: 400 },
  jacobi: { setUp: 10, step: 3, launches: 8 },
};

/** The fewest iterations that show a rate, and that a hard system takes. */
export const FEWEST_STEPS = 12;

export interface Work {
  readonly rows: number;
  readonly entries: number;
  readonly columns: number;
  readonly schedule: Capabilities['schedule'];
}

export function analysisTime({ rows, entries }: Work): number {
  return rows * ANALYSIS.row + entries * ANALYSIS.entry;
}

/** From the size of one triangle and the flops that it takes. LU has two. */
export function factorTime(
  { columns, schedule }: Work,
  size: { entries: number; flops: number },
  triangles: 1 | 2,
): number {
  const { entry, factorEntry, flop } = RATES[schedule];
  return triangles * (size.entries * factorEntry + size.flops * flop) + columns * size.entries * entry;
}

export function iterationTimes(
  { entries, columns, schedule }: Work,
  preconditioner: keyof typeof ITERATIONS,
): { setUp: number; step: number } {
  const [{ launch, entry }, { setUp, step, launches }] = [RATES[schedule], ITERATIONS[preconditioner]];
  const latency = (schedule === 'gpu' ? launches : step) * launch;
  return { setUp: setUp * (entries * entry + 4 * launch), step: columns * (step * entries * entry + latency) };
}

/** The iterations still to come, at the rate of the later half so far. */
export function stepsLeft(history: readonly number[], tolerance: number): number {
  const count = history.length - 1;
  const leastAround = (end: number): number => Math.min(...history.slice(Math.max(end - 3, 0), end + 1));
  const [earlier, latest] = [leastAround(count >> 1), leastAround(count)];
  return latest < earlier ? ((count / 2) * Math.log(tolerance / latest)) / Math.log(latest / earlier) : Infinity;
}
