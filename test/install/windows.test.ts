// The built package on Node for Windows. LACUNA_TEST_WINDOWS_NODE names node.exe, and WINEPREFIX a Windows 10.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, it } from 'node:test';
import { needs, needsProgram, root } from '../support/needs.js';
import { MINGW, relayCompiler, runOnWindows, windowsNode, windowsPath } from '../support/windows.js';

/** Prints a digest of results whose kernels have gathers, vectors, private arrays and several threads. */
const COMPUTE = `
  import { createHash } from 'node:crypto';
  import { cpu, dense, sparse } from 'lacuna';
  const hash = createHash('sha256');
  for (const background of [false, true]) {
    const device = cpu({ tier: process.argv[2], threads: 3, background });
    const line = sparse.diags([-1, 2.1, -1], [-1, 0, 1], [50_000, 50_000], { device });
    const x = dense.from(Float64Array.from({ length: 50_000 }, (_, k) => 1 / (k + 1)), { device });
    const square = x.reshape([250, 200]).slice([0, 60]);
    for (const result of [line.matmul(x), square.matmul(square.T), x.astype('f32').sum()]) {
      hash.update(JSON.stringify((await result.read()).toArray()));
    }
  }
  console.log(hash.digest('hex'));`;

const WRITE = `
  import * as fs from 'node:fs';
  import { sparse } from 'lacuna';
  import { read, write } from 'lacuna/io';
  fs.mkdirSync('out');
  await write('out/a.mtx', sparse.eye(2));
  const old = fs.readFileSync('out/a.mtx', 'utf8');
  const reader = fs.openSync('out/a.mtx');
  await write('out/a.mtx', sparse.eye(3));
  console.log((await read('out/a.mtx')).nnz, fs.readFileSync(reader, 'utf8') === old);
  fs.closeSync(reader);

  const EXCLUSIVE = 0x10000000;
  const owner = fs.openSync('out/a.mtx', EXCLUSIVE);
  await write('out/a.mtx', sparse.eye(4)).catch(({ name, message }) => console.log(name, message));
  console.log(fs.readdirSync('out').join());
  setTimeout(fs.closeSync, 300, owner);
  await write('out/a.mtx', sparse.eye(5));
  console.log((await read('out/a.mtx')).nnz, fs.readdirSync('out').join());`;

describe('on Windows', needs('LACUNA_TEST_WINDOWS_NODE', windowsNode !== undefined), () => {
  const project = mkdtempSync(join(tmpdir(), 'lacuna-'));
  after(() => rmSync(project, { recursive: true }));
  before(() => {
    const installed = (path: string) => join(project, 'node_modules', path);
    cpSync(join(root, '.build/package'), installed('lacuna'), { recursive: true });
    for (const name of ['fflate', 'commander', '@exodus/bytes'])
      cpSync(join(root, 'node_modules', name), installed(name), { recursive: true });
    writeFileSync(join(project, 'compute.mjs'), COMPUTE);
    writeFileSync(join(project, 'write.mjs'), WRITE);
  });

  /** The settings of a machine with this compiler on its PATH, and a cache folder whose name is not ASCII. */
  const machineWith = (label: string, name: string, command: string) => ({
    WINEPATH: windowsPath(relayCompiler(join(project, label), name, command)),
    LACUNA_CACHE_DIR: windowsPath(join(project, label, 'Zoë 李')),
    LANG: 'C.UTF-8',
  });

  it('replaces a file that is open, waits for one that is locked, and says if it stays so', async () => {
    assert.deepEqual((await runOnWindows(project, ['write.mjs'])).trimEnd().split('\n'), [
      '3 true',
      'FileError write: cannot write out/a.mtx: another program has it open, or permission is denied.',
      'a.mtx',
      '5 a.mtx',
    ]);
  });

  for (const [name, command] of [
    ['gcc', MINGW],
    ['clang', `clang --target=x86_64-w64-mingw32 -L$(dirname $(${MINGW} -print-libgcc-file-name))`],
  ]) {
    it(
      `has a native tier with ${name}, which gives the bits of Linux`,
      needsProgram(command.split(' ')[0]),
      async () => {
        const env = machineWith(name, name, command);
        const expected = execFileSync(process.execPath, ['compute.mjs', 'native'], { cwd: project, encoding: 'utf8' });
        // They race to fill the cache, and a library that one has loaded cannot be replaced.
        const runs = [0, 1].map(() => runOnWindows(project, ['compute.mjs', 'native'], env));
        assert.deepEqual(await Promise.all(runs), [expected, expected]);
        for (const file of readdirSync(join(project, name, 'Zoë 李'))) assert.match(file, /\.dll$/);
      },
    );
  }

  for (const [fault, flags, reason] of [
    ['is old', '-U__GNUC__ -D__GNUC__=8', /native +not available: .*gcc\.exe is too old[^]*Install Clang, or MinGW/],
    ['is for 32 bits', '-m32', /native +not available: .*gcc\.exe builds for another system/],
    ['fails', '-Dseat=', /native +not available: .*gcc\.exe: .*error/],
  ] as const) {
    it(`uses WebAssembly, and says why, if the compiler ${fault}`, needsProgram(MINGW), async () => {
      const env = machineWith(fault.replaceAll(' ', '-'), 'gcc', `${MINGW} ${flags}`);
      const listing = await runOnWindows(project, ['node_modules/lacuna/dist/cli/main.js', 'devices'], env);
      assert.match(listing, /wasm tier/);
      assert.match(listing, reason);
    });
  }
});
