/** Shrinks a graph by joining the ends of heavy edges, so that a cut of the small graph is a cut of the large one. */
import { listCount, type Lists } from '../../kernels/ordering/records.js';

export interface WeightedGraph extends Lists {
  /** How many vertices of the finest graph each vertex stands for. */
  readonly weight: Int32Array;
  /** How many edges of the finest graph each edge stands for. */
  readonly strength: Int32Array;
}

export function unweighted(graph: Lists): WeightedGraph {
  const [weight, strength] = [listCount(graph), graph.idx.length].map((count) => new Int32Array(count).fill(1));
  return { ptr: graph.ptr, idx: graph.idx, weight, strength };
}

/** Each vertex's partner: the free neighbour on its strongest edge, or itself. No pair weighs more than `heaviest`. */
function heavyEdgeMatching({ ptr, idx, weight, strength }: WeightedGraph, heaviest: number): Int32Array {
  const partner = new Int32Array(weight.length).fill(-1);
  for (let vertex = 0; vertex < partner.length; vertex++) {
    if (partner[vertex] >= 0) continue;
    let best = vertex;
    let strongest = 0;
    for (let p = ptr[vertex]; p < ptr[vertex + 1]; p++) {
      if (partner[idx[p]] >= 0 || strength[p] <= strongest || weight[vertex] + weight[idx[p]] > heaviest) continue;
      best = idx[p];
      strongest = strength[p];
    }
    partner[vertex] = best;
    partner[best] = vertex;
  }
  return partner;
}

/** A graph of about half the size, and the vertex of it that each of this graph's vertices became. */
export function coarsen(graph: WeightedGraph, heaviest: number): { coarse: WeightedGraph; image: Int32Array } {
  const partner = heavyEdgeMatching(graph, heaviest);
  const image = new Int32Array(partner.length);
  let count = 0;
  for (let vertex = 0; vertex < partner.length; vertex++) {
    image[vertex] = partner[vertex] < vertex ? image[partner[vertex]] : count++;
  }

  const ptr = new Int32Array(count + 1);
  const idx = new Int32Array(graph.ptr[partner.length]);
  const strength = new Int32Array(idx.length);
  const weight = new Int32Array(count);
  const slot = new Int32Array(count).fill(-1);
  let size = 0;
  const absorb = (vertex: number): void => {
    const joined = image[vertex];
    weight[joined] += graph.weight[vertex];
    for (let p = graph.ptr[vertex]; p < graph.ptr[vertex + 1]; p++) {
      const neighbour = image[graph.idx[p]];
      if (neighbour === joined) continue;
      if (slot[neighbour] < ptr[joined]) idx[(slot[neighbour] = size++)] = neighbour;
      strength[slot[neighbour]] += graph.strength[p];
    }
    ptr[joined + 1] = size;
  };
  for (let vertex = 0; vertex < partner.length; vertex++) {
    if (partner[vertex] >= vertex) absorb(vertex);
    if (partner[vertex] > vertex) absorb(partner[vertex]);
  }
  return { coarse: { ptr, idx, weight, strength }, image };
}
