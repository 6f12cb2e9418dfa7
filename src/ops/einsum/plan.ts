/** The order of an einsum's contractions, by estimated cost. Entries are taken to be spread evenly. */
import { isAffordable } from '../../arrays/convert.js';
import { sizeOf } from '../../core/shape.js';
import { distinct, type Equation, type Indexes, within, without } from './subscripts.js';

/** What is known of an operand, or is expected of a step's result. */
export interface Estimate {
  readonly indexes: Indexes;
  readonly sparse: boolean;
  readonly entries: number;
}

export type ContractionKind = 'diagonal' | 'sum' | 'dense product' | 'sparse product' | 'fused product';

export interface Step {
  readonly method: ContractionKind;
  /** Operands count from 0, and the steps' results go on from there. In a fused product the sparse one is first. */
  readonly inputs: readonly number[];
  /** A sparse term that a later step multiplies in. A sparse product need not make what that term lacks. */
  readonly mask?: number;
  readonly result: Estimate;
  /** Multiplications, and elements moved. */
  readonly cost: number;
}

interface Term extends Estimate {
  readonly number: number;
}

/** Up to this many operands every order is tried. With more, the cheapest next step is taken. */
const MOST_SEARCHED = 5;
/** What an entry costs to list and put in order for the next step, beside a multiplication. */
const SORTING = 32;
/** What it costs to pick an element from a dense array that is too large for a core's cache. */
const UNCACHED = { elements: 2 ** 17, cost: 4 };

/** Whether the result is sparse: if every operand is and it has an axis, or if two of its axes come from sparse operands. */
export function givesSparse(operands: readonly Estimate[], output: Indexes): boolean {
  const sparse = operands.filter((operand) => operand.sparse);
  const theirs = within(
    output,
    sparse.flatMap(({ indexes }) => indexes),
  );
  return theirs.length >= (sparse.length === operands.length ? 1 : 2);
}

const costOf = (steps: readonly Step[]): number => steps.reduce((sum, { cost }) => sum + cost, 0);

/**
 * A product of `a` and `b` has every path through a hub, though a term that closes the cycle may keep few of them. That
 * term can mask the product if it has all of its indexes; or failing that, all that one side adds.
 */
function masked(step: Step, a: Term, b: Term, terms: readonly Term[]): Step {
  const { result } = step;
  const sides = [without(a.indexes, b.indexes), without(b.indexes, a.indexes)];
  const has = (term: Term, indexes: Indexes): boolean => without(indexes, term.indexes).length === 0;
  const closing = terms
    .filter((term) => term.sparse && sides.every((side) => within(side, term.indexes).length > 0))
    .sort((x, y) => x.entries - y.entries);
  const whole = closing.find((term) => has(term, result.indexes));
  const mask = whole ?? closing.find((term) => sides.some((side) => has(term, side)));
  if (!mask) return step;
  // The shorter of two lists is taken to be half as long.
  const entries = Math.min(Math.ceil(result.entries / 2), whole?.entries ?? Infinity);
  return { ...step, mask: mask.number, result: { ...result, entries }, cost: step.cost - result.entries + entries };
}

class Planner {
  private readonly endsSparse: boolean;

  constructor(
    private readonly equation: Equation,
    operands: readonly Estimate[],
    private readonly mostFactors: number,
  ) {
    this.endsSparse = givesSparse(operands, equation.output);
  }

  /** The steps that leave one operand with no index twice, and none that only it has. */
  simplify(term: Term, others: readonly Term[], next: number): Step[] {
    const steps: Step[] = [];
    const once = distinct(term.indexes);
    const kept = within(once, this.needed(others));
    if (once.length < term.indexes.length) {
      const entries = Math.ceil((term.entries * this.size(once)) / this.size(term.indexes)) || 0;
      steps.push({
        method: 'diagonal',
        inputs: [term.number],
        result: { ...term, indexes: once, entries },
        cost: term.entries,
      });
    }
    if (kept.length < once.length) {
      const { entries } = steps[0]?.result ?? term;
      const result = this.estimate(kept, term.sparse && kept.length > 0, entries);
      steps.push({ method: 'sum', inputs: [steps.length > 0 ? next : term.number], result, cost: entries });
    }
    return steps;
  }

  /** The cheapest way found to bring the terms down to one. */
  contract(terms: readonly Term[], next: number): Step[] {
    if (terms.length === 1) return [];
    const choices = this.choices(terms).sort((a, b) => a.cost - b.cost);
    const plans = choices.slice(0, terms.length <= MOST_SEARCHED ? undefined : 1).map((step) => {
      const rest = terms.filter(({ number }) => !step.inputs.includes(number));
      return [step, ...this.contract([...rest, { ...step.result, number: next }], next + 1)];
    });
    return plans.reduce((best, plan) => (costOf(plan) < costOf(best) ? plan : best));
  }

  private size(indexes: Indexes): number {
    return sizeOf(indexes.map((index) => this.equation.sizes.get(index) as number));
  }

  private needed(others: readonly Term[]): Indexes {
    return [...this.equation.output, ...others.flatMap(({ indexes }) => indexes)];
  }

  private estimate(indexes: Indexes, sparse: boolean, entries: number): Estimate {
    return { indexes, sparse, entries: Math.min(sparse ? Math.ceil(entries) : Infinity, this.size(indexes)) };
  }

  private choices(terms: readonly Term[]): Step[] {
    const neededPast = (used: readonly Term[]): Indexes => this.needed(terms.filter((term) => !used.includes(term)));
    const dense = terms.filter(({ sparse }) => !sparse);
    const steps = terms.flatMap((a, k) =>
      terms.slice(k + 1).map((b) => {
        if (a.sparse === b.sparse) {
          const step = this.pair(a, b, neededPast([a, b]));
          return a.sparse ? masked(step, a, b, terms) : step;
        }
        return this.fused(a.sparse ? a : b, [a.sparse ? b : a], neededPast([a, b]));
      }),
    );
    // A sparse term can take at once all the dense ones that add the same indexes to it, and those that add none.
    for (const tensor of terms.filter(({ sparse }) => sparse)) {
      const added = (term: Term): string => without(term.indexes, tensor.indexes).sort().join('');
      for (const free of new Set(dense.map(added))) {
        const matrices = dense.filter((term) => free !== '' && added(term) === free).slice(0, this.mostFactors);
        const factors = [...dense.filter((term) => added(term) === ''), ...matrices];
        const needed = neededPast([tensor, ...factors]);
        const allOrNone = [0, free.length].includes(within([...free], needed).length);
        if (factors.length > 1 && allOrNone) steps.unshift(this.fused(tensor, factors, needed));
      }
    }
    return steps;
  }

  /** The result has the batch indexes, then those of `a` alone, then those of `b` alone. */
  private pair(a: Term, b: Term, needed: Indexes): Step {
    const shared = within(a.indexes, b.indexes);
    const indexes = within(distinct([...shared, ...a.indexes, ...b.indexes]), needed);
    const products = (a.entries * b.entries) / this.size(shared) || 0;
    const result = this.estimate(indexes, a.sparse && indexes.length > 0, products);
    const cost = products + result.entries + (a.sparse ? SORTING : 1) * (a.entries + b.entries);
    return { method: a.sparse ? 'sparse product' : 'dense product', inputs: [a.number, b.number], result, cost };
  }

  /** The result has the tensor's indexes, then those that the factors add. */
  private fused(tensor: Term, factors: readonly Term[], needed: Indexes): Step {
    const free = distinct(factors.flatMap(({ indexes }) => without(indexes, tensor.indexes)));
    const [rows, columns] = [within(tensor.indexes, needed), within(free, needed)];
    const staysSparse =
      rows.length > 1 || (rows.length === 1 && (this.endsSparse || !isAffordable(this.size(rows), tensor.entries)));
    const entries = Math.min(tensor.entries, this.size(rows)) * this.size(columns);
    const result = this.estimate([...rows, ...columns], staysSparse, entries);
    const reads = factors.reduce((sum, factor) => sum + (factor.entries > UNCACHED.elements ? UNCACHED.cost : 1), 0);
    const cost = tensor.entries * this.size(free) * reads + result.entries * (staysSparse ? SORTING : 1);
    return { method: 'fused product', inputs: [tensor, ...factors].map(({ number }) => number), result, cost };
  }
}

/** `mostFactors` is how many matrices one fused kernel can take. */
export function planEinsum(equation: Equation, operands: readonly Estimate[], mostFactors: number): Step[] {
  const planner = new Planner(equation, operands, mostFactors);
  const terms = operands.map((operand, number) => ({ ...operand, number }));
  const steps: Step[] = [];
  const simplified = terms.map((term, k) => {
    const own = planner.simplify(term, terms.toSpliced(k, 1), terms.length + steps.length);
    steps.push(...own);
    return own.length === 0 ? term : { ...own[own.length - 1].result, number: terms.length + steps.length - 1 };
  });
  return [...steps, ...planner.contract(simplified, terms.length + steps.length)];
}
