/**
 * LU a column at a time, on one thread of a CPU. On a very unsymmetric pattern it fills in far less than fronts do,
 * and on a small, thin one it has far less to set up.
 */
import type { DeviceBuffer, Indices } from '../../../runtime/buffer.js';
import type { Job, Steps } from '../../../runtime/job.js';
import { type FactorType, trapezoidSize } from '../../dense/trapezoid.js';
import { compute, inOrder } from '../../map/compute.js';
import { ifGiven } from '../../ordering/records.js';
import { gather, invertedOrder } from '../../primitives/move.js';
import type { Scales } from '../scaling.js';
import type { Reals, TwoWayMatrix } from '../system.js';
import { pivotingLu, PROGRESS } from './eliminate.js';
import { type PanelLayout, SPANS } from './panels.js';

/** A[rowOrder, columnOrder], scaled, is L·(D + upper). L has a unit diagonal. */
export interface ColumnFactors {
  readonly kind: 'columns';
  readonly panels: Readonly<Record<keyof PanelLayout, Indices>>;
  readonly panelCount: number;
  readonly spans: Indices;
  readonly values: DeviceBuffer<FactorType>;
  readonly pivots: DeviceBuffer<FactorType>;
  /** By columns. */
  readonly upper: { readonly ptr: Indices; readonly idx: Indices; readonly values: DeviceBuffer<FactorType> };
  readonly rowOrder: Indices;
  readonly columnOrder: Indices;
  /** Of both triangles, with the diagonal counted once. */
  readonly entries: number;
  /** One word, which is 0 if the factors are so accurate that no solution needs refining. */
  readonly isRough: Indices;
  /** For a refactorisation: each row's step, each step's panel, and the step at which each launch ends. */
  readonly stepOf: Indices;
  readonly panelOf: Indices;
  readonly stops: readonly number[];
  /** As they were when the pivots were chosen. */
  readonly first: { readonly pivots: DeviceBuffer<FactorType>; readonly columnScales: Reals };
}

export interface ColumnOrdering {
  readonly order: Indices;
  /** The rows of any singletons, with which the order starts. */
  readonly singletons?: Indices;
  /**
   * Set if the order is that of A + Aᵀ, with row `rowOf[j]` in the place of row j. It holds only while the pivots keep to
   * that diagonal, so elimination gives up if either triangle outgrows `mostEntries`.
   */
  readonly symmetric?: { readonly rowOf: Indices | undefined; readonly mostEntries: number };
}

/** In a symmetric order, the diagonal counts for this many times its usual merit. */
const DIAGONAL_FAVOUR = 50;

/** The first room for each triangle, in entries of A. It doubles when it runs out. */
const EXPECTED_FILL = 4;

/** About the multiplications for each entry of A, which only guides the choice of a CPU tier. */
const EXPECTED_WORK = 100;

/** The entries of panels on and below their diagonals. */
function entriesOf(first: Int32Array, height: Int32Array): number {
  return height.reduce((entries, rows, p) => entries + trapezoidSize(first[p + 1] - first[p], rows), 0);
}

/** If it stops at some column, the result is its place in the order. `checkSize` may refuse to let a triangle grow. */
export function* factorColumns(
  job: Job,
  A: TwoWayMatrix,
  scales: Scales,
  { order, singletons = job.alloc('i32', 0), symmetric }: ColumnOrdering,
  checkSize: (values: number) => void,
): Steps<ColumnFactors | number> {
  const [{ rows: n, nnz }, { type }] = [A.rows, A.values];
  const counters = <K extends string>(...names: K[]): Record<K, Indices> =>
    Object.fromEntries(names.map((name) => [name, job.zeros('i32', n + 1)])) as Record<K, Indices>;
  const scratch = {
    column: job.zeros(type, n),
    ...counters('edgeEnd', 'panelOf', 'rowSeen', 'panelSeen', 'firstHit', 'cursor', 'stack', 'reached', 'candidates'),
  };
  const rules = {
    order,
    singletons: { count: singletons.length, rows: singletons },
    diagonal: ifGiven(job, symmetric?.rowOf),
    favour: symmetric ? DIAGONAL_FAVOUR : 1,
  };
  const fixed = {
    A,
    scales,
    n,
    scratch,
    pivots: job.alloc(type, n),
    spans: SPANS.alloc(job, n),
    pivotOf: job.zeros('i32', n),
    ...rules,
  };
  const progress = job.zeros('i32', Object.keys(PROGRESS).length);

  const first = (symmetric?.mostEntries ?? Math.min(EXPECTED_FILL * nnz, n * n, 2 ** 26)) + n;
  const panels = { ...counters('first', 'height', 'rowStart', 'offset'), rows: job.alloc('i32', first) };
  const upper = { ...counters('ptr'), idx: job.alloc('i32', first), values: job.alloc(type, first) };
  const lower = { values: job.alloc(type, first), edges: job.alloc('i32', first) };
  const withRoom = <B extends DeviceBuffer>(buffer: B, used: number): B => {
    if (buffer.length - used >= n) return buffer;
    checkSize(2 * used + n);
    const larger = job.alloc(buffer.type, 2 * used + n);
    job.copy(buffer, larger, { length: used });
    job.free(buffer);
    return larger as B;
  };

  for (const stops: number[] = []; ;) {
    const room = { rows: panels.rows.length, values: lower.values.length, upper: upper.idx.length };
    job.run(pivotingLu(type), 1, { progress, room, panels, upper, ...fixed, ...lower }, EXPECTED_WORK * nnz);
    const state = yield* job.read(progress);
    const [columns, panelCount] = [state[PROGRESS.columns], state[PROGRESS.panels]];
    if (state[PROGRESS.singular] || (symmetric && columns < n)) return columns;
    stops.push(columns);
    const rows = yield* job.readInt(panels.rowStart, panelCount);
    const inUpper = yield* job.readInt(upper.ptr, columns);
    if (columns === n) {
      const steps = compute(job, [n], [inOrder(fixed.pivotOf)], (mark) => mark.sub(1)) as Indices;
      const sizes = [yield* job.read(panels.first, 0, panelCount + 1), yield* job.read(panels.height, 0, panelCount)];
      return {
        kind: 'columns',
        panels: { ...panels, rows: gather(job, steps, panels.rows.first(rows)) },
        panelCount,
        spans: fixed.spans,
        values: lower.values.first(yield* job.readInt(panels.offset, panelCount)),
        pivots: fixed.pivots,
        upper: { ptr: upper.ptr, idx: upper.idx.first(inUpper), values: upper.values.first(inUpper) },
        rowOrder: invertedOrder(job, steps),
        columnOrder: order,
        entries: inUpper + entriesOf(sizes[0], sizes[1]),
        isRough: job.upload('i32', Int32Array.of(1)),
        stepOf: steps,
        panelOf: scratch.panelOf,
        stops,
        first: { pivots: fixed.pivots, columnScales: scales.columns },
      };
    }
    yield* job.pause();
    panels.rows = withRoom(panels.rows, rows);
    lower.edges = withRoom(lower.edges, rows);
    lower.values = withRoom(lower.values, yield* job.readInt(panels.offset, panelCount));
    upper.idx = withRoom(upper.idx, inUpper);
    upper.values = withRoom(upper.values, inUpper);
  }
}
