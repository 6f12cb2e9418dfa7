/** The graph of a square matrix, which is all that orderings and symbolic analysis look at. */
import { forRange, int, kernel, output, variable } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { mirrorPlaces, mirrorsOf } from '../levels/mirror.js';
import { transposeDirectly } from '../levels/transpose.js';
import { type Compressed, stackLevels } from '../merge/stack.js';
import { unite } from '../merge/union.js';
import { iota } from '../primitives/move.js';
import { parentsOf, pointersOf } from '../primitives/search.js';
import { sort } from '../primitives/sort.js';
import { advance, lists } from './records.js';

/** List i holds the neighbours of vertex i, each once, and perhaps i. If it holds j, then list j holds i. */
export interface Graph extends Pick<CsrIndex, 'rows' | 'ptr' | 'idx'> {
  /** How many unknowns the vertices stand for, if that is not one each. */
  readonly weights?: { readonly each: Indices; readonly total: number };
}

export function unknownsOf({ rows, weights }: Graph): number {
  return weights?.total ?? rows;
}

/** The elements that a pass over a graph touches, for each edge and vertex. */
const TOUCHES = 10;

/** The work of a kernel that goes through a graph a few times. */
export function workOf({ ptr, idx }: Pick<Graph, 'ptr' | 'idx'>): number {
  return TOUCHES * (ptr.length + idx.length);
}

const DENSE_FACTOR = 10;

/**
 * A list among `n` indices is dense if it is longer than this. It would be scanned at nearly every step, which takes
 * quadratic time, and it belongs at the end of the order anyway.
 */
export function denseLength(n: number): number {
  return Math.floor(DENSE_FACTOR * Math.sqrt(n));
}

const ROWS_AN_ITEM = 256;

/** Entries ahead for which a row is asked for: about a trip to memory. */
const AHEAD = 16;

const pairKernel = kernel('countMirrors', { A: lists, rows: int, counts: output('i32') }, (args, item) => {
  const { A, rows, counts } = args;
  const last = A.ptr.at(rows).sub(1);
  const [first, diagonal, pairs] = [item.mul(ROWS_AN_ITEM), variable(0), variable(0)];
  forRange(first, first.add(rows.sub(first).min(ROWS_AN_ITEM)), (row) =>
    forRange(A.ptr.at(row), A.ptr.at(row.add(1)), (at) => {
      const column = A.idx.at(at);
      A.ptr.prefetch(A.idx.at(at.add(2 * AHEAD).min(last)));
      A.idx.prefetch(A.ptr.at(A.idx.at(at.add(AHEAD).min(last))));
      const [image] = mirrorsOf({ ...A, rows }, [{ at, row, column, wanted: column.gt(row) }]);
      advance(diagonal, column.eq(row).to('i32'));
      advance(pairs, image.ge(0).to('i32'));
    }),
  );
  [diagonal, pairs].forEach((count, k) => counts.atomic('add', k, count));
});

/** How many entries of a square pattern are on its diagonal, and how many have no mirror image. */
export function* symmetryOf(job: Job, A: Graph): Steps<{ diagonal: number; unmirrored: number }> {
  const [{ rows, idx }, counts] = [A, job.zeros('i32', 2)];
  job.run(pairKernel, Math.ceil(rows / ROWS_AN_ITEM), { A, rows, counts }, workOf(A));
  const [diagonal, pairs] = yield* job.read(counts);
  return { diagonal, unmirrored: idx.length - diagonal - 2 * pairs };
}

/** A pattern whose entry q is entry `source[q]` of another. */
export interface Transposed extends CsrIndex {
  readonly source: Indices;
}

function* transposed(job: Job, A: CsrIndex): Steps<Transposed> {
  const { rows, cols, nnz } = A;
  const [numbers, shape] = [iota(job, nnz), { rows: cols, cols: rows, nnz }];
  const turned = nnz > 0 ? yield* transposeDirectly(job, { ...A, values: numbers }) : undefined;
  if (turned) return { ...shape, ptr: turned.ptr, idx: turned.idx, source: turned.values as Indices };
  const { keys, payload } = sort(job, [{ words: A.idx, size: cols }], [parentsOf(job, A.ptr, nnz), numbers]);
  return { ...shape, ptr: pointersOf(job, keys[0], cols), idx: payload[0], source: payload[1] };
}

/** The pattern of Aᵀ. A symmetric one shares its lists with it. */
export function* transposedPattern(job: Job, A: CsrIndex): Steps<Transposed> {
  const { rows, cols, nnz, ptr, idx } = A;
  if (rows !== cols || (yield* symmetryOf(job, A)).unmirrored > 0) return yield* transposed(job, A);
  return { rows, cols, nnz, ptr, idx, source: mirrorPlaces(job, A) };
}

/** The pattern of A + Aᵀ, with sorted lists: that of A itself, if it is symmetric. */
export function* symmetricGraph(job: Job, { rows, ptr, idx }: Graph): Steps<CsrIndex> {
  const A = { rows, cols: rows, nnz: idx.length, ptr, idx };
  if ((yield* symmetryOf(job, A)).unmirrored === 0) return A;
  const both = [A, yield* transposed(job, A)].map((one): Compressed => ({ ...one, kind: 'compressed', size: rows }));
  const stack = { inputs: 2, roots: rows, depth: 1, levelAt: () => stackLevels(job, both) };
  const [union] = (yield* unite(job, stack, 'levels', false)).levels;
  return { ...A, nnz: union.idx.length, ptr: union.ptr, idx: union.idx };
}
