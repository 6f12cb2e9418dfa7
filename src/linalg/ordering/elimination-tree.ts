/** The elimination tree of an ordered graph, and the size of each column of its Cholesky factor, in nearly linear time. */
import { gathered, identityOrder, inverseOrder, type Lists } from './graph.js';

/** Columns are numbered by their place in `order`, which is a postorder: each subtree is a run ending at its root. */
export interface EliminationTree {
  readonly order: Int32Array;
  /** −1 at a root. */
  readonly parent: Int32Array;
  /** The entries in each column of L, with its diagonal. */
  readonly counts: Int32Array;
  /** The entries of L. */
  readonly entries: number;
  /** Σ counts², about the arithmetic of a Cholesky factorisation. */
  readonly flops: number;
}

/** Liu's algorithm: each entry left of the diagonal joins the root of its column's subtree to its row. */
function parentsOf({ ptr, idx }: Lists, order: Int32Array): Int32Array {
  const position = inverseOrder(order);
  const parent = new Int32Array(order.length).fill(-1);
  const shortcut = new Int32Array(order.length);
  for (let row = 0; row < order.length; row++) {
    shortcut[row] = row;
    for (let p = ptr[order[row]], end = ptr[order[row] + 1]; p < end; p++) {
      for (let column = position[idx[p]]; column < row;) {
        const above = shortcut[column];
        shortcut[column] = row;
        if (above === column) parent[column] = row;
        column = above === column ? row : above;
      }
    }
  }
  return parent;
}

/** Each node's place in a postorder of a forest whose parents come after their children. */
function postorderPlaces(parent: Int32Array): Int32Array {
  const n = parent.length;
  const size = new Int32Array(n).fill(1);
  for (let j = 0; j < n; j++) if (parent[j] >= 0) size[parent[j]] += size[j];

  // A node takes the last place of its run, and hands out the rest to its children from the back.
  const place = new Int32Array(n);
  const free = new Int32Array(n + 1);
  free[n] = n;
  for (let j = n - 1; j >= 0; j--) {
    const owner = parent[j] < 0 ? n : parent[j];
    free[j] = place[j] = free[owner] - 1;
    free[owner] -= size[j];
  }
  return place;
}

/**
 * After Gilbert, Ng and Peyton (1994). Row i of L is the union of the paths from its entries in A up to i. Put +1 on
 * each entry, −1 on the common ancestor of each two in a row, and −1 above i: the sum over the subtree of j is then 1
 * if the row has column j, and otherwise 0.
 */
function columnCounts({ ptr, idx }: Lists, order: Int32Array, parent: Int32Array): Int32Array {
  const n = order.length;
  const position = inverseOrder(order);
  const counts = new Int32Array(n);
  const lastEntry = new Int32Array(n).fill(-1);
  const joined = identityOrder(n);
  for (let j = 0; j < n; j++) {
    if (lastEntry[j] < 0) counts[j]++;
    for (let p = ptr[order[j]], end = ptr[order[j] + 1]; p < end; p++) {
      const row = position[idx[p]];
      if (row <= j) continue;
      counts[j]++;
      let ancestor = lastEntry[row];
      lastEntry[row] = j;
      if (ancestor < 0) continue;
      while (joined[ancestor] !== ancestor) ancestor = joined[ancestor] = joined[joined[ancestor]];
      counts[ancestor]--;
    }
    if (parent[j] < 0) continue;
    joined[j] = parent[j];
    counts[parent[j]] += counts[j] - 1;
  }
  return counts;
}

export function eliminationTree(graph: Lists, firstOrder: Int32Array): EliminationTree {
  const firstParent = parentsOf(graph, firstOrder);
  const place = postorderPlaces(firstParent);
  const order = gathered(firstOrder, inverseOrder(place));
  const parent = new Int32Array(order.length);
  for (let j = 0; j < order.length; j++) parent[place[j]] = firstParent[j] < 0 ? -1 : place[firstParent[j]];

  const counts = columnCounts(graph, order, parent);
  const tree = { order, parent, counts, entries: 0, flops: 0 };
  for (let j = 0; j < counts.length; j++) {
    tree.entries += counts[j];
    tree.flops += counts[j] * counts[j];
  }
  return tree;
}
