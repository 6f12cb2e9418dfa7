import { ArgumentError, DTypeError, ShapeError } from '../../core/errors.js';
import { isComplex } from '../../core/dtype.js';
import { checkChoice, checkOptions } from '../../core/options.js';
import { show } from '../../core/show.js';
import type { Format } from '../format-names.js';
import { SYMMETRIES, type Symmetry } from '../formats/symmetry.js';
import type { ArrayRecord, Labels } from '../record.js';

/** How to write an array. Labels go to tables and, as targets, to svmlight; other formats have no place for them. */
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

/** Checked options, with the name of the function that took them. */
export interface Request extends EncodeOptions {
  operation: string;
}

const NAMES = ['format', 'compress', 'symmetry', 'pattern', 'delimiter', 'rowLabels', 'columnLabels', 'signal'];

export function checkEncodeOptions(operation: string, options: Partial<EncodeOptions> = {}): void {
  checkOptions(operation, options, NAMES);
  const choices = { symmetry: SYMMETRIES, delimiter: [',', ';', '\t', '|', ' '] };
  for (const option of ['symmetry', 'delimiter'] as const) {
    if (options[option] !== undefined) checkChoice<string>(operation, option, options[option], choices[option]);
  }
  for (const option of ['compress', 'pattern'] as const) {
    if (options[option] === undefined || typeof options[option] === 'boolean') continue;
    throw new ArgumentError(`${operation}: ${option} must be true or false, not ${show(options[option])}.`);
  }
}

/** The rows and columns of a record. A vector is one column. */
export function matrixShape(
  { operation, format, rowLabels, columnLabels }: Request,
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
    if (labels === undefined || (Array.isArray(labels) && labels.length === count)) continue;
    throw new ShapeError(`${operation}: ${option} must be a list of ${count} labels, not ${show(labels)}.`);
  }
  return [rows, cols];
}

export function checkReal({ operation, format }: Request, { dtype }: ArrayRecord): void {
  if (isComplex(dtype))
    throw new DTypeError(`${operation}: ${format} cannot hold ${dtype} values. Use mtx, npz or npy.`);
}
