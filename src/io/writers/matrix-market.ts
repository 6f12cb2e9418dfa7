import { isComplex, partsOf } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { mirrorSigns } from '../formats/symmetry.js';
import type { CoordsRecord, DenseRecord } from '../record.js';
import { linesText } from './lines.js';
import { matrixShape, type WriteRequest } from './options.js';
import { numbersOf, type TextPiece } from './text.js';

/** Finds where (row, col) is among entries in row order, or −1. A table of where bands of rows start narrows the search. */
function finderOf({ shape, coords: [rows, cols] }: CoordsRecord): (row: number, col: number) => number {
  const height = Math.ceil(shape[0] / (rows.length + 1));
  const bandOf = (row: number): number => Math.floor(row / height);
  const starts = new Int32Array(rows.length + 2);
  for (let k = 0; k < rows.length; k++) starts[bandOf(rows[k]) + 1]++;
  for (let band = 1; band < starts.length; band++) starts[band] += starts[band - 1];
  return (row, col) => {
    let low = starts[bandOf(row)];
    for (let high = starts[bandOf(row) + 1]; low < high;) {
      const middle = (low + high) >>> 1;
      if ((rows[middle] - row || cols[middle] - col) < 0) low = middle + 1;
      else high = middle;
    }
    return rows[low] === row && cols[low] === col ? low : -1;
  };
}

function checkSymmetry(request: WriteRequest, record: DenseRecord | CoordsRecord): void {
  const { operation, symmetry = 'general', pattern } = request;
  if (symmetry === 'general') return;
  const [n, cols] = record.shape;
  if (n === undefined || n !== cols)
    throw new ShapeError(`${operation}: only a square matrix can be written as ${symmetry}.`);
  const isPattern = pattern && record.kind === 'coords';
  if (isPattern && symmetry !== 'symmetric') throw new ArgumentError(`${operation}: a pattern cannot be ${symmetry}.`);
  const numbers = numbersOf(record);
  const parts = partsOf(record.dtype);
  const signs = mirrorSigns(symmetry).slice(0, parts);
  const find = record.kind === 'dense' ? (row: number, col: number) => row * n + col : finderOf(record);
  for (let k = 0; k * parts < numbers.length; k++) {
    const [row, col] =
      record.kind === 'dense' ? [Math.floor(k / n), k % n] : [record.coords[0][k], record.coords[1][k]];
    const mirror = find(col, row);
    const agrees = (sign: number, part: number): boolean => {
      const [value, image] = [numbers[k * parts + part], mirror < 0 ? 0 : numbers[mirror * parts + part]];
      return sign * value === image || (Object.is(value, image) && Number.isNaN(value) && (sign > 0 || row !== col));
    };
    if (isPattern ? mirror >= 0 : signs.every(agrees)) continue;
    throw new ArgumentError(
      `${operation}: the matrix is not ${symmetry}: compare (${row}, ${col}) with (${col}, ${row}).`,
    );
  }
}

export function* matrixMarketText(request: WriteRequest, record: DenseRecord | CoordsRecord): Generator<TextPiece> {
  const [rows, cols] = matrixShape(request, record);
  checkSymmetry(request, record);
  const { dtype } = record;
  // The format keeps the word hermitian for complex matrices.
  const symmetry =
    request.symmetry === 'hermitian' && !isComplex(dtype) ? 'symmetric' : (request.symmetry ?? 'general');
  const field = isComplex(dtype) ? 'complex' : dtype === 'i32' || dtype === 'bool' ? 'integer' : 'real';
  const firstRow = (col: number): number =>
    symmetry === 'general' ? 0 : symmetry === 'skew-symmetric' ? col + 1 : col;
  const [numbers, parts] = [numbersOf(record), partsOf(dtype)];
  const layout = { least: 1, parts, delimiter: ' ' };

  if (record.kind === 'dense') {
    yield `%%MatrixMarket matrix array ${field} ${symmetry}\n${rows} ${cols}\n`;
    const byColumn = numbers.slice();
    let next = 0;
    for (let col = 0; col < cols && rows > 0; col++) {
      for (let row = firstRow(col); row < rows; row++) {
        for (let part = 0; part < parts; part++) byColumn[next++] = numbers[(row * cols + col) * parts + part];
      }
    }
    return yield* linesText(request.operation, { ...layout, count: next / parts, coords: [], numbers: byColumn });
  }
  const [rowOf, colOf = new Int32Array(rowOf.length)] = record.coords;
  const pattern = request.pattern ?? (dtype === 'bool' && !record.values.includes(0) && symmetry !== 'skew-symmetric');
  // The record is a copy, so its lower triangle is packed in place.
  let count = symmetry === 'general' ? rowOf.length : 0;
  for (let k = count; k < rowOf.length; k++) {
    if (rowOf[k] < firstRow(colOf[k])) continue;
    for (let part = 0; part < parts; part++) numbers[count * parts + part] = numbers[k * parts + part];
    rowOf[count] = rowOf[k];
    colOf[count++] = colOf[k];
  }
  yield `%%MatrixMarket matrix coordinate ${pattern ? 'pattern' : field} ${symmetry}\n${rows} ${cols} ${count}\n`;
  yield* linesText(request.operation, {
    ...layout,
    count,
    coords: [rowOf, colOf],
    numbers,
    ...(pattern && { parts: 0 }),
  });
}
