/** Reading and writing arrays. docs/files.md lists the formats. */
export type { Source } from './bytes/source.js';
export type { Format as FileFormat } from './format-names.js';
export type { Limits, ReadProgress } from './options.js';
export { type Labelled, read, readDense, readLabelled, type ReadOptions, readSparse } from './read.js';
export { encode, write, type WriteOptions } from './write.js';
export type { EncodeOptions } from './writers/options.js';
