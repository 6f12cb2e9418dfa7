/**
 * What a pass of the radix sort is on either schedule: count each tile's digits, scan the counts in order of
 * (digit, tile), then move each tile's rows to where its counts say.
 */
import { type ArgumentsOf, type Expr, input, int, type Kernel, output, struct, view } from '../../compiler/language.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** The digit is (key >> shift) & mask. */
const digit = view(struct({ shift: int, mask: int }), ({ shift, mask }) => ({
  mask,
  of: (key: Expr): Expr => key.shr(shift).and(mask),
}));

const common = { keys: input('i32'), length: int, tiles: int, tileLength: int, digit };

export const countParams = { ...common, counts: output('i32') };
export const moveParams = { ...common, offsets: input('i32'), keysOut: output('i32') };

/** The arguments of a move. `columns` are those that travel with the key. */
export interface Move extends ArgumentsOf<typeof moveParams> {
  readonly tiles: number;
  readonly length: number;
  readonly digit: { readonly shift: number; readonly mask: number };
  readonly columns: readonly { readonly from: DeviceBuffer; readonly to: DeviceBuffer }[];
}

export interface RadixSchedule {
  /** The widest digit. */
  readonly bits: number;
  readonly tileLength: number;
  readonly count: Kernel<ArgumentsOf<typeof countParams>>;
  move(job: Job, args: Move): void;
}
