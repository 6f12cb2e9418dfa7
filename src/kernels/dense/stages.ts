/**
 * An algorithm whose every step has the same few stages, each of which needs all of the one before. Where a stage is
 * large it is a launch of many teams. Where it is small, one team runs many steps in one launch, with a barrier between
 * stages. The arithmetic is the same either way.
 */
import {
  type ArgumentsOf,
  type BoundOf,
  type Expr,
  forRange,
  int,
  type Kernel,
  type Params,
  struct,
  when,
} from '../../compiler/language.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Job } from '../../runtime/job.js';
import { crewsOf, type Team, teamKernel, type TeamShape, workFor } from './team.js';
import type { Submatrix } from './matrix.js';

/** A team, and how it shares a stage's tasks with the others of its launch. */
export interface Share extends Team {
  /** Calls `task` for those of [0, count) that fall to this crew. */
  byCrews(count: Expr, task: (index: Expr) => void): void;
  /** Calls `task` for those of [0, count) that fall to this team. */
  byTeams(count: Expr, task: (index: Expr) => void): void;
}

export type Stage<Args> = (args: Args, step: Expr, team: Share) => void;

export class Staged<P extends Params> {
  /** A team's crews. */
  readonly crews: number;
  private readonly kernel: Kernel<{ args: ArgumentsOf<P>; first: number; last: number; teams: number }>;

  constructor(
    name: string,
    device: Capabilities,
    shape: TeamShape,
    params: P,
    private readonly stages: readonly Stage<BoundOf<P>>[],
  ) {
    this.crews = crewsOf(device, shape);
    const all = { args: struct(params), first: int, last: int, teams: int };
    this.kernel = teamKernel(name, device, shape, all, ({ args, first, last, teams }, team) => {
      const { index, crews, seat } = team;
      const share: Share = {
        ...team,
        byCrews: (count, task) => forRange(index.mul(crews).add(seat), count, task, teams.mul(crews)),
        byTeams: (count, task) => forRange(index, count, task, teams),
      };
      forRange(first, last, (tick) => {
        const [step, current] = [tick.div(stages.length), tick.rem(stages.length)];
        stages.forEach((stage, k) => when(current.eq(k), () => stage(args, step, share)));
        team.sync();
      });
    });
  }

  /** One stage of one step. Any number of teams gives the same result. */
  runStage(job: Job, args: ArgumentsOf<P>, step: number, stage: number, teams: number, work: number): void {
    const first = step * this.stages.length + stage;
    job.run(this.kernel, teams, { args, first, last: first + 1, teams }, work);
  }

  /** Whole steps, from `begin` up to `end`, by one team. */
  runSteps(job: Job, args: ArgumentsOf<P>, begin: number, end: number, work: number): void {
    const { length } = this.stages;
    if (begin < end) job.run(this.kernel, 1, { args, first: begin * length, last: end * length, teams: 1 }, work);
  }
}

/** A matrix of up to this many elements takes one team less time than two launches do. */
const LARGEST_FOR_ONE_TEAM = 2 ** 14;

/**
 * Runs a reduction that takes a row and a column off a matrix at each step, in two stages: one team makes reflectors,
 * and then teams of `width` columns each apply them.
 */
export function runReduction<P extends Params>(
  job: Job,
  reduction: Staged<P>,
  args: ArgumentsOf<P>,
  { rows, cols, buffer }: Submatrix,
  width: number,
): void {
  for (let step = 0; step < cols; step++) {
    const elements = (rows - step) * (cols - step);
    if (elements <= LARGEST_FOR_ONE_TEAM) {
      return reduction.runSteps(job, args, step, cols, workFor(job, elements * (cols - step), buffer));
    }
    const work = workFor(job, elements, buffer);
    reduction.runStage(job, args, step, 0, 1, work);
    reduction.runStage(job, args, step, 1, Math.ceil((cols - step - 1) / width), work);
  }
}
