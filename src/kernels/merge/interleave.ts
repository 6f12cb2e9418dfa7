/** Three ways to put one level's entries in order. There is only one such order, so they agree. */
import { input, int, kernel, output } from '../../compiler/language.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { gather, iota } from '../primitives/move.js';
import { selectHeads } from '../primitives/runs.js';
import { parentsOf, pointersOf } from '../primitives/search.js';
import { selector } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';
import { chainOfOne } from '../primitives/chain.js';
import { mergeSerially } from './serial.js';
import { firstEntries, type Interleaving, type StackedLevel } from './stack.js';
import { mergeTilesOnCpu } from './tiles-cpu.js';
import { mergeTilesOnGpu } from './tiles-gpu.js';

export type Algorithm = 'levels' | 'sort' | 'serial';

const selectMarked = selector('selectMarked', { order: input('i32') }, ({ order }, at) => order.at(at).lt(0));

function* byTiles(job: Job, stack: StackedLevel): Steps<Interleaving> {
  const [order, starts] = [job.alloc('i32', stack.idx.length), job.alloc('i32', stack.fibres + 1)];
  const level = { ...stack, idx: chainOfOne(stack.idx) };
  (job.onGpu ? mergeTilesOnGpu : mergeTilesOnCpu)(job, level, order, starts);
  return { order, starts, heads: yield* selectMarked(job, order.length, { order }) };
}

const wrapKernel = kernel('wrapParents', { parents: output('i32'), fibres: int }, ({ parents, fibres }, at) =>
  parents.update(at, (parent) => parent.rem(fibres)),
);

function fibresOfEntries(job: Job, { ptr, idx, fibres, fibreOf }: StackedLevel): Indices {
  const parents = parentsOf(job, ptr, idx.length);
  if (!fibreOf) {
    job.run(wrapKernel, parents.length, { parents, fibres });
    return parents;
  }
  const list = gather(job, fibreOf, parents);
  job.free(parents);
  return list;
}

function* fromSortedKeys(job: Job, { fibres }: StackedLevel, order: Indices, keys: Indices[]): Steps<Interleaving> {
  const [starts, heads] = [pointersOf(job, keys[0], fibres), yield* selectHeads(job, keys, order.length)];
  job.free(...keys);
  return { order, starts, heads };
}

function bySorting(job: Job, stack: StackedLevel): Steps<Interleaving> {
  const keys = [
    { words: fibresOfEntries(job, stack), size: stack.fibres },
    { words: job.clone(stack.idx), size: stack.size },
  ];
  const sorted = sort(job, keys, [iota(job, stack.idx.length)], { overwrite: true });
  return fromSortedKeys(job, stack, sorted.payload[0], sorted.keys);
}

function byHeap(job: Job, stack: StackedLevel): Steps<Interleaving> {
  const fibres = fibresOfEntries(job, stack);
  const order = mergeSerially(job, fibres, stack.idx, firstEntries(job, stack));
  const keys = [fibres, stack.idx].map((list) => gather(job, list, order));
  job.free(fibres);
  return fromSortedKeys(job, stack, order, keys);
}

/** `levels` takes at most `MOST_INPUTS`. */
export function interleave(job: Job, stack: StackedLevel, algorithm: Algorithm): Steps<Interleaving> {
  return { levels: byTiles, sort: bySorting, serial: byHeap }[algorithm](job, stack);
}
