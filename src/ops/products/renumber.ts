/**
 * A product of hypersparse matrices costs only their entries: each axis is renumbered to the coordinates that occur on
 * it, the product is taken in CSR, and the labels are put back. Renumbering keeps the order, so values never move.
 */
import type { Sparse } from '../../arrays/array.js';
import { entriesIn } from '../../arrays/convert.js';
import { type Entries, Pattern } from '../../arrays/entries.js';
import { checkFormat, type LevelFormat } from '../../arrays/format.js';
import { bisect, input, int, kernel, output } from '../../compiler/language.js';
import { buildLevels } from '../../kernels/levels/build.js';
import { levelCoordinates } from '../../kernels/levels/coordinates.js';
import type { CsrIndex } from '../../kernels/levels/csr.js';
import { joined } from '../../kernels/primitives/chain.js';
import { gather } from '../../kernels/primitives/move.js';
import { selectHeads } from '../../kernels/primitives/runs.js';
import { parentsOf, pointersOf } from '../../kernels/primitives/search.js';
import { compact } from '../../kernels/primitives/select.js';
import { sort } from '../../kernels/primitives/sort.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';

/** The format in which a renumbered operand's values are taken. */
export const BY_ROWS = checkFormat('matmul', 'coo', 2);

const rankKernel = kernel(
  'rankAmongLabels',
  { list: input('i32'), labels: input('i32'), count: int, out: output('i32') },
  ({ list, labels, count, out }, at) => {
    const coordinate = list.at(at);
    out.store(
      at,
      bisect(0, count, (label) => labels.at(label).ge(coordinate)),
    );
  },
);

/** The distinct coordinates of some lists, in order. */
function* labelsOf(job: Job, lists: readonly Indices[]): Steps<Indices> {
  const [words] = sort(job, [{ words: joined(job, 'i32', lists), size: 2 ** 31 }], [], { overwrite: true }).keys;
  return compact(job, yield* selectHeads(job, [words], words.length), words);
}

function indexOver(job: Job, coords: readonly Indices[], labels: readonly Indices[]): CsrIndex {
  const [rowOf, idx] = coords.map((list, axis) => {
    const out = job.alloc('i32', list.length);
    job.run(rankKernel, list.length, { list, labels: labels[axis], count: labels[axis].length, out }, 8 * list.length);
    return out;
  });
  const [rows, cols] = labels.map(({ length }) => length);
  return { rows, cols, nnz: idx.length, ptr: pointersOf(job, rowOf, rows), idx };
}

export interface Renumbered {
  /** The operands, and the mask if there is one. */
  readonly indices: readonly CsrIndex[];
  /** The coordinate that each row and each column of the product stands for. */
  readonly labels: readonly Indices[];
}

export function* renumber(job: Job, matrices: readonly Sparse[]): Steps<Renumbered> {
  const entries: Entries[] = [];
  for (const matrix of matrices) entries.push(yield* entriesIn(job, matrix, BY_ROWS));
  const [a, b, ...masks] = entries.map(({ pattern }) => levelCoordinates(job, pattern.levels));
  const rows = yield* labelsOf(
    job,
    [a, ...masks].map((coords) => coords[0]),
  );
  const inner = yield* labelsOf(job, [a[1], b[0]]);
  const cols = yield* labelsOf(
    job,
    [b, ...masks].map((coords) => coords[1]),
  );
  const indices = [
    indexOver(job, a, [rows, inner]),
    indexOver(job, b, [inner, cols]),
    ...masks.map((mask) => indexOver(job, mask, [rows, cols])),
  ];
  return { indices, labels: [rows, cols] };
}

/** The product's pattern in its own coordinates. */
export function* relabel(
  job: Job,
  c: CsrIndex,
  labels: readonly Indices[],
  shape: readonly number[],
  { levels }: LevelFormat,
): Steps<Pattern> {
  const lists = [parentsOf(job, c.ptr, c.nnz), c.idx].map((list, axis) => gather(job, labels[axis], list));
  return Pattern.of(job, (yield* buildLevels(job, levels, shape, lists, c.nnz)).levels);
}
