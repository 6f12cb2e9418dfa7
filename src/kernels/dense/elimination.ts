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
} from '../../compiler/language.js';
import { partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { type Exchanges, pivotHermitian, pivotRows } from './pivoting.js';
import { multiplyTile, subtractProduct, TILE_COLUMNS, tileRowsOf } from './rank-update.js';
import { BLOCK_COLUMNS, type FactorType, type Range, type Trapezoid } from './trapezoid.js';

export type FactorMethod = 'cholesky' | 'ldl' | 'lu';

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

function pivotAt({ method, pivots, first }: Elimination, k: Expr): Value {
  const pivot = pivots.at(first.add(k));
  return method === 'lu' ? pivot : pivot.parts[0];
}

/** A pivot of zero leaves its column as it is, and updates nothing. It is for the caller to find. */
function inverseOf(pivot: Value): Value {
  return pivot.eq(0).select(1, pivot.like(1).div(pivot));
}

/** What column `k` of a half is multiplied by before it is taken from the columns from `j` on: rows of (D·U)ᵀ or L·D. */
function weightsOf(matrix: Elimination, half: Expr): (j: Expr, k: Expr, lanes: number) => Value {
  const isHermitian = matrix.method !== 'lu';
  const other = matrix.half(isHermitian ? 0 : half.xor(1));
  return (j, k, lanes) => {
    const entries = other.at(j, k, lanes);
    return (isHermitian ? entries.conj() : entries).mul(pivotAt(matrix, k));
  };
}

/** Where the rows of a half end that `findPivots` finishes: every row that could be a pivot, or else the block's. */
function finishedRows({ method, width }: Elimination, half: Expr, blockEnd: Expr): Expr {
  return method === 'cholesky' ? blockEnd : half.eq(0).select(width, blockEnd);
}

/** Eliminates a block's columns one by one, each taking its updates from the earlier ones when its turn comes (Crout). */
export function findPivots(matrix: Elimination, [begin, end]: Range): void {
  const { team, method, type, pivots, first } = matrix;
  const weights = team.array(type, blockColumnsOf(matrix));
  const [lower, upper] = [0, 1].map((half) => constant('i32', half));
  const reduceColumn = (half: Expr, k: Expr, rows: Range, use: (i: Expr, value: Value) => void): void => {
    const own = matrix.half(half);
    team.all.forEach(begin, k, (m) => weights.store(m.sub(begin), weightsOf(matrix, half)(k, m, 1)));
    team.sync();
    const reduce = (i: Expr, lanes: number): void => {
      const rest = variable(own.at(i, k, lanes));
      team.loop(begin, k, (m) => rest.set(rest.sub(own.at(i, m, lanes).mul(weights.at(m.sub(begin))))));
      use(i, rest);
    };
    team.all.forVectors(...rows, reduce, [16 / partsOf(type), 4, 1]);
    team.sync();
  };

  const rowEnd = finishedRows(matrix, lower, end);
  forRange(begin, end, (k) => {
    const offerColumn = (): void => reduceColumn(lower, k, [k, rowEnd], (i, rest) => pivots.store(first.add(i), rest));
    if (method === 'ldl') pivotHermitian(matrix, k, offerColumn);
    else offerColumn();
    if (method === 'lu') pivotRows(matrix, k);
    const inverse = inverseOf(pivotAt(matrix, k));
    team.all.forVectors(k.add(1), rowEnd, (i, lanes) =>
      matrix.half(0).store(i, k, pivots.vectorAt(first.add(i), lanes).mul(inverse)),
    );
    if (method !== 'lu') return team.sync();
    reduceColumn(upper, k, [k.add(1), end], (j, rest) => matrix.half(1).store(j, k, rest.mul(inverse)));
  });
}

/** Spare places in a row of weights, which keep its columns apart in the cache. */
const WEIGHT_PADDING = 4;

/** Finishes some rows of a block whose pivots are known: column j = (column j − Σₖ weight(j, k)·column k) / pivot j. */
export function solveRows(matrix: Elimination, half: Expr, [begin, end]: Range, rows: Range): void {
  const { team, type } = matrix;
  const [block, lanes] = [blockColumnsOf(matrix), tileRowsOf(team, type)];
  const [own, size, pitch] = [matrix.half(half), end.sub(begin), block + WEIGHT_PADDING];
  const weights = team.array(type, block * pitch);
  const solved = localArray(type, (block + 1) * lanes) as Memory<Value>;
  const solvedAt = (k: Expr): Value => solved.vectorAt(k.mul(lanes), lanes);
  const weightAt = (j: Expr, k: Expr): Value => weights.at(k.mul(pitch).add(j));

  const solveTile = (i: Expr, from: Expr): void => {
    // Columns past the block's last repeat it.
    const columns = sequence(TILE_COLUMNS).map((c) => from.add(c).min(size.sub(1)));
    const given = columns.map((j) => own.at(i, begin.add(j), lanes));
    const zero = splat<Value>(constant(type, 0), lanes);
    multiplyTile(zero, from, solvedAt, (k, c) => weightAt(columns[c], k)).forEach((sums, c) =>
      when(from.add(c).lt(size), () => {
        const j = columns[c];
        let rest = given[c].sub(sums);
        for (const k of columns.slice(0, c)) rest = rest.sub(solvedAt(k).mul(weightAt(j, k)));
        const result = rest.mul(weightAt(j, j));
        const at = own.column(begin.add(j)).add(i);
        solved.store(j.mul(lanes), result);
        if (lanes === 1) return own.memory.store(at, result);
        own.memory.prefetch(at.add(2 * lanes));
        when(
          i.add(lanes).le(rows[1]),
          () => own.memory.store(at, result),
          () => forRange(0, rows[1].sub(i), (r) => own.memory.store(at.add(r), solved.at(j.mul(lanes).add(r)))),
        );
      }),
    );
  };

  const top = rows[0].max(finishedRows(matrix, half, end));
  when(top.lt(rows[1]), () => {
    team.all.forEach(0, size, (k) =>
      weights.store(k.mul(pitch + 1), cast(inverseOf(pivotAt(matrix, begin.add(k))), type)),
    );
    team.forColumns(0, size, (k, crew) =>
      crew.forVectors(k.add(1), size, (j, count) =>
        weights.store(k.mul(pitch).add(j), weightsOf(matrix, half)(begin.add(j), begin.add(k), count)),
      ),
    );
    team.sync();
    team.all.forEach(0, rows[1].sub(top).ceilDiv(lanes), (strip) =>
      forRange(0, size, (from) => solveTile(top.add(strip.mul(lanes)), from), TILE_COLUMNS),
    );
    team.sync();
  });
}

/** Takes from part of `target`, which belongs to this half, what the finished columns in `depth` contribute to it. */
export function updateColumns(
  matrix: Elimination,
  half: Expr,
  part: { readonly target: Trapezoid; readonly rows: Range; readonly columns: Range; readonly depth: Range },
): void {
  const { team, type } = matrix;
  subtractProduct(team, { ...part, type, left: matrix.half(half), right: weightsOf(matrix, half) });
}
