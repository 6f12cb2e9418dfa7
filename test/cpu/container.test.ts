/** Hosts that withhold something: cores, the right to run what is in a folder, or views of memory. */
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, it } from 'node:test';
import { isNoExec, quota } from '../../src/devices/cpu/container.js';
import { needsProgram } from '../support/needs.js';
import { machine, scratch } from './machine.js';

/** A system with these mounts, these lines in /proc/self/cgroup, and these files under /sys/fs/cgroup. */
const system =
  (mounts: string[], groups = '', files: Record<string, string> = {}) =>
  (path: string) =>
    ({ '/proc/self/mountinfo': mounts.map((mount) => `31 25 0:27 ${mount}\n`).join(''), '/proc/self/cgroup': groups })[
      path
    ] ??
    files[path.replace('/sys/fs/cgroup/', '')] ??
    '';

describe('the quota of cores', () => {
  const V2 = '/ /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate';
  const v1 = (root: string, name: string) => `${root} /sys/fs/cgroup/${name} ro master:11 - cgroup cgroup rw,${name}`;
  const v1Files = (folder: string, allowed: number) => ({
    [`${folder}/cpu.cfs_quota_us`]: `${allowed}\n`,
    [`${folder}/cpu.cfs_period_us`]: '100000\n',
  });

  it("is a container's own under cgroup v2, rounded up", () => {
    assert.equal(quota(system([V2], '0::/\n', { 'cpu.max': '150000 100000\n' })), 2);
  });

  it('is the least of a nested group and those above it', () => {
    const files = {
      'jobs.slice/cpu.max': '300000 100000\n',
      'jobs.slice/a/cpu.max': 'max 100000\n',
      'jobs.slice/a/b/cpu.max': '400000 50000\n',
      'jobs.slice/c/cpu.max': '100000 100000\n',
    };
    assert.equal(quota(system([V2], '0::/jobs.slice/a/b\n', files)), 3);
    assert.equal(quota(system([V2], '0::/jobs.slice/c\n', files)), 1);
  });

  it("is read under cgroup v1, from the host's view of the tree and from Docker's", () => {
    const groups = '5:cpuset:/other\n4:cpu,cpuacct:/docker/abc/task\n0::/\n';
    const mounts = (root: string) => [v1('/', 'cpuset'), v1(root, 'cpu,cpuacct')];
    const onHost = { ...v1Files('cpu,cpuacct', -1), ...v1Files('cpu,cpuacct/docker/abc', 400_000) };
    assert.equal(quota(system(mounts('/'), groups, onHost)), 4);
    const inside = { ...v1Files('cpu,cpuacct', 400_000), ...v1Files('cpu,cpuacct/task', 50_000) };
    assert.equal(quota(system(mounts('/docker/abc'), groups, inside)), 1);
  });

  it('is unlimited where none is set, or there are no cgroups', () => {
    assert.equal(quota(system([V2], '0::/\n', { 'cpu.max': 'max 100000\n' })), Infinity);
    assert.equal(quota(system([v1('/', 'cpu')], '1:cpu:/\n', v1Files('cpu', -1))), Infinity);
    assert.equal(quota(system([])), Infinity);
  });
});

describe('a folder that is mounted noexec', () => {
  it('is known by the nearest and latest mount above it', () => {
    const mounts = ['/ rw', '/home rw,noexec', '/home/a\\040b rw', '/tmp rw,noexec', '/tmp rw'];
    const read = system(mounts.map((mount) => `/ ${mount} - ext4 /dev/sda1 rw`));
    const folders = ['/home', '/home/a/.cache', '/homes', '/home/a b/.cache', '/tmp/x'];
    assert.deepEqual(
      folders.map((folder) => isNoExec(folder, read)),
      [true, true, false, false, false],
    );
  });

  it('is passed over for the temporary folder', needsProgram('cc'), async () => {
    const NOEXEC = join(scratch, 'noexec');
    const host = machine({ NOEXEC, LACUNA_CACHE_DIR: join(NOEXEC, 'lacuna') });
    const { result, tiers, warnings } = await host.run('noExecCache');
    assert.deepEqual({ tiers, warnings }, { tiers: ['cpu native'], warnings: [] });
    assert.ok(String(result).includes(`kernels in ${host.home}/lacuna-`), String(result));
  });

  it('is named in a warning, with the remedy, if there is no other', needsProgram('cc'), async () => {
    const { tiers, warnings } = await machine({ NOEXEC: scratch }).run('noExecCache');
    assert.deepEqual(tiers, ['cpu wasm']);
    assert.match(warnings.join(), /noexec.*LACUNA_CACHE_DIR/);
  });
});

it('in Electron the CPU works, and a background device is refused at once', needsProgram('cc'), async () => {
  const { tiers, error } = await machine().run('backgroundInElectron');
  assert.deepEqual([tiers, error?.name], [['cpu native'], 'DeviceError']);
  assert.match(error!.message, /Electron forbids\. Use cpu\(\) in a Worker/);
});
