/** Unknowns whose values are given in a list. An unknown's slot is its place in that list, or −1 if it is free. */
import {
  constant,
  input,
  int,
  kernel,
  memo,
  output,
  struct,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';

const slotKernel = kernel(
  'findSlots',
  { indices: input('i32'), slots: output('i32') },
  ({ indices, slots }, slot) => void slots.atomic('max', indices.at(slot), slot),
);

/** Of an index that is repeated, the last counts. */
export function slotsOf(job: Job, indices: Indices, size: number): Indices {
  const slots = filled(job, 'i32', size, -1);
  job.run(slotKernel, indices.length, { indices, slots });
  return slots;
}

const mergeKernel = memo((type: DType, hasFree: boolean) => {
  const lists = { slots: input('i32'), ranks: input('i32'), given: input(type), free: input(type), out: output(type) };
  const params = { ...lists, width: int, strides: struct({ slot: int, column: int }) };
  return kernel('mergeRows', params, ({ slots, ranks, given, free, out, width, strides }, at) => {
    const [row, column] = [at.div(width), at.rem(width)];
    const [slot, value] = [slots.at(row), variable<Value>(constant(type, 0))];
    when(
      slot.ge(0),
      () => value.set(given.at(slot.mul(strides.slot).add(column.mul(strides.column)))),
      () => void (hasFree && value.set(free.at(ranks.at(row).mul(width).add(column)))),
    );
    out.store(at, value);
  });
});

interface Merged {
  readonly slots: Indices;
  /** Each free unknown's row of `free`. With no `free`, those rows are 0. */
  readonly ranks: Indices;
  readonly free: DeviceBuffer<DType> | undefined;
  readonly given: DeviceBuffer<DType>;
  readonly strides: { readonly slot: number; readonly column: number };
  readonly width: number;
}

/** A row of `width` for every unknown: from `given` if it has a slot, and otherwise from `free`. */
export function mergeRows(job: Job, parts: Merged): DeviceBuffer<DType> {
  const out = job.alloc(parts.given.type, parts.slots.length * parts.width);
  job.run(mergeKernel(out.type, parts.free !== undefined), out.length, { ...parts, out });
  return out;
}
