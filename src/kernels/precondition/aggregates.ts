/**
 * Groups a graph's nodes into aggregates, in parallel and the same on every run. A root is a node whose neighbours are
 * all free, and it takes them. Within each run of nodes roots are chosen in order, which packs them closely (Vaněk,
 * Mandel and Brezina, 1996), and between runs by hashed priorities (Luby, 1986; Kelley and Rajamanickam, 2022). Nodes with
 * half their neighbours free then fill the gaps, and each node that is left joins the neighbour that it is coupled to most strongly.
 */
import {
  breakIf,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Source,
  struct,
  variable,
  when,
} from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { magnitude } from '../krylov/hessenberg.js';
import { scanToTotal } from '../primitives/scan.js';

/** Each node's neighbours, in any order, perhaps with repeats and itself. `values` weigh them. */
export interface Couplings {
  readonly ptr: Indices;
  readonly idx: Indices;
  readonly values: DeviceBuffer<DType>;
}

export interface Aggregates {
  /** Each node's aggregate, or −1 for one with no neighbours, which smoothing alone solves for. */
  readonly owners: Indices;
  readonly count: number;
}

/** A node's state is its priority while it is undecided: the least goes first. */
const [ROOT, PASSED_OVER] = [-1, 2 ** 31 - 1];
const FREE = -1;

/** The nodes that one thread goes through in order. */
const RUN = { cpu: 2 ** 22, gpu: 96 };

/** Rounds between two looks at whether any node is undecided. */
const ROUNDS_A_LOOK = { cpu: 1, gpu: 4 };

const graph = struct({ ptr: input('i32'), idx: input('i32') });

function forNeighbours(
  { ptr, idx }: Record<'ptr' | 'idx', Source>,
  node: Expr,
  visit: (other: Expr, at: Expr) => void,
): void {
  forRange(ptr.at(node), ptr.at(node.add(1)), (at) => visit(idx.at(at), at));
}

/** A one-to-one mixing of 31 bits, so that no two nodes tie. */
function priorityOf(node: Expr): Expr {
  let bits = node.to('u32');
  for (const factor of [0x2c1b3c6d, 0x297a2d39]) {
    bits = bits.mul(factor).and(PASSED_OVER);
    bits = bits.xor(bits.shr(15));
  }
  return bits.to('i32').min(PASSED_OVER - 1);
}

const isUndecided = (state: Expr): Expr => state.ne(ROOT).and(state.ne(PASSED_OVER));

/** An item touches only its own run, so a node with a neighbour in another is no root here. */
const sweepRuns = kernel(
  'aggregateInOrder',
  { graph, nodes: int, length: int, owners: output('i32') },
  ({ graph, nodes, length, owners }, run) => {
    const begin = run.mul(length);
    const end = begin.add(nodes.sub(begin).min(length));
    forRange(begin, end, (node) => owners.store(node, FREE));
    forRange(begin, end, (node) =>
      when(owners.at(node).eq(FREE), () => {
        const [others, taken] = [variable(0), variable(0)];
        forNeighbours(graph, node, (other) => {
          others.set(others.or(other.xor(node)));
          taken.set(choose(other.ge(begin).and(other.lt(end)), () => owners.at(other).ne(FREE).to('i32'), 1));
          breakIf(taken.ne(0));
        });
        when(taken.eq(0).and(others.ne(0)), () => {
          owners.store(node, node);
          forNeighbours(graph, node, (other) => owners.store(other, node));
        });
      }),
    );
  },
);

/** Marks the nodes that may become roots. A node that is owned passes no priority on. */
const nominate = kernel(
  'nominateRoots',
  { graph, owners: input('i32'), inGaps: int, states: output('i32'), least: output('i32') },
  ({ graph, owners, inGaps, states, least }, node) => {
    const [free, taken, isFree] = [variable(0), variable(0), owners.at(node).eq(FREE)];
    when(isFree, () =>
      forNeighbours(graph, node, (other) => {
        const isTaken = owners.at(other).ne(FREE);
        taken.set(taken.add(isTaken.to('i32')));
        free.set(free.add(isTaken.or(other.eq(node)).not().to('i32')));
      }),
    );
    const qualifies = free.gt(0).and(taken.le(inGaps.ne(0).select(free, 0)));
    states.store(node, qualifies.select(priorityOf(node), PASSED_OVER));
    least.store(node, isFree.select(0, PASSED_OVER));
  },
);

/** The least state within one step. Once that is a root's, or no node's there is undecided, it cannot change. */
const spread = kernel(
  'spreadPriorities',
  { graph, states: input('i32'), least: output('i32') },
  ({ graph, states, least }, node) =>
    when(isUndecided(least.at(node)), () => {
      const found = variable(states.at(node));
      forNeighbours(graph, node, (other) => found.set(found.min(states.at(other))));
      least.store(node, found);
    }),
);

/** A node is a root if it comes first within two steps, and is passed over if a root is that near. */
const decide = kernel(
  'decideRoots',
  { graph, least: input('i32'), states: output('i32'), pending: output('i32') },
  ({ graph, least, states, pending }, node) => {
    const own = states.at(node);
    when(isUndecided(own), () => {
      const found = variable(least.at(node));
      forNeighbours(graph, node, (other) => found.set(found.min(least.at(other))));
      const state = found.eq(ROOT).select(PASSED_OVER, found.ge(own).select(ROOT, own));
      states.store(node, state);
      when(isUndecided(state), () => when(pending.atomic('or', 0, 0).eq(0), () => void pending.atomic('or', 0, 1)));
    });
  },
);

/** A free node is owned by itself if it is a root, and otherwise by a root next to it. */
const claim = kernel(
  'claimNeighbours',
  { graph, states: input('i32'), owners: output('i32') },
  ({ graph, states, owners }, node) =>
    when(owners.at(node).eq(FREE), () => {
      const root = variable(FREE);
      forNeighbours(graph, node, (other) => root.set(states.at(other).eq(ROOT).select(other, root)));
      owners.store(node, states.at(node).eq(ROOT).select(node, root));
    }),
);

const flagRoots = kernel('flagRoots', { owners: input('i32'), flags: output('i32') }, ({ owners, flags }, node) =>
  flags.store(node, owners.at(node).eq(node).to('i32')),
);

const joinKernel = memo((type: DType) => {
  const params = { graph, values: input(type), roots: input('i32'), numbers: input('i32'), owners: output('i32') };
  return kernel('joinAggregates', params, ({ graph, values, roots, numbers, owners }, node) => {
    const [root, strongest] = [variable(roots.at(node)), variable(constant(realOf(type), -1))];
    when(root.eq(FREE), () =>
      forNeighbours(graph, node, (other, at) => {
        const strength = magnitude(values.at(at));
        when(roots.at(other).ne(FREE).and(strength.gt(strongest)), () => {
          root.set(roots.at(other));
          strongest.set(strength);
        });
      }),
    );
    owners.store(node, root.eq(FREE).select(FREE, numbers.at(root.max(0))));
  });
});

export function* aggregate(job: Job, { ptr, idx, values }: Couplings): Steps<Aggregates> {
  const [nodes, graph] = [ptr.length - 1, { ptr, idx }];
  const [states, least, pending] = [job.alloc('i32', nodes), job.alloc('i32', nodes), job.zeros('i32', 1)];
  const [roots, length] = [job.alloc('i32', nodes), RUN[job.capabilities.schedule]];
  job.run(sweepRuns, Math.ceil(nodes / length), { graph, nodes, length, owners: roots }, idx.length);
  for (const inGaps of [0, 1]) {
    job.run(nominate, nodes, { graph, owners: roots, inGaps, states, least }, idx.length);
    do {
      for (let left = ROUNDS_A_LOOK[job.capabilities.schedule]; left > 0; left--) {
        if (left === 1) job.clear(pending);
        job.run(spread, nodes, { graph, states, least }, idx.length);
        job.run(decide, nodes, { graph, least, states, pending }, idx.length);
      }
    } while ((yield* job.readInt(pending, 0)) !== 0);
    job.run(claim, nodes, { graph, states, owners: roots }, idx.length);
  }
  const [numbers, owners] = [job.alloc('i32', nodes + 1), states];
  job.run(flagRoots, nodes, { owners: roots, flags: numbers });
  const count = yield* scanToTotal(job, numbers);
  job.run(joinKernel(values.type), nodes, { graph, values, roots, numbers, owners }, idx.length);
  job.free(least, pending, roots, numbers);
  return { owners, count };
}
