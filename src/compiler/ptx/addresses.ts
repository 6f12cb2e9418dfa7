import {
  assignedIn,
  instructionsOf,
  type IrOperand,
  type Place,
  type Program,
  type Region,
  STORED_BYTES,
} from '../ir/program.js';
import type { PtxAssembly } from './assembly.js';

export const SPACES: Record<Region['space'], string> = { global: 'global', workgroup: 'shared', private: 'local' };

/** The most elements that are moved from an index into an offset. PTX allows 32 bits, but a card's instruction has 24. */
const LARGEST_FOLDED = 2 ** 19;

/** Prints the address of a place, `bytes` further on. */
export type Address = (bytes?: number) => string;

/** Turns places into addresses: 64 bits wide in buffers, which may pass 4 GiB, and 32 in the other spaces. */
export class Addresses {
  /** The register that holds each region's start. */
  readonly bases = new Map<Region, string>();
  /** The i32 registers that are another plus a small constant. */
  private readonly sums = new Map<IrOperand, { index: IrOperand; offset: number }>();
  /** The i32 registers that are a base plus an offset from memory, as a gather's indices are. */
  private readonly gathered = new Map<IrOperand, readonly IrOperand[]>();

  constructor(
    private readonly code: PtxAssembly,
    program: Program,
  ) {
    // The assembler cannot share one address among x[i], x[i + 1], …, since for all it knows the 32-bit sum wraps.
    // We know better: it would be negative. But i must still have the value that it had at the sum.
    const changing = assignedIn(program.body);
    const loaded = new Set<IrOperand>();
    for (const instruction of instructionsOf(program.body)) {
      if (instruction.op === 'load') instruction.results.forEach((result) => loaded.add(result));
      if (instruction.op !== 'compute' || instruction.fn !== 'add' || instruction.result.type !== 'i32') continue;
      const [index, step] = instruction.args;
      const isSmall = step.kind === 'constant' && step.value >= 0 && step.value < LARGEST_FOLDED;
      const isSteady = index.kind === 'constant' || !changing.has(index.id);
      if (isSmall && isSteady) this.sums.set(instruction.result, { index, offset: step.value });
      if (loaded.has(step) && isSteady) this.gathered.set(instruction.result, instruction.args);
    }
  }

  of(place: Place): Address {
    const { code } = this;
    const { region } = place;
    const { index, offset } = this.sums.get(place.index) ?? { index: place.index, offset: 0 };
    const size = STORED_BYTES[region.stored];
    // Likewise, gathers from one base share its address.
    const terms = (region.space === 'global' && this.gathered.get(place.index)) || [index];
    const opcode = index.type === 'u32' ? 'mad.wide.u32' : 'mad.wide.s32';
    const start = terms.reduce(
      (from, term) =>
        region.space === 'global'
          ? code.define('d', opcode, code.operand(term), size, from)
          : code.define('r', 'mad.lo.s32', code.operand(term), size, from),
      this.bases.get(region) as string,
    );
    return (bytes = 0) => `[${start}+${offset * size + bytes}]`;
  }
}
