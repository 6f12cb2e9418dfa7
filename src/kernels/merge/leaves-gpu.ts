/**
 * The last level of a merge with its values, on a GPU whose kernels take many buffers. It reads the inputs where they
 * lie, and one kernel writes each tile's whole result: a small merge costs little more than its launches.
 */
import { bisect, type Expr, forRange, groupKernel, input, memo, output, when } from '../../compiler/language.js';
import type { DType } from '../../core/dtype.js';
import { sequence } from '../../core/shape.js';
import type { Capabilities } from '../../runtime/backend.js';
import type { DeviceBuffer, Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import { groupSum } from '../primitives/collective.js';
import type { Fold } from '../primitives/runs.js';
import { scanToTotal } from '../primitives/scan.js';
import { chained, chainOf, LINKS } from '../primitives/chain.js';
import { cutsParam } from './cuts.js';
import { type Compressed, ENTRY_BITS, firstEntries, type Parents, stackPointers } from './stack.js';
import { mergeTilesOnGpu, perThreadOn, TILE_GROUP } from './tiles-gpu.js';
import { type Absences, type Combination, combinerParam } from './values.js';

/** More inputs would be copied, and the copies of their indices and values held at once. */
export const canMergeLeaves = ({ onGpu, capabilities }: Job, inputs: number): boolean =>
  onGpu && inputs <= LINKS && capabilities.buffers > 3 * LINKS;

const leavesKernel = memo(
  (type: DType, result: DType, fold: Fold, absences: Absences, links: number, on: Capabilities) => {
    const tiles = { cuts: cutsParam, order: input('i32'), offsets: input('i32') };
    const inputs = { indices: chained('i32', LINKS), combine: combinerParam(type, result, fold, absences, links) };
    const params = { ...tiles, ...inputs, ptr: output('i32'), idx: output('i32'), out: output(result) };
    return groupKernel('mergeLeaves', TILE_GROUP, params, (args, group) => {
      const { cuts, order, offsets, indices, combine, ptr, idx, out } = args;
      const [{ thread, size, index: tile }, items] = [group, sequence(perThreadOn(on))];
      const [from, to, offset] = [cuts(tile), cuts(tile.add(1)), offsets.at(tile)];
      const count = to.rank.sub(from.rank);
      /** The tile's part of `order`, with heads after its end; and the slot of each head. */
      const [entries, heads] = [0, 1].map(() => group.shared('i32', items.length * size));

      for (const slot of items.map((k) => thread.add(k * size))) {
        when(
          slot.lt(count),
          () => entries.store(slot, order.at(from.rank.add(slot))),
          () => entries.store(slot, -1),
        );
      }
      group.barrier();
      const slots = items.map((k) => thread.mul(items.length).add(k));
      const flags = slots.map((slot) => entries.at(slot).lt(0).and(slot.lt(count)).to('i32'));
      const { before, total } = groupSum(
        group,
        on,
        flags.reduce((a, b) => a.add(b)),
      );
      flags.reduce((rank, flag, k) => {
        when(flag.ne(0), () => heads.store(rank, slots[k]));
        return rank.add(flag);
      }, before);
      group.barrier();

      const entryAt = (slot: Expr): Expr => entries.at(slot).and(ENTRY_BITS);
      const write = (rank: Expr): void => {
        const head = heads.at(rank);
        const [index, value] = [indices.at(entryAt(head)), combine(head, entryAt, (slot) => entries.at(slot).lt(0))];
        idx.store(offset.add(rank), index);
        out.store(offset.add(rank), value);
      };
      forRange(thread, total, write, size);
      const renumber = (fibre: Expr): void =>
        ptr.update(fibre, (start) => offset.add(bisect(0, total, (rank) => heads.at(rank).ge(start.sub(from.rank)))));
      forRange(from.fibre.add(tile.min(1)).add(thread), to.fibre.add(1), renumber, size);
    });
  },
);

/** Merges each input's last level, and its values. */
export function* mergeLeaves(
  job: Job,
  parents: Parents,
  levels: readonly Compressed[],
  sources: readonly DeviceBuffer<DType>[],
  { fold, absences, fills, working, dtype }: Combination,
): Steps<{ level: Compressed; values: DeviceBuffer<DType> }> {
  const [{ inputs, fibres, fibreOf }, { size }] = [parents, levels[0]];
  const lists = levels.map(({ idx }) => idx);
  const indices = chainOf(job, 'i32', lists);
  const stack = {
    inputs,
    fibres,
    fibreOf,
    bounds: parents.bounds,
    size,
    ptr: stackPointers(job, levels),
    idx: indices,
  };
  const [order, ptr] = [job.alloc('i32', indices.length), job.alloc('i32', fibres + 1)];
  const { cuts, distinct } = mergeTilesOnGpu(job, stack, order, ptr, true);
  const bounds = absences === 'inTurn' ? firstEntries(job, stack) : undefined;
  job.free(stack.ptr, fibreOf);

  const values = chainOf(job, working, sources);
  const count = yield* scanToTotal(job, distinct as Indices);
  const [idx, out] = [job.alloc('i32', count), job.alloc(dtype, count)];
  job.run(leavesKernel(working, dtype, fold, absences, values.links.length, job.capabilities), cuts.tiles, {
    cuts,
    order,
    offsets: distinct,
    indices,
    combine: { values, fills, bounds, inputs },
    ptr,
    idx,
    out,
  });
  return { level: { kind: 'compressed', size, ptr, idx }, values: out };
}
