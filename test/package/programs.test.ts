// The examples, and every `ts` block of the manual that is not marked `no-run`, run as whole programs.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, it } from 'node:test';
import { promisify } from 'node:util';
import { transformSync } from 'esbuild';
import { root } from '../support/needs.js';

const filesIn = (folder: string, ending: string) =>
  (readdirSync(join(root, folder), { recursive: true }) as string[])
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));

async function runs(program: string) {
  const cwd = mkdtempSync(join(tmpdir(), 'lacuna-'));
  try {
    await assert.doesNotReject(promisify(execFile)(process.execPath, [program], { cwd, timeout: 120_000 }));
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

describe('the examples', () => {
  for (const path of filesIn('.build/package/examples', '.js')) it(`${path} runs`, () => runs(join(root, path)));
});

describe('the manual', () => {
  for (const page of ['README.md', ...filesIn('docs', '.md')]) {
    const text = readFileSync(join(root, page), 'utf8');
    for (const { 1: source, index } of text.matchAll(/^```ts\n(.*?)^```/gms)) {
      const line = text.slice(0, index).split('\n').length;
      it(`${page}, line ${line} runs`, () => {
        const program = join(root, '.build/package/manual', `${page}.${line}.js`);
        mkdirSync(dirname(program), { recursive: true });
        writeFileSync(program, transformSync(source, { loader: 'ts', format: 'esm', target: 'node20' }).code);
        return runs(program);
      });
    }
    it(`${page} links only to files that exist`, () => {
      const targets = [...text.replace(/```.*?```|`.*?`/gs, '').matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(
        (match) => match[1],
      );
      assert.deepEqual(
        targets.filter((target) => !existsSync(join(root, dirname(page), target))),
        [],
      );
    });
  }
});
