/** Writing for people: results on standard output, and progress and errors on standard error. */
import { environment } from '../core/node.js';
import { printable } from '../io/origin.js';

const STYLES = { bold: 1, dim: 2, red: 31 };

/** Milliseconds between redrawings of a bar. */
const REDRAW = 80;
const BAR_WIDTH = 24;

/** Text in a style, if it goes to a terminal and `NO_COLOR` is not set. */
export function styled(style: keyof typeof STYLES, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  const wanted = stream.isTTY && !environment('NO_COLOR') && environment('TERM') !== 'dumb';
  return wanted ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
}

let shown: { label: string; at: number } | undefined;

/** Says what is going on, with a bar if the fraction done is known. It shows only on a terminal. */
export function showProgress(label: string, fraction?: number): void {
  const now = performance.now();
  if (!process.stderr.isTTY || environment('TERM') === 'dumb') return;
  if (shown?.label === label && now - shown.at < REDRAW) return;
  shown = { label, at: now };
  const done = Math.min(fraction ?? 0, 1);
  const bar = `${'█'.repeat(done * BAR_WIDTH).padEnd(BAR_WIDTH, '░')} ${Math.floor(100 * done)}% `;
  const line = (fraction === undefined ? '' : bar) + printable(label);
  process.stderr.write(`\r\x1b[K${line.slice(0, (process.stderr.columns || 80) - 1)}`);
}

export function clearProgress(): void {
  if (shown) process.stderr.write('\r\x1b[K');
  shown = undefined;
}

/** Prints a line. Pass any text from a file or its name through `printable` first. */
export function print(line = '', stream: NodeJS.WriteStream = process.stdout): void {
  clearProgress();
  stream.write(`${line}\n`);
}

export function printError(message: string): void {
  print(styled('red', printable(message), process.stderr), process.stderr);
}

/** JSON has no NaN or infinities, so they are written as strings. */
export function toJson(value: unknown): string {
  return JSON.stringify(
    value,
    (_, item) => (typeof item === 'number' && !Number.isFinite(item) ? String(item) : item),
    2,
  );
}

/** Labelled values, one a line. Those that are undefined are left out. */
export function printFacts(
  facts: Readonly<Record<string, string | number | undefined>>,
  stream?: NodeJS.WriteStream,
): void {
  const known = Object.entries(facts).filter(([, value]) => value !== undefined);
  const width = Math.max(...known.map(([label]) => label.length));
  for (const [label, value] of known) {
    print(`${styled('bold', label.padEnd(width), stream)}  ${printable(String(value))}`, stream);
  }
}
