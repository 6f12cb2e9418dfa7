/** A heap of vertices whose keys can be lowered, for a sequential kernel. The least key is at place 0. */
import { breakIf, type Expr, loop, type Memory, variable } from '../../compiler/language.js';

/** Children of a node. More make the heap shallower, and four keys share a cache line. */
const ARITY = 4;

export interface KeyedHeap {
  /** The vertex and the key at each place, and the place of each vertex. */
  readonly heap: Memory;
  readonly keys: Memory;
  readonly places: Memory;
}

function put({ heap, keys, places }: KeyedHeap, place: Expr, vertex: Expr, key: Expr): void {
  heap.store(place, vertex);
  keys.store(place, key);
  places.store(vertex, place);
}

/** Gives a vertex its key, from `start`: its own place, or for a new one the heap's size. */
export function siftUp(args: KeyedHeap, start: Expr, vertex: Expr, key: Expr): void {
  const place = variable(start);
  loop(() => {
    breakIf(place.eq(0));
    const parent = place.sub(1).div(ARITY);
    breakIf(args.keys.at(parent).le(key));
    put(args, place, args.heap.at(parent), args.keys.at(parent));
    place.set(parent);
  });
  put(args, place, vertex, key);
}

/** Fills the root's place from a heap that has just shrunk to `size`. */
export function siftDown(args: KeyedHeap, size: Expr): void {
  const { heap, keys } = args;
  const [vertex, key, place] = [heap.at(size), keys.at(size), variable(0)];
  const parents = size.sub(1).ceilDiv(ARITY);
  loop(() => {
    breakIf(place.ge(parents));
    const first = place.mul(ARITY).add(1);
    const [child, least] = [variable(first), variable(keys.at(first))];
    for (let k = 1; k < ARITY; k++) {
      const other = first.add(k).min(size.sub(1));
      const isLess = keys.at(other).lt(least);
      child.set(isLess.select(other, child));
      least.set(isLess.select(keys.at(other), least));
    }
    breakIf(key.le(least));
    put(args, place, heap.at(child), least);
    place.set(child);
  });
  put(args, place, vertex, key);
}
