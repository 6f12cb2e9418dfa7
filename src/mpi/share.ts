/** One rank's share of a Matrix Market file: the lines that start in an even share of its bytes. */
import { FileError, FormatError } from '../core/errors.js';
import { gunzipped } from '../io/bytes/compression.js';
import { fileChunks, inspectPath } from '../io/bytes/file.js';
import { type Chunks, ByteInput } from '../io/bytes/input.js';
import type { EntryList } from '../io/entries.js';
import { type Header, readHeader, readListed } from '../io/formats/matrix-market.js';
import type { Origin } from '../io/origin.js';
import { isLineEnd } from '../io/text/ascii.js';
import { asUtf8 } from '../io/text/encoding.js';
import { Scanner } from '../io/text/scanner.js';
import { evenCuts, rangeOf } from './ranges.js';

/** A file's text, in any stretch. */
interface Text {
  readonly size: number;
  range(start: number, end: number): Chunks;
}

export interface Share {
  readonly header: Header;
  /** As the file lists them, with no mirror images. */
  readonly entries: EntryList;
  /** Of the whole text. */
  readonly bytes: number;
}

/** Plain text is read in place. Gzip has no way in but its start, so it is unpacked again for each stretch. */
async function openText(path: string, origin: Origin): Promise<Text> {
  const stats = await inspectPath(path);
  if (!stats.isFile()) throw new FileError(origin.describe('the ranks can share only an ordinary file.'));
  async function* decoded(start: number, end: number): Chunks {
    const file = new ByteInput(origin, fileChunks(path, 0, stats.size));
    const content = (await gunzipped(file)) ?? file;
    try {
      const input = await asUtf8(content);
      for await (const skipped of input.upTo(start)) void skipped;
      yield* input.upTo(end - start);
    } finally {
      await content.close();
      await file.close();
    }
  }
  const head = await new ByteInput(origin, fileChunks(path, 0, Math.min(stats.size, 2))).take();
  if (head.every((byte) => byte < 0x80 && (byte >= 0x20 || isLineEnd(byte))))
    return { size: stats.size, range: (start, end) => fileChunks(path, start, end) };
  let size = 0;
  for await (const chunk of decoded(0, Infinity)) size += chunk.length;
  return { size, range: decoded };
}

/** Where the first line that is not empty starts, after `offset`. */
async function nextLine(text: Text, offset: number): Promise<number> {
  let [at, hasEnded] = [offset, false];
  for await (const chunk of text.range(offset, text.size)) {
    for (const byte of chunk) {
      if (hasEnded && !isLineEnd(byte)) return at;
      hasEnded = isLineEnd(byte);
      at++;
    }
  }
  return at;
}

export async function readShare(path: string, origin: Origin, rank: number, ranks: number): Promise<Share> {
  const text = await openText(path, origin);
  const scan = async <T>(start: number, end: number, use: (scanner: Scanner) => Promise<T>): Promise<T> => {
    const input = new ByteInput(origin, text.range(start, end));
    return use(new Scanner(input)).finally(() => input.close());
  };
  const [header, body] = await scan(
    0,
    text.size,
    async (scanner) => [await readHeader(scanner), scanner.offset] as const,
  );
  if (header.layout !== 'coordinate')
    throw origin.error('it is a dense array, and the ranks can share only coordinates.');
  if (header.shape.length !== 2) throw origin.error('it is a tensor, and the ranks can share only a matrix.');
  const [from, to] = rangeOf(evenCuts(Math.max(text.size - body, 0), ranks), rank);
  const start = rank === 0 ? body : await nextLine(text, body + from);
  const end = await nextLine(text, body + to);
  const parse = (firstLine: number): Promise<EntryList> =>
    scan(start, Math.max(start, end), (scanner) => readListed(Object.assign(scanner, { line: firstLine }), header));
  try {
    return { header, entries: await parse(1), bytes: text.size };
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
    // Only now are the lines before this share worth counting, so that the same fault is found at its true line.
    await parse(await scan(0, start, async (scanner) => (await scanner.eachLine(() => {}), scanner.line)));
    throw error;
  }
}
