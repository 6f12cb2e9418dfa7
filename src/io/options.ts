import { normalizeEncoding } from '@exodus/bytes/encoding-browser.js';
import { checkDType, type DType } from '../core/dtype.js';
import { ArgumentError } from '../core/errors.js';
import { MAX_ENTRIES } from '../core/limits.js';
import { checkChoice, checkInteger, checkOptions, checkSignal } from '../core/options.js';
import { checkShape, type Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import type { Backend } from '../runtime/backend.js';
import type { Loans } from '../runtime/loans.js';
import { checkFormat, type Format } from './format-names.js';

/** The most that a file may ask for. Past any of these, reading stops with a `LimitError`. */
export interface Limits {
  /** Bytes of a file or an archive's member, after decompression. The default is 64 GiB. */
  maxBytes: number;
  /** Stored entries of a sparse array, or elements of a dense one. The default is all that an array can hold. */
  maxEntries: number;
  /** Bytes in one line of text. The default, which is also the most, is 256 MiB. */
  maxLineBytes: number;
}

export const DEFAULT_LIMITS: Limits = { maxBytes: 2 ** 36, maxEntries: MAX_ENTRIES, maxLineBytes: 2 ** 28 };

/** How far reading has come, in bytes of the source as it is stored. */
export interface ReadProgress {
  bytesRead: number;
  /** Undefined for a stream of unknown length. */
  totalBytes: number | undefined;
}

/** How to understand a file. An option that its format has no use for is refused. */
export interface ParseOptions {
  /** By default it is found from the content and the name. */
  format?: Format;
  /** The result's dtype. By default text gives `f64` or `c128`, and binary files keep their own. */
  dtype?: DType;
  limits?: Partial<Limits>;
  /** Stops reading, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  onProgress?: (progress: ReadProgress) => void;
  /** A name for a source that has none. It is used in messages, and as a hint of the format. */
  name?: string;
  /** Which file of an archive, array of an `.npz`, matrix of an HDF5 file, or variable of a `.mat` file to read. */
  member?: string;
  /** The encoding of text that has no byte order mark, such as `'windows-1252'`. The default is UTF-8. */
  encoding?: string;
  /** What to do with entries at the same position. The default is `'sum'`. */
  duplicates?: 'sum' | 'last' | 'error';
  /** The shape, for formats that do not record one: edge lists, `.tns` and svmlight. */
  shape?: Shape;
  /** The first index in those formats. An edge list counts from 0; the others from 1, unless they hold a 0. */
  indexBase?: 0 | 1;
  /** Numbers an edge list's ids 0, 1, 2… in order of appearance, and keeps the ids as labels. */
  relabel?: boolean;
  /** A table's columns of row ids, column ids and, if there are any, values: by header name, or counted from 0. */
  columns?: readonly (string | number)[];
  /** Whether a table's first row names its columns. By default the content decides. */
  header?: boolean;
  /** What separates a table's cells; `' '` means any run of blanks. By default the content decides. */
  delimiter?: ',' | ';' | '\t' | '|' | ' ' | '::';
  /** A table's decimal mark. By default the content decides. */
  decimal?: '.' | ',';
  /** The value of a table's empty and `NA` cells. By default they are refused. */
  missing?: number;
  /** Whether a table's lines that start with `#` or `%` are all comments, or all rows. By default their cells decide. */
  comments?: boolean;
  /** What to do with a table's rows and columns that have names such as `Total`. By default they are refused. */
  totals?: 'skip' | 'keep';
  /** Which of a 10x file's gene labels to give. The default is `'id'`. */
  geneLabels?: 'id' | 'name';
}

/** The options that only some kinds of file have a use for. */
export const FILE_OPTIONS = [
  'format',
  'member',
  'encoding',
  'duplicates',
  'shape',
  'indexBase',
  'relabel',
  'columns',
  'header',
  'delimiter',
  'decimal',
  'missing',
  'comments',
  'totals',
  'geneLabels',
] as const;

export type FileOption = (typeof FILE_OPTIONS)[number];

/** What a reader has found out about a file. */
export interface Findings {
  /** The file, which may be in an archive. */
  name: string;
  /** Its format or kind of table, such as 'Matrix Market'. */
  what?: string;
  /** A table's marks, and its first rows. */
  table?: { delimiter: string; point: string; header?: string[]; rows: string[][] };
  /** For a list of entries: the cells of the row, the column and any value, and whether rows and columns share their ids. */
  list?: { cells: number[]; isSquare: boolean };
  /** If its ids are numbers: what they were counted from, and the least of them. */
  ids?: { base: number; least: number };
}

/** What the function that reads wants, apart from its caller's options. */
export interface Purpose {
  /** The kind of array to return. It says nothing of the file. */
  kind?: 'sparse' | 'dense';
  /** Labels that take time to read may be left out. */
  skipsLabels?: boolean;
  /** A table that could be of either kind is dense, as the right-hand sides of a system are. */
  expectsRows?: boolean;
  /** Is told of an option that the file has no use for, which is then not refused: it may be meant for another file. */
  onUnused?: (option: FileOption) => void;
  /** Is told of each finding as it is made, so also of those that come before an error. */
  onFinding?: (finding: Findings) => void;
}

/** Checked options, as the readers see them. */
export interface Settings extends ParseOptions, Purpose {
  limits: Limits;
  /** Where large text is parsed. */
  cpu?: Backend;
  /** Memory for bytes that are read in one step. Nothing may look at it once the array is made. */
  loans?: Loans;
}

const CHOICES = {
  duplicates: ['sum', 'last', 'error'],
  indexBase: [0, 1],
  delimiter: [',', ';', '\t', '|', ' ', '::'],
  decimal: ['.', ','],
  totals: ['skip', 'keep'],
  geneLabels: ['id', 'name'],
} as const;

const TYPES = {
  onProgress: 'function',
  name: 'string',
  member: 'string',
  encoding: 'string',
  comments: 'boolean',
  relabel: 'boolean',
  header: 'boolean',
  missing: 'number',
} as const;

const OTHERS = ['format', 'dtype', 'device', 'limits', 'signal', 'shape', 'columns'];

export const READ_OPTIONS = [...OTHERS, ...Object.keys(CHOICES), ...Object.keys(TYPES)];

/** A checked copy, which later changes to the caller's objects do not reach. */
export function checkSettings(operation: string, options: ParseOptions): Settings {
  checkOptions(operation, options, READ_OPTIONS);
  const given: Record<string, unknown> = { ...options };
  for (const [option, choices] of Object.entries(CHOICES)) {
    if (given[option] !== undefined) checkChoice<string | number>(operation, option, given[option], choices);
  }
  for (const [option, type] of Object.entries(TYPES)) {
    if (given[option] === undefined || typeof given[option] === type) continue;
    throw new ArgumentError(`${operation}: ${option} must be a ${type}, not ${show(given[option])}.`);
  }
  const { format, dtype, shape, columns, encoding, signal } = options;
  if (columns !== undefined && !(Array.isArray(columns) && [2, 3].includes(columns.length))) {
    throw new ArgumentError(
      `${operation}: columns must be [row, column] or [row, column, value], not ${show(columns)}.`,
    );
  }
  const standard = encoding === undefined ? undefined : normalizeEncoding(encoding);
  if (standard === null || standard === 'replacement') {
    throw new ArgumentError(
      `${operation}: there is no encoding ${show(encoding)}. Use a name such as 'windows-1252' or 'utf-16le'.`,
    );
  }
  checkSignal(operation, signal);
  return {
    ...options,
    format: format === undefined ? undefined : checkFormat(operation, format),
    dtype: dtype === undefined ? undefined : checkDType(operation, dtype),
    shape: shape === undefined ? undefined : [...checkShape(operation, shape)],
    encoding: standard,
    columns: columns && [...columns],
    limits: checkLimits(operation, options.limits ?? {}),
  };
}

function checkLimits(operation: string, given: Partial<Limits>): Limits {
  if (typeof given !== 'object') {
    throw new ArgumentError(`${operation}: limits must be an object, such as { maxBytes: 1e9 }, not ${show(given)}.`);
  }
  const limits = { ...DEFAULT_LIMITS };
  for (const [key, value] of Object.entries(given)) {
    const name = checkChoice(operation, 'a key of limits', key, Object.keys(limits) as (keyof Limits)[]);
    if (value === undefined) continue;
    const wanted = value === Infinity ? value : checkInteger(operation, `limits.${name}`, value);
    limits[name] = name === 'maxBytes' ? wanted : Math.min(wanted, DEFAULT_LIMITS[name]);
  }
  return limits;
}
