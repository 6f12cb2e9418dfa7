import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { diags, eye, fromCsr, kron } from '../../api/sparse.js';
import type { DType } from '../../core/dtype.js';
import { amg, cg } from '../../linalg/index.js';
import type { Bench, PeerTrial } from '../bench.js';
import { type Check, checkThat } from '../check.js';
import type { Measurement } from '../results.js';
import type { Suite } from '../suite.js';
import { summarise, timeOnce, type Timing } from '../timing.js';
import { scaled } from '../workloads/generated.js';

interface Poisson {
  readonly side: number;
  readonly A: SparseArray;
  readonly b: DenseArray;
}

interface Trial {
  readonly time: Timing;
  readonly residual: number;
}

const RTOL = 1e-8;
/** Whole solves that are timed, after a first one, which loads or compiles the kernels. */
const SAMPLES = 3;

/** On a GPU, a short solve's time is much the host's, whose JavaScript is optimised only after many calls. */
const WARM_UP_MICROSECONDS = 1_500_000;

function poisson(bench: Bench, side: number, dtype: DType): Poisson {
  const place = { device: bench.device, dtype };
  const [line, identity] = [diags([-1, 2, -1], [-1, 0, 1], [side, side], place), eye(side, place)];
  const A = kron(line, identity).add(kron(identity, line));
  // Centred, so that the residual falls from the start, and the last iterate is about the best.
  return { side, A, b: bench.random([side * side], dtype).sub(1) };
}

async function normOf(vector: DenseArray): Promise<number> {
  return (await vector.norm().read()).item();
}

/** Whole calls of a fixed number of iterations, so planning and the final check are spread over them. */
async function perIteration(bench: Bench, { side, A, b }: Poisson): Promise<Measurement> {
  // Far too few to converge, at any size.
  const iterations = Math.min(Math.ceil(side / 2), bench.pick(500, 50));
  const each = (time: Timing): Timing => ({ ...time, median: time.median / iterations });
  const run = (): ReturnType<typeof cg> => cg(A, b, { rtol: 0, maxIterations: iterations });
  const early = await bench.time(run);
  const repeats = bench.onCpu ? 0 : Math.floor((WARM_UP_MICROSECONDS * bench.options.scale) / early.median);
  for (let k = 0; k < repeats; k++) (await run()).x.dispose();
  const time =
    repeats > 0 ? await bench.time(run, { samples: Math.min(Math.ceil(repeats / 10), 25) + SAMPLES }) : early;
  const { x, history } = await run();
  const [best, last] = [await normOf(b.sub(A.matmul(x))), history[iterations]];
  const agree = (found: number, expected: number): boolean => Math.abs(found / expected - 1) < 0.01;

  const peer =
    (name: string): PeerTrial =>
    async () => {
      const trial = await bench.python.call<Trial>('solve', name, { side, b, iterations, samples: 3 });
      return {
        time: each(trial.time),
        check: checkThat(agree(trial.residual, last), `its residual is ${trial.residual}, and ours ${last}`),
      };
    };
  return {
    variant: 'cg iteration',
    time: each(time),
    check: checkThat(agree(best, Math.min(...history)), `the true residual, ${best}, is not the least in the history`),
    peers: await bench.peers({
      CuPy: bench.onCuda && peer('iterations_with_cupy'),
      SciPy: bench.onCpu && peer('iterations_with_scipy'),
    }),
    details: { iterations, 'early µs': Math.round(each(early).median) },
  };
}

async function toTolerance(bench: Bench, { side, A, b }: Poisson): Promise<Measurement> {
  const { device } = bench;
  const rtol = A.dtype === 'f64' ? RTOL : 1e-3;
  const { indptr, indices, values } = (await A.read()).toCsr();
  // Nothing that one solve learns about the pattern may serve the next.
  const copy = (): SparseArray => fromCsr({ indptr, indices, values, shape: A.shape }, { device });
  const samples: Record<'total' | 'set-up' | 'iterations' | 'update', number[]> = {
    total: [],
    'set-up': [],
    iterations: [],
    update: [],
  };
  let [count, residual] = [0, NaN];
  for (let k = 0; k <= SAMPLES; k++) {
    using fresh = await copy().ready();
    const [preconditioner, setUp] = await timeOnce(device, () => amg(fresh));
    const [{ x, iterations }, solving] = await timeOnce(device, () => cg(fresh, b, { rtol, preconditioner }));
    const [, update] = await timeOnce(device, () => preconditioner.update(fresh));
    preconditioner.dispose();
    [count, residual] = [iterations, await normOf(b.sub(A.matmul(x)))];
    samples.total.push(setUp + solving);
    samples['set-up'].push(setUp);
    samples.iterations.push(solving);
    samples.update.push(update);
  }
  const median = (list: number[]): number => summarise(list.slice(1)).median;
  const allowed = 1.01 * rtol * (await normOf(b));
  const check = (found: number): Check =>
    checkThat(found <= allowed, `its residual is ${found}, and ${allowed} is allowed`);
  let seconds: number | undefined;
  const peer = (method: string): PeerTrial =>
    bench.onCpu &&
    A.dtype === 'f64' &&
    (async () => {
      const trial = await bench.python.call<Trial>('solve', 'solve_with_scipy', { side, b, rtol, method, seconds });
      seconds ??= trial.time.median / 1e6;
      return { time: trial.time, check: check(trial.residual) };
    });
  return {
    variant: 'cg + amg',
    time: summarise(samples.total.slice(1)),
    check: check(residual),
    peers: await bench.peers({ 'SciPy splu': peer('splu'), 'SciPy cg': peer('cg') }),
    phases: { 'set-up': median(samples['set-up']), iterations: median(samples.iterations) },
    details: {
      iterations: count,
      'first ms': Math.round(samples.total[0] / 1000),
      'update ms': Math.round(median(samples.update) / 1000),
    },
  };
}

export const suite: Suite = {
  summary: "Poisson's equation: an iteration of CG beside CuPy or SciPy, and a whole solve with multigrid",
  async run(bench) {
    const cases = [
      ...bench.pick([300, 2048], [300, 1024]).map((side) => ({ kind: 'iteration', side, measure: perIteration })),
      ...bench.pick([1024, 2048], [1024]).map((side) => ({ kind: 'whole', side, measure: toTolerance })),
    ];
    for (const dtype of bench.dtypes(bench.device.defaultDType)) {
      for (const { kind, side, measure } of cases) {
        if (!bench.wants(kind, 'poisson', 'generated')) continue;
        const length = Math.max(scaled(side, bench.options.scale, 2), 8);
        const workload = `poisson ${length}²`;
        await bench.attempt(workload, async () => {
          const problem = poisson(bench, length, dtype);
          const { nnz: entries, shape } = await problem.A.ready();
          bench.report({ workload, dtype, entries, shape }, await measure(bench, problem));
        });
      }
    }
  },
};
