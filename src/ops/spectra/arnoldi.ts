/**
 * Arnoldi's steps, one vector at a time. For a Hermitian operator they are Lanczos's, reorthogonalised, and H is real.
 */
import type { Dense } from '../../arrays/array.js';
import { isComplex, partsOf } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import { windowOf } from '../elementwise/dense.js';
import type { Apply } from '../krylov/operator.js';
import { inverseOrZero, realProduct } from '../krylov/workspace.js';
import { type Basis, isSafeSquare, lengthOf, type Parts, SAFE_SHARE } from './basis.js';
import { KrylovDecomposition } from './decomposition.js';
import { Repeats } from './repeats.js';
import { plus } from './small-matrix.js';

export interface KrylovOperator {
  readonly apply: Apply;
  /** In the space's inner product. */
  readonly hermitian: boolean;
  /** Whether it may be recorded, and given vectors that nobody has looked at, which can be NaN. */
  readonly recordable: boolean;
}

export class Arnoldi extends KrylovDecomposition {
  /** A copy of U, and its image. */
  private readonly current: Dense;
  private readonly image: Dense;
  /** For each step, the components from its two passes, and the square of the length that they left. */
  private readonly record: Dense;
  private readonly repeats: Repeats;

  constructor(
    basis: Basis,
    locked: number,
    private readonly operator: KrylovOperator,
    capacity: number,
  ) {
    const { hermitian } = operator;
    super(basis, locked, capacity, 1, { hermitian, isComplex: isComplex(basis.space.dtype) && !hermitian });
    [this.current, this.image] = this.work.vectors(2, basis.space.n);
    this.record = this.work.zeros([capacity, 3, locked + capacity]);
    this.repeats = new Repeats(basis.space.device);
  }

  async extend(size: number): Promise<void> {
    const { basis, locked, capacity, current, record, work } = this;
    const { schedule, isAsync } = work.device.capabilities;
    if (basis.size === locked) await basis.appendRandom(current);
    else work.copy(current, basis.vector(locked + this.size));
    // A look costs a CPU little. Other devices are given every step at once, until one of them goes wrong.
    let inBatches = this.operator.recordable && (schedule === 'gpu' || isAsync);
    const [last, stride] = [Math.min(size, capacity), 3 * (locked + capacity)];
    while (this.size < last) {
      const [first, end] = [this.size, inBatches ? last : this.size + 1];
      for (let j = first; j < end; j++) this.queueStep(j);
      const data = await work.task.fetch(work.device, (job) =>
        job.read(record.data.value, first * stride, (end - first) * stride),
      );
      for (let isSound = true; isSound && this.size < end; this.size++) {
        const parts = this.recordedParts(data, (this.size - first) * stride);
        basis.size = locked + this.size + (parts ? 2 : 1);
        this.products++;
        if (parts) this.setColumn(this.size, parts);
        else await this.repeatStep();
        isSound = parts !== undefined;
        inBatches &&= isSound;
      }
      await work.task.pause();
    }
  }

  override [Symbol.dispose](): void {
    this.repeats[Symbol.dispose]();
    super[Symbol.dispose]();
  }

  /** The first vector that step j's first pass takes out. Lanczos's recurrence needs only the last two. */
  private nearest(j: number): number {
    return this.operator.hermitian && j > this.kept ? this.locked + j - 1 : 0;
  }

  /** Step j, on the assumption that two passes are enough, with nothing read back. */
  private queueStep(j: number): void {
    const { basis, current, image, operator, work } = this;
    const [count, nearest] = [this.locked + j + 1, this.nearest(j)];
    if (operator.recordable) this.repeats.run('product', () => operator.apply(current, image));
    else operator.apply(current, image);
    this.repeats.run(`${nearest} to ${count}`, () => {
      const [near, all, last] = sequence(3).map((row) => windowOf(windowOf(this.record, j), row));
      const square = windowOf(last, 0);
      basis.subtract(image, nearest, count - nearest, near);
      basis.subtract(image, 0, count, all);
      work.update([], [image, basis.weigh(image)], (x, y) => [realProduct(x, y)], square);
      work.update([current, basis.vector(count)], [image, square], (x, square) => {
        const unit = x.mul(inverseOrZero(square.real.sqrt()));
        return [unit, unit];
      });
    });
  }

  /** What the next step recorded from element `start` on, if it can be trusted. */
  private recordedParts(data: ArrayLike<number>, start: number): Parts | undefined {
    const { basis, size, work } = this;
    const [count, nearest, row] = [this.locked + size + 1, this.nearest(size), this.locked + this.capacity];
    const components = basis.componentsIn(data, start + row, count);
    const square = data[(start + 2 * row) * partsOf(work.dtype)];
    const length = Math.sqrt(square);
    const isSafe = isSafeSquare(square, work.real) && length >= SAFE_SHARE * Math.hypot(length, lengthOf(components));
    if (!isSafe || count === basis.space.n) return undefined;
    const near = basis.componentsIn(data, start, count - nearest);
    near.forEach((component, i) => (components[nearest + i] = plus(components[nearest + i], component)));
    return { components, length };
  }

  private async repeatStep(): Promise<void> {
    const { basis, current, image, work } = this;
    work.copy(current, basis.vector(basis.size - 1));
    this.operator.apply(current, image);
    this.products++;
    await this.appendCarefully(image, this.size);
    work.copy(current, image);
  }
}
