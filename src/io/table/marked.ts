/** Lines that start with `#` or `%`. Most are comments, but `#ai` and `% change` are labels. */
import type { Origin } from '../origin.js';
import type { Row } from './cells.js';
import { idColumns, isCornerName } from './column-names.js';
import { isMissing, looksNumeric } from './spelling.js';

export interface TableLayout {
  /** The table's columns are the cells from `first` to before `width`: margins of empty cells are left out. */
  first: number;
  width: number;
  /** By cell, as are the first `rows` of data. */
  header?: string[];
  numeric: boolean[];
  rows: string[][];
  /** The line of the header or the last title, or 0. */
  top: number;
}

const MARK = /^[#%]+\s*/;

/** The names in a comment just above the data, such as `# FromNodeId ToNodeId` or `#OTU ID,a,b`, if it is a header. */
export function commentedHeader({ marked = '', cells }: Row, { width, numeric }: TableLayout): string[] | undefined {
  const names = marked.replace(MARK, '').split(/[\s,;|]+/);
  if (names.filter(Boolean).length === width && idColumns(names)) return names;
  const isAboveLabels = width > 1 && (cells[0] === '#' || numeric.every((isNumeric, cell) => isNumeric === cell > 0));
  return isAboveLabels && cells.length === width && !cells.some(looksNumeric) ? cells : undefined;
}

/** A marked line is a row if it has the cells of one. If it could be a row that was struck out or damaged, the caller must say. */
export function isRow(origin: Origin, { cells, used, line }: Row, layout: TableLayout): boolean {
  const { first, width, numeric, header, rows } = layout;
  if (origin.settings.comments || used - first < 2) return false;
  const [label, fits] = [cells[first], cells.length >= width && used <= width];
  const hasLabels = !numeric[first] || header?.[first] === '' || isCornerName(header?.[first] ?? '');
  if (!hasLabels && (!fits || looksNumeric(label.replace(MARK, '')))) return false;
  const isValue = (text: string): boolean => looksNumeric(text) || isMissing(text);
  const values = cells.slice(0, used).filter((_, cell) => cell > first && (numeric[cell] || !fits));
  if (fits ? values.length > 0 && !values.some(isValue) : !values.every(isValue)) return false;
  const isKnown = (name: string): boolean => rows.some((row) => row.includes(name));
  const isLabel = !isKnown(label.replace(MARK, '')) && (values.length > 0 || (header && !/^.\s/.test(label)));
  if (fits && !numeric[first] && (isKnown(label) || isLabel)) return true;
  throw origin.doubt('this line could be a comment or a row', [{ comments: true }, { comments: false }], line);
}
