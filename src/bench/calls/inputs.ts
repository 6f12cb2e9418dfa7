/** The arrays that the `calls` suite hands to every public function. Python sees them under the same names. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import * as dense from '../../api/dense.js';
import * as sparse from '../../api/sparse.js';
import type { DType } from '../../core/dtype.js';
import type { Device } from '../../runtime/device.js';

export interface Inputs {
  readonly n: number;
  /** Where and in what to make an array. */
  readonly on: { readonly device: Device; readonly dtype: DType };
  /** Random, n × n, with about ten entries a row. */
  readonly A: SparseArray;
  readonly B: SparseArray;
  /** A grid's Laplacian with a little added to its diagonal, and that grid with random weights, as a road network. */
  readonly L: SparseArray;
  readonly road: SparseArray;
  /** 64 queries of about four terms, and a tensor of three axes. */
  readonly Q: SparseArray;
  readonly T: SparseArray;
  /** A's entries, shuffled. */
  readonly rows: DenseArray;
  readonly cols: DenseArray;
  /** As long as A has entries. */
  readonly u: DenseArray;
  readonly v: DenseArray;
  /** Of length n, and n × 8. */
  readonly x: DenseArray;
  readonly X: DenseArray;
  /** n / 2 positions, and n bools. */
  readonly picks: DenseArray;
  readonly mask: DenseArray;
  /** Dense, symmetric and positive definite. */
  readonly D: DenseArray;
}

/**
 * A call, and a Python expression that gives the same numbers in any order. `prepare` gives what the call would not
 * make each time, and its expression becomes `ready` in the other.
 */
export interface Call<Ready = never> {
  run(inputs: Inputs, ready: Ready): unknown;
  readonly peer?: string;
  prepare?(inputs: Inputs): Ready | Promise<Ready>;
  readonly peerPrepares?: string;
  /** How far the two may differ, relatively, where they draw other random numbers or stop at other iterates. */
  readonly slack?: number;
  /** Whether it works on the host alone, so that a GPU has nothing to add. */
  readonly onHost?: boolean;
}

export type Calls = Readonly<Record<string, Call<unknown>>>;

export function plain(run: (inputs: Inputs) => unknown, peer?: string, slack?: number): Call<unknown> {
  return { run, peer, slack };
}

export function prepared<Ready>(call: Call<Ready> & Pick<Required<Call<Ready>>, 'prepare'>): Call<unknown> {
  return call;
}

const PER_ROW = 10;

export async function inputsFor(on: Inputs['on'], side: number, seed: number): Promise<Inputs> {
  const n = side * side;
  let draws = 0;
  const seeded = (): Inputs['on'] & { seed: number } => ({ ...on, seed: 100 * seed + draws++ });
  const uniform = (...shape: number[]): DenseArray => dense.uniform(shape, { ...seeded(), low: 0.1, high: 0.9 });
  const whole = (length: number): DenseArray => dense.uniform([length], { ...seeded(), dtype: 'i32', high: n });
  const random = (shape: number[], nnz: number): SparseArray => sparse.random(shape, { ...seeded(), nnz });

  const [rows, cols, u] = [whole(PER_ROW * n), whole(PER_ROW * n), uniform(PER_ROW * n)];
  const [line, I] = [sparse.diags([1, 1], [-1, 1], [side, side], on), sparse.eye(side, on)];
  const grid = await sparse.kron(line, I).add(sparse.kron(I, line)).ready();
  const order = Math.ceil(4 * Math.sqrt(side) + side / 2);
  const square = uniform(order, order);
  return {
    ...{ n, on, rows, cols, u, v: uniform(PER_ROW * n), x: uniform(n), X: uniform(n, 8) },
    A: await sparse.fromTriplets({ rows, cols, values: u, shape: [n, n] }, on).ready(),
    B: random([n, n], PER_ROW * n),
    L: sparse.eye(n, on).mul(4.01).sub(grid),
    road: grid.withValues(uniform(grid.nnz)),
    Q: random([64, n], 256),
    T: random([side, side, n], PER_ROW * n),
    picks: whole(n >> 1),
    mask: uniform(n).lt(0.5),
    D: square.add(square.T).add(sparse.eye(order, on).mul(order).toDense()),
  };
}
