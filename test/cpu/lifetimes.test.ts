import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { needsProgram } from '../support/needs.js';
import { scratch } from './machine.js';

const SCRIPT = fileURLToPath(new URL('lifetimes.js', import.meta.url));

async function run(...args: string[]) {
  const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', SCRIPT, ...args]);
  return JSON.parse(stdout);
}

describe('arrays that are dropped in a loop that never yields', () => {
  for (const options of [{}, { tier: 'wasm' }, { background: true }]) {
    it(`are collected, and no longer counted, on cpu(${JSON.stringify(options)})`, async () => {
      const { peak, used, sum } = await run('garbage', JSON.stringify(options));
      assert.deepEqual({ used, sum }, { used: 1, sum: 2 ** 17 });
      if (options.background) assert.ok(peak < 70, `${peak} MiB were allocated ahead of the worker`);
    });
  }

  it('give their memory to later results, and those that are kept stay whole', needsProgram('cc'), async () => {
    assert.deepEqual(await run('survivors'), [0, 7, 14, 21, 28, 35, 42, 49, 56, 63]);
  });

  it('do not swell the Wasm heap with no C compiler, nor does a large array that is seldom used', async () => {
    const env = { ...process.env, LACUNA_CC: join(scratch, 'absent'), LACUNA_CACHE_DIR: join(scratch, 'empty') };
    const { stdout } = await promisify(execFile)(process.execPath, [SCRIPT, 'dropped'], { env });
    const { used, pooled } = JSON.parse(stdout);
    assert.equal(pooled, 0);
    assert.ok(used >= 36 && used < 600, `${used} MiB are counted, of 1236 that were made and 36 that are live`);
  });
});

describe('a worker that is terminated', needsProgram('cc'), () => {
  const MOMENTS = {
    start: 'at its first large operation',
    background: 'with its background device busy',
    write: 'as it writes',
  };
  for (const [job, moment] of Object.entries(MOMENTS)) {
    it(`${moment} leaves the process alive, and no file but whole ones`, async () => {
      // The path is too long for a socket's.
      const folder = fs.mkdtempSync(join(scratch, 'long'.repeat(process.platform === 'linux' ? 30 : 0) + 'w'));
      assert.deepEqual(await run('terminate', job, folder), Array(3).fill(job === 'write' ? 'x.npy' : ''));
    });
  }
});
