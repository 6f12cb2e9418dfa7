/**
 * One kernel body for both schedules. A *team* is a workgroup on a GPU, and one item on a CPU. It is made of *crews*,
 * each of which works along one vector: a subgroup where there are subgroups, and otherwise one thread.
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
  SUBGROUP,
  type Value,
  variable,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupScan, subgroupReduce } from '../primitives/collective.js';
import { type Crew, Thread, Threads } from './crew.js';

export interface Team {
  /** Which of the launch's teams this is. */
  readonly index: Expr;
  /** The whole team as one crew. Its sums have barriers, so no condition around one may come from a written buffer. */
  readonly all: Crew;
  /** This thread's crew, which is number `seat` of the team's `crews`. */
  readonly crew: Crew;
  readonly seat: Expr;
  readonly crews: number;
  /** On a GPU. */
  readonly group: Workgroup | undefined;
  readonly device: Capabilities;
  /** Makes what the team has written visible to all of it. */
  sync(): void;
  /** Shares out columns, each to a small crew. */
  forColumns(begin: Expr | number, end: Expr, body: (column: Expr, crew: Crew) => void): void;
  /** A loop that a thread goes through alone. A GPU unrolls it, so that its loads overlap. */
  loop(begin: Expr | number, end: Expr, body: (index: Expr) => void, step?: number): void;
  /** Scratch for the whole team. */
  array(type: DType, length: number): Memory<Value>;
  /** A condition that every thread has worked out alike, in a form under which the team may `sync`. */
  agreed(condition: Expr): Expr;
  /** The first place in [begin, end) whose size is the largest, to six digits. The team agrees on it. */
  largest(begin: Expr, end: Expr, sizeAt: (place: Expr) => Expr): Expr;
}

export interface TeamShape {
  /** The length of a run, on each schedule. */
  readonly lanes: Readonly<Record<Capabilities['schedule'], number>>;
  /** A workgroup's threads, if the device allows so many. Where crews work apart, fewer reach more multiprocessors. */
  readonly threads: number;
}

/** The most threads that still have enough registers each. */
export const LARGEST_TEAM = 512;

function threadsOf({ groupSize }: Capabilities, { threads }: TeamShape): number {
  return Math.min(groupSize, threads);
}

export function crewsOf(device: Capabilities, shape: TeamShape): number {
  return device.schedule === 'cpu' ? 1 : threadsOf(device, shape) / (device.subgroups ? SUBGROUP : 1);
}

/** Threads that go down one column together. */
const THREADS_A_COLUMN = 16;

/** Turns of a loop whose loads are in flight at once. */
const UNROLLED = 4;

/** The leading bits of a magnitude, which are ordered as magnitudes are. Those of NaN come last. */
export function leadingBits(size: Expr): Expr {
  return (size.type === 'f32' ? size.bitcast('u32') : size.highWord()).and(0x7fffffff).to('i32');
}

function gpuTeam(group: Workgroup, device: Capabilities, shape: TeamShape): Team {
  const lanes = shape.lanes.gpu;
  const { index, thread, size } = group;
  const each =
    <V extends Value>(combine: (a: V, b: V) => V) =>
    (a: V[], b: V[]): V[] =>
      a.map((value, k) => combine(value, b[k]));
  const all = new Threads(
    lanes,
    size,
    thread,
    (own, identities, combine) => groupScan(group, device, own, [...identities], each(combine)).total,
  );
  const crewOf = (width: number): Crew =>
    new Threads(lanes, width, thread.and(width - 1), (own, _, combine) =>
      subgroupReduce(group, own, each(combine), width),
    );
  const shared = (value: Expr): Expr => {
    const slot = group.shared('i32', 1);
    all.once(() => slot.store(0, value));
    return group.agreed(slot, 0);
  };
  return {
    index,
    all,
    crew: device.subgroups ? crewOf(SUBGROUP) : new Thread(lanes),
    seat: device.subgroups ? thread.shr(Math.log2(SUBGROUP)) : thread,
    crews: crewsOf(device, shape),
    group,
    device,
    forColumns(begin, end, body) {
      const first = thread.shr(Math.log2(THREADS_A_COLUMN)).add(begin);
      forRange(first, end, (column) => body(column, crewOf(THREADS_A_COLUMN)), size / THREADS_A_COLUMN);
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
    sync: () => group.barrier({ global: true }),
    array: (type, length) => group.shared(type, length) as Memory<Value>,
    agreed: (condition) => shared(condition.to('i32')).ne(0),
    largest(begin, end, sizeAt) {
      const [top, first] = [group.shared('i32', 1), group.shared('i32', 1)];
      all.once(() => {
        top.store(0, 0);
        first.store(0, end);
      });
      const [best, most] = [variable(begin), variable(constant('i32', -1))];
      all.forEach(begin, end, (place) => {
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

/** `Team.largest`, by one thread. */
export function largestAlone(begin: Expr, end: Expr, sizeAt: (place: Expr) => Expr): Expr {
  const [best, most] = [variable(begin), variable(sizeAt(begin))];
  forRange(begin.add(1), end, (place) => {
    const size = sizeAt(place);
    when(size.gt(most), () => {
      most.set(size);
      best.set(place);
    });
  });
  return best.get();
}

function cpuTeam(index: Expr, device: Capabilities, shape: TeamShape): Team {
  const crew = new Thread(shape.lanes.cpu);
  return {
    index,
    all: crew,
    crew,
    seat: constant('i32', 0),
    crews: 1,
    group: undefined,
    device,
    sync: () => {},
    forColumns: (begin, end, body) => forRange(begin, end, (column) => body(column, crew)),
    loop: forRange,
    array: (type, length) => localArray(type, length) as Memory<Value>,
    agreed: (condition) => condition,
    largest: largestAlone,
  };
}

/** A kernel that is launched as so many teams. */
export function teamKernel<P extends Params>(
  name: string,
  device: Capabilities,
  shape: TeamShape,
  params: P,
  body: (args: BoundOf<P>, team: Team) => void,
): Kernel<ArgumentsOf<P>> {
  if (device.schedule === 'gpu') {
    // A team waits on its own loads more than on others, so it may have all the registers that it can use.
    const size = threadsOf(device, shape);
    return groupKernel(name, { size, residents: LARGEST_TEAM / size }, params, (args, group) =>
      body(args, gpuTeam(group, device, shape)),
    );
  }
  return kernel(name, params, (args, index) => body(args, cpuTeam(index, device, shape)));
}

/**
 * The work to declare for one of many launches that update `buffer`. A tier that copies its operands keeps them only while
 * each launch seems worth the copy.
 */
export function workFor(job: Job, work: number, buffer: DeviceBuffer): number {
  return job.capabilities.copiesOperands ? Math.max(work, buffer.length) : work;
}
