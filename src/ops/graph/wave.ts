/** The frontier of a search: the vertices that its last round changed. */
import type { Dense, Sparse } from '../../arrays/array.js';
import type { Csr } from '../../kernels/levels/csr.js';
import { powerAbove } from '../../kernels/powers.js';
import { positionsOf, selectNonzero } from '../../kernels/primitives/select.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Task } from '../../runtime/task.js';
import { denseFull } from '../create-dense.js';
import { reduce } from '../reduce/reduce.js';
import { countNonzero } from '../reduce/statistics.js';
import { numberIn, withRows } from './adjacency.js';

/** A CPU pushes a frontier this short in less time than a pull takes to launch, however small the graph. */
const ALWAYS_PUSHED = { cpu: 256, gpu: 0 };

/** The most rounds that are pushed between two looks from the host. */
const MOST_ROUNDS = 128;

/** The items that share a round, and that share one vertex's edges. */
const SHARING = {
  cpu: { items: { least: 64, most: 64 }, lanes: { least: 1, most: 1 } },
  gpu: { items: { least: 2 ** 13, most: 2 ** 17 }, lanes: { least: 4, most: 8 } },
};

/** Items are launched for a frontier that has grown so many times by the end of its batch. */
const GROWTH = 2;

function powerOfTwo(wanted: number, { least, most }: { least: number; most: number }): number {
  return Math.min(Math.max(powerAbove(wanted), least), most);
}

/** The arguments of a kernel's `frontier`. */
type FrontierArguments = Record<'round' | 'from' | 'to' | 'longest' | 'items' | 'lanes', number> & {
  readonly lists: Indices;
};

/** Launches round `number` of the search, counted from 1, which touches about `work` elements. */
export type Push = (job: Job, graph: Csr, frontier: FrontierArguments, round: { number: number; work: number }) => void;

export interface Pull {
  /** Runs round `number` along every vertex's edges in, and gives a mask of the vertices that it changed. */
  round(number: number): Dense;
  /** It is quicker than pushing for a frontier of over this share of the vertices. */
  readonly above: number;
}

/** Small frontiers push along their edges and large ones are pulled (Beamer et al., 2012), so no round is wasteful. */
export class Wave {
  /** The rounds that have been run. */
  rounds = 0;
  size: number;
  /** The frontier, until it is listed on the device. */
  private unlisted: Dense | Int32Array | undefined;
  private lists: Dense | undefined;
  private batch = 1;

  /** With no `pulling`, every round is pushed. */
  constructor(
    private readonly task: Task,
    private readonly graph: Sparse,
    sources: Int32Array,
    private readonly pulling?: Pull,
  ) {
    this.unlisted = sources;
    this.size = sources.length;
  }

  private get longest(): number {
    const { shape, device } = this.graph;
    const share = Math.floor(shape[0] * (this.pulling?.above ?? 1));
    return Math.min(Math.max(share, ALWAYS_PUSHED[device.capabilities.schedule]), shape[0]);
  }

  /** Runs one round or more, whichever way is quicker. */
  advance(push: Push): Promise<void> {
    return this.size > this.longest ? this.pull() : this.push(push);
  }

  async pull(): Promise<void> {
    const { task } = this;
    await task.pause();
    const changed = task.run(() => (this.pulling as Pull).round(this.rounds + 1));
    this.replaceUnlisted(changed);
    this.rounds++;
    this.batch = 1;
    this.size = await numberIn(task, () => reduce(task.operation, changed, countNonzero));
  }

  /** Runs some rounds, twice as many each time. They stop where the frontier is empty, or no longer small. */
  private async push(push: Push): Promise<void> {
    const { task, graph } = this;
    await task.pause();
    const lists = (this.lists ??= task.run(() =>
      denseFull(task.operation, [MOST_ROUNDS + 1 + 2 * graph.shape[0]], 0, { dtype: 'i32', device: graph.device }),
    ));
    const sizes = await withRows(task, graph, (job, rows) => this.launch(job, rows, lists.data.value as Indices, push));
    const done = sizes.findIndex((size, round) => size === 0 || size > this.longest || round === this.batch);
    this.replaceUnlisted(undefined);
    this.rounds += done;
    this.size = sizes[done];
    this.batch = Math.min(2 * this.batch, MOST_ROUNDS);
  }

  private replaceUnlisted(mask: Dense | undefined): void {
    this.task.free(this.unlisted);
    this.unlisted = mask;
  }

  private *launch(job: Job, graph: Csr, lists: Indices, push: Push): Steps<Int32Array> {
    const { unlisted, rounds, size, longest, batch } = this;
    const startOf = (round: number): number => MOST_ROUNDS + 1 + ((rounds + round) % 2) * graph.rows;
    if (unlisted) {
      const first =
        unlisted instanceof Int32Array
          ? job.upload('i32', unlisted)
          : positionsOf(job, yield* selectNonzero(job, unlisted.data.value));
      job.copy(first, lists, { to: startOf(0) });
    }
    job.write(lists, new Int32Array(batch + 1).fill(size, 0, 1));
    const sharing = SHARING[job.capabilities.schedule];
    const lanes = powerOfTwo(graph.nnz / graph.rows, sharing.lanes);
    const items = Math.min(powerOfTwo(GROWTH * size * lanes, sharing.items), longest * lanes);
    const work = size * (1 + graph.nnz / graph.rows);
    for (let round = 0; round < batch; round++) {
      const frontier = { lists, round, from: startOf(round), to: startOf(round + 1), longest, items, lanes };
      push(job, graph, frontier, { number: rounds + round + 1, work });
    }
    return yield* job.read(lists, 0, batch + 1);
  }
}
