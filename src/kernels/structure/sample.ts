/**
 * A uniform sample of positions, without replacement: the first `count` distinct ones in an endless sequence of
 * independent draws. That depends on the seed alone, and not on how many draws were made to find them.
 */
import { assemble, cast, constant, input, int, kernel, memo, output } from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import { type Shape, sizeOf } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';
import { ravel, unravel } from '../levels/coordinates.js';
import { iota, scatter } from '../primitives/move.js';
import { selectHeads } from '../primitives/runs.js';
import { compact, positionsOf, selected, selectNonzero, selector } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';
import { generator, integerFrom, type Key, unitFrom } from '../random/philox.js';

/** The second word of a counter, which keeps these draws apart from each other and from a dense array's. */
const POSITIONS = 0x706f73;
const VALUES = 0x76616c;

/** Integer values are from 1 to this. */
const LARGEST_INTEGER = 9;

const drawKernel = kernel(
  'drawCoordinates',
  { draw: generator, axis: int, size: int, out: output('i32') },
  ({ draw, axis, size, out }, at) => {
    const [high, low] = draw(at, POSITIONS, axis);
    out.store(at, integerFrom(size, high, low).to('i32'));
  },
);

const selectEarliest = selector(
  'selectEarliest',
  { draws: input('i32'), firsts: selected, count: int },
  ({ draws, firsts, count }, at) => firsts.rank(draws.at(at)).lt(count),
);

function* firstDistinct(job: Job, shape: Shape, count: number, key: Key): Steps<Indices[]> {
  const size = sizeOf(shape);
  const expected = Number.isFinite(size) ? -size * Math.log1p(-count / size) : count;
  // Several standard deviations of the number of repeats, so that a second attempt is very rare.
  for (let margin = 8 * Math.sqrt(Math.max(expected - count, 0)) + 8; ; margin *= 4) {
    const length = Math.ceil(expected + margin);
    const drawn = shape.map((size, axis) => {
      const out = job.alloc('i32', length);
      job.run(drawKernel, length, { draw: key, axis, size, out }, 8 * length);
      return { words: out, size };
    });
    const { keys, payload } = sort(job, drawn, [iota(job, length)], { overwrite: true });
    const heads = yield* selectHeads(job, keys, length);
    if (heads.count < count) continue;
    const draws = compact(job, heads, payload[0]);
    const firsts = yield* selectNonzero(
      job,
      scatter(job, filled(job, 'bool', draws.length, true), draws, job.zeros('bool', length)),
    );
    const kept = yield* selectEarliest(job, draws.length, { draws, firsts, count });
    return keys.map((list) => compact(job, kept, compact(job, heads, list)));
  }
}

/** `count` distinct positions, in row-major order. Of more than half of them, it is quicker to draw those left out. */
export function* samplePositions(job: Job, shape: Shape, count: number, key: Key): Steps<Indices[]> {
  const size = sizeOf(shape);
  if (count === 0) return shape.map(() => job.alloc('i32', 0));
  if (2 * count <= size || size > MAX_ENTRIES) return yield* firstDistinct(job, shape, count, key);
  const holes = ravel(job, yield* samplePositions(job, shape, size - count, key), shape, size - count);
  const present = scatter(job, job.zeros('bool', holes.length), holes, filled(job, 'bool', size, true));
  return unravel(job, positionsOf(job, yield* selectNonzero(job, present)), shape);
}

const valuesKernel = memo((type: DType) =>
  kernel('drawValues', { draw: generator, out: output(type) }, ({ draw, out }, at) => {
    const [words, real] = [draw(at, VALUES), realOf(type)];
    if (real === 'bool') return out.store(at, 1);
    if (real === 'i32')
      return out.store(at, cast(integerFrom(constant('i32', LARGEST_INTEGER), words[0], words[1]).add(1), type));
    // f16 keeps 11 bits, so that no value rounds up to 1.
    if (real === 'f16')
      return out.store(
        at,
        words[0]
          .shr(21)
          .to('f32')
          .mul(2 ** -11),
      );
    out.store(
      at,
      assemble(type, (k) => unitFrom(real, words[2 * k], words[2 * k + 1])),
    );
  }),
);

/** Floats and complex parts are uniform in [0, 1), integers are from 1 to 9, and bools are true. */
export function sampleValues(job: Job, dtype: DType, count: number, key: Key): DeviceBuffer<DType> {
  const out = job.alloc(dtype, count);
  job.run(valuesKernel(dtype), count, { draw: key, out }, 8 * count);
  return out;
}
