/** A table of layouts by devices, which fills with bars as the times come in. */
import type { Layout } from '../../src/index.js';
import type { Client } from '../rpc.js';
import type { DeviceFacts } from '../workers/devices.js';
import type { Engine } from '../workers/engine.js';
import type { Lap } from '../workers/race.js';
import { byId, element } from './dom.js';
import { showRounded, showTime } from './numbers.js';
import { Runner } from './runner.js';

const LAYOUTS: Record<Layout, string> = {
  csr: 'CSR',
  coo: 'COO',
  ell: 'ELL',
  hyb: 'ELL + COO',
  sell: 'Sliced ELL',
  dia: 'Diagonals',
  bsr: '2 × 2 blocks',
};

const layouts = Object.keys(LAYOUTS) as Layout[];

type Timed = Extract<Lap, { microseconds: number }>;

export class RacePanel {
  private readonly devices: readonly DeviceFacts[];
  private readonly cells = new Map<string, HTMLTableCellElement>();
  private readonly runner = new Runner('race', (signal, progress) => this.race(signal, progress));
  private timed: Timed[] = [];

  constructor(
    private readonly engine: Client<Engine>,
    devices: readonly DeviceFacts[],
    private readonly width: () => number,
  ) {
    this.devices = devices.filter(({ missing }) => !missing);
    const head = ['Layout', ...this.devices.map(({ label }) => label)].map((text) =>
      element('th', { scope: 'col' }, text),
    );
    const lines = layouts.map((layout) => {
      const cells = this.devices.map(() => element('td', {}));
      cells.forEach((cell, k) => this.cells.set(`${layout} ${this.devices[k].name}`, cell));
      return element('tr', {}, element('th', { scope: 'row' }, LAYOUTS[layout]), ...cells);
    });
    byId('laps').replaceChildren(element('thead', {}, element('tr', {}, ...head)), element('tbody', {}, ...lines));
    byId('missing').replaceChildren(...devices.flatMap(({ missing }) => (missing ? element('li', {}, missing) : [])));
  }

  reset(): void {
    this.runner.end('y = A·x in f32, with each answer checked. A longer bar is faster.');
    this.clear();
  }

  private clear(): void {
    this.timed = [];
    for (const cell of this.cells.values()) cell.replaceChildren(element('span', { className: 'lap' }, '–'));
  }

  private async race(signal: AbortSignal, progress: (news: string) => void): Promise<string> {
    this.clear();
    const request = { devices: this.devices.map(({ name }) => name), layouts, width: this.width() };
    let [finished, failure] = [0, ''];
    const report = (lap: Lap): void => {
      this.record(lap);
      if ('failed' in lap) failure ||= lap.failed;
      progress(`${++finished < this.cells.size ? 'Warming up' : 'Timing'}: ${this.nameOf(lap)}…`);
    };
    await this.engine.call('race', request, { signal, report });
    if (failure) throw new Error(failure);
    const [best, plain] = [this.fastest, this.timed[0]];
    const lead =
      best === plain
        ? ''
        : `, ${showRounded(plain.microseconds / best.microseconds)}× as fast as ${this.nameOf(plain)}`;
    return `${this.nameOf(best)} wins${lead}.`;
  }

  private get fastest(): Timed {
    return this.timed.reduce((best, lap) => (lap.microseconds < best.microseconds ? lap : best));
  }

  private nameOf({ layout, device }: Lap): string {
    return `${LAYOUTS[layout]} on ${this.devices.find(({ name }) => name === device)?.label}`;
  }

  private barOf({ layout, device }: Lap): HTMLElement {
    return this.cells.get(`${layout} ${device}`)?.firstElementChild as HTMLElement;
  }

  private record(lap: Lap): void {
    const bar = this.barOf(lap);
    if ('skipped' in lap) return bar.replaceChildren(lap.skipped);
    if ('failed' in lap)
      return bar.replaceChildren(element('span', { className: 'error', title: lap.failed }, 'failed'));
    bar.replaceChildren(showTime(lap.microseconds));
    this.timed = [...this.timed.filter((earlier) => this.barOf(earlier) !== bar), lap];
    const { fastest } = this;
    for (const one of this.timed) {
      this.barOf(one).style.backgroundSize = `${(100 * fastest.microseconds) / one.microseconds}% 100%`;
      this.barOf(one).className = one === fastest ? 'lap timed fastest' : 'lap timed';
    }
  }
}
