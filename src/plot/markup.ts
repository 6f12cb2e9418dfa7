/** Text and files of HTML and SVG. */
import { ArgumentError } from '../core/errors.js';
import { show } from '../core/show.js';
import { writeAtomically } from '../io/bytes/draft.js';
import { pathOf } from '../io/bytes/file.js';
import { printable } from '../io/origin.js';

/** Text with none of the characters that XML forbids or a terminal obeys. */
export function plainText(text: string): string {
  return printable(text).replace(/[\p{Cs}\ufffe\uffff]/gu, '\ufffd');
}

/** Text that stays text, between tags or in a quoted attribute. */
export function escaped(text: string): string {
  return plainText(text).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

export function checkTitle(operation: string, title: unknown): string | undefined {
  if (title === undefined || typeof title === 'string') return title && plainText(title);
  throw new ArgumentError(`${operation}: title must be a string, not ${show(title)}.`);
}

const STYLE = `
body { font: 15px/1.5 system-ui, sans-serif; color: #1b2430; background: white; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
svg { display: block; max-width: 100%; height: auto; margin: 1rem 0 }
.scrolls { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: 0.2rem 0.6rem; text-align: right; border-bottom: 1px solid #e2e6ec }
th:first-child, td:first-child, .words td { text-align: left }
.failure { color: #b3261e }`;

/** A whole page around `body`, which is markup. */
export function page(title: string, body: string): string {
  const head = `<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>${escaped(title)}</title>`;
  return `<!doctype html>\n<html lang="en">\n<head>${head}<style>${STYLE}</style></head>\n<body>\n${body}\n</body>\n</html>\n`;
}

/** Writes what the maker for the path's extension gives. The file is replaced whole or not at all. */
export async function saveAs(
  path: string | URL,
  makers: Readonly<Record<string, () => string | Uint8Array>>,
): Promise<void> {
  const file = typeof path === 'string' || path instanceof URL ? pathOf('write', path) : '';
  const extension = Object.keys(makers).find((name) => file.toLowerCase().endsWith(name));
  if (!extension) {
    throw new ArgumentError(`save: the path must end in ${Object.keys(makers).join(' or ')}, and it is ${show(path)}.`);
  }
  const content = makers[extension]();
  await writeAtomically(file, [typeof content === 'string' ? new TextEncoder().encode(content) : content]);
}
