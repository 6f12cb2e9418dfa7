/** Dijkstra's algorithm, as one item on a CPU. No weight may be negative. */
import {
  type BoundOf,
  breakIf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  loop,
  memo,
  output,
  scalar,
  variable,
  when,
} from '../../compiler/language.js';
import { cutoffOf } from './relaxation.js';

/** Children of a node of the heap. More make it shallower, and four keys share a cache line. */
const ARITY = 4;

/** Vertices and edges in one launch, a few hundredths of a second: it can be cancelled between two. */
export const VISITS_A_LAUNCH = 2 ** 19;

const parameters = memo((type: 'f32' | 'f64') => ({
  ptr: input('i32'),
  idx: input('i32'),
  weights: input(type),
  distances: output(type),
  parents: output('i32'),
  /** No vertex is settled that is past `limit`, or past `target` if that is a vertex. */
  limit: scalar(type),
  target: int,
  /** The heap's vertices, their distances again, and how many there are. It starts as the sources. */
  heap: output('i32'),
  keys: output(type),
  size: output('i32'),
  /** Where each vertex is in the heap, if it has been reached and is not a source. */
  places: output('i32'),
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

function put({ heap, keys, places }: Bound, place: Expr, vertex: Expr, key: Expr): void {
  heap.store(place, vertex);
  keys.store(place, key);
  places.store(vertex, place);
}

function siftUp(args: Bound, start: Expr, vertex: Expr, key: Expr): void {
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
function siftDown(args: Bound, size: Expr): void {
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

/** Settles the nearest vertices, until the heap is empty or the launch has done its share. */
export const dijkstra = memo((type: 'f32' | 'f64', keepsParents: boolean) =>
  kernel('dijkstra', parameters(type), (args) => {
    const { ptr, idx, weights, distances, heap, keys, places } = args;
    const [size, budget] = [variable(args.size.at(0)), variable(VISITS_A_LAUNCH)];
    loop(() => {
      breakIf(size.eq(0).or(budget.le(0)));
      const [vertex, distance] = [heap.at(0), keys.at(0)];
      const isPast = distance.gt(cutoffOf(args));
      size.set(isPast.select(0, size.sub(1)));
      breakIf(isPast);
      when(size.gt(0), () => siftDown(args, size));
      const [begin, end] = [ptr.at(vertex), ptr.at(vertex.add(1))];
      budget.set(budget.sub(end.sub(begin)).sub(1));
      forRange(begin, end, (edge) => {
        const [next, offered] = [idx.at(edge), distance.add(weights.at(edge))];
        const known = distances.at(next);
        when(offered.lt(known), () => {
          const isNew = known.eq(Infinity);
          distances.store(next, offered);
          if (keepsParents) args.parents.store(next, vertex);
          siftUp(args, isNew.select(size, places.at(next)), next, offered);
          size.set(size.add(isNew.to('i32')));
        });
      });
    });
    args.size.store(0, size);
  }),
);
