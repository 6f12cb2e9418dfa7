/** The graph of a square matrix, which is all that orderings and symbolic analysis look at. */
import {
  choose,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  localArray,
  memo,
  output,
  type Source,
  variable,
  when,
} from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { CsrIndex } from '../levels/csr.js';
import { mirrorsOf } from '../levels/mirror.js';
import { transposeDirectly } from '../levels/transpose.js';
import { type Compressed, stackLevels } from '../merge/stack.js';
import { unite } from '../merge/union.js';
import { iota } from '../primitives/move.js';
import { parentsOf, pointersOf } from '../primitives/search.js';
import { sort } from '../primitives/sort.js';
import { advance, field, forList, ifGiven, lists, NONE, optional } from './records.js';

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

/** Whether the lists are on average no longer than those of a square grid, with its diagonal. */
export function isAsSparseAsSquareGrid({ rows, idx }: Graph): boolean {
  return idx.length <= 5 * rows;
}

const DENSE_FACTOR = 10;

/**
 * A list among `n` indices is dense if it is longer than this. It would be scanned at nearly every step, which takes
 * quadratic time, and it belongs at the end of the order anyway.
 */
export function denseLength(n: number): number {
  return Math.floor(DENSE_FACTOR * Math.sqrt(n));
}

/** A GPU needs many threads, though each ends with two atomics. */
const ROWS_AN_ITEM = { cpu: 256, gpu: 4 };

/** Entries ahead for which a row is asked for: about a trip to memory. */
const AHEAD = 16;

const PAIR_PARAMS = { A: lists, rows: int, counts: output('i32'), writes: int, places: output('i32') };

/** The rows in which an item of a CPU keeps its place. Those that are a multiple of this apart share a cursor. */
const CURSORS = 1024;

/** In a symmetric pattern a row's images are sought in order, so each is just after the last that was found there. */
function withCursors(
  { ptr, idx }: Record<'ptr' | 'idx', Source>,
  last: Expr,
): (row: Expr, column: Expr, search: () => Expr) => Expr {
  const cursors = localArray('i32', CURSORS);
  forRange(0, CURSORS, (slot) => cursors.store(slot, 0));
  return (row, column, search) => {
    const [slot, start, end] = [column.and(CURSORS - 1), ptr.at(column), ptr.at(column.add(1))];
    const guess = cursors.at(slot).lt(end).select(cursors.at(slot).max(start), start);
    const image = choose(guess.eq(end).or(idx.at(guess.min(last)).ne(row)), search, guess);
    cursors.store(slot, image.add(1));
    return image;
  };
}

/** Each entry above the diagonal seeks its mirror image, and the two note each other's places. */
const pairKernel = memo((schedule: keyof typeof ROWS_AN_ITEM) =>
  kernel('pairMirrors', PAIR_PARAMS, ({ A, rows, counts, writes, places }, item) => {
    const last = A.ptr.at(rows).sub(1);
    const [first, diagonal, pairs] = [item.mul(ROWS_AN_ITEM[schedule]), variable(0), variable(0)];
    const seek = schedule === 'cpu' ? withCursors(A, last) : undefined;
    forRange(first, first.add(rows.sub(first).min(ROWS_AN_ITEM[schedule])), (row) =>
      forRange(A.ptr.at(row), A.ptr.at(row.add(1)), (at) => {
        const column = A.idx.at(at);
        const [near, far] = [AHEAD, 2 * AHEAD].map((ahead) => A.idx.at(at.add(last.sub(at).min(ahead))));
        A.ptr.prefetch(far);
        A.idx.prefetch(A.ptr.at(near));
        when(column.ge(row), () => {
          const search = (): Expr => mirrorsOf({ ...A, rows }, [{ at, row, column, wanted: column.gt(row) }])[0];
          const found = seek ? choose(column.gt(row), () => seek(row, column, search), NONE) : search();
          const image = column.eq(row).select(at, found);
          advance(diagonal, column.eq(row).to('i32'));
          advance(pairs, found.ge(0).to('i32'));
          when(writes.ne(0).and(image.ge(0)), () => {
            places.store(at, image);
            places.store(image, at);
          });
        });
      }),
    );
    [diagonal, pairs].forEach((count, k) => counts.atomic('add', k, count));
  }),
);

/**
 * How many entries of a square pattern are on its diagonal, and how many have no mirror image. For each that has one,
 * its place goes to `places`.
 */
export function* symmetryOf(job: Job, A: Graph, places?: Indices): Steps<{ diagonal: number; unmirrored: number }> {
  const [{ rows, idx }, counts] = [A, job.zeros('i32', 2)];
  const args = { A, rows, counts, writes: Number(places !== undefined), places: places ?? job.alloc('i32', 1) };
  const { schedule } = job.capabilities;
  job.run(pairKernel(schedule), Math.ceil(rows / ROWS_AN_ITEM[schedule]), args, workOf(A));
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
  const source = rows === cols ? job.alloc('i32', nnz) : undefined;
  if (source && (yield* symmetryOf(job, A, source)).unmirrored === 0) return { rows, cols, nnz, ptr, idx, source };
  job.free(source);
  return yield* transposed(job, A);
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

const takeKernel = kernel(
  'takeLists',
  { A: lists, lines: input('i32'), count: int, placeOf: optional, ptr: field, idx: field },
  ({ A, lines, count, placeOf, ptr, idx }) => {
    const size = variable(0);
    forRange(0, count, (k) => {
      ptr.store(k, size);
      forList(A, lines.at(k), (member) => {
        const place = placeOf(member, member);
        when(place.ne(NONE), () => idx.store(advance(size), place));
      });
    });
    ptr.store(count, size);
  },
);

/**
 * The square pattern whose list k is list `lines[k]` of A, on a CPU. With `kept`, members are renumbered by its `places`,
 * and those that have none are left out.
 */
export function takeLists(job: Job, A: Graph, lines: Indices, kept?: { places: Indices; nnz: number }): CsrIndex {
  const [count, nnz] = [lines.length, kept?.nnz ?? A.idx.length];
  const [ptr, idx] = [job.alloc('i32', count + 1), job.alloc('i32', nnz)];
  job.run(takeKernel, 1, { A, lines, count, placeOf: ifGiven(job, kept?.places), ptr, idx }, 2 * A.idx.length);
  return { rows: count, cols: count, nnz, ptr, idx };
}
