/**
 * A formula of two matrices in compressed rows, whose patterns differ.
 *
 * A first pass records each step of their merge as a bit in four masks. The second compares nothing: counting bits
 * tells it where any entry comes from and goes, so on a GPU its loads and stores are coalesced.
 */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  list,
  memo,
  type Memory,
  output,
  pack,
  type Param,
  scalar,
  type Source,
  struct,
  unpack,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { same } from '../../compiler/math/order.js';
import type { DType } from '../../core/dtype.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import type { Scalar } from '../../core/scalar.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { scanToTotal } from '../primitives/scan.js';
import { emit, type Formula, type TypedScalar } from './formula.js';
import { MergeSteps, WORD } from './merge-steps.js';

/** A record's words are the masks `takesA`, `takesB`, `hasB` and `stored`, then the first entry of A and B. */
const RECORD = 8;
const ALL = 2 ** WORD - 1;
/** A CPU item takes enough records to hide its search. */
const recordsAnItem = (onGpu: boolean): number => (onGpu ? 1 : 256);

/** Buffers that the second pass takes, apart from the overflow flag. */
export const MERGE_BUFFERS = 8;

export interface Side extends Csr {
  readonly fill: Scalar;
}

export interface Merge {
  /** Over operands 0 and 1. */
  readonly formula: Formula;
  readonly scalars: readonly TypedScalar[];
  readonly fill: Scalar;
  /** Whether an entry of only one matrix is dropped if the formula there equals `fill`. */
  readonly dropsLone: boolean;
}

type SideParams = {
  ptr: Indexes;
  idx: Indexes;
  values: Param<Source<Value>, DeviceBuffer>;
  fill: Param<Value, Scalar>;
  nnz: typeof int;
};
type Indexes = ReturnType<typeof input<'i32'>>;
type Shared = Record<'A' | 'B', Param<BoundOf<SideParams>, Side>> & {
  scalars: Param<Value[], readonly Scalar[]>;
  fill: Param<Value, Scalar>;
  steps: typeof int;
};

/** What both passes are given. `types` are those of A, B and the formula's scalars. */
function sharedParams(result: DType, [typeA, typeB, ...scalars]: readonly DType[]): Shared {
  const side = (type: DType): Shared['A'] =>
    struct({ ptr: input('i32'), idx: input('i32'), values: input(type), fill: scalar(type), nnz: int });
  const values = list<Value, Scalar>(scalars.map((type) => scalar(type)));
  return { A: side(typeA), B: side(typeB), scalars: values, fill: scalar(result), steps: int };
}

function valueOf(formula: Formula, { scalars }: BoundOf<Shared>, operands: readonly Value[]): Value {
  return emit([formula], ({ kind, slot }) =>
    kind === 'scalar' ? scalars[slot] : kind === 'operand' ? operands[slot] : undefined,
  )[0];
}

/** A side's entry at `at` if `has`, and otherwise its fill. The load is clamped, so that nothing branches. */
function entryOf({ values, fill, nnz }: BoundOf<Shared>['A'], at: Expr, has: Expr): Value {
  return has.select(values.at(at.min(nnz.sub(1))) as Value, fill);
}

const countBelow = (mask: Expr, bit: Expr): Expr => mask.and(bit.sub(1)).popcount().to('i32');
const bitOf = (step: Expr): Expr => constant('u32', 1).shl(step.and(WORD - 1));

const recordKernel = memo((formula: Formula | undefined, onGpu: boolean, ...types: DType[]) => {
  const span = recordsAnItem(onGpu);
  const params = {
    ...sharedParams(formula?.dtype ?? 'bool', types),
    rows: int,
    records: output('u32'),
    counts: output('i32'),
  };
  return kernel('mergeSteps', params, (args, item) => {
    const { A, B, rows, steps, records, counts, fill } = args;
    const path = new MergeSteps(A, B, rows, item.mul(span * WORD));
    const owed = variable(path.isWithinPair());

    const lastWord = item
      .add(1)
      .mul(span)
      .min(steps.shr(Math.log2(WORD)).add(1));
    forRange(item.mul(span), lastWord, (word) => {
      const [firstA, firstB, length] = [path.a.get(), path.b.get(), steps.sub(word.mul(WORD)).min(WORD)];
      const { rowEnds, takesB, pairs } = onGpu ? path.stepByStep(length) : path.runByRun();
      const entries = length.eq(WORD).select(ALL, bitOf(length).sub(1)).and(rowEnds.not());
      const [takesA, stored] = [entries.and(takesB.not()), variable(entries.and(pairs.shl(1).or(owed).not()))];
      owed.set(pairs.shr(WORD - 1));
      if (formula) {
        const lone = stored.and(pairs.not());
        const dropFill = (bit: Expr, ...operands: Value[]): void =>
          stored.set(stored.xor(same(valueOf(formula, args, operands), fill).select(bit, 0)));
        forEachBit(lone.and(takesA), (bit) => dropFill(bit, A.values.at(firstA.add(countBelow(takesA, bit))), B.fill));
        forEachBit(lone.and(takesB), (bit) => dropFill(bit, A.fill, B.values.at(firstB.add(countBelow(takesB, bit)))));
      }
      records.store(word.mul(RECORD), pack<Expr>([takesA, takesB, takesB.or(pairs), stored]), { aligned: true });
      records.store(word.mul(RECORD).add(4), pack([firstA, firstB]).to('u32'), { aligned: true });
      counts.store(word, stored.popcount().to('i32'));
    });
  });
});

const writeKernel = memo((formula: Formula, onGpu: boolean, ...types: DType[]) => {
  const params = {
    ...sharedParams(formula.dtype, types),
    records: input('u32'),
    offsets: input('i32'),
    idx: output('i32'),
    values: output(formula.dtype),
  };
  return kernel('mergeEntries', params, (args, item) => {
    const { A, B, records, offsets, idx } = args;
    const word = onGpu ? item.shr(Math.log2(WORD)) : item;
    const [takesA, takesB, hasB, stored] = unpack(records.vectorAt(word.mul(RECORD), 4, { aligned: true }));
    const [firstA, firstB] = unpack(records.vectorAt(word.mul(RECORD).add(4), 2, { aligned: true }).to('i32'));
    const first = offsets.at(word);
    const sourcesOf = (bit: Expr): Expr[] => [firstA.add(countBelow(takesA, bit)), firstB.add(countBelow(takesB, bit))];
    const write = (bit: Expr, column: Expr, operands: Value[]): void => {
      const to = first.add(countBelow(stored, bit));
      idx.store(to, column);
      (args.values as Memory<Value>).store(to, valueOf(formula, args, operands));
    };
    if (onGpu) {
      const bit = bitOf(item);
      return when(stored.and(bit).ne(0), () => {
        const [[a, b], inA, inB] = [sourcesOf(bit), takesA.and(bit).ne(0), hasB.and(bit).ne(0)];
        const column = inA.select(A.idx.at(a.min(A.nnz.sub(1))), B.idx.at(b.min(B.nnz.sub(1))));
        write(bit, column, [entryOf(A, a, inA), entryOf(B, b, inB)]);
      });
    }
    // A loop for each kind of entry leaves a CPU nothing to guess.
    for (const [inA, inB] of [
      [true, true],
      [true, false],
      [false, true],
    ]) {
      forEachBit(stored.and(inA ? takesA : takesA.not()).and(inB ? hasB : hasB.not()), (bit) => {
        const [a, b] = sourcesOf(bit);
        write(bit, inA ? A.idx.at(a) : B.idx.at(b), [inA ? A.values.at(a) : A.fill, inB ? B.values.at(b) : B.fill]);
      });
    }
  });
});

function forEachBit(mask: Expr, visit: (bit: Expr) => void): void {
  const left = variable(mask);
  whileLoop(
    () => left.ne(0),
    () => {
      const rest = left.and(left.sub(1));
      visit(left.xor(rest));
      left.set(rest);
    },
  );
}

const pointersKernel = kernel(
  'mergePointers',
  { ptrA: input('i32'), ptrB: input('i32'), records: input('u32'), offsets: input('i32'), ptr: output('i32') },
  ({ ptrA, ptrB, records, offsets, ptr }, row) => {
    const step = ptrA.at(row).add(ptrB.at(row)).add(row);
    const word = step.shr(Math.log2(WORD));
    ptr.store(row, offsets.at(word).add(countBelow(records.at(word.mul(RECORD).add(3)), bitOf(step))));
  },
);

/** Whether `mergeRows` takes matrices of these sizes: each needs an entry to clamp its loads to, and the steps must fit an i32. */
export function canMergeRows(entriesA: number, entriesB: number, rows: number): boolean {
  return entriesA > 0 && entriesB > 0 && entriesA + entriesB + rows <= MAX_ENTRIES;
}

export function* mergeRows(job: Job, A: Side, B: Side, { formula, scalars, fill, dropsLone }: Merge): Steps<Csr> {
  const { rows, cols } = A;
  const steps = A.nnz + B.nnz + rows;
  const words = Math.floor(steps / WORD) + 1;
  const types = [A.values.type, B.values.type, ...scalars.map(({ dtype }) => dtype)];
  const [records, offsets] = [job.alloc('u32', words * RECORD), job.alloc('i32', words + 1)];
  const args = { A, B, scalars: scalars.map(({ value }) => value), fill, steps, records, offsets };

  const record = recordKernel(dropsLone ? formula : undefined, job.onGpu, ...types);
  job.run(
    record,
    Math.ceil(words / recordsAnItem(job.onGpu)),
    { ...args, fill: dropsLone && fill, rows, counts: offsets },
    steps,
  );
  const nnz = yield* scanToTotal(job, offsets);
  const [ptr, idx, values] = [job.alloc('i32', rows + 1), job.alloc('i32', nnz), job.alloc(formula.dtype, nnz)];
  job.run(writeKernel(formula, job.onGpu, ...types), job.onGpu ? steps : words, { ...args, idx, values }, steps);
  job.run(pointersKernel, rows + 1, { ptrA: A.ptr, ptrB: B.ptr, records, offsets, ptr });
  job.free(records, offsets);
  return { rows, cols, nnz, ptr, idx, values };
}
