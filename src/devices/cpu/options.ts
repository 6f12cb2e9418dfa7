import { ArgumentError } from '../../core/errors.js';
import { environment, inNode, nodeModule } from '../../core/node.js';
import { checkChoice, checkInteger, checkOptions } from '../../core/options.js';
import { show } from '../../core/show.js';
import { quota } from './container.js';
import { MAX_THREADS } from './native/pool-source.js';
import { TIER_NAMES, type TierName } from './tier.js';

export interface CpuOptions {
  /** The most threads that a kernel runs on. The default is LACUNA_THREADS, or else one for each core. */
  readonly threads?: number;
  /** Runs every kernel this way. The default is LACUNA_CPU_TIER, or else a choice by size and by what the machine has. */
  readonly tier?: 'js' | 'wasm' | 'native';
  /** In Node, keeps kernels and compiles off the event loop. Operations return at once, and `read()` awaits a result. */
  readonly background?: boolean;
}

export interface CpuSettings {
  readonly threads: number;
  /** With none, each launch takes the one that suits it. */
  readonly tier: TierName | undefined;
}

let cores: number | undefined;

export function countCores(): number {
  cores ??= inNode
    ? Math.min(nodeModule('os').availableParallelism(), quota())
    : (globalThis.navigator?.hardwareConcurrency ?? 1);
  return Math.min(cores, MAX_THREADS);
}

function resolveThreads(threads: unknown): number {
  if (threads !== undefined) return checkInteger('cpu', 'threads', threads, 1, MAX_THREADS);
  const text = environment('LACUNA_THREADS');
  if (text === undefined) return countCores();
  return checkInteger('cpu', 'LACUNA_THREADS', /^\d+$/.test(text) ? Number(text) : text, 1, MAX_THREADS);
}

function resolveTier(tier: unknown): TierName | undefined {
  if (tier !== undefined) return checkChoice('cpu', 'tier', tier, TIER_NAMES);
  const text = environment('LACUNA_CPU_TIER');
  return text === undefined ? undefined : checkChoice('cpu', 'LACUNA_CPU_TIER', text, TIER_NAMES);
}

export function resolveOptions(options: CpuOptions): CpuSettings & { readonly background: boolean } {
  checkOptions('cpu', options, ['threads', 'tier', 'background']);
  const { threads, tier, background = false } = options;
  if (typeof background !== 'boolean') {
    throw new ArgumentError(`cpu: background must be true or false, not ${show(background)}.`);
  }
  return { threads: resolveThreads(threads), tier: resolveTier(tier), background };
}
