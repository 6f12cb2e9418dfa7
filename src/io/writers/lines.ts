/** Lines of indices and numbers: by kernel where there are many, and one by one elsewhere. */
import { deviceOf } from '../../arrays/input.js';
import { fetchNow } from '../../runtime/perform.js';
import { formatNumber } from '../text/number.js';
import { powersOfTen } from '../text/powers.js';
import { INDEX_BYTES, NUMBER_BYTES, printLines, SEGMENT_LINES } from '../text/print-kernel.js';
import type { TextPiece } from './text.js';

/** Below this many lines, building the kernel takes longer than it saves. */
const FEWEST_FOR_KERNEL = 2 ** 16;
/** Lines printed at once. Their text stays in the caches until it is written. */
const BATCH_LINES = 128 * SEGMENT_LINES;

export interface Lines {
  count: number;
  coords: readonly Int32Array[];
  /** The first index. */
  least: number;
  /** `parts` of them on each line, which may be none. */
  numbers: Float64Array | Float32Array | Int32Array | Uint8Array;
  parts: number;
  delimiter: string;
}

function* spelt({ coords, least, numbers, parts, delimiter }: Lines, first: number, end: number): Generator<string> {
  for (let k = first; k < end; k++) {
    let line = '';
    for (const indices of coords) line += `${delimiter}${indices[k] + least}`;
    for (let part = 0; part < parts; part++) line += delimiter + formatNumber(numbers[k * parts + part]);
    yield `${line.slice(1)}\n`;
  }
}

export function* linesText(operation: string, lines: Lines): Generator<TextPiece> {
  const { count, coords, least, numbers, parts, delimiter } = lines;
  if (count < FEWEST_FOR_KERNEL) return yield* spelt(lines, 0, count);
  const room = SEGMENT_LINES * (INDEX_BYTES * coords.length + NUMBER_BYTES * parts);
  const scratch = new Uint8Array((BATCH_LINES / SEGMENT_LINES) * room);
  for (let first = 0; first < count; first += BATCH_LINES) {
    const end = Math.min(first + BATCH_LINES, count);
    const values = numbers.subarray(first * parts, end * parts);
    const lengths = fetchNow(operation, deviceOf(operation, {}), (job) => {
      const segments = Math.ceil((end - first) / SEGMENT_LINES);
      const buffers = {
        coords: coords.map((indices) => job.adopt('i32', indices.subarray(first, end))),
        values: job.adopt('f64', values instanceof Float64Array ? values : new Float64Array(values)),
        powers: job.adopt('f64', powersOfTen()),
        text: job.adopt('u8', scratch),
        lengths: job.alloc('i32', segments),
      };
      const sizes = { lines: end - first, least, delimiter: delimiter.charCodeAt(0), room };
      // A CPU chooses its tier by the work, so each batch counts for the whole file.
      job.run(
        printLines(coords.length, parts),
        segments,
        { ...sizes, ...buffers },
        Math.min(count * NUMBER_BYTES, 2 ** 30),
      );
      return job.read(buffers.lengths);
    });
    let packed = 0;
    for (const [segment, length] of lengths.entries()) {
      if (length >= 0) {
        scratch.copyWithin(packed, segment * room, segment * room + length);
        packed += length;
        continue;
      }
      yield scratch.slice(0, packed);
      packed = 0;
      const line = first + segment * SEGMENT_LINES;
      yield* spelt(lines, line, Math.min(line + SEGMENT_LINES, end));
    }
    yield scratch.slice(0, packed);
  }
}
