/**
 * The unit of each row of a square matrix: a positive diagonal D for which D^(−1/2)·|A|·D^(−1/2) has a norm near 1, and
 * no row far smaller (Ruiz, 2001). Errors are measured in these units, so that a large row hides nothing in the others.
 */
import type { Dense, Tensor } from '../../arrays/array.js';
import { isZero } from '../../core/scalar.js';
import { apply, type Term, where } from '../../kernels/map/term.js';
import { astype, map } from '../elementwise/map.js';
import type { Apply } from '../krylov/operator.js';
import type { Workspace } from '../krylov/workspace.js';
import { norm, scale } from '../reduce/norms.js';
import { reduce } from '../reduce/reduce.js';
import { extreme } from '../reduce/statistics.js';
import { checkProduct, drawInto } from './basis.js';

/** Sizes that differ by less than this are as good as equal. */
const EVEN = 100;

/** Rows whose units differ by more than this hide the small values from products alone. */
export const UNEVEN = 1000;

/** Each sweep halves the digits by which a size is out. */
const MOST_SWEEPS = 8;

/** Random products that stand in for an operator's entries (Bradley and Murray, 2011). */
const PROBES = 6;
const PROBE_SEED = 1;

export interface SizeRange {
  readonly least: number;
  readonly greatest: number;
}

/** The least and greatest of a formula's positive values. If it has none, they are 1. */
export async function rangeOf(
  work: Workspace,
  inputs: readonly Dense[],
  formula: (...terms: Term[]) => Term = (size) => size,
): Promise<SizeRange> {
  const { operation, task } = work;
  const ends = task.run(() => {
    const sizes = map(operation, inputs, formula);
    const positive = map(operation, [sizes], (size: Term) => where(size.gt(0), size, Infinity));
    return [reduce(operation, positive, extreme('min')), reduce(operation, sizes, extreme('max'))] as Dense[];
  });
  const [least, greatest] = (await Promise.all(ends.map((end) => work.read(end)))).map((data) => data[0]);
  task.free(ends);
  return checkProduct(operation, greatest) > 0 ? { least, greatest } : { least: 1, greatest: 1 };
}

/** Writes the norms of the rows of S·A·S into `out`. An absent S is the identity. */
type Measure = (S: Dense | undefined, ord: number, out: Dense) => void;

function byEntries(work: Workspace, matrix: Tensor): Measure {
  const { operation, task, dtype } = work;
  return (S, ord, out) =>
    task.run(() => {
      const A = matrix.dtype === dtype ? matrix : astype(operation, matrix, dtype);
      work.copy(out, norm(operation, S ? scale(operation, A, [S, S]) : A, { axis: 1, ord }) as Dense);
    });
}

/** Whatever norm is asked for, it gives about the 2-norm. */
function byProducts(work: Workspace, product: Apply, n: number): Measure {
  const [x, image] = work.vectors(2, n);
  return (S, _, out) => {
    work.clear(out);
    for (let probe = 0; probe < PROBES; probe++) {
      drawInto(work, x, PROBE_SEED, probe);
      if (S) work.update([x], [x, S], (x, s) => [x.mul(s)]);
      product(x, image);
      work.update([out], [out, image, S ?? 1], (sum, y, s) => [sum.add(y.abs().mul(s).div(PROBES))]);
    }
  };
}

/** Whether a matrix can be scaled and factored entry by entry. */
export function hasEntries(matrix: Tensor | undefined): matrix is Tensor {
  return matrix !== undefined && (matrix.kind === 'dense' || isZero(matrix.fill));
}

/** The diagonal of D, with 0 for an empty row. */
export async function rowSizes(work: Workspace, n: number, product: Apply, matrix?: Tensor): Promise<Dense> {
  const measure = hasEntries(matrix) ? byEntries(work, matrix) : byProducts(work, product, n);
  const [sizes, norms] = work.vectors(2, n, work.real);
  let S: Dense | undefined;
  for (let sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    measure(S, Infinity, norms);
    const { least, greatest } = await rangeOf(work, [norms]);
    if (greatest <= EVEN * least) break;
    const last = S ?? 1;
    S ??= work.zeros([n], work.real);
    work.update([S], [norms, last], (size, s) => [where(size.gt(0), apply('div', s, size.sqrt()), s)]);
  }
  if (hasEntries(matrix)) measure(S, 1, norms);
  work.update([sizes], [norms, S ?? 1], (size, s) => [size.div(s).div(s)]);
  work.task.free(norms, S);
  return sizes;
}
