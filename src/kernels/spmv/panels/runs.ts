/** The first step to panels: where the runs end. */
import { constant, input, int, kernel, output, SUBGROUP, when } from '../../../compiler/language.js';
import type { Job, Steps } from '../../../runtime/job.js';
import type { CsrIndex } from '../../levels/csr.js';
import { type Selection, selector } from '../../primitives/select.js';

const markKernel = kernel('markRowEnds', { ptr: input('i32'), marks: output('u32') }, ({ ptr, marks }, row) => {
  const last = ptr.at(row.add(1)).sub(1);
  when(last.ge(ptr.at(row)), () => void marks.atomic('or', last.shr(5), constant('u32', 1).shl(last.and(31))));
});

const selectEnds = selector(
  'selectRunEnds',
  { idx: input('i32'), marks: input('u32'), nnz: int, width: int },
  ({ idx, marks, nnz, width }, at) => {
    const endsRow = marks.at(at.shr(5)).shr(at.and(31)).and(1).ne(0);
    const endsPanel = idx
      .at(at)
      .div(width)
      .ne(idx.at(at.add(1).min(nnz.sub(1))).div(width));
    return endsRow.or(endsPanel).or(at.and(SUBGROUP - 1).eq(SUBGROUP - 1));
  },
);

/** The entries that end a run. */
export function* findRuns(job: Job, { rows, nnz, ptr, idx }: CsrIndex, width: number): Steps<Selection> {
  const marks = job.zeros('u32', Math.ceil(nnz / 32));
  job.run(markKernel, rows, { ptr, marks });
  return yield* selectEnds(job, nnz, { idx, marks, nnz, width });
}
