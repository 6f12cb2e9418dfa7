/** The slider for the width of the ELL part, and what that width does to the matrix. */
import type { Loaded } from '../workers/engine.js';
import { byId } from './dom.js';
import { showWhole } from './numbers.js';

/** The slider stops at every width, until a step is this share of the width. So it reaches a very long row too. */
const STEP = 1 / 16;

function stopsUpTo(longest: number): number[] {
  const stops = [];
  for (let width = 0; width < longest; width += Math.max(Math.floor(width * STEP), 1)) stops.push(width);
  return [...stops, longest];
}

export class WidthSlider {
  private readonly slider = byId<HTMLInputElement>('width');
  private lengths: Loaded['lengths'] = [];
  private stops = [0];

  constructor(private readonly onChange: (width: number) => void) {
    this.slider.oninput = () => this.update();
  }

  get width(): number {
    return this.stops[this.slider.valueAsNumber];
  }

  show({ lengths, survey: { rowLengths } }: Loaded): void {
    this.lengths = lengths;
    this.stops = stopsUpTo(rowLengths?.max ?? 0);
    this.slider.max = String(this.stops.length - 1);
    this.slider.valueAsNumber = this.stops.findIndex((width) => width >= (rowLengths?.mean ?? 0));
    this.update();
  }

  private update(): void {
    const { width } = this;
    const parts = { ell: 0, padding: 0, coo: 0 };
    for (const { length, rows } of this.lengths) {
      parts.ell += rows * Math.min(length, width);
      parts.padding += rows * Math.max(width - length, 0);
      parts.coo += rows * Math.max(length - width, 0);
    }
    for (const [part, count] of Object.entries(parts)) {
      byId(`${part}-count`).textContent = showWhole(count);
      byId(`${part}-bar`).style.flexGrow = String(count);
    }
    this.slider.ariaValueText = byId('width-value').textContent = showWhole(width);
    this.onChange(width);
  }
}
