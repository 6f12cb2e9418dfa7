/** What the threads of a subgroup or a workgroup compute together. Every thread must call, and the order is fixed. */
import { type Expr, SUBGROUP, type Value, when, type Workgroup, choose, type Memory } from '../../compiler/language.js';
import type { Capabilities } from '../../runtime/backend.js';

/** An associative operation on a record of values, such as a sum with its count. The earlier operand comes first. */
export type Combine<Vs extends readonly Value[]> = (earlier: Vs, later: Vs) => Vs;

function mapAll<Vs extends readonly Value[]>(values: Vs, change: (value: Value, k: number) => Value): Vs {
  return values.map(change) as readonly Value[] as Vs;
}

/** In each run of `width` threads of a subgroup, thread k gets the combination of threads 0 to k. */
export function subgroupScan<Vs extends readonly Value[]>(
  group: Workgroup,
  own: Vs,
  combine: Combine<Vs>,
  width = SUBGROUP,
): Vs {
  const lane = group.thread.and(width - 1);
  let running = own;
  for (let distance = 1; distance < width; distance *= 2) {
    const before = running;
    const joined = combine(
      mapAll(before, (value) => group.shuffle('up', value, distance)),
      before,
    );
    running = mapAll(joined, (value, k) => lane.ge(distance).select(value, before[k]));
  }
  return running;
}

/** In each run of `width` threads, the first gets the combination of all; so do the rest, if `combine` commutes. */
export function subgroupReduce<Vs extends readonly Value[]>(
  group: Workgroup,
  own: Vs,
  combine: Combine<Vs>,
  width = SUBGROUP,
): Vs {
  let running = own;
  for (let distance = 1; distance < width; distance *= 2) {
    running = combine(
      running,
      mapAll(running, (value) => group.shuffle('xor', value, distance)),
    );
  }
  return running;
}

export interface Scanned<Vs> {
  /** The combination of the threads before this one. */
  readonly before: Vs;
  /** The combination of all threads. */
  readonly total: Vs;
}

/** A scan over the workgroup's threads, with shuffles where the device has them. It may be called in a loop. */
export function groupScan<Vs extends readonly Value[]>(
  group: Workgroup,
  { subgroups }: Pick<Capabilities, 'subgroups'>,
  own: Vs,
  identity: Vs,
  combine: Combine<Vs>,
): Scanned<Vs> {
  const { thread, size } = group;
  const slots = subgroups ? size / SUBGROUP : size;
  const shared: Memory<Value>[] = own.map((value) => group.shared(value.type, slots));
  const store = (slot: Expr, values: Vs): void => values.forEach((value, k) => shared[k].store(slot, value));
  const load = (slot: Expr | number): Vs => mapAll(own, (_, k) => shared[k].at(slot));
  const orIdentity = (has: Expr, values: Vs): Vs => mapAll(values, (value, k) => has.select(value, identity[k]));

  if (!subgroups) {
    let running = own;
    store(thread, running);
    for (let distance = 1; distance < size; distance *= 2) {
      group.barrier();
      running = combine(orIdentity(thread.ge(distance), load(thread.sub(distance).max(0))), running);
      group.barrier();
      store(thread, running);
    }
    group.barrier();
    const scanned = { before: orIdentity(thread.gt(0), load(thread.sub(1).max(0))), total: load(size - 1) };
    group.barrier();
    return scanned;
  }

  const [lane, subgroup] = [thread.and(SUBGROUP - 1), thread.shr(Math.log2(SUBGROUP))];
  const running = subgroupScan(group, own, combine);
  when(lane.eq(SUBGROUP - 1), () => store(subgroup, running));
  group.barrier();
  const totals = mapAll(identity, (none, k) => choose(lane.lt(slots), () => shared[k].at(lane), none));
  group.barrier();
  const upTo = subgroupScan(group, totals, combine, slots);
  const from = (source: Expr | number): Vs => mapAll(upTo, (value) => group.shuffle('index', value, source));
  const earlierSubgroups = orIdentity(subgroup.gt(0), from(subgroup.sub(1).max(0)));
  const earlierLanes = orIdentity(
    lane.gt(0),
    mapAll(running, (value) => group.shuffle('up', value, 1)),
  );
  return { before: combine(earlierSubgroups, earlierLanes), total: from(slots - 1) };
}

/** `groupScan` of one value under addition. */
export function groupSum<V extends Value>(
  group: Workgroup,
  capabilities: Pick<Capabilities, 'subgroups'>,
  own: V,
): Scanned<V> {
  const { before, total } = groupScan<[V]>(group, capabilities, [own], [own.like(0)], ([a], [b]) => [a.add(b)]);
  return { before: before[0], total: total[0] };
}
