/**
 * Indirect accesses. A gather is written as scalar loads and a `pack`, which every target can run. Where its indices
 * lie side by side in memory, x86 can do better, and so it is found again here.
 */
import {
  assignedIn,
  type Instruction,
  instructionsOf,
  type IrOperand,
  type Place,
  type Program,
} from '../ir/program.js';

/** Lane k is region[base + indices[k]]. Neither region is ever written. */
export interface Gather extends Pick<Place, 'region'> {
  readonly base: IrOperand | undefined;
  readonly indices: Place;
}

export class Indirections {
  private readonly makers = new Map<IrOperand, Instruction>();
  private readonly assigned: Set<number>;

  constructor({ body }: Program) {
    this.assigned = assignedIn(body);
    for (const one of instructionsOf(body)) {
      if (one.op === 'compute') this.makers.set(one.result, one);
      if (one.op === 'load' && one.results.length === 1) this.makers.set(one.results[0], one);
    }
  }

  /** The terms of an index that is a base plus a narrow offset from memory. Many such indices share one base. */
  baseAndOffset(index: IrOperand): readonly IrOperand[] | undefined {
    const terms = this.termsOf(index);
    const stored = terms && this.placeOf(terms[1])?.region.stored;
    return stored === 'u16' || stored === 'u8' ? terms : undefined;
  }

  /** The gather that a `pack` of these lanes amounts to, if any. */
  gatherOf(lanes: readonly IrOperand[]): Gather | undefined {
    const traced = lanes.map((lane) => this.trace(lane));
    const [first] = traced;
    const follows = (lane: typeof first, k: number): boolean =>
      lane !== undefined &&
      lane.region === first?.region &&
      lane.base === first.base &&
      lane.indices.region === first.indices.region &&
      lane.from === first.from &&
      lane.by === first.by + k;
    return traced.every(follows) ? first : undefined;
  }

  /** One lane as a gather of its own, whose index is at `from` plus the constant `by`. */
  private trace(lane: IrOperand): (Gather & { from: IrOperand; by: number }) | undefined {
    const element = this.placeOf(lane);
    if (element?.index.type !== 'i32') return undefined;
    const [base, offset] = this.termsOf(element.index) ?? [];
    const indices = this.placeOf(offset ?? element.index);
    const [from, by] = (indices && this.termsOf(indices.index)) ?? [];
    if (!indices || by?.kind !== 'constant') return undefined;
    return { region: element.region, base, indices, from, by: by.value };
  }

  /** Where a value was loaded from, if loading it again later would give the same. */
  private placeOf(value: IrOperand): Place | undefined {
    const maker = this.makers.get(value);
    return maker?.op === 'load' && !maker.region.written && this.isFixed(maker.index) ? maker : undefined;
  }

  private termsOf(index: IrOperand): readonly IrOperand[] | undefined {
    const maker = this.makers.get(index);
    const isSum = maker?.op === 'compute' && maker.fn === 'add' && index.type === 'i32';
    return isSum && maker.args.every((term) => this.isFixed(term)) ? maker.args : undefined;
  }

  private isFixed(operand: IrOperand): boolean {
    return operand.kind === 'constant' || !this.assigned.has(operand.id);
  }
}
