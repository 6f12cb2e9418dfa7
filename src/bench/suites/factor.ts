import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import { diags } from '../../api/sparse.js';
import { makeSparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { isComplex } from '../../core/dtype.js';
import { ArgumentError, SingularError } from '../../core/errors.js';
import { describeCpu } from '../../devices/cpu/describe.js';
import { cpu } from '../../devices/cpu/device.js';
import { cholesky, type Factorization, ldl, lu } from '../../linalg/factorisations.js';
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

const LARGEST_FOR_KLU = 100_000;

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

/** A's entries on a pattern of their own, which has no analysis kept with it. Nothing is copied. */
function afresh(A: SparseArray): SparseArray {
  return call('afresh', [], takes(0), (open) => {
    const record = open.sparse(A);
    return makeSparse('afresh', { ...record, ...CSR }, function* (job) {
      return Entries.ofCsr(job, (yield* entriesIn(job, record, CSR)).csr);
    });
  });
}

/** The libraries for each method, the likeliest to win first. KLU is for small matrices alone. */
function librariesFor(method: Factorization['method'], A: SparseArray): string[] {
  if (method === 'cholesky') return ['PARDISO', 'CHOLMOD'];
  // With a gap in the diagonal, SuperLU's symmetric setting can fill in for minutes.
  const hasDiagonal = A.diagonal().countNonzero().item() === A.shape[0];
  return [
    'PARDISO',
    'UMFPACK',
    ...(hasDiagonal ? ['splu symmetric'] : []),
    ...(A.nnz <= LARGEST_FOR_KLU ? ['KLU'] : []),
  ];
}

type Reply = PythonTrial & { fill: number; refactor: PythonTrial['time'] | null; solve: PythonTrial['time'] };

/** Each library's time to factor; and of those whose answer is right, the least fill and the best other times. */
async function runPeers(
  bench: Bench,
  { method }: Factorization,
  A: SparseArray,
  b: DenseArray,
): Promise<{ peers: PeerResult[]; best: Record<'fill' | 'refactor' | 'solve', number> }> {
  const best = { fill: Infinity, refactor: Infinity, solve: Infinity };
  let seconds: number | undefined;
  const trial = (library: string) => async () => {
    const reply = await bench.python.call<Reply>('factor', 'with_library', { A, b, library, method, seconds });
    const check = checkSolution(A, reply.result, b);
    if (!check.passed) return { time: reply.time, check };
    seconds = Math.min(seconds ?? Infinity, (CLEARLY_SLOWER * reply.time.median) / 1e6);
    best.fill = Math.min(best.fill, reply.fill);
    best.refactor = Math.min(best.refactor, reply.refactor?.median ?? Infinity);
    best.solve = Math.min(best.solve, reply.solve.median);
    return { time: reply.time, check };
  };
  const libraries = bench.device.capabilities.schedule === 'cpu' ? librariesFor(method, A) : [];
  return { peers: await bench.peers(Object.fromEntries(libraries.map((name) => [name, trial(name)]))), best };
}

async function measure(bench: Bench, workload: string, group: Group, given: SparseArray): Promise<void> {
  // A small matrix's kernels would otherwise move up a tier among the samples, and one of those would be a compile.
  const settings = bench.device.capabilities.schedule === 'cpu' ? describeCpu(bench.device) : undefined;
  using A = given.to(settings ? cpu({ threads: settings.threads, tier: settings.tier }) : bench.device);
  const n = A.shape[0];
  using general = A.shape[1] === n ? tryFactoring(lu, A) : undefined;
  if (!general) return bench.note(`${workload} is rectangular or singular.`);
  using hermitian = tryFactoring(cholesky, A) ?? tryFactoring(ldl, A);
  const b = bench.random([n], 'f64').astype(A.dtype);
  for (const F of hermitian ? [hermitian, general] : [general]) {
    const factor = (): void => {
      using matrix = afresh(A);
      ({ cholesky, ldl, lu })[F.method](matrix).dispose();
    };
    for (let k = 0; k < Math.min((WARM_UP.entries * bench.options.scale) / A.nnz, WARM_UP.calls) - 1; k++) factor();
    const time = await bench.time(factor);
    const phases = {
      refactor: (await bench.time(() => F.refactor(A))).median,
      solve: (await bench.time(() => F.solve(b).dispose())).median,
    };
    const { peers, best } = await runPeers(bench, F, A, b);
    const entries = F.method === 'lu' ? F.nnz : 2 * F.nnz - n;
    const ratio = (value: number): string | undefined => (value > 0 && value < Infinity ? value.toFixed(2) : undefined);
    const details = {
      'L+U': entries,
      'fill/peer': ratio(entries / best.fill),
      'refactor ratio': ratio(best.refactor / phases.refactor),
      'solve ratio': ratio(best.solve / phases.solve),
    };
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
  summary: 'Cholesky, LDL and LU, from ordering to factors, beside PARDISO, CHOLMOD, UMFPACK, KLU and SuperLU',
  suits: ({ capabilities }) => capabilities.f64 && !capabilities.isAsync,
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
