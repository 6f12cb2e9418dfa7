import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { fromCsr } from '../../api/sparse.js';
import { amg, cg, gmres, ilu } from '../../linalg/index.js';
import type { Bench, PeerTrial } from '../bench.js';
import { type Check, checkThat } from '../check.js';
import type { Measurement } from '../results.js';
import type { Suite } from '../suite.js';
import { summarise, timeOnce, type Timing } from '../timing.js';
import { scaled } from '../workloads/generated.js';
import { anisotropic, convection, type Discretisation, poisson, surface } from '../workloads/systems.js';

interface System {
  readonly side: number;
  readonly A: SparseArray;
  readonly b: DenseArray;
}

interface Trial {
  readonly time: Timing;
  readonly residual: number;
}

type Measure = (bench: Bench, system: System) => Promise<Measurement>;

const RTOL = 1e-8;
/** Whole solves that are timed, after a first one, which loads or compiles the kernels. */
const SAMPLES = 3;

/** On a GPU, a short solve's time is much the host's, whose JavaScript is optimised only after many calls. */
const WARM_UP_MICROSECONDS = 1_000_000;

/** The peers, by the name of their method in `peers/solve.py`. */
const PEERS = {
  cupy: 'CuPy',
  cg: 'SciPy cg',
  splu: 'SciPy splu',
  spilu: 'SciPy spilu',
  classical: 'PyAMG',
  'root-node': 'PyAMG root-node',
};
type PeerMethod = keyof typeof PEERS;

const WHOLE_SOLVES = {
  'cg + amg': { krylov: cg, precondition: (A: SparseArray) => amg(A) },
  'gmres + ilu': { krylov: gmres, precondition: (A: SparseArray) => ilu(A, { dropTolerance: 1e-4 }) },
};

async function normOf(vector: DenseArray): Promise<number> {
  return (await vector.norm().read()).item();
}

/** CuPy's turn on CUDA, and the others' on a CPU. */
function peersFor(
  bench: Bench,
  methods: readonly PeerMethod[],
  request: Pick<System, 'A' | 'b'> & Record<'rtol' | 'iterations' | 'samples', number>,
  judge: (trial: Trial) => { time: Timing; check: Check },
): ReturnType<Bench['peers']> {
  const trialOf = (method: PeerMethod): PeerTrial =>
    method === 'cupy'
      ? bench.onCuda && (async () => judge(await bench.python.call<Trial>('solve', 'cupy_cg', request)))
      : bench.onCpu && (async () => judge(await bench.python.call<Trial>('solve', 'on_cpu', { ...request, method })));
  return bench.peers(Object.fromEntries(methods.map((method) => [PEERS[method], trialOf(method)])));
}

/** Whole calls of a fixed number of iterations, so planning and the final check are spread over them. */
const perIteration: Measure = async (bench, { side, A, b }) => {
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
  return {
    variant: 'cg iteration',
    time: each(time),
    check: checkThat(agree(best, Math.min(...history)), `the true residual, ${best}, is not the least in the history`),
    peers: await peersFor(bench, ['cupy', 'cg'], { A, b, rtol: 0, iterations, samples: SAMPLES }, (trial) => ({
      time: each(trial.time),
      check: checkThat(agree(trial.residual, last), `its residual is ${trial.residual}, and ours ${last}`),
    })),
    details: { iterations, 'early µs': Math.round(each(early).median) },
  };
};

/** A solve with its set-up. The peers are those that are quickest on the system. */
function toTolerance(variant: keyof typeof WHOLE_SOLVES, ...peers: PeerMethod[]): Measure {
  const { krylov, precondition } = WHOLE_SOLVES[variant];
  return async (bench, { A, b }) => {
    const { device } = bench;
    const rtol = A.dtype === 'f64' ? RTOL : 1e-3;
    const { indptr, indices, values } = (await A.read()).toCsr();
    // Nothing that one solve learns about the pattern may serve the next.
    const copy = (): SparseArray => fromCsr({ indptr, indices, values, shape: A.shape }, { device });
    const warmUp = bench.onCpu ? 0 : WARM_UP_MICROSECONDS * bench.options.scale;
    const samples: Record<'total' | 'set-up' | 'iterations', number>[] = [];
    let [count, residual, update] = [0, NaN, NaN];
    for (let [spent, isLast] = [0, false]; !isLast;) {
      using fresh = await copy().ready();
      const [made, setUp] = await timeOnce(device, () => precondition(fresh));
      using preconditioner = made;
      const [result, solving] = await timeOnce(device, () => krylov(fresh, b, { rtol, preconditioner }));
      using x = result.x;
      if (samples.push({ total: setUp + solving, 'set-up': setUp, iterations: solving }) > 1) spent += setUp + solving;
      isLast = samples.length > SAMPLES && spent >= warmUp;
      if (!isLast) continue;
      [count, residual] = [result.iterations, await normOf(b.sub(A.matmul(x)))];
      [, update] = await timeOnce(device, () => preconditioner.update(fresh));
    }
    const timed = samples.slice(-Math.max(SAMPLES, samples.length >> 1));
    const timeOf = (phase: keyof (typeof samples)[0]): Timing => summarise(timed.map((sample) => sample[phase]));
    const allowed = 1.01 * rtol * (await normOf(b));
    const check = (found: number): Check =>
      checkThat(found <= allowed, `its residual is ${found}, and ${allowed} is allowed`);
    const request = { A, b, rtol, iterations: A.shape[0], samples: 1 };
    return {
      variant,
      time: timeOf('total'),
      check: check(residual),
      peers: await peersFor(bench, A.dtype === 'f64' ? peers : [], request, (trial) => ({
        time: trial.time,
        check: check(trial.residual),
      })),
      phases: { 'set-up': timeOf('set-up').median, iterations: timeOf('iterations').median },
      details: {
        iterations: count,
        'first ms': Math.round(samples[0].total / 1000),
        'update ms': Math.round(update / 1000),
      },
    };
  };
}

interface Case {
  readonly name: string;
  readonly matrix: Discretisation;
  readonly dimensions: 2 | 3;
  readonly sides: Readonly<Record<'gpu' | 'cpu', readonly number[]>>;
  readonly measure: Measure;
}

const PLANE = { name: 'poisson', matrix: poisson(2), dimensions: 2 } as const;

const CASES: readonly Case[] = [
  { ...PLANE, sides: { gpu: [300, 2048], cpu: [300, 1024] }, measure: perIteration },
  {
    ...PLANE,
    sides: { gpu: [1024, 2048], cpu: [1024] },
    measure: toTolerance('cg + amg', 'cupy', 'classical', 'splu'),
  },
  {
    name: 'surface',
    matrix: surface,
    dimensions: 2,
    sides: { gpu: [708], cpu: [354] },
    measure: toTolerance('cg + amg', 'cupy', 'classical', 'splu'),
  },
  {
    name: 'poisson',
    matrix: poisson(3),
    dimensions: 3,
    sides: { gpu: [128], cpu: [64] },
    measure: toTolerance('cg + amg', 'cupy', 'classical', 'cg'),
  },
  {
    name: 'anisotropic',
    matrix: anisotropic,
    dimensions: 2,
    sides: { gpu: [512], cpu: [256] },
    measure: toTolerance('cg + amg', 'cupy', 'classical', 'root-node', 'splu'),
  },
  {
    name: 'convection',
    matrix: convection,
    dimensions: 2,
    sides: { gpu: [256], cpu: [256] },
    measure: toTolerance('gmres + ilu', 'spilu'),
  },
];

export const suite: Suite = {
  summary: 'An iteration of CG, and whole solves with multigrid or a threshold ILU, beside CuPy, SciPy and PyAMG',
  async run(bench) {
    for (const dtype of bench.dtypes(bench.device.defaultDType)) {
      for (const { name, matrix, dimensions, sides, measure } of CASES) {
        if (!bench.wants(measure === perIteration ? 'iteration' : 'whole', name, 'generated')) continue;
        for (const usual of bench.pick(sides.gpu, sides.cpu)) {
          const side = Math.max(scaled(usual, bench.options.scale, dimensions), 8);
          const workload = `${name} ${side}${dimensions === 2 ? '²' : '³'}`;
          await bench.attempt(workload, async () => {
            const A = await matrix(bench, side, dtype).ready();
            // Centred, so that the residual falls from the start, and the last iterate is about the best.
            const b = bench.random([A.shape[0]], dtype).sub(1);
            bench.report({ workload, dtype, entries: A.nnz, shape: A.shape }, await measure(bench, { side, A, b }));
          });
        }
      }
    }
  },
};
