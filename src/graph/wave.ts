/** The frontier of a search: the vertices that its last round changed. */
import type { DenseArray, SparseArray } from '../api/arrays.js';
import { zeros } from '../api/dense.js';
import type { Csr } from '../kernels/levels/csr.js';
import { positionsOf, selectNonzero } from '../kernels/primitives/select.js';
import { bufferOf } from '../linalg/iterative/workspace.js';
import type { Indices } from '../runtime/buffer.js';
import type { Job, Steps } from '../runtime/job.js';
import { numberIn, withRows } from './adjacency.js';

/** A frontier of over one vertex in so many is pulled, by a product. */
const PULL_ABOVE_ONE_IN = 32;

/** The most rounds that are pushed between two looks from the host. */
const MOST_ROUNDS = 128;

/** The items that share a round, and that share one vertex's edges. */
const SHARING = { cpu: { items: 64, lanes: 1 }, gpu: { items: 2 ** 15, lanes: 8 } };

/** The arguments of a kernel's `frontier`. */
type Frontier = Record<'round' | 'from' | 'to' | 'longest' | 'items' | 'lanes', number> & { readonly lists: Indices };

/** Launches round `number` of the search, counted from 1, which touches about `work` elements. */
export type Push = (job: Job, graph: Csr, frontier: Frontier, round: { number: number; work: number }) => void;

/** Small frontiers push along their edges and large ones are pulled (Beamer et al., 2012), so no round is wasteful. */
export class Wave implements Disposable {
  /** The rounds that have been run. */
  rounds = 0;
  /** The frontier as a mask, until it is listed. */
  private marked: DenseArray | undefined;
  private lists: DenseArray | undefined;
  private batch = 1;

  /** It starts from `size` vertices, and owns their mask. */
  constructor(
    private readonly operation: string,
    private readonly graph: SparseArray,
    marked: DenseArray,
    public size: number,
  ) {
    this.marked = marked;
  }

  get isSmall(): boolean {
    return this.size <= this.longest;
  }

  private get longest(): number {
    return Math.floor(this.graph.shape[0] / PULL_ABOVE_ONE_IN);
  }

  /** Records a round that was pulled, and takes over the mask of what it changed. */
  async pulled(changed: DenseArray): Promise<void> {
    this.marked?.dispose();
    this.marked = changed;
    this.rounds++;
    this.batch = 1;
    this.size = await numberIn(changed.countNonzero());
  }

  /** Runs some rounds, twice as many each time. They stop where the frontier is empty, or no longer small. */
  async push(push: Push): Promise<void> {
    const { shape, device } = this.graph;
    const lists = (this.lists ??= zeros([MOST_ROUNDS + 1 + 2 * shape[0]], { dtype: 'i32', device }));
    const sizes = await withRows(this.operation, this.graph, (job, graph) =>
      this.launch(job, graph, bufferOf(lists) as Indices, push),
    );
    const done = sizes.findIndex((size, round) => size === 0 || size > this.longest || round === this.batch);
    this.marked?.dispose();
    this.marked = undefined;
    this.rounds += done;
    this.size = sizes[done];
    this.batch = Math.min(2 * this.batch, MOST_ROUNDS);
  }

  private *launch(job: Job, graph: Csr, lists: Indices, push: Push): Steps<Int32Array> {
    const { marked, rounds, size, longest, batch } = this;
    const startOf = (round: number): number => MOST_ROUNDS + 1 + ((rounds + round) % 2) * graph.rows;
    if (marked) job.copy(positionsOf(job, yield* selectNonzero(job, bufferOf(marked))), lists, { to: startOf(0) });
    job.write(lists, new Int32Array(batch + 1).fill(size, 0, 1));
    const { items: most, lanes } = SHARING[job.capabilities.schedule];
    const items = Math.min(most, longest * lanes);
    const work = size * (1 + graph.nnz / graph.rows);
    for (let round = 0; round < batch; round++) {
      const frontier = { lists, round, from: startOf(round), to: startOf(round + 1), longest, items, lanes };
      push(job, graph, frontier, { number: rounds + round + 1, work });
    }
    return yield* job.read(lists, 0, batch + 1);
  }

  [Symbol.dispose](): void {
    this.marked?.dispose();
    this.lists?.dispose();
  }
}
