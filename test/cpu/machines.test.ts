/** The CPU on machines of every kind. */
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import type { CpuDescription } from '../../src/devices/cpu/describe.js';
import { needsProgram } from '../support/needs.js';
import { BOTH, compiler, machine, ranOn, scratch } from './machine.js';

const NO_WASM = '--import=data:text/javascript,delete globalThis.WebAssembly';

describe('a machine with no compiler', () => {
  const bare = machine({ PATH: scratch });

  it('runs large operands as WebAssembly, with no warning', async () => {
    assert.deepEqual(await bare.run('large'), ranOn('wasm'));
  });

  it('moves short launches on a long output into the Wasm heap, and keeps them there', async () => {
    assert.deepEqual(await bare.run('nibbling'), { ...ranOn('js'), tiers: ['cpu js', 'cpu wasm'] });
  });

  it('leaves bulky operands out of the Wasm heap until their kernel runs again', async () => {
    assert.deepEqual(await bare.run('bulky'), { ...ranOn('js'), tiers: ['cpu js', 'cpu wasm'] });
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
    assert.deepEqual(await bare.run('moderate', NO_WASM), ranOn('js'));
  });

  it('says what to allow where no generated code can run', async () => {
    const { error } = await bare.run('small', NO_WASM, '--disallow-code-generation-from-strings');
    assert.equal(error?.name, 'DeviceError');
    assert.match(error.message, /'wasm-unsafe-eval'/);
  });

  it('runs large operands in the background too, and ends when they are done', async () => {
    assert.deepEqual(await bare.run('background'), { ...ranOn('wasm'), tiers: ['background cpu'] });
  });

  it('tells a background device at its first read that the native tier is missing', async () => {
    const { error } = await machine({ PATH: scratch, LACUNA_CPU_TIER: 'native' }).run('background');
    assert.equal(error?.name, 'DeviceError');
    assert.match(error.message, /no C compiler\. Install/);
  });

  it('ends when asked while a background device is busy', async () => {
    await assert.rejects(bare.run('exitInBackground'), { code: 7 });
  });

  it('ends when asked while its workers are running', async () => {
    await assert.rejects(machine({ PATH: scratch, LACUNA_THREADS: '3' }).run('exit'), { code: 7 });
  });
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

  it('does not wait for the compiler to run a first launch, and still fills the cache', async () => {
    const host = machine({ LACUNA_CC: compiler('case " $* " in *" -E "*) ;; *) sleep 1;; esac; exec cc "$@"') });
    assert.deepEqual((await host.run('brief')).tiers, ['cpu js']);
    assert.deepEqual(await host.run('brief'), ranOn('native'));
  });

  it('hands the rest of a launch to the kernel once it is compiled', async () => {
    assert.deepEqual(await machine().run('overtaken'), { ...ranOn('js', BOTH), tiers: ['cpu js', 'cpu native'] });
  });

  it('uses a cached kernel for work that would not pay for a compile', async () => {
    const host = machine();
    assert.deepEqual(await host.run('moderate'), ranOn('js'));
    assert.deepEqual(await host.run('large'), ranOn('native', BOTH));
    assert.deepEqual(await host.run('moderate'), ranOn('native'));
  });
});

describe('the native thread pool', needsProgram('cc'), () => {
  const host = machine({ LACUNA_CPU_TIER: 'native', LACUNA_THREADS: '4' });

  it('serves worker threads at once, and after they end', async () => {
    assert.deepEqual((await host.run('workers')).result, Array(6).fill(true));
  });

  it('serves the rest after workers are terminated in the middle of kernels', async () => {
    assert.equal((await host.run('terminated')).result, true);
  });

  it('lets the process end while its threads spin', async () => {
    await assert.rejects(host.run('exit'), { code: 7 });
  });
});

describe('a machine that runs out of memory', () => {
  const bare = machine({ PATH: scratch });

  it('collects its garbage first, then refuses by name, and carries on', async () => {
    const outcomes = { garbage: true, tooLarge: 'OutOfMemoryError', together: 'OutOfMemoryError', afterwards: true };
    assert.deepEqual((await bare.run('littleMemory')).result, outcomes);
  });

  it('runs as JavaScript what the Wasm heap cannot grow to hold', async () => {
    assert.deepEqual(await bare.run('moderate', '--wasm-max-mem-pages=100'), ranOn('js'));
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
