/** Tar archives (V7, ustar, GNU and pax), read in one pass. Nothing is extracted to disk. */
import { SPACE } from '../text/ascii.js';
import { roughText } from '../text/encoding.js';
import { type Chunks, holds, ByteInput } from './input.js';
import type { Member } from './member.js';

export const TAR_BLOCK = 512;
const MAX_EXTENDED_HEADER = 2 ** 20;

/** The oldest form has no signature, and is known by its checksum. */
export function isTar(head: Uint8Array): boolean {
  return holds(head, 'ustar\0', 257) || holds(head, 'ustar  \0', 257) || (head[257] === 0 && checksumHolds(head));
}

function textAt(header: Uint8Array, start: number, length: number): string {
  return roughText(header.subarray(start, start + length)).split('\0')[0];
}

/** Octal text or, for sizes of 8 GiB and more, base 256 behind a flag bit. */
function numberAt(header: Uint8Array, start: number, length: number): number {
  if (header[start] & 0x80)
    return header.subarray(start + 1, start + length).reduce((sum, byte) => sum * 256 + byte, 0);
  return Number(`0o0${textAt(header, start, length).trim()}`);
}

function checksumHolds(header: Uint8Array): boolean {
  return header.reduce((sum, byte, at) => sum + (at >= 148 && at < 156 ? SPACE : byte), 0) === numberAt(header, 148, 8);
}

export async function* tarMembers(input: ByteInput): AsyncGenerator<Member> {
  const corrupt = (): Error => input.origin.error('the tar archive is truncated or corrupt.');
  let left = 0;
  async function* content(): Chunks {
    while (left > 0) {
      const chunk = await input.next(left);
      if (!chunk) throw corrupt();
      left -= chunk.length;
      yield chunk;
    }
  }

  let extended: { name?: string; size?: string } = {};
  for (;;) {
    const header = await input.take(TAR_BLOCK);
    if (header.length < TAR_BLOCK) throw corrupt();
    if (header.every((byte) => byte === 0)) return;
    const size = Number(extended.size ?? numberAt(header, 124, 12));
    if (!checksumHolds(header) || !Number.isSafeInteger(size)) throw corrupt();
    const prefix = holds(header, 'ustar\0', 257) ? textAt(header, 345, 155) : '';
    const name = extended.name ?? `${prefix}${prefix && '/'}${textAt(header, 0, 100)}`;
    const type = textAt(header, 156, 1) || '0';
    const origin = input.origin.member(name);
    origin.checkLimit('maxBytes', size);
    left = size;
    extended = {};
    if (type === 'L' || type === 'x') {
      const text = textAt(await new ByteInput(origin, content()).take(MAX_EXTENDED_HEADER), 0, size);
      extended =
        type === 'L'
          ? { name: text }
          : { name: /^\d+ path=(.*)$/m.exec(text)?.[1], size: /^\d+ size=(\d+)$/m.exec(text)?.[1] };
    } else if (type === '0' || type === '7') {
      yield {
        name,
        open: async () => new ByteInput(origin, content(), { likelySize: Math.min(size, input.roomFor(1)) }),
      };
    }
    left += -size & (TAR_BLOCK - 1);
    await new ByteInput(origin, content()).drain();
  }
}
