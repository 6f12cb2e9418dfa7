/**
 * Symbolic analysis: groups the columns of a Cholesky factor into supernodes, runs of columns that share their rows,
 * and cuts those into dense panels.
 */
import { PANEL_WIDTH } from '../../kernels/factor/panels.js';
import type { EliminationTree } from '../ordering/elimination-tree.js';
import { accumulateCounts, gathered, groupedBy, inverseOrder, type Lists } from '../ordering/graph.js';

/** A supernode may store this many zeros, and this share of its size besides: arithmetic traded for fewer panels. */
const FREE_ZEROS = 32;
const ZERO_SHARE = 0.1;

export interface Supernodes {
  readonly order: Int32Array;
  /** Supernode `s` has the columns from `first[s]` up to `first[s + 1]`. */
  readonly first: Int32Array;
  /** How many rows it has, its own columns among them. */
  readonly height: Int32Array;
  readonly parent: Int32Array;
}

/**
 * Panel `p` has the columns from `first[p]` up to `first[p + 1]`, and the `height[p]` ascending rows listed from
 * `rows[rowStart[p]]`, its own columns first. Its values are stored by columns from `offset[p]`.
 */
export interface Panels {
  readonly first: Int32Array;
  readonly height: Int32Array;
  readonly rowStart: Int32Array;
  readonly rows: Int32Array;
  readonly offset: Int32Array;
}

/**
 * Panel `p` takes the updates from `ptr[p]` up to `ptr[p + 1]`, in that order. Update `u` comes from panel `source[u]`,
 * whose rows at the places from `from[u]` up to `to[u]` are columns of `p`.
 */
export interface Updates {
  readonly ptr: Int32Array;
  readonly source: Int32Array;
  readonly from: Int32Array;
  readonly to: Int32Array;
}

/** Joins each column's supernode to its parent's, from the leaves up, wherever that stores few zeros. */
export function findSupernodes({ order, parent, counts }: EliminationTree): Supernodes {
  const n = order.length;
  const width = new Int32Array(n).fill(1);
  const zeros = new Float64Array(n);
  const joinsParent = new Uint8Array(n);
  const firstChild = new Int32Array(n).fill(-1);
  const sibling = new Int32Array(n);
  let count = n;
  for (let j = 0; j < n; j++) {
    for (let child = firstChild[j]; child >= 0; child = sibling[child]) {
      const joined = width[child] + width[j];
      const added = width[child] * (width[j] + counts[j] - counts[child]);
      const total = zeros[child] + zeros[j] + added;
      if (added > 0 && total > FREE_ZEROS + ZERO_SHARE * joined * (counts[j] + (joined - 1) / 2)) continue;
      width[j] = joined;
      zeros[j] = total;
      joinsParent[child] = 1;
      count--;
    }
    if (parent[j] < 0) continue;
    // The child with the longest column adds the fewest zeros, so it goes first.
    const head = firstChild[parent[j]];
    if (head >= 0 && counts[head] > counts[j]) {
      sibling[j] = sibling[head];
      sibling[head] = j;
    } else {
      sibling[j] = head;
      firstChild[parent[j]] = j;
    }
  }

  const owner = new Int32Array(n);
  const tree = { height: new Int32Array(count), parent: new Int32Array(count) };
  for (let j = n - 1, s = count; j >= 0; j--) {
    owner[j] = joinsParent[j] ? owner[parent[j]] : --s;
    if (joinsParent[j]) continue;
    tree.height[s] = width[j] + counts[j] - 1;
    tree.parent[s] = parent[j] < 0 ? -1 : owner[parent[j]];
  }
  const { ptr, idx } = groupedBy(owner, count);
  return { order: gathered(order, idx), first: ptr, ...tree };
}

/** Calls `visit` with each panel's supernode, its first column within that, its width and its height. */
function forEachPanel(
  { first, height }: Supernodes,
  visit: (supernode: number, skipped: number, width: number, height: number) => void,
): void {
  for (let s = 0; s < height.length; s++) {
    const width = first[s + 1] - first[s];
    for (let skipped = 0; skipped < width; skipped += PANEL_WIDTH) {
      visit(s, skipped, Math.min(PANEL_WIDTH, width - skipped), height[s] - skipped);
    }
  }
}

/** How many panels and values a factor has, found before anything that large is allocated. */
export function measurePanels(supernodes: Supernodes): { count: number; values: number } {
  const size = { count: 0, values: 0 };
  forEachPanel(supernodes, (_s, _skipped, width, height) => {
    size.count++;
    size.values += width * height;
  });
  return size;
}

/** For each column, the run in `first` that holds it. */
function ownersOf(first: Int32Array): Int32Array {
  const owner = new Int32Array(first[first.length - 1]);
  for (let s = 0; s + 1 < first.length; s++) for (let j = first[s]; j < first[s + 1]; j++) owner[j] = s;
  return owner;
}

/** Row i is in every supernode on the paths up from its entries in A. Taking rows in turn leaves each list sorted. */
function rowsOf({ ptr, idx }: Lists, { order, first, height, parent }: Supernodes): Lists {
  const start = new Int32Array(height.length + 1);
  start.set(height, 1);
  accumulateCounts(start);
  const rows = new Int32Array(start[height.length]);
  const next = start.slice();
  const lastRow = new Int32Array(height.length).fill(-1);
  const owner = ownersOf(first);
  const ownerOfVertex = gathered(owner, inverseOrder(order));
  for (let row = 0; row < order.length; row++) {
    const own = owner[row];
    rows[next[own]++] = row;
    for (let p = ptr[order[row]], end = ptr[order[row] + 1]; p < end; p++) {
      for (let s = ownerOfVertex[idx[p]]; s < own && lastRow[s] !== row; s = parent[s]) {
        lastRow[s] = row;
        rows[next[s]++] = row;
      }
    }
  }
  return { ptr: start, idx: rows };
}

/** The panels of one supernode share its list of rows. */
export function cutPanels(graph: Lists, supernodes: Supernodes): Panels {
  const { count } = measurePanels(supernodes);
  const lists = rowsOf(graph, supernodes);
  const [first, height, rowStart, offset] = Array.from({ length: 4 }, () => new Int32Array(count + 1));
  let p = 0;
  forEachPanel(supernodes, (s, skipped, width, rows) => {
    height[p] = rows;
    rowStart[p] = lists.ptr[s] + skipped;
    first[p + 1] = first[p] + width;
    offset[p + 1] = offset[p] + width * rows;
    p++;
  });
  return { first, height, rowStart, rows: lists.idx, offset };
}

export function listUpdates({ first, height, rowStart, rows }: Panels): Updates {
  const count = first.length - 1;
  const owner = ownersOf(first);
  const forEachUpdate = (visit: (target: number, source: number, from: number, to: number) => void): void => {
    for (let p = 0; p < count; p++) {
      for (let from = first[p + 1] - first[p], to = from; from < height[p]; from = to) {
        const target = owner[rows[rowStart[p] + from]];
        while (to < height[p] && rows[rowStart[p] + to] < first[target + 1]) to++;
        visit(target, p, from, to);
      }
    }
  };

  const ptr = new Int32Array(count + 1);
  forEachUpdate((target) => ptr[target + 1]++);
  accumulateCounts(ptr);
  const [source, from, to] = Array.from({ length: 3 }, () => new Int32Array(ptr[count]));
  const next = ptr.slice();
  forEachUpdate((target, panel, begin, end) => {
    const u = next[target]++;
    source[u] = panel;
    from[u] = begin;
    to[u] = end;
  });
  return { ptr, source, from, to };
}
