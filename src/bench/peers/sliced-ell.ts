/** cuSPARSE multiplies in sliced ELL, but leaves the conversion to its caller. */
import type { SparseArray } from '../../api/arrays.js';
import { forRange, input, int, kernel, memo, output, variable, when } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { scan } from '../../kernels/primitives/scan.js';
import { backendOf, bufferOf, csrOf, scratch, vectorFrom } from '../buffers.js';
import { CUDA_TYPES, type Cusparse, INDEXING } from './nvidia.js';

/** Rows a slice: one warp. */
const SLICE = 32;

/** Past this many slots an entry, it has no hope of beating CSR. */
const MOST_PADDING = 3;

const sliceSizes = kernel('sliceSizes', { rows: int, ptr: input('i32'), sizes: output('i32') }, (args, slice) => {
  const { rows, ptr, sizes } = args;
  const width = variable(0);
  forRange(slice.mul(SLICE), slice.add(1).mul(SLICE).min(rows), (row) =>
    width.set(width.max(ptr.at(row.add(1)).sub(ptr.at(row)))),
  );
  sizes.store(slice, width.min(2 ** 31 / SLICE - 1).mul(SLICE));
});

const fillSlices = memo((type: DType) =>
  kernel(
    'fillSlices',
    {
      rows: int,
      ptr: input('i32'),
      idx: input('i32'),
      values: input(type),
      offsets: input('i32'),
      columns: output('i32'),
      slots: output(type),
    },
    ({ rows, ptr, idx, values, offsets, columns, slots }, row) => {
      const [slice, at, end] = [row.div(SLICE), variable(ptr.at(row.min(rows))), ptr.at(row.add(1).min(rows))];
      const [first, last] = [offsets.at(slice).add(row.rem(SLICE)), offsets.at(slice.add(1))];
      forRange(
        first,
        last,
        (slot) => {
          columns.store(slot, -1);
          slots.store(slot, 0);
          when(at.lt(end), () => {
            columns.store(slot, idx.at(at));
            slots.store(slot, values.at(at));
          });
          at.set(at.add(1));
        },
        SLICE,
      );
    },
  ),
);

/** A descriptor of A in slices, each column-major and padded with column −1. */
export function slicedEll(peer: Pick<Cusparse, 'descriptor'>, A: SparseArray): number {
  const [device, csr] = [backendOf(A), csrOf(A)];
  const slices = Math.ceil(csr.rows / SLICE);
  const offsets = vectorFrom(device, 'i32', slices + 1, (job) => {
    const sizes = job.alloc('i32', slices + 1);
    job.run(sliceSizes, slices, { ...csr, sizes });
    scan(job, sizes);
    return sizes;
  });
  const size = offsets.get(slices);
  if (size > MOST_PADDING * csr.nnz)
    throw new Error(`it is not run where padding would pass ${MOST_PADDING} times the entries.`);
  const columns = scratch(device, 4 * size);
  const slots = vectorFrom(device, A.dtype, size, (job) => {
    const slots = job.alloc(A.dtype, size);
    const lists = { offsets: bufferOf(offsets), columns: bufferOf(columns).as('i32') };
    job.run(fillSlices(A.dtype), slices * SLICE, { ...csr, ...lists, slots });
    return slots;
  });
  const sizes = [csr.rows, csr.cols, csr.nnz, size, SLICE];
  const type = CUDA_TYPES[A.dtype];
  return peer.descriptor('CreateSlicedEll', 'DestroySpMat', ...sizes, offsets, columns, slots, ...INDEXING, type);
}
