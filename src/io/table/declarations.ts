/** Comments with which the writer says what a table's cells alone would leave in doubt. */
import type { Origin } from '../origin.js';
import type { Labels } from '../record.js';

export const DENSE_COMMENT = '# dense: the first row and the first column are labels';
export const ROWS_COMMENT = '# dense: the first row is data';

/** So many of the first columns hold `labels`, under a header. `lists` has all those of each axis. */
export type Declaration = { kind: 'dense' | 'edges'; labels: number; lists: (string[] | undefined)[] };

const AXES = { rowLabels: '# row labels:', columnLabels: '# column labels:' };
const BOTH_AXES = '# labels:';

/** The start of a file with one of these comments. It is a table, whatever its labels hold. */
export const DECLARED = /^(# shape: .*\s+)?# (dense: the first|(row |column )?labels:\/)/;

/** Labels are spelt as the parts of a URL's path, so that a spreadsheet finds no delimiter among them. */
function labelsComment(start: string, labels: readonly string[] | undefined): string {
  return labels ? `${start}${labels.map((label) => `/${encodeURIComponent(label)}`).join('')}\n` : '';
}

/** Lists the labels of a table of entries, in order, whether or not they have any entry. */
export function labelComments({ rowLabels, columnLabels }: Labels, isGraph: boolean): string {
  if (isGraph) return labelsComment(BOTH_AXES, rowLabels);
  return labelsComment(AXES.rowLabels, rowLabels) + labelsComment(AXES.columnLabels, columnLabels);
}

export function declarationOf(origin: Origin, comments: readonly string[]): Declaration | undefined {
  const after = (start: string): string | undefined =>
    comments.find((line) => line.startsWith(start))?.slice(start.length);
  if (after(ROWS_COMMENT) !== undefined) return { kind: 'dense', labels: 0, lists: [] };
  if (after(DENSE_COMMENT) !== undefined) return { kind: 'dense', labels: 1, lists: [] };
  const paths = [AXES.rowLabels, AXES.columnLabels].map((axis) => after(`${BOTH_AXES}/`) ?? after(`${axis}/`));
  try {
    const lists = paths
      .map((path) => path?.split(/[\s,;|]/, 1)[0])
      .map((path) => path?.split('/').map(decodeURIComponent));
    return lists.some(Boolean) ? { kind: 'edges', labels: 2, lists } : undefined;
  } catch (cause) {
    throw origin.error('the comment that lists its labels is damaged.', undefined, cause);
  }
}
