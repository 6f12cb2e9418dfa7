import type { Dense } from '../../arrays/array.js';
import type { Nested } from '../../arrays/input.js';
import { copyFrom, put, type PutOptions } from '../../ops/structure/write.js';
import type { StreamOptions } from '../../runtime/device.js';
import type { AnyArray } from '../arrays.js';
import { listed } from '../listed.js';
import { ProductMethods } from './products.js';
import { STREAM } from '../option-names.js';

/** Writing in place, which only dense arrays allow. Each returns the array itself. */
export abstract class WriteMethods extends ProductMethods {
  /** Overwrites every element. `values` is broadcast; a flat list with one value an element is read in row-major order. */
  copyFrom(values: AnyArray | Nested, options?: StreamOptions): this {
    return this.deriveWith('copyFrom', options, STREAM, (_, open) =>
      copyFrom(open.out(this) as Dense, listed(open, values, 'values'), options),
    );
  }

  /**
   * Writes `values`, or one value, at `indices`, which count through the array in row-major order. If an index is bad,
   * nothing is written.
   */
  put(indices: AnyArray | Nested, values: AnyArray | Nested, options?: PutOptions): this {
    return this.deriveWith('put', options, ['accumulate', ...STREAM], (_, open) =>
      put(open.out(this) as Dense, listed(open, indices, 'indices'), listed(open, values, 'values'), options),
    );
  }
}
