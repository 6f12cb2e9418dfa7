/** Buffers end to end, so that a kernel takes any number of them: copied into one, or read where they lie. */
import {
  cast,
  choose,
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  list,
  memo,
  output,
  type Param,
  type Source,
  struct,
  type Value,
  type ValueOf,
  view,
  when,
} from '../../compiler/language.js';
import { computeOf, type DType } from '../../core/dtype.js';
import { MAX_AXIS } from '../../core/limits.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';

/** Sources a launch. With its output, a copy on WebGPU has room for only 7. */
export const LINKS = 8;
/** Elements of each source that a CPU item copies. */
const CPU_RUN = 4096;

interface Link<T extends DType> {
  readonly source: DeviceBuffer<T>;
  readonly start: number;
  readonly length: number;
  readonly shift: number;
}

export interface Chain<T extends DType = DType> {
  readonly length: number;
  /** One, or `LINKS`. */
  readonly links: readonly Link<T>[];
}

const linkParams = memo((type: DType, count: number) =>
  list(sequence(count).map(() => struct({ source: input(type), length: int, start: int, shift: int }))),
);

function linksOf<T extends DType>(sources: readonly DeviceBuffer<T>[], shifts: readonly number[] = []): Chain<T> {
  let total = 0;
  const links = sources.map((source, k) => {
    const { length } = source;
    return { source, length, start: (total += length) - length, shift: shifts[k] ?? 0 };
  });
  return { length: total, links };
}

function padded<T extends DType>(links: readonly Link<T>[], count: number): Link<T>[] {
  return sequence(count).map((k) => links[k] ?? { source: links[0].source, length: 0, start: MAX_AXIS, shift: 0 });
}

const joinKernel = memo((from: DType, to: DType, batch: number, onGpu: boolean) =>
  kernel('stackInputs', { links: linkParams(from, batch), out: output(to) }, ({ links, out }, item) => {
    for (const { source, length, start, shift } of links) {
      const copy = (at: Expr): void => {
        const value = source.at(at);
        out.store(start.add(at), cast(from === 'i32' ? value.add(shift) : value, to));
      };
      if (onGpu) when(item.lt(length), () => copy(item));
      else forRange(item.mul(CPU_RUN), item.add(1).mul(CPU_RUN).min(length), copy);
    }
  }),
);

/** A copy of the sources end to end, as `type`. Integers of source k are raised by shifts[k]. */
export function joined<T extends DType>(
  job: Job,
  type: T,
  sources: readonly DeviceBuffer<DType>[],
  shifts?: readonly number[],
): DeviceBuffer<T> {
  const all = linksOf(sources, shifts);
  const out = job.alloc(type, all.length);
  const batch = Math.min(job.capabilities.buffers - 1, LINKS);
  for (const from of new Set(sources.map((source) => source.type))) {
    const alike = all.links.filter(({ source, length }) => source.type === from && length > 0);
    for (let first = 0; first < alike.length; first += batch) {
      const links = padded(alike.slice(first, first + batch), batch);
      const lengths = links.map(({ length }) => length);
      const items = Math.ceil(Math.max(...lengths) / (job.onGpu ? 1 : CPU_RUN));
      const work = lengths.reduce((sum, length) => sum + length);
      job.run(joinKernel(from, type, batch, job.onGpu), items, { links, out }, work);
    }
  }
  return out;
}

export function chainOfOne<T extends DType>(buffer: DeviceBuffer<T>): Chain<T> {
  return linksOf([buffer]);
}

/** The sources as `type`. They are copied only if they are too many, or of another type. */
export function chainOf<T extends DType>(job: Job, type: T, sources: readonly DeviceBuffer<DType>[]): Chain<T> {
  if (sources.length > LINKS || sources.some((source) => source.type !== type))
    return chainOfOne(joined(job, type, sources));
  const { length, links } = linksOf(sources as readonly DeviceBuffer<T>[]);
  return { length, links: padded(links, LINKS) };
}

export interface ChainView<T extends DType = DType> {
  readonly type: T;
  at(index: Expr): ValueOf<T>;
  /** The buffer and the place of an element that is known to come from the source of this number. */
  placeIn(source: number, index: Expr): [Source<Value>, Expr];
}

/** A chain of so many links as a kernel's parameter. Each link has a load of its own, so that none waits for another. */
export function chained<T extends DType>(type: T, count: number): Param<ChainView<T>, Chain> {
  return view(struct({ links: linkParams(type, count) }), ({ links }) => ({
    type,
    placeIn(number, index) {
      const { source, start } = links[Math.min(number, count - 1)];
      return [source, index.sub(start)];
    },
    at(index) {
      if (count === 1) return links[0].source.at(index) as ValueOf<T>;
      const reaches = links.map(({ start }) => index.ge(start));
      const loaded = links.map(({ source, start }, k) => {
        const isInside = k + 1 < count ? reaches[k].and(reaches[k + 1].not()) : reaches[k];
        return choose<Value>(isInside, () => source.at(index.sub(start)), constant(computeOf(type), 0));
      });
      return loaded.reduce((earlier, value, k) => reaches[k].select(value, earlier)) as ValueOf<T>;
    },
  }));
}
