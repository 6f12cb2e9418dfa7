import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import type { AtomicFn, Primitive } from '../../src/compiler/ir/program.js';
import {
  bisect,
  breakIf,
  choose,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  lane,
  localArray,
  loop,
  output,
  pack,
  scalar,
  splat,
  unpack,
  variable,
  when,
  workerIndex,
} from '../../src/compiler/language.js';
import { type ElementType, type HostArray, hostArray } from '../../src/core/dtype.js';
import { sequence } from '../../src/core/shape.js';
import type { DeviceBuffer } from '../../src/runtime/buffer.js';
import type { Job } from '../../src/runtime/job.js';
import { fetchFrom } from '../../src/runtime/perform.js';
import { casesOf, EDGES } from '../reference/functions.js';
import { describeDevices } from '../support/devices.js';
import { skipRest } from '../support/effort.js';

const WIDTHS = [1, 2, 4, 8, 16];

function upload<T extends ElementType>(job: Job, type: T, values: readonly number[]) {
  const data = hostArray(type, type === 'c64' || type === 'c128' ? values.length / 2 : values.length);
  data.set(values);
  return job.upload(type, data as HostArray<T>);
}

/** Every finite half from 0 up, then 2¹⁶ in the place of infinity: a half's bits are its position. */
const HALVES = sequence(0x7c01).map((bits) =>
  bits < 1024 ? bits * 2 ** -24 : (1 + (bits % 1024) / 1024) * 2 ** ((bits >> 10) - 15),
);

const isSubnormal = (value: number) => value !== 0 && Math.abs(value) < 2 ** -126;

describeDevices('the kernel language', ({ name, device }) => {
  /** Runs `body`, and gives the content of the buffers that it returns. */
  const compute = (body: (job: Job) => DeviceBuffer[]) =>
    fetchFrom('test', device, function* (job) {
      const contents: number[][] = [];
      for (const buffer of body(job)) contents.push(Array.from(yield* job.read(buffer)));
      return contents;
    });
  const { f64, schedule, subgroups, workers } = device?.capabilities ?? {};
  const types = (Object.keys(EDGES) as Primitive[]).filter((type) => f64 || type !== 'f64');
  // WGSL's printer sees no vectors, and its compilers are slow.
  const widths = name === 'webgpu' ? [1, 2] : WIDTHS;

  for (const type of types) {
    for (const lanes of widths) {
      it(`computes every function of ${type}, ${lanes} at a time`, async () => {
        const cases = casesOf(type).filter(({ result }) => types.includes(result));
        const edges = EDGES[type];
        const n = Math.ceil(edges.length ** 2 / 16) * 16;
        const as = sequence(n).map((k) => edges[k % edges.length]);
        const bs = sequence(n).map((k) => edges[Math.floor(k / edges.length) % edges.length]);
        const outputs = Object.fromEntries(types.map((result) => [result, output(result)]));
        const functions = kernel('functions', { ...outputs, a: input(type), b: input(type) }, (args, item) => {
          const at = item.mul(lanes);
          const [a, b] = [args.a.vectorAt(at, lanes, { aligned: true }), args.b.vectorAt(at, lanes)];
          const targets = args as unknown as Record<Primitive, { store(index: Expr, value: Expr): void }>;
          cases.forEach(({ result, build }, k) => targets[result].store(at.add(k * n), build(a, b)));
        });
        const results = await compute((job) => {
          const buffers = types.map((result) => job.zeros(result, cases.length * n));
          const named = Object.fromEntries(types.map((result, k) => [result, buffers[k]]));
          job.run(functions, n / lanes, { ...named, a: upload(job, type, as), b: upload(job, type, bs) });
          return buffers;
        });
        const wrong = cases.flatMap(({ name: fn, result, expect }, k) =>
          sequence(n).flatMap((j) => {
            const [got, allowed] = [results[types.indexOf(result)][k * n + j], [expect(as[j], bs[j])].flat()];
            if (allowed.some((value) => Object.is(value, got))) return [];
            // WGSL may flush subnormals to zero, and lose the sign of a zero.
            if (
              name === 'webgpu' &&
              ([as[j], bs[j], fn === 'mulAdd' ? as[j] / 2 : 0, ...allowed].some(isSubnormal) || allowed.includes(got))
            )
              return [];
            return [{ fn, a: as[j], b: bs[j], got, allowed }];
          }),
        );
        assert.deepEqual(
          wrong.filter(({ fn }, k) => fn !== wrong[k - 1]?.fn),
          [],
        );
      });
    }
  }

  it('rounds f32 quotients and square roots correctly', async () => {
    const as = sequence(4096).map((k) => Math.fround(Math.exp(Math.sin(k) * 40)));
    const bs = as.map((_, k) => Math.fround(Math.cos(k * k) * 1e3));
    const both = kernel('both', { a: input('f32'), b: input('f32'), y: output('f32') }, ({ a, b, y }, i) =>
      y.store(i.mul(2), pack([a.at(i).div(b.at(i)), a.at(i).sqrt()])),
    );
    const [got] = await compute((job) => {
      const y = job.alloc('f32', 2 * as.length);
      job.run(both, as.length, { a: upload(job, 'f32', as), b: upload(job, 'f32', bs), y });
      return [y];
    });
    assert.deepEqual(
      got,
      as.flatMap((a, k) => [a / bs[k], Math.sqrt(a)].map(Math.fround)),
    );
  });

  it('divides by constants as by variables, rounding towards zero', async () => {
    for (const type of ['i32', 'u32'] as const) {
      const least = type === 'i32' ? -(2 ** 31) : 0;
      const xs = [0, 1, 7, 8, 9, 2 ** 31 - 9, 2 ** 31 - 8, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1].map((x) => least + x);
      const divisors = [1, 2, 6, 8, type === 'i32' ? 2 ** 30 : 2 ** 31];
      const divide = kernel('divide', { x: input(type), y: output(type) }, ({ x, y }, i) => {
        const results = divisors.flatMap((divisor) => [x.at(i).div(divisor), x.at(i).rem(divisor)]);
        results.forEach((result, k) => y.store(i.mul(results.length).add(k), result));
      });
      const [got] = await compute((job) => {
        const y = job.alloc(type, 2 * divisors.length * xs.length);
        job.run(divide, xs.length, { x: upload(job, type, xs), y });
        return [y];
      });
      assert.deepEqual(
        got,
        xs.flatMap((x) => divisors.flatMap((d) => [Math.trunc(x / d) + 0, (x % d) + 0])),
      );
    }
  });

  it('does not fuse a product with a sum', { skip: name === 'webgpu' && 'WGSL may' }, async () => {
    for (const type of ['f32', 'f64'] as const) {
      if (!types.includes(type)) continue;
      const tiny = type === 'f32' ? 2 ** -13 : 2 ** -28;
      const residue = kernel('residue', { a: scalar(type), b: scalar(type), y: output(type) }, ({ a, b, y }) =>
        y.store(0, a.mul(b).sub(1)),
      );
      const got = await compute((job) => {
        const y = job.alloc(type, 1);
        job.run(residue, 1, { a: 1 + tiny, b: 1 - tiny, y });
        return [y];
      });
      assert.deepEqual(got, [[0]]);
    }
  });

  for (const type of ['u8', 'i16', 'u16', 'f16', 'i32', 'u32', 'f32', 'f64', 'c64', 'c128'] as const) {
    if (!f64 && (type === 'f64' || type === 'c128')) continue;
    it(`moves ${type} at every width and offset, leaving its neighbours alone`, async () => {
      const parts = type.startsWith('c') ? 2 : 1;
      const moves = WIDTHS.filter((lanes) => lanes * parts <= 16).flatMap((lanes) => [
        { lanes, offset: 16, access: { aligned: true } },
        { lanes, offset: 16, access: { aligned: true, streaming: true } },
        { lanes, offset: 3, access: {} },
      ]);
      const move = kernel('move', { x: input(type), y: output(type) }, ({ x, y }, item) => {
        x.prefetch(item.add(1e6));
        const own = localArray(type, 32);
        moves.forEach(({ lanes, offset, access }, k) => {
          const at = item.mul(lanes).add(offset);
          own.store(offset, x.vectorAt(at, lanes, access), access);
          y.store(at.add(64 * k), own.vectorAt(offset, lanes, access), access);
        });
      });
      const xs = sequence(64 * parts).map((k) => (type === 'i16' || type === 'i32' ? -300 : 3) * (k + 1));
      const before = sequence(64 * parts * moves.length).map(() => 77);
      const [got] = await compute((job) => {
        const y = upload(job, type, before);
        job.run(move, 3, { x: upload(job, type, xs), y });
        return [y];
      });
      const expected = [...before];
      moves.forEach(({ lanes, offset }, k) => {
        for (let j = offset * parts; j < (offset + 3 * lanes) * parts; j++) expected[64 * parts * k + j] = xs[j];
      });
      assert.deepEqual(got, expected);
    });
  }

  for (const lanes of [1, 4]) {
    it(`truncates narrow integers and widens them again, ${lanes} at a time`, async () => {
      const xs = [...EDGES.i32, 128, 256, 32767, 32768, 65535, -32769];
      const params = { x: input('i32'), u8: output('u8'), i16: output('i16'), u16: output('u16'), y: output('i32') };
      const narrow = kernel('narrow', params, ({ x, u8, i16, u16, y }, item) => {
        const at = item.mul(lanes);
        [u8, i16, u16].forEach((memory, k) => {
          memory.store(at, x.vectorAt(at, lanes));
          y.store(at.add(k * xs.length), memory.vectorAt(at, lanes));
        });
      });
      const got = await compute((job) => {
        const n = xs.length;
        const buffers = {
          u8: job.alloc('u8', n),
          i16: job.alloc('i16', n),
          u16: job.alloc('u16', n),
          y: job.alloc('i32', 3 * n),
        };
        job.run(narrow, n / lanes, { x: upload(job, 'i32', xs), ...buffers });
        return Object.values(buffers);
      });
      const expected = [Uint8Array, Int16Array, Uint16Array].map((Type) => Array.from(new Type(xs)));
      assert.deepEqual(got, [...expected, expected.flat()]);
    });

    it(`widens every half, and rounds to the nearest with ties to even, ${lanes} at a time`, async () => {
      const pairs = sequence(0x7c00)
        .filter((bits) => bits % 97 < 2 || bits < 4 || bits > 0x7bfd || bits === 1023)
        .flatMap((bits) => {
          const middle = (HALVES[bits] + HALVES[bits + 1]) / 2;
          return [
            [HALVES[bits], bits],
            [middle * (1 - 2 ** -22), bits],
            [middle, bits + (bits % 2)],
            [middle * (1 + 2 ** -22), bits + 1],
          ];
        });
      pairs.push([Infinity, 0x7c00], [1e30, 0x7c00], [1e-30, 0], [65536, 0x7c00]);
      const xs = [...pairs.flatMap(([value]) => [value, -value]), NaN, NaN, NaN, NaN];
      const params = { x: input('f32'), half: output('f16'), all: input('f16'), y: output('f32'), n: int };
      const halves = kernel('halves', params, ({ x, half, all, y, n }, item) => {
        const at = item.mul(lanes);
        y.store(at, all.vectorAt(at, lanes));
        when(at.lt(n), () => half.store(at, x.vectorAt(at, lanes)));
      });
      const [rounded, widened] = await compute((job) => {
        const [half, y] = [job.alloc('f16', xs.length), job.alloc('f32', 2 ** 16)];
        job.run(halves, 2 ** 16 / lanes, {
          x: upload(job, 'f32', xs),
          half,
          all: upload(job, 'f16', sequence(2 ** 16)),
          y,
          n: xs.length,
        });
        return [half, y];
      });
      assert.deepEqual(
        rounded.slice(0, -4),
        pairs.flatMap(([, bits]) => [bits, bits | 0x8000]),
      );
      assert.ok(rounded.slice(-4).every((bits) => (bits & 0x7fff) > 0x7c00));
      const positive = [...HALVES.slice(0, -1), Infinity, ...Array<number>(1023).fill(NaN)];
      assert.deepEqual(widened, [...positive, ...positive.map((value) => -value)]);
    });
  }

  it('passes scalars of every type', async () => {
    const wide = f64 ? 'f64' : 'f32';
    const params = {
      i: int,
      w: scalar(wide),
      u: scalar('u32'),
      y: output(wide),
      f: scalar('f32'),
      b: scalar('bool'),
      z: scalar('c64'),
      bits: output('u32'),
    };
    const echo = kernel('echo', params, ({ i, w, u, f, b, z, y, bits }) => {
      [i, w, f, b, ...z.parts].forEach((value, k) => y.store(k, value.to(wide)));
      bits.store(0, u);
    });
    const got = await compute((job) => {
      const [y, bits] = [job.alloc(wide, 6), job.alloc('u32', 1)];
      job.run(echo, 1, { i: -(2 ** 31), w: 0.1, u: 2 ** 32 - 1, f: 0.1, b: 1, z: { re: -Infinity, im: NaN }, y, bits });
      return [y, bits];
    });
    const tenth = Math.fround(0.1);
    assert.deepEqual(got, [[-(2 ** 31), f64 ? 0.1 : tenth, tenth, 1, -Infinity, NaN], [2 ** 32 - 1]]);
  });

  it('gathers what memory and variables held at each load, whatever changes before the lanes are packed', async () => {
    const gathers = kernel(
      'gathers',
      { x: output('f32'), at: input('u16'), y: output('f32') },
      ({ x, at, y }, item) => {
        const [first, place] = [item.mul(4), variable(item.mul(4))];
        const moved = sequence(4).map(() => {
          const element = x.at(place);
          place.set(place.add(1));
          return element;
        });
        const listed = sequence(4).map((k) => first.add(at.at(k)));
        const [plain, overwritten] = [
          x.gather(sequence(4).map((k) => first.add(at.at(k)))),
          listed.map((k) => x.at(k)),
        ];
        x.store(first, splat(constant('f32', -1), 4));
        [plain, pack(overwritten), pack(moved)].forEach((four, k) => y.store(item.mul(12).add(4 * k), four));
      },
    );
    const [got] = await compute((job) => {
      const [x, at, y] = [job.alloc('f32', 8), job.alloc('u16', 4), job.alloc('f32', 24)];
      job.write(x, Float32Array.from(sequence(8)));
      job.write(at, Uint16Array.of(2, 0, 3, 3));
      job.run(gathers, 2, { x, at, y });
      return [y];
    });
    assert.deepEqual(
      [...got],
      [0, 4].flatMap((first) => [2, 0, 3, 3, 2, 0, 3, 3, 0, 1, 2, 3].map((k) => first + k)),
    );
  });

  it('gathers whole vectors through lists of each width, in order and out of it', async () => {
    const [type, places] = [f64 ? 'f64' : 'f32', sequence(33).map((k) => (7 * k + 3) % 40)] as const;
    const lists = { halves: input('u16'), words: input('i32') };
    const params = { ...lists, x: input(type), singles: input('f32'), y: output(type) };
    const gathers = kernel('listedGathers', params, ({ halves, words, x, singles, y }, item) => {
      const narrow = (lane: number) => item.add(halves.at(item.add(lane)));
      const vectors = [
        x.gather(sequence(16).map(narrow)),
        singles.gather(sequence(16).map(narrow)),
        singles.gather(sequence(16).map((lane) => words.at(item.add(lane + 1)))),
        x.gather(sequence(16).map((lane) => words.at(item.add(2 * lane)))),
      ];
      vectors.forEach((vector, k) => y.store(item.mul(64).add(16 * k), vector.to(type)));
    });
    const [got] = await compute((job) => {
      const [x, singles, y] = [job.alloc(type, 41), job.alloc('f32', 41), job.alloc(type, 128)];
      const [halves, words] = [job.alloc('u16', 33), job.alloc('i32', 33)];
      job.write(x, (f64 ? Float64Array : Float32Array).from(sequence(41)));
      job.write(singles, Float32Array.from(sequence(41)));
      job.write(halves, Uint16Array.from(places));
      job.write(words, Int32Array.from(places));
      job.run(gathers, 2, { halves, words, x, singles, y });
      return [y];
    });
    const expected = [0, 1].flatMap((item) => {
      const narrow = sequence(16).map((lane) => item + places[item + lane]);
      const wide = (offset: number, step: number) => sequence(16).map((lane) => places[item + offset + step * lane]);
      return [...narrow, ...narrow, ...wide(1, 1), ...wide(0, 2)];
    });
    assert.deepEqual([...got], expected);
  });

  for (const isChained of [false, true]) {
    it(`keeps more sums than there are registers, which ${isChained ? 'feed' : 'do not meet'} each other`, async () => {
      const [lines, depth] = [5, 7];
      const tile = kernel('manySums', { x: input('f32'), depth: int, y: output('f32') }, ({ x, depth, y }) => {
        const [sums, turns] = [sequence(lines).map(() => variable(splat(constant('f32', 0), 16))), variable(0)];
        const next = variable(x.vectorAt(0, 16));
        forRange(0, depth, (p) => {
          const column = next.get();
          next.set(x.vectorAt(p.add(1), 16));
          sums.forEach((sum, line) => {
            const term = column.mul(x.at(p.add(line)));
            sum.set(sums[isChained ? (line + 1) % lines : line].add(term));
          });
          turns.set(turns.add(1));
        });
        sums.forEach((sum, line) => y.store(16 * line, sum.add(turns.to('f32'))));
      });
      const [got] = await compute((job) => {
        const y = job.alloc('f32', 16 * lines);
        job.run(tile, 1, { x: upload(job, 'f32', sequence(32)), depth, y });
        return [y];
      });
      const sums = sequence(lines).map(() => Array(16).fill(0));
      for (const p of sequence(depth)) {
        for (const line of sequence(lines)) {
          sums[line] = sums[isChained ? (line + 1) % lines : line].map((sum, k) => sum + (p + k) * (p + line));
        }
      }
      assert.deepEqual(
        got,
        sums.flat().map((sum) => sum + depth),
      );
    });
  }

  it('chooses between floats by a comparison that was made before they changed', async () => {
    const type = f64 ? 'f64' : 'f32';
    const sort = kernel('sortPair', { x: output(type) }, ({ x }, item) => {
      const [a, b] = [0, 1].map((k) => variable(x.at(item.mul(2).add(k))));
      const [isLess, first] = [a.lt(b), a.get()];
      a.set(isLess.select(a, b));
      b.set(isLess.select(b, first));
      [a, b].forEach((value, k) => x.store(item.mul(2).add(k), value));
    });
    const [got] = await compute((job) => {
      const x = upload(job, type, [1, 2, 4, 3, -0, 0, -5, -5.5]);
      job.run(sort, 4, { x });
      return [x];
    });
    assert.deepEqual(got, [1, 2, 3, 4, 0, -0, -5.5, -5]);
  });

  it('shifts every lane by one count, and masks lanes by constants', async () => {
    const shifts = kernel('shifts', { x: input('i32'), by: int, y: output('i32') }, ({ x, by, y }) => {
      const [vector, masks] = [x.vectorAt(0, 4), pack([1, 2, 4, -8].map((mask) => constant('i32', mask)))];
      const results = [vector.shl(by), vector.shr(by), vector.to('u32').shr(3).to('i32'), vector.and(masks)];
      results.forEach((result, k) => y.store(4 * k, result));
    });
    const x = [-77, 2 ** 30 + 6, -(2 ** 31), 29];
    const [got] = await compute((job) => {
      const y = job.alloc('i32', 16);
      job.run(shifts, 1, { x: upload(job, 'i32', x), by: 2, y });
      return [y];
    });
    assert.deepEqual(got, [...x.map((v) => v << 2), ...x.map((v) => v >> 2), ...x.map((v) => v >>> 3), 1, 2, 0, 24]);
  });

  it('follows branches, nested loops, variables and lanes', async () => {
    const control = kernel('control', { y: output('i32') }, ({ y }, item) => {
      const [value, steps] = [variable(item.add(1)), variable(0)];
      loop(() => {
        breakIf(value.eq(1));
        when(
          value.rem(2).eq(0),
          () => value.set(value.div(2)),
          () => value.set(value.mul(3).add(1)),
        );
        steps.set(steps.add(1));
      });
      const [pairs, odd] = [variable(0), variable(constant('bool', 0))];
      const turned = variable(pack([item, ...[1, 2, 3].map((k) => constant('i32', k))]));
      forRange(0, item, (i) => {
        const fresh = variable(0);
        forRange(0, item, (j) => {
          breakIf(j.gt(i));
          fresh.set(fresh.add(1));
        });
        pairs.set(pairs.add(fresh));
        odd.set(odd.not());
        turned.set(pack([1, 2, 3, 0].map((k) => lane(turned, k))));
      });
      const root = bisect(0, 100, (k) => k.mul(k).ge(item));
      const share = choose(item.gt(0), () => constant('i32', 100).div(item), -1);
      const worker = workerIndex();
      const facts = [steps, pairs, odd.to('i32'), root, share, worker.ge(0).and(worker.lt(workers)).to('i32')];
      [...facts, ...unpack(turned.add(splat(item, 4))).slice(0, 2)].forEach((fact, k) =>
        y.store(item.mul(8).add(k), fact),
      );
    });
    const collatz = (n: number): number => (n === 1 ? 0 : 1 + collatz(n % 2 ? 3 * n + 1 : n / 2));
    const [got] = await compute((job) => {
      const y = job.alloc('i32', 8 * 300);
      job.run(control, 300, { y }, 1e6);
      return [y];
    });
    const expected = sequence(300).flatMap((i) => [
      collatz(i + 1),
      (i * (i + 1)) / 2,
      i % 2,
      Math.ceil(Math.sqrt(i)),
      i ? Math.floor(100 / i) : -1,
      1,
      ...[0, 1].map((k) => [i, 1, 2, 3][(i + k) % 4] + i),
    ]);
    assert.deepEqual(got, expected);
  });

  it('copies, writes, clears and reads odd numbers of bytes at odd offsets', async () => {
    const spans = sequence(4).flatMap((from) =>
      sequence(4).flatMap((to) => [1, 4, 10].map((length) => ({ from, to, length }))),
    );
    const [xs, before] = [sequence(15).map((k) => k + 1), Array<number>(15).fill(99)];
    const got = await compute((job) => {
      const x = upload(job, 'u8', xs);
      const copies = spans.map((span) => {
        const y = upload(job, 'u8', before);
        job.copy(x, y, span);
        return y;
      });
      job.write(x, Uint8Array.of(50, 51, 52, 53, 54));
      return [...copies, x, job.zeros('u8', 7)];
    });
    const copies = spans.map(({ from, to, length }) => before.toSpliced(to, length, ...xs.slice(from, from + length)));
    assert.deepEqual(got, [...copies, [50, 51, 52, 53, 54, ...xs.slice(5)], Array(7).fill(0)]);
    const middle = await fetchFrom('test', device, (job) => job.read(upload(job, 'u8', xs), 3, 6));
    assert.deepEqual(Array.from(middle), xs.slice(3, 9));
  });

  const ATOMICS: [AtomicFn, (a: number, b: number) => number][] = [
    ['add', (a, b) => a + b],
    ['min', Math.min],
    ['max', Math.max],
    ['and', (a, b) => a & b],
    ['or', (a, b) => a | b],
  ];

  for (const type of ['i32', 'u32'] as const) {
    it(`updates ${type} atomically, returning the old value`, async () => {
      const n = 1000;
      const wrap = (value: number) => (type === 'i32' ? value | 0 : value >>> 0);
      const xs = sequence(n).map((k) => wrap((Math.imul(k + 1, 0x9e3779b1) | 0x10) & ~0x100));
      const params = { x: input(type), cells: output(type), olds: output(type) };
      const update = kernel('update', params, ({ x, cells, olds }, item) => {
        ATOMICS.forEach(([fn], k) => cells.atomic(fn, k, x.at(item)));
        const mark = item.add(100).to(type);
        olds.store(item, cells.atomic('add', 5, 1));
        olds.store(item.add(n), cells.atomic('exchange', 6, mark));
        olds.store(item.add(2 * n), cells.atomic('compareExchange', 7, 17, mark));
      });
      const [cells, olds] = await compute((job) => {
        const buffers = { cells: upload(job, type, Array(8).fill(17)), olds: job.alloc(type, 3 * n) };
        job.run(update, n, { x: upload(job, type, xs), ...buffers }, 1e7);
        return Object.values(buffers);
      });
      const sorted = (values: number[]) => values.toSorted((a, b) => a - b);
      assert.deepEqual(
        cells.slice(0, 5),
        ATOMICS.map(([, fn]) => xs.reduce((a, b) => wrap(fn(a, b)), 17)),
      );
      assert.deepEqual(
        sorted(olds.slice(0, n)),
        sequence(n).map((k) => 17 + k),
      );
      assert.deepEqual(sorted([...olds.slice(n, 2 * n), cells[6]]), [17, ...sequence(n).map((k) => 100 + k)]);
      assert.deepEqual(
        olds.slice(2 * n),
        sequence(n).map((k) => (k + 100 === cells[7] ? 17 : cells[7])),
      );
    });
  }

  if (schedule !== 'gpu') return skipRest('a CPU has no workgroups');

  describe('in workgroups', () => {
    for (const type of ['u8', 'i16', 'f16', 'u32', 'f32', 'f64', 'c64'] as const) {
      if (!f64 && type === 'f64') continue;
      it(`shares ${type} across barriers`, async () => {
        const size = 96;
        const mirror = groupKernel('mirror', size, { x: input(type), y: output(type) }, ({ x, y }, group) => {
          const [tile, wide] = [group.shared(type, size), group.shared(type, 2 * size)];
          const at = group.index.mul(size).add(group.thread);
          tile.store(group.thread, x.at(at));
          const fifth = group.agreed(tile, 5);
          wide.store(group.thread.mul(2), pack([tile.at(group.thread.neg().add(size - 1)), fifth]), { aligned: true });
          group.barrier();
          y.store(at.mul(2), wide.vectorAt(group.thread.xor(1).mul(2), 2, { aligned: true }));
        });
        const parts = type === 'c64' ? 2 : 1;
        const xs = sequence(2 * size * parts).map((k) => k + 1);
        const [got] = await compute((job) => {
          const y = job.alloc(type, 4 * size);
          job.run(mirror, 2, { x: upload(job, type, xs), y });
          return [y];
        });
        const element = (k: number) => xs.slice(k * parts, (k + 1) * parts);
        const expected = [0, size].flatMap((base) =>
          sequence(size).flatMap((t) => [...element(base + size - 1 - (t ^ 1)), ...element(base + 5)]),
        );
        assert.deepEqual(got, expected);
      });
    }

    it('counts atomically in shared memory, loops to an agreed count, and orders buffers at a global barrier', async () => {
      const tally = groupKernel('tally', 256, { y: output('i32') }, ({ y }, group) => {
        const { thread, index } = group;
        const cells = group.shared('i32', 8);
        when(thread.lt(8), () => cells.store(thread, 0));
        group.barrier();
        ATOMICS.forEach(([fn], k) => cells.atomic(fn, k, thread.sub(9)));
        when(thread.le(index), () => cells.atomic('add', 5, 1));
        cells.atomic('exchange', 6, 4);
        cells.atomic('compareExchange', 7, 0, 6);
        const rounds = group.agreed(cells, 5);
        const base = index.mul(256);
        y.store(base.add(thread), cells.at(thread.and(7)));
        forRange(0, rounds, () => {
          group.barrier({ global: true });
          const next = y.at(base.add(thread.add(33).and(255)));
          group.barrier({ global: true });
          y.store(base.add(thread), next);
        });
      });
      const [got] = await compute((job) => {
        const y = job.alloc('i32', 3 * 256);
        job.run(tally, 3, { y });
        return [y];
      });
      const folded = ATOMICS.map(([, fn]) => sequence(256).reduce((a, t) => fn(a, t - 9), 0));
      assert.deepEqual(
        got,
        [1, 2, 3].flatMap((rounds) => sequence(256).map((t) => [...folded, rounds, 4, 6][(t + 33 * rounds) % 8])),
      );
    });

    for (const type of subgroups ? types : []) {
      it(`shuffles ${type} and votes within subgroups, which may go their own ways`, async () => {
        const trade = groupKernel(
          'trade',
          96,
          { x: input(type), y: output(type), votes: output('u32') },
          ({ x, y, votes }, group) => {
            const { thread } = group;
            const [value, place, tile] = [x.at(thread), thread.and(31), group.shared(type, 96)];
            when(thread.ge(32), () => {
              tile.store(thread, value);
              group.subgroupBarrier();
              const results = [
                group.shuffle('index', value, 7),
                group.shuffle('index', value, place.mul(5).and(31)),
                place.ge(3).select(group.shuffle('up', value, 3), value),
                place.lt(16).select(group.shuffle('down', value, 16), value),
                group.shuffle('xor', value, 9),
                tile.at(thread.xor(31)),
              ];
              results.forEach((result, k) => y.store(thread.sub(32).mul(6).add(k), result));
              votes.store(thread.sub(32), group.ballot(thread.rem(3).eq(0)));
            });
          },
        );
        const xs = sequence(96).map((k) => EDGES[type][(k + (k >> 3)) % EDGES[type].length]);
        const got = await compute((job) => {
          const [y, votes] = [job.alloc(type, 6 * 64), job.alloc('u32', 64)];
          job.run(trade, 1, { x: upload(job, type, xs), y, votes });
          return [y, votes];
        });
        const sources = (k: number) => [7, (5 * k) % 32, k >= 3 ? k - 3 : k, k < 16 ? k + 16 : k, k ^ 9, k ^ 31];
        const ballot = (base: number) =>
          sequence(32).reduce((bits, k) => bits + ((base + k) % 3 === 0 ? 2 ** k : 0), 0);
        assert.deepEqual(got, [
          [32, 64].flatMap((base) => sequence(32).flatMap((k) => sources(k).map((source) => xs[base + source]))),
          [32, 64].flatMap((base) => Array(32).fill(ballot(base))),
        ]);
      });
    }
  });
});
