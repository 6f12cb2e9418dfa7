/** Whether panels beat gathering from x, by the bytes that each moves for an entry. */
import { bytesOf, computeOf } from '../../../core/dtype.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { Csr } from '../../levels/csr.js';
import { isLargeGpu, isScattered } from '../locality.js';
import { packPanels } from './pack.js';
import { BATCH, type Panels, shapeFor } from './panels.js';
import { findRuns } from './runs.js';

/** Entries a multiprocessor, at least, to repay loading panels and a second launch. */
const LEAST_ENTRIES = 2 ** 15;

/**
 * A gather takes as long as streaming so many `bytes`, while x is small enough to stay `cached` in the second level.
 * Each `growth` of x beyond adds as much again.
 */
const GATHER = { bytes: 22, cached: 16 * 2 ** 20, growth: 48 * 2 ** 20 };

export function* panelsIfFaster(job: Job, matrix: Csr, mostBytes: number): Steps<Panels | undefined> {
  const { cols, nnz, values } = matrix;
  const { capabilities } = job;
  if (!isLargeGpu(capabilities) || nnz < LEAST_ENTRIES * capabilities.workers) return undefined;
  if (!(yield* isScattered(job, matrix))) return undefined;
  const shape = shapeFor(capabilities, matrix);
  const ends = yield* findRuns(job, matrix, shape.width);
  const size = bytesOf(values.type);
  const perRun = 2 * bytesOf(computeOf(values.type)) + bytesOf('u16') + bytesOf('i32') / BATCH;
  const streamed = size + bytesOf('u16') + (perRun * ends.count) / nnz;
  const gathered = GATHER.bytes * (1 + Math.max(cols * size - GATHER.cached, 0) / GATHER.growth);
  return streamed < gathered ? yield* packPanels(job, matrix, shape, ends, mostBytes) : undefined;
}
