/**
 * The tentative prolongator T, whose columns each live on one aggregate and together span the near-null space B. On
 * each aggregate B = Q·R: the Qs make up T, and the Rs the near-null space of the level below.
 */
import {
  constant,
  type Expr,
  forRange,
  input,
  int,
  kernel,
  memo,
  output,
  type Source,
  struct,
  type Value,
  variable,
  when,
} from '../../compiler/language.js';
import { type DType, realOf } from '../../core/dtype.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { filled } from '../dense/fill.js';
import { magnitude } from '../krylov/hessenberg.js';
import type { Csr } from '../levels/csr.js';
import { compute, inOrder } from '../map/compute.js';
import { iota } from '../primitives/move.js';
import { scanToTotal } from '../primitives/scan.js';
import { pointersOf } from '../primitives/search.js';
import { compact, ranksOf, selectNonzero } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';
import type { Aggregates } from './aggregates.js';

/** A level's unknowns. */
export interface Unknowns {
  /** Those of one node stay together: node i has those from starts[i] up to starts[i + 1]. By default each is a node. */
  readonly starts?: Indices;
  /** What the coarse levels must represent exactly: `width` vectors, as the columns of a row-major matrix. By default, a constant. */
  readonly nearNullSpace?: { readonly vectors: DeviceBuffer<DType>; readonly width: number };
}

export interface Tentative {
  readonly T: Omit<Csr, 'nnz'>;
  readonly coarse: Unknowns;
}

/** A 1 in each row, at its aggregate. */
function* piecewiseConstant(job: Job, { owners, count }: Aggregates, type: DType): Steps<Tentative> {
  const rows = owners.length;
  const owned = yield* selectNonzero(
    job,
    compute(job, [rows], [inOrder(owners)], (owner) => owner.ge(0)),
  );
  const [ptr, idx] = [ranksOf(job, owned, iota(job, rows + 1)), compact(job, owned, owners)];
  return { T: { rows, cols: count, ptr, idx, values: filled(job, type, owned.count, 1) }, coarse: {} };
}

/** What is left of a vector that depends on the others, beside its length, is under this. */
const DEPENDENT = { f64: 1e-6, f32: 1e-4 };

/** The rows of each aggregate. The list starts with those that have none. */
const membership = struct({ ptr: input('i32'), rows: input('i32') });

function forMembers({ ptr, rows }: Record<'ptr' | 'rows', Source>, owner: Expr, visit: (row: Expr) => void): void {
  forRange(ptr.at(owner.add(1)), ptr.at(owner.add(2)), (at) => visit(rows.at(at)));
}

const kernelsFor = memo((type: DType) => {
  const real = realOf(type) as 'f32' | 'f64';
  const common = { members: membership, B: input(type), width: int };
  type Column = (row: Expr) => Value;
  const columnOf =
    (matrix: Source<Value>, width: Expr, j: Expr): Column =>
    (row) =>
      matrix.at(row.mul(width).add(j));
  const dot = (members: Record<'ptr' | 'rows', Source>, owner: Expr, u: Column, v: Column): Value => {
    const sum = variable<Value>(constant(type, 0));
    forMembers(members, owner, (row) => sum.set(sum.add(u(row).conj().mul(v(row)))));
    return sum.get();
  };

  /** Gram–Schmidt, twice. Each aggregate's orthonormal vectors go to the first columns of its rows of Q. */
  const orthonormalise = kernel(
    'orthonormaliseAggregates',
    { ...common, Q: output(type), ranks: output('i32') },
    ({ members, B, width, Q, ranks }, owner) => {
      const rank = variable(0);
      forRange(0, width, (j) => {
        const next = columnOf(Q, width, rank);
        const setNext = (value: Column): void =>
          forMembers(members, owner, (row) => Q.store(row.mul(width).add(rank), value(row)));
        const lengthOfNext = (): Expr => magnitude(dot(members, owner, next, next)).sqrt();
        setNext(columnOf(B, width, j));
        const length = lengthOfNext();
        forRange(0, rank.mul(2), (k) => {
          const unit = columnOf(Q, width, k.rem(rank));
          const share = dot(members, owner, unit, next);
          setNext((row) => next(row).sub(unit(row).mul(share)));
        });
        const left = lengthOfNext();
        when(left.gt(length.mul(DEPENDENT[real])), () => {
          setNext((row) => next(row).div(left));
          rank.set(rank.add(1));
        });
      });
      ranks.store(owner, rank);
    },
  );

  const project = kernel(
    'projectNearNullSpace',
    { ...common, Q: input(type), starts: input('i32'), below: output(type) },
    ({ members, B, width, Q, starts, below }, owner) =>
      forRange(starts.at(owner), starts.at(owner.add(1)), (unknown) => {
        const unit = columnOf(Q, width, unknown.sub(starts.at(owner)));
        forRange(0, width, (j) =>
          below.store(unknown.mul(width).add(j), dot(members, owner, unit, columnOf(B, width, j))),
        );
      }),
  );

  const lists = { owners: input('i32'), starts: input('i32'), ptr: input('i32'), idx: output('i32') };
  const fill = kernel(
    'fillTentative',
    { ...lists, Q: input(type), width: int, values: output(type) },
    ({ owners, starts, ptr, idx, Q, width, values }, row) =>
      forRange(0, ptr.at(row.add(1)).sub(ptr.at(row)), (k) => {
        idx.store(ptr.at(row).add(k), starts.at(owners.at(row)).add(k));
        values.store(ptr.at(row).add(k), Q.at(row.mul(width).add(k)));
      }),
  );
  return { orthonormalise, project, fill };
});

const countKernel = kernel(
  'countTentative',
  { owners: input('i32'), starts: input('i32'), counts: output('i32') },
  ({ owners, starts, counts }, row) => {
    const owner = owners.at(row);
    counts.store(row, starts.at(owner.add(1)).sub(starts.at(owner.max(0))));
  },
);

function* fitted(job: Job, { owners, count }: Aggregates, B: DeviceBuffer<DType>, width: number): Steps<Tentative> {
  const [rows, { type }] = [owners.length, B];
  const { orthonormalise, project, fill } = kernelsFor(type);
  const words = compute<'i32'>(job, [rows], [inOrder(owners)], (owner) => owner.add(1));
  const { keys, payload } = sort(job, [{ words, size: count + 1 }], [iota(job, rows)]);
  const members = { ptr: pointersOf(job, keys[0], count + 1), rows: payload[0] };
  const [Q, starts, ptr] = [job.alloc(type, B.length), job.alloc('i32', count + 1), job.alloc('i32', rows + 1)];
  job.run(orthonormalise, count, { members, B, width, Q, ranks: starts }, 4 * B.length * width);
  const cols = yield* scanToTotal(job, starts);
  const below = job.alloc(type, cols * width);
  job.run(project, count, { members, B, width, Q, starts, below }, B.length * width);
  job.run(countKernel, rows, { owners, starts, counts: ptr });
  const nnz = yield* scanToTotal(job, ptr);
  const [idx, values] = [job.alloc('i32', nnz), job.alloc(type, nnz)];
  job.run(fill, rows, { owners, starts, ptr, idx, Q, width, values }, nnz);
  job.free(Q, words, keys[0], members.ptr, members.rows);
  return { T: { rows, cols, ptr, idx, values }, coarse: { starts, nearNullSpace: { vectors: below, width } } };
}

/** `aggregates` has an owner for each unknown. */
export function tentativeProlongator(
  job: Job,
  aggregates: Aggregates,
  { nearNullSpace }: Unknowns,
  type: DType,
): Steps<Tentative> {
  if (!nearNullSpace) return piecewiseConstant(job, aggregates, type);
  return fitted(job, aggregates, nearNullSpace.vectors, nearNullSpace.width);
}
