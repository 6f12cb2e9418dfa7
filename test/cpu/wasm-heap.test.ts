import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import fc from 'fast-check';
import { trace, type TraceEvent } from '../../src/core/trace.js';
import { cpu, type CpuDevice } from '../../src/devices/cpu/device.js';
import { HostBlock } from '../../src/devices/cpu/memory.js';
import { aligned, Arena, type Slot } from '../../src/devices/cpu/wasm/arena.js';
import { WasmHeap } from '../../src/devices/cpu/wasm/heap.js';
import type { DeviceBuffer } from '../../src/runtime/buffer.js';
import type { Job } from '../../src/runtime/job.js';
import { accumulate, ramp, runOn } from './sums.js';

const MIB = 2 ** 20;
const wasm = cpu({ tier: 'wasm', threads: 2 });
const add = accumulate('f64');

function eventsOf(work: () => void) {
  const events: TraceEvent[] = [];
  trace.listener = (event) => events.push(event);
  try {
    work();
  } finally {
    trace.listener = undefined;
  }
  return events;
}

const copiedIn = (work: () => void) =>
  eventsOf(work)
    .filter(({ name }) => name === 'to the heap')
    .map(({ bytes }) => bytes);

const filled = (bytes: number, value: number) => ({
  block: HostBlock.over(new Uint8Array(bytes).fill(value)),
  bytes,
});

describe('the Wasm heap', () => {
  it('copies an operand in once, and again after each way of changing it', () => {
    runOn(wasm, function* (job) {
      const [x, y] = [ramp(job, 'f64', 10), job.zeros('f64', 20)];
      const launch = () => job.run(add, 10, { x, y });
      assert.deepEqual(copiedIn(launch), [80, 160]);
      assert.deepEqual(copiedIn(launch), []);
      const changes = [
        () => job.write(x, new Float64Array(10).fill(10)),
        () => job.copy(job.upload('f64', new Float64Array(10).fill(100)), x),
        () => runOn(cpu({ tier: 'js' }), (other) => other.run(add, 10, { x: job.clone(x), y: x })),
        () => (wasm as CpuDevice).view(x as never, 'write').fill(1000),
        () => job.clear(x),
      ];
      for (const change of changes) {
        change();
        assert.deepEqual(copiedIn(launch), [80]);
      }
      assert.deepEqual([...(yield* job.read(y, 0, 3))], [1310, 1312, 1314]);
    });
  });

  it('keeps what a kernel does not write, and sees more of a block than before', () => {
    runOn(wasm, function* (job) {
      const [x, y] = [ramp(job, 'f64', 6), ramp(job, 'f64', 6)];
      job.run(add, 2, { x: x.first(2), y: y.first(3) });
      job.run(add, 5, { x, y });
      assert.deepEqual([...(yield* job.read(y))], [0, 3, 4, 6, 8, 5]);
    });
  });

  it('keeps a large result until something else needs it, whatever that is', () => {
    const length = 5000;
    const LOOKS: Record<string, (job: Job, y: DeviceBuffer<'f64'>) => unknown> = {
      'another tier': (_, y) =>
        runOn(cpu({ tier: 'js' }), (other) => other.run(add, 1, { x: other.zeros('f64', 1), y })),
      'a view': (job, y) => assert.equal(job.device.view!(y, 'read')[999], 2 * 999),
      'the need for room': (job) => {
        const [x, y] = [0, 1].map(() => new Float64Array(MIB));
        for (let k = 0; k < 4; k++) job.run(add, 1, { x: job.adopt('f64', x), y: job.adopt('f64', y) });
      },
    };
    for (const [name, look] of Object.entries(LOOKS)) {
      runOn(wasm, function* (job) {
        const [x, y] = [ramp(job, 'f64', length), job.zeros('f64', length)];
        const launch = () => job.run(add, length, { x, y });
        assert.ok(eventsOf(() => [launch(), launch()]).every((event) => event.name !== 'from the heap'));
        assert.deepEqual([...(yield* job.read(y, 998, 3))], [1996, 1998, 0]);
        look(job, y);
        assert.equal((y.block as HostBlock).keeper, undefined, name);
        launch();
        assert.ok(
          (yield* job.read(y)).every((sum, i) => sum === 3 * (i % 1000)),
          name,
        );
      });
    }
  });

  it('writes, copies and clears a large operand where it is, and loses none of the rest', () => {
    runOn(wasm, function* (job) {
      const [x, y] = [ramp(job, 'f64', 5000), job.zeros('f64', 5000)];
      const launch = () => job.run(add, 5000, { x, y });
      launch();
      const events = eventsOf(() => {
        job.write(y, Float64Array.of(7, 7, 7));
        job.clear(y.first(1));
        job.copy(x, y, { from: 10, to: 4, length: 2 });
        launch();
      });
      assert.deepEqual(
        events.filter(({ name }) => name.endsWith('the heap')),
        [],
      );
      const sums = job.device.view!(y, 'read');
      assert.deepEqual([...sums.subarray(0, 7), sums[4999]], [0, 8, 9, 6, 14, 16, 12, 1998]);
      assert.deepEqual([...(yield* job.read(x, 10, 2))], [10, 11]);
    });
  });

  it('joins the start of a block, written in the heap, to the rest of it, written outside', () => {
    runOn(wasm, function* (job) {
      const [x, y] = [ramp(job, 'f64', 5000), job.zeros('f64', 5000)];
      job.run(add, 5000, { x, y });
      runOn(cpu({ tier: 'js' }), (other) => other.run(add, 5000, { x, y }));
      job.clear(y.first(2));
      assert.deepEqual(
        copiedIn(() => job.run(add, 5000, { x, y })),
        [y.bytes - 16],
      );
      assert.deepEqual([...(yield* job.read(y, 0, 4))], [0, 1, 6, 9]);
    });
  });

  it('writes at once to memory that someone is looking at', () => {
    runOn(wasm, (job) => {
      const [x, y] = [ramp(job, 'f64', 5000), job.zeros('f64', 5000)];
      const seen = job.device.view!(y, 'read');
      job.run(add, 5000, { x, y });
      assert.equal(seen[4999], 999);
    });
  });

  it('stays small through a long loop of garbage, and keeps the operand that is in use', () => {
    const heap = new WasmHeap();
    const matrix = filled(24 * MIB, 7);
    const vector = new Uint8Array(MIB);
    const fresh = () => ({ block: HostBlock.over(vector), bytes: MIB });
    const copies = copiedIn(() => {
      for (let step = 0; step < 300; step++) {
        heap.admit([matrix, fresh(), fresh()]);
        heap.admit([fresh(), fresh(), fresh()]);
      }
    });
    assert.equal(copies.filter((bytes) => bytes === matrix.bytes).length, 1);
    assert.ok(heap.memory.buffer.byteLength < 2 * matrix.bytes);
  });

  it('does not grow with the garbage between the uses of a large operand', () => {
    const heap = new WasmHeap();
    const [matrix, vector] = [filled(16 * MIB, 7), new Uint8Array(MIB)];
    for (let step = 0; step < 600; step++) {
      heap.admit(step % 100 === 0 ? [matrix] : [{ block: HostBlock.over(vector), bytes: MIB }]);
    }
    assert.ok(heap.memory.buffer.byteLength < 2 * matrix.bytes);
  });

  it('is given back by trim, and loses no result that was in it', () => {
    runOn(wasm, function* (job) {
      const [x, y] = [ramp(job, 'f64', 2 * MIB), job.zeros('f64', 2 * MIB)];
      job.run(add, x.length, { x, y });
      assert.ok(wasm.memory().pooled >= x.bytes);
      wasm.trim();
      assert.equal(wasm.memory().pooled, 0);
      job.run(add, x.length, { x, y });
      assert.deepEqual([...(yield* job.read(y, 998, 3))], [1996, 1998, 0]);
    });
  });

  it('grows to hold operands that take turns', () => {
    const heap = new WasmHeap();
    const operands = [1, 2, 3, 4, 5, 6].map((value) => filled(10 * MIB, value));
    const round = () =>
      operands.forEach((operand, k) => {
        const [address] = heap.admit([operand])!;
        assert.equal(new Uint8Array(heap.memory.buffer)[address + operand.bytes - 1], k + 1);
      });
    for (let k = 0; k < 4; k++) round();
    assert.deepEqual(copiedIn(round), []);
  });

  it('leaves operands that cannot fit to the JS tier, and the trace shows it', () => {
    runOn(wasm, (job) => {
      // Pages that are never touched take no memory.
      const [x, y] = [new Float64Array(2 ** 28), new Float64Array(2 ** 28)];
      x[1] = 5;
      const events = eventsOf(() => job.run(add, 2, { x: job.adopt('f64', x), y: job.adopt('f64', y) }));
      assert.deepEqual(
        events.filter(({ kind }) => kind === 'kernel').map(({ device }) => device),
        ['cpu js'],
      );
      assert.equal(y[1], 5);
    });
  });

  it('never overlaps two live slots, drops one that is in use, or passes its limit', () => {
    const [start, limit] = [64, 4096];
    const request = fc.oneof(fc.record({ bytes: fc.nat(900).map(aligned) }), fc.record({ reuse: fc.nat() }));
    const property = fc.property(fc.array(fc.array(request, { maxLength: 4 }), { size: 'large' }), (launches) => {
      const arena = new Arena(start, limit, () => true);
      let live: Slot[] = [];
      for (const requests of launches) {
        arena.begin(0);
        const held = requests.flatMap((one) =>
          'reuse' in one && live.length > 0 ? live[one.reuse % live.length] : [],
        );
        held.forEach((slot) => arena.use(slot));
        const placed = requests.flatMap((one) => ('bytes' in one && arena.place(one.bytes)) || []);
        assert.ok([...held, ...placed].every(({ dropped }) => !dropped));
        live = [...live, ...placed].filter(({ dropped }) => !dropped);
        const bounds = live
          .filter(({ bytes }) => bytes > 0)
          .sort((a, b) => a.start - b.start)
          .flatMap((slot) => [slot.start, slot.start + slot.bytes]);
        assert.ok([start, ...bounds, limit].every((bound, k, all) => k === 0 || all[k - 1] <= bound));
      }
    });
    fc.assert(property, { seed: 1 });
  });
});
