/** Files that hold one triangle of a square matrix: aⱼᵢ is aᵢⱼ, −aᵢⱼ or its conjugate. */
import { partsOf } from '../../core/dtype.js';
import type { FormatError } from '../../core/errors.js';
import type { EntryList } from '../entries.js';
import type { Origin } from '../origin.js';

export const SYMMETRIES = ['general', 'symmetric', 'skew-symmetric', 'hermitian'] as const;

export type Symmetry = (typeof SYMMETRIES)[number];

/** What mirroring multiplies the real and the imaginary part by. */
export function mirrorSigns(symmetry: Symmetry): [number, number] {
  return [symmetry === 'skew-symmetric' ? -1 : 1, symmetry === 'symmetric' ? 1 : -1];
}

/** Adds the mirror image of each entry off the diagonal. Entries may lie on either side of it. */
export function mirrorEntries(origin: Origin, entries: EntryList, symmetry: Symmetry): void {
  if (symmetry === 'general') return;
  const { below, above } = countSides(entries);
  if (below > 0 && above > 0) refuseMirroredPairs(origin, entries, symmetry, above);
  addMirrorImages(entries, symmetry, below + above);
}

/** The same with no check, for the edges of a multigraph, which may join two vertices from either end. */
export function mirrorEdges(entries: EntryList): void {
  const { below, above } = countSides(entries);
  addMirrorImages(entries, 'symmetric', below + above);
}

function addMirrorImages(entries: EntryList, symmetry: Symmetry, images: number): void {
  const stored = entries.count;
  entries.reserve(stored + images);
  const [rows, cols] = entries.coords;
  const { values } = entries;
  const isComplex = entries.dtype === 'c128';
  const [real, imaginary] = mirrorSigns(symmetry);
  let next = stored;
  for (let k = 0; k < stored; k++) {
    const row = rows[k];
    const col = cols[k];
    if (row === col) continue;
    rows[next] = col;
    cols[next] = row;
    if (isComplex) {
      values[2 * next] = real * values[2 * k];
      values[2 * next + 1] = imaginary * values[2 * k + 1];
    } else values[next] = real * values[k];
    next++;
  }
  entries.count = next;
}

export function countSides({ coords: [rows, cols], count }: EntryList): { below: number; above: number } {
  let [below, above] = [0, 0];
  for (let k = 0; k < count; k++) {
    if (rows[k] > cols[k]) below++;
    else if (rows[k] < cols[k]) above++;
  }
  return { below, above };
}

/** A whole matrix that is labelled symmetric would have every entry off the diagonal doubled. */
function refuseMirroredPairs(origin: Origin, entries: EntryList, symmetry: Symmetry, above: number): void {
  const [rows, cols] = entries.coords;
  const keyOf = (high: number, low: number): bigint => (BigInt(high) << 32n) | BigInt(low);
  const { buffer, byteOffset } = origin.allocate('f64', above);
  const upper = new BigInt64Array(buffer, byteOffset, above);
  for (let k = 0, next = 0; k < entries.count; k++) if (rows[k] < cols[k]) upper[next++] = keyOf(cols[k], rows[k]);
  upper.sort();
  for (let k = 0; k < entries.count; k++) {
    if (rows[k] <= cols[k]) continue;
    const key = keyOf(rows[k], cols[k]);
    let low = 0;
    for (let high = above - 1; low < high;) {
      const middle = (low + high) >>> 1;
      if (upper[middle] < key) low = middle + 1;
      else high = middle;
    }
    if (upper[low] === key) throw mirroredPairError(origin, symmetry, rows[k], cols[k]);
  }
}

export function mirroredPairError(origin: Origin, symmetry: Symmetry, row: number, col: number): FormatError {
  const [i, j] = [row + 1, col + 1];
  return origin.error(
    `it is marked ${symmetry} but holds both (${i}, ${j}) and (${j}, ${i}). Keep one triangle, or mark it general.`,
  );
}

/** The values in the lower triangle of an n × n matrix. A skew-symmetric one leaves out its diagonal. */
export function triangleSize(n: number, symmetry: Symmetry): number {
  return symmetry === 'skew-symmetric' ? Math.max((n * (n - 1)) / 2, 0) : (n * (n + 1)) / 2;
}

/** The whole row-major matrix, from its lower triangle packed column by column. */
export function unpackTriangle(origin: Origin, triangle: EntryList, n: number, symmetry: Symmetry): Float64Array {
  const whole = origin.allocate(triangle.dtype, n * n);
  const parts = partsOf(triangle.dtype);
  const signs = mirrorSigns(symmetry);
  let next = 0;
  for (let col = 0; col < n; col++) {
    for (let row = symmetry === 'skew-symmetric' ? col + 1 : col; row < n; row++) {
      for (let part = 0; part < parts; part++) {
        const value = triangle.values[next++];
        whole[(col * n + row) * parts + part] = signs[part] * value;
        whole[(row * n + col) * parts + part] = value;
      }
    }
  }
  return whole;
}
