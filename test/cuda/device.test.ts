import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as L from '../../src/compiler/language.js';
import { ArgumentError, DeviceError, OutOfMemoryError } from '../../src/core/errors.js';
import { trace, type TraceEvent } from '../../src/core/trace.js';
import { cuda } from '../../src/cuda.js';
import type { CudaDevice } from '../../src/devices/cuda/device.js';
import { driver, fetched } from '../../src/devices/cuda/driver.js';
import type { CudaBlock } from '../../src/devices/cuda/memory.js';
import type { DeviceBuffer } from '../../src/runtime/buffer.js';
import { Job, type Steps } from '../../src/runtime/job.js';
import { CommandList } from '../../src/runtime/recording.js';
import { hasCard, withCard } from './card.js';

const now = <T>(steps: Steps<T>) => steps.next().value as T;

/** y = x + 1, after `delay` rounds of waiting: long enough for a command that is wrongly ordered to overtake it. */
const slowIncrement = L.kernel('slowIncrement', { x: L.input('i32'), y: L.output('i32'), delay: L.int }, (args, i) => {
  const odd = L.variable(i.or(1));
  L.forRange(0, args.delay, () => odd.set(odd.mul(odd).add(2)));
  args.y.store(i, args.x.at(i.mul(odd.and(1))).add(1));
});
const DELAY = 2_000_000;

function increment(job: Job, x: DeviceBuffer, delay = 0, y: DeviceBuffer = job.alloc('i32', x.length)) {
  job.run(slowIncrement, x.length, { x, y, delay });
  return y;
}

/** Runs `check` with jobs on the main stream and on two others, and then checks that nothing is left over. */
async function withStreams(check: (main: Job, first: Job, second: Job, gpu: CudaDevice) => unknown) {
  const gpu = cuda() as CudaDevice;
  const streams = [gpu.stream(), gpu.stream()];
  const [main, first, second] = [undefined, ...streams].map((stream) => new Job('test', gpu, stream));
  try {
    await check(main, first, second, gpu);
  } finally {
    for (const job of [main, first, second]) job.end();
    for (const stream of streams) stream.dispose();
  }
  await gpu.sync();
  assert.equal(gpu.memory().used, 0);
}

describe('cuda()', () => {
  test('refuses bad options before it looks for a driver', () => {
    for (const options of [{ index: -1 }, { index: 0.5 }, { memoryLimit: NaN }, { poolLimit: '1' as never }]) {
      assert.throws(() => cuda(options), ArgumentError);
    }
  });

  test('says what is missing on a machine with no card', { skip: hasCard() && 'there is a card' }, () => {
    assert.throws(cuda, { name: 'DeviceError', message: /no NVIDIA driver|finds no card/ });
  });

  test('lists the cards when asked for one that is not there', withCard, () => {
    assert.throws(() => cuda({ index: 99 }), { name: 'DeviceError', message: /no card 99.*finds 0 \(/ });
  });

  test('gives one device for each set of options', withCard, () => {
    assert.equal(cuda(), cuda({ index: 0, memoryLimit: Infinity }));
    assert.notEqual(cuda(), cuda({ poolLimit: 0 }));
  });

  test("leaves the caller's context as it was", withCard, async () => {
    const getCurrent = driver().koffi.load('libcuda.so.1').func('int cuCtxGetCurrent(void *)');
    await withStreams((main, _, __, gpu) => {
      now(main.read(increment(main, main.zeros('i32', 4))));
      assert.equal(fetched(getCurrent), 0);
      assert.notEqual(
        gpu.context.within(() => (main.zeros('i32', 4), fetched(getCurrent))),
        0,
      );
    });
  });

  test('turns a failed call into an error that names it', withCard, () => {
    const attempt = () => (cuda() as CudaDevice).context.within(() => driver().cuMemFree_v2(8));
    assert.throws(attempt, (error) => error instanceof DeviceError && /cuMemFree.*INVALID_VALUE/.test(error.message));
  });
});

describe('CUDA memory', withCard, () => {
  test('copies keep every byte, whatever the number of staging buffers they fill', () =>
    withStreams((main) => {
      for (const length of [1, 65536, 65537, 2 ** 23, 2 ** 23 + 1, 2 ** 26 + 3]) {
        const data = Buffer.alloc(
          length + 1,
          Uint8Array.from({ length: 251 }, (_, k) => k),
        ).subarray(1);
        const expected = Buffer.from(data);
        const buffer = main.upload('u8', data);
        data.fill(0);
        assert.equal(Buffer.compare(now(main.read(main.clone(buffer))), expected), 0);
        assert.equal(Buffer.compare(now(main.read(buffer, 1)), expected.subarray(1)), 0);
      }
    }));

  test('kernels reach elements past 4 GiB', () =>
    withStreams((main) => {
      const last = 2 ** 28 + 5;
      const mark = L.kernel('mark', { y: L.output('c128'), at: L.int }, ({ y, at }) => y.store(at.add(1), 7));
      const y = main.zeros('c128', last + 1);
      main.run(mark, 1, { y, at: last - 1 });
      assert.deepEqual([...now(main.read(y, last - 1))], [0, 0, 7, 0]);
      assert.deepEqual([...now(main.read(y, 5, 1))], [0, 0]);
    }));

  test('short uploads keep their bytes while the card is busy, however many there are', () =>
    withStreams((main, first) => {
      increment(first, main.zeros('i32', 1), DELAY);
      const buffers = Array.from({ length: 80 }, (_, k) => first.upload('i32', new Int32Array(16001).fill(k)));
      buffers.forEach((buffer, k) => assert.ok(now(main.read(buffer)).every((value) => value === k)));
    }));

  test('a kernel takes 511 arguments, and no more', () =>
    withStreams((main) => {
      function sumOf(count: number) {
        const names = Array.from({ length: count - 1 }, (_, k) => `x${k}`);
        const terms = Object.fromEntries(names.map((name) => [name, L.scalar('f64')]));
        const sum = L.kernel('sum', { y: L.output('f64'), terms: L.struct(terms) }, (args) =>
          args.y.store(
            0,
            Object.values(args.terms).reduce((total, term) => total.add(term)),
          ),
        );
        const y = main.alloc('f64', 1);
        main.run(sum, 1, { y, terms: Object.fromEntries(names.map((name) => [name, 2])) });
        return now(main.read(y))[0];
      }
      assert.equal(sumOf(511), 1020);
      assert.throws(() => sumOf(512), { name: 'LimitError' });
    }));

  test('a workgroup can share more than 48 KiB', () =>
    withStreams((main) => {
      const words = 16000;
      const reverse = L.groupKernel('reverse', 64, { y: L.output('i32') }, ({ y }, group) => {
        const shared = group.shared('i32', words);
        L.forRange(group.thread, words, (k) => shared.store(k, k), 64);
        group.barrier();
        y.store(group.thread, shared.at(group.thread.neg().add(words - 1)));
      });
      const y = main.alloc('i32', 64);
      main.run(reverse, 1, { y });
      assert.deepEqual([...now(main.read(y, 0, 2))], [15999, 15998]);
    }));

  test('kernels that differ only in how much they share each get their own amount', () =>
    withStreams((main) => {
      for (const words of [12500, 16000]) {
        const far = L.groupKernel('far', 32, { y: L.output('i32'), last: L.int }, ({ y, last }, group) => {
          const shared = group.shared('i32', words);
          shared.store(last.sub(group.thread), last);
          group.barrier();
          y.store(group.thread, shared.at(last));
        });
        const y = main.alloc('i32', 32);
        main.run(far, 1, { y, last: words - 1 });
        assert.equal(now(main.readInt(y, 31)), words - 1);
      }
    }));

  test('a freed block is reused, and trim gives it back', { skip: !!process.env.LACUNA_CUDA_EXACT }, () => {
    const gpu = cuda({ poolLimit: 2 ** 24 }) as CudaDevice;
    const job = new Job('test', gpu);
    const { block } = job.alloc('u8', 2 ** 20);
    job.end();
    assert.equal(job.alloc('u8', 2 ** 20).block, block);
    job.end();
    assert.equal(gpu.memory().pooled, 2 ** 20);
    gpu.trim();
    assert.equal(gpu.memory().pooled, 0);
  });

  test('running out says what was needed and what was free, and the device goes on', async () => {
    const gpu = cuda() as CudaDevice;
    const { total } = gpu.memory();
    assert.throws(
      () => gpu.pool.take('test', 2 * total),
      (error) => error instanceof OutOfMemoryError && error.needed >= 2 * total && error.free <= total,
    );
    const limited = new Job('test', cuda({ memoryLimit: 2 ** 20 }) as CudaDevice);
    assert.throws(() => limited.alloc('f32', 2 ** 20), { needed: 2 ** 22, free: 2 ** 20 });
    limited.alloc('u8', 2 ** 20);
    assert.throws(() => limited.alloc('u8', 1), OutOfMemoryError);
    limited.end();
    await withStreams((main) => assert.deepEqual([...now(main.read(increment(main, main.zeros('i32', 2))))], [1, 1]));
  });
});

describe('CUDA streams', withCard, () => {
  test('a read waits for a write on another stream', () =>
    withStreams((main, first, second) => {
      const y = increment(first, main.upload('i32', Int32Array.of(10, 20)), DELAY);
      assert.deepEqual([...now(main.read(increment(second, y)))], [12, 22]);
    }));

  test('a write waits for the reads on every other stream', () =>
    withStreams((main, first, second) => {
      const x = main.upload('i32', Int32Array.of(10, 20));
      const results = [increment(first, x, 2 * DELAY), increment(second, x, DELAY)];
      main.clear(x);
      for (const y of results) assert.deepEqual([...now(main.read(y))], [11, 21]);
    }));

  test('a block that is freed while one stream reads it is not overwritten by another', () =>
    withStreams((main, first, second) => {
      const x = first.upload('i32', Int32Array.of(10, 20));
      const y = increment(first, x, DELAY);
      first.free(x);
      second.zeros('i32', 2);
      assert.deepEqual([...now(main.read(y))], [11, 21]);
    }));

  test('work from before a stream was made, and from one since disposed, is waited for', () => {
    const gpu = cuda() as CudaDevice;
    const main = new Job('test', gpu);
    const x = increment(main, main.upload('i32', Int32Array.of(10)), DELAY);
    const stream = gpu.stream();
    const y = increment(new Job('test', gpu, stream), x, DELAY, main.alloc('i32', 1));
    stream.dispose();
    assert.deepEqual([...now(main.read(y))], [12]);
    main.end();
  });

  test('a stream that runs far ahead of the reader of its results does not take new memory for each', (t) =>
    withStreams((main, first, _, gpu) => {
      t.mock.method(gpu.context.api, 'cuEventQuery', () => false);
      const [x, sink] = [main.zeros('i32', 256), main.alloc('i32', 256)];
      const blocks = new Set();
      for (let turn = 0; turn < 200; turn++) {
        const y = increment(first, x);
        increment(main, y, 0, sink);
        blocks.add(y.block);
        first.free(y);
      }
      t.mock.restoreAll();
      assert.ok(blocks.size < 20 || process.env.LACUNA_CUDA_EXACT, `it took ${blocks.size} blocks`);
    }));

  test('two streams that read one buffer, and free their scratch, do not wait for each other', (t) =>
    withStreams((main, first, second, gpu) => {
      t.mock.method(gpu.context.api, 'cuEventQuery', () => false);
      const x = main.zeros('i32', 2);
      const scratch = increment(first, x);
      const firstKernel = (scratch.block as CudaBlock).lastWrite!;
      first.free(scratch);
      const [secondLane] = (increment(second, x).block as CudaBlock).lastWrite!;
      t.mock.restoreAll();
      assert.equal(secondLane.follows(...firstKernel), false);
    }));
});

describe('CUDA graphs and clocks', withCard, () => {
  test('a replay runs every command again, in order with the other streams', () =>
    withStreams((main, first, second, gpu) => {
      const x = main.zeros('i32', 2);
      using recording = new CommandList(gpu, () => {
        const job = new Job('test', gpu);
        job.copy(increment(job, increment(job, x, DELAY)), x);
        job.end();
      });
      increment(first, main.upload('i32', Int32Array.of(99, 199)), DELAY, x);
      for (let round = 0; round < 3; round++) recording.replay();
      assert.deepEqual([...now(second.read(x))], [106, 206]);
    }));

  test('an empty recording replays', () => {
    using recording = new CommandList(cuda() as CudaDevice, () => {});
    assert.doesNotThrow(() => recording.replay());
  });

  test('a profiler is told the time of each kernel, replayed or not', () =>
    withStreams(async (main, _, __, gpu) => {
      const events: TraceEvent[] = [];
      const x = main.zeros('i32', 2);
      trace.listener = (event) => events.push(event);
      using recording = new CommandList(gpu, () => {
        const job = new Job('test', gpu);
        increment(job, x);
        job.end();
      });
      recording.replay(2);
      trace.listener = undefined;
      const times = await Promise.all(events.filter(({ kind }) => kind === 'kernel').map(({ duration }) => duration));
      assert.deepEqual(times.map(Number.isFinite), [true, true]);
    }));
});
