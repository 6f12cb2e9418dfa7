/** Solving with a trapezoid T whose diagonal is taken as ones: forwards with T, and backwards with its transpose. */
import {
  choose,
  constant,
  type Expr,
  foldLanes,
  forRange,
  lane,
  type Memory,
  pack,
  reduceTree,
  splat,
  unpack,
  type Value,
  variable,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import { partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { forStrips } from './crew.js';
import type { Team } from './team.js';
import type { FactorType, IndexRange } from './trapezoid.js';

/** Some rows of `columns` right-hand sides, which lie side by side from row `offset` of the memory on. */
export class Unknowns {
  constructor(
    private readonly memory: Memory<Value>,
    private readonly offset: Expr,
    readonly columns: number,
  ) {}

  /** One row; or several, of a single column. */
  at(i: Expr, rows = 1): Value {
    return this.memory.vectorAt(this.offset.add(i).mul(this.columns), rows * this.columns);
  }

  store(i: Expr, value: Value): void {
    this.memory.store(this.offset.add(i).mul(this.columns), value);
  }

  /** The same rows, numbered from `rows` further on. */
  from(rows: Expr): Unknowns {
    return new Unknowns(this.memory, this.offset.add(rows), this.columns);
  }

  /** How a CPU takes the rows: vectors run down a single column, and across several. */
  get strips(): readonly number[] {
    return this.columns === 1 ? [4, 1] : [1];
  }
}

export interface Substitution {
  readonly team: Team;
  readonly type: FactorType;
  /** Zero in each column of the right-hand side. */
  readonly zero: Value;
  /** Reads some rows of T's column `k`, from `i` on. */
  readonly column: (k: Expr) => (i: Expr, lanes?: number) => Value;
  /** The unknowns of T's columns. */
  readonly y: Unknowns;
}

/** The columns of T that a CPU takes at once, which saves loads of the unknowns and overlaps the sums. */
const COLUMN_STRIPS = [4, 1];

/** The side of the triangles that are solved a row at a time. */
const TRIANGLE = { cpu: 4, gpu: 32 };

/** The sums that a workgroup works on at once: of rows of T, and of its columns. */
export const SUMS_AT_ONCE = { rows: 32, columns: 16 } as const;

/** A workgroup of up to this many threads has short sums, and others beside it that work while it waits. */
const SMALL_GROUP = 64;

/** The real numbers of T that a thread asks for before it waits: in a small workgroup, and in a large one. */
const IN_FLIGHT = { sum: [4, 16], triangle: [8, 32] };

function inFlight({ type }: Substitution, group: Workgroup, work: keyof typeof IN_FLIGHT): number {
  return IN_FLIGHT[work][Number(group.size > SMALL_GROUP)] / partsOf(type);
}

/** out[a] −= Σ_b term(a, b), for `count` sums at once, which share the threads. Neighbouring ones go down T's columns. */
function subtractOnGpu(
  system: Substitution,
  group: Workgroup,
  sums: {
    of: 'rows' | 'columns';
    count: number;
    out: Unknowns;
    outer: IndexRange;
    inner: IndexRange;
    term: (a: Expr, b: Expr) => Value;
  },
): void {
  const [{ team, type, zero }, { thread, size: threads }] = [system, group];
  const { count, out, outer, inner, term } = sums;
  const [parts, depth] = [threads / count, Math.max(inFlight(system, group, 'sum') / Math.min(out.columns, 2), 2)];
  const [own, part] =
    sums.of === 'rows' ? [thread.rem(count), thread.div(count)] : [thread.div(parts), thread.rem(parts)];
  const add = (left: Value, right: Value): Value => left.add(right);
  const partial = parts > 1 ? team.array(type, threads) : undefined;
  // The right-hand sides take turns in shared memory.
  const totalOf = (value: Value): Value => {
    if (!partial) return value;
    partial.store(part.mul(count).add(own), value);
    group.barrier();
    const terms = (): Value[] => sequence(parts).map((other) => partial.at(own.add(other * count)));
    const total = choose(part.eq(0), () => reduceTree(terms(), add), value);
    group.barrier();
    return total;
  };
  const subtractSome = (first: Expr): void => {
    const [a, sum] = [first.add(own), variable(zero)];
    const isKeeper = part.eq(0).and(a.lt(outer[1]));
    const before = choose(isKeeper, () => out.at(a), zero);
    // Clamping in place of a test for each load lets them all be in flight at once.
    const addSome = (from: Expr): void => {
      const places = sequence(depth).map((turn) => from.add(turn * parts));
      const terms = places.map((b) => b.lt(inner[1]).select(term(a, b.min(inner[1].sub(1))), zero));
      sum.set(sum.add(reduceTree(terms, add)));
    };
    when(a.lt(outer[1]), () => forRange(inner[0].add(part), inner[1], addSome, depth * parts));
    const totals = pack(unpack<Value>(sum).map(totalOf));
    when(isKeeper, () => out.store(a, before.sub(totals)));
  };
  when(inner[0].lt(inner[1]), () => forRange(...outer, subtractSome, count));
  team.sync();
}

/** out[rows] −= T[rows, columns]·y[columns]. A workgroup takes `count` rows at once. */
export function subtractColumns(
  system: Substitution,
  rows: IndexRange,
  columns: IndexRange,
  out: Unknowns,
  count: number = SUMS_AT_ONCE.rows,
): void {
  const { team, column, y } = system;
  if (team.group) {
    const term = (i: Expr, k: Expr): Value => y.at(k).mul(column(k)(i));
    return subtractOnGpu(system, team.group, { of: 'rows', count, out, outer: rows, inner: columns, term });
  }
  forStrips(...columns, COLUMN_STRIPS, (k, size) => {
    const known = sequence(size).map((c) => y.at(k.add(c)));
    const entries = sequence(size).map((c) => column(k.add(c)));
    forStrips(...rows, y.strips, (i, lanes) =>
      out.store(
        i,
        known.reduce((rest, value, c) => rest.sub(value.mul(entries[c](i, lanes))), out.at(i, lanes)),
      ),
    );
  });
}

/** y[columns] −= T[rows, columns]ᵀ·known[rows]. */
export function subtractRows(system: Substitution, rows: IndexRange, columns: IndexRange, known: Unknowns): void {
  const { team, column, y, zero } = system;
  if (team.group) {
    const term = (k: Expr, i: Expr): Value => known.at(i).mul(column(k)(i));
    const count = SUMS_AT_ONCE.columns;
    return subtractOnGpu(system, team.group, { of: 'columns', count, out: y, outer: columns, inner: rows, term });
  }
  const { strips } = y;
  const subtractStrip = (k: Expr, size: number): void => {
    const sums = strips.map((lanes) => sequence(size).map(() => variable(lanes === 1 ? zero : splat(zero, lanes))));
    const entries = sequence(size).map((c) => column(k.add(c)));
    forStrips(...rows, strips, (i, lanes) => {
      const values = known.at(i, lanes);
      sums[strips.indexOf(lanes)].forEach((sum, c) => sum.set(sum.add(values.mul(entries[c](i, lanes)))));
    });
    for (const c of sequence(size)) {
      const totals = sums.map((some, s) => (strips[s] === 1 ? some[c] : foldLanes<Value>(some[c], (a, b) => a.add(b))));
      y.store(
        k.add(c),
        totals.reduce((rest, total) => rest.sub(total), y.at(k.add(c))),
      );
    }
  };
  when(rows[0].lt(rows[1]), () => forStrips(...columns, COLUMN_STRIPS, subtractStrip));
}

/** Solves with a small triangle. Step s finishes unknown `at(s)`, and `weight(t, s)` is its share in that of step t. */
function solveSmall(
  system: Substitution,
  size: Expr,
  at: (step: Expr) => Expr,
  weight: (later: Expr, earlier: Expr) => Value,
): void {
  const { team, type, zero, y } = system;
  const { group } = team;
  if (!group) {
    return forRange(1, size, (t) => {
      const rest = variable(y.at(at(t)));
      forRange(0, t, (s) => rest.set(rest.sub(y.at(at(s)).mul(weight(t, s)))));
      y.store(at(t), rest);
    });
  }
  // Thread t keeps the unknown of step t, and hands it to the others when it is finished.
  const { thread: t } = group;
  const rest = variable(choose(t.lt(size), () => y.at(at(t)), zero));
  const handed = team.device.subgroups
    ? undefined
    : new Unknowns(team.array(type, TRIANGLE.gpu * y.columns), constant('i32', 0), y.columns);
  const finishedAt = (s: Expr): Value => {
    if (!handed) return pack(unpack<Value>(rest).map((value) => group.shuffle('index', value, s)));
    when(t.eq(s), () => handed.store(s, rest));
    group.barrier();
    return handed.at(s);
  };
  const depth = inFlight(system, group, 'triangle');
  const takeSteps = (first: Expr): void => {
    const steps = sequence(depth).map((turn) => first.add(turn));
    const weights = steps.map((s) => choose(s.lt(t).and(t.lt(size)), () => weight(t, s), lane(zero, 0)));
    steps.forEach((s, turn) => rest.set(s.lt(t).select(rest.sub(finishedAt(s).mul(weights[turn])), rest)));
  };
  const solve = (): void => forRange(0, size.sub(1), takeSteps, depth);
  if (handed) solve();
  else when(t.lt(TRIANGLE.gpu), solve);
  when(t.lt(size), () => y.store(at(t), rest));
  team.sync();
}

/** y = T⁻¹·y, over the rows and columns in a range. */
export function solveForwards(system: Substitution, [begin, end]: IndexRange): void {
  const side = TRIANGLE[system.team.group ? 'gpu' : 'cpu'];
  const solveBlock = (first: Expr): void => {
    const last = first.add(side).min(end);
    const at = (step: Expr): Expr => first.add(step);
    solveSmall(system, last.sub(first), at, (t, s) => system.column(at(s))(at(t)));
    when(last.lt(end), () => subtractColumns(system, [last, end], [first, last], system.y, system.team.group?.size));
  };
  forRange(begin, end, solveBlock, side);
}

/** y = T⁻ᵀ·y, over the rows and columns in a range. */
export function solveBackwards(system: Substitution, [begin, end]: IndexRange): void {
  const side = TRIANGLE[system.team.group ? 'gpu' : 'cpu'];
  const solveBlock = (done: Expr): void => {
    const last = end.sub(done);
    const first = last.sub(side).max(begin);
    const at = (step: Expr): Expr => last.sub(step).sub(1);
    subtractRows(system, [last, end], [first, last], system.y);
    solveSmall(system, last.sub(first), at, (t, s) => system.column(at(t))(at(s)));
  };
  forRange(0, end.sub(begin), solveBlock, side);
}
