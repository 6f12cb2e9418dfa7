/** Breadth-first searches of one component of a graph at a time. */
import { listCount, type Lists } from '../../kernels/ordering/records.js';

export class LevelStructure {
  /** The vertices of the last search, in the order reached. */
  readonly queue: Int32Array;
  /** Each vertex's distance from the root of the last search of its component; −1 if there was none. */
  readonly level: Int32Array;
  size = 0;

  constructor(private readonly graph: Lists) {
    this.queue = new Int32Array(listCount(graph));
    this.level = new Int32Array(listCount(graph)).fill(-1);
  }

  get depth(): number {
    return this.level[this.queue[this.size - 1]];
  }

  /** Searches from `root`, which is in the component last searched or in a new one. */
  search(root: number): void {
    const { queue, level } = this;
    const { ptr, idx } = this.graph;
    if (level[root] >= 0) for (let k = 0; k < this.size; k++) level[queue[k]] = -1;
    queue[0] = root;
    level[root] = 0;
    let size = 1;
    for (let k = 0; k < size; k++) {
      const vertex = queue[k];
      for (let p = ptr[vertex]; p < ptr[vertex + 1]; p++) {
        if (level[idx[p]] >= 0) continue;
        level[idx[p]] = level[vertex] + 1;
        queue[size++] = idx[p];
      }
    }
    this.size = size;
  }

  /** Searches from a vertex that is nearly as far as any from the rest of its component (George and Liu, 1979). */
  searchFromPeriphery(seed: number): void {
    const { queue, level } = this;
    const { ptr } = this.graph;
    const degree = (vertex: number): number => ptr[vertex + 1] - ptr[vertex];
    this.search(seed);
    for (let depth = 0; this.depth > depth;) {
      depth = this.depth;
      let root = queue[this.size - 1];
      for (let k = this.size - 1; level[queue[k]] === depth; k--) if (degree(queue[k]) <= degree(root)) root = queue[k];
      this.search(root);
    }
  }
}
