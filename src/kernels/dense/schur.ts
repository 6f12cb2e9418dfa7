/**
 * The complex Schur form A = Q·T·Qᴴ of a small matrix, by single-shift QR steps on a Hessenberg matrix; its order, and
 * its eigenvectors. All of it is plane rotations and substitution, each in turn, so a kernel is one item on a CPU.
 */
import {
  breakIf,
  type ComplexExpr,
  constant,
  type Expr,
  forRange,
  input,
  kernel,
  memo,
  output,
  type Value,
  variable,
  when,
  whileLoop,
} from '../../compiler/language.js';
import { abs, sqrt } from '../../compiler/math/complex.js';
import { hypot } from '../../compiler/math/float.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import { copyMatrix, type MatrixView, multiply, newMatrix, submatrix, type Submatrix } from './matrix.js';

export interface SchurForm {
  readonly Q: Submatrix;
  /** Upper triangular, with the eigenvalues on its diagonal. */
  readonly T: Submatrix;
}

type FormView = Record<keyof SchurForm, MatrixView>;

const FORM = { Q: submatrix('c128', 'output'), T: submatrix('c128', 'output') };

/** After this many steps with no deflation, one step takes an arbitrary shift, which breaks any cycle. */
const STEPS_BETWEEN_ODD_SHIFTS = 10;

/** After each run of this many, the test for deflation loosens, so that even a defective cluster ends the loop. */
const STEPS_BETWEEN_LOOSENINGS = 30;

const magnitude = (z: Value): Expr => abs(z as ComplexExpr);

/**
 * T ← Gᴴ·T·G and Q ← Q·G, for the rotation G of the plane (k, k + 1) whose first column lies along (a, b). Those rows
 * of T are zero before column `left`, and those columns from row `bottom` on.
 */
function rotate({ Q, T }: FormView, k: Expr, [a, b]: Value[], left: Expr, bottom: Expr): void {
  when(b.ne(0), () => {
    const length = hypot(magnitude(a), magnitude(b));
    const [p, q, next] = [a.div(length), b.div(length), k.add(1)];
    forRange(left.max(0), T.cols, (j) => {
      const [x, y] = [T.at(k, j), T.at(next, j)];
      T.store(k, j, p.conj().mul(x).add(q.conj().mul(y)));
      T.store(next, j, p.mul(y).sub(q.mul(x)));
    });
    const mixColumns = (A: MatrixView, rows: Expr): void =>
      forRange(0, rows, (i) => {
        const [x, y] = [A.at(i, k), A.at(i, next)];
        A.store(i, k, p.mul(x).add(q.mul(y)));
        A.store(i, next, p.conj().mul(y).sub(q.conj().mul(x)));
      });
    mixColumns(T, bottom.min(T.rows));
    mixColumns(Q, Q.rows);
  });
}

/** The eigenvalue of the 2 × 2 block that ends at row `last` that is nearer to T[last, last]. */
function nearestShift(T: MatrixView, last: Expr): Value {
  const before = last.sub(1);
  const [corner, above, below] = [T.at(last, last), T.at(before, last), T.at(last, before)];
  const half = T.at(before, before).sub(corner).mul(0.5);
  // In this unit no square overflows or underflows.
  const unit = magnitude(half).add(magnitude(above)).add(magnitude(below));
  const [lead, coupling] = [half.div(unit), above.div(unit).mul(below.div(unit))];
  const root: Value = sqrt(lead.mul(lead).add(coupling) as ComplexExpr);
  const divisor = lead.add(lead.conj().mul(root).parts[0].lt(0).select(root.neg(), root));
  return divisor.eq(0).select(corner, corner.sub(coupling.div(divisor).mul(unit)));
}

const triangularise = memo(() =>
  kernel('schur', FORM, (form) => {
    const { Q, T } = form;
    const n = T.rows;
    /** Clears T[k + 1, column] into the entry above it. */
    const clear = (k: Expr, column: Expr, bottom: Expr): void => {
      rotate(form, k, [T.at(k, column), T.at(k.add(1), column)], column, bottom);
      T.store(k.add(1), column, 0);
    };
    const largest = variable(constant('f64', 0));
    forRange(0, n, (j) =>
      forRange(0, n, (i) => {
        Q.store(i, j, i.eq(j).select(constant('c128', 1), 0));
        largest.set(largest.max(magnitude(T.at(i, j))));
      }),
    );
    forRange(0, n, (j) => forRange(2, n.sub(j), (up) => clear(n.sub(up), j, n)));

    const [last, steps] = [variable(n.sub(1)), variable(0)];
    whileLoop(
      () => last.gt(0),
      () => {
        // A coupling is measured against its own neighbours, so small eigenvalues beside large ones keep their digits.
        const loosenings = steps.div(STEPS_BETWEEN_LOOSENINGS).to('f64');
        const share = loosenings.mul(loosenings).add(1).mul(Number.EPSILON);
        const first = variable(last.get());
        whileLoop(
          () => first.gt(0),
          () => {
            const before = first.sub(1);
            const neighbours = magnitude(T.at(before, before)).add(magnitude(T.at(first, first)));
            const bound = share.mul(neighbours.add(largest.mul(loosenings)));
            breakIf(magnitude(T.at(first, before)).gt(bound).not());
            first.set(before);
          },
        );
        when(first.gt(0), () => T.store(first, first.sub(1), 0));
        steps.set(first.eq(last).select(0, steps.add(1)));
        when(
          first.eq(last),
          () => last.set(last.sub(1)),
          () => {
            const odd = T.at(last, last).add(magnitude(T.at(last, last.sub(1))));
            const shift = steps.rem(STEPS_BETWEEN_ODD_SHIFTS).eq(0).select(odd, nearestShift(T, last));
            rotate(form, first, [T.at(first, first).sub(shift), T.at(first.add(1), first)], first, first.add(3));
            forRange(first.add(1), last, (k) => clear(k, k.sub(1), k.add(3)));
          },
        );
      },
    );
  }),
);

/** The Schur form of a finite square matrix. It is c128 even if the matrix is real. */
export function schurForm(job: Job, A: Submatrix): SchurForm {
  const [Q, T] = [0, 1].map(() => newMatrix(job, 'c128', A.rows, A.rows));
  copyMatrix(job, A, T);
  job.run(triangularise(), 1, { Q, T }, 100 * A.rows ** 3);
  return { Q, T };
}

const exchange = memo(() =>
  kernel('sortSchur', { ...FORM, keys: output('f64') }, ({ keys, ...form }) => {
    const { T } = form;
    forRange(1, T.rows, (unsorted) =>
      forRange(0, unsorted, (passed) => {
        const next = unsorted.sub(passed);
        const k = next.sub(1);
        const [upperKey, lowerKey] = [keys.at(k), keys.at(next)];
        breakIf(lowerKey.lt(upperKey).not());
        const [upper, lower] = [T.at(k, k), T.at(next, next)];
        rotate(form, k, [T.at(k, next), lower.sub(upper)], k, k.add(2));
        T.store(k, k, lower);
        T.store(next, next, upper);
        T.store(next, k, 0);
        keys.store(k, lowerKey);
        keys.store(next, upperKey);
      }),
    );
  }),
);

/** Puts the eigenvalues, and `keys` with them, in ascending order of key, by exchanging neighbours. */
export function sortSchur(job: Job, form: SchurForm, keys: DeviceBuffer<'f64'>): void {
  job.run(exchange(), 1, { ...form, keys }, 10 * keys.length ** 3);
}

const substitute = memo(() => {
  const params = { T: submatrix('c128', 'input'), Y: submatrix('c128', 'output'), errors: input('f64') };
  return kernel('schurVectors', params, ({ T, Y, errors }, j) => {
    const rescale = (divisor: Expr): void => forRange(0, j.add(1), (i) => Y.store(i, j, Y.at(i, j).div(divisor)));
    const [value, error] = [T.at(j, j), errors.at(j)];
    forRange(0, Y.rows, (i) => Y.store(i, j, i.eq(j).select(constant('c128', 1), 0)));
    forRange(0, j, (done) => {
      const i = j.sub(done).sub(1);
      const sum = variable<Value>(constant('c128', 0));
      forRange(i.add(1), j.add(1), (p) => sum.set(sum.add(T.at(i, p).mul(Y.at(p, j)))));
      const gap = value.sub(T.at(i, i));
      // Copies of a value, coupled only by their errors, keep their orthogonal vectors.
      const isCopy = magnitude(gap).max(magnitude(sum)).le(error);
      const smallestGap = magnitude(value).add(magnitude(sum)).mul(Number.EPSILON);
      const entry = isCopy.select(0, sum.div(gap.eq(0).select(gap.add(smallestGap), gap)));
      Y.store(i, j, entry);
      // A defective eigenvalue makes each entry 1 / ε times the last.
      when(magnitude(entry).gt(1), () => rescale(magnitude(entry)));
    });
    const squares = variable(constant('f64', 0));
    forRange(0, j.add(1), (i) => squares.set(squares.add(Y.at(i, j).abs2())));
    rescale(squares.sqrt());
  });
});

/** Unit eigenvectors, by back substitution. `errors` holds how far each eigenvalue may be out. */
export function schurEigenvectors(job: Job, { Q, T }: SchurForm, errors: DeviceBuffer<'f64'>): Submatrix {
  const [Y, X] = [0, 1].map(() => newMatrix(job, 'c128', T.rows, T.rows));
  job.run(substitute(), T.rows, { T, Y, errors }, T.rows ** 3);
  multiply(job, Q, Y, X);
  return X;
}
