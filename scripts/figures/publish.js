// Writes a page of docs/performance/ for each kind of machine that a folder has runs of, and redraws the chart.
// A suite that was not run keeps what the page says of it.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { showNumber } from '../../.build/src/bench/columns.js';
import { groupBy, rowOf } from '../../.build/src/bench/results.js';
import { root } from '../steps.js';
import { chart } from './chart.js';
import { details, rowsOfTable, summary } from './tables.js';
import { TARGETS } from './targets.js';

const PAGES = join(root, 'docs/performance');

/** A run's heading, in the order of the page. */
const HEADINGS = {
  spmv: 'Matrix × vector',
  spmm: 'Sparse × dense',
  sddmm: 'Sampled products',
  spgemm: 'Sparse × sparse',
  merge: 'Merge',
  build: 'Building and transposing',
  elementwise: 'Elementwise operations and sums',
  gemm: 'Dense products',
  dense: 'Dense decompositions',
  solve: 'Iterative solvers',
  factor: 'Factorisations',
  spectra: 'Eigenvalues and exponentials',
  mttkrp: 'MTTKRP',
  hybrid: 'Dense → hybrid',
  read: 'Reading',
  calls: 'Every public function',
  startup: 'First use, and small calls',
  threads: 'CG on threads',
  ranks: 'CG on MPI ranks',
};

/** A run on two devices is the second's rows, with the first as their peer. */
function sectionOf({ sections: [first, second] }) {
  if (!second) return first;
  const peersOf = ({ workload, variant }) =>
    first.rows
      .filter((row) => row.workload === workload && row.variant === variant)
      .map(({ time, check }) => ({ name: 'CUDA', time, check }));
  return { ...second, rows: second.rows.map((row) => rowOf(row, { ...row, peers: peersOf(row) })) };
}

function titleOf(page, description) {
  const [kind, cores] = page.split('-');
  const model = description.split(',')[0].replace(/\((R|TM)\)| Processor/g, '');
  return {
    cuda: `CUDA on ${model}`,
    webgpu: `WebGPU on ${model}`,
    cpu: `${cores} cores of ${model}`,
    wasm: `WebAssembly on one core of ${model}`,
  }[kind];
}

function machineOf({ machine }, { description, copyBandwidth }) {
  return `${description}, which copies at ${showNumber(copyBandwidth)} GB/s. ${machine.system.split(' ')[0]} and Node ${machine.node}, on ${machine.date.slice(0, 10)}.`;
}

/** `earlier` is the page as it was. If any of it stays, so does its opening, and each new part names its own machine. */
function pageOf(runs, earlier) {
  const [{ page }, sections] = [runs[0], runs.map(sectionOf)];
  const [preface, ...parts] = earlier.split(/^(?=## )/m);
  const keptFor = (name) =>
    runs.some((run) => run.name === name)
      ? undefined
      : parts.find((part) => part.startsWith(`## ${HEADINGS[name]}\n`))?.trim();
  const isPartial = Object.keys(HEADINGS).some(keptFor);
  const body = Object.keys(HEADINGS).flatMap((name) => {
    const k = runs.findIndex((run) => run.name === name);
    if (k < 0) return keptFor(name);
    return [
      `## ${HEADINGS[name]}`,
      `\`${runs[k].command}\``,
      isPartial && machineOf(runs[k], sections[k]),
      ...details(sections[k]),
      sections[k].notes.map((note) => `- ${note}`).join('\n'),
    ];
  });
  const opening = [
    ...(isPartial
      ? preface.split('\n\n').slice(0, 2)
      : [`# ${titleOf(page, sections[0].description)}`, machineOf(runs[0], sections[0])]),
    '`npm run figures` writes this page. See also [the method](../benchmarks.md#method), and [the causes of the losses](../performance.md).',
    summary(TARGETS[page.split('-')[0]], sections, rowsOfTable(preface)),
  ];
  return `${[...opening, ...body].filter(Boolean).join('\n\n')}\n`;
}

export function publish(folder) {
  const order = Object.keys(HEADINGS);
  const runs = readdirSync(folder)
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')))
    .sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
  for (const ofPage of groupBy(runs, ({ page }) => page)) {
    const path = join(PAGES, `${ofPage[0].page}.md`);
    writeFileSync(path, pageOf(ofPage, existsSync(path) ? readFileSync(path, 'utf8') : ''));
    console.log(`Wrote docs/performance/${ofPage[0].page}.md`);
  }
  const charted = readdirSync(PAGES).filter((name) => /^(cuda|cpu-\d+)\.md$/.test(name));
  const texts = charted
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => readFileSync(join(PAGES, name), 'utf8'));
  writeFileSync(join(PAGES, 'chart.svg'), chart(texts));
}
