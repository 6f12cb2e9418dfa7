/** What a factorisation works out from the pattern alone. Each part is found when first needed, and kept. */
import { bytesOf } from '../../core/dtype.js';
import { LimitError, OutOfMemoryError } from '../../core/errors.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import { showBytes } from '../../core/show.js';
import {
  cutPanels,
  listUpdates,
  measurePanels,
  type Panels,
  type Updates,
} from '../../kernels/factor/panel-structure.js';
import { type FactorType, PANEL_PADDING } from '../../kernels/factor/panels.js';
import type { Supernodes } from '../../kernels/factor/supernodes.js';
import type { CsrIndex } from '../../kernels/levels/csr.js';
import { type OrderingName, orderOf } from '../../kernels/ordering/choice.js';
import { columnOrder } from '../../kernels/ordering/column-order.js';
import { symmetricGraph, transposedPattern } from '../../kernels/ordering/graph.js';
import { adoptAll, BREAK, listCount, type Lists } from '../../kernels/ordering/records.js';
import { supernodesOf } from '../../kernels/ordering/supernodes.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { atOnce } from '../pacer.js';
import type { Pattern } from './equilibrate.js';
import type { SquareMatrix } from './input.js';
import { type Schedule, schedulePanels } from './schedule.js';

/** LU counts on the diagonal if this share of it is stored, and this share of the other entries have a mirror image. */
const DIAGONAL_SHARE = 0.9;
const MIRRORED_SHARE = 0.5;

/** LU with free pivots fills in up to what the Cholesky factor of AᵀA allows, and seldom under this share of it. */
const LEAST_SHARE_OF_BOUND = 1 / 8;

/** The structure of a factor whose pivots stay within their panels. */
export interface PanelStructure {
  readonly order: Int32Array;
  readonly position: Int32Array;
  readonly panels: Panels;
  readonly updates: Updates;
  readonly schedule: Schedule;
  /** The entries of one triangle, and the values that its panels store. */
  readonly entries: number;
  readonly stored: number;
}

function countDiagonal({ ptr, idx }: Lists): number {
  let count = 0;
  for (let i = 0; i + 1 < ptr.length; i++) {
    let p = ptr[i];
    while (p < ptr[i + 1] && idx[p] < i) p++;
    if (p < ptr[i + 1] && idx[p] === i) count++;
  }
  return count;
}

function patternOf(job: Job, { ptr, idx }: Lists): CsrIndex {
  return { rows: ptr.length - 1, cols: ptr.length - 1, nnz: idx.length, ...adoptAll(job, { ptr, idx }) };
}

function copied(job: Job, buffer: Indices): Int32Array {
  return atOnce(job.read(buffer));
}

export function* hostSupernodes(
  job: Job,
  graph: Lists,
  ordering: OrderingName | Int32Array,
): Steps<[Supernodes, entries: number]> {
  const found = yield* supernodesOf(job, patternOf(job, graph), ordering);
  const [order, position, first, height, parent] = [
    found.order,
    found.position,
    found.first,
    found.height,
    found.parent,
  ].map((list) => copied(job, list));
  return [{ order, position, first, height, parent }, found.entries];
}

export class Analysis implements Pattern {
  readonly n: number;
  readonly rows: Lists;
  /** Whoever keeps this must hold them: `rows` is their memory. */
  readonly buffers: SquareMatrix['buffers'];
  readonly columns: Pattern['columns'];
  private structure: PanelStructure | undefined;
  private pivotingOrder: Int32Array | undefined;
  private readonly graph: Lists;

  constructor(
    job: Job,
    { rows, buffers }: SquareMatrix,
    private readonly ordering: OrderingName | Int32Array,
  ) {
    this.rows = rows;
    this.buffers = buffers;
    this.n = listCount(rows);
    const pattern = patternOf(job, rows);
    const listsOf = ({ ptr, idx }: CsrIndex): Lists =>
      idx === pattern.idx ? rows : { ptr: copied(job, ptr), idx: copied(job, idx) };
    const columns = atOnce(transposedPattern(job, pattern));
    this.columns = { ...listsOf(columns), source: copied(job, columns.source) };
    this.graph = columns.idx === pattern.idx ? rows : listsOf(atOnce(symmetricGraph(job, pattern)));
  }

  /** Whether pivoting near the diagonal, in an order for A + Aᵀ, is likely to work and to fill in less. */
  get isNearlySymmetric(): boolean {
    const { n, rows } = this;
    const diagonal = countDiagonal(rows);
    if (diagonal < DIAGONAL_SHARE * n) return false;
    const unmirrored = this.graph.idx.length - rows.idx.length;
    return unmirrored <= (1 - MIRRORED_SHARE) * (rows.idx.length - diagonal);
  }

  /** The order of columns for LU with rows chosen freely. */
  *columnOrder(job: Job, type: FactorType): Steps<Int32Array> {
    const { rows, columns, ordering } = this;
    if (this.pivotingOrder) return this.pivotingOrder;
    if (ordering !== 'auto' && ordering !== 'amd' && ordering !== 'amf')
      return (this.pivotingOrder = copied(job, yield* orderOf(job, patternOf(job, this.graph), ordering)));
    const { order, entries } = yield* columnOrder(job, patternOf(job, rows), patternOf(job, columns));
    if (ordering === 'auto') checkFactorSize(job, type, Math.round(LEAST_SHARE_OF_BOUND * 2 * entries), 'estimate');
    return (this.pivotingOrder = copied(job, order));
  }

  /** Refuses a factor of `triangles` that is too large, before its structure is written out. */
  *panelStructure(job: Job, type: FactorType, triangles: 1 | 2): Steps<PanelStructure> {
    if (this.structure) return this.structure;
    const [supernodes, entries] = yield* hostSupernodes(job, this.graph, this.ordering);
    const size = measurePanels(supernodes);
    checkFactorSize(job, type, triangles * size.values);
    yield BREAK;
    const { order, position } = supernodes;
    const panels = cutPanels(job, this.graph, supernodes, size);
    const updates = listUpdates(job, panels);
    const schedule = schedulePanels(panels, updates, job.capabilities);
    return (this.structure = {
      order,
      position,
      panels,
      updates,
      schedule,
      entries,
      stored: size.values,
    });
  }
}

/** Asking the system how much memory is free would be a large part of the time for a smaller factor. */
const SMALLEST_CHECKED = 2 ** 24;

export function checkFactorSize(
  { operation, device }: Job,
  type: FactorType,
  values: number,
  basis: 'count' | 'estimate' = 'count',
): void {
  const bytes = values * bytesOf(type);
  const free = bytes < SMALLEST_CHECKED ? Infinity : device.pool.available();
  if (bytes <= free && values + PANEL_PADDING <= MAX_ENTRIES) return;
  const size = `${operation}: the factor ${basis === 'count' ? 'needs' : 'is likely to need over'} ${values.toLocaleString('en-US')} values (${showBytes(bytes)})`;
  const anyway = basis === 'count' ? '' : " To try anyway, pass { ordering: 'amd' }.";
  const wayOut = `Use an iterative method, such as cg or gmres with a preconditioner.${anyway}`;
  if (bytes > free) {
    throw new OutOfMemoryError(`${size}, and ${showBytes(free)} is free. ${wayOut}`, bytes, free);
  }
  throw new LimitError(`${size}, and can hold at most ${MAX_ENTRIES.toLocaleString('en-US')}. ${wayOut}`);
}
