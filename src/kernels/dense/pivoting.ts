/** Choosing the pivot of column k among the rows that may be eliminated, and bringing it to the diagonal. */
import {
  breakIf,
  choose,
  constant,
  type Expr,
  loop,
  type Memory,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import type { Team } from './team.js';
import { type FactorType, roughSize, type Trapezoid } from './trapezoid.js';

/** A square matrix of which the first `width` rows and columns may be exchanged. The lists are indexed from `first`. */
export interface Exchanges {
  readonly team: Team;
  readonly width: Expr;
  readonly height: Expr;
  half(half: Expr | number): Trapezoid;
  readonly first: Expr;
  /** D. From place k on, it holds the column on offer: column k as the earlier ones leave it. */
  readonly pivots: Memory<Value>;
  /** Where each row was at first. It starts as each place's own index. */
  readonly origins: Memory;
  /** Of `pivotRows`: 1 where a step exchanged two rows. It starts as zeros. */
  readonly exchanged: Memory;
  /** Of `pivotHermitian`: t where rows k and k + 1 were multiplied by [[1, t], [−t̄, 1]] / √2. It starts as zeros. */
  readonly turns: Memory<Value>;
}

/** The diagonal stays the pivot unless an entry is this much larger: an exchange spoils a sparse ordering's work. */
const DIAGONAL_PREFERENCE = 2;

/** What a candidate for pivot counts for. */
export function meritOf(value: Value, isDiagonal: Expr): Expr {
  const size = roughSize(value);
  return isDiagonal.select(size.mul(DIAGONAL_PREFERENCE), size);
}

export function exchange<V extends Value>(memory: Memory<V>, i: Expr, j: Expr): void {
  const [first, second] = [memory.at(i), memory.at(j)];
  memory.store(i, second);
  memory.store(j, first);
}

function bestRow({ team, pivots, first, width }: Exchanges, k: Expr): Expr {
  return team.largest(k, width, (i) => meritOf(pivots.at(first.add(i)), i.eq(k)));
}

/** Partial pivoting, once column k is on offer. */
export function pivotRows(matrix: Exchanges, k: Expr): void {
  const { team, first } = matrix;
  const placeOf = (i: Expr, j: Expr): Expr => matrix.half(i.lt(j).to('i32')).column(i.min(j)).add(i.max(j));
  const p = bestRow(matrix, k);
  when(p.ne(k), () => {
    team.all.forEach(0, matrix.height, (j) => exchange(matrix.half(0).memory, placeOf(k, j), placeOf(p, j)));
    team.all.once(() => {
      exchange(matrix.pivots, first.add(k), first.add(p));
      exchange(matrix.origins, first.add(k), first.add(p));
      matrix.exchanged.store(first.add(k), 1);
    });
    team.sync();
  });
}

/** Changes rows `k` and `p` of a Hermitian matrix, and so its columns, everywhere but where they cross. */
function changeRows(matrix: Exchanges, k: Expr, p: Expr, change: (upper: Value, lower: Value) => Value[]): void {
  const lower = matrix.half(0);
  const changeColumn = (j: Expr): void => {
    const asStored = (i: Expr, value: Value): Value => i.lt(j).select(value.conj(), value);
    const [rows, places] = [[k, p], [k, p].map((i) => lower.column(i.min(j)).add(i.max(j)))];
    const [first, second] = rows.map((i, which) => asStored(i, lower.memory.at(places[which])));
    change(first, second).forEach((value, which) => lower.memory.store(places[which], asStored(rows[which], value)));
  };
  matrix.team.all.forEach(0, matrix.height, (j) => when(j.ne(k).and(j.ne(p)), () => changeColumn(j)));
}

/** For k < p. */
function exchangeBothWays(matrix: Exchanges, k: Expr, p: Expr): void {
  const { team, first } = matrix;
  const lower = matrix.half(0);
  changeRows(matrix, k, p, (upper, other) => [other, upper]);
  team.all.once(() => {
    exchange(lower.memory, lower.column(k).add(k), lower.column(p).add(p));
    lower.store(p, k, lower.at(p, k).conj());
    exchange(matrix.origins, first.add(k), first.add(p));
  });
  team.sync();
}

/** [[1, t], [−t̄, 1]] / √2 times a pair of rows. With −t it is the inverse. */
export function turned(t: Value, upper: Value, lower: Value): Value[] {
  return [upper.add(lower.mul(t)).mul(Math.SQRT1_2), lower.sub(upper.mul(t.conj())).mul(Math.SQRT1_2)];
}

/** Turns rows k and k + 1 by 45°, which moves `coupling`, the entry between them, on to the diagonal. */
function turn(matrix: Exchanges, k: Expr, coupling: Value): void {
  const { team } = matrix;
  const [lower, next] = [matrix.half(0), k.add(1)];
  const direction = coupling.eq(0).select(1, coupling.conj().div(roughSize(coupling)));
  const t = direction.div(direction.abs2().sqrt());
  changeRows(matrix, k, next, (upper, other) => turned(t, upper, other));
  team.all.once(() => {
    const between = lower.at(next, k);
    const [left, right] = [turned(t, lower.at(k, k), between), turned(t, between.conj(), lower.at(next, next))];
    const [top, bottom] = [0, 1].map((row) => turned(t.conj(), left[row], right[row]));
    lower.store(k, k, top[0]);
    lower.store(next, k, bottom[0]);
    lower.store(next, next, bottom[1]);
    matrix.turns.store(matrix.first.add(k), t);
  });
  team.sync();
}

/**
 * Rook pivoting (Ashcraft, Grimes and Lewis, 1998), which leaves the pivot's column on offer. It walks from column to
 * column until a diagonal entry is large enough, or an entry is the largest of both its row and its column. Those two
 * make a 2 × 2 pivot, which is turned so that it can be eliminated as two of 1 × 1. So D stays diagonal and real.
 */
export function pivotHermitian(matrix: Exchanges, k: Expr, offerColumn: () => void): void {
  const { team, pivots, turns, first } = matrix;
  const zero = constant(pivots.type as FactorType, 0);
  const followsTurn = choose(k.gt(0), () => turns.at(first.add(k).sub(1)), zero).ne(0);
  const isChosen = variable(team.agreed(followsTurn));
  // Where the walk has left the column that it came from, and that column's largest entry.
  const [previous, record] = [variable(k), variable(zero.parts[0])];
  loop(() => {
    offerColumn();
    breakIf(isChosen);
    const p = bestRow(matrix, k);
    breakIf(p.eq(k));
    const [size, coupling] = [roughSize(pivots.at(first.add(p))), pivots.at(first.add(previous))];
    const isPair = team.agreed(previous.ne(k).and(size.gt(record).not()));
    const [to, from] = [isPair.select(k.add(1), k), isPair.select(previous, p)];
    when(to.ne(from), () => exchangeBothWays(matrix, to, from));
    when(isPair, () => turn(matrix, k, coupling));
    isChosen.set(isPair);
    previous.set(p);
    record.set(size);
  });
}
