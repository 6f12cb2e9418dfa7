import type { DenseArray } from '../../api/arrays.js';
import { eye } from '../../api/sparse.js';
import { type DType, epsilonOf, isComplex, realOf } from '../../core/dtype.js';
import { describeCpu } from '../../devices/cpu/describe.js';
import { cpu } from '../../devices/cpu/device.js';
import { eigh, qr, svd } from '../../linalg/decompositions.js';
import type { Device } from '../../runtime/device.js';
import type { Bench } from '../bench.js';
import { type Check, checkThat } from '../check.js';
import type { PythonTrial } from '../peers/python.js';
import type { Suite } from '../suite.js';

/** Each gives its results in NumPy's order. */
const METHODS = { qr, eigh, svd };

type Method = keyof typeof METHODS;

/** The product that the results claim to equal, and those of its factors whose columns should be orthonormal. */
const CLAIMS: Record<Method, (results: DenseArray[]) => { product: DenseArray; bases: DenseArray[] }> = {
  qr: ([q, r]) => ({ product: q.matmul(r), bases: [q] }),
  eigh: ([values, vectors]) => ({ product: vectors.mul(values).matmul(vectors.H), bases: [vectors] }),
  svd: ([u, s, vt]) => ({ product: u.mul(s).matmul(vt), bases: [u, vt.H] }),
};

const SHAPES = { small: [32, 32], square: [600, 600], tall: [5000, 64], large: [1500, 1500] };

/** Errors, in the Frobenius norm, of up to this many ε for each root of the longer side. */
const SLACK = 20;

async function checkResults(method: Method, D: DenseArray, results: DenseArray[]): Promise<Check> {
  const wide = isComplex(D.dtype) ? 'c128' : 'f64';
  const [A, ...factors] = await Promise.all([D, ...results].map(async (array) => (await array.read()).astype(wide)));
  const { product, bases } = CLAIMS[method](factors);
  const gap = (actual: DenseArray, expected: DenseArray): number =>
    actual.sub(expected).norm().item() / expected.norm().item();
  const relative = Math.max(gap(product, A), ...bases.map((Q) => gap(Q.H.matmul(Q), eye(Q.shape[1]).toDense())));
  const allowed = SLACK * Math.sqrt(Math.max(...D.shape)) * epsilonOf(D.dtype);
  return { ...checkThat(relative <= allowed, `its residual or loss of orthogonality is ${relative}`), relative };
}

/** A CPU is pinned to its best tier. A small matrix's kernels would otherwise move up to it among the samples. */
function deviceFor({ device, onCpu }: Bench): Device {
  if (!onCpu) return device;
  const { threads, tier } = describeCpu(device);
  return cpu({ threads, tier });
}

async function measure(bench: Bench, method: Method, workload: string, shape: number[], dtype: DType): Promise<void> {
  const centred = (seed: number): DenseArray => bench.random(shape, realOf(dtype), seed).sub(1).astype(dtype);
  const entries = isComplex(dtype) ? centred(1).add(centred(2).mul({ re: 0, im: 1 })) : centred(1);
  const D = (method === 'eigh' ? entries.add(entries.H) : entries).to(deviceFor(bench));
  const trial = (library: string) => async () => {
    const { time, result } = await bench.python.call<PythonTrial<DenseArray[]>>('dense', library, { method, D });
    return { time, check: await checkResults(method, D, result) };
  };
  const decompose = (): DenseArray[] => Object.values(METHODS[method](D));
  const check = await checkResults(method, D, decompose());
  const time = await bench.time(() => decompose().forEach((result) => result.dispose()));
  const peers = await bench.peers({
    NumPy: bench.onCpu && trial('with_numpy'),
    CuPy: bench.onCuda && trial('with_cupy'),
  });
  bench.report({ workload, dtype, entries: shape[0] * shape[1], shape }, { variant: method, time, check, peers });
}

export const suite: Suite = {
  summary: 'qr, eigh and svd of dense matrices, beside NumPy and CuPy',
  async run(bench) {
    for (const [workload, sides] of Object.entries(SHAPES).filter(([name]) => bench.wants(name))) {
      const shape = sides.map((side) => Math.ceil(side * Math.sqrt(bench.options.scale)));
      const methods = (Object.keys(METHODS) as Method[]).filter((name) => name !== 'eigh' || sides[0] === sides[1]);
      for (const dtype of bench.dtypes(bench.device.defaultDType)) {
        if (!['f32', 'f64'].includes(realOf(dtype))) {
          bench.note(`The dense suite measures f32, f64, c64 and c128, not ${dtype}.`);
          continue;
        }
        for (const method of methods) {
          await bench.attempt(`${workload} ${dtype} ${method}`, () => measure(bench, method, workload, shape, dtype));
        }
      }
    }
  },
};
