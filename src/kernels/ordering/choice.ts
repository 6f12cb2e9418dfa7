/** The orderings by name, and the choice among them. */
import { breakIf, choose, forRange, int, kernel, output, variable, when } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { iota } from '../primitives/move.js';
import { cuthillMcKeeReversed } from './cuthill-mckee.js';
import { type EliminationTree, eliminationTree } from './elimination-tree.js';
import { bulkOf, isThickSolid } from './effort.js';
import { type Graph, isAsSparseAsSquareGrid, unknownsOf } from './graph.js';
import { minimumDegree } from './minimum-degree.js';
import { nestedDissection } from './nested-dissection.js';
import type { Part } from './parts.js';
import { lists, NONE } from './records.js';

export const ORDERINGS = ['auto', 'amd', 'amf', 'nested-dissection', 'rcm', 'natural'] as const;

export type OrderingName = (typeof ORDERINGS)[number];

/**
 * Above this bulk a mesh is dissected straight away, on every core. Minimum fill is at its best on a square grid, where
 * dissection gains only time, so that has to be larger.
 */
const LARGE_BULK = { usual: 2 ** 19, squareGrid: 2.5e6 };

/** A search of a mesh has a front of at least so many times n^(1/2), and at most so many times n^(2/3). */
const MESH_FRONT = { least: 0.5, most: 8 };

/** With a lower average degree than this, much of a graph is chains and trees, at which minimum fill is better. */
const MESH_DEGREE = 3.5;

/** From this average degree on, a smaller graph is searched too, in case it is a thick solid. */
const SOLID_DEGREE = 16;

/** Up to this many unknowns, minimum degree usually fills less than minimum fill, except on a square grid. */
const FEW_UNKNOWNS = 1500;

/** Dissection is tried if minimum fill leaves this many flops for each unit of a graph's bulk. Hubs make it slower. */
const DISSECTION_COST = { mesh: 6000, other: 25_000 };

/** Under this multiple of A's entries, a factor may be of a band or a tree, which minimum degree leaves unfilled. */
const THIN_FILL = 2.5;

/** A column of the factor that is this long, with this share of all the rows, means a large graph with no small separators. */
const INSEPARABLE = { length: 2 ** 13, share: 0.25 };

/** Whether each row is full from its first entry to the diagonal, so that the order as given leaves no fill. */
const bandKernel = kernel(
  'isFullBand',
  { graph: lists, n: int, answer: output('i32') },
  ({ graph: { ptr, idx }, n, answer }) => {
    const isFull = variable(1);
    forRange(0, n, (row) => {
      const [start, end] = [ptr.at(row), ptr.at(row.add(1))];
      when(start.lt(end), () => {
        const offset = row.sub(idx.at(start));
        const isInside = offset.ge(0).and(offset.lt(end.sub(start)));
        isFull.set(
          choose(isInside, () => idx.at(start.add(offset)), NONE)
            .eq(row)
            .to('i32'),
        );
      });
      breakIf(isFull.eq(0));
    });
    answer.store(0, isFull);
  },
);

function* isFullBand(job: Job, graph: Graph): Steps<boolean> {
  const answer = job.alloc('i32', 1);
  job.run(bandKernel, 1, { graph, n: graph.rows, answer });
  return (yield* job.readInt(answer, 0)) === 1;
}

/** The order that a name other than 'auto' stands for, or a given one in a buffer. */
export function* orderOf(job: Job, graph: Graph, ordering: Exclude<OrderingName, 'auto'> | Int32Array): Steps<Indices> {
  if (typeof ordering !== 'string') return job.upload('i32', ordering);
  if (ordering === 'natural' || graph.rows === 0) return iota(job, graph.rows);
  if (ordering === 'rcm') return cuthillMcKeeReversed(job, graph);
  if (ordering === 'nested-dissection') return (yield* nestedDissection(job, graph)) as Indices;
  return yield* minimumDegree(job, graph, ordering === 'amd' ? 'degree' : 'fill');
}

const bulkOfGraph = ({ rows, idx }: Graph): number => bulkOf({ count: rows, edges: idx.length });

function isLarge(graph: Graph): boolean {
  return bulkOfGraph(graph) > (isAsSparseAsSquareGrid(graph) ? LARGE_BULK.squareGrid : LARGE_BULK.usual);
}

/** Whether a graph is like a mesh in two or three dimensions: neither a strip, nor a network where all are near all. */
function isMesh({ count, edges, front }: Part): boolean {
  const isBroad = front >= MESH_FRONT.least * Math.sqrt(count) && edges >= MESH_DEGREE * count;
  return count > 0 && isBroad && front * front * front <= MESH_FRONT.most ** 3 * count * count;
}

/** Another order that may beat that of minimum fill by enough to repay finding it. */
function* rivalOrder(job: Job, graph: Graph, { entries, flops, longest }: EliminationTree): Steps<Indices | undefined> {
  const [n, bulk] = [unknownsOf(graph), bulkOfGraph(graph)];
  const fillRatio = (2 * entries - n) / (graph.idx.length * (n / graph.rows) ** 2);
  if (fillRatio < THIN_FILL) return fillRatio > 1 ? yield* minimumDegree(job, graph, 'degree') : undefined;
  if (longest > Math.max(INSEPARABLE.length, INSEPARABLE.share * n)) return undefined;
  if (flops > DISSECTION_COST.other * bulk) return yield* nestedDissection(job, graph);
  const mayBeMesh = !isLarge(graph) && flops > DISSECTION_COST.mesh * bulk;
  return mayBeMesh ? yield* nestedDissection(job, graph, isMesh) : undefined;
}

/** The elimination tree of a graph in an order. */
export function* orderedTree(job: Job, graph: Graph, ordering: OrderingName | Int32Array): Steps<EliminationTree> {
  if (ordering !== 'auto') return yield* eliminationTree(job, graph, yield* orderOf(job, graph, ordering));
  if (yield* isFullBand(job, graph)) return yield* orderedTree(job, graph, 'natural');
  if (unknownsOf(graph) <= FEW_UNKNOWNS && !isAsSparseAsSquareGrid(graph)) return yield* orderedTree(job, graph, 'amd');
  const suits = isLarge(graph) ? isMesh : graph.idx.length >= SOLID_DEGREE * graph.rows && isThickSolid;
  const dissected = suits && (yield* nestedDissection(job, graph, suits));
  if (dissected) return yield* eliminationTree(job, graph, dissected);
  const tree = yield* orderedTree(job, graph, 'amf');
  const rival = yield* rivalOrder(job, graph, tree);
  const other = rival && (yield* eliminationTree(job, graph, rival));
  return other && other.flops < tree.flops ? other : tree;
}
