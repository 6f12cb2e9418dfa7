import { Client } from '../rpc.js';
import type { Engine, Source } from '../workers/engine.js';
import type { Notice } from '../workers/files.js';
import { Chooser } from './chooser.js';
import { byId, tell } from './dom.js';
import { WidthSlider } from './hybrid.js';
import { closeNotice, showNotice } from './notice.js';
import { RacePanel } from './race.js';
import { Runner } from './runner.js';
import { SolvePanel } from './solve.js';
import { SpyPlot } from './spy.js';
import { showStatistics } from './statistics.js';

let loading: AbortController | undefined;
let shown: { source: Source; rows: number } | undefined;

const engine: Client<Engine> = new Client(
  () => new Worker(new URL('../workers/engine.ts', import.meta.url), { type: 'module' }),
  () => void (shown && engine.call('load', shown.source).catch((error: Error) => tell(status, error))),
);
const [status, reread] = [byId('load-status'), byId('reread')];

const chooser = new Chooser((source) => void load(source));
const spy = new SpyPlot();
const slider = new WidthSlider((width) => spy.colour(width));
const panels = engine.call('listDevices', undefined).then((devices) => ({
  race: new RacePanel(engine, devices, () => slider.width),
  solver: new SolvePanel(engine, devices),
}));

function ask(notice: Notice, source: Source): void {
  showNotice(notice, ({ options }) => void load({ ...source, options }));
}

/** Whatever the engine comes to hold is shown, even if a newer choice is on its way: that one may be a bad file. */
async function open(source: Source, signal: AbortSignal): Promise<void> {
  const { race, solver } = await panels;
  Runner.stop();
  const loaded = await engine.call('load', source, { signal });
  if ('notice' in loaded) return signal.aborted ? undefined : ask(loaded.notice, source);
  const { summary = '', alternatives } = loaded.reading ?? {};
  shown = { source, rows: loaded.survey.shape[0] };
  showStatistics(chooser.nameOf(source), loaded.survey);
  byId('reading').textContent = summary;
  reread.hidden = !alternatives;
  reread.onclick = () => alternatives && ask(alternatives, source);
  spy.show(loaded.pattern);
  slider.show(loaded);
  race.reset();
  solver.reset(loaded.survey);
}

async function load(source: Source): Promise<void> {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  closeNotice();
  tell(status, `Loading ${chooser.nameOf(source)}…`);
  const failure = await open(source, signal).catch((error: Error) => error);
  if (signal.aborted) return;
  if (shown) chooser.show(shown.source, shown.rows);
  tell(status, failure ?? '');
}

chooser.followAddress();
