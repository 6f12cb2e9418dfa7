import type { DenseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import { matmul } from '../../api/products.js';
import { constant, forRange, input, int, kernel, memo, output, variable } from '../../compiler/language.js';
import { computeOf, type DType, epsilonOf, isFloat } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { packStrided } from '../../kernels/dense/strided.js';
import { fetchFrom } from '../../runtime/perform.js';
import type { Bench } from '../bench.js';
import { backendOf, bufferOf, bytesIn } from '../buffers.js';
import { type Check, checkClose } from '../check.js';
import { Library, real } from '../peers/library.js';
import { Mkl, ROW_MAJOR } from '../peers/mkl.js';
import { cublas, cublasProduct, hostScalar } from '../peers/nvidia.js';
import type { Suite } from '../suite.js';
import type { Timing } from '../timing.js';

/** [m, k] × [k, n], where either operand may be the transposed view of what is stored. */
interface Case {
  readonly name: string;
  readonly sizes: readonly [m: number, k: number, n: number];
  readonly transposes?: readonly [a: boolean, b: boolean];
}

type Float = 'f16' | 'f32' | 'f64';

/** A longer sum of values near 1 would pass the largest f16. */
const LONGEST_F16_SUM = 2 ** 15;

/** Vectors in a Krylov basis. */
const BASIS = 30;

function casesFor(bench: Bench): Case[] {
  const { scale } = bench.options;
  const side = 8 * Math.ceil((bench.pick(4096, 2048) * Math.sqrt(scale)) / 8);
  const length = Math.ceil(bench.pick(2 ** 22, 2 ** 20) * scale);
  return [
    { name: 'square', sizes: [side, side, side] },
    { name: 'square A·Bᵀ', sizes: [side, side, side], transposes: [false, true] },
    { name: 'square odd', sizes: [side - 1, side - 1, side - 1] },
    { name: 'vector A·x', sizes: [2 * side, 2 * side, 1] },
    { name: 'vector Aᵀ·x', sizes: [2 * side, 2 * side, 1], transposes: [true, false] },
    { name: 'tall V·y', sizes: [length, BASIS, 1] },
    { name: 'tall Vᵀ·w', sizes: [BASIS, length, 1], transposes: [true, false] },
    { name: 'wide W·w', sizes: [BASIS, length, 1] },
    { name: 'wide Wᵀ·y', sizes: [length, BASIS, 1], transposes: [true, false] },
    { name: 'tall Vᵀ·V', sizes: [BASIS, length, BASIS], transposes: [true, false] },
  ];
}

/** The most elements that a check looks at, and the terms that one of its items sums. */
const [SAMPLES, PIECE] = [1000, 1024];

/** In f64, by the definition: pieces of the sums of every `step`th element of the product. */
const sampledProduct = memo((type: Float, transposeA: boolean, transposeB: boolean) =>
  kernel(
    'sampledProduct',
    { a: input(type), b: input(type), out: output('f64'), m: int, k: int, n: int, step: int },
    ({ a, b, out, m, k, n, step }, item) => {
      const [element, from] = [item.div(k.ceilDiv(PIECE)).mul(step), item.rem(k.ceilDiv(PIECE)).mul(PIECE)];
      const [i, j, sum] = [element.div(n), element.rem(n), variable(constant('f64', 0))];
      forRange(from, from.add(PIECE).min(k), (p) => {
        const x = a.at(transposeA ? p.mul(m).add(i) : i.mul(k).add(p));
        const y = b.at(transposeB ? j.mul(k).add(p) : p.mul(n).add(j));
        sum.set(sum.add(x.to('f64').mul(y.to('f64'))));
      });
      out.store(item, sum);
    },
  ),
);

/** A check of any claimed product of these stored operands, whose terms are positive, on a sample of its elements. */
async function checkerOf(problem: Case, stored: DenseArray[]): Promise<(C: DenseArray) => Promise<Check>> {
  const [[m, k, n], transposes] = [problem.sizes, problem.transposes ?? [false, false]];
  const dtype = stored[0].dtype as Float;
  const [a, b] = backendOf(stored[0]).capabilities.f64
    ? stored
    : await Promise.all(stored.map((array) => array.read()));
  // An odd step visits every position within a tile.
  const step = Math.floor((m * n) / Math.min(SAMPLES, 2 ** 28 / k)) | 1;
  const [samples, pieces] = [Math.ceil((m * n) / step), Math.ceil(k / PIECE)];
  const partial = await fetchFrom('check', backendOf(a), (job) => {
    const out = job.alloc('f64', samples * pieces);
    const args = { a: bufferOf(a), b: bufferOf(b), out, m, k, n, step };
    job.run(sampledProduct(dtype, transposes[0], transposes[1]), out.length, args, samples * k);
    return job.read(out);
  });
  const sums = sequence(samples).map((at) => partial.subarray(at * pieces, (at + 1) * pieces).reduce((x, y) => x + y));
  // Rounding errors add up like a random walk, and the result is rounded once more.
  const rtol = 4 * Math.sqrt(k) * epsilonOf(computeOf(dtype)) + epsilonOf(dtype);
  return async (C) => {
    const sampled = await fetchFrom('check', backendOf(C), (job) =>
      job.read(packStrided(job, { buffer: bufferOf(C), shape: [samples], strides: [step] }, computeOf(dtype))),
    );
    return checkClose(dense.from(sampled), dense.from(sums), { rtol });
  };
}

function cublasCalls(
  bench: Bench,
  { sizes: [, , n], transposes = [false, false] }: Case,
  [a, b, c]: DenseArray[],
): (() => void)[] {
  const { library, handle } = cublas(bench);
  const { dtype } = a;
  const [one, zero, opA] = [hostScalar(dtype, 1), hostScalar(dtype, 0), Number(transposes[0])];
  const general = cublasProduct(bench, a, b, c, transposes);
  if (n > 1 || dtype === 'f16') return [general];
  const [rows, columns] = a.shape;
  const name = dtype === 'f64' ? 'Dgemv_v2' : 'Sgemv_v2';
  return [general, library.prepare(name, handle, 1 - opA, columns, rows, one, a, columns, b, 1, zero, c, 1)];
}

/** `CBLAS_TRANSPOSE`, for an operand as it is. One more transposes it. */
const CBLAS_AS_IS = 111;

/** MKL's dense routines, on as many threads as we have. They return nothing, so there is no status to check. */
function openCblas(bench: Bench): Library {
  const { library } = new Mkl(bench);
  return new Library(library['loaded'], 'cblas_', <T>(call: () => T) => (call(), 0 as T));
}

function mklCalls(
  bench: Bench,
  { sizes: [m, k, n], transposes = [false, false] }: Case,
  [a, b, c]: DenseArray[],
): (() => void)[] {
  const { dtype } = a;
  const cblas = openCblas(bench);
  const [letter, one, zero] = [dtype === 'f64' ? 'd' : 's', real(dtype, 1), real(dtype, 0)];
  const [opA, opB] = transposes.map((transposed) => CBLAS_AS_IS + Number(transposed));
  if (n === 1)
    return [cblas.prepare(`${letter}gemv`, ROW_MAJOR, opA, ...a.shape, one, a, a.shape[1], b, 1, zero, c, 1)];
  return [cblas.prepare(`${letter}gemm`, ROW_MAJOR, opA, opB, m, n, k, one, a, a.shape[1], b, b.shape[1], zero, c, n)];
}

async function measure(bench: Bench, problem: Case, dtype: DType): Promise<void> {
  const { name, sizes, transposes = [false, false] } = problem;
  const [m, k, n] = sizes;
  const stored = [transposes[0] ? [k, m] : [m, k], transposes[1] ? [n, k] : [k, n]].map((shape, seed) =>
    bench.random(shape, dtype, seed),
  );
  const [A, B] = stored.map((array, side) => (transposes[side] ? array.T : array));
  const blank = (): DenseArray => dense.full([m, n], NaN, { dtype, device: bench.device });
  const check = await checkerOf(problem, stored);

  const trial = (callsOf: typeof mklCalls) => async () => {
    const [C, times] = [blank(), [] as Timing[]];
    for (const run of callsOf(bench, problem, [...stored, C])) times.push(await bench.time(run));
    return { time: times.sort((x, y) => x.median - y.median)[0], check: await check(C) };
  };
  const out = blank();
  const time = await bench.time(() => matmul(A, B, { out }));
  const peers = await bench.peers({
    cuBLAS: bench.onCuda && trial(cublasCalls),
    MKL: bench.onCpu && dtype !== 'f16' && trial(mklCalls),
  });
  const work = n === 1 ? { variant: 'matrix × vector' } : { variant: 'matrix × matrix', flops: 2 * m * n * k };
  bench.report(
    { workload: name, dtype, entries: m * k, shape: [m, k] },
    { ...work, time, check: await check(out), bytes: bytesIn(...stored, out), peers },
  );
}

export const suite: Suite = {
  summary: 'dense × dense, square and tall, beside cuBLAS and MKL',
  async run(bench) {
    for (const problem of casesFor(bench).filter(({ name }) => bench.wants(name, name.split(' ')[0]))) {
      for (const dtype of bench.dtypes('f32', 'f64', ...bench.pick<DType[]>(['f16'], []))) {
        if (!isFloat(dtype)) bench.note(`The gemm suite measures f16, f32 and f64, not ${dtype}.`);
        else if (dtype !== 'f16' || problem.sizes[1] <= LONGEST_F16_SUM) {
          await bench.attempt(`${problem.name} ${dtype}`, () => measure(bench, problem, dtype));
        }
      }
    }
  },
};
