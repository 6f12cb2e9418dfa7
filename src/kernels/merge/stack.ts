/** The inputs of a merge, end to end, so that a kernel takes any number of them in a few buffers. */
import {
  cast,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  list,
  memo,
  output,
  struct,
  view,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Level } from '../levels/level.js';
import type { Selection } from '../primitives/select.js';

export type Compressed = Extract<Level, { kind: 'compressed' }>;

/**
 * One compressed level of every input. The key of an entry is (fibre, index), where its fibre is the position that its
 * parent has in the merged level above. Within an input, keys rise.
 */
export interface StackedLevel extends Compressed {
  readonly inputs: number;
  /** Input p has the parents from bounds[p] to bounds[p + 1] − 1. */
  readonly bounds: Indices;
  readonly fibres: number;
  /** Each parent's fibre. Without it the levels above are dense, and every input has every fibre in turn. */
  readonly fibreOf: Indices | undefined;
}

/** A level's entries in order of key, and among equal keys in order of input. */
export interface Interleaving {
  /** The entry that comes k-th, in the low 31 bits. */
  readonly order: Indices;
  /** The k at which each key first comes. */
  readonly heads: Selection;
  /** The k at which each fibre begins, and the end. */
  readonly starts: Indices;
}

export const ENTRY_BITS = 2 ** 31 - 1;

/** A stacked level as a kernel's parameter. `mapped` says whether it has `fibreOf`. */
export const stacked = memo((mapped: boolean) => {
  const lists = { ptr: input('i32'), idx: input('i32'), bounds: input('i32'), fibreOf: input('i32') };
  return view(struct({ ...lists, inputs: int, fibres: int }), (level) => ({
    ...level,
    fibreAt: (source: Expr, parent: Expr): Expr =>
      mapped ? level.fibreOf.at(parent) : parent.sub(source.mul(level.fibres)),
  }));
});

/** Sources a launch, which with the output fit WebGPU's 8 buffers. */
const BATCH = { portable: 7, otherwise: 8 };
/** Elements of each source that a CPU item copies. */
const CPU_RUN = 4096;

const joinKernel = memo((from: DType, to: DType, batch: number, onGpu: boolean) => {
  const part = struct({ source: input(from), length: int, start: int, shift: int });
  const params = { parts: list(sequence(batch).map(() => part)), out: output(to) };
  return kernel('stackInputs', params, ({ parts, out }, item) => {
    for (const { source, length, start, shift } of parts) {
      const copy = (at: Expr): void => {
        const value = source.at(at);
        out.store(start.add(at), cast(from === 'i32' ? value.add(shift) : value, to));
      };
      if (onGpu) when(item.lt(length), () => copy(item));
      else forRange(item.mul(CPU_RUN), item.add(1).mul(CPU_RUN).min(length), copy);
    }
  });
});

/** The sources end to end, as `type`. Integers of source k are raised by shifts[k]. */
export function joined<T extends DType>(
  job: Job,
  type: T,
  sources: readonly DeviceBuffer<DType>[],
  shifts: readonly number[] = [],
): DeviceBuffer<T> {
  let total = 0;
  const all = sources.map((source, k) => {
    const { length } = source;
    return { source, length, start: (total += length) - length, shift: shifts[k] ?? 0 };
  });
  const out = job.alloc(type, total);
  const batch = job.capabilities.buffers > BATCH.otherwise ? BATCH.otherwise : BATCH.portable;
  for (const from of new Set(sources.map((source) => source.type))) {
    const alike = all.filter(({ source, length }) => source.type === from && length > 0);
    for (let first = 0; first < alike.length; first += batch) {
      const parts = alike.slice(first, first + batch);
      while (parts.length < batch) parts.push({ source: parts[0].source, length: 0, start: 0, shift: 0 });
      const lengths = parts.map(({ length }) => length);
      const items = Math.ceil(Math.max(...lengths) / (job.onGpu ? 1 : CPU_RUN));
      const work = lengths.reduce((sum, length) => sum + length);
      job.run(joinKernel(from, type, batch, job.onGpu), items, { parts, out }, work);
    }
  }
  return out;
}

/** One level that has the fibres of each of these in turn. */
export function stackLevels(job: Job, levels: readonly Compressed[]): Compressed {
  let entries = 0;
  const shifts = levels.map(({ idx }) => (entries += idx.length) - idx.length);
  const pointers = levels.map(({ ptr }, k) => (k < levels.length - 1 ? ptr.first(ptr.length - 1) : ptr));
  const indices = levels.map(({ idx }) => idx);
  const [ptr, idx] = [joined(job, 'i32', pointers, shifts), joined(job, 'i32', indices)];
  return { kind: 'compressed', size: levels[0].size, ptr, idx };
}
