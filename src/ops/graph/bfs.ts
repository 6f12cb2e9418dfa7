import { type Dense, type Sparse, transposed } from '../../arrays/array.js';
import { pushLevel, UNREACHED } from '../../kernels/graph/frontier.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { Task } from '../../runtime/task.js';
import { applyNamed, map } from '../elementwise/map.js';
import { matmul } from '../products/matmul.js';
import { checkGraph, checkSources, edgesOf, zeroAt } from './adjacency.js';
import { type Push, Wave } from './wave.js';

export async function bfs(task: Task, A: Sparse, source: unknown): Promise<Dense> {
  const { operation } = task;
  const sources = checkSources(operation, source, checkGraph(operation, A));
  const levels = task.run(() => zeroAt(operation, A, sources, 'i32', UNREACHED));
  let incoming: Sparse | undefined;

  const push: Push = (job, edges, frontier, { number, work }) =>
    job.run(pushLevel, frontier.items, { frontier, edges, level: number, levels: levels.data.value.as('u32') }, work);
  const wave: Wave = new Wave(task, A, sources, () => {
    incoming ??= task.run(() => transposed(edgesOf(operation, A)));
    const [frontier, mask] = [wave.rounds, UNREACHED].map((level) => applyNamed('eq', [levels, level]));
    const reached = matmul(incoming, frontier, { semiring: 'or-and', mask }, operation);
    map(operation, [reached, levels], (isNew: Term, old: Term) => where(isNew, wave.rounds + 1, old), { out: levels });
    return reached as Dense;
  });
  while (wave.size > 0) await wave.advance(push);
  return levels;
}
