/** Scales for the rows and columns of a matrix that leave its entries at most about 1. Powers of two round nothing. */
import {
  choose,
  constant,
  type Expr,
  kernel,
  memo,
  output,
  scalar,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { formatOf, powerOfTwo } from '../../compiler/math/float.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { FactorMethod } from '../dense/block-diagonal.js';
import { leadingBits } from '../dense/team.js';
import { type FactorType, roughSize } from '../dense/trapezoid.js';
import { NONE } from '../ordering/records.js';
import { indices } from './fronts.js';
import { forLine, type Reals, reals, realTypeOf, type TwoWayMatrix, twoWayMatrix } from './system.js';

/** What is factored is diag(rows)·A·diag(columns). For a Hermitian matrix the two are one. */
export interface Scales {
  readonly rows: Reals;
  readonly columns: Reals;
}

/** ⌊log₂⌋ of a value's larger part. Zero has the least there is, and what is not finite has one past the most. */
export function exponentOf(value: Value): Expr {
  const { shift, bias } = formatOf(value.parts[0]);
  const bits = value.parts.map(leadingBits).reduce((most, part) => most.max(part));
  return bits.shr(shift).sub(bias);
}

/** The largest exponent of a finite number of this type. */
export function mostExponent(type: FactorType): number {
  return realTypeOf(type) === 'f32' ? 127 : 1023;
}

export function scaleOf(type: FactorType, exponent: Expr): Expr {
  const most = mostExponent(type) - 1;
  return powerOfTwo(constant(realTypeOf(type), 1), exponent.max(-most).min(most));
}

/** The places in `faults`: the first entry that is not finite, the first unlike its mirror image, and the count of gaps. */
export const SCALING_FAULTS = { notFinite: 0, unmirrored: 1, gaps: 2 } as const;

/** A positive definite matrix is scaled by its diagonal, which undoes its units exactly. */
const rowKernel = memo((type: FactorType, method: FactorMethod) =>
  kernel(
    'scaleRows',
    { A: twoWayMatrix(type), scales: output(realTypeOf(type)), faults: output('i32') },
    ({ A, scales, faults }, row) => {
      const least = -mostExponent(type);
      const [largest, diagonal] = [variable(least), variable(least)];
      forLine(A.rows, row, (q) => {
        const exponent = exponentOf(A.values.at(q));
        largest.set(largest.max(exponent));
        diagonal.set(A.rows.idx.at(q).eq(row).select(exponent, diagonal));
        when(exponent.gt(-least), () => faults.atomic('min', SCALING_FAULTS.notFinite, q));
      });
      when(diagonal.eq(least), () => faults.atomic('add', SCALING_FAULTS.gaps, 1));
      const exponent = method === 'cholesky' ? diagonal.eq(least).select(largest, diagonal) : largest;
      scales.store(row, scaleOf(type, exponent.shr(method === 'lu' ? 0 : 1).neg()));
    },
  ),
);

const columnKernel = memo((type: FactorType) =>
  kernel(
    'scaleColumns',
    { A: twoWayMatrix(type), rows: reals(type), scales: output(realTypeOf(type)) },
    ({ A, rows, scales }, column) => {
      const largest = variable(-mostExponent(type));
      forLine(A.columns, column, (q) => {
        const entry: Value = A.values.at(A.columns.source.at(q));
        largest.set(largest.max(exponentOf(entry.mul(rows.at(A.columns.idx.at(q))))));
      });
      scales.store(column, scaleOf(type, largest.neg()));
    },
  ),
);

const mirrorKernel = memo((type: FactorType) =>
  kernel(
    'checkMirrors',
    {
      A: twoWayMatrix(type),
      mirrors: indices,
      scales: reals(type),
      tolerance: scalar(realTypeOf(type)),
      faults: output('i32'),
    },
    ({ A, mirrors, scales, tolerance, faults }, row) =>
      forLine(A.rows, row, (q) => {
        const [entry, mirror]: [Value, Expr] = [A.values.at(q), mirrors.at(q)];
        const difference = roughSize(
          entry.sub(choose(mirror.ne(NONE), () => A.values.at(mirror).conj(), entry.like(0))),
        );
        when(difference.gt(roughSize(entry).mul(tolerance)), () => {
          const scaled = difference.mul(scales.at(row)).mul(scales.at(A.rows.idx.at(q)));
          when(scaled.gt(tolerance), () => faults.atomic('min', SCALING_FAULTS.unmirrored, q));
        });
      }),
  ),
);

/** Of a matrix that should be Hermitian: each entry's mirror image or −1, and by how much the two may differ. */
export interface Mirrors {
  readonly mirrors: Indices;
  readonly tolerance: number;
}

/** Where no entry has a fault, its place in `faults` holds the number of entries. */
export function scaleEntries(
  job: Job,
  method: FactorMethod,
  A: TwoWayMatrix,
  hermitian: Mirrors | undefined,
): { scales: Scales; faults: Indices } {
  const [{ type }, { rows: n, nnz }] = [A.values, A.rows];
  const faults = job.upload('i32', Int32Array.of(nnz, nnz, 0));
  const rows = job.alloc(realTypeOf(type), n);
  const columns = hermitian ? rows : job.alloc(rows.type, n);
  job.run(rowKernel(type, method), n, { A, scales: rows, faults }, 2 * nnz);
  if (hermitian) job.run(mirrorKernel(type), n, { A, ...hermitian, scales: rows, faults }, 2 * nnz);
  else job.run(columnKernel(type), n, { A, rows, scales: columns }, 2 * nnz);
  return { scales: { rows, columns }, faults };
}

const unitKernel = memo((type: FactorType) =>
  kernel(
    'unitColumns',
    { A: twoWayMatrix(type), scales: output(realTypeOf(type)), values: output(type), faults: output('i32') },
    ({ A, scales, values, faults }, column) => {
      const forEntries = (body: (entry: Value, q: Expr) => void): void =>
        forLine(A.columns, column, (q) => body(A.values.at(A.columns.source.at(q)), A.columns.source.at(q)));
      const [largest, squares] = [variable(-mostExponent(type)), variable(constant(realTypeOf(type), 0))];
      forEntries((entry) => largest.set(largest.max(exponentOf(entry))));
      when(largest.gt(mostExponent(type)), () => faults.atomic('max', 0, 1));
      forEntries((entry) => squares.set(squares.add(entry.mul(scaleOf(type, largest.neg())).abs2())));
      const scale = squares.eq(0).select(1, scaleOf(type, largest.add(exponentOf(squares).shr(1)).neg()));
      scales.store(column, scale);
      forEntries((entry, q) => values.store(q, entry.mul(scale)));
    },
  ),
);

/** The values of A·diag(scales), whose columns have lengths between 1 and 2, unless they are zero. */
export function* unitColumns(
  job: Job,
  A: TwoWayMatrix,
): Steps<{ scales: Reals; values: TwoWayMatrix['values']; isFinite: boolean }> {
  const [{ type }, { cols, nnz }] = [A.values, A.rows];
  const [scales, values, faults] = [job.alloc(realTypeOf(type), cols), job.alloc(type, nnz), job.zeros('i32', 1)];
  job.run(unitKernel(type), cols, { A, scales, values, faults }, 4 * nnz);
  return { scales, values, isFinite: (yield* job.readInt(faults, 0)) === 0 };
}
