/** The columns of a sparse product's longer rows on a GPU, a workgroup each. Each kernel runs to count, then to write. */
import {
  bisect,
  type BoundOf,
  breakIf,
  constant,
  type Expr,
  forRange,
  groupKernel,
  input,
  int,
  loop,
  memo,
  output,
  splat,
  unpack,
  variable,
  when,
  type Workgroup,
} from '../../compiler/language.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { groupSum } from '../primitives/collective.js';
import { type Patterns, patternsParam } from './factors.js';
import { type RowBins, type Gathering, recordAt, type RowRecord } from './gpu-bins.js';
import { EMPTY, powerAbove, sortTable } from './gpu-sort.js';
import { walkProducts } from './gpu-walk.js';

const params = {
  ...patternsParam,
  first: int,
  records: input('i32'),
  counts: output('i32'),
  ptr: input('i32'),
  idx: output('i32'),
};

interface Task {
  readonly args: BoundOf<typeof params>;
  readonly group: Workgroup;
  readonly capabilities: Capabilities;
  readonly record: RowRecord;
  readonly words: number;
  readonly writes: boolean;
}

const entriesOf = ({ args, record: { row } }: Task): Expr[] => [args.a.ptr.at(row), args.a.ptr.at(row.add(1))];

/** A hash set, no larger than the row needs. Each method returns a thread's share of the count. */
function byHash(task: Task): Expr {
  const { args, group, capabilities, words, writes } = task;
  const { row, products } = task.record;
  const most = writes ? args.ptr.at(row.add(1)).sub(args.ptr.at(row)) : products;
  const length = powerAbove(most.mul(2).max(2)).min(words);
  const [table, found] = [group.shared('i32', words), variable(0)];
  forRange(group.thread, length, (slot) => table.store(slot, EMPTY), group.size);
  group.barrier();

  function insert(column: Expr): void {
    const slot = variable(column.to('u32').mul(0x9e3779b1).shr(length.clz().add(1)).to('i32'));
    loop(() => {
      const held = table.atomic('compareExchange', slot, EMPTY, column);
      found.set(found.add(held.eq(EMPTY).to('i32')));
      breakIf(held.eq(EMPTY).or(held.eq(column)));
      slot.set(slot.add(1).and(length.sub(1)));
    });
  }
  walkProducts(
    group,
    capabilities,
    args,
    entriesOf(task),
    undefined,
    ({ column }) =>
      () =>
        insert(column),
    1,
  );
  if (writes) {
    const start = args.ptr.at(row);
    sortTable(group, capabilities, table, length, most, (rank, column) => args.idx.store(start.add(rank), column));
  }
  return found;
}

/** Words of a bitmap that are loaded at once, and share a count of the bits before them. */
const QUAD = 4;

/** The place of the set bit that has `rank` others below it. */
function placeOfBit(words: readonly Expr[], rank: Expr): Expr {
  let [word, place, left] = [words[0], constant('i32', 0), rank];
  function skipIfBelow(passed: Expr, next: Expr, width: number, mayMove = constant('bool', 1)): Expr {
    const [count, moves] = [passed.popcount(), passed.popcount().le(left).and(mayMove)];
    [word, place, left] = [
      moves.select(next, word),
      moves.select(place.add(width), place),
      moves.select(left.sub(count), left),
    ];
    return moves;
  }
  words.slice(1).reduce((hasMoved, next) => skipIfBelow(word, next, 32, hasMoved), constant('bool', 1));
  for (let width = 16; width >= 1; width /= 2) skipIfBelow(word.and(2 ** width - 1), word.shr(width), width);
  return place;
}

/** A bit for each column from the row's least to its most, a window of columns at a time. */
function byBitmap(task: Task): Expr {
  const { args, group, capabilities, words, writes } = task;
  const [{ thread, size }, { row, least, most }] = [group, task.record];
  const [bitmap, ranks] = [group.shared('i32', words), writes ? group.shared('i32', words / QUAD) : undefined];
  const quadAt = (quad: Expr): Expr[] => unpack(bitmap.vectorAt(quad.mul(QUAD), QUAD, { aligned: true }));
  const bitsIn = (quad: Expr): Expr =>
    quadAt(quad)
      .map((word) => word.popcount())
      .reduce((a, b) => a.add(b));
  const windows = most.ge(least).select(
    most
      .sub(least)
      .div(32 * words)
      .add(1),
    0,
  );
  const found = variable(writes ? args.ptr.at(row) : 0);

  forRange(0, windows, (window) => {
    const from = least.add(window.mul(32 * words));
    const reach = most.sub(from).min(32 * words - 1);
    const quads = reach
      .div(32 * QUAD * size)
      .add(1)
      .mul(size);
    forRange(
      thread,
      quads,
      (quad) => bitmap.store(quad.mul(QUAD), splat(constant('i32', 0), QUAD), { aligned: true }),
      size,
    );
    group.barrier();
    const range = { all: windows.eq(1), least: from, most: from.add(reach) };
    walkProducts(group, capabilities, args, entriesOf(task), range, ({ column }) => () => {
      bitmap.atomic('or', column.sub(from).shr(5), constant('i32', 1).shl(column.sub(from).and(31)));
    });
    if (!ranks) return forRange(thread, quads, (quad) => found.set(found.add(bitsIn(quad))), size);

    const start = found.get();
    function rankFrom(first: Expr): void {
      const { before, total } = groupSum(group, capabilities, bitsIn(first.add(thread)));
      ranks?.store(first.add(thread), found.add(before));
      found.set(found.add(total));
    }
    forRange(0, quads, rankFrom, size);
    group.barrier();
    const write = (inC: Expr): void => {
      const quad = bisect(1, quads, (other) => ranks.at(other).gt(inC)).sub(1);
      args.idx.store(inC, from.add(quad.mul(32 * QUAD)).add(placeOfBit(quadAt(quad), inC.sub(ranks.at(quad)))));
    };
    forRange(start.add(thread), found, write, size);
    group.barrier();
  });
  return found;
}

const gatherKernel = memo(({ kind, words, threads }: Gathering, writes: boolean, capabilities: Capabilities) =>
  groupKernel(`${kind}ProductRows`, threads, params, (args, group) => {
    const record = recordAt(args.records, args.first.add(group.index));
    const found = (kind === 'hash' ? byHash : byBitmap)({ args, group, capabilities, record, words, writes });
    if (writes) return;
    const { total } = groupSum(group, capabilities, found);
    when(group.thread.eq(0), () => args.counts.store(record.row, total));
  }),
);

/** Without `idx`, it fills `ptr` with these rows' lengths. With it, it reads `ptr` as offsets, and writes their columns. */
export function gatherRows(job: Job, patterns: Patterns, bins: RowBins, ptr: Indices, idx?: Indices): void {
  const { records, gathered } = bins;
  for (const { method, first, count } of gathered) {
    const args = { ...patterns, first, records, counts: ptr, ptr, idx };
    job.run(gatherKernel(method, idx !== undefined, job.capabilities), count, args);
  }
}
