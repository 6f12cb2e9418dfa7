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
  /** A cell's length on the screen. */
  readonly pixels: number;
}

export interface Frame {
  readonly down: Ruling;
  readonly across: Ruling;
  readonly magnification: number;
  /** A row's first `width` entries are ELL, and the rest are COO. */
  readonly width: number;
}

/** The same as `--ell` and `--coo` in the style sheet. */
const [ELL, COO] = [
  [0, 98, 177],
  [226, 96, 10],
];

/** The opacity of a cell with one entry. The fullest is opaque. */
const FAINTEST = { crowded: 0.55, apart: 0.8 };

/**
 * A cell that is too small to see is drawn as a dot, which grows with the zoom from `atFit` pixels to `largest`. The dots
 * cover `leastInk` pixels between them, so that a few are found at once; but only `mostInk` of the plot, so that many do not merge.
 */
const DOTS = { atFit: 2, largest: 4, leastInk: 2000, mostInk: 0.12 };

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

/** The side, in screen pixels, that each of so many occupied cells is drawn with at least. */
function dotSide({ down, across, magnification }: Frame, occupied: number): number {
  const area = down.pixels * down.cells * across.pixels * across.cells;
  const wanted = Math.max(DOTS.atFit + Math.log2(magnification), Math.sqrt(DOTS.leastInk / occupied));
  return Math.min(wanted, Math.sqrt((DOTS.mostInk * area) / occupied), DOTS.largest);
}

/** Along one axis: the picture's pixels for each cell, how many of them a dot covers, and where it starts in its cell. */
function brushOf({ pixels }: Ruling, dot: number): { scale: number; size: number; offset: number } {
  if (dot <= pixels) return { scale: 1, size: 1, offset: 0 };
  const scale = Math.round(2 * pixels);
  const size = Math.round((dot / pixels) * scale);
  return { scale, size, offset: Math.ceil((scale - size) / 2) };
}

/** A cell's hue tells the share that is COO, and its strength the logarithm of its count. */
function paint(frame: Frame): Promise<ImageBitmap> {
  const { down, across } = frame;
  const { all, spilled } = count(frame);
  const fullest = all.reduce((most, entries) => Math.max(most, entries), 1);
  const dot = dotSide(
    frame,
    all.reduce((occupied, entries) => occupied + Math.sign(entries), 0),
  );
  const [tall, wide] = [brushOf(down, dot), brushOf(across, dot)];
  const faintest = dot < DOTS.atFit ? FAINTEST.crowded : FAINTEST.apart;
  const { data, width, height } = new ImageData(across.cells * wide.scale, down.cells * tall.scale);
  all.forEach((entries, cell) => {
    if (entries === 0) return;
    const share = spilled[cell] / entries;
    const fullness = entries === fullest ? 1 : Math.log(entries) / Math.log(fullest);
    const opacity = 255 * (faintest + (1 - faintest) * fullness);
    // A dot at the edge moves inwards, and is whole.
    const top = Math.max(Math.min(Math.floor(cell / across.cells) * tall.scale + tall.offset, height - tall.size), 0);
    const left = Math.max(Math.min((cell % across.cells) * wide.scale + wide.offset, width - wide.size), 0);
    for (let y = top; y < top + tall.size; y++) {
      for (let at = 4 * (y * width + left), end = at + 4 * wide.size; at < end; at += 4) {
        if (data[at + 3] > opacity) continue;
        for (let k = 0; k < 3; k++) data[at + k] = ELL[k] + share * (COO[k] - ELL[k]);
        data[at + 3] = opacity;
      }
    }
  });
  return createImageBitmap(new ImageData(data, width, height));
}

const painter = { show: (next: Pattern) => void (pattern = next), paint };

export type Painter = typeof painter;

serve(painter);
