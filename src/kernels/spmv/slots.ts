/** Values at fixed places, with a flag for each that holds an entry: a padding zero must not meet a NaN in x. */
import {
  type Expr,
  input,
  type Param,
  struct,
  type Value,
  type Variable,
  view,
  when,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';
import { scatter } from '../primitives/move.js';
import type { Terms } from './product.js';

export interface Slots {
  readonly values: DeviceBuffer<DType>;
  readonly stored: DeviceBuffer<'bool'>;
}

/** `count` slots, with values[k] in slot places[k]. */
export function fillSlots(job: Job, count: number, values: DeviceBuffer<DType>, places: Indices): Slots {
  return {
    values: scatter(job, values, places, job.zeros(values.type, count)),
    stored: scatter(job, filled(job, 'bool', places.length, true), places, job.zeros('bool', count)),
  };
}

/** In a kernel: adds a slot's term to `sum`, if the slot holds an entry. */
type AddSlot = (terms: Terms, sum: Variable<Value>, slot: Expr, column: Expr) => void;

export function slotsParam(type: DType): Param<AddSlot, Slots> {
  return view(
    struct({ values: input(type), stored: input('bool') }),
    ({ values, stored }) =>
      (terms, sum, slot, column) => {
        when(stored.at(slot), () => sum.set(terms.add(sum, terms.times(values.at(slot), terms.x.at(column)))));
      },
  );
}
