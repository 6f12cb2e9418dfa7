/** What the writers of text formats share. */
import { isComplex } from '../../core/dtype.js';
import { fromHalf } from '../../core/half.js';
import type { Shape } from '../../core/shape.js';
import type { ArrayRecord, CoordsRecord } from '../record.js';
import { formatNumber } from '../text/number.js';

/** Characters gathered before they are encoded: few enough to die young in the garbage collector. */
const BATCH = 2 ** 16;

export function* encodeText(pieces: Iterable<string>): Generator<Uint8Array> {
  const encoder = new TextEncoder();
  let batch = '';
  for (const piece of pieces) {
    batch += piece;
    if (batch.length < BATCH) continue;
    yield encoder.encode(batch);
    batch = '';
  }
  yield encoder.encode(batch);
}

/** A record's values as numbers, with a complex one's parts at 2k and 2k + 1. */
export function numbersOf({ dtype, values }: ArrayRecord): ArrayLike<number> {
  return dtype === 'f16' ? Float32Array.from(values, fromHalf) : values;
}

/** Spells value `k`. Narrow floats are written as the doubles they equal, so they read back exactly in any dtype. */
export function spellerOf(record: ArrayRecord): (k: number) => string {
  const numbers = numbersOf(record);
  if (isComplex(record.dtype)) return (k) => `${formatNumber(numbers[2 * k])} ${formatNumber(numbers[2 * k + 1])}`;
  return (k) => formatNumber(numbers[k]);
}

/** With a point, a whole number cannot be taken for an index. */
export function withPoint(number: string): string {
  return /^-?\d+$/.test(number) ? `${number}.0` : number;
}

/** The shape that a reader would infer from the entries alone. */
export function extentOf({ coords }: CoordsRecord): Shape {
  return coords.map((indices) => indices.reduce((length, index) => Math.max(length, index + 1), 0));
}
