/** One level of all the inputs of a merge, end to end. */
import { type Expr, input, int, memo, struct, view } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job } from '../../runtime/job.js';
import type { Level } from '../levels/level.js';
import { gather, iota } from '../primitives/move.js';
import type { Selection } from '../primitives/select.js';
import { chained, joined } from '../primitives/chain.js';

export type Compressed = Extract<Level, { kind: 'compressed' }>;

/** What the merged levels above say of the next one. A parent's fibre is the position that it has in the last of them. */
export interface Parents {
  readonly inputs: number;
  readonly fibres: number;
  /** Each parent's fibre. Without it the levels above are dense, and every input has every fibre in turn. */
  readonly fibreOf: Indices | undefined;
  /** With `fibreOf`: input p has the parents from bounds[p] to bounds[p + 1] − 1. */
  readonly bounds: Indices | undefined;
}

/** One compressed level of every input. The key of an entry is (fibre, index), and within an input, keys rise. */
export interface StackedLevel<List = Indices> extends Parents {
  readonly size: number;
  readonly ptr: Indices;
  readonly idx: List;
}

/** A level's entries in order of key, and among equal keys in order of input. */
export interface Interleaving {
  /** The entry that comes k-th, in the low 31 bits. */
  readonly order: Indices;
  /** The k at which each key first comes. */
  readonly heads: Selection;
  /** The k at which each fibre begins, and the end. */
  readonly starts: Indices;
}

export const ENTRY_BITS = 2 ** 31 - 1;

/** A stacked level as a kernel's parameter. `mapped` says whether it has `fibreOf`, and its indices are a chain. */
export const stacked = memo((mapped: boolean, links: number) => {
  const lists = { ptr: input('i32'), idx: chained('i32', links), bounds: input('i32'), fibreOf: input('i32') };
  return view(struct({ ...lists, inputs: int, fibres: int }), (level) => ({
    ...level,
    firstParent: (source: Expr): Expr => (mapped ? level.bounds.at(source) : source.mul(level.fibres)),
    fibreAt: (source: Expr, parent: Expr): Expr =>
      mapped ? level.fibreOf.at(parent) : parent.sub(source.mul(level.fibres)),
  }));
});

/** Each input's first entry, and the end. */
export function firstEntries(job: Job, { ptr, bounds, inputs, fibres }: StackedLevel<unknown>): Indices {
  return gather(job, ptr, bounds ?? iota(job, inputs + 1, 0, fibres));
}

/** The `ptr` of a level that has the fibres of each of these in turn. */
export function stackPointers(job: Job, levels: readonly Compressed[]): Indices {
  let entries = 0;
  const shifts = levels.map(({ idx }) => (entries += idx.length) - idx.length);
  const pointers = levels.map(({ ptr }, k) => (k < levels.length - 1 ? ptr.first(ptr.length - 1) : ptr));
  return joined(job, 'i32', pointers, shifts);
}

/** That whole level. */
export function stackLevels(job: Job, levels: readonly Compressed[]): Compressed {
  const indices = levels.map(({ idx }) => idx);
  return { ...levels[0], ptr: stackPointers(job, levels), idx: joined(job, 'i32', indices) };
}
