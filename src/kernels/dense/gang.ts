/**
 * A gang is the threads that work on one block of a dense matrix together: a workgroup on a GPU, and on a CPU one thread with its
 * vector lanes. An algorithm that is written for a gang runs on both.
 */
import {
  type ArgumentsOf,
  type BoundOf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  type Kernel,
  kernel,
  localArray,
  type Memory,
  type Params,
  type Value,
  variable,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';

/** The threads of the gang that a CPU has. */
export const ONE_THREAD = 1;

/** Shares out the places in [begin, end). A CPU takes them in vectors of each of `strips` in turn, the last being 1. */
export type Each = (
  begin: Expr | number,
  end: Expr,
  body: (place: Expr, lanes: number) => void,
  strips?: readonly number[],
) => void;

export interface Gang {
  readonly group: Workgroup | undefined;
  readonly each: Each;
  /** Shares out columns, and with `each` the rows of one. */
  eachColumn(begin: Expr | number, end: Expr, body: (column: Expr, each: Each) => void): void;
  /** A loop that a thread goes through alone. A GPU unrolls it, so that its loads overlap. */
  loop(begin: Expr | number, end: Expr, body: (index: Expr) => void, step?: number): void;
  /** Has one thread do something. */
  alone(body: () => void): void;
  /** Makes what each thread has written visible to the others. */
  sync(): void;
  /** Scratch for the whole gang. */
  array(type: DType, length: number): Memory<Value>;
  /** A condition that every thread has worked out alike, in a form under which the gang may `sync`. */
  agreed(condition: Expr): Expr;
  /** The first place in [begin, end) whose size is the largest, to six digits. The gang agrees on it. */
  largest(begin: Expr, end: Expr, sizeAt: (place: Expr) => Expr): Expr;
}

/** Covers [begin, end) with strips of each size in turn, largest first. The last size must be 1. */
export function forStrips(
  begin: Expr | number,
  end: Expr,
  sizes: readonly number[],
  body: (start: Expr, size: number) => void,
): void {
  const done = variable(begin);
  for (const size of sizes) {
    const stop = end.sub(end.sub(done).max(0).rem(size));
    forRange(done, stop, (start) => body(start, size), size);
    done.set(done.max(stop));
  }
}

const inVectors: Each = (begin, end, body, strips = [4, 1]) => forStrips(begin, end, strips, body);

export const CPU_GANG: Gang = {
  group: undefined,
  each: inVectors,
  eachColumn: (begin, end, body) => forRange(begin, end, (column) => body(column, inVectors)),
  loop: forRange,
  alone: (body) => body(),
  sync: () => {},
  array: (type, length) => localArray(type, length) as Memory<Value>,
  agreed: (condition) => condition,
  largest(begin, end, sizeAt) {
    const [best, most] = [variable(begin), variable(sizeAt(begin))];
    forRange(begin.add(1), end, (place) => {
      const size = sizeAt(place);
      when(size.gt(most), () => {
        most.set(size);
        best.set(place);
      });
    });
    return best.get();
  },
};

/** Threads that go down one column together. */
const THREADS_A_COLUMN = 16;

/** Turns of a loop whose loads are in flight at once. */
const UNROLLED = 4;

/** The leading bits of a magnitude, which are ordered as magnitudes are. Those of NaN come last. */
export function leadingBits(size: Expr): Expr {
  return (size.type === 'f32' ? size.bitcast('u32') : size.highWord()).and(0x7fffffff).to('i32');
}

function gpuGang(group: Workgroup): Gang {
  const { thread, size: threads } = group;
  const strided =
    (first: Expr, step: number): Each =>
    (begin, end, body) =>
      forRange(first.add(begin), end, (place) => body(place, 1), step);
  const each = strided(thread, threads);
  const alone = (body: () => void): void => when(thread.eq(0), body);
  const shared = (value: Expr): Expr => {
    const slot = group.shared('i32', 1);
    alone(() => slot.store(0, value));
    return group.agreed(slot, 0);
  };
  return {
    group,
    each,
    eachColumn(begin, end, body) {
      const down = strided(thread.rem(THREADS_A_COLUMN), THREADS_A_COLUMN);
      strided(thread.div(THREADS_A_COLUMN), threads / THREADS_A_COLUMN)(begin, end, (column) => body(column, down));
    },
    loop(begin, end, body, step = 1) {
      const next = variable(begin);
      const unrolled = (first: Expr): void => {
        for (let turn = 0; turn < UNROLLED; turn++) body(first.add(turn * step));
        next.set(first.add(UNROLLED * step));
      };
      forRange(begin, end.sub((UNROLLED - 1) * step), unrolled, UNROLLED * step);
      forRange(next, end, body, step);
    },
    alone,
    sync: () => group.barrier({ global: true }),
    array: (type, length) => group.shared(type, length) as Memory<Value>,
    agreed: (condition) => shared(condition.to('i32')).ne(0),
    largest(begin, end, sizeAt) {
      const [top, first] = [group.shared('i32', 1), group.shared('i32', 1)];
      alone(() => {
        top.store(0, 0);
        first.store(0, end);
      });
      const [best, most] = [variable(begin), variable(constant('i32', -1))];
      each(begin, end, (place) => {
        const bits = leadingBits(sizeAt(place));
        best.set(bits.gt(most).select(place, best));
        most.set(most.max(bits));
      });
      group.barrier({ global: true });
      when(most.gt(0), () => top.atomic('max', 0, most));
      group.barrier();
      when(most.eq(top.at(0)), () => first.atomic('min', 0, best));
      group.barrier();
      return shared(first.at(0));
    },
  };
}

/** A kernel that is launched as independent gangs of so many threads. */
export function gangKernel<P extends Params>(
  name: string,
  threads: number,
  params: P,
  body: (args: BoundOf<P>, gang: Gang, index: Expr) => void,
): Kernel<ArgumentsOf<P>> {
  return threads === ONE_THREAD
    ? kernel(name, params, (args, item) => body(args, CPU_GANG, item))
    : groupKernel(name, threads, params, (args, group) => body(args, gpuGang(group), group.index));
}
