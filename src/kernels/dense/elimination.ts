/**
 * Blocked elimination of the first columns of a dense matrix, as L·D·U with unit triangles. The matrix is two
 * trapezoids, its *halves*: the lower one, and the transpose of the upper. A Hermitian matrix has only the first. For
 * each block of columns, one team finds the pivots, and then any number solve for the rows below and update the rest.
 */
import {
  cast,
  constant,
  type Expr,
  forRange,
  localArray,
  type Memory,
  splat,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { type BlockColumn, BlockDiagonal, combined, conjugated, type FactorMethod } from './block-diagonal.js';
import { type Exchanges, pivotHermitian, pivotRows } from './pivoting.js';
import { multiplyTile, subtractProduct, TILE_COLUMNS, tileRowsOf } from './rank-update.js';
import { BLOCK_COLUMNS, type FactorType, type IndexRange, type Trapezoid } from './trapezoid.js';

export function halvesOf(method: FactorMethod): 1 | 2 {
  return method === 'lu' ? 2 : 1;
}

export interface Elimination extends Exchanges {
  readonly method: FactorMethod;
  readonly type: FactorType;
}

export function blockColumnsOf({ team }: Elimination): number {
  return BLOCK_COLUMNS[team.group ? 'gpu' : 'cpu'];
}

export function forHalves(method: FactorMethod, body: (half: Expr) => void): void {
  if (method === 'lu') forRange(0, 2, body);
  else body(constant('i32', 0));
}

function diagonalOf(matrix: Elimination): BlockDiagonal {
  return new BlockDiagonal(matrix.method, matrix, matrix.first);
}

/** Where a block starts or ends that would otherwise do so at `k`: a pair goes with the block that has its first step. */
export function blockEdge(matrix: Elimination, k: Expr): Expr {
  return matrix.method === 'ldl' ? k.add(matrix.team.agreed(diagonalOf(matrix).continues(k)).to('i32')) : k;
}

/** Rows of the triangle that this half is multiplied by, transposed: those of Uᵀ for L, and those of L for Uᵀ. */
function oppositeOf(matrix: Elimination, half: Expr): (j: Expr, k: Expr, lanes: number) => Value {
  const other = matrix.half(matrix.method === 'lu' ? half.xor(1) : 0);
  return (j, k, lanes) => (matrix.method === 'lu' ? other.at(j, k, lanes) : other.at(j, k, lanes).conj());
}

/** What column `k` of a half is multiplied by before it is taken from the columns from `j` on: rows of (D·U)ᵀ or L·D. */
function weightsOf(matrix: Elimination, half: Expr): (j: Expr, k: Expr, lanes: number) => Value {
  const opposite = oppositeOf(matrix, half);
  return (j, k, lanes) => combined(conjugated(diagonalOf(matrix).column(k)), k, (m) => opposite(j, m, lanes));
}

/** Where the rows of a half end that `findPivots` finishes: every row that could be a pivot, or else the block's. */
function finishedRows({ method, width }: Elimination, half: Expr, blockEnd: Expr): Expr {
  return method === 'cholesky' ? blockEnd : half.eq(0).select(width, blockEnd);
}

/** Eliminates a block's columns one by one, each taking its updates from the earlier ones when its turn comes (Crout). */
export function findPivots(matrix: Elimination, [begin, end]: IndexRange): void {
  const { team, method, type, pivots, first } = matrix;
  const weights = team.array(type, blockColumnsOf(matrix));
  const [lower, upper] = [0, 1].map((half) => constant('i32', half));
  const k = variable(begin);
  const reduceColumn = (half: Expr, j: Expr, rows: IndexRange, use: (i: Expr, value: Value) => void): void => {
    const own = matrix.half(half);
    team.all.forEach(begin, k, (m) => weights.store(m.sub(begin), weightsOf(matrix, half)(j, m, 1)));
    team.sync();
    const reduce = (i: Expr, lanes: number): void => {
      const rest = variable(own.at(i, j, lanes));
      team.loop(begin, k, (m) => rest.set(rest.sub(own.at(i, m, lanes).mul(weights.at(m.sub(begin))))));
      use(i, rest);
    };
    team.all.forVectors(...rows, reduce, [16 / partsOf(type), 4, 1]);
    team.sync();
  };

  const [rowEnd, L, D] = [finishedRows(matrix, lower, end), matrix.half(0), diagonalOf(matrix)];
  const offered = (i: Expr, lanes: number): Value => pivots.vectorAt(first.add(i), lanes);
  const offerColumn = (j: Expr): void =>
    reduceColumn(lower, j, [j, rowEnd], (i, rest) => pivots.store(first.add(i), rest));

  const eliminateOne = (): void => {
    const { own: inverse } = D.inverseColumn(k);
    team.all.forVectors(k.add(1), rowEnd, (i, lanes) => L.store(i, k, offered(i, lanes).mul(inverse)));
    if (method !== 'lu') team.sync();
    else reduceColumn(upper, k, [k.add(1), end], (j, rest) => matrix.half(1).store(j, k, rest.mul(inverse)));
    k.set(k.add(1));
  };
  const eliminatePair = (): void => {
    const steps = [k.get(), k.add(1)];
    team.all.once(() => {
      matrix.couplings.store(first.add(steps[1]), L.at(steps[1], k));
      L.store(steps[1], k, 0);
    });
    team.sync();
    const inverses = steps.map((step) => D.inverseColumn(step) as Required<BlockColumn>);
    team.all.forVectors(k.add(2), rowEnd, (i, lanes) => {
      const columns = [L.at(i, k, lanes), offered(i, lanes)];
      inverses.forEach(({ own, pair }, c) =>
        L.store(i, steps[c], columns[c].mul(own).add(columns[1 - c].mul(pair.entry))),
      );
    });
    team.sync();
    k.set(k.add(2));
  };
  whileLoop(
    () => k.lt(end),
    () => {
      if (method === 'ldl') return when(pivotHermitian(matrix, k.get(), offerColumn), eliminatePair, eliminateOne);
      offerColumn(k.get());
      if (method === 'lu') pivotRows(matrix, k.get());
      eliminateOne();
    },
  );
}

/** Spare places in a row of weights, which keep its columns apart in the cache. */
const WEIGHT_PADDING = 4;

/**
 * Finishes some rows of a block whose pivots are known. Those of L·D come first, by column j −= Σₖ U[k, j]·column k over
 * k < j, and are then divided by D. `table` has the weights, and on its diagonal D's inverse.
 */
export function solveRows(matrix: Elimination, half: Expr, [begin, end]: IndexRange, rows: IndexRange): void {
  const { team, type } = matrix;
  const [longest, lanes] = [blockColumnsOf(matrix) + 1, tileRowsOf(team, type)];
  const [own, size, pitch] = [matrix.half(half), end.sub(begin), blockColumnsOf(matrix) + WEIGHT_PADDING];
  const [table, D] = [team.array(type, longest * pitch), diagonalOf(matrix)];
  const solved = localArray(type, (longest + 1) * lanes) as Memory<Value>;
  const solvedAt = (k: Expr): Value => solved.vectorAt(k.mul(lanes), lanes);
  const placeOf = (j: Expr, k: Expr): Expr => k.mul(pitch).add(j);
  // A row of the table ends with the entry beside the diagonal of D's inverse.
  const beside = constant('i32', pitch - 1);

  const solveTile = (i: Expr, from: Expr): void => {
    // Columns past the block's last repeat it.
    const columns = sequence(TILE_COLUMNS).map((c) => from.add(c).min(size.sub(1)));
    const given = columns.map((j) => own.at(i, begin.add(j), lanes));
    const zero = splat<Value>(constant(type, 0), lanes);
    multiplyTile(zero, from, solvedAt, (k, c) => table.at(placeOf(columns[c], k))).forEach((sums, c) =>
      when(from.add(c).lt(size), () => {
        let rest = given[c].sub(sums);
        for (const k of columns.slice(0, c)) rest = rest.sub(solvedAt(k).mul(table.at(placeOf(columns[c], k))));
        solved.store(columns[c].mul(lanes), rest);
      }),
    );
  };
  const finishColumn = (i: Expr, j: Expr): void => {
    const partner = D.column(begin.add(j)).pair?.partner;
    const pair = partner && { partner: partner.sub(begin), entry: table.at(placeOf(beside, j)) };
    const [result, at] = [
      combined({ own: table.at(placeOf(j, j)), pair }, j, solvedAt),
      own.column(begin.add(j)).add(i),
    ];
    if (lanes === 1) return own.memory.store(at, result);
    own.memory.prefetch(at.add(2 * lanes));
    when(
      i.add(lanes).le(rows[1]),
      () => own.memory.store(at, result),
      () => {
        solved.store(longest * lanes, result);
        forRange(0, rows[1].sub(i), (r) => own.memory.store(at.add(r), solved.at(r.add(longest * lanes))));
      },
    );
  };

  const top = rows[0].max(finishedRows(matrix, half, end));
  when(top.lt(rows[1]), () => {
    team.all.forEach(0, size, (k) => {
      const inverse = D.inverseColumn(begin.add(k));
      table.store(placeOf(k, k), cast(inverse.own, type));
      if (inverse.pair) table.store(placeOf(beside, k), inverse.pair.entry);
    });
    team.forColumns(0, size, (k, crew) => {
      // A pivot of zero updates nothing.
      const { own: pivot, pair } = D.column(begin.add(k));
      const isIdle = pair ? pivot.eq(0).and(pair.entry.eq(0)) : pivot.eq(0);
      crew.forVectors(k.add(1), size, (j, count) =>
        table.store(placeOf(j, k), isIdle.select(0, oppositeOf(matrix, half)(begin.add(j), begin.add(k), count))),
      );
    });
    team.sync();
    team.all.forEach(0, rows[1].sub(top).ceilDiv(lanes), (strip) => {
      const i = top.add(strip.mul(lanes));
      forRange(0, size, (from) => solveTile(i, from), TILE_COLUMNS);
      forRange(0, size, (j) => finishColumn(i, j));
    });
    team.sync();
  });
}

/** Takes from part of `target`, which belongs to this half, what the finished columns in `depth` contribute to it. */
export function updateColumns(
  matrix: Elimination,
  half: Expr,
  part: {
    readonly target: Trapezoid;
    readonly rows: IndexRange;
    readonly columns: IndexRange;
    readonly depth: IndexRange;
  },
): void {
  const { team, type } = matrix;
  subtractProduct(team, { ...part, type, left: matrix.half(half), right: weightsOf(matrix, half) });
}
