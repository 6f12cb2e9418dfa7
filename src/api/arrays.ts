/** The public array classes. Import them from here: an operation on either may need to make the other. */
import type { DenseArray } from './dense-array.js';
import type { SparseArray } from './sparse-array.js';

export { call, callAsync, callWith, Opener, takes } from './call.js';
export { DenseArray } from './dense-array.js';
export { SparseArray } from './sparse-array.js';

export type AnyArray = DenseArray | SparseArray;
