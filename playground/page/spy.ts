/** The spy plot. The last picture follows the pointer at once, and the painter's sharp one replaces it. */
import { Client } from '../rpc.js';
import type { Frame, Painter, Pattern, Ruling } from '../workers/painter.js';
import { byId, coalesced, tell } from './dom.js';
import { showWhole } from './numbers.js';

/** The fewest indices that the longer axis can be zoomed to. */
const CLOSEST = 8;

/** A thin matrix is stretched, so that its sides differ by no more than this factor. */
const MOST_ASPECT = 4;

/** The share of the view that an arrow key moves by, and the pixels of scrolling that double the zoom. */
const [KEY_STEP, WHEEL_DOUBLING] = [1 / 8, 240];

const clamp = (value: number, low: number, high: number): number => Math.min(Math.max(value, low), high);

/** The middle of the first two pointers, and the distance between them. */
function gripOf([a, b = a]: readonly PointerEvent[]): { x: number; y: number; spread: number } {
  const spread = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  return { x: (a.clientX + b.clientX) / 2, y: (a.clientY + b.clientY) / 2, spread };
}

/** What is in view along one axis. */
class Axis {
  start = 0;
  extent: number;

  constructor(readonly length: number) {
    this.extent = Math.max(length, 1);
  }

  /** Moves by a share of the view. */
  pan(share: number): void {
    this.start = clamp(this.start + share * this.extent, 0, Math.max(this.length - this.extent, 0));
  }

  /** Sets the magnification, and keeps what is at `anchor`, a share of the view, where it is. */
  zoom(magnification: number, anchor: number): void {
    const extent = Math.max(this.length / magnification, 1);
    this.start += anchor * (this.extent - extent);
    this.extent = extent;
    this.pan(0);
  }

  /** Cells of a pixel or more that cover the view. */
  ruling(pixels: number): Ruling {
    const span = Math.ceil(this.extent / Math.max(pixels, 1));
    const first = Math.floor(this.start / span) * span;
    return {
      first,
      span,
      cells: Math.ceil((this.start + this.extent - first) / span),
      pixels: (span * pixels) / this.extent,
    };
  }

  /** Where a ruling starts and how long it is, on a canvas of so many pixels. */
  place({ first, span, cells }: Ruling, pixels: number): [number, number] {
    return [((first - this.start) * pixels) / this.extent, (span * cells * pixels) / this.extent];
  }

  toString(): string {
    const last = Math.min(Math.ceil(this.start + this.extent), this.length) - 1;
    return last < 0 ? 'none' : `${showWhole(Math.floor(this.start))}–${showWhole(last)}`;
  }
}

export class SpyPlot {
  private readonly canvas = byId<HTMLCanvasElement>('spy');
  private readonly painter = new Client<Painter>(
    () => new Worker(new URL('../workers/painter.ts', import.meta.url), { type: 'module' }),
  );
  private rows = new Axis(0);
  private columns = new Axis(0);
  private magnification = 1;
  private width = 0;
  /** Where each finger, or the pressed mouse, last was. */
  private readonly pointers = new Map<number, PointerEvent>();
  private picture: { frame: Frame; bitmap: ImageBitmap } | undefined;

  constructor() {
    const { canvas } = this;
    const actions: Record<string, () => void> = {
      '+': () => this.zoom(2),
      '=': () => this.zoom(2),
      '-': () => this.zoom(1 / 2),
      '0': () => this.zoom(0),
      ArrowUp: () => this.pan(-KEY_STEP, 0),
      ArrowDown: () => this.pan(KEY_STEP, 0),
      ArrowLeft: () => this.pan(0, -KEY_STEP),
      ArrowRight: () => this.pan(0, KEY_STEP),
    };
    byId('zoom-in').onclick = actions['+'];
    byId('zoom-out').onclick = actions['-'];
    byId('zoom-fit').onclick = actions['0'];
    canvas.onkeydown = (event) => {
      if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      actions[event.key]();
    };
    const zoomAt = ({ offsetX, offsetY }: MouseEvent, factor: number): void =>
      this.zoom(factor, offsetY / canvas.clientHeight, offsetX / canvas.clientWidth);
    canvas.ondblclick = (event) => zoomAt(event, 2);
    canvas.onwheel = (event) => {
      // With nothing left to zoom out of, the page scrolls.
      if (event.deltaY >= 0 && this.magnification === 1 && !event.ctrlKey) return;
      event.preventDefault();
      zoomAt(event, 2 ** (-event.deltaY / WHEEL_DOUBLING));
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, event);
    };
    canvas.onpointermove = (event) => this.follow(event);
    canvas.onpointerup = canvas.onpointercancel = ({ pointerId }) => this.pointers.delete(pointerId);
    // The style sheet lets one finger scroll the page. Two are always the plot's.
    canvas.addEventListener(
      'touchmove',
      (event) => event.cancelable && event.touches.length > 1 && event.preventDefault(),
      { passive: false },
    );
    new ResizeObserver(() => this.refresh()).observe(canvas);
  }

  show(pattern: Pattern): void {
    [this.rows, this.columns] = pattern.shape.map((length) => new Axis(length));
    this.magnification = 1;
    this.picture = undefined;
    const aspect = clamp(this.columns.extent / this.rows.extent, 1 / MOST_ASPECT, MOST_ASPECT);
    this.canvas.style.width = `${100 * Math.min(aspect, 1)}%`;
    this.canvas.style.height = `${100 * Math.min(1 / aspect, 1)}%`;
    this.painter.call('show', pattern).catch((error: Error) => tell(byId('view'), error));
    this.refresh();
  }

  colour(width: number): void {
    this.width = width;
    this.refresh();
  }

  /** One pointer drags the plot, and two also pinch it. */
  private follow(event: PointerEvent): void {
    if (!this.pointers.has(event.pointerId)) return;
    const before = gripOf([...this.pointers.values()]);
    const after = gripOf([...this.pointers.set(event.pointerId, event).values()]);
    const { top, left, height, width } = this.canvas.getBoundingClientRect();
    if (before.spread > 0)
      this.zoom(after.spread / before.spread, (before.y - top) / height, (before.x - left) / width);
    this.pan((before.y - after.y) / height, (before.x - after.x) / width);
  }

  private pan(down: number, across: number): void {
    this.rows.pan(down);
    this.columns.pan(across);
    this.refresh();
  }

  private zoom(factor: number, down = 1 / 2, across = 1 / 2): void {
    const greatest = Math.max(this.rows.length, this.columns.length, CLOSEST) / CLOSEST;
    this.magnification = clamp(this.magnification * factor, 1, greatest);
    this.rows.zoom(this.magnification, down);
    this.columns.zoom(this.magnification, across);
    this.refresh();
  }

  private refresh(): void {
    tell(byId('view'), `Rows ${this.rows}, columns ${this.columns}`);
    this.canvas.classList.toggle('zoomed', this.magnification > 1);
    this.draw();
    this.repaint().catch((error: Error) => tell(byId('view'), error));
  }

  private readonly repaint = coalesced(async () => {
    const { canvas, rows, columns, width, magnification } = this;
    const frame = {
      down: rows.ruling(canvas.clientHeight),
      across: columns.ruling(canvas.clientWidth),
      width,
      magnification,
    };
    const bitmap = await this.painter.call('paint', frame);
    if (rows !== this.rows) return bitmap.close();
    this.picture?.bitmap.close();
    this.picture = { frame, bitmap };
    this.draw();
  });

  private draw(): void {
    const { canvas, picture } = this;
    // Setting the size clears it.
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const context = canvas.getContext('2d');
    if (!picture || !context) return;
    const [top, height] = this.rows.place(picture.frame.down, canvas.height);
    const [left, width] = this.columns.place(picture.frame.across, canvas.width);
    // Blocks for single entries. For cells of many, blending hides that a cell is not a whole number of pixels.
    context.imageSmoothingEnabled = picture.frame.down.span > 1 && picture.frame.across.span > 1;
    context.drawImage(picture.bitmap, left, top, width, height);
  }
}
