export { eigh, pinv, qr, svd } from './decompositions.js';
export {
  cholesky,
  type Factorization,
  type FactorOptions,
  ldl,
  lu,
  type Ordering,
  type RefactorOptions,
  type SubstitutionOptions,
} from './direct/factorization.js';
export { amd, type OrderingOptions, rcm } from './direct/orderings.js';
export { solveTriangular } from './direct/triangular.js';
