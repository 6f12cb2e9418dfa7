import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { eigsh, expmMultiply, svds } from '../../linalg/index.js';
import type { Bench } from '../bench.js';
import { type Check, checkThat } from '../check.js';
import type { PythonTrial } from '../peers/python.js';
import type { Measurement } from '../results.js';
import type { Suite } from '../suite.js';
import { rmat, stencil5, uniform } from '../workloads/generated.js';

const RTOL = 1e-8;

/** Calls that are timed, after the one that is checked. */
const SAMPLES = 3;

/** The |t|·‖A‖ of the exponential. */
const SPAN = 50;

/** An operation, how many values it finds, and its result as a peer gives it, with a check that needs no peer. */
interface Work {
  readonly k?: number;
  run(A: SparseArray, b: DenseArray, k: number): Promise<unknown>;
  checked(A: SparseArray, b: DenseArray, k: number): Promise<{ result: DenseArray; check: Check; products?: number }>;
}

function checkNear(found: DenseArray, expected: DenseArray): Check {
  const relative = found.sub(expected).norm().item<number>() / expected.norm().item<number>();
  return { ...checkThat(relative <= 100 * RTOL, `it is out by ${relative}`), relative };
}

const WORKS: Record<string, Work> = {
  eigsh: {
    k: 10,
    run: (A, _, k) => eigsh(A, { k, rtol: RTOL }),
    async checked(A, _, k) {
      const { values, vectors, iterations } = await eigsh(A, { k, rtol: RTOL });
      return { result: values, check: checkNear(A.matmul(vectors), vectors.mul(values)), products: iterations };
    },
  },
  svds: {
    k: 30,
    run: (A, _, k) => svds(A, { k, rtol: RTOL }),
    async checked(A, _, k) {
      const { u, s, vt, iterations } = await svds(A, { k, rtol: RTOL });
      return { result: s.slice([null, null, -1]), check: checkNear(A.T.matmul(u), vt.T.mul(s)), products: iterations };
    },
  },
  expmMultiply: {
    run: (A, b) => expmMultiply(A, b),
    async checked(A, b) {
      const result = await expmMultiply(A, b);
      const inTwoSteps = await expmMultiply(A, await expmMultiply(A, b, { t: 0.3 }), { t: 0.7 });
      return { result, check: checkNear(result, inTwoSteps) };
    },
  },
};

async function measure(bench: Bench, work: string, A: SparseArray): Promise<Measurement> {
  const { run, checked } = WORKS[work];
  const [b, k] = [bench.random([A.shape[1]], A.dtype), Math.min(WORKS[work].k ?? 1, Math.floor(A.shape[0] / 4) || 1)];
  const { result, check, products } = await checked(A, b, k);
  const time = await bench.time(() => run(A, b, k), { samples: SAMPLES, warmUp: !bench.onCpu });
  const least = result.abs().min().item<number>();
  const trial = (library: string) => async () => {
    const reply = await bench.python.call<PythonTrial>('spectra', 'with_library', {
      library,
      work,
      A,
      b,
      k,
      rtol: RTOL,
      least,
    });
    return { time: reply.time, check: checkNear(reply.result.to(bench.device), result) };
  };
  const peers = await bench.peers({
    SciPy: bench.onCpu && trial('SciPy'),
    CuPy: bench.onCuda && work !== 'expmMultiply' && trial('CuPy'),
  });
  return { variant: work, time, check, peers, details: { products } };
}

export const suite: Suite = {
  summary: 'The largest eigenvalues and singular values, and the exponential, beside SciPy or CuPy',
  suits: ({ capabilities }) => capabilities.f64 && !capabilities.isAsync,
  async run(bench) {
    const workloads = [
      stencil5(bench.pick(1000, 200)),
      rmat(bench.pick(19, 16)),
      uniform(bench.pick(100_000, 10_000), 100),
    ];
    await bench.forEachMatrix(workloads, ['f64'], async (A, report) => {
      const symmetric = A.add(A.T);
      report(await measure(bench, 'eigsh', symmetric));
      report(await measure(bench, 'svds', A));
      const norm = symmetric.norm({ ord: 1 }).item<number>();
      report(await measure(bench, 'expmMultiply', symmetric.mul(-SPAN / norm)));
    });
  },
};
