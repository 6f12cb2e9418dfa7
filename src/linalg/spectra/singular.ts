/**
 * The largest singular values of a large matrix. Lanczos on AᴴA, or on A·Aᴴ if that is smaller, finds one side's
 * vectors. The values then come from A times those, so that small ones do not lose the digits that squaring costs.
 */
import type { DenseArray } from '../../api/arrays.js';
import { normal, zeros } from '../../api/dense.js';
import { isComplex } from '../../core/dtype.js';
import { ArgumentError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { show } from '../../core/show.js';
import { Matrix } from '../dense/matrix.js';
import { realArrayOf } from '../dense/operands.js';
import { singularTriplets } from '../dense/singular-values.js';
import { entry } from '../dense/vector.js';
import type { Apply } from '../operator.js';
import type { Pause } from '../pacer.js';
import { Basis, fetchVector } from './basis.js';
import { KrylovDecomposition } from './decomposition.js';
import { findInvariantSubspace } from './krylov-schur.js';
import { type Operand, Operands } from './operands.js';
import { checkSettings, SPECTRUM_OPTIONS, type SpectrumOptions } from './options.js';

export interface SvdsOptions extends SpectrumOptions {
  /** Works as if each column's mean had been subtracted from it, as PCA needs. The matrix stays sparse. */
  readonly center?: boolean;
}

export interface SvdsResult {
  /** Shape [m, k], with orthonormal columns. */
  readonly u: DenseArray;
  /** Shape [k], descending. */
  readonly s: DenseArray;
  /** Shape [k, n], with orthonormal rows. */
  readonly vt: DenseArray;
  /** Whether the search finished, and every true residual met the tolerance. */
  readonly converged: boolean;
  /** Pairs of products, with the matrix and with its adjoint. */
  readonly iterations: number;
}

/** The centred matrix is C·A, where C = I − 1·1ᵀ / m subtracts a vector's mean. */
function centred(apply: Apply, applyAdjoint: Apply): [Apply, Apply] {
  return [
    (x, out) => {
      apply(x, out);
      out.device.scope(() => void out.copyFrom(out.sub(out.mean())));
    },
    (y, out) => y.device.scope(() => applyAdjoint(y.sub(y.mean()), out)),
  ];
}

/** Fills the empty basis `target`, and returns R, so that apply(source) = target·R. */
async function mapBasis(apply: Apply, source: Basis, target: Basis, pause: Pause): Promise<Matrix> {
  const R = Matrix.zeros(source.size, source.size, isComplex(source.space.dtype));
  using image = target.vector();
  for (let j = 0; j < source.size; j++) {
    using x = source.row(j);
    apply(x, image);
    const { components, length } = await target.orthogonalise(image);
    for (let i = 0; i < j; i++) R.set(i, j, entry(components, i));
    R.columns[j].re[j] = length;
    (await target.append(image, length)).dispose();
    await pause();
  }
  return R;
}

/** The k largest singular values, descending, and their vectors: A ≈ u·diag(s)·vt. */
export async function svds(A: Operand, options: SvdsOptions = {}): Promise<SvdsResult> {
  checkOptions('svds', options, [...SPECTRUM_OPTIONS, 'center']);
  const { center = false } = options;
  if (typeof center !== 'boolean') throw new ArgumentError(`svds: center must be true or false, not ${show(center)}.`);
  using operands = new Operands('svds', A);
  const { dtype, device, matrix } = operands;
  const { shape } = matrix;
  const [n, longer] = [Math.min(...shape), Math.max(...shape)];
  const settings = checkSettings('svds', options, n, dtype);

  const isTall = shape[0] >= shape[1];
  const [apply, adjoint] = [operands.product(matrix), operands.adjoint(matrix)];
  const both = center ? centred(apply, adjoint) : [apply, adjoint];
  const [outward, inward] = isTall ? both : both.reverse();
  using between = zeros([longer], { dtype, device });
  using sample = normal([n], { dtype, device, seed: settings.seed });
  outward(sample, between);
  // AᴴA is divided by about ‖A‖, so that squaring the values neither overflows nor underflows.
  const size = (await fetchVector(between.norm())).re[0] || 1;
  const gram: Apply = (x, out) => {
    outward(x, between);
    using scaled = between.div(size);
    inward(scaled, out);
  };

  const space = { operation: 'svds', n, dtype, device, seed: settings.seed };
  const operator = { ...space, hermitian: true, apply: gram };
  using krylov = new KrylovDecomposition(operator, settings.capacity);
  const converged = await findInvariantSubspace(krylov, operator, { ...settings, rank: ({ re }) => -re, graded: true });

  using images = new Basis({ ...space, n: longer }, settings.k);
  const { U, values, V } = singularTriplets(await mapBasis(outward, krylov.basis, images, settings.pause));
  return device.scope(() => {
    const sides = [images.combinations(U), krylov.basis.combinations(V)];
    const [left, right] = isTall ? sides : sides.reverse();
    return { u: left.T, s: realArrayOf(values, space), vt: right.conj(), converged, iterations: krylov.products };
  });
}
