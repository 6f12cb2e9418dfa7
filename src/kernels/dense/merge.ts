/**
 * One level of divide and conquer. A node's two halves are diagonal in their own bases, and what joins them is a vector
 * z: the node is diag(d) + ρ·z·zᵀ if it is tridiagonal, and diag(d) with zᵀ for one row if it is bidiagonal. Either way its
 * values are the roots of a secular equation, with the poles d or d².
 *
 * A *slot* is an index of the matrix, with its value and its vectors. Slots are not kept in order of value. One whose z is
 * negligible beside its value stays as it is. Slots whose values are as good as equal make a *cluster*, which is one pole: a reflector
 * gathers their z in the first, the *leader*, whose slot takes the root, and the others keep their values.
 *
 * A bidiagonal node has one row fewer than it has columns. Its last slot has the value 0, the null vector on the right,
 * and on the left the missing row. So the left half's last slot, the *head*, has the row that joins the halves.
 */
import {
  type BoundOf,
  constant,
  type Expr,
  forRange,
  input,
  int,
  type Memory,
  memo,
  output,
  type Source,
  variable,
  when,
} from '../../compiler/language.js';
import { decompose, formatOf, powerOfTwo } from '../../compiler/math/float.js';
import { epsilonOf } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Crew, Run } from './crew.js';
import type { TeamShape } from './team.js';
import { secularRoot } from './secular.js';
import { type Stage, Staged } from './stages.js';

export type Band = 'tridiagonal' | 'bidiagonal';

/**
 * Arrays of one number a slot. A node's clusters are numbered from its first slot, where its own numbers are too. The
 * poles, shifts and weights are in the node's `unit`.
 */
export const REALS = [
  // Of a slot: its value, z, its share of its cluster's z, z as the roots imply it, and its cluster's pole.
  ...(['value', 'z', 'share', 'implied', 'slotPole'] as const),
  // Of a cluster: its pole, Σz², its weight, and its root. Of a node: its unit.
  ...(['pole', 'squares', 'weight', 'base', 'shift', 'unit'] as const),
];
/** The slots in order of value; a slot's cluster, or −1; a cluster's leader; and the end of a node's clusters. */
export const INTEGERS = ['order', 'cluster', 'leader', 'end'] as const;

/** In a node's unit, this is beyond every root. It is the pole of a slot that has none. */
const NO_POLE = 16;

class Column {
  constructor(
    readonly memory: Memory,
    readonly start: Expr,
  ) {}

  at(index: Expr): Expr {
    return this.memory.at(this.start.add(index));
  }

  store(index: Expr, value: Expr | number): void {
    this.memory.store(this.start.add(index), value);
  }

  load(run: Run): Expr {
    return run.load(this.memory, this.start);
  }
}

function columnsOf<Name extends string>(memory: Memory, names: readonly Name[], slots: Expr): Record<Name, Column> {
  return Object.fromEntries(names.map((name, k) => [name, new Column(memory, slots.mul(k))])) as Record<Name, Column>;
}

/** How many of values[begin … end) come before values[i]. Ties keep their order, and NaN is last. */
export function rankOf(crew: Crew, values: Source, begin: Expr | number, end: Expr, i: Expr, descends = false): Expr {
  const keyOf = (value: Expr): Expr => value.isNaN().select(2 ** formatOf(value).bias, descends ? value.neg() : value);
  const key = keyOf(values.at(i));
  const count = (from: Expr | number, to: Expr, precedes: (other: Expr) => Expr): Expr =>
    crew.sum(from, to, [key.like(0)], (run) => [
      precedes(keyOf(run.load(values))).select(run.splat(key.like(1)), 0),
    ])[0];
  return count(begin, i, (other) => other.le(key))
    .add(count(i.add(1), end, (other) => other.lt(key)))
    .to('i32');
}

/**
 * Tears a tridiagonal matrix after row i, by taking out ρ·z·zᵀ, where z has the two `factors` at rows i and i + 1. The
 * larger diagonal entry gives up more than the smaller, so that a graded matrix keeps the digits of its small values.
 */
export function tearAfter(entries: Source, size: Expr, i: Expr): { strength: Expr; factors: [Expr, Expr] } {
  const [upper, lower, beside] = [entries.at(i).abs(), entries.at(i.add(1)).abs(), entries.at(size.add(i))];
  const [coupling, larger] = [beside.abs(), upper.max(lower)];
  const grade = decompose(upper).exponent.sub(decompose(lower).exponent).abs().shr(1);
  const strength = coupling.mul(powerOfTwo(coupling, grade)).min(larger).max(coupling);
  const [lesser, isUpperLarger] = [strength.gt(0).select(beside.div(strength), 0), upper.ge(lower)];
  return { strength, factors: [isUpperLarger.select(1, lesser), isUpperLarger.select(lesser, 1)] };
}

/** The slots of a node, and where its second half starts. */
interface Node {
  readonly begin: Expr;
  readonly middle: Expr;
  readonly end: Expr;
}

export const MERGE_TEAM: TeamShape = { lanes: { cpu: 4, gpu: 1 }, threads: 128 };

/** The stages of a level, in order. */
export const STAGES = ['sort', 'deflate', 'solve', 'imply', 'mix', 'multiply'] as const;

export const mergeKernel = memo((device: Capabilities, type: 'f32' | 'f64', band: Band) => {
  const params = {
    /** The diagonal, and from `size` on, what lies beside it. */
    entries: input(type),
    size: int,
    slots: int,
    depth: int,
    reals: output(type),
    integers: output('i32'),
    /** Square matrices: the right vectors, and then any left ones. The halves' vectors times `mixing` are the node's. */
    vectors: output(type),
    halves: output(type),
    mixing: output(type),
  };
  type Args = BoundOf<typeof params>;
  type Work = Args & Record<(typeof REALS)[number] | (typeof INTEGERS)[number], Column>;
  const isBidiagonal = band === 'bidiagonal';
  const sides = isBidiagonal ? [0, 1] : [0];
  const [zero, one] = [constant(type, 0), constant(type, 1)];
  const epsilon = epsilonOf(type);
  /** In a node's unit, this is negligible beside anything. Its fourth power must be in range. */
  const least = type === 'f64' ? epsilon ** 2 : epsilon;
  const gap = (a: Expr, b: Expr): Expr => (isBidiagonal ? a.sub(b).mul(a.add(b)) : a.sub(b));
  const columnAt = ({ slots }: Args, side: number, j: Expr): Expr => slots.mul(side).add(j).mul(slots);
  /** z in a node's unit. */
  const scaled = (z: Expr, unit: Expr): Expr => (isBidiagonal ? z.div(unit) : z);
  const jointOf = ({ entries, size }: Args, head: Expr): ReturnType<typeof tearAfter> =>
    isBidiagonal
      ? { strength: one, factors: [entries.at(head), entries.at(size.add(head))] }
      : tearAfter(entries, size, head);

  /** A stage with a task for each slot of the nodes that have two halves. Step 0 is the lowest level. */
  const forSlots =
    (task: (work: Work, node: Node, slot: Expr, crew: Crew) => void): Stage<Args> =>
    (args, step, { crew, byCrews }) => {
      const { slots, depth, reals, integers } = args;
      const work = { ...args, ...columnsOf(reals, REALS, slots), ...columnsOf(integers, INTEGERS, slots) };
      const [level, count] = [depth.sub(step), slots.to('u32')];
      byCrews(slots, (slot) => {
        const half = slot.add(1).to('u32').shl(level).sub(1).div(count).shr(1).shl(1);
        const [begin, middle, end] = [0, 1, 2].map((k) => half.add(k).mul(count).shr(level).to('i32'));
        when(begin.lt(middle).and(middle.lt(end)), () => task(work, { begin, middle, end }, slot, crew));
      });
    };

  /** Ranks the slots, finds z, and sets the halves' vectors aside. */
  const sort = forSlots((work, { begin, middle, end }, slot, crew) => {
    const { vectors, halves } = work;
    const rank = rankOf(crew, work.reals, begin, end, slot);
    const [isFirst, head] = [slot.lt(middle), middle.sub(1)];
    crew.once(() => {
      const factor = isFirst.select(...jointOf(work, head).factors);

      work.z.store(slot, factor.mul(vectors.at(columnAt(work, 0, slot).add(isFirst.select(head, middle)))));
      work.order.store(begin.add(rank), slot);
    });
    const columns = sides.map((side) => columnAt(work, side, slot));
    crew.forRuns(isFirst.select(begin, middle), isFirst.select(middle, end), (run) =>
      columns.forEach((column) => run.store(halves, column, run.load(vectors, column))),
    );
  });

  /** Finds the node's unit, from the slots that z touches, and then its clusters. */
  const deflate = forSlots((work, node, slot, crew) =>
    when(slot.eq(node.begin), () => {
      const { begin, middle, end } = node;
      const [larger, joint] = [(a: Expr, b: Expr): Expr => a.max(b), jointOf(work, middle.sub(1))];
      const [largest] = crew.fold(begin, end, [isBidiagonal ? zero : joint.strength], larger, (run) => {
        const [z, value] = [work.z.load(run).abs(), work.value.load(run).abs()];
        return [z.gt(0).select(isBidiagonal ? value.max(z) : value, 0)];
      });
      crew.once(() => {
        const { bias } = formatOf(zero);
        const unit = powerOfTwo(
          zero,
          decompose(largest)
            .exponent.max(1 - bias)
            .min(bias),
        );
        const strength = isBidiagonal ? one : joint.strength.div(unit);
        const [cluster, pole, squares] = [variable(begin.sub(1)), variable(zero), variable(zero)];
        const open = (leader: Expr, value: Expr): void => {
          cluster.set(cluster.add(1));
          pole.set(value);
          squares.set(0);
          work.leader.store(cluster, leader);
          work.pole.store(cluster, value);
        };
        const join = (member: Expr, z: Expr): void => {
          squares.set(squares.add(z.abs2()));
          work.cluster.store(member, cluster);
          work.squares.store(cluster, squares);
          // The head is a pole however small its z, since its row is the one that joins.
          work.weight.store(cluster, isBidiagonal ? squares.max(least ** 2) : squares.mul(strength));
        };
        const head = isBidiagonal ? middle.sub(1) : undefined;
        if (head) open(head, zero);
        if (head) join(head, scaled(work.z.at(head), unit));
        forRange(begin, end, (rank) => {
          const member = work.order.at(rank);
          const [z, value] = [scaled(work.z.at(member), unit), work.value.at(member).div(unit)];
          const negligible = value.abs().mul(epsilon).max(least);
          const enter = (): void => {
            when(cluster.lt(begin).or(value.sub(pole).gt(negligible)), () => open(member, value));
            join(member, z);
          };
          const place = (): void =>
            when(z.abs().mul(strength).gt(negligible), enter, () => work.cluster.store(member, -1));
          if (head) when(member.ne(head), place);
          else place();
        });
        work.end.store(begin, cluster.add(1));
        work.unit.store(begin, unit);
      });
    }),
  );

  /** Whether a cluster is the head alone, with its weight raised. */
  const isRaised = (work: Work, cluster: Expr): Expr => work.squares.at(cluster).le(least ** 2);

  const solve = forSlots((work, { begin }, cluster, crew) => {
    const end = work.end.at(begin);
    when(cluster.lt(end), () => {
      const equation = { source: work.reals, poles: work.pole.start, weights: work.weight.start, begin, end, gap };
      const { base, shift } = secularRoot(crew, equation, cluster);
      crew.once(() => {
        const [leader, unit] = [work.leader.at(cluster), work.unit.at(begin)];
        work.base.store(cluster, base);
        work.shift.store(cluster, shift);
        if (!isBidiagonal) return work.value.store(leader, base.add(shift).mul(unit));
        // The least singular value is proportional to the head's z, while that is small.
        const root = base.abs2().add(shift).sqrt();
        const lowered = root.div(least).mul(work.z.at(leader).abs());
        work.value.store(leader, isRaised(work, cluster).select(lowered, root.mul(unit)));
      });
    });
  });

  /** The z for which the computed roots are exact, by Löwner's formula. Gu and Eisenstat showed that its vectors are orthogonal. */
  const imply = forSlots((work, { begin }, slot, crew) => {
    const cluster = work.cluster.at(slot);
    const [share, implied, pole] = [zero, zero, zero.like(NO_POLE)].map((initial) => variable(initial));
    when(cluster.ge(0), () => {
      pole.set(work.pole.at(cluster));
      const times = (a: Expr, b: Expr): Expr => a.mul(b);
      const productOver = (from: Expr, to: Expr): Expr =>
        crew.fold(from, to, [one], times, (run) => [
          gap(work.base.load(run), pole)
            .add(work.shift.load(run))
            .div(gap(work.pole.load(run), pole)),
        ])[0];
      const others = productOver(begin, cluster).mul(productOver(cluster.add(1), work.end.at(begin)));
      const weight = others.mul(gap(work.base.at(cluster), pole).add(work.shift.at(cluster)));
      const z = scaled(work.z.at(slot), work.unit.at(begin));
      share.set(z.div(work.squares.at(cluster).sqrt()));
      if (isBidiagonal) when(isRaised(work, cluster), () => share.set(z.lt(0).select(-1, one)));
      implied.set(share.mul(weight.sqrt()));
    });
    crew.once(() => {
      work.share.store(slot, share);
      work.implied.store(slot, implied);
      work.slotPole.store(slot, pole);
    });
  });

  /** A root's vectors: zᵢ/(λ − pᵢ) on the right, and on the left dᵢ times that, with 1 for the head. */
  function mixRoot(work: Work, { begin, middle, end }: Node, columns: Expr[], cluster: Expr, crew: Crew): void {
    const { mixing } = work;
    const [base, shift] = [work.base.at(cluster), work.shift.at(cluster)];
    // These factors keep the entries near 1, so that their squares are in range.
    const inverse = one.div(base.abs2().add(shift).abs().sqrt());
    const head = shift.mul(inverse);
    const squares = crew.sum(
      begin,
      end,
      sides.map(() => zero),
      (run) => {
        const pole = work.slotPole.load(run);
        const right = work.implied.load(run).mul(shift.div(shift.sub(gap(pole, base))));
        const entries = isBidiagonal ? [right, right.mul(pole.mul(inverse))] : [right];
        entries.forEach((entry, side) => run.store(mixing, columns[side], entry));
        return entries.map((entry) => entry.abs2());
      },
    );
    if (isBidiagonal) crew.forEach(middle.sub(1), middle, (i) => mixing.store(columns[1].add(i), head));
    const factors = squares.map((sum, side) => one.div((side === 1 ? sum.add(head.abs2()) : sum).sqrt()));
    crew.forRuns(begin, end, (run) =>
      columns.forEach((column, side) => run.store(mixing, column, run.load(mixing, column).mul(factors[side]))),
    );
  }

  /** Any other slot's: its column of its cluster's reflector. The rows of the head's cluster are as good as zero, and stay. */
  function mixMember(work: Work, { begin, end }: Node, columns: Expr[], [slot, leader]: Expr[], crew: Crew): void {
    const [pole, first] = [work.slotPole.at(slot), work.share.at(leader)];
    const weight = work.share.at(slot).div(first.abs().add(1)).neg();
    columns.forEach((column, side) => {
      const factor = side === 1 ? pole.eq(0).select(0, weight) : weight;
      const addTo = (i: Expr, amount: Expr): void =>
        crew.forEach(i, i.add(1), () => work.mixing.update(column.add(i), (entry) => entry.add(amount)));
      crew.forRuns(begin, end, (run) =>
        run.store(work.mixing, column, work.slotPole.load(run).eq(pole).select(work.share.load(run).mul(factor), 0)),
      );
      addTo(leader, first.lt(0).select(factor.neg(), factor));
      addTo(slot, one);
    });
  }

  const mix = forSlots((work, node, slot, crew) => {
    const [cluster, columns] = [work.cluster.at(slot), sides.map((side) => columnAt(work, side, slot))];
    const leader = variable(slot);
    when(cluster.ge(0), () => leader.set(work.leader.at(cluster)));
    when(
      cluster.ge(0).and(leader.eq(slot)),
      () => mixRoot(work, node, columns, cluster, crew),
      () => mixMember(work, node, columns, [slot, leader], crew),
    );
  });

  /** For nodes too small to be worth a GEMM each. */
  const multiply = forSlots((work, { begin, middle, end }, slot, crew) =>
    forRange(0, 2, (half) => {
      const [from, to] = [half.eq(0).select(begin, middle), half.eq(0).select(middle, end)];
      const columns = sides.map((side) => columnAt(work, side, slot));
      crew.forRuns(from, to, (run) => {
        const sums = sides.map(() => variable(run.splat(zero)));
        forRange(from, to, (k) =>
          sums.forEach((sum, side) =>
            sum.set(sum.add(run.load(work.halves, columnAt(work, side, k)).mul(work.mixing.at(columns[side].add(k))))),
          ),
        );
        sums.forEach((sum, side) => run.store(work.vectors, columns[side], sum.get()));
      });
    }),
  );

  const stages = { sort, deflate, solve, imply, mix, multiply };
  const inOrder = STAGES.map((name) => stages[name]);
  return new Staged('mergeHalves', device, MERGE_TEAM, params, inOrder);
});
