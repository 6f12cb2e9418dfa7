export type { EntriesOptions, SparseOptions } from '../ops/structure/create.js';
export type { CoordsData, CsrData } from '../ops/structure/export.js';
