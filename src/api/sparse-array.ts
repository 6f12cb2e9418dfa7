import type { Sparse } from '../arrays/array.js';
import { type FormatName, type LevelFormat, nameOf } from '../arrays/format.js';
import type { Scalar } from '../core/scalar.js';
import { classes, Opener, RECORD } from './call.js';
import { ProductMethods } from './methods/products.js';

/** An immutable array that stores some of its positions, in a tree of levels. The rest have the value `fill`. */
export class SparseArray extends ProductMethods {
  /** @internal */
  declare readonly [RECORD]: Sparse;

  /** The number of stored entries, stored zeros included. On WebGPU, await `ready()` first. */
  get nnz(): number {
    return new Opener('nnz').sparse(this, 'the array').data.value.pattern.nnz;
  }

  /** The value at every position that is not stored. */
  get fill(): Scalar {
    const { fill } = this[RECORD];
    return typeof fill === 'object' ? { ...fill } : fill;
  }

  /** The format's name, or its levels if it has none. */
  get format(): FormatName | LevelFormat {
    const { levels, order } = this[RECORD];
    return nameOf({ levels, order }) ?? { levels: [...levels], order: [...order] };
  }
}

classes.sparse = SparseArray;
