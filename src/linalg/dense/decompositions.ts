export { asymmetryAllowed, notHermitian } from '../../ops/dense/checks.js';
export { pinv } from '../decompositions.js';
