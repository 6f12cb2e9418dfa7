/** Gzip and raw deflate. Inflating uses the platform's zlib, which is several times faster than JavaScript. */
import { Deflate, Gzip } from 'fflate';
import { inNode, nodeModule } from '../../core/node.js';
import type { Origin } from '../origin.js';
import { CHUNK_BYTES, type Chunks, concatenate, holds, ByteInput } from './input.js';

type Wrapping = 'gzip' | 'deflate' | 'deflate-raw';

const NODE_INFLATERS = { gzip: 'createGunzip', deflate: 'createInflate', 'deflate-raw': 'createInflateRaw' } as const;

/** More than gzip saves on the text of any ordinary matrix. */
const LIKELY_EXPANSION = 16;

/** The least that zlib inflates into. */
const SMALLEST_BUFFER = 64;

const OTHER_COMPRESSORS = { bzip2: 'BZh', xz: '\xfd7zXZ', zstd: '\x28\xb5\x2f\xfd', '7z': '7z\xbc\xaf' };

function inflateInNode(chunks: Chunks, wrapping: Wrapping, chunkSize: number): Chunks {
  const [zlib, { pipeline, Readable }] = [nodeModule('zlib'), nodeModule('stream')];
  const inflater = zlib[NODE_INFLATERS[wrapping]]({ chunkSize });
  // A failure on either side destroys the inflater, and so reaches whoever iterates over it.
  return pipeline(Readable.from(chunks, { objectMode: false }), inflater, () => undefined);
}

async function* inflateInBrowser(chunks: Chunks, wrapping: Wrapping): Chunks {
  const iterator = chunks[Symbol.asyncIterator]();
  const compressed = new ReadableStream<BufferSource>({
    async pull(controller) {
      const { done, value } = await iterator.next();
      if (done) controller.close();
      else controller.enqueue(value.slice());
    },
  });
  const reader = compressed.pipeThrough(new DecompressionStream(wrapping)).getReader();
  try {
    for (let step = await reader.read(); !step.done; step = await reader.read()) yield step.value;
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

export async function* inflate(origin: Origin, chunks: Chunks, wrapping: Wrapping, chunkBytes = CHUNK_BYTES): Chunks {
  let upstream: { failure: unknown } | undefined;
  async function* source(): Chunks {
    try {
      for await (const chunk of chunks) yield chunk;
    } catch (failure) {
      upstream = { failure };
    }
  }
  try {
    yield* (inNode ? inflateInNode : inflateInBrowser)(source(), wrapping, chunkBytes);
  } catch (cause) {
    const hint = inNode || wrapping !== 'gzip' ? '' : ' Or it is gzipped in parts, as by bgzip, which only Node reads.';
    const problem = `the compressed data is truncated or corrupt (${(cause as Error).message}).${hint}`;
    if (!upstream) throw origin.error(problem, undefined, cause);
  }
  if (upstream) throw upstream.failure;
}

/** Inflates bytes that should give `size`, and stops if they give more. In Node it is one step, on another thread. */
export async function inflateWhole(
  origin: Origin,
  packed: Uint8Array,
  wrapping: Wrapping,
  size: number,
): Promise<Uint8Array> {
  const once = async function* (): Chunks {
    yield packed;
  };
  const chunks: Uint8Array[] = [];
  let length = 0;
  // With room to spare, zlib sees that it has finished.
  for await (const chunk of inflate(origin, once(), wrapping, size + SMALLEST_BUFFER)) {
    chunks.push(chunk);
    if ((length += chunk.length) > size) break;
  }
  return chunks.length === 1 && size >= CHUNK_BYTES ? chunks[0] : concatenate(chunks, origin);
}

/** The content of `input`, if it is gzipped. */
export async function gunzipped(input: ByteInput): Promise<ByteInput | undefined> {
  const { origin } = input;
  const head = await input.peek(10);
  for (const [program, signature] of Object.entries(OTHER_COMPRESSORS)) {
    if (!holds(head, signature) || (program === 'bzip2' && !holds(head, '1AY&SY', 4))) continue;
    throw origin.error(`it is compressed with ${program}. Decompress it first, or use gzip.`);
  }
  if (!holds(head, '\x1f\x8b')) return undefined;
  return new ByteInput(origin, inflate(origin, input.upTo(), 'gzip'), {
    likelySize: LIKELY_EXPANSION * input.roomFor(1),
  });
}

export function* deflate(chunks: Iterable<Uint8Array>, wrapping: 'gzip' | 'deflate-raw'): Generator<Uint8Array> {
  const ready: Uint8Array[] = [];
  const collect = (chunk: Uint8Array): void => void ready.push(chunk);
  // No time stamp: the same array gives the same bytes.
  const deflater = wrapping === 'gzip' ? new Gzip({ mtime: 0 }, collect) : new Deflate(collect);
  for (const chunk of chunks) {
    deflater.push(chunk);
    yield* ready.splice(0);
  }
  deflater.push(new Uint8Array(0), true);
  yield* ready;
}
