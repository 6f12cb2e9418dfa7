/** An einsum's plan, as people read it. */
import { checkArgumentCount } from '../../core/options.js';
import type { Tensor } from '../../arrays/array.js';
import { sizeOf } from '../../core/shape.js';
import { checkEinsum, endsSparse, planOf } from './einsum.js';
import type { ContractionKind } from './plan.js';

export interface EinsumStep {
  /** What the step computes, as in `'ijk,k->ij'`. An axis under `...` has a Greek letter. */
  readonly subscripts: string;
  readonly method: ContractionKind;
  /** The operands count from 0, and the steps' results go on from there. */
  readonly inputs: readonly number[];
  /** For a sparse product, the operand or result whose pattern spares it the entries that a later step would drop. */
  readonly mask?: number;
  /** Whether its result is sparse, and about how many elements that stores. */
  readonly sparse: boolean;
  readonly entries: number;
  /** About how many multiplications and moves it takes. */
  readonly cost: number;
}

export interface EinsumPlan {
  readonly steps: readonly EinsumStep[];
  /** The sum of the steps' costs. */
  readonly cost: number;
  /** A line for each step. */
  toString(): string;
}

const rounded = (count: number): string => count.toLocaleString('en-US', { maximumSignificantDigits: 2 });

export function explain(subscripts: unknown, arrays: readonly Tensor[]): EinsumPlan {
  const [equation, terms] = checkEinsum(subscripts, arrays);
  const names = equation.inputs.map((indexes) => indexes.join(''));
  const planned = planOf(equation, terms);
  const size = sizeOf(equation.output.map((index) => equation.sizes.get(index) as number));
  const endsDense = !endsSparse(equation, terms);
  const steps = planned.map(({ method, inputs, mask, result: made, cost }, k): EinsumStep => {
    // The last step's entries are spread out, if the result is dense.
    const result = endsDense && k === planned.length - 1 ? { ...made, sparse: false, entries: size } : made;
    const name = result.indexes.join('');
    names.push(name);
    const written = `${inputs.map((number) => names[number]).join()}->${name}`;
    return {
      subscripts: written,
      method,
      inputs,
      ...(mask !== undefined && { mask }),
      sparse: result.sparse,
      entries: result.entries,
      cost,
    };
  });
  const lines = steps.map(
    (step, k) =>
      `${k + 1}. ${step.subscripts}: ${step.method}${step.mask === undefined ? '' : ` masked by ${names[step.mask]}`}, cost about ${rounded(step.cost)}; ${step.sparse ? 'sparse' : 'dense'}, about ${rounded(step.entries)} stored`,
  );
  const cost = steps.reduce((sum, step) => sum + step.cost, 0);
  return {
    steps,
    cost,
    toString() {
      checkArgumentCount('toString', arguments, 0);
      return lines.join('\n') || 'A view: there is nothing to compute.';
    },
  };
}
