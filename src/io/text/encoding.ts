import { type Chunks, holds, Input } from '../bytes/input.js';

/** UTF-16 is known by its byte order mark or, without one, by the zero half of each ASCII character. */
function wideEncoding(head: Uint8Array): string | undefined {
  if (holds(head, '\xff\xfe') || (head[0] && head[1] === 0 && head[2] && head[3] === 0)) return 'utf-16le';
  if (holds(head, '\xfe\xff') || (head[0] === 0 && head[1] && head[2] === 0 && head[3])) return 'utf-16be';
  return undefined;
}

async function* transcode(chunks: Chunks, encoding: string): Chunks {
  const [decoder, encoder] = [new TextDecoder(encoding), new TextEncoder()];
  for await (const chunk of chunks) yield encoder.encode(decoder.decode(chunk, { stream: true }));
  yield encoder.encode(decoder.decode());
}

/** The same text in single bytes, with no byte order mark. */
export async function asUtf8(input: Input): Promise<Input> {
  const head = await input.peek(4);
  if (holds(head, '\xff\xfe\0\0') || holds(head, '\0\0\xfe\xff')) {
    throw input.origin.error('it is saved as UTF-32. Save it as UTF-8 or UTF-16.');
  }
  const encoding = wideEncoding(head);
  if (encoding) return new Input(input.origin, transcode(input.upTo(), encoding), { likelySize: input.roomFor(2) });
  while (holds(await input.peek(3), '\xef\xbb\xbf')) await input.take(3);
  return input;
}
