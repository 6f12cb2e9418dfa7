/** What the names in a table's header say of its columns. */

/** Names of the two ends of an edge, which share one set of ids. */
const TAILS = /^(source|src|from|origin|tail|head|u|parent|citing|sender|follower)$/;
const HEADS = /^(target|tgt|dst|dest|destination|to|head|tail|v|child|cited|receiver|recipient|followee)$/;
const VERTEX = /^(node|vertex|id|numericid|user|gene|protein|person|name|author|page|city|actor)([012ab])$/;

/** Names of a row and a column, which are numbered apart. */
const ROWS = /^(rows?|r|i|user|customer|gene|feature|doc|document)$/;
const COLUMNS = /^(cols?|columns?|c|j|item|movie|product|cell|barcode|term|word)$/;

const CORNERS = /^(id|index|names?|labels?|rownames?|unnamed0|(gene|sample|cell|feature)(id|name)?)$/;
const VALUES = /^(values?|val|weights?|w|data|rating|count|score|cost|distance|capacity)$/;

/** The cells of the row and the column, and whether both name the same things, so that the matrix is square. */
type IdColumns = { cells: number[]; shared: boolean };

function letters(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]/g, '');
}

/** The columns of ids, if `header` names them. `rows` tell a header `node1,node2` from an edge between two nodes. */
export function idColumns(header: readonly string[], rows: readonly string[][] = []): IdColumns | undefined {
  // `From Node ID` and `from` are one name.
  const stems = header.map((name) =>
    letters(name).replace(/(?<=.)(node|vertex)?(ids?|idx|ind|index|indices|name)?$/, ''),
  );
  for (const shared of [true, false]) {
    const row = stems.findIndex((name) => (shared ? TAILS : ROWS).test(name));
    const column = stems.findIndex((name, k) => k !== row && (shared ? HEADS : COLUMNS).test(name));
    // Single letters also name the columns of dense tables, so they must come first.
    const convincing = row >= 0 && column >= 0 && (Math.max(row, column) <= 1 || stems[row].length > 1);
    if (convincing && Math.abs(row - column) === 1) return { cells: [row, column], shared };
  }
  const [tail, head] = header.slice(0, 2).map((name) => VERTEX.exec(letters(name)));
  if (!tail || tail[1] !== head?.[1] || tail[2] === head[2] || header.length > 3) return undefined;
  const isVertexName = (cell: string): boolean => letters(cell).startsWith(tail[1]);
  const named = rows.length > 0 && rows.every((row) => row.slice(0, 2).some(isVertexName));
  return named ? undefined : { cells: [0, 1], shared: true };
}

export function isValueName(name: string): boolean {
  return VALUES.test(letters(name));
}

/** A time or a serial number, which is not the value. */
export function isTimeName(name: string): boolean {
  return /^(id|key|t|ts|year|(unix)?(time|date)(time|stamp)?)$/.test(letters(name));
}

/** What people call a row or a column that is made from the others. */
export function isTotalName(name: string): boolean {
  return name === 'All' || /^(sub-?)?total[es]?\b|[ _]totals?:?$|^(sums?|summe|gesamt|mean|average):?$/i.test(name);
}

/** Whether this is what people write above a column of row labels. */
export function isCornerName(name: string): boolean {
  return name === '#' || CORNERS.test(letters(name));
}
