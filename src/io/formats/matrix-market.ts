/** Reads Matrix Market: a banner, a size line, then one entry (coordinate) or one value (array) a line. */
import { partsOf } from '../../core/dtype.js';
import { MAX_RANK } from '../../core/limits.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { ByteInput } from '../bytes/input.js';
import { EntryList } from '../entries.js';
import { showCount } from '../origin.js';
import type { ArrayRecord } from '../record.js';
import { SPACE } from '../text/ascii.js';
import { type PlainLines, readEntries } from '../text/bulk.js';
import { Scanner } from '../text/scanner.js';
import { mirrorEntries, SYMMETRIES, type Symmetry, triangleSize, unpackTriangle } from './symmetry.js';

export const BANNER = /^[ \t"]*%+[ \t]*matrix[ _-]?market[ \t,;"]+(?=matrix|vector|tensor)/im;

const FIELDS = ['real', 'double', 'integer', 'unsigned-integer', 'complex', 'pattern'] as const;

interface Banner {
  object: 'matrix' | 'vector' | 'tensor';
  layout: 'coordinate' | 'array';
  field: (typeof FIELDS)[number];
  symmetry: Symmetry;
}

export interface Header extends Banner {
  /** A vector is one column. */
  shape: Shape;
  /** The entries or values that follow. */
  count: number;
}

export async function readMatrixMarket(input: ByteInput): Promise<ArrayRecord> {
  const text = new Scanner(input);
  const header = await readHeader(text);
  return header.layout === 'coordinate' ? readCoordinates(text, header) : readArray(text, header);
}

export async function readHeader(text: Scanner): Promise<Header> {
  return readSizes(text, await readBanner(text));
}

async function readBanner(text: Scanner): Promise<Banner> {
  const example = '"%%MatrixMarket matrix coordinate real general"';
  for (; ; text.skipLine()) {
    if (!(await text.more())) throw text.truncated(`before a banner such as ${example}`);
    const hasField = text.hasField();
    const line = text.restOfLine();
    if (BANNER.test(line) || /^%%matrixmarket/i.test(line)) break;
    if (hasField) throw text.error(`expected a banner such as ${example}, not ${show(line)}.`);
  }
  const banner = text.restOfLine().toLowerCase();
  const words = banner
    .slice(banner.indexOf('market'))
    .split(/[\s,;"]+/)
    .slice(1);
  const choose = <T extends string>(what: string, word: string | undefined, choices: readonly T[]): T => {
    if (choices.includes(word as T)) return word as T;
    throw text.error(`the banner's ${what} is ${word ? show(word) : 'missing'}. It must be ${choices.join(', ')}.`);
  };
  const object = choose('object', words[0], ['matrix', 'vector', 'tensor']);
  const layout = choose('format', words[1], ['coordinate', 'array']);
  const field = choose('field', words[2], FIELDS);
  const symmetry = choose('symmetry', words[3] || (object === 'matrix' ? undefined : 'general'), SYMMETRIES);
  if (layout === 'array' && field === 'pattern') throw text.error('an array cannot be a pattern: it has only values.');
  return { object, layout, field, symmetry };
}

async function readSizes(text: Scanner, banner: Banner): Promise<Header> {
  if (!(await text.seek())) throw text.truncated('before its size line');
  const { object, layout, symmetry } = banner;
  const shape = [text.whole('the number of rows')];
  if (object !== 'tensor') shape.push(object === 'matrix' ? text.whole('the number of columns') : 1);
  else while (text.hasField() && shape.length <= MAX_RANK + 1) shape.push(text.whole('each size'));
  const listed =
    layout === 'array'
      ? undefined
      : object === 'tensor' && shape.length > 1
        ? shape.pop()
        : text.whole('the number of entries');
  text.origin.checkShape(shape, text.line);
  text.finishLine(`the sizes of this ${layout} ${object}`);
  if (symmetry !== 'general' && (shape.length !== 2 || shape[0] !== shape[1])) {
    throw text.error(`a ${symmetry} matrix must be square, not ${shape.join(' × ')}.`);
  }
  text.origin.checkLimit('maxEntries', listed ?? sizeOf(shape), text.line);
  text.skipLine();
  return {
    ...banner,
    shape,
    count: listed ?? (symmetry === 'general' ? sizeOf(shape) : triangleSize(shape[0], symmetry)),
  };
}

/** Room for what the header promises, `copies` times over, as far as a file of this size could keep the promise. */
function entriesFor(text: Scanner, { field, count }: Header, rank: number, copies: number): EntryList {
  const entries = new EntryList(text.origin, rank, field === 'complex' ? 'c128' : 'f64', copies * count);
  const shortestLine = Math.max(2 * rank, 2);
  const believable = Math.min(count, text.input.roomFor(shortestLine));
  entries.reserve(Math.min(copies * believable, text.origin.settings.limits.maxEntries));
  return entries;
}

function append(text: Scanner, entries: EntryList, { count }: Header): number {
  if (entries.count < count) return entries.append();
  throw text.error(`there are more entries than the ${showCount(count)} that the size line promises.`);
}

function checkComplete(text: Scanner, entries: EntryList, { count }: Header): void {
  if (entries.count === count) return;
  throw text.truncated(`after ${showCount(entries.count)} of the ${showCount(count)} entries that it promises`);
}

function readValue(text: Scanner, { field }: Header, values: Float64Array, k: number): void {
  if (field === 'pattern') values[k] = 1;
  else if (field !== 'complex') text.number('the value', values, k, field.endsWith('integer') ? 'integer' : 'float');
  else {
    text.number('the real part', values, 2 * k, 'float');
    text.number('the imaginary part', values, 2 * k + 1, 'float');
  }
}

function readIndex(text: Scanner, { shape }: Header, axis: number): number {
  const index = text.whole(shape.length !== 2 ? 'each index' : axis === 0 ? 'the row' : 'the column');
  if (index >= 1 && index <= shape[axis]) return index - 1;
  const name = shape.length !== 2 ? 'index' : axis === 0 ? 'row' : 'column';
  const reason =
    index === 0
      ? 'Matrix Market counts from 1'
      : `The size line gives ${shape[axis]}${shape.length === 2 ? ` ${name}s` : ''}`;
  throw text.error(`${name} ${index} is out of range. ${reason}.`);
}

/** One entry, however it is laid out, with a message for each way that it can be wrong. */
function readEntry(text: Scanner, header: Header, entries: EntryList): boolean {
  if (!text.seekInBlock()) return false;
  const k = append(text, entries, header);
  const { coords, values } = entries;
  for (let axis = 0; axis < coords.length; axis++) {
    coords[axis][k] = header.object === 'vector' && axis > 0 ? 0 : readIndex(text, header, axis);
  }
  readValue(text, header, values, k);
  if (text.hasField()) text.finishLine(`an entry of this ${header.field} ${header.object}`);
  if (header.symmetry === 'skew-symmetric' && coords[0][k] === coords[1][k]) {
    const parts = partsOf(entries.dtype);
    if (values.subarray(k * parts, (k + 1) * parts).some((part) => part !== 0)) {
      throw text.error('a skew-symmetric matrix has only zeros on its diagonal.');
    }
  }
  text.skipLine();
  return true;
}

function plainLines({ field, count }: Header, sizes: Shape): PlainLines {
  const isFloat = !field.endsWith('integer');
  return { delimiter: SPACE, least: 1, sizes, hasValue: field !== 'pattern', isFloat, most: count };
}

/** The coordinates that are left in the text, which may be only some of those that the header promises. */
export async function readListed(text: Scanner, header: Header): Promise<EntryList> {
  const { object, symmetry, shape } = header;
  const entries = entriesFor(text, header, shape.length, symmetry === 'general' ? 1 : 2);
  const plain = plainLines(header, object === 'vector' ? [shape[0]] : shape);
  // The diagonal of a skew-symmetric matrix needs a check of its own.
  await readEntries(text, entries, symmetry === 'skew-symmetric' ? undefined : plain, () =>
    readEntry(text, header, entries),
  );
  return entries;
}

async function readCoordinates(text: Scanner, header: Header): Promise<ArrayRecord> {
  const entries = await readListed(text, header);
  checkComplete(text, entries, header);
  mirrorEntries(text.origin, entries, header.symmetry);
  return entries.toRecord(header.shape);
}

async function readArray(text: Scanner, header: Header): Promise<ArrayRecord> {
  const { shape, symmetry } = header;
  const entries = entriesFor(text, header, 0, 1);
  const expected = `a ${header.field} value. An array has one value a line, column by column`;
  await readEntries(text, entries, plainLines(header, []), () => {
    if (!text.seekInBlock()) return false;
    const k = append(text, entries, header);
    readValue(text, header, entries.values, k);
    text.finishLine(expected);
    text.skipLine();
    return true;
  });
  checkComplete(text, entries, header);
  const columnMajor = symmetry === 'general';
  const values = columnMajor ? entries.usedValues() : unpackTriangle(text.origin, entries, shape[0], symmetry);
  return { kind: 'dense', shape, dtype: entries.dtype, values, columnMajor };
}
