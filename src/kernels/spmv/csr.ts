/** y = alpha·A·x + beta·y straight from CSR, a balanced tile to each CPU item or team of GPU threads. */
import { type Expr, forRange, groupKernel, int, memo, SUBGROUP, when } from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import { inNode } from '../../core/node.js';
import { sequence } from '../../core/shape.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr, CsrIndex } from '../levels/csr.js';
import { powerBelow } from '../powers.js';
import { CPU_TILE, cpuKernel } from './csr-cpu.js';
import { type CsrTiles, cutIntoTiles, tileAt, tileParams, type TileSize } from './csr-tiles.js';
import { isLargeGpu, isScattered, linesAnEntry, RESIDENT_THREADS } from './locality.js';
import { joinPieces } from './pieces.js';
import type { ProductKind, Vectors } from './product.js';
import { RowSums } from './row-sums.js';

interface Schedule extends TileSize {
  /** Threads a tile. */
  readonly team: number;
}

/** Eight entries a thread: enough loads in flight to hide memory's latency, in few enough registers to fill the card. */
const USUAL: Schedule = { team: 128, capacity: 1024, slack: 64 };
/** Scattered gathers wait for room in the cache, which is what workgroup memory leaves: so these tiles take little. */
const SCATTERED: Schedule = { team: 256, capacity: 512, slack: 32 };
/** A matrix that cannot fill the card takes as long as one thread does, so it has two entries, or four if all must fit at once. */
const [TINY, SMALL]: Schedule[] = [512, 1024].map((capacity) => ({ team: 256, capacity, slack: capacity / 4 }));
/** …unless that splits a row. These tiles are mostly empty, so that rows stay whole and one launch will do. */
const SMALL_AND_UNEVEN: Schedule = { team: 256, capacity: 2048, slack: 1536 };
/** A multiprocessor takes one long range of tiles, so that its cache keeps the part of x that they share. */
const RANGES: Schedule = { team: SUBGROUP, capacity: 384, slack: 32 };

/** A matrix is small up to this many rows and entries a multiprocessor. */
const SMALL_SHARE = 4096;
/** Ranges pay where a usual tile reads more than this many lines of x an entry. */
const POOR_REUSE = 0.1;

export interface ScheduledTiles extends CsrTiles {
  /** On a GPU. */
  readonly schedule?: Schedule;
}

export function isSmall({ capabilities }: Job, { rows, nnz }: CsrIndex): boolean {
  return isLargeGpu(capabilities) && rows + nnz <= SMALL_SHARE * capabilities.workers;
}

function* scheduleFor(job: Job, matrix: CsrIndex): Steps<Schedule> {
  if (!inNode || !isLargeGpu(job.capabilities) || matrix.nnz < USUAL.capacity) return USUAL;
  if ((yield* linesAnEntry(job, matrix, USUAL.capacity)) <= POOR_REUSE) return USUAL;
  return (yield* isScattered(job, matrix)) ? SCATTERED : RANGES;
}

export function* scheduleTiles(job: Job, matrix: CsrIndex): Steps<ScheduledTiles> {
  if (isSmall(job, matrix)) {
    const residents = (job.capabilities.workers * RESIDENT_THREADS) / TINY.team;
    const schedule = matrix.rows + matrix.nnz <= residents * (TINY.capacity - TINY.slack) ? TINY : SMALL;
    const tiles = yield* cutIntoTiles(job, matrix, schedule);
    if (!tiles.pieceRows) return { ...tiles, schedule };
    return { ...(yield* cutIntoTiles(job, matrix, SMALL_AND_UNEVEN)), schedule: SMALL_AND_UNEVEN };
  }
  const schedule = job.onGpu ? yield* scheduleFor(job, matrix) : undefined;
  return { ...(yield* cutIntoTiles(job, matrix, schedule ?? CPU_TILE)), schedule };
}

/**
 * A team first multiplies its tile's entries side by side, so that its loads are contiguous whatever the rows, and then
 * sums the rows from workgroup memory. Where a workgroup has several teams, they take its `tilesEach` tiles by turns.
 */
const gpuKernel = memo(
  (product: ProductKind, splits: boolean, schedule: Schedule, size: number, subgroups: boolean) => {
    const { team, capacity } = schedule;
    const fillsCard = (schedule === USUAL || schedule === SCATTERED) && bytesOf(product.sum) <= bytesOf('f64');
    const residents = fillsCard ? RESIDENT_THREADS / size : 1;
    const params = { ...tileParams(product), count: int, tilesEach: int };
    return groupKernel('csrSpmv', { size, residents }, params, (args, group) => {
      const { idx, values, terms, count, tilesEach } = args;
      const [member, ownTeam] = [group.thread.and(team - 1), group.thread.shr(Math.log2(team))];
      const products = group.shared(product.sum, (capacity * size) / team);
      const held = (place: Expr): Expr => (size > team ? ownTeam.mul(capacity).add(place) : place);
      const barrier = (): void => (team === SUBGROUP ? group.subgroupBarrier() : group.barrier());

      const takeTile = (number: Expr): void => {
        const tile = tileAt(args, number, splits);
        const rows = new RowSums({ group, size: team, subgroups }, tile, terms);
        when(tile.end.gt(tile.begin), () => {
          // Threads past the end repeat the last entry: with no branch between them, all the loads are in flight at once.
          const places = sequence(capacity / team).map((k) => member.add(k * team));
          const entries = places.map((place) => tile.begin.add(place).min(tile.end.sub(1)));
          const columns = entries.map((at) => idx.at(at, { streaming: true }));
          const stored = entries.map((at) => values.at(at, { streaming: true }));
          const elements = columns.map((column) => terms.x.at(column));
          places.forEach((place, k) => products.store(held(place), terms.times(stored[k], elements[k])));
        });
        barrier();
        rows.emit((place) => products.at(held(place)));
      };
      if (schedule !== RANGES) return takeTile(group.index);
      const first = group.index.mul(tilesEach);
      const takeTurn = (number: Expr): void => {
        takeTile(number);
        barrier();
      };
      forRange(first.add(ownTeam), first.add(tilesEach).min(count), takeTurn, size / team);
    });
  },
);

export function csrSpmv(job: Job, product: ProductKind, matrix: Csr, tiles: ScheduledTiles, terms: Vectors): void {
  const { rows, nnz, ptr, idx, values } = matrix;
  const { count, cuts, pieceRows, schedule } = tiles;
  const { workers, groupSize, groupBytes, subgroups } = job.capabilities;
  const pieces = pieceRows && job.alloc(product.sum, pieceRows.length);
  const splits = pieces !== undefined;
  const tilesEach = schedule === RANGES ? Math.ceil(count / workers) : 1;
  const args = { ptr, idx, values, rows, cuts, terms, pieces, count, tilesEach };
  if (schedule) {
    const { team, capacity } = schedule;
    const teams = schedule === RANGES ? powerBelow(groupBytes / (capacity * bytesOf(product.sum))) : 1;
    const chosen = gpuKernel(product, splits, schedule, Math.min(teams * team, groupSize), subgroups);
    job.run(chosen, Math.ceil(count / tilesEach), args);
  } else job.run(cpuKernel(product, splits), count, args, rows + nnz);
  if (pieceRows && pieces) joinPieces(job, product, pieceRows, pieces, terms);
}
