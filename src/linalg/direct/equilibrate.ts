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

/** A power of two within a factor of 2 of 1 / size, and 1 for 0. */
function inversePowerOfTwo(size: number): number {
  if (size === 0) return 1;
  bits.setFloat64(0, size);
  const exponent = bits.getUint32(0) >>> 20;
  bits.setUint32(0, Math.max(2046 - exponent, 1) << 20);
  bits.setUint32(4, 0);
  return bits.getFloat64(0);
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
    for (let p = ptr[i]; p < ptr[i + 1]; p++) {
      const size = Math.max(Math.abs(values[p * parts]), Math.abs(values[p * parts + parts - 1])) * scale[i];
      if (size > largest[idx[p]]) largest[idx[p]] = size;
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
  const { ptr, idx } = pattern.rows;
  const parts = type === 'f64' ? 1 : 2;
  const largest = largestInRows(operation, pattern, values, parts);
  const rowScale = largest.map((size) => inversePowerOfTwo(hermitian ? Math.sqrt(size) : size));
  const columnScale = hermitian ? rowScale : largestInColumns(pattern, values, parts, rowScale).map(inversePowerOfTwo);
  for (let i = 0; i < pattern.n; i++) {
    const scale = rowScale[i];
    for (let q = ptr[i] * parts, end = ptr[i + 1] * parts; q < end; q++) {
      values[q] = values[q] * scale * columnScale[idx[q >>> (parts - 1)]];
    }
  }
  return { type, values, rowScale, columnScale };
}

/** An entry that differs from its mirror image's conjugate by more than `tolerance`, if there is one. */
export function findAsymmetry(
  { n, rows, columns }: Pattern,
  { type, values }: Equilibrated,
  tolerance: number,
): [row: number, column: number] | undefined {
  const { ptr, idx } = rows;
  const { ptr: mirrorPtr, idx: mirrorIdx, source } = columns;
  const parts = type === 'f64' ? 1 : 2;
  for (let i = 0; i < n; i++) {
    const mirrorEnd = mirrorPtr[i + 1];
    for (let p = ptr[i], q = mirrorPtr[i]; p < ptr[i + 1]; p++) {
      while (q < mirrorEnd && mirrorIdx[q] < idx[p]) q++;
      const mirror = q < mirrorEnd && mirrorIdx[q] === idx[p] ? source[q] * parts : -1;
      let gap = Math.abs(values[p * parts] - (mirror < 0 ? 0 : values[mirror]));
      if (parts === 2) gap += Math.abs(values[2 * p + 1] + (mirror < 0 ? 0 : values[mirror + 1]));
      if (gap > tolerance) return [i, idx[p]];
    }
  }
  return undefined;
}
