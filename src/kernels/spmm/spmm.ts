/** Y = alpha·A·X + beta·Y, for a sparse A and row-major X and Y. */
import { input, kernel, memo, variable, when } from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { forTermsIn } from '../semiring.js';
import type { ProductKind } from '../spmv/product.js';
import { cpuSpmm } from './cpu.js';
import { gpuSpmm } from './gpu.js';
import { type Matrices, workOn } from './problem.js';
import type { Segments } from './segments.js';

/** Finishes the split rows. The items of a row's first piece add all its pieces in order: no atomics, so one answer. */
const joinKernel = memo((product: ProductKind, masked: boolean) => {
  const params = { work: workOn({ product, masked, width: 1, aligned: true }), ptr: input('i32'), rows: input('i32') };
  return kernel('joinSegments', params, ({ work, ptr, rows }, item) => {
    const { columns, pieceSums } = work.args;
    const [first, column] = [item.div(columns), item.rem(columns)];
    const row = rows.at(first);
    when(ptr.at(row).eq(first), () => {
      const total = variable(work.zeros);
      forTermsIn(product.ring, [total], first, ptr.at(row.add(1)), (piece) =>
        total.set(product.ring.add(total, pieceSums.at(work.placeOf(piece, column)))),
      );
      work.finish(row, [column], [total]);
    });
  });
});

export function spmm(job: Job, product: ProductKind, matrix: Csr, segments: Segments, matrices: Matrices): void {
  const { pieces } = segments;
  const pieceSums = job.alloc(product.sum, (pieces?.rows.length ?? 0) * matrices.columns);
  const { x, y, alpha, beta, columns, allowed } = matrices;
  const problem = { x, y, alpha, beta, columns, allowed, matrix, segments, pieceSums };
  (job.onGpu ? gpuSpmm : cpuSpmm)(job, product, problem);
  if (pieces)
    job.run(joinKernel(product, matrices.allowed !== undefined), pieceSums.length, { ...pieces, work: problem });
}
