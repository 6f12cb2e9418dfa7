/** Charts, which Observable Plot draws from a description in plain data. */
import type * as Plot from '@observablehq/plot';
import { ArgumentError, FileError } from '../core/errors.js';
import { BUNDLING_ADVICE, findWorker, nodeModule, requirePackage } from '../core/node.js';
import { checkArgumentCount } from '../core/options.js';
import type { Chart } from './chart.js';
import { page, plainText, saveAs } from './markup.js';

/** One of Plot's marks, by name, with its data and options. */
export type Mark = readonly [
  name: 'barY' | 'dot' | 'line' | 'ruleX' | 'ruleY' | 'text',
  data: readonly unknown[],
  options?: object,
];

/** It holds no functions, so that it can be sent to a page as JSON. */
export interface Figure {
  readonly options: Plot.PlotOptions;
  readonly marks: readonly Mark[];
}

/** Okabe and Ito's colours, which readers with any kind of colour vision can tell apart. */
export const COLOURS = [
  '#0072b2',
  '#d55e00',
  '#009e73',
  '#cc79a7',
  '#e69f00',
  '#56b4e9',
  '#000000',
  '#8a94a3',
  '#7b3294',
  '#8c510a',
];

const LAYOUT = { width: 760, height: 380, marginLeft: 64, marginTop: 56, marginBottom: 44 };
const AXIS = { labelAnchor: 'center', labelArrow: 'none' } as const;
const [LEGEND_WIDTH, LEGEND_LINE] = [170, 18];

/** A figure with its title, and a key to the colours of `series`. They are marks, so that all of it is one SVG. */
export function figureOf(
  title: string,
  series: readonly string[],
  options: Plot.PlotOptions,
  marks: readonly Mark[],
): Figure {
  const range = series.map((_, k) => COLOURS[k % COLOURS.length]);
  const heading = { frameAnchor: 'top-left', dy: 8 - LAYOUT.marginTop, fontSize: 15, fontWeight: 'bold' };
  const key = series.map((name, k): Mark => {
    const place = { frameAnchor: 'top-right', textAnchor: 'start', dx: 16, dy: k * LEGEND_LINE };
    return ['text', [`● ${plainText(name)}`], { ...place, fill: range[k] }];
  });
  const style = { fontSize: '12px', background: 'white' };
  return {
    options: {
      ...LAYOUT,
      marginRight: key.length > 0 ? LEGEND_WIDTH : 24,
      style,
      color: { domain: series, range },
      ...options,
      x: { ...AXIS, ...options.x },
      y: { ...AXIS, ...options.y },
    },
    marks: [...marks, ['text', [plainText(title)], heading], ...key],
  };
}

/** Its source is also sent to pages, so it may use nothing but its arguments. */
function draw(library: typeof Plot, { options, marks }: Figure, document: Document): Element {
  const made = marks.map(([name, data, settings]) => library[name](data as Plot.Data, settings));
  return library.plot({ ...options, document, marks: made });
}

function findDocument(): Document | undefined {
  try {
    return (
      globalThis.document ??
      requirePackage<{ parseHTML(html: string): { document: Document } }>('linkedom').parseHTML('<html></html>')
        .document
    );
  } catch {
    return undefined;
  }
}

/** A script that holds Plot itself, for a page that must draw its own charts. */
function libraryScript(): string {
  const [{ createRequire }, { readFileSync }, { join }] = [nodeModule('module'), nodeModule('fs'), nodeModule('path')];
  try {
    const plot = createRequire(import.meta.url).resolve('@observablehq/plot');
    const bundles = [
      join(createRequire(plot).resolve('d3'), '../../dist/d3.min.js'),
      join(plot, '../../dist/plot.umd.min.js'),
    ];
    return bundles.map((file) => `<script>${readFileSync(file, 'utf8')}</script>`).join('\n');
  } catch (cause) {
    const remedy = findWorker() ? 'Run `npm install linkedom`, so that they are drawn here.' : BUNDLING_ADVICE;
    throw new FileError(`html: Plot's script, which draws the page's charts, was not deployed. ${remedy}`, { cause });
  }
}

/** Draws figures here if there is a DOM to draw in, and otherwise leaves them to the browser that opens the page. */
export class Renderer {
  private constructor(
    private readonly library: typeof Plot,
    private readonly document: Document | undefined,
  ) {}

  static async load(): Promise<Renderer> {
    return new Renderer(await import('@observablehq/plot'), findDocument());
  }

  svg(figure: Figure): string {
    if (!this.document)
      throw new ArgumentError('svg: in Node this needs `npm install linkedom`. Or save the chart as .html.');
    const element = draw(this.library, figure, this.document);
    element.setAttribute('xmlns', 'http://www.w3.org/2000/svg');
    return element.outerHTML.replaceAll('&nbsp;', '&#160;');
  }

  /** Markup for the body of a page. */
  embed(figure: Figure): string {
    if (this.document) return this.svg(figure);
    const data = JSON.stringify(figure).replaceAll('<', '\\u003c');
    return `<script>document.currentScript.after((${draw})(Plot, ${data}, document));</script>`;
  }

  /** A self-contained page, around markup that embeds figures. */
  page(title: string, body: string): string {
    return page(title, this.document ? body : `${libraryScript()}\n${body}`);
  }
}

export async function chartOf(
  title: string,
  ...rest: [series: readonly string[], options: Plot.PlotOptions, marks: readonly Mark[]]
): Promise<Chart> {
  const [renderer, figure] = [await Renderer.load(), figureOf(title, ...rest)];
  const chart: Chart = {
    svg() {
      checkArgumentCount('svg', arguments, 0);
      return renderer.svg(figure);
    },
    html() {
      checkArgumentCount('html', arguments, 0);
      return renderer.page(title, renderer.embed(figure));
    },
    async save(path) {
      checkArgumentCount('save', arguments, 1);
      return saveAs(path, { '.svg': chart.svg, '.html': chart.html });
    },
  };
  return chart;
}
