/** Whatever happens to the compiler, the cache or the process, the answer is right and nothing is left half done. */
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { needsProgram } from '../support/needs.js';
import { BOTH, compiler, machine, ranOn, scratch } from './machine.js';
import type { Report } from './scenarios.js';

const native = (settings = {}) => machine({ LACUNA_CPU_TIER: 'native', ...settings });

let filled: Promise<string> | undefined;

/** A machine whose cache has the pool and the f64 kernel. */
async function warmed(settings = {}) {
  const first = native();
  filled ??= first.run('small').then(() => first.cache);
  const host = native(settings);
  fs.mkdirSync(host.cache, { recursive: true, mode: 0o700 });
  fs.cpSync(await filled, host.cache, { recursive: true });
  return host;
}

/** A machine that chooses its own tier, and has only the pool in its cache. */
async function withPool(settings = {}) {
  const host = await warmed({ LACUNA_CPU_TIER: '', ...settings });
  fs.rmSync(host.libraries().sort()[0]);
  return host;
}

const kernelsIn = (host: { libraries(): string[] }) =>
  host.libraries().flatMap((path) => (/pool-\w+\.so$/.test(path) ? [] : basename(path)));

/** A compiler that says what it is, and then does `action` in place of building. `$2` is the file that it should write. */
const building = (action: string) =>
  compiler(`case " $* " in *" -E "*) exec cc "$@";; esac; while [ "$1" != -o ]; do shift; done; ${action}`);

function assertFellBack({ result, tiers, warnings }: Report, reason: RegExp) {
  assert.deepEqual({ result, tiers, warnings: warnings.length }, { result: true, tiers: ['cpu wasm'], warnings: 1 });
  assert.match(warnings[0], /native tier failed/);
  assert.match(warnings[0], reason);
}

async function until(condition: () => boolean) {
  for (let looks = 0; !condition(); looks++) {
    assert.ok(looks < 3000, `never true: ${condition}`);
    await sleep(20);
  }
}

describe('a broken compiler', needsProgram('cc'), () => {
  const pool = '"$LACUNA_CACHE_DIR"/pool-*.so';
  const FAULTS: Record<string, [() => string, RegExp]> = {
    'is missing': [() => join(scratch, 'nothing'), /ENOENT/],
    'always fails': [() => compiler('echo "error: out of order" >&2; exit 1'), /out of order/],
    'prints nothing': [() => compiler('exit 0'), /neither GCC nor Clang/],
    'is killed': [() => building('kill -KILL $$'), /Killed|137/],
    'writes nothing': [() => building('exit 0'), /whole library/],
    'writes half a library': [() => building(`head -c 9000 ${pool} > "$2"`), /whole library/],
    'writes another library': [() => building(`cp ${pool} "$2"`), /lacuna_kernel/],
  };
  for (const [fault, [make, reason]] of Object.entries(FAULTS)) {
    it(`that ${fault} costs one warning, leaves nothing, and the next tier gives the answer`, async () => {
      const host = await withPool({ LACUNA_CC: make() });
      assertFellBack(await host.run('twoKernels'), reason);
      assert.deepEqual(kernelsIn(host), []);
    });
  }

  it('that hangs is waited for once', async () => {
    const calls = join(scratch, 'calls');
    const host = await withPool({ LACUNA_CC: building(`echo >> ${calls}; exec sleep 100`) });
    assertFellBack(await host.run('impatient'), /did not finish/);
    assert.deepEqual([fs.readFileSync(calls, 'utf8'), kernelsIn(host)], ['\n', []]);
  });

  it('leaves JavaScript to finish a launch that it has begun', async () => {
    const { result, tiers, warnings } = await (
      await withPool({ LACUNA_CC: building('sleep 0.2; exit 1') })
    ).run('overtaken');
    assert.deepEqual({ result, tiers, warnings: warnings.length }, { result: true, tiers: ['cpu js'], warnings: 1 });
  });

  it('warns the thread that has a background device', async () => {
    const { result, warnings } = await machine({ LACUNA_CC: compiler('exit 1') }).run('background');
    assert.deepEqual({ result, warnings: warnings.length }, { result: true, warnings: 1 });
  });

  it('fails a background device whose tier is pinned, with no kernel run on what was never written', async () => {
    const { result } = await (await warmed({ LACUNA_CC: building('exit 1') })).run('lost');
    assert.deepEqual(result, { failed: 'DeviceError', afterwards: 'DeviceError', replaced: true });
  });
});

describe('Ctrl-C', needsProgram('cc'), () => {
  for (const scenario of ['endless', 'endlessInBackground'] as const) {
    it(`ends a kernel that is ${scenario === 'endless' ? 'on the main thread' : 'in the background'}`, async () => {
      const child = (await warmed()).start(scenario);
      await once(child.stdout, 'data');
      child.kill('SIGINT');
      assert.deepEqual(await once(child, 'exit'), [null, 'SIGINT']);
    });
  }

  // A terminal signals the compiler too, and a supervisor may signal Node alone.
  for (const reach of ['the process group', 'Node alone']) {
    it(`leaves nothing of a compile when it reaches ${reach}`, async () => {
      const begun = join(scratch, reach.replaceAll(' ', '-'));
      const script = `echo half > "$2"; : > ${begun}; while [ -e ${begun} ]; do sleep 0.05; done`;
      const host = await withPool({ LACUNA_CC: building(script) });
      const child = host.start('large');
      await until(() => fs.existsSync(begun));
      process.kill(reach === 'Node alone' ? child.pid! : -child.pid!, 'SIGINT');
      assert.deepEqual(await once(child, 'exit'), [null, 'SIGINT']);
      if (reach === 'Node alone') fs.rmSync(begun);
      await until(() => kernelsIn(host).length === 0);
      assert.deepEqual(fs.readdirSync(host.home), ['.cache']);
    });
  }
});

describe('the kernel cache', needsProgram('cc'), () => {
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
    const host = await warmed();
    const [kernel, pool] = host.libraries().sort();
    fs.truncateSync(pool, 5000);
    fs.writeFileSync(kernel, fs.readFileSync(kernel).fill(0xcc, 4096, 4400));
    assert.deepEqual(await host.run('small'), ranOn('native', BOTH));
    fs.copyFileSync(pool, kernel);
    assert.deepEqual(await host.run('small'), ranOn('native', ['accumulate']));
  });

  it('keeps the libraries of different compilers apart', async () => {
    const host = await warmed();
    const other = native({ LACUNA_CACHE_DIR: host.cache, LACUNA_CC: compiler('exec cc -DOTHER "$@"') });
    assert.deepEqual(await other.run('small'), ranOn('native', BOTH));
  });

  it('loads nothing from a folder that others can write', async () => {
    const host = await warmed();
    fs.chmodSync(host.cache, 0o777);
    assert.deepEqual(await host.run('small'), ranOn('native', BOTH));
  });

  it('moves to the temporary folder if its own cannot be made', async () => {
    assert.deepEqual(
      await native({ LACUNA_CACHE_DIR: join(process.execPath, 'cache') }).run('small'),
      ranOn('native', BOTH),
    );
  });

  it(
    'loads nothing that another user owns',
    { skip: process.getuid?.() !== 0 && 'only root can give files away' },
    async () => {
      const host = await warmed();
      fs.chownSync(host.libraries().sort()[0], 12345, 12345);
      assert.deepEqual(await host.run('small'), ranOn('native', ['accumulate']));
      fs.chownSync(host.cache, 12345, 12345);
      assert.deepEqual(await host.run('small'), ranOn('native', BOTH));
    },
  );

  for (const scenario of ['readOnlyCache', 'fullCache'] as const) {
    it(`is read, and written elsewhere, if it is ${scenario === 'fullCache' ? 'full' : 'read-only'}`, async () => {
      const host = await warmed();
      assert.deepEqual(await host.run(scenario), ranOn('native', ['accumulate']));
      assert.equal(host.libraries().length, 2);
    });
  }

  it('keeps no part of a library that filled the disk', async () => {
    const host = await withPool();
    assertFellBack(await host.run('diskFills'), /ENOSPC/);
    assert.deepEqual(kernelsIn(host), []);
  });

  it('deletes abandoned drafts, and the older half of too many libraries, and nothing else', async () => {
    const host = await withPool({ LACUNA_CPU_TIER: 'native' });
    const name = (k: number) => join(host.cache, `old-${k.toString(16).padStart(32, '0')}.so`);
    const notes = join(host.cache, 'notes.so');
    const [abandoned, inProgress] = ['a', 'b'].map((digit) => join(host.cache, `draft-${digit.repeat(32)}.tmp`));
    fs.writeFileSync(notes, '');
    for (const draft of [abandoned, inProgress]) fs.mkdirSync(draft);
    for (const path of [notes, abandoned]) fs.utimesSync(path, 0, 0);
    for (let k = 0; k < 16_400; k++) fs.linkSync(notes, name(k));
    assert.deepEqual(await host.run('small'), ranOn('native', ['accumulate']));
    assert.ok(Math.abs(host.libraries().length - 8200) < 10);
    assert.deepEqual([notes, abandoned, inProgress].map(fs.existsSync), [true, false, true]);
  });
});
