import type { ByteInput } from './input.js';

/** A file in an archive or a folder. */
export interface Member {
  name: string;
  /** In a tar archive this works only until the next member is asked for. */
  open(): Promise<ByteInput>;
  /** The same, for a reader that will keep all the bytes. */
  load?(): Promise<ByteInput>;
}

export type Members = Iterable<Member> | AsyncIterable<Member>;

/** Opens a member for the length of `use`. */
export async function withMember<T>(member: Member, use: (input: ByteInput) => Promise<T>): Promise<T> {
  const input = await member.open();
  try {
    return await use(input);
  } finally {
    await input.close();
  }
}
