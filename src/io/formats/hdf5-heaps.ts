/** HDF5 keeps strings in *global heaps*. Its library loops for ever in one where an object takes no room. */
import { holds } from '../bytes/input.js';

const SIGNATURE = 'GCOL\x01';

/** Of a heap and of each object: a header has the size at `SIZE_AT`, and an object's starts with its index. */
const [HEADER, SIZE_AT, ALIGNMENT] = [16, 8, 8];

/** The object with this index is the free space, whose size includes its header. */
const FREE_SPACE = 0;

/** Whether a heap starts here that its objects do not fill. */
export function startsDamagedHeap(file: Uint8Array, start: number): boolean {
  if (!holds(file, SIGNATURE, start) || start + HEADER > file.length) return false;
  const view = new DataView(file.buffer, file.byteOffset, file.length);
  const sizeOf = (at: number): number => view.getUint32(at + SIZE_AT, true);
  const end = start + sizeOf(start);
  if (end > file.length) return true;
  let at = start + HEADER;
  while (at + HEADER <= end) {
    const isFree = view.getUint16(at, true) === FREE_SPACE;
    if (isFree && sizeOf(at) < HEADER) return true;
    at += isFree ? sizeOf(at) : HEADER + Math.ceil(sizeOf(at) / ALIGNMENT) * ALIGNMENT;
  }
  return at > end;
}
