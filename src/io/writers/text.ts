/** What the writers of text formats share. */
import { fromHalf } from '../../core/half.js';
import type { Shape } from '../../core/shape.js';
import type { ArrayRecord, CoordsRecord } from '../record.js';
import { formatNumber } from '../text/number.js';

/** Characters gathered before they are encoded: few enough to die young in the garbage collector. */
const BATCH = 2 ** 16;

/** Text, or its bytes. */
export type TextPiece = string | Uint8Array;

export function* encodeText(pieces: Iterable<TextPiece>): Generator<Uint8Array> {
  const encoder = new TextEncoder();
  let batch = '';
  for (const piece of pieces) {
    if (typeof piece === 'string' && (batch += piece).length < BATCH) continue;
    if (batch !== '') yield encoder.encode(batch);
    if (typeof piece !== 'string' && piece.length > 0) yield piece;
    batch = '';
  }
  yield encoder.encode(batch);
}

/** A record's values as numbers, with a complex one's parts at 2k and 2k + 1. */
export function numbersOf({ dtype, values }: ArrayRecord): Float64Array | Float32Array | Int32Array | Uint8Array {
  return dtype === 'f16' ? Float32Array.from(values, fromHalf) : (values as Float64Array);
}

/** Spells value `k` of a real record. Narrow floats are written as the doubles they equal, so they read back exactly. */
export function spellerOf(record: ArrayRecord): (k: number) => string {
  const numbers = numbersOf(record);
  return (k) => formatNumber(numbers[k]);
}

/** The shape that a reader would infer from the entries alone. */
export function extentOf({ coords }: CoordsRecord): Shape {
  return coords.map((indices) => indices.reduce((length, index) => Math.max(length, index + 1), 0));
}
