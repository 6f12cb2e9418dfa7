/** Bytes to text. The readers scan UTF-8, and make strings only of labels, so a comment may hold any bytes. */
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-browser.js';
import { type Chunks, holds, ByteInput } from '../bytes/input.js';

const strictUtf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
const lenientUtf8 = new TextDecoder('utf-8', { ignoreBOM: true });

/** Up to here, a call to the decoder costs more than copying ASCII. */
const SHORT_TEXT = 32;

function attempt(decode: () => string): string | undefined {
  try {
    return decode();
  } catch {
    return undefined;
  }
}

/** For comments, keywords and messages, where a stray byte does no harm. */
export function roughText(bytes: Uint8Array): string {
  return lenientUtf8.decode(bytes);
}

/** Undefined if the bytes are not text. */
export function exactText(bytes: Uint8Array): string | undefined {
  if (bytes.length <= SHORT_TEXT && bytes.every((byte) => byte > 0 && byte < 0x80))
    return Reflect.apply(String.fromCharCode, null, bytes);
  return bytes.includes(0) ? undefined : attempt(() => strictUtf8.decode(bytes));
}

/** What does not decode becomes a NUL, which is refused with its line if it turns out to be outside a comment. */
async function* transcode(input: ByteInput, encoding: string): Chunks {
  const [lenient, strict] = [false, true].map((fatal) => new TextDecoder(encoding, { fatal }));
  const encoder = new TextEncoder();
  for (let [isSound, stream] = [true, true]; stream;) {
    const chunk = await input.next();
    stream = chunk !== undefined;
    const text = lenient.decode(chunk, { stream });
    isSound &&= attempt(() => strict.decode(chunk, { stream })) !== undefined;
    yield encoder.encode(isSound ? text : text.replaceAll('\ufffd', '\0'));
  }
}

/** The text as UTF-8 with no byte order mark. As on the web, a mark outranks the `encoding` option. */
export async function asUtf8(input: ByteInput): Promise<ByteInput> {
  const { origin } = input;
  const encoding = getBOMEncoding(await input.peek(3)) ?? origin.settings.encoding ?? 'utf-8';
  if (encoding !== 'utf-8') return new ByteInput(origin, transcode(input, encoding), { likelySize: input.roomFor(1) });
  while (holds(await input.peek(3), '\xef\xbb\xbf')) await input.take(3);
  return input;
}
