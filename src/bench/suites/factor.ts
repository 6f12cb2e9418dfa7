import type { AnyArray, DenseArray, SparseArray } from '../../api/arrays.js';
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
import { solve } from '../../linalg/index.js';
import type { Device } from '../../runtime/device.js';
import type { Bench, PeerTrial } from '../bench.js';
import { type Check, checkThat } from '../check.js';
import { cudssSystem } from '../peers/cudss.js';
import type { PythonTrial } from '../peers/python.js';
import type { Group, PeerResult, Subject } from '../results.js';
import type { Suite } from '../suite.js';
import { timeOnce, type Timing } from '../timing.js';
import { stencil27, stencil5 } from '../workloads/generated.js';
import { matrixFiles, matrixName, readMatrix } from '../workloads/real.js';

type Method = Factorization['method'];

const MOST_BACKWARD_ERROR = 1e-10;

/** `solve` may iterate, and then stops short of rounding level. */
const MOST_GRADIENT = 1e-7;

/** A setting whose first call takes this many times another's median cannot be the best. */
const CLEARLY_SLOWER = 1.5;

/** Microseconds past which cuDSS factors only once more, for its time. */
const SLOW_FACTOR = 1e6;

const DENSE_SIDE = 600;

/** In entries. */
const LARGEST_FOR_KLU = 100_000;
const LARGEST_LOOP = 10_000;

/** Calls before the samples, so that the JavaScript around a small matrix's kernels has been optimised. */
const WARM_UP = { entries: 2 ** 20, calls: 64 };

function largest(vector: DenseArray): number {
  return vector.abs().max().item();
}

/** ‖b − A·x‖ / (‖A‖·‖x‖ + ‖b‖), in the ∞-norm. */
function checkSolution(A: AnyArray, x: DenseArray, b: DenseArray): Check {
  const scale = largest(A.abs().sum({ axis: 1 }) as DenseArray) * largest(x) + largest(b);
  const relative = largest(b.sub(A.matmul(x))) / scale;
  return { ...checkThat(relative <= MOST_BACKWARD_ERROR, `its backward error is ${relative}`), relative };
}

/** Aᴴ·(b − A·x), beside the size of its terms, with each column in its own units. */
function checkLeastSquares(A: SparseArray, x: DenseArray, b: DenseArray): Check {
  const lengths = (A.abs().sum({ axis: 0 }) as DenseArray).add(Number.MIN_VALUE);
  const gradient = A.conj()
    .T.matmul(b.sub(A.matmul(x)))
    .div(lengths);
  const relative = largest(gradient) / (largest(A.abs().matmul(x.abs())) + largest(b));
  return { ...checkThat(relative <= MOST_GRADIENT, `its gradient is ${relative}`), relative };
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
function librariesFor(method: Method, A: SparseArray): string[] {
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

/** `time` is from the matrix to its factors. `fill` counts L and U, with the diagonal once. */
type Reply = PythonTrial & { fill: number; refactor: Timing | null; solve: Timing };

async function timeCudss(
  bench: Bench,
  method: Method,
  A: SparseArray,
  b: DenseArray,
  careful: boolean,
): Promise<Reply> {
  const x = b.mul(0);
  const [{ factor, refactor, solve, entries }, first] = await timeOnce(bench.device, () =>
    cudssSystem(bench, method, { A, x, b }, careful),
  );
  solve();
  const isWorthSampling = first < SLOW_FACTOR && checkSolution(A, x, b).passed;
  return {
    time: await bench.time(factor, { warmUp: false, samples: isWorthSampling ? undefined : 1 }),
    refactor: await bench.time(refactor),
    solve: await bench.time(solve),
    fill: method === 'lu' ? entries : 2 * entries - A.shape[0],
    result: x,
  };
}

/** Each library's time to factor; and of those whose answer is right, the least fill and the best other times. */
async function runPeers(
  bench: Bench,
  method: Method,
  A: SparseArray,
  b: DenseArray,
): Promise<{ peers: PeerResult[]; best: Record<'fill' | 'refactor' | 'solve', number> }> {
  const best = { fill: Infinity, refactor: Infinity, solve: Infinity };
  let seconds: number | undefined;
  const trial = (run: () => Promise<Reply>) => async () => {
    const reply = await run();
    const check = checkSolution(A, reply.result, b);
    if (!check.passed) return { time: reply.time, check };
    seconds = Math.min(seconds ?? Infinity, (CLEARLY_SLOWER * reply.time.median) / 1e6);
    best.fill = Math.min(best.fill, reply.fill);
    best.refactor = Math.min(best.refactor, reply.refactor?.median ?? Infinity);
    best.solve = Math.min(best.solve, reply.solve.median);
    return { time: reply.time, check };
  };
  if (bench.onCuda) {
    const plain = await bench.peers({ cuDSS: trial(() => timeCudss(bench, method, A, b, false)) });
    const isWrong = plain.some(({ check }) => !check.passed);
    const careful = { 'cuDSS matched': isWrong && trial(() => timeCudss(bench, method, A, b, true)) };
    return { peers: [...plain, ...(await bench.peers(careful))], best };
  }
  const trials = (bench.onCpu ? librariesFor(method, A) : []).map((library) => [
    library,
    trial(() => bench.python.call<Reply>('factor', 'with_library', { A, b, library, method, seconds })),
  ]);
  return { peers: await bench.peers(Object.fromEntries(trials)), best };
}

/** A peer on the CPU that is a function of A and b in Python. */
function inPython(
  bench: Bench,
  name: string,
  A: SparseArray,
  b: DenseArray,
  check: typeof checkLeastSquares,
): PeerTrial {
  const trial: PeerTrial = async () => {
    const { time, result } = await bench.python.call('factor', name, { A, b });
    return { time, check: check(A, result, b) };
  };
  return bench.onCpu && trial;
}

/** A step of a circuit's or a power grid's loop: new values on the same pattern, and one solve. */
async function measureLoop(bench: Bench, subject: Subject, A: SparseArray, b: DenseArray): Promise<void> {
  const [F, x] = [lu(A), b.mul(0)];
  const peers = await bench.peers({ KLU: inPython(bench, 'klu_loop', A, b, checkSolution) });
  const report = async (variant: string, step: () => unknown): Promise<void> => {
    x.mul(0, { out: x });
    bench.report(subject, { variant, time: await bench.time(step), check: checkSolution(A, x, b), peers });
  };
  const step = (): void => void F.refactor(A).solve(b, { out: x });
  await report('loop', step);
  using recording = A.device.record(step);
  await report('recorded loop', () => recording.run());
}

async function measureLeastSquares(bench: Bench, subject: Subject, A: SparseArray, b: DenseArray): Promise<void> {
  const run = (): ReturnType<typeof solve> => solve(afresh(A), b);
  const { x, method } = await run();
  const time = await bench.time(run);
  const peers = await bench.peers({ SPQR: inPython(bench, 'least_squares', A, b, checkLeastSquares) });
  bench.report(subject, {
    variant: 'least squares',
    time,
    check: checkLeastSquares(A, x, b),
    peers,
    details: { method },
  });
}

/** A small matrix's kernels would otherwise move up a tier among the samples, and one of those would be a compile. */
function pinnedDevice({ device, onCpu }: Bench): Device {
  if (!onCpu) return device;
  const { threads, tier } = describeCpu(device);
  return cpu({ threads, tier });
}

async function measureDense(bench: Bench): Promise<void> {
  const n = Math.ceil(DENSE_SIDE * Math.sqrt(bench.options.scale));
  const [D, b] = [[n, n], [n]].map((shape) => bench.random(shape, 'f64').sub(1).to(pinnedDevice(bench)));
  const check = checkSolution(D, lu(D).solve(b), b);
  const time = await bench.time(() => lu(D).dispose());
  const trial = async (): Promise<Omit<PeerResult, 'name'>> => {
    const reply = await bench.python.call('factor', 'dense_lu', { D, b, on_gpu: bench.onCuda });
    return { time: reply.time, check: checkSolution(D, reply.result.to(D.device), b) };
  };
  const peers = await bench.peers({ SciPy: bench.onCpu && trial, CuPy: bench.onCuda && trial });
  bench.report(
    { workload: 'dense', dtype: 'f64', entries: n * n, shape: D.shape },
    { variant: 'dense lu', time, check, peers },
  );
}

async function measure(bench: Bench, workload: string, group: Group, given: SparseArray): Promise<void> {
  using A = given.to(pinnedDevice(bench));
  const n = A.shape[0];
  const subject = { workload, group, dtype: A.dtype, entries: A.nnz, shape: A.shape };
  const b = bench.random([n], 'f64').astype(A.dtype).to(A.device);
  if (A.shape[1] !== n) return await measureLeastSquares(bench, subject, A, b);
  using general = tryFactoring(lu, A);
  if (!general) return bench.note(`${workload} is singular.`);
  using hermitian = tryFactoring(cholesky, A) ?? tryFactoring(ldl, A);
  // A GPU's run has time for one method a matrix.
  for (const F of !hermitian ? [general] : bench.onCpu ? [hermitian, general] : [hermitian]) {
    const factor = (): void => {
      using matrix = afresh(A);
      ({ cholesky, ldl, lu })[F.method](matrix).dispose();
    };
    for (let k = 0; k < Math.min((WARM_UP.entries * bench.options.scale) / A.nnz, WARM_UP.calls) - 1; k++) factor();
    const time = await bench.time(factor, { warmUp: bench.onCpu });
    const phases = {
      refactor: (await bench.time(() => F.refactor(A))).median,
      solve: (await bench.time(() => F.solve(b).dispose())).median,
    };
    const { peers, best } = await runPeers(bench, F.method, A, b);
    const entries = F.method === 'lu' ? F.nnz : 2 * F.nnz - n;
    const ratio = (value: number): string | undefined => (value > 0 && value < Infinity ? value.toFixed(2) : undefined);
    const details = {
      'L+U': entries,
      'fill/peer': ratio(entries / best.fill),
      'refactor ratio': ratio(best.refactor / phases.refactor),
      'solve ratio': ratio(best.solve / phases.solve),
    };
    bench.report(subject, { variant: F.method, time, check: checkSolution(A, F.solve(b), b), peers, phases, details });
  }
  if (A.nnz <= LARGEST_LOOP) await measureLoop(bench, subject, A, b);
}

/** A matrix on the same pattern, with negative couplings and a diagonal that just outweighs them. By default it is symmetric. */
function diffusion(A: SparseArray, upper = A.tril(-1).T): SparseArray {
  const couplings = A.tril(-1).add(upper);
  const diagonal = (couplings.sum({ axis: 1 }) as DenseArray).add(1e-3);
  return diags([diagonal.toTypedArray()], [0], A.shape, { device: A.device }).sub(couplings);
}

export const suite: Suite = {
  summary: 'Cholesky, LDL, LU and least squares, beside cuDSS, PARDISO, CHOLMOD, UMFPACK, KLU, SPQR and SuperLU',
  suits: ({ capabilities }) => capabilities.f64 && !capabilities.isAsync,
  async run(bench) {
    await bench.forEachMatrix(
      [stencil5(bench.pick(1000, 400)), stencil27(bench.pick(46, 22))],
      ['f64'],
      (A, _report, { name, group }) => measure(bench, name, group, diffusion(A)),
    );
    await bench.forEachMatrix(
      [{ ...stencil5(bench.pick(500, 300)), name: 'flow' }],
      ['f64'],
      (A, _report, { name, group }) => measure(bench, name, group, diffusion(A, A.triu(1))),
    );
    if (bench.wants('dense', 'generated')) await bench.attempt('dense', () => measureDense(bench));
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
