import { ArgumentError } from '../core/errors.js';
import { checkArgumentCount, checkOptions } from '../core/options.js';
import { show } from '../core/show.js';
import type { Chart, ChartOptions } from './chart.js';
import { chartOf } from './figure.js';
import { checkTitle } from './markup.js';

/** A residual for each iteration, or a solver's result that holds them. */
export type History = ArrayLike<number> | { readonly history: ArrayLike<number> };

/** On an axis shorter than this, Plot would put ticks between iterations. */
const SHORT_RUN = 10;

function residualsOf(run: unknown): number[] | undefined {
  const list: unknown = (run as { history?: unknown } | undefined)?.history ?? run;
  if (!Array.isArray(list) && !ArrayBuffer.isView(list)) return undefined;
  const residuals = Array.from(list as ArrayLike<unknown>);
  return residuals.every((residual) => typeof residual === 'number') ? residuals : undefined;
}

/**
 * Residual against iteration, on a logarithmic scale: for one run, or for several by name. A residual that is zero or
 * not finite has no place on that scale, and leaves a gap.
 */
export async function convergence(
  runs: History | Readonly<Record<string, History>>,
  options: ChartOptions = {},
): Promise<Chart> {
  checkArgumentCount('convergence', arguments, 2);
  checkOptions('convergence', options, ['title']);
  const title = checkTitle('convergence', options.title) ?? 'Convergence';
  const isNamed = !residualsOf(runs) && typeof runs === 'object' && runs !== null && Object.keys(runs).length > 0;
  const named: [string, unknown][] = isNamed ? Object.entries(runs) : [['residual', runs]];
  const curves = named.map(([name, run]) => {
    const residuals = residualsOf(run);
    if (!residuals) {
      throw new ArgumentError(`convergence: expected a solver's result or a list of residuals, not ${show(run)}.`);
    }
    return residuals.map((value, iteration) => ({
      name,
      iteration,
      residual: value > 0 && value < Infinity ? value : null,
    }));
  });
  const place = { x: 'iteration', y: 'residual' };
  const ends = curves.flatMap((curve) => curve.findLast(({ residual }) => residual !== null) ?? []);
  const last = Math.max(1, ...curves.map((curve) => curve.length - 1));
  const scales = {
    x: { label: 'iteration', ...(last < SHORT_RUN && { domain: [0, last], ticks: last, tickFormat: 'd' }) },
    y: { type: 'log', label: 'residual', grid: true, tickFormat: '.0e' },
  } as const;
  return chartOf(
    title,
    named.map(([name]) => name),
    scales,
    [
      ['line', curves.flat(), { ...place, stroke: 'name' }],
      ['dot', ends, { ...place, fill: 'name' }],
    ],
  );
}
