/**
 * The sizes of a matrix's entries, through products with |A|. An operator has no entries to look at, so it is probed
 * with random vectors s: the root mean square of A·(s∘w) estimates each row's ‖aᵢ∘w‖₂ (Bradley and Murray, 2011).
 */
import { type Dense, transposed } from '../../arrays/array.js';
import type { Term } from '../../kernels/map/term.js';
import { generate } from '../../kernels/random/generate.js';
import { keyOf } from '../../kernels/random/philox.js';
import type { DeviceBuffer } from '../../runtime/buffer.js';
import { map } from '../elementwise/map.js';
import { matmul } from '../products/matmul.js';
import { reduce } from '../reduce/reduce.js';
import { euclidean } from '../reduce/statistics.js';
import { type Apply, assign, once } from './operator.js';
import type { Products } from './problem.js';
import { Workspace } from './workspace.js';

/** Products of real vectors, 0 or more: by rows, |A|·w, and by columns, |A|ᵀ·w. */
export interface Magnitudes {
  readonly ofRows: Apply;
  readonly ofColumns: Apply;
}

/** With the first, about one row in 10⁹ seems 32 times smaller than it is. The second is for scales that steer a method. */
const PROBES = { few: 6, many: 24 };

/** Fills a real vector from [−1, 1), with the same numbers on every run. */
export function randomise(space: Workspace, out: Dense, seed: number): void {
  const uniform = { name: 'uniform', shift: -1, scale: 2, most: 1 } as const;
  space.run((job) => generate(job, out.data.value as DeviceBuffer<Workspace['real']>, uniform, keyOf(seed)));
}

function probing({ task, device, dtype }: Workspace, product: Apply, count: number): Apply {
  return (weights, out) => {
    using space = new Workspace(task, device, dtype);
    const [random, probe, image] = [
      space.zeros(weights.shape, space.real),
      space.zeros(weights.shape),
      space.zeros(out.shape),
    ];
    space.clear(out);
    for (let k = 0; k < count; k++) {
      randomise(space, random, k);
      // The mean square of each random number is a third.
      space.update([probe], [random, weights], (random, weight) => [random.mul(weight).mul(Math.sqrt(3 / count))]);
      product(probe, image);
      space.update([out], [out, image], (size, image) => [size.hypot(image.abs())]);
    }
  };
}

export function hasEntries({ operator }: Products): boolean {
  return operator.matrix !== undefined || operator.mapped !== undefined;
}

/** Those of the entries to a `power`, where 0 counts them. Probes give only the first power. */
export function magnitudesOf(space: Workspace, { operator, A, adjoint }: Products, power = 1): Magnitudes {
  const { task, operation, real } = space;
  const size = (entry: Term): Term => {
    const magnitude = (power === 0 ? entry.ne(0) : entry.abs()).astype(real);
    return power === 0 || power === 1 ? magnitude : magnitude.pow(power);
  };
  const { matrix } = operator;
  if (matrix) {
    const sizes = once(() => task.run(() => map(operation, [matrix], size)));
    return {
      ofRows: (weights, out) => task.run(() => void matmul(sizes(), weights, { out }, operation)),
      ofColumns: (weights, out) => task.run(() => void matmul(transposed(sizes()), weights, { out }, operation)),
    };
  }
  if (!operator.mapped)
    return { ofRows: probing(space, A, PROBES.many), ofColumns: probing(space, adjoint, PROBES.many) };
  const sizes = once(operator.mapped.bind(operator, task, size));
  const [byRows, byColumns] = [once(() => sizes().product(task, real)), once(() => sizes().adjoint(task, real))];
  return { ofRows: (weights, out) => byRows()(weights, out), ofColumns: (weights, out) => byColumns()(weights, out) };
}

export function onesIn(space: Workspace, length: number): Dense {
  const ones = space.zeros([length], space.real);
  space.update([ones], [ones], (zero) => [zero.add(1)]);
  return ones;
}

/** The 2-norm of each row, or of each column. */
export function normsOf(space: Workspace, products: Products, of: 'rows' | 'columns'): Dense {
  const { operator, rows, cols, A, adjoint } = products;
  const { task, operation } = space;
  const { matrix } = operator;
  const norms = space.zeros([of === 'rows' ? rows : cols], space.real);
  if (matrix) {
    const axis = of === 'rows' ? 1 : 0;
    task.run(() => assign(operation, norms, reduce(operation, matrix, euclidean, { axis }) as Dense));
  } else probing(space, of === 'rows' ? A : adjoint, PROBES.few)(onesIn(space, of === 'rows' ? cols : rows), norms);
  return norms;
}
