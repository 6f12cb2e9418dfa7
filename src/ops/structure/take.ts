/** Selecting along an axis by a list of indices or by a mask, and finding what is not zero. */
import { type Dense, makeDense, makeSparse, rowMajor, type Sparse, type Tensor } from '../../arrays/array.js';
import { cooOf, cooOfDense, entriesOfCoo, reordered } from '../../arrays/convert.js';
import { Entries, Pattern } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import { asNumbers, flatten, hostValues } from '../../arrays/input.js';
import { ShapeError } from '../../core/errors.js';
import { isZero } from '../../core/scalar.js';
import { checkAxis, sameList, sequence, type Shape, sizeOf } from '../../core/shape.js';
import { show } from '../../core/show.js';
import type { Coo } from '../../kernels/levels/canonical.js';
import { selectUnlike } from '../../kernels/levels/stored.js';
import { gather } from '../../kernels/primitives/move.js';
import { distinctColumns } from '../../kernels/structure/columns-gpu.js';
import { compactEntries } from '../../kernels/structure/ranges.js';
import { badIndex, checkedIndices, checkIndexDType } from '../../kernels/structure/indices.js';
import { listedColumns, rowsOfRuns } from '../../kernels/structure/rows-cpu.js';
import { rangesOf, takeElements, takeMatches, takeSubtrees } from '../../kernels/structure/take.js';
import type { Backend } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type Body, perform } from '../../runtime/perform.js';
import { checkZeroFill, commonDevice } from '../checks.js';
import { toDense } from './convert.js';
import { withPendingShape } from './pending-shape.js';
import { type Listed, resultOf } from './listed.js';
import { reshape } from './reshape.js';

/** Indices whose shape is known, and which a job can have as checked, row-major places. */
export interface Places {
  readonly shape: Shape;
  readonly on: Body<Indices>;
}

/** Indices into an axis of `size`, on `device`. A negative one counts from the end. */
export function placesOf(operation: string, indices: Listed, size: number, device: Backend): Places {
  if (indices.kind === 'host') {
    const { shape, values } = flatten(operation, asNumbers(indices.data));
    const places = new Int32Array(values.length);
    for (let k = 0; k < places.length; k++) {
      const index = values[k];
      const fits = typeof index === 'number' && Number.isInteger(index) && index >= -size && index < size;
      if (!fits) throw badIndex(operation, `indices[${k}]`, show(index), size);
      places[k] = index < 0 ? index + size : index;
    }
    return { shape, on: (job) => job.adopt('i32', places) };
  }
  commonDevice(operation, { device }, indices);
  checkIndexDType(operation, 'indices', indices.dtype);
  const array = indices.kind === 'dense' ? indices : toDense(indices, operation);
  return {
    shape: array.shape,
    on: (job) => checkedIndices(job, rowMajor(job, array), size, { name: 'indices', fromEnd: true }),
  };
}

/** A dense array as it is stored, seen as [outer, size, inner] with `axis` in the middle. */
export function storedAround({ shape, order }: Dense, axis: number): number[] {
  const [stored, level] = [order.map((k) => shape[k]), order.indexOf(axis)];
  return [sizeOf(stored.slice(0, level)), stored[level], sizeOf(stored.slice(level + 1))];
}

/** Tables with a word for each column are worth making if they are no longer than the entries, or than this. */
const CHEAP_TABLE = 2 ** 14;

/** The result has the array's own format. */
export function* entriesAt(job: Job, array: Sparse, axis: number, places: Indices): Steps<Entries> {
  const { pattern, values } = array.data.value;
  if (!job.onGpu && sameList(array.levels, CSR.levels)) {
    const { csr } = array.data.value;
    if (array.order[0] === axis) {
      const columns = { start: 0, count: csr.cols };
      return Entries.ofCsr(job, yield* rowsOfRuns(job, csr, ...rangesOf(job, csr.ptr, places), columns));
    }
    if (csr.cols + places.length * job.capabilities.workers <= Math.max(csr.nnz, CHEAP_TABLE))
      return Entries.ofCsr(job, yield* listedColumns(job, csr, places));
  }
  if (job.onGpu && sameList(array.levels, CSR.levels) && array.order[1] === axis) {
    const { csr } = array.data.value;
    const taken = csr.cols <= Math.max(csr.nnz, CHEAP_TABLE) && (yield* distinctColumns(job, csr, places));
    if (taken) return Entries.ofCsr(job, taken);
  }
  if (array.order[0] === axis && array.levels[0] === 'dense') {
    const { levels, sources } = yield* takeSubtrees(job, pattern.levels, places);
    return Entries.of(job, Pattern.of(job, levels), gather(job, values, sources));
  }
  const taken = yield* takeMatches(job, cooOf(job, array), axis, array.shape[axis], places);
  return yield* entriesOfCoo(job, taken, { ...array, shape: array.shape.with(axis, places.length) }, 'none', {
    overwrite: true,
  });
}

function takeAlong(operation: string, array: Tensor, axis: number, count: number, placesOn: Body<Indices>): Tensor {
  const shape = array.shape.with(axis, count);
  if (array.kind === 'dense') {
    return makeDense(operation, { ...array, shape }, function* (job) {
      return takeElements(job, array.data.value, storedAround(array, axis), yield* resultOf(job, placesOn));
    });
  }
  return makeSparse(operation, { ...array, shape }, function* (job) {
    return yield* entriesAt(job, array, axis, yield* resultOf(job, placesOn));
  });
}

/** The array and the axis to work along: with none, the array as one long vector. */
export function alongAxis<T extends Tensor>(operation: string, array: T, axis: unknown): [T, number] {
  return axis === undefined
    ? [reshape(array, [-1], operation), 0]
    : [array, checkAxis(operation, axis, array.shape.length)];
}

export function take(source: Tensor, indices: Listed, options?: { readonly axis?: number }): Tensor {
  const [array, axis] = alongAxis('take', source, options?.axis);
  const { shape, device } = array;
  const places = placesOf('take', indices, shape[axis], device);
  const taken = takeAlong('take', array, axis, sizeOf(places.shape), places.on);
  return reshape(taken, [...shape.slice(0, axis), ...places.shape, ...shape.slice(axis + 1)], 'take');
}

function checkMask(shape: Shape, size: number): void {
  if (shape.length === 1 && shape[0] === size) return;
  throw new ShapeError(
    `compress: the mask needs one value for each of the axis's ${size} positions, not shape ${show(shape)}.`,
  );
}

export function compress(source: Tensor, mask: Listed, options?: { readonly axis?: number }): Tensor {
  const operation = 'compress';
  const [array, axis] = alongAxis(operation, source, options?.axis);
  const { shape } = array;
  if (mask.kind === 'host') {
    const flags = flatten(operation, mask.data);
    checkMask(flags.shape, shape[axis]);
    const kept = hostValues(operation, flags.values, 'bool', shape[axis]);
    const places = new Int32Array(kept.length).map((_, k) => k).filter((k) => kept[k] !== 0);
    return takeAlong(operation, array, axis, places.length, (job) => job.adopt('i32', places));
  }
  commonDevice(operation, array, mask);
  checkMask(mask.shape, shape[axis]);
  const flags = mask.kind === 'sparse' && !isZero(mask.fill) ? toDense(mask, operation) : mask;
  return withPendingShape((report) =>
    takeAlong(operation, array, axis, shape[axis], function* (job) {
      const [places] = (yield* nonzeroEntries(job, flags)).coords;
      report(shape.with(axis, places.length));
      return places;
    }),
  );
}

/** In row-major order. A sparse array's fill is 0. */
function* nonzeroEntries(job: Job, array: Tensor): Steps<Coo> {
  if (array.kind === 'dense') return yield* cooOfDense(job, array, 0);
  const coo = cooOf(job, array);
  const kept = compactEntries(job, yield* selectUnlike(job, coo.values, 0), coo);
  return reordered(job, kept, array.shape, array.order, sequence(array.shape.length));
}

export function nonzero(array: Tensor): Dense[] {
  const { device, shape } = array;
  if (array.kind === 'sparse') checkZeroFill('nonzero', array);
  if (shape.length === 0)
    throw new ShapeError('nonzero: an array with no axes has no coordinates. Use reshape([1]) first.');
  const found = perform('nonzero', device, function* (job) {
    return (yield* nonzeroEntries(job, array)).coords;
  });
  return shape.map((_, axis) =>
    withPendingShape((report) =>
      makeDense('nonzero', { device, dtype: 'i32', shape: [0] }, (job) => {
        const list = found.value[axis];
        report([list.length]);
        // It may be a sparse array's own `idx`, and a dense array can be written.
        return array.kind === 'sparse' ? job.clone(list) : list;
      }),
    ),
  );
}
