/** Reads the rest of a file of entries: by kernel where its lines are plain, and one by one elsewhere. */
import { partsOf } from '../../core/dtype.js';
import type { Backend } from '../../runtime/backend.js';
import { fetchNow } from '../../runtime/perform.js';
import { Entries } from '../entries.js';
import { CR, isLineEnd, LF } from './ascii.js';
import { parseLines, shortestLine } from './line-kernel.js';
import { LOOKAHEAD } from './number.js';
import { powersOfTen } from './powers.js';
import type { Scanner } from './scanner.js';

/** Text for one launch: enough to pay for waking the threads, and little enough to stay in the cache. */
const BATCH_BYTES = 2 ** 21;
/** Text for one item. The rest of a segment goes the slow way after one odd line. */
const SEGMENT_BYTES = 2 ** 14;
/** Below this, building the kernel takes longer than it saves. */
const SMALLEST_BATCH = 2 ** 20;

/** What a plain line holds. */
export interface PlainLines {
  delimiter: number;
  /** The first index, which becomes 0. */
  least: number;
  sizes: readonly number[];
  /** Without one, each entry is 1. */
  hasValue: boolean;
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

class Batches {
  private readonly staged: Entries;
  private readonly parts: number;
  private readonly shortest: number;

  constructor(
    private readonly text: Scanner,
    private readonly entries: Entries,
    private readonly plain: PlainLines,
    private readonly cpu: Backend,
  ) {
    this.staged = new Entries(text.origin.withoutLimits(), plain.sizes.length, entries.dtype);
    this.parts = plain.hasValue ? partsOf(entries.dtype) : 0;
    this.shortest = shortestLine(plain.sizes.length + this.parts);
  }

  /** Reads the scanner's block. */
  read(readOne: () => boolean): void {
    const { text } = this;
    const starts = cutSegments(text);
    const outcomes = this.launch(starts);
    for (let segment = 0; segment + 1 < starts.length; segment++) {
      // The slow way may have run on into this segment, past comments or inside quotes.
      if (text.at === starts[segment]) this.accept(outcomes[2 * segment], outcomes[2 * segment + 1]);
      while (text.at < starts[segment + 1]) if (!readOne()) return;
    }
  }

  private launch(starts: Int32Array): Int32Array {
    const { text, staged, plain } = this;
    const segments = starts.length - 1;
    const outcomes = new Int32Array(2 * segments);
    staged.reserve(Math.ceil(text.end / this.shortest));
    fetchNow('read', this.cpu, (job) => {
      const buffers = {
        text: job.adopt('u8', text.bytes.subarray(0, text.end + LOOKAHEAD)),
        starts: job.adopt('i32', starts),
        powers: job.adopt('f64', powersOfTen()),
        coords: staged.coords.map((axis) => job.adopt('i32', axis)),
        values: job.adopt('f64', staged.values),
        outcomes: job.adopt('i32', outcomes),
      };
      job.run(parseLines(plain.sizes.length, this.parts), segments, { ...plain, ...buffers }, text.end);
    });
    return outcomes;
  }

  /** Takes the `count` staged entries of the segment at the cursor, whose lines end at `stop`. */
  private accept(count: number, stop: number): void {
    const { text, entries, staged, plain, parts } = this;
    const [from, to] = [Math.floor(text.at / this.shortest), entries.count];
    if (to + count > (plain.most ?? Infinity)) return;
    entries.reserve(to + count);
    staged.coords.forEach((axis, k) => entries.coords[k].set(axis.subarray(from, from + count), to));
    if (parts === 0) entries.values.fill(1, to, to + count);
    else entries.values.set(staged.values.subarray(from * parts, (from + count) * parts), to * parts);
    entries.count += count;
    plain.onRun?.(to, text.line);
    text.at = stop;
    text.line += count;
  }
}

/** `readOne` reads the next entry however it is written, or returns false if the block has no whole one left. */
export async function readEntries(
  text: Scanner,
  entries: Entries,
  plain: PlainLines | undefined,
  readOne: () => boolean,
): Promise<void> {
  const { cpu } = text.origin.settings;
  const batches = plain && cpu && new Batches(text, entries, plain, cpu);
  do {
    while (batches && text.end - text.at < BATCH_BYTES && (await text.extend()));
    if (batches && text.end - text.at >= SMALLEST_BATCH) batches.read(readOne);
    while (readOne());
  } while (await text.extend());
}
