/** Runs the numeric factorisations. */
import { factorPanels } from '../../kernels/factor/left-looking.js';
import type { Panels } from '../../kernels/factor/panel-structure.js';
import { PANEL_PADDING } from '../../kernels/factor/panels.js';
import { pivotingLu, PROGRESS } from '../../kernels/factor/pivoting-lu.js';
import type { UpperForm } from '../../kernels/factor/substitution.js';
import { adoptAll, BREAK } from '../../kernels/ordering/records.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { gathered, inverseOrder } from '../ordering/graph.js';
import { type Analysis, checkFactorSize } from './analysis.js';
import type { Values } from './input.js';

type OnDevice<T> = { readonly [K in keyof T]: Indices };

/** The equilibrated matrix, as the kernels take it. */
export interface System {
  readonly n: number;
  readonly rows: OnDevice<Analysis['rows']>;
  readonly columns: OnDevice<Analysis['columns']>;
  readonly values: Values;
}

/** A[rowOrder, columnOrder] = L·U, after `exchanges` if there are any. L has a unit diagonal, and U has `pivots`. */
export interface Factors {
  readonly form: UpperForm;
  readonly panels: OnDevice<Panels>;
  readonly panelCount: number;
  readonly values: Values;
  readonly pivots: Values;
  readonly rowOrder: Indices;
  readonly columnOrder: Indices;
  readonly exchanges: Indices | undefined;
  readonly upperBase: number;
  readonly upper: {
    readonly ptr: Indices | undefined;
    readonly idx: Indices | undefined;
    readonly values: Values | undefined;
  };
  /** The entries of L and, unless it is D·Lᴴ, of U, with the diagonal counted once. */
  readonly entries: number;
}

export function systemOf(job: Job, { n, rows, columns }: Analysis, values: Values): System {
  return { n, rows: adoptAll(job, rows), columns: adoptAll(job, columns), values };
}

/** L·D·Lᴴ, or L·U with pivots chosen within panels. Neither stops at a bad pivot. */
export function* factorByPanels(job: Job, analysis: Analysis, A: System, hermitian: boolean): Steps<Factors> {
  const { n } = A;
  const { type } = A.values;
  const triangles = hermitian ? 1 : 2;
  const { order, position, schedule, stored, entries, ...lists } = yield* analysis.panelStructure(job, type, triangles);
  const factors = {
    panels: adoptAll(job, lists.panels),
    values: job.alloc(type, triangles * stored + PANEL_PADDING),
    pivots: job.alloc(type, n),
    exchanges: hermitian ? undefined : job.alloc('i32', n),
    upperBase: stored,
  };
  const args = {
    A,
    n,
    ...factors,
    ...adoptAll(job, { order, position }),
    updates: adoptAll(job, lists.updates),
    schedule: adoptAll(job, { tasks: schedule.tasks, sequence: schedule.sequence }),
    places: job.alloc('i32', n * job.capabilities.workers),
  };
  for (const { firstTask, count } of schedule.phases) {
    job.run(factorPanels(type, hermitian), count, { ...args, firstTask }, schedule.work);
    yield BREAK;
  }
  return {
    ...factors,
    form: hermitian ? 'adjoint' : 'panels',
    panelCount: lists.panels.first.length - 1,
    rowOrder: args.order,
    columnOrder: args.order,
    upper: { ptr: undefined, idx: undefined, values: undefined },
    entries: hermitian ? entries : 2 * entries - n,
  };
}

/** The first room for each triangle, in entries of A. It doubles when it runs out. */
const EXPECTED_FILL = 4;

/** About the multiplications for each entry of A, which only guides the choice of a CPU tier. */
const EXPECTED_WORK = 100;

/** L·U with partial pivoting over whole columns. If some column has no pivot, the result is its place in the order. */
export function* factorWithPivoting(job: Job, A: System, columnOrder: Int32Array): Steps<Factors | number> {
  const { n } = A;
  const { type } = A.values;
  const counters = <K extends string>(...names: K[]): Record<K, Indices> =>
    Object.fromEntries(names.map((name) => [name, job.zeros('i32', n + 1)])) as Record<K, Indices>;
  const scratch = {
    column: job.zeros(type, n),
    ...counters('edgeEnd', 'panelOf', 'rowSeen', 'panelSeen', 'firstHit', 'cursor', 'stack', 'reached', 'candidates'),
  };
  const order = job.adopt('i32', columnOrder);
  const fixed = { A, n, order, scratch, pivots: job.alloc(type, n), pivotOf: job.zeros('i32', n) };
  const progress = job.zeros('i32', Object.keys(PROGRESS).length);

  const first = Math.min(EXPECTED_FILL * A.values.length, n * n, 2 ** 26) + n;
  const panels = { ...counters('first', 'height', 'rowStart', 'offset'), rows: job.alloc('i32', first) };
  const upper = { ...counters('ptr'), idx: job.alloc('i32', first), values: job.alloc(type, first) };
  const lower = { values: job.alloc(type, first), edges: job.alloc('i32', first) };
  const withRoom = <B extends DeviceBuffer>(buffer: B, used: number): B => {
    if (buffer.length - used >= n) return buffer;
    checkFactorSize(job, type, 2 * used + n);
    const larger = job.alloc(buffer.type, 2 * used + n);
    job.copy(buffer, larger, { length: used });
    job.free(buffer);
    return larger as B;
  };

  for (;;) {
    const room = { rows: panels.rows.length, values: lower.values.length, upper: upper.idx.length };
    job.run(
      pivotingLu(type),
      1,
      { ...fixed, ...lower, progress, room, panels, upper },
      EXPECTED_WORK * A.values.length,
    );
    const state = yield* job.read(progress);
    const [columns, panelCount] = [state[PROGRESS.columns], state[PROGRESS.panels]];
    if (state[PROGRESS.singular]) return columns;
    const rows = yield* job.readInt(panels.rowStart, panelCount);
    const inUpper = yield* job.readInt(upper.ptr, columns);
    if (columns === n) {
      const position = (yield* job.read(fixed.pivotOf)).map((mark) => mark - 1);
      const renumbered = gathered(position, yield* job.read(panels.rows, 0, rows));
      return {
        form: 'columns',
        panels: { ...panels, rows: job.adopt('i32', renumbered) },
        panelCount,
        values: lower.values,
        pivots: fixed.pivots,
        rowOrder: job.adopt('i32', inverseOrder(position)),
        columnOrder: order,
        exchanges: undefined,
        upperBase: 0,
        upper,
        entries: inUpper + trapezoids(yield* job.read(panels.first, 0, panelCount + 1), yield* job.read(panels.height)),
      };
    }
    yield BREAK;
    panels.rows = withRoom(panels.rows, rows);
    lower.edges = withRoom(lower.edges, rows);
    lower.values = withRoom(lower.values, yield* job.readInt(panels.offset, panelCount));
    upper.idx = withRoom(upper.idx, inUpper);
    upper.values = withRoom(upper.values, inUpper);
  }
}

/** The entries of panels on and below their diagonals. */
function trapezoids(first: Int32Array, height: Int32Array): number {
  let entries = 0;
  for (let p = 0; p + 1 < first.length; p++) {
    const width = first[p + 1] - first[p];
    entries += width * (height[p] - (width - 1) / 2);
  }
  return entries;
}
