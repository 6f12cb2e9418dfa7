import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import {
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  type Kernel,
  list,
  localArray,
  type Memory,
  output,
  splat,
  when,
  whileLoop,
  type Workgroup,
  type Expr,
  constant,
  PanelStore,
  SubgroupSums,
  TeamSums,
} from '../../src/compiler/language.js';
import { Simulator } from '../../src/devices/simulator/device.js';
import { fetchFrom, fetchNow } from '../../src/runtime/perform.js';
import { simulator } from '../../src/testing.js';

const params = { y: output('i32'), zero: int };
const items = (body: (y: Memory, item: Expr, zero: Expr) => void) =>
  kernel('planted', params, ({ y, zero }, item) => body(y, item, zero));
const groups = (body: (y: Memory, group: Workgroup) => void, size = 64) =>
  groupKernel('planted', size, params, ({ y }, group) => body(y, group));

/** Runs a kernel on 70 zeros. */
function run(planted: ReturnType<typeof items>, count: number, portable = false) {
  return fetchFrom('test', new Simulator({ portable }), function* (job) {
    const y = job.zeros('i32', 70);
    job.run(planted, count, { y, zero: 0 });
    return yield* job.read(y);
  });
}

/** Each thread stores to a shared array, and after `between` copies what thread `thread ^ distance` stored. */
const swap = (distance: number, between: (group: Workgroup) => void) =>
  groups((y, group) => {
    const tile = group.shared('i32', 64);
    tile.store(group.thread, 0);
    group.barrier();
    tile.store(group.thread, group.thread.add(1));
    between(group);
    y.store(group.thread, tile.at(group.thread.xor(distance)));
  });

const throughBuffer = (global: boolean) =>
  groups((y, group) => {
    when(group.thread.eq(0), () => y.store(69, 7));
    group.barrier({ global });
    y.store(group.thread, y.at(69));
  });

/** Sets up a product of the panel that `first` names with itself, for `use` to start. */
const product = (use: (start: (first: Expr) => void, thread: Expr) => void, size = 128) =>
  groups((_, { thread }) => {
    const [store, sums] = [new PanelStore(2), new TeamSums(64, 64)];
    use(
      (first) => sums.startProduct(store, { first, linesAlongDepth: true }, { first, linesAlongDepth: true }),
      thread,
    );
  }, size);

function multiplyOnes(thread: Expr) {
  const one = () => constant('f64', 1);
  new SubgroupSums(thread, 16, 8).addProduct(one, one);
}

describe('the simulator', () => {
  const faults: [string, ReturnType<typeof items>, number, RegExp][] = [
    [
      'a store past the end of a buffer, though inside its block',
      items((y, i) => y.store(i, 1)),
      71,
      /kernel planted: item 70 writes index 70 of .*i32\[70\].* out of bounds/,
    ],
    ['a negative index', items((y, i) => y.store(i, y.at(i.sub(1)))), 1, /reads index -1 .* out of bounds/],
    ['a vector that ends past the end', items((y) => y.vectorAt(68, 4)), 1, /reads index 70 .* out of bounds/],
    ['an atomic out of bounds', items((y) => y.atomic('add', 70, 1)), 1, /updates index 70 .* out of bounds/],
    ['a misaligned load', items((y) => y.vectorAt(2, 4, { aligned: true })), 1, /index 2 .* misaligned/],
    ['a misaligned store', items((y, i) => y.store(1, splat(i, 2), { aligned: true })), 1, /index 1 .* misaligned/],
    [
      "a read of the last item's private array",
      items((y, i) => {
        const own = localArray('i32', 2);
        when(i.eq(1), () => own.store(0, 1));
        y.store(i, own.at(0));
      }),
      2,
      /item 0 reads index 0 of private array .* uninitialised/,
    ],
    [
      "a read of the last workgroup's shared array",
      groups((y, group) => {
        const tile = group.shared('i32', 1);
        when(group.index.eq(0), () => tile.store(0, 1));
        y.store(group.index, group.agreed(tile, 0));
      }),
      2,
      /workgroup 1 reads index 0 of workgroup array .* uninitialised/,
    ],
    [
      'two items that store different values',
      items((y, i) => y.store(3, i.add(1))),
      2,
      /item 0 writes index 3 .* race with item 1/,
    ],
    [
      'a read of what another item writes',
      items((y, i) => y.store(i, y.at(i.add(1)).add(1))),
      2,
      /item 0 reads index 1 .* race with item 1/,
    ],
    [
      'a write of what another item reads',
      items((y, i) => y.store(i, y.at(0).add(1))),
      3,
      /item 0 writes index 0 .* race/,
    ],
    [
      'a plain read beside an atomic',
      items((y, i) => y.store(i.add(1), y.atomic('add', 0, 1).add(y.at(0)))),
      2,
      /race/,
    ],
    ['a missing barrier', swap(1, () => {}), 1, /workgroup array .* race with thread 63 of workgroup 0/],
    ['a subgroup barrier between subgroups', swap(32, (group) => group.subgroupBarrier()), 1, /race/],
    ['a barrier that does not cover buffers', throughBuffer(false), 1, /index 69 .* race with thread 0/],
    [
      'a race between workgroups, barrier or not',
      groups((y, group) => {
        group.barrier({ global: true });
        y.store(group.thread, group.index.add(1));
        group.barrier({ global: true });
      }),
      2,
      /of workgroup 1 writes .* race with thread 63 of workgroup 0/,
    ],
    [
      'a barrier that one subgroup skips',
      groups((_, group) => when(group.thread.lt(32), () => group.barrier())),
      1,
      /diverges: it reaches a barrier .* the end/,
    ],
    [
      'threads at different barriers',
      groups((_, group) =>
        when(
          group.thread.eq(5),
          () => group.barrier(),
          () => group.barrier(),
        ),
      ),
      1,
      /thread 5 of workgroup 0 diverges/,
    ],
    [
      'a shuffle that some lanes skip',
      groups((_, group) => when(group.thread.lt(8), () => group.shuffle('xor', group.thread, 1))),
      1,
      /diverges: it reaches a shuffle/,
    ],
    [
      'a product that part of a team skips',
      product((start, thread) => when(thread.lt(64), () => start(thread.like(0)))),
      1,
      /diverges: it reaches a product/,
    ],
    [
      'a team whose subgroups name different panels',
      product((start, thread) => start(thread.shr(6))),
      1,
      /thread 64 of workgroup 0 multiplies other panels/,
    ],
    [
      'a product of fragments that half a subgroup skips',
      groups((_, { thread }) => when(thread.and(16).eq(0), () => multiplyOnes(thread))),
      1,
      /diverges: it reaches a product/,
    ],
    ['a product of fragments in half a subgroup', groups((_, { thread }) => multiplyOnes(thread), 16), 1, /not whole/],
    ['half a team', product((start, thread) => start(thread.like(0)), 64), 1, /not whole teams/],
    [
      "a workgroup's prefetch out of bounds",
      groups((y, { thread }) => y.prefetch(thread.add(7))),
      1,
      /thread 63 of workgroup 0 prefetches index 70 .* out of bounds/,
    ],
    [
      'waiting for another workgroup',
      groups((y) =>
        whileLoop(
          () => y.atomic('or', 0, 0).eq(0),
          () => {},
        ),
      ),
      1,
      /waits on index 0/,
    ],
    ['integer division by zero', items((y, i, zero) => y.store(i, i.div(zero))), 1, /divides 0 by 0/],
    [
      'a remainder that overflows',
      items((y, i) => y.store(i, i.add(-(2 ** 31)).rem(-1))),
      1,
      /divides -2147483648 by -1/,
    ],
    ['a shift by 32', items((y, i) => y.store(i, i.shl(i))), 33, /item 32 shifts by 32/],
    ['a negative shift', items((y, i) => y.store(i, i.shr(i.sub(1)))), 1, /shifts by -1/],
  ];
  for (const [fault, planted, count, message] of faults) {
    it(`catches ${fault}`, () => assert.rejects(run(planted, count), { name: 'DeviceError', message }));
  }

  it('allows what barriers, atomics and equal values make safe', async () => {
    assert.equal(
      (
        await run(
          swap(32, (group) => group.barrier()),
          1,
        )
      )[1],
      34,
    );
    assert.equal(
      (
        await run(
          swap(1, (group) => group.subgroupBarrier()),
          1,
        )
      )[40],
      42,
    );
    assert.equal((await run(throughBuffer(true), 1))[5], 7);
    assert.equal(
      (
        await run(
          items((y) => y.store(0, 9)),
          50,
        )
      )[0],
      9,
    );
    assert.equal(
      (
        await run(
          items((y) => y.atomic('add', 0, 2)),
          50,
        )
      )[0],
      100,
    );
  });

  it('gives no lane its neighbour for a shuffle by a negative distance', async () => {
    for (const mode of ['up', 'down'] as const) {
      const backwards = groups((y, group) => y.store(group.thread, group.shuffle(mode, group.thread, -1)));
      assert.ok((await run(backwards, 1)).subarray(0, 64).every((value) => value >= 64));
    }
  });

  it('catches a misaligned copy to a panel, even one that reads nothing', () => {
    const copy = groupKernel('planted', 8, { x: input('f16') }, ({ x }, { thread }) =>
      new PanelStore(1).startCopy(thread, thread.like(0), x, thread.like(4), thread.lt(0)),
    );
    const launch = () =>
      fetchNow('test', new Simulator(), function* (job) {
        const x = job.zeros('f16', 16);
        job.run(copy, 1, { x });
        return yield* job.read(x);
      });
    assert.throws(launch, /copies from index 4 .* misaligned/);
  });

  it('counts a block from the pool as uninitialised, in kernels, copies and reads', () => {
    const device = new Simulator();
    const increment = items((y, i) => y.update(i, (old) => old.add(1)));
    fetchNow('test', device, (job) => void job.zeros('i32', 4));
    assert.throws(
      () => fetchNow('test', device, (job) => job.run(increment, 1, { y: job.alloc('i32', 4), zero: 0 })),
      /uninitialised/,
    );
    assert.throws(() => fetchNow('test', device, (job) => job.read(job.clone(job.alloc('i32', 4)))), /uninitialised/);
  });

  it('fails the allocation that it is told to, once, and keeps to a memory limit', () => {
    const device = new Simulator({ memoryLimit: 4096 });
    const allocate = (...lengths: number[]) =>
      fetchNow('test', device, (job) => lengths.forEach((n) => job.alloc('u8', n)));
    device.pool.failAllocation(2);
    assert.throws(() => allocate(8, 8), { name: 'OutOfMemoryError' });
    allocate(8, 8);
    assert.throws(() => allocate(4096, 8), { name: 'OutOfMemoryError' });
    assert.equal(device.memory().used, 0);
  });

  it('shows each program to its hook once', () => {
    const seen: string[] = [];
    const planted = items((y, i) => y.store(i, 1));
    fetchNow('test', new Simulator({ onProgram: ({ name }) => seen.push(name) }), (job) => {
      for (const count of [1, 2]) job.run(planted, count, { y: job.alloc('i32', 2), zero: 0 });
    });
    assert.deepEqual(seen, ['planted']);
  });

  it('refuses an option that is not a boolean', () => {
    assert.throws(() => simulator({ portable: 'yes' as never }), { name: 'ArgumentError' });
  });
});

describe('the portable simulator', () => {
  const refused: [string, ReturnType<typeof items>, RegExp][] = [
    ['f64', items((y, i) => y.store(i, i.to('f64').to('i32'))), /needs f64/],
    ['subgroups', groups((_, group) => group.subgroupBarrier()), /needs subgroups/],
    ['512 threads', groups(() => {}, 512), /512 threads/],
    ['over 16 KiB of workgroup memory', groups((_, group) => group.shared('i32', 4097)), /16400 bytes/],
    [
      'a barrier under a value from a written buffer',
      groups((y, group) => when(y.atomic('or', 0, 0).eq(0), () => group.barrier())),
      /WGSL cannot prove/,
    ],
    [
      'a barrier in a loop from the thread index',
      groups((_, group) => forRange(group.thread, 128, () => group.barrier(), 64)),
      /WGSL cannot prove/,
    ],
  ];
  for (const [what, planted, message] of refused) {
    it(`refuses ${what}, which the plain one runs`, async () => {
      await assert.rejects(run(planted, 1, true), { name: 'DeviceError', message });
      await run(planted, 1);
    });
  }

  it('refuses a ninth buffer', () => {
    const wide: Kernel<{ xs: never[] }> = kernel(
      'wide',
      { xs: list(Array.from({ length: 9 }, () => input('i32'))) },
      ({ xs }) => xs.forEach((x) => x.at(0)),
    );
    const launched = fetchFrom('test', new Simulator({ portable: true }), (job) =>
      job.run(wide, 1, { xs: Array(9).fill(job.zeros('i32', 1)) as never[] }),
    );
    return assert.rejects(launched, /9 buffers/);
  });

  it('allows a barrier in a loop to an agreed count, after a loop that diverges', async () => {
    const planted = groups((y, group) => {
      const count = group.shared('i32', 1);
      count.store(0, constant('i32', 3));
      forRange(0, group.thread, () => y.atomic('add', 0, 1));
      forRange(0, group.agreed(count, 0), () => group.barrier());
    });
    assert.equal((await run(planted, 1, true))[0], (63 * 64) / 2);
  });
});
