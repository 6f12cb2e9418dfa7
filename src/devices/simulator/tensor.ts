/**
 * The tensor instructions, checked. Background work touches its memory both when it starts and when it is awaited, so
 * whatever disturbs it between the two is a race, and whatever uses its result early gets NaN or a stale sum.
 */
import type { HostArray } from '../../core/dtype.js';
import { fromHalf } from '../../core/half.js';
import { sequence } from '../../core/shape.js';
import { SUBGROUP } from '../../compiler/builder/workgroup.js';
import type { Place } from '../../compiler/ir/program.js';
import {
  type FragmentProduct,
  PANEL,
  PANEL_SIDE,
  type Panels,
  placeInPanel,
  placeOfPlace,
  SUM_PLACES,
  TEAM,
  type TensorInstruction,
} from '../../compiler/ir/tensor.js';
import { printOperand } from '../../compiler/js/expressions.js';
import type { Shadow } from './shadow.js';

type Where = readonly [data: HostArray, shadow: Shadow, index: number];
type Factor = readonly [...Where, extent: number, linesAlongDepth: boolean];

const HALF_NAN = 0x7e00;

function storeRun([data, shadow, index]: Where, run: ArrayLike<number>): void {
  shadow.reach('writes', index, run.length, true);
  data.set(run, index);
  for (let k = 0; k < run.length; k++) shadow.stored(index + k, false);
}

/** Every element is needed by the team, and each thread answers for an equal share of them. */
function touchShare([, shadow, index, extent]: Factor, seat: number): void {
  const length = extent * PANEL_SIDE;
  shadow.reach('multiplies', index, PANEL, true);
  shadow.load(index + (seat * length) / TEAM, length / TEAM, false);
}

/** Reads a factor's 64 elements at one place on its outer axis, once each. */
function readerOf([data, , index, , linesAlongDepth]: Factor): (outer: number) => number[] {
  const known: number[][] = [];
  return (outer) => {
    const [panel, within] = [index + Math.floor(outer / PANEL_SIDE) * PANEL, outer % PANEL_SIDE];
    const placeOf = (p: number): number => (linesAlongDepth ? placeInPanel(within, p) : placeInPanel(p, within));
    return (known[outer] ??= sequence(PANEL_SIDE).map((p) => fromHalf(data[panel + placeOf(p)])));
  };
}

/** The factor that follows another. */
function deeper([data, shadow, index, extent, linesAlongDepth]: Factor): Factor {
  return [data, shadow, index + extent * PANEL_SIDE, extent, linesAlongDepth];
}

/** The depth of each element in a row of a paired factor. `words` has each of the team's threads' places. */
function depthsIn(words: readonly (readonly number[])[], row: number): number[] {
  const depths = sequence(PANEL_SIDE).map((stored) => {
    const [seat, word, bit] = placeOfPlace(row % PANEL_SIDE, stored);
    return 4 * (stored >> 1) + ((words[seat][2 * Math.floor(row / PANEL_SIDE) + word] >>> bit) & 3);
  });
  if (depths.every((depth, k) => k === 0 || depths[k - 1] < depth)) return depths;
  throw new TypeError(`Row ${row} of a paired factor has a pair whose places do not rise.`);
}

/** One thread's work in the background. */
export class Background {
  private uncommitted: (() => void)[] = [];
  private readonly batches: (() => void)[][] = [];
  private readonly products: (() => void)[] = [];

  startCopy([data, shadow, index]: Where, target: Where, count: number, condition: boolean): void {
    shadow.checkAlignment('copies from', index, count);
    if (condition) shadow.load(index, count, true);
    const run = condition ? data.slice(index, index + count) : Array<number>(count).fill(0);
    storeRun(target, Array<number>(count).fill(data instanceof Uint16Array ? HALF_NAN : NaN));
    this.uncommitted.push(() => storeRun(target, run));
  }

  commitCopies(): void {
    this.batches.push(this.uncommitted);
    this.uncommitted = [];
  }

  awaitCopies(pending: number): void {
    for (const finish of this.batches.splice(0, this.batches.length - pending).flat()) finish();
  }

  startProduct(thread: number, a: Factor, b: Factor, add: (terms: number[]) => void, places?: number[][]): void {
    const seat = thread % TEAM;
    const factors = places ? [a, b, deeper(b)] : [a, b];
    const [[rowOf, ...columnsOf], [top, left]] = [factors.map(readerOf), SUM_PLACES.ofSeat(seat)];
    const [words, depths] = [places?.slice(thread - seat), [] as number[][]];
    const touch = (): void => factors.forEach((factor) => touchShare(factor, seat));
    touch();
    const terms = sequence((a[3] * b[3]) / TEAM).map((k) => {
      const [i, j] = SUM_PLACES.ofSum(k, b[3]);
      const columns = columnsOf.map((columnOf) => columnOf(left + j));
      const own = (depths[i] ??= words ? depthsIn(words, top + i) : sequence(PANEL_SIDE));
      const elementAt = (depth: number): number => columns[Math.floor(depth / PANEL_SIDE)][depth % PANEL_SIDE];
      return rowOf(top + i).reduce((sum, value, p) => sum + value * elementAt(own[p]), 0);
    });
    this.products.push(() => (touch(), add(terms)));
  }

  awaitProducts(pending: number): void {
    for (const finish of this.products.splice(0, this.products.length - pending)) finish();
  }
}

/** What a thread adds to its sums, in their order. `held` has each thread's elements of A's fragments, and then of B's. */
export function fragmentTerms(held: readonly (readonly number[])[], thread: number, fragmentsOfA: number): number[] {
  const [first, seat] = [thread - (thread % SUBGROUP), thread % SUBGROUP];
  const [row, column] = [seat >> 2, 2 * (seat & 3)];
  const terms: number[] = [];
  for (let i = 0; i < fragmentsOfA; i++) {
    for (let j = fragmentsOfA; 2 * j < held[thread].length; j++) {
      for (let outer = column; outer < column + 2; outer++) {
        let sum = 0;
        for (let t = 0; t < 4; t++) {
          const a = held[first + 4 * row + t];
          const b = held[first + 4 * outer + t];
          sum += a[2 * i] * b[2 * j] + a[2 * i + 1] * b[2 * j + 1];
        }
        terms.push(sum);
      }
    }
  }
  return terms;
}

/** The threads of a subgroup show their fragments, `meet`, and then each works out its own sums. */
export function printFragmentProduct({ sums, a, b }: FragmentProduct, meet: string): string {
  const additions = sums.flat(2).map(({ id }, k) => `v${id} += terms[${k}];`);
  return `shown[thread] = [${[...a, ...b].flat().map(printOperand).join(', ')}]; ${meet}
    { const terms = fragmentTerms(held, thread, ${a.length}); ${additions.join('')} }`;
}

const printWhere = ({ region, index }: Place): string => `m${region.id}, s${region.id}, ${printOperand(index)}`;
const printFactor = (panels: Panels): string => `[${printWhere(panels)}, ${panels.extent}, ${panels.linesAlongDepth}]`;

/** Whether a card needs all the threads of a team to give this instruction together. */
export function isForTeam({ action }: TensorInstruction): boolean {
  return action === 'startProduct' || action === 'awaitProducts';
}

/** A thread sends a number that is the same for two just if they name the same panels, and shows any places. */
export function printArrival(step: TensorInstruction): string {
  if (step.action !== 'startProduct') return 'sent[thread] = 0;';
  return `sent[thread] = ${printOperand(step.a.index)} * ${step.a.region.length} + ${printOperand(step.b.index)};
    shown[thread] = [${(step.places ?? []).map(printOperand).join(', ')}];`;
}

/** A call on the thread's variable `background`. */
export function printTensor(step: Exclude<TensorInstruction, FragmentProduct>): string {
  const call = (...args: unknown[]): string => `(background ??= new Background()).${step.action}(${args.join(', ')});`;
  switch (step.action) {
    case 'startCopy':
      return call(
        `[${printWhere(step.source)}]`,
        `[${printWhere(step.target)}]`,
        step.count,
        printOperand(step.condition),
      );
    case 'commitCopies':
      return call();
    case 'startProduct': {
      const additions = step.sums.map(({ id }, k) => `v${id} = Math.fround(v${id} + terms[${k}]);`);
      const add = `(terms) => {${additions.join('')}}`;
      return call('thread', printFactor(step.a), printFactor(step.b), add, step.places ? 'held' : 'undefined');
    }
    default:
      return call(step.pending);
  }
}
