/** y = alpha·A·x + beta·y from sliced ELL, and how its slices and shares are fitted to a device. */
import { SUBGROUP } from '../../../compiler/language.js';
import { bytesOf } from '../../../core/dtype.js';
import type { Job } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { joinPieces } from '../pieces.js';
import type { Product, Vectors } from '../product.js';
import { CPU_LANES, cpuKernel } from './cpu.js';
import { gpuKernel, groupSizeOf } from './gpu.js';
import type { Sliced } from './slices.js';
import { MAX_SHORT, type SliceStyle } from './windows.js';

/** Steps a CPU item: enough to hide handing it out. */
const CPU_SHARE = 512;

/** Threads that a multiprocessor holds, and about the bytes of x that its cache keeps while the matrix streams by. */
const RESIDENT_THREADS = 2048;
const CACHED_BYTES = 200 * 1024;

/** The fewest steps that are worth starting a subgroup for. */
const STEPS_A_SUBGROUP = 4;

export function sliceStyleFor(job: Job, { nnz }: CsrIndex): SliceStyle {
  if (!job.onGpu) return { lanes: CPU_LANES, sumsLanes: true, short: [4 * CPU_LANES, MAX_SHORT] };
  // A matrix too small to fill the card takes as long as its widest slice.
  const { workers, subgroups } = job.capabilities;
  const perThread = Math.ceil((2 * nnz) / (workers * RESIDENT_THREADS));
  return {
    lanes: SUBGROUP,
    sumsLanes: subgroups,
    short: [SUBGROUP, Math.min(Math.max(perThread, SUBGROUP), MAX_SHORT)],
  };
}

/** How many CPU items or workgroups should share so many steps. A GPU gets as many workgroups as it runs at once. */
export function sharesFor({ onGpu, capabilities }: Job, steps: number): number {
  if (!onGpu) return steps / CPU_SHARE;
  const threads = Math.min(capabilities.workers * RESIDENT_THREADS, (steps * SUBGROUP) / STEPS_A_SUBGROUP);
  return threads / groupSizeOf(capabilities);
}

export function sellSpmv(job: Job, product: Product, sliced: Sliced, terms: Vectors): void {
  const { shares, headers, index, values, slots, reach, pieceRows } = sliced;
  const { capabilities } = job;
  const pieces = job.alloc(product.sum, pieceRows.length * (job.onGpu && !capabilities.subgroups ? SUBGROUP : 1));
  const shareCount = shares.length - 1;
  // Two workgroups hide more latency, but one alone has twice the registers, and the whole cache for its part of x.
  const alone = 2 * reach * bytesOf(product.x) > CACHED_BYTES || bytesOf(product.sum) > bytesOf('f64');
  const sharesEach = job.onGpu && alone && shareCount > capabilities.workers ? 2 : 1;
  const args = {
    shares,
    sharesEach,
    shareCount,
    headers,
    halves: index,
    words: index.as('i32'),
    values,
    terms,
    pieces,
    slope: terms.x.length / terms.y.length,
  };
  const [count, work] = [Math.ceil(shareCount / sharesEach), slots + terms.y.length];
  if (job.onGpu) job.run(gpuKernel(product, capabilities, alone ? 1 : 2), count, args, work);
  else job.run(cpuKernel(product), count, args, work);
  joinPieces(job, product, pieceRows, pieces, terms);
}
