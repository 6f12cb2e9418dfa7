/** Which tiers this process has. Each is opened on first need, and one that fails is left alone from then on. */
import { inNode } from '../../core/node.js';
import { openJs } from './js-tier.js';
import { openNative } from './native/tier.js';
import { type Tier, TierMissing, type TierName } from './tier.js';

export class TierSlot<T extends Tier = Tier> {
  /** The device and the tier, as a trace names them. */
  readonly label: string;
  /** The tier, if it is open already. */
  opened: T | undefined;
  /** Why it compiles no more kernels. */
  failure: Error | undefined;
  private warned = false;

  constructor(
    readonly name: TierName,
    private readonly open: () => T,
  ) {
    this.label = `cpu ${name}`;
  }

  /** The result of `use`, or undefined if the tier is missing or fails, now or earlier. */
  attempt<R>(use: (tier: T) => R): R | undefined {
    if (this.failure) return undefined;
    try {
      return use((this.opened ??= this.open()));
    } catch (error) {
      this.failure = error as Error;
      return undefined;
    }
  }

  /** Says, once, that a slower tier is standing in for this one. */
  warn(): void {
    if (this.warned || !this.failure || this.failure instanceof TierMissing) return;
    this.warned = true;
    const message = `Lacuna's ${this.name} tier failed, so a slower one is used: ${this.failure.message}`;
    if (inNode) process.emitWarning(message, { code: 'LACUNA_TIER' });
    else console.warn(message);
  }
}

export const tiers = {
  native: new TierSlot('native', openNative),
  wasm: new TierSlot<Tier>('wasm', () => {
    throw new TierMissing('it is not built yet');
  }),
  js: new TierSlot('js', openJs),
};
