/** Moving elements about without looking at them. */
import { input, int, kernel, memo, output } from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** The type that elements of `type` are moved as. Types of one size share a kernel, and none is converted on the way. */
export function carrierOf(type: ElementType): ElementType {
  if (type === 'f32' || type === 'u32') return 'i32';
  if (type === 'f16' || type === 'i16') return 'u16';
  return type === 'bool' ? 'u8' : type;
}

export function carried(buffer: DeviceBuffer): DeviceBuffer {
  return buffer.as(carrierOf(buffer.type));
}

const iotaKernel = kernel('iota', { out: output('i32'), start: int, step: int }, ({ out, start, step }, at) =>
  out.store(at, start.add(at.mul(step))),
);

/** out[k] = start + k·step. */
export function iota(job: Job, length: number, start = 0, step = 1): Indices {
  const out = job.alloc('i32', length);
  job.run(iotaKernel, length, { out, start, step });
  return out;
}

const moveKernel = memo((name: 'gather' | 'scatter', type: ElementType) =>
  kernel(name, { source: input(type), places: input('i32'), out: output(type) }, ({ source, places, out }, at) =>
    name === 'gather' ? out.store(at, source.at(places.at(at))) : out.store(places.at(at), source.at(at)),
  ),
);

/** out[k] = source[places[k]]. */
export function gather<T extends ElementType>(job: Job, source: DeviceBuffer<T>, places: Indices): DeviceBuffer<T> {
  const out = job.alloc(source.type, places.length);
  job.run(moveKernel('gather', carrierOf(out.type)), out.length, {
    source: carried(source),
    places,
    out: carried(out),
  });
  return out;
}

/** out[places[k]] = source[k], for distinct places. Returns `out`. */
export function scatter<T extends ElementType>(
  job: Job,
  source: DeviceBuffer<T>,
  places: Indices,
  out: DeviceBuffer<T>,
): DeviceBuffer<T> {
  const args = { source: carried(source), places, out: carried(out) };
  job.run(moveKernel('scatter', carrierOf(out.type)), places.length, args);
  return out;
}

/** For a permutation, the place of each index in it. */
export function invertedOrder(job: Job, order: Indices): Indices {
  return scatter(job, iota(job, order.length), order, job.alloc('i32', order.length));
}
