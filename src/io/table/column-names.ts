/** What the names in a table's header say of its columns. */

/** Names of the two ends of an edge, which share one set of ids. */
const TAILS = /^(source|src|from|origin|tail|head|u|parent|citing|sender|follower)$/;
const HEADS = /^(target|tgt|dst|dest|destination|to|head|tail|v|child|cited|receiver|recipient|followee)$/;
const VERTEX = /^(node|vertex|id|numericid|user|gene|protein|person|name|author|page|city|actor|v|n)([012ab])$/;

/** Names of a row and a column, which are numbered apart. */
const ROWS = /^(rows?|r|i|user|customer|gene|feature|doc|document)$/;
const COLUMNS = /^(cols?|columns?|c|j|item|movie|product|cell|barcode|term|word)$/;

const VALUES = /^(values?|val|weights?|w|data|rating|count|score|cost|distance|capacity)$/;

export interface IdColumns {
  row: number;
  column: number;
  /** Rows and columns are the same things: the matrix is square. */
  shared: boolean;
}

/** `From Node ID` and `from` are one name. */
function stem(name: string): string {
  return letters(name).replace(/(?<=.)(node|vertex)?(ids?|idx|ind|index|indices|name)?$/, '');
}

function letters(name: string): string {
  return name
    .slice(0, 40)
    .toLowerCase()
    .replace(/[^a-z0-9]/g, '');
}

/** The columns of ids, if `header` names them. `rows` tell a header `node1,node2` from an edge between two nodes. */
export function idColumns(header: readonly string[], rows: readonly string[][]): IdColumns | undefined {
  const stems = header.map(stem);
  for (const [rowNames, columnNames, shared] of [
    [TAILS, HEADS, true],
    [ROWS, COLUMNS, false],
  ] as const) {
    const row = stems.findIndex((name) => rowNames.test(name));
    const column = stems.findIndex((name, k) => k !== row && columnNames.test(name));
    // Single letters also name the columns of dense tables, so they must come first.
    const convincing = row >= 0 && column >= 0 && (Math.max(row, column) <= 1 || stems[row].length > 1);
    if (convincing && Math.abs(row - column) === 1) return { row, column, shared };
  }
  const [tail, head] = header.slice(0, 2).map((name) => VERTEX.exec(letters(name)));
  if (!tail || tail[1] !== head?.[1] || tail[2] === head[2] || header.length > 3) return undefined;
  const isVertexName = (cell: string): boolean => letters(cell).startsWith(tail[1]);
  const named = rows.length > 0 && rows.every((row) => row.slice(0, 2).some(isVertexName));
  return named ? undefined : { row: 0, column: 1, shared: true };
}

export function isValueName(name: string): boolean {
  return VALUES.test(letters(name));
}

/** A column beside the ids that is not the value. */
export function isRemarkName(name: string): boolean {
  return /^(id|key|t|ts|year|(unix)?(time|date)(time|stamp)?)$/.test(letters(name));
}

/** What people call a row or a column that is made from the others. */
export function isTotalName(name: string): boolean {
  return name === 'All' || /^(sub-?)?total[es]?\b|[ _]totals?:?$|^(sums?|summe|gesamt|mean|average):?$/i.test(name);
}

/** Whether this is what people write above a column of row labels. */
export function isCornerName(name: string): boolean {
  return (
    name === '#' ||
    /^(id|index|names?|labels?|rownames?|unnamed0|(gene|sample|cell|feature)(id|name)?)$/.test(letters(name))
  );
}
