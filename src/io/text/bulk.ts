/** Reads the rest of a file of entries: by kernel where its lines are plain, and one by one elsewhere. */
import { partsOf } from '../../core/dtype.js';
import type { Backend } from '../../runtime/backend.js';
import type { Job, Steps } from '../../runtime/job.js';
import { fetchNow } from '../../runtime/perform.js';
import { chunkBytesFor } from '../bytes/input.js';
import type { EntryList } from '../entries.js';
import { CR, isLineEnd, LF } from './ascii.js';
import { countLines, parseLines } from './line-kernel.js';
import { LOOKAHEAD } from './number.js';
import { powersOfTen } from './powers.js';
import type { Scanner } from './scanner.js';

/** Text for one item. The rest of a segment goes the slow way after one odd line. */
const SEGMENT_BYTES = 2 ** 14;
/** Below this much text, building the kernel takes longer than it saves. */
const SMALLEST_FOR_KERNEL = 2 ** 20;

/** What a plain line holds. */
export interface PlainLines {
  delimiter: number;
  /** The first index, which becomes 0. */
  least: number;
  sizes: readonly number[];
  /** Without one, each entry is 1. */
  hasValue: boolean;
  /** The values are floats, by the file's own word, so large ones need no second look. */
  isFloat?: boolean;
  /** The kernel takes no entries past this many. */
  most?: number;
  /** Is told of each run of entries that the kernel took: those from `first` on, one a line from `line`. */
  onRun?: (first: number, line: number) => void;
}

function cutSegments({ bytes, at, end }: Scanner): Int32Array {
  const starts = [at];
  for (let cut = at + SEGMENT_BYTES; cut < end; cut += SEGMENT_BYTES) {
    while (!isLineEnd(bytes[cut])) cut++;
    cut += bytes[cut] === CR && bytes[cut + 1] === LF ? 2 : 1;
    if (cut < end) starts.push(cut);
  }
  return Int32Array.from([...starts, end]);
}

/** Each segment's entries are at `slots` from `base` on; `outcomes` has how many there are, and their bytes. */
interface Parsed {
  base: number;
  slots: Int32Array;
  outcomes: Int32Array;
}

/** Parses every segment at once, straight into `entries`, on the guess that each line will be one entry. */
function* parseSegments(
  job: Job,
  text: Scanner,
  entries: EntryList,
  plain: PlainLines,
  starts: Int32Array,
): Steps<Parsed> {
  const [base, segments, parts] = [entries.count, starts.length - 1, partsOf(entries.dtype)];
  const room = Math.min(plain.most ?? Infinity, text.origin.settings.limits.maxEntries) - base;
  // The text is searched as words too, so it is taken from the start of one.
  const { buffer, byteOffset } = text.bytes;
  const early = byteOffset % 4;
  const source = {
    text: job.adopt('u8', new Uint8Array(buffer, byteOffset - early, early + text.end + LOOKAHEAD)),
    starts: job.adopt(
      'i32',
      starts.map((start) => start + early),
    ),
  };
  // A CPU chooses its tier by the work, so the first batch counts for the whole file.
  const work = base === 0 ? Math.max(text.input.roomFor(1), text.end) : text.end;
  const counts = job.alloc('i32', segments);
  job.run(countLines, segments, { ...source, words: source.text.as('i32'), counts }, work);
  const slots = new Int32Array(segments + 1);
  (yield* job.read(counts)).forEach((count, segment) => (slots[segment + 1] = Math.min(slots[segment] + count, room)));

  const end = base + slots[segments];
  entries.reserve(end);
  const buffers = {
    slots: job.adopt('i32', slots),
    powers: job.adopt('f64', powersOfTen()),
    coords: entries.coords.map((axis) => job.adopt('i32', axis.subarray(base, end))),
    values: job.adopt('f64', entries.values.subarray(base * parts, end * parts)),
    outcomes: job.alloc('i32', 2 * segments),
  };
  const parse = parseLines(plain.sizes.length, plain.hasValue ? parts : 0, plain.delimiter);
  const largest = plain.isFloat ? Infinity : Number.MAX_SAFE_INTEGER;
  job.run(parse, segments, { ...plain, largest, ...source, ...buffers }, work);
  return { base, slots, outcomes: yield* job.read(buffers.outcomes) };
}

/** Reads the scanner's block. */
function readBatch(text: Scanner, entries: EntryList, plain: PlainLines, cpu: Backend, readOne: () => boolean): void {
  const starts = cutSegments(text);
  const { base, slots, outcomes } = fetchNow('read', cpu, (job) => parseSegments(job, text, entries, plain, starts));
  for (let segment = 0; segment + 1 < starts.length; segment++) {
    const [from, first] = [base + slots[segment], entries.count];
    // The slow way may have run on into this segment's text, or over its slots.
    if (text.at === starts[segment] && first <= from) {
      entries.keep(from, outcomes[2 * segment]);
      plain.onRun?.(first, text.line);
      text.at += outcomes[2 * segment + 1];
      text.line += entries.count - first;
    }
    while (text.at < starts[segment + 1]) if (!readOne()) return;
  }
}

/** Reads on. What is left is a row with an open quote: the block at least doubles, so that rescanning stays linear. */
async function extendRow(text: Scanner): Promise<boolean> {
  const open = text.end - text.at;
  text.origin.checkLimit('maxLineBytes', open, text.line);
  if (!(await text.extend())) return false;
  while (text.end < 2 * open && (await text.extend()));
  return true;
}

/** `readOne` reads the next entry however it is written, or returns false if the block has no whole one left. */
export async function readEntries(
  text: Scanner,
  entries: EntryList,
  plain: PlainLines | undefined,
  readOne: () => boolean,
): Promise<void> {
  const { cpu } = text.origin.settings;
  do {
    const likelySize = Math.max(text.input.roomFor(1), text.offset);
    if (plain && cpu && likelySize >= SMALLEST_FOR_KERNEL) {
      // A file's chunk is a batch as it stands, and a stream's are gathered.
      while (text.end - text.at < chunkBytesFor(likelySize) / 2 && (await text.extend()));
      readBatch(text, entries, plain, cpu, readOne);
    }
    while (readOne());
  } while (await extendRow(text));
}
