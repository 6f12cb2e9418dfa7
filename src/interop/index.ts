/** To and from other JavaScript libraries. Only `toArrow` loads one; the rest use the objects that they are given. */
export { type ArrowOptions, type ArrowTable, fromArrow, toArrow } from './arrow.js';
export { fromGraphology, type GraphologyGraph, toGraphology } from './graphology.js';
export { fromMathjs, type MathjsMatrix, toMathjs } from './mathjs.js';
