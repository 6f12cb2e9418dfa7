/** Cuts supernodes into dense panels, and finds the rows of each, and which panels update which. */
import {
  bisect,
  type Expr,
  forRange,
  int,
  kernel,
  struct,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import type { Job } from '../../runtime/job.js';
import {
  adoptAll,
  advance,
  field,
  forBackwards,
  forList,
  type Lists,
  lists,
  NONE,
  prefetchList,
  records,
} from '../ordering/records.js';
import { indices, PANEL_WIDTH, panelAt, panelLayout } from './panels.js';
import type { Supernodes } from './supernodes.js';

/**
 * Panel `p` has the columns from `first[p]` up to `first[p + 1]`, and the `height[p]` ascending rows listed from
 * `rows[rowStart[p]]`, its own columns first. Its values are stored by columns from `offset[p]`.
 */
export interface Panels {
  readonly first: Int32Array;
  readonly height: Int32Array;
  readonly rowStart: Int32Array;
  readonly rows: Int32Array;
  readonly offset: Int32Array;
}

/**
 * Panel `p` takes the updates from `ptr[p]` up to `ptr[p + 1]`, in that order. Update `u` comes from panel `source[u]`,
 * whose rows at the places from `from[u]` up to `to[u]` are columns of `p`.
 */
export interface Updates {
  readonly ptr: Int32Array;
  readonly source: Int32Array;
  readonly from: Int32Array;
  readonly to: Int32Array;
}

export interface FactorSize {
  readonly panels: number;
  readonly rows: number;
  readonly values: number;
}

/** How large a factor is, found before anything that large is allocated. */
export function measurePanels({ first, height }: Supernodes): FactorSize {
  let [panels, rows, values] = [0, 0, 0];
  for (let s = 0; s < height.length; s++) {
    const width = first[s + 1] - first[s];
    rows += height[s];
    for (let skipped = 0; skipped < width; skipped += PANEL_WIDTH, panels++)
      values += Math.min(PANEL_WIDTH, width - skipped) * (height[s] - skipped);
  }
  return { panels, rows, values };
}

/** The elements that either kernel touches, for each entry of A and row of a supernode. */
const TOUCHES = 8;

const CURSORS = records('next', 'lastRow');

const cutKernel = kernel(
  'cutPanels',
  {
    graph: lists,
    count: int,
    supernodes: struct({ order: indices, first: indices, height: indices, parent: indices }),
    /** Each vertex's supernode. */
    owner: field,
    cursor: CURSORS,
    panels: struct({ first: field, height: field, rowStart: field, rows: field, offset: field }),
  },
  ({ graph, count, supernodes: { order, first, height, parent }, owner, cursor, panels }) => {
    // The panels of one supernode share its list of rows.
    const [p, listed] = [variable(0), variable(0)];
    forRange(0, count, (s) => {
      const [begin, end, start] = [first.at(s), first.at(s.add(1)), advance(listed, height.at(s))];
      cursor.next.store(s, start);
      cursor.lastRow.store(s, NONE);
      forRange(begin, end, (j) => owner.store(order.at(j), s));
      const cut = (j: Expr): void => {
        const [width, rows] = [end.sub(j).min(PANEL_WIDTH), height.at(s).sub(j.sub(begin))];
        panels.height.store(p, rows);
        panels.rowStart.store(p, start.add(j.sub(begin)));
        panels.first.store(p.add(1), j.add(width));
        panels.offset.store(p.add(1), panels.offset.at(p).add(width.mul(rows)));
        advance(p);
      };
      forRange(begin, end, cut, PANEL_WIDTH);
    });

    // Row i is in every supernode on the paths up from its entries in A. Taking rows in turn leaves each list sorted.
    forRange(0, first.at(count), (row) => {
      const own = owner.at(order.at(row));
      panels.rows.store(cursor.next.advance(own), row);
      cursor.lastRow.store(own, row);
      prefetchList(graph, order, row, first.at(count));
      forList(graph, order.at(row), (neighbour) => {
        const s = variable(owner.at(neighbour).min(own));
        whileLoop(
          () => cursor.lastRow.at(s).ne(row),
          () => {
            cursor.lastRow.store(s, row);
            panels.rows.store(cursor.next.advance(s), row);
            s.set(parent.at(s));
          },
        );
      });
    });
  },
);

export function cutPanels(job: Job, graph: Lists, supernodes: Supernodes, size: FactorSize): Panels {
  const [first, height, rowStart, offset] = Array.from({ length: 4 }, () => new Int32Array(size.panels + 1));
  const panels = { first, height, rowStart, rows: new Int32Array(size.rows), offset };
  const count = supernodes.height.length;
  const scratch = { owner: job.alloc('i32', supernodes.order.length), cursor: CURSORS.alloc(job, count) };
  const args = { graph: adoptAll(job, graph), supernodes: adoptAll(job, supernodes), panels: adoptAll(job, panels) };
  job.run(cutKernel, 1, { ...args, ...scratch, count }, TOUCHES * (graph.idx.length + size.rows));
  job.free(scratch.owner, scratch.cursor);
  return panels;
}

/**
 * It runs twice. The first time, it counts each panel's updates, and leaves in `ptr` where each panel's end. The second
 * fills them in from the back, which moves `ptr` to their starts.
 */
const updatesKernel = kernel(
  'listUpdates',
  { panels: panelLayout, count: int, fills: int, owner: field, ptr: field, source: field, from: field, to: field },
  ({ panels, count, fills, owner, ptr, ...update }) => {
    forBackwards(count, (p) => {
      const panel = panelAt(panels, p);
      forRange(0, panel.width, (j) => owner.store(panel.first.add(j), p));
      const from = variable(panel.width);
      whileLoop(
        () => from.lt(panel.height),
        () => {
          const target = owner.at(panel.row(from));
          const beyond = panels.first.at(target.add(1));
          const to = bisect(from.add(1), from.add(PANEL_WIDTH).min(panel.height), (i) => panel.row(i).ge(beyond));
          const u = ptr.advance(target, fills.eq(0).select(1, -1)).sub(1);
          when(fills.ne(0), () => {
            update.source.store(u, p);
            update.from.store(u, from);
            update.to.store(u, to);
          });
          from.set(to);
        },
      );
    });
    forRange(0, fills.eq(0).select(count, 0), (p) => ptr.advance(p.add(1), ptr.at(p)));
  },
);

export function listUpdates(job: Job, panels: Panels): Updates {
  const count = panels.first.length - 1;
  const ptr = new Int32Array(count + 1);
  const fixed = { panels: adoptAll(job, panels), count, owner: job.alloc('i32', panels.first[count]) };
  const pass = (fills: number, length: number): Updates => {
    const updates = { ptr, source: new Int32Array(length), from: new Int32Array(length), to: new Int32Array(length) };
    job.run(updatesKernel, 1, { ...fixed, ...adoptAll(job, updates), fills }, TOUCHES * panels.rows.length);
    return updates;
  };
  pass(0, 0);
  return pass(1, ptr[count]);
}
