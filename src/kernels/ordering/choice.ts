/** The orderings by name, and the choice among them. */
import { breakIf, choose, forRange, int, kernel, output, variable, when } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { iota } from '../primitives/move.js';
import { cuthillMcKeeReversed } from './cuthill-mckee.js';
import { type EliminationTree, eliminationTree } from './elimination-tree.js';
import { type Graph, unknownsOf } from './graph.js';
import { minimumDegree } from './minimum-degree.js';
import { nestedDissection } from './nested-dissection.js';
import { lists, NONE } from './records.js';

export const ORDERINGS = ['auto', 'amd', 'amf', 'nested-dissection', 'rcm', 'natural'] as const;

export type OrderingName = (typeof ORDERINGS)[number];

/** What nested dissection costs, in flops of a factorisation. It is tried when minimum fill leaves more than that. */
const DISSECTION_COST = { edge: 4000, vertex: 50_000 };

/** Under this multiple of A's entries, a factor may be of a band or a tree, which minimum degree leaves unfilled. */
const THIN_FILL = 2.5;

/** A column of the factor with this share of all the rows means a graph with no small separators to find. */
const INSEPARABLE_SHARE = 0.25;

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

/** Another ordering that may beat minimum fill by enough to repay finding it. */
function rivalOf(graph: Graph, { entries, flops, longest }: EliminationTree): 'amd' | 'nested-dissection' | undefined {
  const [n, edges] = [unknownsOf(graph), graph.idx.length];
  const fillRatio = (2 * entries - n) / (edges * (n / graph.rows) ** 2);
  if (fillRatio < THIN_FILL) return fillRatio > 1 ? 'amd' : undefined;
  if (flops <= DISSECTION_COST.edge * edges + DISSECTION_COST.vertex * graph.rows) return undefined;
  return longest > INSEPARABLE_SHARE * n ? undefined : 'nested-dissection';
}

/** The elimination tree of a graph in an order. */
export function* orderedTree(job: Job, graph: Graph, ordering: OrderingName | Int32Array): Steps<EliminationTree> {
  if (ordering !== 'auto') return yield* eliminationTree(job, graph, yield* orderOf(job, graph, ordering));
  if (yield* isFullBand(job, graph)) return yield* orderedTree(job, graph, 'natural');
  const tree = yield* orderedTree(job, graph, 'amf');
  const rival = rivalOf(graph, tree);
  const other = rival && (yield* orderedTree(job, graph, rival));
  return other && other.flops < tree.flops ? other : tree;
}
