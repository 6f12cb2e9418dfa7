/** Chooses, by what a product with a matrix costs, how a Hermitian search spends its time. */
import { type Dense, type Tensor, transposed } from '../../arrays/array.js';
import { sizeOf } from '../../core/shape.js';
import type { Apply } from '../krylov/operator.js';
import type { Workspace } from '../krylov/workspace.js';
import { matmul } from '../products/matmul.js';
import type { Speeds } from './eigenproblem.js';
import type { SpectrumSettings } from './settings.js';

/** Blocks pay from this many entries for each unknown, this many in all, and this many values. */
const FOR_BLOCKS = { anUnknown: 100, entries: 50_000, values: 4 };

/** The product with a row for each of several vectors. */
export function blockProductOf({ task, operation }: Workspace, matrix: Tensor): Apply {
  return (rows: Dense, out: Dense) =>
    task.run(() => void matmul(matrix, transposed(rows), { out: transposed(out) }, operation));
}

/** For an operator on `n` unknowns that passes over `matrix` so many times. */
export async function speedsFor(
  { task, device }: Workspace,
  { k, limits }: SpectrumSettings,
  { matrix, passes, n }: { readonly matrix: Tensor; readonly passes: number; readonly n: number },
  applyToBlock: Apply,
): Promise<Speeds> {
  const stored =
    matrix.kind === 'dense' ? sizeOf(matrix.shape) : await task.fetch(device, () => matrix.data.value.pattern.nnz);
  const isDear = passes * stored >= Math.max(FOR_BLOCKS.anUnknown * n, FOR_BLOCKS.entries);
  return isDear && k >= FOR_BLOCKS.values && !limits.memory ? { applyToBlock } : { isCheap: true };
}
