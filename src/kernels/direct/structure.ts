/** The rows of each front, and where each entry of the matrix goes. The first two kernels are sequential, for a CPU. */
import {
  choose,
  type Expr,
  forRange,
  int,
  kernel,
  localArray,
  memo,
  output,
  struct,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { packedSize } from '../dense/trapezoid.js';
import type { CsrIndex } from '../levels/csr.js';
import { isAsSparseAsSquareGrid } from '../ordering/graph.js';
import { advance, field, forList, lists, NONE, prefetchList, records } from '../ordering/records.js';
import { invertedOrder } from '../primitives/move.js';
import { Front, type Fronts, indices } from './fronts.js';
import { forShare, itemsARow, type TwoWayPattern } from './system.js';

/** Front `s` eliminates the vertices `order[first[s] … first[s + 1])`. The fronts are in postorder. */
export interface Grouping {
  readonly order: Indices;
  readonly first: Indices;
  readonly parent: Indices;
}

const grouping = struct({ order: indices, first: indices, parent: indices });

/** The elements that a walk touches, for each edge of the graph and each row that it lists. */
const TOUCHES = 8;

/** Of each front: the last row that it was given, its height so far, and where its rest would start in the lists if it had row 0. */
const CURSORS = records('lastRow', 'height', 'base');

/**
 * Row i is in every front on the paths up from its entries in the matrix, so taking the rows in turn leaves each list
 * sorted. With `counts` this finds the fronts' heights, and otherwise it needs them.
 */
const walkKernel = memo((counts: boolean) =>
  kernel(
    counts ? 'measureFronts' : 'listRows',
    {
      graph: lists,
      grouping,
      count: int,
      owner: field,
      cursor: CURSORS,
      heights: indices,
      found: struct({ heights: field, steps: field, inParent: field, targets: field }),
    },
    ({ graph, grouping: { order, first, parent }, count, owner, cursor, heights, found }) => {
      const [n, listed] = [first.at(count), variable(0)];
      forRange(0, count, (s) => {
        const width = first.at(s.add(1)).sub(first.at(s));
        cursor.lastRow.store(s, NONE);
        cursor.height.store(s, width);
        if (!counts) cursor.base.store(s, advance(listed, heights.at(s).sub(width)).sub(width));
        forRange(first.at(s), first.at(s.add(1)), (k) => owner.store(order.at(k), s));
      });

      forRange(0, n, (row) => {
        const own = owner.at(order.at(row));
        const list = (q: Expr, above: Expr): void => {
          const next = cursor.height.at(above).sub(cursor.lastRow.at(above).eq(row).to('i32'));
          found.steps.store(q, row);
          found.inParent.store(q, above.eq(own).select(row.sub(first.at(own)), next));
          found.targets.store(q, above.eq(own).select(row, n.add(cursor.base.at(above)).add(next)));
        };
        cursor.lastRow.store(own, row);
        prefetchList(graph, order, row, n);
        forList(graph, order.at(row), (neighbour) => {
          const s = variable(owner.at(neighbour).min(own));
          whileLoop(
            () => cursor.lastRow.at(s).ne(row),
            () => {
              cursor.lastRow.store(s, row);
              const place = cursor.height.advance(s);
              if (!counts) list(cursor.base.at(s).add(place), parent.at(s));
              s.set(parent.at(s));
            },
          );
        });
      });
      if (counts) forRange(0, count, (s) => found.heights.store(s, cursor.height.at(s)));
    },
  ),
);

function walk(
  job: Job,
  graph: CsrIndex,
  grouping: Grouping,
  heights: Indices | undefined,
  found: Partial<Record<'heights' | keyof Fronts['lists'], Indices>>,
): void {
  const count = grouping.parent.length;
  const scratch = { owner: job.alloc('i32', graph.rows), cursor: CURSORS.alloc(job, count) };
  const outputs = { heights: undefined, steps: undefined, inParent: undefined, targets: undefined, ...found };
  const work = TOUCHES * (graph.nnz + (found.steps?.length ?? graph.nnz));
  job.run(walkKernel(!heights), 1, { graph, grouping, count, ...scratch, heights, found: outputs }, work);
  job.free(scratch.owner, scratch.cursor);
}

export function heightsOf(job: Job, graph: CsrIndex, grouping: Grouping): Indices {
  const heights = job.alloc('i32', grouping.parent.length);
  walk(job, graph, grouping, undefined, { heights });
  return heights;
}

/** `listed` is the number of rows in all rests. */
export function listRows(
  job: Job,
  graph: CsrIndex,
  grouping: Grouping,
  heights: Indices,
  listed: number,
): Fronts['lists'] {
  const found = {
    steps: job.alloc('i32', listed),
    inParent: job.alloc('i32', listed),
    targets: job.alloc('i32', listed),
  };
  walk(job, graph, grouping, heights, found);
  return found;
}

const placesKernel = memo((isHermitian: boolean, items: number) =>
  kernel(
    'findPlaces',
    {
      A: lists,
      rowSteps: indices,
      columnSteps: indices,
      owners: indices,
      table: indices,
      steps: indices,
      places: output('i32'),
    },
    ({ A, rowSteps, columnSteps, owners, table, steps, places }, item) => {
      forShare(A, item, items, (row, q) => {
        const [i, j] = [rowSteps.at(row), columnSteps.at(A.idx.at(q))];
        const place = (): void => {
          const [earlier, later] = [i.min(j), i.max(j)];
          const front = new Front(table, owners.at(earlier));
          const [k, half] = [earlier.sub(front.first), isHermitian ? 0 : i.lt(j).to('i32')];
          const below = front.rowOf(steps, later).sub(k);
          places.store(q, front.offsetOf(half).add(packedSize(k, front.height)).add(below));
        };
        if (isHermitian) when(i.le(j), place, () => places.store(q, NONE));
        else place();
      });
    },
  ),
);

/** An item takes so many steps, and notes the rows of their fronts' rests in so many slots, by step. */
const NOTES = { steps: 128, slots: 2048 };

/**
 * For a CPU: takes the lines in the order of elimination, so that a front's rows are looked up and not searched. A step
 * places its row from its front on, and its column below the front's pivots.
 */
const placesByFrontKernel = memo((part: 'hermitian' | 'rows' | 'columns') =>
  kernel(
    'findPlacesByFront',
    {
      lines: lists,
      source: indices,
      order: indices,
      stepOf: indices,
      n: int,
      owners: indices,
      table: indices,
      steps: indices,
      places: output('i32'),
    },
    ({ lines, source, order, stepOf, n, owners, table, steps, places }, item) => {
      const [notes, start] = [localArray('i32', NOTES.slots), item.mul(NOTES.steps)];
      const slotOf = (step: Expr): Expr => step.and(NOTES.slots - 1);
      forRange(start, start.add(n.sub(start).min(NOTES.steps)), (k) => {
        const [front, line] = [new Front(table, owners.at(k)), order.at(k)];
        const { first, width, height, restSize, listed } = front;
        const isNew = k.eq(start).or(k.eq(first));
        forRange(0, isNew.select(restSize, 0), (r) => notes.store(slotOf(steps.at(listed.add(r))), r));
        const rowInRest = (step: Expr): Expr => {
          const noted = notes.at(slotOf(step));
          return choose(steps.at(listed.add(noted)).ne(step), () => front.rowOf(steps, step), width.add(noted));
        };
        const columnOf = (half: number, j: Expr): Expr => front.offsetOf(half).add(packedSize(j, height)).sub(j);
        const own = columnOf(Number(part === 'rows'), k.sub(first));

        const place = (q: Expr): void => {
          const other = stepOf.at(lines.idx.at(q));
          const j = other.sub(first);
          when(
            j.ge(width),
            () => places.store(part === 'columns' ? source.at(q) : q, own.add(rowInRest(other))),
            () => {
              if (part === 'hermitian') places.store(q, other.ge(k).select(own.add(j), NONE));
              if (part !== 'rows') return;
              when(j.ge(0), () => places.store(q, other.gt(k).select(own.add(j), columnOf(0, j).add(k.sub(first)))));
            },
          );
        };
        prefetchList(lines, order, k, n);
        const end = lines.ptr.at(line.add(1));
        forRange(lines.ptr.at(line), part === 'columns' ? restSize.gt(0).select(end, 0) : end, place);
      });
    },
  ),
);

/** `Fronts.places`. Of a Hermitian matrix, the entries that are kept are those whose row is a column of the factor. */
export function placesOf(
  job: Job,
  { rows: A, columns }: TwoWayPattern,
  fronts: Omit<Fronts, 'places'>,
  isHermitian: boolean,
): Indices {
  const {
    n,
    rowOrder,
    columnOrder,
    owners,
    table,
    lists: { steps },
  } = fronts;
  const columnSteps = invertedOrder(job, columnOrder);
  const rowSteps = rowOrder === columnOrder ? columnSteps : invertedOrder(job, rowOrder);
  const places = job.alloc('i32', A.nnz);
  // Short lines are quicker to search in the order in which they are stored.
  if (!job.onGpu && !isAsSparseAsSquareGrid(A)) {
    const place = (part: 'hermitian' | 'rows' | 'columns', lines: CsrIndex, order: Indices, stepOf: Indices): void => {
      const args = { lines, source: columns.source, order, stepOf, n, owners, table, steps, places };
      job.run(placesByFrontKernel(part), Math.ceil(n / NOTES.steps), args, TOUCHES * A.nnz);
    };
    place(isHermitian ? 'hermitian' : 'rows', A, rowOrder, columnSteps);
    if (!isHermitian) place('columns', columns, columnOrder, rowSteps);
    return places;
  }
  const items = itemsARow(job, A);
  job.run(
    placesKernel(isHermitian, items),
    n * items,
    { A, rowSteps, columnSteps, owners, table, steps, places },
    TOUCHES * A.nnz,
  );
  return places;
}
