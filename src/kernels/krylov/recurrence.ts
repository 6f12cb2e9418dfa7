/** The scalar arithmetic of a solver, run by one thread on the device, so that no number has to visit the host. */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  kernel,
  memo,
  output,
  type Value,
  type Variable,
  variable,
  when,
} from '../../compiler/language.js';
import { type DType, epsilonOf, realOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupScan } from '../primitives/collective.js';
import { type Monitor, monitorOf, type Real } from './monitor.js';

export interface RecurrenceStep<V extends Value> {
  /** The inner products that were just taken. */
  sum(k: number): V;
  readonly monitor: Monitor;
  readonly epsilon: number;
}

type Buffers = Record<'state' | 'sums' | 'monitor', DeviceBuffer<DType>>;

export interface Recurrence {
  run(job: Job, buffers: Buffers): void;
  /** For a GPU, where it saves a launch: `sums` holds `count` for each of some tiles, which it first adds up. */
  runOnTiles(job: Job, buffers: Buffers, tiles: number, count: number): void;
}

const GROUP = 256;

const parameters = memo((type: DType) => ({
  state: output(type),
  sums: input(type),
  monitor: monitorOf(realOf(type) as Real),
  tiles: int,
}));

type Bound = BoundOf<ReturnType<typeof parameters>>;

/** A method's scalars by name, and the steps that update them. */
export class Recurrences<Name extends string, V extends Value> {
  constructor(
    readonly kind: 'real' | 'as-vectors',
    readonly names: readonly Name[],
  ) {}

  step(name: string, body: (scalars: Record<Name, Variable<V>>, step: RecurrenceStep<V>) => void): Recurrence {
    /** Loads the scalars, and returns the rest of the step. */
    const begin = ({ state, monitor }: Bound, type: DType): ((sum: (k: number) => Value) => void) => {
      const values = this.names.map((_, k) => variable<Value>(state.at(k)));
      const scalars = Object.fromEntries(this.names.map((key, k) => [key, values[k]]));
      return (sum) =>
        monitor.step(() => {
          body(
            scalars as unknown as Record<Name, Variable<V>>,
            { sum, monitor, epsilon: epsilonOf(type) } as RecurrenceStep<V>,
          );
          values.forEach((value, k) => state.store(k, value));
        });
    };
    const alone = memo((type: DType) =>
      kernel(name, parameters(type), (args) => begin(args, type)((k) => args.sums.at(k))),
    );
    const inGroup = memo((type: DType, count: number, subgroups: boolean) =>
      groupKernel(name, GROUP, parameters(type), (args, group) => {
        const finish = begin(args, type);
        const zeros = sequence(count).map((): Value => constant(type, 0));
        const own = zeros.map((zero) => variable(zero));
        const addTile = (tile: Expr): void =>
          own.forEach((sum, k) => sum.set(sum.add(args.sums.at(tile.mul(count).add(k)))));
        forRange(group.thread, args.tiles, addTile, GROUP);
        const { total } = groupScan<Value[]>(group, { subgroups }, own, zeros, (a, b) =>
          a.map((sum, k) => sum.add(b[k])),
        );
        // Every thread has loaded the scalars that the first is about to store.
        group.barrier({ global: true });
        when(group.thread.eq(0), () => finish((k) => total[k]));
      }),
    );
    return {
      run: (job, buffers) => job.run(alone(buffers.state.type), 1, { ...buffers, tiles: 1 }),
      runOnTiles: (job, buffers, tiles, count) =>
        job.run(inGroup(buffers.state.type, count, job.capabilities.subgroups), 1, { ...buffers, tiles }),
    };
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
