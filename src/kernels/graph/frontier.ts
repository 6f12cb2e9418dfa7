/**
 * Searches that push along the edges of a short list of vertices. The lists and their lengths stay on the device, so
 * many rounds run between two looks from the host. Their order varies from run to run, and no result depends on it.
 */
import {
  type BoundOf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  struct,
  variable,
  view,
  when,
  whileLoop,
} from '../../compiler/language.js';

/** The level of a vertex that no search has reached, and the end of a chain of offers. */
export const UNREACHED = -1;

const FIELDS = {
  /** The length of each round's list, and after those, room for two lists. */
  lists: output('i32'),
  round: int,
  /** Where this round's list starts, and the next one's. */
  from: int,
  to: int,
  /** A longer list is left alone, so that every later round finds nothing to do. */
  longest: int,
  /** The launch's items, and how many of them share a vertex's edges. */
  items: int,
  lanes: int,
};

class Frontier {
  constructor(private readonly fields: BoundOf<typeof FIELDS>) {}

  /** This item's share of the edges that leave the frontier. */
  forEdges(item: Expr, { ptr }: BoundOf<typeof EDGES>, body: (vertex: Expr, edge: Expr) => void): void {
    const { lists, round, from, longest, items, lanes } = this.fields;
    const size = lists.at(round);
    const visit = (k: Expr): void => {
      const vertex = lists.at(from.add(k));
      forRange(ptr.at(vertex).add(item.rem(lanes)), ptr.at(vertex.add(1)), (edge) => body(vertex, edge), lanes);
    };
    forRange(item.div(lanes), size.le(longest).select(size, 0), visit, items.div(lanes));
  }

  /** Puts a vertex in the next round's list. */
  add(vertex: Expr): void {
    const { lists, round, to } = this.fields;
    lists.store(to.add(lists.atomic('add', round.add(1), 1)), vertex);
  }

  /** This item's share of the vertices that an earlier launch added. */
  forAdded(item: Expr, body: (vertex: Expr) => void): void {
    const { lists, round, to, items } = this.fields;
    forRange(item, lists.at(round.add(1)), (k) => body(lists.at(to.add(k))), items);
  }
}

const EDGES = { ptr: input('i32'), idx: input('i32') };
const frontier = view(struct(FIELDS), (fields) => new Frontier(fields));

/** Gives `level` to the unreached neighbours of the frontier. */
export const pushLevel = kernel(
  'pushLevel',
  { frontier, edges: struct(EDGES), level: int, levels: output('i32') },
  ({ frontier, edges, level, levels }, item) =>
    frontier.forEdges(item, edges, (_, edge) => {
      const end = edges.idx.at(edge);
      when(levels.atomic('compareExchange', end, UNREACHED, level).eq(UNREACHED), () => frontier.add(end));
    }),
);

/**
 * Floats have no atomics, so a round of Bellman–Ford is two launches. In `offer`, each edge that would shorten the way
 * to its end joins a chain there. In `accept`, each such vertex takes the least of its chain.
 */
export const relaxation = memo((type: 'f32' | 'f64') => {
  const params = {
    frontier,
    edges: struct(EDGES),
    weights: input(type),
    distances: output(type),
    /** By vertex, and all `UNREACHED` between rounds. */
    firstOffer: output('i32'),
    /** By edge. */
    nextOffer: output('i32'),
    offers: output(type),
  };
  const offer = kernel('offerDistances', params, ({ frontier, edges, weights, distances, ...chains }, item) =>
    frontier.forEdges(item, edges, (vertex, edge) => {
      const [end, distance] = [edges.idx.at(edge), distances.at(vertex).add(weights.at(edge))];
      when(distance.lt(distances.at(end)), () => {
        const earlier = chains.firstOffer.atomic('exchange', end, edge);
        chains.offers.store(edge, distance);
        chains.nextOffer.store(edge, earlier);
        when(earlier.eq(UNREACHED), () => frontier.add(end));
      });
    }),
  );
  const accept = kernel('acceptDistances', params, ({ frontier, distances, firstOffer, nextOffer, offers }, item) =>
    frontier.forAdded(item, (vertex) => {
      const [edge, least] = [variable(firstOffer.at(vertex)), variable(distances.at(vertex))];
      whileLoop(
        () => edge.ne(UNREACHED),
        () => {
          least.set(least.min(offers.at(edge)));
          edge.set(nextOffer.at(edge));
        },
      );
      distances.store(vertex, least);
      firstOffer.store(vertex, UNREACHED);
    }),
  );
  return { offer, accept };
});
