/** The step of finding components that writes where an edge points, and so is not a product. */
import { input, kernel, output, when } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

const hookKernel = kernel(
  'hookTrees',
  { parents: input('i32'), least: input('i32'), out: output('i32') },
  ({ parents, least, out }, vertex) => {
    const target = least.at(vertex);
    when(target.lt(parents.at(vertex)), () => {
      out.atomic('min', parents.at(vertex), target);
      out.atomic('min', vertex, target);
    });
  },
);

/** The parents after each vertex, and its parent too, is hung under `least` of that vertex where that is lower. */
export function hookTrees(job: Job, parents: Indices, least: Indices): Indices {
  const out = job.clone(parents);
  job.run(hookKernel, parents.length, { parents, least, out });
  return out;
}
