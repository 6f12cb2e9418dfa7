/** What a reduction computes. Every statistic is built from sums, minima and maxima of formulas. */
import {
  cast,
  constant,
  type Expr,
  type Memory,
  type Value,
  type Variable,
  variable,
} from '../../compiler/language.js';
import { markInexact, markingAdd } from '../../compiler/math/integer.js';
import { maximum, minimum } from '../../compiler/math/order.js';
import { BLOCK, doubled, forTerms } from '../../compiler/math/sum.js';
import { computeOf, type DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import { type Formula, leaf } from '../map/formula.js';
import type { WalkOperand } from '../map/walk.js';

/** A `wholeSum` is of whole numbers, in i32 or f64. If it cannot be held exactly it is marked, for `refuseMarked`. */
export type Monoid = 'sum' | 'wholeSum' | 'min' | 'max';

const COMBINE: Record<Monoid, (a: Value, b: Value) => Value> = {
  sum: (a, b) => a.add(b),
  wholeSum: (a, b) => markInexact(markingAdd(a, b) as Expr),
  min: minimum,
  max: maximum,
};

/** Several totals of one kind, over formulas of one dtype, which is not bool. Total k of output i is at i·count + k. */
export interface Totals {
  readonly monoid: Monoid;
  readonly formulas: readonly Formula[];
}

export function typeOfTotals({ formulas }: Totals): DType {
  return computeOf(formulas[0].dtype);
}

/** The totals' arithmetic inside a kernel, on lists with a value for each. */
export class Accumulator {
  /** With `isDoubled`, a running sum of f32 is kept in f64. */
  constructor(
    private readonly totals: Totals,
    private readonly isDoubled = false,
  ) {}

  get count(): number {
    return this.totals.formulas.length;
  }

  get type(): DType {
    return typeOfTotals(this.totals);
  }

  get identity(): Value[] {
    const { monoid, formulas } = this.totals;
    return formulas.map(({ dtype }) => {
      const [least, most] = dtype === 'i32' ? [-(2 ** 31), 2 ** 31 - 1] : [-Infinity, Infinity];
      const part = { sum: 0, wholeSum: 0, min: most, max: least }[monoid];
      return constant(this.isDoubled && monoid === 'sum' ? doubled(computeOf(dtype)) : dtype, { re: part, im: part });
    });
  }

  readonly combine = (earlier: readonly Value[], later: readonly Value[]): Value[] =>
    earlier.map((a, k) => COMBINE[this.totals.monoid](a, later[k]));

  start(from: readonly Value[] = this.identity): Variable<Value>[] {
    return from.map((value) => variable(value));
  }

  add(running: readonly Variable<Value>[], values: readonly Value[]): void {
    this.set(
      running,
      this.combine(
        running,
        values.map((value) => cast(value, running[0].type)),
      ),
    );
  }

  /** `forRange`, for a body that adds to `running`, which then does not drift. */
  forTerms(
    running: readonly Variable<Value>[],
    begin: Expr | number,
    end: Expr,
    body: (index: Expr) => void,
    step = 1,
  ): void {
    forTerms(this.totals.monoid === 'sum' ? running : [], begin, end, body, { step, block: BLOCK.statistic });
  }

  set(running: readonly Variable<Value>[], values: readonly Value[]): void {
    running.forEach((total, k) => total.set(values[k]));
  }

  load(memory: Pick<Memory<Value>, 'at'>, output: Expr): Value[] {
    return this.totals.formulas.map((_, k) => memory.at(output.mul(this.count).add(k)));
  }

  addTo(memory: Memory<Value>, output: Expr, values: readonly Value[]): void {
    this.store(memory, output, this.combine(this.load(memory, output), values));
  }

  store(memory: Memory<Value>, output: Expr, values: readonly Value[], offset: Expr | number = 0): void {
    const first = output.mul(this.count).add(offset);
    values.forEach((value, k) => memory.store(first.add(k), cast(value, memory.type)));
  }
}

/** Each of `count` interleaved totals as an operand, given the strides of their outputs. */
export function totalsAsOperands(buffer: DeviceBuffer, count: number, strides: readonly number[]): WalkOperand[] {
  return sequence(count).map((offset) => ({
    buffer,
    offset,
    strides: strides.map((stride) => stride * count),
  }));
}

/** The totals that combine partial ones, which are the first operands. */
export function ofPartials(totals: Totals): Totals {
  return { monoid: totals.monoid, formulas: totals.formulas.map((_, k) => leaf('operand', k, typeOfTotals(totals))) };
}
