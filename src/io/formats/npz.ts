/** Reads `.npz`: SciPy's sparse formats, NumPy's plain arrays, and our own, which is SciPy's with a marker added. */
import { type HostArray, partsOf } from '../../core/dtype.js';
import { toHalf } from '../../core/half.js';
import { scalarAt } from '../../core/scalar.js';
import { type Shape, sizeOf, stridesOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { ByteInput } from '../bytes/input.js';
import type { Member } from '../bytes/member.js';
import { eachMember, offering } from '../choices.js';
import type { Origin } from '../origin.js';
import { type ArrayRecord, type CoordsRecord, type DenseRecord, expandPointers } from '../record.js';
import { checkCompressed, checkIndices, checkPointers } from './compressed.js';
import { readNpy, readNpyText } from './npy.js';
import { FILLED, MARKER, parseMarker } from './npz-marker.js';

/** The largest first. */
const SPARSE_KEYS = ['data', 'indices', 'coords', 'row', 'col', 'indptr', 'offsets', 'format', 'shape', 'fill', MARKER];

/** The arrays of an archive, by NumPy's keys. */
class Arrays {
  private readonly members: Map<string, Member>;
  private readonly loading = new Map<string, Promise<ByteInput>>();

  constructor(
    readonly origin: Origin,
    members: readonly Member[],
  ) {
    this.members = new Map(members.map((member) => [member.name.replace(/\.npy$/, ''), member]));
  }

  keys(): string[] {
    return [...this.members.keys()];
  }

  has(key: string): boolean {
    return this.members.has(key);
  }

  /** Starts to fetch these arrays, so that they are read and inflated side by side. */
  prefetch(keys: readonly string[]): void {
    for (const key of keys) {
      const loading = this.members.get(key)?.load?.();
      if (loading) this.loading.set(key, loading);
      loading?.catch(() => undefined);
    }
  }

  async read<T>(key: string, parse: (input: ByteInput) => Promise<T>): Promise<T> {
    const member = this.members.get(key);
    if (!member) throw this.origin.error(`it has no array ${show(key)}. It has ${show(this.keys())}.`);
    const input = await (this.loading.get(key) ?? member.load?.() ?? member.open());
    this.loading.delete(key);
    return parse(input).finally(() => input.close());
  }

  /** A row-major array of `rank` axes. */
  async values(key: string, rank: number, asIndices = false): Promise<DenseRecord> {
    const record = await this.read(key, (input) => readNpy(input, asIndices));
    if (record.shape.length !== rank)
      throw this.origin.error(`${key} should have ${rank} axes, not shape ${show(record.shape)}.`);
    return record.columnMajor && rank > 1 ? toRowMajor(this.origin, record) : record;
  }

  async indices(key: string): Promise<Int32Array> {
    const { values } = await this.values(key, 1, true);
    return values instanceof Int32Array ? values : new Int32Array(0);
  }
}

function toRowMajor(origin: Origin, record: DenseRecord): DenseRecord {
  const { shape, dtype } = record;
  const values = origin.allocate(dtype, sizeOf(shape));
  const strides = stridesOf(shape);
  const parts = partsOf(dtype);
  for (let from = 0; from * parts < values.length; from++) {
    let to = 0;
    for (let axis = 0, rest = from; axis < shape.length; rest = Math.floor(rest / shape[axis++])) {
      to += (rest % shape[axis]) * strides[axis];
    }
    copyValue(record.values, from, values, to, parts);
  }
  return { ...record, values, columnMajor: false };
}

function copyValue(source: HostArray, from: number, target: HostArray, to: number, parts: number): void {
  for (let part = 0; part < parts; part++) target[to * parts + part] = source[from * parts + part];
}

async function readCompressed(arrays: Arrays, shape: Shape, kind: 'csr' | 'csc'): Promise<ArrayRecord> {
  const { dtype, values: data } = await arrays.values('data', 1);
  const [indptr, listed] = [await arrays.indices('indptr'), await arrays.indices('indices')];
  // SciPy's lists may have unused room after the last pointer.
  const hasRoom = data.length === listed.length * partsOf(dtype);
  const count = hasRoom ? Math.max(indptr.at(-1) ?? 0, 0) : Infinity;
  const [indices, values] = [listed.subarray(0, count), data.subarray(0, count * partsOf(dtype))];
  const isVector = kind === 'csr' && shape.length === 1;
  const record = checkCompressed(arrays.origin, {
    kind,
    shape: isVector ? [1, ...shape] : shape,
    dtype,
    values,
    indptr,
    indices,
  });
  return isVector ? { kind: 'coords', shape, dtype, values, coords: [indices] } : record;
}

async function readCoo(arrays: Arrays, shape: Shape): Promise<CoordsRecord> {
  const {
    dtype,
    values,
    shape: [count],
  } = await arrays.values('data', 1);
  let coords: Int32Array[];
  if (arrays.has('coords')) {
    const all = await arrays.values('coords', 2, true);
    const [rank, length] = all.shape;
    const flat = all.values instanceof Int32Array ? all.values : new Int32Array(0);
    coords = rank === shape.length ? shape.map((_, axis) => flat.subarray(axis * length, (axis + 1) * length)) : [];
  } else {
    coords = [await arrays.indices('row'), await arrays.indices('col')].slice(shape.length === 1 ? 1 : 0);
  }
  if (coords.length !== shape.length || coords.some((axis) => axis.length !== count)) {
    throw arrays.origin.error(`its coordinates do not match ${count} values in shape ${show(shape)}.`);
  }
  coords.forEach((indices, axis) => checkIndices(arrays.origin, indices, shape[axis]));
  return { kind: 'coords', shape, dtype, values, coords };
}

/** Every element of a stored block is an entry, zero or not. */
async function readBsr(arrays: Arrays, shape: Shape): Promise<CoordsRecord> {
  const { origin } = arrays;
  const {
    dtype,
    values,
    shape: [blocks, height, width],
  } = await arrays.values('data', 3);
  const [indptr, indices] = [await arrays.indices('indptr'), await arrays.indices('indices')];
  if (shape[0] % height !== 0 || shape[1] % width !== 0 || indices.length !== blocks) {
    throw origin.error(
      `${blocks} blocks of ${height} × ${width} do not match ${indices.length} indices in shape ${show(shape)}.`,
    );
  }
  checkPointers(origin, indptr, shape[0] / height, blocks);
  checkIndices(origin, indices, shape[1] / width);
  const blockRows = expandPointers(indptr, origin.allocate('i32', blocks));
  const [rows, cols] = shape.map(() => origin.allocate('i32', blocks * height * width));
  for (let block = 0, k = 0; block < blocks; block++) {
    for (let within = 0; within < height * width; within++, k++) {
      rows[k] = blockRows[block] * height + Math.floor(within / width);
      cols[k] = indices[block] * width + (within % width);
    }
  }
  return { kind: 'coords', shape, dtype, values, coords: [rows, cols] };
}

/** data[d, j] is at (j − offsets[d], j). Zeros cannot be told from padding, and are dropped as SciPy drops them. */
async function readDia(arrays: Arrays, shape: Shape): Promise<CoordsRecord> {
  const { origin } = arrays;
  const {
    dtype,
    values,
    shape: [diagonals, length],
  } = await arrays.values('data', 2);
  const offsets = await arrays.indices('offsets');
  if (offsets.length !== diagonals) throw origin.error(`it has ${offsets.length} offsets for ${diagonals} diagonals.`);
  const [rows, cols] = shape.map(() => origin.allocate('i32', diagonals * length));
  const parts = partsOf(dtype);
  let count = 0;
  offsets.forEach((offset, diagonal) => {
    for (let col = Math.max(offset, 0); col < Math.min(length, shape[1], shape[0] + offset); col++) {
      const from = diagonal * length + col;
      if (values[from * parts] === 0 && values[(from + 1) * parts - 1] === 0) continue;
      rows[count] = col - offset;
      cols[count] = col;
      copyValue(values, from, values, count++, parts);
    }
  });
  const coords = [rows.subarray(0, count), cols.subarray(0, count)];
  return { kind: 'coords', shape, dtype, values: values.subarray(0, count * parts), coords };
}

async function readSparse(arrays: Arrays): Promise<ArrayRecord> {
  const { origin } = arrays;
  const format = (await arrays.read('format', readNpyText)).replace(FILLED, '');
  const sizes = (await arrays.values('shape', 1)).values;
  const shape = origin.checkShape([...sizes.subarray(0, 64)]);
  if (format === 'csr' || format === 'csc') return readCompressed(arrays, shape, format);
  if (format === 'coo') return readCoo(arrays, shape);
  if (shape.length === 2 && format === 'bsr') return readBsr(arrays, shape);
  if (shape.length === 2 && format === 'dia') return readDia(arrays, shape);
  throw origin.error(`the sparse format ${show(format)} with shape ${show(shape)} is not known.`);
}

export async function readNpz(origin: Origin, members: readonly Member[]): Promise<ArrayRecord> {
  const arrays = new Arrays(origin, members);
  const chosen = origin.settings.member?.replace(/\.npy$/, '');
  if (chosen !== undefined) return arrays.read(chosen, readNpy);
  if (arrays.has('format')) arrays.prefetch(SPARSE_KEYS);
  const marker = arrays.has(MARKER) ? parseMarker(origin, await arrays.read(MARKER, readNpyText)) : undefined;
  if (!arrays.has('format') || arrays.keys().length === 1) {
    const keys = arrays.keys().filter((key) => key !== MARKER);
    if (keys.length === 1) return arrays.read(keys[0], readNpy);
    throw offering(origin.error(`it holds the arrays ${show(keys)}. Choose one with { member }.`), eachMember(keys));
  }
  const record = await readSparse(arrays);
  if (!marker?.layout || record.kind === 'dense') return record;

  const { layout } = marker;
  if (marker.half && record.dtype !== 'f32') throw origin.error('its version marker disagrees with its data.');
  const fill = await arrays.values('fill', 0);
  const values = marker.half ? Uint16Array.from(record.values, toHalf) : record.values;
  return {
    ...record,
    dtype: marker.half ? 'f16' : record.dtype,
    values,
    layout,
    fill: scalarAt(fill.values, fill.dtype, 0),
  };
}
