/** svmlight and LIBSVM: `target [qid:n] column:value …` for each row. Targets become the row labels. */
import { show } from '../../core/show.js';
import type { ByteInput } from '../bytes/input.js';
import { EntryList } from '../entries.js';
import type { CoordsRecord } from '../record.js';
import { COLON, isDigit, ZERO } from '../text/ascii.js';
import { parseNumber } from '../text/number.js';
import { Scanner } from '../text/scanner.js';
import { baseOf, checkRank, IndexRange, readComments, statedShape } from '../text/unstated-shape.js';

/** The start of a row that has at least one feature. */
export const SVMLIGHT_ROW = /^[ \t]*([-+.,\de]+[ \t]+)?(qid:-?\d+[ \t]+)?\d+:[-+.\din][-+.\w]*(\s|$)/i;

/** What scikit-learn writes above a comment of the user's. */
export const BASE_COMMENT = /^# Column indices are (zero|one)-based/m;

/** A number, or several with commas between them. */
export function isTarget(word: string): boolean {
  return !/\s/.test(word) && word.split(',').every((part) => parseNumber(part) !== undefined);
}

/** Undefined for a title, which may come only before the first row. */
function readTarget(text: Scanner, isFirst: boolean): string | undefined {
  const start = text.at;
  const word = text.word('the target');
  if (isTarget(word)) return word;
  text.at = start;
  if (/^(\d+|qid):/.test(word)) return '';
  if (isFirst && !/\d:\S/.test(text.restOfLine().replace(/\b\d\d:\d\d\b/g, ''))) return undefined;
  throw text.error(`the target should be a number, not ${show(word)}.`);
}

/** The index before a colon, or undefined for a query id. */
function readColumn(text: Scanner): number | undefined {
  const { bytes } = text;
  let { at } = text;
  let column = 0;
  for (; isDigit(bytes[at]); at++) column = column * 10 + (bytes[at] - ZERO);
  if (at > text.at && bytes[at] === COLON) {
    text.at = at + 1;
    return column;
  }
  const word = text.word('a feature');
  if (/^qid:-?\d+$/.test(word)) return undefined;
  throw text.error(`expected column:value, not ${show(word)}.`);
}

export async function readSvmlight(input: ByteInput): Promise<CoordsRecord> {
  const text = new Scanner(input);
  const { origin } = text;
  const comments = await readComments(text);
  const shape = statedShape(origin, comments);
  const stated = BASE_COMMENT.exec(comments.join('\n'))?.[1];
  const statedBase = stated ? Number(stated === 'one') : undefined;
  checkRank(origin, shape, 2);
  const entries = new EntryList(origin, 2);
  const range = new IndexRange(origin);
  const targets: string[] = [];
  await text.eachLine(() => {
    const target = readTarget(text, targets.length === 0);
    if (target === undefined) return;
    while (text.hasField()) {
      const column = readColumn(text);
      if (column === undefined) continue;
      const k = entries.append();
      entries.coords[0][k] = targets.length;
      entries.coords[1][k] = range.see(column, text.line);
      text.number('the value', entries.values, k);
    }
    origin.checkLimit('maxEntries', targets.push(target), text.line);
  });
  if (!shape && targets.length === 0) throw origin.error('it holds no rows of data.');
  if (shape && shape[0] !== targets.length)
    throw origin.error(`it has ${targets.length} rows, but the shape is ${show(shape)}.`);
  const cols = range.settle(
    entries.usedCoords()[1],
    origin.settings.indexBase ?? statedBase ?? baseOf(origin, [range]),
    shape?.[1],
  );
  return { ...entries.toRecord([targets.length, cols]), rowLabels: targets };
}
