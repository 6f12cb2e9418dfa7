/**
 * The intermediate representation: structured control flow over typed registers. The builder writes it, and each
 * target has a printer that reads it. Complex numbers and bools in memory are gone by this point, and there are no
 * 64-bit integers, since neither JavaScript nor WGSL has quick ones.
 */

import { type IrOperand, type Place, type Region, type Register, STORED_BYTES } from './operands.js';
import type { TensorInstruction } from './tensor.js';

export * from './operands.js';

/**
 * Pure functions, lane by lane. Floats follow IEEE 754, rounding to nearest, with subnormals; integers wrap.
 *
 * - `div` and `rem` truncate on integers, whose divisor is never 0 (nor −1 under the least i32). `rem` is for integers.
 * - `min`, `max`, `mulHigh` (u32), `shl`, `shr` (by 0 to 31; arithmetic for i32), `popcount` and `clz` are for integers.
 * - `and`, `or`, `xor` and `not` are bitwise on integers and logical on bools.
 * - `round` takes ties to even. `mulAdd` is a·b + c, fused or not as the target likes; nothing else may be fused.
 * - Comparisons are false on NaN, except `ne`. `select` is (condition, then, otherwise), all of the same lanes.
 * - `convert` is between numeric types. Float to integer truncates and saturates, NaN to 0; i32 ↔ u32 keeps the bits.
 * - `bitcast` is between 32-bit types. `highWord` and `lowWord` split an f64 into u32s; `fromWords` joins (high, low).
 * - `pack` makes a vector of its scalar arguments, and `lane` takes (vector, constant lane).
 */
// prettier-ignore
export type Fn =
  | 'add' | 'sub' | 'mul' | 'div' | 'rem' | 'neg' | 'abs' | 'min' | 'max' | 'mulAdd' | 'mulHigh'
  | 'sqrt' | 'floor' | 'ceil' | 'trunc' | 'round'
  | 'and' | 'or' | 'xor' | 'not' | 'shl' | 'shr' | 'popcount' | 'clz'
  | 'eq' | 'ne' | 'lt' | 'le' | 'select'
  | 'convert' | 'bitcast' | 'highWord' | 'lowWord' | 'fromWords'
  | 'pack' | 'lane';

/** Relaxed, on i32 and u32. Each returns the old value. `compareExchange` takes (expected, replacement), and is strong. */
export type AtomicFn = 'add' | 'min' | 'max' | 'and' | 'or' | 'exchange' | 'compareExchange';

/** Which lane is read, for n in 0 to 31: n, this − n, this + n, or this ^ n. Past the ends the result is unspecified. */
export type ShuffleMode = 'index' | 'up' | 'down' | 'xor';

/**
 * All i32. `item` is for item kernels, as is `worker`: which CPU thread is running, below `capabilities.workers`.
 * `group` and `thread` (within the group) are for workgroup kernels.
 */
export type Builtin = 'item' | 'worker' | 'group' | 'thread';

export interface Access {
  /** The index is a multiple of the number of elements moved, so that one wide instruction may move them. */
  readonly aligned?: boolean;
  /** The data is touched once: keep it from pushing other data out of the caches. */
  readonly streaming?: boolean;
  /** Every thread of the workgroup loads this same place, between two barriers. WGSL has to be told. */
  readonly uniform?: boolean;
}

/**
 * An index is a scalar i32 that is not negative, or a u32; the last addition that makes one must not wrap, so that a
 * printer may fold it into the address.
 *
 * A load or store moves consecutive elements, to or from
 * either one register (which may be a vector) or, after `scalarize`, several scalar ones.
 */
export type Instruction =
  | { readonly op: 'compute'; readonly result: Register; readonly fn: Fn; readonly args: readonly IrOperand[] }
  | { readonly op: 'builtin'; readonly result: Register; readonly name: Builtin }
  | { readonly op: 'declare' | 'assign'; readonly variable: Register; readonly value: IrOperand }
  | ({ readonly op: 'load'; readonly results: readonly Register[] } & Place & Access)
  | ({ readonly op: 'store'; readonly values: readonly IrOperand[] } & Place & Access)
  | ({
      readonly op: 'atomic';
      readonly result: Register;
      readonly fn: AtomicFn;
      readonly args: readonly IrOperand[];
    } & Place)
  /** A hint, which a target may ignore. In an item kernel, its index may be out of bounds. */
  | ({ readonly op: 'prefetch' } & Place)
  | { readonly op: 'if'; readonly condition: IrOperand; readonly then: Instructions; readonly otherwise: Instructions }
  /** Repeats until a `break`. */
  | { readonly op: 'loop'; readonly body: Instructions }
  | { readonly op: 'break' }
  /** Every thread of the scope arrives. It orders their accesses to workgroup memory, and with `global` to buffers too. */
  | { readonly op: 'barrier'; readonly scope: 'workgroup' | 'subgroup'; readonly global: boolean }
  /** All 32 threads of the subgroup take part in these two. */
  | {
      readonly op: 'shuffle';
      readonly result: Register;
      readonly mode: ShuffleMode;
      readonly value: IrOperand;
      readonly lane: IrOperand;
    }
  | { readonly op: 'ballot'; readonly result: Register; readonly condition: IrOperand }
  | TensorInstruction;

export type Instructions = readonly Instruction[];

export interface Program {
  /** An identifier. Variants of one kernel share it. */
  readonly name: string;
  /**
   * Threads a workgroup. If undefined, this is an item kernel: the body runs once for each item, in any order, and
   * uses no workgroup memory, barrier or subgroup.
   */
  readonly groupSize: number | undefined;
  /** A hint: how many workgroups should fit on a multiprocessor at once. */
  readonly residents?: number;
  /** Buffers and scalars (never bool), in the order of a launch's arguments. Each one is used. */
  readonly params: readonly (Region | Register)[];
  /** The workgroup and private regions. */
  readonly regions: readonly Region[];
  readonly body: Instructions;
  /** Every id is below this. */
  readonly ids: number;
}

/** Every instruction of a block, nested ones included. */
export function* instructionsOf(block: Instructions): Generator<Instruction> {
  for (const instruction of block) {
    yield instruction;
    if (instruction.op === 'loop') yield* instructionsOf(instruction.body);
    if (instruction.op === 'if') yield* instructionsOf([...instruction.then, ...instruction.otherwise]);
  }
}

/** What an instruction reads, apart from its nested ones. Not for tensor instructions. */
export function operandsOf(one: Instruction): IrOperand[] {
  return [
    ...('index' in one ? [one.index] : []),
    ...('args' in one ? one.args : []),
    ...('values' in one ? one.values : []),
    ...('value' in one ? [one.value] : []),
    ...('condition' in one ? [one.condition] : []),
  ];
}

/** The registers that an instruction gives a value. */
export function madeBy(one: Instruction): readonly Register[] {
  return 'results' in one ? one.results : 'result' in one ? [one.result] : 'variable' in one ? [one.variable] : [];
}

/** The ids of the registers that are assigned after they are declared. Every other one keeps its value. */
export function assignedIn(block: Instructions): Set<number> {
  return new Set([...instructionsOf(block)].flatMap((one) => (one.op === 'assign' ? [one.variable.id] : [])));
}

export function workgroupBytes(program: Program): number {
  return program.regions
    .filter((region) => region.space === 'workgroup')
    .reduce((bytes, region) => bytes + Math.ceil((region.length * STORED_BYTES[region.stored]) / 16) * 16, 0);
}
