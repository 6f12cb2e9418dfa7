/** The solver's chart, drawn at the size that it is shown at, and its legend. */
import type { Markish } from '@observablehq/plot';
import { COLOURS } from '../../src/plot/figure.js';
import { byId, coalesced, element } from './dom.js';
import { showResidual, showTime, showWhole } from './numbers.js';

export interface Run {
  readonly name: string;
  readonly device: string;
  /** Which colour, dashes and symbol it has. */
  readonly style: number;
  readonly isDirect: boolean;
  /** At the start and after each iteration. A direct method has only its last. */
  residuals: number[];
  milliseconds?: number;
  /** What the legend says of a run that has not converged. */
  remark?: 'running' | 'stopped' | 'not converged';
}

/** Each leaves gaps for those before it, and the symbols are hollow, so equal curves show through one another. */
const STYLES = [
  { dashes: 'none', width: 3, symbol: 'circle' },
  { dashes: '14 8', width: 2.5, symbol: 'square' },
  { dashes: '2 5', width: 2.5, symbol: 'triangle' },
  { dashes: '7 12', width: 2, symbol: 'diamond' },
  { dashes: '10 5 2 5', width: 1.5, symbol: 'times' },
  { dashes: '4 4', width: 1.5, symbol: 'plus' },
  { dashes: '20 14', width: 1, symbol: 'star' },
] as const;

/** Where a residual of 0 is drawn on the logarithmic axis. */
const FLOOR = 1e-18;

/** Pixels between ticks. */
const TICK_SPACING = { x: 80, y: 44 };

type Library = typeof import('@observablehq/plot');

function marksOf(Plot: Library, style: number, points: number[][]): Markish[] {
  const { dashes, width, symbol } = STYLES[style % STYLES.length];
  const stroke = COLOURS[style % COLOURS.length];
  return [
    Plot.line(points, { stroke, strokeWidth: width, strokeDasharray: dashes, strokeLinecap: 'butt' }),
    Plot.dot(points.slice(-1), { stroke, symbol, r: 5 }),
  ];
}

function legendLine(
  Plot: Library,
  { name, device, style, isDirect, residuals, milliseconds, remark }: Run,
): HTMLElement {
  const swatch = Plot.plot({
    ...{ width: 52, height: 18, margin: 0, marginRight: 8, axis: null },
    marks: marksOf(
      Plot,
      style,
      [0, 1].map((x) => [x, 0]),
    ),
  });
  const last = residuals.at(-1);
  const label = element(
    'span',
    {},
    name,
    ' ',
    element('small', {}, device),
    ...(remark ? [' ', element('em', {}, remark)] : []),
  );
  const figures = [
    isDirect ? 'direct' : showWhole(Math.max(residuals.length - 1, 0)),
    milliseconds === undefined ? '–' : showTime(1000 * milliseconds),
    last === undefined ? '–' : showResidual(last),
  ];
  const head = element('th', { scope: 'row' }, element('div', {}, swatch, label));
  return element('tr', {}, head, ...figures.map((figure) => element('td', {}, figure)));
}

function plot(Plot: Library, runs: readonly Run[], width: number, height: number): Element {
  const last = Math.max(1, ...runs.map(({ residuals }) => residuals.length - 1));
  const curves = runs.map(({ residuals, isDirect, style }) => {
    const levels = residuals.map((value) => Math.max(value, FLOOR));
    // A direct method is a level for the iterations to reach.
    const points = levels.flatMap((y, k) => (isDirect ? [0, last] : [k]).map((x) => [x, y]));
    return { style, points: points.filter(([, y]) => Number.isFinite(y)) };
  });
  const decades = curves.flatMap(({ points }) => points.map(([, y]) => Math.log10(y)));
  const low = Math.floor(decades.reduce((a, b) => Math.min(a, b), -1));
  const high = Math.ceil(decades.reduce((a, b) => Math.max(a, b), 0));
  const step = Math.ceil(((high - low) * TICK_SPACING.y) / height);
  const ticks = [];
  for (let power = Math.floor(high / step) * step; power >= low; power -= step) ticks.push(Number(`1e${power}`));
  return Plot.plot({
    ...{ width, height, marginLeft: 48, marginRight: 18, marginTop: 28, marginBottom: 38 },
    style: { fontSize: '12px', fontFamily: 'inherit' },
    x: {
      ...{ label: 'Iteration', labelAnchor: 'center', labelArrow: 'none', domain: [0, last] },
      ...{ ticks: Math.min(last, width / TICK_SPACING.x), tickFormat: ',d' },
      ...(runs.every(({ isDirect }) => isDirect) && { axis: null }),
    },
    y: {
      ...{ type: 'log', label: 'Relative residual', labelArrow: 'none', domain: [10 ** low, 10 ** high] },
      ...{ ticks, tickSize: 0, grid: true, tickFormat: (y: number) => (y === 1 ? '1' : y.toExponential(0)) },
    },
    marks: curves.sort((a, b) => a.style - b.style).flatMap(({ style, points }) => marksOf(Plot, style, points)),
  });
}

export class ResidualChart {
  private readonly holder = byId('residuals');
  private runs: readonly Run[] = [];

  constructor(private readonly onError: (error: Error) => void) {
    new ResizeObserver(() => this.show(this.runs)).observe(this.holder);
  }

  show(runs: readonly Run[]): void {
    this.runs = runs;
    this.holder.ariaBusy = 'true';
    this.draw().catch(this.onError);
  }

  private readonly draw = coalesced(async () => {
    const { holder } = this;
    const Plot = this.runs.length > 0 ? await import('@observablehq/plot') : undefined;
    await new Promise(requestAnimationFrame);
    const { runs } = this;
    if (!Plot && runs.length > 0) return;
    byId('legend').hidden = runs.length === 0;
    byId('runs').replaceChildren(...(Plot ? runs.map((run) => legendLine(Plot, run)) : []));
    holder.replaceChildren(
      ...(Plot && runs.length > 0 ? [plot(Plot, runs, holder.clientWidth, holder.clientHeight)] : []),
    );
    holder.ariaBusy = 'false';
  });
}
