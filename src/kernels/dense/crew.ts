/**
 * One kernel body for both schedules. A *team* is a workgroup on a GPU, and one item on a CPU. It is made of *crews*,
 * each of which works along one vector: a subgroup where there are subgroups, and otherwise one thread.
 */
import {
  type ArgumentsOf,
  type BoundOf,
  choose,
  constant,
  type Expr,
  foldLanes,
  forRange,
  groupKernel,
  type Kernel,
  kernel,
  type Memory,
  pack,
  type Params,
  type Source,
  splat,
  SUBGROUP,
  unpack,
  type Value,
  variable,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupScan, subgroupReduce } from '../primitives/collective.js';

type Index = Expr | number;

/** A few indices i of a range, which one thread takes at once as a short vector. */
export interface Run {
  /** source[start + i]. */
  load<V extends Value>(source: Source<V>, start?: Index): V;
  store(target: Memory<Value>, start: Index, value: Value): void;
  /** A scalar in every lane. */
  splat<V extends Value>(scalar: V): V;
}

/** In every loop of a crew, an index goes to the same thread. So a thread needs no barrier to read what it wrote. */
export abstract class Crew {
  constructor(protected readonly lanes: number) {}

  abstract forEach(begin: Index, end: Index, body: (index: Expr) => void): void;

  /** Combines the `terms` of [begin, end) in a fixed order, for every thread. `combine` must commute. */
  abstract fold<V extends Value>(
    begin: Index,
    end: Index,
    identities: readonly V[],
    combine: (a: V, b: V) => V,
    terms: (run: Run) => readonly V[],
  ): V[];

  forRuns(begin: Index, end: Index, body: (run: Run) => void): void {
    this.fold(begin, end, [], add, (run) => (body(run), []));
  }

  sum<V extends Value>(begin: Index, end: Index, zeros: readonly V[], terms: (run: Run) => readonly V[]): V[] {
    return this.fold(begin, end, zeros, add, terms);
  }

  /** Runs `body` in one thread. */
  once(body: () => void): void {
    this.forEach(0, 1, body);
  }
}

function add<V extends Value>(a: V, b: V): V {
  return a.add(b);
}

function indexOf(index: Index): Expr {
  return typeof index === 'number' ? constant('i32', index) : index;
}

/** One thread, whose runs are consecutive indices. */
class Thread extends Crew {
  forEach(begin: Index, end: Index, body: (index: Expr) => void): void {
    forRange(begin, end, body);
  }

  fold<V extends Value>(
    begin: Index,
    end: Index,
    identities: readonly V[],
    combine: (a: V, b: V) => V,
    terms: (run: Run) => readonly V[],
  ): V[] {
    const pass = (from: Index, to: Index, lanes: number, initial: readonly V[]): V[] => {
      const totals = initial.map((value) => variable(splat(value, lanes)));
      const runAt = (i: Expr): Run => ({
        load: (source, start = 0) => source.vectorAt(i.add(start), lanes),
        store: (target, start, value) => target.store(i.add(start), value),
        splat: (scalar) => splat(scalar, lanes),
      });
      forRange(from, to, (i) => terms(runAt(i)).forEach((term, k) => totals[k].set(combine(totals[k], term))), lanes);
      return totals.map((total) => foldLanes(total.get(), combine));
    };
    const rest = indexOf(end).sub(begin).max(0).and(-this.lanes).add(begin);
    return pass(rest, end, 1, pass(begin, rest, this.lanes, identities));
  }
}

/** `size` threads of a GPU. Thread t has the indices that are t modulo `size`, and a run's loads are in flight together. */
class Threads extends Crew {
  constructor(
    lanes: number,
    private readonly size: number,
    private readonly thread: Expr,
    private readonly across: <V extends Value>(own: V[], identities: readonly V[], combine: (a: V, b: V) => V) => V[],
  ) {
    super(lanes);
  }

  forEach(begin: Index, end: Index, body: (index: Expr) => void): void {
    forRange(this.firstFrom(begin), end, body, this.size);
  }

  fold<V extends Value>(
    begin: Index,
    end: Index,
    identities: readonly V[],
    combine: (a: V, b: V) => V,
    terms: (run: Run) => readonly V[],
  ): V[] {
    const { lanes, size } = this;
    const totals = identities.map((identity) => variable(identity));
    const take = (first: Expr): void => {
      const indices = sequence(lanes).map((lane) => first.add(lane * size));
      const inside = indices.map((i) => i.lt(end));
      const run: Run = {
        load: <W extends Value>(source: Source<W>, start: Index = 0) => {
          const zero = constant(source.type, 0) as W;
          return pack(indices.map((i, lane) => choose(inside[lane], () => source.at(i.add(start)), zero)));
        },
        store: (target, start, value) =>
          unpack(value).forEach((one, lane) => when(inside[lane], () => target.store(indices[lane].add(start), one))),
        splat: (scalar) => splat(scalar, lanes),
      };
      terms(run).forEach((term, k) => {
        const kept = unpack(term).map((one, lane) => inside[lane].select(one, identities[k]));
        totals[k].set(combine(totals[k], foldLanes(pack(kept), combine)));
      });
    };
    forRange(this.firstFrom(begin), end, take, lanes * size);
    const own = totals.map((total) => total.get());
    return own.length > 0 ? this.across(own, identities, combine) : [];
  }

  private firstFrom(begin: Index): Expr {
    return this.thread
      .sub(begin)
      .and(this.size - 1)
      .add(begin);
  }
}

export interface Team {
  /** Which of the launch's teams this is. */
  readonly index: Expr;
  /** The whole team as one crew. Its sums have barriers, so no condition around one may come from a written buffer. */
  readonly all: Crew;
  /** This thread's crew, which is number `seat` of the team's `crews`. */
  readonly crew: Crew;
  readonly seat: Expr;
  readonly crews: number;
  /** Makes what the team has written visible to all of it. */
  sync(): void;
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

function teamOf(group: Workgroup, device: Capabilities, shape: TeamShape): Team {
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
  const team = { index, all, crews: crewsOf(device, shape), sync: () => group.barrier({ global: true }) };
  if (!device.subgroups) return { ...team, crew: new Thread(lanes), seat: thread };
  const lane = thread.and(SUBGROUP - 1);
  const crew = new Threads(lanes, SUBGROUP, lane, (own, _, combine) => subgroupReduce(group, own, each(combine)));
  return { ...team, crew, seat: thread.shr(Math.log2(SUBGROUP)) };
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
      body(args, teamOf(group, device, shape)),
    );
  }
  return kernel(name, params, (args, index) => {
    const crew = new Thread(shape.lanes.cpu);
    body(args, { index, all: crew, crew, seat: constant('i32', 0), crews: 1, sync: () => {} });
  });
}

/**
 * The work to declare for one of many launches that update `buffer`. A tier that copies its operands keeps them only while
 * each launch seems worth the copy.
 */
export function workFor(job: Job, work: number, buffer: DeviceBuffer): number {
  return job.capabilities.copiesOperands ? Math.max(work, buffer.length) : work;
}
