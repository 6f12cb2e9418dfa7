/** A matrix as the factorisations take it, and the residuals of a system with it. */
import {
  choose,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Param,
  type Source,
  struct,
  SUBGROUP,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { realOf } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { type FactorType, roughSize } from '../dense/trapezoid.js';
import type { CsrIndex } from '../levels/csr.js';
import { lists } from '../ordering/records.js';
import { indices } from './fronts.js';

/** A pattern by rows and by columns. Entry `q` of the columns is entry `source[q]` of the rows. */
export interface TwoWayPattern {
  readonly rows: CsrIndex;
  readonly columns: CsrIndex & { readonly source: Indices };
}

export interface TwoWayMatrix extends TwoWayPattern {
  readonly values: DeviceBuffer<FactorType>;
}

export type RealType = 'f32' | 'f64';
export type Reals = DeviceBuffer<RealType>;

export function realTypeOf(type: FactorType): RealType {
  return realOf(type) as RealType;
}

export function reals(type: FactorType): Param<Source, Reals | undefined> {
  return input(realTypeOf(type));
}

export const twoWayMatrix = memo((type: FactorType) =>
  struct({ rows: lists, columns: struct({ ptr: indices, idx: indices, source: indices }), values: input(type) }),
);

export function forLine({ ptr }: { readonly ptr: Source }, line: Expr, body: (entry: Expr) => void): void {
  forRange(ptr.at(line), ptr.at(line.add(1)), body);
}

/** The items that share each row of a matrix, for `forShare`. On a GPU a long row gets a subgroup's worth. */
export function itemsARow(job: Job, { rows, nnz }: CsrIndex): number {
  return job.onGpu && nnz >= 2 * SUBGROUP * rows ? SUBGROUP : 1;
}

/** Visits an item's share of the entries of its row, where `items` share each. */
export function forShare(
  { ptr }: { readonly ptr: Source },
  item: Expr,
  items: number,
  body: (row: Expr, entry: Expr) => void,
): void {
  const row = item.div(items);
  forRange(ptr.at(row).add(item.rem(items)), ptr.at(row.add(1)), (entry) => body(row, entry), items);
}

export function conjugatedIf(flag: Expr, value: Value): Value {
  return value.mapParts((part, k) => (k === 0 ? part : flag.ne(0).select(part.neg(), part)));
}

const blocksKernel = memo((items: number) =>
  kernel(
    'blockPattern',
    { size: int, ptr: output('i32'), idx: output('i32'), source: output('i32') },
    ({ size, ptr, idx, source }, item) => {
      const row = item.div(items);
      const [own, start] = [row.rem(size), row.mul(size)];
      const fill = (j: Expr): void => {
        const column = row.sub(own).add(j);
        idx.store(start.add(j), column);
        source.store(start.add(j), column.mul(size).add(own));
      };
      forRange(item.rem(items), size, fill, items);
      when(item.rem(items).eq(0), () => ptr.store(row.add(1), start.add(size)));
    },
  ),
);

/** The pattern of so many dense matrices of one size, stored by rows, as the blocks on a diagonal. */
export function blockPattern(job: Job, blocks: number, size: number): TwoWayPattern {
  const [n, nnz] = [blocks * size, blocks * size * size];
  const [ptr, idx, source] = [job.zeros('i32', n + 1), job.alloc('i32', nnz), job.alloc('i32', nnz)];
  const rows = { rows: n, cols: n, nnz, ptr, idx };
  const items = itemsARow(job, rows);
  job.run(blocksKernel(items), n * items, { size, ptr, idx, source }, 2 * nnz);
  return { rows, columns: { ...rows, source } };
}

const compareKernel = kernel('compareRows', { first: lists, second: lists, row: output('i32') }, (args, row) => {
  const { first, second } = args;
  const [start, end] = [first.ptr.at(row), first.ptr.at(row.add(1))];
  const isSame = variable(start.eq(second.ptr.at(row)).and(end.eq(second.ptr.at(row.add(1)))));
  forRange(start, isSame.select(end, start), (q) => isSame.set(isSame.and(first.idx.at(q).eq(second.idx.at(q)))));
  when(isSame.not(), () => args.row.atomic('min', 0, row));
});

/** The first row in which two patterns with as many rows differ. */
export function* firstUnlikeRow(job: Job, first: CsrIndex, second: CsrIndex): Steps<number | undefined> {
  const isShared = first.ptr.allocation === second.ptr.allocation && first.idx.allocation === second.idx.allocation;
  if (isShared || Math.min(first.nnz, second.nnz) === first.rows * first.cols) return undefined;
  const found = job.upload('i32', Int32Array.of(first.rows));
  job.run(compareKernel, first.rows, { first, second, row: found }, first.nnz);
  const row = yield* job.readInt(found, 0);
  return row < first.rows ? row : undefined;
}

/** Which of A, Aᵀ, Ā and Aᴴ is meant. */
export interface Variant {
  readonly transposed: boolean;
  readonly conjugated: boolean;
}

export const PLAIN: Variant = { transposed: false, conjugated: false };

const residualKernel = memo((type: FactorType, transposed: boolean, hasBounds: boolean) =>
  kernel(
    'residual',
    {
      A: twoWayMatrix(type),
      count: int,
      conjugated: int,
      b: input(type),
      x: input(type),
      r: output(type),
      bounds: output(realTypeOf(type)),
    },
    ({ A, count, conjugated, b, x, r, bounds }, item) => {
      const row = choose(count.gt(1), () => item.div(count), item);
      const [column, lines] = [item.sub(row.mul(count)), transposed ? A.columns : A.rows];
      const rest = variable<Value>(b.at(item));
      const bound = variable(roughSize(rest));
      forLine(lines, row, (q) => {
        const entry = conjugatedIf(conjugated, A.values.at(transposed ? A.columns.source.at(q) : q));
        const term = entry.mul(x.at(lines.idx.at(q).mul(count).add(column)));
        rest.set(rest.sub(term));
        if (hasBounds) bound.set(bound.add(roughSize(term)));
      });
      r.store(item, rest);
      if (hasBounds) bounds.store(item, bound);
    },
  ),
);

/** b − A·x, for columns that are stored by rows. `bounds` gets |b| + |A|·|x|. */
export function residualOf(
  job: Job,
  A: TwoWayMatrix,
  { b, x, bounds }: { b: DeviceBuffer<FactorType>; x: DeviceBuffer<FactorType>; bounds?: Reals },
  { transposed, conjugated }: Variant = PLAIN,
): DeviceBuffer<FactorType> {
  const [r, count] = [job.alloc(b.type, b.length), b.length / (transposed ? A.columns : A.rows).rows];
  const args = { A, count, conjugated: Number(conjugated), b, x, r, bounds };
  job.run(residualKernel(x.type, transposed, bounds !== undefined), b.length, args, A.rows.nnz * count);
  return r;
}
