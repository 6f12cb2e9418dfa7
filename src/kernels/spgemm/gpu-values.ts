/**
 * The values of a product's longer rows on a GPU, given their pattern. Every entry is summed in the order of A's row, as on the
 * CPU, with no atomics. A product that the pattern has no entry for is dropped, which is how masks work.
 */
import {
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  memo,
  SUBGROUP,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { type Arithmetic, type Numeric, type Patterns, patternsParam, termArguments, termsParam } from './factors.js';
import { CHUNK, unitAt, type Units } from './gpu-units.js';
import { walkProducts } from './gpu-walk.js';

const params = { ...patternsParam, units: input('i32'), merged: int, idx: input('i32') };

/**
 * Threads find and multiply their products all at once. Those of one entry of A are in distinct columns, so the adding
 * takes a step for each entry of A that the round has, and those steps touch only workgroup memory.
 */
const chunkKernel = memo((arithmetic: Arithmetic, capabilities: Capabilities) =>
  groupKernel('sumChunks', SUBGROUP, { ...params, terms: termsParam(arithmetic) }, (args, group) => {
    const { units, idx, terms } = args;
    const { thread, size } = group;
    const { fromA, toA, begin, end, isCut } = unitAt(units, args.merged.add(group.index));
    const [columns, sums, count] = [group.shared('i32', CHUNK), group.shared(arithmetic.sum, CHUNK), end.sub(begin)];
    const prepare = (k: Expr): void => {
      columns.store(k, idx.at(begin.add(k)));
      sums.store(k, terms.zero);
    };
    forRange(thread, count, prepare, size);
    group.barrier();

    // Searching B's rows pays only for a row that has been cut.
    const [least, most] = [begin, end.sub(1)].map((inC) => choose(count.gt(0), () => idx.at(inC), 0));
    const range = { all: isCut.not(), least, most };
    const ends = group.shared('i32', 2);
    walkProducts(
      group,
      capabilities,
      args,
      [fromA, count.gt(0).select(toA, fromA)],
      range,
      ({ active, column, inA, inB }) => {
        const term = terms.term(inA, inB);
        const [at, width] = [variable(0), variable(count)];
        whileLoop(
          () => width.gt(1),
          () => {
            const half = width.shr(1);
            at.set(columns.at(at.add(half)).le(column).select(at.add(half), at));
            width.set(width.sub(half));
          },
        );
        return () => {
          const adds = active.and(columns.at(at).eq(column));
          const addIf = (isTurn: Expr): void =>
            when(adds.and(isTurn), () => sums.update(at, (sum) => terms.add(sum, term)));

          if (capabilities.subgroups) {
            const heads = group.ballot(thread.eq(0).or(group.shuffle('up', inA, 1).ne(inA)));
            const turn = heads
              .shl(constant('i32', SUBGROUP - 1).sub(thread))
              .popcount()
              .to('i32')
              .sub(1);
            return forRange(0, heads.popcount().to('i32'), (step) => {
              addIf(turn.eq(step));
              group.subgroupBarrier();
            });
          }
          when(thread.eq(0).or(thread.eq(size - 1)), () => ends.store(thread.min(1), inA));
          forRange(group.agreed(ends, 0), group.agreed(ends, 1).add(1), (entry) => {
            addIf(inA.eq(entry));
            group.barrier();
          });
        };
      },
    );
    forRange(thread, count, (k) => terms.finish(begin.add(k), sums.at(k)), size);
  }),
);

export function sumChunks(job: Job, patterns: Patterns, work: Units, idx: Indices, numeric: Numeric): void {
  const args = { ...patterns, ...work, idx, terms: termArguments(numeric) };
  job.run(chunkKernel(numeric.arithmetic, job.capabilities), work.chunks, args);
}
