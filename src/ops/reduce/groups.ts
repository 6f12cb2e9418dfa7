/** What a statistic sees of an array: its elements in groups, one for each element of the result. */
import type { Dense } from '../../arrays/array.js';
import type { DType } from '../../core/dtype.js';
import { memo } from '../../core/memo.js';
import { sequence, sizeOf, stridesOf } from '../../core/shape.js';
import { inOrder, trace, traceTypes } from '../../kernels/map/compute.js';
import { castTo } from '../../kernels/map/formula.js';
import { type Outcome, sweep, tabulate } from '../../kernels/map/sweep.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { WalkOperand } from '../../kernels/map/walk.js';
import { totalAcross } from '../../kernels/reduce/across.js';
import { type Monoid, type Totals, totalsAsOperands, typeOfTotals } from '../../kernels/reduce/totals.js';
import type { Job } from '../../runtime/job.js';

/** A value for each group, as an operand of one axis. */
export type PerGroup = WalkOperand;

/** A function of an element, and of its group's values. */
export type OfElement<R> = (element: Term, ...given: Term[]) => R;

/** How a group's totals make its result. */
export interface Finish {
  readonly dtype: DType;
  readonly build: (...totals: Term[]) => Term;
}

/** Each group's result, in a pass of its own. */
export function finished(job: Job, count: number, totals: readonly PerGroup[], { dtype, build }: Finish): PerGroup {
  const { domain, formulas } = trace(job, [count], totals, build);
  return inOrder(tabulate(job, domain, castTo(formulas[0], dtype)));
}

export interface Groups {
  readonly count: number;
  /** Elements a group, implicit ones included. */
  readonly size: number;
  /**
   * Each group's totals of some terms of one dtype, or with `finish`, the one value that they make. A sum that is given
   * nothing must take an element of 0 to 0.
   */
  totals(monoid: Monoid, given: readonly PerGroup[], terms: OfElement<Term[]>, finish?: Finish): PerGroup[];
  /** The row-major index, within each group, of the first element that passes a test. Some element must. */
  firstIndex(given: readonly PerGroup[], passes: OfElement<Term>): PerGroup;
}

/** The axes of an array that a reduction keeps and removes, each in rising order. */
export interface Split {
  readonly kept: readonly number[];
  readonly reduced: readonly number[];
}

/** The split that removes the axes whose bits are set in `mask`. */
export const splitOf = memo((rank: number, mask: number): Split => ({
  kept: sequence(rank).filter((axis) => !((mask >> axis) & 1)),
  reduced: sequence(rank).filter((axis) => (mask >> axis) & 1),
}));

/** From this length on, a group that is contiguous is worth a workgroup, or a CPU's vectors, to itself. */
const LONG_GROUP = { gpu: 512, cpu: 32 };

function outcomeOf(job: Job, totals: Totals, { dtype, build }: Finish): Outcome {
  const { formulas, scalars } = traceTypes(
    job,
    totals.formulas.map(() => typeOfTotals(totals)),
    build,
  );
  return { formula: castTo(formulas[0], dtype), scalars };
}

export function denseGroups(job: Job, array: Dense, { kept, reduced }: Split): Groups {
  const { shape, order } = array;
  const sizesOf = (axes: readonly number[]): number[] => axes.map((axis) => shape[axis]);
  const [count, size] = [sizeOf(sizesOf(kept)), sizeOf(sizesOf(reduced))];
  const asStored = order.filter((axis) => reduced.includes(axis));
  const innermost = order.filter((axis) => shape[axis] > 1).at(-1) as number;
  const along = count === 1 || (reduced.includes(innermost) && size >= LONG_GROUP[job.capabilities.schedule]);
  const axes = kept.length === 0 ? asStored : along ? kept.concat(asStored) : asStored.concat(kept);
  /** The strides that number the positions of some axes, row-major. */
  const numbering = (some: readonly number[], step = 1): number[] => {
    const strides = stridesOf(sizesOf(some));
    return axes.map((axis) => (strides[some.indexOf(axis)] ?? 0) * step);
  };
  const strides = stridesOf(shape, order);
  const elements = { buffer: array.data.value, strides: axes.map((axis) => strides[axis]) };

  function totalsOver(
    monoid: Monoid,
    given: readonly PerGroup[],
    extra: WalkOperand[],
    terms: OfElement<Term[]>,
    finish?: Finish,
  ): PerGroup[] {
    const spread = given.map((one) => ({ ...one, strides: numbering(kept, one.strides[0]) }));
    const operands = [elements, ...extra, ...spread];
    // With nothing to read, the sizes of the other axes may be past what a stride can hold.
    const { domain, formulas } =
      size * count === 0
        ? trace(
            job,
            [0],
            operands.map((one) => ({ ...one, strides: [1] })),
            terms,
          )
        : trace(job, sizesOf(axes), operands, terms);
    const totals = { monoid, formulas };
    if (along && finish) {
      const out = job.alloc(finish.dtype, count);
      sweep(job, domain, [], { monoid, formulas, rows: count, out, outcome: outcomeOf(job, totals, finish) });
      return [inOrder(out)];
    }
    const out = job.alloc(typeOfTotals(totals), count * formulas.length);
    if (along) sweep(job, domain, [], { monoid, formulas, rows: count, out });
    else totalAcross(job, domain, totals, out);
    const all = totalsAsOperands(out, formulas.length, [1]);
    return finish ? [finished(job, count, all, finish)] : all;
  }

  return {
    count,
    size,
    totals: (monoid, given, terms, finish) => totalsOver(monoid, given, [], terms, finish),
    firstIndex: (given, passes) =>
      totalsOver('min', given, [{ strides: numbering(reduced) }], (element, index, ...rest) => [
        where(passes(element, ...rest), index, size),
      ])[0],
  };
}
