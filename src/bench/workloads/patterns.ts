/** Patterns that are made by kernels, on the device that will use them. */
import type { DenseArray, SparseArray } from '../../api/arrays.js';
import { call, takes } from '../../api/call.js';
import { makeDense, makeSparse } from '../../arrays/array.js';
import { entriesOfCoo } from '../../arrays/convert.js';
import { Entries } from '../../arrays/entries.js';
import { CSR } from '../../arrays/format.js';
import {
  type ArgumentsOf,
  type BoundOf,
  cast,
  type Expr,
  forRange,
  input,
  kernel,
  memo,
  output,
  type Params,
  struct,
  variable,
} from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { LAST } from '../../kernels/primitives/runs.js';
import { scanToTotal } from '../../kernels/primitives/scan.js';
import type { Backend } from '../../runtime/backend.js';
import { backendOf, csrOf, vectorFrom } from '../buffers.js';

export type MatrixShape = readonly [rows: number, cols: number];

/** The positions of a matrix's entries, on a device, in any order and with repeats. */
export interface Positions {
  readonly rows: DenseArray;
  readonly cols: DenseArray;
  readonly shape: MatrixShape;
}

/** A maker of patterns, from kernel code that gives each row's columns to `emit` in rising order. */
export function patternByRows<P extends Params>(
  name: string,
  params: P,
  columnsOf: (args: BoundOf<P>, row: Expr, emit: (column: Expr) => void) => void,
): (device: Backend, shape: MatrixShape, entries: number, args: ArgumentsOf<P>) => SparseArray {
  const count = kernel(`${name}Count`, { own: struct(params), ptr: output('i32') }, ({ own, ptr }, row) => {
    const length = variable(0);
    columnsOf(own as BoundOf<P>, row, () => length.set(length.add(1)));
    ptr.store(row, length);
  });
  const fill = kernel(name, { own: struct(params), ptr: input('i32'), idx: output('i32') }, (args, row) => {
    const at = variable(args.ptr.at(row));
    columnsOf(args.own as BoundOf<P>, row, (column) => {
      args.idx.store(at, column);
      at.set(at.add(1));
    });
  });
  return (device, shape, work, own) =>
    call(name, [], takes(0), () =>
      makeSparse(name, { device, dtype: 'f32', shape, fill: 0, ...CSR }, function* (job) {
        const [rows, cols] = shape;
        const ptr = job.alloc('i32', rows + 1);
        job.run(count, rows, { own, ptr } as never, work);
        const idx = job.alloc('i32', yield* scanToTotal(job, ptr));
        job.run(fill, rows, { own, ptr, idx } as never, work);
        return Entries.ofCsr(job, { rows, cols, ptr, idx, values: job.zeros('f32', idx.length) });
      }),
    );
}

/** A maker of positions, from kernel code that gives the k-th of them. */
export function positionsBy<P extends Params>(
  name: string,
  params: P,
  positionOf: (args: BoundOf<P>, k: Expr) => readonly [row: Expr, column: Expr],
  /** About how many steps a position takes. */
  cost = 1,
): (device: Backend, shape: MatrixShape, count: number, args: ArgumentsOf<P>) => Positions {
  const place = kernel(name, { own: struct(params), rows: output('i32'), cols: output('i32') }, (args, k) => {
    const [row, column] = positionOf(args.own as BoundOf<P>, k);
    args.rows.store(k, row);
    args.cols.store(k, column);
  });
  return (device, shape, count, own) =>
    call(name, [], takes(0), (open) => {
      const list = { device, dtype: 'i32', shape: [count] } as const;
      const rows = makeDense(name, list, (job) => job.alloc('i32', count));
      const cols = makeDense(name, list, (job) => {
        const cols = job.alloc('i32', count);
        job.run(place, count, { own, rows: rows.data.value, cols } as never, cost * count);
        return cols;
      });
      return { rows: open.wrap(rows), cols: open.wrap(cols), shape };
    });
}

const valuesKernel = memo((dtype: DType, valueAt: (row: Expr, column: Expr) => Expr) =>
  kernel('ownValues', { ptr: input('i32'), idx: input('i32'), out: output(dtype) }, ({ ptr, idx, out }, row) =>
    forRange(ptr.at(row), ptr.at(row.add(1)), (at) => out.store(at, cast(valueAt(row, idx.at(at)), dtype))),
  ),
);

/** A value for each entry of a pattern, from kernel code. */
export function valuesByPlace(
  pattern: SparseArray,
  dtype: DType,
  valueAt: (row: Expr, column: Expr) => Expr,
): DenseArray {
  const { rows, nnz, ptr, idx } = csrOf(pattern);
  return vectorFrom(backendOf(pattern), dtype, nnz, (job) => {
    const out = job.alloc(dtype, nnz);
    job.run(valuesKernel(dtype, valueAt), rows, { ptr, idx, out }, nnz);
    return out;
  });
}

/** The pattern of these positions, which it uses up. */
export function patternOf(positions: Positions): SparseArray {
  using rows = positions.rows;
  using cols = positions.cols;
  const layout = { device: backendOf(rows), dtype: 'f32', shape: positions.shape, fill: 0, ...CSR } as const;
  return call('bench', [], takes(0), (open) => {
    const lists = [open.dense(rows), open.dense(cols)];
    return makeSparse('bench', layout, (job) => {
      const coords = lists.map(({ data }) => data.value.as('i32'));
      return entriesOfCoo(job, { coords, values: job.zeros('f32', coords[0].length) }, layout, LAST, {
        overwrite: true,
      });
    });
  });
}
