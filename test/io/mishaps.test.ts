import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, closeSync, openSync, readdirSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { dense } from '../../src/index.js';
import { read, readDense, write } from '../../src/io/index.js';
import { market, scratchFolder } from './support.js';

const WRITER = fileURLToPath(new URL('writer.js', import.meta.url));

/** Starts the writer, after a shell command that sets its limits. */
function startWriter(args: string[], limits = 'true') {
  const child = spawn('sh', ['-c', `${limits} && exec "$@"`, 'sh', process.execPath, WRITER, ...args]);
  const ending = Promise.all([text(child.stdout), once(child, 'close')]);
  return { child, ended: ending.then(([printed, [status, signal]]) => ({ printed, end: signal ?? status })) };
}

function oldFile() {
  const folder = scratchFolder();
  const path = join(folder, 'A.mtx');
  writeFileSync(path, 'old');
  const assertUntouched = () => assert.deepEqual([readdirSync(folder), readFileSync(path, 'utf8')], [['A.mtx'], 'old']);
  return { folder, path, assertUntouched };
}

function namedPipe() {
  const path = join(scratchFolder(), 'pipe');
  execFileSync('mkfifo', [path]);
  return path;
}

describe('when the system gets in the way', { skip: process.platform !== 'linux' }, () => {
  for (const [manner, signal, end] of [
    ['plain', 'SIGINT', 'SIGINT'],
    ['background', 'SIGTERM', 'SIGTERM'],
    ['exits', 'SIGINT', 3],
    ['cancels', 'SIGINT', 0],
  ] as const) {
    it(`${signal} during a write leaves the old file alone in its folder (${manner})`, async () => {
      const { folder, path, assertUntouched } = oldFile();
      const { child, ended } = startWriter([path, manner]);
      while (readdirSync(folder).length < 2 && child.exitCode === null) await setTimeout(5);
      child.kill(signal);
      assert.equal((await ended).end, end);
      assertUntouched();
    });
  }

  it('a finished write leaves no listeners on the process', async () => {
    const count = () => ['SIGINT', 'SIGTERM', 'SIGHUP', 'exit'].map((event) => process.listenerCount(event));
    const [before, folder] = [count(), scratchFolder()];
    await Promise.all(['a.npy', 'b.npy'].map((name) => write(join(folder, name), dense.ones([1]))));
    assert.deepEqual(count(), before);
  });

  it('a disk that fills up gives a FileError, and keeps the old file', async () => {
    const { path, assertUntouched } = oldFile();
    const { printed, end } = await startWriter([path, 'plain', '1', '500000'], 'ulimit -f 1000').ended;
    assert.deepEqual([end, /^FileError: .*larger than the system allows/.test(printed)], [0, true], printed);
    assertUntouched();
    await assert.rejects(write('/dev/full', dense.ones([1]), { format: 'npy' }), {
      name: 'FileError',
      message: /the disk is full/,
    });
  });

  it('a read-only folder gives a FileError', async () => {
    const { folder, path, assertUntouched } = oldFile();
    const isRoot = process.geteuid!() === 0;
    chmodSync(path, 0o666);
    chmodSync(folder, 0o555);
    // Root may write anywhere, so it stands down for the while.
    if (isRoot) process.seteuid!(65534);
    try {
      await assert.rejects(write(path, dense.ones([1])), { name: 'FileError', message: /permission is denied/ });
    } finally {
      if (isRoot) process.seteuid!(0);
      chmodSync(folder, 0o755);
    }
    assertUntouched();
  });

  it('two processes that write one path leave the whole of one file', async () => {
    const { folder, path } = oldFile();
    const outcomes = await Promise.all(['1', '2'].map((value) => startWriter([path, 'plain', value, '400000']).ended));
    assert.deepEqual(outcomes, Array(2).fill({ printed: 'written\n', end: 0 }));
    const values = (await readDense(path)).toTypedArray();
    assert.deepEqual([readdirSync(folder), values.length, new Set(values).size], [['A.mtx'], 400_000, 1]);
  });

  it('a pipe that its reader closes gives a FileError', async () => {
    const path = namedPipe();
    const writing = write(path, dense.ones([100_000]), { format: 'npy' });
    const refused = assert.rejects(writing, { name: 'FileError', message: /closed the pipe/ });
    await (await open(path)).close();
    await refused;
  });

  it('a named pipe is read when its writer comes, and can be given up if it stalls', async () => {
    const path = namedPipe();
    const content = market('array real general', '1 1', '7');
    const [array] = await Promise.all([read(path), setTimeout(30).then(() => writeFile(path, content))]);
    assert.deepEqual(array.toArray(), [[7]]);

    const [stalled, controller] = [openSync(path, 'r+'), new AbortController()];
    writeSync(stalled, content.slice(0, 9));
    const onProgress = () => void setTimeout(10).then(() => controller.abort());
    await assert.rejects(read(path, { signal: controller.signal, onProgress }), { name: 'AbortError' });
    closeSync(stalled);
  });
});
