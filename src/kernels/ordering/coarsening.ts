/** Shrinks a graph by joining the ends of strong edges, so that a cut of the small graph is a cut of the large one. */
import { type BoundOf, type Expr, forRange, variable, when } from '../../compiler/language.js';
import { advance, field, forChain, NONE } from './records.js';

/** Graphs of ever fewer vertices, end to end in one set of lists. No vertex lists itself. */
export const HIERARCHY = {
  ptr: field,
  idx: field,
  /** How many edges of the finest graph each edge stands for, and how many unknowns each vertex does. */
  strength: field,
  weight: field,
  /** The vertex of the next graph that this one is part of. */
  image: field,
  /** A vertex's members in the graph before, as a chain. */
  firstMember: field,
  nextMember: field,
};

export type Hierarchy = BoundOf<typeof HIERARCHY>;

/** One graph of a hierarchy: the vertices from `low` up to `high`. */
export interface VertexRange {
  readonly low: Expr;
  readonly high: Expr;
}

export function forEdges({ ptr, idx }: Hierarchy, vertex: Expr, body: (other: Expr, edge: Expr) => void): void {
  forRange(ptr.at(vertex), ptr.at(vertex.add(1)), (edge) => body(idx.at(edge), edge));
}

/** Bits that look random, and depend on all those of `value`. */
export function scrambled(value: Expr): Expr {
  const mixed = value.to('u32').mul(0x9e3779b1);
  return mixed.xor(mixed.shr(15)).mul(0x85ebca6b).shr(8).to('i32');
}

/** How many of the low bits of an edge's score are random. With 20, edges within about a tenth of each other tie. */
const NOISE_BITS = 20;

/** A star with more vertices than this would hide too many cuts. */
const LARGEST_STAR = 8;

/** How a graph's vertices are grouped. */
export interface GroupRule {
  /** No group grows past this weight. */
  readonly heaviest: Expr;
  readonly seed: Expr;
  /** Whether a vertex takes several neighbours, and not just the best. It shrinks a graph in fewer passes. */
  readonly byStars: Expr;
}

/**
 * Each vertex in turn, if it is still free, pairs with the free neighbour whose edge is strongest for its weight. With
 * none it joins a neighbour's group. Returns where the groups' numbers end.
 */
function group(graph: Hierarchy, { low, high }: VertexRange, { heaviest, seed, byStars }: GroupRule): Expr {
  const { strength, weight, image, firstMember, nextMember } = graph;
  const end = variable(high);
  const join = (vertex: Expr, joined: Expr): void => {
    image.store(vertex, joined);
    weight.advance(joined, weight.at(vertex));
    nextMember.store(vertex, firstMember.at(joined));
    firstMember.store(joined, vertex);
  };
  const fits = (vertex: Expr, joined: Expr): Expr => weight.at(vertex).le(heaviest.sub(weight.at(joined)));
  function bestNeighbour(vertex: Expr): Expr {
    const [room, salt] = [heaviest.sub(weight.at(vertex)), scrambled(vertex.sub(low).add(seed)).or(1).mul(0x2545f491)];
    const [partner, highest] = [variable(vertex), variable(0)];
    forEdges(graph, vertex, (other, edge) => {
      // Positive floats compare as their bits do, and the low bits break ties.
      const bits = strength.at(edge).to('f32').div(weight.at(other).to('f32')).bitcast('i32');
      const noisy = bits.add(
        other
          .sub(low)
          .mul(salt)
          .to('u32')
          .shr(32 - NOISE_BITS)
          .to('i32'),
      );
      const score = noisy.shr(image.at(other).ne(NONE).or(weight.at(other).gt(room)).to('i32'));
      partner.set(score.gt(highest).select(other, partner));
      highest.set(highest.max(score));
    });
    return partner.get();
  }
  forRange(low, high, (vertex) => image.store(vertex, NONE));
  forRange(low, high, (vertex) =>
    when(image.at(vertex).eq(NONE), () => {
      const [joined, size] = [advance(end), variable(1)];
      weight.store(joined, 0);
      firstMember.store(joined, NONE);
      join(vertex, joined);
      when(byStars, () =>
        forEdges(graph, vertex, (other) =>
          when(image.at(other).eq(NONE).and(size.lt(LARGEST_STAR)).and(fits(other, joined)), () => {
            join(other, joined);
            advance(size);
          }),
        ),
      );
      when(size.eq(1), () => {
        const partner = bestNeighbour(vertex);
        const owner = image.at(partner);
        when(
          owner.eq(NONE),
          () => when(fits(partner, joined), () => join(partner, joined)),
          () =>
            when(owner.ne(joined).and(fits(vertex, owner)), () => {
              join(vertex, owner);
              end.set(joined);
            }),
        );
      });
    }),
  );
  return end.get();
}

/** Appends the next graph, which needs no more room than this one. Returns where its vertices end. */
export function coarsen(graph: Hierarchy, fine: VertexRange, rule: GroupRule): Expr {
  const { ptr, idx, strength, image, firstMember, nextMember } = graph;
  const end = group(graph, fine, rule);
  // The new vertices have no images yet, so that is where each notes the last edge that led to it.
  const lastEdge = image;
  const size = variable(ptr.at(fine.high));
  forRange(fine.high, end, (joined) => lastEdge.store(joined, NONE));
  forRange(fine.high, end, (joined) => {
    const start = size.get();
    forChain(firstMember.at(joined), nextMember, (member) =>
      forEdges(graph, member, (other, edge) => {
        // Whether an edge is new is as good as random, so there is no branch on it.
        const neighbour = image.at(other);
        const known = lastEdge.at(neighbour);
        const isNew = known.lt(start);
        const place = isNew.select(size, known);
        const isOuter = neighbour.ne(joined);
        idx.store(place, neighbour);
        strength.store(size, 0);
        strength.advance(place, strength.at(edge));
        lastEdge.store(neighbour, isOuter.select(place, NONE));
        advance(size, isNew.and(isOuter).to('i32'));
      }),
    );
    ptr.store(joined.add(1), size);
  });
  return end;
}
