import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { diags } from '../../api/sparse.js';
import { isComplex } from '../../core/dtype.js';
import { ArgumentError, SingularError } from '../../core/errors.js';
import { describeCpu } from '../../devices/cpu/describe.js';
import { cpu } from '../../devices/cpu/device.js';
import { cholesky, type Factorization, lu } from '../../linalg/factorisations.js';
import type { Bench } from '../bench.js';
import { type Check, checkThat } from '../check.js';
import type { PythonTrial } from '../peers/python.js';
import type { Group, PeerResult } from '../results.js';
import type { Suite } from '../suite.js';
import { stencil27, stencil5 } from '../workloads/generated.js';
import { matrixFiles, matrixName, readMatrix } from '../workloads/real.js';

const MOST_BACKWARD_ERROR = 1e-10;

/** A setting whose first call takes this many times another's median cannot be the best. */
const CLEARLY_SLOWER = 1.5;

/** Calls before the samples, so that the JavaScript around a small matrix's kernels has been optimised. */
const WARM_UP = { entries: 2 ** 20, calls: 64 };

/** ‖b − A·x‖ / (‖A‖·‖x‖ + ‖b‖), in the ∞-norm. */
function checkSolution(A: SparseArray, x: DenseArray, b: DenseArray): Check {
  const largest = (vector: DenseArray): number => vector.abs().max().item();
  const scale = largest(A.abs().sum({ axis: 1 }) as DenseArray) * largest(x) + largest(b);
  const relative = largest(b.sub(A.matmul(x))) / scale;
  return { ...checkThat(relative <= MOST_BACKWARD_ERROR, `its backward error is ${relative}`), relative };
}

/** The factors, or nothing if the matrix is not of the method's kind. */
function tryFactoring(factor: typeof lu, A: SparseArray): Factorization | undefined {
  try {
    return factor(A);
  } catch (error) {
    if (error instanceof SingularError || error instanceof ArgumentError) return undefined;
    throw error;
  }
}

function isRegular(A: SparseArray): boolean {
  using F = tryFactoring(lu, A);
  return F !== undefined;
}

/** SuperLU in each setting that suits the matrix, and the least fill of any. */
async function superlu(bench: Bench, A: SparseArray, b: DenseArray): Promise<{ peers: PeerResult[]; fill: number }> {
  let fill = Infinity;
  let seconds: number | undefined;
  const trial = (setting: string) => async () => {
    const reply = await bench.python.call<PythonTrial & { fill: number }>('factor', 'with_superlu', {
      A,
      b,
      setting,
      seconds,
    });
    seconds ??= (CLEARLY_SLOWER * reply.time.median) / 1e6;
    fill = Math.min(fill, reply.fill);
    return { time: reply.time, check: checkSolution(A, reply.result, b) };
  };
  // With a gap in the diagonal, the symmetric setting can fill in for minutes.
  const hasDiagonal = A.diagonal().countNonzero().item() === A.shape[0];
  const peers = await bench.peers({ 'splu symmetric': hasDiagonal && trial('symmetric'), splu: trial('columns') });
  return { peers, fill };
}

async function measure(bench: Bench, workload: string, group: Group, given: SparseArray): Promise<void> {
  // A small matrix's kernels would otherwise move up a tier among the samples, and one of those would be a compile.
  const { threads, tier } = describeCpu(bench.device);
  using A = given.to(cpu({ threads, tier }));
  const n = A.shape[0];
  if (A.shape[1] !== n || !isRegular(A)) return bench.note(`${workload} is rectangular or singular.`);
  const b = bench.random([n], 'f64').astype(A.dtype);
  const { peers, fill } = await superlu(bench, A, b);
  for (const factor of [cholesky, lu]) {
    using F = tryFactoring(factor, A);
    if (!F) continue;
    for (let k = 0; k < Math.min((WARM_UP.entries * bench.options.scale) / A.nnz, WARM_UP.calls) - 1; k++)
      factor(A).dispose();
    const time = await bench.time(() => factor(A).dispose());
    const phases = {
      refactor: (await bench.time(() => F.refactor(A))).median,
      solve: (await bench.time(() => F.solve(b).dispose())).median,
    };
    const entries = F.method === 'lu' ? F.nnz : 2 * F.nnz - n;
    const details = { 'L+U': entries, 'fill/peer': peers.length > 0 ? (entries / fill).toFixed(2) : undefined };
    bench.report(
      { workload, group, dtype: A.dtype, entries: A.nnz, shape: A.shape },
      { variant: F.method, time, check: checkSolution(A, F.solve(b), b), peers, phases, details },
    );
  }
}

/** A symmetric matrix on the same pattern, with negative couplings and a diagonal that just outweighs them. */
function diffusion(A: SparseArray): SparseArray {
  const couplings = A.tril(-1).add(A.tril(-1).T);
  const diagonal = (couplings.sum({ axis: 1 }) as DenseArray).add(1e-3);
  return diags([diagonal.toTypedArray()], [0], A.shape, { device: A.device }).sub(couplings);
}

export const suite: Suite = {
  summary: "Cholesky and LU, from ordering to factors, beside SciPy's splu",
  suits: (device) => device.capabilities.schedule === 'cpu',
  async run(bench) {
    await bench.forEachMatrix([stencil5(400), stencil27(22)], ['f64'], (A, _report, { name, group }) =>
      measure(bench, name, group, diffusion(A)),
    );
    // Pivoting depends on the values, so files keep their own, and their own size.
    for (const path of matrixFiles(bench.options.files)) {
      const name = matrixName(path);
      if (!bench.wants(name, 'real')) continue;
      await bench.attempt(name, async () => {
        const A = await readMatrix(path);
        await measure(bench, name, 'real', A.astype(isComplex(A.dtype) ? 'c128' : 'f64').to(bench.device));
      });
    }
  },
};
