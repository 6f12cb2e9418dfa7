/**
 * y = A·x on a GPU, near the speed of its memory whatever A's shape and order. A workgroup is divided into teams. A team
 * takes a row or two, and its threads share their terms. Neighbouring threads always read along A's lines.
 */
import { groupKernel, int, memo, reduceTree, variable, when, whileLoop } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { powerAbove } from '../powers.js';
import { countTiles, type GemmForm, formOf, type GemmProblem } from './problem.js';
import { products } from './product.js';
import type { GemmMethod } from './split.js';

const THREADS = 256;

/** Terms of each row that a thread has in flight. More hide more latency, and cost registers. */
const UNROLL = 8;

/** Rows up to this long are taken two at a time, to share the cost of finding them. Longer ones want the registers. */
const SHORT_ROW = 128;

/** Where lines cross the rows, a warp's load should cover this many rows. A sum of parts is too small to care. */
const ROWS_A_LOAD = { product: 32, sumOfParts: 4 };

/** Workgroups for each multiprocessor: two waves of them. */
const ENOUGH_GROUPS = 16;

const vectorProduct = memo((form: GemmForm, rowsATeam: number) =>
  groupKernel('vectorProduct', THREADS, { problem: products(form), teamBits: int }, ({ problem, teamBits }, group) => {
    const { thread } = group;
    const team = thread.like(1).shl(teamBits);
    const teams = thread.like(THREADS).shr(teamBits);
    const [seat, own] = form.aAlongDepth
      ? [thread.and(team.sub(1)), thread.shr(teamBits)]
      : [thread.shl(teamBits).shr(Math.log2(THREADS)), thread.and(teams.sub(1))];
    const { product, top } = problem.tile(group.index, teams.mul(rowsATeam), 1);
    const { a, depth } = product;
    const rows = sequence(rowsATeam).map((turn) => top.add(own).add(teams.mul(turn)));
    const sums = rows.map(() => variable(product.zero()));

    // Loads past the ends are clamped, not skipped: with no branch between them, they all start together.
    const clampedRows = rows.map((row) => row.min(problem.m.sub(1)));
    const next = variable(seat);
    whileLoop(
      () => next.lt(depth),
      () => {
        const wanted = sequence(UNROLL).map((step) => next.add(team.mul(step)));
        const clamped = wanted.map((p) => p.min(depth.sub(1)));
        const weights = clamped.map((p) => product.weight(p));
        sums.forEach((sum, turn) => {
          const terms = clamped.map((p, step) =>
            wanted[step].lt(depth).select(weights[step](a.at(clampedRows[turn], p)), 0),
          );
          sum.set(sum.add(reduceTree(terms, (x, y) => x.add(y))));
        });
        next.set(next.add(team.mul(UNROLL)));
      },
    );

    const posted = sums.map(() => group.shared(form.sumType, THREADS));
    const half = variable(team.shr(1));
    whileLoop(
      () => half.gt(0),
      () => {
        const partner = thread.add(form.aAlongDepth ? half : half.mul(teams));
        when(seat.ge(half).and(seat.lt(half.mul(2))), () =>
          sums.forEach((sum, turn) => posted[turn].store(thread, sum)),
        );
        group.barrier();
        when(seat.lt(half), () => sums.forEach((sum, turn) => sum.set(sum.add(posted[turn].at(partner)))));
        half.set(half.shr(1));
      },
    );
    when(seat.eq(0), () => sums.forEach((sum, turn) => product.store(rows[turn], 0, sum)));
  }),
);

/** Larger teams keep more of the card busy, and take longer to add up their threads' sums. */
function teamFor({ m, k, a, b }: GemmProblem): number {
  const teamOf = (turns: number): number => Math.min(powerAbove(k / UNROLL / turns), THREADS);
  if (a.linesAlongDepth) return teamOf(k <= SHORT_ROW ? 1 : 4);
  const rows = Math.min(powerAbove(m), b ? ROWS_A_LOAD.product : ROWS_A_LOAD.sumOfParts);
  return Math.min(teamOf(b ? 2 : 1), THREADS / rows);
}

export function gpuVectorMethod(problem: GemmProblem, { workers }: Capabilities): GemmMethod {
  const team = teamFor(problem);
  const rowsATeam = problem.a.linesAlongDepth && problem.k <= SHORT_ROW ? 2 : 1;
  const groups = (whole: GemmProblem): number => countTiles(whole, (rowsATeam * THREADS) / team, 1);
  return {
    tasks: groups(problem),
    enoughTasks: ENOUGH_GROUPS * workers,
    // A sum of parts is never worth splitting again.
    shortestSpan: problem.b ? 4 * team * UNROLL : Infinity,
    run: (job, whole) =>
      job.run(vectorProduct(formOf(whole), rowsATeam), groups(whole), { problem: whole, teamBits: Math.log2(team) }),
  };
}
