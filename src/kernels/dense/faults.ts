/** Finding the first entry of a matrix that a decomposition cannot take. */
import { cast, constant, type Expr, kernel, memo, type Memory, output, scalar, when } from '../../compiler/language.js';
import { formatOf } from '../../compiler/math/float.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { Job, Steps } from '../../runtime/job.js';
import { countElementItems, forElements, type Submatrix, submatrix } from './matrix.js';
import { leadingBits, scaleOf, scaleParam, workingTypeOf } from './scaling.js';

export interface Fault {
  readonly kind: 'not finite' | 'not mirrored';
  readonly row: number;
  readonly column: number;
}

/** Keeps in `found[kind]` the most entries that there are from a fault of that kind to the end, by rows. */
function mark(found: Memory, kind: number, { rows, cols }: { rows: Expr; cols: Expr }, i: Expr, j: Expr): void {
  found.atomic('max', kind, rows.sub(i).mul(cols).sub(j));
}

const markNotFinite = memo((type: DType, onGpu: boolean) =>
  kernel('markNotFinite', { A: submatrix(type, 'input'), found: output('i32') }, ({ A, found }, item) => {
    const { bias, shift } = formatOf(constant(realOf(type), 0));
    const infinity = (2 * bias + 1) * 2 ** shift;
    forElements(onGpu, A, item, (i, j) => when(leadingBits(A.at(i, j)).ge(infinity), () => mark(found, 0, A, i, j)));
  }),
);

const markNotMirrored = memo((source: DType, type: DType, onGpu: boolean) => {
  const params = {
    A: submatrix(source, 'input'),
    found: output('i32'),
    asymmetry: scalar(realOf(type)),
    scale: scaleParam(type),
  };
  return kernel('markNotMirrored', params, ({ A, found, asymmetry, scale }, item) => {
    const allowed = asymmetry.mul(scale.largest());
    forElements(onGpu, A, item, (i, j) => {
      const gaps = cast(A.at(i, j).sub(A.at(j, i).conj()), type).parts;
      when(
        gaps.map((gap) => gap.abs().gt(allowed)).reduce((a, b) => a.or(b)),
        () => mark(found, 1, A, i, j),
      );
    });
  });
});

/**
 * The first entry that is not finite. Failing that, if an `asymmetry` is given, one below the diagonal or on it that is
 * further than that from its mirror image, relative to the largest entry.
 */
export function* firstFault(job: Job, A: Submatrix, asymmetry?: number): Steps<Fault | undefined> {
  const [{ rows, cols }, { type }] = [A, A.buffer];
  const [found, items] = [job.zeros('i32', 2), countElementItems(job, A)];
  job.run(markNotFinite(type, job.onGpu), items, { A, found }, rows * cols);
  if (asymmetry !== undefined) {
    const args = { A, found, asymmetry, scale: scaleOf(job, A, 'all') };
    job.run(markNotMirrored(type, workingTypeOf(job, type), job.onGpu), items, args, rows * cols);
  }
  const [notFinite, notMirrored] = yield* job.read(found);
  const at = rows * cols - (notFinite || notMirrored);
  const [i, j] = [Math.floor(at / cols), at % cols];
  if (notFinite) return { kind: 'not finite', row: i, column: j };
  return notMirrored ? { kind: 'not mirrored', row: j, column: i } : undefined;
}
