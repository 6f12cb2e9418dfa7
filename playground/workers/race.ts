/** Times y = A·x in every layout on every device: in f32, which they all have, and with random values. */
import { productChecker } from '../../src/bench/check.js';
import { time } from '../../src/bench/timing.js';
import { dense, type Layout, ShapeError, type SparseArray } from '../../src/index.js';
import { checkDevice } from '../../src/runtime/backend.js';
import type { Task } from '../rpc.js';
import { type DeviceName, openDevice } from './devices.js';
import { faultOf } from './wording.js';

export interface RaceRequest {
  readonly devices: readonly DeviceName[];
  readonly layouts: readonly Layout[];
  /** Of the hybrid layout's ELL part. */
  readonly width: number;
}

export type Lap = { readonly device: DeviceName; readonly layout: Layout } & (
  { readonly microseconds: number } | { readonly skipped: string } | { readonly failed: string }
);

/** Milliseconds a measurement in each heat. A browser optimises new kernels in the background, so the last one counts. */
const HEATS = [25, 60];

/** Milliseconds for Wasm's workers to start, which they do only while this thread is idle. */
const START_UP = 100;

/** A layout may pad the matrix to this many times its entries, or to this many values. More would fill a tab's memory. */
const [MOST_GROWTH, HARMLESS_SLOTS] = [4, 2 ** 22];

/** The values that each layout would store, for those whose padding has no bound. */
function slotsOf(A: SparseArray, width: number): Partial<Record<Layout, number>> {
  const { indptr, indices } = A.toCsr();
  const [rows, columns] = A.shape;
  const occupied = new Uint8Array(rows + columns);
  let longest = 0;
  for (let row = 0; row < rows; row++) {
    longest = Math.max(longest, indptr[row + 1] - indptr[row]);
    for (let at = indptr[row]; at < indptr[row + 1]; at++) occupied[rows + indices[at] - row] = 1;
  }
  return { ell: rows * longest, hyb: rows * width, dia: rows * occupied.reduce((count, one) => count + one, 0) };
}

export async function race(matrix: SparseArray, request: RaceRequest, { signal, report }: Task<Lap>): Promise<void> {
  if (matrix.shape[0] === 0) throw new ShapeError('This matrix has no rows, so there is nothing to race.');
  const random = { low: 0.5, high: 1.5, dtype: 'f32' } as const;
  using hostA = matrix.asFormat('csr').withValues(dense.uniform([matrix.nnz], { ...random, seed: 1 }));
  using hostX = dense.uniform([matrix.shape[1]], { ...random, seed: 2 });
  const check = await productChecker(hostA, hostX);
  const slots = slotsOf(hostA, request.width);

  for (const [name, budget] of HEATS.flatMap((budget) => request.devices.map((name) => [name, budget] as const))) {
    const device = checkDevice('race', await openDevice(name));
    using A = hostA.to(device);
    using x = hostX.to(device);
    A.matmul(x).dispose();
    await new Promise((resume) => setTimeout(resume, START_UP));

    for (const layout of request.layouts) {
      signal.throwIfAborted();
      const [lane, stored] = [{ device: name, layout }, slots[layout] ?? 0];
      if (stored > Math.max(MOST_GROWTH * A.nnz, HARMLESS_SLOTS)) {
        report({ ...lane, skipped: `${Math.round(stored / Math.max(A.nnz, 1))}× padded` });
        continue;
      }
      try {
        using plan = A.plan(layout === 'hyb' ? { layout, width: request.width } : { layout });
        using out = dense.full([A.shape[0]], NaN, { dtype: 'f32', device });
        const { median } = await time(device, () => plan.apply(x, { out }), { budget });
        const { passed, message } = await check(out);
        report(passed ? { ...lane, microseconds: median } : { ...lane, failed: `The answer is wrong: ${message}.` });
      } catch (error) {
        report({ ...lane, failed: faultOf(error as Error) });
      }
    }
  }
}
