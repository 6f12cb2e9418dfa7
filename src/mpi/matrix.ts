import type { DenseArray, SparseArray } from '../api/arrays.js';
import { call, Opener, takes } from '../api/call.js';
import { from, zeros } from '../api/dense.js';
import { map } from '../api/elementwise.js';
import type { Term } from '../api/elementwise.js';
import { checkNotDisposed, Handle } from '../api/handle.js';
import { type Dense, isRowMajor } from '../arrays/array.js';
import { type DType, isComplex, promote } from '../core/dtype.js';
import { ArgumentError, DTypeError, ShapeError } from '../core/errors.js';
import { checkArgumentCount } from '../core/options.js';
import { imaginaryPart, isScalar, isZero, realPart, type Scalar, showScalar } from '../core/scalar.js';
import { sameList, type Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import { showCount } from '../io/origin.js';
import { ENTRIES, type LinearOperator, type Partition, type SharedEntries } from '../linalg/open-operator.js';
import { commonDevice } from '../ops/checks.js';
import { workingType } from '../ops/krylov/operator.js';
import type { Backend } from '../runtime/backend.js';
import type { Device } from '../runtime/device.js';
import { fetchNow } from '../runtime/perform.js';
import { Resource } from '../runtime/resource.js';
import { type Blocks, joinRows } from './blocks.js';
import { gatherParts } from './parts.js';
import { type Multiply, multiplier, HaloProduct } from './product.js';
import { lengthOf, type Range, rangeOf } from './ranges.js';
import { communicator } from './world.js';

/** The arrays and plans of a matrix. They are freed with it, and not with the scope that they were made in. */
class Holdings extends Resource {
  readonly owned: Disposable[] = [];

  /** Takes whatever has been added to `owned` out of the device's scopes. */
  claim(device: Backend): void {
    for (const made of this.owned) device.scopes.remove(made as Handle);
  }

  protected destroy(): void {
    for (const made of this.owned) made[Symbol.dispose]();
  }
}

/** Replaces each element of a short array with its sum over the ranks. */
function sumInPlace(values: DenseArray): void {
  const operation = 'an inner product';
  const ranks = communicator();
  if (ranks.size === 1) return;
  let numbers: Float32Array | Float64Array = new Float64Array(0);
  const sums = ranks.sum(operation, () => {
    numbers = values.toTypedArray() as typeof numbers;
    return { facts: `${numbers.length} numbers of ${values.dtype}`, numbers };
  });
  numbers.set(sums);
  const { device, data } = new Opener(operation).dense(values);
  fetchNow(operation, device, (job) => job.write(data.value, numbers));
}

/** Matrices are numbered as they are made, so that ranks which multiply by different ones can be told so. */
let made = 0;

/**
 * A sparse matrix of which each rank holds a run of rows. Its vectors are ordinary dense arrays, each rank's a run of
 * the whole: `cols` of x, and `rows` of A·x. The solvers and `pagerank` take it as they take any operator.
 */
export class DistributedMatrix extends Handle implements LinearOperator {
  /** Of the whole matrix. */
  readonly shape: readonly [rows: number, cols: number];
  /** The rows that this rank holds, of the matrix and of A·x. */
  readonly rows: Range;
  /** The elements of x that this rank holds. In a square matrix they are the same as `rows`. */
  readonly cols: Range;
  readonly dtype: DType;
  readonly device: Device;
  readonly fill: Scalar;
  /** How the solvers reach the other ranks. */
  readonly partition: Partition;
  readonly #blocks: Blocks;
  readonly #holdings: Holdings;
  readonly #number = ++made;
  readonly #multipliers = new Map<string, { inner: Multiply; outer: Multiply; isAdjoint: boolean }>();

  /** @internal */
  constructor(
    blocks: Blocks,
    /** The stored entries of all the ranks. It may pass 2³¹. */
    readonly nnz: number,
  ) {
    const device = blocks.inner.device as Backend;
    const holdings = new Holdings();
    super(device, holdings);
    holdings.release();
    const [inner, outer] = [blocks.inner, blocks.outer].map((block) => block.to(device));
    const [boundary, exported] = [blocks.boundary, blocks.exported].map((list) => list.to(device));
    holdings.owned.push(inner, outer, boundary, exported);
    holdings.claim(device);
    this.#holdings = holdings;
    this.#blocks = { ...blocks, inner, outer, boundary, exported };

    const { rank, size } = communicator();
    this.shape = Object.freeze([blocks.rowCuts[size], blocks.colCuts[size]] as const);
    [this.rows, this.cols] = [blocks.rowCuts, blocks.colCuts].map((cuts) => Object.freeze(rangeOf(cuts, rank)));
    [this.dtype, this.device, this.fill] = [inner.dtype, device, inner.fill];
    this.partition = { shape: inner.shape, sum: sumInPlace, block: () => this.block() };
  }

  /** @internal */
  get [ENTRIES](): SharedEntries {
    const ranks = communicator();
    return {
      count: this.nnz,
      range: this.cols,
      map: (fn) => this.map(fn),
      gatherMatrix: () =>
        gatherParts('solve', ranks, undefined, (use) => this.device.scope(() => use(this.part()))) as SparseArray,
      gatherVectors: (part) => gatherParts('solve', ranks, undefined, (use) => use(part)) as DenseArray,
    };
  }

  /** The elements of x that this rank receives in each product. */
  get halo(): number {
    return this.#blocks.ghosts.length;
  }

  /** This rank's `rows`, with every column. It needs no other rank. */
  part(): SparseArray {
    checkArgumentCount('part', arguments, 0);
    return joinRows(this.#open('part'), communicator().rank);
  }

  /** This rank's `rows` and `cols`. It needs no other rank. `ilu(A.block())` and the like precondition A. */
  block(): SparseArray {
    checkArgumentCount('block', arguments, 0);
    return this.#open('block').inner.to(this.device);
  }

  /** This rank's rows of A·x, from its rows of a dense vector or matrix x. The result is floating. */
  matmul(x: DenseArray, options?: { readonly out?: DenseArray }): DenseArray {
    checkArgumentCount('matmul', arguments, 2);
    return this.#multiply('matmul', false, x, options);
  }

  /** The same as `matmul`. */
  apply(x: DenseArray, options?: { readonly out?: DenseArray }): DenseArray {
    checkArgumentCount('apply', arguments, 2);
    return this.matmul(x, options);
  }

  /** Likewise Aᴴ·x, where x is held by `rows` and the result by `cols`. */
  applyAdjoint(x: DenseArray, options?: { readonly out?: DenseArray }): DenseArray {
    checkArgumentCount('applyAdjoint', arguments, 2);
    return this.#multiply('applyAdjoint', true, x, options);
  }

  /** Any expression of each element, stored or not. The result has this matrix's pattern and ranges. */
  map(fn: (value: Term) => Term | Scalar): DistributedMatrix {
    checkArgumentCount('map', arguments, 1);
    return this.#derive('map', (block) => map([block], fn));
  }

  /** The same, for the stored entries only. */
  mapStored(fn: (value: Term) => Term | Scalar): DistributedMatrix {
    checkArgumentCount('mapStored', arguments, 1);
    return this.#derive('mapStored', (block) => block.mapStored(fn));
  }

  astype(dtype: DType): DistributedMatrix {
    checkArgumentCount('astype', arguments, 1);
    return this.#derive('astype', (block) => block.astype(dtype));
  }

  /** It stays sparse, with a new fill. */
  add(scalar: Scalar): DistributedMatrix {
    checkArgumentCount('add', arguments, 1);
    return this.#withScalar('add', scalar);
  }

  sub(scalar: Scalar): DistributedMatrix {
    checkArgumentCount('sub', arguments, 1);
    return this.#withScalar('sub', scalar);
  }

  mul(scalar: Scalar): DistributedMatrix {
    checkArgumentCount('mul', arguments, 1);
    return this.#withScalar('mul', scalar);
  }

  div(scalar: Scalar): DistributedMatrix {
    checkArgumentCount('div', arguments, 1);
    return this.#withScalar('div', scalar);
  }

  override toString(): string {
    checkArgumentCount('toString', arguments, 0);
    const whole = `${show(this.shape)} ${this.dtype}, ${showCount(this.nnz)} entries`;
    return `DistributedMatrix ${this.disposed ? '(disposed)' : `${whole}; rows ${show(this.rows)} here, on ${this.device.name}`}`;
  }

  [Symbol.for('nodejs.util.inspect.custom')](): string {
    return this.toString();
  }

  #open(operation: string): Blocks {
    checkNotDisposed(operation, this, 'the matrix');
    return this.#blocks;
  }

  #withScalar(operation: 'add' | 'sub' | 'mul' | 'div', scalar: Scalar): DistributedMatrix {
    const change = (block: SparseArray): SparseArray => {
      if (isScalar(scalar)) return block[operation](scalar);
      throw new ArgumentError(`${operation}: a distributed matrix takes a scalar, not ${show(scalar)}. Use part().`);
    };
    return this.#derive(operation, change, isScalar(scalar) ? ` and ${showScalar(scalar)}` : '');
  }

  #derive(operation: string, change: (block: SparseArray) => SparseArray, operand = ''): DistributedMatrix {
    return this.device.scope(() => {
      const [inner, outer] = communicator().together(
        operation,
        () => [this.#open(operation).inner, this.#blocks.outer].map(change),
        ([{ dtype, fill }]) => ({
          facts: `matrix ${this.#number}${operand}, giving ${dtype} with fill ${showScalar(fill)}`,
        }),
      );
      return new DistributedMatrix({ ...this.#blocks, inner, outer }, this.nnz);
    });
  }

  /** Checks the operands, and gives the shape and dtype of the result. */
  #resultOf(operation: string, isAdjoint: boolean, x: Dense, out: Dense | undefined): { shape: Shape; dtype: DType } {
    const [from, to] = isAdjoint ? [this.rows, this.cols] : [this.cols, this.rows];
    const device = commonDevice(operation, { device: this.device as Backend }, x, out);
    if (x.shape[0] !== lengthOf(from) || x.shape.length > 2) {
      const wanted = `[${lengthOf(from)}] or [${lengthOf(from)}, k]`;
      throw new ShapeError(
        `${operation}: this rank's part of x must have shape ${wanted}, not ${show(x.shape)}. From a whole x, take x.slice(A.${isAdjoint ? 'rows' : 'cols'}).`,
      );
    }
    if (!Number.isFinite(realPart(this.fill) + imaginaryPart(this.fill)))
      throw new ArgumentError(`${operation}: the matrix has fill ${showScalar(this.fill)}, which must be finite.`);
    const [shape, dtype] = [[lengthOf(to), ...x.shape.slice(1)], workingType(device, [this.dtype, x.dtype])];
    if (out && !sameList(out.shape, shape))
      throw new ShapeError(
        `${operation}: this rank's part of out must have shape ${show(shape)}, not ${show(out.shape)}.`,
      );
    if (out && promote(out.dtype, dtype) !== out.dtype)
      throw new DTypeError(`${operation}: the result is ${dtype}, which out cannot hold as ${out.dtype}.`);
    return { shape, dtype };
  }

  /** Products with A − fill, which is sparse. */
  #multipliersFor(dtype: DType, isAdjoint: boolean): { inner: Multiply; outer: Multiply; isAdjoint: boolean } {
    const key = `${dtype} ${isAdjoint}`;
    const known = this.#multipliers.get(key);
    if (known) return known;
    const { owned } = this.#holdings;
    const [inner, outer] = [this.#blocks.inner, this.#blocks.outer].map((block) => {
      if (isZero(this.fill)) return multiplier(block, dtype, isAdjoint, owned);
      const shifted = block.astype(dtype).sub(this.fill);
      owned.push(shifted);
      return multiplier(shifted, dtype, isAdjoint, owned);
    });
    this.#multipliers.set(key, { inner, outer, isAdjoint });
    return { inner, outer, isAdjoint };
  }

  #multiply(operation: string, isAdjoint: boolean, x: DenseArray, options?: { readonly out?: DenseArray }): DenseArray {
    const out = options?.out;
    const [ranks, device] = [communicator(), this.device as Backend];
    const pack = (): HaloProduct =>
      call(operation, [options], takes(0, ['out']), (open) => {
        const blocks = this.#open(operation);
        const [source, target] = [open.dense(x, 'x'), out === undefined ? out : open.dense(out, 'out')];
        const { shape, dtype } = this.#resultOf(operation, isAdjoint, source, target);
        const fits = target?.dtype === dtype && isRowMajor(target) && target.data !== source.data;
        const y = fits ? (out as DenseArray) : zeros(shape, { dtype, device });
        const by = this.#multipliersFor(dtype, isAdjoint);
        return new HaloProduct(operation, blocks, by, x.dtype === dtype ? x : x.astype(dtype), y);
      });
    const result = device.scope(() => {
      try {
        const product = ranks.together(operation, pack, ({ y }) => ({
          facts: `matrix ${this.#number} times ${y.shape.length === 1 ? 'a vector' : `${y.shape[1]} columns`} of ${y.dtype}`,
        }));
        const { y } = product;
        product.finish(ranks);
        if (!isZero(this.fill)) this.#addFill(isAdjoint, x.astype(y.dtype), y);
        if (out === undefined) return y;
        if (y !== out) out.copyFrom(y);
        return undefined;
      } finally {
        this.#holdings.claim(device);
      }
    });
    return result ?? (out as DenseArray);
  }

  /** Every row of y gains fill × the sum of x's rows. */
  #addFill(isAdjoint: boolean, x: DenseArray, y: DenseArray): void {
    const totals = x.sum({ axis: 0, keepDims: true });
    sumInPlace(totals);
    const fill = from([this.fill], { dtype: y.dtype, device: y.device });
    y.add(totals.mul(isAdjoint && isComplex(y.dtype) ? fill.conj() : fill), { out: y });
  }
}
