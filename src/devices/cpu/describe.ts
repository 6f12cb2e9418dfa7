import { ifAllowed, inNode, nodeModule } from '../../core/node.js';
import type { Device } from '../../runtime/device.js';
import { cpu, type CpuDevice } from './device.js';
import { TIER_NAMES, TierMissing, type TierName } from './tier.js';
import { tiers, type TierSlot } from './tiers.js';

export interface CpuDescription {
  readonly model: string;
  readonly threads: number;
  /** The tier that large operands run on; undefined if none can. */
  readonly tier: TierName | undefined;
  /** Each tier, fastest first, with what it runs on or why it cannot run. */
  readonly tiers: readonly { name: TierName; available: boolean; detail: string }[];
  /** What would make this machine faster, as sentences. */
  readonly advice: readonly string[];
}

/** Opens every tier to see what this machine has, which may take a compile. */
export function describeCpu(device: Device = cpu()): CpuDescription {
  const { threads, tier: pinned } = device as CpuDevice;
  const found = TIER_NAMES.map((name) => {
    const slot: TierSlot = tiers[name];
    const tier = slot.start();
    const remedy = slot.failure instanceof TierMissing ? slot.failure.advice : `Repair the ${name} tier.`;
    const detail = tier?.detail ?? slot.failure?.message ?? '';
    return { name, available: tier !== undefined, detail, advice: tier ? tier.advice : remedy };
  });
  const best = found.findIndex(({ available }) => available);
  const advice = found.slice(0, best + 1 || undefined).flatMap((one) => one.advice ?? []);
  if (pinned && pinned !== found[best]?.name) advice.push(`The ${pinned} tier is pinned: unset LACUNA_CPU_TIER.`);
  return {
    model: (inNode && ifAllowed(() => nodeModule('os').cpus()[0]?.model.trim())) || 'CPU',
    threads,
    tier: pinned ?? found[best]?.name,
    tiers: found.map(({ name, available, detail }) => ({ name, available, detail })),
    advice,
  };
}
