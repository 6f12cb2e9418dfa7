// The README's chart, drawn from the summaries of the published pages, so that it cannot disagree with them.
import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import { showRatio } from '../../.build/src/bench/columns.js';
import { distinct } from '../../.build/src/bench/results.js';

const HEADLINES = [
  'Planned matrix × vector, own values, f64',
  'Planned matrix × vector, random values, f64',
  'Planned matrix × vector, random values, f32',
  'Sparse × dense',
  'Sparse × sparse',
  'Merge of eight',
  'Triplets → CSR',
  'Transpose',
  'A + B, two patterns',
  'Column sums',
  'Cholesky',
  '`eigsh` and `svds`',
];

const plain = (markdown) => markdown.replaceAll('`', '');

function barsOf(page) {
  const machine = page.match(/^# (.*)/)[1];
  const lines = page.split('\n').map((line) => line.split('|').map((cell) => cell.trim()));
  return lines
    .filter(([, work]) => HEADLINES.includes(work))
    .map(([, work, , measured]) => ({ machine, work: plain(work), ratio: parseFloat(measured) }));
}

/** `pages` is the text of each machine's page. */
export function chart(pages) {
  const bars = pages.flatMap(barsOf);
  const place = { fx: 'machine', y: 'work' };
  const svg = Plot.plot({
    document: parseHTML('<html></html>').document,
    width: 940,
    height: 400,
    marginLeft: 300,
    marginTop: 34,
    marginBottom: 46,
    style: { background: 'white', color: '#222', fontSize: '12px' },
    fx: { domain: distinct(bars.map(({ machine }) => machine)), label: null },
    x: {
      type: 'log',
      base: 2,
      domain: [0.3, 40],
      ticks: [0.5, 1, 2, 4, 8, 16],
      tickFormat: (tick) => `${tick}×`,
      label: "The fastest peer's time ÷ Lacuna's",
      labelAnchor: 'center',
      labelArrow: false,
    },
    y: { domain: HEADLINES.map(plain), label: null, tickSize: 0 },
    marks: [
      Plot.barX(bars, { ...place, x1: () => 1, x2: 'ratio', fill: ({ ratio }) => (ratio < 1 ? '#d9603b' : '#2a6fbb') }),
      Plot.text(bars, {
        ...place,
        x: ({ ratio }) => Math.max(ratio, 1),
        text: ({ ratio }) => showRatio(ratio),
        dx: 4,
        textAnchor: 'start',
      }),
      Plot.ruleX([1]),
    ],
  });
  svg.setAttribute('xmlns', 'http://www.w3.org/2000/svg');
  return `${svg.outerHTML}\n`;
}
