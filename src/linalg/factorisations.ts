export { eigh, pinv, qr, svd } from './decompositions.js';
export { cholesky, type Factorization, type FactorOptions, ldl, lu } from './direct/factorization.js';
export type { Ordering } from './direct/input.js';
export { amd, type OrderingOptions, rcm } from './direct/orderings.js';
