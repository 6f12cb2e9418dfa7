import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { needsProgram } from '../support/needs.js';
import { buildStubDriver } from './stub.js';

const [index, entry] = ['index', 'cuda'].map((name) => new URL(`../../src/${name}.js`, import.meta.url));

describe('CUDA, on a stand-in driver', process.platform === 'linux' ? needsProgram('cc') : { skip: true }, () => {
  const folder = mkdtempSync(join(tmpdir(), 'lacuna-driver-'));
  before(() => buildStubDriver(folder));
  after(() => rmSync(folder, { recursive: true }));

  /** Runs a program, in which `attempt` prints a function's result or its error. */
  function run(source: string, env: object = {}) {
    const path = join(folder, 'program.mjs');
    writeFileSync(
      path,
      `import { dense } from '${index}';
      import { cuda } from '${entry}';
      function attempt(work) {
        try { console.log(String(work())); } catch (error) { console.log(error.name, error.message); }
      }
      ${source}`,
    );
    const options = { encoding: 'utf8', env: { LD_LIBRARY_PATH: folder, ...env }, timeout: 60_000 } as const;
    const { status, stdout, stderr } = spawnSync(process.execPath, [path], options);
    assert.equal(status, 0, stderr);
    return { lines: stdout.trimEnd().split('\n'), stderr };
  }

  it('takes compute capability 7.0, and refuses the one before', () => {
    const { lines } = run(`for (process.env.STUB_CARD of ['62', '70']) attempt(cuda);`);
    assert.match(lines[0], /^DeviceError .*capability 6\.2, and 7\.0 is needed/);
    assert.equal(lines[1], 'cuda:0');
  });

  it('moves arrays both ways where memory cannot be viewed, as in Electron', () => {
    const source = `
      (await import('${new URL('../support/electron.js', import.meta.url)}')).forbidViews();
      for (const length of [0, 3, 3e6]) {
        const values = Float64Array.from({ length }, (_, k) => k + 1);
        const data = (await dense.from(values, { device: cuda() }).read()).toArray();
        console.log(data.length, data.every((value, k) => value === k + 1));
      }`;
    assert.deepEqual(run(source).lines, ['0 true', '3 true', '3000000 true']);
  });

  it("empties its pool when the card is full, if the driver would spill to the host's memory", () => {
    const source = `
      const { default: fs } = await import('node:fs');
      const { existsSync } = fs;
      fs.existsSync = (path) => (path === '/dev/dxg' ? 'WSL' in process.env : existsSync(path));
      const device = cuda();
      dense.zeros([2 ** 20], { device }).dispose();
      for (process.env.STUB_FREE of [2 ** 20, 2 ** 10]) {
        dense.zeros([2 ** 16], { device });
        console.log(device.memory().pooled);
      }`;
    assert.deepEqual(run(source, { WSL: '1' }).lines, ['8388608', '0']);
    assert.deepEqual(run(source).lines, ['8388608', '8388608']);
  });

  it('asks for a newer driver if a function is missing', () => {
    const older = join(folder, 'older');
    mkdirSync(older);
    buildStubDriver(older, 'cuGraphInstantiateWithFlags');
    assert.match(run('attempt(cuda);', { LD_LIBRARY_PATH: older }).lines[0], /^DeviceError .*version 470 or later/);
  });

  it("gives a driver that is older than Hopper's tensor instructions none of them", () => {
    const source = `
      const a = dense.zeros([256, 256], { dtype: 'f16', device: cuda() });
      attempt(() => a.matmul(a).shape);`;
    assert.deepEqual(run(source, { STUB_VERSION: 11080 }).lines, ['256,256']);
  });

  it('empties every pool to make room for a kernel, and says what a fault in one means', () => {
    const { lines } = run(`
      const [device, other] = [cuda(), cuda({ poolLimit: 2 ** 20 })];
      const x = dense.from([1, 2], { device });
      dense.from([1], { device: other }).dispose();
      process.env.STUB_ROOM_FOR_CODE_BESIDE = 0;
      attempt(() => x.neg().shape);
      dense.from([1], { device: other }).dispose();
      process.env.STUB_ROOM_FOR_CODE_BESIDE = 2;
      attempt(() => x.neg().shape);
      process.env.STUB_FAULT = 700;
      attempt(() => x.toArray());
      x.dispose();`);
    assert.match(lines[0], /^OutOfMemoryError /);
    assert.equal(lines[1], '2');
    assert.match(lines[2], /^DeviceError .*Restart/);
  });

  it('leaves nothing on the card when a worker is terminated', () => {
    const { stderr } = run(`
      import { isMainThread, parentPort, Worker } from 'node:worker_threads';
      if (isMainThread) {
        const worker = new Worker(new URL(import.meta.url));
        worker.on('message', () => worker.terminate());
      } else {
        const device = cuda();
        const [x, stream] = [dense.from([1, 2], { device }), device.stream()];
        x.neg().dispose();
        device.trim();
        // An object that the driver is making at the very moment is lost, so the loop must need no new one.
        device.scope(() => x.neg().toArray());
        parentPort.postMessage('working');
        for (;;) device.scope(() => x.neg().toArray());
      }`);
    assert.equal(stderr, '0 objects left\n');
  });
});
