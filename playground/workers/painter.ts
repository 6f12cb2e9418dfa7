/** The worker that draws the spy plot. It has its own copy of the pattern, so the plot moves while the engine is busy. */
import { serve } from '../rpc.js';

/** Where the entries are, in order of rows and then columns. */
export interface Pattern {
  readonly shape: readonly number[];
  readonly rows: Int32Array;
  readonly columns: Int32Array;
}

/** A grid of cells along one axis. Each spans the same whole number of indices, so the picture has no moiré. */
export interface Ruling {
  readonly first: number;
  readonly span: number;
  readonly cells: number;
}

export interface Frame {
  readonly down: Ruling;
  readonly across: Ruling;
  /** A row's first `width` entries are ELL, and the rest are COO. */
  readonly width: number;
}

/** The same as `--ell` and `--coo` in the style sheet. */
const [ELL, COO] = [
  [0, 98, 177],
  [226, 96, 10],
];

/** The opacity of a cell with one entry. The fullest is opaque. */
const FAINTEST = 0.55;

let pattern: Pattern = { shape: [0, 0], rows: new Int32Array(), columns: new Int32Array() };

function firstEntryFrom(row: number): number {
  let [low, high] = [0, pattern.rows.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (pattern.rows[middle] < row) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Each cell's entries, and how many of them are COO. */
function count({ down, across, width }: Frame): { all: Uint32Array; spilled: Uint32Array } {
  const { rows, columns } = pattern;
  const [all, spilled] = [0, 1].map(() => new Uint32Array(down.cells * across.cells));
  const end = firstEntryFrom(down.first + down.span * down.cells);
  for (let at = firstEntryFrom(down.first); at < end;) {
    const row = rows[at];
    const line = Math.floor((row - down.first) / down.span) * across.cells;
    for (let rank = 0; at < end && rows[at] === row; at++, rank++) {
      const cell = Math.floor((columns[at] - across.first) / across.span);
      if (cell < 0 || cell >= across.cells) continue;
      all[line + cell]++;
      if (rank >= width) spilled[line + cell]++;
    }
  }
  return { all, spilled };
}

/** A pixel a cell. Its hue tells the share that is COO, and its strength the logarithm of its count. */
function paint(frame: Frame): Promise<ImageBitmap> {
  const { all, spilled } = count(frame);
  const fullest = all.reduce((most, entries) => Math.max(most, entries), 1);
  const image = new ImageData(frame.across.cells, frame.down.cells);
  all.forEach((entries, cell) => {
    if (entries === 0) return;
    const share = spilled[cell] / entries;
    for (let k = 0; k < 3; k++) image.data[4 * cell + k] = ELL[k] + share * (COO[k] - ELL[k]);
    const fullness = entries === fullest ? 1 : Math.log(entries) / Math.log(fullest);
    image.data[4 * cell + 3] = 255 * (FAINTEST + (1 - FAINTEST) * fullness);
  });
  return createImageBitmap(image);
}

const painter = { show: (next: Pattern) => void (pattern = next), paint };

export type Painter = typeof painter;

serve(painter);
