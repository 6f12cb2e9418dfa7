/** Patterns as lists of indices, which is all that orderings and symbolic analysis look at. */
import type { Lists } from '../../kernels/ordering/records.js';

/** Where each key's list starts, when the indices of `keys` are grouped by key. */
function startsOf(keys: Int32Array, count: number): Int32Array {
  const ptr = new Int32Array(count + 1);
  for (let i = 0; i < keys.length; i++) ptr[keys[i] + 1]++;
  for (let key = 0; key < count; key++) ptr[key + 1] += ptr[key];
  return ptr;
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
