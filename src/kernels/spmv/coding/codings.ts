/**
 * Values stored as narrowly as is exact. A product is bound by the bytes that it moves, and most of them are values, yet
 * graphs, stencils and constraints have few distinct ones (Kourtis, Goumas and Koziris, 2008).
 *
 * A layout cuts its values into parcels of so many steps, each with a slot for every lane. Each parcel has its own
 * coding, so an odd value widens only its own. Decoding gives back the very bits, and the order of summing is the
 * layout's, so no coding changes an answer.
 *
 * One buffer holds a table of common values, and then the parcels. A parcel's header begins with two words: its start,
 * in elements of the matrix's dtype, and a word whose top bits are its tag. The rest of the header is the layout's.
 */
import { cast, constant, type Expr, type Value } from '../../../compiler/language.js';
import { bytesOf, type DType, type ElementType, isComplex, realOf } from '../../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';

/** The most values in the table. */
export const TABLE_SIZE = 256;

/** A tag is the number of a coding, and above it the place in the table of a parcel's one value. */
export const [TAG_SHIFT, CODING_BITS] = [20, 3];

/** A way to keep a number in a narrower type. */
interface Narrowing {
  encode(value: Value): Value;
  /** The result is then cast to the matrix's dtype. */
  decode(stored: Value): Value;
  /** Whether a store keeps what `encode` gave, if it may not. */
  survives?(encoded: Expr): Expr;
}

export interface Coding {
  /** For `describe`. */
  readonly phrase: string;
  /** What an element is stored for. */
  readonly per: 'parcel' | 'step' | 'slot';
  /** The type of those elements, if it is not the matrix's own. */
  stored?(type: DType): ElementType;
  readonly narrowing?: Narrowing;
}

function whole(least: number, most: number, bias: number): Narrowing {
  return {
    encode: (value) => cast(value, 'i32').max(least).min(most).add(bias),
    decode: (stored) => (bias ? stored.sub(bias) : stored),
  };
}

const ROUNDED: Narrowing = {
  encode: (value) => cast(value, value.parts.length > 1 ? 'c64' : 'f32'),
  decode: (stored) => stored,
};

/** An f16 has f32's biased exponents from 113 to 142, with 13 bits fewer; and ten below those, with fewer still. */
function isHalf(single: Expr): Expr {
  const size = single.bitcast('i32').and(0x7fffffff);
  const exponent = size.shr(23);
  const lost = size.like(1).shl(exponent.neg().add(126).max(13).min(23)).sub(1);
  return exponent.ge(103).and(exponent.le(142)).and(size.and(lost).eq(0)).or(size.eq(0));
}

export const FULL: Coding = { phrase: 'in full', per: 'slot' };
export const SINGLE: Coding = {
  phrase: 'as 32-bit floats',
  per: 'slot',
  stored: (type) => (isComplex(type) ? 'c64' : 'f32'),
  narrowing: ROUNDED,
};
export const HALF: Coding = {
  phrase: 'as 16-bit floats',
  per: 'slot',
  stored: () => 'f16',
  narrowing: { ...ROUNDED, survives: isHalf },
};
export const SHORT: Coding = {
  phrase: 'as 16-bit integers',
  per: 'slot',
  stored: () => 'i16',
  narrowing: whole(-32768, 32767, 0),
};
export const TABLED: Coding = { phrase: 'as 8-bit codes into a table', per: 'slot', stored: () => 'u8' };
export const BYTE: Coding = {
  phrase: 'as 8-bit integers',
  per: 'slot',
  stored: () => 'u8',
  narrowing: whole(-128, 127, 128),
};
export const STEPWISE: Coding = { phrase: 'once for a slice whose rows agree', per: 'step' };
export const ALIKE: Coding = { phrase: 'not at all, being alike', per: 'parcel' };

/** A parcel takes the last that is exact for it. A set of codings is a mask, with a bit for each place here. */
export const CODINGS = [FULL, SINGLE, HALF, SHORT, TABLED, BYTE, STEPWISE, ALIKE];

export const maskOf = (...codings: Coding[]): number =>
  codings.reduce((mask, coding) => mask | (1 << CODINGS.indexOf(coding)), 0);

export const codingsIn = (mask: number): Coding[] => CODINGS.filter((_, k) => mask & (1 << k));

export const storedAs = (coding: Coding, type: DType): ElementType => coding.stored?.(type) ?? type;

/** Whether padding reads as 0. Otherwise it reads as some other entry's value, and has to be masked. */
export const padsWithZero = (coding: Coding): boolean => coding === FULL || coding.narrowing !== undefined;

export function bytesASlot(coding: Coding, type: DType, lanes: number): number {
  return bytesOf(storedAs(coding, type)) * { parcel: 0, step: 1 / lanes, slot: 1 }[coding.per];
}

/** The codings that can hold a dtype's values in fewer bytes. */
export function narrowerThan(type: DType): Coding[] {
  const suits = (coding: Coding): boolean =>
    coding === SINGLE ? realOf(type) === 'f64' : !coding.narrowing || !isComplex(type);
  return CODINGS.filter((coding) => suits(coding) && bytesASlot(coding, type, 2) < bytesOf(type)).filter(
    (coding) => coding !== HALF || type !== 'i32',
  );
}

/** A value's bits, by which −0 is not 0, and a NaN is itself. */
function wordsOf(value: Value): Expr[] {
  return value.parts.flatMap((part) =>
    part.type === 'f64' ? [part.lowWord(), part.highWord()] : [part.isFloat ? part.bitcast('u32') : part.to('u32')],
  );
}

export function sameBits(a: Value, b: Value): Expr {
  const others = wordsOf(b);
  return wordsOf(a)
    .map((word, k) => word.eq(others[k]))
    .reduce((all, same) => all.and(same));
}

/** Its top bits are the well mixed ones. */
export function hashOf(value: Value): Expr {
  const mix = (hash: Expr, word: Expr): Expr => {
    const joined = hash.add(word);
    return joined.xor(joined.shr(15)).mul(0x9e3779b1);
  };
  return wordsOf(value).reduce(mix, constant('u32', 0));
}

export function isExactIn({ encode, decode, survives }: Narrowing, value: Value, type: DType): Expr {
  const encoded = encode(value);
  const returns = sameBits(cast(decode(encoded), type), value);
  return survives ? returns.and(survives(encoded as Expr)) : returns;
}

/** The types that a buffer is seen in, the matrix's own first. */
export function typesIn(type: DType, codings: readonly Coding[]): ElementType[] {
  return [...new Set([type, ...codings.map((coding) => storedAs(coding, type))])];
}

export type ValueViews = Partial<Record<ElementType, DeviceBuffer>>;

/** A layout's values, parcel by parcel. */
export interface CodedValues {
  /** The codings that some parcel has. */
  readonly codings: number;
  /** Each parcel's header, and one more for the end. */
  readonly headers: Indices;
  readonly elements: DeviceBuffer<DType>;
  readonly views: ValueViews;
  /** The share of the slots that each of CODINGS holds. */
  readonly shares: readonly number[];
}
