export { type EigenResult, eigs, eigsh, type EigshOptions, type EigsOptions } from './eigen.js';
export type { SpectrumOptions, SpectrumProgress } from './options.js';
export { svds, type SvdsOptions, type SvdsResult } from './singular.js';
