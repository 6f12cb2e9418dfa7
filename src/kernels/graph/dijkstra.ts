/** Dijkstra's algorithm, as one item on a CPU. No weight may be negative. */
import {
  breakIf,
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
import { siftDown, siftUp } from '../primitives/heap.js';
import { cutoffOf } from './relaxation.js';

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
