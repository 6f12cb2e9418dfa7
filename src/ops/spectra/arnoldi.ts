/**
 * A Krylov decomposition op·V = V·H + v·bᵀ (Stewart, 2001), where [V v] is orthonormal, and op is deflated: whatever it
 * gives along the earlier, locked, vectors of the basis is dropped. Arnoldi's steps extend it. For a Hermitian operator
 * they are Lanczos's, reorthogonalised, and H is real.
 */
import type { Dense } from '../../arrays/array.js';
import { isComplex, partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { windowOf } from '../elementwise/dense.js';
import type { Apply } from '../krylov/operator.js';
import { inverseOrZero, realProduct, Workspace } from '../krylov/workspace.js';
import { type Basis, lengthOf, type Parts, SAFE_SHARE } from './basis.js';
import { complex, magnitude, SmallMatrix, times } from './small-matrix.js';

export interface KrylovOperator {
  readonly apply: Apply;
  /** In the space's inner product. */
  readonly hermitian: boolean;
  /** Whether it may be given vectors that nobody has looked at, which can be NaN. A caller's own code may not. */
  readonly runsAhead: boolean;
}

/** A sum of squares between this and its inverse has lost nothing to overflow or underflow. */
const LEAST_SQUARE = { f32: 2 ** -80, f64: 2 ** -900 };

export class Arnoldi implements Disposable {
  /** How many times the operator has been applied. */
  steps = 0;
  /** H, with bᵀ as the row after its last. */
  private H: SmallMatrix;
  /** The columns of V, and how many of them the last restart kept. */
  private size = 0;
  private kept = 0;
  private readonly locked: number;
  private readonly work: Workspace;
  /** A copy of v, and its image. */
  private readonly current: Dense;
  private readonly image: Dense;
  /** For each step, the components from its two passes, and the square of the length that they left. */
  private readonly record: Dense;

  /** All that `basis` holds now is locked. */
  constructor(
    private readonly basis: Basis,
    private readonly operator: KrylovOperator,
    readonly capacity: number,
  ) {
    const { task, device, dtype, n } = basis.space;
    this.locked = basis.size;
    basis.reserve(this.locked + capacity + 1);
    this.H = new SmallMatrix(capacity + 1, capacity, isComplex(dtype) && !operator.hermitian);
    this.work = new Workspace(task, device, dtype);
    [this.current, this.image] = this.work.vectors(2, n);
    this.record = this.work.zeros([capacity, 3, this.locked + capacity]);
  }

  /** The length of b, which after `extend` is all in its last entry. */
  get coupling(): number {
    return this.H.get(this.capacity, this.capacity - 1).re;
  }

  /** H, after `extend`. Where it is Hermitian, the lower triangle is the recurrence itself, free of rounding error. */
  get matrix(): SmallMatrix {
    const { H, capacity, operator } = this;
    return SmallMatrix.of(capacity, capacity, H.isComplex, (i, j) =>
      operator.hermitian && i < j ? H.get(j, i) : H.get(i, j),
    );
  }

  /** The largest entry of H: a lower bound on the norm of the deflated operator. */
  get reach(): number {
    const { H, capacity } = this;
    const inColumn = (j: number): number => Math.max(...sequence(capacity).map((i) => magnitude(H.get(i, j))));
    return Math.max(...sequence(capacity).map(inColumn));
  }

  /** Fills V. At first it starts from the vector that has been added to the basis, or else from a random one. */
  async extend(): Promise<void> {
    const { basis, locked, capacity, current, work } = this;
    const { schedule, isAsync } = work.device.capabilities;
    if (basis.size === locked) await basis.appendRandom(current);
    else work.copy(current, basis.vector(locked + this.size));
    // A look costs a CPU nothing. Other devices are given every step at once, until one of them goes wrong.
    let inBatches = this.operator.runsAhead && (schedule === 'gpu' || isAsync);
    while (this.size < capacity) {
      const end = inBatches ? capacity : this.size + 1;
      for (let j = this.size; j < end; j++) this.queueStep(j);
      const { record } = this;
      const [first, width] = [this.size, 3 * (locked + capacity)];
      const data = await work.task.fetch(work.device, (job) =>
        job.read(record.data.value, first * width, (end - first) * width),
      );
      while (this.size < end) {
        const parts = this.recordedParts(data, (this.size - first) * width);
        this.accept(parts ?? (await this.carefulStep()));
        if (parts) continue;
        inBatches = false;
        break;
      }
      await work.task.pause();
    }
  }

  /** Keeps the span `W` of V, which must be invariant under H, and v. */
  restart(W: SmallMatrix): void {
    const { basis, locked, capacity, coupling, work } = this;
    const small = this.matrix.projected(work.operation, W);
    this.H = new SmallMatrix(capacity + 1, capacity, this.H.isComplex);
    for (let j = 0; j < W.cols; j++) {
      for (let i = 0; i < W.cols; i++) this.H.set(i, j, small.get(i, j));
      this.H.set(W.cols, j, times(complex(coupling), W.get(capacity - 1, j)));
    }
    basis.combine(locked, W);
    work.copy(basis.vector(basis.size++), basis.vector(locked + capacity));
    this.size = this.kept = W.cols;
  }

  /** Ends the decomposition, and leaves only the span `W` of V in the basis, after the locked vectors. */
  keep(W: SmallMatrix): void {
    this.basis.combine(this.locked, W);
  }

  [Symbol.dispose](): void {
    this.work[Symbol.dispose]();
  }

  /** The first vector that step j's first pass takes out. Lanczos's recurrence needs only the last two. */
  private nearest(j: number): number {
    return this.operator.hermitian && j > this.kept ? this.locked + j - 1 : 0;
  }

  /** Step j, on the assumption that two passes are enough, with nothing read back. */
  private queueStep(j: number): void {
    const { basis, current, image, work } = this;
    const count = this.locked + j + 1;
    const [near, all, last] = sequence(3).map((row) => windowOf(windowOf(this.record, j), row));
    const square = windowOf(last, 0);
    this.operator.apply(current, image);
    basis.subtract(image, this.nearest(j), count - this.nearest(j), near);
    basis.subtract(image, 0, count, all);
    work.update([], [image, basis.weigh(image)], (x, y) => [realProduct(x, y)], square);
    work.update([current, basis.vector(count)], [image, square], (x, square) => {
      const unit = x.mul(inverseOrZero(square.real.sqrt()));
      return [unit, unit];
    });
  }

  /** What the next step recorded from element `start` on, if it can be trusted. */
  private recordedParts(data: ArrayLike<number>, start: number): Parts | undefined {
    const { basis, size, work } = this;
    const [count, nearest, width] = [this.locked + size + 1, this.nearest(size), this.locked + this.capacity];
    const [near, all] = [
      basis.componentsIn(data, start, count - nearest),
      basis.componentsIn(data, start + width, count),
    ];
    const square = data[(start + 2 * width) * partsOf(work.dtype)];
    const length = Math.sqrt(square);
    const isInRange = square > LEAST_SQUARE[work.real] && square < 1 / LEAST_SQUARE[work.real];
    if (!(isInRange && length >= SAFE_SHARE * Math.hypot(length, lengthOf(all))) || count === basis.space.n) return;
    near.forEach(({ re, im }, i) => (all[nearest + i] = complex(all[nearest + i].re + re, all[nearest + i].im + im)));
    return { components: all, length };
  }

  /** The next step again, with as many passes as it needs. */
  private async carefulStep(): Promise<Parts> {
    const { basis, current, image, work } = this;
    basis.size = this.locked + this.size + 1;
    work.copy(current, basis.vector(basis.size - 1));
    this.operator.apply(current, image);
    this.steps++;
    // What lies along locked vectors may be far larger than the rest, and must not leave its rounding in H.
    const { length: unit } = await basis.orthogonalise(image, this.locked);
    if (unit === 0) work.clear(image);
    const { components, length } = await (basis.size < basis.space.n
      ? basis.append(image)
      : basis.orthogonalise(image));
    work.copy(current, image);
    return { components: components.map((component) => times(component, complex(unit))), length: length * unit };
  }

  private accept({ components, length }: Parts): void {
    const j = this.size++;
    components.slice(this.locked).forEach((component, i) => this.H.set(i, j, component));
    this.H.set(j + 1, j, complex(length));
    this.basis.size = Math.min(this.locked + this.size + 1, this.basis.space.n);
    this.steps++;
  }
}
