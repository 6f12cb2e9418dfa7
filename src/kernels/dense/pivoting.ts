/** Choosing the pivot of column k among the rows that may be eliminated, and bringing it to the diagonal. */
import {
  breakIf,
  constant,
  type Expr,
  forRange,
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
  /** As `PivotLists` has them. They start as zeros. */
  readonly couplings: Memory<Value>;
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
    const [L, U] = [matrix.half(0), matrix.half(1)];
    const exchangeAnywhere = (j: Expr): void => exchange(L.memory, placeOf(k, j), placeOf(p, j));
    if (team.group) team.all.forEach(0, matrix.height, exchangeAnywhere);
    else {
      // A lone thread is bound by working out places, and where both rows are in one half that is simple.
      forRange(0, k, (j) => exchange(L.memory, L.column(j).add(k), L.column(j).add(p)));
      forRange(k, p.add(1), exchangeAnywhere);
      const starts = [U.column(k), U.column(p)];
      team.all.forVectors(p.add(1), matrix.height, (j, lanes) => {
        const rows = starts.map((start) => U.memory.vectorAt(start.add(j), lanes));
        starts.forEach((start, which) => U.memory.store(start.add(j), rows[1 - which]));
      });
    }
    team.all.once(() => {
      exchange(matrix.pivots, first.add(k), first.add(p));
      exchange(matrix.origins, first.add(k), first.add(p));
      matrix.exchanged.store(first.add(k), 1);
    });
    team.sync();
  });
}

/** Exchanges rows `k` and `p` of a Hermitian matrix, and so its columns, for k < p. */
function exchangeBothWays({ team, half, height, origins, first }: Exchanges, k: Expr, p: Expr): void {
  const lower = half(0);
  const { memory } = lower;
  team.all.forEach(0, height, (j) =>
    when(j.ne(k).and(j.ne(p)), () => {
      const places = [k, p].map((i) => lower.column(i.min(j)).add(i.max(j)));
      // Between the two, one is stored as a row and the other as a column.
      const values = places
        .map((place) => memory.at(place))
        .map((value) => j.gt(k).and(j.lt(p)).select(value.conj(), value));
      places.forEach((place, which) => memory.store(place, values[1 - which]));
    }),
  );
  team.all.once(() => {
    exchange(memory, lower.column(k).add(k), lower.column(p).add(p));
    lower.store(p, k, lower.at(p, k).conj());
    exchange(origins, first.add(k), first.add(p));
  });
  team.sync();
}

/**
 * Rook pivoting (Ashcraft, Grimes and Lewis, 1998). It walks from column to column until a diagonal entry is large enough,
 * and leaves that column on offer; or until an entry is the largest of both its row and its column. Those two then make a
 * pair at k and k + 1, with the first's column in L and the second's on offer. Returns whether they do.
 */
export function pivotHermitian(matrix: Exchanges, k: Expr, offerColumn: (column: Expr) => void): Expr {
  const { team, pivots, first, width } = matrix;
  const column = variable(k);
  const [isPair, isSettled] = [false, false].map((initial) => variable(constant('bool', initial)));
  // Where the walk has left the column that it came from, and that column's largest entry.
  const [previous, record] = [variable(k), variable(constant(pivots.type as FactorType, 0).parts[0])];
  loop(() => {
    offerColumn(column);
    breakIf(column.ne(k));
    when(
      isPair,
      () => {
        team.all.forVectors(k, width, (i, lanes) => matrix.half(0).store(i, k, pivots.vectorAt(first.add(i), lanes)));
        column.set(k.add(1));
        team.sync();
      },
      () => {
        const p = bestRow(matrix, k);
        const [size, coupling] = [roughSize(pivots.at(first.add(p))), pivots.at(first.add(previous))];
        const goesOn = team.agreed(p.ne(k).and(previous.eq(k).or(size.gt(record))));
        isPair.set(team.agreed(p.ne(k).and(goesOn.not()).and(coupling.ne(0))));
        const [to, from] = [goesOn.select(k, k.add(1)), goesOn.select(p, previous)];
        when(goesOn.or(isPair).and(to.ne(from)), () => exchangeBothWays(matrix, to, from));
        isSettled.set(goesOn.or(isPair).not());
        previous.set(p);
        record.set(size);
      },
    );
    breakIf(isSettled);
  });
  return isPair.get();
}
