/** Patterns as lists of indices, which is all that orderings and symbolic analysis look at. */
import { pairMirrors } from '../../kernels/ordering/mirrors.js';
import { listCount, type Lists } from '../../kernels/ordering/records.js';
import type { Job } from '../../runtime/job.js';

/** Where each key's list starts, when the indices of `keys` are grouped by key. */
function startsOf(keys: Int32Array, count: number): Int32Array {
  const ptr = new Int32Array(count + 1);
  for (let i = 0; i < keys.length; i++) ptr[keys[i] + 1]++;
  for (let key = 0; key < count; key++) ptr[key + 1] += ptr[key];
  return ptr;
}

/**
 * The transpose of a square pattern with sorted lists, whose entry `q` is entry `source[q]` of the original. A
 * symmetric pattern shares its lists with it.
 */
export function transposed(job: Job, lists: Lists): Lists & { source: Int32Array } {
  const { ptr, idx } = lists;
  const source = new Int32Array(idx.length);
  if (pairMirrors(job, lists, source)) return { ptr, idx, source };
  const rows = new Int32Array(idx.length);
  const result = { ptr: startsOf(idx, listCount(lists)), idx: rows, source };
  const next = result.ptr.slice();
  for (let i = 0; i + 1 < ptr.length; i++) {
    for (let p = ptr[i], end = ptr[i + 1]; p < end; p++) {
      const q = next[idx[p]]++;
      rows[q] = i;
      source[q] = p;
    }
  }
  return result;
}

/** The graph of A + Aᵀ, from the sorted rows and the sorted columns of a square matrix. */
export function symmetricGraph(rows: Lists, columns: Lists): Lists {
  if (rows.idx === columns.idx) return rows;
  const n = listCount(rows);
  const ptr = new Int32Array(n + 1);
  const idx = new Int32Array(2 * rows.ptr[n]);
  let size = 0;
  for (let i = 0; i < n; i++) {
    const rowEnd = rows.ptr[i + 1];
    const columnEnd = columns.ptr[i + 1];
    for (let p = rows.ptr[i], q = columns.ptr[i]; p < rowEnd || q < columnEnd;) {
      const inRow = p < rowEnd ? rows.idx[p] : n;
      const inColumn = q < columnEnd ? columns.idx[q] : n;
      const neighbour = Math.min(inRow, inColumn);
      if (inRow === neighbour) p++;
      if (inColumn === neighbour) q++;
      idx[size++] = neighbour;
    }
    ptr[i + 1] = size;
  }
  return { ptr, idx: idx.subarray(0, size) };
}

export function identityOrder(n: number): Int32Array {
  const order = new Int32Array(n);
  for (let i = 0; i < n; i++) order[i] = i;
  return order;
}

/** An order lists old indices in their new sequence; its inverse gives each old index its new position. */
export function inverseOrder(order: Int32Array): Int32Array {
  const position = new Int32Array(order.length);
  for (let k = 0; k < order.length; k++) position[order[k]] = k;
  return position;
}

/** `values[indices[k]]` for each k. */
export function gathered(values: Int32Array, indices: Int32Array): Int32Array {
  const result = new Int32Array(indices.length);
  for (let k = 0; k < indices.length; k++) result[k] = values[indices[k]];
  return result;
}

/** For each key from 0 to `count` − 1, the ascending indices that have it. */
export function groupedBy(keys: Int32Array, count: number): Lists {
  const groups = { ptr: startsOf(keys, count), idx: new Int32Array(keys.length) };
  const next = groups.ptr.slice();
  for (let i = 0; i < keys.length; i++) groups.idx[next[keys[i]]++] = i;
  return groups;
}
