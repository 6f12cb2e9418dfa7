/** Finds whether a square pattern is symmetric, and if so, where each entry's mirror image is. */
import { breakIf, forRange, int, kernel, output, variable } from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import { adoptAll, field, listCount, type Lists, lists } from './records.js';

/** Taking rows in turn meets the entries of each column in the order in which its own row lists their images. */
const pairKernel = kernel(
  'pairMirrors',
  { rows: lists, n: int, unpaired: field, mirror: field, faults: output('i32') },
  ({ rows: { ptr, idx }, n, unpaired, mirror, faults }) => {
    forRange(0, n, (i) => unpaired.store(i, ptr.at(i)));
    const fault = variable(0);
    forRange(0, n, (i) => {
      forRange(unpaired.at(i), ptr.at(i.add(1)), (p) => {
        const j = idx.at(p);
        const q = unpaired.advance(j);
        fault.set(q.ge(ptr.at(j.add(1))).to('i32'));
        breakIf(fault.ne(0));
        fault.set(idx.at(q).xor(i));
        breakIf(fault.ne(0));
        mirror.store(p, q);
        mirror.store(q, p);
      });
      breakIf(fault.ne(0));
    });
    faults.store(0, fault);
  },
);

/** Pairs each entry of sorted lists with its mirror image in `mirror`, and says whether every entry has one. */
export function pairMirrors(job: Job, rows: Lists, mirror: Int32Array): boolean {
  const [n, faults] = [listCount(rows), new Int32Array(1)];
  const args = { rows: adoptAll(job, rows), n, unpaired: job.alloc('i32', n), ...adoptAll(job, { mirror, faults }) };
  job.run(pairKernel, 1, args, 4 * (mirror.length + n));
  return faults[0] === 0;
}
