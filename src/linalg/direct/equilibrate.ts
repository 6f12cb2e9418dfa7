/**
 * Scales a matrix by powers of two, which round nothing, so that its entries are at most about 1. Pivots and residuals
 * can then be compared with each other, whatever units the rows and columns were in.
 */
import { ArgumentError } from '../../core/errors.js';
import type { FactorType } from '../../kernels/factor/panels.js';
import type { Lists } from '../ordering/graph.js';

/** A square pattern by rows and by columns. Entry `q` of the columns is entry `source[q]` of the rows. */
export interface Pattern {
  readonly n: number;
  readonly rows: Lists;
  readonly columns: Lists & { readonly source: Int32Array };
}

/** `values` are those of diag(rowScale)·A·diag(columnScale), in the order of the rows. */
export interface Equilibrated {
  readonly type: FactorType;
  readonly values: Float64Array;
  readonly rowScale: Float64Array;
  readonly columnScale: Float64Array;
}

const bits = new DataView(new ArrayBuffer(8));

/** 2^(1023 − e) for each biased exponent e. */
const INVERSE_POWERS = Float64Array.from({ length: 2047 }, (_, exponent) => 2 ** (1023 - exponent));

/** Replaces each size by a power of two within a factor of 2 of its inverse, or of the inverse of its square root. */
function invert(sizes: Float64Array, squareRoot: boolean): Float64Array {
  for (let i = 0; i < sizes.length; i++) {
    bits.setFloat64(0, squareRoot ? Math.sqrt(sizes[i]) : sizes[i]);
    sizes[i] = sizes[i] === 0 ? 1 : INVERSE_POWERS[bits.getUint32(0) >>> 20];
  }
  return sizes;
}

function largestInRows(operation: string, { n, rows }: Pattern, values: Float64Array, parts: number): Float64Array {
  const largest = new Float64Array(n);
  for (let i = 0; i < n; i++) {
    let most = 0;
    for (let q = rows.ptr[i] * parts, end = rows.ptr[i + 1] * parts; q < end; q++) {
      const size = Math.abs(values[q]);
      if (size <= most) continue;
      most = size;
      if (size < Infinity) continue;
      const column = rows.idx[Math.floor(q / parts)];
      throw new ArgumentError(`${operation}: entry (${i}, ${column}) is ${values[q]}. Every entry must be finite.`);
    }
    largest[i] = most;
  }
  return largest;
}

function largestInColumns(
  { n, rows }: Pattern,
  values: Float64Array,
  parts: number,
  scale: Float64Array,
): Float64Array {
  const { ptr, idx } = rows;
  const largest = new Float64Array(n);
  for (let i = 0; i < n; i++) {
    const factor = scale[i];
    for (let q = ptr[i] * parts, end = ptr[i + 1] * parts; q < end; q++) {
      const column = idx[q >>> (parts - 1)];
      const size = Math.abs(values[q]) * factor;
      if (size > largest[column]) largest[column] = size;
    }
  }
  return largest;
}

/** Overwrites `values`. A Hermitian matrix has one scale for both sides, and stays Hermitian. */
export function equilibrate(
  operation: string,
  pattern: Pattern,
  { type, values }: Pick<Equilibrated, 'type' | 'values'>,
  hermitian: boolean,
): Equilibrated {
  const parts = type === 'f64' ? 1 : 2;
  const largest = largestInRows(operation, pattern, values, parts);
  const rowScale = invert(largest, hermitian);
  const columnScale = hermitian ? rowScale : invert(largestInColumns(pattern, values, parts, rowScale), false);
  const scaled = { type, values, rowScale, columnScale };
  applyScales(pattern.rows, scaled, parts);
  return scaled;
}

function applyScales({ ptr, idx }: Lists, { values, rowScale, columnScale }: Equilibrated, parts: number): void {
  for (let i = 0; i < rowScale.length; i++) {
    const scale = rowScale[i];
    for (let q = ptr[i] * parts, end = ptr[i + 1] * parts; q < end; q++) {
      values[q] = values[q] * scale * columnScale[idx[q >>> (parts - 1)]];
    }
  }
}

/** An entry that differs from its mirror image's conjugate by more than `tolerance`, if there is one. */
export function findAsymmetry(
  { n, rows, columns }: Pattern,
  { type, values }: Equilibrated,
  tolerance: number,
): [row: number, column: number] | undefined {
  const { ptr, idx } = rows;
  const parts = type === 'f64' ? 1 : 2;
  const mirrors = idx === columns.idx ? columns.source : mirrorsOf(rows, columns);
  for (let i = 0; i < n; i++) {
    for (let p = ptr[i], end = ptr[i + 1]; p < end; p++) {
      const mirror = mirrors[p] * parts;
      if (mirror > p * parts) continue;
      let gap = Math.abs(values[p * parts] - (mirror < 0 ? 0 : values[mirror]));
      if (parts === 2) gap += Math.abs(values[2 * p + 1] + (mirror < 0 ? 0 : values[mirror + 1]));
      if (gap > tolerance) return [i, idx[p]];
    }
  }
  return undefined;
}

/** For each entry, its mirror image, or −1 if that is not stored. */
function mirrorsOf({ ptr, idx }: Lists, columns: Pattern['columns']): Int32Array {
  const mirrors = new Int32Array(idx.length);
  for (let i = 0; i + 1 < ptr.length; i++) {
    const end = columns.ptr[i + 1];
    for (let p = ptr[i], q = columns.ptr[i]; p < ptr[i + 1]; p++) {
      while (q < end && columns.idx[q] < idx[p]) q++;
      mirrors[p] = q < end && columns.idx[q] === idx[p] ? columns.source[q] : -1;
    }
  }
  return mirrors;
}
