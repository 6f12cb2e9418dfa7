/** The names of formats, and what a file's name says of its format. */
import { checkChoice } from '../core/options.js';

export const FORMATS = [
  'mtx',
  'npz',
  'npy',
  'tns',
  'edges',
  'triplets',
  'csv',
  'tsv',
  'dense',
  'svmlight',
  'hb',
  'smtx',
  'metis',
  'dimacs',
  'konect',
  '10x',
  'h5',
  'mat',
] as const;

/**
 * A file format. `csv` and `tsv` are tables of either kind: `edges` and `triplets` insist on one entry a line, and
 * `dense` on one row a line.
 */
export type Format = (typeof FORMATS)[number];

/** Other names and extensions in common use. */
const SYNONYMS: [RegExp, Format][] = [
  [/^(mm|ttx|matrix-?market)$/, 'mtx'],
  [/^(frostt)$/, 'tns'],
  [/^(el|edge-?list|cites|wel|ncol)$/, 'edges'],
  [/^(coo|ijv|triplet)$/, 'triplets'],
  [/^(tab)$/, 'tsv'],
  [/^(svm|libsvm)$/, 'svmlight'],
  [/^(rb|(harwell|rutherford)-boeing|[rcpi][suhzr][ae])$/, 'hb'],
  [/^(graph)$/, 'metis'],
  [/^(gr|clq)$/, 'dimacs'],
  [/^(h5ad|hdf5)$/, 'h5'],
];

function formatNamed(word: string): Format | undefined {
  const lower = word.toLowerCase();
  return FORMATS.find((format) => format === lower) ?? SYNONYMS.find(([pattern]) => pattern.test(lower))?.[1];
}

export function checkFormat(operation: string, format: unknown): Format {
  return (typeof format === 'string' && formatNamed(format)) || checkChoice(operation, 'format', format, FORMATS);
}

/** The last part of a path, in either kind of slash. */
export function baseName(path: string): string {
  return path.slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1);
}

/** A name's extension in lower case, with no dot, looking past `.gz`. */
function extensionOf(name: string): string {
  return /\.([^.]+)$/.exec(baseName(name).toLowerCase().replace(/\.gz$/, ''))?.[1] ?? '';
}

export function formatOfName(name: string): Format | undefined {
  return formatNamed(extensionOf(name));
}

/** Whether the name says only that the file is text. */
export function isPlainText(name: string): boolean {
  return ['txt', 'dat'].includes(extensionOf(name));
}
