/**
 * The arrays and the plan as users see them. Their types refer to one another, so they are declared together. Each
 * method only says what it takes, and passes through the door to its operation.
 */
import { type Dense, type Sparse, type Tensor, transposed } from '../arrays/array.js';
import { checkFormat, type Format, type FormatName, type LevelFormat, nameOf } from '../arrays/format.js';
import type { IndexList, Nested, TypedArray, Values } from '../arrays/input.js';
import { checkDType, type DType, isComplex } from '../core/dtype.js';
import { ArgumentError, DTypeError } from '../core/errors.js';
import { checkArgumentCount, checkFinite, isPlain } from '../core/options.js';
import type { Scalar } from '../core/scalar.js';
import { checkPermutation, type Shape } from '../core/shape.js';
import type { Level } from '../core/level.js';
import { BINARY, type Term, UNARY } from '../kernels/map/term.js';
import { applyNamed, astype, clip, mapStored } from '../ops/elementwise/map.js';
import { type GpuBuffer, lendBuffer } from '../ops/gpu-buffer.js';
import { fillOf, get, item, type NestedList, summarize, toArray, toTypedArray } from '../ops/inspect.js';
import { matmul } from '../ops/products/matmul.js';
import type { CustomSemiring, SemiringName } from '../ops/products/semiring.js';
import { cumsum, type CumsumOptions } from '../ops/reduce/cumsum.js';
import {
  type AxisOptions,
  norm,
  normalize,
  type NormalizeOptions,
  type NormOptions,
  scale,
  softmax,
} from '../ops/reduce/norms.js';
import { reduce, type ReduceOptions } from '../ops/reduce/reduce.js';
import {
  countNonzero,
  extreme,
  indexOfExtreme,
  mean,
  spread,
  type Statistic,
  sum,
  truth,
} from '../ops/reduce/statistics.js';
import { applyPlan } from '../ops/spmv/apply.js';
import { type HybridData, toHybrid } from '../ops/spmv/export.js';
import { plan, type PlanDescription, type Planned, type PlanOptions } from '../ops/spmv/plan.js';
import { asFormat, prune, toDense, withFill, withValues } from '../ops/structure/convert.js';
import { type CoordsData, type CsrData, levelsOf, toCoords, toCsr, tree } from '../ops/structure/export.js';
import { reshape } from '../ops/structure/reshape.js';
import { resize } from '../ops/structure/resize.js';
import { share, type SharedHandle } from '../ops/structure/share.js';
import { diagonal, type Slice, slice, triangle } from '../ops/structure/slice.js';
import { sortAlong, type SortOptions } from '../ops/structure/sort.js';
import { compress, take } from '../ops/structure/take.js';
import { keepTop, type TopKOptions } from '../ops/structure/top-k.js';
import { copyFrom, put, type PutOptions } from '../ops/structure/write.js';
import { moveTo, readBack } from '../ops/transfer.js';
import { checkDevice } from '../runtime/backend.js';
import type { Device, StreamOptions } from '../runtime/device.js';
import { call, callAsync, classes, isRecord, Opener, RECORD, type Signature, takes } from './call.js';
import { checkNotDisposed, Handle } from './handle.js';
import {
  callNamed,
  listed,
  openBound,
  openFactors,
  openOut,
  openProduct,
  openStored,
  openValues,
  ready,
} from './operands.js';
import { AXIS, NORM, OUT, PRODUCT, REDUCE, SPREAD, STREAM } from './option-names.js';
import type { UnaryMethods } from './unary.js';

export type AnyArray = DenseArray | SparseArray;

/** An array, which is broadcast, or a scalar. */
export type Operand = DenseArray | SparseArray | Scalar;

export interface ElementwiseOptions extends StreamOptions {
  /** Where a dense result is written, in place of a new array. It may be an operand, and it is returned. */
  readonly out?: DenseArray;
}

/** `Winner` if some operand is sure to have `Mark`, `Otherwise` if none can, and either if that is not known. */
type Prevailing<Operands extends readonly unknown[], Mark, Winner, Otherwise> = true extends {
  [K in keyof Operands]: [Operands[K]] extends [Mark] ? true : false;
}[number]
  ? Winner
  : [Extract<Operands[number], Mark>] extends [never]
    ? Otherwise
    : Winner | Otherwise;

/** A sparse result of these operands has as many axes as any of them. */
export type SparseLike<Operands extends readonly unknown[]> = true extends {
  [K in keyof Operands]: typeof MANY_AXES extends keyof Operands[K] ? true : false;
}[number]
  ? SparseTensor
  : SparseArray;

/** The array that most operations give for a list of operands of these types: dense if any is. */
export type Combined<Operands extends readonly unknown[]> = Prevailing<
  Operands,
  { put: unknown },
  DenseArray,
  SparseLike<Operands>
>;

/** The array that `mul`, `div` and `and` give for a list of operands of these types: sparse if any is. */
export type Multiplied<Operands extends readonly unknown[]> = Prevailing<
  Operands,
  { nnz: unknown },
  SparseLike<Operands>,
  DenseArray
>;

/** What a reduction gives. It is dense, unless it leaves two or more axes of a sparse array. */
export type Reduced = DenseArray | SparseArray;

declare const MANY_AXES: unique symbol;

type ReductionOfTensor<Options> = (
  options: Options & Required<Pick<ReduceOptions, 'axis'>>,
) => DenseArray | SparseTensor;

/** A reduction along only some axes may leave two. */
interface TensorMethods
  extends
    Readonly<
      Record<
        'sum' | 'mean' | 'min' | 'max' | 'argmin' | 'argmax' | 'countNonzero' | 'any' | 'all',
        ReductionOfTensor<ReduceOptions>
      >
    >,
    Readonly<Record<'variance' | 'std', ReductionOfTensor<VarianceOptions>>> {
  readonly norm: ReductionOfTensor<NormOptions>;
  readonly [MANY_AXES]?: true;
}

/** The type of a sparse array that may have three axes or more, whose reductions along an axis may be sparse. */
export type SparseTensor = TensorMethods & SparseArray;

/** The type of a sparse array of this shape. */
export type SparseOfShape<S extends Shape> = S extends readonly [number, number, number, ...number[]]
  ? SparseTensor
  : SparseArray;

export interface VarianceOptions extends ReduceOptions {
  /** The sum of squares is divided by the count less this: by default 0. Use 1 for a sample's unbiased variance. */
  readonly ddof?: number;
}

export interface ScaleOptions extends StreamOptions {
  /** A factor for each row. */
  readonly rows?: DenseArray | Values;
  /** A factor for each column. */
  readonly cols?: DenseArray | Values;
}

interface SelectOptions extends StreamOptions {
  readonly axis?: number;
}

export interface ApplyOptions extends StreamOptions {
  /** Scales the product. By default 1. */
  readonly alpha?: Scalar;
  /** Scales what `out` held. By default 0, and then `out` is not read. */
  readonly beta?: Scalar;
  /** Where the result goes, so that a loop allocates nothing. It may be an operand too. */
  readonly out?: DenseArray;
  /** What stands for sum and times. By default `'plus-times'`, the only one with a use for `alpha` and `beta`. */
  readonly semiring?: SemiringName | CustomSemiring;
  /**
   * The positions to compute, in an array of the result's shape: those that a sparse one stores (bar a stored `false`),
   * or where a dense one is not 0. A sparse result stores no others, and a dense one has the semiring's zero there.
   */
  readonly mask?: AnyArray;
  /** Computes the positions that `mask` does not mark, in place of those that it does. */
  readonly complement?: boolean;
}

/** `matmul` and a plan's `apply` take the same options. */
export type MatmulOptions = ApplyOptions;

/** A sparse result has no `out` to write to, and so no `beta`. */
export type SparseMatmulOptions = Omit<MatmulOptions, 'out' | 'beta'>;

/** Arithmetic and comparisons, element by element. The other operand is a scalar, or an array that is broadcast. */
interface BinaryMethods {
  /** The sum. */
  add<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The difference. */
  sub<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The product. With a sparse operand it is sparse. */
  mul<B extends Operand>(other: B, options?: ElementwiseOptions): Multiplied<[this, B]>;
  /** The quotient, always in floats. With a sparse operand it is sparse. */
  div<B extends Operand>(other: B, options?: ElementwiseOptions): Multiplied<[this, B]>;
  /** The power. An integer array stays so unless the exponent is a fraction or a negative number. */
  pow<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The floored remainder, which has the divisor's sign. A divisor of 0 gives NaN, or for integers 0. */
  mod<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The quotient, rounded down. For integers, a divisor of 0 gives 0. */
  floorDiv<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The smaller, or NaN if either is. */
  minimum<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The larger, or NaN if either is. */
  maximum<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The root of the sum of the two squares, with no overflow on the way. */
  hypot<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** The angle of the point whose y is the first operand and whose x is the second. */
  atan2<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether the operands are equal. */
  eq<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether the operands differ. */
  ne<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether the first operand is less. */
  lt<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether the first operand is less or equal. */
  le<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether the first operand is greater. */
  gt<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether the first operand is greater or equal. */
  ge<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether neither operand is 0. With a sparse operand it is sparse. */
  and<B extends Operand>(other: B, options?: ElementwiseOptions): Multiplied<[this, B]>;
  /** Whether either operand is not 0. */
  or<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
  /** Whether just one operand is not 0. */
  xor<B extends Operand>(other: B, options?: ElementwiseOptions): Combined<[this, B]>;
}

/* eslint-disable @typescript-eslint/no-unsafe-declaration-merging -- The loop makes them, from the lists that a term's come from. */
interface ElementwiseMethods extends UnaryMethods<ElementwiseOptions>, BinaryMethods {}
abstract class ElementwiseMethods extends Handle {}
/* eslint-enable @typescript-eslint/no-unsafe-declaration-merging */

for (const name of [...UNARY, ...BINARY]) {
  const others = (BINARY as readonly string[]).includes(name) ? 1 : 0;
  const { [name]: value } = {
    [name](this: AnyArray, ...given: unknown[]): AnyArray {
      return callNamed(name, given, others, this);
    },
  };
  Object.defineProperty(ElementwiseMethods.prototype, name, { value, writable: true, configurable: true });
}

/** What dense and sparse arrays share. */
abstract class ArrayMethods extends ElementwiseMethods {
  /** @internal */
  readonly [RECORD]: Tensor;

  /** @internal */
  constructor(record: Tensor) {
    if (!isRecord(record))
      throw new ArgumentError('An array is made by a function, such as dense.from() or sparse.fromTriplets().');
    super(record.device, record.data);
    this[RECORD] = record;
  }

  get shape(): Shape {
    return [...this[RECORD].shape];
  }

  get dtype(): DType {
    return this[RECORD].dtype;
  }

  get device(): Device {
    return this[RECORD].device;
  }

  /** A view with the axes reversed. */
  get T(): this {
    return this.transpose();
  }

  /** A view whose axis k is this array's axis `axes[k]`. By default the axes are reversed. */
  transpose(axes?: readonly number[]): this {
    return this.#derive('transpose', arguments, takes(1), (self) =>
      transposed(self, axes === undefined ? axes : checkPermutation('transpose', axes, self.shape.length)),
    );
  }

  /** A copy on another device. On the same device it is a view, with a handle of its own. */
  to(device: Device, options?: StreamOptions): this {
    return this.#derive('to', arguments, takes(1, ['stream']), (self) =>
      moveTo(self, checkDevice('to', device), options),
    );
  }

  /** The array on the CPU, as it is now, from any device. */
  read(): Promise<this> {
    return callAsync('read', arguments, takes(0), (open, task) =>
      readBack(task, open.array(this, 'the array')),
    ) as never;
  }

  /** Waits until the array has been made, so that `nnz` is known. Only WebGPU and a background CPU ever have to. */
  ready(): Promise<this> {
    return ready(this, arguments, (open) => open.array(this, 'the array'));
  }

  /** The values as nested lists. TypeScript can be told their depth, as in `toArray<number[][]>()`. */
  toArray<T extends NestedList = NestedList>(): T {
    return call('toArray', arguments, takes(0), (open) => toArray(open.array(this, 'the array'))) as T;
  }

  /** The value of an array that has just one. */
  item<T extends Scalar = number>(): T {
    return call('item', arguments, takes(0), (open) => item(open.array(this, 'the array'))) as T;
  }

  /** The value at a position. A negative index counts from the end. */
  get<T extends Scalar = number>(...indices: number[]): T {
    return call('get', [], takes(0), (open) => get(open.array(this, 'the array'), indices)) as T;
  }

  /** A summary, with the first and last entries. */
  override toString(): string {
    checkArgumentCount('toString', arguments, 0);
    return this.disposed ? `${this.constructor.name} (disposed)` : summarize(this[RECORD]);
  }

  /** An array of one value compares as that value. Otherwise `x.norm() < 1` would compare a string, and be false. */
  [Symbol.toPrimitive](hint: string): Scalar | string {
    if (hint === 'string' || (hint === 'default' && this[RECORD].shape.length > 0)) return this.toString();
    const value = this.item<Scalar>();
    if (typeof value !== 'object') return value;
    throw new DTypeError(`item: JavaScript's operators take no ${this.dtype}. Use item(), which gives { re, im }.`);
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }

  /** A copy in another dtype. Floats become integers by truncation, and complex numbers real by their real part. */
  astype(dtype: DType, options?: StreamOptions): this {
    return this.#derive('astype', arguments, takes(1, STREAM), (self) =>
      astype('astype', self, checkDType('astype', dtype), { stream: options?.stream }),
    );
  }

  /** A copy of the real parts. */
  get real(): this {
    return callNamed('real', [], 0, this);
  }

  /** A copy of the imaginary parts. */
  get imag(): this {
    return callNamed('imag', [], 0, this);
  }

  /** The conjugate transpose: a view if the array is real, and otherwise a copy. */
  get H(): this {
    return this.#derive('H', [], takes(0), (self) =>
      transposed(isComplex(self.dtype) ? applyNamed('conj', [self]) : self),
    );
  }

  /** A function of the stored entries alone, as one kernel. The pattern is shared, and the fill stays. */
  mapStored(fn: (value: Term) => Term | Scalar, options?: StreamOptions): this;
  /** As above, with a term too for each of the `others`, which broadcast to this array's shape. */
  mapStored(
    others: readonly AnyArray[],
    fn: (value: Term, ...others: Term[]) => Term | Scalar,
    options?: StreamOptions,
  ): this;
  mapStored(first: unknown, second?: unknown): this {
    return this.#derive('mapStored', arguments, takes(typeof first === 'function' ? 1 : 2, STREAM), (self, open) =>
      mapStored('mapStored', ...openStored(open, self, first, second)),
    );
  }

  /** Each element brought into [low, high]. Either bound may be `null`. NaN stays NaN. */
  clip<Low extends Operand | null, High extends Operand | null = null>(
    low: Low,
    high?: High,
    options?: ElementwiseOptions,
  ): Combined<[this, Low, High]> {
    return this.#derive('clip', arguments, takes(2, OUT), (self, open) =>
      clip(self, openBound(open, low, 'low'), openBound(open, high, 'high'), openOut(open, options)),
    ) as never;
  }

  /** The sum. Integers and bools are summed in f64, or on WebGPU in i32. */
  sum<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('sum', arguments, sum, options);
  }

  /** The mean. */
  mean<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('mean', arguments, mean, options);
  }

  /** The least element, or NaN if there is one. */
  min<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('min', arguments, extreme('min'), options);
  }

  /** The greatest element, or NaN if there is one. */
  max<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('max', arguments, extreme('max'), options);
  }

  /** The index of the first least element, or of the first NaN. Over several axes it is flat and row-major. */
  argmin<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('argmin', arguments, indexOfExtreme('min'), options);
  }

  /** The index of the first greatest element, or of the first NaN. Over several axes it is flat and row-major. */
  argmax<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('argmax', arguments, indexOfExtreme('max'), options);
  }

  /** How many elements are not 0. */
  countNonzero<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('countNonzero', arguments, countNonzero, options);
  }

  /** Whether any element is not 0. */
  any<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('any', arguments, truth('max'), options);
  }

  /** Whether no element is 0. */
  all<R extends Reduced = DenseArray>(options?: ReduceOptions): NoInfer<R> {
    return this.#reduce('all', arguments, truth('min'), options);
  }

  /** The variance. It keeps its digits however far the mean is from 0. */
  variance<R extends Reduced = DenseArray>(options?: VarianceOptions): NoInfer<R> {
    return this.#reduce(
      'variance',
      arguments,
      spread(checkFinite('variance', 'ddof', options?.ddof ?? 0), false),
      options,
      SPREAD,
    );
  }

  /** The standard deviation. */
  std<R extends Reduced = DenseArray>(options?: VarianceOptions): NoInfer<R> {
    return this.#reduce(
      'std',
      arguments,
      spread(checkFinite('std', 'ddof', options?.ddof ?? 0), true),
      options,
      SPREAD,
    );
  }

  /** A vector or matrix norm. No square overflows or underflows on the way. */
  norm<R extends Reduced = DenseArray>(options?: NormOptions): NoInfer<R> {
    return call('norm', arguments, takes(0, NORM), (open) =>
      norm('norm', open.array(this, 'the array'), options),
    ) as never;
  }

  /** The stored entries, each divided by the norm along an axis. Where that is 0, they stay as they are. */
  normalize(options?: NormalizeOptions): this {
    return this.#derive('normalize', arguments, takes(0, ['ord', ...AXIS]), (self) =>
      normalize('normalize', self, options),
    );
  }

  /** The stored entries of a matrix, each times the factors of its row and its column. The fill stays. */
  scale(options: ScaleOptions): this {
    return this.#derive('scale', arguments, takes(0, ['rows', 'cols', 'stream']), (self, open) =>
      scale('scale', self, [
        openFactors(open, self, options?.rows, 'rows'),
        openFactors(open, self, options?.cols, 'cols'),
      ]),
    );
  }

  /**
   * eˣ over its sum along the axis, or by default over the whole array. Large values do not overflow. Of a sparse array
   * only the stored entries count, and the rest of the result is 0.
   */
  softmax(options?: AxisOptions): this {
    return this.#derive('softmax', arguments, takes(0, AXIS), (self) => softmax('softmax', self, options));
  }

  /** Each element where it was, in a shape with as many axes. Each is cut at its end, or padded with the fill or zeros. */
  resize(shape: Shape, options?: StreamOptions): this {
    return this.#derive('resize', arguments, takes(1, STREAM), (self) => resize(self, shape));
  }

  /** The entries in row-major order, in a shape of three axes or more. One size may be −1. */
  reshape(
    this: SparseArray,
    shape: readonly [number, number, number, ...number[]],
    options?: StreamOptions,
  ): SparseTensor;
  /** The elements in row-major order, in another shape. One size may be −1. A row-major dense array gives a view. */
  reshape(shape: Shape, options?: StreamOptions): this;
  reshape(shape: Shape, options?: StreamOptions): unknown {
    return this.#derive('reshape', arguments, takes(1, STREAM), (self) => reshape(self, shape));
  }

  /**
   * A copy of part of each axis: `[start, stop, step]` as in Python, one index (which drops the axis), or `null` for
   * all of it. Axes left out are kept whole.
   */
  slice(...slices: Slice[] | [...Slice[], StreamOptions]): this {
    const options = isPlain(slices.at(-1)) ? (slices.pop() as StreamOptions) : undefined;
    return this.#derive('slice', [options], takes(0, STREAM), (self) => slice(self, slices as Slice[]));
  }

  /**
   * The listed positions of an axis, in any order and with repeats. A negative index counts from the end. With no
   * axis, indices count through the array in row-major order.
   */
  take(indices: AnyArray | Nested | IndexList, options?: SelectOptions): this {
    return this.#derive('take', arguments, takes(1, AXIS), (self, open) =>
      take(self, listed(open, indices, 'indices'), options),
    );
  }

  /**
   * The positions of an axis at which `mask` is not 0. With no axis, the mask runs through the array in row-major
   * order. On WebGPU, if the mask is an array, await `ready()` before using the result.
   */
  compress(mask: AnyArray | Nested, options?: SelectOptions): this {
    return this.#derive('compress', arguments, takes(1, AXIS), (self, open) =>
      compress(self, listed(open, mask, 'the mask'), options),
    );
  }

  /** A dense copy of the elements (i, i + k). With more than two axes, the others come first in the result. */
  diagonal(k = 0, options?: StreamOptions): DenseArray {
    return call('diagonal', arguments, takes(1, STREAM), (open) => diagonal(open.array(this, 'the array'), k));
  }

  /** The elements (i, j) of the last two axes with j − i ≥ k, and zeros elsewhere. */
  triu(k = 0, options?: StreamOptions): this {
    return this.#derive('triu', arguments, takes(1, STREAM), (self) => triangle('triu', self, k));
  }

  /** The elements (i, j) of the last two axes with j − i ≤ k, and zeros elsewhere. */
  tril(k = 0, options?: StreamOptions): this {
    return this.#derive('tril', arguments, takes(1, STREAM), (self) => triangle('tril', self, k));
  }

  /** A snapshot in shared memory, to send to any number of workers. There, `fromShared` makes an array of it. */
  share(): SharedHandle<this extends { readonly nnz: number } ? 'sparse' : 'dense'> {
    return call('share', arguments, takes(0), (open) => share(open.array(this, 'the array'))) as never;
  }

  /** alpha·this·other + beta·out. */
  matmul(other: DenseArray, options?: MatmulOptions): DenseArray;
  /** alpha·this·other. The product of two sparse arrays is sparse. */
  matmul(this: SparseArray, other: SparseArray, options?: SparseMatmulOptions): SparseArray;
  /** alpha·this·other + beta·out. */
  matmul(this: DenseArray, other: AnyArray, options?: MatmulOptions): DenseArray;
  /** alpha·this·other + beta·out: sparse if both operands are, and otherwise dense. */
  matmul(other: AnyArray, options?: MatmulOptions): AnyArray;
  matmul(other: AnyArray, options: MatmulOptions = {}): AnyArray {
    return call('matmul', arguments, takes(1, PRODUCT), (open) =>
      matmul(open.array(this), open.array(other), openProduct(open, options)),
    );
  }

  /** Runs an operation that gives an array of this one's kind. */
  #derive(
    operation: string,
    given: ArrayLike<unknown>,
    signature: Signature,
    body: (self: Tensor, open: Opener) => Tensor,
  ): this {
    return call(operation, given, signature, (open) => body(open.array(this, 'the array'), open)) as never;
  }

  #reduce(operation: string, given: IArguments, statistic: Statistic, options?: ReduceOptions, names = REDUCE): never {
    return call(operation, given, takes(0, names), (open) =>
      reduce(operation, open.array(this, 'the array'), statistic, options),
    ) as never;
  }
}

/** An array that stores every element. It can be written in place, and its views see the change. */
export class DenseArray extends ArrayMethods {
  /** @internal */
  get isWritable(): boolean {
    return true;
  }

  /** A row-major copy: f16 as a `Float32Array`, bool as a `Uint8Array`, and complex numbers interleaved. */
  toTypedArray(): TypedArray {
    return call('toTypedArray', arguments, takes(0), (open) => toTypedArray(open.dense(this, 'the array')));
  }

  /** A copy, so that an array of either kind can be asked for its dense form. */
  toDense(options?: StreamOptions): DenseArray {
    return call('toDense', arguments, takes(0, STREAM), (open) =>
      astype('toDense', open.dense(this, 'the array'), this.dtype, { stream: options?.stream }),
    );
  }

  /** The array's own memory on WebGPU, for a renderer to bind. It is valid until the array is disposed. */
  gpuBuffer(): GpuBuffer {
    return call('gpuBuffer', arguments, takes(0), (open) => lendBuffer(open.dense(this, 'the array')));
  }

  /** The running sums along an axis, in the dtype that `sum` gives. */
  cumsum(options?: CumsumOptions): DenseArray {
    return call('cumsum', arguments, takes(0, AXIS), (open) =>
      cumsum('cumsum', open.dense(this, 'the array'), options),
    );
  }

  /** A copy in rising order along an axis, with NaN last. Equal elements keep their order. */
  sort(options?: SortOptions): DenseArray {
    return call('sort', arguments, takes(0, AXIS), (open) => sortAlong('sort', open.dense(this, 'the array'), options));
  }

  /** The index on the axis that each element of `sort` comes from. */
  argsort(options?: SortOptions): DenseArray {
    return call('argsort', arguments, takes(0, AXIS), (open) =>
      sortAlong('argsort', open.dense(this, 'the array'), options),
    );
  }

  /** Overwrites every element. `values` is broadcast; a flat list with one value an element is read in row-major order. */
  copyFrom(values: AnyArray | Nested, options?: StreamOptions): this {
    return call('copyFrom', arguments, takes(1, STREAM), (open) =>
      copyFrom(open.out(this) as Dense, listed(open, values, 'values'), options),
    ) as this;
  }

  /**
   * Writes `values`, or one value, at `indices`, which count through the array in row-major order. If an index is bad,
   * nothing is written.
   */
  put(indices: AnyArray | Nested | IndexList, values: AnyArray | Nested, options?: PutOptions): this {
    return call('put', arguments, takes(2, ['accumulate', ...STREAM]), (open) =>
      put(open.out(this) as Dense, listed(open, indices, 'indices'), listed(open, values, 'values'), options),
    ) as this;
  }
}

/** An immutable array that stores some of its positions, in a tree of levels. The rest have the value `fill`. */
export class SparseArray extends ArrayMethods {
  /** @internal */
  declare readonly [RECORD]: Sparse;

  /** The number of stored entries, stored zeros included. On WebGPU, await `ready()` first. */
  get nnz(): number {
    return new Opener('nnz').sparse(this, 'the array').data.value.pattern.nnz;
  }

  /** The value at every position that is not stored. */
  get fill(): Scalar {
    return fillOf(this[RECORD]);
  }

  /** The format's name, or its levels if it has none. */
  get format(): FormatName | LevelFormat {
    const { levels, order } = this[RECORD];
    return nameOf({ levels, order }) ?? { levels: [...levels], order: [...order] };
  }

  /** A host copy of each level, from the root down, with the axis that it holds. */
  get levels(): (Level<Int32Array> & { readonly axis: number })[] {
    return call('levels', [], takes(0), (open) => levelsOf(open.sparse(this, 'the array')));
  }

  /** The levels drawn as a tree, with the first few children of each node. */
  tree(): string {
    return call('tree', arguments, takes(0), (open) => tree(open.sparse(this, 'the array')));
  }

  /** The same array in another format. A dense last level stores the fill wherever there was no entry. */
  asFormat(format: Format, options?: StreamOptions): this {
    return this.#derive('asFormat', arguments, takes(1, STREAM), (self) =>
      asFormat(self, checkFormat('asFormat', format, self.shape.length)),
    );
  }

  /** Every element, on the same device. */
  toDense(options?: StreamOptions): DenseArray {
    return call('toDense', arguments, takes(0, STREAM), (open) => toDense(open.sparse(this, 'the array')));
  }

  /** A row-major host copy of every element, as `toDense().toTypedArray()` gives it. */
  toTypedArray(): TypedArray {
    return call('toTypedArray', arguments, takes(0), (open) => toTypedArray(toDense(open.sparse(this, 'the array'))));
  }

  /** A host copy of a matrix whose fill is 0, by rows. The values are as `toTypedArray` gives them. */
  toCsr(): CsrData {
    return call('toCsr', arguments, takes(0), (open) => toCsr(open.sparse(this, 'the array')));
  }

  /** A host copy of the stored entries, in row-major order. The values are as `toTypedArray` gives them. */
  toCoords(): CoordsData {
    return call('toCoords', arguments, takes(0), (open) => toCoords(open.sparse(this, 'the array')));
  }

  /** The array without the stored entries that equal its fill. */
  prune(options?: StreamOptions): this {
    return this.#derive('prune', arguments, takes(0, STREAM), (self) => prune(self));
  }

  /** The array with only its k largest stored entries along an axis. Ties go to the lower index, and NaN is the largest. */
  keepTop(k: number, options?: TopKOptions): this {
    return this.#derive('keepTop', arguments, takes(1, ['largest', ...AXIS]), (self) =>
      keepTop('keepTop', self, k, options),
    );
  }

  /** A view with the same stored entries, and this value at every other position. */
  withFill(value: Scalar): this {
    return this.#derive('withFill', arguments, takes(1), (self) => withFill(self, value));
  }

  /**
   * An array that shares this one's pattern, with a copy of `values`: one for each stored entry, in the order of
   * `levels`. A dense vector or a typed array gives its own dtype, and a list takes this array's if it can.
   */
  withValues(values: DenseArray | Values, options?: StreamOptions): this {
    return this.#derive('withValues', arguments, takes(1, STREAM), (self, open) =>
      withValues(self, openValues(open, self, values), !(values instanceof Handle)),
    );
  }

  /** Pays once, on this device, for a layout that multiplies vectors faster. */
  plan(options?: PlanOptions): Plan {
    return call(
      'plan',
      arguments,
      takes(0, ['layout', 'width', 'stream']),
      (open) => new Plan(plan(open.sparse(this, 'the array'), options)),
    );
  }

  /** A host copy, split into ELL and COO. By default `width` is the one that a 'hyb' plan would choose. */
  toHybrid(options?: { readonly width?: number }): HybridData {
    return call('toHybrid', arguments, takes(0, ['width']), (open) =>
      toHybrid(open.sparse(this, 'the array'), options),
    );
  }

  /** Runs an operation that gives a sparse array with as many axes. */
  #derive(
    operation: string,
    given: IArguments,
    signature: Signature,
    body: (self: Sparse, open: Opener) => Sparse,
  ): this {
    return call(operation, given, signature, (open) => body(open.sparse(this, 'the array'), open)) as this;
  }
}

/** A matrix laid out for many products with vectors. It outlives the array that it was made from. */
export class Plan extends Handle {
  readonly #planned: Planned;

  /** @internal */
  constructor(planned: Planned) {
    super(planned.device, planned.data);
    this.#planned = planned;
  }

  get shape(): Shape {
    return [...this.#planned.shape];
  }

  get dtype(): DType {
    return this.#planned.dtype;
  }

  get device(): Device {
    return this.#planned.device;
  }

  /** alpha·A·x + beta·out. */
  apply(x: DenseArray, options: ApplyOptions = {}): DenseArray {
    return call('apply', arguments, takes(1, PRODUCT), (open) =>
      applyPlan(this.#open('apply'), open.dense(x, 'x'), openProduct(open, options)),
    );
  }

  /** The layout, its size, and why it was chosen. On WebGPU, await `ready()` first. */
  describe(): PlanDescription {
    checkArgumentCount('describe', arguments, 0);
    return { ...this.#open('describe').data.value.description };
  }

  /** Waits until the plan has been made. Only WebGPU and a background CPU ever have to wait. */
  ready(): Promise<this> {
    return ready(this, arguments, () => this.#open('ready'));
  }

  #open(operation: string): Planned {
    checkNotDisposed(operation, this, 'the plan');
    return this.#planned;
  }
}

/** @internal */
declare module './call.js' {
  interface Handles {
    dense: DenseArray;
    sparse: SparseArray;
  }
}

Object.assign(classes, { dense: DenseArray, sparse: SparseArray });
