/** Pictures of matrices and solvers. docs/plots.md shows them. */
export type { Chart, ChartOptions } from './chart.js';
export { convergence, type History } from './convergence.js';
export { rowLengthHistogram } from './row-lengths.js';
export { spy, type SpyOptions, type SpyPlot } from './spy.js';
