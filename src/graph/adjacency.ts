/** A graph is a square sparse matrix: a stored entry (i, j) is an edge from i to j, and its value is the weight. */
import { type DenseArray, Opener, type SparseArray } from '../api/arrays.js';
import type { Sparse } from '../arrays/array.js';
import { entriesIn } from '../arrays/convert.js';
import { CSR } from '../arrays/format.js';
import { isList } from '../arrays/input.js';
import { isComplex } from '../core/dtype.js';
import { DTypeError, IndexError } from '../core/errors.js';
import { checkOptions, checkSignal } from '../core/options.js';
import { show } from '../core/show.js';
import type { Csr } from '../kernels/levels/csr.js';
import { checkSquare } from '../linalg/dense/operands.js';
import { pacer, type Pause } from '../linalg/pacer.js';
import { checkZeroFill } from '../ops/checks.js';
import type { Job, Steps } from '../runtime/job.js';
import { fetchFrom } from '../runtime/perform.js';

export interface GraphOptions {
  /** Cancels the work, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

/** A vertex, or a list of them. */
export type Sources = number | ArrayLike<number>;

/** The number of vertices. */
export function checkGraph(operation: string, A: SparseArray): number {
  const record = new Opener(operation).sparse(A, 'the graph');
  checkZeroFill(operation, record);
  return checkSquare(operation, record.shape);
}

export function checkRealWeights(operation: string, { dtype }: { dtype?: DenseArray['dtype'] }): void {
  if (dtype && isComplex(dtype))
    throw new DTypeError(`${operation}: weights must be real, not ${dtype}. Use abs() first.`);
}

/** One vertex or several, without repeats. */
export function checkSources(operation: string, source: Sources, count: number): number[] {
  const sources: unknown[] = isList(source) ? [...new Set(Array.from(source))] : [source];
  for (const vertex of sources) {
    if (typeof vertex === 'number' && Number.isInteger(vertex) && vertex >= 0 && vertex < count) continue;
    throw new IndexError(
      `${operation}: source ${show(vertex)} is not one of the ${count} vertices, which count from 0.`,
    );
  }
  return sources as number[];
}

/**
 * A function to await at each round, which lets the event loop turn, and throws if the work is cancelled. Options other
 * than `signal` and `others` are refused.
 */
export function pacerFor(operation: string, options: GraphOptions | undefined, others: readonly string[] = []): Pause {
  checkOptions(operation, options, [...others, 'signal']);
  checkSignal(operation, options?.signal);
  options?.signal?.throwIfAborted();
  return pacer(options?.signal);
}

/** True at each edge, whatever its weight. */
export function edgesOf(A: SparseArray): SparseArray {
  return A.device.scope(() => A.astype('bool').mapStored(() => true));
}

/** True at each edge, and at its reverse. */
export function undirected(A: SparseArray): SparseArray {
  return A.device.scope(() => {
    const edges = edgesOf(A);
    return edges.or(edges.T);
  });
}

function* onRows<T>(job: Job, A: Sparse, body: (job: Job, rows: Csr) => Steps<T>): Steps<T> {
  return yield* body(job, (yield* entriesIn(job, A, CSR)).csr);
}

/** Runs a job on a matrix by rows, and waits for what it reads back. */
export function withRows<T>(operation: string, A: SparseArray, body: (job: Job, rows: Csr) => Steps<T>): Promise<T> {
  const record = new Opener(operation).sparse(A);
  return fetchFrom(operation, record.device, (job) => onRows(job, record, body));
}

/** The number in an array of no axes, from any device. The array is used up. */
export async function numberIn(array: DenseArray): Promise<number> {
  using owned = array;
  using host = await owned.read();
  return Number(host.item());
}
