import type { Nested } from '../../arrays/input.js';
import { isPlain } from '../../core/options.js';
import type { Shape } from '../../core/shape.js';
import { reshape } from '../../ops/structure/reshape.js';
import { share, type SharedHandle } from '../../ops/structure/share.js';
import { diagonal, type Slice, slice, triangle } from '../../ops/structure/slice.js';
import { compress, take } from '../../ops/structure/take.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { AnyArray, DenseArray } from '../arrays.js';
import { call, callWith } from '../call.js';
import { listed } from '../listed.js';
import { StatisticsMethods } from './statistics.js';
import { AXIS, STREAM } from '../option-names.js';

interface SelectOptions extends StreamOptions {
  readonly axis?: number;
}

/** Selecting and rearranging. */
export abstract class StructureMethods extends StatisticsMethods {
  /** The elements in row-major order, in another shape. One size may be −1. A row-major dense array gives a view. */
  reshape(shape: Shape, options?: StreamOptions): this {
    return this.deriveWith('reshape', options, STREAM, (self) => reshape(self, shape));
  }

  /**
   * A copy of part of each axis: `[start, stop, step]` as in Python, one index (which drops the axis), or `null` for
   * all of it. Axes left out are kept whole.
   */
  slice(...slices: Slice[] | [...Slice[], StreamOptions]): this {
    const options = isPlain(slices.at(-1)) ? (slices.pop() as StreamOptions) : undefined;
    return this.deriveWith('slice', options, STREAM, (self) => slice(self, slices as Slice[]));
  }

  /**
   * The listed positions of an axis, in any order and with repeats. A negative index counts from the end. With no
   * axis, indices count through the array in row-major order.
   */
  take(indices: AnyArray | Nested, options?: SelectOptions): this {
    return this.deriveWith('take', options, AXIS, (self, open) =>
      take(self, listed(open, indices, 'indices'), options),
    );
  }

  /**
   * The positions of an axis at which `mask` is not 0. With no axis, the mask runs through the array in row-major
   * order. On WebGPU, if the mask is an array, await `ready()` before using the result.
   */
  compress(mask: AnyArray | Nested, options?: SelectOptions): this {
    return this.deriveWith('compress', options, AXIS, (self, open) =>
      compress(self, listed(open, mask, 'the mask'), options),
    );
  }

  /** A dense copy of the elements (i, i + k). With more than two axes, the others come first in the result. */
  diagonal(k = 0, options?: StreamOptions): DenseArray {
    return callWith('diagonal', options, STREAM, (open) => diagonal(open.array(this, 'the array'), k));
  }

  /** The elements (i, j) of the last two axes with j − i ≥ k, and zeros elsewhere. */
  triu(k = 0, options?: StreamOptions): this {
    return this.deriveWith('triu', options, STREAM, (self) => triangle('triu', self, k));
  }

  /** The elements (i, j) of the last two axes with j − i ≤ k, and zeros elsewhere. */
  tril(k = 0, options?: StreamOptions): this {
    return this.deriveWith('tril', options, STREAM, (self) => triangle('tril', self, k));
  }

  /** A snapshot in shared memory, to send to any number of workers. There, `fromShared` makes an array of it. */
  share(): SharedHandle<this extends { readonly nnz: number } ? 'sparse' : 'dense'> {
    return call('share', (open) => share(open.array(this, 'the array'))) as never;
  }
}
