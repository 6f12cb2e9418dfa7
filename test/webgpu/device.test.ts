import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { describe, it } from 'node:test';
import { fileURLToPath } from 'node:url';
import { forRange, groupKernel, input, int, kernel, output, variable, when } from '../../src/compiler/language.js';
import { printWgsl } from '../../src/compiler/wgsl/printer.js';
import { sequence } from '../../src/core/shape.js';
import { trace, type TraceEvent } from '../../src/core/trace.js';
import { requestDevice } from '../../src/devices/webgpu/adapter.js';
import { BATCH_COMMANDS } from '../../src/devices/webgpu/batch.js';
import type { WebGpuDevice } from '../../src/devices/webgpu/device.js';
import { ARRAY_USAGE, USAGE } from '../../src/devices/webgpu/memory.js';
import { dense, sparse } from '../../src/index.js';
import type { DeviceBuffer } from '../../src/runtime/buffer.js';
import type { Job } from '../../src/runtime/job.js';
import { type Body, fetchFrom, perform, withResults } from '../../src/runtime/perform.js';
import { webgpu } from '../../src/webgpu.js';
import { needs } from '../support/needs.js';
import { starve } from './starve.js';
import { testAdapter } from '../support/webgpu.js';

const device = await testAdapter().catch(() => undefined!);

const increase = kernel('increase', { y: output('i32'), by: int }, ({ y, by }, i) => y.update(i, (old) => old.add(by)));
const double = kernel('double', { x: input('i32'), y: output('i32') }, ({ x, y }, i) => y.store(i, x.at(i).mul(2)));
/** WGSL refuses this barrier. */
const refused = groupKernel('refused', 64, { y: output('i32') }, ({ y }, group) => {
  when(group.thread.eq(0), () => group.barrier());
  y.store(0, 1);
});

/** A read of this many elements makes a staging buffer of its own. */
const LONG_READ = 20_000;

const start = <T>(operation: string, on: WebGpuDevice, body: Body<T>) =>
  withResults(() => perform(operation, on, body).retain());
const content = async (on: WebGpuDevice, body: (job: Job) => DeviceBuffer) =>
  Array.from(await fetchFrom('test', on, (job) => job.read(body(job))));
const fresh = async () => (await webgpu({ device: await requestDevice() })) as WebGpuDevice;

function runScript(source: string, env: object = {}) {
  const support = new URL('../support/webgpu.js', import.meta.url);
  const [index, entry] = ['index', 'webgpu'].map((name) => new URL(`../../src/${name}.js`, import.meta.url));
  const imports = `import { testAdapter } from '${support}'; import { dense, sparse } from '${index}'; import { webgpu } from '${entry}';`;
  return spawnSync(process.execPath, ['--input-type=module', '-e', imports + source], {
    encoding: 'utf8',
    timeout: 60_000,
    env: { ...process.env, ...env },
  });
}

describe('the WebGPU device', needs('WebGPU', device !== undefined), () => {
  it('is one device, however often it is asked for', async () => {
    assert.equal(await webgpu(), device);
    assert.equal(await webgpu({ device: device.gpuDevice }), device);
  });

  it('keeps each launch its own scalars, and writes in order, across many batches', async () => {
    const got = await content(device, (job) => {
      const [y, seen] = [job.zeros('i32', 1), job.alloc('i32', 3)];
      for (const round of sequence(3)) {
        for (const by of sequence(200)) job.run(increase, 1, { y, by });
        job.copy(y, seen, { to: round });
        job.write(y, Int32Array.of(round + 1));
      }
      return seen;
    });
    assert.deepEqual(got, [19900, 19901, 19902]);
  });

  it('copies a long run of bytes from and to any place, and nothing beside it', async () => {
    const length = 2 ** 20 + 23;
    const data = Uint8Array.from({ length: length + 64 }, (_, k) => 1 + (k % 251));
    for (const [from, to] of [
      [0, 0],
      [32, 16],
      [4, 16],
      [16, 3],
    ]) {
      const got = await fetchFrom('test', device, (job) => {
        const [source, target] = [job.alloc('u8', data.length), job.zeros('u8', data.length)];
        job.write(source, data);
        job.copy(source, target, { from, to, length });
        return job.read(target);
      });
      const expected = new Uint8Array(data.length);
      expected.set(data.subarray(from, from + length), to);
      assert.equal(Buffer.compare(got as Uint8Array, expected), 0, `from ${from} to ${to}`);
    }
  });

  it('runs each item and each workgroup once, past the limit on one side of a grid', async () => {
    const items = kernel('items', { y: output('i32'), n: int }, ({ y, n }, i) =>
      when(i.ge(n.sub(3)).or(i.and(1023).eq(0)), () => y.atomic('add', 0, 1)),
    );
    const groups = groupKernel('groups', 1, { y: output('i32') }, ({ y }, { index }) =>
      y.update(index, (old) => old.add(1)),
    );
    const n = 2 ** 24 + 1000;
    const counted = await content(device, (job) => {
      const y = job.zeros('i32', 1);
      job.run(items, n, { y, n });
      return y;
    });
    assert.deepEqual(counted, [Math.ceil(n / 1024) + 3]);
    const visits = await content(device, (job) => {
      const y = job.zeros('i32', 70_002);
      job.run(groups, 70_001, { y });
      return y;
    });
    assert.deepEqual(visits, [...Array(70_001).fill(1), 0]);
  });

  it(
    'prints subgroup operations that compile, under conditions too',
    { skip: !device?.gpuDevice.features.has('subgroups') },
    async () => {
      const { program } = groupKernel(
        'trade',
        64,
        { y: output('f32'), votes: output('u32') },
        ({ y, votes }, group) => {
          const [{ thread }, tile] = [group, group.shared('f16', 64)];
          when(thread.ge(32), () => {
            tile.store(thread, y.at(thread));
            group.subgroupBarrier();
            y.store(thread, group.shuffle('down', tile.at(thread.xor(1)), 1));
            votes.store(thread, group.ballot(thread.lt(40)));
          });
          y.store(thread, group.agreed(tile, 40));
        },
      );
      const { gpuDevice } = device;
      gpuDevice.pushErrorScope('validation');
      gpuDevice.createShaderModule({ code: printWgsl(program) });
      assert.equal((await gpuDevice.popErrorScope())?.message, undefined);
    },
  );

  it('makes no uniform load of an atomic, which naga refuses', () => {
    const { program } = groupKernel('most', 64, { y: output('i32') }, ({ y }, group) => {
      const most = group.shared('i32', 1);
      most.atomic('max', 0, group.thread);
      y.store(0, group.agreed(most, 0));
    });
    const code = printWgsl(program);
    const [, loaded] = /workgroupUniformLoad\(&(\w+)/.exec(code)!;
    assert.match(code, new RegExp(`var<workgroup> ${loaded}: (?!.*atomic)`));
  });

  it('lets many threads set one flag without a race', async () => {
    const raise = kernel('raise', { flags: output('i32') }, ({ flags }, i) => flags.store(i.and(2), 1));
    assert.match(printWgsl(raise.program), /atomicStore/);
    const flags = await content(device, (job) => {
      const flags = job.zeros('i32', 4);
      job.run(raise, 1000, { flags });
      return flags;
    });
    assert.deepEqual(flags, [1, 0, 1, 0]);
  });

  it('times commands and kernels', async () => {
    const busy = kernel('busy', { y: output('i32') }, ({ y }, i) => {
      const state = variable(i);
      forRange(0, 500, () => state.set(state.mul(state).add(1)));
      y.store(i, state);
    });
    const events: TraceEvent[] = [];
    const stop = device.stopwatch();
    trace.listener = (event) => events.push(event);
    try {
      start('test', device, (job) =>
        sequence(150).forEach(() => job.run(busy, 256, { y: job.alloc('i32', 256) })),
      ).release();
    } finally {
      trace.listener = undefined;
    }
    const whole = await stop();
    const times = await Promise.all(events.filter(({ kind }) => kind === 'kernel').map(({ duration }) => duration));
    await device.sync();
    assert.equal(times.length, 150);
    assert.ok(times.some((time) => time > 0) && times.every((time) => time >= 0 && time <= whole));
  });

  it('refuses f64, and a buffer over the limit, at once', () => {
    assert.throws(() => dense.zeros([2], { device, dtype: 'f64' }), { name: 'DTypeError', message: /astype\('f32'\)/ });
    assert.throws(() => dense.zeros([2 ** 30], { device }), {
      name: 'LimitError',
      message: /dense.zeros: .*4.* GiB.*Split/,
    });
  });

  it('reports a failure in queued work once, by its operation, and never returns what depends on it', async () => {
    const before = start('before', device, (job) => job.upload('i32', Int32Array.of(7)));
    await device.sync();
    const bad = start('mistake', device, (job) => {
      const y = job.zeros('i32', 1);
      job.run(refused, 1, { y });
      return y;
    });
    const failure = { name: 'DeviceError', message: /^mistake: .*kernel refused/ };
    await assert.rejects(device.sync(), failure);
    await device.sync();
    const doubled = (x: DeviceBuffer) => (job: Job) => {
      const y = job.alloc('i32', 1);
      job.run(double, 1, { x, y });
      return y;
    };
    await assert.rejects(content(device, doubled(bad.value)), failure);
    bad.release();
    assert.deepEqual(await content(device, doubled(before.value)), [14]);
    before.release();
  });

  for (const news of ['before', 'after']) {
    it(`runs no kernel on what a dropped batch was to write, if it is sent ${news} the failure is known`, async () => {
      const own = await fresh();
      const { gpuDevice } = own;
      const witness = gpuDevice.createBuffer({ size: 16, usage: ARRAY_USAGE });
      // A kernel that walked these indices might never end. This one leaves a mark, in a buffer that can still be read.
      const walk = kernel('walk', { next: input('i32'), marks: output('i32') }, ({ next, marks }) =>
        marks.store(0, next.at(0).add(7)),
      );
      const indices = start('fill', own, (job) => {
        const next = job.zeros('i32', 1);
        job.run(increase, 1, { y: next, by: 1 });
        starve(gpuDevice, 1);
        job.zeros('i32', 1000);
        sequence(3 * BATCH_COMMANDS).forEach(() => job.run(increase, 1, { y: next, by: 0 }));
        return next;
      });
      const failure = { name: 'OutOfMemoryError', message: /^fill: / };
      if (news === 'after') await assert.rejects(own.sync(), failure);
      const marked = (next: (job: Job) => DeviceBuffer) => (job: Job) => {
        const marks = own.borrow(job, witness, 'i32', 1);
        job.run(walk, 1, { next: job.clone(next(job)), marks });
        return marks;
      };
      await assert.rejects(
        content(
          own,
          marked(() => indices.value),
        ),
        failure,
      );
      assert.deepEqual(await content(own, (job) => own.borrow(job, witness, 'i32', 1)), [0]);
      assert.deepEqual(
        await content(
          own,
          marked((job) => job.upload('i32', Int32Array.of(1))),
        ),
        [8],
      );
    });
  }

  it("keeps a failed read's errors from the device's other users", async () => {
    const own = await fresh();
    using x = dense.ones([LONG_READ], { device: own });
    await own.sync();
    own.gpuDevice.pushErrorScope('validation');
    starve(own.gpuDevice, 1);
    await assert.rejects(x.read(), { name: 'OutOfMemoryError', message: /^read: / });
    assert.equal((await own.gpuDevice.popErrorScope())?.message, undefined);
    assert.deepEqual((await x.read()).toArray(), Array(LONG_READ).fill(1));
  });

  it('gives a typed error when the host has no room for a mapping, or the device goes as it is mapped', async () => {
    const own = await fresh();
    const { gpuDevice } = own;
    const create = gpuDevice.createBuffer.bind(gpuDevice);
    using x = dense.ones([LONG_READ], { device: own });
    function onceMapped(act: () => void) {
      gpuDevice.createBuffer = (descriptor) => {
        const buffer = create(descriptor);
        const map = buffer.mapAsync.bind(buffer);
        return Object.assign(buffer, { mapAsync: (...range: [number]) => map(...range).then(act) });
      };
    }
    onceMapped(() => void new ArrayBuffer(2 ** 53));
    await assert.rejects(x.read(), { name: 'OutOfMemoryError', message: /^read: / });
    onceMapped(() => gpuDevice.destroy());
    await assert.rejects(x.read(), { name: 'DeviceError', message: /device was lost/ });
  });

  it('reports running out of memory, and stays usable', async () => {
    const own = await fresh();
    starve(own.gpuDevice, 1);
    const lost = dense.zeros([1000], { device: own });
    await assert.rejects(lost.read(), { name: 'OutOfMemoryError', message: /^dense.zeros: out of memory on webgpu/ });
    await assert.rejects(lost.read(), { name: 'OutOfMemoryError' });
    assert.throws(() => lost.gpuBuffer(), { name: 'OutOfMemoryError' });
    lost.dispose();
    using next = dense.full([1000], 2, { device: own });
    assert.deepEqual((await next.read()).toArray(), Array(1000).fill(2));
  });

  it('works out again what a matrix keeps, if there was no memory for it the first time', async () => {
    const own = await fresh();
    const [A, x] = [sparse.fromDense([[1, 2]], { dtype: 'f32' }).to(own), dense.from([3], { device: own })];
    starve(own.gpuDevice, 2);
    await assert.rejects(A.T.asFormat('csr').read(), { name: 'OutOfMemoryError' });
    assert.deepEqual((await A.T.asFormat('csr').matmul(x).read()).toArray(), [3, 6]);
  });

  it('never returns what a failed upload left in a buffer', async () => {
    const own = await fresh();
    const { queue } = own.gpuDevice;
    const write = queue.writeBuffer.bind(queue);
    queue.writeBuffer = (buffer, _, data) => ((queue.writeBuffer = write), write(buffer, 1, data));
    using x = dense.from([1, 2], { device: own });
    const refusal = { name: 'DeviceError', message: /^to: WebGPU refused/ };
    await assert.rejects(x.read(), refusal);
    await assert.rejects(x.read(), refusal);
  });

  it('fails work that waits for a size, and all behind it, when the device is lost', async () => {
    const own = await fresh();
    const kept = start('first', own, function* (job) {
      const count = job.readInt(job.zeros('i32', 1), 0);
      queueMicrotask(() => own.gpuDevice.destroy());
      return job.zeros('i32', 1 + (yield* count));
    });
    using behind = dense.zeros([2], { device: own });
    await assert.rejects(behind.read(), { name: 'DeviceError', message: /device was lost/ });
    kept.release();
    assert.equal(own.memory().used, 0);
  });

  it('says that a lost device is lost, at every use', async () => {
    const own = await fresh();
    const x = dense.from([1, 2], { device: own });
    own.gpuDevice.destroy();
    const lost = { name: 'DeviceError', message: /device was lost.*Call webgpu\(\)/s };
    await assert.rejects(x.read(), lost);
    await assert.rejects(own.sync(), lost);
    assert.throws(() => dense.zeros([2], { device: own }), lost);
    x.dispose();
  });

  it('refuses a device with less than core WebGPU promises', async () => {
    const limits = { maxComputeInvocationsPerWorkgroup: 128, maxComputeWorkgroupSizeX: 128 };
    const compatible = { createComputePipeline() {}, limits } as unknown as GPUDevice;
    await assert.rejects(webgpu({ device: compatible }), { name: 'DeviceError', message: /is 128, and 256 is needed/ });
  });

  it('refuses a device that is lost from the start, as one from an expired adapter is', async () => {
    const dead = Object.defineProperty(await requestDevice(), 'adapterInfo', { value: {} });
    dead.destroy();
    await dead.lost;
    await assert.rejects(webgpu({ device: dead }), { name: 'DeviceError', message: /^webgpu: .*device was lost/ });
  });

  it('refuses a software driver that cuts loops short', async () => {
    const mesa = Object.defineProperty(await requestDevice(), 'adapterInfo', { value: { isFallbackAdapter: true } });
    const compile = mesa.createShaderModule.bind(mesa);
    mesa.createShaderModule = ({ code }) =>
      compile({ code: code.replace('loop {', 'for (var n = 0; n < 65535; n++) {') });
    await assert.rejects(webgpu({ device: mesa }), { name: 'DeviceError', message: /65535 turns.*use cpu\(\)/ });
  });

  it('refuses what is not a GPUDevice', async () => {
    await assert.rejects(webgpu({ devise: 1 } as never), { name: 'ArgumentError' });
    await assert.rejects(webgpu({ device: {} as GPUDevice }), {
      name: 'ArgumentError',
      message: /must be a GPUDevice/,
    });
    await assert.rejects(webgpu(device.gpuDevice as never), {
      name: 'ArgumentError',
      message: /webgpu\(\{ device \}\)/,
    });
  });

  it('replaces a lost device, and lets the process end by itself', () => {
    const { status, stdout, stderr } = runScript(`
      const first = await testAdapter();
      first.gpuDevice.destroy();
      await first.gpuDevice.lost;
      const device = await webgpu();
      console.log(String((await dense.full([2], 3, { device }).read()).toArray()));
      dense.ones([1000], { device });`);
    assert.deepEqual([status, stdout], [0, '3,3\n'], stderr);
  });

  it("keeps its drivers' complaints out of the command line's list of devices", () => {
    const main = fileURLToPath(new URL('../../src/cli/main.js', import.meta.url));
    const env = { ...process.env, VK_ICD_FILENAMES: undefined, XDG_RUNTIME_DIR: undefined };
    const { stdout, stderr } = spawnSync(process.execPath, [main, 'devices'], { encoding: 'utf8', env });
    assert.match(stdout, /^webgpu /m);
    assert.equal(stderr, '');
  });

  it('says what to do when there is no adapter', { skip: process.platform !== 'linux' }, () => {
    const source = `await webgpu().catch((error) => console.log(error.name, error.message));`;
    const { stdout } = runScript(source, { VK_DRIVER_FILES: '/dev/null', VK_ICD_FILENAMES: '/dev/null' });
    assert.match(stdout, /DeviceError webgpu: WebGPU finds no adapter.*driver/);
  });

  describe('shared with a renderer', () => {
    it("hands out a result's buffer, with its work submitted", async () => {
      const { gpuDevice } = device;
      using x = dense.full([4], 2.5, { device });
      const staging = gpuDevice.createBuffer({ size: 16, usage: USAGE.mapRead | USAGE.copyTarget });
      const encoder = gpuDevice.createCommandEncoder();
      encoder.copyBufferToBuffer(x.gpuBuffer(), 0, staging, 0, 16);
      gpuDevice.queue.submit([encoder.finish()]);
      await staging.mapAsync(USAGE.mapRead);
      assert.deepEqual([...new Float32Array(staging.getMappedRange())], [2.5, 2.5, 2.5, 2.5]);
      staging.destroy();
      await x.ready();
      assert.ok(x.gpuBuffer().usage & USAGE.vertex);
    });

    it("works on the caller's buffer in order with the caller's writes, and leaves it alive", async () => {
      const { gpuDevice } = device;
      const buffer = gpuDevice.createBuffer({ size: 24, usage: ARRAY_USAGE });
      for (const first of [1, 11]) {
        gpuDevice.queue.writeBuffer(
          buffer,
          0,
          Float32Array.from(sequence(6), (k) => first + k),
        );
        using x = dense.fromGpuBuffer(buffer, { device, shape: [2, 3] });
        const read = x.read();
        gpuDevice.queue.writeBuffer(buffer, 0, new Float32Array(6));
        assert.deepEqual(
          (await read).toArray(),
          [0, 3].map((row) => sequence(3).map((k) => first + row + k)),
        );
        await x.ready();
        assert.equal(x.gpuBuffer(), buffer);
      }
    });

    it('refuses buffers and arrays that cannot be shared', async () => {
      const make = (size: number, usage = ARRAY_USAGE) => device.gpuDevice.createBuffer({ size, usage });
      const options = { device, shape: [5] };
      assert.throws(() => dense.fromGpuBuffer(make(16), options), /20 bytes, not 16/);
      assert.throws(() => dense.fromGpuBuffer(make(32, USAGE.vertex), options), /usage STORAGE/);
      const mapped = device.gpuDevice.createBuffer({ size: 32, usage: ARRAY_USAGE, mappedAtCreation: true });
      assert.throws(() => dense.fromGpuBuffer(mapped, options), /unmap/);
      assert.throws(() => dense.fromGpuBuffer([] as never, options), /expected a GPUBuffer/);
      assert.throws(() => dense.zeros([2]).gpuBuffer(), /only WebGPU/);
      using matrix = dense.zeros([2, 3], { device });
      using turned = matrix.T;
      assert.throws(() => turned.gpuBuffer(), /transposed view/);
      using foreign = dense.fromGpuBuffer(
        (await fresh()).gpuDevice.createBuffer({ size: 32, usage: ARRAY_USAGE }),
        options,
      );
      await assert.rejects(foreign.read(), { name: 'DeviceError' });
    });
  });
});
