/** Looks for a cycle of negative weight among the edges that Bellman–Ford's distances so far make look best. */
import { forRange, input, kernel, memo, output, variable, when } from '../../compiler/language.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { gather } from '../primitives/move.js';

const chooseParents = memo((type: 'f32' | 'f64') =>
  kernel(
    'chooseParents',
    {
      ...{ ptr: input('i32'), idx: input('i32'), values: input(type), distances: input(type) },
      parents: output('i32'),
      gains: output('i32'),
    },
    ({ ptr, idx, values, distances, parents, gains }, vertex) => {
      const [parent, least] = [variable(vertex), variable(distances.at(vertex))];
      forRange(ptr.at(vertex), ptr.at(vertex.add(1)), (edge) => {
        const offered = distances.at(idx.at(edge)).add(values.at(edge));
        when(offered.le(least), () => {
          least.set(offered);
          parent.set(idx.at(edge));
        });
      });
      parents.store(vertex, parent);
      gains.store(vertex, least.lt(distances.at(vertex)).to('i32'));
    },
  ),
);

const findGain = kernel(
  'findGain',
  { ancestors: input('i32'), gains: input('i32'), found: output('i32') },
  ({ ancestors, gains, found }, vertex) => {
    const onCycle = ancestors.at(vertex);
    when(gains.at(onCycle).ne(0), () => found.atomic('min', 0, onCycle));
  },
);

/**
 * A vertex on such a cycle, if there is one. Each vertex points along its best edge in, if that is no worse than its
 * distance. So a cycle of these edges sums to at most 0, and to less if one of them would be a gain. The vertices on
 * cycles are those that are someone's nth ancestor.
 */
export function* findNegativeCycle(job: Job, incoming: Csr, distances: DeviceBuffer): Steps<number | undefined> {
  const { rows: count, nnz } = incoming;
  const [parents, gains] = [job.alloc('i32', count), job.alloc('i32', count)];
  job.run(chooseParents(distances.type as 'f32' | 'f64'), count, { ...incoming, distances, parents, gains }, nnz);
  let ancestors = parents;
  for (let steps = 1; steps < count; steps *= 2) {
    const nearer = ancestors;
    ancestors = gather(job, nearer, nearer);
    job.free(nearer);
  }
  const found = job.upload('i32', Int32Array.of(count));
  job.run(findGain, count, { ancestors, gains, found });
  const vertex = yield* job.readInt(found, 0);
  return vertex < count ? vertex : undefined;
}
