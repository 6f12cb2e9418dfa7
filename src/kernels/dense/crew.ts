/** A *crew* is the threads that work along one vector: some of a GPU's, or one thread with its vector lanes. */
import {
  choose,
  constant,
  type Expr,
  foldLanes,
  forRange,
  type Memory,
  pack,
  type Source,
  splat,
  unpack,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { sequence } from '../../core/shape.js';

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

  /** As `forEach`, but a lone thread takes consecutive indices, in vectors of each of `strips` in turn. The last is 1. */
  abstract forVectors(
    begin: Index,
    end: Expr,
    body: (index: Expr, lanes: number) => void,
    strips?: readonly number[],
  ): void;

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

/** One thread, whose runs are consecutive indices. */
export class Thread extends Crew {
  forEach(begin: Index, end: Index, body: (index: Expr) => void): void {
    forRange(begin, end, body);
  }

  forVectors(
    begin: Index,
    end: Expr,
    body: (index: Expr, lanes: number) => void,
    strips: readonly number[] = [this.lanes, 1],
  ): void {
    forStrips(begin, end, strips, body);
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
export class Threads extends Crew {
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

  forVectors(begin: Index, end: Expr, body: (index: Expr, lanes: number) => void): void {
    this.forEach(begin, end, (index) => body(index, 1));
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
