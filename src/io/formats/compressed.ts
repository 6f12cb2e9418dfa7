/** Checks for the index arrays of binary formats. */
import { deviceOf } from '../../arrays/input.js';
import { type Expr, forRange, input, int, kernel, output, variable, when } from '../../compiler/language.js';
import { partsOf } from '../../core/dtype.js';
import { show } from '../../core/show.js';
import { fetchNow } from '../../runtime/perform.js';
import type { Origin } from '../origin.js';
import type { CompressedRecord } from '../record.js';

export function checkIndices(origin: Origin, indices: Int32Array, length: number): void {
  for (let k = 0; k < indices.length; k++) {
    if (indices[k] >= 0 && indices[k] < length) continue;
    throw origin.error(`index ${indices[k]}, of entry ${k}, is out of range for an axis of length ${length}.`);
  }
}

export function checkPointers(origin: Origin, indptr: Int32Array, lines: number, count: number): void {
  if (indptr.length !== lines + 1)
    throw origin.error(`indptr has ${indptr.length} elements, and should have ${lines + 1}.`);
  let signs = 0;
  for (let line = 0; line < lines; line++) signs |= indptr[line + 1] | (indptr[line + 1] - indptr[line]);
  if (signs < 0 || indptr[0] !== 0 || indptr[lines] !== count)
    throw origin.error(`indptr should rise from 0 to ${count}.`);
}

/** Lines that one item checks. */
const LINES_AN_ITEM = 1024;

/** The check is so light that a single read should not go looking for a compiler, unless it has millions of entries. */
const INDICES_AN_ELEMENT = 4;

/** A fault is an index out of range, or a fall or repeat that is not at the start of a line. Short lines cost no branches. */
const findFaults = kernel(
  'findIndexFaults',
  { ptr: input('i32'), idx: input('i32'), lines: int, size: int, faults: output('i32') },
  ({ ptr, idx, lines, size, faults }, item) => {
    const first = item.mul(LINES_AN_ITEM);
    const last = first.add(lines.sub(first).min(LINES_AN_ITEM));
    const [begin, end, count] = [ptr.at(first), ptr.at(last), variable(0)];
    const isOutside = (index: Expr): Expr => index.to('u32').ge(size.to('u32'));
    const previous = variable(-1);
    forRange(begin, end, (at) => {
      const index = idx.at(at);
      count.set(count.add(isOutside(index).or(index.le(previous)).to('i32')));
      previous.set(index);
    });
    forRange(first, last, (line) => {
      const start = ptr.at(line);
      when(start.gt(begin).and(start.lt(ptr.at(line.add(1)))), () =>
        count.set(
          count.sub(
            idx
              .at(start)
              .le(idx.at(start.sub(1)))
              .and(isOutside(idx.at(start)).not())
              .to('i32'),
          ),
        ),
      );
    });
    faults.store(item, count);
  },
);

/** Whether every index is in [0, size), and they rise within each line. The pointers have been checked. */
function risesWithin({ settings }: Origin, indptr: Int32Array, indices: Int32Array, size: number): boolean {
  const lines = indptr.length - 1;
  const faults = fetchNow('read', settings.cpu ?? deviceOf('read', {}), (job) => {
    const args = { ptr: job.adopt('i32', indptr), idx: job.adopt('i32', indices), lines, size };
    const faults = job.alloc('i32', Math.ceil(lines / LINES_AN_ITEM));
    job.run(findFaults, faults.length, { ...args, faults }, (lines + indices.length) / INDICES_AN_ELEMENT);
    return job.read(faults);
  });
  return faults.every((count) => count === 0);
}

export function checkCompressed(origin: Origin, record: CompressedRecord): CompressedRecord {
  const { kind, shape, dtype, values, indptr, indices } = record;
  if (shape.length !== 2) throw origin.error(`a ${kind} matrix cannot have shape ${show(shape)}.`);
  const count = values.length / partsOf(dtype);
  if (indices.length !== count) throw origin.error(`it has ${indices.length} indices for ${count} values.`);
  const [outer, inner] = kind === 'csr' ? shape : shape.toReversed();
  checkPointers(origin, indptr, outer, count);
  const isCanonical = risesWithin(origin, indptr, indices, inner);
  if (!isCanonical) checkIndices(origin, indices, inner);
  return { ...record, isCanonical };
}
