import type { SparseArray } from '../api/arrays.js';
import * as sparse from '../api/sparse.js';
import type { CreateOptions } from '../arrays/input.js';
import { ArgumentError, DTypeError } from '../core/errors.js';
import { checkArgumentCount, checkOptions } from '../core/options.js';
import { sequence, type Shape } from '../core/shape.js';
import { show } from '../core/show.js';
import { checkExportable, checkName } from './operand.js';

/** The key of the schema's metadata that keeps the shape. */
const SHAPE = 'lacuna.shape';

interface Column extends Iterable<unknown> {
  readonly nullCount: number;
  readonly type: unknown;
  toArray(): unknown;
}

/** What is used of an Apache Arrow `Table`. */
export interface ArrowTable {
  readonly schema: { readonly fields: readonly { readonly name: string }[]; readonly metadata: Map<string, string> };
  getChild(name: never): Column | null;
}

export interface ArrowOptions extends Omit<CreateOptions, 'stream'> {
  /** The column of indices for each axis. By default, all but the column of values. */
  readonly coords?: readonly string[];
  /** The column of values, or null for ones. By default it is `value`, or else the last of three or more. */
  readonly values?: string | null;
  /** By default, the one that `toArrow` recorded, or else the largest index plus one. */
  readonly shape?: Shape;
  readonly duplicates?: 'sum' | 'last' | 'error';
}

function readColumn(table: ArrowTable, name: string): Int32Array | Float32Array | Float64Array {
  const column = table.getChild(name as never);
  if (!column) {
    const names = table.schema.fields.map((field) => field.name);
    throw new ArgumentError(`fromArrow: the table has no column ${show(name)}. It has ${show(names)}.`);
  }
  if (column.nullCount > 0) throw new DTypeError(`fromArrow: column ${show(name)} has nulls. Drop or fill them first.`);
  const type = String(column.type);
  if (/^(Int32|Float32|Float64)$/.test(type)) return column.toArray() as Float64Array;
  if (!/^(U?int\d+|Float16|Bool)$/i.test(type))
    throw new DTypeError(`fromArrow: column ${show(name)} holds ${type}, not numbers.`);
  return Float64Array.from(column, (value) => {
    if (typeof value !== 'bigint' || BigInt(Number(value)) === value) return Number(value);
    throw new DTypeError(`fromArrow: no dtype holds ${value}, in column ${show(name)}, exactly.`);
  });
}

/** The column in which pandas saves an index that has no name. */
const PANDAS_INDEX = /^__index_level_\d+__$/;

function axisNames(rank: number): string[] {
  return rank === 2 ? ['row', 'col'] : sequence(rank).map((axis) => `axis${axis}`);
}

/** The recorded lengths of these columns' axes. Columns that have been renamed are taken in order. */
function recordedShape({ schema }: ArrowTable, columns: readonly string[]): Shape | undefined {
  const sizes = schema.metadata.get(SHAPE)?.split(',').map(Number) ?? [];
  const axes = columns.map((name) => axisNames(sizes.length).indexOf(name));
  if (!axes.includes(-1)) return axes.map((axis) => sizes[axis]);
  return sizes.length === columns.length ? sizes : undefined;
}

/** A sparse array from a table with one entry a row: indices from 0, then a value. */
export function fromArrow(table: ArrowTable, options: ArrowOptions = {}): SparseArray {
  checkArgumentCount('fromArrow', arguments, 2);
  checkOptions('fromArrow', options, ['coords', 'values', 'shape', 'duplicates', 'dtype', 'device']);
  if (typeof table?.getChild !== 'function')
    throw new ArgumentError(`fromArrow: expected an Arrow table, not ${show(table)}.`);
  if (options.coords !== undefined && !Array.isArray(options.coords))
    throw new ArgumentError(`fromArrow: coords must be a list of names, not ${show(options.coords)}.`);
  const names = table.schema.fields.map((field) => field.name).filter((name) => !PANDAS_INDEX.test(name));
  const spare = names.filter((name) => !options.coords?.includes(name));
  const usual = spare.includes('value') ? 'value' : names.length > 2 ? spare.at(-1) : undefined;
  const {
    values: valueName = usual,
    coords: axes = names.filter((name) => name !== valueName),
    shape,
    ...rest
  } = options;
  const coords = axes.map((name) => readColumn(table, name));
  const values =
    valueName === undefined || valueName === null
      ? new Float64Array(coords[0]?.length ?? 0).fill(1)
      : readColumn(table, checkName('fromArrow', 'values', valueName));
  const lengthOf = (indices: Iterable<number>): number => {
    let length = 0;
    for (const index of indices) if (index >= length) length = Math.floor(index) + 1;
    return length;
  };
  return sparse.fromCoords(
    { coords, values, shape: shape ?? recordedShape(table, axes) ?? coords.map(lengthOf) },
    rest,
  );
}

/**
 * A table of the stored entries, with columns `row`, `col` and `value`; other ranks have `axis0`, `axis1`… The shape
 * goes in its metadata. It loads the package apache-arrow: name its type with `toArrow<Table>(array)`.
 */
export async function toArrow<Table = ArrowTable>(array: SparseArray): Promise<Table> {
  checkArgumentCount('toArrow', arguments, 1);
  checkExportable('toArrow', array, { complex: false });
  using host = await array.read();
  const { coords, values, shape } = host.toCoords();
  const names = axisNames(shape.length);
  const arrow = await import('apache-arrow').catch((cause: unknown) => {
    throw new ArgumentError('toArrow: this needs another package. Run: npm install apache-arrow', { cause });
  });
  const table = arrow.makeTable({
    ...Object.fromEntries(names.map((name, axis) => [name, coords[axis]])),
    value: values,
  });
  table.schema.metadata.set(SHAPE, shape.join(','));
  return table as Table;
}
