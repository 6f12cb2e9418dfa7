/** The CPU on machines of every kind, each played by a process with its own environment and folders. */
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { CpuDescription } from '../../src/devices/cpu/describe.js';
import { needsProgram } from '../support/needs.js';
import type { Report, Scenario } from './scenarios.js';

const SCRIPT = fileURLToPath(new URL('scenarios.js', import.meta.url));
const scratch = fs.mkdtempSync(join(tmpdir(), 'lacuna-test-'));
after(() => fs.rmSync(scratch, { recursive: true }));

function machine(settings: Record<string, string> = {}) {
  const home = fs.mkdtempSync(join(scratch, 'home-'));
  const cache = join(home, '.cache/lacuna');
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, LACUNA_CACHE_DIR: cache, ...settings };
  return {
    cache,
    libraries: () => fs.readdirSync(cache).map((file) => join(cache, file)),
    async run(scenario: Scenario, ...flags: string[]): Promise<Report> {
      const { stdout } = await promisify(execFile)(process.execPath, [...flags, SCRIPT, scenario], {
        env,
        timeout: 60_000,
      });
      return JSON.parse(stdout);
    },
  };
}

/** A compiler that is a shell script. */
function compiler(script: string) {
  const path = join(fs.mkdtempSync(join(scratch, 'bin-')), 'cc');
  fs.writeFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o700 });
  return path;
}

const ranOn = (tier: string, compiled: string[] = []) => ({
  result: true,
  tiers: [`cpu ${tier}`],
  compiled,
  warnings: [],
});
const BOTH = ['pool', 'accumulate'];

describe('a machine with no compiler', () => {
  const bare = machine({ PATH: scratch });

  it('runs large operands as WebAssembly, with no warning', async () => {
    assert.deepEqual(await bare.run('large'), ranOn('wasm'));
  });

  it('says that a compiler would make it faster', async () => {
    const { tier, advice } = (await bare.run('describe')).result as CpuDescription;
    assert.equal(tier, 'wasm');
    assert.match(advice.join(), /Install GCC or Clang/);
  });

  it('refuses to pin the native tier', async () => {
    const { error } = await machine({ PATH: scratch, LACUNA_CPU_TIER: 'native' }).run('small');
    assert.equal(error?.name, 'DeviceError');
    assert.match(error.message, /no C compiler\. Install/);
  });

  it('runs even small operands as WebAssembly where eval is forbidden', async () => {
    assert.deepEqual(await bare.run('small', '--disallow-code-generation-from-strings'), ranOn('wasm'));
  });

  it('runs large operands as JavaScript where there is no WebAssembly', async () => {
    assert.deepEqual(await bare.run('moderate', '--no-expose-wasm'), ranOn('js'));
  });

  it('says what to allow where no generated code can run', async () => {
    const { error } = await bare.run('small', '--no-expose-wasm', '--disallow-code-generation-from-strings');
    assert.equal(error?.name, 'DeviceError');
    assert.match(error.message, /'wasm-unsafe-eval'/);
  });

  it('ends when asked while its workers are running', async () => {
    await assert.rejects(machine({ PATH: scratch, LACUNA_THREADS: '3' }).run('exit'), { code: 7 });
  });
});

describe('a broken compiler', needsProgram('cc'), () => {
  const forKernels = (action: string) => `case "$*" in *accumulate*) ${action};; *) exec cc "$@";; esac`;
  const SCRIPTS = {
    'always fails': 'echo "error: out of order" >&2; exit 1',
    'prints nothing': 'exit 0',
    'crashes on kernels': forKernels('kill -KILL $$'),
    'writes something that cannot be loaded': forKernels('while [ "$1" != -o ]; do shift; done; echo text > "$2"'),
  };
  for (const [fault, script] of Object.entries(SCRIPTS)) {
    it(`that ${fault} costs one warning, and the next tier gives the answer`, async () => {
      const { result, tiers, warnings } = await machine({ LACUNA_CC: compiler(script) }).run('twoKernels');
      assert.deepEqual({ result, tiers }, { result: true, tiers: ['cpu wasm'] });
      assert.equal(warnings.length, 1);
      assert.match(warnings[0], /native tier failed/);
    });
  }
});

describe('the choice of tier', needsProgram('cc'), () => {
  it('never starts the compiler for a little work', async () => {
    const witness = join(scratch, 'started');
    assert.deepEqual(await machine({ LACUNA_CC: compiler(`: > ${witness}`) }).run('small'), ranOn('js'));
    assert.equal(fs.existsSync(witness), false);
  });

  it('promotes a small kernel that keeps being called', async () => {
    assert.deepEqual(await machine().run('repeated'), { ...ranOn('js', BOTH), tiers: ['cpu js', 'cpu native'] });
  });

  it('uses a cached kernel for work that would not pay for a compile', async () => {
    const host = machine();
    assert.deepEqual(await host.run('moderate'), ranOn('js'));
    assert.deepEqual(await host.run('large'), ranOn('native', BOTH));
    assert.deepEqual(await host.run('moderate'), ranOn('native'));
  });
});

describe('the kernel cache', needsProgram('cc'), () => {
  const native = (settings = {}) => machine({ LACUNA_CPU_TIER: 'native', ...settings });

  it('is private, and holds only whole libraries after processes race to fill it', async () => {
    const host = native();
    for (const { result, warnings } of await Promise.all([0, 1, 2].map(() => host.run('small')))) {
      assert.deepEqual({ result, warnings }, { result: true, warnings: [] });
    }
    assert.equal(host.libraries().length, 2);
    for (const path of [host.cache, ...host.libraries()]) assert.equal(fs.statSync(path).mode & 0o077, 0);
    assert.deepEqual(await host.run('small'), ranOn('native'));
  });

  it('builds again a library that is cut short, altered or swapped', async () => {
    const host = native();
    await host.run('small');
    const [kernel, pool] = host.libraries().sort();
    fs.truncateSync(pool, 5000);
    fs.writeFileSync(kernel, fs.readFileSync(kernel).fill(0xcc, 4096, 4400));
    assert.deepEqual(await host.run('small'), ranOn('native', BOTH));
    fs.copyFileSync(pool, kernel);
    assert.deepEqual(await host.run('small'), ranOn('native', ['accumulate']));
  });

  it('keeps the libraries of different compilers apart', async () => {
    const host = native();
    await host.run('small');
    const other = native({ LACUNA_CACHE_DIR: host.cache, LACUNA_CC: compiler('exec cc -DOTHER "$@"') });
    assert.deepEqual(await other.run('small'), ranOn('native', BOTH));
  });

  it('loads nothing from a folder that others can write', async () => {
    const host = native();
    await host.run('small');
    fs.chmodSync(host.cache, 0o777);
    assert.deepEqual(await host.run('small'), ranOn('native', BOTH));
  });

  it('moves to the temporary folder if its own cannot be made', async () => {
    assert.deepEqual(await native({ LACUNA_CACHE_DIR: join(SCRIPT, 'cache') }).run('small'), ranOn('native', BOTH));
  });

  // Nothing is read-only to root, so this is no cause to fail where every tool is required.
  it(
    'reads a read-only folder, and writes elsewhere',
    { skip: process.getuid?.() === 0 && 'run as root' },
    async () => {
      const host = native();
      await host.run('small');
      fs.chmodSync(host.cache, 0o500);
      const report = await host.run('twoKernels').finally(() => fs.chmodSync(host.cache, 0o700));
      assert.deepEqual(report, ranOn('native', ['accumulate']));
    },
  );
});

describe('the native thread pool', needsProgram('cc'), () => {
  const host = machine({ LACUNA_CPU_TIER: 'native', LACUNA_THREADS: '4' });

  it('serves worker threads at once, and after they end', async () => {
    assert.deepEqual((await host.run('workers')).result, Array(6).fill(true));
  });

  it('lets the process end while its threads spin', async () => {
    await assert.rejects(host.run('exit'), { code: 7 });
  });
});

describe('the environment', () => {
  it('sets the number of threads', async () => {
    assert.equal((await machine({ PATH: scratch, LACUNA_THREADS: '5' }).run('threads')).result, 5);
  });

  for (const [name, value] of [
    ['LACUNA_THREADS', '2x'],
    ['LACUNA_THREADS', '0'],
    ['LACUNA_CPU_TIER', 'gpu'],
  ]) {
    it(`is refused by name if ${name} is ${value}`, async () => {
      const { error } = await machine({ [name]: value }).run('small');
      assert.equal(error?.name, 'ArgumentError');
      assert.match(error.message, new RegExp(`${name} must be`));
    });
  }
});
