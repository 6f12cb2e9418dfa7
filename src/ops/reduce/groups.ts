/** What a statistic sees of an array: its elements in groups, one for each element of the result. */
import type { Dense } from '../../arrays/array.js';
import { sizeOf, stridesOf } from '../../core/shape.js';
import { trace } from '../../kernels/map/compute.js';
import { sweep } from '../../kernels/map/sweep.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { WalkOperand } from '../../kernels/map/walk.js';
import { totalAcross } from '../../kernels/reduce/across.js';
import { type Monoid, totalsAsOperands, typeOfTotals } from '../../kernels/reduce/totals.js';
import type { Job } from '../../runtime/job.js';

/** A value for each group, as an operand of one axis. */
export type PerGroup = WalkOperand;

/** A function of an element, and of its group's values. */
export type OfElement<R> = (element: Term, ...given: Term[]) => R;

export interface Groups {
  readonly count: number;
  /** Elements a group, implicit ones included. */
  readonly size: number;
  /** Each group's totals of some terms of one dtype. A sum that is given nothing must take an element of 0 to 0. */
  totals(monoid: Monoid, given: readonly PerGroup[], terms: OfElement<Term[]>): PerGroup[];
  /** The row-major index, within each group, of the first element that passes a test. Some element must. */
  firstIndex(given: readonly PerGroup[], passes: OfElement<Term>): PerGroup;
}

/** The axes of an array that a reduction keeps and removes, each in rising order. */
export interface Split {
  readonly kept: readonly number[];
  readonly reduced: readonly number[];
}

/** From this length on, a group that is contiguous is worth a workgroup, or a CPU's vectors, to itself. */
const LONG_GROUP = { gpu: 512, cpu: 32 };

export function denseGroups(job: Job, array: Dense, { kept, reduced }: Split): Groups {
  const { shape, order } = array;
  const sizesOf = (axes: readonly number[]): number[] => axes.map((axis) => shape[axis]);
  const [count, size] = [sizeOf(sizesOf(kept)), sizeOf(sizesOf(reduced))];
  const asStored = order.filter((axis) => reduced.includes(axis));
  const innermost = order.filter((axis) => shape[axis] > 1).at(-1) as number;
  const along = count === 1 || (reduced.includes(innermost) && size >= LONG_GROUP[job.capabilities.schedule]);
  const axes = along ? [...kept, ...asStored] : [...asStored, ...kept];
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
    const out = job.alloc(typeOfTotals(totals), count * formulas.length);
    if (along) sweep(job, domain, [], { monoid, formulas, rows: count, out });
    else totalAcross(job, domain, totals, out);
    return totalsAsOperands(out, formulas.length, [1]);
  }

  return {
    count,
    size,
    totals: (monoid, given, terms) => totalsOver(monoid, given, [], terms),
    firstIndex: (given, passes) =>
      totalsOver('min', given, [{ strides: numbering(reduced) }], (element, index, ...rest) => [
        where(passes(element, ...rest), index, size),
      ])[0],
  };
}
