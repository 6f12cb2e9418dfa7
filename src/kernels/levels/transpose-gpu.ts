/**
 * Aᵀ on a GPU, for short columns whose entries lie close together. Each entry takes a ticket in its column, in whatever
 * order the threads arrive. Then it counts the column's entries that come before it in A, which is its true place, so
 * the result does not depend on the tickets.
 */
import { type Expr, forRange, groupKernel, input, int, memo, output, variable, when } from '../../compiler/language.js';
import type { ElementType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { carried } from '../primitives/move.js';
import { scan } from '../primitives/scan.js';
import { parentsOf } from '../primitives/search.js';
import { selector } from '../primitives/select.js';
import type { Csr } from './csr.js';

/** Ranking a column costs the square of its length. Past this mean, or this maximum, a radix sort is quicker. */
const MEAN_LENGTH = 64;
const LONGEST = 512;

const GROUP = 256;
/** Entries a thread: each waits on a chain of loads, so several must be in flight to fill the bus. */
const PER_THREAD = 4;
const TILE = GROUP * PER_THREAD;

const entriesOf = ({ index, thread }: { index: Expr; thread: Expr }): Expr[] =>
  sequence(PER_THREAD).map((k) =>
    index
      .mul(TILE)
      .add(thread)
      .add(k * GROUP),
  );

const ticketKernel = groupKernel(
  'takeTickets',
  GROUP,
  { idx: input('i32'), nnz: int, counts: output('i32'), tickets: output('i32') },
  ({ idx, nnz, counts, tickets }, group) => {
    const entries = entriesOf(group);
    const columns = entries.map((at) => idx.at(at.min(nnz.sub(1))));
    const taken = entries.map((at, k) => counts.atomic('add', columns[k], at.lt(nnz).to('i32')));
    entries.forEach((at, k) => when(at.lt(nnz), () => tickets.store(at, taken[k])));
  },
);

const selectLong = selector('selectLong', { ptr: input('i32') }, ({ ptr }, k) =>
  ptr.at(k.add(1)).sub(ptr.at(k)).gt(LONGEST),
);

function* hasLongFibre(job: Job, ptr: Indices, nnz: number): Steps<boolean> {
  return nnz > LONGEST && (yield* selectLong(job, ptr.length - 1, { ptr })).count > 0;
}

const listKernel = groupKernel(
  'listByColumn',
  GROUP,
  { idx: input('i32'), nnz: int, ptr: input('i32'), tickets: input('i32'), members: output('i32') },
  ({ idx, nnz, ptr, tickets, members }, group) => {
    const entries = entriesOf(group);
    const places = entries.map((at) => at.min(nnz.sub(1))).map((at) => ptr.at(idx.at(at)).add(tickets.at(at)));
    entries.forEach((at, k) => when(at.lt(nnz), () => members.store(places[k], at)));
  },
);

const rankKernel = memo((type: ElementType) => {
  const from = { rows: input('i32'), cols: input('i32'), values: input(type), nnz: int };
  const to = { ptr: input('i32'), members: input('i32'), idx: output('i32'), out: output(type) };
  return groupKernel('rankInColumn', { size: GROUP, residents: 5 }, { ...from, ...to }, (args, group) => {
    const { rows, cols, values, nnz, ptr, members, idx, out } = args;
    const slots = entriesOf(group);
    const loaded = slots
      .map((slot) => members.at(slot.min(nnz.sub(1))))
      .map((entry) => ({ entry, column: cols.at(entry), row: rows.at(entry), value: values.at(entry) }))
      .map((one) => ({ ...one, begin: ptr.at(one.column), end: ptr.at(one.column.add(1)) }));
    loaded.forEach(({ entry, row, value, begin, end }, k) =>
      when(slots[k].lt(nnz), () => {
        const place = variable(begin);
        forRange(begin, end, (other) => place.set(place.add(members.at(other).lt(entry).to('i32'))));
        idx.store(place, row);
        out.store(place, value);
      }),
    );
  });
});

/** The transpose, or undefined if its columns are too long. */
export function* transposeByRanking(job: Job, csr: Csr): Steps<Omit<Csr, 'nnz'> | undefined> {
  const { rows, cols, nnz, idx } = csr;
  // A long row most often has a long column to match, and is far cheaper to find.
  if (nnz > MEAN_LENGTH * cols || (yield* hasLongFibre(job, csr.ptr, nnz))) return undefined;
  const tiles = Math.ceil(nnz / TILE);
  const [ptr, tickets] = [job.zeros('i32', cols + 1), job.alloc('i32', nnz)];
  job.run(ticketKernel, tiles, { idx, nnz, counts: ptr, tickets });
  scan(job, ptr);
  if (yield* hasLongFibre(job, ptr, nnz)) {
    job.free(ptr, tickets);
    return undefined;
  }
  const members = job.alloc('i32', nnz);
  job.run(listKernel, tiles, { idx, nnz, ptr, tickets, members });
  job.free(tickets);
  const to = { ptr, idx: job.alloc('i32', nnz), values: job.alloc(csr.values.type, nnz) };
  const from = { rows: parentsOf(job, csr.ptr, nnz), cols: idx, values: carried(csr.values), nnz };
  job.run(rankKernel(from.values.type), tiles, { ...from, ptr, members, idx: to.idx, out: carried(to.values) });
  job.free(members, from.rows);
  return { rows: cols, cols: rows, ...to };
}
