// Whatever happens around it, work on a GPU ends in a right answer, and its process ends by itself.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, it } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { describeDevices } from '../support/devices.js';

const PROGRAM = fileURLToPath(new URL('gpu-work.js', import.meta.url));
const FINISHED = { status: 0, output: 'working\ndone\n' };

function inProcess(args: unknown[], env: object = {}) {
  const child = spawn(process.execPath, [PROGRAM, ...args.map(String)], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'pipe', 'inherit'],
    timeout: 120_000,
    killSignal: 'SIGKILL',
  });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  const ended = once(child, 'close').then(([code, signal]) => ({ status: code ?? signal, output }));
  return { child, ended, working: once(child.stdout, 'data') };
}

const inWorker = (argv: unknown[]) => new Worker(PROGRAM, { argv, stdout: true });

async function outcomeOf(worker: Worker) {
  const [output, [status]] = await Promise.all([text(worker.stdout), once(worker, 'exit')]);
  return { status, output };
}

describeDevices('survival', ({ name }) => {
  if (name !== 'cuda' && name !== 'webgpu') return;

  describe('of processes', { concurrency: true }, () => {
    it('Ctrl-C ends a process', async () => {
      const { child, working, ended } = inProcess([name, Infinity]);
      await working;
      child.kill('SIGINT');
      assert.equal((await ended).status, 'SIGINT');
    });

    it('a process that catches Ctrl-C cancels its solve, and goes on using the device', async () => {
      const { child, working, ended } = inProcess([name, Infinity, 'catch']);
      await working;
      child.kill('SIGINT');
      assert.deepEqual(await ended, FINISHED);
    });

    it('several processes share the card', async () => {
      const outcomes = await Promise.all([1, 2].map(() => inProcess([name, 5]).ended));
      assert.deepEqual(outcomes, [FINISHED, FINISHED]);
    });

    if (name !== 'cuda') return;
    it("the driver's cache of kernels may be unwritable or corrupt", async (t) => {
      const folder = mkdtempSync(join(tmpdir(), 'lacuna-jit-'));
      t.after(() => rmSync(folder, { recursive: true }));
      const run = async (path: string) =>
        assert.deepEqual(await inProcess([name, 1], { CUDA_CACHE_PATH: path }).ended, FINISHED);
      // Not even root can write below a file.
      await Promise.all([run(folder), run(join(PROGRAM, 'cache'))]);
      const files = readdirSync(folder, { recursive: true, encoding: 'utf8' })
        .map((file) => join(folder, file))
        .filter((path) => statSync(path).isFile());
      assert.ok(files.length > 3);
      files.forEach((path, k) => {
        const bytes = readFileSync(path);
        writeFileSync(path, k % 2 ? bytes.subarray(0, bytes.length / 2) : bytes.fill(0xa5));
        chmodSync(path, 0o444);
      });
      await run(folder);
    });
  });

  it('several workers share the card', async () => {
    const outcomes = await Promise.all([1, 2, 3].map(() => outcomeOf(inWorker([name, name === 'cuda' ? 40 : 5]))));
    assert.deepEqual(outcomes, [FINISHED, FINISHED, FINISHED]);
  });

  // Dawn aborts the process when a worker is terminated inside one of its calls.
  if (name !== 'cuda') return;
  it('a worker that is terminated in the middle of its work harms no other', async () => {
    const survivor = outcomeOf(inWorker([name, 100]));
    const victims = [0, 3, 10, 30].map(async (delay) => {
      const worker = inWorker([name, Infinity]);
      await once(worker.stdout, 'data');
      await setTimeout(delay);
      await worker.terminate();
    });
    await Promise.all(victims);
    assert.deepEqual(await survivor, FINISHED);
  });
});
