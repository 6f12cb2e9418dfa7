/** MATLAB's Level 5 `.mat` files, of `save -v6` and `-v7`: a header, then a tree of tagged elements for each variable. */
import { type DType, type HostArray, hostArray } from '../../core/dtype.js';
import { sizeOf } from '../../core/shape.js';
import { inflate } from '../bytes/compression.js';
import { type Chunks, holds, ByteInput, viewOf } from '../bytes/input.js';
import type { Origin } from '../origin.js';
import type { ArrayRecord } from '../record.js';
import { roughText } from '../text/encoding.js';
import { checkCompressed } from './compressed.js';
import { MAX_DEPTH, type Variable, Variables } from './matlab.js';
import { copyIntegers, swapBytes } from './npy.js';

const HEADER_BYTES = 128;
const TAG_BYTES = 8;

/** Types of element. Numbers may be stored in a narrower type than their class. */
const [BYTES, MATRIX, COMPRESSED] = [2, 14, 15];
const STORAGE = {
  1: Int8Array,
  [BYTES]: Uint8Array,
  3: Int16Array,
  4: Uint16Array,
  5: Int32Array,
  6: Uint32Array,
  7: Float32Array,
  9: Float64Array,
  12: BigInt64Array,
  13: BigUint64Array,
};

/** Classes of array. After `SPARSE`, up to `UINT64`, they are dense and numeric. */
const [CELL, STRUCT, SPARSE, SINGLE, INT32, UINT64] = [1, 2, 5, 7, 12, 15];
const [IS_LOGICAL, IS_COMPLEX] = [0x200, 0x800];

interface Element {
  type: number;
  bytes: Uint8Array;
}

/** The elements that lie one after another in some bytes. */
class Elements {
  private at = 0;

  constructor(
    readonly origin: Origin,
    private readonly bytes: Uint8Array,
    private readonly isLittle: boolean,
  ) {}

  get hasMore(): boolean {
    return this.at < this.bytes.length;
  }

  next(): Element {
    const { bytes, at, isLittle } = this;
    if (at + TAG_BYTES > bytes.length) throw corrupt(this.origin);
    const tag = viewOf(bytes).getUint32(at, isLittle);
    // Up to four bytes may share their tag's eight, with their number in its upper half.
    const isSmall = tag >>> 16 !== 0;
    const [start, length] = isSmall
      ? [at + 4, tag >>> 16]
      : [at + TAG_BYTES, viewOf(bytes).getUint32(at + 4, isLittle)];
    if (start + length > (isSmall ? at + TAG_BYTES : bytes.length)) throw corrupt(this.origin);
    this.at = TAG_BYTES * Math.ceil((start + length) / TAG_BYTES);
    return { type: tag & 0xffff, bytes: bytes.subarray(start, start + length) };
  }

  inner(): Elements {
    const { type, bytes } = this.next();
    if (type !== MATRIX) throw corrupt(this.origin);
    return new Elements(this.origin, bytes, this.isLittle);
  }

  /** The first `count` numbers of an element, or all of them. */
  numbers<T extends DType>(dtype: T, count?: number, { type, bytes } = this.next()): HostArray<T> {
    const Stored = STORAGE[type as keyof typeof STORAGE] as (typeof STORAGE)[keyof typeof STORAGE] | undefined;
    if (!Stored) throw corrupt(this.origin);
    const width = Stored.BYTES_PER_ELEMENT;
    const length = count ?? Math.floor(bytes.length / width);
    if (length < 0 || length * width > bytes.length) throw corrupt(this.origin);
    // Elements start on multiples of eight bytes, or of four if they are small, so a view can be laid over them.
    const stored = length === 0 ? [] : new Stored(bytes.buffer as ArrayBuffer, bytes.byteOffset, length);
    if (!this.isLittle) swapBytes(bytes.subarray(0, length * width), width);
    if (dtype !== 'bool' && stored.constructor === hostArray(dtype, 0).constructor) return stored as HostArray<T>;
    const values = this.origin.allocate(dtype, length);
    if (dtype === 'bool') for (let k = 0; k < length; k++) values[k] = stored[k] ? 1 : 0;
    else if (typeof stored[0] === 'bigint' || (dtype === 'i32' && type !== 5))
      copyIntegers(this.origin, stored, values);
    else values.set(stored as Float64Array);
    return values;
  }
}

function corrupt(origin: Origin): Error {
  return origin.error('the .mat file is truncated or corrupt.');
}

function readValues(parts: Elements, flags: number, count: number): { dtype: DType; values: HostArray } {
  const kind = flags & 0xff;
  parts.origin.checkLimit('maxEntries', count);
  if (flags & IS_LOGICAL) {
    // MATLAB tags the bytes of a sparse logical array as doubles.
    const { type, bytes } = parts.next();
    return {
      dtype: 'bool',
      values: parts.numbers('bool', count, { type: bytes.length < 8 * count ? BYTES : type, bytes }),
    };
  }
  const real = kind === SINGLE ? 'f32' : kind > SINGLE && kind <= INT32 && !(flags & IS_COMPLEX) ? 'i32' : 'f64';
  const re = parts.numbers(real, count);
  if (!(flags & IS_COMPLEX)) return { dtype: real, values: re };
  const [im, dtype] = [parts.numbers(real, count), real === 'f32' ? 'c64' : 'c128'] as const;
  const values = parts.origin.allocate(dtype, count);
  for (let k = 0; k < count; k++) {
    values[2 * k] = re[k];
    values[2 * k + 1] = im[k];
  }
  return { dtype, values };
}

function readArray(parts: Elements, flags: number, sizes: number[]): ArrayRecord {
  const shape = parts.origin.checkShape(sizes);
  if ((flags & 0xff) !== SPARSE)
    return { kind: 'dense', shape, columnMajor: true, ...readValues(parts, flags, sizeOf(shape)) };
  // The lists may have unused room after the last pointer.
  const [rows, indptr] = [parts.next(), parts.numbers('i32')];
  const count = indptr.at(-1) ?? 0;
  const indices = parts.numbers('i32', count, rows);
  return checkCompressed(parts.origin, { kind: 'csc', shape, indptr, indices, ...readValues(parts, flags, count) });
}

function textOf(bytes: Uint8Array): string {
  return roughText(bytes).split('\0')[0];
}

/** The arrays in an element, and in its fields or cells. Text and objects are passed over. */
function* variablesIn(parts: Elements, given: string | undefined, depth: number): Generator<Variable> {
  if (!parts.hasMore || depth > MAX_DEPTH) return;
  const [flags] = parts.numbers('f64', 1);
  const kind = flags & 0xff;
  if (kind !== CELL && kind !== STRUCT && (kind < SPARSE || kind > UINT64)) return;
  const sizes = [...parts.numbers('i32').subarray(0, 64)];
  const name = textOf(parts.next().bytes);
  const path = given ?? name;
  // MATLAB keeps the insides of its objects in a last variable with no name.
  if (path === '') return;
  if (kind >= SPARSE) return yield { path, isSparse: kind === SPARSE, read: () => readArray(parts, flags, sizes) };

  const [[width], names] = kind === STRUCT ? [parts.numbers('i32', 1), parts.next().bytes] : [[1], Uint8Array.of(0)];
  const fields = width > 0 ? Math.floor(names.length / width) : 0;
  for (let k = 0; fields > 0 && parts.hasMore; k++) {
    const [item, at] = [Math.floor(k / fields) + 1, (k % fields) * width];
    const field = `${sizeOf(sizes) === 1 ? '' : `(${item})`}.${textOf(names.subarray(at, at + width))}`;
    yield* variablesIn(parts.inner(), path + (kind === CELL ? `{${item}}` : field), depth + 1);
  }
}

/** The element of each variable, with its tag. One that is all of a file is used where it is read. */
async function* topElements(input: ByteInput, isLittle: boolean): Chunks {
  const { origin, extent } = input;
  for (let tag, isFirst = true; (tag = await input.peek(TAG_BYTES)).length > 0; isFirst = false) {
    if (tag.length < TAG_BYTES) throw corrupt(origin);
    const [type, length] = [0, 4].map((at) => viewOf(tag).getUint32(at, isLittle));
    const isAll = isFirst && type === MATRIX && HEADER_BYTES + TAG_BYTES + length === extent.size;
    const file = isAll && (await input.atOnce());
    if (file) return yield file.subarray(HEADER_BYTES);
    if (type === COMPRESSED) await input.take(TAG_BYTES);
    const chunks =
      type === COMPRESSED ? inflate(origin, input.upTo(length), 'deflate') : input.upTo(TAG_BYTES + length);
    yield await new ByteInput(origin, chunks).whole('Save it with -v7.3.');
  }
}

export async function readMatlab5(input: ByteInput): Promise<ArrayRecord> {
  const { origin } = input;
  const header = await input.take(HEADER_BYTES);
  const isLittle = holds(header, '\0\x01IM', HEADER_BYTES - 4);
  if (!isLittle && !holds(header, '\x01\0MI', HEADER_BYTES - 4)) throw corrupt(origin);
  const found = new Variables(origin);
  for await (const bytes of topElements(input, isLittle)) {
    for (const variable of variablesIn(new Elements(origin, bytes, isLittle).inner(), undefined, 0))
      found.add(variable);
  }
  return found.choose().read();
}
