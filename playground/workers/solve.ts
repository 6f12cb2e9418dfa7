/** Solves A·x = b, where b is A times a random vector, so that there is a solution. */
import { dense, LimitError, OutOfMemoryError, type SparseArray } from '../../src/index.js';
import { type PreconditionerName, solve, type SolveMethod, type StopReason } from '../../src/linalg/index.js';
import { isDirect } from '../../src/ops/solve/request.js';
import type { Task } from '../rpc.js';
import { type DeviceName, openDevice } from './devices.js';
import { faultOf } from './wording.js';

export interface SolveRequest {
  readonly device: DeviceName;
  readonly method: SolveMethod;
  readonly preconditioner: PreconditionerName;
}

export interface Outcome {
  readonly reason: StopReason;
  /**
   * ‖b − A·x‖ / ‖b‖ at the start and after each iteration, or for LSQR and LSMR, ‖Aᴴ(b − A·x)‖ / ‖Aᴴb‖. The last is
   * computed afresh from the answer, and is the only one for a direct method. The others are the method's estimates.
   */
  readonly residuals: number[];
  readonly milliseconds: number;
}

/** As many as a chart can show. */
const MOST_ITERATIONS = 5000;

/** Milliseconds between reports of the newest residuals. */
const REPORT_EVERY = 50;

/** What takes the matrices that a factorisation refuses. */
const NEXT_TO_TRY: Partial<Record<SolveMethod, string>> = {
  cholesky: 'LDL or LU',
  ldl: 'LU or LSMR',
  lu: 'LSMR',
  qr: 'LSMR',
};

function explain(error: Error, { method, preconditioner }: SolveRequest): Error {
  const isTooLarge = error instanceof OutOfMemoryError || error instanceof LimitError;
  const direct = isTooLarge ? 'an iterative method' : NEXT_TO_TRY[method];
  const other = isDirect(method) ? direct : preconditioner !== 'none' && 'another preconditioner';
  return new Error(faultOf(error) + (other ? ` Try ${other}.` : ''));
}

export async function solveRandom(
  matrix: SparseArray,
  request: SolveRequest,
  { signal, report }: Task<number[]>,
): Promise<Outcome> {
  const { method, preconditioner } = request;
  const device = await openDevice(request.device);
  const [real, complex] = request.device === 'webgpu' ? (['f32', 'c64'] as const) : (['f64', 'c128'] as const);
  using hostA = matrix.astype(matrix.dtype.startsWith('c') ? complex : real);
  using hostB = hostA.matmul(dense.normal([hostA.shape[1]], { seed: 1, dtype: real }));
  using A = hostA.to(device);
  using b = hostB.to(device);
  const isNormal = method === 'lsqr' || method === 'lsmr';
  const initial = Number((isNormal ? hostA.T.matmul(hostB.conj()) : hostB).norm().item());
  const relative = (residual: number): number => residual && residual / initial;

  const start = performance.now();
  const fresh = [1];
  let reported = start;
  function onProgress({ residual }: { residual: number }): void {
    fresh.push(relative(residual));
    if (performance.now() - reported < REPORT_EVERY) return;
    report(fresh.splice(0));
    reported = performance.now();
  }

  const iterating = isDirect(method) ? {} : { preconditioner, maxIterations: MOST_ITERATIONS, onProgress };
  const {
    x,
    reason,
    residual,
    normalResidual = residual,
    history,
  } = await solve(A, b, { method, signal, ...iterating }).catch((error: Error) =>
    Promise.reject(explain(error, request)),
  );
  const milliseconds = performance.now() - start;
  x.dispose();
  const estimates = isDirect(method) ? [] : history.slice(0, -1);
  return { reason, residuals: [...estimates, isNormal ? normalResidual : residual].map(relative), milliseconds };
}
