/** The scalar arithmetic of a solver, as kernels of one item, so that no number has to visit the host. */
import {
  type Expr,
  input,
  type Kernel,
  kernel,
  memo,
  output,
  type Value,
  type Variable,
  variable,
} from '../../compiler/language.js';
import { type DType, epsilonOf, realOf } from '../../core/dtype.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import { type Monitor, monitorOf, type Real } from './monitor.js';

export interface Step<V extends Value> {
  /** The inner products that were just taken. */
  sum(k: number): V;
  readonly monitor: Monitor;
  readonly epsilon: number;
}

export type Recurrence = (type: DType) => Kernel<Record<'state' | 'sums' | 'monitor', DeviceBuffer>>;

/** A method's scalars by name, and the steps that update them. */
export class Recurrences<Name extends string, V extends Value> {
  constructor(
    readonly kind: 'real' | 'as-vectors',
    readonly names: readonly Name[],
  ) {}

  step(name: string, body: (scalars: Record<Name, Variable<V>>, step: Step<V>) => void): Recurrence {
    return memo((type: DType) => {
      const params = { state: output(type), sums: input(type), monitor: monitorOf(realOf(type) as Real) };
      return kernel(name, params, ({ state, sums, monitor }) =>
        monitor.step(() => {
          const values = this.names.map((_, k) => variable<Value>(state.at(k)));
          const scalars = Object.fromEntries(this.names.map((key, k) => [key, values[k]]));
          const sum = (k: number): V => sums.at(k) as V;
          body(scalars as unknown as Record<Name, Variable<V>>, { sum, monitor, epsilon: epsilonOf(type) });
          values.forEach((value, k) => state.store(k, value));
        }),
      );
    });
  }
}

/** Scalars that are real even if the system is complex. */
export function realScalars<Name extends string>(...names: Name[]): Recurrences<Name, Expr> {
  return new Recurrences('real', names);
}

/** Scalars of the vectors' own dtype. */
export function fieldScalars<Name extends string>(...names: Name[]): Recurrences<Name, Value> {
  return new Recurrences('as-vectors', names);
}
