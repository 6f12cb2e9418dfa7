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
  output,
  struct,
  view,
  when,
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
export const edges = struct(EDGES);
export const frontier = view(struct(FIELDS), (fields) => new Frontier(fields));

/** Gives `level` to the unreached neighbours of the frontier. Unsigned, `UNREACHED` is the greatest level of all. */
export const pushLevel = kernel(
  'pushLevel',
  { frontier, edges, level: int, levels: output('u32') },
  ({ frontier, edges, level, levels }, item) =>
    frontier.forEdges(item, edges, (_, edge) => {
      const end = edges.idx.at(edge);
      when(levels.atomic('min', end, level.to('u32')).to('i32').eq(UNREACHED), () => frontier.add(end));
    }),
);
