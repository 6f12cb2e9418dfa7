// The examples, and every `ts` block of the manual that is not marked `no-run`, run as whole programs.
// The manual's must print what their comments show, and its links must lead somewhere.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { describe, it } from 'node:test';
import { promisify } from 'node:util';
import { transformSync } from 'esbuild';
import { root } from '../support/needs.js';
import { shows, withChecks } from './shown.js';

const filesIn = (folder: string, ending: string) =>
  (readdirSync(join(root, folder), { recursive: true }) as string[])
    .filter((name) => name.endsWith(ending))
    .map((name) => join(folder, name));

/** What a program prints. It rejects if the program fails. */
async function outputOf(program: string) {
  const cwd = mkdtempSync(join(tmpdir(), 'lacuna-'));
  try {
    return (await promisify(execFile)(process.execPath, [program], { cwd, timeout: 120_000 })).stdout;
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

describe('the examples', () => {
  for (const path of filesIn('.build/package/examples', '.js'))
    it(`${path} runs`, () => assert.doesNotReject(outputOf(join(root, path))));
});

const withoutCode = (text: string) => text.replace(/^```.*?^```/gms, '');

/** The anchors that GitHub gives to a page's headings. */
const anchorsOf = (path: string) =>
  [...withoutCode(readFileSync(path, 'utf8')).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );

function leadsSomewhere(page: string, link: string) {
  const [file, anchor] = link.split('#');
  const path = file ? join(root, dirname(page), file) : join(root, page);
  return existsSync(path) && (!anchor || anchorsOf(path).includes(anchor));
}

describe('the manual', () => {
  it('is held to the digits, the brackets and the words that it shows', () => {
    assert.ok(shows('true about [0.45, 3]', 'true Float64Array(2) [ 0.447, 2.9999 ]'));
    for (const wrong of [
      'true [0.45, 3]',
      'true about [0.44, 3]',
      'false about [0.45, 3]',
      'true about 0.45 3',
      'true',
    ])
      assert.ok(!shows(wrong, 'true [ 0.447, 3 ]'), wrong);
  });

  for (const page of ['README.md', 'CHANGELOG.md', ...filesIn('docs', '.md')]) {
    const text = readFileSync(join(root, page), 'utf8');
    for (const { 1: source, index } of text.matchAll(/^```ts\n(.*?)^```/gms)) {
      const line = text.slice(0, index).split('\n').length;
      it(`${page}, line ${line} runs, and prints what it shows`, async () => {
        const path = join(root, '.build/package/manual', `${page}.${line}.js`);
        const { program, check } = withChecks(source);
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, transformSync(program, { loader: 'ts', format: 'esm', target: 'node20' }).code);
        check(await outputOf(path));
      });
    }
    it(`${page} links only to files and headings that exist`, () => {
      const prose = withoutCode(text).replace(/`.*?`/gs, '');
      const links = [...prose.matchAll(/\]\((?!https?:)([^)]+)/g)].map((match) => match[1]);
      assert.deepEqual(
        links.filter((link) => !leadsSomewhere(page, link)),
        [],
      );
    });
  }
});
