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
import { findSupernodes } from '../../kernels/factor/supernodes.js';
import { type EliminationTree, eliminationTree } from '../../kernels/ordering/elimination-tree.js';
import { BREAK, listCount, type Lists } from '../../kernels/ordering/records.js';
import type { Job, Steps } from '../../runtime/job.js';
import { cuthillMcKeeReversed } from '../ordering/cuthill-mckee.js';
import { identityOrder, symmetricGraph, transposed } from '../ordering/graph.js';
import { columnMinimumDegree, minimumDegree } from '../ordering/minimum-degree.js';
import { nestedDissection } from '../ordering/nested-dissection.js';
import type { Pattern } from './equilibrate.js';
import type { SquareMatrix } from './input.js';
import { type Schedule, schedulePanels } from './schedule.js';

export const ORDERINGS = ['auto', 'amd', 'amf', 'nested-dissection', 'rcm', 'natural'] as const;

export type OrderingName = (typeof ORDERINGS)[number];

/** What nested dissection costs, in flops of a factorisation. It is tried when minimum fill leaves more than that. */
const DISSECTION_COST = { edge: 12_000, vertex: 150_000 };

/** Under this multiple of A's entries, a factor may be of a band or a tree, which minimum degree leaves unfilled. */
const THIN_FILL = 2.5;

/** A column of the factor with this share of all the rows means a graph with no small separators to find. */
const INSEPARABLE_SHARE = 0.25;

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

/** Whether each row is full from its first entry to the diagonal, so that the order as given leaves no fill. */
function isFullBand({ ptr, idx }: Lists): boolean {
  for (let i = 0; i + 1 < ptr.length; i++) {
    if (ptr[i] === ptr[i + 1]) continue;
    const diagonal = ptr[i] + i - idx[ptr[i]];
    if (diagonal < ptr[i] || diagonal >= ptr[i + 1] || idx[diagonal] !== i) return false;
  }
  return true;
}

/** Another order that may beat that of minimum fill by enough to repay finding it. */
function* rivalOrder(job: Job, graph: Lists, tree: EliminationTree): Steps<Int32Array | undefined> {
  const [n, edges] = [listCount(graph), graph.idx.length];
  const fillRatio = (2 * tree.entries - n) / edges;
  if (fillRatio < THIN_FILL) return fillRatio > 1 ? yield* minimumDegree(job, graph, 'degree') : undefined;
  if (tree.flops <= DISSECTION_COST.edge * edges + DISSECTION_COST.vertex * n) return undefined;
  return tree.longest > INSEPARABLE_SHARE * n ? undefined : yield* nestedDissection(job, graph);
}

export class Analysis implements Pattern {
  readonly n: number;
  readonly rows: Lists;
  /** Whoever keeps this must hold them: `rows` is their memory. */
  readonly buffers: SquareMatrix['buffers'];
  readonly columns: Pattern['columns'];
  private structure: PanelStructure | undefined;
  private pivotingOrder: Int32Array | undefined;
  private symmetrised: Lists | undefined;

  constructor(
    job: Job,
    { rows, buffers }: SquareMatrix,
    private readonly ordering: OrderingName | Int32Array,
  ) {
    this.rows = rows;
    this.buffers = buffers;
    this.n = listCount(rows);
    this.columns = transposed(job, rows);
  }

  /** Whether pivoting near the diagonal, in an order for A + Aᵀ, is likely to work and to fill in less. */
  get isNearlySymmetric(): boolean {
    const { n, rows } = this;
    const diagonal = countDiagonal(rows);
    if (diagonal < DIAGONAL_SHARE * n) return false;
    const unmirrored = this.graph.idx.length - rows.idx.length;
    return unmirrored <= (1 - MIRRORED_SHARE) * (rows.idx.length - diagonal);
  }

  private get graph(): Lists {
    return (this.symmetrised ??= symmetricGraph(this.rows, this.columns));
  }

  /** The order of columns for LU with rows chosen freely. */
  *columnOrder(job: Job, type: FactorType): Steps<Int32Array> {
    const { rows, columns, ordering } = this;
    if (this.pivotingOrder) return this.pivotingOrder;
    if (ordering !== 'auto' && ordering !== 'amd' && ordering !== 'amf')
      return (this.pivotingOrder = yield* this.orderOf(job));
    const { order, entries } = yield* columnMinimumDegree(job, rows, columns);
    if (ordering === 'auto') checkFactorSize(job, type, Math.round(LEAST_SHARE_OF_BOUND * 2 * entries), 'estimate');
    return (this.pivotingOrder = order);
  }

  /** Refuses a factor of `triangles` that is too large, before its structure is written out. */
  *panelStructure(job: Job, type: FactorType, triangles: 1 | 2): Steps<PanelStructure> {
    if (this.structure) return this.structure;
    const tree = yield* this.treeOf(job);
    const supernodes = findSupernodes(job, tree);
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
      entries: tree.entries,
      stored: size.values,
    });
  }

  private *orderOf(job: Job): Steps<Int32Array> {
    const { ordering, graph } = this;
    if (typeof ordering !== 'string') return ordering;
    if (ordering === 'natural' || (ordering === 'auto' && isFullBand(graph))) return identityOrder(this.n);
    if (ordering === 'rcm') return cuthillMcKeeReversed(graph);
    if (ordering === 'nested-dissection') return yield* nestedDissection(job, graph);
    return yield* minimumDegree(job, graph, ordering === 'amd' ? 'degree' : 'fill');
  }

  private *treeOf(job: Job): Steps<EliminationTree> {
    const { graph } = this;
    const tree = eliminationTree(job, graph, yield* this.orderOf(job));
    const rival = this.ordering === 'auto' ? yield* rivalOrder(job, graph, tree) : undefined;
    const other = rival && eliminationTree(job, graph, rival);
    return other && other.flops < tree.flops ? other : tree;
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
