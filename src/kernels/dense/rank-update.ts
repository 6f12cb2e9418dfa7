/**
 * target −= left·rightᵀ on and below the diagonal, by GEMM's tiles: nearly all of a factorisation's
 * arithmetic. What an entry loses depends on the range of the depth alone, so teams may share the target in any way.
 */
import {
  choose,
  constant,
  type Expr,
  forRange,
  localArray,
  type Memory,
  pack,
  splat,
  unpack,
  type Value,
  variable,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import { multiplyCpuTile } from '../gemm/cpu-tile.js';
import {
  FETCH_WIDTH,
  fragmentSums,
  multiplyGpuTile,
  type Slicing,
  threadSums,
  type TileFactor,
} from '../gemm/gpu-tile.js';
import type { Team } from './team.js';
import { BLOCK_COLUMNS, type FactorType, type IndexRange, type Trapezoid } from './trapezoid.js';

export interface RankUpdate {
  readonly type: FactorType;
  readonly target: Trapezoid;
  readonly rows: IndexRange;
  readonly columns: IndexRange;
  /** The columns of the two operands. */
  readonly depth: IndexRange;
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
 * The columns of a tile: Σₖ left(k)·right(k, c) over k < depth. It is unfused, so every tier rounds it alike. A vector is
 * loaded a turn ahead, or a C compiler would load it again for each column: so `left` needs room for one more.
 */
export function multiplyTile(
  zero: Value,
  depth: Expr,
  left: (k: Expr) => Value,
  right: (k: Expr, c: number) => Value,
): Value[] {
  const next = zero.lanes > 1 ? variable(left(constant('i32', 0))) : undefined;
  return multiplyCpuTile({ zero, lines: TILE_COLUMNS, strips: 1, depth, fused: false }, (k) => {
    const column = next?.get() ?? left(k);
    next?.set(left(k.add(1)));
    return { vector: () => column, scalar: (_, c) => right(k, c) };
  })[0];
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

/** A small team does every step in one kernel, so each of its updates may have only this share of the shared memory. */
const SMALL_TEAM = { threads: 64, share: 1 / 6 };

const PADDING = 4;

/** The deepest slice that takes one fetch a thread, and fits. */
function slicingOf({ size }: Workgroup, { groupBytes }: Capabilities, type: FactorType, side: number): Slicing {
  const bytes = groupBytes * (size === SMALL_TEAM.threads ? SMALL_TEAM.share : 1);
  let depth = (FETCH_WIDTH * size) / side;
  while (4 * depth * (side + PADDING) * bytesOf(type) > bytes) depth /= 2;
  return { depth, padding: PADDING };
}

/** A tile's runs lie along its rows, so it holds the transpose of its part of the target. */
function subtractOnGpu(group: Workgroup, device: Capabilities, update: RankUpdate): void {
  const { type, target, rows, columns, depth, left, right } = update;
  const [side, zero]: [number, Value] = [OWNED * Math.sqrt(group.size), constant(type, 0)];
  const slicing = slicingOf(group, device, type, side);
  const partOf = (corner: Expr, end: Expr, at: (i: Expr, k: Expr) => Value): TileFactor => ({
    linesAlongDepth: false,
    at(outer, p, lanes) {
      const [places, k] = [sequence(lanes).map((lane) => corner.add(outer).add(lane)), depth[0].add(p)];
      return pack(places.map((i) => choose(k.lt(depth[1]).and(i.lt(end)), () => at(i, k), zero)));
    },
  });

  const subtractTile = (top: Expr, first: Expr): void => {
    const factors = [
      partOf(first, columns[1], (j, k) => right(j, k, 1)),
      partOf(top, rows[1], (i, k) => left.at(i, k)),
    ] as const;
    const tile =
      device.tensorCores && type === 'f64' ? fragmentSums(group, side, side, 2) : threadSums(group, type, side);
    multiplyGpuTile(group, tile, factors, depth[1].sub(depth[0]), slicing);
    // Every load comes before the first store, so that they overlap.
    const results = tile.runs(first, top).flatMap(({ row: j, column: start, sums }) =>
      unpack(sums).map((sum, lane) => {
        const i = start.add(lane);
        const [isInside, at] = [i.ge(j).and(i.lt(rows[1])).and(j.lt(columns[1])), target.column(j).add(i)];
        return { isInside, at, value: choose(isInside, () => target.memory.at(at), zero).sub(sum) };
      }),
    );
    for (const { isInside, at, value } of results) when(isInside, () => target.memory.store(at, value));
    group.barrier();
  };
  forRange(columns[0], columns[1], (j) => forRange(rows[0].max(j), rows[1], (i) => subtractTile(i, j), side), side);
}

export function subtractProduct(team: Team, update: RankUpdate): void {
  if (team.group) subtractOnGpu(team.group, team.device, update);
  else subtractOnCpu(tileRowsOf(team, update.type), update);
}
