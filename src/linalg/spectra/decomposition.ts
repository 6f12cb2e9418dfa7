/**
 * A Krylov decomposition op·V = V·H + v·bᵀ (Stewart, 2001), where [V v] is orthonormal. Its first `locked` vectors span
 * an invariant subspace. Arnoldi's steps extend it; for a Hermitian operator they are Lanczos's, reorthogonalised.
 */
import type { DenseArray } from '../../api/arrays.js';
import { axpy, vdot } from '../../api/elementwise.js';
import { isComplex } from '../../core/dtype.js';
import { Matrix } from '../dense/matrix.js';
import { complex, conjugate, entry, norm } from '../dense/vector.js';
import type { Apply } from '../operator.js';
import type { Pause } from '../pacer.js';
import { Basis, fetchVector, type Space } from './basis.js';

export interface Eigenproblem extends Space {
  readonly apply: Apply;
  /** In the space's inner product. */
  readonly hermitian: boolean;
}

export class KrylovDecomposition implements Disposable {
  readonly basis: Basis;
  locked = 0;
  products = 0;
  /** The longest image of a unit vector so far: a lower bound on the operator's norm. */
  reach = 0;
  /** The columns of V. */
  private size = 0;
  /** H, with bᵀ as its row `size`. */
  private H: Matrix;
  private readonly image: DenseArray;
  private next: DenseArray | undefined;
  private previous: DenseArray | undefined;

  constructor(
    private readonly operator: Eigenproblem,
    readonly capacity: number,
  ) {
    this.basis = new Basis(operator, Math.min(capacity + 1, operator.n));
    this.H = Matrix.zeros(capacity + 1, capacity, isComplex(operator.dtype));
    this.image = this.basis.vector();
  }

  /** The length of b, which after `extend` is all in its last entry. */
  get coupling(): number {
    return this.H.get(this.size, this.size - 1).re;
  }

  /** H from row and column `first` on. */
  block(first: number): Matrix {
    const { H, size, operator } = this;
    return Matrix.of(size - first, size - first, H.isComplex, (i, j) => {
      // Below the diagonal is the recurrence itself. Above it, reorthogonalisation has added rounding error.
      if (!operator.hermitian || i > j) return H.get(first + i, first + j);
      return i === j ? complex(H.get(first + i, first + i).re) : conjugate(H.get(first + j, first + i));
    });
  }

  /** Fills the basis, from a random vector if it holds only locked ones. `pause` is awaited between steps. */
  async extend(pause: Pause): Promise<void> {
    const { basis, image, operator } = this;
    let current = (this.next ??= await basis.append(image, 0));
    while (this.size < this.capacity) {
      const j = this.size++;
      const column = this.H.columns[j];
      operator.apply(current, image);
      this.products++;
      if (this.previous && operator.hermitian && !operator.metric) {
        // The three-term recurrence takes out nearly everything, so that one pass over the basis is usually enough.
        axpy(-(column.re[j - 1] = this.H.get(j, j - 1).re), this.previous, image);
        axpy(-(column.re[j] = (await fetchVector(vdot(current, image))).re[0]), current, image);
      }
      const { components, length } = await basis.orthogonalise(image);
      for (let i = 0; i <= j; i++) this.H.set(i, j, complex(column.re[i] + components.re[i], entry(components, i).im));
      if (this.size < operator.n) {
        column.re[j + 1] = length;
        const next = await basis.append(image, length);
        this.previous?.dispose();
        [this.previous, this.next] = [current, (current = next)];
      }
      this.reach = Math.max(this.reach, norm(column));
      await pause();
    }
  }

  /** Keeps the locked vectors, the span `W` of the others, which must be invariant under their block of H, and v. */
  restart(W: Matrix): void {
    const { size, coupling } = this;
    const P = this.withLocked(W);
    this.project(P);
    for (let j = 0; j < P.cols; j++) {
      const { re, im } = P.get(size - 1, j);
      this.H.set(P.cols, j, complex(coupling * re, coupling * im));
    }
    this.basis.combine(
      Matrix.of(size + 1, P.cols + 1, P.isComplex, (i, j) =>
        i < size && j < P.cols ? P.get(i, j) : complex(Number(i === size && j === P.cols)),
      ),
    );
    this.forgetPrevious();
  }

  /** Locks the span `W` of the unlocked vectors, and drops the rest. */
  lock(W: Matrix): void {
    this.narrow(this.withLocked(W));
  }

  /** Keeps only the invariant subspace V·P, all locked. */
  narrow(P: Matrix): void {
    this.project(P);
    this.basis.size = P.rows;
    this.basis.combine(P);
    this.locked = P.cols;
    this.next?.dispose();
    this.next = undefined;
    this.forgetPrevious();
  }

  /** For each locked vector, the length of its image and how much of that lies outside the locked ones' span. */
  async trueResiduals(pause: Pause): Promise<{ image: number; outside: number }[]> {
    const results = [];
    for (let j = 0; j < this.locked; j++) {
      using x = this.basis.row(j);
      this.operator.apply(x, this.image);
      const { components, length } = await this.basis.orthogonalise(this.image);
      results.push({ image: norm(components), outside: length });
      await pause();
    }
    return results;
  }

  [Symbol.dispose](): void {
    this.basis[Symbol.dispose]();
    for (const vector of [this.image, this.next, this.previous]) vector?.dispose();
  }

  private forgetPrevious(): void {
    this.previous?.dispose();
    this.previous = undefined;
  }

  /** diag(I, W). */
  private withLocked(W: Matrix): Matrix {
    const { locked } = this;
    return Matrix.of(locked + W.rows, locked + W.cols, W.isComplex, (i, j) =>
      i < locked || j < locked ? complex(Number(i === j)) : W.get(i - locked, j - locked),
    );
  }

  /** H ← Pᴴ·H·P, and b ← 0. */
  private project(P: Matrix): void {
    const { capacity } = this;
    const small = P.adjoint().times(this.block(0).times(P));
    this.H = Matrix.of(capacity + 1, capacity, P.isComplex, (i, j) =>
      Math.max(i, j) < P.cols ? small.get(i, j) : complex(0),
    );
    this.size = P.cols;
  }
}
