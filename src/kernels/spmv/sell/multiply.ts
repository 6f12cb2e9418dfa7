/** y = alpha·A·x + beta·y from sliced ELL, and how its slices and shares are fitted to a device. */
import { SUBGROUP } from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import type { Job } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { isLargeGpu, RESIDENT_THREADS } from '../locality.js';
import { joinPieces } from '../pieces.js';
import type { ProductKind, Vectors } from '../product.js';
import { CPU_LANES, cpuKernel } from './cpu.js';
import { gpuKernel, groupSizeOf, type Occupancy, occupancy, STEPS_IN_FLIGHT } from './gpu.js';
import { type Sliced } from './slices.js';
import { MAX_SHORT, type SliceStyle } from './arrange.js';

/** Steps a CPU item: enough to hide handing it out. */
const CPU_SHARE = 512;

/** About the bytes of x that a multiprocessor's cache keeps while the matrix streams by. */
const CACHED_BYTES = 200 * 1024;

/** The fewest steps that are worth starting a subgroup for. */
const STEPS_A_SUBGROUP = 4;

/** A GPU's widest slice. A wider one that starts late would keep its whole workgroup waiting. */
const GPU_SHORT = 128;

/** From this many steps a slice, loads in flight count for more than threads do. */
const DEEP_SLICE = 24;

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

function occupancyOf({ capabilities }: Job, product: ProductKind, sliced: Sliced): Occupancy {
  const { reach, slots, index, count } = sliced;
  const size = bytesOf(product.sum);
  const tuned = (globalThis as { TUNE?: number[] }).TUNE;
  if (tuned) return occupancy(tuned[0], tuned[1], tuned[2], tuned[3]);
  const withSteps = (residents: number, listed: number): Occupancy =>
    occupancy(residents, STEPS_IN_FLIGHT / residents, listed, 0);
  // Two workgroups hide more latency, but one alone has twice the registers, and the whole cache for its part of x.
  if (2 * reach * bytesOf(product.x) > CACHED_BYTES || size > bytesOf('f64')) return withSteps(1, STEPS_IN_FLIGHT);
  if (size > bytesOf('f32') || !isLargeGpu(capabilities)) return withSteps(2, STEPS_IN_FLIGHT / 2);
  const isDeep = slots >= DEEP_SLICE * SUBGROUP * count && 2 * index.length > slots;
  return isDeep ? withSteps(1, 2 * STEPS_IN_FLIGHT) : withSteps(2, STEPS_IN_FLIGHT);
}

export function sellSpmv(job: Job, product: ProductKind, sliced: Sliced, terms: Vectors): void {
  const { shares, index, values, slots, pieceRows } = sliced;
  const { capabilities } = job;
  const pieces = job.alloc(product.sum, pieceRows.length * (job.onGpu && !capabilities.subgroups ? SUBGROUP : 1));
  const shareCount = shares.length - 1;
  const filling = occupancyOf(job, product, sliced);
  const sharesEach = job.onGpu && filling.residents === 1 && shareCount > capabilities.workers ? 2 : 1;
  const args = {
    shares,
    sharesEach,
    shareCount,
    headers: values.headers,
    halves: index,
    words: index.as('i32'),
    values: values.views,
    cols: terms.x.length,
    terms,
    pieces,
    slope: terms.x.length / terms.y.length,
  };
  const [count, work] = [Math.ceil(shareCount / sharesEach), slots + terms.y.length];
  if (job.onGpu) job.run(gpuKernel(product, values.codings, capabilities, filling), count, args, work);
  else job.run(cpuKernel(product, values.codings), count, args, work);
  joinPieces(job, product, pieceRows, pieces, terms);
}
