/** A graph is a square sparse matrix: a stored entry (i, j) is an edge from i to j, and its value is the weight. */
import { type Dense, makeDense, type Sparse, type Tensor } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { CSR } from '../../arrays/format.js';
import { asNumbers, isList } from '../../arrays/input.js';
import { type DType, isComplex } from '../../core/dtype.js';
import { DTypeError, IndexError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { filled } from '../../kernels/dense/fill.js';
import type { Csr } from '../../kernels/levels/csr.js';
import type { Term } from '../../kernels/map/term.js';
import { scatter } from '../../kernels/primitives/move.js';
import type { Job, Steps } from '../../runtime/job.js';
import { andThen } from '../../runtime/perform.js';
import type { Task } from '../../runtime/task.js';
import { checkZeroFill } from '../checks.js';
import { checkSquare } from '../dense/checks.js';
import { astype, mapStored } from '../elementwise/map.js';

/** The number of vertices. */
export function checkGraph(operation: string, A: Sparse): number {
  checkZeroFill(operation, A);
  return checkSquare(operation, A.shape);
}

export function checkRealWeights(operation: string, { dtype }: { dtype?: DType }): void {
  if (dtype && isComplex(dtype))
    throw new DTypeError(`${operation}: weights must be real, not ${dtype}. Use abs() first.`);
}

export function checkVertex(operation: string, name: string, vertex: unknown, count: number): number {
  if (typeof vertex === 'number' && Number.isInteger(vertex) && vertex >= 0 && vertex < count) return vertex;
  throw new IndexError(
    `${operation}: ${name} ${show(vertex)} is not one of the ${count} vertices, which count from 0.`,
  );
}

/** One vertex or several, without repeats. */
export function checkSources(operation: string, source: unknown, count: number): Int32Array {
  const sources: unknown[] = isList(source) ? [...new Set(Array.from<unknown>(asNumbers(source)))] : [source];
  return Int32Array.from(sources, (vertex) => checkVertex(operation, 'source', vertex, count));
}

/** A value for each vertex: 0 at the sources, and `elsewhere` at the rest. */
export function zeroAt(operation: string, graph: Sparse, sources: Int32Array, dtype: DType, elsewhere: number): Dense {
  const [count] = graph.shape;
  return makeDense(operation, { device: graph.device, dtype, shape: [count] }, (job) =>
    scatter(job, job.zeros(dtype, sources.length), job.upload('i32', sources), filled(job, dtype, count, elsewhere)),
  );
}

/** True at each edge, whatever its weight. */
export function edgesOf(operation: string, A: Sparse): Sparse {
  return mapStored(operation, [astype(operation, A, 'bool')], (edge: Term) => edge.or(true));
}

/** Runs a job on a matrix by rows, and waits for what it reads back. */
export function withRows<T>(task: Task, A: Sparse, body: (job: Job, rows: Csr) => T | Steps<T>): Promise<T> {
  return task.fetch(A.device, (job) => andThen(entriesIn(job, A, CSR), ({ csr }) => body(job, csr)));
}

/** The only element of the dense array that `work` computes. */
export async function numberIn(task: Task, work: () => Tensor): Promise<number> {
  const array = task.run(work) as Dense;
  const [number] = await task.fetch(array.device, (job) => job.read(array.data.value));
  task.free(array);
  return number;
}
