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
  memo,
  output,
  type Params,
  struct,
  variable,
  when,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { iota } from '../primitives/move.js';
import { pointersOf } from '../primitives/search.js';
import { sort } from '../primitives/sort.js';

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

/** Sequential, so for the host. It also gives the number of levels. */
const levelKernel = memo((triangle: Triangle) => {
  const params = { ptr: input('i32'), idx: input('i32'), rows: int, levels: output('i32'), count: output('i32') };
  return kernel('findLevels', params, ({ ptr, idx, rows, levels, count }) => {
    const deepest = variable(-1);
    forRange(0, rows, (k) => {
      const [row, level] = [triangle === 'lower' ? k : rows.sub(k).sub(1), variable(0)];
      forRange(ptr.at(row), ptr.at(row.add(1)), (p) => {
        const column = idx.at(p);
        when(triangle === 'lower' ? column.lt(row) : column.gt(row), () =>
          level.set(level.max(levels.at(column).add(1))),
        );
      });
      levels.store(row, level);
      deepest.set(deepest.max(level));
    });
    count.store(0, deepest.add(1));
  });
});

/** Lists the first level of each stage and where its rows begin, and then the ends of the last. `count` gets their number. */
const stageKernel = kernel(
  'findStages',
  { starts: input('i32'), levels: int, bounds: output('i32'), count: output('i32') },
  ({ starts, levels, bounds, count }) => {
    const [listed, run] = [variable(0), variable(0)];
    forRange(0, levels.add(1), (level) => {
      const isNarrow = level.lt(levels).and(starts.at(level.add(1).min(levels)).sub(starts.at(level)).le(NARROW));
      const continues = isNarrow.and(run.gt(0)).and(run.lt(LONGEST_RUN));
      when(continues.not(), () => {
        bounds.store(listed.mul(2), level);
        bounds.store(listed.mul(2).add(1), starts.at(level));
        listed.set(listed.add(1));
      });
      run.set(continues.select(run.add(1), isNarrow.to('i32')));
    });
    count.store(0, listed);
  },
);

export function* levelsOf(job: Job, square: CsrIndex, triangle: Triangle): Steps<Levels> {
  const [{ host }, { rows }] = [job, square];
  const [ptr, idx] = [yield* job.toHost(square.ptr), yield* job.toHost(square.idx)];
  const [words, count] = [host.alloc('i32', rows), host.alloc('i32', 1)];
  host.run(levelKernel(triangle), 1, { ptr, idx, rows, levels: words, count }, idx.length);
  const levels = yield* host.readInt(count, 0);
  const { keys, payload } = sort(host, [{ words, size: Math.max(levels, 1) }], [iota(host, rows)]);
  const [starts, bounds] = [pointersOf(host, keys[0], levels), host.alloc('i32', 2 * (levels + 1))];
  host.run(stageKernel, 1, { starts, levels, bounds, count }, levels);
  const found = yield* host.read(bounds, 0, 2 * (yield* host.readInt(count, 0)));
  const stages = Array.from({ length: found.length / 2 - 1 }, (_, k): Stage => {
    const [first, begin, last, end] = found.subarray(2 * k, 2 * k + 4);
    return { first, last, begin, end };
  });
  return { order: job.fromHost(payload[0]), starts: job.fromHost(starts), stages };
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
