/** Buffers of random numbers. Elements 2k and 2k + 1 come from counter k, so a longer buffer extends a shorter one. */
import { type Expr, int, kernel, memo, output, pack, scalar, unpack, when } from '../../compiler/language.js';
import { sinCosOfTurns } from '../../compiler/math/circular.js';
import { log } from '../../compiler/math/exponential.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { generator, integerFrom, type Key, unitFrom } from './philox.js';

type RealType = 'i32' | 'f16' | 'f32' | 'f64';

/** Numbers of the distribution are stretched by `scale`, moved by `shift`, and if uniform, kept to `most` at most. */
export interface Distribution {
  readonly name: 'uniform' | 'normal';
  readonly shift: number;
  readonly scale: number;
  readonly most: number;
}

/** A draw costs about as much as touching this many elements. */
const WORK_A_NUMBER = 8;

/** Counters that one item draws from. */
const LANES = { cpu: 8, gpu: 1 };

/** Box and Muller's transform: a radius and an angle give two independent normal numbers. */
function normalPair([u, v]: readonly Expr[]): Expr[] {
  const radius = log(u.neg().add(1)).mul(-2).sqrt();
  return sinCosOfTurns(v).map((direction) => radius.mul(direction));
}

const generateKernel = memo((name: Distribution['name'], type: RealType, lanes: number) => {
  const number = scalar(type);
  const params = { draw: generator, out: output(type), length: int, shift: number, scale: number, most: number };
  return kernel(name, params, ({ draw, out, length, shift, scale, most }, item) => {
    const words = draw(pack(sequence(lanes).map((k) => item.mul(lanes).add(k))));
    const halves = [words.slice(0, 2), words.slice(2)];
    const numbers = (): Expr[] => {
      if (type === 'i32') return halves.map(([high, low]) => shift.add(integerFrom(scale, high, low).to('i32')));
      const units = halves.map(([high, low]) => unitFrom(type === 'f64' ? type : 'f32', high, low));
      if (name === 'normal') return normalPair(units).map((value) => value.mul(scale).add(shift));
      return units.map((unit) => unit.mul(scale).add(shift).min(most));
    };
    const [first, [even, odd]] = [item.mul(2 * lanes), numbers().map(unpack)];
    const values = even.flatMap((value, k) => [value, odd[k]]);
    when(
      length.sub(first).ge(values.length),
      () => values.forEach((value, k) => out.store(first.add(k), value)),
      () => values.forEach((value, k) => when(length.sub(first).gt(k), () => out.store(first.add(k), value))),
    );
  });
});

/** For i32, `scale` is the count of integers, wrapped to an i32. */
export function generate(job: Job, out: DeviceBuffer<RealType>, { name, ...numbers }: Distribution, key: Key): void {
  const [{ length }, lanes] = [out, LANES[job.capabilities.schedule]];
  job.run(
    generateKernel(name, out.type, lanes),
    Math.ceil(length / (2 * lanes)),
    { draw: key, out, length, ...numbers },
    length * WORK_A_NUMBER,
  );
}
