/** The least of PNG: one byte a pixel, into a palette. */
import { zlibSync } from 'fflate';
import { crc32 } from '../io/bytes/crc32.js';
import { concatenate } from '../io/bytes/input.js';

const SIGNATURE = Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a);

/** Bit depth 8, indexed colour, and the only compression and filtering there are, with no interlacing. */
const PIXEL_FORMAT = Uint8Array.of(8, 3, 0, 0, 0);

function bigEndian(value: number): Uint8Array {
  return Uint8Array.of(value >>> 24, value >>> 16, value >>> 8, value);
}

function chunk(type: string, data: Uint8Array): Uint8Array {
  const content = concatenate([new TextEncoder().encode(type), data]);
  return concatenate([bigEndian(data.length), content, bigEndian(crc32(content, 0))]);
}

/** `palette` holds the red, green and blue of each colour that `colourAt` may name. */
export function encodePng(
  width: number,
  height: number,
  palette: Uint8Array,
  colourAt: (x: number, y: number) => number,
): Uint8Array {
  // Each line begins with the number of its filter, and 0 is none.
  const lines = new Uint8Array(height * (width + 1));
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) lines[y * (width + 1) + 1 + x] = colourAt(x, y);
  }
  return concatenate([
    SIGNATURE,
    chunk('IHDR', concatenate([bigEndian(width), bigEndian(height), PIXEL_FORMAT])),
    chunk('PLTE', palette),
    chunk('IDAT', zlibSync(lines)),
    chunk('IEND', new Uint8Array()),
  ]);
}
