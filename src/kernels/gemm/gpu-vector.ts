/**
 * y = A·x on a GPU, at the speed of its memory whatever A's shape and order. A workgroup takes some rows, and gives each
 * a team of threads that share its terms. Neighbouring threads always read along A's lines.
 */
import { groupKernel, int, memo, reduceTree, variable, when, whileLoop } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { countTiles, type Form, formOf, type Problem } from './problem.js';
import { products } from './product.js';
import type { Method } from './split.js';

const THREADS = 256;

/** Loads that a thread has in flight. More hide more latency, and cost registers. */
const UNROLL = 8;

/** The fewest rows a workgroup: enough to share x in the cache, or to fill a warp's load when lines cross the rows. */
const FEWEST_ROWS = { alongDepth: 8, acrossDepth: 32 };

/** Workgroups for each multiprocessor: two waves of them. */
const ENOUGH_GROUPS = 16;

const vectorProduct = memo((form: Form) =>
  groupKernel('vectorProduct', THREADS, { problem: products(form), team: int }, ({ problem, team }, group) => {
    const { thread } = group;
    const rows = team.like(THREADS).div(team);
    const [seat, inTile] = form.aAlongDepth
      ? [thread.rem(team), thread.div(team)]
      : [thread.div(rows), thread.rem(rows)];
    const { product, top } = problem.tile(group.index, rows, 1);
    const { a, depth } = product;
    const row = top.add(inTile).min(problem.m.sub(1));

    // Loads past the ends are clamped, not skipped: with no branch between them, they all start together.
    const [sum, next] = [variable(product.zero()), variable(seat)];
    whileLoop(
      () => next.lt(depth),
      () => {
        const terms = sequence(UNROLL).map((step) => {
          const wanted = next.add(team.mul(step));
          const p = wanted.min(depth.sub(1));
          return wanted.lt(depth).select(product.weigh(a.at(row, p), p), 0);
        });
        sum.set(sum.add(reduceTree(terms, (x, y) => x.add(y))));
        next.set(next.add(team.mul(UNROLL)));
      },
    );

    const sums = group.shared(form.sumType, THREADS);
    const half = variable(team.shr(1));
    whileLoop(
      () => half.gt(0),
      () => {
        when(seat.ge(half).and(seat.lt(half.mul(2))), () => sums.store(thread, sum));
        group.barrier();
        when(seat.lt(half), () => sum.set(sum.add(sums.at(thread.add(form.aAlongDepth ? half : half.mul(rows))))));
        half.set(half.shr(1));
      },
    );
    when(seat.eq(0), () => product.store(top.add(inTile), 0, sum));
  }),
);

const powerOfTwoAbove = (size: number): number => 2 ** Math.ceil(Math.log2(Math.max(size, 1)));

export function gpuVectorMethod(problem: Problem, { workers }: Capabilities): Method {
  const { m, k, a } = problem;
  const fewestRows = Math.min(powerOfTwoAbove(m), FEWEST_ROWS[a.linesAlongDepth ? 'alongDepth' : 'acrossDepth']);
  const team = Math.min(THREADS / fewestRows, powerOfTwoAbove(k / UNROLL));
  const groups = (whole: Problem): number => countTiles(whole, THREADS / team, 1);
  return {
    tasks: groups(problem),
    enoughTasks: ENOUGH_GROUPS * workers,
    // A sum of parts is never worth splitting again.
    shortestSpan: problem.b ? 4 * team * UNROLL : Infinity,
    run: (job, whole) => job.run(vectorProduct(formOf(whole)), groups(whole), { problem: whole, team }),
  };
}
