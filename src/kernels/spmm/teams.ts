/** How a GPU's threads share a product. A team takes one segment and one slab of columns. */
import { memo, SUBGROUP } from '../../compiler/language.js';
import { bytesOf } from '../../core/dtype.js';
import type { Capabilities } from '../../runtime/backend.js';
import { powerAbove, powerBelow } from '../powers.js';
import type { ProductKind } from '../spmv/product.js';
import type { SpmmProblem } from './problem.js';
import { gpuWidth } from './widths.js';

export interface Teams {
  /** Elements a vector, and vectors a thread. */
  readonly width: number;
  readonly vectors: number;
  /** Threads side by side across a slab, and ranks of them in a team. The ranks share the segment's entries. */
  readonly across: number;
  readonly ranks: number;
  /** Whether the slabs divide the columns. */
  readonly exact: boolean;
  /** Whether entries are loaded as aligned vectors, which costs each segment an extra, partial step. */
  readonly alignsEntries: boolean;
  /** Threads a workgroup. */
  readonly size: number;
}

/** Wider slabs read the entries fewer times, and narrower ones keep more rows' lines in the cache. */
const MOST_ACROSS = 16;
/** The first cache serves so many threads' widest loads at once, if they fall in different banks. */
export const BANK_THREADS = 8;
/** A thread's vectors, at most, and the bytes of sums in them: more would crowd out the loads in flight. */
const PER_THREAD = { vectors: 4, bytes: 32, sweepingBytes: 16 };
/** The threads that a team of a narrow product should have, so that it reads whole sectors of the entries. */
const NARROW_TEAM = { shortRows: 4, longRows: 8 };
/** Entries a rank should have, at least, to repay adding the ranks up. */
const ENTRIES_A_RANK = 4;
/** Rows are long from this mean length. */
const LONG_ROWS = 64;
/** With fewer threads than this a multiprocessor, more ranks are the only way to hide latency. */
const BUSY_THREADS = 512;
/** Large workgroups share more lines of X, and small ones balance better. */
const GROUP = { small: 128, large: 1024 };

/** Equal teams are one object, so they can key a `memo`. */
const teamsOf = memo(
  (width: number, vectors: number, across: number, ranks: number, exact: boolean, aligns: boolean, size: number) =>
    ({ width, vectors, across, ranks, exact, alignsEntries: aligns, size }) satisfies Teams,
);

export function teamsFor({ workers, groupSize }: Capabilities, product: ProductKind, problem: SpmmProblem): Teams {
  const { matrix, segments, columns } = problem;
  const width = gpuWidth(product, columns);
  const length = matrix.nnz / segments.count;
  const isLong = length >= LONG_ROWS;
  // Long rows sweep X in step. With a subgroup to each, a large workgroup finds most lines in its own cache.
  const sweeps = isLong && columns / width >= SUBGROUP;
  // Each of a team's threads loads every entry, so where lines allow, half as many take two vectors each.
  const pairs = 2 * width * bytesOf(product.sum) === PER_THREAD.bytes && columns % (width * BANK_THREADS) === 0;
  const across = sweeps ? SUBGROUP : Math.min(powerAbove(columns / width / (pairs ? 2 : 1)), MOST_ACROSS);
  const inAll = Math.ceil(columns / width / across);
  const bytes = sweeps ? PER_THREAD.sweepingBytes : PER_THREAD.bytes;
  const slabs = Math.ceil(inAll / Math.max(Math.min(PER_THREAD.vectors, bytes / (width * bytesOf(product.sum))), 1));
  const vectors = Math.ceil(inAll / slabs);

  const narrowTeam = isLong || segments.pieces ? NARROW_TEAM.longRows : NARROW_TEAM.shortRows;
  const threads = segments.count * slabs * across;
  const wanted = Math.max(across < NARROW_TEAM.shortRows ? narrowTeam / across : 1, (workers * BUSY_THREADS) / threads);
  const ranks = powerBelow(Math.min(wanted, SUBGROUP / across, segments.pieces ? Infinity : length / ENTRIES_A_RANK));

  const alignsEntries = isLong && ranks === 1;
  const size = sweeps && threads >= workers * GROUP.large ? Math.min(GROUP.large, groupSize) : GROUP.small;
  const exact = columns % (width * vectors * across) === 0;
  return teamsOf(width, vectors, across, ranks, exact, alignsEntries, size);
}
