import type { DType } from '../core/dtype.js';
import { checkArgumentCount } from '../core/options.js';
import type { Scalar } from '../core/scalar.js';
import type { Shape } from '../core/shape.js';
import { HashedArray } from '../ops/structure/builder.js';
import type { SparseOptions } from '../ops/structure/create.js';
import type { SparseArray } from './arrays.js';
import { call, takes } from './call.js';

/** A sparse array under construction, on the host. Writes take constant time, in any order. See `sparse.builder`. */
export class Builder<Built extends SparseArray = SparseArray> {
  readonly #array: HashedArray;

  /** @internal */
  constructor(shape: Shape | undefined, options: SparseOptions | undefined) {
    this.#array = new HashedArray('sparse.builder', shape, options);
  }

  /** The stated shape, or the smallest that holds every write so far. */
  get shape(): Shape {
    return this.#array.shape;
  }

  get dtype(): DType {
    return this.#array.dtype;
  }

  /** The number of positions that have been written. */
  get nnz(): number {
    return this.#array.nnz;
  }

  /** Adds to the value at a position, which is at first the fill. */
  add(position: ArrayLike<number>, value: Scalar): this {
    checkArgumentCount('builder.add', arguments, 2);
    this.#array.write('builder.add', position, value, true);
    return this;
  }

  /** Replaces the value at a position. */
  set(position: ArrayLike<number>, value: Scalar): this {
    checkArgumentCount('builder.set', arguments, 2);
    this.#array.write('builder.set', position, value, false);
    return this;
  }

  /** The value at a position. */
  get<T extends Scalar = number>(position: ArrayLike<number>): T {
    checkArgumentCount('builder.get', arguments, 1);
    return this.#array.get(position) as T;
  }

  /** The array as it is now. The builder can go on being written. */
  build(options?: Pick<SparseOptions, 'format' | 'device' | 'stream'>): Built {
    return call('builder.build', arguments, takes(0, ['format', 'device', 'stream']), ({ operation }) =>
      this.#array.build(operation, options),
    ) as Built;
  }
}
