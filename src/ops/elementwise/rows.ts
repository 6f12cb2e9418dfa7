/** Two sparse arrays of one shape, merged as matrices in compressed rows, which needs no sort. */
import type { Sparse, Tensor } from '../../arrays/array.js';
import {
  cooOf,
  entriesIn,
  entriesOfSorted,
  isAffordable,
  type StorageScheme,
  reordered,
} from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { MAX_AXIS } from '../../core/limits.js';
import { sameList, sequence, type Shape, sizeOf } from '../../core/shape.js';
import { ravel, unravel } from '../../kernels/levels/coordinates.js';
import type { Csr } from '../../kernels/levels/csr.js';
import { canMergeRows, MERGE_BUFFERS, mergeRows } from '../../kernels/map/merge-rows.js';
import { parentsOf, pointersOf } from '../../kernels/primitives/search.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Expression } from './expression.js';

/** An array seen as a matrix: the sizes of the levels that number its rows, and of those that number its columns. */
type Folding = readonly [rows: Shape, cols: Shape];

/** The folding with the fewest rows whose columns an i32 can number, if those rows' pointers are affordable. */
function foldingOf({ shape, order }: StorageScheme, entries: number): Folding | undefined {
  const sizes = order.map((axis) => shape[axis]);
  const depth = sequence(sizes.length).find((level) => sizeOf(sizes.slice(level)) <= MAX_AXIS) as number;
  const rows = sizes.slice(0, depth);
  return sizeOf(rows) < MAX_AXIS && isAffordable(sizeOf(rows), entries) ? [rows, sizes.slice(depth)] : undefined;
}

function folded(job: Job, array: Sparse, { order }: StorageScheme, [upper, lower]: Folding): Csr {
  const { coords, values } = reordered(job, cooOf(job, array), array.shape, array.order, order);
  const [lists, nnz, rows] = [order.map((axis) => coords[axis]), values.length, sizeOf(upper)];
  const ptr = pointersOf(job, ravel(job, lists.slice(0, upper.length), upper, nnz), rows);
  return { rows, cols: sizeOf(lower), nnz, ptr, idx: ravel(job, lists.slice(upper.length), lower, nnz), values };
}

function unfolded(
  job: Job,
  { ptr, idx, values, nnz }: Csr,
  layout: StorageScheme,
  [upper, lower]: Folding,
): Steps<Entries> {
  const lists = [
    ...(upper.length > 0 ? unravel(job, parentsOf(job, ptr, nnz), upper) : []),
    ...unravel(job, idx, lower),
  ];
  const coords = layout.shape.map((_, axis) => lists[layout.order.indexOf(axis)]);
  return entriesOfSorted(job, { coords, values }, layout);
}

/** The expression's entries, or undefined if its arrays are not two that can be merged so. */
export function* mergedByRows(
  job: Job,
  expression: Expression,
  layout: StorageScheme,
  dropsLone: boolean,
): Steps<Entries | undefined> {
  const { arrays, formulas, scalars } = expression;
  const fits = (array: Tensor): array is Sparse => array.kind === 'sparse' && sameList(array.shape, layout.shape);
  if (arrays.length !== 2 || !arrays.every(fits) || layout.shape.length === 0) return undefined;
  const [a, b] = arrays.map((array) => array.data.value.pattern.nnz);
  const isCsr = sameList(layout.levels, ['dense', 'compressed']);
  const folding = isCsr ? undefined : foldingOf(layout, a + b);
  if (!isCsr && !folding) return undefined;
  if (!canMergeRows(a, b, folding ? sizeOf(folding[0]) : layout.shape[layout.order[0]])) return undefined;
  if (formulas[0].isChecked && job.capabilities.buffers <= MERGE_BUFFERS) return undefined;
  const sides = [];
  for (const array of arrays) {
    const csr = folding ? folded(job, array, layout, folding) : (yield* entriesIn(job, array, layout)).csr;
    sides.push({ ...csr, fill: array.fill });
  }
  const merged = yield* mergeRows(job, sides[0], sides[1], {
    formula: formulas[0],
    scalars,
    fill: layout.fill,
    dropsLone,
  });
  return folding ? yield* unfolded(job, merged, layout, folding) : Entries.ofCsr(job, merged);
}
