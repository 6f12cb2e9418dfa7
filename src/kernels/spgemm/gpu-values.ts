/**
 * The values of a sparse product on a GPU, given its pattern. Every entry is summed in the order of A's row, as on the
 * CPU, with no atomics. A product that the pattern has no entry for is dropped, which is how masks work.
 */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  kernel,
  localArray,
  memo,
  output,
  SUBGROUP,
  unpack,
  type Source,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { computeOf } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { scanToTotal } from '../primitives/scan.js';
import { parentsOf } from '../primitives/search.js';
import { positionsOf, selector } from '../primitives/select.js';
import { type Arithmetic, forEachProduct, type Numeric, type Patterns, patternsParam, termsParam } from './factors.js';
import { FEW_PRODUCTS } from './gpu-pattern.js';
import { walkProducts } from './gpu-walk.js';

/** Entries of C that one workgroup sums. More repeat fewer searches of B's rows, and fit fewer workgroups on the card. */
const CHUNK = 512;

/** Lists of four numbers a unit of work: where its entries of A begin and end, and where its entries of C do. */
export interface Units {
  /** Whole rows of few products, a thread each. */
  readonly small: Indices;
  /** The other rows, in chunks, a workgroup each. */
  readonly chunks: Indices;
}

const unitAt = (units: Source, index: Expr): Expr[] =>
  unpack(units.vectorAt(index.to('u32').mul(4), 4, { aligned: true }));

const sizes = { products: input('i32'), ptr: input('i32') };

function isSmall({ products, ptr }: { products: Source; ptr: Source }, row: Expr): Expr {
  return products
    .at(row)
    .max(ptr.at(row.add(1)).sub(ptr.at(row)))
    .le(FEW_PRODUCTS);
}

const selectSmall = selector('selectSmallRows', sizes, (args, row) =>
  isSmall(args, row).and(args.ptr.at(row.add(1)).gt(args.ptr.at(row))),
);

const chunksKernel = kernel('countChunks', { ...sizes, counts: output('i32') }, (args, row) =>
  args.counts.store(row, isSmall(args, row).select(0, args.ptr.at(row.add(1)).sub(args.ptr.at(row)).ceilDiv(CHUNK))),
);

const describeKernel = memo((chunked: boolean) => {
  const params = {
    rows: input('i32'),
    starts: input('i32'),
    ofA: input('i32'),
    ptr: input('i32'),
    units: output('i32'),
  };
  return kernel('describeUnits', params, ({ rows, starts, ofA, ptr, units }, unit) => {
    const row = rows.at(unit);
    const begin = chunked ? ptr.at(row).add(unit.sub(starts.at(row)).mul(CHUNK)) : ptr.at(row);
    const fields = [ofA.at(row), ofA.at(row.add(1)), begin, begin.add(CHUNK).min(ptr.at(row.add(1)))];
    fields.forEach((field, k) => units.store(unit.mul(4).add(k), field));
  });
});

export function* listUnits(job: Job, { a }: Patterns, products: Indices, ptr: Indices): Steps<Units> {
  const starts = job.alloc('i32', a.rows + 1);
  job.run(chunksKernel, a.rows, { products, ptr, counts: starts });
  const describe = (rows: Indices, chunked: boolean): Indices => {
    const units = job.alloc('i32', 4 * rows.length);
    job.run(describeKernel(chunked), rows.length, { rows, starts, ofA: a.ptr, ptr, units });
    job.free(rows);
    return units;
  };
  const chunks = describe(parentsOf(job, starts, yield* scanToTotal(job, starts)), true);
  job.free(starts);
  return { chunks, small: describe(positionsOf(job, yield* selectSmall(job, a.rows, { products, ptr })), false) };
}

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type
const paramsOf = (arithmetic: Arithmetic) => ({
  ...patternsParam,
  units: input('i32'),
  idx: input('i32'),
  terms: termsParam(arithmetic),
});

const smallKernel = memo((arithmetic: Arithmetic) =>
  kernel('sumSmallRows', paramsOf(arithmetic), (args, item) => {
    const { units, idx, terms } = args;
    const [fromA, toA, begin, end] = unitAt(units, item);
    const [columns, sums, count] = [
      localArray('i32', FEW_PRODUCTS),
      localArray(computeOf(arithmetic.result), FEW_PRODUCTS),
      end.sub(begin),
    ];
    forRange(0, count, (k) => {
      columns.store(k, idx.at(begin.add(k)));
      sums.store(k, terms.zero);
    });
    forRange(fromA, toA, (entry) => {
      const at = variable(0);
      forEachProduct(args, entry, entry.add(1), (column, inA, inB) => {
        whileLoop(
          () => at.add(1).lt(count),
          () => {
            breakIf(columns.at(at).ge(column));
            at.set(at.add(1));
          },
        );
        when(columns.at(at).eq(column), () => sums.update(at, (sum) => terms.add(sum, terms.term(inA, inB))));
      });
    });
    forRange(0, count, (k) => terms.finish(begin.add(k), sums.at(k)));
  }),
);

/**
 * Threads find and multiply their products all at once. Those of one entry of A are in distinct columns, so the adding
 * takes a step for each entry of A that the round has, and those steps touch only workgroup memory.
 */
const chunkKernel = memo((arithmetic: Arithmetic, capabilities: Capabilities) =>
  groupKernel('sumChunks', SUBGROUP, paramsOf(arithmetic), (args, group) => {
    const { units, idx, terms } = args;
    const { thread, size } = group;
    const [fromA, toA, begin, end] = unitAt(units, group.index);
    const [columns, sums, count] = [
      group.shared('i32', CHUNK),
      group.shared(computeOf(arithmetic.result), CHUNK),
      end.sub(begin),
    ];
    const prepare = (k: Expr): void => {
      columns.store(k, idx.at(begin.add(k)));
      sums.store(k, terms.zero);
    };
    forRange(thread, count, prepare, size);
    group.barrier();

    // A short chunk is a whole row or the end of one. Searching B's rows pays only for a row that has been cut.
    const isCut = count.eq(CHUNK).or(group.index.gt(0).and(units.at(group.index.sub(1).max(0).mul(4)).eq(fromA)));
    const range = { all: isCut.not(), least: idx.at(begin), most: idx.at(end.sub(1)) };
    const ends = group.shared('i32', 2);
    walkProducts(group, capabilities, args, [fromA, toA], range, ({ active, column, inA, inB }) => {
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
    });
    forRange(thread, count, (k) => terms.finish(begin.add(k), sums.at(k)), size);
  }),
);

export function valuesOnGpu(
  job: Job,
  patterns: Patterns,
  { small, chunks }: Units,
  idx: Indices,
  { arithmetic, left, right, alpha, out }: Numeric,
): void {
  const terms = { left, right, alpha, out };
  job.run(chunkKernel(arithmetic, job.capabilities), chunks.length / 4, { ...patterns, units: chunks, idx, terms });
  job.run(smallKernel(arithmetic), small.length / 4, { ...patterns, units: small, idx, terms });
}
