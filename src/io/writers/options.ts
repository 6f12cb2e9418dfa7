import { ArgumentError, DTypeError, ShapeError } from '../../core/errors.js';
import { isComplex } from '../../core/dtype.js';
import { checkChoice } from '../../core/options.js';
import { show } from '../../core/show.js';
import { checkFormat, type Format } from '../format-names.js';
import { SYMMETRIES, type Symmetry } from '../formats/symmetry.js';
import type { ArrayRecord, Labels } from '../record.js';

/** How to write an array. Labels go to tables and, as targets, to svmlight; an option that the format has no place for is refused. */
export interface EncodeOptions extends Labels {
  format: Format;
  /** Deflates an `.npz`, and gzips any other format. */
  compress?: boolean;
  /** For Matrix Market: writes the lower triangle only, after checking that the matrix has this symmetry. */
  symmetry?: Symmetry;
  /** For sparse Matrix Market files and edge lists: writes positions and no values. */
  pattern?: boolean;
  /** For tables. By default `csv` has commas, `tsv` tabs, and `edges` and `dense` spaces. */
  delimiter?: ',' | ';' | '\t' | '|' | ' ';
}

/** Checked options, with the name of the function that took them. They share nothing with the caller's. */
export interface WriteRequest extends EncodeOptions {
  operation: string;
  /** The file's name gives its format, so its content need not. */
  isNamed?: boolean;
}

const FORMAT_OPTIONS = ['symmetry', 'pattern', 'delimiter', 'rowLabels', 'columnLabels'] as const;

export const ENCODE_OPTIONS = ['format', 'compress', ...FORMAT_OPTIONS];

export const WRITTEN = 'mtx, npz, npy, tns, csv, tsv, edges, triplets, dense or svmlight';

/** Whether a table in this format has one row a line, and not one entry. */
export function listsRows(format: Format, isDense: boolean): boolean {
  return format === 'dense' || (isDense && (format === 'csv' || format === 'tsv'));
}

/** The options that a format has a place for. */
export function optionsOf(format: Format, isDense: boolean): readonly string[] {
  if (format === 'mtx') return isDense ? ['symmetry'] : ['symmetry', 'pattern'];
  if (format === 'svmlight') return ['rowLabels'];
  if (!['csv', 'tsv', 'dense', 'edges', 'triplets'].includes(format)) return [];
  return ['delimiter', 'rowLabels', 'columnLabels', ...(listsRows(format, isDense) ? [] : ['pattern'])];
}

/** Half of a surrogate pair, which no encoding holds, or a NUL, which no text does. */
const NOT_TEXT = /[\p{Cs}\0]/u;

function copyLabels(operation: string, option: string, labels: unknown): string[] | undefined {
  if (labels === undefined) return undefined;
  if (!Array.isArray(labels)) throw new ShapeError(`${operation}: ${option} must be a list, not ${show(labels)}.`);
  return Array.from(labels, (label: unknown, k) => {
    if (typeof label === 'number' || (typeof label === 'string' && !NOT_TEXT.test(label))) return String(label);
    throw new ArgumentError(`${operation}: ${option}[${k}] must be text, not ${show(label)}.`);
  });
}

export function requestFor(operation: string, options: Partial<EncodeOptions>, isDense: boolean): WriteRequest {
  const format = checkFormat(operation, options.format);
  const { compress, symmetry, pattern, delimiter } = options;
  if (symmetry !== undefined) checkChoice(operation, 'symmetry', symmetry, SYMMETRIES);
  if (delimiter !== undefined) checkChoice(operation, 'delimiter', delimiter, [',', ';', '\t', '|', ' ']);
  for (const [option, flag] of Object.entries({ compress, pattern })) {
    if (flag === undefined || typeof flag === 'boolean') continue;
    throw new ArgumentError(`${operation}: ${option} must be true or false, not ${show(flag)}.`);
  }
  for (const option of FORMAT_OPTIONS) {
    if (options[option] === undefined || optionsOf(format, isDense).includes(option)) continue;
    const advice = option.endsWith('Labels') ? 'Leave it out, or write csv or tsv' : 'Leave it out';
    throw new ArgumentError(
      `${operation}: { ${option} } has no effect on a ${isDense ? 'dense' : 'sparse'} array written as ${format}. ${advice}.`,
    );
  }
  const rowLabels = copyLabels(operation, 'rowLabels', options.rowLabels);
  const columnLabels = copyLabels(operation, 'columnLabels', options.columnLabels);
  return { operation, format, compress, symmetry, pattern, delimiter, rowLabels, columnLabels };
}

/** The rows and columns of a record. A vector is one column. */
export function matrixShape(
  { operation, format, rowLabels, columnLabels }: WriteRequest,
  { shape }: ArrayRecord,
): [number, number] {
  if (shape.length > 2) {
    throw new ShapeError(`${operation}: ${format} holds matrices, not shape ${show(shape)}. Use npz, npy or tns.`);
  }
  const [rows = 1, cols = 1] = shape;
  for (const [option, labels, count] of [
    ['rowLabels', rowLabels, rows],
    ['columnLabels', columnLabels, cols],
  ] as const) {
    if (labels === undefined || labels.length === count) continue;
    throw new ShapeError(`${operation}: ${option} must be a list of ${count} labels, not ${show(labels)}.`);
  }
  return [rows, cols];
}

export function checkReal({ operation, format }: WriteRequest, { dtype }: ArrayRecord): void {
  if (isComplex(dtype))
    throw new DTypeError(`${operation}: ${format} cannot hold ${dtype} values. Use mtx, npz or npy.`);
}
