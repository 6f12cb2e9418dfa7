/** y = alpha·A·x + beta·y from sliced ELL, and how its slices and shares are fitted to a device. */
import { SUBGROUP } from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import type { Job } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { isLargeGpu, RESIDENT_THREADS } from '../locality.js';
import { joinPieces } from '../pieces.js';
import type { ProductKind, Vectors } from '../product.js';
import { CPU_LANES, cpuKernel } from './cpu.js';
import { gpuKernel, groupSizeOf, type Occupancy } from './gpu.js';
import { RARE, type Sliced } from './slices.js';
import { MAX_SHORT, type SliceStyle } from './arrange.js';

/** Steps a CPU item: enough to hide handing it out. */
const CPU_SHARE = 512;

/** About the bytes of x that a multiprocessor's cache keeps while the matrix streams by. */
const CACHED_BYTES = 200 * 1024;

/** Were each multiprocessor to gather from so many bytes of its own, together they would overflow the second level too. */
const RANGE_BYTES = 320 * 1024;

/** The fewest steps that are worth starting a subgroup for. */
const STEPS_A_SUBGROUP = 4;

/** A GPU's widest slice. A wider one that starts late would keep its whole workgroup waiting. */
const GPU_SHORT = 128;

/** Two workgroups hide more latency, but one alone has twice the registers, and the whole cache for its part of x. */
const OCCUPANCIES = {
  /** Slices start in their order, with no ranges: all at once, if the card has room. */
  inOrder: { residents: 8, shared: 8, listed: 8, slices: 4 },
  alone: { residents: 1, shared: 8, listed: 8 },
  aloneInF32: { residents: 1, shared: 16, listed: 16 },
  paired: { residents: 2, shared: 4, listed: 4 },
  pairedInF32: { residents: 2, shared: 4, listed: 8 },
  /** Most slices then take one batch. */
  shallow: { residents: 2, shared: 6, listed: 6 },
} satisfies Record<string, Occupancy>;

/** Mean steps a slice. From `deep`, or twice that with a shared index, loads in flight count for more than threads do. */
const STEPS = { shallow: 6.5, deep: 24 };

/** Slices are fetched ahead up to so many bytes each, over a multiprocessor's workgroups. More would be evicted unused. */
const LIGHT_SLICE = 2304;

export function sliceStyleFor(job: Job, { nnz }: CsrIndex): SliceStyle {
  if (!job.onGpu) return { lanes: CPU_LANES, sumsLanes: true, short: [4 * CPU_LANES, MAX_SHORT] };
  // A matrix too small to fill the card takes as long as its widest slice.
  const { workers, subgroups } = job.capabilities;
  const perThread = Math.ceil((2 * nnz) / (workers * RESIDENT_THREADS));
  return {
    lanes: SUBGROUP,
    sumsLanes: subgroups,
    short: [SUBGROUP, Math.min(Math.max(perThread, SUBGROUP), GPU_SHORT)],
  };
}

/** How many CPU items or workgroups should share so many steps. A GPU gets as many workgroups as it runs at once. */
export function sharesFor({ onGpu, capabilities }: Job, steps: number): number {
  if (!onGpu) return steps / CPU_SHARE;
  const threads = Math.min(capabilities.workers * RESIDENT_THREADS, (steps * SUBGROUP) / STEPS_A_SUBGROUP);
  return threads / groupSizeOf(capabilities);
}

const bytesASlice = ({ index, values, count }: Sliced): number => (index.bytes + values.elements.bytes) / count;

function occupancyOf({ capabilities }: Job, product: ProductKind, sliced: Sliced): Occupancy {
  const { reach, rare, slots, index, count } = sliced;
  const [size, steps, isLarge] = [bytesOf(product.sum), slots / SUBGROUP / count, isLargeGpu(capabilities)];
  if (size > bytesOf('f64')) return OCCUPANCIES.alone;
  if (isLarge && count * SUBGROUP <= capabilities.workers * RESIDENT_THREADS) return OCCUPANCIES.inOrder;
  // Split rows are a sign of a graph, whose hubs stay in a multiprocessor's cache however far its other columns reach.
  if (isLarge && reach * bytesOf(product.x) > RANGE_BYTES && sliced.pieceRows.length === 0) return OCCUPANCIES.inOrder;
  if (2 * reach * bytesOf(product.x) > CACHED_BYTES) return OCCUPANCIES.alone;
  if (!isLarge) return size < bytesOf('f64') ? OCCUPANCIES.pairedInF32 : OCCUPANCIES.paired;
  if (steps <= STEPS.shallow && 2 * bytesASlice(sliced) <= LIGHT_SLICE) return OCCUPANCIES.shallow;
  const isListed = (rare & RARE.BLOCKS) !== 0 || 2 * index.length > slots;
  const isDeep = steps >= (isListed ? STEPS.deep : 2 * STEPS.deep);
  if (size < bytesOf('f64')) return isDeep ? OCCUPANCIES.aloneInF32 : OCCUPANCIES.pairedInF32;
  return isDeep || bytesASlice(sliced) <= LIGHT_SLICE ? OCCUPANCIES.alone : OCCUPANCIES.paired;
}

export function sellSpmv(job: Job, product: ProductKind, sliced: Sliced, terms: Vectors): void {
  const { shares, index, values, slots, rare, pieceRows } = sliced;
  const { capabilities, onGpu } = job;
  const sumsEach = onGpu && !capabilities.subgroups ? SUBGROUP : 1;
  const pieces = job.alloc(product.sum, pieceRows.length * sumsEach);
  const occupancy = onGpu ? occupancyOf(job, product, sliced) : undefined;
  const shareCount = occupancy?.slices ? sliced.count : shares.length - 1;
  const sharesEach = occupancy?.slices ?? (occupancy?.residents === 1 && shareCount > capabilities.workers ? 2 : 1);
  const args = {
    shares,
    sharesEach,
    shareCount,
    headers: values.headers,
    bytes: onGpu ? undefined : index.as('u8'),
    halves: index,
    words: index.as('i32'),
    values: values.views,
    cols: terms.x.length,
    terms,
    pieces,
    slope: terms.x.length / terms.y.length,
  };
  const [count, work] = [Math.ceil(shareCount / sharesEach), slots + terms.y.length];
  if (occupancy) {
    const looksAhead =
      isLargeGpu(capabilities) && !occupancy.slices && occupancy.residents * bytesASlice(sliced) <= LIGHT_SLICE;
    job.run(gpuKernel(product, values.codings, rare, capabilities, occupancy, looksAhead), count, args, work);
  } else job.run(cpuKernel(product, values.codings, rare), count, args, work);
  if (pieceRows.length > 0) joinPieces(job, product, pieceRows, pieces, terms);
}
