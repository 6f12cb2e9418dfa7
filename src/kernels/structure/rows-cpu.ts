/**
 * Rearranging compressed rows on a CPU. An item takes a whole row, so entries go straight to their places, with no list
 * of coordinates on the way.
 */
import {
  bisect,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  type Memory,
  memo,
  output,
  type Source,
  struct,
  type Value,
  variable,
  when,
  workerIndex,
} from '../../compiler/language.js';
import { bytesOf, type DType, type ElementType } from '../../core/dtype.js';
import { checkEntries } from '../../core/limits.js';
import type { Shape } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { converted } from '../dense/strided.js';
import type { Csr } from '../levels/csr.js';
import { AHEAD, CACHE_LINE } from '../prefetch.js';
import { carried, carrierOf } from '../primitives/move.js';
import { scan, scanToTotal } from '../primitives/scan.js';
import { forEachBit, LANES, sortDistinct, sortScratch } from '../spgemm/cpu-sort.js';
import type { AxisRange } from './ranges.js';

type Rows = Omit<Csr, 'nnz'>;

/** Entries that are sifted at a time, into the bits of a word. */
const SIFTED = 32;

const lengthAt = (ptr: Source, row: Expr): Expr => ptr.at(row.add(1)).sub(ptr.at(row));

const copyRunsKernel = memo((type: ElementType) => {
  const from = struct({ starts: input('i32'), idx: input('i32'), values: input(type) });
  const to = struct({ starts: input('i32'), idx: output('i32'), values: output(type) });
  return kernel(
    'copyRuns',
    { from, to, ptr: input('i32'), top: int, left: int },
    ({ from, to, ptr, top, left }, run) => {
      const length = lengthAt(ptr, run);
      when(length.gt(0), () => {
        const [source, target] = [from.starts.at(run), to.starts.at(top.add(run))];
        const copy = (k: Expr, lanes: number): void => {
          to.idx.store(target.add(k), from.idx.vectorAt(source.add(k), lanes).add(left));
          (to.values as Memory<Value>).store(target.add(k), from.values.vectorAt(source.add(k), lanes));
        };
        // The last vector overlaps the one before, which spares a loop for the rest.
        function copyIn(lanes: number): void {
          const whole = (): void => forRange(0, length, (k) => copy(k.min(length.sub(lanes)), lanes), lanes);
          if (lanes === 1) return whole();
          when(length.ge(lanes), whole, () => copyIn(lanes === LANES ? LANES / 2 : 1));
        }
        copyIn(LANES);
      });
    },
  );
});

/** Run k begins at from.starts[k], and has the length of row k of `ptr`. It goes to to.starts[top + k], moved `left` columns on. */
function copyRuns(
  job: Job,
  ptr: Indices,
  from: Pick<Csr, 'idx' | 'values'> & { starts: Indices },
  to: typeof from,
  [top, left]: readonly number[],
): void {
  const [source, target] = [from, to].map(({ starts, idx, values }) => ({ starts, idx, values: carried(values) }));
  const work = ptr.length + Math.min(from.idx.length, to.idx.length);
  job.run(copyRunsKernel(target.values.type), ptr.length - 1, { from: source, to: target, ptr, top, left }, work);
}

/** A matrix with a run of `csr`'s entries in each row. `ptr` holds their lengths, and is scanned. */
export function* rowsOfRuns(
  job: Job,
  csr: Csr,
  starts: Indices,
  ptr: Indices,
  { start, count }: Omit<AxisRange, 'step'>,
): Steps<Rows> {
  const nnz = yield* scanToTotal(job, ptr);
  const [idx, values] = [job.alloc('i32', nnz), job.alloc(csr.values.type, nnz)];
  copyRuns(job, ptr, { starts, idx: csr.idx, values: csr.values }, { starts: ptr, idx, values }, [0, -start]);
  return { rows: starts.length, cols: count, ptr, idx, values };
}

const findRunsKernel = kernel(
  'findRuns',
  { ptr: input('i32'), idx: input('i32'), start: int, count: int, starts: output('i32'), lengths: output('i32') },
  ({ ptr, idx, start, count, starts, lengths }, row) => {
    const end = ptr.at(row.add(1));
    const first = bisect(ptr.at(row), end, (at) => idx.at(at).ge(start));
    starts.store(row, first);
    lengths.store(row, bisect(first, end, (at) => idx.at(at).ge(start.add(count))).sub(first));
  },
);

/** Adjacent columns are one run of each row. */
export function adjacentColumns(job: Job, csr: Csr, range: AxisRange): Steps<Rows> {
  const { rows, ptr, idx } = csr;
  const [starts, lengths] = [job.alloc('i32', rows), job.alloc('i32', rows + 1)];
  job.run(findRunsKernel, rows, { ptr, idx, ...range, starts, lengths }, rows + csr.nnz);
  return rowsOfRuns(job, csr, starts, lengths, range);
}

const addLengthsKernel = kernel(
  'addLengths',
  { ptr: input('i32'), top: int, sums: output('i32') },
  ({ ptr, top, sums }, row) => sums.update(top.add(row), (sum) => sum.add(lengthAt(ptr, row))),
);

/** Matrices that do not overlap, each at its corner of a larger one. Those that share a row are listed from the left. */
export function sideBySide(
  job: Job,
  parts: readonly Csr[],
  corners: readonly Shape[],
  [rows, cols]: Shape,
  dtype: DType,
): Rows {
  const nnz = checkEntries(
    job.operation,
    parts.reduce((sum, part) => sum + part.nnz, 0),
  );
  const addLengths = (k: number, sums: Indices): void =>
    job.run(addLengthsKernel, parts[k].rows, { ptr: parts[k].ptr, top: corners[k][0], sums });
  const ptr = job.zeros('i32', rows + 1);
  parts.forEach((_, k) => addLengths(k, ptr));
  scan(job, ptr);
  const to = { starts: job.clone(ptr), idx: job.alloc('i32', nnz), values: job.alloc(dtype, nnz) };
  parts.forEach((part, k) => {
    const values = converted(job, part.values, dtype);
    copyRuns(job, part.ptr, { starts: part.ptr, idx: part.idx, values }, to, corners[k]);
    if (values !== part.values) job.free(values);
    if (k < parts.length - 1) addLengths(k, to.starts);
  });
  return { rows, cols, ptr, idx: to.idx, values: to.values };
}

/** Column j is wanted uses[j] times: as the result's column latest[j], then as earlier[latest[j]], and so on. */
const wanted = { uses: output('i32'), latest: output('i32'), earlier: output('i32') };

const linkKernel = kernel(
  'linkColumns',
  { places: input('i32'), count: int, ...wanted },
  ({ places, count, uses, latest, earlier }) =>
    forRange(0, count, (k) => {
      const column = places.at(k);
      when(uses.at(column).gt(0), () => earlier.store(k, latest.at(column)));
      latest.store(column, k);
      uses.update(column, (times) => times.add(1));
    }),
);

const countKernel = kernel(
  'countTaken',
  { ptr: input('i32'), idx: input('i32'), uses: input('i32'), lengths: output('i32') },
  ({ ptr, idx, uses, lengths }, row) => {
    const length = variable(0);
    forRange(ptr.at(row), ptr.at(row.add(1)), (at) => length.set(length.add(uses.at(idx.at(at)))));
    lengths.store(row, length);
  },
);

/** A thread's scratch has the entry for each of the result's columns, the columns of one row, and the sort's bitmap. */
const takeKernel = memo((type: ElementType) => {
  const from = struct({ ptr: input('i32'), idx: input('i32'), values: input(type) });
  const to = struct({ ptr: input('i32'), idx: output('i32'), values: output(type) });
  const links = { uses: input('i32'), latest: input('i32'), earlier: input('i32') };
  const params = { from, to, ...links, count: int, words: int, scratch: output('i32') };
  return kernel('takeColumns', params, ({ from, to, uses, latest, earlier, count, words, scratch }, row) => {
    const sources = workerIndex().mul(words);
    const [start, end, length] = [sources.add(count), from.ptr.at(row.add(1)), variable(0)];
    // Whether an entry is wanted cannot be foreseen, so those that are get marked without a branch.
    function listFrom(first: Expr): void {
      const bits = variable(0);
      for (let k = 0; k < SIFTED; k += CACHE_LINE / bytesOf(type)) from.values.prefetch(first.add(AHEAD + k));
      forRange(0, end.sub(first).min(SIFTED), (k) =>
        bits.set(
          bits.or(
            uses
              .at(from.idx.at(first.add(k)))
              .min(1)
              .shl(k),
          ),
        ),
      );
      forEachBit(bits, (bit) => {
        const at = first.add(bit);
        const [column, place] = [from.idx.at(at), variable(latest.at(from.idx.at(at)))];
        const list = (): void => {
          scratch.store(sources.add(place), at);
          scratch.store(start.add(length), place);
          length.set(length.add(1));
        };
        list();
        forRange(1, uses.at(column), () => {
          place.set(earlier.at(place));
          list();
        });
      });
    }
    forRange(from.ptr.at(row), end, listFrom, SIFTED);
    const [bitmap, begin] = [{ memory: scratch, start: start.add(count).add(LANES) }, to.ptr.at(row)];
    sortDistinct({ memory: scratch, start, length }, bitmap, (rank, place) => {
      to.idx.store(begin.add(rank), place);
      to.values.store(begin.add(rank), from.values.at(scratch.at(sources.add(place))));
    });
  });
});

/** The listed columns, in any order and with repeats. It takes two words for each of `csr`'s columns. */
export function* listedColumns(job: Job, csr: Csr, places: Indices): Steps<Rows> {
  const [{ rows, cols }, count] = [csr, places.length];
  const links = { uses: job.zeros('i32', cols), latest: job.alloc('i32', cols), earlier: job.alloc('i32', count) };
  job.run(linkKernel, 1, { places, count, ...links }, count);
  const ptr = job.alloc('i32', rows + 1);
  job.run(countKernel, rows, { ptr: csr.ptr, idx: csr.idx, uses: links.uses, lengths: ptr }, rows + csr.nnz);
  const nnz = yield* scanToTotal(job, ptr);
  const [idx, values] = [job.alloc('i32', nnz), job.alloc(csr.values.type, nnz)];
  const words = 2 * count + LANES + sortScratch(count, count);
  const scratch = job.zeros('i32', words * job.capabilities.workers);
  const [from, to] = [
    { ...csr, values: carried(csr.values) },
    { ptr, idx, values: carried(values) },
  ];
  job.run(
    takeKernel(carrierOf(values.type)),
    rows,
    { from, to, ...links, count, words, scratch },
    rows + csr.nnz + 4 * nnz,
  );
  return { rows, cols: count, ptr, idx, values };
}
