/** Reads a visitor's file, and puts into words how it was read, or why it was not, and what could be chosen instead. */
import type { FormatError, SparseArray } from '../../src/index.js';
import { choicesOf } from '../../src/io/choices.js';
import { baseName, formatOfName } from '../../src/io/format-names.js';
import type { Findings, ParseOptions } from '../../src/io/options.js';
import { readFor } from '../../src/io/read.js';
import { fileFaultOf } from './wording.js';

export interface FileSource {
  readonly file: File;
  /** What the visitor has chosen so far. */
  readonly options: Readonly<ParseOptions>;
}

/** A way to read the file. Its options are complete. */
export interface Choice {
  readonly label: string;
  readonly options: Readonly<ParseOptions>;
}

/** A notice about a file. With no choices, it is a refusal. */
export interface Notice {
  readonly title: string;
  readonly text: string;
  /** The corner of a table. */
  readonly preview?: { readonly header?: string[]; readonly rows: string[][] };
  readonly choices: readonly Choice[];
}

const [PREVIEW_ROWS, PREVIEW_COLUMNS] = [5, 8];

const DELIMITERS: Record<string, string> = {
  ',': 'commas',
  ';': 'semicolons',
  '\t': 'tabs',
  '|': 'bars',
  ' ': 'blanks',
  '::': 'double colons',
};

/** By the name and the value of an option. */
const LABELS: Record<string, string> = {
  'format dense': 'A dense matrix: one row a line',
  'format edges': 'A graph: one edge a line',
  'format triplets': 'A matrix’s entries: row, column, value',
  'format metis': 'A METIS graph: one vertex a line',
  'header true': 'The first row is a header',
  'header false': 'The first row is data',
  'comments true': 'Such lines are comments',
  'comments false': 'Such lines are rows',
  'totals skip': 'Leave out totals',
  'totals keep': 'Keep it as data',
  'missing 0': 'Missing values are 0',
  'missing NaN': 'Missing values are NaN',
  'decimal ,': 'The comma marks decimals',
  'encoding windows-1252': 'Western European text (Windows-1252)',
  'encoding utf-16le': 'UTF-16 text',
  'indexBase 0': 'The ids count from 0',
  'indexBase 1': 'The ids count from 1',
  'dtype f64': 'Round it',
  'relabel true': 'Number the ids 0, 1, 2…',
};

const columnName = (cell: number, { table }: Findings): string =>
  table?.header?.[cell] ? `“${table.header[cell]}”` : `column ${cell + 1}`;

function labelOf({ member, columns, ...others }: ParseOptions, findings: Findings): string {
  if (columns) return `The values are in ${columnName(Number(columns[2]), findings)}`;
  const labels = Object.entries(others).map(([option, value]) => LABELS[`${option} ${value}`]);
  return member ?? labels.join('. ');
}

function previewOf({ table }: Findings): Notice['preview'] {
  const cut = (row: string[]): string[] =>
    row.map((cell, k) => (k < PREVIEW_COLUMNS ? cell : '…')).slice(0, PREVIEW_COLUMNS + 1);
  return table && { header: table.header && cut(table.header), rows: table.rows.slice(0, PREVIEW_ROWS).map(cut) };
}

function describe(findings: Findings, { file, options }: FileSource): string {
  const { name, what, table, list, ids } = findings;
  const part = options.member ?? (name === file.name ? undefined : baseName(name));
  const start = part ? `Read “${part}”` : 'Read';
  if (!table) return `${start} as ${what}.`;
  const kind = !list ? 'a dense matrix' : list.isSquare ? 'a graph’s edges' : 'a matrix’s entries';
  const marks = `${DELIMITERS[table.delimiter]} between cells${table.point === ',' ? ', decimal commas' : ''}`;
  const summary = `${start} as ${kind}, with ${marks} and ${table.header ? 'a' : 'no'} header.`;
  if (!list) return summary;
  const [row, column, value] = list.cells.map((cell) => columnName(cell, findings));
  const places = list.isSquare ? `Edges go from ${row} to ${column}` : `Rows are in ${row} and columns in ${column}`;
  const base = ids ? ` ${LABELS[`indexBase ${ids.base}`]}.` : '';
  return `${summary} ${places}, ${value ? `with values in ${value}` : 'and each value is 1'}.${base}`;
}

/** The other ways to read a table that has been read. */
function alternatives(findings: Findings, source: FileSource): Notice | undefined {
  const { table, list, ids } = findings;
  if (!table) return undefined;
  const { member, encoding, header } = source.options;
  const format = !list ? 'dense' : list.isSquare ? 'edges' : 'triplets';
  const formats = (['dense', 'edges', 'triplets'] as const)
    .filter((other) => other !== format)
    .map((other) => ({
      label: labelOf({ format: other }, findings),
      options: { member, encoding, header, format: other },
    }));
  const changes: ParseOptions[] = [{ header: !table.header }];
  if (ids && ids.least > 0) changes.unshift({ indexBase: ids.base === 0 ? 1 : 0 });
  const changed = changes.map((change): Choice => ({
    label: labelOf(change, findings),
    options: { ...source.options, format, ...change },
  }));
  return {
    title: `How should ${source.file.name} be read?`,
    text: describe(findings, source),
    preview: previewOf(findings),
    choices: [...formats, ...changed],
  };
}

function refusal(error: Error, findings: Findings, { file, options }: FileSource): Notice {
  const choices = choicesOf(error)
    .filter(({ format }) => format !== 'tns')
    .map((choice) => ({ label: labelOf(choice, findings), options: { ...options, ...choice } }));
  const text = fileFaultOf(error, file.name);
  if (choices.length > 0)
    return { title: `How should ${file.name} be read?`, text, preview: previewOf(findings), choices };
  const mayBeMatrix =
    findings.what ??
    (findings.table ? (error as FormatError).line : (formatOfName(file.name) ?? /\.(t?gz|tar|zip)$/i.test(file.name)));
  if (mayBeMatrix) return { title: `${file.name} cannot be opened`, text, choices };
  // With no format found, a line is at fault only for not being text.
  const found = (error as FormatError).line
    ? 'It is in no format that the playground knows.'
    : text.replace(', not a matrix', '');
  const reason = findings.table ? 'It is text, but holds no table of numbers and no list of edges.' : found;
  return { title: `${file.name} is not a matrix`, text: reason, choices };
}

export interface Reading {
  readonly summary: string;
  readonly alternatives?: Notice;
}

export async function readFile(
  source: FileSource,
  signal: AbortSignal,
): Promise<{ A: SparseArray; reading: Reading } | { notice: Notice }> {
  const { file, options } = source;
  let findings: Findings = { name: file.name };
  // Of an archive's files, the one that is kept is read last.
  const onFinding = (next: Findings): void =>
    void (findings = { ...(next.name === findings.name && findings), ...next });
  try {
    const { array } = await readFor('read', [file, { ...options, signal }], {
      kind: 'sparse',
      skipsLabels: true,
      onFinding,
    });
    const reading = { summary: describe(findings, source), alternatives: alternatives(findings, source) };
    if (array.shape.length === 2) return { A: array as SparseArray, reading };
    const held =
      array.shape.length < 2
        ? `a vector of length ${array.shape[0] ?? 1}`
        : `a tensor of shape ${array.shape.join(' × ')}`;
    array.dispose();
    return { notice: { title: `${file.name} is not a matrix`, text: `It holds ${held}.`, choices: [] } };
  } catch (error) {
    signal.throwIfAborted();
    return { notice: refusal(error as Error, findings, source) };
  }
}
