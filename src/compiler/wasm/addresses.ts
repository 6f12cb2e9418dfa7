/** Where accesses go. Each part of an address is worked out as seldom as it can be, and a constant is the access's offset. */
import {
  assignedIn,
  type Instructions,
  instructionsOf,
  type IrOperand,
  type Place,
  type Program,
  STORED_BYTES,
} from '../ir/program.js';
import { changedIn } from './tidy.js';

export const FRAME_BYTES = 2 ** 16;

/** An access's offset does not wrap. With steps this short, an address before its buffer still lies in the frame. */
const LONGEST_STEP = FRAME_BYTES / STORED_BYTES.f64;

/** An index, as the sum of the terms that stay the same through the innermost loop, the others, and a constant. */
export interface Terms {
  readonly fixed: readonly IrOperand[];
  readonly moving: readonly IrOperand[];
  readonly step: number;
}

export class Indices {
  /** The sums of two operands that keep their values, by their results. */
  private readonly sums = new Map<number, readonly IrOperand[]>();
  /** In an innermost loop, the registers that it gives a value. */
  private changed: Set<number> | undefined;

  constructor({ body }: Program) {
    const assigned = assignedIn(body);
    const keepsValue = (operand: IrOperand): boolean => operand.kind === 'constant' || !assigned.has(operand.id);
    for (const one of instructionsOf(body)) {
      if (one.op !== 'compute' || one.fn !== 'add' || one.result.type !== 'i32') continue;
      if (one.args.every(keepsValue)) this.sums.set(one.result.id, one.args);
    }
  }

  within<T>(loop: Instructions, emit: () => T): T {
    this.changed = changedIn(loop);
    const code = emit();
    this.changed = undefined;
    return code;
  }

  termsOf({ index }: Place): Terms {
    const [from, by] = this.addendsOf(index) ?? [];
    const step = by?.kind === 'constant' && by.value >= 0 && by.value <= LONGEST_STEP ? by.value : 0;
    const start = step > 0 ? from : index;
    const { changed } = this;
    if (!changed) return { fixed: [], moving: [start], step };
    const moves = (operand: IrOperand): boolean => operand.kind === 'register' && changed.has(operand.id);
    const split = (operand: IrOperand): IrOperand[] => {
      const terms = (moves(operand) && this.addendsOf(operand)?.flatMap(split)) || [];
      return terms.every(moves) ? [operand] : terms;
    };
    const terms = split(start);
    return { fixed: terms.filter((term) => !moves(term)), moving: terms.filter(moves), step };
  }

  private addendsOf(operand: IrOperand): readonly IrOperand[] | undefined {
    return operand.kind === 'register' ? this.sums.get(operand.id) : undefined;
  }
}
