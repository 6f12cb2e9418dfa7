/**
 * What a pass of the radix sort is on either schedule: count each tile's digits, scan the counts in order of
 * (digit, tile), then move each tile's rows to where its counts say.
 */
import {
  type ArgumentsOf,
  type Expr,
  input,
  int,
  type Kernel,
  list,
  type Memory,
  output,
  type Param,
  type Source,
  struct,
  type Value,
  view,
} from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';

/** The digit is (key >> shift) & mask. */
const digit = view(struct({ shift: int, mask: int }), ({ shift, mask }) => ({
  mask,
  of: (key: Expr): Expr => key.shr(shift).and(mask),
}));

const common = { keys: input('i32'), length: int, tiles: int, tileLength: int, digit };

export const countParams = { ...common, counts: output('i32') };

type Columns = Param<{ from: Source<Value>; to: Memory<Value> }[], readonly { from: DeviceBuffer; to: DeviceBuffer }[]>;

const fixedMoveParams = { ...common, offsets: input('i32'), keysOut: output('i32') };

type MoveParams = typeof fixedMoveParams & { columns: Columns };

/** `types` are those of the columns that travel with the key. */
export function moveParams(types: readonly ElementType[]): MoveParams {
  return { ...fixedMoveParams, columns: list(types.map((type) => struct({ from: input(type), to: output(type) }))) };
}

export interface RadixSchedule {
  /** The widest digit. */
  readonly bits: number;
  readonly tileLength: number;
  readonly count: Kernel<ArgumentsOf<typeof countParams>>;
  readonly move: (...types: ElementType[]) => Kernel<ArgumentsOf<MoveParams>>;
}
