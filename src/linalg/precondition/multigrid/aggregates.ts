/** Groups a graph's nodes into aggregates, and fits the near-null space to them. It is sequential, and on the host. */
import { type Lists, NONE } from '../../../kernels/ordering/records.js';
import { Matrix } from '../../dense/matrix.js';
import { axpy, complex, dot, entry, negate, norm, scale } from '../../dense/vector.js';

/** A level's unknowns. Those of one node stay together: node i has those from starts[i] up to starts[i + 1]. */
export interface Unknowns {
  /** By default each unknown is a node. */
  readonly starts?: Int32Array;
  /** What the coarse levels must represent exactly, a vector a column. By default, a constant. */
  readonly nearNullSpace?: Matrix;
}

/** The tentative prolongator by rows, and the unknowns of the level below. */
export interface Tentative extends Lists {
  readonly cols: number;
  /** Complex numbers are interleaved. With none, every value is 1. */
  readonly values?: Float64Array;
  readonly coarse: Unknowns;
}

/**
 * Each node's aggregate (Vaněk, Mandel and Brezina, 1996). A node whose neighbours are all free takes them; then each
 * node left over joins a neighbour. One with no neighbours joins none, since smoothing alone solves for it.
 */
function aggregate({ ptr, idx }: Lists): { owners: Int32Array; count: number } {
  const nodes = ptr.length - 1;
  const seeded = new Int32Array(nodes).fill(NONE);
  let count = 0;
  for (let node = 0; node < nodes; node++) {
    let [isFree, isAlone] = [seeded[node] === NONE, true];
    for (let p = ptr[node]; isFree && p < ptr[node + 1]; p++) {
      isFree = seeded[idx[p]] === NONE;
      isAlone &&= idx[p] === node;
    }
    if (!isFree || isAlone) continue;
    for (let p = ptr[node]; p < ptr[node + 1]; p++) seeded[idx[p]] = count;
    seeded[node] = count++;
  }
  const owners = seeded.slice();
  for (let node = 0; node < nodes; node++) {
    for (let p = ptr[node]; owners[node] === NONE && p < ptr[node + 1]; p++) owners[node] = seeded[idx[p]];
  }
  return { owners, count };
}

/** Each unknown's aggregate, where the graph is that of the unknowns. */
function aggregateNodes(graph: Lists, starts: Int32Array | undefined): ReturnType<typeof aggregate> {
  if (!starts) return aggregate(graph);
  const nodeOf = new Int32Array(graph.ptr.length - 1);
  for (let node = 0; node + 1 < starts.length; node++) nodeOf.fill(node, starts[node], starts[node + 1]);
  const { owners, count } = aggregate({
    ptr: starts.map((row) => graph.ptr[row]),
    idx: graph.idx.map((j) => nodeOf[j]),
  });
  return { owners: nodeOf.map((node) => owners[node]), count };
}

/** A 1 in each row, at its aggregate. */
function piecewiseConstant(owners: Int32Array, count: number): Tentative {
  const [ptr, idx] = [new Int32Array(owners.length + 1), new Int32Array(owners.length)];
  let filled = 0;
  for (let row = 0; row < owners.length; row++) {
    if (owners[row] !== NONE) idx[filled++] = owners[row];
    ptr[row + 1] = filled;
  }
  return { ptr, idx: idx.subarray(0, filled), cols: count, coarse: {} };
}

/** What is left of a vector that depends on the others, beside its length, is under this. */
const DEPENDENT = 1e-6;

/** Orthonormal columns that span B's, by Gram–Schmidt, twice. */
function orthonormalBasis(B: Matrix): Matrix {
  const basis: Matrix['columns'][number][] = [];
  for (const column of B.columns) {
    const length = norm(column);
    for (const unit of [...basis, ...basis]) axpy(negate(dot(unit, column)), unit, column);
    const left = norm(column);
    if (!(left > DEPENDENT * length)) continue;
    scale(complex(1 / left), column);
    basis.push(column);
  }
  return new Matrix(B.rows, basis, B.isComplex);
}

/** On each aggregate B = Q·R. The Qs make up the prolongator, and the Rs the near-null space of the level below. */
function fitted(owners: Int32Array, count: number, B: Matrix): Tentative {
  const members = Array.from({ length: count }, (): number[] => []);
  owners.forEach((owner, row) => members[owner]?.push(row));
  const partOf = (rows: number[]): Matrix => Matrix.of(rows.length, B.cols, B.isComplex, (i, j) => B.get(rows[i], j));

  // Each row has room for every vector, until the bases say how many it needs.
  const parts = B.isComplex ? 2 : 1;
  const spread = new Float64Array(owners.length * B.cols * parts);
  const starts = new Int32Array(count + 1);
  const below = Matrix.zeros(count * B.cols, B.cols, B.isComplex);
  members.forEach((rows, owner) => {
    const [part, Q] = [partOf(rows), orthonormalBasis(partOf(rows))];
    starts[owner + 1] = starts[owner] + Q.cols;
    Q.columns.forEach((unit, k) => {
      part.columns.forEach((column, j) => below.set(starts[owner] + k, j, dot(unit, column)));
      rows.forEach((row, i) => {
        const [at, { re, im }] = [(row * B.cols + k) * parts, entry(unit, i)];
        spread[at] = re;
        if (B.isComplex) spread[at + 1] = im;
      });
    });
  });

  const [ptr, idx] = [new Int32Array(owners.length + 1), new Int32Array(owners.length * B.cols)];
  owners.forEach((owner, row) => {
    const width = owner === NONE ? 0 : starts[owner + 1] - starts[owner];
    for (let k = 0; k < width; k++) idx[ptr[row] + k] = starts[owner] + k;
    spread.copyWithin(ptr[row] * parts, row * B.cols * parts, (row * B.cols + width) * parts);
    ptr[row + 1] = ptr[row] + width;
  });
  const [cols, nnz] = [starts[count], ptr[owners.length]];
  const nearNullSpace = Matrix.of(cols, B.cols, B.isComplex, (i, j) => below.get(i, j));
  return {
    ptr,
    idx: idx.subarray(0, nnz),
    values: spread.subarray(0, nnz * parts),
    cols,
    coarse: { starts, nearNullSpace },
  };
}

/** From the graph of strong couplings. */
export function tentativeProlongator(graph: Lists, { starts, nearNullSpace }: Unknowns): Tentative {
  const { owners, count } = aggregateNodes(graph, starts);
  return nearNullSpace ? fitted(owners, count, nearNullSpace) : piecewiseConstant(owners, count);
}
