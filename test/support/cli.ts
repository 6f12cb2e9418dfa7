import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';

export const MAIN = fileURLToPath(new URL('../../package/dist/cli/main.js', import.meta.url));

/** A folder that holds `files`, in which the command line runs as a user would run it. It is removed after the tests. */
export function workspace(files: Record<string, string | Uint8Array> = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'lacuna-cli-'));
  after(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);

  /** A string of arguments is split at its spaces. */
  function lacuna(args: string | string[], options: { input?: string | Uint8Array; env?: NodeJS.ProcessEnv } = {}) {
    const { status, stdout, stderr } = spawnSync(
      process.execPath,
      [MAIN, ...(typeof args === 'string' ? args.split(' ') : args)],
      { cwd: folder, input: options.input, env: { ...process.env, ...options.env }, timeout: 120_000 },
    );
    return {
      status,
      bytes: stdout,
      stdout: String(stdout),
      stderr: String(stderr),
      json: () => JSON.parse(String(stdout)),
    };
  }
  const path = (name: string) => join(folder, name);
  return { folder, path, lacuna, text: (name: string) => readFileSync(path(name), 'utf8') };
}

/** A Matrix Market file of these rows' non-zeros. */
export function matrixMarket(rows: number[][]) {
  const lines = rows.flatMap((row, i) =>
    row.flatMap((value, j) => (value === 0 ? [] : `${i + 1} ${j + 1} ${value}\n`)),
  );
  return `%%MatrixMarket matrix coordinate real general\n${rows.length} ${rows[0].length} ${lines.length}\n${lines.join('')}`;
}
