/** Solves A·x = b, where b is A times a random vector, so that there is a solution. */
import { dense, type SparseArray } from '../../src/index.js';
import { type PreconditionerName, solve, type SolveMethod, type StopReason } from '../../src/linalg/index.js';
import type { Task } from '../rpc.js';
import { type DeviceName, openDevice } from './devices.js';

export interface SolveRequest {
  readonly device: DeviceName;
  readonly method: SolveMethod;
  readonly preconditioner: PreconditionerName;
}

export interface Outcome {
  readonly reason: StopReason;
  readonly iterations: number;
  /** ‖b − A·x‖ / ‖b‖. */
  readonly relative: number;
  readonly history: number[];
  readonly milliseconds: number;
}

/** As many as a chart can show. */
const MOST_ITERATIONS = 5000;

/** Milliseconds between reports of the newest residuals. */
const REPORT_EVERY = 50;

export async function solveRandom(
  matrix: SparseArray,
  { device: name, method, preconditioner }: SolveRequest,
  { signal, report }: Task<number[]>,
): Promise<Outcome> {
  const device = await openDevice(name);
  const [real, complex] = name === 'webgpu' ? (['f32', 'c64'] as const) : (['f64', 'c128'] as const);
  using hostA = matrix.astype(matrix.dtype.startsWith('c') ? complex : real);
  using hostB = hostA.matmul(dense.normal([hostA.shape[1]], { seed: 1, dtype: real }));
  using A = hostA.to(device);
  using b = hostB.to(device);

  const start = performance.now();
  const fresh: number[] = [];
  let reported = start;
  function onProgress({ residual }: { residual: number }): void {
    fresh.push(residual);
    if (performance.now() - reported < REPORT_EVERY) return;
    report(fresh.splice(0));
    reported = performance.now();
  }

  const options = { method, preconditioner, maxIterations: MOST_ITERATIONS, signal, onProgress };
  const { x, reason, iterations, residual, history } = await solve(A, b, options);
  const milliseconds = performance.now() - start;
  x.dispose();
  return { reason, iterations, relative: residual && residual / Number(hostB.norm().item()), history, milliseconds };
}
