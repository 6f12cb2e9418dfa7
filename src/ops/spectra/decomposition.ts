/**
 * A Krylov decomposition op·V = V·H + U·B (Stewart, 2001), where [V U] is orthonormal and U has `width` columns. The
 * operator is deflated: whatever it gives along the earlier, locked, vectors of the basis is dropped.
 */
import type { Dense } from '../../arrays/array.js';
import type { Complex } from '../../core/scalar.js';
import { sequence } from '../../core/shape.js';
import { Workspace } from '../krylov/workspace.js';
import { type Basis, lengthOf, type Parts } from './basis.js';
import { complex, plus, SmallMatrix, times } from './small-matrix.js';

export abstract class KrylovDecomposition implements Disposable {
  /** Products with the operator so far. */
  products = 0;
  /** The columns of V, and how many of them the last restart kept. */
  size = 0;
  protected kept = 0;
  protected readonly locked: number;
  protected readonly work: Workspace;
  /** H, with B under it. */
  protected H: SmallMatrix;

  /** The first `locked` vectors of `basis` are locked. Any after those start U, which is otherwise random. */
  constructor(
    protected readonly basis: Basis,
    locked: number,
    readonly capacity: number,
    readonly width: number,
    private readonly form: { readonly hermitian: boolean; readonly isComplex: boolean },
  ) {
    const { task, device, dtype } = basis.space;
    this.locked = locked;
    basis.reserve(locked + capacity + width);
    this.H = new SmallMatrix(capacity + width, capacity, form.isComplex);
    this.work = new Workspace(task, device, dtype);
  }

  get isFull(): boolean {
    return this.size + this.width > this.capacity;
  }

  /** H. Where it is Hermitian, the lower triangle is the recurrence itself, free of rounding error. */
  get matrix(): SmallMatrix {
    const { H, size, form } = this;
    return form.hermitian ? H.mirrored(size) : SmallMatrix.of(size, size, H.isComplex, (i, j) => H.get(i, j));
  }

  /** Grows V to `size` columns, or as near to that as it can. */
  abstract extend(size: number): Promise<void>;

  /** The length of the residual of V·q, for column j of Q. */
  residualOf(Q: SmallMatrix, j: number): number {
    return lengthOf(this.couplings(Q, j));
  }

  /** Keeps the span `W` of V, which must be invariant under H, and U. */
  restart(W: SmallMatrix): void {
    const { basis, locked, capacity, size, width, work } = this;
    const small = this.matrix.projected(work.operation, W);
    const H = new SmallMatrix(capacity + width, capacity, this.H.isComplex);
    H.paste(small);
    for (let j = 0; j < W.cols; j++) this.couplings(W, j).forEach((coupling, i) => H.set(W.cols + i, j, coupling));
    this.keep(W);
    for (let i = 0; i < width; i++) work.copy(basis.vector(basis.size++), basis.vector(locked + size + i));
    this.H = H;
    this.size = this.kept = W.cols;
  }

  /** Leaves only the span `W` of V in the basis, after the locked vectors. */
  keep(W: SmallMatrix): void {
    this.basis.combine(this.locked, W);
  }

  [Symbol.dispose](): void {
    this.work[Symbol.dispose]();
  }

  /**
   * Writes column j of H, by a step that adds `image` to the basis with as many passes as that needs. What lies along
   * the locked vectors may be far larger than the rest, and goes first, so that it leaves no rounding in H.
   */
  protected async appendCarefully(image: Dense, j: number): Promise<void> {
    const { basis } = this;
    const { length: unit } = await basis.orthogonalise(image, this.locked);
    if (unit === 0) this.work.clear(image);
    const parts = await (basis.size < basis.space.n ? basis.append(image) : basis.orthogonalise(image));
    const components = parts.components.map((component) => times(component, complex(unit)));
    this.setColumn(j, { components, length: parts.length * unit });
  }

  protected setColumn(j: number, { components, length }: Parts): void {
    [...components.slice(this.locked), complex(length)].forEach((entry, i) => this.H.set(i, j, entry));
  }

  /** B·q, for column j of Q. After a step, B is 0 but for its last `width` columns. */
  private couplings(Q: SmallMatrix, j: number): Complex[] {
    const { H, size, width } = this;
    return sequence(width).map((i) => {
      let sum = complex(0);
      for (let p = size - width; p < size; p++) sum = plus(sum, times(H.get(size + i, p), Q.get(p, j)));
      return sum;
    });
  }
}
