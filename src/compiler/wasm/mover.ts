/** A module that copies or clears bytes of its own memory, and is run as a kernel is. An item is a piece of the bytes. */
import { loadScalar } from './access.js';
import { type Code, conditional, encodeModule, get, i32, set, VALUE_TYPES } from './encoding.js';
import { word } from './scalars.js';

export const PIECE_BYTES = 2 ** 14;

/** Slots of the frame. A source at address 0 stands for zeros. */
export const [SOURCE, TARGET, BYTES] = [0, 1, 2];

const [BEGIN, END] = [0, 1];
const [MEMORY_COPY, MEMORY_FILL] = [
  [0xfc, 10, 0, 0],
  [0xfc, 11, 0],
];

export function printMover(shared: boolean): Uint8Array<ArrayBuffer> {
  const slot = (index: number): Code => loadScalar({ stored: 'u32', address: i32(0), offset: 8 * index });
  const inBytes = (local: number): Code =>
    set(local, word('min', word('mul', get(local), i32(PIECE_BYTES)), slot(BYTES)));
  const [from, to] = [SOURCE, TARGET].map((index) => word('add', slot(index), get(BEGIN)));
  const length = word('sub', get(END), get(BEGIN));
  const move = conditional(slot(SOURCE), [to, from, length, MEMORY_COPY], [to, i32(0), length, MEMORY_FILL]);
  const params = Array<number>(3).fill(VALUE_TYPES.i32);
  return encodeModule([{ params, results: [], locals: [], body: [inBytes(BEGIN), inBytes(END), move] }], shared);
}
