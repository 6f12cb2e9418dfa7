/** The problem A·x = λ·M·x: its products, and the units of its rows. An absent M is the identity. */
import { type Dense, type Tensor, transposed } from '../../arrays/array.js';
import { deviceOf } from '../../arrays/input.js';
import { epsilonOf, promote } from '../../core/dtype.js';
import { ArgumentError, ShapeError } from '../../core/errors.js';
import { show } from '../../core/show.js';
import { type Term, where } from '../../kernels/map/term.js';
import type { Task } from '../../runtime/task.js';
import { commonDevice } from '../checks.js';
import { checkSquare } from '../dense/checks.js';
import { astype, map } from '../elementwise/map.js';
import { type Apply, matrixOperator, type Operator, workingType } from '../krylov/operator.js';
import { Workspace } from '../krylov/workspace.js';
import { drawInto, type Space } from './basis.js';
import { type SizeRange, rangeOf, rowSizes, UNEVEN } from './row-sizes.js';

export interface Pencil {
  readonly work: Workspace;
  readonly space: Space;
  /** Whether A is Hermitian, and M positive definite. */
  readonly hermitian: boolean;
  readonly A: Apply;
  readonly M: Apply | undefined;
  /** Their entries, where they are known. */
  readonly matrix: Tensor | undefined;
  readonly mass: Tensor | undefined;
  readonly recordable: boolean;
  /** The positive size of each row of A, and of M. */
  readonly sizes: readonly [Dense, Dense | 1];
  /** The range of their ratios, which are in the units of λ. */
  readonly units: SizeRange;
}

/** Where an operator's vectors are kept, given its other operands. */
export function workspaceFor(
  task: Task,
  A: Operator,
  others: readonly Pick<Operator, 'dtype' | 'device'>[],
): Workspace {
  const { operation } = task;
  if (A.partition) throw new ArgumentError(`${operation}: the matrix must be held whole by one process.`);
  const device = A.device ?? others.find((other) => other.device)?.device ?? deviceOf(operation, {});
  for (const other of others) commonDevice(operation, { device }, { device: other.device ?? device });
  const dtypes = [A.dtype ?? device.defaultDType, ...others.map(({ dtype }) => dtype)];
  return new Workspace(task, device, workingType(device, dtypes));
}

/** If a caller's operator forgets `out`, stale values must not pass for its product. What it makes is freed. */
export function productOf(work: Workspace, operator: Operator, which: 'product' | 'adjoint' = 'product'): Apply {
  const product = operator[which](work.task, work.dtype);
  if (operator.matrix) return product;
  return (x, out) => {
    if (!operator.recordable) work.update([out], [out], () => [NaN]);
    work.device.scope(() => product(x, out));
  };
}

/** With S = D^(−1/2), yᴴ·S·A·S·x and (S·A·S·y)ᴴ·x differ, for random x and y, by about the norm of S·(A − Aᴴ)·S. */
async function checkHermitian(
  { task, device, dtype }: Workspace,
  product: Apply,
  sizes: Dense,
  name: string,
): Promise<void> {
  using work = new Workspace(task, device, dtype);
  const [x, y, Ax, Ay] = work.vectors(4, sizes.shape[0]);
  [x, y].forEach((vector, draw) => drawInto(work, vector, 0, draw));
  work.update([x, y], [x, y, sizes], (x, y, size) => [x.div(size.sqrt()), y.div(size.sqrt())]);
  product(x, Ax);
  product(y, Ay);
  const [re, im, square] = await work.sums(3, [x, y, Ax, Ay, sizes], (x, y, Ax, Ay, size) => {
    const gap = y.conj().mul(Ax).sub(Ay.conj().mul(x));
    return [gap.real, gap.imag, Ax.abs().div(size.sqrt()).pow(2)];
  });
  if (!(Math.hypot(re, im) > 2 * Math.sqrt(epsilonOf(dtype) * square))) return;
  throw new ArgumentError(
    `${task.operation}: ${name} is not symmetric (Hermitian, if complex). Store both triangles, or use eigs.`,
  );
}

export function checkShapes(operation: string, A: Operator, mass: Tensor | undefined): number {
  const n = checkSquare(operation, A.shape);
  if (!mass || checkSquare(operation, mass.shape) === n) return n;
  throw new ShapeError(`${operation}: the mass matrix has shape ${show(mass.shape)}, and the matrix ${show([n, n])}.`);
}

export async function pencilOf(
  work: Workspace,
  operator: Operator,
  mass: Tensor | undefined,
  hermitian: boolean,
): Promise<Pencil> {
  const { task, device, dtype, operation } = work;
  const [{ matrix, recordable }, [n]] = [operator, operator.shape];
  const A = productOf(work, operator);
  const M = mass && productOf(work, matrixOperator(operation, mass));
  const a = await rowSizes(work, n, A, matrix);
  const m = M && (await rowSizes(work, n, M, mass));
  // An empty row takes the least unit of the others.
  if (m) {
    const { least } = await rangeOf(work, [m]);
    work.update([m], [m], (size) => [where(size.gt(0), size, least)]);
  }
  const units = await (m ? rangeOf(work, [a, m], (a, m) => a.div(m)) : rangeOf(work, [a]));
  work.update([a], [a, m ?? 1], (a, m) => [where(a.gt(0), a, a.add(units.least).mul(m))]);

  if (hermitian) await checkHermitian(work, A, a, 'the matrix');
  if (hermitian && M && m) await checkHermitian(work, M, m, 'the mass matrix');
  const space = { task, device, dtype, n, metric: hermitian && M && m ? { apply: M, sizes: m } : undefined };
  return { work, space, hermitian, A, M, matrix, mass, recordable, sizes: [a, m ?? 1], units };
}

/**
 * The pencil in its device's widest precision. An inverse needs that: it magnifies the rounding of a vector by its
 * largest value. The rounding that may have left a Hermitian matrix unlike its adjoint is averaged away.
 */
export async function widened(pencil: Pencil): Promise<Pencil> {
  const { work, hermitian, matrix, mass } = pencil;
  const { task, device, operation } = work;
  const dtype = promote(work.dtype, device.defaultDType);
  if (dtype === work.dtype || !matrix) return pencil;
  const widen = (A: Tensor): Tensor =>
    task.run(() =>
      hermitian
        ? map(operation, [A, transposed(A)], (a: Term, mirror: Term) => a.astype(dtype).add(mirror.conj()).div(2))
        : astype(operation, A, dtype),
    );
  const wide = new Workspace(task, device, dtype);
  return pencilOf(wide, matrixOperator(operation, widen(matrix)), mass && widen(mass), hermitian);
}

/** Each takes three vectors of memory. */
const MOST_OUTLIERS = 100;

/**
 * The rows that are far larger than the least, such as penalties, or 0 if there are too many to lock a vector for each.
 */
export async function countOutliers({ work, sizes, units, space }: Pencil): Promise<number> {
  const [count] = await work.sums(1, sizes, (a, m) => [
    a
      .div(m)
      .gt(UNEVEN * units.least)
      .astype(work.real),
  ]);
  return count <= Math.min(MOST_OUTLIERS, space.n / 2) ? count : 0;
}
