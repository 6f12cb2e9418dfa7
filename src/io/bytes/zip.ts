/** Zip archives, with the 64-bit extensions that a large `.npz` needs. Offsets are those of PKWARE's APPNOTE. */
import type { Origin } from '../origin.js';
import { roughText } from '../text/encoding.js';
import { deflate, inflate, inflateWhole } from './compression.js';
import { crc32 } from './crc32.js';
import {
  type Chunks,
  concatenate,
  copyOf,
  holds,
  ByteInput,
  lengthOf,
  ONE_STEP_BYTES,
  type Seekable,
  seekableBytes,
  viewOf,
} from './input.js';
import type { Member } from './member.js';

const LOCAL_HEADER = 'PK\x03\x04';
const CENTRAL_HEADER = 'PK\x01\x02';
const END = 'PK\x05\x06';
const END_64 = 'PK\x06\x06';
const LOCATOR_64 = 'PK\x06\x07';

const [STORED, DEFLATED] = [0, 8];
/** A 32-bit field with this value is found in the zip64 extra field instead. */
const SEE_ZIP64 = 0xffffffff;
const ZIP64_EXTRA = 1;
const ZIP64_VERSION = 45;
/** 1 January 1980: the same array gives the same bytes. */
const EPOCH = 0x21;
/** The end records, and the longest comment. */
const TAIL_BYTES = 56 + 20 + 22 + 0xffff;
/** No deflate stream expands by more. */
const MAX_EXPANSION = 1032;

interface Listing {
  name: string;
  nameBytes: number;
  encrypted: boolean;
  method: number;
  checksum: number;
  size: number;
  packedSize: number;
  offset: number;
}

export function isZip(head: Uint8Array): boolean {
  return holds(head, LOCAL_HEADER) || holds(head, END);
}

function corrupt(origin: Origin, part: string): Error {
  return origin.error(`the zip archive is truncated or corrupt: ${part}.`);
}

async function bytesAt(origin: Origin, file: Seekable, start: number, length: number): Promise<Uint8Array> {
  if (start + length > file.size) throw corrupt(origin, 'it points past its own end');
  const bytes = await copyOf(origin, file, start, length);
  if (bytes.length < length) throw corrupt(origin, 'it shrank while it was read');
  return bytes;
}

async function readDirectory(origin: Origin, file: Seekable): Promise<Uint8Array> {
  const tail = await bytesAt(origin, file, Math.max(file.size - TAIL_BYTES, 0), Math.min(file.size, TAIL_BYTES));
  const view = viewOf(tail);
  // The comment that follows the end record may hold its signature too.
  const isEnd = (at: number): boolean => holds(tail, END, at) && at + 22 + view.getUint16(at + 20, true) <= tail.length;
  let end = tail.length - 22;
  while (end >= 0 && !isEnd(end)) end--;
  if (end < 0) throw corrupt(origin, 'its directory is missing');
  if (end < 20 || !holds(tail, LOCATOR_64, end - 20)) {
    return bytesAt(origin, file, view.getUint32(end + 16, true), view.getUint32(end + 12, true));
  }
  const wide = viewOf(await bytesAt(origin, file, Number(view.getBigUint64(end - 12, true)), 56));
  return bytesAt(origin, file, Number(wide.getBigUint64(48, true)), Number(wide.getBigUint64(40, true)));
}

function applyZip64(listing: Listing, extra: DataView): void {
  for (let at = 0; at + 4 <= extra.byteLength; at += 4 + extra.getUint16(at + 2, true)) {
    if (extra.getUint16(at, true) !== ZIP64_EXTRA) continue;
    let next = at + 4;
    for (const field of ['size', 'packedSize', 'offset'] as const) {
      if (listing[field] !== SEE_ZIP64 || next + 8 > extra.byteLength) continue;
      listing[field] = Number(extra.getBigUint64(next, true));
      next += 8;
    }
  }
}

function* listings(origin: Origin, directory: Uint8Array): Generator<Listing> {
  const view = viewOf(directory);
  for (let at = 0; at < directory.length;) {
    if (at + 46 > directory.length || !holds(directory, CENTRAL_HEADER, at))
      throw corrupt(origin, 'its directory is damaged');
    const nameEnd = at + 46 + view.getUint16(at + 28, true);
    const extraEnd = nameEnd + view.getUint16(at + 30, true);
    const listing = {
      name: roughText(directory.subarray(at + 46, nameEnd)),
      nameBytes: nameEnd - at - 46,
      encrypted: (view.getUint16(at + 8, true) & 1) !== 0,
      method: view.getUint16(at + 10, true),
      checksum: view.getUint32(at + 16, true),
      packedSize: view.getUint32(at + 20, true),
      size: view.getUint32(at + 24, true),
      offset: view.getUint32(at + 42, true),
    };
    applyZip64(listing, viewOf(directory.subarray(nameEnd, extraEnd)));
    at = extraEnd + view.getUint16(at + 32, true);
    if (at > directory.length) throw corrupt(origin, 'its directory is damaged');
    yield listing;
  }
}

/** Where a member's content starts. */
async function startOf(
  origin: Origin,
  file: Seekable,
  { name, nameBytes, offset, packedSize }: Listing,
): Promise<number> {
  const header = await bytesAt(origin, file, offset, 30 + nameBytes);
  const start = offset + header.length + viewOf(header).getUint16(28, true);
  const isNamed = viewOf(header).getUint16(26, true) === nameBytes && roughText(header.subarray(30)) === name;
  if (holds(header, LOCAL_HEADER) && isNamed && start + packedSize <= file.size) return start;
  throw corrupt(origin, 'its directory disagrees with its content');
}

async function wholeContentOf(origin: Origin, file: Seekable, listing: Listing): Promise<Uint8Array> {
  const packed = await bytesAt(origin, file, await startOf(origin, file, listing), listing.packedSize);
  const content = listing.method === STORED ? packed : await inflateWhole(origin, packed, 'deflate-raw', listing.size);
  if (content.length === listing.size && crc32(content, 0) === listing.checksum) return content;
  throw corrupt(origin, 'a checksum fails');
}

async function* contentOf(origin: Origin, file: Seekable, listing: Listing): Chunks {
  const { method, packedSize } = listing;
  const start = await startOf(origin, file, listing);
  const packed = file.range(start, start + packedSize);
  let [size, checksum] = [0, 0];
  for await (const chunk of method === STORED ? packed : inflate(origin, packed, 'deflate-raw')) {
    size += chunk.length;
    if (size > listing.size) break;
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (size !== listing.size || checksum !== listing.checksum) throw corrupt(origin, 'a checksum fails');
}

export async function zipMembers(input: ByteInput): Promise<Member[]> {
  const file =
    input.extent.seekable ?? seekableBytes(await input.whole('A zip archive this large must be a file or a Blob.'));
  async function open(listing: Listing, atOnce: boolean): Promise<ByteInput> {
    const origin = input.origin.member(listing.name);
    const { encrypted, method, size, packedSize } = listing;
    if (encrypted) throw origin.error('it is encrypted. Unzip it first.');
    if (method !== STORED && method !== DEFLATED)
      throw origin.error('it is not compressed with deflate. Unzip it first.');
    if (packedSize > file.size || size > packedSize * MAX_EXPANSION) throw corrupt(origin, 'a size is impossible');
    origin.checkLimit('maxBytes', size);
    if (!atOnce || Math.max(size, packedSize) > ONE_STEP_BYTES)
      return new ByteInput(origin, contentOf(origin, file, listing), { size });
    const own = await wholeContentOf(origin, file, listing);
    return new ByteInput(origin, seekableBytes(own).range(0, size), { size, own });
  }
  return [...listings(input.origin, await readDirectory(input.origin, file))].map((listing) => ({
    name: listing.name,
    open: () => open(listing, false),
    load: () => open(listing, true),
  }));
}

type Field = readonly [bytes: 2 | 4 | 8, value: number];

/** Text, and little-endian integers. */
function pack(...fields: (string | Field)[]): Uint8Array {
  return concatenate(
    fields.map((field) =>
      typeof field === 'string'
        ? new TextEncoder().encode(field)
        : new Uint8Array(BigUint64Array.of(BigInt(field[1])).buffer, 0, field[0]),
    ),
  );
}

/** An archive of `files`. Like NumPy's, it always has 64-bit sizes, so that large ones take no other path. */
export function* encodeZip(files: Iterable<[string, Iterable<Uint8Array>]>, compress: boolean): Generator<Uint8Array> {
  const directory: Uint8Array[] = [];
  let offset = 0;
  for (const [name, content] of files) {
    const chunks = [...content];
    const packed = compress ? [...deflate(chunks, 'deflate-raw')] : chunks;
    const checksum = chunks.reduce((before, chunk) => crc32(chunk, before), 0);
    const method = compress ? DEFLATED : STORED;
    const common: Field[] = [
      [2, ZIP64_VERSION],
      [2, 0],
      [2, method],
      [2, 0],
      [2, EPOCH],
      [4, checksum],
      [4, SEE_ZIP64],
      [4, SEE_ZIP64],
      [2, name.length],
    ];
    const sizes: Field[] = [
      [8, lengthOf(chunks)],
      [8, lengthOf(packed)],
    ];
    const header = pack(LOCAL_HEADER, ...common, [2, 20], name, [2, ZIP64_EXTRA], [2, 16], ...sizes);
    directory.push(
      pack(CENTRAL_HEADER, [2, ZIP64_VERSION], ...common, [2, 28], [2, 0], [8, 0], [4, SEE_ZIP64]),
      pack(name, [2, ZIP64_EXTRA], [2, 24], ...sizes, [8, offset]),
    );
    yield header;
    yield* packed;
    offset += header.length + lengthOf(packed);
  }
  const [count, size] = [directory.length / 2, lengthOf(directory)];
  yield* directory;
  yield pack(
    END_64,
    [8, 44],
    [2, ZIP64_VERSION],
    [2, ZIP64_VERSION],
    [8, 0],
    [8, count],
    [8, count],
    [8, size],
    [8, offset],
  );
  yield pack(LOCATOR_64, [4, 0], [8, offset + size], [4, 1]);
  yield pack(END, [4, 0], [2, count], [2, count], [4, size], [4, Math.min(offset, SEE_ZIP64)], [2, 0]);
}
