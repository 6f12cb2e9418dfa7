import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The project's root. Tests run from `.build/test`. */
export const root = fileURLToPath(new URL('../../..', import.meta.url));

/** Test options that skip with a reason when something is missing. With LACUNA_TEST_REQUIRE set, that is a failure. */
export function needs(what: string, present: boolean) {
  if (!present && process.env.LACUNA_TEST_REQUIRE) throw new Error(`These tests need ${what}.`);
  return { skip: !present && `needs ${what}` };
}

export function needsProgram(program: string, args = ['--version']) {
  return needs(program, spawnSync(program, args).status === 0);
}

/** If LACUNA_TEST_DEVICES names the native tier, it must be there, whatever its compiler is called. */
export function needsNative() {
  return process.env.LACUNA_TEST_DEVICES?.includes('native') ? { skip: false } : needsProgram('cc');
}

/** A path among the sample files, which are kept outside the project. */
export function samplePath(name = '') {
  return join(process.env.LACUNA_TEST_DATA ?? join(root, '../shared/data'), name);
}

/** Nothing can install them, so they are required only where LACUNA_TEST_DATA says that they are. */
export function needsSamples() {
  const [what, present] = ['the sample files (set LACUNA_TEST_DATA)', existsSync(samplePath('expected.json'))];
  return process.env.LACUNA_TEST_DATA ? needs(what, present) : { skip: !present && `needs ${what}` };
}

/** A Python with NumPy and SciPy. */
export const python = process.env.LACUNA_PYTHON ?? 'python3';

export function needsScipy() {
  return needs('SciPy (set LACUNA_PYTHON)', spawnSync(python, ['-c', 'import scipy']).status === 0);
}
