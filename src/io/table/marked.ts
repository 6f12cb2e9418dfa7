/** Lines that start with `#` or `%`. Most are comments, but `#ai` and `% change` are labels. */
import type { Origin } from '../origin.js';
import { idColumns, isCornerName } from './column-names.js';
import type { Layout } from './dialect.js';
import type { Row } from './sample.js';
import { isMissing, looksNumeric, usedCells } from './spelling.js';

const MARK = /^[#%]+\s*/;

/** The names in a comment just above the data, such as `# FromNodeId ToNodeId` or `#OTU ID,a,b`, if it is a header. */
export function commentedHeader({ marked = '', cells }: Row, { width, numeric }: Layout): string[] | undefined {
  const names = marked.replace(MARK, '').split(/[\s,;|]+/);
  if (usedCells(names) === width && idColumns(names, [])) return names.slice(0, width);
  const isAboveLabels = width > 1 && (cells[0] === '#' || numeric.every((isNumeric, cell) => isNumeric === cell > 0));
  return isAboveLabels && cells.length === width && !cells.some(looksNumeric) ? cells : undefined;
}

function doubt(origin: Origin, line: number): Error {
  return origin.error('this line could be a comment or a row. Pass { comments: true } or { comments: false }.', line);
}

/** A marked line is a row if it has the cells of one. If it could be a row that was struck out, the caller must say. */
export function isRow(origin: Origin, { cells, line }: Pick<Row, 'cells' | 'line'>, layout: Layout): boolean {
  const { first, width, numeric, header, rows } = layout;
  if (origin.settings.comments || width < 2 || usedCells(cells) < 2 || first >= cells.length) return false;
  const [label, rest] = [cells[first], cells[first].replace(MARK, '')];
  const hasLabels = !numeric[first] || header?.[first] === '' || isCornerName(header?.[first] ?? '');
  if (!hasLabels && looksNumeric(rest)) return false;
  if (cells.length < width || usedCells(cells) > width) {
    // A row that has lost a cell must not pass for a comment.
    if (!hasLabels || !cells.slice(first + 1, usedCells(cells)).every(looksNumeric)) return false;
    throw doubt(origin, line);
  }
  const isKnown = (name: string): boolean => rows.some((row) => row.some((cell, k) => !numeric[k] && cell === name));
  if (isKnown(label)) return true;
  const values = cells.filter((_, cell) => cell > first && numeric[cell]);
  const hasValues = values.some((cell) => looksNumeric(cell) || isMissing(cell));
  if (values.length > 0 && !hasValues) return false;
  if (!numeric[first] && !isKnown(rest) && (hasValues || (header && !/^.\s/.test(label)))) return true;
  throw doubt(origin, line);
}
