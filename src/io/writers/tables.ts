/** Writers of the formats with no size line. Each adds a `# shape:` comment only if its entries do not show the shape. */
import { ArgumentError } from '../../core/errors.js';
import { sameList, sequence } from '../../core/shape.js';
import { show } from '../../core/show.js';
import { isTarget } from '../formats/svmlight.js';
import type { CoordsRecord, DenseRecord } from '../record.js';
import { FORMULA } from '../table/cells.js';
import { parseNumber } from '../text/number.js';
import { shapeComment, TENSOR_COMMENT } from '../text/unstated-shape.js';
import { checkReal, matrixShape, type Request } from './options.js';
import { extentOf, spellerOf, withPoint } from './text.js';

function delimiterOf({ delimiter, format }: Request): string {
  return delimiter ?? (format === 'tsv' ? '\t' : format === 'csv' || format === 'triplets' ? ',' : ' ');
}

/** A label as a cell. One that a spreadsheet would run as a formula goes behind an apostrophe, which `read` removes. */
function labelCell(label: string): string {
  const text = String(label);
  if (/^[-+]?\d+(\.\d+)?$/.test(text)) return text;
  const inert = FORMULA.test(text) ? `'${text}` : text;
  return /^\w[\w.-]*$/.test(inert) ? inert : `"${inert.replaceAll('"', '""')}"`;
}

export function* denseText(request: Request, record: DenseRecord): Generator<string> {
  const [rows, cols] = matrixShape(request, record);
  checkReal(request, record);
  if (rows === 0 || cols === 0) return yield shapeComment([rows, cols]);
  const { rowLabels, columnLabels } = request;
  const delimiter = delimiterOf(request);
  const labelled = rowLabels !== undefined || columnLabels !== undefined;
  if (labelled) {
    const needsName = delimiter === ' ' || rowLabels?.some((label) => parseNumber(String(label)) !== undefined);
    yield `${[needsName ? 'index' : '', ...(columnLabels?.map(labelCell) ?? sequence(cols))].join(delimiter)}\n`;
  }
  const spell = spellerOf(record);
  const bare = (record.dtype === 'i32' || record.dtype === 'bool') && (labelled || cols === 1 || cols > 3);
  for (let row = 0; row < rows; row++) {
    if (labelled) yield `${rowLabels ? labelCell(rowLabels[row]) : row}${delimiter}`;
    for (let col = 0; col < cols; col++) {
      const number = spell(row * cols + col);
      yield `${bare ? number : withPoint(number)}${col + 1 < cols ? delimiter : '\n'}`;
    }
  }
}

/** An edge list has no header; a triplet table has. Labels stand in for indices if both axes have them. */
export function* edgeText(request: Request, record: CoordsRecord): Generator<string> {
  const shape = matrixShape(request, record);
  checkReal(request, record);
  const { rowLabels, columnLabels, pattern, format } = request;
  const [rows, cols = new Int32Array(rows.length)] = record.coords;
  const labels = rowLabels && columnLabels && [rowLabels.map(labelCell), columnLabels.map(labelCell)];
  const isGraph = labels ? sameList(labels[0], labels[1]) : format === 'edges';
  const delimiter = delimiterOf(request);
  const hasHeader = format !== 'edges' || !isGraph || labels || (delimiter !== ' ' && delimiter !== '\t');

  const extent = extentOf({ ...record, coords: [rows, cols] });
  const inferred = isGraph ? extent.map(() => Math.max(...extent)) : extent;
  if (rows.length === 0 || (!labels && !sameList(inferred, shape))) yield shapeComment(shape);
  const names = isGraph ? ['source', 'target', 'weight'] : ['row', 'col', 'value'];
  if (hasHeader) yield `${names.slice(0, pattern ? 2 : 3).join(delimiter)}\n`;
  const spell = spellerOf(record);
  for (let k = 0; k < rows.length; k++) {
    const ends = labels ? `${labels[0][rows[k]]}${delimiter}${labels[1][cols[k]]}` : `${rows[k]}${delimiter}${cols[k]}`;
    yield pattern ? `${ends}\n` : `${ends}${delimiter}${spell(k)}\n`;
  }
}

export function* tensorText(request: Request, record: CoordsRecord): Generator<string> {
  checkReal(request, record);
  const { shape, coords, values } = record;
  if (shape.length < 3) yield `${TENSOR_COMMENT}\n`;
  if (values.length === 0 || !sameList(extentOf(record), shape)) yield shapeComment(shape);
  const spell = spellerOf(record);
  for (let k = 0; k < values.length; k++) {
    let line = '';
    for (const indices of coords) line += `${indices[k] + 1} `;
    yield `${line}${withPoint(spell(k))}\n`;
  }
}

export function* svmlightText(request: Request, record: CoordsRecord): Generator<string> {
  const shape = matrixShape(request, record);
  checkReal(request, record);
  const [rows, cols = new Int32Array(rows.length)] = record.coords;
  if (shape[0] === 0 || extentOf({ ...record, coords: [cols] })[0] !== shape[1]) yield shapeComment(shape);
  const spell = spellerOf(record);
  for (let row = 0, k = 0; row < shape[0]; row++) {
    const target = String(request.rowLabels?.[row] ?? '') || '0';
    if (!isTarget(target)) {
      throw new ArgumentError(
        `${request.operation}: svmlight's rowLabels are its targets, and must be numbers, not ${show(target)}.`,
      );
    }
    yield target;
    for (; rows[k] === row; k++) yield ` ${cols[k] + 1}:${spell(k)}`;
    yield '\n';
  }
}
