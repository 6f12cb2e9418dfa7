/** What a factorisation works out from the pattern alone. Each part is found when first needed, and kept. */
import { bytesOf } from '../../core/dtype.js';
import { LimitError, OutOfMemoryError } from '../../core/errors.js';
import { MAX_ENTRIES } from '../../core/limits.js';
import { showBytes } from '../../core/show.js';
import { type FactorType, PANEL_PADDING } from '../../kernels/factor/panels.js';
import type { Job } from '../../runtime/job.js';
import { cuthillMcKeeReversed } from '../ordering/cuthill-mckee.js';
import { type EliminationTree, eliminationTree } from '../ordering/elimination-tree.js';
import { identityOrder, inverseOrder, type Lists, symmetricGraph, transposed } from '../ordering/graph.js';
import { columnMinimumDegree, minimumDegree } from '../ordering/minimum-degree.js';
import { nestedDissection } from '../ordering/nested-dissection.js';
import type { Pattern } from './equilibrate.js';
import { type Schedule, schedulePanels } from './schedule.js';
import { cutPanels, findSupernodes, listUpdates, measurePanels, type Panels, type Updates } from './supernodes.js';

export const ORDERINGS = ['auto', 'amd', 'nested-dissection', 'rcm', 'natural'] as const;

export type OrderingName = (typeof ORDERINGS)[number];

/** Nested dissection is tried when minimum degree leaves this much arithmetic an edge, which is about what it costs. */
const FLOPS_WORTH_DISSECTING = 20_000;

/** LU counts on the diagonal if this share of it is stored, and this share of the other entries have a mirror image. */
const DIAGONAL_SHARE = 0.9;
const MIRRORED_SHARE = 0.5;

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

export class Analysis implements Pattern {
  readonly n: number;
  readonly columns: Pattern['columns'];
  private structure: PanelStructure | undefined;
  private pivotingOrder: Int32Array | undefined;
  private symmetric: boolean | undefined;

  constructor(
    readonly rows: Lists,
    private readonly ordering: OrderingName | Int32Array,
  ) {
    this.n = rows.ptr.length - 1;
    this.columns = transposed(rows, this.n);
  }

  /** Whether pivoting near the diagonal, in an order for A + Aᵀ, is likely to work and to fill in less. */
  get isNearlySymmetric(): boolean {
    const { n, rows, columns } = this;
    if (this.symmetric !== undefined) return this.symmetric;
    let [diagonal, mirrored] = [0, 0];
    for (let i = 0; i < n; i++) {
      for (let p = rows.ptr[i], q = columns.ptr[i]; p < rows.ptr[i + 1] && q < columns.ptr[i + 1];) {
        const [inRow, inColumn] = [rows.idx[p], columns.idx[q]];
        if (inRow === i) diagonal += Number(inColumn === i);
        else mirrored += Number(inRow === inColumn);
        if (inRow <= inColumn) p++;
        if (inColumn <= inRow) q++;
      }
    }
    return (this.symmetric = diagonal >= DIAGONAL_SHARE * n && mirrored >= MIRRORED_SHARE * (rows.ptr[n] - diagonal));
  }

  /** The order of columns for LU with rows chosen freely. */
  get columnOrder(): Int32Array {
    const { rows, columns, ordering } = this;
    const byDegree = ordering === 'auto' || ordering === 'amd';
    return (this.pivotingOrder ??= byDegree
      ? columnMinimumDegree(rows, columns)
      : this.orderOf(symmetricGraph(rows, columns)));
  }

  /** Refuses a factor of `triangles` that is too large, before its structure is written out. */
  panelStructure(job: Job, type: FactorType, triangles: 1 | 2): PanelStructure {
    if (this.structure) return this.structure;
    const graph = symmetricGraph(this.rows, this.columns);
    const tree = this.treeOf(graph);
    const supernodes = findSupernodes(tree);
    const stored = measurePanels(supernodes).values;
    checkFactorSize(job, type, triangles * stored);
    const { order } = supernodes;
    const panels = cutPanels(graph, supernodes);
    const updates = listUpdates(panels);
    const schedule = schedulePanels(panels, updates, job.capabilities.workers);
    const position = inverseOrder(order);
    return (this.structure = { order, position, panels, updates, schedule, entries: tree.entries, stored });
  }

  private orderOf(graph: Lists): Int32Array {
    const { ordering } = this;
    if (typeof ordering !== 'string') return ordering;
    if (ordering === 'natural') return identityOrder(this.n);
    if (ordering === 'rcm') return cuthillMcKeeReversed(graph);
    return ordering === 'nested-dissection' ? nestedDissection(graph) : minimumDegree(graph);
  }

  private treeOf(graph: Lists): EliminationTree {
    const tree = eliminationTree(graph, this.orderOf(graph));
    if (this.ordering !== 'auto' || tree.flops <= FLOPS_WORTH_DISSECTING * (graph.idx.length + this.n)) return tree;
    const dissected = eliminationTree(graph, nestedDissection(graph));
    return dissected.flops < tree.flops ? dissected : tree;
  }
}

/** Asking the system how much memory is free would be a large part of the time for a smaller factor. */
const SMALLEST_CHECKED = 2 ** 24;

export function checkFactorSize({ operation, device }: Job, type: FactorType, values: number): void {
  const bytes = values * bytesOf(type);
  const free = bytes < SMALLEST_CHECKED ? Infinity : device.pool.available();
  const size = `${operation}: the factor needs ${values.toLocaleString('en-US')} values (${showBytes(bytes)})`;
  const wayOut = 'Use an iterative method, such as cg or gmres with a preconditioner.';
  if (bytes > free) {
    throw new OutOfMemoryError(`${size}, and ${showBytes(free)} is free. ${wayOut}`, bytes, free);
  }
  if (values + PANEL_PADDING > MAX_ENTRIES) {
    throw new LimitError(`${size}, and can hold at most ${MAX_ENTRIES.toLocaleString('en-US')}. ${wayOut}`);
  }
}
