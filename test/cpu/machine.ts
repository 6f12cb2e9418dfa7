/** Machines of every kind, each played by a process with its own environment and folders. */
import { execFile, spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Report, Scenario } from './scenarios.js';

const SCRIPT = fileURLToPath(new URL('scenarios.js', import.meta.url));
export const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'lacuna-test-')));
after(() => fs.rmSync(scratch, { recursive: true }));

export function machine(settings: Record<string, string> = {}) {
  const home = fs.mkdtempSync(join(scratch, 'home-'));
  const cache = join(home, '.cache/lacuna');
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, LACUNA_CACHE_DIR: cache, ...settings };
  const options = { env, timeout: 60_000, killSignal: 'SIGKILL' } as const;
  return {
    home,
    cache,
    libraries: () => fs.readdirSync(cache).map((file) => join(cache, file)),
    /** Fails unless the process ends by itself, and well. */
    async run(scenario: Scenario, ...flags: string[]): Promise<Report> {
      const { stdout } = await promisify(execFile)(process.execPath, [...flags, SCRIPT, scenario], options);
      return JSON.parse(stdout);
    },
    /** Starts a process that leads a group of its own. */
    start: (scenario: Scenario) => spawn(process.execPath, [SCRIPT, scenario], { ...options, detached: true }),
  };
}

/** A compiler that is a shell script. */
export function compiler(script: string) {
  const path = join(fs.mkdtempSync(join(scratch, 'bin-')), 'cc');
  fs.writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o700 });
  return path;
}

export const ranOn = (tier: string, compiled: string[] = []) => ({
  result: true,
  tiers: [`cpu ${tier}`],
  compiled,
  warnings: [],
});

/** What the first native kernel of a machine takes. */
export const BOTH = ['pool', 'accumulate'];
