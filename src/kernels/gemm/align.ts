/** Tensor cores are fed in aligned runs. A copy that pads odd lines costs far less than doing without them. */
import { choose, constant, input, int, kernel, output, pack, PANEL_RUN } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Job } from '../../runtime/job.js';
import type { GemmFactor, GemmProblem } from './problem.js';

const padLines = kernel(
  'padLines',
  { source: input('f16'), out: output('f16'), length: int, runs: int },
  ({ source, out, length, runs }, item) => {
    const [start, along] = [item.div(runs).mul(length), item.rem(runs).mul(PANEL_RUN)];
    const run = sequence(PANEL_RUN).map((k) =>
      choose(along.add(k).lt(length), () => source.at(start.add(along).add(k)), constant('f16', 0)),
    );
    out.store(item.mul(PANEL_RUN), pack(run), { aligned: true });
  },
);

/** The same problem, with every line of its factors starting on a whole run and ending in zeros. */
export function withAlignedLines(job: Job, problem: GemmProblem): GemmProblem {
  function aligned(factor: GemmFactor, extent: number): [GemmFactor, (step: number) => number] {
    const length = factor.linesAlongDepth ? problem.k : extent;
    if (length % PANEL_RUN === 0) return [factor, (step) => step];
    const runs = Math.ceil(length / PANEL_RUN);
    const stretch = (step: number): number => (step / length) * runs * PANEL_RUN;
    const out = job.alloc('f16', stretch(factor.buffer.length));
    job.run(padLines, out.length / PANEL_RUN, { source: factor.buffer, out, length, runs });
    return [{ ...factor, buffer: out, stride: stretch(factor.stride) }, stretch];
  }
  const [[a, inA], [b, inB]] = [aligned(problem.a, problem.m), aligned(problem.b as GemmFactor, problem.n)];
  return { ...problem, a, b, batch: problem.batch.map((axis) => ({ ...axis, a: inA(axis.a), b: inB(axis.b) })) };
}
