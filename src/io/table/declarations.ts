/** Comments with which the writer says what a table's cells alone would leave in doubt. */
import type { Origin } from '../origin.js';
import type { Labels } from '../record.js';

export const DENSE_COMMENT = '# dense: the first row and the first column are labels';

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

export function declaredLabels(origin: Origin, comments: readonly string[]): Labels {
  const listed = (start: string): string[] | undefined => {
    const list = comments.find((line) => line.startsWith(`${start}/`))?.slice(start.length + 1);
    try {
      return list
        ?.split(/[\s,;|]/, 1)[0]
        .split('/')
        .map(decodeURIComponent);
    } catch (cause) {
      throw origin.error('the comment that lists its labels is damaged.', undefined, cause);
    }
  };
  const both = listed(BOTH_AXES);
  return { rowLabels: both ?? listed(AXES.rowLabels), columnLabels: both ?? listed(AXES.columnLabels) };
}
