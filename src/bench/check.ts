/** Checking an answer where it lies, so that a large one never crosses to the host. */
import type { DenseArray, SparseArray } from '../api/arrays.js';
import { Opener } from '../api/call.js';
import * as dense from '../api/dense.js';
import { rowMajor } from '../arrays/array.js';
import {
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  scalar,
  variable,
} from '../compiler/language.js';
import { epsilonOf } from '../core/dtype.js';
import { DTypeError } from '../core/errors.js';
import { sameList, sizeOf } from '../core/shape.js';
import { cpu } from '../devices/cpu/device.js';
import { fetchFrom } from '../runtime/perform.js';
import { backendOf, bufferOf, csrOf, vectorFrom } from './buffers.js';

export interface Check {
  readonly passed: boolean;
  /** The largest error, and the largest beside its expected value. */
  readonly absolute?: number;
  readonly relative?: number;
  /** What is wrong, if anything is. */
  readonly message?: string;
}

/** An element may be off by atol + rtol·|expected| + its own element of `bound`. */
export interface Tolerance {
  readonly rtol?: number;
  readonly atol?: number;
  readonly bound?: DenseArray;
}

/** A check that a suite has made for itself. */
export function checkThat(passed: boolean, message: string): Check {
  return passed ? { passed } : { passed, message };
}

/** Items that share a comparison. Each reports its own worst errors, and the host takes the worst of those. */
const ITEMS = { gpu: 2 ** 14, cpu: 64 };

const f64 = (value: number): Expr => constant('f64', value);

const compare = memo((bounded: boolean) =>
  kernel(
    'compare',
    {
      actual: input('f64'),
      expected: input('f64'),
      bound: input('f64'),
      rtol: scalar('f64'),
      atol: scalar('f64'),
      length: int,
      itemStride: int,
      step: int,
      reach: int,
      findings: output('f64'),
    },
    ({ actual, expected, bound, rtol, atol, length, itemStride, step, reach, findings }, item) => {
      const [absolute, relative, wrong] = [variable(f64(0)), variable(f64(0)), variable(f64(0))];
      const first = item.mul(itemStride);
      const visit = (at: Expr): void => {
        const [got, want] = [actual.at(at), expected.at(at)];
        const same = got.eq(want).or(got.isNaN().and(want.isNaN()));
        const error = same.select(f64(0), got.sub(want).abs());
        const size = want.abs();
        const allowed = rtol
          .mul(size)
          .add(atol)
          .add(bounded ? bound.at(at) : 0);
        absolute.set(absolute.max(error));
        relative.set(relative.max(same.or(size.eq(0)).select(f64(0), error.div(size))));
        wrong.set(
          wrong.add(
            same
              .or(error.le(allowed).and(error.lt(Infinity)))
              .not()
              .to('f64'),
          ),
        );
      };
      forRange(first, first.add(reach).min(length), visit, step);
      [absolute, relative, wrong].forEach((finding, k) => findings.store(item.mul(3).add(k), finding));
    },
  ),
);

/** `array` beside `other`, or on the CPU if that device has no f64. */
async function beside<T extends DenseArray | SparseArray>(array: T, other: DenseArray | SparseArray): Promise<T> {
  const target = backendOf(other).capabilities.f64 ? other.device : cpu();
  using readable = backendOf(array).capabilities.isAsync ? ((await array.read()) as T) : undefined;
  return (readable ?? array).to(target) as T;
}

/** Compares real arrays, on any devices, element by element. NaN matches NaN, and an infinity only itself. */
export async function checkClose(actual: DenseArray, expected: DenseArray, tolerance: Tolerance): Promise<Check> {
  if (!sameList(actual.shape, expected.shape)) {
    return checkThat(false, `its shape is [${actual.shape}], not [${expected.shape}]`);
  }
  const { rtol = 0, atol = 0 } = tolerance;
  using got = await beside(actual, expected);
  using want = await beside(expected, expected);
  using bound = tolerance.bound && (await beside(tolerance.bound, expected));
  const device = backendOf(want);
  const length = sizeOf(want.shape);
  const items = Math.min(ITEMS[device.capabilities.schedule], length);

  const findings = await fetchFrom('check', device, function* (job) {
    const [actual, expected, limit] = [got, want, bound].map(
      (array) => array && rowMajor(job, new Opener('check').dense(array), 'f64'),
    );
    const run = Math.ceil(length / items);
    const walk = job.onGpu ? { itemStride: 1, step: items, reach: length } : { itemStride: run, step: 1, reach: run };
    const findings = job.alloc('f64', 3 * items);
    const args = { actual, expected, bound: limit, rtol, atol, length, findings, ...walk };
    job.run(compare(limit !== undefined), items, args, length);
    return yield* job.read(findings);
  });

  let [absolute, relative, wrong] = [0, 0, 0];
  for (let at = 0; at < findings.length; at += 3) {
    absolute = Math.max(absolute, findings[at]);
    relative = Math.max(relative, findings[at + 1]);
    wrong += findings[at + 2];
  }
  return { ...checkThat(wrong === 0, `${wrong} of ${length} values are outside the tolerance`), absolute, relative };
}

/** From this many entries on, the reference product is a kernel on the matrix's device. */
const LEAST_FOR_KERNEL = 2 ** 20;

/** The least normal f32. A product below it may lose all of its digits, or on some GPUs be flushed to zero. */
const UNDERFLOW = { f32: 2 ** -126, f64: 2 ** -1022 };

type Float = keyof typeof UNDERFLOW;

/** One thread a row, in `wide`: A·x, or with `bounding`, the error that each row is allowed. */
const referenceProduct = memo((type: Float, wide: Float, bounding: boolean) =>
  kernel(
    'referenceProduct',
    { ptr: input('i32'), idx: input('i32'), values: input(type), x: input(type), y: output(wide) },
    ({ ptr, idx, values, x, y }, row) => {
      const [begin, end, sum] = [ptr.at(row), ptr.at(row.add(1)), variable(constant(wide, 0))];
      forRange(begin, end, (at) => {
        const term = values
          .at(at)
          .to(wide)
          .mul(x.at(idx.at(at)).to(wide));
        sum.set(sum.add(bounding ? term.abs() : term));
      });
      const length = end.sub(begin).to(wide);
      y.store(row, bounding ? length.add(2).mul(epsilonOf(type)).mul(sum).add(length.mul(UNDERFLOW[type])) : sum);
    },
  ),
);

async function referenceByKernel(A: SparseArray, x: DenseArray, bounding: boolean): Promise<DenseArray> {
  const wide = backendOf(A).capabilities.f64 ? 'f64' : 'f32';
  using reference = vectorFrom(backendOf(A), wide, A.shape[0], (job) => {
    const [csr, y] = [csrOf(A), job.alloc(wide, A.shape[0])];
    job.run(referenceProduct(A.dtype as Float, wide, bounding), csr.rows, { ...csr, x: bufferOf(x), y }, csr.nnz);
    return y;
  });
  return await beside(reference, reference);
}

async function referenceByLoop(A: SparseArray, x: DenseArray): Promise<DenseArray[]> {
  using hostA = await A.read();
  using hostX = await x.read();
  const [{ indptr, indices, values }, vector] = [hostA.toCsr(), hostX.toTypedArray()];
  const [product, bound] = [new Float64Array(A.shape[0]), new Float64Array(A.shape[0])];
  for (let row = 0; row < product.length; row++) {
    let magnitude = 0;
    for (let at = indptr[row]; at < indptr[row + 1]; at++) {
      const term = values[at] * vector[indices[at]];
      product[row] += term;
      magnitude += Math.abs(term);
    }
    const length = indptr[row + 1] - indptr[row];
    bound[row] = (length + 2) * epsilonOf(A.dtype) * magnitude + length * UNDERFLOW[A.dtype as Float];
  }
  return [dense.from(product), dense.from(bound)];
}

/**
 * A check of any claimed A·x, for a matrix of f32 or f64 in compressed rows: each row must be within
 * (length + 2)·ε·Σ|aᵢⱼ·xⱼ| of a sum in f64. A large matrix on a device with no f64 is summed there in f32: each sum
 * errs by at most half of that bound. It holds two vectors until the enclosing scope ends.
 */
export async function productChecker(A: SparseArray, x: DenseArray): Promise<(y: DenseArray) => Promise<Check>> {
  if (!(A.dtype in UNDERFLOW)) throw new DTypeError(`bench: y = A·x is measured in f32 and f64, not ${A.dtype}.`);
  await A.ready();
  const [expected, bound] =
    A.nnz >= LEAST_FOR_KERNEL
      ? [await referenceByKernel(A, x, false), await referenceByKernel(A, x, true)]
      : await referenceByLoop(A, x);
  return (y) => checkClose(y, expected, { bound });
}
