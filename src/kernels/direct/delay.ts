/**
 * Delayed pivots. A front can choose only among its own rows, and a pivot that is small beside the entries of its rest
 * makes errors grow. Such a step is moved to a front further up, which has more rows to choose from. A root has them all.
 */
import {
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  struct,
  variable,
  when,
} from '../../compiler/language.js';
import { epsilonOf, realOf } from '../../core/dtype.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { BlockDiagonal, type FactorMethod } from '../dense/block-diagonal.js';
import { forHalves } from '../dense/elimination.js';
import { type FactorType, roughSize } from '../dense/trapezoid.js';
import { advance, field, NONE, records } from '../ordering/records.js';
import { Front, indices } from './fronts.js';
import type { FrontFactors } from './multifrontal.js';
import type { Grouping } from './structure.js';

/** A multiplier may be as large as ε to this power: about 1000 in double precision. */
const GROWTH_POWER = -1 / 5;

const weakKernel = memo((type: FactorType, method: FactorMethod) =>
  kernel(
    'findWeakPivots',
    {
      table: indices,
      owners: indices,
      values: input(type),
      pivots: input(type),
      couplings: input(type),
      origins: indices,
      limit: scalar(realOf(type) as 'f64'),
      isWeak: output('i32'),
    },
    ({ table, owners, values, pivots, couplings, origins, limit, isWeak }, step) => {
      const front = new Front(table, owners.at(step));
      const largest = variable(limit.like(0));
      forHalves(method, (half) => {
        const start = front.factors(values, half).column(step.sub(front.first));
        forRange(front.width, front.height, (i) => largest.set(largest.max(roughSize(values.at(start.add(i))))));
      });
      const D = new BlockDiagonal(method, { pivots, couplings });
      when(largest.gt(D.factorAt(step).eq(0).select(0, limit)), () => {
        isWeak.atomic('max', origins.at(step), 1);
        const { pair } = D.column(step);
        if (pair) isWeak.atomic('max', origins.at(pair.partner), 1);
        // LU's exchanges move a row without its column.
        if (method === 'lu') isWeak.atomic('max', step, 1);
      });
    },
  ),
);

/** 1 for each step, as they were before any exchanges, that should be delayed. */
export function weakSteps(
  job: Job,
  method: FactorMethod,
  { fronts, values, pivots, couplings, origins }: FrontFactors,
): Indices {
  const { n, table, owners } = fronts;
  const [isWeak, limit] = [job.zeros('i32', n), epsilonOf(values.type) ** GROWTH_POWER];
  job.run(
    weakKernel(values.type, method),
    n,
    { table, owners, values, pivots, couplings, origins, limit, isWeak },
    values.length,
  );
  return isWeak;
}

/** Of each old front: where its weak steps go, how many steps it will have, and its new number. */
const FRONTS = records('ancestor', 'next', 'renumbered');

const delayKernel = kernel(
  'delayPivots',
  {
    old: struct({ order: indices, first: indices, parent: indices }),
    count: int,
    isWeak: indices,
    levels: int,
    front: FRONTS,
    found: struct({ order: field, first: field, parent: field }),
    /** The new number of fronts, and the steps that have moved. */
    totals: field,
  },
  ({ old, count, isWeak, levels, front, found, totals }) => {
    const forSteps = (body: (step: Expr, owner: Expr) => void): void =>
      forRange(0, count, (s) =>
        forRange(old.first.at(s), old.first.at(s.add(1)), (step) =>
          body(step, isWeak.at(step).ne(0).select(front.ancestor.at(s), s)),
        ),
      );
    const [kept, placed, moved] = [variable(0), variable(0), variable(0)];
    forRange(0, count, (s) => {
      const [ancestor, weak] = [variable(s), variable(0)];
      forRange(old.first.at(s), old.first.at(s.add(1)), (step) => advance(weak, isWeak.at(step)));
      forRange(0, weak.gt(0).select(levels.min(count), 0), () => ancestor.set(old.parent.at(ancestor).max(ancestor)));
      advance(moved, weak);
      front.ancestor.store(s, ancestor);
      front.next.store(s, 0);
    });
    forSteps((_, owner) => front.next.advance(owner));

    // A front that is left empty is dropped, and its children go to its parent.
    forRange(0, count, (s) => {
      const width = front.next.at(s);
      front.renumbered.store(s, width.eq(0).select(NONE, kept));
      front.next.store(s, placed);
      found.first.store(kept, advance(placed, width));
      advance(kept, width.min(1));
    });
    found.first.store(kept, placed);
    forRange(0, count, (done) => {
      const s = count.sub(done).sub(1);
      const above = old.parent
        .at(s)
        .eq(NONE)
        .select(NONE, front.renumbered.at(old.parent.at(s).max(s)));
      when(
        front.renumbered.at(s).eq(NONE),
        () => front.renumbered.store(s, above),
        () => found.parent.store(front.renumbered.at(s), above),
      );
    });
    forSteps((step, owner) => found.order.store(front.next.advance(owner), old.order.at(step)));
    totals.store(constant('i32', 0), kept);
    totals.store(constant('i32', 1), moved);
  },
);

/** The elements that the kernel touches for each step. */
const TOUCHES = 16;

/** Moves the weak steps up by so many levels, on a CPU, and counts them. */
export function* delayed(
  job: Job,
  old: Grouping,
  isWeak: Indices,
  levels: number,
): Steps<{ grouping: Grouping; moved: number }> {
  const [n, count] = [old.order.length, old.parent.length];
  const found = { order: job.alloc('i32', n), first: job.alloc('i32', count + 1), parent: job.alloc('i32', count) };
  const [front, totals] = [FRONTS.alloc(job, count), job.alloc('i32', 2)];
  job.run(delayKernel, 1, { old, count, isWeak, levels, front, found, totals }, TOUCHES * n);
  const [kept, moved] = yield* job.read(totals);
  return { grouping: { ...found, first: found.first.first(kept + 1), parent: found.parent.first(kept) }, moved };
}
