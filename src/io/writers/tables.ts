/** Writers of the formats with no size line. Each adds a comment only for what its cells and its name would not show. */
import { ArgumentError } from '../../core/errors.js';
import { sameList, sequence } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { isTarget } from '../formats/svmlight.js';
import type { CoordsRecord, DenseRecord } from '../record.js';
import { FORMULA } from '../table/cells.js';
import { idColumns, isTotalName } from '../table/column-names.js';
import { DENSE_COMMENT, labelComments, ROWS_COMMENT } from '../table/declarations.js';
import { MAX_LABELS } from '../table/entries.js';
import { SAMPLE_ROWS } from '../table/sample.js';
import {
  FEWEST_ROWS,
  isBare,
  isMissing,
  looksNumeric,
  mayHoldIds,
  mayNameColumns,
  WIDEST_LIST,
} from '../table/spelling.js';
import { shapeComment, TENSOR_COMMENT } from '../text/unstated-shape.js';
import { linesText } from './lines.js';
import { checkReal, matrixShape, type WriteRequest } from './options.js';
import { extentOf, numbersOf, type TextPiece, spellerOf } from './text.js';

function delimiterOf({ delimiter, format }: WriteRequest): string {
  return delimiter ?? (format === 'tsv' ? '\t' : format === 'csv' || format === 'triplets' ? ',' : ' ');
}

/** A label as a cell. One that a spreadsheet would run as a formula goes behind an apostrophe, which `read` removes. */
function labelCell(label: string): string {
  if (/^[-+]?\d+(\.\d+)?$/.test(label)) return label;
  const inert = FORMULA.test(label) ? `'${label}` : label;
  return /^\w[\w.-]*$/.test(inert) ? inert : `"${inert.replaceAll('"', '""')}"`;
}

/** Whether a reader might take this label for something else, or be misled by it about the delimiter. */
function misleads(label: string): boolean {
  return isMissing(label) || isTotalName(label) || /^\s*%|::|[\r\n\t,;|]/.test(label);
}

/** The header of a labelled dense table. */
function denseHeader({ rowLabels = [], columnLabels }: WriteRequest, cols: number, delimiter: string): string {
  const corner = delimiter === ' ' || rowLabels.some(looksNumeric) ? 'index' : '';
  const names = [corner, ...(columnLabels ?? sequence(cols).map(String))];
  // One row between blanks could be a sentence.
  const isShort = delimiter === ' ' && rowLabels.length < 2;
  const hasDoubt = isShort || idColumns(names) || names.slice(1).some(misleads) || rowLabels.some(misleads);
  const repeats = corner !== '' && new Set(rowLabels).size < rowLabels.length;
  const cells = [hasDoubt || repeats ? 'index' : corner, ...names.slice(1).map(labelCell)];
  return `${hasDoubt || repeats ? `${DENSE_COMMENT}\n` : ''}${cells.join(delimiter)}\n`;
}

/** How a table with no labels ends a whole number, and whether its first row could still pass for a header. */
function spellingOf(spell: (k: number) => string, rows: number, cols: number, usual: string): [string, boolean] {
  const rowsOf = (count: number, width: number, ending = ''): string[][] =>
    sequence(Math.min(rows, count)).map((row) =>
      sequence(width).map((col) => spell(row * cols + col).replace(/^-?\d+$/, `$&${ending}`)),
    );
  const narrow = cols > 1 && cols <= WIDEST_LIST && rowsOf(SAMPLE_ROWS, 2);
  const mayBeIds = narrow && mayHoldIds(narrow, 0) && mayHoldIds(narrow, 1);
  if (!mayBeIds && !mayNameColumns(rowsOf(FEWEST_ROWS, cols, usual))) return [usual, false];
  // A bare point is in no id, and in no column's name.
  return ['.', mayNameColumns(rowsOf(FEWEST_ROWS, cols, '.'))];
}

export function* denseText(request: WriteRequest, record: DenseRecord): Generator<string> {
  const [rows, cols] = matrixShape(request, record);
  checkReal(request, record);
  const { operation, rowLabels, columnLabels } = request;
  const labelled = rowLabels !== undefined || columnLabels !== undefined;
  if (rows === 0 || cols === 0) {
    if (labelled) throw new ArgumentError(`${operation}: a dense table with no elements cannot hold labels.`);
    return yield shapeComment([rows, cols]);
  }
  const [delimiter, spell] = [delimiterOf(request), spellerOf(record)];
  const isInteger = record.dtype === 'i32' || record.dtype === 'bool';
  const usual = isInteger ? '' : '.0';
  const [ending, hasDoubt] = labelled ? [usual, false] : spellingOf(spell, rows, cols, usual);
  if (hasDoubt) yield `${ROWS_COMMENT}\n`;
  if (labelled) yield denseHeader(request, cols, delimiter);
  for (let row = 0; row < rows; row++) {
    if (labelled) yield `${rowLabels ? labelCell(rowLabels[row]) : row}${delimiter}`;
    for (let col = 0; col < cols; col++) {
      const number = spell(row * cols + col);
      yield `${number}${isBare(number) ? ending : ''}${col + 1 < cols ? delimiter : '\n'}`;
    }
  }
}

/** Whether numbering ids as they appear, taking `axes` in turn within each entry, gives all `length` in order. */
function appearInOrder(length: number, ...axes: Int32Array[]): boolean {
  let next = 0;
  for (let k = 0; k < axes[0].length; k++) {
    for (const indices of axes) {
      if (indices[k] > next) return false;
      if (indices[k] === next) next++;
    }
  }
  return next === length;
}

/** The comments that list the labels, unless the entries show them all, in order, and as nothing but labels. */
function declareLabels(request: WriteRequest, rows: Int32Array, cols: Int32Array, isGraph: boolean): string {
  const { operation, rowLabels, columnLabels } = request;
  for (const [option, labels = []] of Object.entries({ rowLabels, columnLabels })) {
    if (labels.length <= MAX_LABELS && new Set(labels).size === labels.length) continue;
    throw new ArgumentError(
      `${operation}: a list of entries knows rows and columns only by label, so ${option} must all differ, and be 2²⁴ at most. The format 'dense' takes any.`,
    );
  }
  const arePlain = (labels: readonly string[] | undefined): labels is string[] =>
    labels !== undefined && !labels.some((label) => looksNumeric(label) || misleads(label));
  const areShown =
    arePlain(rowLabels) &&
    arePlain(columnLabels) &&
    (isGraph
      ? appearInOrder(rowLabels.length, rows, cols)
      : appearInOrder(rowLabels.length, rows) && appearInOrder(columnLabels.length, cols));
  return areShown ? '' : labelComments(request, isGraph);
}

/** An edge list has no header; a triplet table has. Labels stand in for indices. */
export function* edgeText(request: WriteRequest, record: CoordsRecord): Generator<TextPiece> {
  const shape = matrixShape(request, record);
  checkReal(request, record);
  const { operation, rowLabels, columnLabels, pattern, format } = request;
  const [rows, cols = new Int32Array(rows.length)] = record.coords;
  const labelled = rowLabels !== undefined || columnLabels !== undefined;
  if (labelled && shape.includes(0))
    throw new ArgumentError(`${operation}: a table with no elements cannot hold labels.`);
  const isGraph = labelled ? !!rowLabels && !!columnLabels && sameList(rowLabels, columnLabels) : format === 'edges';
  const delimiter = delimiterOf(request);

  const extent = extentOf({ ...record, coords: [rows, cols] });
  const inferred = isGraph ? extent.map(() => Math.max(...extent)) : extent;
  // The first entry of a single row could pass for a line of sizes.
  const isShown = sameList(inferred, shape) && rows.length > 0 && (!isGraph || rows[0] !== rows.at(-1));
  if (!isShown && !(rowLabels && columnLabels)) yield shapeComment(shape);
  yield declareLabels(request, rows, cols, isGraph);
  const names = (isGraph ? ['source', 'target', 'weight'] : ['row', 'col', 'value']).slice(0, pattern ? 2 : 3);
  if (format !== 'edges' || labelled || !' \t'.includes(delimiter)) yield `${names.join(delimiter)}\n`;
  else if (!request.isNamed) yield `# ${names.join(delimiter)}\n`;

  if (!labelled) {
    const lines = { count: rows.length, coords: [rows, cols], least: 0, numbers: numbersOf(record), delimiter };
    return yield* linesText(operation, { ...lines, parts: pattern ? 0 : 1 });
  }
  const [rowCells, columnCells] = [rowLabels?.map(labelCell), columnLabels?.map(labelCell)];
  const spell = spellerOf(record);
  for (let k = 0; k < rows.length; k++) {
    const ends = `${rowCells?.[rows[k]] ?? rows[k]}${delimiter}${columnCells?.[cols[k]] ?? cols[k]}`;
    yield pattern ? `${ends}\n` : `${ends}${delimiter}${spell(k)}\n`;
  }
}

export function* tensorText(request: WriteRequest, record: CoordsRecord): Generator<TextPiece> {
  checkReal(request, record);
  const { shape, coords, values } = record;
  if (shape.length < 3 || !request.isNamed) yield `${TENSOR_COMMENT}\n`;
  if (values.length === 0 || !sameList(extentOf(record), shape)) yield shapeComment(shape);
  const lines = { count: values.length, coords, least: 1, numbers: numbersOf(record), parts: 1, delimiter: ' ' };
  yield* linesText(request.operation, lines);
}

export function* svmlightText(request: WriteRequest, record: CoordsRecord): Generator<string> {
  const shape = matrixShape(request, record);
  checkReal(request, record);
  const [rows, cols = new Int32Array(rows.length)] = record.coords;
  if (!request.isNamed) yield '# Column indices are one-based\n';
  if (shape[0] === 0 || extentOf({ ...record, coords: [cols] })[0] !== shape[1]) yield shapeComment(shape);
  const spell = spellerOf(record);
  for (let row = 0, k = 0; row < shape[0]; row++) {
    const target = request.rowLabels?.[row] ?? '0';
    // A row may have no target, but then only its features show that it is there.
    if (target === '' ? rows[k] !== row : !isTarget(target)) {
      throw new ArgumentError(
        `${request.operation}: svmlight's rowLabels are its targets, and must be numbers, not ${show(target)}.`,
      );
    }
    yield target;
    for (; rows[k] === row; k++) yield ` ${cols[k] + 1}:${spell(k)}`;
    yield '\n';
  }
}
