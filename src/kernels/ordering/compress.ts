/**
 * Unknowns that share a pattern, such as the three of a node in elasticity, stay alike throughout an elimination. So
 * they can be ordered as one vertex (Ashcraft, 1995), which has a ninth of their edges if there are three.
 */
import {
  type BoundOf,
  breakIf,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  struct,
  variable,
  when,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { scanToTotal } from '../primitives/scan.js';
import type { Graph } from './graph.js';
import { advance, field, forList, lists } from './records.js';

/** Looking costs more than it can save in a graph with fewer entries than this, or with shorter lists on average. */
const LEAST_EDGES = 2 ** 14;
const LEAST_DEGREE = 8;

/** A graph that would keep more than this share of its vertices is left as it is. */
const MOST_KEPT = 0.85;

const VERTICES_AN_ITEM = 256;

const PARAMS = {
  graph: lists,
  n: int,
  /** Which of `PASSES` runs. They are one kernel, so that there is one compile to wait for. */
  pass: int,
  hash: field,
  /** The first vertex with the same list. */
  leader: field,
  /** Each vertex's vertex in the small graph. */
  group: field,
  small: struct({ ptr: field, idx: field, weights: field }),
  /** For each item, its leaders and their edges; then, those of the items before it. */
  before: struct({ leaders: field, edges: field }),
};

type Bound = BoundOf<typeof PARAMS>;
type Visitor = (body: (vertex: Expr) => void) => void;

/** A vertex that lists itself is listed by all that are like it. */
function findLeader({ graph: { ptr, idx }, hash, leader }: Bound, vertex: Expr): void {
  const [start, end, alike] = [ptr.at(vertex), ptr.at(vertex.add(1)), variable(vertex)];
  forRange(start, end, (p) => {
    breakIf(idx.at(p).ge(vertex).or(alike.ne(vertex)));
    when(hash.at(idx.at(p)).eq(hash.at(vertex)), () => alike.set(idx.at(p)));
  });
  when(alike.ne(vertex), () => {
    const shift = ptr.at(alike).sub(start);
    const difference = variable(ptr.at(alike.add(1)).sub(shift).xor(end));
    forRange(start, difference.eq(0).select(end, start), (p) =>
      difference.set(difference.or(idx.at(p).xor(idx.at(p.add(shift))))),
    );
    when(difference.ne(0), () => alike.set(vertex));
  });
  leader.store(vertex, alike);
}

const forLeaders = ({ leader }: Bound, forVertices: Visitor, body: (vertex: Expr) => void): void =>
  forVertices((vertex) => when(leader.at(vertex).eq(vertex), () => body(vertex)));

const PASSES = {
  hash: ({ graph, hash }: Bound, forVertices: Visitor): void =>
    forVertices((vertex) => {
      const sum = variable(0);
      forList(graph, vertex, (other) => advance(sum, other.mul(other.add(1))));
      hash.store(vertex, sum);
    }),
  lead: (args: Bound, forVertices: Visitor): void => forVertices((vertex) => findLeader(args, vertex)),
  count: (args: Bound, forVertices: Visitor, item: Expr): void => {
    const { graph, leader, before } = args;
    const [leaders, edges] = [variable(0), variable(0)];
    forLeaders(args, forVertices, (vertex) => {
      advance(leaders);
      forList(graph, vertex, (other) => advance(edges, leader.at(other).eq(other).to('i32')));
    });
    before.leaders.store(item, leaders);
    before.edges.store(item, edges);
  },
  number: (args: Bound, forVertices: Visitor, item: Expr): void => {
    const next = variable(args.before.leaders.at(item));
    forLeaders(args, forVertices, (vertex) => args.group.store(vertex, advance(next)));
  },
  write: (args: Bound, forVertices: Visitor, item: Expr): void => {
    const { graph, leader, group, small, before } = args;
    const end = variable(before.edges.at(item));
    forLeaders(args, forVertices, (vertex) => {
      const [own, weight] = [group.at(vertex), variable(1)];
      forList(graph, vertex, (other) =>
        when(
          leader.at(other).eq(other),
          () => small.idx.store(advance(end), group.at(other)),
          () =>
            when(leader.at(other).eq(vertex), () => {
              group.store(other, own);
              advance(weight);
            }),
        ),
      );
      small.weights.store(own, weight);
      small.ptr.store(own.add(1), end);
    });
  },
};

const compressKernel = kernel('compressGraph', PARAMS, (args, item) => {
  const first = item.mul(VERTICES_AN_ITEM);
  const forVertices: Visitor = (body) => forRange(first, first.add(args.n.sub(first).min(VERTICES_AN_ITEM)), body);
  Object.values(PASSES).forEach((pass, k) => when(args.pass.eq(k), () => pass(args, forVertices, item)));
});

export interface Compression {
  readonly graph: Graph;
  /** The vertex of each unknown. */
  readonly group: Indices;
}

/** The graph with a vertex for each set of equal lists, if that is much smaller. The lists must be sorted. */
export function* compressGraph(job: Job, graph: Graph): Steps<Compression | undefined> {
  const { rows: n, idx } = graph;
  if (idx.length < Math.max(LEAST_EDGES, LEAST_DEGREE * n)) return undefined;
  const items = Math.ceil(n / VERTICES_AN_ITEM);
  const list = (length: number): Indices => job.alloc('i32', length);
  const [hash, leader, group, before] = [
    list(n),
    list(n),
    list(n),
    { leaders: list(items + 1), edges: list(items + 1) },
  ];
  let small = { ptr: list(1), idx: list(1), weights: list(1) };
  const run = (name: keyof typeof PASSES): void => {
    const pass = Object.keys(PASSES).indexOf(name);
    job.run(compressKernel, items, { graph, n, pass, hash, leader, group, small, before }, idx.length);
  };
  for (const name of ['hash', 'lead', 'count'] as const) run(name);
  const rows = yield* scanToTotal(job, before.leaders);
  const isSmall = rows <= MOST_KEPT * n;
  if (isSmall) {
    small = { ptr: job.zeros('i32', rows + 1), idx: list(yield* scanToTotal(job, before.edges)), weights: list(rows) };
    for (const name of ['number', 'write'] as const) run(name);
  }
  job.free(hash, leader, isSmall ? undefined : group);
  const weights = { each: small.weights, total: n };
  return isSmall ? { graph: { rows, ptr: small.ptr, idx: small.idx, weights }, group } : undefined;
}

/** `next` holds where each vertex's unknowns start in the order, and is used up. */
const expandKernel = kernel(
  'expandOrder',
  { n: int, group: input('i32'), next: field, order: field, position: field },
  ({ n, group, next, order, position }) =>
    forRange(0, n, (unknown) => {
      const place = next.advance(group.at(unknown));
      order.store(place, unknown);
      position.store(unknown, place);
    }),
);

/** The order of the unknowns and its inverse, given where those of each vertex start. `starts` is used up. */
export function expand(job: Job, { group }: Compression, starts: Indices): Record<'order' | 'position', Indices> {
  const n = group.length;
  const [order, position] = [job.alloc('i32', n), job.alloc('i32', n)];
  job.run(expandKernel, 1, { n, group, next: starts, order, position }, n);
  return { order, position };
}
