/** A picture of where a matrix's entries are. Every cell spans as many rows and columns as the next, so it has no moiré. */
import type { AnyArray } from '../api/arrays.js';
import { callAsync, takes } from '../api/call.js';
import { checkArgumentCount, checkInteger } from '../core/options.js';
import { sequence, type Shape } from '../core/shape.js';
import { showCount } from '../io/origin.js';
import { countByCell, outlined } from '../ops/structure/outline.js';
import { checkTitle, escaped, saveAs } from './markup.js';
import { encodePng } from './png.js';

export interface SpyOptions {
  /** The most pixels along a side, up to 8192. The default is 800. */
  readonly size?: number;
  /** For the SVG and the text. */
  readonly title?: string;
}

const USUAL_SIZE = 800;
export const LARGEST_SIZE = 8192;

/** The short side of a long, thin matrix is stretched to about this share of the picture. */
const LEAST_SIDE = 1 / 8;

/** The colours of a cell with one entry, and of the fullest. The first must stand out from white. */
const [LIGHTEST, DARKEST] = [
  [134, 178, 226],
  [8, 29, 88],
];
const SHADES = 255;

const PALETTE = Uint8Array.from([
  ...[255, 255, 255],
  ...sequence(SHADES).flatMap((shade) =>
    LIGHTEST.map((light, channel) => Math.round(light + ((DARKEST[channel] - light) * shade) / (SHADES - 1))),
  ),
]);

/** The bit of each of a braille character's dots, by line and then by column. */
const BRAILLE_DOTS = [
  [0x01, 0x08],
  [0x02, 0x10],
  [0x04, 0x20],
  [0x40, 0x80],
];
const BRAILLE_BLANK = 0x2800;

/** An SVG's margin, the height of a line of its text, and the width that its caption needs. */
const [MARGIN, LINE, CAPTION_WIDTH] = [16, 24, 480];

/** A matrix's entries, counted in a grid of cells. */
export class SpyPlot {
  /** Pixels that a cell takes, down and across. */
  readonly #zoom: readonly number[];
  readonly #title: string | undefined;

  /** @internal */
  constructor(
    /** The matrix's shape. */
    readonly shape: Shape,
    /** The rows and columns that a cell spans. */
    readonly cell: Shape,
    /** Cells down and across. */
    readonly grid: Shape,
    /** The entries in each cell, row by row. */
    readonly counts: Int32Array,
    { size, title }: { size: number; title: string | undefined },
  ) {
    const zoom = Math.floor(size / Math.max(...grid));
    this.#zoom = grid.map((cells) => Math.max(zoom, Math.floor((size * LEAST_SIDE) / cells)));
    this.#title = title;
  }

  /** The number of entries in the picture. */
  get nnz(): number {
    return this.counts.reduce((sum, count) => sum + count, 0);
  }

  /** The bytes of a PNG. An empty cell is white, and any other is shaded by the logarithm of its count. */
  png(): Uint8Array {
    checkArgumentCount('png', arguments, 0);
    const fullest = this.counts.reduce((most, count) => Math.max(most, count), 1);
    const shadeOf = (count: number): number =>
      count === fullest ? SHADES : 1 + Math.floor(((SHADES - 1) * Math.log(count)) / Math.log(fullest));
    const shades = this.counts.map((count) => count && shadeOf(count));
    const [height, width] = this.#pixels;
    return encodePng(width, height, PALETTE, (x, y) => shades[this.#cellAt(x, y)]);
  }

  /** An SVG of the picture in a frame, with its title and size. */
  svg(): string {
    checkArgumentCount('svg', arguments, 0);
    const [height, width] = this.#pixels;
    const top = MARGIN + (this.#title ? LINE : 0);
    const [outerWidth, outerHeight] = [Math.max(width, CAPTION_WIDTH) + 2 * MARGIN, top + height + LINE + MARGIN];
    const data = btoa(Array.from(this.png(), (byte) => String.fromCharCode(byte)).join(''));
    const box = `x="${MARGIN}" y="${top}" width="${width}" height="${height}"`;
    return [
      `<svg xmlns="http://www.w3.org/2000/svg" width="${outerWidth}" height="${outerHeight}" viewBox="0 0 ${outerWidth} ${outerHeight}" font-family="system-ui, sans-serif" font-size="13">`,
      '<rect width="100%" height="100%" fill="white"/>',
      ...(this.#title
        ? [`<text x="${MARGIN}" y="${top - LINE / 2}" font-weight="bold">${escaped(this.#title)}</text>`]
        : []),
      `<image ${box} style="image-rendering: pixelated" href="data:image/png;base64,${data}"/>`,
      `<rect ${box} fill="none" stroke="#8a94a3"/>`,
      `<text x="${MARGIN}" y="${top + height + LINE}">${this.#caption}</text>`,
      '</svg>\n',
    ].join('\n');
  }

  /** The picture in braille characters, two pixels across and four down, for a terminal. */
  text(): string {
    checkArgumentCount('text', arguments, 0);
    const [height, width] = this.#pixels;
    const marks = sequence(Math.ceil(height / 4)).map(() => new Uint8Array(Math.ceil(width / 2)));
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        if (this.counts[this.#cellAt(x, y)] > 0) marks[y >> 2][x >> 1] |= BRAILLE_DOTS[y % 4][x % 2];
      }
    }
    const rule = '─'.repeat(marks[0].length);
    const lines = marks.map((line) =>
      Array.from(line, (dots) => (dots ? String.fromCharCode(BRAILLE_BLANK + dots) : ' ')),
    );
    const caption = this.#title ? `${this.#title}: ${this.#caption}` : this.#caption;
    return [`┌${rule}┐`, ...lines.map((line) => `│${line.join('')}│`), `└${rule}┘`, caption].join('\n');
  }

  /** Writes a `.png` or an `.svg`. It needs Node. */
  async save(path: string | URL): Promise<void> {
    checkArgumentCount('save', arguments, 1);
    return saveAs(path, { '.png': () => this.png(), '.svg': () => this.svg() });
  }

  get #pixels(): number[] {
    return this.grid.map((cells, axis) => cells * this.#zoom[axis]);
  }

  get #caption(): string {
    const cells = this.cell.some((span) => span > 1) ? `, in cells of ${this.cell.map(showCount).join(' × ')}` : '';
    return `${this.shape.map(showCount).join(' × ')}, ${showCount(this.nnz)} entries${cells}`;
  }

  #cellAt(x: number, y: number): number {
    return Math.floor(y / this.#zoom[0]) * this.grid[1] + Math.floor(x / this.#zoom[1]);
  }
}

/**
 * Draws a matrix's stored entries, or a dense matrix's elements that are not zero. They are counted on the matrix's
 * device, and every cell that holds one is visible.
 */
export function spy(matrix: AnyArray, options: SpyOptions = {}): Promise<SpyPlot> {
  return callAsync('spy', arguments, takes(1, ['size', 'title']), async (open, task) => {
    const size = checkInteger('spy', 'size', options.size ?? USUAL_SIZE, 1, LARGEST_SIZE);
    const title = checkTitle('spy', options.title);
    const A = outlined(task, open.array(matrix, 'the matrix'));
    const lengths = A.shape.map((length) => Math.max(length, 1));
    const square = Math.ceil(Math.max(...lengths) / size);
    const cell = lengths.map((length) => Math.min(square, Math.ceil(length / (size * LEAST_SIDE))));
    const grid = lengths.map((length, axis) => Math.ceil(length / cell[axis]));
    return new SpyPlot([...A.shape], cell, grid, await countByCell(task, A, cell, grid), { size, title });
  });
}
