import { Client } from '../rpc.js';
import type { Engine, Source } from '../workers/engine.js';
import type { Sample } from '../workers/samples.js';
import { byId, tell } from './dom.js';
import { WidthSlider } from './hybrid.js';
import { RacePanel } from './race.js';
import { Runner } from './runner.js';
import { SolvePanel } from './solve.js';
import { SpyPlot } from './spy.js';
import { showStatistics } from './statistics.js';

const engine = new Client<Engine>(new Worker(new URL('../workers/engine.ts', import.meta.url), { type: 'module' }));
const [sample, size] = ['sample', 'size'].map((id) => byId<HTMLSelectElement>(id));
const [picker, status] = [byId<HTMLInputElement>('file'), byId('load-status')];

const spy = new SpyPlot();
const slider = new WidthSlider((width) => spy.colour(width));
const panels = engine.call('listDevices', undefined).then((devices) => ({
  race: new RacePanel(engine, devices, () => slider.width),
  solver: new SolvePanel(engine, devices),
}));

let loading: AbortController | undefined;

/** Whatever the engine comes to hold is shown, even if a newer choice is on its way: that one may be a bad file. */
async function load(name: string, source: Source): Promise<void> {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  tell(status, `Loading ${name}…`);
  try {
    const { race, solver } = await panels;
    Runner.stop();
    const loaded = await engine.call('load', source, { signal });
    showStatistics(name, loaded.survey);
    spy.show(loaded.pattern);
    slider.show(loaded);
    race.reset();
    solver.reset(loaded.survey);
    if (signal.aborted) return;
    // With none chosen, choosing the last sample again is a change.
    if (source instanceof File) sample.value = '';
    tell(status, '');
  } catch (error) {
    if (!signal.aborted) tell(status, error as Error);
  }
}

function generate(): void {
  if (sample.value)
    void load(sample.selectedOptions[0].text, { sample: sample.value as Sample, rows: Number(size.value) });
}

function open(file: File | undefined): void {
  if (file) void load(file.name, file);
}

sample.onchange = size.onchange = generate;
byId('open').onclick = () => picker.click();
picker.onchange = () => {
  open(picker.files?.[0]);
  // So that a file that has been mended can be chosen again.
  picker.value = '';
};

document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add('dragging');
};
document.ondragleave = () => document.body.classList.remove('dragging');
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove('dragging');
  open(event.dataTransfer?.files[0]);
};

generate();
