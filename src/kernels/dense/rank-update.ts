/**
 * target −= left·rightᵀ on and below the diagonal, by tiles that are held in registers: nearly all of a factorisation's
 * arithmetic. What an entry loses depends on the range of the depth alone, so teams may share the target in any way.
 */
import {
  choose,
  constant,
  type Expr,
  forRange,
  localArray,
  type Memory,
  splat,
  type Value,
  variable,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import { bytesOf, isComplex } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Team } from './team.js';
import { BLOCK_COLUMNS, type FactorType, type Range, type Trapezoid } from './trapezoid.js';

export interface RankUpdate {
  readonly type: FactorType;
  readonly target: Trapezoid;
  readonly rows: Range;
  readonly columns: Range;
  /** The columns of the two operands. */
  readonly depth: Range;
  readonly left: Pick<Trapezoid, 'at'> & Partial<Pick<Trapezoid, 'prefetch'>>;
  /** Some rows of the right operand's column `k`, from `j` on. */
  readonly right: (j: Expr, k: Expr, lanes: number) => Value;
}

export const TILE_COLUMNS = 4;

/** On a CPU a tile's column is one cache line, and the whole tile takes half of sixteen 256-bit registers. */
export function tileRowsOf(team: Team, type: FactorType): number {
  return team.group ? 1 : 64 / bytesOf(type);
}

/**
 * The columns of a tile: Σₖ left(k)·right(k, c) over k < depth, in the order of k. It is rounded alike on every tier. A
 * vector is loaded a turn ahead, or a C compiler would load it again for each column: so `left` needs room for one more.
 */
export function multiplyTile(
  zero: Value,
  depth: Expr,
  left: (k: Expr) => Value,
  right: (k: Expr, c: number) => Value,
): Value[] {
  const sums = sequence(TILE_COLUMNS).map(() => variable(zero));
  const next = zero.lanes > 1 ? variable(left(constant('i32', 0))) : undefined;
  forRange(0, depth, (k) => {
    const column = next?.get() ?? left(k);
    next?.set(left(k.add(1)));
    sums.forEach((sum, c) => sum.set(sum.add(column.mul(right(k, c)))));
  });
  return sums;
}

/** How far ahead operands are fetched, in tiles. A trapezoid's columns are more streams than the hardware follows. */
const PREFETCH_TILES = 2;

/** Both operands are copied in the order that a tile reads them. Lanes past an edge hold what came next, and are dropped. */
function subtractOnCpu(tileRows: number, { type, target, rows, columns, depth, left, right }: RankUpdate): void {
  const block = BLOCK_COLUMNS.cpu;
  const [strip, packed, spilled] = [tileRows * (block + 1), block * block, tileRows * TILE_COLUMNS].map(
    (length) => localArray(type, length) as Memory<Value>,
  );
  const { memory } = target;
  const ahead = PREFETCH_TILES * tileRows;

  const subtractTile = (i: Expr, j: Expr, columnEnd: Expr, tile: readonly Value[]): void =>
    when(
      i
        .add(tileRows)
        .le(rows[1])
        .and(j.add(TILE_COLUMNS).le(columnEnd.min(i.add(1)))),
      () =>
        tile.forEach((sums, c) => {
          const at = target.column(j.add(c)).add(i);
          memory.prefetch(at.add(ahead));
          memory.store(at, memory.vectorAt(at, tileRows).sub(sums));
        }),
      () => {
        tile.forEach((sums, c) => spilled.store(c * tileRows, sums));
        forRange(j, columnEnd.min(j.add(TILE_COLUMNS)), (column) => {
          const [start, from] = [target.column(column), column.sub(j).mul(tileRows).sub(i)];
          forRange(i.max(column), rows[1].min(i.add(tileRows)), (row) =>
            memory.update(start.add(row), (old) => old.sub(spilled.at(from.add(row)))),
          );
        });
      },
    );

  const subtractSlice = (firstColumn: Expr, from: Expr): void => {
    const [columnEnd, count] = [firstColumn.add(block).min(columns[1]), depth[1].sub(from).min(block)];
    const placeOf = (j: Expr, k: Expr): Expr => j.sub(firstColumn).mul(count).add(k.mul(TILE_COLUMNS));
    forRange(0, count, (k) =>
      forRange(
        firstColumn,
        columnEnd,
        (j) => packed.store(placeOf(j, k), right(j, from.add(k), TILE_COLUMNS)),
        TILE_COLUMNS,
      ),
    );
    const subtractStrip = (i: Expr): void => {
      forRange(0, count, (k) => {
        left.prefetch?.(i.add(ahead), from.add(k));
        strip.store(k.mul(tileRows), left.at(i, from.add(k), tileRows));
      });
      const tileAt = (j: Expr): Value[] =>
        multiplyTile(
          splat<Value>(constant(type, 0), tileRows),
          count,
          (k) => strip.vectorAt(k.mul(tileRows), tileRows),
          (k, c) => packed.at(placeOf(j, k).add(c)),
        );
      forRange(
        firstColumn,
        columnEnd.min(i.add(tileRows)),
        (j) => subtractTile(i, j, columnEnd, tileAt(j)),
        TILE_COLUMNS,
      );
    };
    forRange(rows[0].max(firstColumn), rows[1], subtractStrip, tileRows);
  };
  forRange(
    columns[0],
    columns[1].min(rows[1]),
    (j) => forRange(depth[0], depth[1], (from) => subtractSlice(j, from), block),
    block,
  );
}

/** The rows, and the columns, of a tile that one thread of a GPU keeps. */
const OWNED = 4;

/** The threads make a square grid. While they multiply one slice of the depth in shared memory, the next is on its way. */
function subtractOnGpu(group: Workgroup, { type, target, rows, columns, depth, left, right }: RankUpdate): void {
  const { thread, size: threads } = group;
  const grid = Math.sqrt(threads);
  const [side, slice] = [OWNED * grid, isComplex(type) ? grid / 2 : grid];
  const slices = [0, 1].map(() => group.shared(type, side * slice) as Memory<Value>);
  const [down, across] = [thread.rem(grid), thread.div(grid)];
  const zero: Value = constant(type, 0);
  const turns = sequence((side * slice) / threads);

  const subtractTile = (top: Expr, first: Expr): void => {
    const [i, j] = [top, first].map((corner) => corner.add(thread.rem(side)));
    const fetch = (from: Expr): Value[] =>
      turns.flatMap((turn) => {
        const k = from.add(thread.div(side)).add((turn * threads) / side);
        return [
          choose(k.lt(depth[1]).and(i.lt(rows[1])), () => left.at(i, k), zero),
          choose(k.lt(depth[1]).and(j.lt(columns[1])), () => right(j, k, 1), zero),
        ];
      });
    const sums = sequence(OWNED).map(() => sequence(OWNED).map(() => variable(zero)));
    const fetched = fetch(depth[0]).map((value) => variable(value));
    const multiplySlice = (from: Expr): void => {
      fetched.forEach((value, at) => slices[at % 2].store(thread.add((at >> 1) * threads), value));
      group.barrier();
      fetch(from.add(slice)).forEach((value, at) => fetched[at].set(value));
      for (const k of sequence(slice)) {
        const [column, row] = [down, across].map((seat, which) =>
          sequence(OWNED).map((own) => slices[which].at(seat.add(k * side + own * grid))),
        );
        sums.forEach((line, c) => line.forEach((sum, r) => sum.set(column[r].mulAdd(row[c], sum))));
      }
      group.barrier();
    };
    forRange(depth[0], depth[1], multiplySlice, slice);

    // Every load comes before the first store, so that they overlap.
    const results = sums.flatMap((line, c) => {
      const column = first.add(across).add(c * grid);
      const start = target.column(column);
      return line.map((sum, r) => {
        const row = top.add(down).add(r * grid);
        const isInside = row.ge(column).and(row.lt(rows[1])).and(column.lt(columns[1]));
        const at = start.add(row);
        return { isInside, at, value: choose(isInside, () => target.memory.at(at), zero).sub(sum) };
      });
    });
    for (const { isInside, at, value } of results) when(isInside, () => target.memory.store(at, value));
  };
  forRange(columns[0], columns[1], (j) => forRange(rows[0].max(j), rows[1], (i) => subtractTile(i, j), side), side);
}

export function subtractProduct(team: Team, update: RankUpdate): void {
  if (team.group) subtractOnGpu(team.group, update);
  else subtractOnCpu(tileRowsOf(team, update.type), update);
}
