/** A table of layouts by devices, which fills with bars as the times come in. */
import type { Layout } from '../../src/index.js';
import type { Client } from '../rpc.js';
import type { DeviceFacts } from '../workers/devices.js';
import type { Engine } from '../workers/engine.js';
import type { Lap } from '../workers/race.js';
import { byId, element } from './dom.js';
import { showRounded, showTime, showWhole } from './numbers.js';
import { Runner, type RunnerTask } from './runner.js';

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

/** The newest lap in each cell, and the hybrid's width when they were run. */
interface Results {
  readonly width: number;
  readonly laps: Map<string, Lap>;
  state: 'running' | 'stopped' | 'finished';
}

const laneOf = ({ layout, device }: Pick<Lap, 'layout' | 'device'>): string => `${layout} ${device}`;

const timedOf = ({ laps }: Results): Timed[] => [...laps.values()].filter((lap) => 'microseconds' in lap);

export class RacePanel {
  private readonly devices: readonly DeviceFacts[];
  private readonly bars = new Map<string, HTMLElement>();
  private readonly widthNote = element('small', { id: 'race-width' });
  private readonly runner = new Runner('race', (task) => this.race(task));
  private shown: Results | undefined;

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
      const cells = this.devices.map(({ name }) => {
        const bar = element('span', { className: 'lap' });
        this.bars.set(laneOf({ layout, device: name }), bar);
        return element('td', {}, bar);
      });
      const label = element(
        'th',
        { scope: 'row' },
        LAYOUTS[layout],
        ...(layout === 'hyb' ? [' ', this.widthNote] : []),
      );
      return element('tr', {}, label, ...cells);
    });
    byId('laps').replaceChildren(element('thead', {}, element('tr', {}, ...head)), element('tbody', {}, ...lines));
    byId('missing').replaceChildren(...devices.flatMap(({ missing }) => (missing ? element('li', {}, missing) : [])));
  }

  reset(): void {
    this.runner.end('y = A·x in f32, with each answer checked. A longer bar is faster.');
    this.show(undefined);
  }

  private async race({ signal, progress, onStop }: RunnerTask): Promise<string> {
    const before = this.shown?.state === 'finished' ? this.shown : undefined;
    const results: Results = { width: this.width(), laps: new Map(), state: 'running' };
    const giveUp = (): string => {
      results.state = 'stopped';
      this.show(before ?? results);
      return before
        ? `Stopped. These times are from the last full race, at ELL width ${showWhole(before.width)}.`
        : 'Stopped. These times are unfinished, so there is no winner.';
    };
    onStop(giveUp);
    this.show(results);

    let [finished, failure] = [0, ''];
    const report = (lap: Lap): void => {
      results.laps.set(laneOf(lap), lap);
      this.show(results);
      if ('failed' in lap) failure ||= `${this.nameOf(lap)} failed. ${lap.failed}`;
      progress(`${++finished <= this.bars.size ? 'Warming up' : 'Timing'}: ${this.nameOf(lap)}…`);
    };
    const request = { devices: this.devices.map(({ name }) => name), layouts, width: results.width };
    await this.engine.call('race', request, { signal, report }).catch((error: Error) => {
      if (!signal.aborted) giveUp();
      throw error;
    });
    signal.throwIfAborted();
    results.state = 'finished';
    this.show(results);
    if (failure) throw new Error(failure);

    const timed = timedOf(results);
    const [best, plain] = [timed.reduce((a, b) => (b.microseconds < a.microseconds ? b : a)), timed[0]];
    const lead = `, ${showRounded(plain.microseconds / best.microseconds)}× as fast as ${this.nameOf(plain)}`;
    return `${this.nameOf(best)} wins${best === plain ? '' : lead}. The ELL width was ${showWhole(results.width)}.`;
  }

  private nameOf({ layout, device }: Lap): string {
    return `${LAYOUTS[layout]} on ${this.devices.find(({ name }) => name === device)?.label}`;
  }

  private show(results: Results | undefined): void {
    this.shown = results;
    byId('laps').className = results?.state ?? '';
    this.widthNote.textContent = results ? `width\u00a0${showWhole(results.width)}` : '';
    const least = Math.min(...(results ? timedOf(results) : []).map(({ microseconds }) => microseconds));
    for (const [lane, bar] of this.bars) {
      const lap = results?.laps.get(lane) ?? { skipped: '–' };
      const time = 'microseconds' in lap ? lap.microseconds : Infinity;
      bar.textContent = 'skipped' in lap ? lap.skipped : 'failed' in lap ? 'failed' : showTime(time);
      bar.title = 'failed' in lap ? lap.failed : '';
      bar.style.backgroundSize = `${(100 * least) / time || 0}% 100%`;
      bar.classList.toggle('error', 'failed' in lap);
      bar.classList.toggle('timed', time < Infinity);
      bar.classList.toggle('fastest', time < Infinity && time === least && results?.state === 'finished');
    }
  }
}
