/** A suite is one file in `suites/` that exports `suite`. Its name is the file's. */
import { readdirSync } from 'node:fs';
import type { Backend } from '../runtime/backend.js';
import type { Bench } from './bench.js';

export interface Suite {
  /** One line for `lacuna bench --list`. */
  readonly summary: string;
  /** Whether it has anything to measure on a device. By default it has. */
  suits?(device: Backend): boolean;
  /** Called once for each device. */
  run(bench: Bench): Promise<void>;
}

/** The names of the modules in a folder. */
export function modulesIn(folder: URL): string[] {
  return readdirSync(folder)
    .filter((file) => file.endsWith('.js'))
    .map((file) => file.slice(0, -'.js'.length))
    .sort();
}

export function suiteNames(): string[] {
  return modulesIn(new URL('suites', import.meta.url));
}

/** `name` must be one of `suiteNames()`. */
export async function loadSuite(name: string): Promise<Suite> {
  return ((await import(`./suites/${name}.js`)) as { suite: Suite }).suite;
}
