/** The ways in which a CPU can run a kernel. They give the same bits, and differ in speed and in time to start. */
import type { Program } from '../../compiler/ir/program.js';
import type { Launch } from '../../runtime/backend.js';
import type { HostBlock } from './memory.js';

/** Fastest first. */
export const TIER_NAMES = ['native', 'wasm', 'js'] as const;
export type TierName = (typeof TIER_NAMES)[number];

/**
 * Runs a launch on at most `threads`. It returns false, having done nothing, if the operands do not fit its tier. The
 * tiers that work in place can leave out the items before `first`.
 */
export type Runner = (launch: Launch<HostBlock>, threads: number, first?: number) => boolean;

/** Records a launch's use of its operands. After a native call, this is also what has kept them from the collector. */
export function touchOperands({ program, args }: Launch<HostBlock>): void {
  for (let k = 0; k < args.length; k++) {
    const arg = args[k];
    const param = program.params[k];
    if (typeof arg !== 'number') arg.block.touch(param.kind === 'region' && param.written);
  }
}

export interface Tier {
  /** What it runs on, for people. */
  readonly detail: string;
  /** What would make it faster. */
  readonly advice?: string;
  /** Does now whatever the first kernel would wait for. */
  start?(): void;
  /** With `fused`, `mulAdd` may round once. */
  compile(program: Program, fused: boolean): Runner;
}

/** A tier that this machine simply does not have. Unlike a failure, that is no cause for a warning. */
export class TierMissing extends Error {
  constructor(
    reason: string,
    readonly advice?: string,
  ) {
    super(reason);
  }
}
