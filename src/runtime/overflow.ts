/**
 * Integers are exact or refused. A kernel that finds one that does not fit sets a word on the device, and the host
 * reads that word once: when the job ends, or after a recording has run. Jobs with no such kernel have no word.
 */
import { DTypeError } from '../core/errors.js';
import type { Indices } from './buffer.js';
import type { Block } from './pool.js';

/** As much of a device as a flag needs. */
export interface FlagDevice {
  readonly defaultDType: string;
  read(source: { block: Block; offset: number; bytes: number }, target: Int32Array): Promise<void> | undefined;
  clear(block: Block, bytes: number): void;
}

/** Words on a device that are read after a recording has run. Unless the first is 0, the run has failed. */
export interface Flag {
  readonly buffer: Indices;
  error(device: FlagDevice, words: Int32Array): Error;
}

export class OverflowFlag implements Flag {
  /** Those whose kernels may set it. */
  readonly operations = new Set<string>();

  constructor(readonly buffer: Indices) {}

  error({ defaultDType }: FlagDevice): DTypeError {
    return new DTypeError(
      `${[...this.operations].join(' or ')}: integer overflow: a value, or a step towards one, cannot be held exactly. i32 holds −2³¹ to 2³¹ − 1. Convert the operands with astype('${defaultDType}') to work in floats.`,
    );
  }
}

/** Throws if any flag is set, and leaves them all clear for the next run. */
export function checkFlags(device: FlagDevice, flags: readonly Flag[]): Promise<void> | undefined {
  const words = flags.map(({ buffer }) => new Int32Array(buffer.length));
  const arrivals = flags.flatMap(
    ({ buffer: { block, bytes } }, k) => device.read({ block, offset: 0, bytes }, words[k]) ?? [],
  );
  const judge = (): undefined => {
    const raised = flags.filter((_, k) => words[k][0] !== 0);
    for (const { buffer } of raised) device.clear(buffer.block, buffer.bytes);
    if (raised.length > 0) throw raised[0].error(device, words[flags.indexOf(raised[0])]);
  };
  return arrivals.length > 0 ? Promise.all(arrivals).then(judge) : judge();
}
