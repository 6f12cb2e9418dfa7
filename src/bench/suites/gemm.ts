import type { DenseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import { matmul } from '../../api/products.js';
import { constant, forRange, input, int, kernel, memo, output, variable } from '../../compiler/language.js';
import { computeOf, type DType, epsilonOf } from '../../core/dtype.js';
import type { Bench } from '../bench.js';
import { backendOf, bufferOf, bytesIn, vectorFrom } from '../buffers.js';
import { type Check, checkClose } from '../check.js';
import { real } from '../peers/library.js';
import { Mkl, ROW_MAJOR } from '../peers/mkl.js';
import { cublas, CUDA_TYPES, hostScalar } from '../peers/nvidia.js';
import type { Suite } from '../suite.js';

/** [m, k] × [k, n], where either operand may be the transposed view of what is stored. */
interface Case {
  readonly name: string;
  readonly sizes: readonly [m: number, k: number, n: number];
  readonly transposes?: readonly [a: boolean, b: boolean];
  /** Its sums would pass the largest f16. */
  readonly isDeep?: boolean;
}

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
    { name: 'tall Vᵀ·w', sizes: [BASIS, length, 1], transposes: [true, false], isDeep: true },
    { name: 'wide W·w', sizes: [BASIS, length, 1], isDeep: true },
    { name: 'wide Wᵀ·y', sizes: [length, BASIS, 1], transposes: [true, false] },
    { name: 'tall Vᵀ·V', sizes: [BASIS, length, BASIS], transposes: [true, false], isDeep: true },
  ];
}

/** Terms that a check may sum, and the most elements that it looks at. */
const [CHECKED_TERMS, CHECKED_ELEMENTS] = [2 ** 25, 2 ** 13];

/** One thread sums this many terms of the check at most. A longer sum is left to a CPU's core. */
const LONGEST_ON_DEVICE = 2 ** 16;

const sampledProduct = memo((type: DType, transposeA: boolean, transposeB: boolean) =>
  kernel(
    'sampledProduct',
    { a: input(type as 'f64'), b: input(type as 'f64'), out: output('f64'), m: int, k: int, n: int, step: int },
    ({ a, b, out, m, k, n, step }, item) => {
      const [i, j, sum] = [item.mul(step).div(n), item.mul(step).rem(n), variable(constant('f64', 0))];
      forRange(0, k, (p) => {
        const x = a.at(transposeA ? p.mul(m).add(i) : i.mul(k).add(p));
        const y = b.at(transposeB ? j.mul(k).add(p) : p.mul(n).add(j));
        sum.set(sum.add(x.to('f64').mul(y.to('f64'))));
      });
      out.store(item, sum);
    },
  ),
);
