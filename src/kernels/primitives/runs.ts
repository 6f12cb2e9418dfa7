/** Runs of equal keys, where a key is a tuple with one word in each of several lists. */
import {
  choose,
  constant,
  type Expr,
  input,
  int,
  kernel,
  list,
  memo,
  output,
  type Source,
  struct,
  type Value,
  type Variable,
  variable,
  view,
} from '../../compiler/language.js';
import { checkedAdd } from '../../compiler/math/integer.js';
import { BLOCK, forTerms } from '../../compiler/math/sum.js';
import type { DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { positionsOf, selected, type Selection, selector } from './select.js';

/** Lists that one kernel compares. The verdict of any further ones is worked out first, and passed as `tail`. */
const MOST_LISTS = 4;

/** A number with the sign of key a − key b, by unsigned words in turn. `tie` stands for the words after these. */
export function compareKeys(lists: readonly Source[], a: Expr, b: Expr, tie: Expr): Expr {
  return lists.reduceRight((later, words) => {
    const [left, right] = [words.at(a).bitcast('u32'), words.at(b).bitcast('u32')];
    return left.eq(right).select(later, left.lt(right).select(-1, 1));
  }, tie);
}

/** Lets a kernel compare each key with the one before it. The first key counts as a rise. */
const steps = memo((width: number) => {
  const lists = list(sequence(Math.min(width, MOST_LISTS)).map(() => input('i32')));
  return view(struct({ lists, tail: input('i32') }), (keys) => {
    const tie = (at: Expr): Expr => (width > MOST_LISTS ? keys.tail.at(at) : constant('i32', 0));
    const before = (at: Expr): Expr => at.sub(1).max(0);
    return {
      sign: (at: Expr): Expr => at.eq(0).select(1, compareKeys(keys.lists, at, before(at), tie(at))),
      differs: (at: Expr): Expr =>
        keys.lists
          .reduce((bits, words) => bits.or(words.at(at).xor(words.at(before(at)))), tie(at))
          .ne(0)
          .or(at.eq(0)),
    };
  });
});

const stepsKernel = memo((width: number) =>
  kernel('compareNeighbours', { step: steps(width), out: output('i32') }, ({ step, out }, at) =>
    out.store(at, step.sign(at)),
  ),
);

const widthOf = (lists: readonly Indices[]): number => Math.min(lists.length, MOST_LISTS + 1);

function stepsOf(job: Job, lists: readonly Indices[]): { lists: readonly Indices[]; tail: Indices | undefined } {
  const rest = lists.slice(MOST_LISTS);
  if (rest.length === 0) return { lists, tail: undefined };
  const tail = job.alloc('i32', rest[0].length);
  job.run(stepsKernel(widthOf(rest)), tail.length, { step: stepsOf(job, rest), out: tail });
  return { lists, tail };
}

const stepSelector = memo((width: number, name: 'selectHeads' | 'selectDescents') =>
  selector(name, { step: steps(width) }, ({ step }, at) =>
    name === 'selectHeads' ? step.differs(at) : step.sign(at).lt(0),
  ),
);

/** The positions that begin a run: those whose key differs from the one before. */
export function selectHeads(job: Job, lists: readonly Indices[], count: number): Steps<Selection> {
  return stepSelector(widthOf(lists), 'selectHeads')(job, count, { step: stepsOf(job, lists) });
}

/** Keys that are out of order nearly always show it early, so a long list has its first few checked first. */
const LONG_LIST = 2 ** 18;
const GLANCE = 2 ** 10;

/** Whether no key is below the one before it. */
export function* isSorted(job: Job, lists: readonly Indices[], count: number): Steps<boolean> {
  if (count <= 1 || lists.length === 0) return true;
  if (
    count > LONG_LIST &&
    !(yield* isSorted(
      job,
      lists.map((list) => list.first(GLANCE)),
      GLANCE,
    ))
  )
    return false;
  const descents = yield* stepSelector(widthOf(lists), 'selectDescents')(job, count, { step: stepsOf(job, lists) });
  job.free(descents.masks, descents.before);
  return descents.count === 0;
}

const runNumbersKernel = kernel('runNumbers', { heads: selected, out: output('i32') }, ({ heads, out }, at) =>
  out.store(at, heads.rank(at.add(1)).sub(1)),
);

/** Which run each position is in. */
export function runNumbers(job: Job, heads: Selection): Indices {
  const out = job.alloc('i32', heads.length);
  job.run(runNumbersKernel, out.length, { heads, out });
  return out;
}

/** How a run's values become one. It keys a kernel, so make each only once. */
export type Fold = (earlier: Value, later: Value) => Value;

/** An i32 sum that overflows is refused. */
export const SUM: Fold = checkedAdd;
export const LAST: Fold = (_, later) => later;

/** Folds the values from `begin` up to `end` into `result`, in order. A long sum does not drift. */
export function foldRange(
  fold: Fold,
  result: Variable<Value>,
  begin: Expr,
  end: Expr,
  valueAt: (at: Expr) => Value,
): void {
  const take = (at: Expr): void => result.set(fold(result, valueAt(at)));
  forTerms(fold === SUM ? [result] : [], begin, end, take, { block: BLOCK.statistic });
}

const foldKernel = memo((type: DType, fold: Fold, permuted: boolean) => {
  const params = {
    starts: input('i32'),
    runs: int,
    length: int,
    order: input('i32'),
    values: input(type),
    out: output(type),
  };
  return kernel('foldRuns', params, ({ starts, runs, length, order, values, out }, run) => {
    const valueAt = (at: Expr): Value => values.at(permuted ? order.at(at) : at);
    const [begin, next] = [starts.at(run), run.add(1)];
    const end = choose(next.lt(runs), () => starts.at(next), length);
    const result = variable(valueAt(begin));
    foldRange(fold, result, begin.add(1), end, valueAt);
    out.store(run, result);
  });
});

/** One value a run, folded from first to last. Position q has the value values[order[q]], or with no order, values[q]. */
export function foldRuns(
  job: Job,
  { starts, order }: { starts: Indices; order?: Indices },
  values: DeviceBuffer<DType>,
  fold: Fold,
): DeviceBuffer<DType> {
  const [runs, { length }] = [starts.length, order ?? values];
  const out = job.alloc(values.type, runs);
  job.run(
    foldKernel(values.type, fold, order !== undefined),
    runs,
    { starts, runs, length, order, values, out },
    length,
  );
  return out;
}

/** `foldRuns` over the runs that `heads` begin: `values` itself, if no key repeats. */
export function foldHeads(job: Job, heads: Selection, values: DeviceBuffer<DType>, fold: Fold): DeviceBuffer<DType> {
  if (heads.count === heads.length) return values;
  const starts = positionsOf(job, heads);
  const folded = foldRuns(job, { starts }, values, fold);
  job.free(starts);
  return folded;
}
