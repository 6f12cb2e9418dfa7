/** A workgroup's walk over the products of one row, with every thread busy whatever the lengths of B's rows. */
import { bisect, constant, type Expr, forRange, variable, when, type Workgroup } from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { groupSum } from '../primitives/collective.js';
import type { BoundPatterns } from './factors.js';

/** Rounds whose loads are in flight together. More waste more on a short row. */
const AT_ONCE = 4;

/** One thread's product in a round. Threads take them in order, so `inA` never falls from one thread to the next. */
export interface Turn {
  /** False for the threads that a last round has no product for. They repeat the one before. */
  readonly active: Expr;
  readonly column: Expr;
  readonly inA: Expr;
  readonly inB: Expr;
}

/** The columns from `least` to `most`, unless `all` holds. */
export interface ColumnRange {
  readonly all: Expr;
  readonly least: Expr;
  readonly most: Expr;
}

/**
 * Takes A's entries [begin, end) a workgroup at a time, lays their products end to end, and has `round` called by every
 * thread for each workgroup's worth. It does its loads, and returns the rest of its work, which is done in order.
 * With a `range`, only the products in those columns are visited.
 */
export function walkProducts(
  group: Workgroup,
  capabilities: Capabilities,
  { a, b }: BoundPatterns,
  [begin, end]: readonly Expr[],
  range: ColumnRange | undefined,
  round: (turn: Turn) => () => void,
  atOnce = AT_ONCE,
): void {
  const { thread, size } = group;
  const [offsets, shifts] = [group.shared('i32', size + 1), group.shared('i32', size)];

  function walkBatch(batch: Expr): void {
    const [from, to] = [variable(0), variable(0)];
    when(batch.add(thread).lt(end), () => {
      const inner = a.idx.at(batch.add(thread));
      from.set(b.ptr.at(inner));
      to.set(b.ptr.at(inner.add(1)));
      if (!range) return;
      when(range.all.not(), () => {
        from.set(bisect(from, to, (at) => b.idx.at(at).ge(range.least)));
        to.set(bisect(from, to, (at) => b.idx.at(at).gt(range.most)));
      });
    });
    const { before, total } = groupSum(group, capabilities, to.sub(from));
    offsets.store(thread, before);
    shifts.store(thread, from.sub(before));
    when(thread.eq(0), () => offsets.store(size, total));
    const count = group.agreed(offsets, size);

    const beginRound = (first: Expr): (() => void) => {
      const product = first.add(thread).min(count.sub(1));
      let owner = constant('i32', 0);
      for (let step = size / 2; step >= 1; step /= 2)
        owner = offsets.at(owner.add(step)).le(product).select(owner.add(step), owner);
      const inB = shifts.at(owner).add(product);
      return round({ active: first.add(thread).lt(count), column: b.idx.at(inB), inA: batch.add(owner), inB });
    };
    function takeRounds(first: Expr): void {
      const finishers = sequence(atOnce).map((k) => beginRound(first.add(k * size)));
      finishers.forEach((finish, k) => (k === 0 ? finish() : when(count.sub(first).gt(k * size), finish)));
    }
    forRange(0, count, takeRounds, atOnce * size);
    group.barrier();
  }
  forRange(begin, end, walkBatch, size);
}
