/**
 * Searches that push along the edges of a short list of vertices. The lists and their lengths stay on the device, so
 * many rounds run between two looks from the host. Their order varies from run to run, and no result depends on it.
 */
import {
  type BoundOf,
  breakIf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  output,
  struct,
  variable,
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
  /** The launch's items, and the fewest of them that share a vertex's edges. */
  items: int,
  lanes: int,
};

export class Frontier {
  constructor(private readonly fields: BoundOf<typeof FIELDS>) {}

  /** This item's share of the edges that leave the frontier. Items to spare help too, since a vertex may be a hub. */
  forEdges(item: Expr, { ptr }: BoundOf<typeof EDGES>, body: (vertex: Expr, edge: Expr) => void): void {
    const { lists, round, from, longest, items } = this.fields;
    const size = lists.at(round);
    const lanes = items.div(size.max(1)).max(this.fields.lanes);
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

/** How many vertices ahead a lone item fetches a row's pointer, and half as many its edges. */
const AHEAD = 16;

/** As `pushLevel`, for one item on a CPU. With no atomics to wait for, its cache misses overlap. */
export const pushLevelAlone = kernel(
  'pushLevelAlone',
  { frontier: struct(FIELDS), edges, level: int, levels: output('i32') },
  ({ frontier: { lists, round, from, to, longest }, edges: { ptr, idx }, level, levels }) => {
    const [size, added] = [lists.at(round), variable(0)];
    const vertexAt = (k: Expr): Expr => lists.at(from.add(k.min(size.sub(1))));
    forRange(0, size.le(longest).select(size, 0), (k) => {
      ptr.prefetch(vertexAt(k.add(AHEAD)));
      idx.prefetch(ptr.at(vertexAt(k.add(AHEAD / 2))));
      levels.prefetch(vertexAt(k.add(AHEAD / 2)));
      const vertex = vertexAt(k);
      forRange(ptr.at(vertex), ptr.at(vertex.add(1)), (edge) => {
        // The source is never added, so there is room to list a vertex before knowing whether it counts.
        const end = idx.at(edge);
        const isNew = levels.at(end).eq(UNREACHED);
        levels.update(end, (known) => isNew.select(level, known));
        lists.store(to.add(added), end);
        added.set(added.add(isNew.to('i32')));
      });
    });
    lists.store(round.add(1), added);
  },
);

/** Marks each unreached vertex that has an edge from `level`. Most find one among their first few. */
export const pullLevel = kernel(
  'pullLevel',
  { incoming: edges, level: int, levels: input('i32'), reached: output('bool') },
  ({ incoming: { ptr, idx }, level, levels, reached }, vertex) => {
    const isReached = variable(constant('bool', false));
    when(levels.at(vertex).eq(UNREACHED), () =>
      forRange(ptr.at(vertex), ptr.at(vertex.add(1)), (edge) => {
        isReached.set(levels.at(idx.at(edge)).eq(level));
        breakIf(isReached);
      }),
    );
    reached.store(vertex, isReached);
  },
);
