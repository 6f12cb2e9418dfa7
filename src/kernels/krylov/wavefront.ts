/**
 * Sweeps over a triangle's rows, each of which needs the rows that its entries name. A CPU goes through them in order.
 * A GPU goes level by level (Anderson and Saad, 1989): a row's level is one past the highest that it needs.
 */
import {
  type ArgumentsOf,
  type BoundOf,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  type Params,
  struct,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';

export type Triangle = 'lower' | 'upper';

/** Levels from `first` up to `last`, whose rows are listed from `begin` up to `end`. */
type Stage = Readonly<Record<'first' | 'last' | 'begin' | 'end', number>>;

export interface Levels {
  /** The rows by level, and where each level starts among them. */
  readonly order: Indices;
  readonly starts: Indices;
  /** A launch each: one wide level, or a run of narrow ones, which one workgroup takes with barriers between. */
  readonly stages: readonly Stage[];
}

const GROUP = 256;
/** Rows that a workgroup gets through in about the time of a launch. */
const NARROW = 2 * GROUP;
/** Keeps a launch far below a display's watchdog. */
const LONGEST_RUN = 4096;

function stagesOf(starts: Int32Array): Stage[] {
  const stages: Stage[] = [];
  const count = starts.length - 1;
  const isNarrow = (level: number): boolean => level < count && starts[level + 1] - starts[level] <= NARROW;
  for (let first = 0, last = 1; first < count; first = last++) {
    while (isNarrow(first) && isNarrow(last) && last - first < LONGEST_RUN) last++;
    stages.push({ first, last, begin: starts[first], end: starts[last] });
  }
  return stages;
}

/** From a square pattern on the host. */
export function levelsOf(job: Job, ptr: Int32Array, idx: Int32Array, triangle: Triangle): Levels {
  const rows = ptr.length - 1;
  // Rows on the other side of the diagonal have not been reached, and still have level −1.
  const levels = new Int32Array(rows).fill(-1);
  const places = new Int32Array(rows + 2);
  let count = 0;
  for (let k = 0; k < rows; k++) {
    const row = triangle === 'lower' ? k : rows - 1 - k;
    let level = 0;
    for (let p = ptr[row]; p < ptr[row + 1]; p++) level = Math.max(level, levels[idx[p]] + 1);
    levels[row] = level;
    places[level + 2]++;
    count = Math.max(count, level + 1);
  }
  for (let level = 0; level < count; level++) places[level + 2] += places[level + 1];
  const order = new Int32Array(rows);
  for (let row = 0; row < rows; row++) order[places[levels[row] + 1]++] = row;
  const starts = places.slice(0, count + 1);
  return { order: job.adopt('i32', order), starts: job.adopt('i32', starts), stages: stagesOf(starts) };
}

export type Wavefront<Arguments> = (job: Job, pattern: CsrIndex, levels: Levels | undefined, args: Arguments) => void;

/** Makes a function that visits every row after those it needs. Like a kernel, make it once. `params` may have 6 buffers. */
export function wavefront<P extends Params>(
  name: string,
  triangle: Triangle,
  params: P,
  visit: (args: BoundOf<P>, row: Expr) => void,
): Wavefront<ArgumentsOf<P>> {
  const inOrder = kernel(name, { args: struct(params), rows: int }, ({ args, rows }) =>
    forRange(0, rows, (k) => visit(args, triangle === 'lower' ? k : rows.sub(k).sub(1))),
  );
  const staged = { args: struct(params), order: input('i32'), starts: input('i32'), first: int, last: int, begin: int };
  const wide = kernel(name, staged, ({ args, order, begin }, k) => visit(args, order.at(begin.add(k))));
  const narrow = groupKernel(name, GROUP, staged, ({ args, order, starts, first, last }, group) =>
    forRange(first, last, (level) => {
      forRange(starts.at(level).add(group.thread), starts.at(level.add(1)), (k) => visit(args, order.at(k)), GROUP);
      group.barrier({ global: true });
    }),
  );
  return (job, { rows, nnz }, levels, args) => {
    if (!levels) return job.run(inOrder, 1, { args, rows }, nnz);
    const { order, starts, stages } = levels;
    for (const stage of stages) {
      const values = { args, order, starts, ...stage };
      if (stage.last - stage.first === 1) job.run(wide, stage.end - stage.begin, values);
      else job.run(narrow, 1, values);
    }
  };
}
