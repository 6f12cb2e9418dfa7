/** A mutable sparse array on the host, in hashed levels. */
import type { Sparse } from '../../arrays/array.js';
import { checkFormat } from '../../arrays/format.js';
import { HashedLevel } from '../../arrays/hashed-level.js';
import { deviceOf, dtypeOf, isList } from '../../arrays/input.js';
import { bytesOf, type DType, type HostArray, hostArray, isComplex, isFloat, partsOf } from '../../core/dtype.js';
import { IndexError, LimitError, OutOfMemoryError } from '../../core/errors.js';
import { MAX_AXIS, MAX_RANK } from '../../core/limits.js';
import { imaginaryPart, realPart, type Scalar, scalarAt, setScalar, toScalar } from '../../core/scalar.js';
import { checkShape, type Shape } from '../../core/shape.js';
import { show, showBytes } from '../../core/show.js';
import { checkSupported } from '../../runtime/job.js';
import { adoptCoords, type SparseOptions } from './create.js';

/** The most entries: the hash table, at twice this, is the largest that 32-bit arithmetic can index. */
const MOST_ENTRIES = 2 ** 29;

/** Bytes that a level takes for each position it has room for. */
const LEVEL_BYTES = 16;

export class HashedArray {
  readonly dtype: DType;
  private readonly fill: Scalar;
  private readonly options: SparseOptions;
  private readonly grows: boolean;
  /** With no stated shape, it is unknown until the first write. */
  private sizes: number[] | undefined;
  private levels: HashedLevel[];
  /** What `values` are held in. Floats are summed in f64, so that a long tally does not drift. */
  private readonly sumType: DType;
  private values: HostArray;
  private stored = 0;

  constructor(
    operation: string,
    shape: unknown,
    options?: SparseOptions,
    private readonly most = MOST_ENTRIES,
  ) {
    const device = deviceOf(operation, options);
    this.dtype = dtypeOf(operation, options, device.defaultDType);
    checkSupported(operation, device, this.dtype);
    this.fill = toScalar(operation, options?.fill ?? 0, this.dtype);
    this.options = { ...options, device };
    this.grows = shape === undefined || shape === null;
    this.sizes = this.grows ? undefined : [...checkShape(operation, shape)];
    if (this.sizes && options?.format !== undefined) checkFormat(operation, options.format, this.sizes.length);
    this.levels = (this.sizes ?? []).map(() => new HashedLevel());
    this.sumType = isComplex(this.dtype) ? 'c128' : isFloat(this.dtype) ? 'f64' : this.dtype;
    this.values = hostArray(this.sumType, 1);
  }

  get shape(): Shape {
    return [...(this.sizes ?? [0, 0])];
  }

  get nnz(): number {
    return this.stored;
  }

  get(position: unknown): Scalar {
    const coordinates = this.checkPosition('builder.get', position);
    const at = this.find(coordinates);
    return toScalar('builder.get', at < 0 ? this.fill : scalarAt(this.values, this.sumType, at), this.dtype);
  }

  write(operation: string, position: unknown, value: unknown, accumulate: boolean): void {
    const coordinates = this.checkPosition(operation, position);
    const given = toScalar(operation, value, this.dtype);
    // A new entry starts as the fill, and must not be left behind if the sum is refused.
    if (accumulate && this.dtype === 'i32' && this.fill !== 0 && this.find(coordinates) < 0)
      toScalar(operation, (this.fill as number) + (given as number), 'i32');
    const at = this.place(operation, coordinates);
    const { values } = this;
    const type = this.sumType;
    if (!accumulate) setScalar(values, type, at, given);
    else if (type === 'bool') values[at] |= Number(given);
    else if (type === 'i32') values[at] = toScalar(operation, values[at] + (given as number), type) as number;
    else if (typeof given === 'number') values[at] += given;
    else {
      values[2 * at] += realPart(given);
      values[2 * at + 1] += imaginaryPart(given);
    }
  }

  build(operation: string, options?: Pick<SparseOptions, 'format' | 'device'>): Sparse {
    const { dtype, shape, stored } = this;
    const coords = shape.map(() => new Int32Array(stored));
    for (let entry = 0; entry < stored; entry++) {
      for (let axis = shape.length - 1, at = entry; axis >= 0; at = this.levels[axis--].parents[at]) {
        coords[axis][entry] = this.levels[axis].idx[at];
      }
    }
    const values = hostArray(dtype, stored);
    if (dtype !== 'f16') values.set(this.values.subarray(0, values.length));
    else for (let at = 0; at < stored; at++) setScalar(values, dtype, at, this.values[at]);
    const { format = this.options.format, device = this.options.device } = options ?? {};
    return adoptCoords(operation, { shape, dtype, coords, values }, { ...this.options, format, device });
  }

  private checkPosition(operation: string, position: unknown): ArrayLike<number> {
    const { sizes, grows } = this;
    let fits = isList(position) && (sizes ? position.length === sizes.length : position.length <= MAX_RANK);
    const coordinates = position as ArrayLike<number>;
    for (let axis = 0; fits && axis < coordinates.length; axis++) {
      const coordinate = coordinates[axis];
      fits = Number.isInteger(coordinate) && coordinate >= 0 && coordinate < (sizes && !grows ? sizes[axis] : MAX_AXIS);
    }
    if (fits) return coordinates;
    const wanted = grows
      ? `a list of ${sizes?.length ?? 'up to 32'} indices, each from 0 to 2³¹ − 2`
      : `a position in shape ${show(sizes)}`;
    throw new IndexError(`${operation}: ${show(isList(position) ? Array.from(position) : position)} is not ${wanted}.`);
  }

  /** The entry at a position, or −1. */
  private find(coordinates: ArrayLike<number>): number {
    return this.stored > 0 ? this.levels.reduce((parent, level, axis) => level.find(parent, coordinates[axis]), 0) : -1;
  }

  /** The entry at a position. A new one starts as the fill. */
  private place(operation: string, coordinates: ArrayLike<number>): number {
    if (!this.sizes) {
      this.sizes = Array.from(coordinates, () => 0);
      this.levels = this.sizes.map(() => new HashedLevel());
    }
    if (this.stored === this.most) {
      const known = this.find(coordinates);
      if (known >= 0) return known;
      throw new LimitError(`${operation}: a builder holds at most 2²⁹ entries. Use sparse.fromCoords().`);
    }
    const { sizes, levels } = this;
    this.makeRoom(operation);
    let at = 0;
    for (let axis = 0; axis < levels.length; axis++) {
      at = levels[axis].insert(at, coordinates[axis]);
      sizes[axis] = Math.max(sizes[axis], coordinates[axis] + 1);
    }
    if (at === this.stored) setScalar(this.values, this.sumType, this.stored++, this.fill);
    return at;
  }

  /** All growing comes before any writing, so that running out of memory loses nothing. */
  private makeRoom(operation: string): void {
    const { stored, dtype } = this;
    try {
      for (const level of this.levels) if (level.count === level.capacity) level.grow();
      if (stored * partsOf(dtype) < this.values.length) return;
      const values = hostArray(this.sumType, 2 * stored);
      values.set(this.values);
      this.values = values;
    } catch {
      const bytes = 2 * stored * (LEVEL_BYTES + bytesOf(this.sumType));
      throw new OutOfMemoryError(`${operation}: the host has no room for ${showBytes(bytes)} more.`, bytes, 0);
    }
  }
}
