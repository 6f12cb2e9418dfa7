/** Block CSR: every side × side block that has an entry, in full and column-major, so that its rows load side by side. */
import { forRange, input, int, kernel, memo, output, variable } from '../../compiler/language.js';
import { checkEntries } from '../../core/limits.js';
import type { Indices } from '../../runtime/buffer.js';
import type { Job, Steps } from '../../runtime/job.js';
import type { Csr } from '../levels/csr.js';
import { iota, scatter } from '../primitives/move.js';
import { runNumbers, selectHeads } from '../primitives/runs.js';
import { parentsOf, pointersOf } from '../primitives/search.js';
import { compact } from '../primitives/select.js';
import { sort } from '../primitives/sort.js';
import { type ProductKind, type Vectors, vectors } from './product.js';
import { fillSlots, type Slots, slotsParam } from './slots.js';

export interface Blocks {
  readonly rows: number;
  readonly side: number;
  /** The CSR pattern of the blocks. */
  readonly ptr: Indices;
  readonly idx: Indices;
  readonly slots: Slots;
}

const divideKernel = kernel(
  'blockCoordinates',
  { list: input('i32'), side: int, out: output('i32') },
  ({ list, side, out }, at) => out.store(at, list.at(at).div(side)),
);

/** `places` comes in as each entry's block, and leaves as its slot. */
const placeKernel = kernel(
  'placeInBlocks',
  { rowOf: input('i32'), idx: input('i32'), side: int, places: output('i32') },
  ({ rowOf, idx, side, places }, at) =>
    places.update(at, (block) => block.mul(side).add(idx.at(at).rem(side)).mul(side).add(rowOf.at(at).rem(side))),
);

export function* toBlocks(job: Job, { rows, cols, nnz, ptr, idx, values }: Csr, side: number): Steps<Blocks> {
  const rowOf = parentsOf(job, ptr, nnz);
  const [rowKey, columnKey] = [rowOf, idx].map((list, axis) => {
    const words = job.alloc('i32', nnz);
    job.run(divideKernel, nnz, { list, side, out: words });
    return { words, size: Math.ceil([rows, cols][axis] / side) };
  });
  const { keys, payload } = sort(job, [rowKey, columnKey], [iota(job, nnz)], { overwrite: true });
  const heads = yield* selectHeads(job, keys, nnz);
  const count = checkEntries(
    job.operation,
    heads.count * side ** 2,
    `slots (${heads.count} blocks of ${side} × ${side})`,
  );
  const places = scatter(job, runNumbers(job, heads), payload[0], job.alloc('i32', nnz));
  job.run(placeKernel, nnz, { rowOf, idx, side, places });
  const [blockRows, blockColumns] = keys.map((list) => compact(job, heads, list));
  return {
    rows,
    side,
    ptr: pointersOf(job, blockRows, rowKey.size),
    idx: blockColumns,
    slots: fillSlots(job, count, values, places),
  };
}

const multiplyKernel = memo((product: ProductKind) => {
  const params = {
    side: int,
    ptr: input('i32'),
    idx: input('i32'),
    slots: slotsParam(product.matrix),
    terms: vectors(product),
  };
  return kernel('bsrSpmv', params, ({ side, ptr, idx, slots: addSlot, terms }, row) => {
    const [blockRow, within, sum] = [row.div(side), row.rem(side), variable(terms.zero)];
    terms.forTerms([sum], ptr.at(blockRow), ptr.at(blockRow.add(1)), (block) => {
      const first = idx.at(block).mul(side);
      forRange(0, side, (k) => addSlot(terms, sum, block.mul(side).add(k).mul(side).add(within), first.add(k)));
    });
    terms.finish(row, sum);
  });
});

export function blockSpmv(job: Job, product: ProductKind, blocks: Blocks, terms: Vectors): void {
  job.run(multiplyKernel(product), blocks.rows, { ...blocks, terms }, blocks.rows + blocks.slots.values.length);
}
