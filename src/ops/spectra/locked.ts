/**
 * The vectors that searches have locked. Those of each round, with the ones before them, span an invariant subspace.
 */
import { epsilonOf } from '../../core/dtype.js';
import type { Complex } from '../../core/scalar.js';
import type { Apply } from '../krylov/operator.js';
import { Basis, type Space } from './basis.js';
import type { Goal } from './eigenproblem.js';
import { magnitude } from './small-matrix.js';
import { resolutionOf } from './survey.js';

/** A value that is smaller than this beside another is taken for 0. */
const LEAST_RATIO = 1e-70;

export class Locked implements Disposable {
  readonly basis: Basis;
  /** Their values, round by round. If the problem is Hermitian, each is that of one vector. */
  readonly rounds: (readonly Complex[])[] = [];

  constructor(space: Space, { basisSize, seed }: Goal) {
    this.basis = new Basis(space, basisSize + 1, seed);
  }

  get values(): Complex[] {
    return this.rounds.flat();
  }

  /**
   * Locks the last vectors of the basis, and makes them right in their least entries, such as the 1e-30 at a penalty.
   * A product with `purify` scales a vector's error along another by the ratio of their values. And the operator would
   * magnify what is left along a far larger value's vector, of which each pass of Gram–Schmidt leaves only ε.
   */
  async add(values: readonly Complex[], purify: Apply | undefined): Promise<void> {
    const { basis } = this;
    const { work } = basis;
    const [x, image] = [basis.newVector(), basis.newVector()];
    this.rounds.push(values);
    const largest = Math.max(...this.values.map(magnitude));
    basis.size -= values.length;
    for (const value of values) {
      const j = basis.size++;
      const ratio = Math.max(magnitude(value) / largest, LEAST_RATIO);
      const extra = ratio < resolutionOf(work.dtype) ? Math.ceil(Math.log(ratio) / Math.log(epsilonOf(work.dtype))) : 0;
      const passes = extra + Number(purify !== undefined);
      if (passes > 0) work.copy(purify ? x : image, basis.vector(j));
      purify?.(x, image);
      for (let pass = 0; pass < passes; pass++) {
        basis.size = j;
        await basis.append(image);
      }
      await work.task.pause();
    }
    work.task.free(x, image);
  }

  [Symbol.dispose](): void {
    this.basis[Symbol.dispose]();
  }
}
