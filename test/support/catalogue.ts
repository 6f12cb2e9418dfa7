// Awkward matrices, each large enough to cross the tiles, windows and runs that kernels cut their work into.
import { sparse, type DType, type Device } from '../../src/index.js';
import { randomStream } from './generate.js';

/** The sorted columns of each row. */
export interface RowLists {
  readonly cols: number;
  readonly rows: number[][];
}

function build(rows: number, cols: number, columnsOf: (row: number, random: () => number) => number[]): RowLists {
  const random = randomStream(rows + cols);
  const tidy = (columns: number[]) => [...new Set(columns)].filter((j) => j >= 0 && j < cols).sort((a, b) => a - b);
  return { cols, rows: Array.from({ length: rows }, (_, row) => tidy(columnsOf(row, random))) };
}

const draw = (count: number, cols: number, random: () => number) =>
  Array.from({ length: count }, () => Math.floor(random() * cols));
const upTo = (count: number) => Array.from({ length: count }, (_, j) => j);

export const CATALOGUE: Record<string, () => RowLists> = {
  'no rows': () => build(0, 3, () => []),
  'no columns': () => build(3, 0, () => []),
  'no entries': () => build(70, 5, () => []),
  'one entry': () => build(1, 1, () => [0]),
  'a grid': () => build(37 * 31, 37 * 31, (i) => [i - 37, i % 37 ? i - 1 : i, i, (i + 1) % 37 ? i + 1 : i, i + 37]),
  'a wide band': () => build(70, 120, (i) => upTo(29).map((k) => i + k)),
  'a power law': () => build(1100, 700, (_, random) => draw(Math.floor(random() ** -1.1) - 1, 700, random)),
  'columns far apart': () => build(75, 70_000, (i, random) => [0, 65_535 + (i >> 5), ...draw(i % 3, 65_000, random)]),
  'one enormous row': () => build(40, 70_000, (i) => (i === 17 ? upTo(14_000).map((j) => 5 * j) : [i])),
  'long rows only': () => build(7, 2100, (i) => upTo(2100 - 300 * i)),
  'runs of empty rows': () => build(13_000, 9, (i) => (i % 6000 < 3 ? [1, 8] : [])),
};

/** The matrix on a device, with `valueAt(k)` as its k-th entry. */
export function matrixOn(device: Device, { rows, cols }: RowLists, dtype: DType, valueAt: (k: number) => number) {
  const indptr = [0];
  for (const row of rows) indptr.push(indptr.at(-1)! + row.length);
  const indices = rows.flat();
  return sparse.fromCsr(
    { indptr, indices, values: indices.map((_, k) => valueAt(k)), shape: [rows.length, cols] },
    { dtype, device },
  );
}
