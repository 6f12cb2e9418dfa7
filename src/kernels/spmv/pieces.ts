/**
 * Rows too long for one worker are summed in pieces. A layout's kernel leaves each piece's sum in a slot of its own,
 * and a second launch adds a row's pieces in order: no atomics, so one answer.
 */
import { bisect, input, int, kernel, memo, variable, when } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { type ProductKind, type Vectors, vectors } from './product.js';

/** Marks a slot that holds no piece. */
export const NO_ROW = -1;

/** Most split rows have fewer pieces than this, and need not search the whole list for their last. */
const FEW_PIECES = 8;

const joinKernel = memo((product: ProductKind) => {
  const params = { rows: input('i32'), count: int, sums: input(product.sum), sumsEach: int, terms: vectors(product) };
  return kernel('joinPieces', params, ({ rows, count, sums, sumsEach, terms }, piece) => {
    const row = rows.at(piece);
    const isFirst = piece.eq(0).or(rows.at(piece.sub(1).max(0)).ne(row));
    when(isFirst.and(row.ne(NO_ROW)), () => {
      const near = piece.add(FEW_PIECES).min(count);
      const end = bisect(piece, rows.at(near.sub(1)).eq(row).select(count, near), (other) => rows.at(other).ne(row));
      const total = variable(terms.zero);
      terms.forTerms([total], piece.mul(sumsEach), end.mul(sumsEach), (at) => total.set(terms.add(total, sums.at(at))));
      terms.finish(row, total);
    });
  });
});

/** Finishes the rows that were split. `rows` names each piece's row, a row's pieces side by side; a piece may have several sums. */
export function joinPieces(
  job: Job,
  product: ProductKind,
  rows: Indices,
  sums: DeviceBuffer<DType>,
  terms: Vectors,
): void {
  const count = rows.length;
  job.run(joinKernel(product), count, { rows, count, sums, sumsEach: sums.length / count, terms }, FEW_PIECES * count);
}
