// A run's rows as Markdown.
import { cellsOf, showNumber, showRatio, showTime } from '../../.build/src/bench/columns.js';
import { distinct, groupBy, meanRatioOf, rowOf } from '../../.build/src/bench/results.js';

/** The real matrices in one form are summed up in a line if there are more than this, but for the headline's. */
const MOST_LISTED = 6;

const FORMS = {
  real: 'real matrices, tiled',
  permuted: 'real matrices, shuffled and then tiled',
  scattered: 'real matrices, tiled and then shuffled',
  'own size': 'real matrices at their own size',
};

const line = (cells) => `| ${cells.join(' | ')} |`;

/** Each row is its cells by heading. */
export function table(rows) {
  const headings = distinct(rows.flatMap(Object.keys));
  const body = rows.map((cells) => line(headings.map((heading) => cells[heading] ?? '')));
  return [line(headings), line(headings.map(() => '---')), ...body].join('\n');
}

const leastOf = (rows) => rows.toSorted((a, b) => a.ratio - b.ratio)[0];

/** A library's name, without the setting that it was quickest at. */
const libraryOf = (peer) => peer.split(/[ ,]/)[0].replace('torch', 'PyTorch');

/** A row against the goal's own peer, or by its own column of ratios, if it names one; and a stream against a copy. */
function rated(row, { peer, column }, { copyBandwidth }) {
  if (column) return { ...row, ratio: Number(row.details[column]) };
  if (row.workload === 'streams')
    return { ...row, best: 'copy', ratio: row.bytes / row.time.median / 1e3 / copyBandwidth };
  return peer ? rowOf(row, { ...row, peers: row.peers.filter(({ name }) => name.startsWith(peer)) }) : row;
}

function summaryOf(goal, section) {
  const { work, target, each, measure, most, unit } = goal;
  const picked = section.rows.filter(goal.picks);
  if (measure) {
    const values = picked.map(measure).filter(Number.isFinite);
    if (values.length === 0) return [];
    const range = distinct([Math.min(...values), Math.max(...values)].map(showNumber)).join(' to ');
    return {
      Work: work,
      Measured: range + unit,
      Target: `at most ${most}`,
      Met: values.every((value) => value <= most),
    };
  }
  const rows = picked.map((row) => rated(row, goal, section)).filter(({ ratio }) => ratio);
  if (rows.length === 0) return [];
  const [mean, least] = [meanRatioOf(rows), leastOf(rows)];
  const which = rows.every(({ workload }) => workload === least.workload) ? least.variant : least.workload;
  return {
    Work: work,
    Against: distinct(rows.map(({ best }) => libraryOf(best))).join(', '),
    Measured: showRatio(mean),
    Least: rows.length > 1 ? `${showRatio(least.ratio)} (${which})` : '',
    Target: `${target}×${each ? `, each ${each}×` : ''}`,
    Met: mean >= target && least.ratio >= (each ?? 0),
  };
}

/** The rows of the first table in some Markdown, as `table` takes them. */
export function rowsOfTable(text) {
  const lines =
    text
      .match(/^(\|.*\n)+/m)?.[0]
      .trim()
      .split('\n') ?? [];
  const [headings, , ...body] = lines.map((one) =>
    one
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
  return body.map((cells) => Object.fromEntries(headings.map((heading, k) => [heading, cells[k]])));
}

/** A line for each goal that the sections have rows for. A goal of another suite keeps its line from `earlier`. */
export function summary(goals, sections, earlier) {
  const lines = goals.flatMap((goal) => {
    const own = sections.filter(({ suite }) => suite === goal.suite);
    if (own.length === 0) return earlier.filter(({ Work }) => Work === goal.work);
    return own
      .flatMap((section) => summaryOf(goal, section))
      .map(({ Met, ...cells }) => ({ ...cells, Met: Met ? 'yes' : '**no**' }));
  });
  return table(lines);
}

function cellsWithBestPeer(row, section) {
  const cells = cellsOf({ ...row, check: {}, peers: [], ratio: undefined }, section);
  const best = row.peers?.find(({ name }) => name === row.best);
  return best
    ? { ...cells, 'best peer': `${best.name}, ${showTime(best.time.median)}`, ratio: showRatio(row.ratio) }
    : cells;
}

function inOneLine(rows) {
  const [{ group, variant, dtype }, least] = [rows[0], leastOf(rows)];
  return {
    workloads: `${distinct(rows.map(({ workload }) => workload)).length} ${FORMS[group]}`,
    dtype,
    variant,
    'mean ratio': showRatio(meanRatioOf(rows)),
    least: `${showRatio(least.ratio)} (${least.workload.split(' ')[0]})`,
    most: showRatio(Math.max(...rows.map(({ ratio }) => ratio))),
  };
}

/** One table for each set of headings, and one for the groups that are summed up. */
export function details(section) {
  const isHeadline = ({ group, variant }) =>
    section.suite === 'factor' || (section.suite === 'spmv' && group === 'real' && variant.startsWith('auto'));
  const isBrief = (rows) =>
    rows.length > MOST_LISTED && rows.every((row) => row.group in FORMS && row.ratio && !isHeadline(row));
  const groups = groupBy(section.rows, ({ variant, dtype }) => `${variant} ${dtype}`).flatMap((rows) =>
    groupBy(rows, ({ group }) => group),
  );
  const listed = groups
    .filter((rows) => !isBrief(rows))
    .flat()
    .map((row) => cellsWithBestPeer(row, section));
  const tables = [...groupBy(listed, (cells) => Object.keys(cells).join()), groups.filter(isBrief).map(inOneLine)];
  return tables.filter((rows) => rows.length > 0).map(table);
}
