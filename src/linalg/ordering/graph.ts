/** Patterns as lists of indices, which is all that orderings and symbolic analysis look at. */

/** List `i` is `idx[ptr[i] … ptr[i + 1])`. In a graph, it holds the neighbours of vertex `i`, without `i` itself. */
export interface Lists {
  readonly ptr: Int32Array;
  readonly idx: Int32Array;
}

export function listCount({ ptr }: Lists): number {
  return ptr.length - 1;
}

/** Turns counts held one place to the right into the offsets at which each list starts. */
export function accumulateCounts(ptr: Int32Array): void {
  for (let i = 1; i < ptr.length; i++) ptr[i] += ptr[i - 1];
}

/** The transposed pattern, with sorted lists. Its entry `q` is entry `source[q]` of the original. */
export function transposed({ ptr, idx }: Lists, count: number): Lists & { source: Int32Array } {
  const entries = ptr[ptr.length - 1];
  const result = { ptr: new Int32Array(count + 1), idx: new Int32Array(entries), source: new Int32Array(entries) };
  for (let p = 0; p < entries; p++) result.ptr[idx[p] + 1]++;
  accumulateCounts(result.ptr);
  const next = result.ptr.slice(0, count);
  for (let i = 0; i + 1 < ptr.length; i++) {
    for (let p = ptr[i]; p < ptr[i + 1]; p++) {
      const q = next[idx[p]]++;
      result.idx[q] = i;
      result.source[q] = p;
    }
  }
  return result;
}

/** The graph of A + Aᵀ, from the sorted rows and the sorted columns of a square matrix. */
export function symmetricGraph(rows: Lists, columns: Lists): Lists {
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
      if (neighbour !== i) idx[size++] = neighbour;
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
  const ptr = new Int32Array(count + 1);
  for (let i = 0; i < keys.length; i++) ptr[keys[i] + 1]++;
  accumulateCounts(ptr);
  const next = ptr.slice(0, count);
  const idx = new Int32Array(keys.length);
  for (let i = 0; i < keys.length; i++) idx[next[keys[i]]++] = i;
  return { ptr, idx };
}
