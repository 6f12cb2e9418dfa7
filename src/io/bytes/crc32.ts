import { inNode, nodeModule } from '../../core/node.js';

const POLYNOMIAL = 0xedb88320;

const TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let remainder = byte;
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (remainder & 1 ? POLYNOMIAL : 0);
  return remainder;
});

/** The CRC-32 of some bytes whose checksum is `before`, followed by `bytes`. */
export function crc32(bytes: Uint8Array, before: number): number {
  if (bytes.length === 0) return before;
  if (inNode) return nodeModule('zlib').crc32(bytes, before);
  let remainder = ~before;
  for (const byte of bytes) remainder = TABLE[(remainder ^ byte) & 255] ^ (remainder >>> 8);
  return ~remainder >>> 0;
}
