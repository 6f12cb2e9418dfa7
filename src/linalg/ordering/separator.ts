/** Small vertex separators, by the multilevel method (Hendrickson and Rothberg, 1998; Karypis and Kumar, 1998). */
import { BREAK, listCount, type Lists } from '../../kernels/ordering/records.js';
import type { Steps } from '../../runtime/job.js';
import { coarsen, unweighted, type WeightedGraph } from './coarsening.js';
import { LevelStructure } from './level-structure.js';

/** The side of a vertex in the separator. The two parts are sides 0 and 1. */
export const SEPARATOR = 2;

/** Coarsening stops at this many vertices, where trying several cuts costs little. */
const COARSEST = 100;
const TRIES = 4;

/** A pass gives up after this many changes with no gain, or two for each separator vertex if that is fewer. */
const PATIENCE = 400;

/** A heap of vertices, largest gain first. A vertex whose gain changes is pushed again, and stale entries are skipped. */
class Candidates {
  private readonly gains: number[] = [];
  private readonly vertices: number[] = [];
  size = 0;

  push(vertex: number, gain: number): void {
    const { gains, vertices } = this;
    let at = this.size++;
    for (; at > 0 && gains[(at - 1) >> 1] <= gain; at = (at - 1) >> 1) {
      gains[at] = gains[(at - 1) >> 1];
      vertices[at] = vertices[(at - 1) >> 1];
    }
    gains[at] = gain;
    vertices[at] = vertex;
  }

  /** The best vertex, or −1. */
  pop(): number {
    const { gains, vertices } = this;
    if (this.size === 0) return -1;
    const last = --this.size;
    const best = vertices[0];
    let at = 0;
    for (let child = 1; child < last; at = child, child = 2 * at + 1) {
      if (gains[child + 1] > gains[child]) child++;
      if (gains[child] <= gains[last]) break;
      gains[at] = gains[child];
      vertices[at] = vertices[child];
    }
    gains[at] = gains[last];
    vertices[at] = vertices[last];
    return best;
  }
}

class Cut {
  private readonly total = new Int32Array(3);
  /** What moving each separator vertex would take off the separator's weight. */
  private readonly gain: Int32Array;

  constructor(
    private readonly graph: WeightedGraph,
    readonly side: Uint8Array,
  ) {
    this.gain = new Int32Array(side.length);
    for (let vertex = 0; vertex < side.length; vertex++) this.total[side[vertex]] += graph.weight[vertex];
  }

  /** The separator's weight against the product of the parts', which favours balance without demanding it. */
  get cost(): number {
    const { total } = this;
    return total[0] === 0 || total[1] === 0 ? Infinity : total[SEPARATOR] / (total[0] * total[1]);
  }

  /** Runs passes towards each side in turn, until neither gains. */
  refined(): this {
    let into = this.total[0] < this.total[1] ? 0 : 1;
    for (let failures = 0; failures < 2; into = 1 - into) failures = this.pass(into) ? 0 : failures + 1;
    return this;
  }

  private place(vertex: number, side: number): void {
    this.total[this.side[vertex]] -= this.graph.weight[vertex];
    this.total[side] += this.graph.weight[vertex];
    this.side[vertex] = side;
  }

  /**
   * Moves separator vertices to side `into`, best first, each pulling its neighbours on the far side into the
   * separator, and keeps the best cut on the way. Gains only rise in a pass, so a stale candidate has already moved.
   */
  private pass(into: number): boolean {
    const { side, gain } = this;
    const { ptr, idx, weight } = this.graph;
    const far = 1 - into;
    const candidates = new Candidates();
    const offer = (vertex: number): void => {
      gain[vertex] = weight[vertex];
      for (let p = ptr[vertex]; p < ptr[vertex + 1]; p++) if (side[idx[p]] === far) gain[vertex] -= weight[idx[p]];
      candidates.push(vertex, gain[vertex]);
    };
    for (let at = side.indexOf(SEPARATOR); at >= 0; at = side.indexOf(SEPARATOR, at + 1)) offer(at);

    const patience = Math.min(PATIENCE, 2 * candidates.size);
    const first = this.cost;
    let sinceBest: number[] = [];
    let best = first;
    for (let vertex = candidates.pop(); vertex >= 0 && sinceBest.length < patience; vertex = candidates.pop()) {
      if (side[vertex] !== SEPARATOR) continue;
      this.place(vertex, into);
      sinceBest.push(vertex);
      for (let p = ptr[vertex]; p < ptr[vertex + 1]; p++) {
        const pulled = idx[p];
        if (side[pulled] !== far) continue;
        this.place(pulled, SEPARATOR);
        sinceBest.push(pulled);
        offer(pulled);
        for (let q = ptr[pulled]; q < ptr[pulled + 1]; q++) {
          if (side[idx[q]] === SEPARATOR) candidates.push(idx[q], (gain[idx[q]] += weight[pulled]));
        }
      }
      if (this.cost >= best) continue;
      best = this.cost;
      sinceBest = [];
    }
    for (const vertex of sinceBest) this.place(vertex, side[vertex] === SEPARATOR ? far : SEPARATOR);
    return best < first;
  }
}

/** The cut along the level of a breadth-first search that holds the middle of the graph's weight. */
function middleLevel(graph: WeightedGraph, { queue, level }: LevelStructure, total: number): Cut {
  let middle = 0;
  for (let passed = graph.weight[queue[0]]; 2 * passed < total;) passed += graph.weight[queue[++middle]];
  const chosen = level[queue[middle]];
  const side = new Uint8Array(level.length);
  for (let i = 0; i < side.length; i++) side[i] = level[i] === chosen ? SEPARATOR : Number(level[i] > chosen);
  return new Cut(graph, side).refined();
}

function cheapest(cuts: readonly Cut[]): Cut {
  return cuts.reduce((best, cut) => (cut.cost < best.cost ? cut : best));
}

function* multilevelCut(graph: WeightedGraph, total: number): Steps<Cut> {
  yield BREAK;
  const n = listCount(graph);
  const { coarse, image } = coarsen(graph, Math.ceil((3 * total) / COARSEST));
  if (n > COARSEST && listCount(coarse) < 0.9 * n) {
    const coarseSide = (yield* multilevelCut(coarse, total)).side;
    const side = new Uint8Array(n);
    for (let i = 0; i < n; i++) side[i] = coarseSide[image[i]];
    return new Cut(graph, side).refined();
  }
  const levels = new LevelStructure(graph);
  const cuts = Array.from({ length: TRIES }, (_, attempt) => {
    levels.search(Math.floor((attempt * n) / TRIES));
    return middleLevel(graph, levels, total);
  });
  return cheapest(cuts);
}

/**
 * The side of each vertex of a connected graph, or undefined if no cut leaves two parts. `levels` is a search from its
 * periphery: on a regular mesh, its middle level is an oblique plane that coarsening would not find.
 */
export function* findSeparator(graph: Lists, levels: LevelStructure): Steps<Uint8Array | undefined> {
  const weighted = unweighted(graph);
  const n = listCount(graph);
  const cut = cheapest([middleLevel(weighted, levels, n), yield* multilevelCut(weighted, n)]);
  return cut.cost < Infinity ? cut.side : undefined;
}
