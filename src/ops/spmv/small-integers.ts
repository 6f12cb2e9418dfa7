/**
 * Checking each step of a product of integers takes a CPU several times as long as the step. No partial sum of a row is
 * larger than Σ|a|·max|x|, so where that fits i32 the checks can go.
 */
import type { Dense } from '../../arrays/array.js';
import type { Entries } from '../../arrays/entries.js';
import { inOrder, trace } from '../../kernels/map/compute.js';
import { sweep } from '../../kernels/map/sweep.js';
import type { Term } from '../../kernels/map/term.js';
import { totalSegments } from '../../kernels/reduce/segments.js';
import { PLUS_TIMES, type Semiring } from '../../kernels/semiring.js';
import { productOf } from '../../kernels/spmv/product.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Packed } from './layouts.js';

const UNCHECKED: Semiring = { ...PLUS_TIMES, add: (a, b) => a.add(b), mul: (a, b) => a.mul(b) };

/** With fewer entries than this, the checks cost less than the bound. */
const WORTH_A_BOUND = 2 ** 15;

const size = (value: Term): Term => value.astype('f64').abs();

function* greatestSize(job: Job, values: DeviceBuffer): Steps<number> {
  const [{ domain, formulas }, out] = [trace(job, [values.length], [inOrder(values)], size), job.alloc('f64', 1)];
  sweep(job, domain, [], { monoid: 'max', formulas, rows: 1, out });
  return (yield* job.read(out))[0];
}

/** For the ordinary product of a matrix in CSR with `x`, in i32: `packed`, without its checks if none can fail. */
export function* uncheckedIfSafe(job: Job, packed: Packed, entries: Entries, x: Dense): Steps<Packed> {
  const { cols, nnz, ptr, values } = entries.csr;
  if (job.onGpu || job.recording || nnz < Math.max(WORTH_A_BOUND, cols)) return packed;
  const heaviestRow = yield* entries.derive(job, uncheckedIfSafe, () => {
    const { domain, formulas } = trace(job, [nnz], [inOrder(values)], size);
    return greatestSize(job, totalSegments(job, domain, ptr, { monoid: 'sum', formulas }));
  });
  if (heaviestRow * (yield* greatestSize(job, x.data.value)) >= 2 ** 31) return packed;
  return {
    ...packed,
    multiply: (later, kind, vectors) =>
      packed.multiply(later, productOf(kind.matrix, kind.x, kind.y, UNCHECKED), vectors),
  };
}
