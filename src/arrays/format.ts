import { ArgumentError, ShapeError } from '../core/errors.js';
import { checkChoice, checkKeys } from '../core/options.js';
import { checkPermutation, sameList, sequence } from '../core/shape.js';
import { show } from '../core/show.js';
import type { LevelKind } from '../core/level.js';

/** How a sparse array is stored: level k has the kind `levels[k]`, and holds axis `order[k]`. */
export interface LevelFormat {
  readonly levels: readonly LevelKind[];
  readonly order: readonly number[];
}

const NAMES = ['csr', 'csc', 'dcsr', 'dcsc', 'coo', 'csf'] as const;
const KINDS = ['dense', 'compressed', 'singleton'] as const;

export type FormatName = (typeof NAMES)[number];

/** A level as an array's `levels` lists it. */
interface AxisLevel {
  readonly kind: LevelKind;
  readonly axis: number;
}

/** A format by name, or by its levels; axes are in their own order unless `order` says otherwise. */
export type Format =
  | FormatName
  | readonly LevelKind[]
  | readonly AxisLevel[]
  | { readonly levels: readonly LevelKind[]; readonly order?: readonly number[] };

export const CSR: LevelFormat = { levels: ['dense', 'compressed'], order: [0, 1] };
export const DCSR: LevelFormat = { levels: ['compressed', 'compressed'], order: [0, 1] };

function named(name: FormatName, rank: number): LevelFormat | undefined {
  const order = sequence(rank);
  if (name === 'coo') return { levels: order.map((level) => (level === 0 ? 'compressed' : 'singleton')), order };
  if (name === 'csf') return { levels: order.map(() => 'compressed'), order };
  if (rank !== 2) return undefined;
  return {
    levels: [name.startsWith('d') ? 'compressed' : 'dense', 'compressed'],
    order: name.endsWith('r') ? [0, 1] : [1, 0],
  };
}

export function sameFormat(a: LevelFormat, b: LevelFormat): boolean {
  return sameList(a.levels, b.levels) && sameList(a.order, b.order);
}

/** The format's name, if it has one. */
export function nameOf(format: LevelFormat): FormatName | undefined {
  return NAMES.find((name) => {
    const candidate = named(name, format.levels.length);
    return candidate && sameFormat(candidate, format);
  });
}

export function showFormat(format: LevelFormat): string {
  return nameOf(format) ?? format.levels.map((kind, level) => `${kind}(${format.order[level]})`).join(' ');
}

function formatOfList(operation: string, list: readonly Partial<AxisLevel>[]): { levels: unknown; order?: unknown } {
  if (list.length === 0 || !list.every((level) => level?.kind)) return { levels: list };
  for (const level of list) checkKeys(operation, 'a level', level, ['kind', 'axis', 'size', 'ptr', 'idx']);
  return { levels: list.map(({ kind }) => kind), order: list.map(({ axis }) => axis) };
}

export function checkFormat(operation: string, format: unknown, rank: number): LevelFormat {
  if (typeof format !== 'object' || format === null) {
    const found = named(checkChoice(operation, 'format', format, NAMES), rank);
    if (found) return found;
    throw new ShapeError(
      `${operation}: ${show(format)} is for matrices, and this array has ${rank} axes. Use 'csf' or 'coo'.`,
    );
  }
  if (!Array.isArray(format)) checkKeys(operation, 'a format', format, ['levels', 'order']);
  const { levels, order = sequence(rank) } = (
    Array.isArray(format) ? formatOfList(operation, format) : format
  ) as Partial<LevelFormat>;
  if (!Array.isArray(levels) || levels.length !== rank) {
    throw new ShapeError(`${operation}: a format needs a level for each of the ${rank} axes, not ${show(levels)}.`);
  }
  const kinds = Array.from(levels, (kind) => checkChoice(operation, 'a level', kind, KINDS));
  if (kinds.some((kind, level) => kind === 'singleton' && (kinds[level - 1] ?? 'dense') === 'dense')) {
    throw new ArgumentError(
      `${operation}: in ${show(kinds)}, a singleton level must follow a compressed or singleton one.`,
    );
  }
  return { levels: kinds, order: checkPermutation(operation, order, rank) };
}
