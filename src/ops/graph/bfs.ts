import { type Dense, makeDense, type Sparse, transposed } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { pullLevel, pushLevel, pushLevelAlone, UNREACHED } from '../../kernels/graph/frontier.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { Task } from '../../runtime/task.js';
import { map } from '../elementwise/map.js';
import { checkGraph, checkSources, zeroAt } from './adjacency.js';
import { type Pull, type Push, Wave } from './wave.js';

/** A CPU's round of less work than this gains less from more threads than it loses to their atomics. */
const WORK_TO_SHARE = 2 ** 16;

/** The share of the vertices above which a frontier is pulled. It is small, since a pull stops at a vertex's first find. */
const PULL_ABOVE = 1 / 32;

export async function bfs(task: Task, A: Sparse, source: unknown): Promise<Dense> {
  const { operation } = task;
  const sources = checkSources(operation, source, checkGraph(operation, A));
  const levels = task.run(() => zeroAt(operation, A, sources, 'i32', UNREACHED));

  const push: Push = (job, edges, frontier, { number: level, work }) => {
    const args = { frontier, edges, level, levels: levels.data.value };
    if (!job.onGpu && work < WORK_TO_SHARE) job.run(pushLevelAlone, 1, args, work);
    else job.run(pushLevel, frontier.items, { ...args, levels: args.levels.as('u32') }, work);
  };
  const pull: Pull['round'] = (level) => {
    const reached = makeDense(operation, { ...levels, dtype: 'bool' }, function* (job) {
      const incoming = (yield* entriesIn(job, transposed(A), CSR)).csr;
      const marks = job.alloc('bool', incoming.rows);
      const args = { incoming, level: level - 1, levels: levels.data.value, reached: marks };
      job.run(pullLevel, incoming.rows, args, incoming.rows + incoming.nnz);
      return marks;
    });
    map(operation, [reached, levels], (isNew: Term, old: Term) => where(isNew, level, old), { out: levels });
    return reached;
  };
  const wave = new Wave(task, A, sources, { round: pull, above: PULL_ABOVE });
  while (wave.size > 0) await wave.advance(push);
  return levels;
}
