import { DTypeError, OutOfMemoryError } from './errors.js';
import { inNode } from './node.js';
import { show, showBytes } from './show.js';

export const DTYPES = ['bool', 'i32', 'f16', 'f32', 'f64', 'c64', 'c128'] as const;

/** The type of an array's values. */
export type DType = (typeof DTYPES)[number];

/** What a buffer can hold: an array's values, or the narrow and unsigned integers that kernels keep for themselves. */
export type ElementType = DType | 'u8' | 'i16' | 'u16' | 'u32';

const HOST_ARRAYS = {
  bool: Uint8Array,
  u8: Uint8Array,
  i16: Int16Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  f16: Uint16Array,
  f32: Float32Array,
  f64: Float64Array,
  c64: Float32Array,
  c128: Float64Array,
} as const;

/** The typed array that holds elements of type `T` on the host: f16 as its bits, complex numbers interleaved. */
export type HostArray<T extends ElementType = ElementType> = (typeof HOST_ARRAYS)[T]['prototype'];

export function isComplex(type: ElementType): type is 'c64' | 'c128' {
  return type === 'c64' || type === 'c128';
}

export function isFloat(type: ElementType): type is 'f16' | 'f32' | 'f64' {
  return type === 'f16' || type === 'f32' || type === 'f64';
}

/** Numbers an element: two if it is complex. */
export function partsOf(type: ElementType): 1 | 2 {
  return isComplex(type) ? 2 : 1;
}

const BYTES = new Map(
  Object.entries(HOST_ARRAYS).map(([type, Typed]) => [type, Typed.BYTES_PER_ELEMENT * partsOf(type as ElementType)]),
);

export function bytesOf(type: ElementType): number {
  return BYTES.get(type) as number;
}

/** A host array of `length` elements: zeros, or a view of `memory`. */
export function hostArray<T extends ElementType>(
  type: T,
  length: number,
  memory?: ArrayBufferLike,
  byteOffset = 0,
): HostArray<T> {
  const Typed: new (source: number | ArrayBufferLike, offset?: number, length?: number) => HostArray = HOST_ARRAYS[
    type
  ] as never;
  const count = length * partsOf(type);
  return memory ? new Typed(memory, byteOffset, count) : new Typed(count);
}

/** Blocks of these sizes are often memory that was used before, which takes one thread longer to clear than all to fill. */
const UNCLEARED_BYTES = { least: 2 ** 14, most: 2 ** 30 };

/** New memory. Unless it `isCleared`, its content is unspecified. */
export function newMemory(bytes: number, isCleared: boolean): ArrayBuffer {
  const skipsClearing = inNode && !isCleared && bytes >= UNCLEARED_BYTES.least && bytes <= UNCLEARED_BYTES.most;
  return skipsClearing ? Buffer.allocUnsafeSlow(bytes).buffer : new ArrayBuffer(bytes);
}

/** Room for data, of which the caller must write every element, or an `OutOfMemoryError`. */
export function roomFor<T extends ElementType>(operation: string, type: T, length: number): HostArray<T> {
  const bytes = length * bytesOf(type);
  try {
    return hostArray(type, length, bytes < UNCLEARED_BYTES.least ? undefined : newMemory(bytes, false));
  } catch {
    throw new OutOfMemoryError(`${operation}: the host has no room for ${showBytes(bytes)}.`, bytes, 0);
  }
}

/** The type of a real part or a magnitude. */
export function realOf(dtype: DType): Exclude<DType, 'c64' | 'c128'> {
  return dtype === 'c64' ? 'f32' : dtype === 'c128' ? 'f64' : dtype;
}

/** The type that values are computed and accumulated in: f16 is for storage only. */
export function computeOf(dtype: DType): Exclude<DType, 'f16'> {
  return dtype === 'f16' ? 'f32' : dtype;
}

/** The smallest dtype that holds both, as NumPy chooses it. */
export function promote(a: DType, b: DType): DType {
  if (a === b || b === 'bool') return a;
  if (a === 'bool') return b;
  const wide = [a, b].some((dtype) => dtype === 'i32' || realOf(dtype) === 'f64');
  if (isComplex(a) || isComplex(b)) return wide ? 'c128' : 'c64';
  return wide ? 'f64' : 'f32';
}

/** The gap between 1 and the next number; 0 for exact types. */
export function epsilonOf(dtype: DType): number {
  return { bool: 0, i32: 0, f16: 2 ** -10, f32: 2 ** -23, f64: 2 ** -52 }[realOf(dtype)];
}

export function checkDType(operation: string, dtype: unknown): DType {
  if (DTYPES.includes(dtype as DType)) return dtype as DType;
  throw new DTypeError(`${operation}: ${show(dtype)} is not a dtype. Use one of ${DTYPES.join(', ')}.`);
}
