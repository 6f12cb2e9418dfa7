/** Which tiers this process has. Each is opened on first need, and one that fails is left alone from then on. */
import { inNode } from '../../core/node.js';
import { openJs } from './js-tier.js';
import { openRawMemory } from './native/foreign.js';
import { openNative } from './native/tier.js';
import { type Tier, TierMissing, type TierName } from './tier.js';
import { openWasm } from './wasm/tier.js';

export class TierSlot<T extends Tier = Tier> {
  /** The device and the tier, as a trace names them. */
  readonly label: string;
  /** The tier, if it is open already. */
  opened: T | undefined;
  /** Why it cannot be used. */
  failure: Error | undefined;
  private warned = false;

  constructor(
    readonly name: TierName,
    private readonly make: () => T,
  ) {
    this.label = `cpu ${name}`;
  }

  /** The tier, or undefined if it is missing or broken. This compiles nothing. */
  open(): T | undefined {
    return this.attempt(() => (this.opened ??= this.make()));
  }

  /** As `open`, and ready for its first kernel. */
  start(): T | undefined {
    const tier = this.open();
    return this.attempt(() => {
      tier?.start?.();
      return tier;
    });
  }

  /** Says, once, that a slower tier is standing in for this one. */
  warn(failure: Error): void {
    if (this.warned || failure instanceof TierMissing) return;
    this.warned = true;
    const message = `Lacuna's ${this.name} tier failed, so a slower one is used: ${failure.message}`;
    if (inNode) process.emitWarning(message, { code: 'LACUNA_TIER' });
    else console.warn(message);
  }

  private attempt(step: () => T | undefined): T | undefined {
    if (this.failure) return undefined;
    try {
      return step();
    } catch (error) {
      this.failure = error as Error;
      return undefined;
    }
  }
}

export const tiers = {
  native: new TierSlot('native', openNative),
  wasm: new TierSlot('wasm', openWasm),
  js: new TierSlot('js', openJs),
};

/** Makes addresses work in this thread, in the safest way if it `mayBeTerminated`, and otherwise in the quickest. */
export function reachRawMemory(mayBeTerminated: boolean): boolean {
  if (mayBeTerminated || !openRawMemory()) tiers.native.start();
  return openRawMemory();
}
