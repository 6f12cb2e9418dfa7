/** A suite is one file in `suites/` that exports `suite`. Its name is the file's. */
import type { Backend } from '../runtime/backend.js';
import type { Bench } from './bench.js';
import { loadModule, modulesIn } from './folders.js';

export interface Suite {
  /** One line for `lacuna bench --list`. */
  readonly summary: string;
  /** Whether it has anything to measure on a device. By default it has. */
  suits?(device: Backend): boolean;
  /** Called once for each device. */
  run(bench: Bench): Promise<void>;
}

export function suiteNames(): string[] {
  return modulesIn('bench/suites');
}

/** `name` must be one of `suiteNames()`. */
export async function loadSuite(name: string): Promise<Suite> {
  return (await loadModule<{ suite: Suite }>('bench/suites', name)).suite;
}
