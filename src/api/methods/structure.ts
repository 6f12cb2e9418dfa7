import type { Nested } from '../../arrays/input.js';
import type { Shape } from '../../core/shape.js';
import { reshape } from '../../ops/structure/reshape.js';
import { share, type SharedHandle } from '../../ops/structure/share.js';
import { diagonal, type Slice, slice, triangle } from '../../ops/structure/slice.js';
import { compress, take } from '../../ops/structure/take.js';
import type { AnyArray, DenseArray } from '../arrays.js';
import { call } from '../call.js';
import { listed } from '../listed.js';
import { StatisticsMethods } from './statistics.js';

/** Selecting and rearranging. */
export abstract class StructureMethods extends StatisticsMethods {
  /** The elements in row-major order, in another shape. One size may be −1. A row-major dense array gives a view. */
  reshape(shape: Shape): this {
    return this.derive('reshape', (self) => reshape(self, shape));
  }

  /**
   * A copy of part of each axis: `[start, stop, step]` as in Python, one index (which drops the axis), or `null` for
   * all of it. Axes left out are kept whole.
   */
  slice(...slices: Slice[]): this {
    return this.derive('slice', (self) => slice(self, slices));
  }

  /**
   * The listed positions of an axis, in any order and with repeats. A negative index counts from the end. With no
   * axis, indices count through the array in row-major order.
   */
  take(indices: AnyArray | Nested, options?: { readonly axis?: number }): this {
    return this.derive('take', (self, open) => take(self, listed(open, indices, 'indices'), options));
  }

  /**
   * The positions of an axis at which `mask` is not 0. With no axis, the mask runs through the array in row-major
   * order. On WebGPU, if the mask is an array, await `ready()` before using the result.
   */
  compress(mask: AnyArray | Nested, options?: { readonly axis?: number }): this {
    return this.derive('compress', (self, open) => compress(self, listed(open, mask, 'the mask'), options));
  }

  /** A dense copy of the elements (i, i + k). With more than two axes, the others come first in the result. */
  diagonal(k = 0): DenseArray {
    return call('diagonal', (open) => diagonal(open.array(this, 'the array'), k));
  }

  /** The elements (i, j) of the last two axes with j − i ≥ k, and zeros elsewhere. */
  triu(k = 0): this {
    return this.derive('triu', (self) => triangle('triu', self, k));
  }

  /** The elements (i, j) of the last two axes with j − i ≤ k, and zeros elsewhere. */
  tril(k = 0): this {
    return this.derive('tril', (self) => triangle('tril', self, k));
  }

  /** A snapshot in shared memory, to send to any number of workers. There, `fromShared` makes an array of it. */
  share(): SharedHandle<this extends { readonly nnz: number } ? 'sparse' : 'dense'> {
    return call('share', (open) => share(open.array(this, 'the array'))) as never;
  }
}
