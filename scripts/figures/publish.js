// Writes a page of docs/performance/ for each kind of machine that a folder has runs of, and redraws the chart.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { showNumber } from '../../.build/src/bench/columns.js';
import { groupBy, rowOf } from '../../.build/src/bench/results.js';
import { root } from '../steps.js';
import { chart } from './chart.js';
import { details, summary } from './tables.js';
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
  solve: 'Iterative solvers',
  factor: 'Factorisations',
  mttkrp: 'MTTKRP',
  hybrid: 'Dense → hybrid',
  read: 'Reading',
  startup: 'First use, and small calls',
  threads: 'CG on threads',
  ranks: 'CG on MPI ranks',
};

/** A run on two devices is the second's rows, with the first as their peer. */
function sectionOf({ sections: [first, second] }) {
  if (!second) return first;
  const peersOf = ({ workload }) =>
    first.rows.filter((row) => row.workload === workload).map(({ time, check }) => ({ name: 'CUDA', time, check }));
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

function pageOf(runs) {
  const [{ page, machine }, sections] = [runs[0], runs.map(sectionOf)];
  const [{ description, copyBandwidth }] = sections;
  const parts = runs.flatMap(({ name, command }, k) => [
    `## ${HEADINGS[name]}`,
    `\`${command}\``,
    ...details(sections[k]),
    sections[k].notes.map((note) => `- ${note}`).join('\n'),
  ]);
  const opening = [
    `# ${titleOf(page, description)}`,
    `${description}, which copies at ${showNumber(copyBandwidth)} GB/s. ${machine.system.split(' ')[0]} and Node ${machine.node}, on ${machine.date.slice(0, 10)}.`,
    '`npm run figures` writes this page. [Performance](../performance.md) has the method, and the causes of the losses.',
    summary(TARGETS[page.split('-')[0]], sections),
  ];
  return `${[...opening, ...parts].filter(Boolean).join('\n\n')}\n`;
}

export function publish(folder) {
  const order = Object.keys(HEADINGS);
  const runs = readdirSync(folder)
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')))
    .sort((a, b) => order.indexOf(a.name) - order.indexOf(b.name));
  for (const ofPage of groupBy(runs, ({ page }) => page)) {
    writeFileSync(join(PAGES, `${ofPage[0].page}.md`), pageOf(ofPage));
    console.log(`Wrote docs/performance/${ofPage[0].page}.md`);
  }
  const charted = readdirSync(PAGES).filter((name) => /^(cuda|cpu-\d+)\.md$/.test(name));
  const texts = charted
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => readFileSync(join(PAGES, name), 'utf8'));
  writeFileSync(join(PAGES, 'chart.svg'), chart(texts));
}
