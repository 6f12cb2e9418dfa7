/** Taking distinct columns of a CSR matrix on a GPU: one pass finds their entries, which then move only within rows. */
import { forRange, input, kernel, memo, output, variable, when } from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { carried, carrierOf } from '../primitives/move.js';
import { parentFinder, parentFinderOf, parentsOf } from '../primitives/search.js';
import { ranksOf, selected, selector } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';

type Rows = Omit<Csr, 'nnz'>;

/** Flags: a column is listed twice; one is listed after a later one; a row of the result is too long to rank. */
const [REPEATS, DESCENDS, IS_LONG] = [0, 1, 2];
const FLAGS = 3;

/** Up to this length of row, comparing each entry with all its neighbours beats the passes of a radix sort. */
const MOST_RANKED = 256;

/** numbers[j] is 0 for a column that is left out, and otherwise 1 more than its place in the list. */
const numberKernel = kernel(
  'numberColumns',
  { places: input('i32'), numbers: output('i32'), flags: output('i32') },
  ({ places, numbers, flags }, k) => {
    const column = places.at(k);
    when(numbers.atomic('max', column, k.add(1)).ne(0), () => flags.atomic('max', REPEATS, 1));
    when(places.at(k.sub(1).max(0)).gt(column), () => flags.atomic('max', DESCENDS, 1));
  },
);

const lookup = { idx: input('i32'), numbers: input('i32') };

const listedSelector = selector('selectListed', lookup, ({ idx, numbers }, at) => numbers.at(idx.at(at)).ne(0));

const keepKernel = memo((type: ElementType) => {
  const params = { ...lookup, kept: selected, values: input(type), idxOut: output('i32'), valuesOut: output(type) };
  return kernel('keepListed', params, ({ idx, numbers, kept, values, idxOut, valuesOut }, at) =>
    when(kept.has(at), () => {
      const rank = kept.rank(at);
      idxOut.store(rank, numbers.at(idx.at(at)).sub(1));
      valuesOut.store(rank, values.at(at));
    }),
  );
});

const longKernel = kernel('findLongRow', { ptr: input('i32'), flags: output('i32') }, ({ ptr, flags }, row) =>
  when(ptr.at(row.add(1)).sub(ptr.at(row)).gt(MOST_RANKED), () => flags.atomic('max', IS_LONG, 1)),
);

const rankKernel = memo((type: ElementType) => {
  const from = { rowOf: parentFinder, ptr: input('i32'), idx: input('i32'), values: input(type) };
  const params = { ...from, idxOut: output('i32'), valuesOut: output(type) };
  return kernel('rankInRows', params, ({ rowOf, ptr, idx, values, idxOut, valuesOut }, at) => {
    const [row, column] = [rowOf(at), idx.at(at)];
    const place = variable(ptr.at(row));
    forRange(ptr.at(row), ptr.at(row.add(1)), (other) => place.set(place.add(idx.at(other).lt(column).to('i32'))));
    idxOut.store(place, column);
    valuesOut.store(place, values.at(at));
  });
});

/** Puts in order the columns of each row, which are distinct. The given `idx` and `values` are used up. */
function* withSortedRows(job: Job, matrix: Rows, flags: Indices): Steps<Rows> {
  const { rows, cols, ptr, idx, values } = matrix;
  job.run(longKernel, rows, { ptr, flags });
  if ((yield* job.readInt(flags, IS_LONG)) !== 0) {
    const keys = [
      { words: parentsOf(job, ptr, idx.length), size: rows },
      { words: idx, size: cols },
    ];
    const sorted = sort(job, keys, [values], { overwrite: true });
    return { ...matrix, idx: sorted.keys[1], values: sorted.payload[0] };
  }
  const [idxOut, out] = [job.alloc('i32', idx.length), job.alloc(values.type, idx.length)];
  job.run(rankKernel(carrierOf(out.type)), idx.length, {
    rowOf: parentFinderOf(job, ptr, idx.length),
    ptr,
    idx,
    values: carried(values),
    idxOut,
    valuesOut: carried(out),
  });
  return { ...matrix, idx: idxOut, values: out };
}

/** The listed columns, in any order, or undefined if one is listed twice. It takes a word for each of `csr`'s columns. */
export function* distinctColumns(job: Job, csr: Csr, places: Indices): Steps<Rows | undefined> {
  const [numbers, flags] = [job.zeros('i32', csr.cols), job.zeros('i32', FLAGS)];
  job.run(numberKernel, places.length, { places, numbers, flags });
  const found = yield* job.read(flags);
  if (found[REPEATS]) return undefined;
  const kept = yield* listedSelector(job, csr.nnz, { idx: csr.idx, numbers });
  const idx = job.alloc('i32', kept.count);
  const values = job.alloc(csr.values.type, kept.count);
  job.run(keepKernel(carrierOf(values.type)), csr.nnz, {
    idx: csr.idx,
    numbers,
    kept,
    values: carried(csr.values),
    idxOut: idx,
    valuesOut: carried(values),
  });
  const taken = { rows: csr.rows, cols: places.length, ptr: ranksOf(job, kept, csr.ptr), idx, values };
  return found[DESCENDS] ? yield* withSortedRows(job, taken, flags) : taken;
}
