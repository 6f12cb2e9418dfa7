/** NumPy's `.npy`: a magic string, a Python dictionary that is matched and never evaluated, and the raw elements. */
import { bytesOf, type DType, type HostArray, hostArray, partsOf } from '../../core/dtype.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { CHUNK_BYTES, holds, type ByteInput, viewOf } from '../bytes/input.js';
import { type Origin, showCount } from '../origin.js';
import type { DenseRecord } from '../record.js';

export const NPY_MAGIC = '\x93NUMPY';

const MAX_HEADER_BYTES = 2 ** 16;
const MAX_TEXT_BYTES = 2 ** 16;
const ALIGNMENT = 64;
/** Each piece is one call to the system, between which a write can be cancelled. */
const WRITE_BYTES = 2 ** 22;

const CODES: Record<DType, string> = { bool: 'b1', i32: 'i4', f16: 'f2', f32: 'f4', f64: 'f8', c64: 'c8', c128: 'c16' };

/** Integers that are not dtypes of ours, and the narrowest dtype that holds them. */
const OTHER_INTEGERS = {
  i1: [Int8Array, 'i32'],
  u1: [Uint8Array, 'i32'],
  i2: [Int16Array, 'i32'],
  u2: [Uint16Array, 'i32'],
  u4: [Uint32Array, 'f64'],
  i8: [BigInt64Array, 'f64'],
  u8: [BigUint64Array, 'f64'],
} as const;

interface Header {
  /** A kind and a size, such as `f8`. */
  code: string;
  bigEndian: boolean;
  columnMajor: boolean;
  shape: Shape;
  /** Where the elements start. */
  offset: number;
}

async function readHeader(input: ByteInput): Promise<Header> {
  const { origin } = input;
  const start = await input.take(8);
  if (!holds(start, NPY_MAGIC)) throw origin.error('it does not start as a NumPy .npy file does.');
  if (start[6] < 1 || start[6] > 3) throw origin.error(`version ${start[6]} of the .npy format is unknown.`);
  const length = (await input.take(start[6] === 1 ? 2 : 4)).reduceRight((sum, byte) => sum * 256 + byte, 0);
  if (length > MAX_HEADER_BYTES) throw origin.error(`its header of ${length} bytes is too long to be an array's.`);
  const text = new TextDecoder().decode(await input.take(length));
  const field = (key: string, value: string): string | undefined =>
    new RegExp(`['"]${key}['"]\\s*:\\s*${value}`).exec(text)?.[1];

  if (field('descr', '(\\[)'))
    throw origin.error('it holds records with named fields. Save one field as a plain array.');
  const descr = field('descr', `['"]([<>|=]?[a-zA-Z][^'"]*)['"]`);
  const order = field('fortran_order', '(True|False)');
  const sizes = field('shape', '\\(([\\d\\sL,]*)\\)');
  if (!descr || !order || sizes === undefined) throw origin.error('its header is truncated or corrupt.');
  const code = descr.replace(/^[<>|=]/, '');
  if (code.startsWith('O')) {
    throw origin.error(
      'it holds pickled Python objects, which are never loaded. Use numpy.save on numbers, or scipy.sparse.save_npz.',
    );
  }
  const shape = origin.checkShape(sizes.match(/\d+/g)?.map(Number) ?? []);
  return {
    code,
    bigEndian: descr.startsWith('>'),
    columnMajor: order === 'True',
    shape,
    offset: length + (start[6] === 1 ? 10 : 12),
  };
}

export function swapBytes(bytes: Uint8Array, width: number): void {
  for (let at = 0; at < bytes.length; at += width) {
    for (let low = at, high = at + width - 1; low < high; low++, high--) {
      const byte = bytes[low];
      bytes[low] = bytes[high];
      bytes[high] = byte;
    }
  }
}

/** Reads the elements a block at a time. With `asIndices`, integers of any width become i32. */
async function readElements(
  input: ByteInput,
  header: Header,
  asIndices: boolean,
): Promise<{ dtype: DType; values: HostArray }> {
  const { origin } = input;
  const { code, bigEndian, shape } = header;
  const other = Object.hasOwn(OTHER_INTEGERS, code) ? OTHER_INTEGERS[code as keyof typeof OTHER_INTEGERS] : undefined;
  const own = (Object.keys(CODES) as DType[]).find((dtype) => CODES[dtype] === code);
  const dtype = other && asIndices ? 'i32' : (own ?? other?.[1]);
  if (!dtype) {
    // NumPy counts bytes, so its f16 is not ours.
    const name = /^(f1[26]|c24|c32)$/.test(code) ? 'longdouble' : show(code);
    throw origin.error(`its dtype ${name} is not read. Save it as bool, integers, float64 or complex128.`);
  }
  const count = sizeOf(shape);
  if (asIndices && dtype !== 'i32' && count > 0) throw origin.error(`it should hold integers, not ${dtype}.`);
  origin.checkLimit('maxEntries', asIndices ? 0 : count);
  const width = other ? other[0].BYTES_PER_ELEMENT : bytesOf(dtype);
  origin.checkLimit('maxBytes', count * width);
  const truncated = (): Error =>
    origin.error(`it ends before the ${showCount(count)} elements that it promises. It may be truncated.`);
  if (count * width > (input.extent.size ?? Infinity)) throw truncated();

  const isAsStored = !other && !bigEndian && dtype !== 'bool' && header.offset + count * width === input.extent.size;
  const block = isAsStored ? (await input.atOnce())?.subarray(header.offset) : undefined;
  if (block?.length === count * width && block.byteOffset % width === 0) {
    const View = hostArray(dtype, 0).constructor as Float64ArrayConstructor;
    return { dtype, values: new View(block.buffer, block.byteOffset, count * partsOf(dtype)) };
  }

  const parts = partsOf(dtype);
  // Where the length is unknown, memory follows what arrives.
  let values = origin.allocate(dtype, Math.min(count, input.roomFor(width)));
  for (let done = 0; done < count;) {
    const step = Math.min(CHUNK_BYTES / width, count - done);
    const bytes = await input.take(step * width);
    if (bytes.length < step * width) throw truncated();
    if ((done + step) * parts > values.length) {
      const grown = origin.allocate(dtype, Math.min(count, 4 * (done + step)));
      grown.set(values);
      values = grown;
    }
    const block = other ? new Uint8Array(bytes.length) : bytesIn(values.subarray(done * parts, (done + step) * parts));
    block.set(bytes);
    if (bigEndian) swapBytes(block, width / parts);
    if (other) copyIntegers(origin, new other[0](block.buffer as ArrayBuffer), values.subarray(done, done + step));
    else if (dtype === 'bool') block.forEach((byte, k) => (block[k] = Math.min(byte, 1)));
    done += step;
  }
  if (await input.next()) throw origin.error(`it holds more than the ${showCount(count)} elements that it promises.`);
  return { dtype, values };
}

/** Copies 64-bit integers without making a BigInt of each. False if one needs more than 32 bits. */
function copyNarrow({ buffer, byteOffset, length }: BigInt64Array, target: HostArray): boolean {
  const halves = new Int32Array(buffer, byteOffset, 2 * length);
  let excess = 0;
  for (let k = 0; k < length; k++) {
    target[k] = halves[2 * k];
    excess |= halves[2 * k + 1] ^ (halves[2 * k] >> 31);
  }
  return excess === 0;
}

/** Copies integers to `target`, and refuses one that changes on the way, unless the caller chose to round. */
export function copyIntegers(origin: Origin, source: ArrayLike<number | bigint>, target: HostArray): void {
  if (source instanceof Int32Array) return target.set(source);
  if (source instanceof BigInt64Array && copyNarrow(source, target)) return;
  for (let k = 0; k < source.length; k++) {
    const value = Number(source[k]);
    target[k] = value;
    if (target[k] !== value) throw origin.error(`${source[k]} is out of range for an index or a size.`);
    if (!Number.isSafeInteger(value) && BigInt(value) !== source[k]) origin.allowRounding(String(source[k]));
  }
}

function bytesIn(values: HostArray): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}

export async function readNpy(input: ByteInput, asIndices = false): Promise<DenseRecord> {
  const header = await readHeader(input);
  const { shape, columnMajor } = header;
  return { kind: 'dense', shape, columnMajor, ...(await readElements(input, header, asIndices)) };
}

/** An array of one short ASCII string, saved as bytes or as Unicode. */
export async function readNpyText(input: ByteInput): Promise<string> {
  const { code } = await readHeader(input);
  const bytes = await input.take(MAX_TEXT_BYTES);
  if (!/^[SU]/.test(code) || (await input.next())) throw input.origin.error('it should hold one short string.');
  return new TextDecoder().decode(bytes).replaceAll('\0', '');
}

function headerBytes(descr: string, shape: Shape): Uint8Array {
  const sizes = shape.length === 1 ? `${shape[0]},` : shape.join(', ');
  const start = `${NPY_MAGIC}\x01\0\0\0{'descr': '${descr}', 'fortran_order': False, 'shape': (${sizes}), }`;
  const text = `${start.padEnd(Math.ceil((start.length + 1) / ALIGNMENT) * ALIGNMENT - 1)}\n`;
  const bytes = Uint8Array.from(text, (character) => character.charCodeAt(0));
  viewOf(bytes).setUint16(8, bytes.length - 10, true);
  return bytes;
}

/** A row-major array, whose values come in one or more pieces. */
export function* encodeNpy(dtype: DType, shape: Shape, ...pieces: HostArray[]): Generator<Uint8Array> {
  yield headerBytes(`${dtype === 'bool' ? '|' : '<'}${CODES[dtype]}`, shape);
  for (const values of pieces) {
    const step = WRITE_BYTES / values.BYTES_PER_ELEMENT;
    for (let at = 0; at < values.length; at += step) yield bytesIn(values.subarray(at, at + step));
  }
}

export function* encodeNpyText(text: string): Generator<Uint8Array> {
  yield headerBytes(`|S${text.length}`, []);
  yield new TextEncoder().encode(text);
}
